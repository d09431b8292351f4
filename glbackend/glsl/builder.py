"""The shader builder, which puts all GLSL together from declarations and files.

A file under `shaders/` names what it needs with `#include`, and varies by constants, which become
`#define` lines. Definitions that `main` does not reach are left out of the text.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from glbackend.core import dtypes
from glbackend.core.driver_profile import IMAGE_UNITS, Reads
from glbackend.core.dtypes import DType
from glbackend.glsl import library
from glbackend.glsl.interface import Interface, UniformSpec
from glbackend.glsl.library import Constants, Definition
from glbackend.glsl.storage import FORMATS, Style, plane_names

_VECTOR_TYPES = {"f": "T", "i": "I", "u": "U", "b": "B"}
_SPELLED_TYPES = {
    "f": ("float", "vec4"),
    "i": ("int", "ivec4"),
    "u": ("uint", "uvec4"),
    "b": ("bool", "bvec4"),
}
_WIDE_TYPES = {  # with the files that define them
    dtypes.INT64: ("I64", "lib/long.glsl"),
    dtypes.UINT64: ("U64", "lib/long.glsl"),
    dtypes.FLOAT64: ("D", "lib/double.glsl"),
    dtypes.COMPLEX64: ("C64", "lib/complex.glsl"),
    dtypes.COMPLEX128: ("C128", "lib/double_complex.glsl"),
}
_UNIFORM_WORDS = {"int": 1, "ivec2": 2, "ivec3": 3, "ivec4": 4}


def value_type(dtype: DType) -> str:
    """Name the GLSL type that holds a texel's elements. Narrow dtypes are held in 32 bits."""
    return _WIDE_TYPES[dtype][0] if dtype in _WIDE_TYPES else _VECTOR_TYPES[dtype.kind]


def part_type(dtype: DType) -> str:
    """Name the GLSL type of a complex number's parts or a long's words, or else its own."""
    if dtype.kind == "c":
        return "D" if dtype in dtypes.DOUBLES else "T"
    return "U" if dtype.kind in "iu" and dtype in dtypes.WIDE else value_type(dtype)


def image_layout(unit: int, dtype: DType, lanes: int) -> str:
    """Write the layout qualifier that binds an image of `dtype` to `unit`."""
    stored = FORMATS[dtype]
    channels = "rgba" if lanes == 4 else "r"
    suffix = {"float": "f", "int": "i", "uint": "ui"}[stored.kind]
    return f"layout(binding = {unit}, {channels}{8 * stored.stored.itemsize}{suffix})"


class _Scoped(NamedTuple):
    """A definition, with the constants that hold in it alone."""

    definition: Definition
    scope: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return dict(self.scope).get(self.definition.name, self.definition.name)

    @property
    def words(self) -> Iterable[str]:
        if not self.scope:
            return self.definition.words
        scope = dict(self.scope)
        expanded = " ".join(scope.get(word, word) for word in self.definition.words)
        return Definition.of(self.name, expanded).words


