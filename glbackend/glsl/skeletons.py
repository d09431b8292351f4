"""Builds a pass from files of `shaders/kernels/`, and the operands that they call by name."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glbackend.core.dtypes import INT32, DType
from glbackend.core.layout import Shape
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.epilogue import take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.sources import Source, bind_texture
from glbackend.glsl.storage import Slot, Style, Target, count_textures
from glbackend.kernels.expression import INDEX, OWN_INDEX, SCALAR, Expression, Instruction, Operand

_OWN_WORK = 100  # instructions in each lane that every skeleton is assumed to take
_OWN_INDICES = Expression((), (), (Instruction(INDEX, INT32, (OWN_INDEX,)),))


def own_indices(shape: Shape) -> Source:
    """Make the source whose elements are their own flat indices."""
    return Source(Operand(_OWN_INDICES, shape, (), (), ()), ())


def constant(value: np.generic, shape: Shape) -> Source:
    """Make the source whose elements are all `value`."""
    expression = Expression((), (), (Instruction(SCALAR, value.dtype, (0,)),))
    return Source(Operand(expression, shape, (), (), (value,)), ())


def holds_tallies(target: Target, size: int) -> bool:
    """Tell whether one texture holds `size` ints that workgroups add to atomically."""
    return size <= target._replace(lanes=1).capacity


def stored(schedule: Schedule, source: Source) -> Source:
    """Store `source` in a texture, unless it already reads one as it is."""
    operand = source.operand
    if operand.as_view() is not None and not operand.maps:
        return source
    return Source.of(schedule.store(source), operand.shape)


class _Function(NamedTuple):
    """An operand, as the GLSL function that a skeleton's files call."""

    name: str
    expression: Expression
    entry: Entry
    aligned: bool = False  # it is given lanes' indices, but they are always those of one texel
    sharers: int = 0  # its fetch loops are the shader's over this; 0 for the number of operands

    def add_to(self, shader: ShaderBuilder, operands: int) -> None:
        entry = Entry.TEXEL if self.aligned else self.entry
        add_expression(shader, self.name, self.expression, entry, self.sharers or operands)
        if self.aligned:
            signature = f"{value_type(self.expression.dtype)} {self.name}(ivec4 index)"
            shader.define(self.name, f"{signature} {{ return {self.name}(index.x >> 2); }}")


@dataclass(frozen=True)
class SkeletonProgram(Program):
    """The structure that a `Skeleton` has gathered."""

    files: tuple[str, ...]
    functions: tuple[_Function, ...]
    dtype: DType  # V in the files
    outputs: tuple[DType, ...]
    constants: tuple[tuple[str, int | str], ...]
    style: Style
    threads: int
    tallies: bool
    preparations: tuple[tuple[Callable[..., object], tuple[Hashable, ...]], ...]

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, self.outputs, self.threads)
        shader.tallies = self.tallies
        shader.require(self.dtype)
        # These come first, since a template among them may define V for itself and undefine it.
        for function, arguments in self.preparations:
            function(shader, *arguments)
        shader.constants(V=value_type(self.dtype), **dict(self.constants))
        shader.add_lanes(INT32)
        for operand in self.functions:
            operand.add_to(shader, len(self.functions))
        for name in self.files:
            shader.include(f"kernels/{name}.glsl")
        return shader


