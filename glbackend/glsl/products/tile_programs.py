"""The shaders of a tiled contraction."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.passes import Program
from glbackend.glsl.products.factors import MapRanks, add_maps, ceil_div
from glbackend.glsl.storage import Style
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
    style: Style

    def body(self) -> ShaderBuilder:
        tiling, dtype = self.tiling, accumulator(self.dtypes[0])
        outputs = [dtype] * (1 if tiling.threads else tiling.texels)
        shader = ShaderBuilder(self.style, outputs, tiling.threads)
        shader.constants(
            V=value_type(dtype),
            ROW_BLOCKS=tiling.row_blocks,
            COLUMN_BLOCKS=tiling.column_blocks,
            SIDE=tiling.side,
            LEFT_BY_TERM=str(self.left_by_term).lower(),
            RIGHT_BY_TERM=str(self.right_by_term).lower(),
        )
        shader.table("u_tiles", 4)
        _add_texel_reader(shader, "left", self.dtypes[0])
        _add_texel_reader(shader, "right", self.dtypes[1])
        add_maps(shader, self.maps)
        for name in tiling.scheme.value:
            shader.include(f"kernels/product_{name}.glsl")
        return shader


@dataclass(frozen=True)
class AssembleProgram(Program):
    tiling: Tiling
    dtype: DType
    style: Style

    def body(self) -> ShaderBuilder:
        tiling, shader = self.tiling, ShaderBuilder(self.style, [self.dtype])
        shader.constants(
            V=value_type(self.dtype),
            TILE_ROWS=f"{tiling.rows}u",
            TILE_TEXELS=f"{tiling.column_blocks}u",
            TARGETS=tiling.texels,
        )
        shader.table("u_result", 2)
        for at in range(tiling.texels):
            _add_texel_reader(shader, f"target{at}", self.dtype)
        shader.include("kernels/product_assemble.glsl")
        return shader


def _add_texel_reader(shader: ShaderBuilder, name: str, dtype: DType) -> None:
    add_expression(shader, name, stored_operand(dtype, ()).expression, Entry.TEXEL)
