"""The digits example: what it learns on shaders alone, and as a user runs it."""

import pytest
from PIL import Image

import train_digits
from tests.support.processes import run_python

pytestmark = pytest.mark.slow

SCRIPT = "examples/train_digits.py"


def test_on_strict_shaders_it_gets_97_percent_of_held_out_images_right(new_backend):
    with new_backend() as backend:
        run = train_digits.train(epochs=10, seed=0)
    assert (run.guesses == run.labels).mean() >= 0.97
    assert backend.stats().traces == 2  # the step and the guesses


def test_it_prints_the_accuracy_and_writes_the_plot(tmp_path):
    path = tmp_path / "digits.png"
    result = run_python(SCRIPT, "--epochs", 1, "--mode", "cpu", "-o", path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("held-out accuracy: ")
    with Image.open(path) as image:
        assert len(image.getcolors(1 << 20)) > 100
