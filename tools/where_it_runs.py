"""Writes docs/reference/where-it-runs.md, by calling each function on a strict shader backend.

Run it from the repository's root: python -m tools.where_it_runs
"""

from collections import defaultdict
from dataclasses import replace
from inspect import isclass, isfunction
from pathlib import Path

import numpy as np

import glbackend as gl
from glbackend.numpy._fallback import TRANSFERS
from tests.numpy.table import exported_functions
from tests.support.standard_calls import CHAPTERS, Call
from tools.pages import REFERENCE, heading, quoted, table

PAGE = REFERENCE / "where-it-runs.md"
SHADER, NO_KERNEL, NUMPY = PLACES = ("Shader", "No kernel", "NumPy")

INTRODUCTION = """\
## The Array API standard

Every function of [the standard](array-api.md), as `glbackend` has it.

- **Shader**: mode `"gl"` runs it as a shader, and mode `"auto"` does where that is faster. An index
  tensor of unknown range has that range measured and read back. Where the result's shape
  depends on values, one count is read back.
- **No kernel**: it gives a view, a tensor that it was handed, or a fact about shapes and dtypes.
- **NumPy**: it runs on a download of its inputs. It counts in `stats().cpu_kernels`
  and warns once with `FallbackWarning`; under `strict` it raises `FallbackError`.

On a driver [without doubles](drivers.md#the-self-check), float64 and complex128 work runs on
NumPy in the same way. So do the complex forms of sorts and searches,
and [some factorizations](linalg.md#where-it-runs), such as `eigh` and `svd` past 16 x 16.
"""


NAMESPACE = """\
## `glbackend.numpy`

{count} of NumPy's top-level functions and ufuncs, under {names} names, stay on the backend. So do
the others in this table, `mgrid`, `ogrid`, `r_` and `c_`. A test holds each to NumPy's values and
dtypes, on strict shaders. [Some arguments](../guides/porting.md#what-falls-back) still fall back,
and `random` has [its own page](random.md#glbackendnumpyrandom).
"""
# A function's chapter is its module, with the small ones put together.
MERGED = {
    "arithmetic": "elementwise",
    "bins": "histograms",
    "bits": "elementwise",
    "comparisons": "elementwise",
    "einsum": "products",
    "grids": "creation",
    "joining": "shapes",
    "matrices": "creation",
    "padding": "shapes",
    "ranges": "creation",
    "stride_tricks": "shapes",
    "applying": "selection",
}
# These take and give no array.
UTILITIES = """
base_repr binary_repr broadcast_shapes datetime_data frompyfunc get_include get_printoptions
getbufsize geterr geterrcall info isdtype isfortran issubdtype iterable mintypecode
printoptions promote_types set_printoptions setbufsize seterr seterrcall show_config show_runtime
test typename
"""


def place_of(call: Call, backend: gl.Backend) -> str:
    """Find where `call` runs, by making it on `backend`, which is strict and in mode "gl"."""
    with backend:
        arguments = [backend.asarray(x) if isinstance(x, np.ndarray) else x for x in call.arguments]
        try:
            result = replace(call, arguments=tuple(arguments)).on(gl)
        except gl.FallbackError:
            return NUMPY
    given = [x._storage for x in arguments if isinstance(x, gl.Tensor)]
    parts = result if isinstance(result, tuple) else [result]
    is_new = any(isinstance(x, gl.Tensor) and x._storage not in given for x in parts)
    return SHADER if is_new else NO_KERNEL


def chapter_of(function: object) -> str:
    """Name the chapter of one of `glbackend.numpy`'s top-level functions."""
    body = getattr(function, "__wrapped__", function)
    module = Path(body.__code__.co_filename).stem.lstrip("_") if isfunction(body) else "ufuncs"
    return MERGED.get(module, module).replace("_", " ")


def namespace_lines() -> list[str]:
    chapters = defaultdict(list)
    ours = exported_functions()
    for name, function in ours.items():
        chapters["linalg" if name.startswith("linalg.") else chapter_of(function)].append(name)
    top_level = [function for name, function in ours.items() if "." not in name]
    others = {
        prefix + name: function
        for prefix, module in {"": np, "linalg.": np.linalg, "fft.": np.fft}.items()
        for name in set(module.__all__) - set(UTILITIES.split())
        if prefix + name not in ours and name.islower() and not name.startswith("_")
        and callable(function := getattr(module, name)) and not isclass(function)
    }  # fmt: skip
    transfers = [name for name, function in others.items() if function in TRANSFERS]
    answered = [*others.keys() - transfers, "nditer", "vectorize"]
    rows = [[chapter, quoted(sorted(names))] for chapter, names in sorted(chapters.items())]
    return [
        NAMESPACE.format(count=len(set(top_level)), names=len(top_level)),
        table(["Chapter", "On the backend"], rows),
        f"\n**Uploads and downloads**, which are no fallbacks: {quoted(sorted(transfers))}.",
        f"\n**NumPy answers**: {quoted(sorted(answered))}.",
    ]


def page(backend: gl.Backend) -> str:
    rows = []
    for chapter, calls in CHAPTERS.items():
        cells: dict[str, list[str]] = {place: [] for place in PLACES}
        for call in sorted(calls, key=lambda call: call.name):
            name = call.name.rpartition(".")[2].replace("__getitem__", "x[key]")
            cells[place_of(call, backend)].append(f"`{name}` {call.case}".strip())
        rows.append([chapter, *map(", ".join, cells.values())])
    title = heading("What runs where", "where_it_runs")
    lines = [title, INTRODUCTION, table(["Chapter", *PLACES], rows)]
    return "\n".join([*lines, "", *namespace_lines()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(gl.Backend("gl", strict=True)), encoding="utf-8")
