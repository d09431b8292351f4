"""Products whose weights are narrow, or computed: widened a block at a time, and exact."""

import numpy as np
import pytest

import glbackend as gl
from tests.cpu.support import whole_numbers, with_peak_bytes

pytestmark = pytest.mark.usefixtures("on_numpy")


def floats(xp, x):
    return xp.astype(x, xp.float32)


def by_block(xp, q, scales):
    blocks = xp.reshape(floats(xp, q), (len(q), -1, 32))
    return xp.reshape(blocks * scales[:, : blocks.shape[1], None], q.shape)


def four_bit(xp, q, scales):
    packed = xp.astype(q[:, ::2], xp.uint8)
    nibbles = (packed[..., None] >> xp.asarray([0, 4], dtype=xp.uint8)) & 15
    return by_block(xp, xp.reshape(floats(xp, nibbles) - 8, q.shape), scales)


WEIGHTS = {
    "int8": lambda xp, q, scales: q,
    "float16": lambda xp, q, scales: xp.astype(q, xp.float16),
    "by row": lambda xp, q, scales: q * scales[:, :1],
    "by block": by_block,
    "4-bit": four_bit,
}


def weights(kind, shape):
    """The same weights as a pending tensor and in float64."""
    q, scales = whole_numbers(shape).astype(np.int8), whole_numbers((shape[0], 128), seed=1) / 2
    tensor = WEIGHTS[kind](gl, gl.asarray(q), gl.asarray(scales))
    return tensor, WEIGHTS[kind](np, q, scales).astype(np.float64)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("vectors", [(), (3,), (2, 20)])
def test_weights_on_either_side_and_either_way_round(kind, vectors):
    for turn in (lambda w: w, lambda w: w.T):
        tensor, exact = map(turn, weights(kind, (515, 1056)))
        x = whole_numbers((*vectors, len(exact)))
        np.testing.assert_array_equal((gl.asarray(x) @ tensor).numpy(), x @ exact)
        tensor, exact = map(turn, weights(kind, (515, 1056)))
        x = whole_numbers((*vectors[:-1], exact.shape[1], *vectors[-1:]))
        np.testing.assert_array_equal((tensor @ gl.asarray(x)).numpy(), exact @ x)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_weights_are_never_widened_whole(kind):
    tensor, exact = weights(kind, (2048, 2048))
    x = whole_numbers(2048)
    result, peak = with_peak_bytes(gl.asarray(x) @ tensor.T)
    np.testing.assert_array_equal(result, x @ exact.T)
    assert peak < exact.size


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize(
    "left, right",
    [
        ((4, 2, 300), (4, 300, 200)),
        ((2, 3, 1, 20, 300), (3, 1, 300, 200)),
        ((3, 1, 200, 300), (2, 300, 1)),
        ((2, 300), (4, 300, 200)),
        ((1, 300_000), (300_000, 1)),
    ],
)
def test_narrow_batches_broadcast(left, right, dtype):
    a, b = whole_numbers(left), whole_numbers(right, seed=1)
    result = gl.asarray(a.astype(dtype)) @ gl.asarray(b.astype(dtype))
    expected = (a.astype(np.float64) @ b).astype(np.int64).astype(dtype)
    np.testing.assert_array_equal(result.numpy(), expected)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_with_narrow_filters(groups):
    x, q = whole_numbers((2, 256 * groups, 3, 4)), whole_numbers((1024, 256, 3, 3)).astype(np.int8)
    result, peak = with_peak_bytes(gl.nn.conv2d(gl.asarray(x), gl.asarray(q), groups=groups))
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    windows = windows.reshape(2, groups, 256, 1, 2, 3, 3)
    expected = np.einsum("ngcyxij,gocij->ngoyx", windows, q.reshape(groups, -1, 256, 3, 3))
    np.testing.assert_array_equal(result, expected.reshape(result.shape))
    assert peak < q.size


@pytest.mark.parametrize("shape", [(2, 5, 9, 8), (1, 40, 56, 56), (1, 1, 300, 401)])
@pytest.mark.parametrize(
    "taps, stride, padding, dilation",
    [((3, 3), 1, 1, 1), ((5, 2), 1, 0, 2), ((3, 3), 2, 1, 1), ((1, 7), 1, 3, 1)],
)
def test_depthwise_convolution(shape, taps, stride, padding, dilation):
    x, w = whole_numbers(shape), whole_numbers((shape[1], 1, *taps), seed=1)
    x[0, 0, 4, -1] = np.inf  # it must not reach the windows at the start of the next row
    result = gl.nn.conv2d(gl.asarray(x), gl.asarray(w), None, stride, padding, dilation, shape[1])
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2])
    reach = [(size - 1) * dilation + 1 for size in taps]
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    np.testing.assert_array_equal(result.numpy(), np.einsum("ncyxij,cij->ncyx", windows, w[:, 0]))


@pytest.mark.parametrize("terms", [514, 515, 1100])
@pytest.mark.parametrize("largest", [255, 1025, 2**24 + 1])
def test_integer_sums_stay_exact_past_the_digits_of_float32(shared_backends, terms, largest):
    rng, backend = np.random.default_rng(0), shared_backends("cpu")
    left = rng.integers(largest - 1, largest + 1, (16, terms), np.int32)
    right = rng.integers(-128, -126, (terms, 300), np.int8)
    found = backend.asarray(left) @ backend.asarray(right).astype(np.int32)
    exact = left.astype(np.int64) @ right.astype(np.int64)
    np.testing.assert_array_equal(found.numpy(), exact.astype(np.int32), strict=True)
