"""Chooses the fetches with which a tiled product reads a factor in place, and writes their GLSL.

A block is LANES lines by LANES terms. The loop over the terms is cut into *runs*, inside which
every index grows by a fixed stride at each step, so that only the start of a run divides.
"""

from enum import Enum
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from glbackend.core.dtypes import INT8, INT32, UINT8, WIDE, DType
from glbackend.core.layout import Layout, ceil_div, merged, round_up
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.products.decomposition import Read, decompose
from glbackend.glsl.products.factors import (
    FETCH_COST,
    Factor,
    MapRanks,
    add_maps,
    bind_maps,
    joined,
)
from glbackend.glsl.sources import Source, bind_texture
from glbackend.glsl.storage import Slot, count_textures, read_call
from glbackend.kernels.expression import Expression

_MAX_TEXTURES = 4  # so that two factors and an epilogue fit 16 texture units
_MAX_READS = 6  # with those of indices, such as the one that picks half of a byte
_HALF_DECODING = 32  # the cost of converting a texel of float16, in multiply-adds
_DIVISION = 60  # the cost of dividing an index by one axis
# A whole operand's fetches, for four texels at once, would not fit beside a tile's sums.
_IN_A_LOOP = """for (int at = u_zero; at < LANES; at++) {
        block = Block(block.y, block.z, block.w, %s);
        run.texels0 = run.texels0.yzwx;
    }"""


class Fetch(Enum):
    """A pattern of the four elements of a read. Its value is a function of `lib/reads.glsl`."""

    TEXEL = "fetch"  # they are a texel
    SPLAT = "splat"  # they are one element
    IN_A_ROW = "in_a_row"
    BACKWARDS = "backwards"
    EVERY_OTHER = "every_other"
    DOUBLED = "doubled"  # as two values packed in a byte are
    DOUBLED_ANYWHERE = "doubled_anywhere"
    ANYWHERE = "gather_each"  # the only one that needs all four indices

    @property
    def cost(self) -> int:
        fetches, selects = _FETCHES_AND_SELECTS[self]
        return fetches * FETCH_COST + selects


_FETCHES_AND_SELECTS = {
    Fetch.TEXEL: (1, 0),
    Fetch.SPLAT: (1, 4),
    Fetch.IN_A_ROW: (2, 12),
    Fetch.BACKWARDS: (2, 12),
    Fetch.EVERY_OTHER: (2, 0),
    Fetch.DOUBLED: (1, 4),
    Fetch.DOUBLED_ANYWHERE: (2, 8),
    Fetch.ANYWHERE: (4, 16),
}


class ReadCode(NamedTuple):
    """The structure of one read."""

    dtype: DType | None  # None: the value is the index
    fetch: Fetch
    is_held: bool  # it does not change along a run, so it is read at the run's start
    is_repeated: bool  # a block's texels are all the same
    is_paired: bool  # a texel serves two steps, and the run keeps it between them


