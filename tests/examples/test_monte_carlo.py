"""The Monte Carlo example, against the exact mean and as a user runs it."""

import numpy as np
import pytest
from PIL import Image

import glbackend.numpy as gnp
import monte_carlo
from tests.support.processes import run_python

SCRIPT = "examples/monte_carlo.py"


def test_on_strict_shaders_it_agrees_with_numpy_and_the_exact_mean(packed_backend):
    ours, numpys = (monte_carlo.simulate(module, 4000, 2, 1) for module in (gnp, np))
    assert abs(ours.mean - monte_carlo.expected_wealth(2)) < 4 * ours.error
    np.testing.assert_allclose(ours.bands, numpys.bands, rtol=0.03, strict=True)
    assert ours.loss == pytest.approx(numpys.loss, abs=0.04)
    assert 3900 < ours.counts.sum() <= 4000


def test_it_prints_both_results_and_writes_the_plot(tmp_path):
    path = tmp_path / "plan.png"
    result = run_python(SCRIPT, "--paths", 200, "--years", 2, "--mode", "cpu", "-o", path)
    assert result.returncode == 0, result.stderr
    imports = [line.split()[0] for line in result.stdout.splitlines() if " +- " in line]
    assert imports == ["glbackend.numpy", "numpy"]
    with Image.open(path) as image:
        assert len(image.getcolors(1 << 20)) > 100
