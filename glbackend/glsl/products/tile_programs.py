"""The shaders of a tiled contraction."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.glsl import library
from glbackend.glsl.expression import Entry, expression_function
from glbackend.glsl.passes import Body, Program, Reads
from glbackend.glsl.products.factors import MapRanks, ceil_div, defines, map_functions
from glbackend.glsl.snippets import value_type
from glbackend.kernels.expression import stored_operand
from glbackend.kernels.products import accumulator

_GROUP_SIDE = 8


class Scheme(Enum):
    """Who sums a tile, with the files `shaders/kernels/product_*.glsl` that do it."""

    TARGETS = ("blocks", "registers", "targets")  # a fragment, into several render targets
    THREADS = ("blocks", "registers", "store", "threads")  # one thread of a workgroup
    SHARED = ("blocks", "store", "shared")  # a whole workgroup, through shared memory


class Tiling(NamedTuple):
    """How many blocks of `lanes` by `lanes` sums an invocation holds."""

    scheme: Scheme
    row_blocks: int
    column_blocks: int
    lanes: int

    @property
    def threads(self) -> int:
        return {Scheme.TARGETS: 0, Scheme.THREADS: 8, Scheme.SHARED: _GROUP_SIDE**2}[self.scheme]

    @property
    def side(self) -> int:
        """Invocations along each side of a tile."""
        return _GROUP_SIDE if self.scheme == Scheme.SHARED else 1

    @property
    def rows(self) -> int:
        return self.side * self.row_blocks * self.lanes

    @property
    def columns(self) -> int:
        return self.side * self.column_blocks * self.lanes

    @property
    def texels(self) -> int:
        """Of an invocation's sums."""
        return self.row_blocks * self.lanes * self.column_blocks

    def cover(self, rows: int, columns: int) -> tuple[int, int]:
        """How many tiles a matrix takes, down and across."""
        return ceil_div(rows, self.rows), ceil_div(columns, self.columns)


@dataclass(frozen=True)
class TileProgram(Program):
    tiling: Tiling
    dtypes: tuple[DType, DType]
    maps: MapRanks
    left_by_term: bool  # its texels hold neighbouring terms, and not neighbouring lines
    right_by_term: bool
    reads: Reads

    def body(self) -> Body:
        tiling, lanes = self.tiling, self.tiling.lanes
        dtype = accumulator(self.dtypes[0])
        inputs = (("left_in0", self.dtypes[0]), ("right_in0", self.dtypes[1]))
        parts = [
            defines(
                V=value_type(dtype, lanes),
                ROW_BLOCKS=tiling.row_blocks,
                COLUMN_BLOCKS=tiling.column_blocks,
                SIDE=tiling.side,
                THREADS=tiling.threads,
                LEFT_BY_TERM=str(self.left_by_term).lower(),
                RIGHT_BY_TERM=str(self.right_by_term).lower(),
            ),
            _for_each("EACH_ROW", [str(at) for at in range(tiling.row_blocks)]),
            _for_each("EACH_COLUMN", [str(at) for at in range(tiling.column_blocks)]),
            _texel_reader("left", self.dtypes[0], lanes),
            _texel_reader("right", self.dtypes[1], lanes),
            map_functions(self.maps, lanes),
            *(library.read(f"kernels/product_{name}.glsl") for name in tiling.scheme.value),
        ]
        if tiling.threads:
            return Body("\n".join(parts), (dtype,), lanes, (), tiling.threads, self.reads, inputs)
        texels = [
            f"SUM({row // lanes}, {column}).{'xyzw'[row % lanes]}"
            for row in range(tiling.rows)
            for column in range(tiling.column_blocks)
        ]
        targets = _for_each("EACH_TARGET", [f"store{at}, {sum_}" for at, sum_ in enumerate(texels)])
        return Body("\n".join([targets, *parts]), (dtype,) * tiling.texels, lanes, reads=self.reads)


@dataclass(frozen=True)
class AssembleProgram(Program):
    tiling: Tiling
    dtype: DType
    reads: Reads

    def body(self) -> Body:
        tiling, lanes = self.tiling, self.tiling.lanes
        parts = [
            defines(
                V=value_type(self.dtype, lanes),
                TILE_ROWS=f"{tiling.rows}u",
                TILE_TEXELS=f"{tiling.column_blocks}u",
            ),
            _for_each("EACH_TARGET", [f"{at}, target{at}" for at in range(tiling.texels)]),
            *(_texel_reader(f"target{at}", self.dtype, lanes) for at in range(tiling.texels)),
            library.read("kernels/product_assemble.glsl"),
        ]
        return Body("\n".join(parts), (self.dtype,), lanes, reads=self.reads)


def _for_each(name: str, arguments: list[str]) -> str:
    return f"#define {name}(F) {' '.join(f'F({each})' for each in arguments)}"


def _texel_reader(name: str, dtype: DType, lanes: int) -> str:
    return expression_function(name, stored_operand(dtype, ()).expression, lanes, Entry.TEXEL)