class Skeleton:
    """Builds one pass from `files` of `shaders/kernels/`, in which V is the type of `dtype`.

    Add the operands and uniforms that the files name, and then call one of the `finish` methods.
    `constants` become macros, and are part of the program's key, so none may be a size.
    """

    def __init__(
        self, schedule: Schedule, dtype: DType, *files: str, **constants: int | str
    ) -> None:
        self.uniforms: Uniforms = {}
        self.style = schedule.target.plain_style
        self._schedule = schedule
        self._dtype = self._output_dtype = dtype
        self._files = files
        self._constants = tuple(constants.items())
        self._inputs: dict[str, Slot] = {}
        self._functions: list[_Function] = []
        self._preparations: list[tuple[Callable[..., object], tuple[Hashable, ...]]] = []
        self._rereads = False
        self._work = _OWN_WORK

    def integers(self, **values: int) -> None:
        """Set `uniform int` lines."""
        self.uniforms |= {name: ints(value) for name, value in values.items()}

    def divisors(self, **sizes: int) -> None:
        """Set `uniform ivec4` lines by which `divided` or `take_remainder` divides."""
        self.uniforms |= {name: divisor_uniform(size) for name, size in sizes.items()}

    def table(self, name: str, rows: Sequence[bytes]) -> None:
        """Set a uniform of ivec4s, which the files read as `name(row)`."""
        self.prepare(ShaderBuilder.table, name, len(rows))
        self.uniforms[name] = b"".join(rows)

    def prepare(self, function: Callable[..., object], *arguments: Hashable) -> None:
        """Have `function(shader, *arguments)` add GLSL that the files need, such as an op.

        Both are part of the program's key, so the function must not be a lambda or a closure.
        """
        self._preparations.append((function, arguments))

    def loop_long(self) -> None:
        """Keep reads from being loops, which would count towards a driver's cap with its own."""
        self.style = self.style._replace(fetch_loops=0)

    def reread(self) -> None:
        """Use the driver's fastest kind of read, because each texel is read several times."""
        self._rereads = True

    def spend(self, instructions: int) -> None:
        """Count work other than reads, for each lane of an invocation or of a whole workgroup."""
        self._work += instructions

    def read(
        self,
        name: str,
        source: Source,
        entry: Entry = Entry.TEXEL,
        times: int = 1,
        sharers: int = 0,
    ) -> None:
        """Add an operand, which an invocation reads about so many `times`.

        The operands share the shader's fetch loops equally, unless `sharers` gives another divisor.
        """
        self._add(_Function(name, source.operand.expression, entry, False, sharers), source, times)

    def read_by_index(self, name: str, source: Source, edges: Iterable[int]) -> None:
        """Add an operand read at computed indices, in runs that are multiples of `edges`."""
        packed = self._schedule.target.lanes == 4
        aligned = packed and bool(source.slots) and all(edge % 4 == 0 for edge in edges)
        self._add(_Function(name, source.operand.expression, Entry.LANES, aligned), source, 1)

    def texture(self, name: str, slot: Slot) -> None:
        """Add an input that the files fetch from themselves, as `name` with `name_grid`."""
        self.prepare(ShaderBuilder.input, name, slot.dtype)
        bind_texture(name, slot, self._inputs, self.uniforms)

    def add_epilogue(self, dtype: DType, sharers: int = 0) -> None:
        """Add the kernel's epilogue on results of `dtype`, after all the other operands."""
        epilogue = take_epilogue(self._schedule, dtype, count_textures(self._inputs.values()))
        self.read("epilogue", epilogue, sharers=sharers)
        self._output_dtype = epilogue.operand.dtype

    def finish(
        self, size: int, dtypes: Sequence[DType] = (), threads: int = 0, groups: int = 0
    ) -> list[Slot]:
        """Add the pass, and return its outputs: by default one, of its own or epilogue's dtype."""
        slot = self._schedule.target.slot
        outputs = [slot(dtype, size) for dtype in dtypes or (self._output_dtype,)]
        return self.finish_into(outputs, threads, groups)

    def finish_tallies(self, size: int, threads: int, groups: int) -> Source:
        """Add the pass, whose workgroups add to `size` ints that start at zero.

        Atomics need a texture with one int a texel. A reader finds it in the first lane.
        """
        zeros = Schedule(self._schedule.target._replace(lanes=1))
        tallies = zeros.store(constant(np.int32(0), (size,)))
        self.finish_into([tallies], threads, groups, tallies=True)
        passes = self._schedule.passes
        passes[-1] = passes[-1]._replace(clearing=zeros.passes[0])
        return Source.of(tallies, (size,))

    def finish_into(
        self, outputs: list[Slot], threads: int = 0, groups: int = 0, tallies: bool = False
    ) -> list[Slot]:
        """Add the pass with these outputs. Those of workgroups may differ in size."""
        target, style = self._schedule.target, self.style
        if self._rereads:
            style = style._replace(reads=target.style_for(self._inputs, outputs).reads)
        program = SkeletonProgram(
            self._files,
            tuple(self._functions),
            self._dtype,
            tuple(slot.dtype for slot in outputs),
            self._constants,
            style,
            threads,
            tallies,
            tuple(self._preparations),
        )
        work = self._work * target.lanes
        self._schedule.add(program, self._inputs, outputs, self.uniforms, work, groups)
        return outputs

    def _add(self, function: _Function, source: Source, times: int) -> None:
        self._functions.append(function)
        self._work += source.work * times if times else 0
        source.bind(function.name, self._inputs, self.uniforms)
