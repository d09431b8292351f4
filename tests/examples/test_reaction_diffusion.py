"""The reaction-diffusion example, run as a user runs it."""

import re

import numpy as np
import pytest
from PIL import Image

import glbackend as gl
import reaction_diffusion
from tests.support.processes import run_python

SCRIPT = "examples/reaction_diffusion.py"


def test_the_jitted_step_follows_the_equations(any_backend):
    start = reaction_diffusion.seeded(24, seed=1)
    pattern = reaction_diffusion.GrayScott(*map(gl.asarray, start), 0.03, 0.06)
    exact = np.array(start, np.float64)
    for _ in range(20):
        pattern.step()
        p = np.pad(exact, [(0, 0), (1, 1), (1, 1)], "wrap")
        spread = p[:, 2:, 1:-1] + p[:, :-2, 1:-1] + p[:, 1:-1, 2:] + p[:, 1:-1, :-2] - 4 * exact
        reaction = exact[0] * exact[1] ** 2
        exact += [
            0.16 * spread[0] - reaction + 0.03 * (1 - exact[0]),
            0.08 * spread[1] + reaction - 0.09 * exact[1],
        ]
    np.testing.assert_allclose([pattern.u.numpy(), pattern.v.numpy()], exact, atol=2e-6)
    assert pattern.time == 20


def test_it_writes_a_growing_pattern_and_prints_both_speeds(tmp_path):
    path = tmp_path / "out.gif"
    report = run_python(SCRIPT, "-o", path, "--size", 48, "--steps", 600, "--frames", 3).stdout
    assert re.search(r"glbackend: [\d,]+ steps a second\nNumPy: [\d,]+ steps a second", report)
    assert float(re.search(r"from NumPy: (.*)", report)[1]) < 1e-4
    brightness = []
    with Image.open(path) as animation:
        for frame in range(animation.n_frames):
            animation.seek(frame)
            brightness.append(np.mean(animation.convert("L")))
    assert len(brightness) == 3
    assert brightness[0] < brightness[1] < brightness[2]


@pytest.mark.parametrize(
    "flags, message",
    [(["--steps", "0"], "at least 1"), (["-o", "a.mp4"], ".gif"), (["-o", "no/a.gif"], "folder")],
)
def test_a_bad_flag_is_refused_before_any_work(flags, message, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [SCRIPT, *flags])
    with pytest.raises(SystemExit):
        reaction_diffusion.parse_arguments()
    assert message in capsys.readouterr().err.splitlines()[-1]
