"""Runs one workload at one size on every engine, checked and side by side."""

import gc
from typing import NamedTuple

import numpy as np

from benchmarks.engines import Engine, Trial
from benchmarks.timing import interleaved, touch_spare_memory
from benchmarks.workloads import Workload

# The other configurations of glbackend transfer just as these do.
_ROUND_TRIPS = ("gl", "auto", "torch-cuda", "cupy")
_TRANSFERRED = ("add", "gelu", "photo", "sum", "matmul")  # the workloads that are timed so too


class Row(NamedTuple):
    workload: str
    size: int
    resident: dict[str, float]  # seconds by engine
    round_trip: dict[str, float]
    failures: dict[str, str]


def check(workload: Workload, results: list[np.ndarray], expected: list[np.ndarray]) -> None:
    for got, want in zip(results, expected, strict=True):
        if got.shape != want.shape:
            raise ValueError(f"its result has the shape {got.shape}, not {want.shape}")
        if workload.is_random:
            got, want = (np.quantile(x[: 1 << 20], np.arange(1, 10) / 10) for x in (got, want))
        error = np.abs(np.subtract(got, want, dtype=np.result_type(want, np.float32))).max()
        if not error <= workload.tolerance * np.abs(want).max():
            raise ValueError(f"its result is off by {error:g}")


def warmed(trial: Trial, workload: Workload, expected: list[np.ndarray]) -> Trial:
    """`trial`, compiled and with its data in place, once it is known to be right."""
    trial.run()
    check(workload, trial.results(), expected)
    trial.run()
    return trial


def compare(workload: Workload, size: int, engines: dict[str, Engine], rounds: int) -> Row:
    gc.collect()  # the last row's inputs
    arrays = workload.inputs(size)
    expected = engines["numpy"](workload, arrays).results()
    runners, failures = {}, {}
    for name, engine in engines.items():
        try:
            if trial := engine(workload, arrays):
                runners[name, False] = warmed(trial, workload, expected).run
                if name in _ROUND_TRIPS and workload.name in _TRANSFERRED:
                    runners[name, True] = trial.round_trip
        except Exception as error:  # one engine's fault should not cost the others' figures
            failures[name] = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
    touch_spare_memory(min(16 * sum(result.nbytes for result in expected), 2 << 30))
    seconds = interleaved(runners, rounds)
    resident, round_trip = (
        {name: taken for (name, moved), taken in seconds.items() if moved == transfers}
        for transfers in (False, True)
    )
    return Row(workload.name, size, resident, round_trip, failures)
