"""The factors of a contraction: result[b, i, j] = sum over k of left[b, i, k] * right[b, j, k].

Each of b, i, j and k may stand for several strided axes. i and j count a factor's *lines*.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, ceil_div, contiguous, merged
from glbackend.glsl.addressing import layout_rows
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.passes import Uniforms
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Target
from glbackend.kernels.products import MAX_DECODING_COST

# Index maps: GLSL functions from neighbouring indices to their places in a layout.
# Each has a name, a rank, and any offset and strides that are written into its text. That is done
# for quantized weights, whose uniforms would otherwise outnumber AMD's scalar registers.
MapRanks: TypeAlias = tuple[tuple[str, int, str], ...]
_OF_PAIRS: dict[tuple[int, ...], str] = {(1, 0): ">> 1", (0, 1): "& 1"}  # a byte, and its half
_OF_BLOCKS = "ivec2(0)"  # it starts at 0, and its innermost stride is 0

# The most steps of one invocation, which bounds its rounding error and its time. At nine loop
# iterations a step, it is also inside every driver's loop cap.
MAX_STEPS = 4096
_MIN_STEPS = 32  # of a part whose only purpose is to give idle processors work

# Costs, in multiply-adds. Only their ratios matter, and those are alike on GPUs and on llvmpipe.
FETCH_COST = 32
STORE_COST = 256  # with the start of an invocation
_STEP_LATENCY = 24  # of an idle processor, so a launch is worth about 128 steps on a GPU
LAUNCH_COST = 3 << 23  # with a share of the time to compile one more program


class Indexing(NamedTuple):
    """The strides of a factor along its batch, lines and terms. The batch has the offset."""

    batch: Layout
    lines: Layout
    inner: Layout

    @staticmethod
    def cut(layout: Layout, line_axes: int = 1, inner_axes: int = 1) -> "Indexing":
        """Split a layout whose axes are the batch's, then the lines', then the inner ones."""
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
    overlaps: bool = False  # its lines are windows, and a copy would unfold them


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


def unviewed(source: Source) -> tuple[Source, Layout]:
    """Split `source` into what it views and the view. Other work is a view of all of itself."""
    view = source.operand.as_view()
    if view is None:
        return source, contiguous(source.operand.shape)
    return Source.of(source.slots[0], source.operand.input_sizes), view


def is_long(dtype: DType) -> bool:
    """Tell whether `dtype` is a 64-bit integer, for which GLSL has no operators."""
    return dtype.kind in "iu" and dtype.itemsize == 8


def add_numbers(shader: ShaderBuilder, dtype: DType) -> None:
    """Declare what `kernels/product_numbers.glsl` needs, for sums of `dtype`."""
    shader.require(dtype)
    shader.constants(V=value_type(dtype), LONG=is_long(dtype))


def is_narrow(source: Source) -> bool:
    """Tell whether `source` is a short chain that widens its largest input, as weights do.

    Such a factor is never stored, since the copy would be several times as large.
    """
    operand = source.operand
    inputs = zip(operand.input_sizes, operand.expression.inputs, strict=True)
    _, stored = max(inputs, key=lambda pair: pair[0], default=(0, operand.dtype))
    arithmetic = operand.expression.cost
    is_light = arithmetic <= MAX_DECODING_COST and not operand.expression.loops
    return stored.itemsize < operand.dtype.itemsize and is_light


def joined(*layouts: Layout) -> Layout:
    """Concatenate the axes of `layouts`, and add their offsets."""
    return Layout(
        tuple(size for layout in layouts for size in layout.shape),
        tuple(stride for layout in layouts for stride in layout.strides),
        sum(layout.offset for layout in layouts),
    )


def repeated(count: int) -> Layout:
    """Make an axis of stride 0, along which a factor does not change."""
    return Layout((count,), (0,))


def idle_cost(target: Target, invocations: int, steps: int) -> int:
    """Estimate what idle processors waste while `invocations` wait for `steps` fetches."""
    return max(target.profile.busy_tiles - invocations, 0) * steps * _STEP_LATENCY


def split_steps(
    target: Target, steps: int, accurate: int, for_idle: int, outputs: int
) -> tuple[int, int]:
    """Cut a sum into parts. Return their number, and the steps in each.

    Parts of `accurate` steps keep the rounding error small, and `for_idle` parts would give every
    processor work. Each stores `outputs` elements, so there are fewer if a texture has no room.
    """
    wanted = max(ceil_div(steps, accurate), min(for_idle, steps // _MIN_STEPS))
    parts = max(min(wanted, target.capacity // outputs), ceil_div(steps, MAX_STEPS))
    length = ceil_div(steps, parts)
    return ceil_div(steps, length), length


def bind_maps(maps: Mapping[str, Layout], uniforms: Uniforms) -> MapRanks:
    """Add the uniforms of index maps, and return their structure."""
    ranks = []
    for name, layout in maps.items():
        shape, strides, offset = layout = merged(layout)
        rows = layout_rows(layout)
        if not offset and shape[1:] == (2,) and strides in _OF_PAIRS:
            ranks.append((name, 0, _OF_PAIRS[strides]))
            continue
        uniforms[f"{name}_axes"] = rows
        of_blocks = not offset and len(shape) > 1 and strides[-1] == 0
        ranks.append((name, len(rows) // 16, _OF_BLOCKS * of_blocks))
    return tuple(ranks)


def add_maps(shader: ShaderBuilder, ranks: MapRanks) -> None:
    """Define `I name(int first)` for each index map."""
    shader.include("lib/index.glsl")
    for name, rank, known in ranks:
        if not rank:
            shader.define(name, f"I {name}(int first) {{ return (first + LANE_OFFSETS) {known}; }}")
            continue
        shader.table(f"{name}_axes", rank)
        step = "walk_neighbours" if shader.lanes > 1 else "walk_axis"
        walk = f"walk_from(first + LANE_OFFSETS, {known or f'{name}_axes(0).xy'})"
        for axis in range(1, rank):
            walk = f"{step}({walk}, {name}_axes({axis}))"
        shader.define(name, f"I {name}(int first) {{ return {walk}.index; }}")
