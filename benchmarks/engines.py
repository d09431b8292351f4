"""Who is measured: glbackend in each configuration, bare shaders, and the installed peers."""

import re
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import glbackend as gl
from benchmarks import bare, namespaces
from benchmarks.bare_matmul import BareMatmul
from benchmarks.workloads import Workload
from grade_photo import WHITE_BALANCE


class Trial(NamedTuple):
    """One engine, set up for one workload."""

    run: Callable[[], object]  # from resident inputs to a resident result, waited for
    result: Callable[[], np.ndarray]
    round_trip: Callable[[], object] | None = None  # from NumPy arrays to one, if that differs


Engine = Callable[[Workload, list[np.ndarray]], Trial | None]


def _library(
    xp: Any, fetch: Callable[[Any], np.ndarray], wait: Callable[[Any], object] | None = None
) -> Engine:
    """An engine that calls the workload's function. With `wait`, its memory is not the host's."""

    def engine(workload: Workload, arrays: list[np.ndarray]) -> Trial | None:
        function = workload.bound_to(xp)
        inputs = [xp.asarray(array) for array in arrays]

        def round_trip():
            return fetch(function(*map(xp.asarray, arrays)))

        if wait is None:
            return Trial(lambda: function(*inputs), round_trip)
        return Trial(lambda: wait(function(*inputs)), lambda: fetch(function(*inputs)), round_trip)

    return engine


def _glbackend(mode: str = "gl", **options: Any) -> Engine | None:
    try:
        backend = gl.Backend(mode, strict=True, **options)
    except gl.ContextError:
        if options.get("launch") == "compute":  # GL 3.3
            return None
        raise
    return _library(namespaces.for_glbackend(backend), gl.Tensor.numpy, gl.realize)


def _bare() -> Engine:
    context = bare.open_context()
    context.gc_mode = "context_gc"

    def engine(workload: Workload, arrays: list[np.ndarray]) -> Trial | None:
        context.__enter__()  # and it stays current, as in a plain script
        context.gc()
        if workload.name == "matmul":
            shader = BareMatmul(context, *arrays)
        elif workload.glsl:
            shader = bare.BareElementwise(context, workload.glsl, arrays)
        else:
            return None
        return Trial(shader.run, shader.result)

    return engine


def _numexpr() -> Engine:
    import numexpr

    def engine(workload: Workload, arrays: list[np.ndarray]) -> Trial | None:
        if not workload.numexpr:
            return None
        names: dict[str, Any] = dict(zip("xyz", arrays, strict=False))
        if workload.name == "photo":
            squares = np.linspace(-1, 1, len(arrays[0]), dtype=np.float32) ** 2 / 2
            names |= {"down": squares[:, None, None], "across": squares[:, None]}
            names["balance"] = WHITE_BALANCE

        def as_float32(literal: re.Match[str]) -> str:  # numexpr would widen everything to float64
            names[name := f"c{len(names)}"] = np.float32(eval(literal[0]))
            return name

        literals = r"\(1 / [\d.]+\)|\d+\.\d+"
        steps = [re.sub(literals, as_float32, step).split(" = ") for step in workload.numexpr]

        def run():
            values = dict(names)
            for name, expression in steps:
                values[name] = numexpr.evaluate(expression, values)
            return values["r"].astype(arrays[0].dtype, copy=False)

        return Trial(run, run)

    return engine


def _torch(device: str) -> Engine | None:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        return None
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    xp = namespaces.for_torch(torch, device)
    wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else None
    return _library(xp, lambda x: x.cpu().numpy(), wait)


def _jax() -> Engine:
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")
    xp = namespaces.for_jax(jax)
    return _library(xp, np.asarray, jax.block_until_ready)


def _cupy() -> Engine:
    import cupy
    from cupyx.scipy.special import erf

    xp = namespaces.for_numpy_like(cupy, erf)
    return _library(xp, cupy.asnumpy, lambda _: cupy.cuda.Device().synchronize())


# Each engine's maker, and the package that it needs.
ENGINES: dict[str, tuple[Callable[[], Engine | None], str]] = {
    "numpy": (lambda: _library(namespaces.for_numpy_like(np, special.erf), np.asarray), "numpy"),
    "gl": (_glbackend, "moderngl"),
    "scalar": (partial(_glbackend, packed=False), "moderngl"),
    "unfused": (partial(_glbackend, fuse=False), "moderngl"),
    "fragment": (partial(_glbackend, launch="fragment"), "moderngl"),
    "compute": (partial(_glbackend, launch="compute"), "moderngl"),
    "auto": (partial(_glbackend, "auto"), "moderngl"),
    "cpu": (partial(_glbackend, "cpu"), "numpy"),
    "bare": (_bare, "moderngl"),
    "numexpr": (_numexpr, "numexpr"),
    "torch": (partial(_torch, "cpu"), "torch"),
    "jax.jit": (_jax, "jax"),
    "torch-cuda": (partial(_torch, "cuda"), "torch"),
    "cupy": (_cupy, "cupy"),
}


def open_engines(names: list[str]) -> dict[str, Engine]:
    """Those of `names` that can run here."""
    opened = {name: ENGINES[name][0]() for name in names if find_spec(ENGINES[name][1])}
    return {name: engine for name, engine in opened.items() if engine is not None}
