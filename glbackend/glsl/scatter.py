"""Lowers writes at given positions.

A fragment cannot choose where it writes, so the positions are sorted, and each element of the
result searches for the writes that come to it. Those lie side by side, as a segment. Chunks of a
segment are totalled first, and then chunks of their totals. So a sum is a tree that depends on the
data alone, and no loop is longer than a chunk.

With workgroups, most sums need no sort, and are left to `exact_sums.py`.
"""

from glbackend.core.dtypes import BOOL
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.compaction import mask_ranks
from glbackend.glsl.exact_sums import adds_exactly, exact_sums
from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import Accumulator, Totals, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.movement import lookup
from glbackend.glsl.search import last_matches
from glbackend.glsl.skeletons import Skeleton, own_indices, stored
from glbackend.glsl.sort import sorted_vector
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.glsl.store_first import light
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import Scatter
from glbackend.kernels.reduce import Fold, Span
from glbackend.ops.arithmetic import ADD

_CHUNK_SHIFT = 5
_CHUNK = 1 << _CHUNK_SHIFT


@lower_operation.register
def _scatter(
    operation: Scatter, kernel: Kernel, schedule: Schedule, base: Source, x: Source, index: Source
) -> Slot:
    axis, count = operation.axis, index.operand.size
    every_position, unmoved = own_indices((kernel.shape[axis],)), own_indices((count,))
    if index.operand.dtype == BOOL:
        return _replaced(schedule, base, x, axis, mask_ranks(schedule, index))
    if operation.op is ADD and adds_exactly(
        schedule.target, kernel.dtype, kernel.size, x.operand.size, count
    ):
        return exact_sums(schedule, base, x, index, axis)
    if operation.ascending:
        keys, order = stored(schedule, index), unmoved
    else:
        keys, order = sorted_vector(schedule, index, indices=True)
    if operation.op is None:
        writers = last_matches(schedule, keys, every_position, order)
        return _replaced(schedule, base, x, axis, writers)
    size, span = x.operand.size, Span.along(x.operand.shape, axis, axis)
    taken = lookup(schedule, "take", size, x, axis, order, shared=True).finish(size)
    ends = last_matches(schedule, keys, every_position, unmoved)
    segments = _Segments(schedule, Fold(operation.name, operation.op), kernel, keys)
    totals = Totals.stored(tuple(taken), size)
    carry = segments.carry(totals, span, 0)
    return segments.total(totals, span, 0, 1, carry, (ends, light(schedule, base)))[0]


def _replaced(schedule: Schedule, base: Source, x: Source, axis: int, writers: Source) -> Slot:
    """Copy `base`, with the slice of `x` that `writers` names wherever that is not -1."""
    move = lookup(schedule, "scatter", base.operand.size, x, axis, writers, shared=True)
    move.read("base", light(schedule, base))
    return move.finish(base.operand.size)[0]


class _Segments:
    """Adds the passes of `segments.glsl`. An element at one level is a chunk of the one below."""

    def __init__(self, schedule: Schedule, fold: Fold, kernel: Kernel, keys: Source) -> None:
        self._schedule = schedule
        self._fold = fold
        self._accumulator = Accumulator.of(fold, kernel.dtype, kernel.dtype)
        self._keys = keys

    def carry(self, totals: Totals, span: Span, level: int) -> Totals | None:
        """Total the segment that reaches each chunk's end. Return None for a single chunk."""
        if span.length <= _CHUNK:
            return None
        chunks = span._replace(length=-(-span.length // _CHUNK))
        own = Totals.stored(self.total(totals, span, level, _CHUNK, None), chunks.size)
        earlier = self.carry(own, chunks, level + 1)
        return Totals.stored(self.total(own, chunks, level + 1, 1, earlier), chunks.size)

    def total(
        self,
        totals: Totals,
        span: Span,
        level: int,
        step: int,
        carry: Totals | None,
        last: tuple[Source, ...] = (),
    ) -> tuple[Slot, ...]:
        """Add the pass that totals the segments up to every `step`th element, or the last pass."""
        accumulator, keys = self._accumulator, self._keys
        parts = last[0].operand.size if last else -(-span.length // step)
        size, dtypes = span.outer * parts * span.inner, accumulator.outputs[: 1 if last else None]
        constants = {"CHUNK": _CHUNK, "HAS_BASE": bool(last), "STORES_EXTRA": len(dtypes) > 1}
        segments = Skeleton(self._schedule, accumulator.dtype, "segments", **constants)
        segments.prepare(_add_fold, accumulator)
        segments.loop_long()
        segments.uniforms |= span_uniforms(span, step, size)
        segments.uniforms |= accumulator.uniforms(self._fold, bool(last))
        segments.divisors(u_parts=parts)
        segments.integers(
            u_key_shift=level * _CHUNK_SHIFT,
            u_last_key=keys.operand.size - 1,
            u_carries=carry is not None,
        )
        steps = min(_CHUNK, span.length // parts + 1) if last else _CHUNK
        totals.read_in(segments, "x", Entry.LANES, steps + 2)
        (carry or totals).read_in(segments, "carry", Entry.LANES)
        segments.read("keys", keys, Entry.LANES, steps + 4)
        if last:
            segments.read("ends", last[0], Entry.LANES)
            segments.read("base", last[1])
        return tuple(segments.finish(size, dtypes))


def _add_fold(shader: ShaderBuilder, accumulator: Accumulator) -> None:
    accumulator.add_to(shader)
