"""Plans: graphs without their data, each with its kernels and executables for either side."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from glbackend.core.driver_profile import WEBGL
from glbackend.core.dtypes import DOUBLES
from glbackend.glsl.storage import Target
from glbackend.graph.hoisting import Hoisting, hoist
from glbackend.graph.loops import Loop, with_bodies
from glbackend.graph.nodes import Node, reachable
from glbackend.graph.plan import plan
from glbackend.runtime.executable import Executable, Placed
from glbackend.runtime.loop_bodies import LoopBody, body_of


class Plan:
    """A recipe that computes `results` from the placeholders `arguments`, with shaders or NumPy.

    A plan that `is_replayed` also reads the other stored nodes behind its results. These `fixed`
    inputs seldom change, so work that depends only on them is hoisted into its executables' setup.
    """

    def __init__(
        self,
        arguments: Sequence[Node],
        results: Sequence[Node],
        fuse: bool,
        target: Target | None,
        is_replayed: bool = False,
        may_flush: bool = True,  # subnormal doubles, in hoisted work
    ) -> None:
        self.arguments = arguments
        self.is_replayed = is_replayed
        self.hoisting = hoist(results, arguments) if is_replayed else Hoisting(results, [], {})
        self.results, self.fixed = self.hoisting.results, self.hoisting.fixed
        self.inputs = [*arguments, *self.fixed]
        self.target = target
        self.flushes_doubles = self._flushes_doubles(self.results)  # if it runs with shaders
        # Placement's own records.
        self.costs: dict[bool, Any] = {}
        self.last_choice: Any = None
        self._fuse = fuse
        self._may_flush = may_flush
        self._steps: dict[bool, list[Placed]] = {}
        self._executables: dict[tuple[bool, bool], Executable] = {}
        self._bodies: dict[tuple[Loop, bool], tuple[LoopBody, Plan]] = {}

    @property
    def label(self) -> str:
        """Name the plan, for a message about its failure."""
        return "a jitted function" if self.is_replayed else self.steps(True)[-1][0].kernel.label

    @cached_property
    def needs_shaders(self) -> bool:
        """Tell whether any kernel has no NumPy twin."""
        return any(step.kernel.shader_only for step, _ in self.steps(True))

    def steps(self, with_shaders: bool) -> list[Placed]:
        """List the kernels of a run on one side, each with whether it runs as a shader."""
        if with_shaders not in self._steps:
            self._steps[with_shaders] = self._planned(self.results, with_shaders)
        return self._steps[with_shaders]

    def executable(self, with_shaders: bool, merge: bool = False) -> Executable:
        """Lower the plan for one side, or return the cached result."""
        key = (with_shaders, merge)
        if key not in self._executables:
            steps = []
            if once := list(self.hoisting.stand_ins):
                keeps_doubles = self._may_flush or not self._flushes_doubles(once)
                steps = self._planned(once, with_shaders and keeps_doubles, alone=once)
            self._executables[key] = Executable(
                [*steps, *self.steps(with_shaders)],
                self.inputs,
                self.results,
                self.target,
                self.hoisting if self.is_replayed else None,
                merge,
            )
        return self._executables[key]

    def body(self, loop: Loop, with_shaders: bool) -> tuple[LoopBody, "Plan"]:
        """Plan the body of one of this plan's loops."""
        key, target = (loop, with_shaders), self.target
        if key not in self._bodies:
            body = body_of(loop, with_shaders, target is not None and target.profile.doubles)
            self._bodies[key] = body, Plan(body.arguments, body.results, self._fuse, target, True)
        return self._bodies[key]

    def _planned(
        self, results: Sequence[Node], with_shaders: bool, alone: Iterable[Node] = ()
    ) -> list[Placed]:
        profile = WEBGL if self.target is None else self.target.profile
        can_launch = self.target is not None
        return [
            (x, can_launch and not x.on_host and (with_shaders or x.kernel.shader_only))
            for x in plan(results, self._fuse, with_shaders, profile, alone)
        ]

    def _flushes_doubles(self, results: Sequence[Node]) -> bool:
        flushes = self.target is not None and self.target.profile.flushes_doubles
        return flushes and any(node.dtype in DOUBLES for node in with_bodies(reachable(results)))
