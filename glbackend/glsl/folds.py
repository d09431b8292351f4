"""The accumulators that reductions, scans and scatters keep, and the GLSL that they share."""

from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import COMPLEX128, DOUBLES, FLOAT16, INT32, INT64, UINT32, WIDE, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import Layout
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, part_type, value_type
from glbackend.glsl.expression import Entry, scalar_from_words
from glbackend.glsl.passes import Scalars, Uniforms, ints
from glbackend.glsl.skeletons import Skeleton, constant, own_indices
from glbackend.glsl.snippets import add_op
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import MAX_ELEMENTS, Slot
from glbackend.kernels.expression import Expression
from glbackend.kernels.reduce import Fold, Locate, Reduce, Span
from glbackend.ops.arithmetic import ADD, MULTIPLY
from glbackend.ops.casts import ASTYPE
from glbackend.ops.comparison import MINIMUM
from glbackend.ops.record import Op
from glbackend.ops.squares import ADD_SQUARES, SCALINGS

MERGE_COST = 30  # shader instructions
# The constants for a skeleton that calls only `sum_of` and `corrected` of `fold_sum.glsl`.
PLAIN_SUM: dict[str, int | str] = {"P": "V", "HEADROOM": 1}
PLAIN_SUM |= dict.fromkeys(("COMPLEX", "DOUBLE_PARTS", "CROWDED", "KEEPS_ZERO_SIGN"), False)

_ZEROS = constant(np.int32(0), ())
# What the files of one fold define. A shader with several gives each its own names.
_FOLD_NAMES = ("State", "pick", "neutral", "element", "merge", "finished")
_SUM_NAMES = ("in_register", "sum_of", "in_units", "corrected", "empty_sum")
_MERGING_NAMES = ("across_lanes", "across_sharers", "shares")
_SQUARES_NAMES = ("merge_alike", "matched", "coded_square")
_WITH_EXTRA = ("position", "long_position", "product")
# More than the 2^18 elements of the longest part, so that no total of some of them overflows.
_HEADROOM = 1 << 20


