"""Tiles read whole texels. A factor that does not lie that way is copied, with zeros around it."""

from dataclasses import dataclass
from math import prod

from glbackend.core.dtypes import FLOAT16
from glbackend.core.layout import Layout, Shape, contiguous, merged
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.products.factors import (
    Factor,
    Indexing,
    MapRanks,
    add_maps,
    bind_maps,
    divisors,
    joined,
    round_up,
)
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, Target
from glbackend.kernels.expression import Expression, stored_operand
from glbackend.kernels.products import Pair, accumulator

_MANY_USES = 256


@dataclass(frozen=True)
class PackProgram(Program):
    expression: Expression
    maps: MapRanks
    style: Style

    def body(self) -> ShaderBuilder:
        dtype = accumulator(self.expression.dtype)
        shader = ShaderBuilder(self.style, [dtype])
        shader.constants(V=value_type(dtype))
        shader.table("u_room", 3)
        add_expression(shader, "x", self.expression, Entry.LANES)
        add_maps(shader, self.maps)
        shader.include("kernels/product_pack.glsl")
        return shader


def pack_boxes(
    schedule: Schedule, source: Source, corners: Layout, box: Layout, room: Shape, margin: Pair
) -> Source:
    """Copy the three axes `box`, from each of `corners`, into zeros of shape `room`.

    A box lands `margin` from the start of the first two axes, and is cut off where the room ends.
    """
    lanes = schedule.target.lanes
    shape = (corners.size, *room)
    output = schedule.target.slot(accumulator(source.operand.dtype), contiguous(shape).size)
    uniforms: Uniforms = {
        "u_room": divisors(*room[:2], room[2] // lanes),
        "u_margin": ints(*margin),
        "u_box": ints(*box.shape),
        "u_strides": ints(*box.strides),
    }
    program = PackProgram(
        source.operand.expression,
        bind_maps({"corner": corners}, uniforms),
        schedule.target.style(len(source.slots)),
    )
    inputs: dict[str, Slot] = {}
    source.bind("x", inputs, uniforms)
    schedule.add(program, inputs, [output], uniforms, (source.work + 40) * lanes)
    return Source.of(output, shape)


def copy_size(target: Target, factor: Factor, uses: int) -> int:
    """How many elements `packed` would store; 0 if tiles read `factor`, `uses` times, in place."""
    batch, lines, inner = factor.indexing
    size = prod(_distinct_shape(joined(batch, lines))) * prod(_room(inner, target.lanes))
    by_term = holds_terms(factor, target.lanes)
    # Each term of a long column is a miss in a processor's cache, which one copy saves.
    cached = target.profile.cache_elements
    outgrows_cache = cached is not None and size >= cached and uses >= _MANY_USES
    return size if by_term is None or (outgrows_cache and not by_term) else 0


def holds_terms(factor: Factor, lanes: int) -> bool | None:
    """Whether a factor's texels hold neighbouring terms or neighbouring lines; None if neither."""
    dtype = factor.source.operand.dtype
    # Decoding float16 costs more than the products, so it is done once, in packing.
    if dtype == FLOAT16 or factor.source.operand.expression != stored_operand(dtype, ()).expression:
        return None
    if lanes == 1:
        return True
    batch, lines, inner = factor.indexing
    if inner.shape[-1] % lanes:
        return None
    if _runs_in_texels(merged(inner), merged(joined(batch, lines)), lanes):
        return True
    return False if _runs_in_texels(merged(lines), merged(joined(batch, inner)), lanes) else None


def packed(schedule: Schedule, factor: Factor) -> Factor:
    """`factor`, with each line contiguous and its last inner axis filled up to whole texels."""
    batch, lines, inner = factor.indexing
    outer = joined(batch, lines)
    distinct = outer._replace(shape=_distinct_shape(outer))
    box = inner.broadcast_to((1, 1, *inner.shape)[-3:])
    room = _room(box, schedule.target.lanes)
    source = pack_boxes(schedule, factor.source, distinct, box, room, (0, 0))
    layout = contiguous(distinct.shape + room).broadcast_to(outer.shape + room)
    return Factor(source, Indexing.cut(layout, len(lines.shape), len(room)))


def _distinct_shape(layout: Layout) -> Shape:
    """`layout`'s shape, less the repeats of broadcasting."""
    return tuple(size if stride else 1 for size, stride in layout.axes())


def _room(inner: Layout, lanes: int) -> Shape:
    return (*inner.shape[:-1], round_up(inner.shape[-1], lanes))


def _runs_in_texels(along: Layout, others: Layout, lanes: int) -> bool:
    """Whether `along` goes through whole texels, from every place in `others`."""
    if along.strides[-1:] != (1,):
        return False
    run = along.shape[-1:] if len(along.shape) > 1 else ()  # the last one may end anywhere
    steps = (others.offset, *others.strides, *along.strides[:-1], *run)
    return all(step % lanes == 0 for step in steps)
