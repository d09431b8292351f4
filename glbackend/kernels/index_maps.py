"""Index maps, which take an element's flat index to the index at which it is read.

A strided view is a `Layout`. The other maps appear only in plans for shaders, where they let a
roll, a pad, a concat or a write to a slice run inside the kernel that reads it.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from glbackend.core.layout import Layout, compose, merged


@dataclass(frozen=True)
class Offset:
    """Adds `delta`. It may lead out of range, but only where the value read is discarded."""

    delta: int


@dataclass(frozen=True)
class Within:
    """Maps an index into `size` elements to its place in their view `region`, if it lies there.

    The region is merged, and each of its strides is longer than the reach of all those after it.
    """

    region: Layout
    size: int

    @property
    def run(self) -> int:
        """Count the consecutive elements in each stretch of the region."""
        return self.region.shape[-1] if self.region.strides[-1:] == (1,) else 1

    @property
    def outer_axes(self) -> list[tuple[int, int]]:
        """List the size and stride of each axis along which the runs repeat."""
        return [(size, stride) for size, stride in self.region.axes() if stride != 1]


@dataclass(frozen=True)
class Redirect:
    """Adds `delta` to the indices inside a region: one slice of an array copied to another."""

    within: Within
    delta: int


class AxisSlice(NamedTuple):
    """One piece of an axis: from `start` on, it reads positions first, first + step, and so on."""

    start: int
    first: int
    step: int


@dataclass(frozen=True)
class Piecewise:
    """Reads an (outer, source_length, inner) array as (outer, length, inner): a roll or a pad."""

    outer: int
    length: int
    inner: int
    source_length: int
    pieces: tuple[AxisSlice, ...]  # two or three


IndexMap: TypeAlias = Layout | Offset | Within | Redirect | Piecewise
Path: TypeAlias = tuple[IndexMap, ...]  # applied from first to last
Kind: TypeAlias = Literal[
    "view", "rows", "broadcast", "offset", "within", "redirect", "rotate", "reflect"
]

# Two kinds of view have cheaper reads than the others.
_BY_LAST_STRIDE: dict[int, Kind] = {0: "broadcast", 1: "rows"}


class Stage(NamedTuple):
    """The structure of an index map, which it applies to the index of the stage `parent`."""

    parent: int
    rank: int  # a view's axes, with 0 for a single element; of other kinds, the outer axes
    kind: Kind = "view"

    @property
    def rows(self) -> int:
        """Count the uniform vectors that hold its sizes."""
        if self.kind in ("within", "redirect"):
            return 1 + self.rank
        return {"rotate": 3, "reflect": 5}.get(self.kind, max(self.rank, 1))


def stage_for(parent: int, index_map: IndexMap) -> Stage:
    """Describe the structure of `index_map` as a stage. A layout must be merged."""
    match index_map:
        case Offset() | Layout(strides=(1,)):
            return Stage(parent, 1, "offset")
        case Layout(shape, strides):
            if not any(strides):
                return Stage(parent, 0)
            return Stage(parent, len(shape), _BY_LAST_STRIDE.get(strides[-1], "view"))
        case Within():
            return Stage(parent, len(index_map.outer_axes), "within")
        case Redirect(within):
            return Stage(parent, len(within.outer_axes), "redirect")
        case Piecewise():
            forwards = all(piece.step == 1 for piece in index_map.pieces)
            return Stage(parent, int(index_map.outer > 1), "rotate" if forwards else "reflect")


def extended(path: Path, index_map: IndexMap) -> Path:
    """Append `index_map` to `path`, or fold it into the last map where that is possible."""
    if not isinstance(index_map, Layout):
        return (*path, index_map)
    layout, last = merged(index_map), path[-1] if path else None
    if isinstance(last, Layout) and (folded := compose(last, layout)):
        return (*path[:-1], folded)
    if isinstance(last, Within) and last.region[:2] == layout[:2]:
        # A slice that is shaped like the one written lies at a fixed distance from it.
        return (*path[:-1], Offset(layout.offset - last.region.offset))
    return (*path, layout)
