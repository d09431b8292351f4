"""Adds up the cotangents that a value gets from its readers.

Beside a cotangent goes a mask, which is False where no reader selected the element. There the
cotangent is exactly 0, and stays so even if the element's own slope is NaN or infinite. Masks are
lazy like all else, so one that nothing needs is never computed.
"""

from collections.abc import Callable
from typing import Any

from glbackend.api.data_types import astype
from glbackend.api.elementwise import real
from glbackend.api.manipulation import broadcast_to
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT32
from glbackend.core.layout import Layout, Shape, is_nested
from glbackend.graph.nodes import Node
from glbackend.graph.reductions import kept_shape
from glbackend.transforms.masks import any_along, either
from glbackend.transforms.rules import constant_like
from glbackend.transforms.views import view_pullback

_FEW_SLICES = 12  # are padded and added in one shader, as a stencil's are


class Total:
    """The sum of the cotangents that one node has received so far, and the union of their masks."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._sum: Tensor | None = None
        self._slices = 0
        self._written: Tensor | None = None  # holds the later slices, as in a loop over rows
        self._live: Tensor | None = None
        self._is_all_live = False

    def add(self, g: Tensor, live: Tensor | None) -> None:
        self._sum = g if self._sum is None else self._sum + g
        self._add_live(live)

    def add_view(self, g: Tensor, layout: Layout, live: Tensor | None) -> None:
        """Add the cotangent of the view `layout` of the node."""
        shape, self._slices = self._node.shape, self._slices + 1
        if live is not None and not self._is_all_live:
            live = _mask_of_source(live, layout, shape)
        if self._slices <= _FEW_SLICES or not is_nested(layout):
            self.add(view_pullback(g, layout, shape), live)
            return
        if self._written is None:
            self._written = constant_like(self._node, g.device)
        part = self._written._view(layout)
        part._overwrite((part + g)._node)
        self._add_live(live)

    def finish(self) -> tuple[Tensor, Tensor | None]:
        """Return the summed cotangent and its mask."""
        assert self._sum is not None
        return self._sum if self._written is None else self._sum + self._written, self._live

    def _add_live(self, live: Tensor | None) -> None:
        self._is_all_live |= live is None
        if self._is_all_live or live is None:
            self._live = None
        else:
            self._live = live if self._live is None else either(self._live, live)


def _mask_of_source(live: Tensor, layout: Layout, shape: Shape) -> Tensor:
    """Turn the mask of the view `layout` into a mask for its source, which has `shape`."""
    repeating = tuple(at for at, stride in enumerate(layout.strides) if not stride)
    layout = layout._replace(shape=kept_shape(layout.shape, repeating))
    live = broadcast_to(any_along(live, repeating), layout.shape)
    if is_nested(layout):
        return view_pullback(live, layout, shape)
    covered: Tensor = moved(lambda x: view_pullback(x, layout, shape), live)
    return covered


def moved(transpose: Callable[[Tensor], Any], live: Tensor) -> Any:
    """Apply the pullback of a sum or a move to a mask. It may return one tensor, or a list."""
    found = transpose(astype(live, FLOAT32))
    return found > 0 if isinstance(found, Tensor) else [x if x is None else x > 0 for x in found]


def zero_outside(x: Tensor, live: Tensor | None) -> Tensor:
    """Set `x` to 0 outside the mask `live`."""
    return x if live is None else where(live, x, 0)


def along_lines(live: Tensor, axes: tuple[int, ...], like: Tensor) -> Tensor:
    """Make a mask shaped as `like`, which is True in each line along `axes` with a live element."""
    return broadcast_to(any_along(live, axes), like.shape)


def fitted(g: Tensor, like: Node | Tensor) -> Tensor:
    """Give `g` the shape and dtype of `like`: take its real part, and sum over broadcast axes."""
    g = g._as(Tensor)
    if g.dtype.kind == "c" != like.dtype.kind:
        g = real(g)
    if g.shape != like.shape:
        added = max(g.ndim - len(like.shape), 0)
        sizes = ((1,) * added + like.shape)[-g.ndim :] if g.ndim else ()
        axes = tuple(at for at, size in enumerate(sizes) if size == 1 != g.shape[at])
        g = g.sum(axes, keepdims=True) if axes else g
        g = broadcast_to(g.reshape(g.shape[added:]), like.shape)
    return g if g.dtype == like.dtype else astype(g, like.dtype)
