"""Turns views, short concats and writes to slices into index maps, which fuse into their readers.

Such a concat or write is called a *move* here. Rolls and pads are concats of slices.
"""

from itertools import accumulate
from math import prod
from typing import NamedTuple, TypeAlias

from glbackend.core.layout import Layout, compose, contiguous, may_overlap, merged
from glbackend.graph.nodes import Call, Node, Reshape, View, owner
from glbackend.kernels.index_maps import (
    AxisSlice,
    IndexMap,
    Offset,
    Path,
    Piecewise,
    Redirect,
    Within,
    extended,
)
from glbackend.kernels.movement import MAX_PARTS, Assign, Concat, concat_regions, into_part

MAX_VIEWS = 3  # in one path, when strides cannot merge them; each divides the index again
_MAX_PIECES = 3  # slices of a roll or a pad, as `lib/regions.glsl` has room for
_MAX_EARLIER_WRITES = 8  # that are searched for the array which a slice was copied from

Use: TypeAlias = tuple[Node, Path]  # a node, and the path from an operand's own index to it


class Part(NamedTuple):
    """One of the sources from which a move takes elements."""

    source: Node
    path: Path  # from the move's own index
    region: Within | None = None  # None: all of the elements that no later part has


def through_views(node: Node, path: Path) -> Use:
    """Look through `node`'s pending views. Return the node beneath, and the path to it."""
    while node.buffer is None:
        if type(node) is View:
            longer = extended(path, node.layout)
            if sum(isinstance(index_map, Layout) for index_map in longer) > MAX_VIEWS:
                break
            path = longer[:-1] if _cancels(longer[-1], path, node.inputs[0]) else longer
        elif type(node) is not Reshape:
            break
        node = node.inputs[0]
    return node, path


def _cancels(last: IndexMap, before: Path, source: Node) -> bool:
    """Tell whether `last` reads all of `source` in order, and so can be dropped."""
    if isinstance(last, Layout):
        return last.is_whole(source.size)
    return last == Offset(0) and isinstance(before[-1], Within) and before[-1].size == source.size


def is_move(node: Node) -> bool:
    """Tell whether `node` is a pending write to a slice, or a pending concat of a few parts."""
    return (
        type(node) is Call
        and node.buffer is None
        and type(node.operation) in (Assign, Concat)
        and len(node.inputs) <= MAX_PARTS
    )


def parts_of(move: Node) -> list[Part]:
    """Split a move into its parts. The first has no region, and each of the others has one."""
    assert type(move) is Call
    if type(move.operation) is Assign:
        base, value = move.inputs
        return _assign_parts(base, value, Within(move.operation.layout, move.size))
    assert type(move.operation) is Concat
    return _concat_parts(move, move.operation.axis)


def _assign_parts(base: Node, value: Node, within: Within) -> list[Part]:
    if layout := copied_slice(base, within.region, value):
        return [Part(base, (Redirect(within, layout.offset - within.region.offset),))]
    return [Part(base, ()), Part(value, (within,), within)]


def copied_slice(base: Node, region: Layout, value: Node) -> Layout | None:
    """Find the view of `base` that `value` equals, if it is `region` at another offset."""
    for source, layout in _as_views(value):
        if layout[:2] == region[:2] and _agree_on(layout, source, base):
            return layout
    return None


def _agree_on(layout: Layout, source: Node, base: Node) -> bool:
    """Tell whether `base` is `source`, apart from writes outside the view `layout`."""
    for _ in range(_MAX_EARLIER_WRITES):
        base = owner(base)
        if base is source:
            return True
        if not (is_move(base) and type(base) is Call and type(base.operation) is Assign):
            break
        if may_overlap(base.operation.layout, layout):
            break
        base = base.inputs[0]
    return False


def _concat_parts(concat: Node, axis: int) -> list[Part]:
    if len(concat.inputs) <= _MAX_PIECES:
        for source, _ in _as_views(concat.inputs[0]):
            if piecewise := _piecewise(concat, axis, source):
                return [Part(source, (piecewise,))]
    regions = concat_regions([part.size for part in concat.inputs], prod(concat.shape[:axis]))
    return [
        Part(part, (into_part(region, regions),), region if number else None)
        for number, (part, region) in enumerate(zip(concat.inputs, regions, strict=True))
    ]


def _piecewise(concat: Node, axis: int, source: Node) -> Piecewise | None:
    """Express `concat` as one index map, if each of its parts is a slice of `source` on `axis`."""
    outer, inner = prod(concat.shape[:axis]), prod(concat.shape[axis + 1 :])
    source_length, misfit = divmod(source.size, outer * inner)
    if misfit:
        return None
    lengths = [part.shape[axis] for part in concat.inputs]
    pieces = []
    for part, start, length in zip(concat.inputs, accumulate([0, *lengths]), lengths, strict=False):
        found = dict(_as_views(part)).get(source)
        layout = found and found.reshaped((outer, length, inner))
        if layout is None:
            return None
        first, step = layout.offset // inner, layout.strides[1] // inner if length > 1 else 1
        wanted = Layout(layout.shape, (source_length * inner, step * inner, 1), first * inner)
        ends = (first, first + (length - 1) * step)
        if merged(wanted) != found or not 0 <= min(ends) <= max(ends) < source_length:
            return None
        pieces.append(AxisSlice(start, first, step))
    return Piecewise(outer, sum(lengths), inner, source_length, tuple(pieces))


def _as_views(node: Node) -> list[tuple[Node, Layout]]:
    """List `node` and each node that it is a strided view of, with the merged layout into it."""
    node = owner(node)
    views = [(node, merged(contiguous(node.shape)))]
    while type(node) is View and node.buffer is None:
        layout = compose(views[-1][1], node.layout) if len(views) > 1 else merged(node.layout)
        if layout is None:
            break
        node = node.inputs[0]
        views.append((node, layout))
    return views
