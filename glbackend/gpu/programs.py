"""The program cache: compiled shaders by structure, the least recently used going first."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import moderngl

from glbackend.core.errors import ShaderError
from glbackend.glsl.passes import Program
from glbackend.glsl.shells import Shell, shader, vertex_shader
from glbackend.glsl.user_code import blamed_lines
from glbackend.gpu.callbacks import uninterrupted
from glbackend.gpu.context import Context

MAX_PROGRAMS = 256


class Compiled:
    """A linked shader, and the uniforms that the compiler kept."""

    __slots__ = ("gl", "image_units", "samplers", "uniforms", "values", "vertex_array")

    def __init__(self, gl: Any, vertex_array: Any, image_units: dict[str, int]) -> None:
        self.gl = gl
        self.image_units = image_units  # of its inputs, if it reads them as images
        self.vertex_array = vertex_array  # None for a compute shader
        self.uniforms = {name: gl[name] for name in gl if isinstance(gl[name], moderngl.Uniform)}
        self.samplers: dict[str, int] = {}  # texture units, given out at first use
        self.values: dict[str, bytes] = {}

    def unit(self, sampler: str) -> int:
        if sampler not in self.samplers:
            if sampler in self.uniforms:
                self.uniforms[sampler].value = len(self.samplers)
            self.samplers[sampler] = len(self.samplers)
        return self.samplers[sampler]

    def set_uniforms(self, values: Mapping[str, bytes]) -> None:
        for name, value in values.items():
            if self.values.get(name) != value and name in self.uniforms:
                uniform = self.uniforms[name]
                self.values.pop(name, None)  # an interrupt must not leave the old value on record
                # A compiler may drop the unused end of an array.
                uniform.write(value[: uniform.array_length * uniform.element_size])
                self.values[name] = value

    def release(self) -> None:
        if self.vertex_array is not None:
            self.vertex_array.release()
        self.gl.release()


class ProgramCache:
    def __init__(self, context: Context, compiles: int = 0) -> None:
        self._context = context
        self._compiled: OrderedDict[tuple[Program, bool], Compiled] = OrderedDict()
        self.compiles = compiles

    def __len__(self) -> int:
        return len(self._compiled)

    def get(self, program: Program, compute: bool) -> Compiled:
        key = (program, compute)
        compiled = self._compiled.get(key)
        if compiled is not None:
            self._compiled.move_to_end(key)
            return compiled
        compiled = uninterrupted(self._compile, program, compute)
        try:
            self._context.check("compiling a shader")
        except BaseException:
            compiled.release()
            raise
        self._compiled[key] = compiled
        self.compiles += 1
        if len(self._compiled) > MAX_PROGRAMS:
            self._compiled.popitem(last=False)[1].release()
        return compiled

    def forget_uniforms(self) -> None:
        """After a GL error, any write to a uniform may be the call that failed."""
        for compiled in self._compiled.values():
            compiled.values.clear()
            compiled.samplers.clear()

    def release(self) -> None:
        while self._compiled:
            self._compiled.popitem()[1].release()

    def _compile(self, program: Program, compute: bool) -> Compiled:
        gl = self._context.gl
        body = program.body()
        source = shader(body, Shell.COMPUTE if compute else Shell.FRAGMENT)
        try:
            if compute:
                return Compiled(gl.compute_shader(source), None, body.image_units)
            linked = gl.program(vertex_shader(Shell.FRAGMENT), source)
        except moderngl.Error as error:
            self._context.check("compiling a shader")  # then the shader is not to blame
            numbered = (f"{at:4} | {line}" for at, line in enumerate(source.splitlines(), 1))
            log = str(error).strip()
            raise ShaderError("\n".join([*blamed_lines(source, log), log, "", *numbered])) from None
        return Compiled(linked, gl.vertex_array(linked, []), body.image_units)
