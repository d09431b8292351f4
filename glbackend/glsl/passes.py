"""A pass is one program run over one grid of texels. It is plain data, for any GL to execute."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from glbackend.core.driver_profile import DriverProfile
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.interface import Interface, Scalars, Uniforms, ints
from glbackend.glsl.storage import Slot, plane_names

__all__ = ["Pass", "Program", "Scalars", "Uniforms", "ints"]

_MAX_GROUPS = 65535  # in one dispatch


@dataclass(frozen=True)
class Program(ABC):
    """The structure that decides a shader's text. It is the program cache's key."""

    @abstractmethod
    def body(self) -> ShaderBuilder:
        """Build the shader's GLSL. This is called only when a cache misses."""


@lru_cache(maxsize=1024)
def _interface(program: Program) -> Interface:
    return program.body().interface


class Pass(NamedTuple):
    """Runs `program` at each texel of its outputs, which have one grid, or in `groups`."""

    program: Program
    inputs: dict[str, Slot]  # by sampler name
    outputs: tuple[Slot, ...]
    uniforms: Uniforms  # at most two, by their names in GL; the launcher sets `u_window`
    work: int  # about how many instructions a texel takes, or a whole workgroup
    groups: int  # how many workgroups run, or 0 if the program's body has no `threads`
    window_work: int  # the most instructions that one launch may take
    band: int = 0  # at each step of a loop it writes only the next so many texels, in place
    clearing: "Pass | None" = None  # runs first, on the same outputs, if this one adds to them

    @staticmethod
    def bound(
        profile: DriverProfile,
        program: Program,
        inputs: dict[str, Slot],
        outputs: Sequence[Slot],
        uniforms: Uniforms,
        work: int,
        groups: int = 0,
    ) -> "Pass":
        """Make a pass, and check that it binds exactly what `program` declares."""
        interface = _interface(program)
        arrays = interface.bind(inputs, outputs, uniforms)
        work *= profile.double_slowdown if interface.has_doubles else 1
        limit = profile.work_between_waits
        return Pass(program, inputs, tuple(outputs), arrays, work, groups, limit)

    def with_clearing(self) -> list["Pass"]:
        """List the passes to launch: any that clears its outputs, and then itself.

        Until now the two were one pass, so that hoisting could not separate them.
        """
        if self.clearing is None:
            return [self]
        return [self.clearing._replace(outputs=self.outputs), self]

    def in_planes(self) -> "Pass":
        """Replace each wide slot with the slots of its planes."""
        inputs = {
            name: plane
            for whole, slot in self.inputs.items()
            for name, plane in zip(plane_names(whole, slot.dtype), slot.planes, strict=True)
        }
        outputs = tuple(plane for slot in self.outputs for plane in slot.planes)
        return self._replace(inputs=inputs, outputs=outputs)

    @property
    def total_work(self) -> int:
        grid = self.outputs[0]
        return self.work * (self.groups or self.band or grid.width * grid.rows)

    def windows(self, step: int = 0) -> Iterator[tuple[int, int, int, int]]:
        """Cut the pass into launches short enough for a watchdog, and yield each `u_window`."""
        grid = self.outputs[0]
        if self.groups:
            band = min(max(1, self.window_work // self.work), _MAX_GROUPS)
            for group in range(0, self.groups, band):
                yield grid.shift, grid.width, group, min(group + band, self.groups)
            return
        band = max(1, self.window_work // (self.work * grid.width))
        first = step * self.band // grid.width
        end = -(-(step + 1) * self.band // grid.width) or grid.rows
        for row in range(first, end, band):
            yield grid.shift, grid.width, row, min(row + band, end)
