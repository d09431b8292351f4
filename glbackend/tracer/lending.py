"""The storage of the copy that a function gets for an argument. It keeps true to the original."""

from itertools import product, starmap
from typing import Any

import numpy as np

from glbackend.array import order
from glbackend.array.aliases import Alias, Conversion, layout_in_source
from glbackend.array.borrowed import borrow, can_borrow, numpys_own
from glbackend.array.shapes import memory_layout, note_possible_view
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout, contiguous
from glbackend.cpu.reads import strided
from glbackend.graph import build, tracing
from glbackend.graph.derivatives import looking
from glbackend.graph.nodes import FROM_ARGUMENT, Node
from glbackend.runtime.engine import Engine

SHARED_WRITE = (
    "the function writes to an argument that shares elements with another, or with an array that "
    "it finds by itself; pass a copy"
)
_UNCONVERTED = Conversion(lambda value: value, lambda old, new: new)


class UntraceableError(BaseException):
    """The outer function must run as plain Python. No handler of the user's should catch this."""


class Lent(Storage):
    """Holds an argument's value in row-major order, for the length of one call.

    A reshape is a view only where that of the original, `source`, would be. If the original is one
    of NumPy's arrays, each write goes to that at once, so code that has it by another name sees it.
    """

    __slots__ = ()

    def __init__(self, node: Node, source: Tensor | None = None, array: Any = None) -> None:
        super().__init__(node)
        self.source = source
        # The array, and the elements that it should have.
        self.array = None if array is None else (array, np.array(array, order="C"))

    def in_memory(self, layout: Layout) -> Layout:
        source, width = self.source, self.base.dtype.itemsize
        if source is None:
            return layout
        note_possible_view(source)
        is_dense = memory_layout(source)._replace(offset=0).is_whole(source.size)
        return layout if is_dense else layout_in_source(source, layout, width, width)

    def write(self, engine: Engine, layout: Layout, value: Node) -> None:
        if not value.size:
            return
        if self.array is not None:
            array, expected = self.array
            refuse_traced_write(value)
            self.refuse_other_writes()
            strided(expected.reshape(-1), layout)[...] = looking(engine.read, value)
            array[...] = expected
        version = self.version
        super().write(engine, layout, value)
        self.version = version - 1  # downwards, so that after `rejoin` no cached view seems current

    def refuse_other_writes(self) -> None:
        """Raise if the NumPy array has been written to by another name."""
        if self.array is not None and self.array[0].tobytes() != self.array[1].tobytes():
            raise ValueError(SHARED_WRITE)

    def detach(self) -> None:
        """Become an ordinary storage, which has nothing more to do with the original."""
        self.source, self.array, self.version = None, None, abs(self.version)
        self.__class__ = Storage  # type: ignore[assignment]

    def rejoin(self) -> None:
        """Make the views that outlive the call show the original. With no `source`, they raise."""
        source, self.array = self.source, None
        self.__class__ = _Expired if source is None else Alias  # type: ignore[assignment]
        if source is not None:
            Alias.__init__(self, source, _UNCONVERTED)  # type: ignore[arg-type]


class _Expired(Storage):
    """The copy of another library's array, which cannot follow later writes to that."""

    __slots__ = ()

    def _refuse(self, *_: Any) -> Any:
        raise ValueError(
            "this tensor was kept from a differentiated call, and is only a copy of the array that "
            "was passed; keep x.copy(), or pass a tensor"
        )

    whole = view = write = _refuse  # type: ignore[assignment]

    def is_written_on_host(self, engine: Engine, size: int) -> bool:
        return False


def lend(x: Tensor, node: Node, original: Any) -> Tensor:
    """Make a tensor of `node` that has the class and memory order of `x`, on a `Lent` storage.

    `original` is what the caller passed: `x` itself, or the array that `x` was uploaded from.
    """
    axes, array = order.order_of(x), None
    source = order.as_stored(x, axes) if original is x else None
    if isinstance(original, np.ndarray):
        array = np.asarray(original).transpose(axes or range(x.ndim))
        is_shown = can_borrow(array) and array.dtype == x.dtype
        source = borrow(type(x), x._backend, array) if is_shown else None
    if axes is not None:
        node = x._backend._engine.admit(build.view(node, contiguous(x.shape).permuted(axes)))
    made = type(x)(x._backend, Lent(node, source, array), None, x._writable, x._weak)
    return order.turned_back(made._as_array(x), axes)


def refuse_traced_write(value: Node) -> None:
    """Raise if `value`, which is meant for a NumPy array, depends on a trace's arguments."""
    if value.origin & FROM_ARGUMENT:
        if tracing.is_portable():
            raise tracing.refusal("cannot export a write to a NumPy array; use a tensor")
        raise UntraceableError


def _host_memory(x: Any) -> Array | None:
    """Find the NumPy array that a write to an array, a tensor or a storage ends up in, if any."""
    storage = x._storage.root if isinstance(x, Tensor) else x
    if type(storage) is Lent:
        return _host_memory(storage.source) if storage.array is None else storage.array[0]
    found = numpys_own(x)
    return found if isinstance(found, np.ndarray) else None


def share_host_memory(written: list[Any], read: list[Any]) -> bool:
    """Tell whether a write to one of `written` would change a NumPy array that is among `read`."""
    pairs = product(filter(_is_array, map(_host_memory, written)), filter(_is_array, read))
    return any(starmap(np.shares_memory, pairs))


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)
