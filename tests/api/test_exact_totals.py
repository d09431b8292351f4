"""Integer totals are exact or an OverflowError, and sums of squares do not underflow."""

import math
import operator
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import glbackend as gl


@pytest.fixture(params=["packed", "cpu"])
def backend(request, shared_backends):
    with shared_backends(request.param) as backend:
        yield backend


def test_the_sum_of_an_image(any_backend):
    image = gl.asarray(np.full((300, 300), 60000, np.uint16))
    for total in (image.sum(), np.sum(image) / 2, gl.jit(gl.sum)(image), image.sum(dtype=int)):
        with pytest.raises(OverflowError, match=r"dtype=gl\.int64"):
            total.item()
    with pytest.raises(OverflowError):
        str(image.sum())
    assert "OverflowError: the sum does not fit uint32" in repr(image.sum())
    assert image.sum(dtype=gl.int64).item() == 5_400_000_000
    assert image.sum(dtype=gl.uint32).item() == 5_400_000_000 % 2**32
    assert image.mean().item() == 60000


def test_every_way_to_ask_for_a_total():
    with gl.Backend("cpu"):
        x = gl.full((2, 2), 2**30)
        for call in (
            *(np.add.reduce, np.add.accumulate, np.multiply.reduce, np.nansum, np.cumprod),
            *(gl.linalg.trace, lambda x: x.cumsum(dtype=int), lambda x: x[0].sum()),
        ):
            with pytest.raises(OverflowError):
                call(x).numpy()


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
    limits = np.iinfo(dtype)
    for line in lines_near_the_limits(dtype, combine):
        exact, x = list(accumulate(line, combine)), gl.asarray(line, dtype)
        for found, expected in ((total(x)[None], exact[-1:]), (running(x), exact)):
            if all(limits.min <= value <= limits.max for value in expected):
                assert found.tolist() == expected
            else:
                with pytest.raises(OverflowError, match="dtype="):
                    found.numpy()


def test_a_check_makes_nothing_wait_and_costs_nothing_if_it_cannot_fail(shared_backends):
    with shared_backends("packed") as backend:
        sources = [gl.ones(100, dtype=gl.uint8), gl.asarray(np.arange(100, dtype="i4")) % 7]
        for x in [*sources, gl.arange(100)]:
            before = backend.stats()
            gl.sum(x).item()
            after = backend.stats()
            assert (after.launches - before.launches, after.downloads - before.downloads) == (1, 1)
        x, total = gl.asarray(np.full(3, 2**30, "i4")), 0
        for _ in range(20):
            total += x.sum()
        assert backend.stats().downloads == after.downloads
        with pytest.raises(OverflowError):
            gl.realize(total)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_the_mean_of_integers_divides_the_exact_total(backend, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    lines = [[high, low + 2, 4], [high] * 3, [low] * 3, [2**24 + 2] * 3, [low + 1, high, 1]]
    found = gl.mean(gl.asarray(lines, dtype), axis=1).numpy()
    expected = [float(Fraction(sum(line), 3)) for line in lines]
    np.testing.assert_allclose(found, expected, rtol=np.finfo(found.dtype).eps)
    assert found[3] == 2**24 + 2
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
