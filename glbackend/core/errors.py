"""The exceptions and the warning that the library raises."""

from contextvars import Context
from functools import lru_cache

import numpy as np


class ContextError(RuntimeError):
    """There is no usable OpenGL context, or the data went with it."""


class FallbackError(RuntimeError):
    """A strict backend met a kernel that can only run on NumPy."""


class ShaderError(RuntimeError):
    """The driver rejected a shader. The message holds its log and the numbered source."""


class OutOfMemoryError(MemoryError):
    """A tensor does not fit in `memory_limit`, in the driver's memory or in one texture."""


class FallbackWarning(UserWarning):
    """Work ran on NumPy because it could not run as a shader."""


class UnsupportedError(TypeError):
    """We refuse this argument on purpose. Inside one of NumPy's own functions, NumPy answers."""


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
