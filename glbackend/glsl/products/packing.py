"""Copies a factor into whole texels along its inner axis, with zeros around it."""

from dataclasses import dataclass

from glbackend.glsl import library
from glbackend.glsl.expression import (
    Entry,
    expression_function,
    expression_inputs,
    expression_snippets,
)
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Body, Pass, Program, Reads, ints
from glbackend.glsl.products.factors import (
    Factor,
    Indexing,
    MapRanks,
    bind_maps,
    defines,
    divided_by,
    joined,
    map_functions,
    round_up,
)
from glbackend.glsl.snippets import value_type
from glbackend.glsl.sources import Source
from glbackend.kernels.expression import Expression
from glbackend.kernels.products import Pair, accumulator
from glbackend.layout import Layout, Shape, contiguous


@dataclass(frozen=True)
class PackProgram(Program):
    expression: Expression
    maps: MapRanks
    lanes: int
    reads: Reads

    def body(self) -> Body:
        dtype = accumulator(self.expression.dtype)
        parts = [
            defines(V=value_type(dtype, self.lanes)),
            expression_function("x", self.expression, self.lanes, Entry.LANES),
            map_functions(self.maps, self.lanes),
            library.read("kernels/product_pack.glsl"),
        ]
        snippets = expression_snippets(self.expression, self.lanes)
        inputs = expression_inputs("x", self.expression)
        return Body(
            "\n".join(parts), (dtype,), self.lanes, snippets, reads=self.reads, inputs=inputs
        )


def pack_boxes(
    schedule: Schedule, source: Source, corners: Layout, box: Layout, room: Shape, margin: Pair
) -> Source:
    """Copy the three axes `box`, from each of `corners`, into zeros of shape `room`.

    A box lands `margin` from the start of the first two axes, and is cut off where the room ends.
    """
    lanes = schedule.target.lanes
    shape = (corners.size, *room)
    output = schedule.target.slot(accumulator(source.operand.dtype), contiguous(shape).size)
    uniforms = {
        "u_room": ints(*divided_by(room[0]), *divided_by(room[1]), *divided_by(room[2] // lanes)),
        "u_margin": ints(*margin),
        "u_box": ints(*box.shape),
        "u_strides": ints(*box.strides),
    }
    program = PackProgram(
        source.operand.expression,
        bind_maps({"corner": corners}, uniforms),
        lanes,
        Reads.fastest(schedule.target, len(source.slots)),
    )
    launch = Pass(program, {}, (output,), uniforms, (source.work + 40) * lanes)
    source.bind("x", launch.inputs, uniforms)
    schedule.passes.append(launch)
    return Source.of(output, shape)


def packed(schedule: Schedule, factor: Factor) -> Factor:
    """`factor`, with each line contiguous and its last inner axis filled up to whole texels."""
    batch, lines, inner = factor.indexing
    outer = joined(batch, lines)
    distinct = outer._replace(shape=distinct_shape(outer))
    box = inner.broadcast_to((1, 1, *inner.shape)[-3:])
    room = (*box.shape[:2], round_up(box.shape[2], schedule.target.lanes))
    source = pack_boxes(schedule, factor.source, distinct, box, room, (0, 0))
    layout = contiguous(distinct.shape + room).broadcast_to(outer.shape + room)
    return Factor(source, Indexing.cut(layout, len(lines.shape), len(room)))


def distinct_shape(layout: Layout) -> Shape:
    """`layout`'s shape, less the repeats of broadcasting."""
    return tuple(size if stride else 1 for size, stride in layout.axes())
