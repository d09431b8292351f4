"""Times several runners side by side."""

import os
import statistics
import time
import tracemalloc
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Runner = Callable[[], object]

SHORTEST_SAMPLE = 0.02  # seconds; quicker work is repeated
SETTLE = 0.03  # seconds for the last runner's threads to stop spinning
# Processor time compares well on a busy machine, but hides how well work spreads over the cores.
clock = time.process_time if os.environ.get("BENCHMARK_CLOCK") == "cpu" else time.perf_counter


def interleaved(runners: Mapping[Key, Runner], rounds: int) -> dict[Key, float]:
    """Each warm runner's median seconds. They take turns, so that drift falls on all alike."""
    samples: dict[Key, list[float]] = {key: [] for key in runners}
    for _ in range(rounds):
        for key, runner in runners.items():
            time.sleep(SETTLE)
            start, calls = clock(), 0
            while (elapsed := clock() - start) < SHORTEST_SAMPLE:
                runner()
                calls += 1
            samples[key].append(elapsed / calls)
    return {key: statistics.median(seconds) for key, seconds in samples.items()}


def peak_host_bytes(runner: Runner) -> int:
    """The most that Python and NumPy hold at once during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        runner()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
