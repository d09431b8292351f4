"""What is measured. Each workload is written once, over a namespace `xp` from `namespaces`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import isqrt
from typing import Any

import numpy as np

from grade_photo import grade
from photos import load_photo


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: Callable[[int], list[np.ndarray]]  # from the number of elements
    function: Callable[..., Any]  # of xp and the inputs
    numexpr: tuple[str, ...] = ()  # "name = expression" steps over x, y, z; the last is the result
    glsl: str | None = None  # for `bare.BareElementwise`
    is_heavy: bool = False  # too slow for a software renderer past 2^20 elements
    tolerance: float = 1e-4  # of the largest result
    only_size: int | None = None  # for inputs whose size is fixed
    weights: Callable[[], dict[str, np.ndarray]] | None = None  # a network's, passed after xp
    writes: bool = False  # whether it assigns to its inputs
    needs: str | None = None  # a part of `xp` that some peers lack
    is_random: bool = False  # each engine has its own stream, so only quantiles can agree

    def sizes(self, wanted: list[int], on_hardware: bool) -> list[int]:
        largest = 1 << (26 if not self.is_heavy else 24 if on_hardware else 20)
        return [self.only_size] if self.only_size else [n for n in wanted if n <= largest]

    def bound_to(self, xp: Any) -> Callable[..., Any]:
        """The function of the inputs alone, compiled if `xp` compiles."""
        function = partial(self.function, xp)
        if self.weights is None:
            return xp.compile(function)
        return xp.compile_with(
            function, {name: xp.asarray(w) for name, w in self.weights().items()}
        )


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def vectors(count: int) -> Callable[[int], list[np.ndarray]]:
    return lambda size: [normal(size, seed=seed) for seed in range(count)]


def matrices(count: int) -> Callable[[int], list[np.ndarray]]:
    return lambda size: [normal(isqrt(size), isqrt(size), seed=seed) for seed in range(count)]


def values_for_bins(size: int) -> list[np.ndarray]:
    bins = min(size, 50_000)
    return [normal(bins), np.random.default_rng(0).integers(0, bins, size, np.int32), normal(size)]


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845 * (x + 0.044715 * x * x * x)))


def trigonometric(xp, x, y, z):
    inner = xp.sin(x - y) ** 2 + xp.cos(x) * xp.cos(y) * xp.sin(z) ** 2 + 2
    return xp.sqrt(inner) * xp.exp(-z * z)


def photograph(size: int) -> list[np.ndarray]:
    """The example's photograph, tiled to about `size` samples."""
    side = isqrt(size // 3)
    photo = load_photo()
    return [np.tile(photo, (side // 400 + 1, side // 600 + 1, 1))[:side, :side].copy()]


def options(size: int) -> list[np.ndarray]:
    """Spot prices, strike prices and years to expiry."""
    rng = np.random.default_rng(0)
    return [rng.uniform(*span, size).astype(np.float32) for span in [(5, 30), (1, 100), (0.25, 10)]]


# Abramowitz and Stegun's 26.2.17, since neither NumPy nor numexpr nor GLSL has erf.
_TAIL = (
    "(0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))"
)


def normal_cdf(xp, d):
    k = 1 / (1 + 0.2316419 * abs(d))
    p = 0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    tail = 0.39894228 * xp.exp(-0.5 * d * d) * k * p
    return xp.where(d > 0, 1 - tail, tail)


def black_scholes(xp, spot, strike, years):
    """Call prices at an interest rate of 2% and a volatility of 30%."""
    spread = 0.3 * xp.sqrt(years)
    d = (xp.log(spot / strike) + 0.065 * years) / spread
    return spot * normal_cdf(xp, d) - strike * xp.exp(-0.02 * years) * normal_cdf(xp, d - spread)


def _cdf_steps(name: str, d: str) -> tuple[str, ...]:
    return (
        f"k = 1.0 / (1.0 + 0.2316419 * abs({d}))",
        f"{name} = 0.39894228 * exp(-0.5 * {d} * {d}) * k * {_TAIL}",
    )


_BLACK_SCHOLES_STEPS = (
    "s = 0.3 * sqrt(z)",
    "d = (log(x / y) + 0.065 * z) / s",
    *_cdf_steps("p", "d"),
    *_cdf_steps("q", "(d - s)"),
)
_GELU = "0.5 * x * (1.0 + tanh(0.7978845 * (x + 0.044715 * x * x * x)))"


def stencil(xp, x):
    return 0.2 * (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def gray_scott(xp, u, v):
    """One step of a reaction-diffusion system on a torus."""

    def laplacian(a):
        return xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1) - 4 * a

    reaction = u * v * v
    return (
        u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
        v + 0.08 * laplacian(v) + reaction - 0.1 * v,
    )


def concentrations(size: int) -> list[np.ndarray]:
    return list(np.random.default_rng(0).random((2, isqrt(size), isqrt(size)), np.float32))


def heat(xp, u):
    """One step of the heat equation in place, with two fixed edges and two insulated ones."""
    u[1:-1, 1:-1] += 0.2 * (
        u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    )
    u[0] = 1.0
    u[-1] = 0.0
    u[:, 0] = u[:, 1]
    u[:, -1] = u[:, -2]
    return u


def rows_of_384(size: int) -> list[np.ndarray]:
    """A transformer's activations, with a layer norm's weight and bias."""
    return [normal(size // 384, 384), normal(384, seed=1), normal(384, seed=2)]


def attention_heads(size: int) -> list[np.ndarray]:
    """Queries, keys and values of 12 heads, whose scores are about 3 `size` elements."""
    return [normal(1, 12, isqrt(size) // 2, 64, seed=seed) for seed in range(3)]


def causal_attention(xp, query, key, value):
    return xp.nn.scaled_dot_product_attention(query, key, value, is_causal=True)


def depthwise_maps(size: int) -> list[np.ndarray]:
    return [feature_maps(size)[0], normal(64, 1, 3, 3, seed=1)]


def int8_weights(size: int) -> list[np.ndarray]:
    """A vector, a square int8 matrix, and a scale for each of its columns."""
    side = isqrt(size)
    matrix = np.random.default_rng(0).integers(-127, 128, (side, side), np.int8)
    return [normal(side), matrix, normal(side, seed=1) / 127]


def int8_product(xp, vector, matrix, scales):
    return vector @ xp.astype(matrix, xp.float32) * scales


def signals(size: int) -> list[np.ndarray]:
    """Complex rows, for `ifft`: NumPy does `fft` in double precision, which would be unfair."""
    real, imaginary = matrices(2)(size)
    return [real + 1j * imaginary]


def feature_maps(size: int) -> list[np.ndarray]:
    side = isqrt(size // 64)
    return [normal(1, 64, side, side), normal(64, 64, 3, 3, seed=1)]


CHAINS = [
    Workload("gelu", vectors(1), gelu, (f"r = {_GELU}",), f"result = {_GELU};"),
    Workload(
        "trigonometric",
        vectors(3),
        trigonometric,
        ("r = sqrt(sin(x - y)**2 + cos(x) * cos(y) * sin(z)**2 + 2) * exp(-z * z)",),
        "vec4 a = sin(x - y), b = sin(z);"
        "result = sqrt(a * a + cos(x) * cos(y) * b * b + 2.0) * exp(-z * z);",
    ),
    Workload(
        "photo",
        photograph,
        lambda xp, pixels: grade(xp, pixels, 0.75),
        (
            "e = x * (1 / 255.0)",
            "l = where(e <= 0.04045, e * (1 / 12.92), ((e + 0.055) * (1 / 1.055))**2.4)"
            " * 0.75 * balance",
            "l = l * (2.51 * l + 0.03) / (l * (2.43 * l + 0.59) + 0.14)"
            " * (1 - 0.6 * (down + across)**2)",
            "l = where(l < 0, 0, where(l > 1, 1, l))",
            "r = where(l <= 0.0031308, l * 12.92, 1.055 * l**(1 / 2.4) - 0.055) * 255 + 0.5",
        ),
        tolerance=1.01 / 200,
    ),
    Workload(
        "black-scholes",
        options,
        black_scholes,
        (
            *_BLACK_SCHOLES_STEPS,
            "r = x * where(d > 0, 1 - p, p) - y * exp(-0.02 * z) * where(d > s, 1 - q, q)",
        ),
        f"vec4 s, d, k, p, q; {'; '.join(_BLACK_SCHOLES_STEPS)};"
        "result = x * mix(p, 1.0 - p, greaterThan(d, vec4(0.0)))"
        " - y * exp(-0.02 * z) * mix(q, 1.0 - q, greaterThan(d, s));",
    ),
]

WORKLOADS = [
    # It negates, since a lazy library need not move any data to copy it.
    Workload("copy", vectors(1), lambda xp, x: -x, ("r = -x",), "result = -x;"),
    Workload("add", vectors(2), lambda xp, x, y: x + y, ("r = x + y",), "result = x + y;"),
    Workload("exp", vectors(1), lambda xp, x: xp.exp(x), ("r = exp(x)",), "result = exp(x);"),
    *CHAINS,
    Workload(
        "gelu-float64",
        lambda size: [normal(size).astype(np.float64)],
        gelu,
        (f"r = {_GELU}",),
        tolerance=1e-13,
    ),
    Workload("stencil", matrices(1), stencil),
    Workload("gray-scott", concentrations, gray_scott, only_size=256**2),
    Workload("heat", matrices(1), heat, writes=True),
    Workload("sum", matrices(1), lambda xp, x: xp.sum(x), tolerance=1e-3),
    Workload("sum-rows", matrices(1), lambda xp, x: xp.sum(x, axis=1)),
    Workload("sum-columns", matrices(1), lambda xp, x: xp.sum(x, axis=0)),
    Workload("cumulative-sum", vectors(1), lambda xp, x: xp.cumulative_sum(x), tolerance=1e-3),
    Workload("softmax", matrices(1), lambda xp, x: xp.nn.softmax(x)),
    Workload("layer-norm", rows_of_384, lambda xp, x, w, b: xp.nn.layer_norm(x, 384, w, b)),
    Workload("attention", attention_heads, causal_attention, is_heavy=True),
    Workload("transpose", matrices(1), lambda xp, x: xp.copy(x.T)),
    Workload("matmul", matrices(2), lambda xp, x, y: x @ y, is_heavy=True),
    Workload(
        "convolution", feature_maps, lambda xp, x, w: xp.nn.conv2d(x, w, padding=1), is_heavy=True
    ),
    Workload(
        "depthwise",
        depthwise_maps,
        lambda xp, x, w: xp.nn.conv2d(x, w, padding=1, groups=64),
        is_heavy=True,
    ),
    Workload("int8-matvec", int8_weights, int8_product),
    Workload("sort", vectors(1), lambda xp, x: xp.sort(x), only_size=1 << 20),
    Workload("top-k", vectors(1), lambda xp, x: xp.top_k(x, 50), only_size=1 << 24),
    Workload("add-at", values_for_bins, lambda xp, *x: xp.added_at(*x), only_size=1 << 22),
    Workload(
        "histogram",
        vectors(1),
        lambda xp, x: xp.histogram(x, 256, (-4, 4))[0],
        only_size=1 << 22,
        tolerance=1e-3,
    ),
    Workload(
        "normal",
        lambda size: [np.empty((size, 0), np.float32)],  # only its length is used
        lambda xp, x: xp.standard_normal(len(x)),
        tolerance=0.1,
        is_random=True,
    ),
    Workload("fft", signals, lambda xp, z: xp.fft.ifft(z)),
]


def _on_picture(name: str, function: Callable[..., Any]) -> Workload:
    """A function of an `ndimage` module and a 2048 x 2048 picture. NumPy's module is SciPy's."""
    return Workload(
        name, matrices(1), lambda xp, x: function(xp.ndimage, x), only_size=2048**2, needs="ndimage"
    )


PICTURES = [
    _on_picture("gaussian", lambda ndimage, x: ndimage.gaussian_filter(x, 3)),
    _on_picture("median", lambda ndimage, x: ndimage.median_filter(x, 3)),
    _on_picture("sobel", lambda ndimage, x: ndimage.sobel(x)),
    _on_picture("rotate", lambda ndimage, x: ndimage.rotate(x, 30, order=1)),
]
