"""Launches one batch at each step of a loop, swapping its textures between steps.

A step's GL calls depend only on which textures hold the carries. These arrangements soon repeat, so
the calls for each are listed just once.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from glbackend.core.errors import ContextError
from glbackend.glsl.batches import Batch
from glbackend.glsl.passes import Scalars
from glbackend.gpu.barriers import FETCH, FRAMEBUFFER, IMAGE
from glbackend.gpu.context import NO_ERROR
from glbackend.gpu.launches import BoundBatch, BoundLaunch, Window
from glbackend.gpu.programs import CachedUniform
from glbackend.gpu.resources import Resources
from glbackend.gpu.textures import Lease, Shelf, Texture
from glbackend.gpu.watchdog import STALLING_WORK
from glbackend.kernels.expression import Variable

_Call: TypeAlias = Callable[[], object]
_Planes: TypeAlias = tuple[Lease, ...]

_MAX_ARRANGEMENTS = 64  # whose calls are kept; a loop with more starts its list again


class _StepCalls:
    """One step's calls, and the textures in which it leaves the carries."""

    __slots__ = ("calls", "carries", "next")

    def __init__(self, calls: list[_Call], carries: tuple[_Planes, ...]) -> None:
        self.calls, self.carries = calls, carries
        self.next: _StepCalls | None = None


class RepeatedBatch(BoundBatch):
    """A batch that is a loop's whole body.

    Its values are numbered: first those given to `repeat`, starting with the carries, and then the
    batch's outputs. `reads` lists the batch's inputs, and `moves` each carry's next value.
    """

    def __init__(
        self, batch: Batch, device: Resources, reads: Sequence[int], moves: Sequence[int]
    ) -> None:
        super().__init__(batch, device)
        self.reads, self.moves = reads, moves

    def repeat(
        self,
        held: Sequence[Lease],
        steps: range,
        variables: Sequence[Any],
        words: Callable[[int], list[int]],
    ) -> list[Lease] | None:
        """Run `steps`, and return the carries' final textures.

        Return None, having run nothing, if one step is so long that the watchdog must split it.
        `words(step)` gives the first of the `variables`, which change with the step.
        """
        self.bind()
        device, count, work = self._device, self._count, self._work
        context, watchdog = device.context, device.watchdog
        if work > min(watchdog.budget, STALLING_WORK if context.software else work):
            return None
        if gone := next(filter(None, (x.texture.gone for y in held for x in y.planes)), None):
            raise ContextError(gone)
        device.pool.prepare(self._nbytes, len(self._batch.textures))
        if self._draws:
            context.prepare_draws()
        run = _LoopSteps(self, [lease.planes for lease in held], variables, words(0))
        current, now, is_counted = run.before_first, run.now, len(run.now) > 1
        try:
            while steps:
                length = watchdog.repeats_a_flush(count, work)
                stretch, steps = steps[:length], steps[length:]
                watchdog.before_launches(count * len(stretch), work * len(stretch))
                for step in stretch:
                    if is_counted:
                        now[:] = words(step)
                    else:
                        now[0] = step
                    current = current.next or run.after(current)
                    for call in current.calls:
                        call()
                context.check("in a loop")
                device.launches += count * len(stretch)
                context.flush_if_due()
        finally:
            run.close()
        return list(map(Lease.joined, current.carries))


