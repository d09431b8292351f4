"""The shapes of a product's tiles, and the kinds of invocation that sum them."""

from enum import Enum
from typing import NamedTuple

from glbackend.core.dtypes import PLANES, WIDE, DType
from glbackend.core.layout import ceil_div
from glbackend.glsl.storage import Target

_THREADS_ACROSS = 16  # threads along each side of a shared tile, which is square
TURN_THREADS = 128  # of a workgroup whose threads take turns
_LONE_THREADS = 8  # of a workgroup whose threads share nothing


class Scheme(Enum):
    """The kind of invocation that sums a tile. It names the file `kernels/product_*.glsl`."""

    TARGETS = "targets"  # a fragment, into a render target for each texel
    THREADS = "threads"  # one thread of a workgroup
    SHARED = "shared"  # a whole workgroup, through shared memory
    TURNS = "turns"  # neighbouring threads of a workgroup, each for its own stretches of the sums


class Tiling(NamedTuple):
    """The shape of a tile. Each invocation holds `own_rows` rows of `own_texels` texels."""

    scheme: Scheme
    own_rows: int
    own_texels: int
    lanes: int

    @property
    def group_shape(self) -> tuple[int, int]:
        """Count the invocations down and across a tile."""
        if self.scheme != Scheme.SHARED:
            return 1, 1
        return _THREADS_ACROSS * self.own_texels * self.lanes // self.own_rows, _THREADS_ACROSS

    @property
    def invocations(self) -> int:
        """Count the invocations of one tile."""
        return self.group_shape[0] * self.group_shape[1]

    @property
    def threads(self) -> int:
        """Count a workgroup's threads, or return 0 if it runs once for each output texel."""
        if self.scheme == Scheme.SHARED:
            return self.invocations
        return {Scheme.THREADS: _LONE_THREADS, Scheme.TURNS: TURN_THREADS}.get(self.scheme, 0)

    @property
    def targets(self) -> int:
        return self.own_rows * self.own_texels if self.scheme == Scheme.TARGETS else 1

    @property
    def rows(self) -> int:
        return self.group_shape[0] * self.own_rows

    @property
    def columns(self) -> int:
        return self.group_shape[1] * self.own_texels * self.lanes

    def cover(self, rows: int, columns: int) -> tuple[int, int]:
        """Count the tiles that cover a matrix, down and across."""
        return ceil_div(rows, self.rows), ceil_div(columns, self.columns)


def one_texel(lanes: int) -> Tiling:
    """Make the smallest tiling, whose render target is already in the result's order."""
    return Tiling(Scheme.TARGETS, 1, 1, lanes)


def one_row(target: Target, dtype: DType, narrow_rows: bool) -> Tiling:
    """Make the tiling for a vector times a matrix, which uses whole lines of a CPU's cache."""
    texels = min(_most_targets(target, dtype), 8 if narrow_rows else 4)
    return Tiling(Scheme.TARGETS, 1, texels, target.lanes)


def _most_targets(target: Target, dtype: DType) -> int:
    return min(1 << (target.profile.draw_buffers.bit_length() - 1), 8) // PLANES[dtype]


def largest_tiling(target: Target, dtype: DType) -> Tiling:
    """Give each invocation as many sums as its registers, or its render targets, hold well."""
    lanes, profile = target.lanes, target.profile
    if target.workgroups and (profile.shared_memory or target.compute):
        if dtype not in WIDE:  # whose two levels of sums would not fit a thread's registers
            return Tiling(Scheme.SHARED, 2 * lanes, 1, lanes)
    elif target.workgroups:
        return Tiling(Scheme.THREADS, *((8, 2) if lanes == 4 else (4, 4)), lanes)
    texels = 1 if lanes == 4 else 2
    return Tiling(Scheme.TARGETS, _most_targets(target, dtype) // texels, texels, lanes)