class ReaderCode(NamedTuple):
    """The structure of a factor's GLSL functions: `_lines`, `_run` and `_block`."""

    reads: tuple[ReadCode, ...]
    maps: MapRanks
    combine: Expression
    is_opaque: bool  # `combine` is the whole operand, and the one read is its index
    by_term: bool  # a texel's lanes are neighbouring terms, and not neighbouring lines
    loops: bool  # it makes a block's texels one after the other

    @property
    def in_pairs(self) -> bool:
        return any(read.is_paired for read in self.reads)

    def add_to(self, shader: ShaderBuilder, name: str) -> None:
        add_maps(shader, self.maps)
        # A block would compile each fetch loop four times.
        add_expression(shader, f"{name}_value", self.combine, Entry.LANES, fetch_loops=False)
        shader.table(f"{name}_strides", ceil_div(len(self.reads), 4))
        for number, read in enumerate(self.reads):
            if read.dtype is not None:
                shader.input(f"{name}{number}", read.dtype)
        self._add_lines(shader, name)
        self._add_run(shader, name)
        self._add_block(shader, name)
        if self.in_pairs:
            self._add_pairs(shader, name)

    def _add_lines(self, shader: ShaderBuilder, name: str) -> None:
        """Add `_lines`, which finds where each read's LANES lines start."""
        kind, numbers = f"{name.title()}Lines", range(len(self.reads))
        shader.define(kind, f"struct {kind} {{ {' '.join(f'I at{n};' for n in numbers)} }};")
        starts = ", ".join(
            f"first_lane({name}{n}_batch(matrix)) + {name}{n}_lines(line)" for n in numbers
        )
        heading = f"{kind} {name}_lines(int matrix, int line)"
        _define(shader, f"{name}_lines", heading, [f"return {kind}({starts});"])

    def _add_run(self, shader: ShaderBuilder, name: str) -> None:
        """Add `_run`, which finds a run's first indices and reads the values that it holds."""
        kind = f"{name.title()}Run"
        fields, statements = [], [f"{kind} run;"]
        for n, read in enumerate(self.reads):
            lines, terms = f"lines.at{n}", f"{name}{n}_inner(term)"
            texels, lanes = (lines, terms) if self.by_term else (terms, lines)
            if read.fetch == Fetch.TEXEL:
                fields.append(f"I texels{n};")
                statements.append(f"run.texels{n} = IN_TEXELS({texels} + first_lane({lanes}));")
            else:
                fields.append(f"I texels{n}; I lanes{n};")
                statements.append(f"run.texels{n} = {texels}; run.lanes{n} = {lanes};")
            for lane in _lanes(shader, read) if read.is_held or read.is_paired else ():
                value = _fetched(shader, name, n, read, lane)
                lanes_type = value_type(read.dtype or INT32)
                fields.append(f"{lanes_type} held{n}{lane};")
                first = value if read.is_held else f"{lanes_type}(0)"
                statements.append(f"run.held{n}{lane} = {first};")
        shader.define(kind, f"struct {kind} {{ {' '.join(fields)} }};")
        heading = f"{kind} {name}_run({name.title()}Lines lines, int term)"
        _define(shader, f"{name}_run", heading, [*statements, "return run;"])

    def _add_block(self, shader: ShaderBuilder, name: str) -> None:
        """Add `_block`, which reads the block that lies `steps` into a run."""
        statements = [
            f"run.texels{n} += steps * {_stride(name, n)};"
            for n, read in enumerate(self.reads)
            if not read.is_held
        ]
        statements.append("Block block = zero_block();" if self.loops else "Block block;")
        for lane in "x" if self.loops else "xyzw"[: shader.lanes]:
            arguments = [] if self.is_opaque else ["I(0)"]
            for n, read in enumerate(self.reads):
                own = "x" if read.is_repeated else lane
                held = f"run.held{n}{own}" + (".xxyy" if read.is_paired else "")
                is_kept = read.is_held or read.is_paired
                arguments.append(held if is_kept else _fetched(shader, name, n, read, own))
            value = f"{name}_value({', '.join(arguments)})"
            if len(self.combine.instructions) == 1 and not self.is_opaque:  # it is its one read
                value = arguments[1]
            value = f"as_sum({value})"
            statements.append(_IN_A_LOOP % value if self.loops else f"block.{lane} = {value};")
        statements.append("return transposed(block);" if self.by_term else "return block;")
        heading = f"Block {name}_block({name.title()}Run run, int steps)"
        _define(shader, f"{name}_block", heading, statements)

    def _add_pairs(self, shader: ShaderBuilder, name: str) -> None:
        """Add `_fetch`, for the texels of two steps, and `_shift`, which goes on to the second."""
        fetches, shifts = [], []
        for n, read in enumerate(self.reads):
            for lane in _lanes(shader, read) if read.is_paired else ():
                index = f"run.texels{n}.{lane} + run.lanes{n}.x + steps * {_stride(name, n)}"
                texel = f"fetch({name}{n}, {name}{n}_grid, IN_TEXELS({index}))"
                fetches.append(f"run.held{n}{lane} = {texel};")
                shifts.append(f"run.held{n}{lane} = run.held{n}{lane}.zwxy;")
        run = f"inout {name.title()}Run run"
        _define(shader, f"{name}_fetch", f"void {name}_fetch({run}, int steps)", fetches)
        _define(shader, f"{name}_shift", f"void {name}_shift({run})", shifts)


def _lanes(shader: ShaderBuilder, read: ReadCode) -> str:
    return "xyzw"[: 1 if read.is_repeated else shader.lanes]


def _stride(name: str, number: int) -> str:
    return f"{name}_strides({number // 4})[{number % 4}]"


def _define(shader: ShaderBuilder, name: str, heading: str, statements: list[str]) -> None:
    shader.define(name, "\n    ".join([f"{heading} {{", *statements]) + "\n}")


