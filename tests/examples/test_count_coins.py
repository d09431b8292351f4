"""The coins example, run as a user runs it."""

import numpy as np
import pytest
from PIL import Image
from skimage import data, feature, measure, morphology

from tests.support.processes import run_python


@pytest.mark.slow
def test_it_finds_the_coins_that_their_edges_show(tmp_path):
    finished = run_python("examples/count_coins.py", "-o", tmp_path / "coins.png")
    assert finished.returncode == 0, finished.stderr
    *lines, last = finished.stdout.splitlines()
    assert last.startswith("24 coins")
    _, rows, columns, areas, radii, _ = np.loadtxt(lines[-24:]).T
    assert np.abs(np.pi * radii**2 / areas - 0.9).max() < 0.1  # each is nearly a disc

    # Edges are another way to find them, which misses a coin whose outline has a gap.
    filled = morphology.remove_small_holes(feature.canny(data.coins() / 255), max_size=5000)
    outlined = [x for x in measure.regionprops(measure.label(filled)) if x.area > 800]
    assert len(outlined) >= 20
    for coin in outlined:
        gaps = np.hypot(rows - coin.centroid[0], columns - coin.centroid[1])
        assert gaps.min() < 2
        assert abs(areas[gaps.argmin()] / coin.area - 1) < 0.15

    picture = np.asarray(Image.open(tmp_path / "coins.png"), int)
    colourful = np.ptp(picture, axis=2) > 8
    assert (
        abs(colourful.sum() / (4 * areas.sum()) - 0.9) < 0.15
    )  # the coins are tinted, and no more
