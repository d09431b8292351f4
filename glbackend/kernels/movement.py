"""The operations that join, index and assign, and so only move elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, merged
from glbackend.kernels.index_maps import IndexMap, Offset, Within
from glbackend.kernels.kernel import Operation
from glbackend.ops.record import Op
from glbackend.ops.shader_functions import has_shader

MAX_PARTS = 4  # that one shader joins, since it reads every part for every element


@dataclass(frozen=True)
class Concat(Operation):
    """Joins two or more operands along `axis`."""

    axis: int


@dataclass(frozen=True)
class Take(Operation):
    """Takes the first operand's slices along `axis`, at the second's indices, all in range."""

    axis: int


@dataclass(frozen=True)
class TakeAlong(Take):
    """Takes single elements along `axis`: the second operand has the result's shape."""

    @property
    def name(self) -> str:
        return "take_along_axis"


@dataclass(frozen=True)
class Assign(Operation):
    """Copies the first operand, with the second written to its view `layout`.

    The layout is merged, and each of its strides is longer than the reach of all those after it.
    """

    layout: Layout


@dataclass(frozen=True)
class Scatter(Operation):
    """Copies the first operand, and writes the second's slices at the third's positions on `axis`.

    The third is a vector of positions in range, or a mask with as many set as there are slices.
    `op` combines all that go to one position with what was there. With none, the last one wins.
    """

    axis: int
    op: Op | None = None  # the order of its operands must not matter, nor their grouping
    ascending: bool = False  # the positions are known to be in order

    def has_shader(self, dtype: DType) -> bool:
        return self.op is None or has_shader(self.op, dtype, dtype)


@dataclass(frozen=True)
class Put(Operation):
    """Writes the second operand in place as a row of the first. The third is the row's number.

    Only a loop's body has it, for the loop's own stacks. It has no NumPy twin.
    """


@dataclass(frozen=True)
class Append(Operation):
    """Keeps the first operand's leading rows, as many as the third says, and adds the second's.

    The rows after those may hold anything, and cost no memory traffic. A row is whole texels.
    """


def padded_size(size: int) -> int:
    """Round a stack's row up to whole texels, so that a write to it touches no other row."""
    return -(-size // 4) * 4


def concat_regions(sizes: Sequence[int], rows: int) -> list[Within]:
    """Find where parts of `sizes` lie in a concat, each of whose `rows` has a row of every part."""
    lengths = [size // rows for size in sizes]
    *starts, total = accumulate(lengths, initial=0)
    return [
        Within(merged(Layout((rows, length), (total, 1), start)), rows * total)
        for start, length in zip(starts, lengths, strict=True)
    ]


def into_part(part: Within, parts: Sequence[Within]) -> IndexMap:
    """Make the map from a concat's index to the index into one of its `parts`."""
    if not part.outer_axes:
        return Offset(-part.region.offset)
    if any(other.run != part.run for other in parts):
        return part
    # Equal parts share one map, and so share whatever they are both computed from.
    return merged(Layout((part.region.size // part.run, len(parts), part.run), (part.run, 0, 1)))