class _LoopSteps:
    """The calls for each arrangement in one run of a loop.

    It writes only to textures that it took.
    """

    def __init__(
        self, bound: RepeatedBatch, held: list[_Planes], variables: Sequence[Any], now: list[int]
    ) -> None:
        self._bound, self._device, self._variables = bound, bound._device, variables
        self._others = held[len(bound.moves) :]
        self._given = [lease.texture for planes in held for lease in planes]
        self._own: list[Lease] = []
        self._known: dict[tuple[_Planes, ...], _StepCalls] = {}
        self._stores = any(x.compiled.is_compute for x in bound._passes)
        self._uses = Counter(x.compiled for x in bound._passes for _ in x.windows)
        self.now = now  # the variables of the step that is running
        self.before_first = _StepCalls([], tuple(held[: len(bound.moves)]))

    def after(self, current: _StepCalls) -> _StepCalls:
        """Find or list the calls of the step that follows `current`."""
        if len(self._known) > _MAX_ARRANGEMENTS:
            self._forget()
        if current.carries not in self._known:
            self._known[current.carries] = self._new(current.carries, current is self.before_first)
        current.next = self._known[current.carries]
        return current.next

    def close(self) -> None:
        """Record the loop's accesses for later barriers, and release its textures."""
        textures = [*self._given, *[lease.texture for lease in self._own]]
        self._device.context.barriers.after_passes(textures, self._stores)
        self._forget()

    def _forget(self) -> None:
        for current in (self.before_first, *self._known.values()):
            current.next = None  # they form a cycle, which would hold the leases
        self._known.clear()

    def _new(self, carries: tuple[_Planes, ...], is_first: bool) -> _StepCalls:
        bound, values = self._bound, [*carries, *self._others]
        batch, pool = bound._batch, self._device.pool
        leases = [lease for at in bound.reads for lease in values[at]]
        busy = {lease for planes in carries for lease in planes}
        for slot in batch.textures[len(leases) :]:
            leases.append(self._spare(pool.shelf(slot), busy))
        values += map(tuple, batch.by_output(leases[at] for at in batch.outputs))
        textures, calls = [lease.texture for lease in leases], list[_Call]()
        has_images = any(x.images for x in bound._passes)
        for launch in bound._passes:
            calls += self._calls(launch, textures, is_first or has_images)
            if not self._stores:
                self._device.context.barriers.before_pass(textures, launch.accesses)
        return _StepCalls(calls, tuple([values[at] for at in bound.moves]))

    def _spare(self, shelf: Shelf, busy: set[Lease]) -> Lease:
        pool = self._device.pool
        lease = next((x for x in self._own if x.texture.shelf is shelf and x not in busy), None)
        if lease is None:
            self._own.append(lease := pool.lease(pool.take(shelf)))
        busy.add(lease)
        return lease

    def _calls(self, launch: BoundLaunch, textures: list[Texture], guards: bool) -> Iterator[_Call]:
        compiled, gl = launch.compiled, self._device.context.gl
        compiled.last_used = self._device.programs.clock()
        compiled.use()  # now as well, for the uniforms that are set only once
        if len(self._uses) > 1:
            yield compiled.use
        for at, unit in launch.samplers:
            yield partial(textures[at].gl.use, unit)
        for at, unit in launch.images:
            yield partial(textures[at].gl.bind_to_image, unit, True, False)
        if self._stores:
            yield partial(gl.memory_barrier, FETCH | IMAGE | FRAMEBUFFER)
        fixed = []
        for uniform, scalars in launch.scalars:
            if (setter := self._setter(uniform, scalars)) is None:
                fixed.append((uniform, scalars.encode(self._variables)))
            else:
                yield setter
        for window in launch.windows if launch.windows_at is None else [None]:
            for uniform, value in (*fixed, *(window.uniforms if window else ())):
                if self._uses[compiled] > 1:
                    yield partial(uniform.set, value)
                else:
                    uniform.set(value)
            if window is None:
                yield partial(self._launch_band, launch, textures, guards)
            else:
                yield from self._launches(launch, window, textures, guards)

    def _launches(
        self, launch: BoundLaunch, window: Window, textures: list[Texture], guards: bool
    ) -> Iterator[_Call]:
        compiled, outputs = launch.compiled, tuple([textures[at] for at in window.writes])
        if compiled.is_compute:
            for unit, texture in enumerate(outputs):
                yield partial(texture.gl.bind_to_image, unit, compiled.reads_output, True)
        else:
            yield partial(self._aim, outputs, window.box)
        if guards and window.is_guarded:
            yield self._guard
        if compiled.is_compute:
            yield partial(self._device.context.dispatch, *window.box)
        else:
            yield self._device.context.draw

    def _launch_band(self, launch: BoundLaunch, textures: list[Texture], guards: bool) -> None:
        assert launch.windows_at is not None
        for window in launch.windows_at(self.now[0]):
            for uniform, value in window.uniforms:
                uniform.set(value)
            for call in self._launches(launch, window, textures, guards):
                call()

    def _aim(self, outputs: tuple[Texture, ...], box: tuple[int, ...]) -> None:
        target = outputs[0].target if len(outputs) == 1 else self._device.pool.target_for(outputs)
        if target.viewport != box:
            target.set_viewport(box)
        target.gl.use()

    def _guard(self) -> None:
        context = self._device.context
        if (error := context.gl.error) != NO_ERROR:
            raise context.failure(error, "before a launch")

    def _setter(self, uniform: CachedUniform, scalars: Scalars) -> _Call | None:
        """Make the call that sets a uniform, or return None if no step changes it."""
        now, words = self.now, array("I", scalars.encode(self._variables))
        places = [
            (at, x.number)
            for at, x in enumerate(scalars.values)
            if isinstance(x, Variable) and x.number < len(now)
        ]

        def set_uniform() -> None:
            for at, number in places:
                words[at] = now[number]
            uniform.set(words.tobytes())

        return set_uniform if places else None
