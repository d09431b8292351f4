"""The passes that label regions, and those that find the nearest place along lines.

Labelling makes a forest from each element's earliest neighbour, flattens it, joins neighbouring
trees with atomics, flattens again, and counts the roots. No picture needs more passes than another.
"""

from math import prod

import numpy as np

from glbackend.core.dtypes import INT32
from glbackend.core.layout import ceil_div
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.compaction import running_totals
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton, constant, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Span
from glbackend.kernels.regions import HOPS, RADIX, UNFINISHED, Label, Nearest, count_levels

_THREADS = 64
_JOIN_STEPS = 1 << 14  # for one invocation; a usual join takes a few
_JOIN_WORK = 400


@lower_operation.register
def _label(operation: Label, kernel: Kernel, schedule: Schedule, mask: Source) -> Slot:
    size, links = kernel.size, len(operation.links)
    picture = prod(kernel.shape[-operation.rank :])

    def finished(skeleton: Skeleton) -> Source:
        return Source.of(skeleton.finish(size)[0], (size // picture, picture))

    def flattened(parents: Source) -> Source:
        for _ in range(count_levels(picture, HOPS)):
            jump = Skeleton(schedule, INT32, "label_jump", HOPS=HOPS)
            jump.read("own", parents)
            jump.read("parents", parents, Entry.LANES, HOPS)
            parents = finished(jump)
        return parents

    mask = stored(schedule, mask)
    start = _linked(schedule, operation, kernel, "label_start")
    start.read("mask", mask, Entry.LANES, links + 1)
    roots = flattened(finished(start))

    join = _linked(schedule, operation, kernel, "label_join", STEPS=_JOIN_STEPS)
    join.loop_long()
    join.integers(u_size=size)
    join.read("roots", roots, Entry.LANES, _THREADS * (links + 1))
    join.spend(_THREADS * links * _JOIN_WORK)
    groups = ceil_div(size, _THREADS * schedule.target.lanes)
    distances = join.finish_tallies(size + 1, _THREADS, groups)

    merge = Skeleton(schedule, INT32, "label_merge")
    merge.read("roots", roots)
    merge.read("distances", distances)
    roots = flattened(finished(merge))

    firsts = Skeleton(schedule, INT32, "label_roots")
    firsts.read("roots", roots)
    counts = running_totals(schedule, finished(firsts), axis=1)

    number = Skeleton(schedule, INT32, "label_number", UNFINISHED=UNFINISHED)
    number.integers(u_size=size)
    number.read("roots", roots)
    number.read("counts", counts, Entry.LANES)
    number.read("distances", distances)
    return number.finish(size)[0]


def _linked(
    schedule: Schedule, operation: Label, kernel: Kernel, name: str, **constants: int
) -> Skeleton:
    """Start a pass that visits each element's neighbours."""
    sizes, rows = kernel.shape[::-1][: operation.rank], []
    for link in operation.links:
        steps = list(enumerate(reversed(link)))
        distance = sum(step * prod(sizes[:axis]) for axis, step in steps)
        edges = sum(1 << (2 * axis + (step > 0)) for axis, step in steps if step)
        rows.append(ints(distance, edges, 0, 0))
    constants |= {"RANK": len(sizes), "LINKS": len(rows)}
    skeleton = Skeleton(schedule, INT32, "label_links", name, **constants)
    skeleton.table("u_sizes", list(map(divisor_uniform, sizes)))
    skeleton.table("u_links", rows)
    return skeleton


@lower_operation.register
def _nearest(
    operation: Nearest, kernel: Kernel, schedule: Schedule, costs: Source, weight: Source
) -> Slot:
    span, costs = Span.along(kernel.shape, operation.axis, operation.axis), stored(schedule, costs)
    coarse, coarse_places = constant(np.int32(0), (span.outer, 1, span.inner)), 1
    for level in reversed(range(count_levels(span.length, RADIX))):
        stride = RADIX**level
        found = span._replace(length=ceil_div(span.length, stride))
        search = Skeleton(schedule, costs.operand.dtype, "nearest", RADIX=RADIX)
        search.loop_long()
        search.integers(u_length=span.length, u_stride=stride, u_last=found.size - 1)
        search.integers(u_coarse_places=coarse_places)
        search.uniforms["u_inner"] = divisor_uniform(span.inner)
        search.uniforms["u_places"] = divisor_uniform(found.length)
        search.read("coarse", coarse, Entry.LANES, 2)
        search.read("weight", weight)
        search.read("costs", costs, Entry.LANES, 4 * RADIX * stride)
        (slot,) = search.finish(found.size, [INT32])
        coarse, coarse_places = Source.of(slot, found), found.length
    return slot
