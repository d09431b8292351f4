"""The methods that NumPy kernels use only on large arrays, against NumPy's own functions."""

import math

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

pytestmark = pytest.mark.usefixtures("on_numpy")

SIZE = 300_007
NORMAL = np.random.default_rng(0).standard_normal(SIZE)
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0]


def with_special(values):
    values = values.copy()
    values[::997] = np.resize(SPECIAL, len(values[::997]))
    return values


def assert_same_bits(found, expected):
    found = np.asarray(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


KEYS = {
    "doubles": with_special(NORMAL),
    "floats": with_special(NORMAL).astype("f4"),
    "doubles that differ in their last bits": with_special(1 + NORMAL * 1e-14),
    "few doubles": np.round(NORMAL),
    "longs": np.append((NORMAL[2:] * 1e3).astype("i8"), [-(2**63), 2**63 - 1]),
    "unsigned longs": NORMAL.view("u8"),
    "ints": np.append(NORMAL[2:] * 1e3, [-(2**31), 2**31 - 1]).astype("i4"),
    "bytes": (NORMAL * 20).astype("i1"),
}


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize(("shape", "axis"), [((300_000,), 0), ((6, 50_000), 1), ((1000, 300), 0)])
def test_sorts_are_stable(keys, shape, axis):
    values = KEYS[keys][-300_000:].reshape(shape)
    x, order = gl.asarray(values), np.argsort(values, axis, stable=True)
    assert_same_bits(gl.argsort(x, axis=axis), order)
    assert_same_bits(gl.sort(x, axis=axis), np.take_along_axis(values, order, axis))


@pytest.mark.parametrize("kth", [0, -1, [5, -700, 5, 1000]])
@pytest.mark.parametrize("axis", [0, None])
def test_a_partition_has_each_element_on_its_side(kth, axis):
    values = KEYS["doubles"][:300_000].reshape(-1, 3)
    x, in_order = gnp.array(values) * 1, np.sort(values, axis)
    by_index = np.take_along_axis(values, np.asarray(gnp.argpartition(x, kth, axis)), axis)
    for found in (np.asarray(gnp.partition(x, kth, axis)), by_index):
        parts = np.split(found, np.unique(np.array(kth) % len(found)))
        np.testing.assert_array_equal(np.concatenate([np.sort(p, 0) for p in parts]), in_order)
        np.testing.assert_array_equal(found[kth], in_order[kth])


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("length", [1, 2, 255, 257, 70_000])
@pytest.mark.parametrize("side", ["left", "right"])
def test_many_values_are_searched_together(keys, length, side):
    table, values = np.sort(KEYS[keys][:length]), KEYS[keys][-40_000:].reshape(2, -1).T
    found = gl.searchsorted(gl.asarray(table), gl.asarray(values.T).T, side=side)
    assert_same_bits(found, np.searchsorted(table, values, side))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    "bounds",
    [(-1, 1), (0.0, 1), (-1, 0.0), (-0.0, 1), (-1, -0.0), (1, -1), (np.nan, 1), (0, np.nan)],
)
def test_clip_is_a_maximum_and_then_a_minimum(dtype, bounds):
    values, (low, high) = KEYS["doubles"].astype(dtype), bounds
    expected = np.minimum(np.maximum(values, low), high)
    found = gl.clip(gl.asarray(values), low, high).numpy()
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


@pytest.mark.parametrize("limit", [-9, -3, 3, 9])
@pytest.mark.parametrize(
    "chain",
    [
        lambda xp, x, limit: xp.where(x > limit, x * 2, x),
        lambda xp, x, limit: xp.where(x > limit, 1.0, x * 2) + 1,
        lambda xp, x, limit: xp.where(x > limit, x > 0, x < 1) ^ (x > 2),
    ],
)
def test_where_with_a_condition_that_is_nearly_constant(chain, limit):
    assert_same_bits(chain(gl, gl.asarray(NORMAL), limit), chain(np, NORMAL, limit))


@pytest.mark.parametrize("shape", [(300_000,), (3, 100_000), (1000, 300)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_and_norms_of_long_lines_round_little(shape, dtype):
    values = (0.1 + np.abs(NORMAL[:300_000])).astype(dtype).reshape(shape)
    x, wide, error = gl.asarray(values), values.astype("f8"), 4 * np.finfo(dtype).eps
    totals, squares = (np.apply_along_axis(math.fsum, -1, y) for y in (wide, wide**2))
    np.testing.assert_allclose(gl.sum(x, axis=-1).numpy(), totals, error)
    np.testing.assert_allclose(gl.linalg.vector_norm(x, axis=-1).numpy(), squares**0.5, error)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_of_equal_terms_drift_no_more_than_numpys(dtype):
    terms = np.abs(NORMAL[:30]).astype(dtype)
    lines, exact = np.repeat(terms[:, None], 1 << 15, 1), terms * (1 << 15)
    ours, numpys = gl.sum(gl.asarray(lines), axis=1).numpy(), lines.sum(1)
    assert np.abs(ours / exact - 1).sum() <= 1.25 * np.abs(numpys / exact - 1).sum()


@pytest.mark.parametrize(
    ("name", "keys"), [("min", "doubles"), ("max", "ints"), ("sum", "longs"), ("all", "bytes")]
)
def test_reductions_down_short_rows(name, keys):
    values = KEYS[keys][1:].reshape(-1, 3)
    for rows in (values, values[:-50], values[:1500]):
        found = getattr(gl, name)(gl.asarray(rows), axis=0)
        np.testing.assert_array_equal(found.numpy(), getattr(np, name)(rows, axis=0))


@pytest.mark.parametrize("shape", [(300_000,), (100_000, 3), (2, 150_000), (50, 60, 100)])
def test_take_in_parts(shape):
    values = NORMAL[:300_000].reshape(shape)
    for axis, size in enumerate(shape):
        index = np.random.default_rng(axis).integers(-size, size, (2, size // 2 + 1))
        found = gnp.take(gnp.array(values) * 1, gnp.array(index), axis)
        assert_same_bits(found, values.take(index, axis))


def test_counts_and_positions_in_blocks():
    x, bins = gnp.array(NORMAL), np.abs(NORMAL * 50).astype(int)
    assert_same_bits(gnp.bincount(gnp.abs(x * 50).astype(int)), np.bincount(bins))
    assert_same_bits(gnp.flatnonzero(x > 0), np.flatnonzero(NORMAL > 0))


@pytest.mark.parametrize("taps", [1, 11, 12, 65, 700])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_long_convolution_keeps_infinities_to_their_windows(taps, mode):
    signal, weights = NORMAL[:140_001].copy(), NORMAL[-taps:]
    signal[[135_000, 138_000]] = np.inf, np.nan
    found = np.asarray(gnp.convolve(gnp.array(signal) * 1, weights, mode))
    np.testing.assert_allclose(found, np.convolve(signal, weights, mode), atol=1e-11)
