"""What the way from a call to its launch costs the host. It runs under a stand-in driver.

Name some of its measures, such as `jitted_add`, to take only those.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any
from unittest.mock import patch

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from benchmarks import bare, imported
from benchmarks.drivers.host_time import bare_draws, least_seconds
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from benchmarks.tables import rounded, table
from benchmarks.workloads import concentrations, gray_scott
from glbackend.core.driver_profile import LLVMPIPE
from glbackend.gpu.context import Context
from glbackend.gpu.functions import Functions
from glbackend.runtime import placement, plans
from glbackend.runtime.costs import Speeds
from glbackend.runtime.host_rates import MEASURED
from glbackend.runtime.replay import Replay

Row = tuple[str, object]

_VECTOR = np.ones(1 << 16, np.float32)
_STEPS = 1000
_ROWS = 100
_RELEASE_BEHAVIOR = 0x82FB
_LENGTHS = range(33, 64, 4)  # the shaders of one serve them all
_ADD = """#version 430
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D x;
layout(binding = 1) uniform sampler2D y;
layout(binding = 0, rgba32f) writeonly uniform image2D total;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(total, at, texelFetch(x, at, 0) + texelFetch(y, at, 0));
}"""


@contextmanager
def _counting(owner: Any, name: str) -> Iterator[Any]:
    with patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as calls:
        yield calls


def _in_bare_draws(call: Callable[[], object]) -> float:
    """Our calls are timed with no context current, as in a program that has none of its own."""
    context = bare.open_context()
    draws, per_call = bare_draws(context)
    context.__exit__(None, None, None)

    def bound_draws() -> None:
        with context:
            for _ in range(20):  # so that binding is a negligible part
                draws()

    ours, theirs = least_seconds(call, bound_draws)
    return ours / (theirs / 20 / per_call)


def _jitted_add(backend: gl.Backend) -> Iterator[Row]:
    add, x, y = gl.jit(lambda x, y: x + y), backend.asarray(_VECTOR), backend.asarray(_VECTOR)

    def hundred() -> None:
        for _ in range(100):
            add(x, y)

    yield "a jitted `x + y` with no wait, in bare draws", rounded(_in_bare_draws(hundred) / 100, 2)


def _loop_step(_: gl.Backend) -> Iterator[Row]:
    for launch in ("fragment", "compute"):
        x = gl.Backend("gl", strict=True, launch=launch).asarray(_VECTOR)
        for what, loop in [
            ("`fori_loop` of `x * 0.5 + 1`", partial(_fori, lambda i, x: x * 0.5 + 1)),
            ("`fori_loop` of `x * 0.5 + i`", partial(_fori, lambda i, x: x * 0.5 + i)),
            ("two-launch `scan`", partial(gl.scan, lambda x, _: (x + 1, x[:9]), length=_STEPS)),
        ]:
            draws = _in_bare_draws(partial(gl.jit(loop), x)) / _STEPS
            yield f"a step of a jitted {what}, {launch} launch, in bare draws", rounded(draws, 2)


def _fori(body: Callable[[Any, Any], Any], x: gl.Tensor) -> gl.Tensor:
    return gl.fori_loop(0, _STEPS, body, x)


def _realized_add(backend: gl.Backend) -> Iterator[Row]:
    context = bare.open_context()
    *inputs, total = [context.texture((128, 128), 4, _VECTOR, dtype="f4") for _ in range(3)]
    shader, x, y = context.compute_shader(_ADD), backend.asarray(_VECTOR), backend.asarray(_VECTOR)
    context.__exit__(None, None, None)

    def by_hand() -> None:
        with context:
            for unit, texture in enumerate(inputs):
                texture.use(unit)
            total.bind_to_image(0, read=False)
            context.memory_barrier(context.SHADER_IMAGE_ACCESS_BARRIER_BIT)
            shader.run(16, 16)
            context.finish()

    ours, theirs = least_seconds(lambda: gl.realize(x + y), by_hand)
    what = "`gl.realize(x + y)`, against a bare bind, dispatch, finish and unbind"
    yield what, rounded(ours / theirs, 2)


def _flushes(backend: gl.Backend) -> Iterator[Row]:
    step, x = gl.jit(lambda x: x * 0.5 + 1), backend.asarray(_VECTOR)
    gl.realize(step(x))
    # Unbinding flushes too, unless the driver has let the context turn that off.
    context = backend._engine.device.context
    context.claim()
    unbinding_flushes = Functions(context.gl).ints(_RELEASE_BEHAVIOR) != (0,)
    context.hand_back()
    flushing = "hand_back" if unbinding_flushes else "flush"
    with _counting(Context, flushing) as flushes, _counting(Context, "finish") as finishes:
        first = None
        for done in range(1, _STEPS + 1):
            x = step(x)
            first = first or (done if flushes.called else None)
        x.numpy()
    yield "1,000 small jitted steps and one read: flushes", flushes.call_count + finishes.call_count
    yield "the same: steps before the GPU starts", first


def _eager_network(backend: gl.Backend) -> Iterator[Row]:
    (network,) = [network for network in NETWORKS if network.name == "minilm"]
    run = network.bound_to(for_glbackend(backend))
    inputs = [backend.asarray(array) for array in network.inputs(0)]
    for _ in range(3):
        before = backend.stats().launches
        gl.realize(run(*inputs))
    launches = backend.stats().launches - before
    draws = _in_bare_draws(lambda: gl.realize(run(*inputs)))
    yield "eager MiniLM, bare draws a launch", rounded(draws / launches, 2)


def _new_lengths(backend: gl.Backend) -> Iterator[Row]:
    what = "MiniLM from ONNX at a new length, with nothing to compile, ms"
    try:
        from huggingface_hub import hf_hub_download

        from glbackend.onnx import load

        path = hf_hub_download(*imported.MINILM)
    except Exception as error:  # the hub's HTTP client has errors of its own
        yield what, f"NOT MEASURED: {type(error).__name__}"
        return
    model, times = load(path, device=backend), []
    for length in _LENGTHS:
        feeds = {name: tokens[:, :length] for name, tokens in imported.sentence().items()}
        compiles, start = backend.stats().compiles, time.process_time()
        model.run(None, feeds)
        if backend.stats().compiles == compiles:
            times.append(time.process_time() - start)
    yield what, rounded(1e3 * min(times), 2)


def _loops(backend: gl.Backend) -> Iterator[Row]:
    matrix = backend.asarray(np.ones((_ROWS, 1000), np.float32))
    with _counting(plans, "plan") as planned:
        for row in matrix:
            gl.realize(gl.sum(row * row))
    yield f"a loop over the {_ROWS} rows of a matrix: plans", planned.call_count
    step = gl.jit(lambda row: matrix[row] * 2)
    with _counting(Replay, "__init__") as traced:
        for row in range(_ROWS):
            step(row)
    yield f"a jitted step given {_ROWS} different ints: traces", traced.call_count


def _gray_scott(_: gl.Backend) -> Iterator[Row]:
    backend, arrays = gl.Backend("auto"), concentrations(256**2)
    step, fields = gl.jit(partial(gray_scott, np)), list(map(backend.asarray, arrays))
    # NumPy's kernels, as llvmpipe's rates choose; a stand-in GPU would win by doing no work.
    with patch.object(placement, "measured_speeds", lambda _: Speeds(LLVMPIPE.rates, MEASURED)):
        ours, numpys = least_seconds(
            lambda: gl.realize(*step(*fields)), partial(gray_scott, np, *arrays)
        )
    yield "jitted Gray-Scott, 256², mode auto, speed against NumPy", rounded(numpys / ours, 2)


def _growth(backend: gl.Backend) -> Iterator[Row]:
    def pending_sums(size: int) -> None:
        x = gnp.asarray(backend.asarray(np.ones(64, np.float32)))
        gnp.array([(x + at).sum(keepdims=True) for at in range(size)]).tolist()

    def many_results(size: int) -> None:
        gl.jit(lambda x: [x + at for at in range(size)])(backend.asarray(np.ones(64, np.float32)))

    def increment(tensors: list[gl.Tensor]) -> None:
        for x in tensors:
            x += 1

    def writing(size: int) -> Callable[[], object]:
        tensors = [backend.asarray(np.ones(64, np.float32)) for _ in range(size)]
        return partial(gl.jit(increment), tensors)

    def afresh(work: Callable[[int], None], size: int) -> Callable[[], object]:
        sizes = count(size)  # so that no plan is found in the cache
        return lambda: work(next(sizes))

    for what, size, make in [
        ("`np.array` of 1,000 pending sums", 1000, partial(afresh, pending_sums)),
        ("a trace with 4,000 results", 4000, partial(afresh, many_results)),
        ("a replay that writes 1,000 arguments", 1000, writing),
    ]:
        # Not in turn, or the smaller would shrink the pool of textures each time.
        whole, quarter = (least_seconds(make(x), rounds=3)[0] for x in (size, size // 4))
        yield f"{what}: ms; times a quarter as many", f"{1e3 * whole:.0f}; {whole / quarter:.1f}"


_MEASURES = [
    _jitted_add,
    _loop_step,
    _realized_add,
    _flushes,
    _eager_network,
    _new_lengths,
    _loops,
    _gray_scott,
    _growth,
]


def main() -> None:
    backend = gl.Backend("gl", strict=True, launch="compute")
    print(f"{backend.renderer}, with compute launch\n")
    chosen = [x for x in _MEASURES if not sys.argv[1:] or x.__name__[1:] in sys.argv[1:]]
    print(table(["what", "figure"], [row for measure in chosen for row in measure(backend)]))


if __name__ == "__main__":
    main()
