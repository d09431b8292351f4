"""Gives a context a thread that lives as long as it does.

On Windows a headless context has a hidden window. It is freed when the thread that made it ends,
and only that thread can destroy it.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from glbackend.gpu import window_systems


class HomedContext:
    """A glcontext context that is made and released on a thread of its own, and used on any."""

    standalone = True

    def __init__(self, create: Callable[[], Any]) -> None:
        made: Future[Any] = Future()
        self._released: SimpleQueue[None] = SimpleQueue()  # safe to use from a finalizer
        threading.Thread(
            target=_keep, args=(create, made, self._released), name="glbackend context", daemon=True
        ).start()
        self._native = made.result()
        self.load_opengl_function = self._native.load_opengl_function

    def __enter__(self) -> None:
        self._native.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._native.__exit__(*exception)

    def release(self) -> None:
        """Ask the thread to release it. This does not wait, since a finalizer may call it."""
        self._released.put(None)


def _keep(create: Callable[[], Any], made: "Future[Any]", released: "SimpleQueue[None]") -> None:
    try:
        native = create()
        window_systems.switch(window_systems.current(), None)
    except BaseException as error:
        made.set_exception(error)
        return
    made.set_result(native)
    released.get()
    native.release()
