"""The operations that move elements."""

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
    """The first operand's slices along `axis`, at the second's indices, all from 0 and in range."""

    axis: int


@dataclass(frozen=True)
class TakeAlong(Take):
    """The same with an index for each element: the second operand has the result's shape."""

    @property
    def name(self) -> str:
        return "take_along_axis"


@dataclass(frozen=True)
class Assign(Operation):
    """The first operand, with the second in place of its view `layout`.

    The layout is merged, and each of its strides is longer than the reach of all those after it.
    """

    layout: Layout


@dataclass(frozen=True)
class Scatter(Operation):
    """The first operand, with the second's slices written at the third's positions along `axis`.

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
    """Writes the second operand into the first, in place, as the row that the third numbers.

    Only a loop's body has it, for the loop's own stacks. It has no NumPy twin.
    """


@dataclass(frozen=True)
class Append(Operation):
    """The first operand's rows up to the one that the third numbers, and then the second's.

    The rows after those may hold anything, and cost no memory traffic. A row is whole texels.
    """


def padded_size(size: int) -> int:
    """Round a stack's row up to whole texels, so that a write to it touches no other row."""
    return -(-size // 4) * 4


def concat_regions(sizes: Sequence[int], rows: int) -> list[Within]:
    """Where parts of `sizes` lie, when each of `rows` is a row of every part, side by side."""
    lengths = [size // rows for size in sizes]
    *starts, total = accumulate(lengths, initial=0)
    return [
        Within(merged(Layout((rows, length), (total, 1), start)), rows * total)
        for start, length in zip(starts, lengths, strict=True)
    ]


def into_part(part: Within, parts: Sequence[Within]) -> IndexMap:
    """The map from a concat's index to that of one of its `parts`."""
    if not part.outer_axes:
        return Offset(-part.region.offset)
    if any(other.run != part.run for other in parts):
        return part
    # Equal parts share one map, and so share whatever they are both computed from.
    return merged(Layout((part.region.size // part.run, len(parts), part.run), (part.run, 0, 1)))
