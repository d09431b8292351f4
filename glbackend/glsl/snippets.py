"""Turns an op's record and GLSL into its scalar or packed snippet, NaN guard included."""

from functools import lru_cache

from glbackend.core.dtypes import FLOAT16, DType
from glbackend.glsl import user_code
from glbackend.glsl.library import LANE_TYPES, definitions, substitute
from glbackend.ops.record import NanRule, Op

_KIND_NAMES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_KIND_TYPES = {"f": "T", "i": "I", "u": "U", "b": "B"}


def value_type(dtype: DType, lanes: int) -> str:
    """The GLSL type that holds `lanes` elements of `dtype`. Narrow dtypes are held in 32 bits."""
    return LANE_TYPES[lanes][_KIND_TYPES[dtype.kind]]


def narrowed(value: str, dtype: DType) -> str:
    """GLSL for the 32-bit `value`, rounded or wrapped to `dtype`."""
    if dtype.kind == "f":
        # Without `opaque` the compiler would rewrite arithmetic across the ops of a fused chain.
        return f"opaque(round_to_half({value}))" if dtype == FLOAT16 else f"opaque({value})"
    if dtype.kind == "b" or dtype.itemsize == 4:
        return value
    return f"wrap({value}, {8 * dtype.itemsize})"


def snippet_name(op: Op, operands: tuple[DType, ...], result: DType) -> str:
    """The name of the GLSL function that `snippet` defines."""
    stem = user_code.unique_name(op) if op.snippet else op.name
    name = f"{stem}_{operands[op.conditions].name}"
    return f"{name}_to_{result.name}" if op.takes_dtype else name


@lru_cache(maxsize=2048)
def snippet(op: Op, operands: tuple[DType, ...], result: DType, lanes: int) -> str:
    """The GLSL function for `op` on inputs and parameters of the dtypes `operands`."""
    name = snippet_name(op, operands, result)
    dtype = operands[op.conditions]
    result_type = value_type(result, lanes)
    if op.snippet:
        raw = user_code.function(f"raw_{name}", op, op.snippet, lanes)
    else:
        raw = _built_in_function(f"raw_{name}", op, dtype, result, lanes)
    arguments = [f"x{position}" for position in range(len(operands))]
    signature = ", ".join(
        f"{value_type(operand, lanes)} {argument}"
        for operand, argument in zip(operands, arguments, strict=True)
    )
    floats = arguments[op.conditions : op.arity] if dtype.kind == "f" else []
    return "\n".join(
        [
            raw,
            f"{result_type} {name}({signature}) {{",
            f"    {result_type} y = raw_{name}({', '.join(arguments)});",
            *_nan_guard(op.nan, floats),
            *(["    y = nan_if_loops_were_cut(y);"] if op.loops_freely else []),
            f"    return {narrowed('y', result)};",
            "}",
        ]
    )


def _built_in_function(name: str, op: Op, dtype: DType, result: DType, lanes: int) -> str:
    generic = _generic_name(op, dtype, result, lanes)
    words = {
        **LANE_TYPES[lanes],
        generic: name,
        "V": value_type(dtype, lanes),
        "BITS": str(8 * dtype.itemsize),
        "R": value_type(result, lanes),
        "RESULT_BITS": str(8 * result.itemsize),
    }
    return substitute(definitions(lanes)[generic], words)


def _generic_name(op: Op, dtype: DType, result: DType, lanes: int) -> str:
    """The most specific function in `shaders/ops/` that serves these dtypes."""
    sources = _suffixes(dtype, "_")
    targets = _suffixes(result, "_to_") if op.takes_dtype else [""]
    names = (f"op_{op.name}{source}{target}" for source in sources for target in targets)
    return next(name for name in names if name in definitions(lanes))


def _suffixes(dtype: DType, joint: str) -> list[str]:
    family = ["integer"] if dtype.kind in "iu" else []
    return [*(joint + name for name in [dtype.name, _KIND_NAMES[dtype.kind], *family]), ""]


def _nan_guard(rule: NanRule, inputs: list[str]) -> list[str]:
    """Statements that select the rule's answer in the lanes where an input is NaN."""
    guards = {
        NanRule.PROPAGATE: "    y = select(is_nan({0}), {0}, y);",
        NanRule.FALSE: "    y = both(y, invert(is_nan({0})));",
        NanRule.TRUE: "    y = either(y, is_nan({0}));",
    }
    # In reverse, so that the first NaN input has the last word.
    return [guards[rule].format(name) for name in reversed(inputs)] if rule in guards else []
