"""Defines how elements lie in textures: the format of each dtype, and the grid for each size."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from glbackend.core import dtypes
from glbackend.core.driver_profile import GPU, DriverProfile, Reads
from glbackend.core.dtypes import PLANES, DType
from glbackend.core.errors import OutOfMemoryError

MAX_ELEMENTS = 1 << 30  # indices are 32-bit, with room for the arithmetic on them
_PREFERRED_WIDTH = 1024
_ANY_LOOPS = 1 << 16


class Format(NamedTuple):
    """A dtype's texture format, and the GLSL that converts between its texels and values."""

    stored: DType
    kind: str  # float, int or uint
    prefix: str  # of its sampler, image and vector types
    decode: str = "{}"  # takes a texel of each plane
    encode: tuple[str, ...] = ("{}",)  # gives each plane's


def _words(decode: str, *encode: str) -> Format:
    return Format(dtypes.UINT32, "uint", "u", decode, encode)


_DOUBLE = "double_from_words({}, {})"

FORMATS: dict[DType, Format] = {
    dtypes.FLOAT32: Format(dtypes.FLOAT32, "float", ""),
    dtypes.FLOAT16: Format(dtypes.UINT16, "uint", "u", "from_half_bits({})", ("to_half_bits({})",)),
    dtypes.BOOL: Format(dtypes.UINT8, "uint", "u", "B({})", ("U({})",)),
    **{dtype: Format(dtype, "int", "i") for dtype in dtypes.SIGNED - dtypes.WIDE},
    **{dtype: Format(dtype, "uint", "u") for dtype in dtypes.UNSIGNED - dtypes.WIDE},
    dtypes.INT64: _words("I64({}, {})", "{}.lo", "{}.hi"),
    dtypes.UINT64: _words("U64({}, {})", "{}.lo", "{}.hi"),
    dtypes.FLOAT64: _words(_DOUBLE, "words_of({}).lo", "words_of({}).hi"),
    dtypes.COMPLEX64: Format(dtypes.FLOAT32, "float", "", "C64({}, {})", ("{}.re", "{}.im")),
    dtypes.COMPLEX128: _words(
        f"C128({_DOUBLE}, {_DOUBLE})",
        *[f"words_of({{}}.{part}).{word}" for part in ("re", "im") for word in ("lo", "hi")],
    ),
}


def plane_names(name: str, dtype: DType) -> list[str]:
    """List the names in a shader of the textures of its input `name`."""
    return [f"{name}_plane{at}" for at in range(PLANES[dtype])] if dtype in dtypes.WIDE else [name]


def read_call(reader: str, name: str, dtype: DType, *arguments: str) -> str:
    """Write the GLSL that reads the input `name` with a function of `lib/reads.glsl`."""
    calls = [f"{reader}({', '.join([plane, *arguments])})" for plane in plane_names(name, dtype)]
    return FORMATS[dtype].decode.format(*calls)


class Slot:
    """Stands for a texture that a pass reads or writes, before there is one.

    It compares by identity.

    A slot of a wide dtype stands for the textures of its `planes`.
    """

    __slots__ = ("_planes", "dtype", "lanes", "rows", "width")

    def __init__(self, dtype: DType, lanes: int, width: int, rows: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        self.width = width  # a power of two, if it is to be read in flat order
        self.rows = rows
        self._planes: tuple[Slot, ...] = ()
        if dtype in dtypes.WIDE:
            stored = FORMATS[dtype].stored
            self._planes = tuple(Slot(stored, lanes, width, rows) for _ in range(PLANES[dtype]))

    @property
    def planes(self) -> tuple["Slot", ...]:
        return self._planes or (self,)

    @property
    def shift(self) -> int:
        return (self.width - 1).bit_length()


def count_textures(slots: Iterable[Slot]) -> int:
    return sum(PLANES[slot.dtype] for slot in slots)


class Style(NamedTuple):
    """The choices that a target makes about a shader's text. It is in every program's key."""

    lanes: int
    reads: Reads = Reads.FETCH
    fetch_loops: int = 0  # strided reads are loops while the shader has fewer loops than this
    wide_multiply: bool = False
    slow_double_words: bool = False
    unrolled: bool = False  # short loops over arrays are written out
    integer_mix: bool = False


class Target(NamedTuple):
    """The limits that passes must fit: those of a driver, and the user's settings."""

    lanes: int  # elements a texel: 4, or 1 when not packed
    max_side: int
    profile: DriverProfile = GPU
    compute: bool = False  # every pass is dispatched
    workgroups: bool = False  # a pass may ask for workgroups, even where the others are drawn

    @property
    def plain_style(self) -> Style:
        """Choose the style for a shader that reads each texel about once."""
        profile = self.profile
        loops = (profile.max_loops or _ANY_LOOPS) if profile.fetch_loops else 0
        return Style(
            self.lanes,
            Reads.FETCH,
            loops,
            profile.wide_multiply,
            profile.slow_double_words,
            not profile.unrolls,
            profile.integer_mix,
        )

    def style(self, inputs: int, outputs: int = 1) -> Style:
        """Choose the style that reads fastest with so many textures, counting each plane."""
        reads = self.profile.fastest_read
        has_units = inputs + outputs <= self.profile.image_units
        if reads == Reads.IMAGES and not has_units:
            reads = Reads.SAMPLED
        return self.plain_style._replace(reads=reads)

    def style_for(self, inputs: Mapping[str, Slot], outputs: Iterable[Slot]) -> Style:
        """Choose the style that reads fastest in a pass with these slots."""
        return self.style(count_textures(inputs.values()), count_textures(outputs))

    @property
    def capacity(self) -> int:
        """Count the most elements that one texture holds."""
        return _capacity(self.lanes, self.max_side)

    def slot(self, dtype: DType, size: int) -> Slot:
        """Make the slot of a texture for `size` elements in flat order."""
        return Slot(dtype, self.lanes, *_grid(size, self.lanes, self.max_side))


def _capacity(lanes: int, max_side: int) -> int:
    return min((max_side * lanes) << (max_side.bit_length() - 1), MAX_ELEMENTS)


@lru_cache(maxsize=1024)
def _grid(size: int, lanes: int, max_side: int) -> tuple[int, int]:
    texels = -(-size // lanes)
    widest = 1 << (max_side.bit_length() - 1)
    capacity = _capacity(lanes, max_side)
    if size > capacity:
        raise OutOfMemoryError(
            f"{size:,} elements do not fit in one texture, which holds {capacity:,} "
            f"at {max_side:,} texels a side"
        )
    # Near square while small, since drivers shade blocks of texels and share out tiles of them.
    width = min(1 << ((texels - 1).bit_length() + 1) // 2, _PREFERRED_WIDTH, widest)
    while width * max_side < texels:
        width *= 2
    return width, -(-texels // width)