def _fetched(shader: ShaderBuilder, name: str, number: int, read: ReadCode, lane: str) -> str:
    """Write the GLSL that reads one of a block's texels."""
    index = f"run.texels{number}" + (f".{lane}" if shader.lanes > 1 else "")
    if read.fetch != Fetch.TEXEL:
        index += f" + run.lanes{number}" + ("" if read.fetch == Fetch.ANYWHERE else ".x")
    if read.dtype is None:
        return f"I({index})"
    texture = f"{name}{number}"
    return read_call(read.fetch.value, texture, read.dtype, f"{texture}_grid", index)


class Reader(NamedTuple):
    """The reads by which tiles take a factor from where it lies, with no copy."""

    reads: tuple[Read, ...]
    combine: Source
    is_opaque: bool
    by_term: bool
    lanes: int
    in_pairs: bool = False  # its loop takes two steps at a time

    @staticmethod
    def of(factor: Factor, lanes: int, one_line: bool = False) -> "Reader | None":
        """Choose the cheapest way to read `factor`, in blocks or only `one_line` at a time."""
        source = factor.source
        if source.operand.expression.loops or source.textures > _MAX_TEXTURES:
            return None
        parts = decompose(factor)
        reads = () if parts is None else parts.reads
        fits = (
            0 < len(reads) <= _MAX_READS and sum(x.slot is not None for x in reads) <= _MAX_TEXTURES
        )
        if parts is None or not fits:
            return Reader((Read(None, factor.indexing),), source, True, True, lanes)
        ways = [True] if one_line else [True, False]
        readers = [Reader(*parts, False, by_term, lanes) for by_term in ways]
        return min(readers, key=lambda reader: reader.block_cost)

    @property
    def textures(self) -> int:
        return self.combine.textures + count_textures(x.slot for x in self.reads if x.slot)

    @property
    def is_plain(self) -> bool:
        """Tell whether it is one strided read, whose lanes follow a pattern."""
        return len(self.reads) == 1 and self._read_code(self.reads[0]).fetch != Fetch.ANYWHERE

    @property
    def is_light(self) -> bool:
        """Tell whether it has few reads, and one fetch gives each of their texels."""
        fetches = [self._read_code(read).fetch for read in self.reads if read.slot]
        is_few = not self.is_opaque and len(self.reads) <= _MAX_TEXTURES
        return is_few and all(_FETCHES_AND_SELECTS[fetch][0] == 1 for fetch in fetches)

    @property
    def shuffles_planes(self) -> bool:
        """Tell whether it gathers the lanes of a wide dtype from several texels."""
        codes = map(self._read_code, self.reads)
        return any(x.dtype in WIDE and x.fetch not in (Fetch.TEXEL, Fetch.SPLAT) for x in codes)

    @property
    def run_length(self) -> int:
        """Count the terms in a run, or return 0 if the whole sum is one run."""
        return gcd(*[_run(read.indexing.inner, self.lanes)[0] for read in self.reads])

    @property
    def stretch(self) -> int:
        """Count the terms of one run that lie in about 16 bytes, which a thread reads in a row."""
        codes = map(self._read_code, self.reads)
        sizes = [x.dtype.itemsize for x in codes if x.dtype is not None and not x.is_held]
        texels = (1 + self.in_pairs) * 4 // min([*sizes, 4])
        return gcd(texels * self.lanes, self.run_length)

    def paired(self) -> "Reader":
        """Return the reader that fetches each texel of 4-bit weights once, if it has any."""
        in_pairs = self.run_length % (2 * self.lanes) == 0 and any(map(self._pairs, self.reads))
        return self._replace(in_pairs=in_pairs)

    @property
    def block_cost(self) -> int:
        """Estimate a block's cost in multiply-adds, with its share of starting a run."""
        arithmetic = self.combine.operand.expression.cost
        each_step = self.lanes**2 * (self.combine.work if self.is_opaque else arithmetic)
        each_run = 0
        for read in self.reads:
            code = self._read_code(read)
            cost = 0 if read.slot is None else code.fetch.cost * len(read.slot.planes)
            cost += _HALF_DECODING * (code.dtype is not None and code.dtype.name == "float16")
            cost *= 1 if code.is_repeated else self.lanes
            each_step += 0 if code.is_held else cost
            each_run += cost * code.is_held + _DIVISION * len(merged(read.indexing.inner).shape[1:])
        return each_step + (each_run * self.lanes // self.run_length if self.run_length else 0)

    def bind(
        self, name: str, inputs: dict[str, Slot], uniforms: Uniforms, may_loop: bool
    ) -> ReaderCode:
        """Add its textures and uniforms to a pass's, and return its structure."""
        self.combine.bind(f"{name}_value", inputs, uniforms)
        codes = tuple(map(self._read_code, self.reads))
        maps: dict[str, Layout] = {}
        strides = [0] * round_up(len(self.reads), 4)
        for number, (slot, indexing) in enumerate(self.reads):
            if slot is not None:
                bind_texture(f"{name}{number}", slot, inputs, uniforms)
            maps |= {f"{name}{number}_{axes}": x for axes, x in indexing._asdict().items()}
            in_texels = codes[number].fetch == Fetch.TEXEL
            strides[number] = _run(indexing.inner, self.lanes)[1] // (
                self.lanes if in_texels else 1
            )
        uniforms[f"{name}_strides"] = ints(*strides)
        expression = self.combine.operand.expression
        loops = may_loop and self.is_opaque and self.lanes > 1
        return ReaderCode(
            codes, bind_maps(maps, uniforms), expression, self.is_opaque, self.by_term, loops
        )

    def _read_code(self, read: Read) -> ReadCode:
        batch, lines, inner = read.indexing
        along, across = (inner, lines) if self.by_term else (lines, inner)
        fetch = _fetch(along, joined(batch, across)) if self.lanes > 1 else Fetch.TEXEL
        # An index that four lanes share, as that of a 4-bit zero point, is worked out once.
        if read.slot is None and (fetch != Fetch.SPLAT or self.is_opaque):
            fetch = Fetch.ANYWHERE
        return ReadCode(
            None if read.slot is None else read.slot.dtype,
            fetch,
            is_held=_run(inner, self.lanes)[1] == 0,
            is_repeated=_fetch(across, batch) == Fetch.SPLAT,
            is_paired=self.in_pairs and self._pairs(read),
        )

    def _pairs(self, read: Read) -> bool:
        """Tell whether each eight terms of `read` are a texel's four bytes, twice each."""
        batch, lines, inner = read.indexing
        if read.slot is None or read.slot.dtype not in (INT8, UINT8) or self.lanes == 1:
            return False
        shape, strides, _ = merged(inner)
        if not self.by_term or (shape[-1:], strides[-1:]) != ((2,), (0,)) or inner.size % 8:
            return False
        return _fetch(Layout(shape[:-1], strides[:-1]), joined(batch, lines)) == Fetch.TEXEL


