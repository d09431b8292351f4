"""Caches compiled shaders by their structure."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import TypeAlias

from glbackend.core.errors import ShaderError
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.passes import Program, ints
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.user_code import blamed_lines
from glbackend.gpu import linking
from glbackend.gpu.context import Context

MAX_PROGRAMS = 256

Key: TypeAlias = tuple[Program, bool]  # a program, and whether it is a compute shader


class CachedUniform:
    """A program's uniform, which remembers its value so that a repeated write can be skipped."""

    __slots__ = ("_element_size", "_write", "value")

    def __init__(self, write: Callable[[int, bytes], None], element_size: int) -> None:
        self._write = write
        self._element_size = element_size
        self.value: bytes | None = None

    def set(self, value: bytes) -> None:
        """Write `value` if it differs. The uniform's program must be in use.

        GL ignores the end of an array if the compiler has dropped it.
        """
        if value != self.value:
            self.value = None  # an interrupt must not leave the old value on record
            self._write(len(value) // self._element_size, value)
            self.value = value


class Compiled:
    """A linked shader, and the uniforms that the compiler kept."""

    __slots__ = (
        "_name",
        "_raw",
        "image_units",
        "is_compute",
        "last_used",
        "reads_output",
        "sampler_units",
        "sampler_values",
        "uniforms",
    )

    def __init__(self, context: Context, name: int, body: ShaderBuilder, is_compute: bool) -> None:
        self._raw = context.raw
        self._name = name
        self.is_compute = is_compute
        self.reads_output = body.tallies  # an atomic on a write-only image is undefined
        self.last_used = 0  # by `ProgramCache.clock`
        self.uniforms: dict[str, CachedUniform] = {}
        # Its inputs are all images or all samplers.
        self.image_units = body.image_units
        samplers = [] if self.image_units else body.interface.input_names
        self.sampler_units = {name: unit for unit, name in enumerate(samplers)}
        self.sampler_values = [
            (uniform, ints(unit))
            for name, unit in self.sampler_units.items()
            if (uniform := self.uniform(name))
        ]

    def use(self) -> None:
        self._raw.UseProgram(self._name)

    def uniform(self, name: str) -> CachedUniform | None:
        """Look up a sampler or an array of ivec4s. Return None if the compiler dropped it."""
        if name not in self.uniforms:
            raw = self._raw
            location = raw.GetUniformLocation(self._name, name.encode())
            if location < 0:
                return None
            write, size = (
                (raw.Uniform1iv, 4) if name in self.sampler_units else (raw.Uniform4iv, 16)
            )
            self.uniforms[name] = CachedUniform(partial(write, location), size)
        return self.uniforms[name]

    def release(self) -> None:
        self._raw.DeleteProgram(self._name)


class ProgramCache:
    """One context's programs. Past `MAX_PROGRAMS`, the least recently used are released."""

    def __init__(self, context: Context, compiles: int = 0) -> None:
        self._context = context
        self._compiled: dict[Key, Compiled] = {}
        self.clock = count(1).__next__
        self.compiles = compiles
        self.generation = object()  # a new one each time that a program is released

    def __len__(self) -> int:
        return len(self._compiled)

    def missing(self, keys: Sequence[Key]) -> list[Key]:
        """List the distinct programs among `keys` that have yet to be compiled."""
        return list(dict.fromkeys([key for key in keys if key not in self._compiled]))

    def get_all(self, keys: Sequence[Key]) -> list[Compiled]:
        """Find or compile each program. None of them is evicted for another."""
        found = [self._compiled.get(key) for key in keys]
        if None in found:
            self._compile(self.missing(keys))
        programs = [x or self._compiled[key] for x, key in zip(found, keys, strict=True)]
        for compiled in programs:
            compiled.last_used = self.clock()
        while len(self._compiled) > max(MAX_PROGRAMS, len(set(programs))):
            self.generation = object()
            oldest, _ = min(self._compiled.items(), key=lambda item: item[1].last_used)
            self._compiled.pop(oldest).release()
        return programs

    def forget_uniforms(self) -> None:
        """Forget the uniforms' values, since after a GL error any write may have failed."""
        for compiled in self._compiled.values():
            for uniform in compiled.uniforms.values():
                uniform.value = None

    def release(self) -> None:
        self.generation = object()
        while self._compiled:
            self._compiled.popitem()[1].release()

    def _text(self, body: ShaderBuilder, compute: bool) -> str:
        if not compute:
            return shader(body, Shell.FRAGMENT)
        # On a processor, Zink compiles a shader for each value of the uniforms that bound its
        # loops. After a change of program, Mesa 22 can dispatch the one for other values.
        is_zink = self._context.renderer.startswith("zink") and "llvmpipe" in self._context.renderer
        body.hides_uniforms = is_zink
        return shader(body, Shell.COMPUTE)

    def _compile(self, keys: list[Key]) -> None:
        """Compile programs, keep those that succeed, and raise the first failure's error."""
        context, bodies = self._context, [program.body() for program, _ in keys]
        links = [
            linking.Link(self._text(body, compute), compute)
            for body, (_, compute) in zip(bodies, keys, strict=True)
        ]
        try:
            linking.link_all(context, links)
            context.check("compiling a shader")  # then no shader is to blame
            for key, body, link in zip(keys, bodies, links, strict=True):
                if link.log is None:
                    compiled = Compiled(context, link.program, body, link.is_compute)
                    link.program, self._compiled[key] = 0, compiled
                    self.compiles += 1
        finally:
            if context.is_current():
                for link in links:
                    link.release(context.raw)
        for link in links:
            if link.log is not None:
                context.check_for_reset()
                raise _shader_error(link.source, link.log)


def _shader_error(source: str, log: str) -> ShaderError:
    numbered = (f"{at:4} | {line}" for at, line in enumerate(source.splitlines(), 1))
    return ShaderError("\n".join([*blamed_lines(source, log), log, "", *numbered]))
