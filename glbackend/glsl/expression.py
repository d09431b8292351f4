"""Writes a fused expression as one GLSL function."""

from collections.abc import Iterator
from enum import Enum
from itertools import chain, repeat

from glbackend.core.dtypes import DType
from glbackend.glsl.snippets import snippet, snippet_name, value_type
from glbackend.glsl.storage import FORMATS
from glbackend.kernels.expression import (
    GATHER,
    INDEX,
    LOAD,
    MAX_LOOPS,
    OWN_INDEX,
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


def expression_snippets(expression: Expression, lanes: int) -> tuple[str, ...]:
    """The snippets that `expression_function` calls."""
    return tuple(
        snippet(action, _dtypes_of(expression, arguments), dtype, lanes)
        for action, dtype, arguments in expression.instructions
        if isinstance(action, Op)
    )


def expression_function(
    name: str, expression: Expression, lanes: int, entry: Entry, max_loops: int = MAX_LOOPS
) -> str:
    """The function `name`, which takes `entry`'s argument, and the uniforms that it reads.

    Its strided reads are loops, which save fetches, as far as its ops leave any of `max_loops`.
    """
    gathers = chain(repeat("gather", max_loops - expression.loops), repeat("gather_each"))
    statements = {
        Entry.TEXEL: ["I index = texel * LANES + LANE_OFFSETS;"],
        Entry.RUN: ["I index = first + LANE_OFFSETS;"],
        Entry.LANES: [],
    }[entry]
    statements += _stage_statements(name, expression, lanes == 4 and entry != Entry.LANES)
    for at, (_, dtype, _) in enumerate(expression.instructions):
        value = _value(name, expression, at, lanes, entry, gathers)
        statements.append(f"{value_type(dtype, lanes)} v{at} = {value};")
    statements.append(f"return v{len(expression.instructions) - 1};")
    return "\n".join(
        [
            *_declarations(name, expression),
            f"{value_type(expression.dtype, lanes)} {name}({entry.value}) {{",
            *(f"    {statement}" for statement in statements),
            "}",
        ]
    )


def expression_inputs(name: str, expression: Expression) -> tuple[tuple[str, DType], ...]:
    """The samplers that `expression_function` declares."""
    return tuple((f"{name}_in{at}", dtype) for at, dtype in enumerate(expression.inputs))


def sampler_declaration(name: str, dtype: DType) -> str:
    """Declares a texture and its grid, as `shaders/lib/texture.glsl` reads them."""
    return f"uniform {FORMATS[dtype].prefix}sampler2D {name};\nuniform ivec2 {name}_grid;"


def _dtypes_of(expression: Expression, values: tuple[int, ...]) -> tuple[DType, ...]:
    return tuple(expression.instructions[at].dtype for at in values)


def _declarations(name: str, expression: Expression) -> list[str]:
    lines = [sampler_declaration(*sampler) for sampler in expression_inputs(name, expression)]
    if axes := sum(max(stage.rank, 1) for stage in expression.stages):
        lines.append(f"uniform ivec4 {name}_axes[{axes}];")
    if scalars := sum(action == SCALAR for action, _, _ in expression.instructions):
        lines.append(f"uniform ivec4 {name}_scalars[{(scalars + 3) // 4}];")
    return lines


def _index(stage: int) -> str:
    return "index" if stage == OWN_INDEX else f"index{stage}"


def _stage_statements(name: str, expression: Expression, neighbours: bool) -> list[str]:
    statements = []
    row = 0
    for at, (parent, rank) in enumerate(expression.stages):
        step = "walk_neighbours" if neighbours and parent == OWN_INDEX else "walk_axis"
        walk = f"walk_from({_index(parent)}, {name}_axes[{row}])"
        for axis in range(1, rank):
            walk = f"{step}({walk}, {name}_axes[{row + axis}])"
        index = f"{walk}.index" if rank else f"I({name}_axes[{row}].x)"
        statements.append(f"I {_index(at)} = {index};")
        row += max(rank, 1)
    return statements


def _value(
    name: str, expression: Expression, at: int, lanes: int, entry: Entry, gathers: Iterator[str]
) -> str:
    action, dtype, arguments = expression.instructions[at]
    if isinstance(action, Op):
        function = snippet_name(action, _dtypes_of(expression, arguments), dtype)
        return f"{function}({', '.join(f'v{source}' for source in arguments)})"
    if action == INDEX:
        return _index(arguments[0])
    if action not in (LOAD, GATHER):
        row, lane = divmod(arguments[0], 4)
        return _SCALAR_FROM_BITS[dtype.kind].format(f"{name}_scalars[{row}].{'xyzw'[lane]}")
    source, place = arguments
    index = f"v{place}" if action == GATHER else _index(place)
    if lanes == 1:
        reader = "fetch"
    elif action == LOAD and place == OWN_INDEX and entry == Entry.TEXEL:
        reader, index = "fetch", "texel"
    elif action == LOAD and place != OWN_INDEX and expression.stages[place].rank == 0:
        reader, index = "splat", f"{index}.x"
    else:
        reader = next(gathers)
    texture, stored = f"{name}_in{source}", FORMATS[dtype]
    return stored.decode.format(f"{reader}_{stored.kind}({texture}, {texture}_grid, {index})")
