"""Kernels over many blocks: their values through every kind of view, and their memory."""

import numpy as np
import pytest

import glbackend as gl
from tests.cpu.support import whole_numbers, with_peak_bytes

pytestmark = pytest.mark.usefixtures("on_numpy")

SHAPE = (30, 77, 260)

VIEWS = {
    "stored": lambda xp, x: x,
    "chain": lambda xp, x: x * x[:, :1] - x[:1, :, :1],
    "transposed": lambda xp, x: xp.permute_dims(x, (2, 0, 1)),
    "transposed chain": lambda xp, x: xp.permute_dims(x * 2 + x[0], (1, 2, 0)),
    "reversed": lambda xp, x: x[::-1, :, ::-1],
    "broadcast": lambda xp, x: xp.broadcast_to(x[:, :1], SHAPE),
    "one element": lambda xp, x: xp.broadcast_to(x[1, 2, 3], SHAPE),
    "misfit shapes": lambda xp, x: xp.reshape(x.mT, SHAPE) + x[..., :1],
    "view of a view": lambda xp, x: xp.reshape(xp.reshape(x.mT, (-1,))[1:-19], (10, -1, 2)),
    "index": lambda xp, x: xp.reshape(xp.arange(x.size), SHAPE)[::-1].mT % 7 - 3,
    "index twice": lambda xp, x: xp.reshape(xp.reshape(xp.arange(x.size), SHAPE).mT, SHAPE) % 5,
    "channels": lambda xp, x: xp.reshape(x, (100, -1, 3)) * x[0, 0, :3],
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_stored_operand(view):
    array = whole_numbers(SHAPE)
    x, expected = gl.asarray(array), VIEWS[view](np, array)
    np.testing.assert_array_equal(VIEWS[view](gl, x).numpy(), expected)
    joined = gl.concat([VIEWS[view](gl, x), VIEWS[view](gl, x)[:, :2]], axis=1)
    np.testing.assert_array_equal(joined.numpy(), np.concatenate([expected, expected[:, :2]], 1))
    np.testing.assert_array_equal(x.numpy(), array)


@pytest.mark.parametrize("view", VIEWS)
def test_reductions_along_any_axes(view):
    array = whole_numbers(SHAPE)
    x, expected = gl.asarray(array), VIEWS[view](np, array.astype(np.float64))
    for axis in [0, 1, 2, (0, 1), (0, 2), (1, 2), None]:
        for name in ["sum", "min", "argmax"][: 2 if isinstance(axis, tuple) else 3]:
            result = getattr(gl, name)(VIEWS[view](gl, x), axis=axis)
            wanted = getattr(np, name)(expected, axis=axis)
            np.testing.assert_array_equal(result.numpy(), wanted, err_msg=f"{name} {axis}")


@pytest.mark.parametrize("name", ["argmin", "argmax"])
@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("shape", [(3, 200_000), (200_000, 3)])
def test_the_first_nan_or_extreme_wins_across_blocks(name, axis, shape):
    array = whole_numbers(shape)
    for nans in ([], [599_000], [300_001, 310_001, 599_000]):
        array.flat[nans] = np.nan
        result = getattr(gl, name)(gl.asarray(array) + 1, axis=axis)
        np.testing.assert_array_equal(result.numpy(), getattr(np, name)(array, axis=axis))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["max", "sum", "argmin", "count_nonzero"])
def test_a_reduction_does_not_build_its_operand(name, axis):
    array = whole_numbers(3000)
    a = gl.asarray(array)
    result, peak = with_peak_bytes(getattr(gl, name)(abs(a[:, None] - a), axis=axis))
    expected = getattr(np, name)(abs(array[:, None] - array).astype(np.float64), axis=axis)
    np.testing.assert_allclose(result, expected, rtol=2e-7)
    assert peak < array.size**2


def test_a_reduction_of_a_view_of_a_broadcast_does_not_build_it():
    array = whole_numbers(3000)
    a = gl.asarray(array)
    result, peak = with_peak_bytes(gl.reshape(a[:, None] * a, -1)[1:].min())
    assert result == -16
    assert peak < 2 * array.size**2


@pytest.mark.parametrize(
    "view, expected",
    [
        (lambda: gl.arange(2**29)[-1], 2**29 - 1),
        (lambda: gl.arange(5, 2**30, 3)[:: -(2**28)], range(5, 2**30, 3)[:: -(2**28)]),
        (lambda: gl.reshape(gl.reshape(gl.arange(2**28), (2**14, -1)).T, -1)[1:3], [2**14, 2**15]),
        (lambda: gl.arange(2.0**29)[-1], np.float32(2**29 - 1)),
        (lambda: gl.linspace(0, 1, 2**29 + 1)[:: -(2**28)], [1, 0.5, 0]),
        (lambda: gl.arange(2**24).max(), 2**24 - 1),
    ],
)
def test_a_view_of_an_index_or_a_ramp_does_not_build_it(view, expected):
    result, peak = with_peak_bytes(view())
    np.testing.assert_array_equal(result, expected)
    assert peak < 8 << 20


@pytest.mark.parametrize("dtype, rtol", [(np.float32, 3e-7), (np.float64, 1e-15)])
@pytest.mark.parametrize("shape, axis", [((2**22,), 0), ((2**20, 4), 0), ((2**12, 2**10), 0)])
def test_blocks_are_summed_as_a_tree(shape, axis, dtype, rtol):
    tenths = gl.broadcast_to(gl.asarray(np.full(shape[-1], 0.05, dtype)), shape) * 2
    expected = shape[axis] * float(dtype(0.1))
    np.testing.assert_allclose(gl.sum(tenths, axis=axis).numpy(), expected, rtol=3 * rtol)


def test_a_partial_product_may_leave_float32s_range():
    factors = np.ones(1 << 19, np.float32)
    factors[:3], factors[-3:] = 2.0**100, 2.0**-100
    assert gl.prod(-gl.asarray(factors)).item() == 1


@pytest.mark.parametrize("shape", [(3, 9, 11), (40, 56, 56), (1, 300, 401)])
@pytest.mark.parametrize(
    "taps, stride, padding, dilation",
    [
        ((3, 3), (2, 2), 1, 1),
        ((2, 2), (2, 2), 0, 1),
        ((3, 2), (1, 1), 1, 2),
        ((1, 3), (1, 3), 0, 1),
    ],
)
def test_pooling(shape, taps, stride, padding, dilation):
    array = np.random.default_rng(0).standard_normal(shape, np.float32)
    array[0, 4, -1] = np.nan  # it must not reach the windows at the start of the next row

    def windows(outside, dilation):
        margins = [(0, 0), (padding,) * 2, (padding,) * 2]
        padded = np.pad(array.astype(np.float64), margins, constant_values=outside)
        reach = [(size - 1) * dilation + 1 for size in taps]
        every = np.lib.stride_tricks.sliding_window_view(padded, reach, (1, 2))
        return every[:, :: stride[0], :: stride[1], ::dilation, ::dilation]

    largest = gl.nn.max_pool2d(gl.asarray(array), taps, stride, padding, dilation)
    np.testing.assert_array_equal(largest.numpy(), windows(-np.inf, dilation).max((3, 4)))
    means = gl.nn.avg_pool2d(gl.asarray(array), taps, stride, padding)
    np.testing.assert_allclose(means.numpy(), windows(0, 1).mean((3, 4)), rtol=2e-7)
