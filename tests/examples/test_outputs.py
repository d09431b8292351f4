"""The examples' output replaces an earlier file only when it is whole."""

import numpy as np
import pytest

from photos import load_photo, save_photo

PIXELS = np.full((2, 3, 3), 9, np.uint8)


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    (tmp_path / "out.xbm").write_text("earlier")
    with pytest.raises(SystemExit, match="cannot write mode RGB"):
        save_photo(PIXELS, tmp_path / "out.xbm")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_save_replaces_it(tmp_path):
    (tmp_path / "out.png").write_text("earlier")
    save_photo(PIXELS, tmp_path / "out.png")
    assert [load_photo(path).tolist() for path in tmp_path.iterdir()] == [PIXELS.tolist()]
