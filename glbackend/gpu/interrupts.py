"""Delays signal handlers, such as Ctrl-C's, during work that must not be interrupted.

Building a context is one case. moderngl runs Python helpers from C, does not check whether they
raised, and then crashes on the missing result. So nothing may raise while they run: neither a
signal handler nor the recursion limit.
"""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_SIGNALS = [int(number) for number in signal.valid_signals()]
_HELPER_FRAMES = 40  # the deepest helper compiles a regular expression


def uninterrupted(
    work: Callable[_Arguments, _Result], *arguments: _Arguments.args, **options: _Arguments.kwargs
) -> _Result:
    """Call `work`. The Python handlers of any signals that arrive meanwhile run after it."""
    _descend(_HELPER_FRAMES)
    if threading.current_thread() is not threading.main_thread():  # handlers run only there
        return work(*arguments, **options)
    handlers: dict[int, Any] = {
        number: handler for number in _SIGNALS if callable(handler := signal.getsignal(number))
    }
    arrived: dict[int, FrameType | None] = {}
    holding = True

    def hold(number: int, frame: FrameType | None) -> None:
        if holding:
            arrived[number] = frame
        else:  # one handler raised before this one was put back
            signal.signal(number, handlers[number])
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, hold)
        return work(*arguments, **options)
    finally:
        holding = False
        for number, handler in handlers.items():
            signal.signal(number, handler)
        _deliver([(handlers[number], number, frame) for number, frame in arrived.items()])


def _deliver(signals: list[tuple[Any, int, FrameType | None]]) -> None:
    """Run every handler, even if an earlier one raises."""
    if signals:
        handler, number, frame = signals[0]
        try:
            handler(number, frame)
        finally:
            _deliver(signals[1:])


def _descend(frames: int) -> None:
    """Raise RecursionError unless the stack has room for `frames` more."""
    if frames:
        _descend(frames - 1)
