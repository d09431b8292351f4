"""The ops of object detectors."""

from math import inf
from typing import Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.nn.grid_sampling import weighted_neighbours
from glbackend.onnx.operators import Flag, op
from glbackend.onnx.ops.indexing import coordinates, requiring
from glbackend.onnx.values import as_array, cast, refuse_traced

_PICKS_PER_WAIT = 16  # asking whether any box is left costs a download, so it is done seldom


@op("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    limit: int | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: Flag,
) -> Tensor:
    """Pick the best box left in every class, drop those that overlap it, and repeat."""
    refuse_traced(boxes, scores, iou_threshold, score_threshold)
    first, second = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    low, high = gl.minimum(first, second), gl.maximum(first, second)
    threshold = gl.zeros(()) if iou_threshold is None else iou_threshold.reshape(())
    is_left = ~gl.isnan(scores) if score_threshold is None else scores > score_threshold.reshape(())
    scores = gl.maximum(scores, gl.finfo(scores).min)  # so that -inf can mark a box that is gone
    picks = []
    for count in range(min(limit or 0, scores.shape[-1])):
        if count and count % _PICKS_PER_WAIT == 0 and not gl.any(is_left):
            break
        pick, is_left = _pick(scores, is_left, low, high, threshold)
        picks.append(pick)
    if not picks:
        return gl.zeros((0, 3), dtype=gl.int64)
    chosen = gl.concat(picks, axis=-1)
    batch, kind, turn = gl.nonzero(chosen >= 0)
    return cast(gl.stack([batch, kind, chosen[batch, kind, turn]], axis=1), gl.int64)


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = gl.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def _pick(
    scores: Tensor, is_left: Tensor, low: Tensor, high: Tensor, threshold: Tensor
) -> tuple[Tensor, Tensor]:
    """Pick each class's best box, or -1 if it has none left, and mark the boxes that remain."""
    best = gl.argmax(gl.where(is_left, scores, -inf), axis=-1, keepdims=True)
    near, far = (gl.take_along_axis(corner, best[..., None], axis=2) for corner in (low, high))
    shared = _area(gl.maximum(low, near), gl.minimum(high, far))
    overlaps = shared / (_area(low, high) + _area(near, far) - shared) > threshold
    pick = gl.where(gl.take_along_axis(is_left, best, axis=-1), best, -1)
    return pick, is_left & ~overlaps & (coordinates(scores.shape, 2) != best)


@op("RoiAlign")
def roi_align(
    x: Tensor,
    regions: Tensor,
    members: Tensor,
    *,
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: Literal[
        "half_pixel", "output_half_pixel"
    ] = "output_half_pixel",
) -> Tensor:
    batch, channels, height, width = x.shape
    count, bins = len(regions), (output_height, output_width)
    if not count:
        return gl.zeros((0, channels, *bins), dtype=x.dtype)
    is_centred = coordinate_transformation_mode == "half_pixel"
    corners = widen_half(regions).reshape(count, 4, 1, 1, 1, 1) * spatial_scale - 0.5 * is_centred
    starts = [corners[:, 1], corners[:, 0]]
    lengths = [corners[:, 3] - starts[0], corners[:, 2] - starts[1]]
    cells = [
        (x if is_centred else gl.maximum(x, 1)) / n for x, n in zip(lengths, bins, strict=True)
    ]
    if sampling_ratio > 0:
        samples, most = [gl.full((), float(sampling_ratio))] * 2, [sampling_ratio] * 2
    else:  # each region has a grid of its own, so all are given the finest, and the rest is masked
        samples = [gl.ceil(cell) for cell in cells]
        most = [max(int(n), 1) for n in as_array(gl.stack([gl.max(n) for n in samples]))]
    shape = (count, *most, *bins)
    points, is_sample, is_inside = [], gl.ones(shape, dtype=gl.bool), gl.ones(shape, dtype=gl.bool)
    for axis, size in enumerate((height, width)):
        sample, cell = coordinates(shape, 1 + axis), cells[axis]
        point = starts[axis] + coordinates(shape, 3 + axis) * cell
        point = point + (sample + 0.5) * cell / gl.maximum(samples[axis], 1)
        is_sample = is_sample & (sample < samples[axis])
        is_inside = is_inside & (point >= -1) & (point <= size)
        points.append(gl.broadcast_to(point, shape)[None])
    # The batch is one more axis to sample, at whole positions.
    member = gl.broadcast_to(
        cast(members, corners.dtype).reshape(1, count, 1, 1, 1, 1), (1, *shape)
    )
    planes = gl.moveaxis(widen_half(x), 0, 1)[None]
    terms = weighted_neighbours(planes, [member, *points], "bilinear", "border", False)[0, :, :4]
    terms = gl.where(is_inside, terms, 0)
    if mode == "avg":
        total = gl.sum(gl.where(is_sample, terms, 0), axis=(1, 3, 4))
        result = total / gl.maximum(gl.count_nonzero(is_sample, axis=(1, 2)), 1)
    else:
        peak = gl.max(gl.where(is_sample, terms, -inf), axis=(1, 3, 4))
        result = gl.where(gl.any(is_sample, axis=(1, 2)), peak, 0)
    result = cast(gl.moveaxis(result, 0, 1), x.dtype)
    return requiring(result, (members < 0) | (members >= batch), "a batch index is out of range")
