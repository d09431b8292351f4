"""Geometric transforms, by spline interpolation of order 0 to 3."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT32, FLOAT64, Array
from glbackend.core.layout import Layout, Shape, as_shape, contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.ndimage import affine
from glbackend.ndimage.conversions import (
    as_kernel_input,
    is_always,
    is_tensor,
    map_number,
    number_operand,
    table_operand,
)
from glbackend.ndimage.request import Floats, Output, Request
from glbackend.ndimage.splines import Geometry, Spline


def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Tensor:
    """Interpolate the picture at `coordinates`, as SciPy's `map_coordinates` does.

    `help(gl.ndimage)` has the other arguments.

    Args:
        coordinates: an array for each axis of the picture, all of the result's shape. They may be
            tensors.
        order: the spline's, from 0 (the nearest element) to 3.
        prefilter: make a spline of order 2 or 3 pass through the elements. Without it, it blurs.

    Raises:
        UnsupportedError: `order` is above 3.
    """
    is_group = isinstance(coordinates, tuple | list) and any(map(is_tensor, coordinates))
    parts = coordinates if is_group else [coordinates]
    request = Request("map_coordinates", input, output, *parts)
    spline = Spline(request, order, mode, cval, prefilter)
    nodes = [_coordinates(spline, part) for part in parts]
    if not is_group and nodes[0].shape:
        count, *sizes = nodes[0].shape
        first = contiguous(tuple(sizes))
        views = (Layout(first.shape, first.strides, at * first.size) for at in range(count))
        nodes = [build.view(nodes[0], view) for view in views] if count == request.rank else []
    shapes = {node.shape for node in nodes}
    if len(nodes) != request.rank or len(shapes) != 1 or () in shapes:
        raise ValueError(
            f"map_coordinates: coordinates needs {request.rank} arrays of one shape, each with at "
            "least one axis"
        )
    geometry = Geometry(nodes[0].shape, "given", tuple(range(request.rank)), nodes)
    return request.result(spline.at(geometry))


def affine_transform(
    input: Any,
    matrix: Any,
    offset: Floats = 0.0,
    output_shape: Sequence[int] | None = None,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Tensor:
    """Interpolate at `matrix @ o + offset` for each position `o`, as SciPy's function does.

    The other arguments are `map_coordinates`'s.

    Args:
        matrix: a matrix, its diagonal alone, or one that has the offset as its last column. It and
            `offset` may be tensors.
        output_shape: by default that of `output`, or else the picture's.
    """
    request = Request("affine_transform", input, output, matrix, offset)
    spline, rank = Spline(request, order, mode, cval, prefilter), request.rank
    shape = as_shape(
        request.output_shape or request.x.shape if output_shape is None else output_shape
    )
    if is_tensor(matrix) or is_tensor(offset):
        geometry = affine.from_tensors(request, matrix, offset, shape)
        coordinates = [spline.checked(x) for x in geometry.operands]
        return request.result(spline.at(geometry._replace(operands=coordinates)))
    factors, offsets = request.host_array(matrix, "matrix"), affine.offsets_of(request, offset)
    if not np.isfinite(factors).all():
        raise ValueError("affine_transform: matrix must be finite")
    form = affine.form_of(request, factors.shape, offset, shape)
    if form == "diagonal":
        pairs = zip(offsets, factors.tolist(), strict=True)
        lines = [(start / step, step, 0.0) if step else (0.0, 0.0, start) for start, step in pairs]
        return request.result(spline.at(_scaled(spline, shape, lines)))
    if form == "with offset":
        if factors[rank:].tolist() not in ([], [[0] * rank + [1]]):
            raise ValueError(affine.BAD_LAST_ROW)
        offsets, factors = factors[:rank, rank].tolist(), factors[:rank, :rank]
    return request.result(spline.at(_affine(spline, shape, factors, offsets)))


def shift(
    input: Any,
    shift: Floats,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Tensor:
    """Move the picture by `shift` elements along each axis, as SciPy's `shift` does.

    The other arguments are `map_coordinates`'s.
    """
    request = Request("shift", input, output)
    spline = Spline(request, order, mode, cval, prefilter)
    distances = request.each(shift, request.rank, "shift")
    lines = [(-request.finite(distance, "shift"), 1.0, 0.0) for distance in distances]
    return request.result(spline.at(_scaled(spline, request.x.shape, lines)))


def zoom(
    input: Any,
    zoom: Floats,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Tensor:
    """Make each axis `zoom` times as long, as SciPy's `zoom` does.

    The other arguments are `map_coordinates`'s.

    Args:
        grid_mode: keep the outer edges of the first and last elements in place, not their centres.
    """
    request = Request("zoom", input, output)
    spline, sizes = Spline(request, order, mode, cval, prefilter), request.x.shape
    factors = [float(request.finite(x, "zoom")) for x in request.each(zoom, request.rank, "zoom")]
    if min(factors) < 0:
        raise ValueError(f"zoom: zoom must not be negative, as {min(factors)} is")
    if prefilter and set(factors) == {1}:
        return request.result(request.x)
    shape = as_shape([round(size * factor) for size, factor in zip(sizes, factors, strict=True)])
    edge, ends = (0.5, 0) if grid_mode else (0.0, 1)
    lines = [
        (edge, (old - ends) / (new - ends) if new != ends else 1.0, -edge)
        for old, new in zip(sizes, shape, strict=True)
    ]
    return request.result(spline.at(_scaled(spline, shape, lines)))


def rotate(
    input: Any,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Tensor:
    """Turn the picture by `angle` degrees about its centre, as SciPy's `rotate` does.

    The other arguments are `map_coordinates`'s.

    Args:
        axes: the two axes of the plane to turn in.
        reshape: grow the result to hold the whole picture.
    """
    request = Request("rotate", input, output)
    spline, angle = Spline(request, order, mode, cval, prefilter), request.finite(angle, "angle")
    plane = tuple(sorted(request.axes(axes)))
    if len(plane) != 2:
        raise ValueError(f"rotate: axes must name two axes, not {axes}")
    old = new = tuple(request.x.shape[axis] for axis in plane)
    if reshape:
        corners = _turn(float(angle)) @ np.array([[0, 0, old[0], old[0]], [0, old[1], 0, old[1]]])
        new = tuple(int(extent + 0.5) for extent in np.ptp(corners, axis=1))
    sizes = dict(zip(plane, new, strict=True))
    shape = tuple(sizes.get(axis, size) for axis, size in enumerate(request.x.shape))
    numbers = [map_number(partial(_rotation_number, old, new, at), angle) for at in range(6)]
    return request.result(spline.at(Geometry(shape, "affine", plane, _operands(numbers), plane)))


def _coordinates(spline: Spline, value: Any) -> Node:
    """Make the node of some coordinates. Those from the host stay float64, on any driver."""
    request = spline.request
    if is_tensor(value):
        return spline.checked(as_kernel_input(request.node(value, "coordinates")))
    is_narrow = getattr(value, "dtype", None) == FLOAT32
    array = request.host_array(value, "coordinates", FLOAT32 if is_narrow else FLOAT64)
    if spline.repeats:
        spline.in_reach(float(np.fmax.reduce(abs(array), axis=None, initial=0)), 1.0, 0.0)
    return request.admit(build.reshape(table_operand(array, exact=not is_narrow), array.shape))


def _operands(numbers: Sequence[Any]) -> list[Node]:
    return [number_operand(number, exact=True) for number in numbers]


def _moving_axes(spline: Spline, shape: Shape, stays: Sequence[bool]) -> tuple[int, ...]:
    """Choose the axes to interpolate along, leaving out those that stay, such as colours."""
    sizes = spline.request.x.shape
    if len(shape) != len(sizes) or not spline.passes_through_samples:
        return tuple(range(len(sizes)))
    moving = (axis for axis, size in enumerate(sizes) if not stays[axis] or shape[axis] > size)
    return tuple(moving) or (0,)


def _scaled(spline: Spline, shape: Shape, lines: Sequence[tuple[Any, float, Any]]) -> Geometry:
    """Describe coordinates that are `(position + a) * b + c`, for each axis's `(a, b, c)`."""
    stays = [step == 1 and is_always(first + last, 0) for first, step, last in lines]
    axes = _moving_axes(spline, shape, stays)
    numbers: list[Any] = []
    for axis in axes:
        first, step, last = lines[axis]
        numbers += spline.in_reach(first, step, abs(step) * shape[axis] + abs(last)), step, last
    return Geometry(shape, "scaled", axes, _operands(numbers))


