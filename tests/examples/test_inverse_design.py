"""The inverse design example, on shaders and as a user runs it."""

import numpy as np
import pytest
from PIL import Image

import inverse_design
from tests.support.processes import run_python

SCRIPT = "examples/inverse_design.py"


@pytest.mark.slow
def test_on_strict_shaders_it_recovers_the_medium(packed_backend):
    hidden = inverse_design.hidden_medium(24)
    found, misfits = inverse_design.recover(hidden, 15)
    assert misfits[-1] < misfits[0] / 10
    assert np.corrcoef(hidden.flat, found.flat)[0, 1] > 0.8


@pytest.mark.slow
def test_it_prints_the_misfit_and_writes_the_picture(tmp_path):
    path = tmp_path / "medium.png"
    result = run_python(SCRIPT, "--size", 16, "--iterations", 3, "--mode", "cpu", "-o", path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("misfit: ")
    with Image.open(path) as image:
        assert len(image.getcolors(1 << 20)) > 100
