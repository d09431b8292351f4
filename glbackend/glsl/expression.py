"""Writes a fused expression as one GLSL function."""

from collections.abc import Iterable
from enum import Enum
from itertools import accumulate

from glbackend.core.dtypes import PLANES, WIDE, DType
from glbackend.glsl.addressing import (
    LaneOrder,
    first_rows,
    index_name,
    keeps_neighbours,
    repeats_elements,
    stage_statements,
)
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.snippets import add_op
from glbackend.glsl.storage import FORMATS, read_call
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    OWN_INDEX,
    RESULT,
    SCALAR,
    SELECT,
    Expression,
    Instruction,
)
from glbackend.kernels.index_maps import Stage
from glbackend.ops.internal import WHOLE_TEXELS
from glbackend.ops.record import Op

_FROM_BITS = {"f": "T(intBitsToFloat({}))", "i": "I({})", "u": "U({})", "b": "B({} != 0)"}


def scalar_from_words(dtype: DType, words: Iterable[str]) -> str:
    """Write the GLSL for one scalar in every lane, from the ints that hold its bits."""
    if dtype not in WIDE:
        return _FROM_BITS[dtype.kind].format(*words)
    stored = FORMATS[dtype]
    return stored.decode.format(*map(_FROM_BITS[stored.stored.kind].format, words))


class Entry(Enum):
    """The argument by which a kernel asks an operand for elements. The first is the cheapest."""

    POSITION = "ivec2 position"  # the output's texel; inputs read in order have the output's width
    TEXEL = "int texel"  # LANES neighbours, from element texel * LANES
    RUN = "int first"  # LANES neighbours, from any element
    LANES = "I index"  # any elements


_LANES = {Entry.RUN: LaneOrder.RUN, Entry.LANES: LaneOrder.ANY}
_OWN_INDICES = {
    Entry.POSITION: ["I index = texel_at(position) * LANES + LANE_OFFSETS;"],
    Entry.TEXEL: ["I index = texel * LANES + LANE_OFFSETS;"],
    Entry.RUN: ["I index = first + LANE_OFFSETS;"],
    Entry.LANES: [],
}


def add_expression(
    shader: ShaderBuilder,
    name: str,
    expression: Expression,
    entry: Entry,
    sharers: int = 1,
    fetch_loops: bool = True,
) -> None:
    """Add the function `name`, which takes `entry`'s argument, and declare what it reads.

    Its further parameters are the kernel's `earlier_results` that it reads, and then an `out` for
    each result but the first. `sharers` expressions divide the shader's fetch loops between them.
    """
    _declare(shader, name, expression)
    loops = shader.style.fetch_loops // sharers - expression.loops if fetch_loops else 0
    function = _ValueWriter(shader, name, expression, entry, loops)
    lanes = _LANES.get(entry, LaneOrder.TEXEL) if shader.lanes == 4 else LaneOrder.ANY
    statements = _OWN_INDICES[entry].copy()
    statements += stage_statements(f"{name}_axes", expression.stages, lanes)
    for at, instruction in enumerate(expression.instructions):
        statements.append(f"{value_type(instruction.dtype)} v{at} = {function.value(instruction)};")
    parameters = [entry.value]
    parameters += [f"{value_type(x)} result{at}" for at, x in expression.earlier_results.items()]
    first, *others = [at % len(expression.instructions) for at in expression.results]
    for number, at in enumerate(others, 1):
        parameters.append(f"out {value_type(expression.dtypes[number])} y{number}")
        statements.append(f"y{number} = v{at};")
    heading = f"{value_type(expression.dtype)} {name}({', '.join(parameters)}) {{"
    shader.define(name, "\n    ".join([heading, *statements, f"return v{first};"]) + "\n}")


def _declare(shader: ShaderBuilder, name: str, expression: Expression) -> None:
    """Declare what `Source.bind` binds."""
    for at, dtype in enumerate(expression.inputs):
        shader.input(f"{name}_in{at}", dtype)
    if expression.stages:
        shader.include("lib/regions.glsl")
        shader.table(f"{name}_axes", first_rows(expression.stages)[-1])
    for instruction in expression.instructions:
        shader.require(instruction.dtype)
    if words := _first_words(expression)[-1]:
        shader.scalars(f"{name}_scalars", words)


def _first_words(expression: Expression) -> list[int]:
    """List where each scalar starts in the uniform's words, and then their total count."""
    scalars = sorted((x.arguments, x.dtype) for x in expression.instructions if x.action == SCALAR)
    return list(accumulate((PLANES[dtype] for _, dtype in scalars), initial=0))


