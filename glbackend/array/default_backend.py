"""The default backend: that of the innermost `with` block, or else one for the whole process."""

import os
import threading
from typing import Any

from glbackend.array.tensor import Backend, scopes
from glbackend.core import forks

_default_lock = threading.Lock()


def _renew_lock() -> None:
    global _default_lock
    _default_lock = threading.Lock()


forks.in_every_child(_renew_lock)


def default_backend() -> Backend:
    """Return the backend on which new tensors are made.

    It is that of the innermost `with backend:` block, or else one for the whole process. That one
    is made on first use, from the environment variables GLBACKEND_MODE (auto, gl or cpu),
    GLBACKEND_STRICT=1 and GLBACKEND_MEMORY_LIMIT (in bytes).

    Raises:
        ValueError: One of those variables has a value that is not valid.
        ContextError: GLBACKEND_MODE is gl, and no usable context can be opened.
    """
    if (backend := scopes.innermost()) is not None:
        return backend
    with _default_lock:
        if scopes.outermost is None:
            mode: Any = os.environ.get("GLBACKEND_MODE", "").strip().lower() or "auto"
            if mode not in ("auto", "gl", "cpu"):
                raise ValueError(f"GLBACKEND_MODE must be auto, gl or cpu, not {mode!r}")
            scopes.outermost = Backend(
                mode, strict=_default_strict(), memory_limit=_default_memory_limit()
            )
        return scopes.outermost


def _default_strict() -> bool:
    text = os.environ.get("GLBACKEND_STRICT", "").strip().lower()
    if text not in ("", "0", "false", "1", "true"):
        raise ValueError(f"GLBACKEND_STRICT must be 1, true, 0 or false, not {text!r}")
    return text in ("1", "true")


def _default_memory_limit() -> int | None:
    text = os.environ.get("GLBACKEND_MEMORY_LIMIT", "").strip()
    if text and not (text.isdecimal() and int(text)):
        raise ValueError(f"GLBACKEND_MEMORY_LIMIT must be a positive number of bytes, not {text!r}")
    return int(text) if text else None
