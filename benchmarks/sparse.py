"""Counts the launches of sparse products and of `cg`, and times them against SciPy.

python -m benchmarks.sparse [--modes gl auto] [--sides 500 1000] [--dtype float32] [--cpu-time]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import glbackend as gl
from benchmarks.tables import table

_REPEATS = 5
_ITERATIONS = 16, 80  # of two solves, whose difference is the iterations alone


def _matrices(side: int, dtype: str) -> dict[str, Any]:
    """Make a grid's Laplacian, a random matrix, and one with half of its elements in one row."""
    size, rng = side * side, np.random.default_rng(0)
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))

    def random(rows: Any) -> Any:
        starts = np.sort(rows).searchsorted(np.arange(size + 1)).astype(np.int32)
        parts = rng.random(len(rows), dtype), rng.integers(0, size, len(rows), np.int32), starts
        return scipy.sparse.csr_array(parts, shape=(size, size))

    rows = rng.integers(0, size, 10 * size)
    return {
        "Laplacian": scipy.sparse.csr_array(scipy.sparse.kronsum(line, line), dtype=dtype),
        "random": random(rows),
        "one long row": random(np.where(rows % 2, rows, 0)),
    }


def _measure(call: Callable[[], Any], backend: gl.Backend, clock: Callable[[], float]) -> Any:
    """Give a call's best time in milliseconds, and its launches, once it has compiled."""
    times = []
    for _ in range(_REPEATS + 1):
        before, start = backend.stats().launches, clock()
        if isinstance(result := call(), gl.Tensor):
            gl.realize(result)
        times.append(clock() - start)
    return np.array([1e3 * min(times[1:]), backend.stats().launches - before])


def _solution(cg: Callable[..., Any], a: Any, b: Any, iterations: int) -> Any:
    return cg(a, b, rtol=0, maxiter=iterations)[0]


def _rows(side: int, dtype: str, measure: Callable[..., Any]) -> Iterator[tuple[str, Any, Any]]:
    matrices, rng = _matrices(side, dtype), np.random.default_rng(1)
    vector, columns = rng.random(side * side, dtype), rng.random((side * side, 8), dtype)
    for name, theirs in matrices.items():
        ours = gl.sparse.csr_array(theirs)
        for label, x in {"vector": vector, "8 columns": columns}.items():
            calls = partial(ours.__matmul__, gl.asarray(x)), partial(theirs.__matmul__, x)
            yield f"{name} @ {label}", measure(calls[0]), measure(calls[1])

    def iteration(*problem: Any) -> Any:
        few, many = (measure(partial(_solution, *problem, count)) for count in _ITERATIONS)
        return (many - few) / (_ITERATIONS[1] - _ITERATIONS[0])

    a = matrices["Laplacian"]
    ours = iteration(gl.sparse.cg, gl.sparse.csr_array(a), gl.asarray(vector))
    yield "an iteration of cg", ours, iteration(scipy.sparse.linalg.cg, a, vector)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", choices=["gl", "auto", "cpu"], default=["gl", "auto"])
    parser.add_argument("--sides", nargs="+", type=int, default=[500, 1000])
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine under load")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    for mode in options.modes:
        for side in options.sides:
            with gl.Backend(mode, strict=mode == "gl") as backend:
                measure = partial(_measure, backend=backend, clock=clock)
                rows = [
                    [name, f"{ms:.2f}", f"{other:.2f}", f"{ms / other:.2f}", f"{launches:.0f}"]
                    for name, (ms, launches), (other, _) in _rows(side, options.dtype, measure)
                ]
                print(f"{mode}, {side * side:,} rows of {options.dtype}, on {backend.renderer}")
            print(table(["call", "ms", "SciPy, ms", "ratio", "launches"], rows), flush=True)
            backend.close()


if __name__ == "__main__":
    main()
