"""Reads images at positions that a tensor gives."""

from collections.abc import Sequence
from math import nan, prod
from typing import Literal, NamedTuple, get_args

from glbackend.api import elementwise, statistical
from glbackend.api.indexing import take_along_axis
from glbackend.api.manipulation import broadcast_to, reshape
from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32
from glbackend.nn.arguments import in_working_dtype
from glbackend.nn.resizing import cubic_far, cubic_near

Mode = Literal["bilinear", "nearest", "bicubic"]
Padding = Literal["zeros", "border", "reflection"]

_CUBIC_SLOPE = -0.75
_OUTSIDE = 3  # elements beyond an edge, from where no filter reaches the image


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Sample images or volumes at the points of a grid, as PyTorch's `grid_sample` does.

    Args:
        input: (batch, channels, sizes...).
        grid: (batch, new sizes..., coordinates). A point is (x, y) or (x, y, z), with x along the
            last axis. Each runs from -1 to 1 across the image. A NaN in a point gives NaN.
        mode: "bilinear", "nearest" or "bicubic".
        padding_mode: what lies outside the image: "zeros", "border" or "reflection".
        align_corners: put -1 and 1 at the centres of the corner elements, not at their outer edges.

    Returns:
        A tensor of shape (batch, channels, new sizes...).

    Raises:
        ValueError: the shapes do not fit each other, or a mode is unknown.
    """
    x, grid = as_tensors([input, grid])
    for name, value, kind in (("mode", mode, Mode), ("padding_mode", padding_mode, Padding)):
        if value not in get_args(kind):
            raise ValueError(f"grid_sample: {name} must be one of {get_args(kind)}, not {value!r}")
    fits = x.ndim == grid.ndim > 2 and (len(grid), grid.shape[-1]) == (len(x), x.ndim - 2)
    if not fits or 0 in x.shape[2:]:
        raise ValueError(
            "grid_sample takes input (batch, channels, sizes...) and grid (batch, sizes..., "
            f"coordinates), not {x.shape} and {grid.shape}"
        )
    (x, dtype), (grid, _) = (
        in_working_dtype("grid_sample", x),
        in_working_dtype("grid_sample", grid),
    )
    points = []
    for axis, size in enumerate(x.shape[2:]):
        share = (grid[..., -1 - axis] + 1) / 2
        points.append(share * (size - 1) if align_corners else share * size - 0.5)
    terms = weighted_neighbours(x, points, mode, padding_mode, bool(align_corners))
    return in_dtype(statistical.sum(terms, axis=2), dtype)


def weighted_neighbours(
    x: Tensor, points: Sequence[Tensor], mode: Mode, padding: Padding, align_corners: bool
) -> Tensor:
    """Gather each sample's neighbours times their weights: (batch, channels, neighbours, shape...).

    `points` has a tensor of shape (batch, shape...) for each spatial axis, in units of elements.
    """
    batch, channels, *sizes = x.shape
    shape, axes = points[0].shape[1:], len(sizes)
    total = None
    for axis, (point, size) in enumerate(zip(points, sizes, strict=True)):
        point = reshape(point, (batch, 1, *[1] * axes, prod(shape)))
        taps = _taps(point, size, axes - axis, mode, padding, align_corners)
        total = taps if total is None else total.then(taps, size)
    assert total is not None
    flat = reshape(total.index, (batch, 1, prod(total.index.shape[1:])))
    found = take_along_axis(reshape(x, (batch, channels, prod(sizes))), flat, axis=2)
    found = reshape(found, (batch, channels, *total.index.shape[2:]))
    terms = (where(total.is_inside, found, 0) if padding == "zeros" else found) * total.weight
    return reshape(terms, (batch, channels, prod(terms.shape[2:-1]), *shape))


class _Taps(NamedTuple):
    index: Tensor  # type: ignore[assignment]  # which hides the tuple's method
    weight: Tensor
    is_inside: Tensor

    def then(self, inner: "_Taps", size: int) -> "_Taps":
        """Combine these taps with those along the next axis, which has `size` elements."""
        index = self.index * size + inner.index
        return _Taps(index, self.weight * inner.weight, self.is_inside & inner.is_inside)


def _taps(
    point: Tensor, size: int, trailing: int, mode: Mode, padding: Padding, align_corners: bool
) -> _Taps:
    """Find the neighbours along one axis, and lay them on an axis with `trailing` more after it."""
    if padding == "reflection":
        point = _reflected(point, size, align_corners)
    is_held = padding != "zeros" and mode != "bicubic"
    point = elementwise.clip(point, *((0, size - 1) if is_held else (-_OUTSIDE, size + _OUTSIDE)))
    if mode == "nearest":
        places = elementwise.round(point)
        weight = where(elementwise.isnan(point), nan, in_dtype(point == point, point.dtype))
    else:
        radius = 2 if mode == "bicubic" else 1
        offsets = arange(1 - radius, radius + 1, device=point.device)
        offsets = reshape(offsets, (2 * radius, *[1] * trailing))
        places = elementwise.floor(point) + offsets
        distance = abs(point - places)
        weight = 1 - distance
        if mode == "bicubic":
            near, far = cubic_near(distance, _CUBIC_SLOPE), cubic_far(distance, _CUBIC_SLOPE)
            weight = where(distance <= 1, near, far)
            if padding == "reflection":
                places = elementwise.round(_reflected(places, size, align_corners))
    index = elementwise.clip(in_dtype(places, INT32), 0, size - 1)
    return _Taps(index, broadcast_to(weight, index.shape), (places >= 0) & (places < size))


def _reflected(point: Tensor, size: int, align_corners: bool) -> Tensor:
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    if not span:
        return point * 0
    distance = abs(point - low) % (2 * span)
    return where(distance > span, 2 * span - distance, distance) + low
