"""Times several runners side by side."""

import ctypes
import os
import platform
import statistics
import time
import tracemalloc
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)
Runner = Callable[[], object]

SHORTEST_SAMPLE = 0.02  # seconds; quicker work is repeated
SETTLE = 0.03  # seconds for which the last runner's threads must have stopped spinning
_MOST_SETTLES = 20  # since some threads never stop
ENOUGH = 1.0  # seconds of samples, after which a runner sits out the remaining rounds
# Processor time compares well on a busy machine, but hides how well work spreads over the cores.
clock = time.process_time if os.environ.get("BENCHMARK_CLOCK") == "cpu" else time.perf_counter

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_memory_warm() -> bool:
    """Make malloc reuse freed pages, and say whether that could be done.

    By default each large array gets fresh pages, whose faults can cost more than the arithmetic.
    That would count against whichever engine makes the most temporaries.
    """
    if platform.libc_ver()[0] != "glibc":
        return False
    mallopt = ctypes.CDLL(None).mallopt
    # One arena, since another thread's arena maps each large block afresh.
    return all([mallopt(_M_MMAP_MAX, 0), mallopt(_M_TRIM_THRESHOLD, -1), mallopt(_M_ARENA_MAX, 1)])


def touch_spare_memory(nbytes: int) -> None:
    """Leave malloc that much warm memory. JAX's aligned blocks take a dozen calls to be reused."""
    np.ones(nbytes, np.uint8)


def settle() -> None:
    """Wait until the process is idle. OpenBLAS's threads spin for about 0.1 s after a product."""
    for _ in range(_MOST_SETTLES):
        used = time.process_time()
        time.sleep(SETTLE)
        if time.process_time() - used < SETTLE / 10:
            return


def sample(runner: Runner) -> float:
    """The seconds of one call."""
    settle()
    start, calls = clock(), 0
    while (elapsed := clock() - start) < SHORTEST_SAMPLE or not calls:
        runner()
        calls += 1
    return elapsed / calls


def take_turns(samplers: Mapping[Key, Callable[[], float]], rounds: int) -> dict[Key, float]:
    """Each sampler's median. They take turns, so that a drifting machine affects all alike."""
    samples: dict[Key, list[float]] = {key: [] for key in samplers}
    for done in range(rounds):
        for key, sampler in samplers.items():
            if done < 3 or sum(samples[key]) < ENOUGH:
                samples[key].append(sampler())
    return {key: statistics.median(seconds) for key, seconds in samples.items()}


def interleaved(runners: Mapping[Key, Runner], rounds: int) -> dict[Key, float]:
    """Each warm runner's median seconds."""
    return take_turns({key: lambda run=run: sample(run) for key, run in runners.items()}, rounds)


def peak_host_bytes(runner: Runner) -> int:
    """The most that Python and NumPy hold at once during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        runner()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
