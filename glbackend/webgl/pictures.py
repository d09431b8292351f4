"""The passes between a browser's pictures and tensors of their bytes."""

from dataclasses import dataclass

from glbackend.core.driver_profile import WEBGL
from glbackend.core.dtypes import FLOAT32, UINT8, DType
from glbackend.core.layout import Shape
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.passes import Pass, Program, Uniforms, ints
from glbackend.glsl.sources import bind_texture
from glbackend.glsl.storage import Slot, Style
from glbackend.graph.nodes import Node

_WORK = 200  # instructions for one texel, roughly, which the watchdog counts


@dataclass(frozen=True)
class PictureProgram(Program):
    file: str
    reads: DType  # a shader sees a picture's bytes as floats
    writes: DType

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(Style(lanes=4), [self.writes])
        shader.input("picture", self.reads)
        shader.include(self.file)
        return shader


def is_picture(node: Node) -> bool:
    """Tell whether a tensor is uint8 of shape (height, width, 3 or 4), and not empty."""
    return node.dtype == UINT8 and node.shape[2:] in ((3,), (4,)) and node.size > 0


def from_picture(shape: Shape, tensor: Slot) -> Pass:
    return _pass("kernels/picture_in.glsl", _picture(shape), tensor, *shape)


def to_canvas(shape: Shape, tensor: Slot, premultiplied: bool) -> Pass:
    return _pass("kernels/picture_out.glsl", tensor, _picture(shape), *shape, premultiplied)


def _picture(shape: Shape) -> Slot:
    return Slot(FLOAT32, 4, shape[1], shape[0])


def _pass(file: str, source: Slot, result: Slot, *sizes: int) -> Pass:
    inputs: dict[str, Slot] = {}
    uniforms: Uniforms = {"u_picture": ints(*sizes)}
    bind_texture("picture", source, inputs, uniforms)
    program = PictureProgram(file, source.dtype, result.dtype)
    return Pass.bound(WEBGL, program, inputs, [result], uniforms, _WORK)
