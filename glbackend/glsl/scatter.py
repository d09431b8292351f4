"""Writes at given positions. A shader cannot choose where it writes, so the positions are sorted,
and each position of the result searches for the writes that come to it.

Those lie side by side, as a segment. Chunks of a segment are totalled first, and then chunks of
their totals, so a sum is a tree that depends on the data alone, and no loop is longer than a chunk.

With workgroups, most sums need no sort, and are left to `exact_sums.py`.
"""

from dataclasses import dataclass

from glbackend.core.dtypes import BOOL
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.compaction import mask_ranks
from glbackend.glsl.exact_sums import adds_exactly, exact_sums
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.folds import Accumulator, Totals, add_totals, span_uniforms
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.movement import light, lookup
from glbackend.glsl.passes import Program, ints
from glbackend.glsl.search import last_matches
from glbackend.glsl.skeletons import own_indices, stored
from glbackend.glsl.sort import sorted_vector
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import Scatter
from glbackend.kernels.reduce import Fold, Span
from glbackend.ops.arithmetic import ADD

_CHUNK_SHIFT = 5
_CHUNK = 1 << _CHUNK_SHIFT


@dataclass(frozen=True)
class SegmentsProgram(Program):
    accumulator: Accumulator
    totals: tuple[Expression, Expression]
    carry: tuple[Expression, Expression]
    keys: Expression
    last: tuple[Expression, ...]  # in the last pass, where each segment ends and what it joins
    style: Style

    def body(self) -> ShaderBuilder:
        outputs = self.accumulator.outputs[: 1 if self.last else None]
        shader = ShaderBuilder(self.style, outputs)
        add_totals(shader, "x", self.totals, Entry.LANES)
        add_totals(shader, "carry", self.carry, Entry.LANES)
        add_expression(shader, "keys", self.keys, Entry.LANES)
        if self.last:
            add_expression(shader, "ends", self.last[0], Entry.LANES)
            add_expression(shader, "base", self.last[1], Entry.TEXEL)
        self.accumulator.add_to(shader)
        shader.include(
            "kernels/segments.glsl",
            V=value_type(self.accumulator.dtype),
            CHUNK=_CHUNK,
            HAS_BASE=bool(self.last),
            STORES_EXTRA=len(outputs) > 1,
        )
        return shader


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
    """`base`, with the slice of `x` that `writers` names at each position, unless that is -1."""
    move = lookup(schedule, "scatter", base.operand.size, x, axis, writers, shared=True)
    move.read("base", light(schedule, base))
    return move.finish(base.operand.size)[0]


class _Segments:
    """The passes of `kernels/segments.glsl`. An element of a `level` is a chunk of the last."""

    def __init__(self, schedule: Schedule, fold: Fold, kernel: Kernel, keys: Source) -> None:
        self._schedule = schedule
        self._fold = fold
        self._accumulator = Accumulator.of(fold, kernel.dtype, kernel.dtype)
        self._keys = keys

    def carry(self, totals: Totals, span: Span, level: int) -> Totals | None:
        """For each chunk, the total of the segment that reaches its end. None if there is one."""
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
        target, accumulator, keys = self._schedule.target, self._accumulator, self._keys
        parts = last[0].operand.size if last else -(-span.length // step)
        size, read = span.outer * parts * span.inner, carry or totals
        uniforms = span_uniforms(span, step, size) | accumulator.uniforms(self._fold, bool(last))
        uniforms |= {
            "u_parts": divisor_uniform(parts),
            "u_key_shift": ints(level * _CHUNK_SHIFT),
            "u_last_key": ints(keys.operand.size - 1),
            "u_carries": ints(carry is not None),
        }
        inputs: dict[str, Slot] = {}
        totals.bind("x", inputs, uniforms)
        read.bind("carry", inputs, uniforms)
        for name, source in zip(("keys", "ends", "base"), (keys, *last), strict=False):
            source.bind(name, inputs, uniforms)
        program = SegmentsProgram(
            accumulator,
            totals.expressions,
            read.expressions,
            keys.operand.expression,
            tuple(source.operand.expression for source in last),
            target.plain_style._replace(fetch_loops=0),  # they would be nested, and many
        )
        dtypes = accumulator.outputs[: 1 if last else None]
        outputs = tuple(target.slot(dtype, size) for dtype in dtypes)
        steps = min(_CHUNK, span.length // parts + 1) if last else _CHUNK
        work = (steps + 4) * (totals.work + keys.work) + sum(source.work for source in last)
        self._schedule.add(program, inputs, outputs, uniforms, work * target.lanes)
        return outputs