class _ValueWriter:
    """Writes the GLSL for the value of each instruction of an expression."""

    def __init__(
        self, shader: ShaderBuilder, name: str, expression: Expression, entry: Entry, loops: int
    ) -> None:
        self._shader = shader
        self._name = name
        self._expression = expression
        self._entry = entry
        self._loops_left = loops
        self._first_words = _first_words(expression)

    def value(self, instruction: Instruction) -> str:
        action, dtype, arguments = instruction
        if isinstance(action, Op):
            if action.of_texel is not None and self._is_texel_index(arguments[0]):
                action = action.of_texel
            dtypes = tuple(self._expression.instructions[at].dtype for at in arguments)
            function = add_op(self._shader, action, dtypes, dtype)
            return f"{function}({', '.join(f'v{source}' for source in arguments)})"
        if action == RESULT:
            # Hidden as an op's result is, or the compiler could rewrite arithmetic across the two.
            return ("opaque(result{})" if dtype.kind in "fc" else "result{}").format(arguments[0])
        if action == INDEX:
            return index_name(arguments[0])
        if action == SELECT:
            return "select(inside{}, v{}, v{})".format(*arguments)
        if action == SCALAR:
            words = range(*self._first_words[arguments[0] : arguments[0] + 2])
            return scalar_from_words(
                dtype, [f"{self._name}_scalars({at // 4}).{'xyzw'[at % 4]}" for at in words]
            )
        source, place = arguments
        texture, planes = f"{self._name}_in{source}", PLANES[dtype]
        if action == LOAD and place == OWN_INDEX and self._entry == Entry.POSITION:
            return read_call("fetch_at", texture, dtype, "position")
        if action == GATHER and self._expression.instructions[place].action is WHOLE_TEXELS:
            texel = f"first_lane(v{place}) / LANES"
            return read_call("fetch", texture, dtype, f"{texture}_grid", texel)
        reader, where = (
            self._gather(f"v{place}", planes) if action == GATHER else self._load(place, planes)
        )
        return read_call(reader, texture, dtype, f"{texture}_grid", where)

    def _is_texel_index(self, at: int) -> bool:
        action, _, arguments = self._expression.instructions[at]
        by_texel = self._shader.lanes == 4 and self._entry in (Entry.POSITION, Entry.TEXEL)
        return by_texel and (action, arguments) == (INDEX, (OWN_INDEX,))

    def _load(self, stage: int, planes: int) -> tuple[str, str]:
        """Choose the function of `lib/reads.glsl` that reads at `stage`, and its arguments."""
        stages, index = self._expression.stages, index_name(stage)
        if self._shader.lanes == 1:
            return "fetch", index
        if stage == OWN_INDEX and self._entry == Entry.TEXEL:
            return "fetch", "texel"
        if stage != OWN_INDEX and (stages[stage].kind, stages[stage].rank) == ("view", 0):
            return "splat", f"{index}.x"
        branches = not self._shader.style.fetch_loops  # llvmpipe would run both sides of one
        has_loop = self._loops_left > 0 and planes == 1
        if self._entry != Entry.LANES and keeps_neighbours(stages, stage) and not has_loop:
            return "neighbours_or_texel" if branches else "neighbours", f"{index}.x"
        if not branches or (stage != OWN_INDEX and _scatters(stages, stage)):
            return self._gather(index, planes)
        reader, test = "gather_or_texel", "is_one_texel"
        if repeats_elements(stages, stage):
            reader, test = "gather_or_splat", "is_one_element"
        if self._entry in (Entry.POSITION, Entry.TEXEL):  # the host knows the answer
            return reader, f"{index}, {self._name}_axes({first_rows(stages)[stage]}).w != 0"
        return reader, f"{index}, {test}({index})"

    def _gather(self, index: str, planes: int) -> tuple[str, str]:
        """Choose a read of arbitrary indices: a loop while the budget lasts, or four fetches."""
        if self._shader.lanes == 1:
            return "fetch", index
        self._loops_left -= planes
        return "gather" if self._loops_left >= 0 else "gather_each", index


def _scatters(stages: tuple[Stage, ...], stage: int) -> bool:
    """Tell whether `stage` sends neighbours far apart, as a transpose does."""
    return stages[stage].kind == "view" and not repeats_elements(stages, stage)
