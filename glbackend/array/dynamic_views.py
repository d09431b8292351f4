"""Views at an index that changes between jitted calls, so that one trace serves every position."""

import operator
from functools import partial
from typing import Any

import numpy as np

from glbackend.array.aliases import Derived
from glbackend.array.base import AnyTensor, TensorBase
from glbackend.array.shadows import TensorTrace
from glbackend.array.subscripts import axes_named, basic_layout, parse
from glbackend.core.dtypes import INT32
from glbackend.core.layout import Layout, contiguous, is_nested, merged
from glbackend.graph import build, movement
from glbackend.graph.formulas import ChangedError
from glbackend.graph.nodes import Iota, Node
from glbackend.graph.scalars import TracedScalar, real_value, recipe_of
from glbackend.graph.shifts import shifted_view
from glbackend.graph.tracing import active
from glbackend.ops.arithmetic import ADD, MULTIPLY, SUBTRACT, WHERE
from glbackend.ops.comparison import CLIP, EQUAL
from glbackend.ops.division import FLOOR_DIVIDE
from glbackend.runtime.engine import Engine

_MAX_ELEMENTS = 1 << 30  # so that a position less a shift fits in 32 bits


class Shifted(Derived):
    """A storage that shows another's elements at the offset `shift`, a number known at run time."""

    __slots__ = ("shift",)

    def __init__(self, source: TensorBase, shift: Any) -> None:
        self.source, self.shift = source, shift  # the source shows all of its storage
        self.base, self.waiting = Node(source.shape, source.dtype), ()

    def view(self, engine: Engine, layout: Layout) -> Node:
        if not layout.size:
            return self.source._view(layout)._node
        return engine.admit(shifted_view(self.source._node, layout, self._shift_node()))

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        if not value.size:
            return
        old = self.source._node
        if engine.has_shaders and is_nested(layout):
            new = _selected(old, layout, self._shift_node(), value)
        else:
            flat = build.reshape(old, (old.size,))
            at = build.elementwise(ADD, [build.view(Iota(flat.shape), layout), self._shift_node()])
            at, value = (build.reshape(x, (value.size,)) for x in (at, value))
            new = build.reshape(movement.scatter(flat, at, value, 0), old.shape)
        self.source._overwrite(engine.admit(new))

    def _shift_node(self) -> Node:
        return build.constant(self.shift, INT32)


def shifted_item(x: AnyTensor, key: Any) -> tuple[AnyTensor, Any]:
    """Rewrite `x[key]` as a shifted view of `x` and a key with no changing integer."""
    items, trace = key if type(key) is tuple else (key,), active.get()
    if any(type(item) is slice and recipe_of(item.start) for item in items):
        x, items = _at_loops_slices(x, items)
        key = items
    moving = [_moves(item) for item in items]
    if not any(moving) or not isinstance(trace, TensorTrace):
        return x, key
    first: list[Any] = []  # the moving part of the key, which keeps every axis
    rest: list[Any] = []
    for item, moves in zip(items, moving, strict=True):
        if moves:
            first += [item] if type(item) is slice else [item, None]
            rest.append(slice(None) if type(item) is slice else 0)
        else:
            first += [...] if item is ... else [slice(None)] * axes_named(item)
            rest.append(item)
    are_slices = tuple([type(item) is slice for item in first])
    parts = [y for item in first for y in _parts(item)]
    examples = [y.example if type(y) is TracedScalar else y for y in parts]
    try:
        layout = _layout_at(x._strided, are_slices, examples)
    except (IndexError, ValueError):  # the ordinary path raises it, for these very integers
        return x, key
    if x._storage.base.size > _MAX_ELEMENTS:
        return x, key
    formulas = [("traced", y.formula) if type(y) is TracedScalar else y for y in parts]
    storage, known = x._storage, (x._storage, x._strided, are_slices, *formulas)
    if known not in trace.shifted:  # so that both halves of `x[i] += y` share a storage
        integer = next(y for y in parts if type(y) is TracedScalar)
        shift = integer.derived(partial(_shift, x._strided, are_slices, layout), *parts)
        trace.formulas.decisive.add(shift.formula)
        if type(storage) is Shifted:
            trace.shifted[known] = Shifted(storage.source, storage.shift + shift)
        else:
            trace.shifted[known] = Shifted(type(x)(x._backend, storage), shift)
    view = x._view(layout)
    view._storage = trace.shifted[known]
    return view, tuple(rest)


