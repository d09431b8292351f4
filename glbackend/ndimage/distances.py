"""The exact Euclidean distance transform, one axis after another."""

from typing import Any

from glbackend.api.elementwise import sqrt
from glbackend.api.manipulation import flip, stack
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, DType
from glbackend.graph import build, movement, reductions
from glbackend.graph.nodes import Call
from glbackend.kernels.reduce import Scan
from glbackend.kernels.regions import MAX_LINE, Nearest
from glbackend.ndimage.conversions import axis_positions
from glbackend.ndimage.request import Floats, Request
from glbackend.ops.comparison import MAXIMUM

_MAX_RATIO = 1e9  # between the spacings of two axes, whose squares float32 must hold


def distance_transform_edt(
    input: Any,
    sampling: Floats | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Tensor | None = None,
    indices: Tensor | None = None,
) -> Any:
    """Find each element's exact distance from the nearest zero, as SciPy's function does.

    Args:
        sampling: the spacing of the elements, or one for each axis.
        distances: a float tensor to write the distances to, in place of returning them.
        indices: likewise an int32 tensor for the indices.

    Returns:
        The distances, the nearest zero's indices with one more first axis, both, or None.

    Raises:
        ValueError: a spacing is 0, or an output does not fit.
    """
    request = Request("distance_transform_edt", input, None, distances, indices)
    mask = record(request.backend, build.cast(request.x, BOOL)).reshape(request.x.shape or (1,))
    given = request.each(1 if sampling is None else sampling, mask.ndim, "sampling")
    spacings = [abs(float(request.finite(each, "sampling"))) for each in given]
    if max(spacings) >= _MAX_RATIO * min(spacings):
        raise ValueError(
            f"{request.name}: sampling must not be 0, nor differ by {_MAX_RATIO:g} times"
        )
    if not (return_distances or return_indices):
        raise ValueError(f"{request.name} needs return_distances or return_indices")
    _check_output(request, "distances", distances, return_distances, (FLOAT32, FLOAT64))
    _check_output(request, "indices", indices, return_indices, (INT32,))
    unit = max(spacings)
    squares, nearest = _transform(mask, [(each / unit) ** 2 for each in spacings], return_indices)
    found = []
    if return_distances:
        lengths = sqrt(
            squares.astype(request.float_dtype if distances is None else distances.dtype)
        )
        found.append((lengths if unit == 1 else lengths * unit, distances))
    if return_indices:
        found.append((stack(nearest), indices))
    if any(out is not None and out.shape != x.shape for x, out in found):
        raise ValueError(
            f"{request.name}: the outputs need the shapes {[x.shape for x, _ in found]}"
        )
    for x, out in found:
        if out is not None:
            out._overwrite(x._node)
    results = tuple(request.like_input(x) for x, out in found if out is None)
    return results[0] if len(results) == 1 else results or None


def _check_output(
    request: Request, name: str, out: Any, is_wanted: bool, dtypes: tuple[DType, ...]
) -> None:
    if out is not None and not (isinstance(out, Tensor) and out.dtype in dtypes and is_wanted):
        kinds = " or ".join(map(str, dtypes))
        raise ValueError(f"{request.name}: {name} needs a tensor of {kinds}, and return_{name}")


def _transform(mask: Tensor, weights: list[float], locates: bool) -> tuple[Tensor, list[Tensor]]:
    """Compute the squared distances, and if `locates`, the nearest zero's index on each axis."""
    backend, shape = mask.device, mask.shape
    if not mask.size:
        return mask.astype(INT32), [mask.astype(INT32)] * mask.ndim
    dtype = FLOAT64 if backend._engine.runs_doubles else FLOAT32
    if set(weights) == {1} and sum(size * size for size in shape) < 2**31:
        dtype = INT32
    first = shape.index(max(shape)) if max(shape) > MAX_LINE else 0

    def cost(gaps: Tensor, axis: int) -> Tensor:
        gaps = gaps.astype(dtype)
        return gaps * gaps if weights[axis] == 1 else gaps * gaps * weights[axis]

    nearest = {first: _nearest_zero(mask, first)}
    costs = where(nearest[first] < 0, -1, cost(nearest[first] - axis_positions(mask, first), first))
    for axis in sorted(set(range(mask.ndim)) - {first}):
        operands = (costs._node, build.constant(weights[axis], dtype))
        chosen = Call(Nearest(axis), shape, INT32, operands)
        chosen.bounds = 0, shape[axis] - 1
        at, costs = record(backend, chosen), _taken(costs, chosen, axis)
        costs = where(costs < 0, -1, costs + cost(at - axis_positions(mask, axis), axis))
        if locates:
            nearest = {other: _taken(x, chosen, axis) for other, x in nearest.items()} | {axis: at}
    # With no zero at all, SciPy measures from one just before the first element.
    corner = [-1, *[0] * (mask.ndim - 1)]
    unfound: Any = sum(
        cost(axis_positions(mask, axis) - at, axis) for axis, at in enumerate(corner)
    )
    located = [where(costs < 0, corner[axis], x) for axis, x in sorted(nearest.items())]
    return where(costs < 0, unfound, costs), located


def _nearest_zero(mask: Tensor, axis: int) -> Tensor:
    """Find the nearest zero along `axis`: the earlier one of a tie, or -1 if there is none."""
    own, last = axis_positions(mask, axis), mask.shape[axis] - 1

    def latest(mask: Tensor) -> Tensor:
        zeros, operation = where(mask, -1, own), Scan("distance_transform_edt", MAXIMUM, axis)
        return record(mask.device, reductions.scan(operation, zeros._node, INT32))

    before, after = latest(mask), last - flip(latest(flip(mask, axis=axis)), axis=axis)
    is_after = (after <= last) & ((before < 0) | (after - own < own - before))
    return where(is_after, after, before)


def _taken(x: Tensor, index: Call, axis: int) -> Tensor:
    return record(x.device, movement.take_along(x._node, index, axis))
