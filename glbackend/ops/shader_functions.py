"""Finds the GLSL function that implements an op for given dtypes, from the function's name."""

import re
from functools import cache
from typing import NamedTuple

from glbackend.core import shader_files
from glbackend.core.dtypes import WIDE, DType
from glbackend.ops.record import Op

_KIND_NAMES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_WIDE_FAMILIES = {"f": [], "i": ["long"], "u": ["long"], "c": ["complex"]}


class ShaderFunction(NamedTuple):
    name: str
    path: str  # under shaders/


@cache
def _files() -> dict[str, str]:
    """Map the name of each `op_` function to the file that defines it."""
    return {
        name: path
        for path in shader_files.paths("ops")
        for name in re.findall(r"^\w+ (op_\w+)\(", shader_files.read(path), re.MULTILINE)
    }


@cache
def shader_function(name: str, dtype: DType, result: DType | None) -> ShaderFunction | None:
    """Find the op's most specific GLSL function. Pass `result` if the caller picks that dtype."""
    targets = [""] if result is None else _suffixes(result, "_to_")
    names = (f"op_{name}{source}{target}" for source in _suffixes(dtype, "_") for target in targets)
    return next((ShaderFunction(x, _files()[x]) for x in names if x in _files()), None)


def has_shader(op: Op, dtype: DType, result: DType) -> bool:
    """Tell whether `op` has GLSL for inputs of `dtype`."""
    if op.snippet is not None:
        return dtype not in WIDE and result not in WIDE
    return shader_function(op.name, dtype, result if op.takes_dtype else None) is not None


def _suffixes(dtype: DType, joint: str) -> list[str]:
    """List the function-name suffixes that match `dtype`, the most specific first."""
    if dtype in WIDE:  # never the function with no suffix, which is written for 32 bits
        return [joint + name for name in [dtype.name, *_WIDE_FAMILIES[dtype.kind], "wide"]]
    family = ["integer"] if dtype.kind in "iu" else []
    return [*(joint + name for name in [dtype.name, _KIND_NAMES[dtype.kind], *family]), ""]
