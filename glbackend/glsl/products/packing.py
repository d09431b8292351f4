"""Copies a factor into whole texels of neighbouring terms, which tiles read fastest."""

from dataclasses import dataclass
from math import prod

from glbackend.core.layout import Layout, Shape, contiguous, round_up
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.products.factors import (
    LAUNCH_COST,
    STORE_COST,
    Factor,
    Indexing,
    MapRanks,
    add_maps,
    add_numbers,
    bind_maps,
    joined,
)
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import Expression
from glbackend.kernels.products import accumulator


@dataclass(frozen=True)
class PackProgram(Program):
    expression: Expression
    maps: MapRanks
    style: Style

    def body(self) -> ShaderBuilder:
        dtype = accumulator(self.expression.dtype)
        shader = ShaderBuilder(self.style, [dtype])
        add_numbers(shader, dtype)
        shader.table("u_room", 3)
        add_expression(shader, "x", self.expression, Entry.LANES)
        add_maps(shader, self.maps)
        shader.include("kernels/product_pack.glsl")
        return shader


def pack_boxes(
    schedule: Schedule, source: Source, corners: Layout, box: Layout, room: Shape, margin: Shape
) -> Source:
    """Copy the three axes `box`, from each of `corners`, into zeros of shape `room`.

    A box lands `margin` from the start of each axis, and is cut off where the room ends.
    """
    lanes = schedule.target.lanes
    shape = (corners.size, *room)
    output = schedule.target.slot(accumulator(source.operand.dtype), contiguous(shape).size)
    uniforms: Uniforms = {
        "u_room": b"".join(map(divisor_uniform, (*room[:2], room[2] // lanes))),
        "u_margin": ints(*margin),
        "u_box": ints(*box.shape),
        "u_strides": ints(*box.strides),
    }
    program = PackProgram(
        source.operand.expression,
        bind_maps({"corner": corners}, uniforms),
        schedule.target.style(source.textures, len(output.planes)),
    )
    inputs: dict[str, Slot] = {}
    source.bind("x", inputs, uniforms)
    schedule.add(program, inputs, [output], uniforms, (source.work + 40) * lanes)
    return Source.of(output, shape)


def packed_size(factor: Factor, lanes: int) -> int:
    """How many elements `packed` would store."""
    batch, lines, inner = factor.indexing
    return prod(_distinct_shape(joined(batch, lines))) * prod(_room(inner, lanes))


def copy_cost(source: Source, size: int, lanes: int) -> int:
    """Of the pass that packs `size` elements, in multiply-adds."""
    return LAUNCH_COST + size * source.work + size // lanes * STORE_COST


def packed(schedule: Schedule, factor: Factor) -> Factor:
    """`factor`, with each line contiguous and its last inner axis filled up to whole texels."""
    batch, lines, inner = factor.indexing
    outer = joined(batch, lines)
    distinct = outer._replace(shape=_distinct_shape(outer))
    box = inner.broadcast_to((1, 1, *inner.shape)[-3:])
    room = _room(box, schedule.target.lanes)
    source = pack_boxes(schedule, factor.source, distinct, box, room, (0, 0, 0))
    layout = contiguous(distinct.shape + room).broadcast_to(outer.shape + room)
    return Factor(source, Indexing.cut(layout, len(lines.shape), len(room)))


def _distinct_shape(layout: Layout) -> Shape:
    """`layout`'s shape, less the repeats of broadcasting."""
    return tuple(size if stride else 1 for size, stride in layout.axes())


def _room(inner: Layout, lanes: int) -> Shape:
    return (*inner.shape[:-1], round_up(inner.shape[-1], lanes))
