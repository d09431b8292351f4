"""The two sides of a contraction: result[b, i, j] = sum over k of left[b, i, k] * right[b, j, k].

Each of b, i, j and k may stand for several strided axes. i and j count a factor's *lines*.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from glbackend.core.dtypes import INT32
from glbackend.core.layout import Layout, contiguous, merged
from glbackend.glsl.addressing import divisor, layout_rows
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Target
from glbackend.kernels.expression import INDEX, OWN_INDEX, Expression, Instruction
from glbackend.kernels.index_maps import Stage

# Index maps: GLSL functions from neighbouring indices to their places in a layout.
MapRanks: TypeAlias = tuple[tuple[str, int], ...]

# A step of a kernel's loop costs llvmpipe up to nine of the 65,535 iterations that it allows.
MAX_STEPS = 4096
_MIN_STEPS = 32  # of a part that is only there to give idle processors work


class Indexing(NamedTuple):
    """Where the elements of a factor lie. The offset is the batch's."""

    batch: Layout
    lines: Layout
    inner: Layout

    @staticmethod
    def cut(layout: Layout, line_axes: int = 1, inner_axes: int = 1) -> "Indexing":
        """From a layout whose axes are the batch's, then the lines', then the inner ones."""
        inner = len(layout.shape) - inner_axes
        lines = inner - line_axes
        return Indexing(
            Layout(layout.shape[:lines], layout.strides[:lines], layout.offset),
            Layout(layout.shape[lines:inner], layout.strides[lines:inner]),
            Layout(layout.shape[inner:], layout.strides[inner:]),
        )


class Factor(NamedTuple):
    source: Source
    indexing: Indexing


class Sizes(NamedTuple):
    batch: int
    rows: int
    columns: int
    inner: int

    @staticmethod
    def of(left: Indexing, right: Indexing) -> "Sizes":
        return Sizes(left.batch.size, left.lines.size, right.lines.size, left.inner.size)

    @property
    def outputs(self) -> int:
        return self.batch * self.rows * self.columns


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def unviewed(source: Source) -> tuple[Source, Layout]:
    """What `source` is a view of, and the view. Anything else is the whole of itself."""
    view = source.operand.as_view()
    if view is None:
        return source, contiguous(source.operand.shape)
    return Source.of(source.slots[0], source.operand.input_sizes), view


def joined(*layouts: Layout) -> Layout:
    """One layout with the axes of all of `layouts`."""
    return Layout(
        tuple(size for layout in layouts for size in layout.shape),
        tuple(stride for layout in layouts for stride in layout.strides),
        sum(layout.offset for layout in layouts),
    )


def repeated(count: int) -> Layout:
    """An axis along which a factor stays as it is."""
    return Layout((count,), (0,))


def divisors(*sizes: int) -> bytes:
    """The uniform with which `take_remainder` divides by each of `sizes`."""
    return b"".join([ints(*divisor(size), 0) if size > 1 else ints(1, 0, 0, 0) for size in sizes])


def split_steps(
    target: Target, steps: int, accurate: int, invocations: int, outputs: int
) -> tuple[int, int]:
    """Into how many parts to cut a sum, and the steps in each.

    Parts of `accurate` steps keep the rounding error small. Each takes `invocations` and stores
    `outputs` elements, so they are longer where a texture has no room for that many.
    """
    busy = target.profile.busy_tiles
    wanted = max(ceil_div(steps, accurate), min(busy // invocations, steps // _MIN_STEPS))
    parts = max(min(wanted, target.capacity // outputs), ceil_div(steps, MAX_STEPS))
    length = ceil_div(steps, parts)
    return ceil_div(steps, length), length


def bind_maps(maps: Mapping[str, Layout], uniforms: Uniforms) -> MapRanks:
    """Add the uniforms of index maps, and return their structure."""
    ranks = []
    for name, layout in maps.items():
        rows = uniforms[f"{name}_axes"] = layout_rows(merged(layout))
        ranks.append((name, len(rows) // 16))
    return tuple(ranks)


def add_maps(shader: ShaderBuilder, ranks: MapRanks) -> None:
    """For each index map, add `I name(int first)`."""
    index = (Instruction(INDEX, INT32, (0,)),)
    for name, rank in ranks:
        add_expression(shader, name, Expression((), (Stage(OWN_INDEX, rank),), index), Entry.RUN)
