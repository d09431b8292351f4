"""The GL objects of one context, and how work on them recovers from a fault."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from glbackend.core.errors import ContextError
from glbackend.glsl.storage import Target
from glbackend.gpu.context import CLOSED, LOST, Context
from glbackend.gpu.interrupts import uninterrupted
from glbackend.gpu.programs import ProgramCache
from glbackend.gpu.textures import TexturePool
from glbackend.gpu.watchdog import Watchdog

_Result = TypeVar("_Result")


class Resources(ABC):
    """The part of a `Device` that launches and transfers use: its context, pool and programs."""

    context: Context
    target: Target
    pool: TexturePool
    programs: ProgramCache
    watchdog: Watchdog

    def __init__(self) -> None:
        self._busy = False  # the driver has work that nobody has waited for
        self.launches = self.uploads = self.downloads = 0

    def wait(self) -> None:
        """Wait until the driver has finished all its work, and raise if any failed."""
        if self._busy and self.context.gone is None:
            self.attempt(self._finish)
        self._busy = False

    def attempt(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call `work` with the context current. If memory runs out, free some and try again."""
        try:
            if self.context.gone == LOST and self.context.theirs is None:
                self._reopen()
            self.context.claim()
            self._busy = True
            try:
                return work(*arguments)
            except MemoryError:  # NumPy's too, since textures may be in host memory
                self.programs.forget_uniforms()
            self.pool.make_room()  # only now, since the traceback held the first try's textures
            self._finish()  # a driver frees a texture only after its last reader has run
            return work(*arguments)
        except BaseException:
            self.programs.forget_uniforms()
            if self.context.gone is not None:
                self._forget_objects(self.context.gone)
            raise

    def tidy(self) -> None:
        """Return unused textures to the pool, and free those past its limits."""
        if not self.context.is_usable():
            self._forget_objects(str(self.context.gone))
        self.pool.collect()
        if self.pool.is_overfull():
            with suppress(ContextError):  # the caller's context is busy; the next launch trims
                self.context.claim()
                self.pool.trim()

    def recover(self) -> None:
        """Restore the thread's context and the pool's counts after an exception or an interrupt."""
        try:
            self.context.hand_back()
        finally:
            self.pool.recount()

    def unmetered(self, work: Callable[[Self], _Result]) -> _Result:
        """Call `work` outside the user's counters and limits, and then free what it made.

        It gets a pool and a program cache of its own. The self-checks and the timings run in this
        way.
        """
        self.attempt(self._finish)  # which reopens a lost context before its pool is set aside
        return uninterrupted(self._unmetered, work)

    def _unmetered(self, work: Callable[[Self], _Result]) -> _Result:
        counts = (self.launches, self.uploads, self.downloads)
        users = (self.target, self.pool, self.programs)
        max_side = self.target.profile.max_side
        self.target = self.target._replace(max_side=max_side)
        self.pool = TexturePool(self.context, max_side, None)
        self.programs = ProgramCache(self.context)
        try:
            return work(self)
        finally:
            pool, programs = self.pool, self.programs
            self.launches, self.uploads, self.downloads = counts
            self.target, self.pool, self.programs = users
            if self.context.gone is not None:
                self._forget_objects(self.context.gone)
            elif self.context.is_current():
                programs.release()
                pool.release(CLOSED)

    @abstractmethod
    def _reopen(self) -> None:
        """Replace a lost context with a new one."""

    def _forget_objects(self, reason: str) -> None:
        self.pool.forget(reason)
        self.programs = ProgramCache(self.context, self.programs.compiles)

    def _finish(self) -> None:
        self.watchdog.finish()
        self.context.check_for_reset()
        self.context.check("while finishing its work")
