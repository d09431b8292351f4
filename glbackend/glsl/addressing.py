"""Writes the GLSL that applies an operand's index maps, and the uniforms with their sizes."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import lru_cache

from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import Layout
from glbackend.glsl.interface import ints
from glbackend.glsl.storage import MAX_ELEMENTS
from glbackend.kernels.expression import OWN_INDEX
from glbackend.kernels.index_maps import IndexMap, Offset, Piecewise, Redirect, Stage, Within


class LaneOrder(Enum):
    """What is known about how the four lanes of an index lie."""

    TEXEL = auto()  # they are those of one texel
    RUN = auto()  # they are neighbours
    ANY = auto()


def index_name(stage: int) -> str:
    return "index" if stage == OWN_INDEX else f"index{stage}"


def first_rows(stages: tuple[Stage, ...]) -> list[int]:
    """List where each stage's rows start in the uniform table, and then the table's length."""
    rows = [0]
    for stage in stages:
        rows.append(rows[-1] + stage.rows)
    return rows


def keeps_neighbours(stages: tuple[Stage, ...], stage: int) -> bool:
    """Tell whether `stage` maps any neighbouring indices to neighbouring indices."""
    while stage != OWN_INDEX and stages[stage].kind == "offset":
        stage = stages[stage].parent
    return stage == OWN_INDEX


def repeats_elements(stages: tuple[Stage, ...], stage: int) -> bool:
    """Tell whether `stage` is under a broadcast, so neighbours mostly read one element."""
    while stage != OWN_INDEX and stages[stage].kind != "broadcast":
        stage = stages[stage].parent
    return stage != OWN_INDEX


def stage_statements(table: str, stages: tuple[Stage, ...], lanes: LaneOrder) -> Iterator[str]:
    """Write the statements that define `index0`, `index1`... from `index`."""
    for at, (stage, first) in enumerate(zip(stages, first_rows(stages), strict=False)):
        rows = [f"{table}({first + row})" for row in range(stage.rows)]
        known = lanes
        if stage.parent != OWN_INDEX and lanes != LaneOrder.ANY:
            known = LaneOrder.RUN if keeps_neighbours(stages, stage.parent) else LaneOrder.ANY
        yield from _STATEMENTS[stage.kind](at, stage, rows, known)


def _offset(at: int, stage: Stage, rows: list[str], lanes: LaneOrder) -> Iterator[str]:
    yield f"I index{at} = {index_name(stage.parent)} + {rows[0]}.x;"


def _view(at: int, stage: Stage, rows: list[str], lanes: LaneOrder) -> Iterator[str]:
    if not stage.rank:
        yield f"I index{at} = I({rows[0]}.x);"
        return
    parent = index_name(stage.parent)
    stride = {"broadcast": "0", "rows": "1"}.get(stage.kind, f"{rows[0]}.y")
    start = f"ivec2({rows[0]}.x, {stride})"
    if lanes == LaneOrder.TEXEL:
        walk = f"texel_walk_from({parent}.x, {start})"
        for row in rows[1:]:
            walk = f"texel_walk_axis({walk}, {row})"
        yield f"I index{at} = texel_walk_end({walk}, {start});"
        return
    walk = f"walk_from({_from_zero(parent, stage) if lanes == LaneOrder.RUN else parent}, {start})"
    for row in rows[1:]:
        walk = f"walk_{'neighbours' if lanes == LaneOrder.RUN else 'axis'}({walk}, {row})"
    yield f"I index{at} = {walk}.index;"


def _from_zero(index: str, stage: Stage) -> str:
    """Clamp an index at 0.

    An offset may make the first lanes negative, and the others are divided through the first.
    """
    return index if stage.parent == OWN_INDEX else f"max({index}, 0)"


def _region(at: int, stage: Stage, rows: list[str], lanes: LaneOrder) -> Iterator[str]:
    parent, start = index_name(stage.parent), rows[0]
    place = f"place_from({parent}, {start})"
    for row in rows[1:]:
        place = f"place_{'neighbours' if lanes != LaneOrder.ANY else 'axis'}({place}, {row})"
        lanes = LaneOrder.ANY
    yield f"Place place{at} = {place};"
    yield f"B inside{at} = is_inside(place{at}, {start});"
    if stage.kind == "within":
        yield f"I index{at} = index_inside(place{at}, {start});"
    else:
        yield f"I index{at} = {parent} + select(inside{at}, I({start}.z), I(0));"


def _piecewise(at: int, stage: Stage, rows: list[str], lanes: LaneOrder) -> Iterator[str]:
    parent, (starts, deltas, outer, *more) = index_name(stage.parent), rows
    if not stage.rank:
        yield f"I line{at} = I(0);"
    elif lanes != LaneOrder.ANY:
        yield f"I line{at} = neighbours_quotient({_from_zero(parent, stage)}, {outer});"
    else:
        yield f"I line{at} = axis_quotient({parent}, {outer});"
    yield f"I index{at} = rotated({parent}, line{at}, {starts}, {deltas}, {outer});"
    if more:
        yield f"index{at} += reflection({parent}, line{at}, {starts}, {outer}, {', '.join(more)});"


_STATEMENTS: dict[str, Callable[[int, Stage, list[str], LaneOrder], Iterator[str]]] = {
    "offset": _offset,
    "view": _view,
    "rows": _view,
    "broadcast": _view,
    "within": _region,
    "redirect": _region,
    "rotate": _piecewise,
    "reflect": _piecewise,
}


def stage_table(stages: tuple[Stage, ...], maps: tuple[IndexMap, ...]) -> bytes:
    """Encode the sizes of all the stages as the bytes of one uniform table.

    The last word of a stage's first row says whether one fetch serves each texel's four lanes:
    for a stage that `repeats_elements` they are one element, and for any other one texel.
    """
    # Of the stages whose lanes are always neighbours: which lane of a texel the first one is.
    phases: dict[int, int | None] = {OWN_INDEX: 0}
    one_element: set[int] = set()
    table = []
    for at, (stage, index_map) in enumerate(zip(stages, maps, strict=True)):
        phase = phases[stage.parent]
        phases[at] = None if phase is None else _phase_after(index_map, phase)
        if stage.parent in one_element or (phase == 0 and _fills_texels(index_map)):
            one_element.add(at)
        one_fetch = at in one_element if repeats_elements(stages, at) else phases[at] == 0
        rows = _rows(index_map)[: 16 * stage.rows]
        table += [rows[:12], ints(one_fetch), rows[16:]]
    return b"".join(table)


def _phase_after(index_map: IndexMap, phase: int) -> int | None:
    """Find the lane at which a texel's first element lands, or None if they are scattered."""
    match index_map:
        case Offset(delta) | Layout(strides=(1,), offset=delta):
            return (phase + delta) % 4
        case Layout(shape=(*_, length), strides=(*strides, 1), offset=delta):
            edges = [length, *strides]
        case Within(region):
            edges, delta = [region.offset, *_edges(index_map)], 0
        case Redirect(within, distance):
            edges, delta = [within.region.offset, distance, *_edges(within)], 0
        case Piecewise():
            edges, delta = [index_map.inner], 0
        case _:
            return None
    return None if phase or any(edge % 4 for edge in edges) else delta % 4


