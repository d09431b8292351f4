"""Finds where a mask is true, by packing it into words and scanning their bit counts."""

from glbackend.core.dtypes import BOOL, INT32, UINT32
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.search import insertion_points, searching
from glbackend.glsl.skeletons import Skeleton, own_indices
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import Compact
from glbackend.kernels.reduce import Scan
from glbackend.ops.arithmetic import ADD

_WORD_BITS = 32


@lower_operation.register
def _compact(operation: Compact, kernel: Kernel, schedule: Schedule, counts: Source) -> Slot:
    if counts.operand.dtype != BOOL:
        return insertion_points(
            schedule, running_totals(schedule, counts), own_indices(kernel.shape), True
        )
    words, running = _packed(schedule, counts)
    skeleton = searching(schedule, "mask_positions", running)
    skeleton.read("words", words, Entry.LANES)
    return skeleton.finish(kernel.size)[0]


def mask_ranks(schedule: Schedule, mask: Source) -> Source:
    """Number the true elements of `mask` from 0, and give the others -1."""
    words, running = _packed(schedule, mask)
    skeleton = Skeleton(schedule, INT32, "mask_ranks")
    skeleton.read("words", words, Entry.LANES)
    skeleton.read("table", running, Entry.LANES)
    return Source.of(skeleton.finish(mask.operand.size)[0], mask.operand.shape)


def _packed(schedule: Schedule, mask: Source) -> tuple[Source, Source]:
    """Pack a mask into words, and count the set bits up to the end of each word."""
    size = -(-mask.operand.size // _WORD_BITS)
    skeleton = Skeleton(schedule, BOOL, "mask_words")
    skeleton.integers(u_length=mask.operand.size)
    skeleton.read("x", mask, times=_WORD_BITS)
    words, counts = (Source.of(slot, (size,)) for slot in skeleton.finish(size, [UINT32, INT32]))
    return words, running_totals(schedule, counts)


def running_totals(schedule: Schedule, counts: Source, axis: int = 0) -> Source:
    """Add the passes of a cumulative sum in int32."""
    operation, operand = Scan("compact", ADD, axis), counts.operand
    slot = lower_operation(
        operation, Kernel(operation, (operand,), operand.shape, INT32), schedule, counts
    )
    assert isinstance(slot, Slot)
    return Source.of(slot, operand.shape)
