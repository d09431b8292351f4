"""The life of a device: opening and checking its context, replacing a lost one, and closing."""

from contextlib import suppress

from glbackend.core import forks
from glbackend.core.driver_profile import GPU, IMAGE_UNITS, LLVMPIPE, Rates
from glbackend.core.errors import ContextError
from glbackend.core.settings import Settings
from glbackend.glsl.storage import Target
from glbackend.gpu.commands import Commands
from glbackend.gpu.context import CLOSED, LOST, Context
from glbackend.gpu.interrupts import uninterrupted
from glbackend.gpu.measuring import compute_is_faster, measure_rates
from glbackend.gpu.opening import adopt, open_headless
from glbackend.gpu.programs import ProgramCache
from glbackend.gpu.self_check import doubles_pass, flushes_doubles, self_check
from glbackend.gpu.textures import TexturePool
from glbackend.gpu.transfers import Transfers
from glbackend.gpu.watchdog import Watchdog

# Devices on callers' contexts, dropped at a moment when their context was not current.
_abandoned: list["Device"] = []


class Device(Commands):
    """An OpenGL context that has passed the self-check, with its textures and programs."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.context = self._open_context()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def measure_rates(self) -> Rates:
        return self.unmetered(measure_rates)

    def close(self) -> None:
        """Free all GL objects, and the context if it is ours."""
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
        """Close from a finalizer, which may run at any moment and on any thread."""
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
        """Replace a lost context with a new one. Data that was only in its textures is gone."""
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


def _target(context: Context, settings: Settings) -> Target:
    """Describe the driver's limits and the backend's settings, for lowering."""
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
