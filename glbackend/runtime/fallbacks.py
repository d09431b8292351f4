"""Tells the user when work runs on NumPy because it cannot run as a shader."""

import os
import warnings
from inspect import currentframe

from glbackend.core.dtypes import HOST_DTYPES, DType
from glbackend.core.errors import FallbackError, FallbackWarning
from glbackend.graph import tracing

_NARROWER = {"f": "pass dtype=gl.float32", "i": "pass dtype=gl.int32", "u": "pass dtype=gl.uint32"}


class Fallbacks:
    """Raises if strict, and otherwise warns once a reason."""

    def __init__(self, strict: bool) -> None:
        self.is_silent = False  # where everything runs on NumPy
        self._strict = strict
        self._warned: set[object] = set()

    def report(self, name: str, reason: str, kind: object = None) -> None:
        """Reasons of one `kind` count as one, whatever sizes they quote."""
        if self.is_silent or tracing.is_portable():  # an export has rules of its own
            return
        if self._strict:
            raise FallbackError(f"{name} can only run on NumPy, and strict is set: {reason}")
        kind = reason if kind is None else kind
        if kind not in self._warned:
            warnings.warn(f"{name} runs on NumPy: {reason}", FallbackWarning, _caller_depth())
            self._warned.add(kind)

    def report_dtype(self, name: str, dtype: DType) -> None:
        """Report the fallback of `name`, if `dtype` is one that stays on the host."""
        if dtype in HOST_DTYPES and not self.is_silent and dtype not in self._warned:
            advice = f"; {_NARROWER[dtype.kind]} to run on shaders" if dtype.kind != "c" else ""
            self.report(name, f"no texture holds {dtype}{advice}", dtype)

    def report_failure(self, name: str, error: Exception) -> None:
        self.report(name, str(error).removesuffix("."), type(error))


def _caller_depth() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, depth = currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
