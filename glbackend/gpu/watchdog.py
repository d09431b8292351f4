"""Keeps the work that a driver holds at once short enough for the system's watchdog.

Windows resets a GPU that spends about two seconds on one submission, and a driver may submit all
that it has been given together. So work is counted across passes and calls, in shader instructions.
The same count says when there is enough to submit, since a flush costs the host a dozen launches.
"""

from math import inf
from time import perf_counter

from glbackend.gpu.context import Context

_SHORT_SECONDS = 0.1  # a budget that is spent sooner is doubled
_LONG_SECONDS = 0.5  # one that we wait longer for is halved
_MAX_SCALE = 64  # work is only estimated, so quick kernels must not excuse slow ones without limit
_FLUSHES_A_BUDGET = 128  # so a slow GPU starts once it has about a millisecond's work,
_LAUNCHES_A_FLUSH = 96  # or this many launches, however small,
_BYTES_A_FLUSH = 1 << 20  # or this much to upload

# A software renderer also waits inside draws and uploads, where moderngl holds the GIL, and it
# computes inside a dispatch. This much work would stop other threads for about ten milliseconds.
STALLING_WORK = 1 << 30


class Watchdog:
    """A count of queued work.

    Its budget starts out fit for a slow GPU, then follows the real speed.
    """

    def __init__(self, budget: int, context: Context) -> None:
        self._context = context
        self._stalling = STALLING_WORK if context.software else inf
        self._least, self._most = budget // _MAX_SCALE, budget * _MAX_SCALE
        self.budget = budget
        self._queued = 0
        self._started = 0.0

    def before_launches(self, count: int, work: int) -> None:
        """Count new work, first waiting for the driver if it would pass the budget."""
        if self._queued and self._queued + work > self.budget:
            self._wait()
        elif self._queued > self._stalling:
            self.finish()
        if not self._queued:
            self._started = perf_counter()
        self._queued += work
        self._context.unflushed += (
            count / _LAUNCHES_A_FLUSH + work * _FLUSHES_A_BUDGET / self.budget
        )

    def repeats_a_flush(self, count: int, work: int) -> int:
        """Find how many repeats of `count` launches are worth one flush."""
        return 1 + min(_LAUNCHES_A_FLUSH // count, self.budget // _FLUSHES_A_BUDGET // work)

    def before_upload(self, nbytes: int) -> None:
        if self._queued > self._stalling:
            self.finish()
        self._context.unflushed += nbytes / _BYTES_A_FLUSH

    def before_download(self) -> None:
        """Wait for the queued work here, since the read would hold the GIL while it waited."""
        if self._queued:
            self.finish()

    def finish(self) -> None:
        """Wait until the driver has done all its work."""
        self._context.finish()
        self._queued = 0

    def _wait(self) -> None:
        share = self._queued / self.budget
        start = perf_counter()
        self.finish()
        end = perf_counter()
        if end - start > _LONG_SECONDS:
            self.budget = max(self.budget // 2, self._least)
        elif end - self._started < _SHORT_SECONDS * share:
            self.budget = min(self.budget * 2, self._most)
