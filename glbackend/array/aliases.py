"""Storages that show another tensor's elements in another dtype, and write back to them."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.base import AnyTensor, TensorBase
from glbackend.array.order import as_stored, order_of, turned_back
from glbackend.array.shapes import memory_layout, note_possible_view
from glbackend.array.storage import Storage
from glbackend.core.dtypes import BOOL, UINT8, DType
from glbackend.core.layout import Layout, Shape, contiguous, merged, position_in
from glbackend.graph import build, movement
from glbackend.graph.nodes import Iota, Node
from glbackend.graph.tracing import active
from glbackend.ops.arithmetic import MULTIPLY, WHERE, real_dtype
from glbackend.ops.bitwise import BITWISE_LEFT_SHIFT, BITWISE_OR, BITWISE_RIGHT_SHIFT
from glbackend.ops.comparison import EQUAL
from glbackend.ops.complex_parts import IMAG, REAL
from glbackend.ops.internal import FROM_BITS, FROM_PARTS, TO_BITS
from glbackend.runtime.engine import Engine


class Conversion(NamedTuple):
    """How an alias reads its source's node, and writes back: `write(source, new alias value)`."""

    read: Callable[[Node], Node]
    write: Callable[[Node, Node], Node]


class Derived(Storage):
    """A storage that holds no elements of its own, and shows those of the tensor `source`."""

    __slots__ = ()
    source: TensorBase

    @property
    def root(self) -> Storage:
        return self.source._storage.root

    @property
    def version(self) -> int:  # type: ignore[override]
        return self.source._storage.version

    @property
    def born_in(self) -> object:  # type: ignore[override]
        """Claim to belong to the running trace, since the source already has a shadow there."""
        return getattr(active.get(), "identity", None)

    def is_written_on_host(self, engine: Engine, size: int) -> bool:
        return False


class Alias(Derived):
    """A storage that converts its source's current value at each read, and back at each write."""

    __slots__ = ()
    conversion: Conversion

    def __init__(self, source: TensorBase, conversion: Conversion) -> None:
        self.source, self.conversion = source._view(source._strided), conversion
        value = conversion.read(Node(source.shape, source.dtype))
        self.base, self.waiting = Node(value.shape, value.dtype), ()

    def whole(self, engine: Engine) -> Node:
        return engine.admit(self.conversion.read(self.source._node))

    def view(self, engine: Engine, layout: Layout) -> Node:
        return engine.admit(build.view(self.whole(engine), layout))

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        with engine.lock:
            written = engine.admit(movement.assign(self.whole(engine), layout, value))
            self.source._overwrite(engine.admit(self.conversion.write(self.source._node, written)))

    def in_memory(self, layout: Layout) -> Layout:
        source, width = self.source, self.base.dtype.itemsize
        spacing = width if self.conversion.write is _written_bytes else source.dtype.itemsize
        return layout_in_source(source, layout, width, spacing)


