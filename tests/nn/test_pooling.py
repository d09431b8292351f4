"""Pooling, against a loop over the windows."""

import numpy as np
import pytest

import glbackend as gl
from tests.api.test_reductions import EPSILON, normal, same


def windows(size, kernel, stride, padding, dilation, ceil_mode):
    """The positions that each window covers, with those in the padding."""
    found, start = [], -padding
    while True:
        overhang = start + (kernel - 1) * dilation + 1 - size - padding
        if overhang > 0 and not (ceil_mode and overhang < stride and start < size):
            return found
        covered = range(start, start + kernel * dilation, dilation)
        found.append([at for at in covered if at < size + padding])
        start += stride


def pooled(array, combine, kernel, stride, padding, dilation, ceil_mode):
    """`combine` takes a window's elements inside the image, and its area with the padding."""
    height, width = array.shape[-2:]
    settings = zip((height, width), kernel, stride, padding, dilation, strict=True)
    down, across = (windows(*axis, ceil_mode) for axis in settings)
    result = np.empty((*array.shape[:-2], len(down), len(across)))
    for i, j in np.ndindex(result.shape[-2:]):
        rows = [row for row in down[i] if 0 <= row < height]
        columns = [column for column in across[j] if 0 <= column < width]
        inside = array[..., rows, :][..., columns].astype(np.float64)
        result[..., i, j] = combine(inside, len(down[i]) * len(across[j]))
    return result


CASES = [  # kernel, stride, padding, ceil_mode
    ((2, 2), (2, 2), (0, 0), False),
    ((3, 3), (2, 2), (1, 1), False),
    ((3, 2), (2, 3), (1, 0), True),
    ((2, 2), (3, 3), (1, 1), True),
    ((1, 4), (1, 1), (0, 2), False),
]


@pytest.mark.parametrize(("kernel", "stride", "padding", "ceil_mode"), CASES)
@pytest.mark.parametrize("dilation", [(1, 1), (3, 2)])
def test_max_pool(any_backend, kernel, stride, padding, ceil_mode, dilation):
    array = normal(2, 3, 8, 11) - 5  # below any zero in the padding
    array[0, 1, 3, 3] = np.nan
    settings = (kernel, stride, padding, dilation, ceil_mode)
    expected = pooled(array, lambda inside, _: inside.max((-2, -1)), *settings)
    same(gl.nn.max_pool2d(gl.asarray(array), *settings), expected.astype(np.float32))


@pytest.mark.parametrize(("kernel", "stride", "padding", "ceil_mode"), CASES)
@pytest.mark.parametrize("count_include_pad", [True, False])
def test_avg_pool(any_backend, kernel, stride, padding, ceil_mode, count_include_pad):
    def mean(inside, area):
        return inside.sum((-2, -1)) / area if count_include_pad else inside.mean((-2, -1))

    array = normal(2, 3, 8, 11) + 5
    expected = pooled(array, mean, kernel, stride, padding, (1, 1), ceil_mode)
    x = gl.asarray(array)
    result = gl.nn.avg_pool2d(x, kernel, stride, padding, ceil_mode, count_include_pad).numpy()
    np.testing.assert_allclose(result, expected.astype(np.float32), 4 * EPSILON, strict=True)


@pytest.mark.parametrize("pool", [gl.nn.max_pool2d, gl.nn.avg_pool2d])
def test_pooling_and_the_work_around_it_are_one_launch(gl_backend, pool):
    x, before = gl.asarray(np.full((2, 3, 9, 10), -2, np.float32)), gl_backend.stats().launches
    same(pool(abs(x), 3, 2) * 3 + 1, np.full((2, 3, 4, 4), 7, np.float32))
    assert gl_backend.stats().launches == before + 1


@pytest.mark.parametrize("stride", [1, 9])
def test_large_windows(any_backend, stride):
    array = normal(2, 20, 19) + 5
    settings = ((9, 9), (stride, stride), (2, 2))
    greatest = pooled(array, lambda inside, _: inside.max((-2, -1)), *settings, (1, 1), False)
    means = pooled(array, lambda inside, _: inside.sum((-2, -1)) / 81, *settings, (1, 1), False)
    same(gl.nn.max_pool2d(gl.asarray(array), *settings), greatest.astype(np.float32))
    np.testing.assert_allclose(gl.nn.avg_pool2d(array, *settings).numpy(), means, 2 * EPSILON)


def test_a_sum_keeps_small_terms_and_infinities(any_backend):
    x = gl.asarray([[[1e8, 4, np.inf, 1, 1, 1], [-1e8, 0, 1, 1, 1, np.nan]]])
    same(gl.nn.avg_pool2d(x, 2), np.float32([[[1, np.inf, np.nan]]]))


def test_defaults_and_other_dtypes_with_no_batch_axis(any_backend):
    x = gl.asarray([[[-100, -120, -1], [-110, -128, -2]]], gl.int8)
    same(gl.nn.max_pool2d(x, 2, padding=1), np.int8([[[-100, -1], [-110, -2]]]))
    same(gl.nn.avg_pool2d(x, 2), np.float32([[[-114.5]]]))
    same(gl.nn.avg_pool2d(x, 2, divisor_override=2), np.float32([[[-229]]]))
    same(gl.nn.avg_pool2d(gl.full((1, 2, 2), 6e4, dtype=gl.float16), 2), np.float16([[[6e4]]]))
    assert gl.nn.max_pool2d(gl.zeros((0, 3, 4, 4)), 2, padding=1).shape == (0, 3, 3, 3)


@pytest.mark.parametrize("pool", [gl.nn.max_pool2d, gl.nn.avg_pool2d])
def test_bad_arguments(any_backend, pool):
    x = gl.zeros((1, 4, 4))
    for arguments, cause in [
        ((x[0], 2), "channels"),
        ((x, 0), "kernel_size"),
        ((x, 2, 0), "stride"),
        ((x, 2, 2, 2), "more than half"),
        ((x, 5), "does not fit"),
    ]:
        with pytest.raises(ValueError, match=cause):
            pool(*arguments)
