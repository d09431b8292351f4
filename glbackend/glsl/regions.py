"""The passes that label regions, and those that find the nearest place along lines.

Labelling makes a forest from each element's earliest neighbour, flattens it, and counts the roots.
A region's trees are joined by atomics, or in a plane by following its contours. The number of
passes depends on the picture's size alone.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from glbackend.core.dtypes import INT32
from glbackend.core.layout import ceil_div
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.compaction import running_totals
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton, constant, own_indices, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.reduce import Span
from glbackend.kernels.regions import (
    CONTOUR_HOPS,
    HOPS,
    RADIX,
    SIDES,
    UNFINISHED,
    Label,
    Nearest,
    count_levels,
    plane_of,
)

_THREADS = 64  # in a workgroup: one AMD wavefront
_JOIN_STEPS = 1 << 14  # for one invocation; a usual join takes a few
_JOIN_WORK = 400  # instructions in a usual join


@lower_operation.register
def _label(operation: Label, kernel: Kernel, schedule: Schedule, mask: Source) -> Slot:
    passes, mask = _Labelling(schedule, operation, kernel), stored(schedule, mask)
    has_atomics, has_contours = operation.joining == "atomics", operation.joining == "contours"
    start = passes.with_links("label_start", operation.links, CONTOURS=has_contours)
    start.read("mask", mask, Entry.LANES, len(operation.links) + 1)
    if has_contours:
        start.read("contours", passes.follow_contours(mask), Entry.LANES)
    roots = passes.flatten(start)

    number = Skeleton(schedule, INT32, "label_number", ATOMICS=has_atomics, UNFINISHED=UNFINISHED)
    if has_atomics:
        distances = passes.join(roots)
        merge = Skeleton(schedule, INT32, "label_merge")
        merge.read("roots", roots)
        merge.read("distances", distances)
        roots = passes.flatten(merge)
        number.integers(u_size=kernel.size)
        number.read("distances", distances)

    firsts = Skeleton(schedule, INT32, "label_roots")
    firsts.read("roots", roots)
    number.read("roots", roots)
    number.read("counts", running_totals(schedule, passes.finish(firsts), axis=1), Entry.LANES)
    return number.finish(kernel.size)[0]


class _Labelling:
    """The stages of labelling one stack of pictures."""

    def __init__(self, schedule: Schedule, operation: Label, kernel: Kernel) -> None:
        self._schedule, self._links, self._size = schedule, operation.links, kernel.size
        self._sizes = kernel.shape[::-1][: operation.rank]  # of a picture, from its last axis
        self._picture = prod(self._sizes)

    def with_links(self, name: str, links: Sequence[Sequence[int]], **constants: int) -> Skeleton:
        """Start a pass that visits each element's neighbours along `links`."""
        sizes, rows = self._sizes, []
        for link in links or [(0,)]:
            steps = list(enumerate(reversed(link)))
            distance = sum(step * prod(sizes[:axis]) for axis, step in steps)
            edges = sum(1 << (2 * axis + (step > 0)) for axis, step in steps if step)
            rows.append(ints(distance, edges, 0, 0))
        constants |= {"RANK": len(sizes), "LINKS": len(rows)}
        skeleton = Skeleton(self._schedule, INT32, "label_links", name, **constants)
        skeleton.table("u_sizes", list(map(divisor_uniform, sizes)))
        skeleton.table("u_links", rows)
        return skeleton

    def finish(self, skeleton: Skeleton) -> Source:
        """Add a pass that has an output for each element."""
        shape = self._size // self._picture, self._picture
        return Source.of(skeleton.finish(self._size)[0], shape)

    def flatten(self, forest: Skeleton) -> Source:
        """Add a pass that gives each element a parent, and those that find its root."""
        parents = self.finish(forest)
        for _ in range(count_levels(self._picture, HOPS)):
            jump = Skeleton(self._schedule, INT32, "label_jump", HOPS=HOPS)
            jump.read("own", parents)
            jump.read("parents", parents, Entry.LANES, HOPS)
            parents = self.finish(jump)
        return parents

    def join(self, roots: Source) -> Source:
        """Join neighbouring trees with atomics, and give each root's distance to its new parent."""
        size, links = self._size, len(self._links)
        join = self.with_links("label_join", self._links, STEPS=_JOIN_STEPS)
        join.loop_long()
        join.integers(u_size=size)
        join.read("roots", roots, Entry.LANES, _THREADS * (links + 1))
        join.spend(_THREADS * links * _JOIN_WORK)
        groups = ceil_div(size, _THREADS * self._schedule.target.lanes)
        return join.finish_tallies(size + 1, _THREADS, groups)

    def follow_contours(self, mask: Source) -> Source:
        """Find, for each side of each element, the first side of the contour that it is on."""
        plane, shape = plane_of(self._links), (SIDES * self._size,)
        assert plane is not None
        clockwise = np.zeros((SIDES, len(self._sizes)), int)
        clockwise[:, plane] = (-1, 0), (0, 1), (1, 0), (0, -1)
        first = self.with_links("label_contour", clockwise.tolist(), DIAGONALS=len(self._links) > 2)
        first.read("mask", mask, Entry.LANES, 4)
        following, least = Source.of(first.finish(*shape)[0], shape), own_indices(shape)
        for _ in range(count_levels(SIDES * self._picture, CONTOUR_HOPS)):
            follow = Skeleton(self._schedule, INT32, "label_follow", HOPS=CONTOUR_HOPS)
            for name, source in ("next", following), ("least", least):
                follow.read(f"own_{name}", source)
                follow.read(name, source, Entry.LANES, CONTOUR_HOPS)
            following, least = (Source.of(x, shape) for x in follow.finish(shape[0], [INT32] * 2))
        return least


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
        search.divisors(u_inner=span.inner, u_places=found.length)
        search.read("coarse", coarse, Entry.LANES, 2)
        search.read("weight", weight)
        search.read("costs", costs, Entry.LANES, 4 * RADIX * stride)
        (slot,) = search.finish(found.size, [INT32])
        coarse, coarse_places = Source.of(slot, found), found.length
    return slot
