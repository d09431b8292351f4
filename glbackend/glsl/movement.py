"""The passes that join, index and assign."""

from collections.abc import Sequence
from math import prod

from glbackend.core.layout import Layout, Shape, ceil_div
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.skeletons import Skeleton, own_indices, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.glsl.store_first import MAX_TEXTURES, light
from glbackend.kernels.expression import (
    SELECT,
)
from glbackend.kernels.index_maps import Path, Within
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import (
    MAX_PARTS,
    Append,
    Assign,
    Concat,
    Put,
    Take,
    TakeAlong,
    concat_regions,
)
from glbackend.kernels.writer import OperandWriter

# The workgroups of an `Append`, and the most texels that one of their threads copies.
_THREADS, _LEAST_GROUPS = 64, 16
_MOST_COPIES = 64


@lower_operation.register
def _concat(operation: Concat, kernel: Kernel, schedule: Schedule, *parts: Source) -> Slot:
    rows = prod(kernel.shape[: operation.axis])
    level = [light(schedule, part) for part in parts]
    while len(level) > MAX_PARTS:
        if len({part.operand.expression for part in level}) > 1:
            # Store them first, or each mixture of different expressions would compile a program.
            level = [stored(schedule, part) for part in level]
        groups = [level[at : at + MAX_PARTS] for at in range(0, len(level), MAX_PARTS)]
        level = [_joined(schedule, group, rows) for group in groups]
    return _joined(schedule, level, rows).slots[0]


def _joined(schedule: Schedule, parts: Sequence[Source], rows: int) -> Source:
    """Store a concat of up to four parts, each of which has `rows` rows."""
    if len(parts) == 1:
        return parts[0]
    regions = concat_regions([part.operand.size for part in parts], rows)
    return _overlaid(schedule, parts[0], (regions[0],), parts[1:], regions[1:])


def _overlaid(
    schedule: Schedule, base: Source, path: Path, parts: Sequence[Source], regions: list[Within]
) -> Source:
    """Store `base`, read through `path`, with each of `parts` in place of its region."""
    writer, shape = OperandWriter(), (regions[0].size,)
    value, slots = writer.include(base.operand, path), base.slots
    for part, region in zip(parts, regions, strict=True):
        inside = writer.include(part.operand, (region,))
        value = writer.emit(SELECT, base.operand.dtype, writer.stage((region,)), inside, value)
        slots += part.slots
    return Source.of(schedule.store(Source(writer.operand(shape), slots)), shape)


@lower_operation.register
def _take(operation: Take, kernel: Kernel, schedule: Schedule, x: Source, index: Source) -> Slot:
    shared = not isinstance(operation, TakeAlong)
    move = lookup(schedule, "take", kernel.size, x, operation.axis, index, shared)
    return move.finish(kernel.size)[0]


def lookup(
    schedule: Schedule, name: str, size: int, x: Source, axis: int, index: Source, shared: bool
) -> Skeleton:
    """Start a pass that reads `x` at `index` on `axis`. A `shared` index serves whole slices."""
    before, length, after = _around(x.operand.shape, axis)
    shape = (before, size // (before * after), after)
    index = light(schedule, index)
    move = Skeleton(schedule, x.operand.dtype, name)
    move.integers(u_step=after)
    move.read("origin", own_indices(x.operand.shape).viewed(Layout(shape, (length * after, 0, 1))))
    move.read("chosen", index.viewed(Layout(shape, (0, 1, 0))) if shared else index)
    move.read_by_index("x", light(schedule, x), [after if shared else 1])
    return move


@lower_operation.register
def _assign(operation: Assign, kernel: Kernel, schedule: Schedule, base: Source, x: Source) -> Slot:
    region = Within(operation.layout, kernel.size)
    return _overlaid(schedule, light(schedule, base), (), [light(schedule, x)], [region]).slots[0]


@lower_operation.register
def _put(
    operation: Put, kernel: Kernel, schedule: Schedule, stack: Source, x: Source, step: Source
) -> Slot:
    lanes = schedule.target.lanes
    stride, put = kernel.shape[1] // lanes, Skeleton(schedule, kernel.dtype, "put")
    put.integers(u_stride=stride, u_texels=-(-x.operand.size // lanes))
    put.read("step_number", step)
    put.read("x", x)
    put.finish(kernel.size)
    schedule.passes[-1] = schedule.passes[-1]._replace(outputs=stack.slots, band=stride)
    return stack.slots[0]


@lower_operation.register
def _append(
    operation: Append, kernel: Kernel, schedule: Schedule, old: Source, x: Source, start: Source
) -> Slot:
    lanes, in_groups = schedule.target.lanes, schedule.target.workgroups
    if not in_groups and schedule.target.profile.loop_cap is not None:
        x = stored(schedule, x)  # llvmpipe runs both sides of an `if`, in every fragment
    operands = {"old": old, "x": x, "start": start}
    append, texels = (
        Skeleton(schedule, kernel.dtype, "append", IN_GROUPS=in_groups),
        kernel.size // lanes,
    )
    append.integers(u_stride=kernel.shape[1] // lanes, u_texels=x.operand.size // lanes)
    for name, source in operands.items():
        fits = source.textures <= MAX_TEXTURES and not source.operand.expression.loops
        append.read(name, source if fits else stored(schedule, source))
    if not in_groups:
        return append.finish(kernel.size)[0]
    groups = max(ceil_div(texels, _THREADS * _MOST_COPIES), _LEAST_GROUPS)
    append.integers(u_threads=groups * _THREADS)
    append.spend(ceil_div(texels, groups) * old.work)
    return append.finish(kernel.size, threads=_THREADS, groups=groups)[0]


def _around(shape: Shape, axis: int) -> tuple[int, int, int]:
    return prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])
