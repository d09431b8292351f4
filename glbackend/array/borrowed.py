"""A storage that shares a user's NumPy array, so that a write on either side reaches the other.

Each read takes the elements as they are at that call, and each write goes into the array at once.
When nothing else holds the array, the storage becomes an ordinary one.
"""

from sys import getrefcount
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from glbackend.array.base import AnyTensor, BackendBase, TensorBase
from glbackend.array.storage import Storage
from glbackend.core.dtypes import ALL, BOOL, Array
from glbackend.core.layout import Layout, contiguous
from glbackend.cpu.reads import strided
from glbackend.graph import build, tracing
from glbackend.graph.nodes import Constant, Node
from glbackend.runtime.engine import Engine

_BLOCK = 1 << 16  # elements compared at a time, so that an early difference ends the search


class _BorrowedArray:
    """The user's array, and the snapshot of it that was last taken."""

    __slots__ = ("copy", "flat", "is_watched", "node", "owner", "version")

    def __init__(self, array: Array) -> None:
        # No reference to the caller's own object is kept, so that the owner's count shows it.
        view = array[...]
        self.owner: Any = view.base if type(view.base) is np.ndarray else None
        self.flat = _stretch(view)
        self.node: Node | None = None  # the snapshot
        self.copy: Array | None = None  # the snapshot's elements, on the host
        self.version = 0
        self.is_watched = False  # the version changes only when the elements differ from `node`

    def references(self) -> int:
        return getrefcount(self.owner)

    def is_last_holder(self) -> bool:
        """Tell whether these elements are ours alone: no other array, file or buffer has them."""
        if self.owner is None or self.references() != _OWN_REFERENCES:
            return False
        return self.owner.flags.owndata or type(self.owner.base) is bytes

    def is_unchanged(self) -> bool:
        """Compare the array with its snapshot, bit for bit."""
        if self.copy is None:
            return False
        as_bits = f"u{min(self.flat.itemsize, 8)}"
        now, then = self.flat.view(as_bits), self.copy.view(as_bits)
        starts = range(0, now.size, _BLOCK)
        return all((now[at : at + _BLOCK] == then[at : at + _BLOCK]).all() for at in starts)

    def may_have_changed(self) -> None:
        self.version, self.is_watched = self.version + 1, False


