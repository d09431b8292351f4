"""A storage that holds a NumPy array, so that small work can call NumPy directly.

Each tensor on it keeps a NumPy view of its elements in `_host`. Once a node shows the same memory,
the array must not change: the next write first turns the storage into a plain one, which copies the
array if anything still reads it.
"""

from typing import Any
from weakref import ref

import numpy as np

from glbackend.array.base import AnyTensor, BackendBase, TensorBase
from glbackend.array.borrowed import Borrowed, numpys_own
from glbackend.array.storage import Storage
from glbackend.core.dtypes import Array, as_dtype
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.cpu.reads import strided
from glbackend.graph.nodes import Buffer, Constant, Data, Node, owner, stored_form
from glbackend.runtime import at_once
from glbackend.runtime.engine import Engine

UNPLACED: Any = object()  # a layout that `place` finds from `_host`, if it is ever needed
_FEW_VIEWERS = 32  # references that may gather before the dead ones are dropped
_ASKS_TO_COMPUTE = 3  # small reads of a large pending value, after which all of it is computed
_MAX_COMPUTED = 1 << 27  # elements; a larger value is never computed just for its small parts

_new = object.__new__


class HostStorage(Storage):
    """A storage that makes its node only when the graph needs one.

    It adds no slots, so that a plain storage can change to this class and back.
    """

    __slots__ = ()

    @property
    def base(self) -> Node:  # type: ignore[override]
        if (node := self.node) is not None:
            return node
        with self.engine.lock:
            if type(self) is HostStorage and self.node is None:
                self.node = self._new_node()
            return self.base

    @property
    def shape(self) -> Shape:
        array = self.array
        return self.base.shape if array is None else _stored_shape(array)

    def before_write(self) -> None:
        """Take back the tensors' views, and become a plain storage. This is safe to interrupt."""
        with self.engine.lock:
            if type(self) is not HostStorage:
                return
            for reference in self.viewers:
                if (x := reference()) is not None:
                    x._placed, x._host = place(x), None
            self.node = self.base
            self.__class__ = Storage  # type: ignore[assignment]
            self.array = self.viewers = None

    def _new_node(self) -> Node:
        array, dtype = self.array, as_dtype(self.array.dtype)
        node: Node
        if array.size and array.ndim:
            node = Data(_stored_shape(array), dtype, Buffer(array.ravel("K").view(dtype)))
            node.buffer.credit = self.credit  # type: ignore[union-attr]
        else:
            node = Constant(dtype.type(array[()] if array.size else 0), array.shape)
        node.is_piece = self.is_piece
        return node


def owning(kind: type[AnyTensor], backend: BackendBase, array: Array) -> AnyTensor:
    """Wrap a new array in a tensor. The array must have no gaps, and nothing else may hold it."""
    x, storage = _new(kind), _new(HostStorage)
    storage.array = x._host = array
    storage.node = storage.born_in = x._viewed = None
    storage.version, storage.credit, storage.is_piece = 0, 0.0, False
    storage.waiting = ()
    storage.engine = backend._engine
    storage.viewers = [ref(x)]
    storage.max_viewers = _FEW_VIEWERS
    x._backend = backend
    x._storage = storage
    x._placed = UNPLACED
    x._writable = True
    x._weak = False
    return x


def viewing(parent: AnyTensor, host: Array, view: Array) -> AnyTensor | None:
    """Wrap a `view` of `parent`'s array `host` in a tensor, or return None if `host` is stale."""
    x = _new(type(parent))
    x._backend = parent._backend
    x._storage = storage = parent._storage
    x._host = view
    x._placed = UNPLACED
    x._viewed = None
    x._writable = parent._writable
    x._weak = False
    if (viewers := storage.viewers) is None:
        return None
    viewers.append(ref(x))
    if len(viewers) > storage.max_viewers:
        _forget_dead(storage, viewers)
    return x if parent._host is host else None


