"""Stride arithmetic, against NumPy's on an array of its own indices."""

import numpy as np
import pytest

from glbackend.core.layout import (
    Layout,
    as_shape,
    broadcast_shapes,
    compose,
    contiguous,
    may_overlap,
    merged,
)
from glbackend.cpu.reads import strided
from glbackend.glsl.addressing import divisor


def random_shape(rng, size):
    shape = []
    while size > 1:
        shape.append(int(rng.choice([d for d in range(1, size + 1) if size % d == 0])))
        size //= shape[-1]
    return tuple(shape)


def random_view(rng, size):
    """A sliced, permuted and perhaps broadcast view of `size` elements."""
    base = np.arange(size)
    array = base.reshape((1, *random_shape(rng, size)))
    cuts = [slice(None), slice(None), slice(None, None, -1), slice(None, None, 2), slice(-2, None)]
    array = array[tuple(cuts[rng.integers(len(cuts))] for _ in array.shape)]
    array = array.transpose(rng.permutation(array.ndim))
    if rng.random() < 0.4:
        array = np.broadcast_to(array, [3 if length == 1 else length for length in array.shape])
    strides = tuple(stride // base.itemsize for stride in array.strides)
    return Layout(array.shape, strides, int(array.flat[0])), array.ravel()


def listed(layout):
    return strided(np.arange(layout.last + 1), layout).ravel()


def test_merged_reshaped_and_composed_layouts_list_the_same_elements():
    rng = np.random.default_rng(0)
    composed = reshaped = 0
    for _ in range(1500):
        inner, inner_indices = random_view(rng, int(rng.choice([1, 12, 24, 60, 64])))
        outer, outer_indices = random_view(rng, inner.size)
        np.testing.assert_array_equal(listed(merged(inner)), inner_indices)
        if layout := inner.reshaped(random_shape(rng, inner.size)):
            np.testing.assert_array_equal(listed(layout), inner_indices)
            reshaped += 1
        if layout := compose(outer, inner):
            np.testing.assert_array_equal(listed(layout), inner_indices[outer_indices])
            composed += 1
    assert 500 < composed < 1500
    assert 500 < reshaped < 1500


def test_nested_broadcasts_become_one_layout():
    channels = contiguous((4, 5, 1)).broadcast_to((4, 5, 3))
    rows = contiguous((4, 1, 1)).broadcast_to((4, 5, 1))
    assert compose(channels, rows) == Layout((4, 15), (1, 0))


@pytest.mark.parametrize("size", [2, 3, 7, 641, 65535, 65536, 65537, 2**29 + 1, 2**30 - 1])
def test_multiplying_divides_exactly(size):
    _, multiplier, shift = divisor(size)
    assert multiplier < 2**32
    top = (2**31 - 1) // size * size
    for n in (0, size - 1, size, top - 1, top, 2**31 - 1):
        assert n * multiplier >> (32 + shift) == n // size


def test_impossible_shapes_are_refused():
    for shape, cause in [((2, -1), "negative"), ((1,) * 65, "64 axes"), ((2**40,) * 2, "address")]:
        with pytest.raises(ValueError, match=cause):
            as_shape(shape)
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(4,\)"):
        broadcast_shapes((2, 3), (4,))


def test_views_that_are_said_not_to_overlap_share_no_element():
    rng, apart = np.random.default_rng(0), 0
    whole = np.arange(4 * 5 * 6).reshape(4, 5, 6)

    def random_view():
        steps = rng.choice([1, 1, 2, -1, 3], 3)
        key = [
            slice(rng.integers(size), None, step)
            for size, step in zip(whole.shape, steps, strict=True)
        ]
        axis = rng.integers(3)
        key[axis] = slice(key[axis].start, key[axis].start + 1)
        view = whole[tuple(key)]
        strides = tuple(stride // whole.itemsize for stride in view.strides)
        return set(view.flat), merged(Layout(view.shape, strides, int(view.flat[0])))

    for _ in range(3000):
        (first, a), (second, b) = random_view(), random_view()
        assert may_overlap(a, b) or first.isdisjoint(second)
        apart += not may_overlap(a, b) and a.first <= b.last and b.first <= a.last
    assert apart > 100  # interleaved views, which their ends alone do not tell apart