def _at_loops_slices(x: AnyTensor, items: tuple[Any, ...]) -> tuple[AnyTensor, tuple[Any, ...]]:
    """Shift `x` to the start of each slice that moves with a loop, and return the new key."""
    counts = [1 if type(item) is slice else axes_named(item) for item in items]
    if sum(counts) > x.ndim or x._storage.base.size > _MAX_ELEMENTS:
        return x, items  # the ordinary path raises
    rest, axis, storage = list(items), 0, x._storage
    source, shift = type(x)(x._backend, storage), 0
    if type(storage) is Shifted:
        source, shift = storage.source, storage.shift  # type: ignore[assignment]
    for at, item in enumerate(items):
        if type(item) is slice and (recipe := recipe_of(item.start)):
            start, rest[at] = recipe.as_start(item, x.shape[axis])
            shift = shift + start * x._strided.strides[axis]
        axis += x.ndim - sum(counts) if item is ... else counts[at]
    view = x._view(x._strided)
    view._storage = Shifted(source, shift)
    return view, tuple(rest)


def as_compared(x: AnyTensor) -> AnyTensor:
    """Prepare `x` for a test of shared memory, and tell a trace that it depends on the answer."""
    if type(storage := x._storage) is Shifted:
        layout = x._strided
        x = x._view(layout._replace(offset=layout.offset + real_value(storage.shift)))
        x._storage = storage.source._storage
    if isinstance(trace := active.get(), TensorTrace):
        trace.compared.add(x._storage.root)
    return x


def _parts(item: Any) -> tuple[Any, ...]:
    return (item.start, item.stop, item.step) if type(item) is slice else (item,)


def _moves(item: Any) -> bool:
    """Tell whether a key's item is a changing integer, or a slice that has one."""
    parts = _parts(item)
    varies = any(type(y) is TracedScalar and y.varies for y in parts)
    return varies and all(y is None or _is_integer(y) for y in parts)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _layout_at(whole: Layout, are_slices: tuple[bool, ...], parts: Any) -> Layout:
    rest = iter([x if x is None or x is ... else operator.index(x) for x in parts])
    key = tuple(
        [slice(next(rest), next(rest), next(rest)) if x else next(rest) for x in are_slices]
    )
    return basic_layout(key, whole) or parse(key, whole).layout


def _shift(whole: Layout, are_slices: tuple[bool, ...], traced: Layout, *parts: Any) -> int:
    """Find a later call's offset from the `traced` view.

    Raise ChangedError if its shape differs.
    """
    layout = _layout_at(whole, are_slices, parts)
    if layout[:2] != traced[:2]:
        raise ChangedError
    return layout.offset - traced.offset


def _by_stride(layout: Layout) -> list[tuple[int, int, int]]:
    """List each axis's size, stride and stride in a dense copy, the longest stride first."""
    flat = merged(layout)
    axes = zip(flat.shape, flat.strides, contiguous(flat.shape).strides, strict=True)
    return sorted(axes, key=lambda axis: -abs(axis[1]))


def _selected(old: Node, layout: Layout, shift: Node, value: Node) -> Node:
    """Write `value` to a shifted view of `old`, as one elementwise pass over `old`."""
    apply = build.elementwise
    rest = apply(SUBTRACT, [apply(SUBTRACT, [Iota(old.shape), layout.first]), shift])
    at = build.constant(0, INT32, old.shape)
    for size, stride, dense in _by_stride(layout):
        index = rest if abs(stride) == 1 else apply(FLOOR_DIVIDE, [rest, abs(stride)])
        held = apply(CLIP, [index, 0, size - 1])
        rest = apply(SUBTRACT, [rest, apply(MULTIPLY, [held, abs(stride)])])
        held = held if stride > 0 else apply(SUBTRACT, [size - 1, held])
        at = apply(ADD, [at, apply(MULTIPLY, [held, dense])])
    inside = apply(EQUAL, [rest, 0])
    chosen = build.reshape(value, ()) if value.size == 1 else build.gather(value, at)
    return apply(WHERE, [inside, chosen, old])
