"""Filters that pick one element of each window."""

from functools import partial
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, UINT8, UINT64, DType
from glbackend.core.layout import Layout, as_axis, contiguous
from glbackend.graph import build, checks
from glbackend.graph.bounds import is_small
from glbackend.graph.nodes import Node
from glbackend.kernels.pictures import Mode, Reach
from glbackend.ndimage import windows
from glbackend.ndimage.conversions import as_kernel_input, as_output, fits_float32, map_number
from glbackend.ndimage.request import Axes, Ints, Modes, Output, Request
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import MAXIMUM, MINIMUM, NOT_EQUAL


def minimum_filter(
    input: Any,
    size: Ints | None = None,
    footprint: Any = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Take the least element of each window, as SciPy's `minimum_filter` does.

    A NaN in the window wins. `help(gl.ndimage)` has the other arguments.

    Args:
        size: the side of a box, or one for each axis.
        footprint: an array that is true where the window is, in place of `size`.

    Raises:
        ValueError: both or neither of those are given, or the picture's dtype cannot hold `cval`.
    """
    request = Request("minimum_filter", input, output)
    return _extreme(request, size, footprint, mode, cval, origin, axes, greatest=False)


def maximum_filter(
    input: Any,
    size: Ints | None = None,
    footprint: Any = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Take the greatest element of each window, as SciPy's `maximum_filter` does.

    A NaN in the window wins. The arguments are `minimum_filter`'s.
    """
    request = Request("maximum_filter", input, output)
    return _extreme(request, size, footprint, mode, cval, origin, axes, greatest=True)


def minimum_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Tensor:
    """Take the least of `size` neighbours along `axis`, as SciPy's function does.

    A NaN among them wins. `help(gl.ndimage)` has the other arguments.
    """
    request = Request("minimum_filter1d", input, output)
    reach = request.reach(as_axis(axis, request.rank), size, origin)
    return request.result(_along_line(request, request.x, reach, mode, cval, greatest=False))


def maximum_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Tensor:
    """Take the greatest of `size` neighbours along `axis`, as SciPy's function does.

    A NaN among them wins. `help(gl.ndimage)` has the other arguments.
    """
    request = Request("maximum_filter1d", input, output)
    reach = request.reach(as_axis(axis, request.rank), size, origin)
    return request.result(_along_line(request, request.x, reach, mode, cval, greatest=True))


def median_filter(
    input: Any,
    size: Ints | None = None,
    footprint: Any = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Take the median of each window, as SciPy's `median_filter` does.

    Of an even count it takes the greater middle element. NaN sorts last. The arguments are
    `minimum_filter`'s.
    """
    request = Request("median_filter", input, output)
    return _percentile(request, 50, size, footprint, mode, cval, origin, axes)


def percentile_filter(
    input: Any,
    percentile: float,
    size: Ints | None = None,
    footprint: Any = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Take a percentile of each window, as SciPy's `percentile_filter` does.

    NaN sorts last, but wins where the least element is asked for. The other arguments are
    `minimum_filter`'s.

    Args:
        percentile: from 0 to 100, or negative to count back from 100.
    """
    request = Request("percentile_filter", input, output)
    share = float(request.finite(percentile, "percentile"))
    if abs(share) > 100:
        raise ValueError(f"percentile_filter: percentile must be from -100 to 100, not {share}")
    share += 100 * (share < 0)
    return _percentile(request, share, size, footprint, mode, cval, origin, axes)


def grey_erosion(
    input: Any,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Take each window's least element, less `structure`, as SciPy's `grey_erosion` does.

    The other arguments are `minimum_filter`'s.

    Args:
        structure: the height to subtract at each place of the window. It takes the place of `size`.
    """
    request = Request("grey_erosion", input, output)
    if structure is None:
        return _extreme(request, size, footprint, mode, cval, origin, axes, greatest=False)
    return _with_heights(request, structure, footprint, mode, cval, origin, axes, greatest=False)


def grey_dilation(
    input: Any,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Axes = None,
) -> Tensor:
    """Take each window's greatest element, plus `structure`, as SciPy's function does.

    The arguments are `grey_erosion`'s. The window is reversed along every axis.
    """
    request = Request("grey_dilation", input, output)
    if structure is not None:
        return _with_heights(request, structure, footprint, mode, cval, origin, axes, greatest=True)
    used, count = _footprint(request, size, footprint), len(request.axes(axes))
    sizes = request.each(size if used is None else used.shape, count, "size or footprint")
    turned = [
        request.integer(length, "size") % 2 - 1 - request.integer(shift, "origin")
        for length, shift in zip(sizes, request.each(origin, count, "origin"), strict=True)
    ]
    used = None if used is None else np.flip(used)
    return _extreme(request, size, used, mode, cval, turned, axes, greatest=True)


def _with_heights(
    request: Request,
    structure: Any,
    footprint: Any,
    mode: Any,
    cval: Any,
    origin: Ints,
    axes: Axes,
    greatest: bool,
) -> Tensor:
    """Erode or dilate by a structure that is not flat, as elementwise work on shifted views."""
    heights = request.host_array(structure, "structure")
    window = request.window("structure", heights.shape, axes, origin, reverse=greatest)
    used = _footprint(request, None, np.ones(heights.shape) if footprint is None else footprint)
    if used.shape != heights.shape:
        raise ValueError(f"{request.name}: footprint must have the shape {heights.shape}")
    heights, used = (np.flip(heights), np.flip(used)) if greatest else (-heights, used)
    x = as_output(request.x, {BOOL: UINT8, FLOAT16: FLOAT32}.get(request.x.dtype, request.x.dtype))
    if x.dtype.kind != "f" and not (np.abs(heights[used]) < 2**31).all():
        raise ValueError(f"{request.name}: beside integers, structure must be within 32 bits")
    if not x.size:
        return request.result(x)
    mode, floats = request.filter_mode(mode), FLOAT32 if fits_float32(x.dtype) else FLOAT64
    outside = _outside(request, x.dtype, mode, cval)
    for reach in window:
        x = request.admit(windows.with_margins(x, reach, mode, outside))
    strides, found = contiguous(x.shape).strides, list[Node]()
    for place, height in zip(np.argwhere(used).tolist(), heights[used].tolist(), strict=True):
        start = sum(at * strides[reach.axis] for at, reach in zip(place, window, strict=True))
        tap = build.view(x, Layout(request.x.shape, strides, start))
        if found and x.dtype.kind != "f":  # SciPy adds to all taps but the first in their own dtype
            height = np.int64(height).astype(x.dtype).item()
        else:
            tap = build.cast(tap, floats)
        found.append(build.cast(build.elementwise(ADD, [tap, height]), floats))
        if len(found) > 1:
            found = [request.admit(build.elementwise(MAXIMUM if greatest else MINIMUM, found))]
    return request.result(found[0])


def _percentile(
    request: Request,
    percentile: float,
    size: Ints | None,
    footprint: Any,
    mode: str,
    cval: float,
    origin: Ints,
    axes: Axes,
) -> Tensor:
    used = _footprint(request, size, footprint)
    if used is None:
        sizes = request.each(size, len(request.axes(axes)), "size")
        used = np.ones([request.integer(each, "size", least=1) for each in sizes], bool)
        if len(set(used.shape)) == 1:  # SciPy would pair sizes that differ with the wrong axes
            axes, origin = request.ascending(axes, origin)
    if request.rank == 1:  # only here does SciPy not round integers to float64 too
        request.x = _held_by_float64(request, request.x)
    count = int(used.sum())
    rank = int(count * percentile / 100)
    if 0 < rank < count - 1:
        return _over_footprint(request, used, rank, False, mode, cval, origin, axes)
    request.window("footprint", used.shape, axes, origin)  # to refuse what other ranks refuse
    return _extreme(request, None, used, request.mode(mode), cval, origin, axes, greatest=rank > 0)


def _held_by_float64(request: Request, x: Node) -> Node:
    """Add a check that converting 64-bit integers to float64 rounds none of them."""
    if x.dtype not in (INT64, UINT64) or not x.size:
        return x
    rounds = build.elementwise(NOT_EQUAL, [build.cast(as_kernel_input(x), x.dtype), x])
    message = f"{request.name}: float64 cannot hold these integers; subtract their minimum first"
    return request.admit(checks.checked(x, checks.Requirement(message), rounds))


def _footprint(request: Request, size: Ints | None, footprint: Any) -> Any:
    """Check that one of `size` and `footprint` is given, and convert a footprint to bool."""
    if (size is None) == (footprint is None):
        raise ValueError(f"{request.name} needs either size or footprint")
    if footprint is None:
        return None
    used = request.host_array(footprint, "footprint", BOOL)
    if not used.any():
        raise ValueError(f"{request.name}: footprint has no true element")
    return used


def _extreme(
    request: Request,
    size: Ints | None,
    footprint: Any,
    mode: Modes,
    cval: float,
    origin: Ints,
    axes: Axes,
    greatest: bool,
) -> Tensor:
    """Filter by the minimum or the maximum: a box axis by axis, and other windows at once."""
    used = _footprint(request, size, footprint)
    if used is not None and not (used.all() and used.ndim == len(request.axes(axes))):
        return _over_footprint(request, used, 0, greatest, mode, cval, origin, axes)
    x = request.x
    for reach, edges in request.lines(size if used is None else used.shape, origin, mode, axes):
        x = _along_line(request, x, reach, edges, cval, greatest)
    return request.result(x)


def _along_line(
    request: Request, x: Node, reach: Reach, mode: Any, cval: Any, greatest: bool
) -> Node:
    # Here SciPy compares `cval` as a float, so one that can never win need not fit the dtype.
    if request.dtype.kind == "f" and x.dtype.kind != "f":
        x = build.cast(x, request.dtype)
    mode, spare = request.filter_mode(mode), -1 if greatest else 1
    x = _readable_beside(request, x, mode, cval, spare)
    outside = _outside(request, x.dtype, mode, cval, spare)
    found = windows.ranked(request, x, [reach], None, 0, greatest, mode, outside)
    return request.admit(as_output(found, request.stage_dtype))


def _over_footprint(
    request: Request,
    used: Any,
    rank: int,
    greatest: bool,
    mode: Any,
    cval: Any,
    origin: Ints,
    axes: Axes,
) -> Tensor:
    window = request.window("footprint", used.shape, axes, origin)
    mode = request.filter_mode(mode)
    x = _readable_beside(request, request.x, mode, cval)
    # SciPy converts `cval` to the picture's dtype, which a 64-bit integer's `x` no longer has.
    held_in = request.x.dtype if request.x.dtype.kind in "iu" else x.dtype
    outside = build.cast(_outside(request, held_in, mode, cval), x.dtype)
    return request.result(windows.ranked(request, x, window, used, rank, greatest, mode, outside))


def _readable_beside(request: Request, x: Node, mode: Mode, cval: Any, spare: int = 0) -> Node:
    """Convert `x` for the kernel. 64-bit integers stay int32 only if `cval` fits that too."""
    cval = request.number(cval, "cval")
    if mode != "grid-constant" or x.dtype not in (INT64, UINT64):
        return as_kernel_input(x)
    fits = type(cval) is float and (cval * spare > 0 or is_small((cval, cval), x.dtype))  # type: ignore[arg-type]
    return as_kernel_input(x) if fits else build.cast(x, FLOAT64)


def _outside(request: Request, dtype: DType, mode: Mode, cval: Any, spare: int = 0) -> Node:
    """Convert `cval` to `dtype`, or raise if it does not fit.

    With a `spare` of 1 it may be too great, and with -1 too small, since it could never win.
    """
    cval = request.number(cval, "cval")
    if mode != "grid-constant":
        return build.constant(0, dtype)
    if dtype.kind != "f":
        cval = map_number(partial(_whole_cval, request.name, dtype, spare), cval)
    return build.constant(cval, dtype)


def _whole_cval(name: str, dtype: DType, spare: int, cval: float) -> int:
    limits = np.iinfo(dtype)
    if not ((spare < 0 or cval > limits.min - 1) and (spare > 0 or cval < limits.max + 1)):
        raise ValueError(f"{name}: cval={cval} does not fit {dtype}")
    return int(min(max(cval, limits.min), limits.max))
