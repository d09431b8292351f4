"""Lowers a thin or small contraction, in which each element reads its own factors."""

from dataclasses import dataclass
from typing import NamedTuple

from glbackend.core.layout import Layout, ceil_div, merged
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.epilogue import no_epilogue, take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.products.factors import (
    FETCH_COST,
    LAUNCH_COST,
    MAX_STEPS,
    STORE_COST,
    Factor,
    Indexing,
    MapRanks,
    Sizes,
    add_maps,
    add_numbers,
    bind_maps,
    idle_cost,
    is_narrow,
    joined,
    repeated,
    split_steps,
)
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, Target, count_textures
from glbackend.kernels.expression import SCALAR, Expression, Instruction, Operand
from glbackend.kernels.products import accumulator

_ACCURATE_STEPS = 256  # a longer sum is cut into parts, which keeps its rounding error small
_MAX_TEXTURES = 4
_LONG_SUM = 32  # from here on, lanes that share one sum repay the pass that adds them up


class Bounds(NamedTuple):
    """The place in an image of each element of the right factor, which is zero outside it."""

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
    epilogue: Expression
    style: Style

    def body(self) -> ShaderBuilder:
        dtype = accumulator(self.left.dtype)
        shader = ShaderBuilder(self.style, [self.epilogue.dtype])
        add_numbers(shader, dtype)
        shader.constants(LANES_SHARE_SUM=self.lanes_share_sum, BOUNDED=self.bounded)
        add_expression(shader, "left", self.left, Entry.LANES, sharers=3)
        add_expression(shader, "right", self.right, Entry.LANES, sharers=3)
        add_expression(shader, "epilogue", self.epilogue, Entry.TEXEL, sharers=3)
        add_maps(shader, self.maps)
        shader.include("kernels/product_direct.glsl")
        return shader


class _SumSplit(NamedTuple):
    """The way in which the sums are shared out among texels."""

    lanes_share_sum: bool
    texels: int  # of one part
    parts: int
    length: int  # of a part, in steps

    @staticmethod
    def of(target: Target, left: Indexing, right: Indexing) -> "_SumSplit":
        lanes, sizes = target.lanes, Sizes.of(left, right)
        shared = lanes > 1 and _lanes_share_sum(left, right, sizes, target.capacity)
        texels = sizes.outputs if shared else ceil_div(sizes.outputs, lanes)
        steps = ceil_div(sizes.inner, lanes) if shared else sizes.inner
        for_idle = target.profile.busy_tiles // texels
        parts, length = split_steps(target, steps, _ACCURATE_STEPS, for_idle, texels * lanes)
        return _SumSplit(shared, texels, parts, length)

    @property
    def is_one_pass(self) -> bool:
        return self.parts == 1 and not self.lanes_share_sum


def direct_cost(target: Target, left: Factor, right: Factor) -> int:
    """Estimate the cost of `multiply_directly`, in multiply-adds."""
    cut = _SumSplit.of(target, left.indexing, right.indexing)
    each_step, others = 0, 0 if cut.is_one_pass else LAUNCH_COST
    for source in (left.source, right.source):
        if _is_stored_first(source):
            others += LAUNCH_COST + source.operand.size * (source.work + STORE_COST // target.lanes)
            each_step += target.lanes * FETCH_COST
        else:
            each_step += target.lanes * max(source.work, FETCH_COST)
    invocations = cut.texels * cut.parts
    others += idle_cost(target, invocations, cut.length)
    return invocations * (cut.length * each_step + STORE_COST) + others


def multiply_directly(
    schedule: Schedule, left: Factor, right: Factor, bounds: Bounds | None = None
) -> Slot:
    """Add the passes of a contraction, and return the slot of its flat result."""
    target, lanes = schedule.target, schedule.target.lanes
    sizes = Sizes.of(left.indexing, right.indexing)
    shared, texels, parts, length = cut = _SumSplit.of(target, left.indexing, right.indexing)

    uniforms: Uniforms = {
        "u_split": divisor_uniform(parts if shared else texels),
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

    sources = [
        Source.of(schedule.store(x), x.operand.shape) if _is_stored_first(x) else x
        for x in (left.source, right.source)
    ]
    inputs: dict[str, Slot] = {}
    for name, source in zip(("left", "right"), sources, strict=True):
        source.bind(name, inputs, uniforms)
    dtype = accumulator(left.source.operand.dtype)
    textures = count_textures(inputs.values())
    epilogue = take_epilogue(schedule, dtype, textures) if cut.is_one_pass else no_epilogue(dtype)
    epilogue.bind("epilogue", inputs, uniforms)
    output = target.slot(epilogue.operand.dtype, parts * texels * lanes)
    program = DirectProgram(
        sources[0].operand.expression,
        sources[1].operand.expression,
        bind_maps(maps, uniforms),
        shared,
        bounds is not None,
        epilogue.operand.expression,
        target.style_for(inputs, [output]),
    )
    work = length * (sources[0].work + sources[1].work + FETCH_COST) + epilogue.work
    schedule.add(program, inputs, [output], uniforms, work * lanes)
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
    """Tell whether a texel's lanes should be terms of one sum, and not neighbouring sums."""
    fewest_stored = 4 * sizes.outputs * ceil_div(sizes.inner, 4 * MAX_STEPS)
    if sizes.inner < _LONG_SUM or fewest_stored > capacity:
        return False
    larger = left if sizes.rows >= sizes.columns else right
    return sizes.outputs < 4 or merged(larger.inner).strides[-1] == 1


def _is_stored_first(source: Source) -> bool:
    """Tell whether a factor's ops get a pass of their own, so the loop does not repeat them."""
    if is_narrow(source) and source.textures <= _MAX_TEXTURES:
        return False
    return len(source.operand.expression.instructions) > 1
