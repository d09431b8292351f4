"""`python -m glbackend`: the driver, its limits and a self-test, for a bug report."""

import platform
import sys
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

import glbackend as gl
from glbackend.core.dtypes import TEXTURE_DTYPES

_LIMITS = {
    "texture side": "GL_MAX_TEXTURE_SIZE",
    "texture units": "GL_MAX_TEXTURE_IMAGE_UNITS",
    "render targets": "GL_MAX_DRAW_BUFFERS",
    "uniform components": "GL_MAX_FRAGMENT_UNIFORM_COMPONENTS",
}


def _checks() -> Iterator[tuple[str, bool]]:
    """Each check's name, and whether the default backend passes it."""
    for dtype in sorted(TEXTURE_DTYPES, key=str):
        patterns = np.random.default_rng(0).integers(2 if dtype.kind == "b" else 256, size=420)
        table = patterns.astype(np.uint8).view(dtype).reshape(-1, 5)
        yield f"{dtype} transpose", gl.asarray(table).T.numpy().tobytes() == table.T.tobytes()

    values = np.linspace(0.01, 80, 1001, dtype=np.float32)
    for name in ("exp", "log", "tanh", "sqrt", "sin"):
        exact = getattr(np, name)(values.astype(np.float64))
        error = np.abs(getattr(gl, name)(gl.asarray(values)).numpy() - exact)
        yield name, bool(np.all(error <= 4 * np.spacing(np.abs(exact).astype(np.float32))))

    special = gl.asarray([np.nan, np.inf, 1.0])
    yield "NaN", np.array_equal((special - special).numpy(), [np.nan, np.nan, 0], equal_nan=True)
    yield "rounding between ops", ((gl.asarray([1.0]) + 1e8) - 1e8).tolist() == [0]
    yield "division", (gl.asarray([165.0, 91.0]) / gl.asarray([15.0, 7.0])).tolist() == [11, 13]
    yield "integers", (gl.asarray([16777217, 2**31 - 1]) + 2).tolist() == [16777219, 1 - 2**31]


def main() -> int:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "moderngl", "glcontext"))
    print(f"glbackend {gl.__version__} on Python {platform.python_version()}, {packages}")
    print(f"system: {platform.platform()}")
    try:
        backend = gl.Backend("gl", strict=True)
    except gl.ContextError as error:
        print(f"renderer: none, so every kernel runs on NumPy\ncause: {error}")
        backend = gl.Backend("cpu")
    if device := backend._engine.device:
        info = device.context.gl.info
        print(f"renderer: {backend.renderer} ({info['GL_VENDOR']})")
        print(f"software: {'yes' if device.context.software else 'no'}")
        print(f"GL version: {info['GL_VERSION']}")
        print(f"limits: {', '.join(f'{name} {info[key]}' for name, key in _LIMITS.items())}")
    with backend:
        results = dict(_checks())
    failed = [name for name, passed in results.items() if not passed]
    outcome = f"FAILED: {', '.join(failed)}" if failed else f"passed all {len(results)} checks"
    print(f"self-test on {'shaders' if device else 'NumPy'}: {outcome}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
