"""Copies a factor into whole texels of neighbouring terms, which tiles read fastest."""

from math import prod

from glbackend.core.layout import Layout, Shape, contiguous, round_up
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import ints
from glbackend.glsl.products.factors import (
    LAUNCH_COST,
    STORE_COST,
    Factor,
    Indexing,
    add_maps,
    bind_maps,
    is_long,
    joined,
)
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.sources import Source
from glbackend.kernels.products import accumulator


def pack_boxes(
    schedule: Schedule, source: Source, corners: Layout, box: Layout, room: Shape, margin: Shape
) -> Source:
    """Copy the three axes `box`, from each of `corners`, into zeros of shape `room`.

    A box lands `margin` from the start of each axis, and is cut off where the room ends.
    """
    lanes, shape = schedule.target.lanes, (corners.size, *room)
    dtype = accumulator(source.operand.dtype)
    pack = Skeleton(schedule, dtype, "product_pack", LONG=is_long(dtype))
    pack.table("u_room", [divisor_uniform(size) for size in (*room[:2], room[2] // lanes)])
    pack.uniforms |= {
        "u_margin": ints(*margin),
        "u_box": ints(*box.shape),
        "u_strides": ints(*box.strides),
    }
    pack.prepare(add_maps, bind_maps({"corner": corners}, pack.uniforms))
    pack.read("x", source, Entry.LANES)
    pack.reread()
    return Source.of(pack.finish(prod(shape))[0], shape)


def packed_size(factor: Factor, lanes: int) -> int:
    """Count the elements that `packed` would store."""
    batch, lines, inner = factor.indexing
    return prod(_distinct_shape(joined(batch, lines))) * prod(_room(inner, lanes))


def copy_cost(source: Source, size: int, lanes: int) -> int:
    """Estimate the cost of packing `size` elements, in multiply-adds."""
    return LAUNCH_COST + size * source.work + size // lanes * STORE_COST


def packed(schedule: Schedule, factor: Factor) -> Factor:
    """Copy `factor` so that each line is contiguous, and its last axis fills whole texels."""
    batch, lines, inner = factor.indexing
    outer = joined(batch, lines)
    distinct = outer._replace(shape=_distinct_shape(outer))
    box = inner.broadcast_to((1, 1, *inner.shape)[-3:])
    room = _room(box, schedule.target.lanes)
    source = pack_boxes(schedule, factor.source, distinct, box, room, (0, 0, 0))
    layout = contiguous(distinct.shape + room).broadcast_to(outer.shape + room)
    return Factor(source, Indexing.cut(layout, len(lines.shape), len(room)))


def _distinct_shape(layout: Layout) -> Shape:
    """Set each broadcast axis of `layout`'s shape to length 1."""
    return tuple(size if stride else 1 for size, stride in layout.axes())


def _room(inner: Layout, lanes: int) -> Shape:
    return (*inner.shape[:-1], round_up(inner.shape[-1], lanes))
