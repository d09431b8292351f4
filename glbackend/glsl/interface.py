"""Records what a shader declares, and checks that a pass binds exactly that.

Setting a uniform costs a GL call, so a shader's named uniforms are macros over two arrays:
`u_words`, which lowering fills, and `u_scalars`, whose values may change with each run.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glbackend.core.dtypes import PLANES, DType
from glbackend.glsl.library import Definition
from glbackend.glsl.storage import Slot, plane_names
from glbackend.kernels.expression import Variable

_WORDS, _SCALARS = "u_words", "u_scalars"


@lru_cache(maxsize=1024)
def ints(*values: int) -> bytes:
    """Encode the value of an int, ivec or table uniform. Floats travel as their bits."""
    return struct.pack(f"{len(values)}I", *[value & 0xFFFFFFFF for value in values])


class Scalars(NamedTuple):
    """The value of a uniform that holds scalars, some of which may be known only at each run."""

    values: tuple[np.generic | Variable | None, ...]  # None for a wide one's further words

    @staticmethod
    def of(values: Iterable[np.generic | Variable]) -> "Scalars":
        return Scalars(tuple(y for x in values for y in (x, *[None] * (PLANES[x.dtype] - 1))))

    @property
    def has_variables(self) -> bool:
        return any(isinstance(value, Variable) for value in self.values)

    def encode(self, variables: Sequence[np.generic]) -> bytes:
        """Encode the scalars as 32-bit words, padded to whole ivec4s."""
        words = b"".join(
            [_word(variables[x.number] if isinstance(x, Variable) else x) for x in self.values]
        )
        return words + bytes(-len(words) % 16)


def _word(value: Any) -> Any:
    if value is None:
        return b""
    if value.itemsize >= 4:
        return value
    return value.astype(np.float32 if value.dtype.kind == "f" else np.int32)


Uniforms: TypeAlias = dict[str, bytes | Scalars]


class UniformSpec(NamedTuple):
    """The size and kind of one named uniform."""

    words: int  # of 32 bits
    is_table: bool = False
    varies: bool = False  # it is bound to `Scalars`


class Interface:
    """A shader's inputs, outputs and uniforms, with each uniform's place in its array."""

    def __init__(
        self,
        inputs: Mapping[str, DType],
        outputs: tuple[DType, ...],
        uniforms: Mapping[str, UniformSpec],
        has_doubles: bool,
    ) -> None:
        self.has_doubles = has_doubles
        self._inputs = dict(inputs)
        self._outputs = outputs
        self._uniforms = dict(uniforms)
        self._starts: dict[str, int] = {}
        ends = {_WORDS: 0, _SCALARS: 0}
        for name, uniform in sorted(uniforms.items(), key=lambda item: -item[1].words):
            array = _array(uniform)
            if ends[array] % 4 + uniform.words > 4:  # it would straddle two ivec4s
                ends[array] += -ends[array] % 4
            self._starts[name] = ends[array]
            ends[array] += uniform.words
        self._rows = {array: -(-end // 4) for array, end in ends.items() if end}

    @property
    def input_names(self) -> list[str]:
        return [x for name, dtype in self._inputs.items() for x in plane_names(name, dtype)]

    def declarations(self, baked: Sequence[int], hidden: bool) -> Iterator[Definition]:
        """Write the GLSL of the two arrays, and a macro for each named uniform.

        With `baked` words, `u_words` is a constant array of those. With `hidden`, the macros index
        the arrays by a zero that the driver cannot know, which only a compute shader has.
        """
        for array, rows in self._rows.items():
            declaration = f"uniform ivec4 {array}[{rows}];"
            if baked and array == _WORDS:
                values = [f"ivec4{tuple(baked[at : at + 4])}" for at in range(0, len(baked), 4)]
                declaration = f"const ivec4 {array}[{rows}] = ivec4[]({', '.join(values)});"
            yield Definition.of(array, declaration)
        zero = "int(gl_WorkGroupID.z) + " if hidden else ""
        for name, uniform in self._uniforms.items():
            row, first = divmod(self._starts[name], 4)
            if uniform.is_table:
                macro = f"{name}(row) {_array(uniform)}[{zero}{row} + (row)]"
            else:
                lanes = f".{'xyzw'[first : first + uniform.words]}" if uniform.words < 4 else ""
                macro = f"{name} {_WORDS}[{zero}{row}]{lanes}"
            yield Definition.of(name, f"#define {macro}")

    def bind(
        self, inputs: Mapping[str, Slot], outputs: Sequence[Slot], uniforms: Uniforms
    ) -> Uniforms:
        """Pack the uniforms into the two arrays. Refuse what differs from the declarations."""
        _match("input", inputs, self._inputs)
        _match("uniform", uniforms, self._uniforms)
        for name, slot in inputs.items():
            if slot.dtype != self._inputs[name]:
                raise TypeError(f"the input {name} is {self._inputs[name]}, not {slot.dtype}")
        if (given := tuple(slot.dtype for slot in outputs)) != self._outputs:
            raise TypeError(f"the shader's outputs are {self._outputs}, not {given}")
        words = bytearray(16 * self._rows.get(_WORDS, 0))
        scalars: list[Any] = [np.int32(0)] * (4 * self._rows.get(_SCALARS, 0))
        for name, value in uniforms.items():
            declared, start = self._uniforms[name], self._starts[name]
            if isinstance(value, bytes):
                fits = not declared.varies and len(value) == 4 * declared.words
                words[4 * start : 4 * start + len(value)] = value
            else:
                fits = declared.varies and 0 <= declared.words - len(value.values) < 4
                scalars[start : start + len(value.values)] = value.values
            if not fits:
                raise TypeError(f"the uniform {name} is {declared}, and cannot hold {value!r}")
        arrays: Uniforms = {_WORDS: bytes(words), _SCALARS: Scalars(tuple(scalars))}
        return {array: arrays[array] for array in self._rows}


def _array(uniform: UniformSpec) -> str:
    return _SCALARS if uniform.varies else _WORDS


def _match(kind: str, bound: Mapping[str, object], declared: Mapping[str, object]) -> None:
    if bound.keys() == declared.keys():
        return
    if unknown := sorted(bound.keys() - declared.keys()):
        raise TypeError(f"the shader declares no {kind} {', '.join(unknown)}")
    if missing := sorted(declared.keys() - bound.keys()):
        raise TypeError(f"the shader's {kind} {', '.join(missing)} is not bound")
