"""Numbers the GL objects of a model, so that its shapes share all that they can."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from hashlib import sha256
from typing import Any

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.glsl.passes import Pass, Program
from glbackend.glsl.storage import FORMATS, Slot
from glbackend.webgl.weights import Weight

Draw = dict[str, Any]

_FORMAT_SUFFIXES = {"float": "F", "int": "I", "uint": "UI"}


class Objects:
    """A model's textures, framebuffers, programs and weights. The runtime knows each by number."""

    def __init__(self) -> None:
        self.textures: list[Slot] = []
        self.framebuffers: dict[tuple[int, ...], int] = {}
        self.programs: dict[Program, int] = {}
        self.weights: list[Weight] = []
        self.at_load: list[Draw] = []
        self._fixed: dict[Hashable, list[int]] = {}  # textures that no run writes, by their content
        self._scratch: defaultdict[Hashable, list[int]] = defaultdict(list)

    def new_texture(self, slot: Slot) -> int:
        self.textures.append(slot)
        return len(self.textures) - 1

    def scratch(self, slot: Slot, taken: Counter[Hashable]) -> int:
        """Take a texture that the shapes share. `taken` counts those in use, by kind."""
        kind = (texture_format(slot), slot.width, slot.rows)
        if taken[kind] == len(self._scratch[kind]):
            self._scratch[kind].append(self.new_texture(slot))
        taken[kind] += 1
        return self._scratch[kind][taken[kind] - 1]

    def constant(self, slot: Slot, elements: Array) -> list[int]:
        """Find or add the textures that hold `elements`, one for each plane."""
        words = np.ascontiguousarray(elements).view(FORMATS[slot.dtype].stored)
        key = (words.dtype, len(slot.planes), sha256(words.data).digest())
        if key not in self._fixed:
            self._fixed[key] = list(map(self.new_texture, slot.planes))
            for texture, plane in zip(
                self._fixed[key], words.reshape(-1, len(slot.planes)).T, strict=True
            ):
                if plane.view(f"u{plane.itemsize}").any():  # a new texture is all zeros
                    self.weights.append(Weight(texture, slot.width, plane))
        return self._fixed[key]

    def drawn_at_load(self, draw: Draw, outputs: Sequence[Slot]) -> list[int]:
        """Have a draw of constants run once at load, and return the textures of its outputs."""
        key = json.dumps([draw, list(map(texture_format, outputs))])
        if key not in self._fixed:
            self._fixed[key] = list(map(self.new_texture, outputs))
            self.at_load.append(draw | {"framebuffer": self.framebuffer(*self._fixed[key])})
        return self._fixed[key]

    def framebuffer(self, *targets: int) -> int:
        return self.framebuffers.setdefault(targets, len(self.framebuffers))

    def draw(self, work: Pass, reads: Sequence[int | None], variables: Sequence[Any] = ()) -> Draw:
        """Describe a pass as passes.js takes it. The caller adds its framebuffer."""
        grid, uniforms = work.outputs[0], {name: [unit] for unit, name in enumerate(work.inputs)}
        for name, value in work.uniforms.items():
            words = value if isinstance(value, bytes) else value.encode(variables)
            uniforms[name] = np.frombuffer(words, np.int32).tolist()
        return {
            "program": self.programs.setdefault(work.program, len(self.programs)),
            "textures": list(reads),
            "uniforms": uniforms,
            "grid": [grid.shift, grid.width, grid.rows],
            "work": work.work,
        }

    def formats(self) -> dict[str, Any]:
        """Say how each format is written and read. WebGL 2 promises only 32-bit reads."""
        stored = {texture_format(slot): FORMATS[slot.dtype].stored for slot in self.textures}
        return {
            name: {"write": _channels(dtype), "read": _channels(np.dtype(f"{dtype.kind}4"))}
            for name, dtype in stored.items()
        }


def texture_format(slot: Slot) -> str:
    held = FORMATS[slot.dtype]
    return f"RGBA{8 * held.stored.itemsize}{_FORMAT_SUFFIXES[held.kind]}"


def typed_array(dtype: DType) -> str:
    """Name JavaScript's array for `dtype`. A complex number is two of its elements."""
    name = {"bool": "uint8", "complex64": "float32"}.get(dtype.name, dtype.name).capitalize()
    return f"{'Big' if name.endswith('64') else ''}{name}Array"


def _channels(dtype: DType) -> tuple[str, str, str]:
    """Name GL's format and type, and the typed array, for a transfer of `dtype`."""
    integer = {1: "BYTE", 2: "SHORT", 4: "INT"}[dtype.itemsize]
    gl_type = {"f": "FLOAT", "i": integer, "u": f"UNSIGNED_{integer}"}[dtype.kind]
    return "RGBA" if dtype.kind == "f" else "RGBA_INTEGER", gl_type, typed_array(dtype)
