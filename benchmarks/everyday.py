"""Times everyday calls of glbackend.numpy against NumPy's, each with its result computed.

A figure is our time over NumPy's, so less is better. Each result is first checked against NumPy's.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from benchmarks.everyday_calls import CALLS, PROGRAMS, inputs
from benchmarks.tables import rounded, table
from benchmarks.timing import Runner, keep_memory_warm, take_turns

SIZES = [1024, 100_000, 2_000_000]
_SHORTEST_SAMPLE = 0.01  # seconds
_WORST = 5

Clock = Callable[[], float]


def computed(runner: Runner) -> Runner:
    """Make `runner` compute the arrays that it returns."""

    def run() -> Any:
        result = runner()
        if isinstance(result, gl.Tensor):
            gl.realize(result)
        elif isinstance(result, tuple | list):
            gl.realize(*[x for x in result if isinstance(x, gl.Tensor)])
        return result

    return run


def check(name: str, found: Any, expected: Any) -> None:
    """Compare results. Random numbers come from another stream, so only their form is compared."""
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            check(name, *pair)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    is_right = (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if is_right and not name.startswith("rng."):
        error = 1e-5 if expected.dtype == np.float32 else 1e-8
        is_right = np.allclose(found, expected, error, error, equal_nan=True)
    if not is_right:
        raise AssertionError(f"{name} differs from NumPy's result")


def _sample(runner: Runner, clock: Clock) -> float:
    start, calls, batch = clock(), 0, 1
    while (elapsed := clock() - start) < _SHORTEST_SAMPLE or not calls:
        for _ in range(batch):  # reading the clock takes as long as a small call
            runner()
        calls, batch = calls + batch, calls + batch
    return elapsed / calls


def seconds(
    name: str, ours: Runner, numpys: Runner, rounds: int, clock: Clock
) -> tuple[float, float]:
    """Check `ours` against `numpys`, and time both."""
    ours = computed(ours)
    check(name, ours(), numpys())
    samplers = {run: partial(_sample, run, clock) for run in (ours, numpys)}
    medians = take_turns(samplers, rounds)
    return medians[ours], medians[numpys]


def runners(calls: list[str], size: int) -> Iterator[tuple[str, Runner, Runner]]:
    """Give each call as a function on our arrays, and as one on NumPy's."""
    ours, numpys = inputs(gnp, size), inputs(np, size)
    for call in calls:
        yield call, eval(f"lambda: {call}", ours), eval(f"lambda: {call}", numpys)


def summary(ratios: dict[int, dict[str, float]]) -> str:
    lines = []
    for size, by_call in ratios.items():
        worst = sorted(by_call, key=by_call.__getitem__, reverse=True)[:_WORST]
        mean = statistics.geometric_mean(by_call.values())
        named = ", ".join(f"`{call}` {rounded(by_call[call], 2)}" for call in worst)
        lines.append([f"{size:,}", len(by_call), rounded(mean, 3), named])
    return table(["elements", "calls", "geometric mean", "worst"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everyday", description=__doc__)
    parser.add_argument("calls", nargs="*", help="time only the rows that contain one of these")
    parser.add_argument("--sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--mode", choices=("auto", "gl", "cpu"), default="auto")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; it hides what threads gain"
    )
    given = parser.parse_intermixed_args()
    clock = time.process_time if given.cpu_time else time.perf_counter
    chosen = [x for x in [*CALLS, *PROGRAMS] if any(part in x for part in given.calls or [""])]
    if not chosen:
        parser.error(f"no row contains any of {given.calls}")

    def ratio(label: str, name: str, ours: Runner, numpys: Runner) -> float:
        our_time, numpys_time = seconds(name, ours, numpys, given.rounds, clock)
        times = f"{our_time * 1e6:12.1f}{numpys_time * 1e6:12.1f}"
        print(f"{label:>10}{times}{our_time / numpys_time:8.2f}  {name}", flush=True)
        return our_time / numpys_time

    keep_memory_warm()
    print(f"{'elements':>10}{'ours, µs':>12}{'NumPy, µs':>12}{'ratio':>8}")
    calls, ratios = [x for x in chosen if x in CALLS], {}
    with gl.Backend(given.mode):
        for size in given.sizes if calls else []:
            ratios[size] = {row[0]: ratio(f"{size:,}", *row) for row in runners(calls, size)}
        for name, program in PROGRAMS.items():
            if name in chosen:
                ratio("", name, program(gnp), program(np))
    if ratios:
        print(f"\n{summary(ratios)}")


if __name__ == "__main__":
    main()
