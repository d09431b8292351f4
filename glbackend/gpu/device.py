"""A context with all that is in it, and its recovery from faults."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from glbackend.core import forks
from glbackend.core.driver_profile import GPU, IMAGE_UNITS, LLVMPIPE, Rates
from glbackend.core.dtypes import Array, DType
from glbackend.core.errors import ContextError
from glbackend.core.settings import Settings
from glbackend.glsl import Lowered
from glbackend.glsl.batches import Batch
from glbackend.glsl.storage import Target
from glbackend.gpu.callbacks import uninterrupted
from glbackend.gpu.context import CLOSED, LOST, Context
from glbackend.gpu.launches import BoundBatch, program_keys
from glbackend.gpu.loops import RepeatedBatch
from glbackend.gpu.measuring import compute_is_faster, measure_rates
from glbackend.gpu.opening import adopt, open_headless
from glbackend.gpu.programs import MAX_PROGRAMS, ProgramCache
from glbackend.gpu.self_check import doubles_pass, flushes_doubles, self_check
from glbackend.gpu.textures import Lease, TexturePool, Wanted
from glbackend.gpu.transfers import Transfers
from glbackend.gpu.watchdog import Watchdog

_Result = TypeVar("_Result")

# Devices on callers' contexts, dropped at a moment when their context was not current.
_abandoned: list["Device"] = []


class Device:
    """A context with its textures and programs. Its methods claim the context as they need it."""

    target: Target
    pool: TexturePool
    programs: ProgramCache
    transfers: Transfers
    watchdog: Watchdog

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._busy = False  # the driver has work that nobody has waited for
        self.launches = self.uploads = self.downloads = 0
        self.context = self._open_context()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def upload(self, array: Array) -> Lease:
        """The texture, or the planes, that hold `array`'s elements."""
        lease = self.attempt(lambda: self.transfers.upload(array))
        self.uploads += 1
        return lease

    def download(self, lease: Lease, dtype: DType, size: int) -> Array:
        """The first `size` elements of a texture, in a new array."""
        return self.download_all([(lease, dtype, size, dtype)])[0]

    def download_all(self, values: Sequence[tuple[Lease, DType, int, DType]]) -> list[Array]:
        """Read each `Wanted` value into a new array, the small ones all in one download."""
        wanted = list(map(Wanted._make, values))
        arrays, count = self.attempt(lambda: self.transfers.download(wanted))
        self.downloads += count
        return arrays

    def bind(self, batch: Batch) -> BoundBatch:
        return BoundBatch(batch, self)

    def compile(self, batches: Sequence[Batch]) -> None:
        """Compile the batches' programs together, which is quicker than one batch at a time."""
        keys = [key for batch in batches for key in program_keys(batch, self.target)]
        if missing := self.programs.missing(keys):
            self.attempt(lambda: self.programs.get_all(missing[:MAX_PROGRAMS]))

    def bind_repeated(self, batch: Batch, reads: list[int], moves: list[int]) -> RepeatedBatch:
        return RepeatedBatch(batch, self, reads, moves)

    def run(self, lowered: Lowered, inputs: Sequence[Lease]) -> list[Lease]:
        """Launch a kernel that will not run again, and return the textures of its outputs."""
        return self.attempt(self.bind(Batch(*lowered)).launch, inputs, ())

    def wait(self) -> None:
        if self._busy and self.context.gone is None:
            self.attempt(self._finish)
        self._busy = False

    def attempt(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """Do GL `work`, and if memory runs out, free what can be freed and do it again."""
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
        """Bring the pool up to date."""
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

    def measure_rates(self) -> Rates:
        return self.unmetered(measure_rates)

    def unmetered(self, work: Callable[["Device"], _Result]) -> _Result:
        """Do `work` of our own, outside the user's counts and limits, and free what it made."""
        self.attempt(self._finish)  # and reopen a lost context, before its pool is set aside
        return uninterrupted(self._unmetered, work)

    def _unmetered(self, work: Callable[["Device"], _Result]) -> _Result:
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

    def close(self) -> None:
        if self.context.gone in (CLOSED, forks.FORKED):
            return
        try:
            self.context.claim()
        except ContextError:
            self.context.hand_back()
            if self.context.gone is None:
                raise
        else:
            self._release_objects()
        self.context.destroy()
        self._forget_objects(CLOSED)

    def abandon(self) -> None:
        """Close, for the garbage collector, which runs at any moment and on any thread."""
        if self.context.theirs is None:
            # A finalizer swallows an interrupt, which could leave the wrong context current.
            with suppress(ContextError):
                uninterrupted(self.close)
        elif self.context.is_usable():
            # Claiming it could take it from under its owner, or hide another backend's error.
            if self.context.is_current():
                self._release_objects()
            else:
                _abandoned.append(self)

    def _open_context(self) -> Context:
        given = self._settings.context
        context = open_headless(self._settings.device_index) if given is None else adopt(given)
        self.pool = TexturePool(context, 1, None)
        self.programs = ProgramCache(context)
        self.transfers = Transfers(self, context)
        return context

    def _start(self) -> None:
        """Check a new context, and choose its kind of launch."""
        target = self.target = _target(self.context, self._settings)
        self.pool = TexturePool(self.context, target.max_side, self._settings.memory_limit)
        self.watchdog = Watchdog(target.profile.work_between_waits, self.context)
        try:
            self.unmetered(self_check)
            has_choice = self._settings.launch == "auto" and target.workgroups
            if has_choice and target.profile.launch_trial and self.unmetered(compute_is_faster):
                self.target = target._replace(compute=True)
                self.unmetered(self_check)
            doubles = target.profile.doubles and self.unmetered(doubles_pass)
            flushes = doubles and self.unmetered(flushes_doubles)
            profile = target.profile._replace(doubles=doubles, flushes_doubles=flushes)
            self.target = self.target._replace(profile=profile)
            for _ in range(len(_abandoned)):
                _abandoned.pop(0).abandon()
        finally:
            self.context.hand_back()

    def _reopen(self) -> None:
        """Carry on in a new context, without the data that only the lost one held."""
        lost, compiles = self.context, self.programs.compiles
        self._forget_objects(LOST)
        lost.hand_back()
        self.context = self._open_context()
        self.programs.compiles = compiles
        try:
            lost.destroy()
            self._start()
        except BaseException:
            self.context.lose()  # unchecked, so the next use tries again
            raise

    def _release_objects(self) -> None:
        self.programs.release()
        self.pool.release(CLOSED)
        self.transfers.release()
        self.context.release_helpers()

    def _forget_objects(self, reason: str) -> None:
        self.pool.forget(reason)
        self.programs = ProgramCache(self.context, self.programs.compiles)

    def _finish(self) -> None:
        self.watchdog.finish()
        self.context.check_for_reset()
        self.context.check("while finishing its work")


def _target(context: Context, settings: Settings) -> Target:
    info, version = context.gl.info, context.gl.version_code
    if settings.launch == "compute" and version < 430:
        raise ContextError(
            f'launch="compute" needs OpenGL 4.3; {context.renderer} has {version / 100}'
        )
    max_side = min(info["GL_MAX_TEXTURE_SIZE"], *info["GL_MAX_VIEWPORT_DIMS"])
    # Apple's GPUs list doubles but have none, so a shader that uses them silently runs in software.
    is_apple_gpu = "apple" in context.renderer.lower() and not context.software
    profile = (LLVMPIPE if context.software else GPU)._replace(
        compute=version >= 430 and settings.launch != "fragment",
        wide_multiply=version >= 400 and "GL_ARB_gpu_shader5" in context.gl.extensions,
        integer_mix="GL_EXT_shader_integer_mix" in context.gl.extensions,
        doubles="GL_ARB_gpu_shader_fp64" in context.gl.extensions and not is_apple_gpu,
        max_side=max_side,
        image_units=IMAGE_UNITS if version >= 430 else 0,
        draw_buffers=min(info["GL_MAX_DRAW_BUFFERS"], info["GL_MAX_COLOR_ATTACHMENTS"]),
    )
    return Target(
        lanes=4 if settings.packed else 1,
        max_side=min(max_side, settings.max_texture_size or max_side),
        compute=settings.launch == "compute",
        profile=profile,
        workgroups=profile.compute,
    )
