"""Views whose offset is a value."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from glbackend.core.layout import Layout
from glbackend.graph import shifts
from glbackend.graph.nodes import Constant

DATA = np.arange(70, dtype="f4").reshape(10, 7)


@pytest.mark.parametrize(
    ("layout", "shift", "expected"),
    [
        (Layout((7,), (1,)), 21, DATA[3]),
        (Layout((10,), (-7,), 63), 5, DATA[::-1, 5]),
        (Layout((), ()), 69, DATA[9, 6]),
        (Layout((2, 7), (0, 1)), 7, DATA[[1, 1]]),
        (Layout((9, 7), (0, 1)), 14, DATA[[2] * 9]),
    ],
)
def test_a_shifted_view_has_the_elements_of_a_slice(
    any_backend, monkeypatch, layout, shift, expected
):
    monkeypatch.setattr(shifts, "MAX_GATHERED", 20)
    engine, shift = any_backend._engine, np.int32(shift)
    for node in (Constant(shift), engine.store(np.array(shift))):
        view = shifts.shifted_view(engine.store(DATA), layout, node)
        assert_array_equal(engine.read(view), expected, strict=True)
