"""Launches a batch of passes. All that does not change from run to run is worked out once."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.errors import ContextError
from glbackend.glsl.batches import Batch, Launch
from glbackend.glsl.passes import Scalars, ints
from glbackend.glsl.shells import COMPUTE_GROUP
from glbackend.glsl.storage import Target
from glbackend.gpu.barriers import FETCH, FRAMEBUFFER, IMAGE, Accesses
from glbackend.gpu.context import NO_ERROR
from glbackend.gpu.programs import CachedUniform, Compiled, Key
from glbackend.gpu.resources import Resources
from glbackend.gpu.textures import Lease, Shelf, Texture
from glbackend.gpu.watchdog import STALLING_WORK

_DRAW_TARGET = -1  # among the image units, as a place where an output is bound


class Window(NamedTuple):
    """One draw or dispatch of a pass."""

    uniforms: tuple[tuple[CachedUniform, bytes], ...]
    box: tuple[int, ...]  # the viewport, or the workgroups across and down
    work: int  # in shader instructions
    writes: tuple[int, ...]
    is_guarded: bool  # if binding its outputs failed, it would overwrite a tensor


class BoundLaunch(NamedTuple):
    """The arguments of a launch's GL calls."""

    compiled: Compiled
    first_used: tuple[tuple[int, Shelf], ...]
    samplers: tuple[tuple[int, int], ...]  # each input's texture and unit
    images: tuple[tuple[int, int], ...]
    scalars: tuple[tuple[CachedUniform, Scalars], ...]  # those that hold variables
    accesses: Accesses
    windows: tuple[Window, ...]
    last_used: tuple[int, ...]
    windows_at: Callable[[int], tuple[Window, ...]] | None  # by a loop's step, if they move with it


class BoundBatch:
    """A batch bound to one device. Call its methods through `Device.attempt`."""

    def __init__(self, batch: Batch, device: Resources) -> None:
        self._batch = batch
        self._device = device
        self._generation: object = None  # the program cache's, at the last `bind`

    def bind(self) -> None:
        """Compile the programs, and work out each GL call's arguments."""
        batch, device = self._batch, self._device
        if self._generation is device.programs.generation:
            return
        target = device.target
        compiled = device.programs.get_all(program_keys(batch, target))
        safe: set[int] = set()  # the places where one of the batch's own textures is bound
        launches = [
            _bind(x, program, [device.pool.shelf(batch.textures[at]) for at in x.first_used], safe)
            for x, program in zip(batch.launches, compiled, strict=True)
        ]
        self._passes = launches
        self._draws = not all(x.is_compute for x in compiled)
        # GL itself orders all but image stores.
        self._before_pass = device.context.barriers.before_pass if target.workgroups else None
        self._count = sum([len(x.windows) for x in launches])
        self._work = sum([window.work for x in launches for window in x.windows])
        self._nbytes = sum([shelf.size_class.nbytes for x in launches for _, shelf in x.first_used])
        # Taking the same textures again lets framebuffers with several targets be reused.
        self._last_textures: list[Any] = [None] * len(batch.textures)
        self._generation = device.programs.generation  # last, in case of an interrupt

    def launch(self, inputs: Sequence[Lease], variables: Sequence[np.generic]) -> list[Lease]:
        """Launch every pass, and return the outputs' textures.

        Errors are checked at the end, since GL keeps them until they are read.
        """
        batch, device = self._batch, self._device
        context, pool, watchdog = device.context, device.pool, device.watchdog
        if self._generation is not device.programs.generation:
            self.bind()
        textures: list[Texture] = self._last_textures
        pool.prepare(self._nbytes, len(textures))
        if batch.has_wide_ends:
            inputs = [plane for lease in inputs for plane in lease.planes]
        for at, lease in enumerate(inputs):
            texture = textures[at] = lease.texture
            if texture.gone:  # its name may now be another's
                raise ContextError(texture.gone)
        is_long = self._work > watchdog.budget
        if not is_long:
            watchdog.before_launches(self._count, self._work)
        if self._draws:
            context.prepare_draws()
        before_pass, now = self._before_pass, device.programs.clock()
        for launch in self._passes:
            compiled, first_used, samplers, images, scalars, accesses, windows, spent, _ = launch
            if launch.windows_at is not None:
                windows = launch.windows_at(int(variables[0]))
            compiled.last_used = now
            compiled.use()
            for at, shelf in first_used:
                textures[at] = pool.take(shelf, textures[at])
            for at, unit in samplers:
                textures[at].gl.use(unit)
            for at, unit in images:
                textures[at].gl.bind_to_image(unit, True, False)
            for uniform, values in scalars:
                uniform.set(values.encode(variables))
            if before_pass is not None:
                before_pass(textures, accesses)
            for uniforms, box, work, writes, is_guarded in windows:
                if is_long:
                    watchdog.before_launches(1, work)
                for uniform, value in uniforms:
                    if uniform.value != value:
                        uniform.set(value)
                if compiled.is_compute:
                    for unit, at in enumerate(writes):
                        textures[at].gl.bind_to_image(unit, compiled.reads_output, True)
                    if is_guarded and (error := context.gl.error) != NO_ERROR:
                        raise context.failure(error, "before a dispatch")
                    if work > STALLING_WORK and context.software:
                        context.dispatch_slowly(*box)
                    else:
                        context.dispatch(*box)
                    continue
                if len(writes) == 1:
                    target = textures[writes[0]].target
                else:
                    target = pool.target_for(tuple([textures[at] for at in writes]))
                if target.viewport != box:
                    target.set_viewport(box)
                target.gl.use()
                if is_guarded and (error := context.gl.error) != NO_ERROR:
                    raise context.failure(error, "before a draw")
                context.draw()
            for at in spent:
                pool.give_back(textures[at])
        context.check("in a launch")
        device.launches += self._count
        outputs = []
        for at in batch.outputs:
            outputs.append(pool.lease(textures[at]))
        return list(map(Lease.joined, batch.by_output(outputs))) if batch.has_wide_ends else outputs


