"""The library's exceptions and warning, and access to NumPy's floating-point error state."""

from contextvars import Context
from functools import lru_cache

import numpy as np


class ContextError(RuntimeError):
    """Raised when there is no usable OpenGL context, or a tensor's data went with its context.

    Opening fails if there is no OpenGL 3.3 driver, or if it fails the self-check. Data is lost when
    the backend is closed or the GPU is reset, and a forked child cannot reach it. The message says
    which.
    """


class FallbackError(RuntimeError):
    """Raised when work can only run on NumPy, and that is not allowed.

    It replaces FallbackWarning on a backend with `strict=True`. An export to WebGL raises it too.
    """


class ShaderError(RuntimeError):
    """Raised when the driver rejects a shader. The message has its log and the numbered source."""


class OutOfMemoryError(MemoryError):
    """Raised when a tensor does not fit in `memory_limit`, in memory or in one texture."""


class FallbackWarning(UserWarning):
    """Issued when work runs on NumPy because it cannot run as a shader.

    The result is still right. A backend warns once for each reason, and with `strict=True` raises
    FallbackError instead.
    """


class UnsupportedError(TypeError):
    """Raised for an argument that is refused on purpose.

    Our versions of NumPy's functions catch it, and let NumPy itself answer the call.
    """


_quiet = Context()
_quiet.run(np.seterr, all="ignore")

# `quietly().run(function, ...)` is `np.errstate(all="ignore")` at a tenth of the cost. A shader
# cannot warn of an overflow, so NumPy's side does not either.
quietly = _quiet.copy

(_error_state,) = _quiet  # NumPy's context variable


def raised_kinds() -> frozenset[str]:
    """Name the floating-point errors that `np.errstate` or `np.seterr` has set to "raise"."""
    return _raised_kinds(_error_state.get(None))


@lru_cache(maxsize=16)
def _raised_kinds(current: object) -> frozenset[str]:
    return frozenset(kind for kind, response in np.geterr().items() if response == "raise")
