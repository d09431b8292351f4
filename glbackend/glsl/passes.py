"""A pass is one program run over one grid of texels. It is plain data, for any GL to execute."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glbackend.core.dtypes import DType
from glbackend.glsl.storage import Slot, Target
from glbackend.kernels.expression import Variable

# Shader instructions in one launch: under a second on a slow GPU, whose watchdog allows two.
MAX_LAUNCH_WORK = 1 << 36
_MAX_GROUPS = 65535  # in one dispatch
_IMAGE_UNITS = 8  # that GL 4.3 promises


class Reads(Enum):
    """How a shader gets at its inputs' texels. All ways give the same bits."""

    FETCH = "fetch"
    SAMPLED = "sampled"  # on llvmpipe, in about 0.6 of a fetch's time
    IMAGES = "images"  # in about 0.3 of it; needs GL 4.3, and `Body.inputs`

    @staticmethod
    def fastest(target: Target, inputs: int, outputs: int = 1) -> "Reads":
        if not target.software:
            return Reads.FETCH
        has_units = target.workgroups and inputs + outputs <= _IMAGE_UNITS
        return Reads.IMAGES if has_units else Reads.SAMPLED


class Body(NamedTuple):
    """A kernel's GLSL, apart from its shell.

    `text` defines `void kernel(ivec2 position)`, which calls `store0(position, value)`, `store1`...
    for its outputs. The shell adds those, and whatever it uses from `shaders/lib/`.

    A body with `threads` is for workgroups of that size, which only `Target.workgroups` allows.
    It defines `void kernel(int group, int thread)`, may use `shared` and `barrier()`, and stores
    wherever it likes inside its outputs.
    """

    text: str
    outputs: tuple[DType, ...]
    lanes: int
    snippets: tuple[str, ...] = ()  # of the ops that it calls
    threads: int = 0
    reads: Reads = Reads.FETCH
    inputs: tuple[tuple[str, DType], ...] = ()  # its samplers, if they may become images

    @property
    def image_units(self) -> dict[str, int]:
        """Where each input is bound, if they are images: after the outputs."""
        inputs = self.inputs if self.reads == Reads.IMAGES else ()
        return {name: unit for unit, (name, _) in enumerate(inputs, len(self.outputs))}


@dataclass(frozen=True)
class Program(ABC):
    """The structure that decides a shader's text, and so the program cache's key."""

    @abstractmethod
    def body(self) -> Body:
        """Called only when the cache misses."""


def ints(*values: int) -> bytes:
    """The value of an int, ivec or ivec array uniform. Floats travel as their bits."""
    return struct.pack(f"{len(values)}I", *[value & 0xFFFFFFFF for value in values])


class Scalars(NamedTuple):
    """The value of a uniform that holds scalars, some of which are known only at each run."""

    values: tuple[np.generic | Variable, ...]

    def encode(self, variables: Sequence[np.generic]) -> bytes:
        """One 32-bit word a scalar, padded to whole ivec4s."""
        words = b"".join(
            [_word(variables[x.number] if isinstance(x, Variable) else x) for x in self.values]
        )
        return words + bytes(-len(words) % 16)


def _word(value: Any) -> Any:
    if value.itemsize == 4:
        return value
    return value.astype(np.float32 if value.dtype.kind == "f" else np.int32)


Uniforms: TypeAlias = dict[str, bytes | Scalars]


class Pass(NamedTuple):
    """Runs `program` at each texel of its outputs, which all have one grid, or in `groups`."""

    program: Program
    inputs: dict[str, Slot]  # by sampler name
    outputs: tuple[Slot, ...]
    uniforms: Uniforms
    work: int  # about how many instructions a texel takes, or a whole workgroup
    groups: int = 0  # how many workgroups run, if the program's body has `threads`

    def windows(self) -> Iterator[tuple[int, int, int, int]]:
        """Each launch's `u_window`: bands of rows or groups, short enough for a watchdog."""
        grid = self.outputs[0]
        if self.groups:
            band = min(max(1, MAX_LAUNCH_WORK // self.work), _MAX_GROUPS)
            for group in range(0, self.groups, band):
                yield grid.shift, grid.width, group, min(group + band, self.groups)
            return
        band = max(1, MAX_LAUNCH_WORK // (self.work * grid.width))
        for row in range(0, grid.rows, band):
            yield grid.shift, grid.width, row, min(row + band, grid.rows)
