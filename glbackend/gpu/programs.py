"""The program cache: compiled shaders by structure, the least recently used going first."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import moderngl

from glbackend.core.errors import ShaderError
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.passes import Program, ints
from glbackend.glsl.shells import Shell, shader, vertex_shader
from glbackend.glsl.user_code import blamed_lines
from glbackend.gpu.callbacks import uninterrupted
from glbackend.gpu.context import Context

MAX_PROGRAMS = 256


class Uniform:
    """A program's uniform, and the value that it is known to hold."""

    __slots__ = ("_gl", "_nbytes", "value")

    def __init__(self, gl: Any) -> None:
        self._gl = gl
        self._nbytes = gl.array_length * gl.element_size  # a compiler may drop an array's end
        self.value: bytes | None = None

    def set(self, value: bytes) -> None:
        if value != self.value:
            self.value = None  # an interrupt must not leave the old value on record
            self._gl.write(value[: self._nbytes])
            self.value = value


class Compiled:
    """A linked shader, and the uniforms that the compiler kept."""

    __slots__ = (
        "gl",
        "image_units",
        "last_used",
        "sampler_units",
        "sampler_values",
        "uniforms",
        "vertex_array",
    )

    def __init__(self, gl: Any, vertex_array: Any, body: ShaderBuilder) -> None:
        self.gl = gl
        self.last_used = 0  # by `ProgramCache.clock`
        self.vertex_array = vertex_array  # None for a compute shader
        self.uniforms = {
            name: Uniform(gl[name]) for name in gl if isinstance(gl[name], moderngl.Uniform)
        }
        # Its inputs are all images or all samplers.
        self.image_units = body.image_units
        samplers = [] if self.image_units else body.interface.input_names
        self.sampler_units = {name: unit for unit, name in enumerate(samplers)}
        self.sampler_values = [
            (self.uniforms[name], ints(unit))
            for name, unit in self.sampler_units.items()
            if name in self.uniforms
        ]

    def release(self) -> None:
        if self.vertex_array is not None:
            self.vertex_array.release()
        self.gl.release()


class ProgramCache:
    def __init__(self, context: Context, compiles: int = 0) -> None:
        self._context = context
        self._compiled: dict[tuple[Program, bool], Compiled] = {}
        self.clock = count(1).__next__
        self.compiles = compiles
        self.generation = object()  # a new one each time that a program is released

    def __len__(self) -> int:
        return len(self._compiled)

    def get_all(self, keys: Sequence[tuple[Program, bool]]) -> list[Compiled]:
        """Each program, as a compute shader or not. None of them is evicted for another."""
        found = [self._get(key) for key in keys]
        for compiled in found:
            compiled.last_used = self.clock()
        while len(self._compiled) > max(MAX_PROGRAMS, len(set(found))):
            self.generation = object()
            oldest, _ = min(self._compiled.items(), key=lambda item: item[1].last_used)
            self._compiled.pop(oldest).release()
        return found

    def forget_uniforms(self) -> None:
        """After a GL error, any write to a uniform may be the call that failed."""
        for compiled in self._compiled.values():
            for uniform in compiled.uniforms.values():
                uniform.value = None

    def release(self) -> None:
        self.generation = object()
        while self._compiled:
            self._compiled.popitem()[1].release()

    def _get(self, key: tuple[Program, bool]) -> Compiled:
        compiled = self._compiled.get(key)
        if compiled is not None:
            return compiled
        compiled = uninterrupted(self._compile, *key)
        try:
            self._context.check("compiling a shader")
        except BaseException:
            compiled.release()
            raise
        self._compiled[key] = compiled
        self.compiles += 1
        return compiled

    def _compile(self, program: Program, compute: bool) -> Compiled:
        gl = self._context.gl
        body = program.body()
        source = shader(body, Shell.COMPUTE if compute else Shell.FRAGMENT)
        try:
            if compute:
                return Compiled(gl.compute_shader(source), None, body)
            linked = gl.program(vertex_shader(Shell.FRAGMENT), source)
        except moderngl.Error as error:
            self._context.check("compiling a shader")  # then the shader is not to blame
            numbered = (f"{at:4} | {line}" for at, line in enumerate(source.splitlines(), 1))
            log = str(error).strip()
            raise ShaderError("\n".join([*blamed_lines(source, log), log, "", *numbered])) from None
        return Compiled(linked, gl.vertex_array(linked, []), body)