def program_keys(batch: Batch, target: Target) -> list[Key]:
    """List the cache key of each pass's program."""
    return [(x.work.program, target.compute or x.work.groups > 0) for x in batch.launches]


def _accesses(launch: Launch, compiled: Compiled) -> Accesses:
    read_bit = IMAGE if compiled.image_units else FETCH
    write_bit = IMAGE if compiled.is_compute else FRAMEBUFFER
    return Accesses(launch.reads, read_bit, launch.writes, write_bit)


def _bind(launch: Launch, compiled: Compiled, shelves: list[Shelf], safe: set[int]) -> BoundLaunch:
    """Work out the arguments of one pass's GL calls, and update `safe` for the next pass."""
    work, is_compute = launch.work, compiled.is_compute
    units = compiled.image_units or compiled.sampler_units
    reads = tuple((at, units[name]) for name, at in zip(work.inputs, launch.reads, strict=True))
    places = set(range(len(launch.writes))) if is_compute else {_DRAW_TARGET}
    is_guarded = not places <= safe
    safe -= set(compiled.image_units.values())
    safe |= places

    fixed, scalars = list(compiled.sampler_values), []
    for name, value in work.uniforms.items():
        if uniform := compiled.uniform(name):  # the compiler drops what nothing reads
            if isinstance(value, bytes):
                fixed.append((uniform, value))
            elif value.has_variables:
                scalars.append((uniform, value))
            else:
                fixed.append((uniform, value.encode(())))
    placed = compiled.uniform("u_window")

    def bound_window(window: tuple[int, int, int, int]) -> Window:
        _, width, first, end = window
        box: tuple[int, ...] = (0, first, width, end - first)
        if work.groups:
            box = (end - first, 1)
        elif is_compute:
            box = (-(-width // COMPUTE_GROUP[0]), -(-(end - first) // COMPUTE_GROUP[1]))
        uniforms = (*fixed, *([(placed, ints(*window))] if placed else []))
        instructions = (end - first) * (1 if work.groups else width) * work.work
        return Window(uniforms, box, instructions, launch.writes, is_guarded)

    def windows_at(step: int) -> tuple[Window, ...]:
        return tuple(map(bound_window, work.windows(step)))

    return BoundLaunch(
        compiled,
        tuple(zip(launch.first_used, shelves, strict=True)),
        () if compiled.image_units else reads,
        reads if compiled.image_units else (),
        tuple(scalars),
        _accesses(launch, compiled),
        windows_at(0),
        launch.last_used,
        windows_at if work.band else None,
    )
