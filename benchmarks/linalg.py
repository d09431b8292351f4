"""Times the factorizations against NumPy, SciPy and our own matmul.

python -m benchmarks.linalg [--parts stacks large auto] [--side 2048] [--cpu-time]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.linalg

import glbackend as gl
from benchmarks.tables import table

_STACK = 200_000
_REPEATS = 3
_Row = list[object]


def best(call: Callable[[], object], clock: Callable[[], float]) -> float:
    """Time a call in milliseconds, once it has compiled."""
    times = []
    for _ in range(_REPEATS + 1):
        start = clock()
        call()
        times.append(clock() - start)
    return 1e3 * min(times[1:])


class Bench:
    def __init__(self, mode: Any, clock: Callable[[], float]) -> None:
        self.backend, self.clock = gl.Backend(mode, strict=mode == "gl"), clock

    def ours(self, function: Callable[..., Any], *arrays: Any) -> tuple[float, int]:
        """Give the time and the launches of a call, on data that has been moved already."""
        tensors, launches = list(map(self.backend.asarray, arrays)), []

        def call() -> None:
            before, results = self.backend.stats().launches, function(*tensors)
            gl.realize(*(results if isinstance(results, tuple) else [results]))
            launches.append(self.backend.stats().launches - before)

        return best(call, self.clock), launches[-1]

    def beside(self, name: str, theirs: Callable[..., Any], *arrays: Any) -> _Row:
        ours, launches = self.ours(getattr(gl.linalg, name), *arrays)
        other = best(lambda: theirs(*arrays), self.clock)
        label = f"{name} {', '.join('x'.join(map(str, x.shape)) for x in arrays)}"
        return [label, f"{ours:.1f}", f"{other:.1f}", f"{ours / other:.2f}", launches]


def _operands(*shape: int) -> tuple[Any, Any, Any]:
    """Make general matrices, positive definite ones, and a right-hand side for each."""
    rng = np.random.default_rng(0)
    a = rng.standard_normal(shape, np.float32) + np.float32(4) * np.eye(shape[-1], dtype="f4")
    definite = a @ a.swapaxes(-1, -2) + np.eye(shape[-1], dtype="f4")
    return a, definite, rng.standard_normal((*shape[:-1], 1), np.float32)


def _stacks(bench: Bench) -> Iterator[_Row]:
    a, definite, b = _operands(_STACK, 3, 3)
    calls = {"eigh": [definite], "svd": [a], "solve": [definite, b], "inv": [definite]}
    for name, arrays in calls.items():
        yield bench.beside(name, getattr(np.linalg, name), *arrays)


def _large(bench: Bench, side: int) -> Iterator[_Row]:
    a, definite, b = _operands(side, side)
    product, _ = bench.ours(gl.matmul, a, definite)
    for name, arrays in {"cholesky": [definite], "solve": [a, b]}.items():
        ours, launches = bench.ours(getattr(gl.linalg, name), *arrays)
        yield [f"{name} {side}", f"{ours:.0f}", f"{product:.0f}", f"{ours / product:.2f}", launches]


def _auto(bench: Bench, side: int) -> Iterator[_Row]:
    yield from _stacks(bench)
    a, definite, b = _operands(side, side)
    upper = np.linalg.cholesky(definite, upper=True)
    yield bench.beside("cholesky", np.linalg.cholesky, definite)
    yield bench.beside("solve", np.linalg.solve, a, b)
    yield bench.beside("solve_triangular", scipy.linalg.solve_triangular, upper, b)
    yield bench.beside("solve_triangular", scipy.linalg.solve_triangular, upper, a)
    ours, launches = bench.ours(lambda c, b: gl.linalg.cho_solve((c, False), b), upper, b)
    other = best(lambda: scipy.linalg.cho_solve((upper, False), b), bench.clock)
    yield [f"cho_solve {side}", f"{ours:.1f}", f"{other:.1f}", f"{ours / other:.2f}", launches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["stacks", "large", "auto"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine under load")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    for part in options.parts:
        bench = Bench("auto" if part == "auto" else "gl", clock)
        large = _auto if part == "auto" else _large
        rows = _stacks(bench) if part == "stacks" else large(bench, options.side)
        other = {"stacks": "NumPy", "large": "our matmul", "auto": "NumPy or SciPy"}[part]
        print(f"{part}, on {bench.backend.renderer}")
        print(table(["call", "ms", f"{other}, ms", "ratio", "launches"], list(rows)), flush=True)
        bench.backend.close()


if __name__ == "__main__":
    main()
