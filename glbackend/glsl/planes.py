"""The passes between a wide dtype's planes and the host's order, where its words are neighbours."""

from dataclasses import dataclass

from glbackend.core.dtypes import PLANES, DType
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.lowering import Lowered
from glbackend.glsl.passes import Pass, Program, Uniforms
from glbackend.glsl.sources import bind_texture
from glbackend.glsl.storage import FORMATS, Slot, Style, Target

_WORK = 200  # instructions in each lane


@dataclass(frozen=True)
class PlanesProgram(Program):
    stored: DType
    planes: int
    joins: bool
    style: Style

    @property
    def inputs(self) -> list[str]:
        return [f"part{at}" for at in range(self.planes)] if self.joins else ["words"]

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.stored] * (1 if self.joins else self.planes))
        shader.constants(V=value_type(self.stored), PLANES=self.planes)
        for name in self.inputs:
            shader.input(name, self.stored)
        shader.include(f"kernels/planes_{'join' if self.joins else 'split'}.glsl")
        return shader


def lower_planes(target: Target, dtype: DType, size: int, joins: bool) -> Lowered:
    """Make the pass that joins the planes of `size` elements, or that splits their words."""
    stored, count = FORMATS[dtype].stored, PLANES[dtype]
    planes, words = list(target.slot(dtype, size).planes), [target.slot(stored, size * count)]
    given, made = (planes, words) if joins else (words, planes)
    program = PlanesProgram(stored, count, joins, target.plain_style)
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {}
    for name, slot in zip(program.inputs, given, strict=True):
        bind_texture(name, slot, inputs, uniforms)
    work = Pass.bound(target.profile, program, inputs, made, uniforms, _WORK * target.lanes)
    return Lowered([work], given, made)