def _affine(spline: Spline, shape: Shape, matrix: Array, offsets: Sequence[Any]) -> Geometry:
    stays = (matrix == np.eye(*matrix.shape)).all(axis=1) & [is_always(x, 0) for x in offsets]
    axes = _moving_axes(spline, shape, stays.tolist())
    columns = tuple(x for x in range(len(shape)) if x in axes or matrix[axes, x].any()) or (0,)
    numbers = []
    for axis in axes:
        offset = spline.in_reach(offsets[axis], 1.0, float(abs(matrix[axis]) @ shape))
        numbers += [offset, *matrix[axis, columns].tolist()]
    return Geometry(shape, "affine", axes, _operands(numbers), columns)


def _turn(degrees: float) -> Array:
    """Make a rotation matrix. Whole quarter turns are taken out first, so that they are exact."""
    size = abs(degrees) % 360
    quarters = int(size + 45) // 90
    rest = math.radians(size - 90 * quarters)
    cosine, sine = math.cos(rest), math.sin(rest)
    for _ in range(quarters):
        cosine, sine = -sine, cosine
    sine = -sine if degrees < 0 else sine
    return np.array([[cosine, sine], [-sine, cosine]])


@lru_cache(maxsize=16)
def _rotation(old: Shape, new: Shape, degrees: float) -> list[float]:
    """List the offset and the two factors of each axis of the plane."""
    matrix = _turn(degrees)
    offsets = (np.array(old) - 1) / 2 - matrix @ ((np.array(new) - 1) / 2)
    return np.column_stack([offsets, matrix]).reshape(-1).tolist()


def _rotation_number(old: Shape, new: Shape, at: int, degrees: float) -> float:
    return _rotation(old, new, degrees)[at]
