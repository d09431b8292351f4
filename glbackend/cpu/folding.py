"""Combines the blocks of an operand along some axes, without ever holding all of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from glbackend.core.dtypes import Array
from glbackend.cpu.blocks import Block, Grid
from glbackend.cpu.chain import Chain, Cursor, Variables
from glbackend.cpu.threads import share

Partial = TypeVar("Partial")

_TASKS = 16  # at least so many where there are enough blocks, however many threads there are


class Folding(Generic[Partial]):
    """Reduces a chain's blocks along the `folded` axes, in a fixed order.

    The blocks that go into the same results make a line. Each line is merged as a balanced tree, so
    rounding errors grow with the logarithm of its length.
    """

    def __init__(
        self, chain: Chain, grid: Grid, folded: Sequence[int], order: Sequence[int]
    ) -> None:
        self._chain, self._grid, self._memory_order = chain, grid, order
        kept = [axis for axis in order if axis not in folded]
        self._block = grid.numbered([*kept, *sorted(folded)])
        self._lines, self._length = grid.boxes_along(kept), grid.boxes_along(folded)
        self._parts = min(self._length, -(-_TASKS // self._lines))  # tasks for each line

    def run(
        self,
        inputs: Sequence[Array],
        variables: Variables,
        threads: int,
        fold: Callable[[Array, Block], Partial],
        merge: Callable[[Partial, Partial], Partial],
        finish: Callable[[Partial, Block], None],
    ) -> None:
        """Call `finish` for each line, with its total and its first block.

        `fold` totals a block's value into new memory. `merge` gets the earlier total first.
        """
        chain, length, parts = self._chain, self._length, self._parts
        bound = chain.bind(inputs, variables)
        partials: dict[int, Partial] = {}

        def work(tasks: Iterator[int]) -> None:
            cursor = Cursor(chain, inputs, bound, self._grid.sides, self._memory_order)
            for task in tasks:
                numbers = range(task * length // parts, (task + 1) * length // parts)
                if len(numbers) == length == 1:
                    block = self._block(task)
                    finish(fold(cursor.value(block), block), block)
                    continue
                totals = (fold(cursor.value(block), block) for block in map(self._block, numbers))
                if parts == 1:
                    finish(_as_tree(merge, totals), self._block(numbers[0]))
                else:
                    partials[task] = _as_tree(merge, totals)

        share(work, self._lines * parts, threads)
        for line in range(self._lines if parts > 1 else 0):
            totals = map(partials.pop, range(line * parts, (line + 1) * parts))
            finish(_as_tree(merge, totals), self._block(line * length))


def _as_tree(merge: Callable[[Partial, Partial], Partial], totals: Iterable[Partial]) -> Partial:
    """Merge `totals` in order as a balanced tree, holding only one subtree for each level."""
    stack: list[Partial] = []  # one subtree for each set bit of the count so far
    for count, total in enumerate(totals, 1):
        for _ in range((count & -count).bit_length() - 1):
            total = merge(stack.pop(), total)
        stack.append(total)
    total = stack.pop()
    while stack:
        total = merge(stack.pop(), total)
    return total