class ShaderBuilder:
    """Collects a kernel's GLSL, which `shells.shader` wraps as a fragment or compute shader.

    The kernel defines `void kernel(ivec2 position)`, which calls `store0(position, value)`,
    `store1`... for its `outputs`. With `threads` it runs in workgroups of that size: it defines
    `void kernel(int group, int thread)`, may use shared memory and `synchronize()`, and stores
    wherever it likes.

    `lib/bits.glsl`, `lib/window.glsl` and the lane types T, I, U and B are always included.
    """

    def __init__(self, style: Style, outputs: Sequence[DType], threads: int = 0) -> None:
        self.style = style
        self.lanes = style.lanes
        self.outputs = tuple(outputs)
        self.threads = threads
        self.has_doubles = False
        # Its one output has an int a texel, to which `add0(position, amount)` adds atomically.
        # `raise0(position, least)` keeps the greater. Both give the int that was there.
        self.tallies = False
        # If set, the values of `u_words` become constants, so the shader serves only those sizes.
        self.baked_words: Sequence[int] = ()
        # Keeps a driver from compiling the uniforms' values into a compute shader by itself.
        self.hides_uniforms = False
        self._inputs: dict[str, DType] = {}
        self._uniforms: dict[str, UniformSpec] = {}
        self._constants: dict[str, int | str] = {}
        self._included: set[tuple[str, tuple[tuple[str, str], ...]]] = set()
        # The library comes first in the text, so that no name of a kernel's reaches a user's op.
        self._library: dict[_Scoped, None] = {}
        self._kernel: dict[_Scoped, None] = {}
        for name in ("packed" if style.lanes == 4 else "scalar", "bits", "window"):
            self.include(f"lib/{name}.glsl")
        if threads:
            self.constants(THREADS=threads)
            self.include("lib/workgroup.glsl")
        for dtype in outputs:
            self.require(dtype)

    def require(self, dtype: DType) -> None:
        """Add the type that holds values of `dtype`, unless it is always there."""
        if dtype in _WIDE_TYPES:
            self.include(_WIDE_TYPES[dtype][1])
            self.has_doubles |= dtype in dtypes.DOUBLES

    def add_lanes(self, dtype: DType) -> None:
        """Add `shuffle` and `slide`, which move the lanes of values of `dtype`."""
        self.require(dtype)
        if by_words := self._moves_words(dtype):
            self.add_lanes(dtypes.UINT32)
        apart, joined = _word_functions(dtype)
        constants = {"V": value_type(dtype), "WORDS_OF": apart, "FROM_WORDS": joined}
        self.include("lib/lanes.glsl", BY_WORDS=by_words, **constants)

    def add_swizzles(self, dtype: DType) -> None:
        """Add `add_lanes`' functions, and macros that pick fixed lanes of just one dtype."""
        self.add_lanes(dtype)
        apart, joined = _word_functions(dtype)
        self.constants(SWIZZLED=value_type(dtype), SWIZZLED_WORDS=apart, SWIZZLED_FROM=joined)
        self.include("lib/swizzles.glsl", BY_WORDS=self._moves_words(dtype))

    def input(self, name: str, dtype: DType) -> None:
        """Declare a slot's textures and `name_grid`, which `storage.read_call` reads."""
        _refuse_repeat(name, self._inputs)
        self._inputs[name] = dtype
        self.require(dtype)
        self.uniform(f"{name}_grid", words=2)
        stored, reads = FORMATS[dtype], self.style.reads
        source = f"{stored.prefix}sampler2D"
        if reads == Reads.IMAGES:
            source = f"readonly {stored.prefix}image2D"
        self.add_lanes(stored.stored)
        self.include(
            "lib/reads.glsl",
            V=value_type(stored.stored),
            SOURCE=source,
            IMAGES=reads == Reads.IMAGES,
            SAMPLED=reads == Reads.SAMPLED,
        )
        self.include("lib/half.glsl")
        units = self.image_units
        for plane in plane_names(name, dtype):
            layout = f"{image_layout(units[plane], dtype, self.lanes)} " if units else ""
            self.define(plane, f"{layout}uniform {source} {plane};")

    def uniform(self, name: str, words: int = 4) -> None:
        """Declare an int or ivec, as a `uniform` line in a kernel's file does."""
        self._declare(name, UniformSpec(words))

    def table(self, name: str, rows: int) -> None:
        """Declare `rows` ivec4s, read as `name(row)`."""
        self._declare(name, UniformSpec(4 * rows, is_table=True))

    def scalars(self, name: str, count: int) -> None:
        """Declare `count` words that are bound to `Scalars`, which may change with each run."""
        self._declare(name, UniformSpec(-(-count // 4) * 4, is_table=True, varies=True))

    def constants(self, **values: int | str) -> None:
        """Declare macros for the kernel's code and for its `#if` lines."""
        for name, value in values.items():
            _refuse_repeat(name, self._constants)
            self._constants[name] = value
            self.define(name, f"#define {name} {_literal(value)}")

    def include(self, path: str, **constants: int | str) -> None:
        """Add a file and those that it includes. `constants` hold in that file alone.

        A file is added once for each set of `constants`, so it can serve as a template.
        """
        scope = _scope(constants)
        if (path, scope) in self._included:
            return
        self._included.add((path, scope))
        file = self.load(path, {**self._constants, **constants})
        for needed in file.includes:
            self.include(needed)
        for item in file.definitions:
            if not path.startswith("kernels/"):
                self._library[_Scoped(item, scope)] = None
            elif item.text.startswith("uniform "):
                self._file_uniform(item)
            else:
                self._kernel[_Scoped(item, scope)] = None

    def load(self, path: str, constants: Constants) -> library.File:
        """Load a file for this style. DOUBLES is set only where `constants` say so."""
        style = {
            "LANES": self.lanes,
            "WIDE_MULTIPLY": self.style.wide_multiply,
            "INTEGER_MIX": self.style.integer_mix,
            "SLOW_DOUBLE_WORDS": self.style.slow_double_words,
            "DOUBLES": False,
        }
        return library.load(path, {**style, **constants}, self.style.unrolled)

    def instantiate(self, path: str, generic: str, name: str, **constants: int | str) -> None:
        """Add the library's function `generic` under another name, with `constants` in it."""
        file = self.load(path, constants)
        for needed in (*file.includes, path):
            self.include(needed)
        scope = _scope({generic: name, **constants})
        for item in file.definitions:
            if item.name == generic:
                self._library[_Scoped(item, scope)] = None

    def define(self, name: str, text: str, in_library: bool = False) -> None:
        """Add generated GLSL that defines `name`. Adding the same again does nothing."""
        (self._library if in_library else self._kernel)[_Scoped(Definition.of(name, text))] = None

    def spelled(self, dtype: DType) -> str:
        """Name `value_type` without macros, for the functions that users read in `explain`."""
        if dtype in _WIDE_TYPES:
            return value_type(dtype)
        return _SPELLED_TYPES[dtype.kind][self.lanes == 4]

    @property
    def image_units(self) -> dict[str, int]:
        """Assign a unit to each input, from the last one down, if inputs are images.

        A dispatch binds its outputs from the first unit up.
        """
        inputs = self._inputs if self.style.reads == Reads.IMAGES else {}
        planes = [plane for name, dtype in inputs.items() for plane in plane_names(name, dtype)]
        return {name: IMAGE_UNITS - 1 - number for number, name in enumerate(planes)}

    @property
    def interface(self) -> Interface:
        return Interface(self._inputs, self.outputs, self._uniforms, self.has_doubles)

    def link(self, stores: Sequence[Definition], main: str) -> str:
        """Join the definitions that `main` and the shell's `stores` need into one text."""
        declarations = [
            *self.interface.declarations(self.baked_words, self.hides_uniforms),
            *stores,
        ]
        items = [*self._library, *map(_Scoped, declarations), *self._kernel]
        items.append(_Scoped(Definition.of("main", main)))
        used = _reached(items, ["main", *(store.name for store in stores)])
        return "\n".join(_lines([scoped for scoped in items if scoped.name in used]))

    def _moves_words(self, dtype: DType) -> bool:
        is_double = dtype == dtypes.FLOAT64
        return dtype in dtypes.LONG_INTEGERS or (is_double and not self.style.slow_double_words)

    def _declare(self, name: str, uniform: UniformSpec) -> None:
        _refuse_repeat(name, self._uniforms)
        self._uniforms[name] = uniform

    def _file_uniform(self, item: Definition) -> None:
        kind = item.text.split()[1]
        if kind not in _UNIFORM_WORDS or "[" in item.text:
            raise ValueError(f"`{item.text}`: declare it with the builder's `input` or `table`")
        self.uniform(item.name, _UNIFORM_WORDS[kind])


def _word_functions(dtype: DType) -> tuple[str, str]:
    """Name the GLSL that takes a 64-bit value apart into words, and that which joins them."""
    is_double = dtype == dtypes.FLOAT64
    return ("words_of", "double_from_words") if is_double else ("as_unsigned", value_type(dtype))


def _refuse_repeat(name: str, declared: Iterable[str]) -> None:
    if name in declared:
        raise ValueError(f"the shader declares {name} twice")


def _literal(value: int | str) -> str:
    return value if isinstance(value, str) else str(int(value))


def _scope(constants: Constants) -> tuple[tuple[str, str], ...]:
    return tuple((name, _literal(value)) for name, value in constants.items())


def _reached(items: list[_Scoped], roots: list[str]) -> set[str]:
    """Collect the names that `roots` use, directly or not."""
    by_name = defaultdict(list)
    for scoped in items:
        by_name[scoped.name].append(scoped)
    reached: set[str] = set()
    while roots:
        name = roots.pop()
        if name in by_name and name not in reached:
            reached.add(name)
            roots += [word for scoped in by_name[name] for word in scoped.words]
    return reached


def _lines(items: list[_Scoped]) -> Iterator[str]:
    """Write out the definitions, each between `#define` and `#undef` of its own constants."""
    for scope, group in groupby(items, key=lambda scoped: scoped.scope):
        definitions = [scoped.definition for scoped in group]
        needed = [pair for pair in scope if any(pair[0] in item.words for item in definitions)]
        yield from (f"#define {name} {value}" for name, value in needed)
        yield from (item.text for item in definitions)
        yield from (f"#undef {name}" for name, _ in needed)