@lru_cache(maxsize=1024)
def _fetch(along: Layout, others: Layout) -> Fetch:
    """Choose how to read four neighbours of `along`, which may start anywhere in `others`."""
    *outer, (size, stride) = merged(along).axes() or [(1, 0)]
    is_doubled = (size, stride) == (2, 0) and bool(outer)
    if is_doubled:
        size, stride = outer.pop()
    if outer and size % (2 if is_doubled else 4):  # the outermost axis may end anywhere
        return Fetch.ANYWHERE
    alignment = gcd(others.offset, *merged(others).strides, *[step for _, step in outer])
    if stride == 0:
        return Fetch.SPLAT
    if stride == 1 and is_doubled:
        return Fetch.DOUBLED_ANYWHERE if alignment % 2 else Fetch.DOUBLED
    if is_doubled:
        return Fetch.ANYWHERE
    if alignment % 4:
        return {1: Fetch.IN_A_ROW, -1: Fetch.BACKWARDS}.get(stride, Fetch.ANYWHERE)
    return {1: Fetch.TEXEL, 2: Fetch.EVERY_OTHER, -1: Fetch.BACKWARDS}.get(stride, Fetch.ANYWHERE)


@lru_cache(maxsize=1024)
def _run(terms: Layout, lanes: int) -> tuple[int, int]:
    """Find for how many terms an index keeps its stride (0 for all), and that of one step."""
    axes, rest = merged(terms).axes(), lanes  # `rest` is the part of a step still to be placed
    while axes:
        size, stride = axes.pop()
        if not axes:
            return 0, stride * rest
        if size > rest and size % rest == 0:
            return size // rest * lanes, stride * rest
        if rest % size:
            return lanes, 0
        rest //= size
    return 0, 0
