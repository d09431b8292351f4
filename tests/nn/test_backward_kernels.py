"""The gradients of convolution and pooling, against a loop over the taps. All sums are exact."""

from itertools import product

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl.products import filter_gradient
from tests.support.product_backends import assert_equals, prefer_large_tiles, small_integers

nn = gl.nn


def pulled_back(layer, gradient, *inputs):
    return gl.vjp(layer, *map(gl.asarray, inputs))[1](gl.asarray(gradient))


def pair(value):
    return value if isinstance(value, tuple) else (value, value)


def taps_of(window, places, stride, dilation):
    """Give each tap, and the part of a padded image that it meets."""
    for tap in product(*map(range, window)):
        axes = zip(tap, places, pair(stride), pair(dilation), strict=True)
        yield tap, (..., *[slice(at * d, at * d + (n - 1) * s + 1, s) for at, n, s, d in axes])


def framed(x, padding, fill, spare=0):
    """Give `x` with its padding, and the subscript that takes that off again."""
    widths = [(p, p + spare) for p in pair(padding)]
    inside = [slice(p, p + n) for p, n in zip(pair(padding), x.shape[2:], strict=True)]
    wide = x * np.float64(1)
    return np.pad(wide, [(0, 0), (0, 0), *widths], constant_values=fill), (..., *inside)


def check_convolution(images, filters, stride=1, padding=0, dilation=1, groups=1, dtype=np.float32):
    def layer(x, w):
        return nn.conv2d(x, w, None, stride, padding, dilation, groups)

    x, w = small_integers(*images, dtype=dtype), small_integers(*filters, dtype=dtype)
    g = small_integers(*layer(x, w).shape, dtype=dtype)
    padded, inside = framed(x, padding, 0)
    dx, dw = np.zeros_like(padded), np.zeros(filters, padded.dtype)
    by_group = g.reshape(len(g), groups, -1, *g.shape[2:]).astype(padded.dtype)
    for tap, part in taps_of(filters[2:], g.shape[2:], stride, dilation):
        seen = padded[part].reshape(len(x), groups, -1, *g.shape[2:])
        weights = w[(..., *tap)].reshape(groups, -1, filters[1])
        dx[part] += np.einsum("ngoyx,goc->ngcyx", by_group, weights).reshape(dx[part].shape)
        dw[(..., *tap)] = np.einsum("ngoyx,ngcyx->goc", by_group, seen).reshape(filters[:2])
    found = pulled_back(layer, g, x, w)
    assert_equals(found[0], dx[inside], dtype)
    assert_equals(found[1], dw, dtype)


def check_pooling(x, window, stride, padding=0, dilation=1, ceil_mode=False):
    def maximum(x):
        return nn.max_pool2d(x, window, stride, padding, dilation, ceil_mode)

    def total(x):
        return nn.avg_pool2d(x, window, stride, padding, ceil_mode, divisor_override=1)

    g = small_integers(*maximum(x).shape, dtype=x.dtype)
    (padded, inside), (is_real, _) = (framed(t, padding, 0, 9) for t in (x, np.ones(x.shape)))
    parts = [part for _, part in taps_of(pair(window), g.shape[2:], stride, dilation)]
    greatest, winner = np.zeros(g.shape), np.full(g.shape, -1)
    for number, part in enumerate(parts):
        tap = padded[part]
        wins = (is_real[part] == 1) & ((winner < 0) | (tap > greatest) | np.isnan(tap))
        greatest, winner = np.where(wins, tap, greatest), np.where(wins, number, winner)
    to_winners, to_all = np.zeros_like(padded), np.zeros_like(padded)
    for number, part in enumerate(parts):
        to_winners[part] += g * (winner == number)
        to_all[part] += g
    assert_equals(pulled_back(maximum, g, x)[0], to_winners[inside], x.dtype)
    if dilation == 1:
        assert_equals(pulled_back(total, g, x)[0], to_all[inside], x.dtype)


def random_convolutions(count):
    rng = np.random.default_rng(0)

    def two(low, high):
        return tuple(rng.integers(low, high + 1, 2).tolist())

    for _ in range(count):
        taps, stride, padding, dilation = two(1, 5), two(1, 4), two(0, 3), two(1, 3)
        dilation = dilation if rng.random() < 0.4 else (1, 1)
        axes = zip(taps, dilation, padding, two(0, 7), strict=True)
        sizes = [max(1, (k - 1) * d + 1 - 2 * p) + more for k, d, p, more in axes]
        (batch, channels), (groups, outputs) = two(1, 4), two(1, 3)
        images, filters = (batch, groups * channels, *sizes), (groups * outputs, channels, *taps)
        yield images, filters, stride, padding, dilation, groups


