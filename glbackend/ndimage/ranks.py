"""Filters that pick one element of each window."""

from functools import partial
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT64, INT64, UINT64, DType
from glbackend.core.layout import as_axis
from glbackend.graph import build, checks
from glbackend.graph.bounds import is_small
from glbackend.graph.nodes import Node
from glbackend.kernels.pictures import Mode, Reach
from glbackend.ndimage import windows
from glbackend.ndimage.request import Axes, Ints, Modes, Output, Request, cast, derived, readable
from glbackend.ops.comparison import NOT_EQUAL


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
    """The least element of a box of `size`, or of `footprint`; NaN if there is one."""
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
    """The greatest element of a box of `size`, or of `footprint`; NaN if there is one."""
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
    """The least of `size` neighbours along `axis`."""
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
    """The greatest of `size` neighbours along `axis`."""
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
    """The median of a box of `size`, or of `footprint`: of an even count, the greater middle one.

    NaN sorts last.
    """
    request = Request("median_filter", input, output)
    used = _footprint(request, size, footprint)
    if used is None:
        sizes = request.each(size, len(request.axes(axes)), "size")
        used = np.ones([request.integer(each, "size", least=1) for each in sizes], bool)
        if len(set(used.shape)) == 1:  # SciPy would pair sizes that differ with the wrong axes
            axes, origin = request.ascending(axes, origin)
    if request.rank == 1:  # only here does SciPy not round integers to float64 too
        request.x = _held_by_float64(request, request.x)
    return _over_footprint(request, used, int(used.sum()) // 2, False, mode, cval, origin, axes)


def _held_by_float64(request: Request, x: Node) -> Node:
    if x.dtype not in (INT64, UINT64) or not x.size:
        return x
    rounds = build.elementwise(NOT_EQUAL, [build.cast(readable(x), x.dtype), x])
    message = "median_filter: float64 cannot hold these integers; subtract their minimum first"
    return request.admit(checks.checked(x, checks.Requirement(message), rounds))


def _footprint(request: Request, size: Ints | None, footprint: Any) -> Any:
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
    return request.admit(cast(found, request.stage_dtype))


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
    """Make `x` readable. 64-bit integers are read as int32 only if `cval` needs no more."""
    cval = request.number(cval, "cval")
    if mode != "grid-constant" or x.dtype not in (INT64, UINT64):
        return readable(x)
    fits = type(cval) is float and (cval * spare > 0 or is_small((cval, cval), x.dtype))  # type: ignore[arg-type]
    return readable(x) if fits else build.cast(x, FLOAT64)


def _outside(request: Request, dtype: DType, mode: Mode, cval: Any, spare: int = 0) -> Node:
    """`cval` in `dtype`. It may lie past the end of its range that has the sign of `spare`."""
    cval = request.number(cval, "cval")
    if mode != "grid-constant":
        return build.constant(0, dtype)
    if dtype.kind != "f":
        cval = derived(partial(_whole_cval, request.name, dtype, spare), cval)
    return build.constant(cval, dtype)


def _whole_cval(name: str, dtype: DType, spare: int, cval: float) -> int:
    limits = np.iinfo(dtype)
    if not ((spare < 0 or cval > limits.min - 1) and (spare > 0 or cval < limits.max + 1)):
        raise ValueError(f"{name}: cval={cval} does not fit {dtype}")
    return int(min(max(cval, limits.min), limits.max))
