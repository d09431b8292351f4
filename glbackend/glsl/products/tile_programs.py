"""The shaders of a tiled contraction."""

from dataclasses import dataclass

from glbackend.core.dtypes import DType
from glbackend.core.layout import ceil_div
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.passes import Program
from glbackend.glsl.products.factors import add_numbers
from glbackend.glsl.products.readers import ReaderCode
from glbackend.glsl.products.tilings import Scheme, Tiling
from glbackend.glsl.storage import Style, read_call
from glbackend.kernels.expression import Expression


@dataclass(frozen=True)
class TileProgram(Program):
    tiling: Tiling
    dtype: DType  # of the sums
    left: ReaderCode
    right: ReaderCode
    aligned: bool  # False: each fragment sums all the tiles that its texel of the result overlaps
    interleaved: bool  # the parts take stretches of a sum in turn
    has_runs: bool  # an index changes its stride along the sum
    ragged: bool  # the last step has fewer than LANES terms
    dealt: bool  # as in kernels/product_grid.glsl
    epilogue: Expression
    style: Style

    def body(self) -> ShaderBuilder:
        tiling = self.tiling
        shader = ShaderBuilder(self.style, [self.epilogue.dtype] * tiling.targets, tiling.threads)
        add_numbers(shader, self.dtype)
        shader.constants(
            OWN_ROWS=tiling.own_rows,
            ROW_BLOCKS=ceil_div(tiling.own_rows, tiling.lanes),
            COLUMN_BLOCKS=tiling.own_texels,
            BLOCKS=ceil_div(tiling.own_rows, tiling.lanes) * tiling.own_texels,
            TARGETS=tiling.targets,
            ALIGNED=self.aligned,
            INTERLEAVED=self.interleaved,
            IN_PAIRS=self.right.in_pairs,
            RUNS=self.has_runs,
            RAGGED=self.ragged,
            DEALT=self.dealt,
        )
        if tiling.scheme == Scheme.SHARED:
            shader.constants(
                THREADS_ACROSS=tiling.group_shape[1],
                LEFT_BY_TERM=self.left.by_term,
                RIGHT_BY_TERM=self.right.by_term,
            )
        shader.add_swizzles(self.dtype)
        shader.include("kernels/product_blocks.glsl")
        self.left.add_to(shader, "left")
        self.right.add_to(shader, "right")
        add_expression(shader, "epilogue", self.epilogue, Entry.TEXEL, fetch_loops=False)
        shader.include(f"kernels/product_{tiling.scheme.value}.glsl")
        if not self.aligned:
            _add_rows(shader, self.dtype)
        return shader


@dataclass(frozen=True)
class FinishProgram(Program):
    """Puts the sums of tiles in flat order, adds up their parts, and runs the epilogue."""

    rows: int  # of a tile, whose texels each lie in a texture of their own
    texels: int  # across a tile
    dtype: DType
    aligned: bool  # the result's rows are whole texels
    dealt: bool  # as in kernels/product_grid.glsl
    epilogue: Expression
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [self.epilogue.dtype])
        add_numbers(shader, self.dtype)
        shader.constants(
            TILE_ROWS=self.rows,
            TILE_TEXELS=self.texels,
            TARGETS=self.rows * self.texels,
            ALIGNED=self.aligned,
            DEALT=self.dealt,
        )
        for at in range(self.rows * self.texels):
            shader.input(f"target{at}", self.dtype)
            value = read_call("fetch", f"target{at}", self.dtype, "target0_grid", "texel")
            shader.define(f"read{at}", f"V read{at}(int texel) {{ return {value}; }}")
        add_expression(shader, "epilogue", self.epilogue, Entry.TEXEL, fetch_loops=False)
        shader.include("kernels/product_finish.glsl")
        _add_rows(shader, self.dtype)
        return shader


def _add_rows(shader: ShaderBuilder, dtype: DType) -> None:
    shader.add_lanes(dtype)
    shader.include("kernels/product_rows.glsl")
