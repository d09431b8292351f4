"""The two kinds of shader in a transform: a radix's pass, and one that rearranges lines."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from glbackend.core.dtypes import COMPLEX64, COMPLEX128, DOUBLES, FLOAT32, FLOAT64, DType
from glbackend.glsl.builder import ShaderBuilder, part_type, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.fourier import butterflies
from glbackend.glsl.fourier.plan import Lanes, Radix, RadixForm
from glbackend.glsl.passes import Program
from glbackend.glsl.storage import Style
from glbackend.kernels.expression import Expression, stored_operand

THREADS = 64

# The functions of shaders/kernels/fourier_lines.glsl.
Step: TypeAlias = Literal[
    "copied",
    "half_spectrum",
    "whole_spectrum",
    "paired",
    "unpaired",
    "split_spectrum",
    "merged_spectrum",
    "chirped",
    "chirp_filter",
    "filtered",
]


@dataclass(frozen=True)
class RadixProgram(Program):
    radix: Radix  # its size is 0 in a loop, which takes it as a uniform
    source: DType
    in_pairs: bool  # each two neighbouring reals of the source are one complex number
    result: DType
    style: Style

    def body(self) -> ShaderBuilder:
        size, lanes, form = self.radix
        threads = THREADS if form == RadixForm.BUTTERFLY else 0
        shader = _builder(self.style, self.source, self.result, threads)
        shader.constants(
            RUNS=lanes == Lanes.RUNS,
            ROWS=lanes == Lanes.ROWS,
            LOOP=form == RadixForm.LOOP,
            IN_PAIRS=self.in_pairs,
            RADIX=size or "u_radix",
        )
        entry = Entry.LANES if lanes == Lanes.ANY else Entry.TEXEL
        add_expression(shader, "x", stored_operand(self.source, ()).expression, entry)
        shader.add_swizzles(FLOAT64 if self.result in DOUBLES else FLOAT32)
        shader.include("kernels/fourier_terms.glsl")
        if form == RadixForm.BUTTERFLY:
            shader.include("kernels/fourier_store.glsl")
            shader.define("combined", butterflies.every_result(size, self.result in DOUBLES))
            shader.include("kernels/fourier_butterfly.glsl")
            return shader
        if form == RadixForm.LOOP:
            shader.include("kernels/fourier_loop.glsl")
        else:
            shader.define("combined", butterflies.one_result(size))
        shader.include("kernels/fourier_texel.glsl")
        return shader


@dataclass(frozen=True)
class LinesProgram(Program):
    step: Step
    source: Expression | None
    result: DType
    style: Style

    def body(self) -> ShaderBuilder:
        source = self.result if self.source is None else self.source.dtype
        shader = _builder(self.style, source, self.result)
        shader.constants(STEP=self.step)
        if self.source is not None:
            add_expression(shader, "x", self.source, Entry.LANES, sharers=2)
        if self.step == "filtered":
            spectrum = stored_operand(self.result, ()).expression
            add_expression(shader, "spectrum", spectrum, Entry.LANES, sharers=2)
        shader.include("kernels/fourier_lines.glsl")
        return shader


def _builder(style: Style, source: DType, result: DType, threads: int = 0) -> ShaderBuilder:
    working = COMPLEX128 if result in DOUBLES else COMPLEX64
    shader = ShaderBuilder(style, [result], threads)
    shader.require(working)
    shader.constants(
        Z=value_type(working),
        PART=part_type(working),
        SOURCE_TYPE=value_type(source),
        IN_DOUBLES=result in DOUBLES,
        REAL_RESULT=result.kind == "f",
    )
    shader.include("kernels/fourier_numbers.glsl")
    return shader
