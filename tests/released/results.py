"""results.txt: the type and dtype that an expression gives, for `x` of each dtype."""

import warnings
from pathlib import Path

import numpy as np

import glbackend as gl

FILE = Path(__file__).with_name("results.txt")
CORRECTIONS = FILE.with_name("corrections.txt")  # results that lost digits, as they are now

CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
MATRIX = np.array([[2, 1], [1, 2]])


def code_of(dtype):
    return f"{dtype.kind}{dtype.itemsize}"


def describe(value):
    """Such as "Tensor[f4]", or "(values=Tensor[f4],counts=Tensor[i4])" for a named tuple."""
    if isinstance(value, gl.Tensor):
        assert value.numpy().dtype == value.dtype
        return f"Tensor[{code_of(value.dtype)}]"
    if isinstance(value, np.ndarray):
        return f"ndarray[{code_of(value.dtype)}]"
    if isinstance(value, np.generic):
        return f"scalar[{code_of(value.dtype)}]"
    if isinstance(value, np.dtype):
        return f"dtype[{code_of(value)}]"
    if isinstance(value, list | tuple):
        labels = [f"{field}=" for field in getattr(value, "_fields", ())] or [""] * len(value)
        items = ",".join(label + describe(item) for label, item in zip(labels, value, strict=True))
        return f"list({items})" if isinstance(value, list) else f"({items})"
    return type(value).__name__


def result_of(expression, code):
    """Describes `expression`, on the default backend. The file's header lists its variables."""
    a = MATRIX.astype(code)
    makers = {
        "x": lambda: gl.asarray(a),
        "v": lambda: gl.asarray(a[0]),
        "image": lambda: gl.asarray(a[None, None]),
        "like": lambda dtype: gl.asarray(MATRIX.astype(dtype)),
    }
    compiled = compile(expression, FILE.name, "eval")
    names = {name: makers[name]() for name in ("x", "v", "image") if name in compiled.co_names}
    names |= {"gl": gl, "np": np, "a": a, "dtype": a.dtype, "like": makers["like"]}
    with warnings.catch_warnings(action="ignore"):
        return describe(eval(compiled, names))


def read():
    """For each expression, its promised result by dtype. Dtypes that raised are left out."""
    corrections = _table(CORRECTIONS)
    return {key: by_code | corrections.get(key, {}) for key, by_code in _table(FILE).items()}


def _table(path):
    table = {}
    for block in path.read_text(encoding="utf-8").split("\n\n")[1:]:
        lines, results = block.splitlines(), {}
        for line in lines:
            if line.startswith("  "):
                codes, result = line.split(" -> ")
                results |= {code: result.replace("[=]", f"[{code}]") for code in codes.split()}
        for line in lines:
            if not line.startswith("  "):
                table |= dict.fromkeys(line.split("; "), results)
    return table
