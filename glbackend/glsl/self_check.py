"""Lists what the math library assumes of a driver, and tests it all in one shader.

Every backend and every exported module runs it first. It checks only what we rely on. GPUs flush
subnormals, rewrite NaN payloads, divide approximately and fuse a * b + c, and all that passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, nan
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import FLOAT32, Array, DType
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.lowering import Lowered
from glbackend.glsl.passes import Pass, Program, Uniforms, ints
from glbackend.glsl.storage import Style, Target, read_call


class Assumption(NamedTuple):
    """Says that `expression` of `a` and `b` is within `steps` floats of `expected`."""

    fault: str  # what to say of a driver that fails it
    expression: str
    a: Sequence[float]
    b: Sequence[float]
    expected: Sequence[float]  # any NaN matches a NaN
    steps: int = 0


def _bits(*patterns: int) -> list[float]:
    return np.array(patterns, np.uint32).view(FLOAT32).tolist()


_STEP = 2.0**-23  # between the floats just above 1
_LARGEST = (2 - _STEP) * 2.0**127
_SMALLEST = 2.0**-126
_UNUSED = (0, 0, 0, 0)
_PACKED = Style(lanes=4)

# fmt: off
ASSUMPTIONS = (
    Assumption("its float textures do not hold 32 bits", "a",
        (-_LARGEST, _SMALLEST, 1 + _STEP, -0.0), _UNUSED, (-_LARGEST, _SMALLEST, 1 + _STEP, -0.0)),
    Assumption("its float textures lose NaN or infinity", "a",
        (nan, inf, -inf, 1), _UNUSED, (nan, inf, -inf, 1)),
    Assumption("it does not round sums to nearest", "a + b",
        (1, 1 + _STEP, 1, -1), (_STEP / 2, _STEP / 2, 0.75 * _STEP, -0.75 * _STEP),
        (1, 1 + 2 * _STEP, 1 + _STEP, -1 - _STEP)),
    Assumption("it does not round products to nearest", "a * b",
        (1.5, 1.5, 1.75, -1.75), (1 + _STEP, 1 + 3 * _STEP, 1 + _STEP, 1 + _STEP),
        (1.5 + 2 * _STEP, 1.5 + 4 * _STEP, 1.75 + 2 * _STEP, -1.75 - 2 * _STEP)),
    Assumption("its sums lose NaN or infinity", "a + b",
        (nan, inf, -inf, _LARGEST), (1, -inf, 1, _LARGEST), (nan, nan, -inf, inf)),
    Assumption("its products lose NaN, infinity or the sign of zero", "a * b",
        (nan, inf, _LARGEST, -1), (0, 0, -2, 0), (nan, nan, -inf, -0.0)),
    Assumption("it does not make NaN of inf - inf", "opaque(a) - distinct(a)",
        (inf, -inf, nan, 1), _UNUSED, (nan, nan, nan, 0)),
    Assumption("it assumes that results are finite",
        "T(is_nan(opaque(a + b))) + 2.0 * T(is_inf(opaque(a + b)))",
        (inf, nan, _LARGEST, 1), (-inf, 1, _LARGEST, 1), (1, 1, 2, 0)),
    Assumption("it reorders sums that must stay as written", "opaque(a + b) - b",
        (1, 3, 0.5, 5), (2**30, 2**30, 2**23, 1), (0, 0, 0, 5)),
    Assumption("it fuses a product that must be rounded", "opaque(a * a) - b",
        (1 + 2**-12, 4097, 3, 2), (1 + 2**-11, 2**24, 1, 1), (0, 8192, 8, 3)),
    Assumption("it lets a value that was not selected into the result",
        "select(is_finite(a), a, b)",
        (nan, inf, 3, -0.0), (1, 2, nan, inf), (1, 2, 3, -0.0)),
    Assumption("it misreads literals", "select(lt(a, b), T(0.271828182), T(1.1754944e-38)) * a",
        (1, -2, 4, 8), (2, 2, 1, 1), (0.271828182, -2 * 0.271828182, 4 * _SMALLEST, 8 * _SMALLEST)),
    Assumption("it compares floats wrongly", "T(lt(a, b)) + 2.0 * T(eq(a, b))",
        (-0.0, _LARGEST, inf, 1), (0, inf, inf, 1 + _STEP), (2, 1, 2, 1)),
    Assumption("its floor() is wrong", "floor(a)",
        (-0.5, 2**23 - 0.5, 2.0**100, -inf), _UNUSED, (-1, 2**23 - 1, 2.0**100, -inf)),
    Assumption("its ceil() is wrong", "ceil(a)",
        (_SMALLEST, 0.5 - 2**23, -(2.0**100), inf), _UNUSED, (1, 1 - 2**23, -(2.0**100), inf)),
    Assumption("its roundEven() does not give the nearest whole number", "roundEven(a)",
        (1.25, 1.75, -1.25, -125.75), _UNUSED, (1, 2, -1, -126)),
    Assumption("it converts wrongly between floats and integers", "T(I(a)) + T(U(b) >> 8)",
        (-1.75, 2**31 - 128, 2**24 - 1, 0), (0, 0, 255.5, 2**32 - 256),
        (-1, 2**31 - 128, 2**24 - 1, 2**24 - 1)),
    Assumption("it converts large unsigned integers wrongly", "T(floatBitsToUint(a))",
        _bits(0xC0000001, 0xFEFFFFFF, 0x7EFFFFFF, 0x01000001), _UNUSED,
        (0xC0000001, 0xFEFFFFFF, 0x7EFFFFFF, 0x01000001), steps=1),
    Assumption("its integer products do not wrap at 32 bits",
        "intBitsToFloat(floatBitsToInt(a) * floatBitsToInt(b))",
        _bits(0x3F801235, 0xC0490FDB, 0x4B7FFFFF, 0x12345679),
        _bits(0x40490FDB, 0x3EAAAAAB, 0xBF812345, 0x76543211),
        _bits(0x44BDAE57, 0x86C30549, 0x19FEDCBB, 0x94116009)),
    Assumption("it shifts integers wrongly",
        "intBitsToFloat((floatBitsToInt(a) >> I(b)) + I(floatBitsToUint(a) >> 31))",
        _bits(0xC0000005, 0x80800000, 0x7E000003, 0xBF800001), (1, 3, 2, 0),
        _bits(0xE0000003, 0xF0100001, 0x1F800000, 0xBF800002)),
    Assumption("its bit casts change the bits", "scale_or_overflow(a, I(b))",
        (1.25, 1.5, 1 + _STEP, 1), (128, 127, -126, 128),
        (inf, 1.5 * 2.0**127, (1 + _STEP) * _SMALLEST, inf)),
    Assumption("its division is too far off", "rough_divide(a, b)",
        (1, 165, -7, 2.0**48), (3, 15, 2.0**100, 12345677),
        (1 / 3, 11, -7 * 2.0**-100, 2**48 / 12345677), steps=3),
    Assumption("its square root is too far off", "rough_sqrt(a)",
        (2, 3, 49, 1.5 * 2**47), _UNUSED, (2**0.5, 3**0.5, 7, (1.5 * 2**47) ** 0.5), steps=4),
    Assumption("its inverse square root is too far off", "rough_rsqrt(a)",
        (2, 3, 49, 2.0**-100), _UNUSED, (2**-0.5, 3**-0.5, 1 / 7, 2.0**50), steps=3),
    Assumption("it miscompiles our division", "accurate_divide(a, b)",
        (165, 91, -1, 0), (15, 7, 0, 0), (11, 13, -inf, nan)),
)
# fmt: on


@dataclass(frozen=True, eq=False)
class Checks(Program):
    """The program that tests assumptions about one dtype, one in each four elements."""

    dtype: DType
    rows: Sequence[Assumption]
    files: tuple[str, ...]  # that define what the rows call
    style: Style = _PACKED

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def column(self, name: str) -> Array:
        """Gather the field "a", "b" or "expected" of every assumption into a flat array."""
        return np.array([getattr(row, name) for row in self.rows], self.dtype).reshape(-1)

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.dtype])
        shader.constants(V=value_type(self.dtype))
        for path in self.files:
            shader.include(path)
        for name in ("given_a", "given_b"):
            shader.input(name, self.dtype)
            value = read_call("fetch", name, self.dtype, f"{name}_grid", "texel")
            shader.define(f"read_{name}", f"V read_{name}(int texel) {{ return {value}; }}")
        cases = [f"    if (row == {at}) return {x.expression};" for at, x in enumerate(self.rows)]
        shader.define("probe", "\n".join(["V probe(int row, V a, V b) {", *cases, "return a; }"]))
        shader.include("kernels/self_check.glsl")
        return shader

    def lowered(self, target: Target) -> Lowered:
        """Make the pass from the columns a and b to the values that the driver finds."""
        a, b, found = (target.slot(self.dtype, 4 * len(self.rows)) for _ in range(3))
        grid = ints(a.shift, 4 * len(self.rows) // target.lanes - 1)
        uniforms: Uniforms = {"given_a_grid": grid, "given_b_grid": grid}
        program = replace(self, style=target.plain_style)
        launch = Pass.bound(
            target.profile, program, {"given_a": a, "given_b": b}, [found], uniforms, 1
        )
        return Lowered([launch], [a, b], [found])

    def faults(self, found: Array) -> list[str]:
        """List what is wrong with a driver that gave `found`. An export's runtime does the same."""
        expected, bits = self.column("expected"), f"u{self.dtype.itemsize}"
        nearer, farther = np.sort([found.view(bits), expected.view(bits)], axis=0)
        is_close = farther - nearer <= np.repeat([row.steps for row in self.rows], 4)
        right = np.where(np.isnan(expected), np.isnan(found), is_close).reshape(-1, 4)
        return [row.fault for row, lanes in zip(self.rows, right, strict=True) if not lanes.all()]


FLOATS = Checks(FLOAT32, ASSUMPTIONS, ("lib/exponential.glsl", "lib/quotient.glsl"))