def place(x: TensorBase) -> Layout | None:
    """Find the layout of a view that NumPy made, from its address and strides."""
    with x._backend._engine.lock:
        if x._placed is UNPLACED:
            view, array = x._host, x._storage.array
            if view is array and view.ndim and view.flags.c_contiguous:
                x._placed = None
            elif not view.size or array is None:
                x._placed = contiguous(view.shape)
            else:
                start = 0 if view is array else _address(view) - _address(array)
                strides = tuple([stride // view.itemsize for stride in view.strides])
                x._placed = Layout(view.shape, strides, start // view.itemsize)
        return x._placed


def host_view(x: TensorBase) -> Any:
    """Return a NumPy view of `x` for reading, or None unless its elements can be on the host.

    This never waits for the device. A large pending value is computed only once a loop seems to be
    reading its small parts.
    """
    engine = x._backend._engine
    if not engine.runs_at_once:
        return None
    with engine.lock:
        storage = x._storage
        if type(storage) is Borrowed and storage.is_held(engine):
            return numpys_own(x) if x.size else None  # not kept, or it would hold the array
        if x._host is not None or (type(storage) is Storage and not _adopted(x, engine)):
            return x._host
        if type(storage) is not HostStorage:
            return None
        layout, flat = x._layout, storage.array.ravel("K")
        if layout is None:
            view = flat.reshape(_stored_shape(storage.array))
        else:
            view = strided(flat, layout) if layout.size else np.empty(layout.shape, flat.dtype)
        storage.viewers.append(ref(x))
        if len(storage.viewers) > storage.max_viewers:
            _forget_dead(storage, storage.viewers)
        x._host = view
        return view


def computed_view(x: TensorBase) -> Any:
    """Return `host_view(x)`, or None if that would need pending work to run."""
    if x._host is not None:
        return x._host
    storage = x._storage
    if type(storage) is not HostStorage:
        base = storage.base
        is_number = type(base) is Constant and not base.shape
        if storage.waiting or base.checks or not (is_number or owner(stored_form(base)).buffer):
            return None
    return host_view(x)


def writable_view(x: TensorBase) -> Any:
    """Return a NumPy view of `x` for writing, or None.

    Hold the engine's lock until the write ends, and use no view that was taken before this call.
    """
    storage, engine = x._storage, x._backend._engine
    if not x._writable or (x._host is None and host_view(x) is None):
        return None
    if type(storage) is Borrowed:
        storage.loan.may_have_changed()
        return host_view(x)
    if storage.node is not None:
        buffer = owner(stored_form(storage.base)).buffer
        if buffer is not None and buffer.texture is not None and _is_large(storage.base):
            return None  # the device's copy would be lost
        credit, buffer = 0.0 if buffer is None else buffer.credit, None
        storage.before_write()
        _change_class(storage, engine, storage.own_array(engine))
        storage.credit, storage.node = credit, None
    storage.version += 1
    return host_view(x) if x._host is None else x._host


def is_on_host(node: Node) -> bool:
    """Tell whether `node` can be computed and checked with no data from the device."""
    stack, seen = [node, *[check.value for check in node.checks]], {node}
    while stack:
        source = stack.pop()
        if source.buffer is not None and source.buffer.host is not None:
            continue
        if source.buffer is not None or source.needs_device:
            node.needs_device = True  # so that the next search from a reader of it is short
            return False
        stack += [x for x in source.inputs if x not in seen]
        seen.update(source.inputs)
    return True


def ask(x: TensorBase) -> None:
    """Count a read of a small part of `x`, so that `host_view` can recognise a loop."""
    storage = x._storage
    if type(storage) is Storage:
        storage.base.asks += 1


def _adopted(x: TensorBase, engine: Engine) -> bool:
    """Try to turn the plain storage of `x` into a `HostStorage`, and tell whether that worked."""
    storage = x._storage
    base = storage.base
    if base.origin:
        return False
    buffer = owner(base).buffer
    if buffer is None or storage.waiting or base.checks:
        if _is_large(base):
            base.asks += x.size < at_once.MAX_ELEMENTS
            if base.asks < _ASKS_TO_COMPUTE or base.size > _MAX_COMPUTED:
                return False
        if not (is_on_host(base) and all(is_on_host(write.value) for write in storage.waiting)):
            return False
        base = storage.whole(engine)
        if type(base) is Constant and not base.checks:
            _change_class(storage, engine, np.full(base.shape, base.value))
            return True
        engine.evaluate([base])
        buffer = owner(stored_form(base)).buffer
    if buffer is None or buffer.host is None:
        return False
    array = engine.host_arrays([base])[0] if base.checks or base.widens else buffer.host
    is_usable = array.flags.writeable and array.flags.c_contiguous
    _change_class(storage, engine, (array if is_usable else array.copy()).reshape(base.shape))
    return True


def _change_class(storage: Storage, engine: Engine, array: Array) -> None:
    storage.array, storage.engine, storage.is_piece = array, engine, storage.base.is_piece
    storage.viewers, storage.max_viewers = [], _FEW_VIEWERS
    storage.__class__ = HostStorage


def _forget_dead(storage: Storage, viewers: list[Any]) -> None:
    with storage.engine.lock:
        count = len(viewers)  # other threads may append meanwhile
        viewers[:count] = [reference for reference in viewers[:count] if reference() is not None]
        storage.max_viewers = 2 * len(viewers) + _FEW_VIEWERS


def _is_large(node: Node) -> bool:
    return node.size >= at_once.MAX_ELEMENTS


def _stored_shape(array: Array) -> Shape:
    """Order the shape of an array with no gaps so that its memory is row-major."""
    if array.ndim < 2 or array.flags.c_contiguous:
        return array.shape
    return tuple([size for _, size in sorted(zip(array.strides, array.shape, strict=True))][::-1])


def _address(array: Array) -> int:
    return array.__array_interface__["data"][0]
