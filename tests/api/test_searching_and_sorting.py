"""searchsorted, nonzero, sorting and the set functions."""

from math import inf, nan

import numpy as np
import pytest

import glbackend as gl
from tests.support.arrays import assert_same, random_bits


def places(table, values, side):
    """By counting, with NaN last."""
    keys, sought = (
        [(x != x, 0 if x != x else x) for x in array.tolist()] for array in (table, values)
    )
    counts = [sum(k <= v if side == "right" else k < v for k in keys) for v in sought]
    return np.array(counts, np.int64)


@pytest.mark.parametrize("name", ["float32", "float16", "int32", "uint32", "int8", "bool"])
def test_searchsorted_counts_what_sorts_before(name, any_backend):
    values = random_bits(np.dtype(name), 70)
    if values.dtype.kind == "f":
        tiny = np.finfo(name).smallest_subnormal
        values[:9] = [0.0, -0.0, nan, -nan, inf, -inf, 0.0, tiny, -tiny]
    for length, side in [(n, side) for n in (0, 2, 3, 8, 9, 63) for side in ("left", "right")]:
        table = np.sort(values[:length])
        found = gl.searchsorted(gl.asarray(table), gl.asarray(values), side=side)
        assert_same(found, places(table, values, side))


def test_searchsorted_is_one_program_for_every_size(new_backend):
    with new_backend(max_texture_size=256) as backend:
        for length in (5, 50_001):
            values = np.arange(-3, 2 * length + 3, dtype=np.int32)
            table = np.arange(0, 2 * length, 2, dtype=np.int32)
            found = gl.searchsorted(gl.asarray(table), gl.asarray(values) + 1)
            assert_same(found, np.clip((values + 2) // 2, 0, length, dtype=int))
        assert (backend.stats().launches, backend.stats().compiles) == (2, 1)


def test_searchsorted_takes_scalars_views_and_a_sorter(any_backend):
    table = gl.asarray([0.3, 0.1, 0.2])
    assert_same(gl.searchsorted(table, 0.2, sorter=gl.asarray([1, 2, 0])), np.int64(1))
    assert gl.searchsorted(gl.arange(5)[::-1] * -1, [[-2.5], [0.0]]).tolist() == [[2], [4]]
    assert gl.searchsorted(gl.asarray([7]), gl.asarray([6, 7, 8])).tolist() == [0, 0, 1]
    assert gl.searchsorted(table, gl.zeros((0, 2))).shape == (0, 2)


def test_searchsorted_refuses_bad_arguments(any_backend):
    with pytest.raises(ValueError, match="a vector"):
        gl.searchsorted(gl.zeros((2, 2)), 1)
    with pytest.raises(ValueError, match="side"):
        gl.searchsorted(gl.zeros(2), 1, side="middle")
    with pytest.raises(ValueError, match="sorter"):
        gl.searchsorted(gl.zeros(2), 1, sorter=gl.asarray([0]))
    with pytest.raises(IndexError):
        gl.searchsorted(gl.zeros(2), 1, sorter=gl.asarray([0, 2]))


def test_sorts_are_stable_in_both_directions(any_backend):
    x = gl.asarray([[0.0], [nan], [-0.0], [2.0], [-inf], [2.0]])
    for descending, order in [(False, [4, 0, 2, 3, 5, 1]), (True, [1, 3, 5, 0, 2, 4])]:
        assert_same(gl.argsort(x, axis=0, descending=descending)[:, 0], np.int64(order))
        assert_same(gl.sort(x, axis=0, descending=descending), x.numpy()[order])
    zeros = np.resize(np.float32([0.0, -0.0, -0.0]), 500)
    assert_same(gl.sort(zeros), zeros)


def test_descending_sorts_do_not_negate(any_backend):
    assert gl.sort(np.int8([-128, 127, 0]), descending=True).tolist() == [127, 0, -128]
    assert gl.argsort(np.uint8([0, 255, 1]), descending=True).tolist() == [1, 2, 0]
    assert_same(gl.argsort(gl.zeros((2, 0)), descending=True), np.zeros((2, 0), np.int64))


def test_every_nan_is_distinct_and_the_zeros_are_one(any_backend):
    x = gl.asarray([[nan, 0.0, 5.0], [-0.0, nan, 5.0]])
    values, indices, inverse, counts = gl.unique_all(x)
    np.testing.assert_array_equal(values.numpy(), [0, 5, nan, nan])
    np.testing.assert_array_equal(gl.unique_values(x).numpy(), [0, 5, nan, nan])
    assert (indices.tolist(), counts.tolist()) == ([1, 2, 0, 4], [2, 2, 1, 1])
    assert inverse.tolist() == [[2, 0, 1], [0, 3, 1]]
    assert gl.unique_inverse(gl.asarray(3)).inverse_indices.shape == ()
    assert_same(gl.unique_counts(gl.zeros((0, 2))).counts, np.zeros(0, np.int64))


def test_isin_compares_as_equal_does(any_backend):
    x = gl.asarray([0.1, nan, -0.0])
    assert gl.isin(x, 0.1).tolist() == [True, False, False]
    assert gl.isin(x, [nan, 0.0], invert=True).tolist() == [True, True, False]
    assert gl.isin(3, gl.arange(5)).tolist() is True


def test_nonzero_counts_nan_and_needs_an_axis(any_backend):
    rows, columns = gl.nonzero(gl.asarray([[0.0, nan], [1e-45, -0.0]]))
    assert (rows.tolist(), columns.tolist()) == ([0, 1], [1, 0])
    with pytest.raises(ValueError, match="at least one axis"):
        gl.nonzero(gl.asarray(1))


def test_an_index_past_int32_is_an_error(shared_backends):
    x = gl.zeros(2**31 + 1, dtype=gl.bool, device=shared_backends("cpu"))
    with pytest.raises(OverflowError, match="2,147,483,648"):
        gl.argsort(x)