class Totals(NamedTuple):
    """The input of a fold's pass: elements, or the partial totals of the pass before."""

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
        """Estimate the instructions to read one and merge it, in each lane."""
        return (
            self.values.work + (self.extras.work if self.extras is not _ZEROS else 0) + MERGE_COST
        )

    def read_in(self, skeleton: Skeleton, name: str, entry: Entry, times: int = 1) -> None:
        """Add the operands `name` and `name_extra`, which are read and merged so many `times`."""
        skeleton.read(name, self.values, entry, times=0, sharers=1)
        skeleton.read(f"{name}_extra", self.extras, entry, times=0, sharers=1)
        skeleton.spend(times * self.work)

    def bind(self, name: str, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
        self.values.bind(name, inputs, uniforms)
        self.extras.bind(f"{name}_extra", inputs, uniforms)


class Accumulator(NamedTuple):
    """One kind of running total, for one dtype. Its GLSL is `shaders/kernels/fold_*.glsl`."""

    kind: str
    dtype: DType
    op: Op | None = None  # what the plain kind merges with
    reads_totals: bool = False  # of squares, from the pass before, which are not squared again
    headroom: int = 1  # a sum counts in these units, as `fold_sum.glsl` explains
    keeps_zero_sign: bool = False  # a sum of only -0 is -0; NumPy's reductions start from +0

    @staticmethod
    def of(operation: Fold, dtype: DType, elements: DType) -> "Accumulator":
        """Choose the accumulator that folds `elements` into totals of `dtype`."""
        if isinstance(operation, Locate):
            is_wide = elements in WIDE
            return (
                Accumulator("long_position", INT64) if is_wide else Accumulator("position", INT32)
            )
        if operation.op is ADD_SQUARES:
            return Accumulator("squares", dtype)
        if dtype.kind in "fc" and operation.op is ADD:
            headroom = 1 if elements == FLOAT16 else _HEADROOM
            keeps_sign = not isinstance(operation, Reduce)
            return Accumulator("sum", dtype, headroom=headroom, keeps_zero_sign=keeps_sign)
        if dtype.kind in "fc" and operation.op is MULTIPLY:
            return Accumulator("product", dtype)
        return Accumulator("plain", dtype, operation.op)

    @property
    def outputs(self) -> tuple[DType, ...]:
        return (self.dtype, INT32) if self.kind in _WITH_EXTRA else (self.dtype,)

    def widening(self, shader: ShaderBuilder, dtype: DType, suffix: str = "") -> str:
        """Name the GLSL function that converts an operand of `dtype` for `element`."""
        if self.kind.endswith("position"):
            return "ranked"
        if self.kind == "squares" and not self.reads_totals:
            return f"coded_square{suffix}"
        if self.dtype not in WIDE:
            return value_type(self.dtype)
        return "" if dtype == self.dtype else add_op(shader, ASTYPE, (dtype,), self.dtype)

    def add_to(self, shader: ShaderBuilder, suffix: str = "") -> dict[str, str]:
        """Add its files, with `suffix` on the names that they define, and return those names."""
        names = {
            name: name + suffix for name in _FOLD_NAMES + _SUM_NAMES + _MERGING_NAMES if suffix
        }
        extra = self.dtype if self.kind in ("sum", "squares") else INT32
        constants: dict[str, int | str] = {
            "V": value_type(self.dtype),
            "P": part_type(self.dtype),
            "EXTRA": value_type(extra),
            "COMPLEX": self.dtype.kind == "c",
            "DOUBLES": shader.has_doubles,
            "DOUBLE_PARTS": self.dtype in DOUBLES,
        }
        if self.kind in ("sum", "squares"):
            # Adding and subtracting this rounds to a multiple of the least normal number.
            info = np.finfo(self.dtype)
            rounder = _literal(1.5 * 2.0 ** (info.minexp + info.nmant + 1), self.dtype)
            constants |= {"HEADROOM": self.headroom, "ROUNDER": rounder}
            constants["KEEPS_ZERO_SIGN"] = self.keeps_zero_sign
            constants["CROWDED"] = self.dtype == COMPLEX128 and shader.threads > 0
        for dtype in (self.dtype, extra):
            _add_swaps(shader, dtype)
        if self.op is not None:
            words = np.frombuffer(Scalars((_identity(self.op, self.dtype),)).encode(()), np.uint32)
            hidden = [f"(int({word}u) | u_zero)" for word in words]
            constants["IDENTITY"] = scalar_from_words(self.dtype, hidden)
            constants["COMBINE"] = add_op(shader, self.op, (self.dtype,) * 2, self.dtype)
        shader.include("kernels/fold.glsl")
        shader.include("kernels/fold_state.glsl", **names, **constants)
        if self.kind == "squares":
            names |= {name: name + suffix for name in _SQUARES_NAMES}
            alike = names | {"merge": names["merge_alike"]}
            shader.include("kernels/fold_sum.glsl", **alike, **constants)
            constants |= _scaling_constants(self.dtype)
        shader.include(f"kernels/fold_{self.kind}.glsl", **names, **constants)
        shader.include("kernels/fold_lanes.glsl", **names)
        return names

    def uniforms(self, operation: Fold, final: bool) -> Uniforms:
        """Give values to the uniforms that this kind's file declares."""
        if self.kind.endswith("position"):
            return {"u_flip": ints(-(operation.op is MINIMUM))}
        return {"u_final": ints(final)} if self.kind == "product" else {}


def spread_lane(shader: ShaderBuilder, dtype: DType, value: str, lane: str) -> str:
    """Write the GLSL that copies one lane of a packed `value` to every lane."""
    _add_swaps(shader, dtype)
    return f"spread_lane({value}, {lane})"


def _add_swaps(shader: ShaderBuilder, dtype: DType) -> None:
    shader.require(dtype)
    value = value_type(dtype)
    if dtype not in WIDE:
        shader.include("lib/swaps.glsl", V=value, PAIR=False)
        return
    if dtype.kind == "c":
        part, join, first, second = np.finfo(dtype).dtype, value, "x.re", "x.im"
    else:
        whole, join = ("words_of(x)", "double_from_words") if dtype.kind == "f" else ("x", value)
        part, first, second = UINT32, f"{whole}.lo", f"{whole}.hi"
    _add_swaps(shader, part)
    shader.include("lib/swaps.glsl", V=value, PAIR=True, JOIN=join, FIRST=first, SECOND=second)


def _scaling_constants(dtype: DType) -> dict[str, str]:
    scaling = SCALINGS[dtype]
    values = {"SMALL": scaling.small, "SCALE": scaling.scale, "UNSCALE": scaling.unscale}
    return {name: _literal(value, dtype) for name, value in values.items()}


def _literal(value: float, dtype: DType) -> str:
    return f"{value!r}{'LF' if dtype in DOUBLES else ''}"


def place_function(entry: Entry) -> str:
    """Name the GLSL function that turns the lanes' indices into an operand's argument."""
    return {Entry.TEXEL: "texel_of", Entry.RUN: "first_lane"}.get(entry, "I")


def span_uniforms(span: Span, chunk: int, size: int) -> Uniforms:
    """Give values to the uniforms of `fold.glsl`, for a pass with `size` results."""
    return {
        "u_length": divisor_uniform(span.length),
        "u_inner": divisor_uniform(span.inner),
        "u_parts": divisor_uniform(-(-span.length // chunk)),
        "u_chunk": ints(chunk),
        "u_last": ints(size - 1),
    }


def check_indexable(name: str, span: Span) -> None:
    if span.size > MAX_ELEMENTS:  # possible, since a fused operand needs no texture
        raise OutOfMemoryError(
            f"{name} of {span.size:,} elements: a shader indexes {MAX_ELEMENTS:,}"
        )


def first_totals(operation: Fold, source: Source, span: Span) -> Totals:
    """Make the input of the first pass, with each element's position if that is wanted."""
    check_indexable(operation.name, span)
    if not isinstance(operation, Locate):
        return Totals(source)
    positions = own_indices((span.length,))
    return Totals(source, positions.viewed(Layout(tuple(span), (0, 1, 0))))


def _identity(op: Op, dtype: DType) -> np.generic:
    value: float
    if op in (ADD, MULTIPLY):
        value = op is MULTIPLY
    elif dtype.kind == "f":
        value = np.inf if op is MINIMUM else -np.inf
    elif dtype.kind == "b":
        value = op is MINIMUM
    else:
        value = np.iinfo(dtype).max if op is MINIMUM else np.iinfo(dtype).min
    return dtype.type(value)
