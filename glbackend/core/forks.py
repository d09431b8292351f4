"""Handles `fork`, whose child inherits locks with no owner and a driver without its threads."""

import os
import sys
from collections.abc import Callable

from glbackend.core.errors import ContextError

FORKED = (
    "this process was forked after OpenGL was used, and a driver does not survive that; "
    'start workers with multiprocessing.get_context("spawn")'
)

_driver_started = False
_driver_inherited = False


def in_every_child(action: Callable[[], None]) -> None:
    """Call `action` in each forked child, on platforms that can fork."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)


def start_driver() -> None:
    """Note that a context is being opened. Raise in a forked child, where that would hang."""
    global _driver_started
    if _driver_inherited:
        raise ContextError(FORKED)
    _driver_started = True


def _inherit_driver() -> None:
    global _driver_inherited
    # The program's own contexts count too. glcontext loads a backend only to open one.
    store = getattr(sys.modules.get("moderngl"), "_store", None)
    _driver_inherited = (
        _driver_started
        or getattr(store, "default_context", None) is not None
        or any(f"glcontext.{name}" in sys.modules for name in ("egl", "x11", "darwin"))
    )


in_every_child(_inherit_driver)
