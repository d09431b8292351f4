"""Runs one workload at one size on every engine, checked and side by side."""

import gc
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.engines import Engine, Trial
from benchmarks.timing import clock, interleaved, touch_spare_memory
from benchmarks.workloads import Workload

# The other configurations of glbackend transfer just as these do.
_ROUND_TRIPS = ("gl", "auto", "torch-cuda", "cupy")
_TRANSFERRED = ("add", "gelu", "photo", "sum", "matmul")  # the workloads that are timed so too

BURST = 100  # calls before one wait, for throughput
_LONGEST_BURST = 0.25  # seconds; slower work makes fewer calls


class Row(NamedTuple):
    workload: str
    size: int
    resident: dict[str, float]  # latency: the seconds of a call and its wait, by engine
    queued: dict[str, float]  # throughput: the seconds a call, with one wait for many
    round_trip: dict[str, float]
    failures: dict[str, str]


def check(workload: Workload, results: list[np.ndarray], expected: list[np.ndarray]) -> None:
    for got, want in zip(results, expected, strict=True):
        if got.shape != want.shape:
            raise ValueError(f"its result has the shape {got.shape}, not {want.shape}")
        if workload.is_random:
            got, want = (np.quantile(x[: 1 << 20], np.arange(1, 10) / 10) for x in (got, want))
        errors = np.abs(np.subtract(got, want, dtype=np.result_type(want, np.float32)))
        if not errors.max() <= workload.tolerance * np.abs(want).max():
            at = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
            raise ValueError(
                f"its result is off by {errors[at]:g}: at {at}, {got[at]!s} and not {want[at]!s}"
            )


def warmed(trial: Trial, workload: Workload, expected: list[np.ndarray]) -> Trial:
    """`trial`, compiled and with its data in place, once it is known to be right."""
    trial.run()
    check(workload, trial.results(), expected)
    trial.run()
    return trial


def _burst_calls(trial: Trial) -> int:
    """Count the calls to make before one wait. Where a call blocks, more would show nothing."""
    if trial.wait is None:
        return 1
    start = clock()
    trial.run()
    return int(np.clip(_LONGEST_BURST / max(clock() - start, 1e-9), 1, BURST))


def compare(workload: Workload, size: int, engines: dict[str, Engine], rounds: int) -> Row:
    gc.collect()  # the last row's inputs
    arrays = workload.inputs(size)
    expected = engines["numpy"](workload, arrays).results()
    runners, bursts, failures = {}, {}, {}
    for name, engine in engines.items():
        try:
            if trial := engine(workload, arrays):
                calls = bursts[name] = _burst_calls(warmed(trial, workload, expected))
                runners |= {(name, count): partial(trial.run, count) for count in (1, calls)}
                if name in _ROUND_TRIPS and workload.name in _TRANSFERRED:
                    runners[name, "round trip"] = trial.round_trip
        except Exception as error:  # one engine's fault should not cost the others' figures
            failures[name] = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
    touch_spare_memory(min(16 * sum(result.nbytes for result in expected), 2 << 30))
    seconds = interleaved(runners, rounds)
    resident = {name: seconds[name, 1] for name in bursts}
    queued = {name: seconds[name, calls] / calls for name, calls in bursts.items()}
    round_trip = {name: taken for (name, kind), taken in seconds.items() if kind == "round trip"}
    return Row(workload.name, size, resident, queued, round_trip, failures)
