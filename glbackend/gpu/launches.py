"""Launches a batch of passes. All that does not change from run to run is worked out once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import moderngl
import numpy as np

from glbackend.core.errors import ContextError
from glbackend.glsl.batches import Batch, Launch
from glbackend.glsl.passes import Scalars, ints
from glbackend.glsl.shells import COMPUTE_GROUP
from glbackend.glsl.storage import Target
from glbackend.gpu.barriers import FETCH, FRAMEBUFFER, IMAGE, Accesses
from glbackend.gpu.context import Context
from glbackend.gpu.programs import Compiled, ProgramCache, Uniform
from glbackend.gpu.textures import Lease, SizeClass, Texture, TexturePool
from glbackend.gpu.watchdog import STALLING_WORK, Watchdog

_DRAW_TARGET = -1  # among the image units, as a place where an output is bound


class Window(NamedTuple):
    """One draw or dispatch of a pass."""

    uniforms: tuple[tuple[Uniform, bytes], ...]
    box: tuple[int, ...]  # the viewport, or the workgroups across and down
    work: int  # in shader instructions


class BoundLaunch(NamedTuple):
    """The arguments of a launch's GL calls."""

    compiled: Compiled
    first_used: tuple[tuple[int, SizeClass], ...]
    samplers: tuple[tuple[int, int], ...]  # each input's texture and unit
    images: tuple[tuple[int, int], ...]
    scalars: tuple[tuple[Uniform, Scalars], ...]  # those that hold variables
    writes: tuple[int, ...]
    is_guarded: bool  # if binding its outputs failed, it would overwrite a tensor
    windows: tuple[Window, ...]
    last_used: tuple[int, ...]


class BoundBatch:
    """A batch on one device. It holds while none of the device's programs is released."""

    def __init__(
        self, batch: Batch, programs: ProgramCache, pool: TexturePool, target: Target
    ) -> None:
        keys = [(x.work.program, target.compute or x.work.groups > 0) for x in batch.launches]
        compiled = programs.get_all(keys)
        self.generation, self._clock = programs.generation, programs.clock
        self.outputs = batch.outputs
        self._needs_barriers = target.workgroups  # GL itself orders all but image stores
        safe: set[int] = set()  # the places where one of the batch's own textures is bound
        self.launches = [
            _bind(
                launch,
                program,
                [pool.size_class(batch.textures[at]) for at in launch.first_used],
                safe,
            )
            for launch, program in zip(batch.launches, compiled, strict=True)
        ]
        self.launch_count = sum(len(launch.windows) for launch in self.launches)
        self._passes = list(
            zip(self.launches, map(_accesses, batch.launches, compiled), strict=True)
        )
        self._work = sum(window.work for launch in self.launches for window in launch.windows)
        self.nbytes = sum(size.nbytes for x in self.launches for _, size in x.first_used)
        # Taking the same textures again lets framebuffers with several targets be reused.
        self._last_textures: list[Any] = [None] * len(batch.textures)

    def run(
        self,
        context: Context,
        pool: TexturePool,
        watchdog: Watchdog,
        inputs: Sequence[Lease],
        variables: Sequence[np.generic],
    ) -> list[Lease]:
        """The outputs' textures. Errors are checked at the end: GL keeps them until then."""
        textures: list[Texture] = self._last_textures
        now = self._clock()
        for at, lease in enumerate(inputs):
            if lease.texture.gone:  # its name may now be another's
                raise ContextError(lease.texture.gone)
            textures[at] = lease.texture
        is_long = self._work > watchdog.budget
        if not is_long:
            watchdog.before_launch(self._work)
        before_pass = context.barriers.before_pass if self._needs_barriers else None
        for launch, accesses in self._passes:
            compiled, first_used, samplers, images, scalars, writes, is_guarded, windows, spent = (
                launch
            )
            compiled.last_used = now
            for at, size_class in first_used:
                textures[at] = pool.take(size_class, textures[at])
            for at, unit in samplers:
                textures[at].gl.use(unit)
            for at, unit in images:
                textures[at].gl.bind_to_image(unit, True, False)
            for uniform, values in scalars:
                uniform.set(values.encode(variables))
            if before_pass is not None:
                before_pass(textures, accesses)
            for uniforms, box, work in windows:
                if is_long:
                    watchdog.before_launch(work)
                for uniform, value in uniforms:
                    if uniform.value != value:
                        uniform.set(value)
                if compiled.vertex_array is None:
                    for unit, at in enumerate(writes):
                        textures[at].gl.bind_to_image(unit, False, True)
                    if is_guarded:
                        context.check("before a dispatch")
                    if work > STALLING_WORK and context.software:
                        context.dispatch_slowly(compiled.gl.glo, *box)
                    else:
                        compiled.gl.run(*box)
                    continue
                if len(writes) == 1:
                    target = textures[writes[0]].target
                else:
                    target = pool.target_for(tuple([textures[at] for at in writes]))
                if target.viewport != box:
                    target.set_viewport(box)
                target.gl.use()
                if is_guarded:
                    context.check("before a draw")
                compiled.vertex_array.render(moderngl.TRIANGLES, 3)
            for at in spent:
                pool.give_back(textures[at])
        context.check("in a launch")
        leases = {at: pool.lease(textures[at]) for at in set(self.outputs) if at >= len(inputs)}
        return [leases[at] if at in leases else inputs[at] for at in self.outputs]


def _accesses(launch: Launch, compiled: Compiled) -> Accesses:
    read_bit = IMAGE if compiled.image_units else FETCH
    write_bit = IMAGE if compiled.vertex_array is None else FRAMEBUFFER
    return Accesses(launch.reads, read_bit, launch.writes, write_bit)


def _bind(
    launch: Launch, compiled: Compiled, size_classes: list[SizeClass], safe: set[int]
) -> BoundLaunch:
    work, is_compute = launch.work, compiled.vertex_array is None
    units = compiled.image_units or compiled.sampler_units
    reads = tuple((at, units[name]) for name, at in zip(work.inputs, launch.reads, strict=True))
    places = set(range(len(launch.writes))) if is_compute else {_DRAW_TARGET}
    is_guarded = not places <= safe
    safe -= set(compiled.image_units.values())
    safe |= places

    fixed, scalars = list(compiled.sampler_values), []
    for name, value in work.uniforms.items():
        if uniform := compiled.uniforms.get(name):  # the compiler drops what nothing reads
            if isinstance(value, bytes):
                fixed.append((uniform, value))
            elif value.has_variables:
                scalars.append((uniform, value))
            else:
                fixed.append((uniform, value.encode(())))
    windows = []
    for window in work.windows():
        _, width, first, end = window
        box: tuple[int, ...] = (0, first, width, end - first)
        if work.groups:
            box = (end - first, 1)
        elif is_compute:
            box = (-(-width // COMPUTE_GROUP[0]), -(-(end - first) // COMPUTE_GROUP[1]))
        placed = compiled.uniforms.get("u_window")
        uniforms = (*fixed, *([(placed, ints(*window))] if placed else []))
        windows.append(
            Window(uniforms, box, (end - first) * (1 if work.groups else width) * work.work)
        )
    return BoundLaunch(
        compiled,
        tuple(zip(launch.first_used, size_classes, strict=True)),
        () if compiled.image_units else reads,
        reads if compiled.image_units else (),
        tuple(scalars),
        launch.writes,
        is_guarded,
        tuple(windows),
        launch.last_used,
    )