class Borrowed(Storage):
    """A storage of a user's array, whose `base` gives only the shape and the dtype.

    It adds no slots, so that it can change its class to `Storage`.
    """

    __slots__ = ()
    loan: _BorrowedArray

    def __init__(self, loan: _BorrowedArray, base: Node) -> None:
        self.loan, self.viewers = loan, None
        super().__init__(base)

    @property
    def version(self) -> int:
        """Return a number that has changed since the last call if the elements may have."""
        loan = self.loan
        if not (loan.is_watched and loan.is_unchanged()):
            loan.may_have_changed()
        return loan.version

    @version.setter
    def version(self, value: int) -> None:
        self.loan.may_have_changed()

    def is_held(self, engine: Engine) -> bool:
        """Tell whether anything else holds the array. If not, become an ordinary storage."""
        with engine.lock:
            if type(self) is not Borrowed:
                return False
            loan = self.loan
            if not loan.is_last_holder():
                return True
            node = loan.node if loan.node and loan.is_unchanged() else _stored(engine, loan.flat)
            self.base, self.__class__ = build.reshape(node, self.shape), Storage  # type: ignore[assignment]
            self.version = loan.version + 1
            del self.loan
            return False

    def whole(self, engine: Engine) -> Node:
        with engine.lock:
            if not Borrowed.is_held(self, engine):
                return self.whole(engine)
            loan = self.loan
            if loan.node is None or not loan.is_unchanged():
                loan.version += loan.is_watched
                loan.copy = loan.node = None
                node = loan.node = _stored(engine, loan.flat.reshape(self.shape))
                host = None if node.buffer is None else node.buffer.host
                loan.copy = loan.flat.copy() if host is None else host
            loan.is_watched = True
            return loan.node

    def view(self, engine: Engine, layout: Layout) -> Node:
        with engine.lock:
            if not Borrowed.is_held(self, engine):
                return self.view(engine, layout)
            if not layout.size or 2 * (layout.size // layout.repeats) > self.base.size:
                return engine.admit(build.view(self.whole(engine), layout))
            # A small part is copied by itself, as a row of a memory map must be.
            self.loan.may_have_changed()
            once = layout._replace(shape=tuple([size if x else 1 for size, x in layout.axes()]))
            node = _stored(engine, strided(self.loan.flat, once))
            return engine.admit(build.broadcast(node, layout.shape))

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        with engine.lock:
            if not Borrowed.is_held(self, engine):
                self.write(engine, layout, value)
            elif value.origin:
                raise tracing.refusal(
                    "a jitted function cannot write to a NumPy array through asarray or a view; "
                    "pass the array as an argument, or copy it with np.array"
                )
            elif value.size:
                self.wrote_on_host(engine, layout, value)

    def is_written_on_host(self, engine: Engine, size: int) -> bool:
        if not Borrowed.is_held(self, engine):
            return self.is_written_on_host(engine, size)
        return tracing.active.get() is None

    def write_on_host(self, engine: Engine, layout: Layout, value: Any, key: Any = ...) -> None:
        self.loan.may_have_changed()
        strided(self.loan.flat, layout)[key] = value

    def wrote_on_host(self, engine: Engine, layout: Layout, value: Node, key: Any = ...) -> bool:
        with engine.lock:
            if not Borrowed.is_held(self, engine):
                return self.wrote_on_host(engine, layout, value, key)
            if value.origin:
                return False
            is_number = type(value) is Constant and not value.checks
            elements = value.value if is_number else engine.host_arrays([value])[0]  # type: ignore[attr-defined]
            self.write_on_host(engine, layout, elements, key)
            return True


def can_borrow(array: Array) -> bool:
    """Tell whether a tensor can have this array's dtype and strides."""
    is_even = array.flags.c_contiguous or not any(x % array.itemsize for x in array.strides)
    return array.dtype in ALL and array.dtype.isnative and array.size > 0 and is_even


def borrow(kind: type[AnyTensor], backend: BackendBase, array: Array) -> AnyTensor:
    """Make a tensor that shares the elements of `array`, and has its strides."""
    loan, layout = _BorrowedArray(array), None if array.ndim else contiguous(())
    if not array.flags.c_contiguous:
        layout = Layout(array.shape, tuple([stride // array.itemsize for stride in array.strides]))
        layout = layout._replace(offset=-layout.first)
    base = Node(array.shape if array.flags.c_contiguous else loan.flat.shape, array.dtype)
    return kind(backend, Borrowed(loan, base), layout, array.flags.writeable)


def numpys_own(x: Any) -> Any:
    """Find the NumPy view behind a borrowed tensor or storage. Return anything else as it is."""
    if isinstance(x, Borrowed):
        return x.loan.flat
    if not isinstance(x, TensorBase) or not isinstance(x._storage.root, Borrowed) or not x.size:
        return x
    if isinstance(x._storage, Borrowed):
        return strided(x._storage.loan.flat, x._strided)
    return numpys_own(x._storage.source)


def _stretch(array: Array) -> Array:
    """View all the memory from an array's lowest element to its highest."""
    if array.flags.forc:
        return array.ravel("K")
    rising = array[tuple([slice(None, None, -1 if x < 0 else 1) for x in array.strides])]
    steps = zip(rising.shape, rising.strides, strict=True)
    length = sum([(size - 1) * stride for size, stride in steps]) // array.itemsize + 1
    return as_strided(rising, (length,), (array.itemsize,))


def _stored(engine: Engine, array: Array) -> Node:
    if array.dtype == BOOL:
        array = np.asarray(array.view(np.uint8) != 0)  # any byte but zero is True
    return engine.store(array) if array.ndim else Constant(array.flat[0])


# Measured, since the count includes the interpreter's own references, which vary by version.
_OWN_REFERENCES = _BorrowedArray(np.empty(1)).references()
