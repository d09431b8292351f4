"""Tells the user when work runs on NumPy because it cannot run as a shader."""

import os
import warnings
from inspect import currentframe

from glbackend.core.errors import FallbackError, FallbackWarning


class Fallbacks:
    """Raises if strict, and otherwise warns once a reason."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._warned: set[str | type] = set()

    def report(self, name: str, reason: str, kind: type | None = None) -> None:
        """Reasons of one `kind` count as one, whatever sizes they quote."""
        if self._strict:
            raise FallbackError(f"{name} can only run on NumPy, and strict is set: {reason}")
        if (kind or reason) not in self._warned:
            warnings.warn(f"{name} runs on NumPy: {reason}", FallbackWarning, _caller_depth())
            self._warned.add(kind or reason)

    def report_failure(self, name: str, error: Exception) -> None:
        self.report(name, str(error).removesuffix("."), type(error))


def _caller_depth() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, depth = currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
