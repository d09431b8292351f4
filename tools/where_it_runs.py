"""Writes docs/where-it-runs.md, by calling each function on a strict shader backend.

Run it from the repository's root: python -m tools.where_it_runs
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

import glbackend as gl
from tests.support.standard_calls import CHAPTERS, Call

PAGE = Path(__file__).parent.parent / "docs" / "where-it-runs.md"
SHADER, NO_KERNEL, NUMPY = PLACES = ("Shader", "No kernel", "NumPy")

INTRODUCTION = """\
# What runs where

<!-- Written by `python -m tools.where_it_runs`. Edit that, not this page. -->

Every function of the [Array API standard](array-api.md), for the dtypes that textures hold.

- **Shader**: mode `"gl"` runs it as a shader, and mode `"auto"` does where that is faster. An index
  tensor of unknown range has its least and greatest value read back. Where the result's shape
  depends on values, one count is read back.
- **No kernel**: it gives a view, a tensor that it was handed, or a fact about shapes and dtypes.
- **NumPy**: it runs on a download of its inputs. It counts in `stats().cpu_kernels`
  and warns once with `FallbackWarning`; under `strict` it raises `FallbackError`.

Any computation on float64, int64, uint64 or complex tensors runs on NumPy in the same way.
"""


def place_of(call: Call, backend: gl.Backend) -> str:
    """Where `call` runs. `backend` is strict, in mode "gl"."""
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


def page(backend: gl.Backend) -> str:
    lines = [INTRODUCTION, f"| Chapter | {' | '.join(PLACES)} |", "| --- " * 4 + "|"]
    for chapter, calls in CHAPTERS.items():
        cells: dict[str, list[str]] = {place: [] for place in PLACES}
        for call in sorted(calls, key=lambda call: call.name):
            name = call.name.rpartition(".")[2].replace("__getitem__", "x[key]")
            cells[place_of(call, backend)].append(f"`{name}` {call.case}".strip())
        lines.append(f"| {chapter} | {' | '.join(map(', '.join, cells.values()))} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(gl.Backend("gl", strict=True)), encoding="utf-8")
