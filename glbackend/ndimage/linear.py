"""Filters that are weighted sums. A result is converted to the output's dtype after each axis."""

from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT16, Array
from glbackend.core.layout import as_axis, contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.kernels.pictures import Reach
from glbackend.ndimage import windows
from glbackend.ndimage.conversions import is_tensor
from glbackend.ndimage.request import Axes, Floats, Ints, Modes, Output, Request
from glbackend.ops.arithmetic import ADD, MULTIPLY, WHERE
from glbackend.ops.bitwise import BITWISE_OR
from glbackend.ops.roots import SQRT

_NO_BLUR = 1e-15  # a sigma up to this leaves its axis alone
_MAX_RADIUS = 1 << 24  # a longer table of weights is surely a mistake, and would fill the memory


def correlate(
    input: Any,
    weights: Any,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Sum each element's neighbours times `weights`, as SciPy's `correlate` does.

    `help(gl.ndimage)` has the other arguments.

    Args:
        weights: an array with an axis for each of `axes`, which must ascend. A tensor stays on the
            device, and gets a gradient.
    """
    request = Request("correlate", input, output, weights)
    return _over_window(request, weights, mode, cval, origin, axes, reverse=False)


def convolve(
    input: Any,
    weights: Any,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Convolve with `weights`, as SciPy's `convolve` does.

    This is `correlate`, with the weights reversed along every axis.
    """
    request = Request("convolve", input, output, weights)
    return _over_window(request, weights, mode, cval, origin, axes, reverse=True)


def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Tensor:
    """Sum each element's neighbours along `axis` times `weights`, as SciPy's function does.

    `weights` is a vector, which may be a tensor. `help(gl.ndimage)` has the other arguments.
    """
    request = Request("correlate1d", input, output, weights)
    return _along_line(request, weights, axis, mode, cval, origin, reverse=False)


def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Tensor:
    """Convolve with `weights` along `axis`, as SciPy's `convolve1d` does.

    This is `correlate1d`, with the weights reversed.
    """
    request = Request("convolve1d", input, output, weights)
    return _along_line(request, weights, axis, mode, cval, origin, reverse=True)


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


def uniform_filter(
    input: Any,
    size: Ints = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Average a box around each element, as SciPy's `uniform_filter` does.

    `size` is the box's side, or one for each axis. `help(gl.ndimage)` has the other arguments.
    """
    request = Request("uniform_filter", input, output)
    x = request.x
    for reach, edges in request.lines(size, origin, mode, axes):
        x = windows.box_mean(request, x, reach, edges, cval)
    return request.result(x)


def uniform_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Tensor:
    """Average `size` neighbours along `axis`, as SciPy's `uniform_filter1d` does.

    `help(gl.ndimage)` has the other arguments.
    """
    request = Request("uniform_filter1d", input, output)
    reach = request.reach(as_axis(axis, request.rank), size, origin)
    return request.result(windows.box_mean(request, request.x, reach, mode, cval))


def sobel(
    input: Any, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: float = 0.0
) -> Tensor:
    """Find edges across `axis` with Sobel's filter, as SciPy's `sobel` does.

    It takes the difference [-1, 0, 1] along `axis`, and smooths by [1, 2, 1] along every other
    axis. Integers wrap, so give an unsigned picture a float `output`.
    """
    return _edges(Request("sobel", input, output), (1, 2, 1), axis, mode, cval)


def prewitt(
    input: Any, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: float = 0.0
) -> Tensor:
    """Find edges across `axis` with Prewitt's filter, as SciPy's `prewitt` does.

    This is `sobel`, but it smooths by [1, 1, 1].
    """
    return _edges(Request("prewitt", input, output), (1, 1, 1), axis, mode, cval)


def laplace(
    input: Any,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Add up the second differences [1, -2, 1] along `axes`, as SciPy's `laplace` does.

    `help(gl.ndimage)` has the other arguments.
    """
    request = Request("laplace", input, output)
    chosen = request.axes(axes)
    lines = zip(chosen, request.each(mode, len(chosen), "mode"), strict=True)
    terms = [_three_taps(request, request.x, (1, -2, 1), *line, cval) for line in lines]
    return request.result(_total(request, terms))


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
    return request.result(_total(request, terms))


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
    total = _total(request, squares)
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


def _total(request: Request, terms: list[Node]) -> Node:
    """Add `terms` in the result's dtype. With none, give the picture."""
    total, *others = [build.cast(term, request.dtype) for term in terms] or [request.x]
    add = BITWISE_OR if request.dtype == BOOL else ADD
    for term in others:
        total = request.admit(build.elementwise(add, [total, term]))
    return total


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


def _edges(
    request: Request, smoothing: tuple[int, int, int], axis: int, mode: Modes, cval: float
) -> Tensor:
    axis, modes = as_axis(axis, request.rank), request.each(mode, request.rank, "mode")
    x = _three_taps(request, request.x, (-1, 0, 1), axis, modes[axis], cval)
    for other in range(request.rank):
        if other != axis:
            x = _three_taps(request, x, smoothing, other, modes[other], cval)
    return request.result(x)


def _weights(request: Request, weights: Any, reverse: bool) -> Array | Node:
    """Convert weights, and reverse them if asked to. A tensor stays on its device."""
    if not is_tensor(weights):
        array = request.host_array(weights, "weights")
        return np.flip(array) if reverse and array.ndim else array
    node = request.node(weights, "weights")
    flipped = contiguous(node.shape).flipped(range(len(node.shape)))
    return build.view(node, flipped) if reverse and node.size else node


def _over_window(
    request: Request, weights: Any, mode: str, cval: float, origin: Ints, axes: Axes, reverse: bool
) -> Tensor:
    taps = _weights(request, weights, reverse)
    window = request.window("weights", taps.shape, axes, origin, reverse)
    return request.result(windows.over_window(request, taps, window, mode, cval))


def _along_line(
    request: Request, weights: Any, axis: int, mode: str, cval: float, origin: int, reverse: bool
) -> Tensor:
    taps = _weights(request, weights, reverse)
    (reach,) = request.window("weights", taps.shape, as_axis(axis, request.rank), origin, reverse)
    return request.result(windows.along_line(request, request.x, taps, reach, mode, cval))


def _three_taps(
    request: Request, x: Node, weights: tuple[int, int, int], axis: int, mode: str, cval: float
) -> Node:
    return windows.along_line(request, x, np.array(weights, float), Reach(axis, 3, 1), mode, cval)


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