def layout_in_source(source: TensorBase, layout: Layout, width: int, spacing: int) -> Layout:
    """Find the strides that a view of a dense copy of `source` would have in the source's memory.

    The view's elements have `width` bytes, and in the copy they start every `spacing` bytes.
    """
    note_possible_view(source)
    axes, old = memory_layout(source).axes(), source.dtype.itemsize

    def place(index: int) -> int:
        index, start = divmod(index * spacing, old)
        return start + position_in(axes, index) * old

    steps = [place(layout.offset + x) - place(layout.offset) for x in layout.strides]
    return Layout(layout.shape, tuple([step // width for step in steps]))


def as_bytes_of(x: AnyTensor, dtype: DType) -> AnyTensor:
    """View the bytes of `x` as `dtype`. A different item size changes the last axis's length."""
    if dtype == x.dtype:
        return x._view(x._strided)
    old, new = x.dtype.itemsize, dtype.itemsize
    if old != new:
        if not x.ndim or (x.size and x.shape[-1] > 1 and x._strided.strides[-1] != 1):
            raise ValueError(f"a view of {x.dtype} as {dtype} needs a contiguous last axis")
        if x.shape[-1] * old % new:
            raise ValueError(f"a last axis of {x.shape[-1] * old} bytes cannot hold {dtype}")
    source = _bytes_source(x)
    if source is not None and x.size and (x.dtype == BOOL or _bytes_source(source) is not None):
        return _rebased(x, source, dtype)
    axes = order_of(x) if old == new else None
    return turned_back(_reinterpreting(as_stored(x, axes), dtype), axes)


def unchained(x: AnyTensor) -> AnyTensor:
    """Shorten a chain of aliases: return the same view as `x`, taken from an earlier source."""
    source = _bytes_source(x)
    is_chain = source is not None and _bytes_source(source) is not None
    return _rebased(x, source, x.dtype) if is_chain and x.size else x


def bytes_shown(x: TensorBase) -> tuple[TensorBase, int, tuple[int, ...]]:
    """Find the tensor under all the aliases of `x`, and the offset and strides of `x` in bytes.

    Those count from the start of that tensor's storage, and are the ones that NumPy's view has.
    """
    layout, base = x._strided, x
    while isinstance(base._storage, Alias):
        base = base._storage.source
    if base is x or not x.size:
        return (
            base,
            layout.offset * x.dtype.itemsize,
            tuple([n * x.dtype.itemsize for n in layout.strides]),
        )
    start = _first_byte(x, layout.offset)
    return base, start, tuple([_first_byte(x, layout.offset + n) - start for n in layout.strides])


def _first_byte(x: TensorBase, index: int) -> int:
    """Find where the element `index` of the storage of `x` starts, under all its aliases."""
    alias = x._storage
    if not isinstance(alias, Alias):
        return index * x.dtype.itemsize
    source, within = alias.source, x.dtype.itemsize * (alias.conversion is _IMAGINARY_PART)
    if alias.conversion.write is _written_bytes:
        index, within = divmod(index * x.dtype.itemsize, source.dtype.itemsize)
    position = source._strided.offset + position_in(source._strided.axes(), index)
    return _first_byte(source, position) + within


def _reinterpreting(x: AnyTensor, dtype: DType) -> AnyTensor:
    conversion = Conversion(partial(reinterpreted, dtype=dtype), _written_bytes)
    # A bool keeps only whether its byte is zero, so a write could change its neighbours' bytes.
    return _alias(x, conversion, writable=BOOL not in (dtype, x.dtype))


def _bytes_source(x: TensorBase) -> Any:
    """Find the tensor whose bytes `x` shows in another dtype, if there is one."""
    alias = x._storage
    if isinstance(alias, Alias) and alias.conversion.write is _written_bytes:
        return alias.source
    return None


def _rebased(x: AnyTensor, source: Any, dtype: DType) -> AnyTensor:
    """View `x` as `dtype` straight from its first source, so that aliases form no chain."""
    old, new, layout = x.dtype.itemsize, dtype.itemsize, x._strided
    start, strides = layout.offset * old, [stride * old for stride in layout.strides]
    while (deeper := _bytes_source(source)) is not None and _is_one_stretch(source._strided):
        start += source._strided.offset * source.dtype.itemsize
        source = deeper
    shape, nbytes = x.shape, source.size * source.dtype.itemsize
    if old != new:
        shape, strides[-1] = (*shape[:-1], shape[-1] * old // new), new
    if any(size > 1 and stride % new for size, stride in zip(shape, strides, strict=True)):
        return _reinterpreting(x, dtype)  # its rows start between the elements of any one view
    if start % new or nbytes % new:
        whole_elements = (nbytes - start % new) // new * new
        source = _flat_bytes(source, UINT8)._view(Layout((whole_elements,), (1,), start % new))
    view = _flat_bytes(source, dtype)
    view = view._view(Layout(shape, tuple(stride // new for stride in strides), start // new))
    view._writable = x._writable and dtype != BOOL
    return view


def _is_one_stretch(layout: Layout) -> bool:
    return merged(layout).strides in ((), (1,))


def _flat_bytes(x: AnyTensor, dtype: DType) -> AnyTensor:
    def read(node: Node) -> Node:
        return reinterpreted(build.reshape(node, (node.size,)), dtype)

    return _alias(x, Conversion(read, _written_bytes))


def real_part(z: AnyTensor) -> AnyTensor:
    """View the real parts of complex numbers."""
    return turned_back(_alias(as_stored(z, order_of(z)), _REAL_PART), order_of(z))


def imaginary_part(z: AnyTensor) -> AnyTensor:
    """View the imaginary parts of complex numbers."""
    return turned_back(_alias(as_stored(z, order_of(z)), _IMAGINARY_PART), order_of(z))


def _alias(x: AnyTensor, conversion: Conversion, writable: bool = True) -> AnyTensor:
    if x._is_scalar:
        return x._new(conversion.read(x._node))
    return type(x)(x._backend, Alias(x, conversion), None, writable and x._writable)._as_array()


def _real(z: Node) -> Node:
    return build.elementwise(REAL, [z])


def _imaginary(z: Node) -> Node:
    return build.elementwise(IMAG, [z])


_REAL_PART = Conversion(_real, lambda z, new: build.elementwise(FROM_PARTS, [new, _imaginary(z)]))
_IMAGINARY_PART = Conversion(
    _imaginary, lambda z, new: build.elementwise(FROM_PARTS, [_real(z), new])
)


def _written_bytes(old: Node, new: Node) -> Node:
    return build.reshape(reinterpreted(new, old.dtype), old.shape)


def reinterpreted(node: Node, dtype: DType) -> Node:
    """Make a node that reads the little-endian bytes of `node`'s last axis as `dtype`."""
    if node.dtype == dtype:
        return node
    if node.dtype.kind == "c":
        column = build.reshape(node, (*node.shape, 1))
        is_real = build.elementwise(EQUAL, [Iota((2,)), 0])
        pairs = build.elementwise(WHERE, [is_real, _real(column), _imaginary(column)])
        return _shaped(reinterpreted(_last_two_merged(pairs), dtype), node.shape)
    if dtype.kind == "c":
        parts = reinterpreted(build.reshape(node, node.shape or (1,)), real_dtype(dtype))
        return _shaped(build.elementwise(FROM_PARTS, _interleaved(parts, 2)), node.shape)
    old, new = (np.dtype(f"u{x.itemsize}") for x in (node.dtype, dtype))
    bits = build.elementwise(TO_BITS, [node]) if node.dtype.kind == "f" else build.cast(node, old)
    if new.itemsize != old.itemsize:
        bits = _split(bits, new) if new.itemsize < old.itemsize else _joined(bits, new)
    return build.elementwise(FROM_BITS, [bits]) if dtype.kind == "f" else build.cast(bits, dtype)


def _shaped(result: Node, source: Shape) -> Node:
    return result if source else build.reshape(result, ())


def _last_two_merged(node: Node) -> Node:
    *outer, count, width = (1, *node.shape) if len(node.shape) == 1 else node.shape
    return build.reshape(node, (*outer, count * width))


def _interleaved(node: Node, count: int) -> list[Node]:
    """Split the last axis into `count` views, each of every `count`th element."""
    shape = (*node.shape[:-1], node.shape[-1] // count)
    strides = tuple(stride * count for stride in contiguous(shape).strides)
    return [build.view(node, Layout(shape, strides, start)) for start in range(count)]


def _split(bits: Node, narrow: DType) -> Node:
    """Split each unsigned integer into several `narrow` ones, the lowest bits first."""
    count = bits.dtype.itemsize // narrow.itemsize
    shifts = build.cast(
        build.elementwise(MULTIPLY, [Iota((count,)), 8 * narrow.itemsize]), bits.dtype
    )
    column = build.reshape(bits, (*bits.shape, 1))
    pieces = build.cast(build.elementwise(BITWISE_RIGHT_SHIFT, [column, shifts]), narrow)
    return _last_two_merged(pieces)


def _joined(bits: Node, wide: DType) -> Node:
    """Join neighbouring unsigned integers into `wide` ones. It is the inverse of `_split`."""
    width = bits.dtype.itemsize
    pieces = [
        build.elementwise(BITWISE_LEFT_SHIFT, [build.cast(piece, wide), 8 * width * at])
        for at, piece in enumerate(_interleaved(bits, wide.itemsize // width))
    ]
    return reduce(lambda low, high: build.elementwise(BITWISE_OR, [low, high]), pieces)
