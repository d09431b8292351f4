"""Counts indices into bins. Parts of the input are counted separately, and then summed.

A workgroup counts its part in shared memory. With too many bins for that memory, all count in one
texture. Without workgroups each part is sorted, and each bin searches it for its own two ends.
"""

import numpy as np

from glbackend.core.dtypes import INT32
from glbackend.core.layout import Layout
from glbackend.glsl.exact_sums import adds_exactly, exact_sums
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.search import searching
from glbackend.glsl.skeletons import Skeleton, constant
from glbackend.glsl.sort import sorted_vector
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import BinCount
from glbackend.kernels.reduce import Reduce
from glbackend.ops.arithmetic import ADD

_SHARED_BINS = (1024, 8192)  # the second fills the 32 KiB that OpenGL 4.3 promises
_THREADS = 256
_SHARED_PART = 1 << 14  # the fewest elements for one workgroup
_ELEMENTS_A_BIN = 16  # in a part, so that its counts cost little beside its elements


def counts_in_shared_memory(bins: int, target: Target) -> bool:
    return target.workgroups and bins <= _SHARED_BINS[-1]


def counts_in_a_texture(bins: int, size: int, target: Target) -> bool:
    return bins > _SHARED_BINS[-1] and adds_exactly(target, INT32, bins, size, size)


def sorted_part(bins: int) -> int:
    """Choose how many elements to sort together, when counting by sorting."""
    return _ELEMENTS_A_BIN << (bins - 1).bit_length()


@lower_operation.register
def _count(operation: BinCount, kernel: Kernel, schedule: Schedule, index: Source) -> Slot:
    if counts_in_a_texture(kernel.size, index.operand.size, schedule.target):
        zeros = constant(np.int32(0), kernel.shape)
        return exact_sums(schedule, zeros, constant(np.int32(1), index.operand.shape), index, 0)
    count = _by_atomics if counts_in_shared_memory(kernel.size, schedule.target) else _by_sorting
    slot, layout = count(schedule, index, kernel.size)
    if layout.shape[0] == 1:
        return slot
    parts = Source.of(slot, (layout.shape[0] * layout.strides[0],)).viewed(layout)
    total = Reduce(operation.name, ADD, (0,))
    summed = lower_operation(
        total, Kernel(total, (parts.operand,), (1, kernel.size), INT32), schedule, parts
    )
    assert isinstance(summed, Slot)
    return summed


def _by_atomics(schedule: Schedule, index: Source, bins: int) -> tuple[Slot, Layout]:
    lanes, size = schedule.target.lanes, index.operand.size
    part = max(_SHARED_PART, 4 * lanes * bins)
    parts, row_texels = -(-size // part), -(-bins // lanes)
    most = next(most for most in _SHARED_BINS if bins <= most)
    skeleton = Skeleton(schedule, INT32, "count_shared", MAX_BINS=most)
    part_texels = -(-min(part, size) // lanes)
    skeleton.integers(u_length=size, u_part_texels=part_texels, u_row_texels=row_texels)
    skeleton.read("x", index, times=part_texels)
    (slot,) = skeleton.finish(parts * row_texels * lanes, threads=_THREADS, groups=parts)
    return slot, Layout((parts, bins), (row_texels * lanes, 1))


def _by_sorting(schedule: Schedule, index: Source, bins: int) -> tuple[Slot, Layout]:
    part = min(sorted_part(bins), index.operand.size)
    parts = -(-index.operand.size // part)
    (runs,) = sorted_vector(schedule, index, longest_run=part)
    skeleton = searching(schedule, "count_runs", runs, part)
    skeleton.integers(u_run=part)
    skeleton.divisors(u_bins=bins)
    return skeleton.finish(parts * bins)[0], Layout((parts, bins), (bins, 1))
