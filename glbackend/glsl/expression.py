"""Writes a fused expression as one GLSL function."""

from collections.abc import Iterator
from enum import Enum
from itertools import chain, repeat

from glbackend.core.dtypes import DType
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.snippets import add_op
from glbackend.glsl.storage import FORMATS
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    OWN_INDEX,
    RESULT,
    SCALAR,
    Expression,
)
from glbackend.ops.record import Op

_SCALAR_FROM_BITS = {"f": "T(intBitsToFloat({}))", "i": "I({})", "u": "U({})", "b": "B({} != 0)"}


class Entry(Enum):
    """How a kernel names the elements that it wants from an operand; the first is the cheapest."""

    TEXEL = "int texel"  # LANES neighbours, from element texel * LANES
    RUN = "int first"  # LANES neighbours, from any element
    LANES = "I index"  # any elements


def add_expression(
    shader: ShaderBuilder, name: str, expression: Expression, entry: Entry, sharers: int = 1
) -> None:
    """Add the function `name`, which takes `entry`'s argument, and declare what it reads.

    An epilogue takes its operation's results as further arguments.
    `sharers` expressions divide the shader's fetch loops between them.
    """
    lanes, loops = shader.lanes, shader.style.fetch_loops // sharers - expression.loops
    gathers = chain(repeat("gather", loops), repeat("gather_each"))
    _declare(shader, name, expression)
    statements = {
        Entry.TEXEL: ["I index = texel * LANES + LANE_OFFSETS;"],
        Entry.RUN: ["I index = first + LANE_OFFSETS;"],
        Entry.LANES: [],
    }[entry]
    statements += _stage_statements(name, expression, lanes == 4 and entry != Entry.LANES)
    for at, (_, dtype, _) in enumerate(expression.instructions):
        value = _value(shader, name, expression, at, entry, gathers)
        statements.append(f"{value_type(dtype)} v{at} = {value};")
    statements.append(f"return v{len(expression.instructions) - 1};")
    results = [
        f"{value_type(x.dtype)} result{x.arguments[0]}"
        for x in expression.instructions
        if x.action == RESULT
    ]
    parameters = ", ".join([entry.value, *sorted(set(results))])
    heading = f"{value_type(expression.dtype)} {name}({parameters}) {{"
    shader.define(name, "\n    ".join([heading, *statements]) + "\n}")


def _dtypes_of(expression: Expression, values: tuple[int, ...]) -> tuple[DType, ...]:
    return tuple(expression.instructions[at].dtype for at in values)


def _declare(shader: ShaderBuilder, name: str, expression: Expression) -> None:
    """Declare what `Source.bind` binds."""
    for at, dtype in enumerate(expression.inputs):
        shader.input(f"{name}_in{at}", dtype)
    if axes := sum(max(stage.rank, 1) for stage in expression.stages):
        shader.include("lib/index.glsl")
        shader.table(f"{name}_axes", axes)
    if scalars := sum(action == SCALAR for action, _, _ in expression.instructions):
        shader.scalars(f"{name}_scalars", scalars)


def _index(stage: int) -> str:
    return "index" if stage == OWN_INDEX else f"index{stage}"


def _stage_statements(name: str, expression: Expression, neighbours: bool) -> list[str]:
    statements = []
    row = 0
    for at, (parent, rank) in enumerate(expression.stages):
        step = "walk_neighbours" if neighbours and parent == OWN_INDEX else "walk_axis"
        walk = f"walk_from({_index(parent)}, {name}_axes({row}))"
        for axis in range(1, rank):
            walk = f"{step}({walk}, {name}_axes({row + axis}))"
        index = f"{walk}.index" if rank else f"I({name}_axes({row}).x)"
        statements.append(f"I {_index(at)} = {index};")
        row += max(rank, 1)
    return statements


def _value(
    shader: ShaderBuilder,
    name: str,
    expression: Expression,
    at: int,
    entry: Entry,
    gathers: Iterator[str],
) -> str:
    action, dtype, arguments = expression.instructions[at]
    if isinstance(action, Op):
        function = add_op(shader, action, _dtypes_of(expression, arguments), dtype)
        return f"{function}({', '.join(f'v{source}' for source in arguments)})"
    if action == RESULT:
        return f"result{arguments[0]}"
    if action == INDEX:
        return _index(arguments[0])
    if action not in (LOAD, GATHER):
        row, lane = divmod(arguments[0], 4)
        return _SCALAR_FROM_BITS[dtype.kind].format(f"{name}_scalars({row}).{'xyzw'[lane]}")
    source, place = arguments
    index = f"v{place}" if action == GATHER else _index(place)
    if shader.lanes == 1:
        reader = "fetch"
    elif action == LOAD and place == OWN_INDEX and entry == Entry.TEXEL:
        reader, index = "fetch", "texel"
    elif action == LOAD and place != OWN_INDEX and expression.stages[place].rank == 0:
        reader, index = "splat", f"{index}.x"
    else:
        reader = next(gathers)
    texture, stored = f"{name}_in{source}", FORMATS[dtype]
    return stored.decode.format(f"{reader}({texture}, {texture}_grid, {index})")
