"""Answers the questions of benchmarks.against, a line of JSON each, about one glbackend."""

import json
import sys
from functools import cache

import numpy as np

import glbackend as gl
from benchmarks.comparison import check, warmed
from benchmarks.engines import ENGINES, Trial
from benchmarks.networks import NETWORKS
from benchmarks.timing import clock, keep_memory_warm, sample
from benchmarks.workloads import WORKLOADS, Workload, matrices

_TAPS = np.hanning(71)[1:-1] / np.hanning(71).sum()


def _blur(xp, x):
    """A separable blur, written with slices."""
    rows, columns = (side - len(_TAPS) + 1 for side in x.shape)
    x = sum(float(tap) * x[at : at + rows] for at, tap in enumerate(_TAPS))
    return sum(float(tap) * x[:, at : at + columns] for at, tap in enumerate(_TAPS))


def _sweep(v):
    for i in range(1, len(v)):
        v[i] += v[i - 1]
    return v


_WORKLOADS = {
    workload.name: workload
    for workload in [
        *WORKLOADS,
        *NETWORKS,
        Workload("blur", matrices(1), _blur),
        Workload("sweep-rows", matrices(1), lambda xp, v: _sweep(v), writes=True),
        Workload("sweep-columns", matrices(1), lambda xp, v: _sweep(v.T).T, writes=True),
    ]
}


def _trial(workload: str, size: int, engine: str) -> Trial:
    make, _ = ENGINES[engine if hasattr(gl, "jit") else engine.removesuffix("-jit")]
    return make()(_WORKLOADS[workload], _WORKLOADS[workload].inputs(size))


@cache
def _warm_trial(workload: str, size: int, engine: str) -> Trial:
    expected = _trial(workload, size, "numpy").results()
    return warmed(_trial(workload, size, engine), _WORKLOADS[workload], expected)


def _launches(workload: str, size: int, engine: str) -> int:
    trial = _trial(workload, size, engine)
    trial.run()
    trial.run()
    before = trial.backend.stats().launches
    trial.run()
    return trial.backend.stats().launches - before


def _first_run(workload: str, size: int, engine: str) -> float:
    trial, start = _trial(workload, size, engine), clock()
    trial.run()
    taken = clock() - start
    check(_WORKLOADS[workload], trial.results(), _trial(workload, size, "numpy").results())
    return taken


_ANSWERS = {
    "launches": _launches,
    "seconds": lambda *job: sample(_warm_trial(*job).run),
    "first run": _first_run,
}

if __name__ == "__main__":
    keep_memory_warm()
    for line in sys.stdin:
        question, *job = json.loads(line)
        print(json.dumps(_ANSWERS[question](*job)), flush=True)
