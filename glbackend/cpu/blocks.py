"""Chooses the shape in which an operand is computed, and cuts that into blocks.

Blocks depend on shapes alone, so no result depends on the number of threads.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from math import prod
from typing import NamedTuple, TypeAlias

from glbackend.core.layout import Shape, ceil_div, contiguous, round_up
from glbackend.kernels.expression import INDEX, LOAD, OWN_INDEX, Operand

BLOCK_ELEMENTS = 1 << 16  # a few arrays of this size fit a core's cache
_REMEMBERED_BLOCKS = 128  # a kernel with more takes far longer than finding them does

Block: TypeAlias = tuple[slice, ...]  # one slice an axis


def split_shape(operand: Operand, shape: Shape) -> Shape:
    """Split the axes of `shape`, so that strides can express as many of the views as possible.

    Axes of length 1 are dropped, unless that is all there is.
    """
    stages, layouts = operand.expression.stages, operand.layouts
    outermost = {}
    for action, _, arguments in operand.expression.instructions if stages else ():
        if action in (LOAD, INDEX) and (stage := arguments[-1]) != OWN_INDEX:
            while stages[stage].parent != OWN_INDEX:
                stage = stages[stage].parent
            outermost[stage] = layouts[stage].shape
    return _split(shape, *outermost.values())


@lru_cache(maxsize=1024)
def _split(shape: Shape, *views: Shape) -> Shape:
    steps = sorted({1, prod(shape), *contiguous(shape).strides})
    for view in views:
        finer = sorted({*steps, *contiguous(view).strides})
        if not any(outer % inner for inner, outer in pairwise(finer)):
            steps = finer
    return tuple(outer // inner for inner, outer in pairwise(steps))[::-1] or (1,)


def split_axes(shape: Shape, split: Shape) -> list[list[int]]:
    """List, for each axis of `shape`, the axes of `split` that it became."""
    groups, axis = [], 0
    for size in shape:
        first = axis
        while prod(split[first:axis]) < size:
            axis += 1
        groups.append(list(range(first, axis)))
    return groups


class Grid(NamedTuple):
    """A shape cut into boxes. The last box along an axis may be shorter than `sides`."""

    shape: Shape
    sides: Shape

    @staticmethod
    def of(
        shape: Shape, limit: int, order: Sequence[int], longest: Mapping[int, int] | None = None
    ) -> "Grid":
        """Cut `shape` into boxes of at most `limit` elements, longest along the end of `order`.

        `longest` bounds their sides along some axes, which leaves room for the others.
        """
        sides = list(shape)
        for axis in reversed(order):
            most = min(limit, longest.get(axis, limit)) if longest else limit
            if shape[axis] > most:
                sides[axis] = ceil_div(shape[axis], ceil_div(shape[axis], most))
                if sides[axis] > 64:  # whole cache lines
                    sides[axis] = min(most, round_up(sides[axis], 64))
            limit //= sides[axis]
        return Grid(shape, tuple(sides))

    def boxes_along(self, axes: Iterable[int]) -> int:
        return prod(ceil_div(self.shape[axis], self.sides[axis]) for axis in axes)

    def numbered(self, order: Sequence[int]) -> Callable[[int], Block]:
        """Make the function from a box's number to the box. A small grid's boxes are cached."""
        block = partial(self.block, order=order)
        return cache(block) if self.boxes_along(order) <= _REMEMBERED_BLOCKS else block

    def block(self, number: int, order: Sequence[int]) -> Block:
        """Find the box with this number, when the last axis of `order` is counted fastest."""
        cuts = [slice(0)] * len(order)
        for axis in reversed(order):
            size, side = self.shape[axis], self.sides[axis]
            number, position = divmod(number, -(-size // side))
            start = position * side
            cuts[axis] = slice(start, min(start + side, size))
        return tuple(cuts)


def block_shape(block: Block) -> Shape:
    return tuple([cut.stop - cut.start for cut in block])
