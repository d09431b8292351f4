"""The lock that lets any thread use an engine, and its renewal in a forked child."""

import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from glbackend.core import forks

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device

_Method = TypeVar("_Method", bound=Callable[..., Any])

live_engines: weakref.WeakSet[Any] = weakref.WeakSet()


class Locked:
    """The part of an `Engine` that threads take turns at: a lock, and the device that it guards."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.device: Device | None = None
        live_engines.add(self)


def exclusive(function: _Method) -> _Method:
    """Make `function` hold its engine's lock, and restore the thread's GL state when it ends."""

    @wraps(function)
    def take_turn(engine: Locked, *arguments: Any, **options: Any) -> Any:
        device = engine.device
        with engine.lock:
            if device is None:
                return function(engine, *arguments, **options)
            # No `finally`, and no context manager: an interrupt can land inside either.
            try:
                result = function(engine, *arguments, **options)
                device.context.hand_back()
            except BaseException:
                device.recover()
                raise
            return result

    return cast(_Method, take_turn)


def _after_fork() -> None:
    for engine in live_engines:
        engine.lock = threading.RLock()  # whoever held the old one is not in this process
        if engine.device is not None:
            engine.device.context.disown(forks.FORKED)


forks.in_every_child(_after_fork)
