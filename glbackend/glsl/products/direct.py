"""Lowers a thin or small contraction, in which each element reads its own factors."""

from typing import NamedTuple

from glbackend.core.layout import Layout, ceil_div, merged
from glbackend.glsl.epilogue import no_epilogue
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import ints
from glbackend.glsl.products.factors import (
    FETCH_COST,
    LAUNCH_COST,
    MAX_STEPS,
    STORE_COST,
    Factor,
    Indexing,
    Sizes,
    add_maps,
    bind_maps,
    idle_cost,
    is_long,
    is_narrow,
    joined,
    repeated,
    split_steps,
)
from glbackend.glsl.skeletons import Skeleton, constant, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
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
    dtype = accumulator(left.source.operand.dtype)
    constants = {"LONG": is_long(dtype), "LANES_SHARE_SUM": shared, "BOUNDED": bounds is not None}
    product = Skeleton(schedule, dtype, "product_direct", **constants)
    product.divisors(u_split=parts if shared else texels)
    product.uniforms["u_inner"] = ints(length * lanes if shared else length, sizes.inner)
    batch, lines, inner = left.indexing
    maps = {"left_start": joined(batch, lines, repeated(sizes.columns)), "left_step": inner}
    by_column = {"right": right.indexing}
    if bounds:
        by_column |= {"y": bounds.y, "x": bounds.x}
        product.uniforms["u_image"] = ints(bounds.height, bounds.width)
    for name, (batch, lines, inner) in by_column.items():
        maps |= {f"{name}_start": joined(batch, repeated(sizes.rows), lines), f"{name}_step": inner}
    product.prepare(add_maps, bind_maps(maps, product.uniforms))
    for name, x in (("left", left.source), ("right", right.source)):
        product.read(name, stored(schedule, x) if _is_stored_first(x) else x, Entry.LANES, length)
    if cut.is_one_pass:
        product.add_epilogue(dtype)
    else:
        product.read("epilogue", no_epilogue(dtype))
    product.spend(length * FETCH_COST)
    product.reread()
    (output,) = product.finish(parts * texels * lanes)
    if shared:
        return add_parts(schedule, output, Layout((texels, parts * lanes), (parts * lanes, 1)))
    if parts > 1:
        return add_parts(schedule, output, Layout((sizes.outputs, parts), (1, texels * lanes)))
    return output


def add_parts(schedule: Schedule, slot: Slot, layout: Layout) -> Slot:
    """Sum the view `layout` of `slot` along its last axis, as a product with ones."""
    ones = constant(slot.dtype.type(1), ())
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
