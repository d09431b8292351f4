"""Filters whose weights are a Gaussian or its derivatives, applied one axis at a time."""

from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT16, Array
from glbackend.core.layout import as_axis
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.kernels.pictures import Reach
from glbackend.ndimage import windows
from glbackend.ndimage.linear import sum_terms
from glbackend.ndimage.request import Axes, Floats, Ints, Modes, Output, Request
from glbackend.ops.arithmetic import MULTIPLY, WHERE
from glbackend.ops.roots import SQRT

_NO_BLUR = 1e-15  # a sigma up to this leaves its axis alone
_MAX_RADIUS = 1 << 24  # a longer table of weights is surely a mistake, and would fill the memory


def gaussian_filter(
    input: Any,
    sigma: Floats,
    order: Ints = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: Ints | None = None,
    axes: Axes = None,
) -> Tensor:
    """Blur with a Gaussian or its derivative, as SciPy's `gaussian_filter` does.

    `help(gl.ndimage)` has the other arguments.

    Args:
        sigma: the standard deviation, or one for each axis. 0 leaves an axis alone.
        order: which derivative to take, or one for each axis.
        truncate: how many times `sigma` the window reaches to each side.
        radius: how many elements it reaches, in place of `truncate`.

    Raises:
        ValueError: `sigma` is negative or not finite.
    """
    request = Request("gaussian_filter", input, output)
    return request.result(_smoothed(request, sigma, order, mode, cval, truncate, radius, axes))


def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Tensor:
    """Blur with a Gaussian along one axis, as SciPy's `gaussian_filter1d` does.

    The arguments are `gaussian_filter`'s, but `sigma` must be above 0.
    """
    request = Request("gaussian_filter1d", input, output)
    if not _not_negative(request, sigma, "sigma"):
        raise ValueError("gaussian_filter1d: sigma must be above 0")
    axis = as_axis(axis, request.rank)
    blurred = _blurred(request, request.x, axis, sigma, order, truncate, radius, mode, cval)
    return request.result(blurred)


def gaussian_laplace(
    input: Any,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
    truncate: float = 4.0,
    radius: Ints | None = None,
) -> Tensor:
    """Add up a Gaussian blur's second derivatives, as SciPy's `gaussian_laplace` does.

    The arguments are `gaussian_filter`'s.
    """
    request = Request("gaussian_laplace", input, output)
    chosen = request.axes(axes)
    sigmas = request.each(sigma, len(chosen), "sigma")
    if len(chosen) < request.rank:  # given every axis, SciPy pairs the sigmas with them in order
        sigmas = [sigmas[chosen.index(x)] if x in chosen else 0 for x in range(request.rank)]
    terms = _derivatives(request, 2, sigmas, mode, cval, truncate, radius, chosen)
    return request.result(sum_terms(request, terms))


def gaussian_gradient_magnitude(
    input: Any,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
    truncate: float = 4.0,
    radius: Ints | None = None,
) -> Tensor:
    """Find the length of a Gaussian blur's gradient, as SciPy's function does.

    The arguments are `gaussian_filter`'s. The gradient is along `axes`, but the blur is along every
    axis.
    """
    request = Request("gaussian_gradient_magnitude", input, output)
    terms = _derivatives(request, 1, sigma, mode, cval, truncate, radius, request.axes(axes))
    if not terms:
        return request.result(request.x)
    terms = [build.cast(term, request.dtype) for term in terms]
    squares = [x if x.dtype == BOOL else build.elementwise(MULTIPLY, [x, x]) for x in terms]
    total = sum_terms(request, squares)
    # SciPy takes an integer's root in the narrowest float that holds the integer.
    floats = np.result_type(total.dtype, FLOAT16)
    total = build.cast(total, floats)
    root = build.elementwise(WHERE, [total, build.elementwise(SQRT, [total]), 0])  # slope 0 at 0
    return request.result(root)


def _derivatives(
    request: Request,
    order: int,
    sigma: Any,
    mode: Modes,
    cval: float,
    truncate: float,
    radius: Ints | None,
    axes: tuple[int, ...],
) -> list[Node]:
    """Differentiate a blur along each of `axes`. Each of those has one mode, for the whole blur."""
    orders = [[order * (other == axis) for other in range(request.rank)] for axis in axes]
    each = zip(orders, request.each(mode, len(axes), "mode"), strict=True)
    return [_smoothed(request, sigma, *pair, cval, truncate, radius, None) for pair in each]


def _smoothed(
    request: Request,
    sigma: Floats,
    order: Ints,
    mode: Modes,
    cval: float,
    truncate: float,
    radius: Ints | None,
    axes: Axes,
) -> Node:
    """Blur the request's picture along each of `axes` in turn."""
    x, chosen = request.x, request.axes(axes)
    named = {"sigma": sigma, "order": order, "radius": radius, "mode": mode}
    each = [request.each(value, len(chosen), name) for name, value in named.items()]
    for axis, deviation, derivative, reach, edges in zip(chosen, *each, strict=True):
        request.mode(edges)
        if _not_negative(request, deviation, "sigma") > _NO_BLUR:
            x = _blurred(request, x, axis, deviation, derivative, truncate, reach, edges, cval)
    return x


def _not_negative(request: Request, value: Any, argument: str) -> float:
    number = float(request.finite(value, argument))
    if number < 0:
        raise ValueError(f"{request.name}: {argument} must not be negative, as {number} is")
    return number


def _blurred(
    request: Request,
    x: Node,
    axis: int,
    sigma: Any,
    order: Any,
    truncate: Any,
    radius: Any,
    mode: Any,
    cval: Any,
) -> Node:
    """Blur `x` along one axis."""
    if radius is None:
        radius = int(_not_negative(request, truncate, "truncate") * float(sigma) + 0.5)
    if request.integer(radius, "radius", least=0) > _MAX_RADIUS:
        raise ValueError(f"{request.name}: sigma or radius reaches past {_MAX_RADIUS:,} elements")
    weights = _gaussian(sigma, request.integer(order, "order", least=0), int(radius))
    reach = Reach(axis, len(weights), len(weights) // 2)
    return windows.along_line(request, x, weights[::-1], reach, mode, cval, any_weights=True)


def _gaussian(sigma: Any, order: int, radius: int) -> Array:
    """Sample a Gaussian, scaled so that its samples add up to 1, or that curve's derivative."""
    offsets, variance = np.arange(-radius, radius + 1), float(sigma) * float(sigma)
    bell = np.exp(-0.5 / variance * offsets**2)
    # The derivative of p(x) * bell is (p'(x) - p(x) * x / variance) * bell.
    factor = np.ones(1)
    for _ in range(order):
        slope = polynomial.polymulx(factor) * (-1 / variance)
        factor = polynomial.polyadd(polynomial.polyder(factor), slope)
    return polynomial.polyval(offsets, factor) * (bell / bell.sum())
