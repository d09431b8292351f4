"""Turns an op's record and GLSL into a function for given dtypes, NaN guard included."""

from glbackend.core.dtypes import DOUBLES, FLOAT16, DType
from glbackend.glsl import user_code
from glbackend.glsl.builder import ShaderBuilder, part_type, value_type
from glbackend.ops.record import NanRule, Op
from glbackend.ops.shader_functions import shader_function

_COMPLEX_OPS = "ops/complex.glsl"


def rounded_to(value: str, dtype: DType) -> str:
    """Write the GLSL that rounds or wraps `value` to `dtype`. It needs `lib/half.glsl`."""
    if dtype.kind in "fc":
        # Without `opaque` the compiler would rewrite arithmetic across the ops of a fused chain.
        return f"opaque(round_to_half({value}))" if dtype == FLOAT16 else f"opaque({value})"
    if dtype.kind == "b" or dtype.itemsize >= 4:
        return value
    return f"wrap({value}, {8 * dtype.itemsize})"


def add_op(shader: ShaderBuilder, op: Op, operands: tuple[DType, ...], result: DType) -> str:
    """Add the function for `op` on inputs and parameters of the dtypes `operands`, and name it."""
    dtype = operands[op.conditions]
    name = f"{user_code.unique_name(op) if op.snippet else op.name}_{dtype.name}"
    name += f"_to_{result.name}" if op.takes_dtype else ""
    raw = f"raw_{name}"
    for each in (*operands, result):
        shader.require(each)
    if op.snippet:
        shader.define(raw, user_code.function(raw, op, op.snippet, shader.lanes), in_library=True)
    else:
        raw = _add_built_in(shader, raw, op, dtype, result)
    shader.include("lib/half.glsl")
    if op.loops_freely:
        shader.include("lib/loops.glsl")
    arguments = [f"x{position}" for position in range(len(operands))]
    signature = ", ".join(
        f"{shader.spelled(operand)} {argument}"
        for operand, argument in zip(operands, arguments, strict=True)
    )
    floats = arguments[op.conditions : op.arity] if dtype.kind == "f" else []
    lines = [
        f"{shader.spelled(result)} {name}({signature}) {{",
        f"    {shader.spelled(result)} y = {raw}({', '.join(arguments)});",
        *_nan_guard(op.nan, floats),
        *(["    y = nan_if_loops_were_cut(y);"] if op.loops_freely else []),
        f"    return {rounded_to('y', result)};",
        "}",
    ]
    shader.define(name, "\n".join(lines), in_library=True)
    return name


def _add_built_in(shader: ShaderBuilder, name: str, op: Op, dtype: DType, result: DType) -> str:
    """Add the op's GLSL, and return its name: `name` if it had to be specialised for the dtypes."""
    found = shader_function(op.name, dtype, result if op.takes_dtype else None)
    if found is None:
        raise TypeError(f"{op.name} has no shader for {dtype}")
    function, path = found
    constants: dict[str, int | str] = {
        "V": value_type(dtype),
        "P": part_type(dtype),
        "BITS": 8 * dtype.itemsize,
        "DOUBLES": dtype in DOUBLES or result in DOUBLES,
        "R": value_type(result),
        "RESULT_P": part_type(result),
        "RESULT_BITS": 8 * result.itemsize,
        "RESULT_SIGNED": result.kind == "i",
    }
    if path == _COMPLEX_OPS:  # its functions call each other, so the whole file is the template
        shader.include(path, V=value_type(dtype), P=part_type(dtype), DOUBLES=dtype in DOUBLES)
        return function
    definitions = shader.load(path, constants).definitions
    if all(item.words.isdisjoint(constants) for item in definitions if item.name == function):
        shader.include(path)
        return function
    shader.instantiate(path, function, name, **constants)
    return name


def _nan_guard(rule: NanRule, inputs: list[str]) -> list[str]:
    """Write the statements that give the rule's answer in the lanes where an input is NaN."""
    guards = {
        NanRule.PROPAGATE: "    y = select(is_nan({0}), {0}, y);",
        NanRule.FALSE: "    y = both(y, invert(is_nan({0})));",
        NanRule.TRUE: "    y = either(y, is_nan({0}));",
    }
    # In reverse, so that the first NaN input is the one that is kept.
    return [guards[rule].format(name) for name in reversed(inputs)] if rule in guards else []
