"""The kinds of total that reductions and scans keep, and the GLSL that they share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import INT32, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import Layout
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.snippets import add_op
from glbackend.glsl.sources import Source, divisor
from glbackend.glsl.storage import MAX_ELEMENTS, Slot, Style, Target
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

    def style(self, target: Target, *operands: Totals) -> Style:
        inputs = sum(len(source.slots) for totals in operands for source in totals)
        return target.style(inputs, len(self.outputs))

    def body(
        self,
        operands: Mapping[str, tuple[Expression, Expression]],
        entry: Entry,
        style: Style,
        threads: int = 0,
    ) -> ShaderBuilder:
        """A shader with all that a fold's skeleton calls."""
        shader = ShaderBuilder(style, self.outputs, threads)
        for name, (values, extras) in operands.items():
            add_expression(shader, name, values, entry)
            add_expression(shader, f"{name}_extra", extras, entry)
        value = value_type(self.dtype)
        shader.constants(
            V=value,
            EXTRA="T" if self.kind == "sum" else "I",
            WIDENED="ranked" if self.kind == "position" else value,
            PLACE="texel_of" if entry == Entry.TEXEL else "I",
        )
        if self.op is not None:
            shader.constants(
                COMBINE=add_op(shader, self.op, (self.dtype,) * 2, self.dtype),
                IDENTITY=_IDENTITY.get(self.dtype.kind, f"{value}(u_identity)"),
            )
        shader.include("kernels/fold.glsl")
        shader.include(f"kernels/fold_{self.kind}.glsl")
        return shader

    def uniforms(self, operation: Fold, span: Span, chunk: int, size: int, final: bool) -> Uniforms:
        """What `fold.glsl` and this kind's file declare, for a pass with `size` results."""
        uniforms: Uniforms = {
            "u_length": divisor_uniform(span.length),
            "u_inner": divisor_uniform(span.inner),
            "u_parts": divisor_uniform(-(-span.length // chunk)),
            "u_chunk": ints(chunk),
            "u_last": ints(size - 1),
        }
        if self.kind == "plain":
            uniforms["u_identity"] = ints(_identity_bits(operation.op, self.dtype))
        elif self.kind == "position":
            uniforms["u_flip"] = ints(-(operation.op is MINIMUM))
        elif self.kind == "product":
            uniforms["u_final"] = ints(final)
        return uniforms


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
