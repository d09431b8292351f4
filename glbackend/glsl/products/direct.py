"""A contraction in which each element reads its own factors: for thin and small products."""

from dataclasses import dataclass
from typing import NamedTuple

from glbackend.core.layout import Layout, merged
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.products.factors import (
    MAX_STEPS,
    Factor,
    Indexing,
    MapRanks,
    Sizes,
    add_maps,
    bind_maps,
    ceil_div,
    divisors,
    joined,
    repeated,
    split_steps,
)
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import SCALAR, Expression, Instruction, Operand
from glbackend.kernels.products import accumulator

_ACCURATE_STEPS = 256
_LONG_SUM = 32  # from here on, lanes that share one sum repay the pass that adds them up


class Bounds(NamedTuple):
    """Where in an image each element of the right factor lies. Outside it, it is zero."""

    y: Indexing
    x: Indexing
    height: int
    width: int


@dataclass(frozen=True)
class DirectProgram(Program):
    left: Expression
    right: Expression
    maps: MapRanks
    lanes_share_sum: bool
    bounded: bool
    style: Style

    def body(self) -> ShaderBuilder:
        dtype = accumulator(self.left.dtype)
        shader = ShaderBuilder(self.style, [dtype])
        shader.constants(
            V=value_type(dtype), LANES_SHARE_SUM=self.lanes_share_sum, BOUNDED=self.bounded
        )
        add_expression(shader, "left", self.left, Entry.LANES)
        add_expression(shader, "right", self.right, Entry.LANES)
        add_maps(shader, self.maps)
        shader.include("kernels/product_direct.glsl")
        return shader


def multiply_directly(
    schedule: Schedule, left: Factor, right: Factor, bounds: Bounds | None = None
) -> Slot:
    """Add the passes of a contraction, and return the slot of its flat result."""
    target, lanes = schedule.target, schedule.target.lanes
    sizes = Sizes.of(left.indexing, right.indexing)
    shared = lanes > 1 and _lanes_share_sum(left.indexing, right.indexing, sizes, target.capacity)
    texels = sizes.outputs if shared else ceil_div(sizes.outputs, lanes)
    steps = ceil_div(sizes.inner, lanes) if shared else sizes.inner
    parts, length = split_steps(target, steps, _ACCURATE_STEPS, texels, texels * lanes)

    uniforms: Uniforms = {
        "u_split": divisors(parts if shared else texels),
        "u_inner": ints(length * lanes if shared else length, sizes.inner),
    }
    batch, lines, inner = left.indexing
    maps = {"left_start": joined(batch, lines, repeated(sizes.columns)), "left_step": inner}
    by_column = {"right": right.indexing}
    if bounds:
        by_column |= {"y": bounds.y, "x": bounds.x}
        uniforms["u_image"] = ints(bounds.height, bounds.width)
    for name, (batch, lines, inner) in by_column.items():
        maps |= {f"{name}_start": joined(batch, repeated(sizes.rows), lines), f"{name}_step": inner}

    sources = [_without_ops(schedule, factor.source) for factor in (left, right)]
    program = DirectProgram(
        sources[0].operand.expression,
        sources[1].operand.expression,
        bind_maps(maps, uniforms),
        shared,
        bounds is not None,
        target.style(inputs=2),
    )
    output = target.slot(accumulator(left.source.operand.dtype), parts * texels * lanes)
    inputs: dict[str, Slot] = {}
    for name, source in zip(("left", "right"), sources, strict=True):
        source.bind(name, inputs, uniforms)
    schedule.add(program, inputs, [output], uniforms, length * lanes * 3 * sources[0].work)
    if shared:
        return add_parts(schedule, output, Layout((texels, parts * lanes), (parts * lanes, 1)))
    if parts > 1:
        return add_parts(schedule, output, Layout((sizes.outputs, parts), (1, texels * lanes)))
    return output


def add_parts(schedule: Schedule, slot: Slot, layout: Layout) -> Slot:
    """Sum the view `layout` of `slot` along its last axis, as a product with ones."""
    one = Expression((), (), (Instruction(SCALAR, slot.dtype, (0,)),))
    ones = Source(Operand(one, (), (), (), (slot.dtype.type(1),)), ())
    nowhere = Layout(layout.shape, (0,) * len(layout.shape))
    return multiply_directly(
        schedule,
        Factor(Source.of(slot, (layout.last + 1,)), Indexing.cut(layout, line_axes=0)),
        Factor(ones, Indexing.cut(nowhere, line_axes=0)),
    )


def _lanes_share_sum(left: Indexing, right: Indexing, sizes: Sizes, capacity: int) -> bool:
    """Whether a texel's lanes should be neighbouring terms of one sum, not neighbouring sums."""
    fewest_stored = 4 * sizes.outputs * ceil_div(sizes.inner, 4 * MAX_STEPS)
    if sizes.inner < _LONG_SUM or fewest_stored > capacity:
        return False
    larger = left if sizes.rows >= sizes.columns else right
    return sizes.outputs < 4 or merged(larger.inner).strides[-1] == 1


def _without_ops(schedule: Schedule, source: Source) -> Source:
    """Ops are computed once and stored: the loop would repeat them, and any loops of theirs."""
    instructions = source.operand.expression.instructions
    if len(instructions) == 1:
        return source
    return Source.of(schedule.store(source), source.operand.shape)