def _edges(within: Within) -> list[int]:
    return [within.run, *(stride for _, stride in within.outer_axes)]


def _fills_texels(index_map: IndexMap) -> bool:
    """Tell whether the map reads one element in all four lanes of each texel."""
    return (
        isinstance(index_map, Layout)
        and index_map.strides[-1:] == (0,)
        and index_map.shape[-1] % 4 == 0
    )


def _rows(index_map: IndexMap) -> bytes:
    match index_map:
        case Layout():
            return layout_rows(index_map)
        case Offset(delta):
            return ints(delta, 0, 0, 0)
        case Within():
            return _region_rows(index_map, 0)
        case Redirect(within, delta):
            return _region_rows(within, delta)
        case Piecewise():
            return _piecewise_rows(index_map)


@lru_cache(maxsize=1024)
def layout_rows(layout: Layout) -> bytes:
    """Encode a merged layout as `shaders/lib/index.glsl` reads it."""
    _check_size(max(layout.size, layout.last + 1))
    if not any(layout.strides):
        return ints(layout.offset, 0, 0, 0)
    rows = [layout.offset, layout.strides[-1], 0, 0]
    for axis in range(len(layout.shape) - 1, 0, -1):
        size = layout.shape[axis]
        rows += [*divisor(size), layout.strides[axis - 1] - size * layout.strides[axis]]
    return ints(*rows)


def _region_rows(within: Within, delta: int) -> bytes:
    _check_size(within.size)
    axes = [word for size, stride in within.outer_axes for word in (*divisor(stride), size)]
    return ints(within.region.offset, within.run, delta, 0, *axes)


def _piecewise_rows(piecewise: Piecewise) -> bytes:
    inner, length, source_length = piecewise.inner, piecewise.length, piecewise.source_length
    _check_size(piecewise.outer * max(length, source_length) * inner)
    pieces = (*piecewise.pieces, piecewise.pieces[-1])[:3]
    starts = ints(pieces[1].start * inner, pieces[2].start * inner, 0, 0)
    deltas = ints(*[(first - start * step) * inner for start, first, step in pieces], 0)
    outer = ints(*divisor(length * inner), (source_length - length) * inner)
    slopes = ints(*[(piece.step - 1) * inner for piece in pieces], 0)
    return starts + deltas + outer + divisor_uniform(inner) + slopes


def _check_size(size: int) -> None:
    if size > MAX_ELEMENTS:
        raise OutOfMemoryError(
            f"a view of {size:,} elements is past the {MAX_ELEMENTS:,} that a shader indexes"
        )


def divisor(size: int) -> tuple[int, int, int]:
    """Find the (size, multiplier, shift) with which `axis_quotient` divides by 2 or more."""
    bits = (size - 1).bit_length()
    return size, -(-(1 << (31 + bits)) // size), bits - 1


@lru_cache(maxsize=1024)
def divisor_uniform(size: int) -> bytes:
    """Encode the uniform with which `divided` divides by `size`, which may be 1."""
    return ints(*divisor(size), 0) if size > 1 else ints(1, 0, 0, 0)
