"""Spreads a kernel's tasks over the cores. NumPy releases the GIL inside its loops."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TypeAlias

from glbackend.core import forks
from glbackend.core.driver_profile import usable_cores

Work: TypeAlias = Callable[[Iterator[int]], None]

_NANOSECONDS_A_THREAD = 400_000  # less work does not pay for waking one
_MAX_THREADS = 8  # each takes the GIL between NumPy calls, so more would only queue for it
_THREAD_GAIN = 0.5  # of a core's speed, for each thread after the first
_IDLE_SECONDS = 1.0  # then a helper ends, so that an idle process forks with one thread


def threads_for(nanoseconds: float) -> int:
    """Choose how many threads should share work that would take one of them `nanoseconds`."""
    wanted = int(nanoseconds // _NANOSECONDS_A_THREAD)
    return 1 if wanted < 2 else min(wanted, usable_cores(), _MAX_THREADS)


def speedup(threads: int) -> float:
    """Estimate how many times as fast as one thread this many are."""
    return 1 + _THREAD_GAIN * (threads - 1)


def share(work: Work, tasks: int, threads: int) -> None:
    """Call `work` on up to `threads` threads. Between them their iterators give `range(tasks)`.

    The caller works too, and waits only for tasks that a helper has begun. So it finishes even if
    no helper comes: when they serve another caller, BLAS has the cores, or Python is exiting.
    """
    helpers = min(threads, tasks) - 1
    if helpers < 1:
        work(iter(range(tasks)))
        return
    waiting = deque(range(tasks))
    shares = [_Share(work, waiting) for _ in range(helpers)]
    try:
        _helpers.offer(shares)
        work(_taken_from(waiting))
    finally:
        waiting.clear()
        for each in shares:
            each.close()
    for each in shares:
        if each.errors:
            raise each.errors.pop()


def in_parts(work: Callable[[slice], object], length: int, step: int, nanoseconds: float) -> None:
    """Call `work` on each slice of `step` in `range(length)`, on threads if that pays.

    `nanoseconds` is how long one thread would take for all of it.
    """

    def each(numbers: Iterator[int]) -> None:
        for number in numbers:
            work(slice(number * step, (number + 1) * step))

    share(each, -(-length // step), threads_for(nanoseconds))


def _taken_from(waiting: deque[int]) -> Iterator[int]:
    while True:
        try:
            task = waiting.popleft()
        except IndexError:
            return
        yield task


class _Share:
    """One helper's part in a call. Once closed, it refers to none of the caller's arrays."""

    def __init__(self, work: Work, waiting: deque[int]) -> None:
        self.errors: list[BaseException] = []
        self._work: Work | None = work
        self._waiting = waiting
        self._context = copy_context()  # which holds NumPy's errstate
        self._running = threading.Lock()

    def run(self) -> None:
        with self._running:
            self._run_unless_closed(self._work)

    def close(self) -> None:
        self._work = None
        with self._running:
            pass

    def _run_unless_closed(self, work: Work | None) -> None:
        try:
            if work is not None:
                self._context.run(work, _taken_from(self._waiting))
        except BaseException as error:
            self.errors.append(error)
            self._waiting.clear()


class _Helpers:
    """Daemon threads, started when they are needed and common to all callers."""

    def __init__(self) -> None:
        self._offers: SimpleQueue[_Share] = SimpleQueue()
        # Each enters itself, so that an interrupt in a caller cannot spoil the count.
        self._serving: set[int] = set()

    def offer(self, shares: list[_Share]) -> None:
        if sys.is_finalizing():  # starting a thread would hang
            return
        with suppress(RuntimeError):  # the system has no more threads
            for number, each in enumerate(shares):
                if number >= len(self._serving):
                    threading.Thread(target=self._serve, name="glbackend", daemon=True).start()
                self._offers.put(each)

    def _serve(self) -> None:
        self._serving.add(threading.get_ident())
        with suppress(Empty):
            while True:
                self._offers.get(timeout=_IDLE_SECONDS).run()
        self._serving.remove(threading.get_ident())


_helpers = _Helpers()


def _start_afresh() -> None:
    global _helpers
    _helpers = _Helpers()  # a child has none of its parent's threads


forks.in_every_child(_start_afresh)
