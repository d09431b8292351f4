"""The forms of `affine_transform`'s matrix, and its coordinates when the matrix is a tensor."""

from typing import Any, Literal

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64
from glbackend.core.layout import Layout, Shape
from glbackend.graph import build, checks
from glbackend.graph.nodes import Iota, Node
from glbackend.ndimage.conversions import is_always, is_tensor, table_operand
from glbackend.ndimage.request import Request
from glbackend.ndimage.splines import Geometry
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import NOT_EQUAL

BAD_LAST_ROW = "affine_transform: the last row of matrix must be (0, ..., 0, 1)"


def form_of(
    request: Request, matrix: Shape, offset: Any, result: Shape
) -> Literal["diagonal", "square", "with offset"]:
    """Tell from a matrix's shape which form it has. "square" includes maps between two ranks."""
    rank = request.rank
    if len(result) == rank and matrix in ((rank, rank + 1), (rank + 1, rank + 1)):
        if is_tensor(offset) or not all(is_always(x, 0) for x in offsets_of(request, offset)):
            raise ValueError("affine_transform: matrix holds an offset, so offset must be 0")
        return "with offset"
    if len(result) == rank and matrix == (rank,):
        return "diagonal"
    if matrix != (rank, len(result)) or not result:
        wanted = (rank, len(result))
        raise ValueError(f"affine_transform: matrix has the shape {matrix}, not {wanted}")
    return "square"


def offsets_of(request: Request, offset: Any) -> list[Any]:
    return [request.finite(each, "offset") for each in request.each(offset, request.rank, "offset")]


def from_tensors(request: Request, matrix: Any, offset: Any, shape: Shape) -> Geometry:
    """Compute the coordinates as elementwise work, which fuses into the interpolation."""
    rank, dtype = request.rank, FLOAT64 if request.backend._engine.runs_doubles else FLOAT32
    if is_tensor(matrix):
        factors = request.node(matrix, "matrix")
    else:
        factors = request.backend._engine.store(request.host_array(matrix, "matrix", dtype))
    form, width = form_of(request, factors.shape, offset, shape), factors.shape[-1]

    def element(source: Node, at: int) -> Node:
        return build.cast(build.view(source, Layout(shape, (0,) * len(shape), at)), dtype)

    if form == "with offset":
        starts = [element(factors, axis * width + rank) for axis in range(rank)]
    elif not is_tensor(offset):
        starts = [build.constant(each, dtype) for each in offsets_of(request, offset)]
    else:
        given = request.node(offset, "offset")
        if given.shape not in ((), (rank,)):
            raise ValueError(f"affine_transform: offset needs {rank} values, not {given.shape}")
        starts = [element(given, axis * len(given.shape)) for axis in range(rank)]
    coordinates = []
    for axis, total in enumerate(starts):
        for column in [axis] if form == "diagonal" else range(len(shape)):
            factor = element(factors, axis if form == "diagonal" else axis * width + column)
            term = build.elementwise(
                MULTIPLY, [build.cast(_positions(shape, column), dtype), factor]
            )
            total = build.elementwise(ADD, [total, term])
        coordinates.append(total)
    if form == "with offset" and factors.shape[0] > rank:
        coordinates[0] = _with_last_row_checked(coordinates[0], factors)
    return Geometry(shape, "given", tuple(range(rank)), coordinates)


def _positions(shape: Shape, axis: int) -> Node:
    strides = tuple(int(other == axis) for other in range(len(shape)))
    return build.view(Iota((shape[axis],)), Layout(shape, strides))


def _with_last_row_checked(result: Node, matrix: Node) -> Node:
    size = matrix.shape[0]
    row = build.view(matrix, Layout((size,), (1,), size * (size - 1)))
    wrong = build.elementwise(NOT_EQUAL, [row, table_operand(np.eye(size)[-1], exact=False)])
    return checks.checked(result, checks.Requirement(BAD_LAST_ROW), wrong)
