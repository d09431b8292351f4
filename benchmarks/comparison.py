"""Runs one workload at one size on every engine, checked and side by side."""

from typing import NamedTuple

import numpy as np

from benchmarks.engines import Engine
from benchmarks.timing import interleaved, peak_host_bytes
from benchmarks.workloads import Workload

# The other configurations of glbackend transfer just as "gl" does.
_ROUND_TRIPS = ("gl", "auto", "cpu", "jax.jit", "torch-cuda", "cupy")
# Every engine holds the inputs at once, so these sit out the sizes past LARGE.
_VARIANTS = ("scalar", "unfused", "fragment", "compute")
LARGE = 1 << 24


class Row(NamedTuple):
    workload: str
    size: int
    resident: dict[str, float]  # seconds by engine
    round_trip: dict[str, float]
    peak_bytes: dict[str, int]


def compare(workload: Workload, size: int, engines: dict[str, Engine], rounds: int) -> Row:
    if size > LARGE:
        engines = {name: engine for name, engine in engines.items() if name not in _VARIANTS}
    arrays = workload.inputs(size)
    trials = {
        name: trial for name, engine in engines.items() if (trial := engine(workload, arrays))
    }
    expected = trials["numpy"].result().astype(np.float32)
    allowed = workload.tolerance * np.abs(expected).max()
    runners = {}
    for name, trial in trials.items():
        trial.run()
        error = np.abs(trial.result() - expected).max()
        if not error <= allowed:
            raise SystemExit(f"{name} is off by {error:g} on {workload.name} at {size} elements")
        runners[name, False] = trial.run
        if trial.round_trip and name in _ROUND_TRIPS:
            runners[name, True] = trial.round_trip
    seconds = interleaved(runners, rounds)
    resident, round_trip = (
        {name: taken for (name, moved), taken in seconds.items() if moved == transfers}
        for transfers in (False, True)
    )
    peaks = {name: peak_host_bytes(trials[name].run) for name in ("numpy", "cpu") if name in trials}
    return Row(workload.name, size, resident, round_trip, peaks)