def random_poolings(count):
    rng = np.random.default_rng(0)
    values = np.float32([-np.inf, -np.inf, -1, 0, 0, 1e-40, 2, 2, np.inf, np.nan])
    for _ in range(count):
        window, stride, dilation = (tuple(rng.integers(1, n, 2).tolist()) for n in (5, 4, 4))
        dilation = dilation if rng.random() < 0.3 else 1
        padding = tuple(int(rng.integers(k // 2 + 1)) for k in window)
        sizes = [
            (k - 1) * d + rng.integers(1, 12) for k, d in zip(window, pair(dilation), strict=True)
        ]
        x = rng.choice(values[: rng.choice([2, 3, 9, 10])], (2, 3, *sizes))
        yield x, window, stride, padding, dilation, bool(rng.integers(2))


def test_random_geometry_on_numpy():
    with gl.Backend("cpu"):
        for case in random_convolutions(80):
            check_convolution(*case)
        for case in random_poolings(80):
            check_pooling(*case)


@pytest.mark.slow
def test_random_geometry_on_shaders(gl_backend):
    for case in random_convolutions(5):
        check_convolution(*case)
    for case in random_poolings(20):
        check_pooling(*case)


TILED = [
    ((4, 3, 7, 9), (10, 3, 3, 3), 1, 1),  # the images share texels
    ((7, 4, 9, 8), (6, 2, 3, 2), 2, (1, 0), 1, 2),  # with a spare lane
    ((1, 5, 6, 8), (9, 5, 3, 3), 1, (1, 2)),  # a padded copy of each plane
    ((2, 3, 9, 10), (5, 3, 2, 3), (1, 2), 0, 2),  # read in place
]


@pytest.mark.slow
def test_each_layout_of_the_filters_gradient_in_tiles(product_backend, monkeypatch):
    prefer_large_tiles(monkeypatch)
    monkeypatch.delattr(filter_gradient, "multiply_directly")
    for case in TILED:
        check_convolution(*case)


def test_common_layers(packed_backend):
    check_convolution((8, 16, 16, 16), (32, 16, 3, 3), padding=1)
    check_convolution((2, 4, 9, 8), (4, 1, 3, 3), stride=2, padding=1, groups=4)
    check_pooling(small_integers(2, 3, 9, 10), 3, 2, 1)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.slow
def test_other_floats(packed_backend, needs_doubles, dtype):
    check_pooling(small_integers(2, 3, 9, 10, dtype=dtype), 3, 2, 1)
    check_convolution((4, 8, 8, 8), (8, 8, 3, 3), stride=2, padding=1, dtype=dtype)


def test_numpy_works_in_blocks():
    with gl.Backend("cpu"):
        check_convolution((3, 8, 90, 100), (2, 8, 3, 3), padding=1)
        check_pooling(small_integers(5, 7, 100, 101), 3, 2, 1)


@pytest.mark.parametrize("kind", [pytest.param("packed", marks=pytest.mark.slow), "cpu"])
def test_large_windows_break_ties_as_small_ones_do(shared_backends, kind):
    with shared_backends(kind):
        check_pooling(small_integers(1, 2, 13, 14), (9, 11), (1, 2), 3)
        check_pooling(small_integers(1, 1, 3, 1030), (2, 1027), 1)


def test_in_a_browser(page):
    def loss(x, first, second):
        y = nn.max_pool2d(nn.conv2d(x, first, padding=1), 3, 2, 1)
        return (nn.avg_pool2d(nn.conv2d(y, second, stride=2, padding=1), 2) ** 2).sum()

    shapes = (8, 8, 16, 15), (16, 8, 3, 3), (4, 16, 3, 3)
    inputs, gradients = [small_integers(*shape) for shape in shapes], gl.grad(loss, (0, 1, 2))
    found = page.run(gl.export_webgl(gradients, *inputs), *inputs)
    with gl.Backend("cpu"):
        wanted = gradients(*[gl.asarray(x, gl.float64) for x in inputs])
    for got, want in zip(found, wanted, strict=True):
        np.testing.assert_allclose(got, want.numpy(), rtol=0, atol=1e-6 * float(abs(want).max()))
