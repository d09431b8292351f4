"""Filters that are weighted sums. A result is converted to the output's dtype after each axis."""

from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, Array
from glbackend.core.layout import as_axis, contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.kernels.pictures import Reach
from glbackend.ndimage import windows
from glbackend.ndimage.conversions import is_tensor
from glbackend.ndimage.request import Axes, Ints, Modes, Output, Request
from glbackend.ops.arithmetic import ADD
from glbackend.ops.bitwise import BITWISE_OR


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
    return request.result(sum_terms(request, terms))


def sum_terms(request: Request, terms: list[Node]) -> Node:
    """Add `terms` in the result's dtype. With none, give the picture."""
    total, *others = [build.cast(term, request.dtype) for term in terms] or [request.x]
    add = BITWISE_OR if request.dtype == BOOL else ADD
    for term in others:
        total = request.admit(build.elementwise(add, [total, term]))
    return total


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
