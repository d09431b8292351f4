"""What a call costs the host when the GPU is infinitely fast. It runs under a stand-in driver."""

import time
from collections.abc import Callable

import moderngl
import numpy as np

import glbackend as gl
from benchmarks import bare
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from benchmarks.tables import rounded, table
from benchmarks.workloads import WORKLOADS, as_tuple

_SIZES = {"add": 1 << 16, "gray-scott": 256**2, "heat": 256**2, "resnet-18": 0, "minilm": 0}
_ROUNDS = 7
_SAMPLE = 0.03  # seconds


def _seconds(call: Callable[[], object]) -> float:
    """The processor time of one call, the driver's threads included."""
    start, calls = time.process_time(), 0
    while (elapsed := time.process_time() - start) < _SAMPLE:
        call()
        calls += 1
    return elapsed / calls


def least_seconds(*calls: Callable[[], object], rounds: int = _ROUNDS) -> list[float]:
    """Time the calls in turn, after one run of each, and give each one's least processor time."""
    for call in calls:
        call()
    samples = [[_seconds(call) for call in calls] for _ in range(rounds)]
    return [min(times) for times in zip(*samples, strict=True)]


def bare_draws(context: moderngl.Context) -> tuple[Callable[[], None], int]:
    """Make a function that draws with plain moderngl, and say how many draws it does."""
    arrays = [np.ones(1024, np.float32)] * 2
    # They take turns, so that each draw binds a program, two textures and a target, as ours do.
    shaders = [bare.BareElementwise(context, f"result = x {sign} y;", arrays) for sign in "+*"] * 50

    def draw_all() -> None:
        for shader in shaders:
            shader.draw()

    return draw_all, len(shaders)


def main() -> None:
    backend = gl.Backend("gl", strict=True, launch="fragment")
    draw_all, count = bare_draws(bare.open_context())
    lines, draws = [], []
    for workload in (workload for workload in WORKLOADS + NETWORKS if workload.name in _SIZES):
        for jit in (False, True) if hasattr(gl, "jit") else (False,):
            function = workload.bound_to(for_glbackend(backend, jit))
            inputs = [backend.asarray(array) for array in workload.inputs(_SIZES[workload.name])]

            def call(function=function, inputs=inputs) -> None:
                gl.realize(*as_tuple(function(*inputs)))

            call()
            call()
            before = backend.stats().launches
            call()
            launches = backend.stats().launches - before
            drawing, taken = least_seconds(draw_all, call)
            draws.append(drawing / count)
            lines.append((workload.name, "jitted" if jit else "eager", launches, taken))
    draw = min(draws)
    print(f"{backend.renderer}\nA bare draw costs the host {rounded(1e6 * draw, 2)} µs.\n")
    header = ["work", "call", "launches", "host time, ms", "bare draws a launch"]
    rows = [
        [name, kind, launches, rounded(1e3 * taken, 3), rounded(taken / launches / draw, 2)]
        for name, kind, launches, taken in lines
    ]
    print(table(header, rows))


if __name__ == "__main__":
    main()
