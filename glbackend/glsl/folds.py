"""The kinds of total that reductions and scans keep, and the GLSL that they share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import INT32, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import Layout
from glbackend.glsl import library
from glbackend.glsl.expression import (
    Entry,
    expression_function,
    expression_inputs,
    expression_snippets,
)
from glbackend.glsl.passes import Body, Reads, Uniforms, ints
from glbackend.glsl.snippets import snippet, snippet_name, value_type
from glbackend.glsl.sources import Source, divisor
from glbackend.glsl.storage import MAX_ELEMENTS, Slot, Target
from glbackend.kernels.expression import INDEX, OWN_INDEX, SCALAR, Expression, Instruction, Operand
from glbackend.kernels.reduce import Fold, Locate, Span
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.comparison import MINIMUM
from glbackend.ops.record import Op

MERGE_COST = 30  # shader instructions

_INDEX = Expression((), (), (Instruction(INDEX, INT32, (OWN_INDEX,)),))
_SCALAR = Expression((), (), (Instruction(SCALAR, INT32, (0,)),))
_ZEROS = Source(Operand(_SCALAR, (), (), (), (np.int32(0),)), ())
_IDENTITY = {"f": "T(intBitsToFloat(u_identity))", "b": "B(u_identity != 0)"}


class Totals(NamedTuple):
    """What a pass folds: elements, or the partial totals of the pass before."""

    values: Source
    extras: Source = _ZEROS  # an exponent or a position beside each

    @staticmethod
    def stored(slots: tuple[Slot, ...], size: int) -> "Totals":
        return Totals(*[Source.of(slot, (size,)) for slot in slots])

    @property
    def expressions(self) -> tuple[Expression, Expression]:
        return self.values.operand.expression, self.extras.operand.expression

    @property
    def work(self) -> int:
        """About how many instructions it takes to read one and merge it, in each lane."""
        return (
            self.values.work + (self.extras.work if self.extras is not _ZEROS else 0) + MERGE_COST
        )

    def bind(self, name: str, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
        self.values.bind(name, inputs, uniforms)
        self.extras.bind(f"{name}_extra", inputs, uniforms)


class Accumulator(NamedTuple):
    """One of `shaders/kernels/fold_*.glsl`, for one dtype."""

    kind: str
    dtype: DType
    op: Op | None = None  # what the plain kind merges with

    @staticmethod
    def of(operation: Fold, dtype: DType) -> "Accumulator":
        if isinstance(operation, Locate):
            return Accumulator("position", INT32)
        if dtype.kind == "f" and operation.op in (ADD, MULTIPLY):
            return Accumulator("sum" if operation.op is ADD else "product", dtype)
        return Accumulator("plain", dtype, operation.op)

    @property
    def outputs(self) -> tuple[DType, ...]:
        return (self.dtype, INT32) if self.kind in ("position", "product") else (self.dtype,)

    def reads(self, target: Target, *operands: Totals) -> Reads:
        inputs = sum(len(source.slots) for totals in operands for source in totals)
        return Reads.fastest(target, inputs, len(self.outputs))

    def body(
        self,
        operands: Mapping[str, tuple[Expression, Expression]],
        lanes: int,
        entry: Entry,
        reads: Reads,
        skeleton: str,
    ) -> Body:
        """`skeleton`, after all that it calls."""
        functions = {
            f"{name}{suffix}": expression
            for name, pair in operands.items()
            for suffix, expression in zip(("", "_extra"), pair, strict=True)
        }
        snippets = [text for x in functions.values() for text in expression_snippets(x, lanes)]
        value = value_type(self.dtype, lanes)
        words = {
            "V": value,
            "EXTRA": "T" if self.kind == "sum" else "I",
            "WIDENED": "ranked" if self.kind == "position" else value,
            "PLACE": "texel_of" if entry == Entry.TEXEL else "I",
            "IDENTITY": _IDENTITY.get(self.dtype.kind, f"{value}(u_identity)"),
        }
        if self.op is not None:
            snippets.append(snippet(self.op, (self.dtype,) * 2, self.dtype, lanes))
            words["COMBINE"] = snippet_name(self.op, (self.dtype,) * 2, self.dtype)
        shared = [library.read(f"kernels/{name}.glsl") for name in ("fold", f"fold_{self.kind}")]
        text = [expression_function(name, x, lanes, entry) for name, x in functions.items()]
        text.append(library.substitute("\n".join([*shared, skeleton]), words))
        inputs = tuple(
            sampler for item in functions.items() for sampler in expression_inputs(*item)
        )
        return Body(
            "\n".join(text), self.outputs, lanes, tuple(snippets), reads=reads, inputs=inputs
        )


def first_totals(operation: Fold, source: Source, span: Span) -> Totals:
    """What the first pass reads."""
    if span.size > MAX_ELEMENTS:  # possible, since a fused operand needs no texture
        raise OutOfMemoryError(
            f"{operation.name} of {span.size:,} elements: a shader indexes {MAX_ELEMENTS:,}"
        )
    if not isinstance(operation, Locate):
        return Totals(source)
    positions = Source(Operand(_INDEX, (span.length,), (), (), ()), ())
    return Totals(source, positions.viewed(Layout(tuple(span), (0, 1, 0))))


def span_uniforms(operation: Fold, dtype: DType, span: Span, chunk: int) -> Uniforms:
    """What `fold.glsl` and the accumulators read, but for `u_last` and `u_final`."""
    return {
        "u_length": divisor_uniform(span.length),
        "u_inner": divisor_uniform(span.inner),
        "u_parts": divisor_uniform(-(-span.length // chunk)),
        "u_chunk": ints(chunk),
        "u_identity": ints(_identity_bits(operation.op, dtype)),
        "u_flip": ints(-(operation.op is MINIMUM)),
    }


def divisor_uniform(size: int) -> bytes:
    return ints(*divisor(size), 0) if size > 1 else ints(1, 0, 0, 0)


def _identity_bits(op: Op, dtype: DType) -> int:
    if op in (ADD, MULTIPLY):
        return int(op is MULTIPLY)
    if dtype.kind == "f":
        return int(np.float32(np.inf if op is MINIMUM else -np.inf).view(np.int32))
    if dtype.kind == "b":
        return int(op is MINIMUM)
    return np.iinfo(dtype).max if op is MINIMUM else np.iinfo(dtype).min
