"""Who is measured: glbackend in each configuration, bare shaders, and the installed peers."""

import os
import re
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, special

import glbackend as gl
from benchmarks import bare, namespaces
from benchmarks.bare_matmul import BareMatmul
from benchmarks.workloads import Workload, as_tuple
from grade_photo import WHITE_BALANCE


class Trial(NamedTuple):
    """One engine, set up for one workload."""

    call: Callable[[], Any]  # from resident inputs to resident results, with no wait
    results: Callable[[], list[np.ndarray]]
    wait: Callable[[Any], object] | None = None  # for a call's results; None if a call blocks
    round_trip: Callable[[], object] | None = None  # from NumPy arrays to NumPy arrays
    backend: gl.Backend | None = None

    def run(self, calls: int = 1) -> None:
        """Make that many calls, and wait once."""
        for _ in range(calls - 1):
            results = self.call()
            if self.backend:  # pending work that nobody reads would never run
                self.backend._engine.evaluate([result._node for result in results])
            del results
        results = self.call()
        if self.wait:
            self.wait(results)


Engine = Callable[[Workload, list[np.ndarray]], Trial | None]


def _library(
    xp: Any,
    fetch: Callable[[Any], np.ndarray],
    wait: Callable[[Any], object] | None = None,
    backend: gl.Backend | None = None,
) -> Engine:
    """An engine that calls the workload's function."""

    def engine(workload: Workload, arrays: list[np.ndarray]) -> Trial | None:
        if workload.writes and getattr(xp, "is_immutable", False):
            return None
        if workload.needs and getattr(xp, workload.needs, None) is None:
            return None
        function = workload.bound_to(xp)

        def upload():
            return [xp.asarray(array.copy() if workload.writes else array) for array in arrays]

        def call(inputs):
            return as_tuple(function(*inputs))

        def round_trip():
            return [fetch(result) for result in call(upload())]

        return Trial(partial(call, upload()), round_trip, wait, round_trip, backend)

    return engine


def _glbackend(mode: str = "gl", jit: bool = False, **options: Any) -> Engine | None:
    try:
        backend = gl.Backend(mode, strict=True, **options)
    except gl.ContextError:
        if options.get("launch") == "compute":  # GL 3.3
            return None
        raise
    xp = namespaces.for_glbackend(backend, jit)
    return _library(xp, gl.Tensor.numpy, lambda results: gl.realize(*results), backend)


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
        return Trial(shader.draw, lambda: [shader.result()], lambda _: context.finish())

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

        real = np.promote_types(arrays[0].dtype, np.float32).type

        def typed(literal: re.Match[str]) -> str:  # numexpr would widen everything to float64
            names[name := f"c{len(names)}"] = real(eval(literal[0]))
            return name

        literals = r"\(1 / [\d.]+\)|\d+\.\d+"
        steps = [re.sub(literals, typed, step).split(" = ") for step in workload.numexpr]

        def run():
            values = dict(names)
            for name, expression in steps:
                values[name] = numexpr.evaluate(expression, values)
            return values["r"].astype(arrays[0].dtype, copy=False)

        return Trial(run, lambda: [run()])

    return engine


def _torch(device: str) -> Engine | None:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        return None
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    xp = namespaces.for_torch(torch, device)
    if device == "cuda":
        return _library(xp, lambda x: x.cpu().numpy(), lambda _: torch.cuda.synchronize())
    return _library(xp, torch.Tensor.numpy)


def _jax() -> Engine:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes most of a GPU
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")
    xp = namespaces.for_jax(jax)
    engine = _library(xp, np.asarray, jax.block_until_ready)
    # JAX narrows float64, unless a switch changes the defaults of every other workload too.
    return lambda workload, arrays: (
        None if arrays[0].dtype == np.float64 else engine(workload, arrays)
    )


def _cupy() -> Engine:
    import cupy
    from cupyx.scipy import ndimage as cupy_ndimage
    from cupyx.scipy.special import erf

    xp = namespaces.for_numpy_like(cupy, erf, cupy_ndimage)
    return _library(xp, cupy.asnumpy, lambda _: cupy.cuda.Device().synchronize())


_CONFIGURATIONS = {
    "gl": {},
    "auto": {"mode": "auto"},
    "cpu": {"mode": "cpu"},
    "fragment": {"launch": "fragment"},
    "compute": {"launch": "compute"},
    "scalar": {"packed": False},
    "unfused": {"fuse": False},
}

# Each engine's maker, and the package that it needs.
ENGINES: dict[str, tuple[Callable[[], Engine | None], str]] = {
    "numpy": (
        lambda: _library(namespaces.for_numpy_like(np, special.erf, ndimage), np.asarray),
        "numpy",
    ),
    **{
        name + suffix: (partial(_glbackend, jit=bool(suffix), **options), "moderngl")
        for name, options in _CONFIGURATIONS.items()
        for suffix in ("", "-jit")
    },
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
