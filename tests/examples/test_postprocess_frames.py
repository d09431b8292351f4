"""The renderer example, run as a user runs it."""

import numpy as np
import pytest
from PIL import Image

from benchmarks import bare
from postprocess_frames import open_context, postprocess
from tests.support.processes import NO_DRIVER, linux_only, run_python

SCRIPT = "examples/postprocess_frames.py"


def test_frames_are_made_with_no_upload_or_download(ctx, tmp_path):
    finished = run_python(SCRIPT, "-o", tmp_path, "-n", 2)
    assert "uploads: 0, downloads: 0\n" in finished.stdout, finished.stderr
    assert int(finished.stdout.split()[-4]) <= 1  # levels from NumPy's answer
    first, second = (np.asarray(Image.open(path)) for path in sorted(tmp_path.iterdir()))
    assert first.shape == (360, 640, 3)
    assert first.min() < 40 and first.max() == 255
    assert (first != second).mean() > 0.2


def test_only_what_is_brighter_than_white_glows():
    for brightness, glows in ((1, False), (500, True)):
        pixels = np.full((64, 64, 4), 0.1, "f2")
        pixels[32, 32] = brightness
        shown = postprocess(np, pixels)
        assert (shown[32, 36] > shown[0, 0]).all() == glows


@linux_only
def test_with_no_driver_it_says_so(tmp_path):
    failed = run_python(SCRIPT, "-o", tmp_path, **NO_DRIVER)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "python -m glbackend" in failed.stderr


@pytest.mark.parametrize("newest", [460, 410, 330])
@pytest.mark.parametrize("opens", [open_context, bare.open_context], ids=["example", "benchmark"])
def test_it_asks_for_the_newest_context(opens, newest, monkeypatch):
    def exactly_as_asked(require=330, **options):
        if require > newest:
            raise RuntimeError("no such version")
        return require

    monkeypatch.setattr("moderngl.create_context", exactly_as_asked)
    assert opens() == newest
