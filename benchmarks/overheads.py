"""glbackend against itself and against bare moderngl: what views, size and start-up cost."""

import subprocess
import sys
from collections.abc import Iterator

import glbackend as gl
from benchmarks import bare
from benchmarks.timing import Runner, interleaved, peak_host_bytes
from benchmarks.workloads import gelu, normal

_FIRST_RESULT = """
import numpy as np, glbackend as gl
assert (gl.Backend("gl").asarray(np.ones(1024, np.float32)) + 1).numpy()[0] == 2
"""


def measure_overheads(rounds: int) -> dict[str, float]:
    """Each overhead, as a ratio."""
    ratios = {}
    for measure in (_views, _small_chain, _small_vmap, _scaling, _start_up):
        ratios.update(measure(rounds))
    return ratios


def _against(baseline: Runner, runners: dict[str, Runner], rounds: int) -> dict[str, float]:
    runners = {**runners, "baseline": baseline}
    for runner in runners.values():
        runner()
    seconds = interleaved(runners, rounds)
    unit = seconds.pop("baseline")
    return {name: taken / unit for name, taken in seconds.items()}


def _views(rounds: int) -> dict[str, float]:
    side, backend = 4096, gl.Backend("gl", strict=True)
    x, y = (backend.asarray(normal(side, side, seed=seed)) for seed in range(2))
    row, wide = backend.asarray(normal(side)), backend.asarray(normal(side + 4, side + 4))
    views = {
        "a broadcast row, against a contiguous operand": row,
        "a broadcast column, likewise": row[:, None],
        "an aligned slice, likewise": wide[4:, 4:],
        "an unaligned slice, likewise": wide[1:-3, 1:-3],
    }
    runners = {name: lambda view=view: gl.realize(x + view) for name, view in views.items()}
    return _against(lambda: gl.realize(x + y), runners, rounds)


def _small_chain(rounds: int) -> dict[str, float]:
    array = normal(1024)
    x = gl.Backend("gl", strict=True).asarray(array)
    draw = bare.BareElementwise(bare.open_context(), "result = x * 1.01 + 0.5;", [array])

    def ten_ops():
        y = x
        for _ in range(5):
            y = y * 1.01 + 0.5
        gl.realize(y)

    return _against(draw.run, {"ten small ops, in bare draws and waits": ten_ops}, 5 * rounds)


def _small_vmap(rounds: int) -> dict[str, float]:
    x = gl.Backend("cpu").asarray(normal(8, 4))

    def work(y):
        return (gl.tanh(y * y) + 1).sum(axis=-1)

    mapped = gl.vmap(work)
    runners = {"a small eager vmap, against the same ops on the batch": lambda: mapped(x).numpy()}
    return _against(lambda: work(x).numpy(), runners, 5 * rounds)


def _scaling(rounds: int) -> Iterator[tuple[str, float]]:
    runners, memory = [], []
    for size in (1 << 22, 10 << 22):
        backend = gl.Backend("gl", strict=True)
        x = backend.asarray(normal(size))
        runners.append(lambda x=x: gl.realize(gelu(gl, x)))
        runners[-1]()
        host, stats = peak_host_bytes(runners[-1]), backend.stats()
        memory.append(host + stats.bytes_live + stats.bytes_pooled)
    yield from _against(runners[0], {"time at ten times the size": runners[1]}, rounds).items()
    yield "memory at ten times the size", memory[1] / memory[0]


def _start_up(rounds: int) -> dict[str, float]:
    def script(*arguments: str) -> Runner:
        return lambda: subprocess.run([sys.executable, *arguments], check=True)

    return _against(
        script(bare.__file__),
        {"start-up, against a bare script": script("-c", _FIRST_RESULT)},
        rounds,
    )
