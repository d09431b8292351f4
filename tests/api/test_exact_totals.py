"""Integer totals are NumPy's, means are exact, and sums of squares do not underflow."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

import glbackend as gl


@pytest.fixture(params=["packed", "cpu"])
def backend(request, shared_backends):
    with shared_backends(request.param) as backend:
        yield backend


def test_the_sum_of_an_image(any_backend):
    image = gl.asarray(np.full((300, 300), 60000, np.uint16))
    for total in (image.sum(), np.sum(image), gl.jit(gl.sum)(image), image.sum(dtype=int)):
        assert total.item() == 5_400_000_000
        assert (total / 2).numpy() == np.float32(2.7e9)
    assert image.sum(dtype=gl.uint32).item() == 5_400_000_000 % 2**32
    assert image.mean().item() == 60000


def test_every_way_to_ask_for_a_total():
    with gl.Backend("cpu"):
        array = np.full((2, 2), 2**30, np.int32)
        for call in (
            *(np.add.reduce, np.add.accumulate, np.multiply.reduce, np.nansum, np.cumprod),
            *(np.linalg.trace, lambda x: x.cumsum(dtype=int), lambda x: x[0].sum()),
        ):
            found = call(gl.asarray(array))
            np.testing.assert_array_equal(found.numpy(), call(array), strict=True)
            assert (found / 2).dtype == gl.float32


def lines_near_the_limits(dtype, combine):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if combine is operator.add:
        lines = [[high - 1, 1, 0], [high, 1, 0], [high] * 3, [high // 3] * 3, [1, 2, 3]]
        signed = [[high, high, low], [low, -1, 1], [low, 1, -1], [low, low, 0], [-1, -1, -1]]
    else:
        root = math.isqrt(high)
        lines = [[root, root, 1], [root + 1] * 2 + [1], [high, high, 0], [high, 1, 1], [high] * 3]
        signed = [[low, 1, 1], [low, -1, 1], [low // 2, 2, 1], [low, -1, -1], [low, 2, 1]]
    return lines + signed * (low < 0)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize(
    ("combine", "total", "running"),
    [(operator.add, gl.sum, gl.cumulative_sum), (operator.mul, gl.prod, gl.cumulative_prod)],
)
def test_totals_at_the_limits(backend, dtype, combine, total, running):
    lines = np.array(lines_near_the_limits(dtype, combine), dtype)
    for function in (total, running):
        expected = getattr(np, function.__name__)(lines, axis=1)
        np.testing.assert_array_equal(function(gl.asarray(lines), axis=1), expected, strict=True)


def test_a_total_is_one_launch_and_one_download(shared_backends):
    with shared_backends("packed") as backend:
        for x in [gl.ones(100, dtype=gl.uint8), gl.asarray(np.full(100, 2**30, "i4"))]:
            before = backend.stats()
            gl.sum(x).item()
            after = backend.stats()
            assert (after.launches - before.launches, after.downloads - before.downloads) == (1, 1)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_the_mean_of_integers_divides_the_exact_total(backend, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    lines = [[high, low + 2, 4], [high] * 3, [low] * 3, [2**24 + 2] * 3, [low + 1, high, 1]]
    found = gl.mean(gl.asarray(lines, dtype), axis=1).numpy()
    expected = [float(Fraction(sum(line), 3)) for line in lines]
    np.testing.assert_allclose(found, expected, rtol=np.finfo(found.dtype).eps)
    assert found[3] == 2**24 + 2
    if dtype == "int64":
        found = gl.mean(gl.asarray(lines), axis=1).numpy()
        np.testing.assert_allclose(found, np.float32(expected), rtol=2**-23, strict=True)
        found = found.astype(float)
    assert gl.mean(gl.asarray([high], dtype)).item() == found.dtype.type(high)


def test_squares_do_not_underflow(any_backend):
    np.testing.assert_allclose(np.std(gl.asarray([1e-19, 3e-19])).item(), 1e-19, 3e-7)
    np.testing.assert_allclose(np.linalg.norm(gl.asarray([3e-20, 4e-20])).item(), 5e-20, 3e-7)
    assert np.linalg.norm(gl.asarray([-(2.0**-100)])).item() == 2.0**-100
    assert gl.var(gl.asarray([1.0, 2, 3, 4])).item() == 1.25


@pytest.mark.parametrize(
    ("dtype", "least", "length"), [("float32", -100, 70_001), ("float64", -960, 1001)]
)
def test_spreads_at_every_scale(backend, dtype, least, length):
    powers = np.array([least, least // 2, least // 4 - 5, -32, -256 * (least < -256), 0, 50])
    unscaled = np.random.default_rng(0).standard_normal((len(powers), length)).astype(dtype)
    x, eps = gl.asarray(np.ldexp(unscaled, powers[:, None])), np.finfo(dtype).eps
    exact = unscaled.astype(np.float64)
    for found, expected in (
        (gl.std(x, axis=1), exact.std(1)),
        (np.linalg.norm(x, axis=1), np.linalg.norm(exact, axis=1)),
    ):
        np.testing.assert_allclose(found, np.ldexp(expected, powers), rtol=8 * eps)


def test_layer_norm_of_tiny_numbers_with_no_eps(backend):
    found = gl.nn.layer_norm(gl.asarray([1e-30, 3e-30]), 2, eps=0)
    np.testing.assert_allclose(found, [-1, 1], 3e-7)
    found = gl.nn.layer_norm(gl.asarray([1e-20, 3e-20]), 2, eps=3e-40)
    np.testing.assert_allclose(found, [-0.5, 0.5], 3e-7)


def test_pooling_divides_the_exact_total_of_integers(backend):
    image = gl.asarray([[[2**31 - 1, 2 - 2**31, -1, -2], [3, 0, -3, -4]]])
    assert gl.nn.avg_pool2d(image, 2).tolist() == [[[1, -2.5]]]
