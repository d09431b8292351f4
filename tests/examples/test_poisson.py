"""The finite-element example, against the exact solution and as a user runs it."""

import numpy as np
import pytest
from PIL import Image

import poisson
from tests.support.processes import run_python


def largest_error(layers):
    mesh = poisson.ring(layers)
    return np.abs(poisson.solution(mesh) - poisson.exact_and_source(mesh.points)[0]).max()


def test_halving_the_triangles_quarters_the_error(shared_backends):
    with shared_backends("cpu"):
        assert largest_error(12) / largest_error(24) == pytest.approx(4, rel=0.1)


@pytest.mark.slow
def test_strict_shaders_come_as_near(packed_backend):
    assert largest_error(12) < 0.03


@pytest.mark.slow
def test_it_prints_the_error_and_writes_the_plot(tmp_path):
    path = tmp_path / "ring.png"
    result = run_python("examples/poisson.py", "--layers", 6, "--mode", "cpu", "-o", path)
    assert result.returncode == 0, result.stderr
    assert "336 nodes and 576 triangles" in result.stdout
    with Image.open(path) as image:
        assert len(image.getcolors(1 << 20)) > 100
