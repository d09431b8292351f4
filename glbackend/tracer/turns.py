"""Lets one thread trace at a time, since a trace changes the user's objects for a while."""

import threading
from collections.abc import Callable
from typing import Any

from glbackend.core import forks


class _Turn:
    def __init__(self) -> None:
        self._renew()
        forks.in_every_child(self._renew)

    def _renew(self) -> None:
        self._lock: Any = threading.RLock()
        # During a turn, the ids of the objects that other threads' replays have assigned to.
        self.written: set[int] | None = None

    def take(self, function: Callable[[], Any], timeout: float = -1, otherwise: Any = None) -> Any:
        """Wait for this thread's turn and call `function`. After `timeout`, return `otherwise`."""
        if self._lock._is_owned():
            return function()
        # The lock is asked whose it is, twice, since an interrupt can land anywhere here.
        try:
            try:
                if not self._lock.acquire(timeout=timeout):
                    return otherwise
                self.written = set()
                return function()
            finally:
                self._end()
        finally:
            self._end()

    def _end(self) -> None:
        if self._lock._is_owned():
            self.written = None
            self._lock.release()


turn = _Turn()
