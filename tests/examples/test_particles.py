"""The particle example, run as a user runs it."""

import numpy as np
from PIL import Image

from tests.support.processes import run_python


def test_a_ring_of_particles_moves_and_glows_with_no_download(ctx, tmp_path):
    finished = run_python("examples/particles.py", "-o", tmp_path, "-n", 2, "-p", 20_000)
    assert finished.stdout.endswith("downloads: 0\n"), finished.stderr
    first, second = (np.asarray(Image.open(path)) for path in sorted(tmp_path.iterdir()))
    radius = np.hypot(*(np.indices((360, 640)) - [[[180]], [[320]]])) / (0.8 * 180)
    assert first[(radius > 0.5) & (radius < 1)].min() > 0  # the glow fills the gaps
    assert first[(radius < 0.15) | (radius > 1.4)].max() == 0
    assert (first != second).mean() > 0.2
