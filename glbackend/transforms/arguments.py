"""Converts the nested arguments of a transformed function, and passes its writes back."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from glbackend.array import nesting
from glbackend.array.arguments import backend_of
from glbackend.array.base import as_numpy_scalar, check_backend
from glbackend.array.operands import as_node, is_number, is_scalar
from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import COMPLEX64, COMPLEX128, DOUBLES, FLOAT32, FLOAT64
from glbackend.core.layout import Layout, may_overlap
from glbackend.graph import tracing
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.tracer.inputs import is_foreign_array, returned_kind, upload, uploaded_kind
from glbackend.tracer.lending import SHARED_WRITE, refuse_traced_write

_UPLOADED = np.empty(0)


def leaves_of(value: Any) -> tuple[list[Any], Any]:
    """List the leaves of a nest, and return them with its structure."""
    leaves: list[Any] = []
    return leaves, nesting.flatten(value, leaves)


def is_array(value: Any) -> bool:
    return isinstance(value, Tensor) or is_foreign_array(value)


class Leaves:
    """Converts the arrays and numbers of one call to tensors, and its results back."""

    def __init__(self, given: Iterable[Any]) -> None:
        leaves = list(given)
        tensors = [x for x in leaves if isinstance(x, Tensor)]
        self.backend: Backend = backend_of(tensors)
        self._returned = returned_kind(tensors)
        self._has_doubles = any(is_array(x) and getattr(x, "dtype", 0) in DOUBLES for x in leaves)
        self._uploaded: type[Tensor] | None = None

    def tensor(self, value: Any) -> Tensor:
        """Convert an array or a number to a tensor. NumPy's keep NumPy's rules, as in `jit`."""
        backend = self.backend
        if isinstance(value, Tensor):
            check_backend(backend, [value])
            return value
        example = value.example if type(value) is TracedScalar else value
        if isinstance(example, np.ndarray | np.generic):
            self._uploaded = uploaded_kind(_UPLOADED)
        if not is_scalar(value):
            return upload(backend, uploaded_kind(value), value)
        if not (is_number(value) and type(example) in (float, complex)):
            x = backend.asarray(value, getattr(example, "dtype", None))
            return x._as(self._uploaded or Tensor) if isinstance(example, np.generic) else x
        # Python's float keeps its digits for 64-bit arrays, and gives float32 arrays no float64.
        is_real, is_long = type(example) is float, backend._engine.runs_doubles
        dtypes = (FLOAT32, FLOAT64) if is_real else (COMPLEX64, COMPLEX128)
        node = as_node(backend, value, dtypes[is_long or self._has_doubles])
        return Tensor(backend, Storage(node), None, True, is_long and not self._has_doubles)

    def result(self, x: Any) -> Any:
        """Convert a leaf of a result to the class that the caller expects, or to NumPy's scalar."""
        if not isinstance(x, Tensor):
            return x
        if type(x) is self._uploaded:
            x = x._as(self._returned)
        return as_numpy_scalar(x) if x._is_scalar and x._gives_scalars else x

    def results(self, value: Any) -> Any:
        return nesting.replaced(self.result, value)


def stand_in(x: Tensor, node: Node) -> Tensor:
    """Make a tensor like `x`, with a storage of its own that holds `node`."""
    made = type(x)(x.device, Storage(node), None, x._writable, x._weak)
    return made._as_array(x)


def with_copies(nest: Any, is_chosen: Callable[[Tensor], bool]) -> Any:
    """Replace the chosen tensors of a nest by copies. A container with none stays as it is."""
    return nesting.replaced(
        lambda x: stand_in(x, x._node) if isinstance(x, Tensor) and is_chosen(x) else x, nest
    )


def rejoin(given: Tensor, original: Any) -> None:
    """Make a stand-in and its views show the original, in case the function has stored them."""
    storage: Any = given._storage
    if is_scalar(original) and not isinstance(original, Tensor):  # a number cannot change
        storage.detach()
        return
    storage.rejoin()
    if isinstance(original, Tensor):
        given._storage, given._layout = original._storage, original._layout
        given._host = given._viewed = None


class Originals:
    """Notices when a function reaches the original of one of its stand-ins, as by a closure.

    A write to one would not show in the other. Use it as a context manager around the function's
    call.
    """

    def __init__(self, trace: tracing.Trace | None, arrays: Sequence[Any]) -> None:
        assert trace is not None
        self._uses = trace.uses
        self._tensors = [(x, _version(x)) for x in arrays if isinstance(x, Tensor)]
        self._arrays = [(x, x.tobytes()) for x in arrays if isinstance(x, np.ndarray)]
        self._outer_uses: dict[Storage, list[Layout] | None] = {}
        self._used: dict[Storage, set[Layout]] = {}

    def __enter__(self) -> "Originals":
        for root in {x._storage.root for x, _ in self._tensors}:
            self._outer_uses[root], self._uses[root] = self._uses.get(root), []
        return self

    def __exit__(self, *_: object) -> None:
        for root, outer in self._outer_uses.items():
            self._used[root] = set(self._uses.pop(root))
            if outer is not None:
                self._uses[root] = [*outer, *self._used[root]]

    def check(self, written: Iterable[Any]) -> None:
        """Raise if the function used an original that has changed, or that is among `written`."""
        changed = {id(x) for x in written}
        if any(x.tobytes() != before for x, before in self._arrays) or any(
            self._was_used(x) and (id(x) in changed or _version(x) != before)
            for x, before in self._tensors
        ):
            raise ValueError(SHARED_WRITE)

    def _was_used(self, x: Tensor) -> bool:
        root = x._storage.root
        return any(root is not x._storage or may_overlap(x._strided, y) for y in self._used[root])


class NestChanges:
    """The assignments that a function has made in its copies of the caller's containers."""

    def __init__(
        self,
        containers: Sequence[Any],
        assigned: nesting.Assignments,
        before: Sequence[dict[Any, Any]],
        stand_ins: Sequence[tuple[Any, Any]],
    ) -> None:
        """Compare each copy in `assigned` with `before`, the items that its container started with.

        `stand_ins` has pairs of an original and the tensor that the function got for it.
        """
        copies = assigned.containers
        self._originals = {
            id(new): old for old, new in [*stand_ins, *zip(containers, copies, strict=True)]
        }
        self._attributes = [
            (x, self._restored(assigned.attributes(at))) for at, x in enumerate(containers)
        ]
        self._refills: list[tuple[Any, dict[Any, Any]]] = []
        self.replaced: list[Any] = []  # the items that are no longer there
        for container, copy, old in zip(containers, copies, before, strict=True):
            # It may have put its stand-ins in the originals' places, as in loading a model.
            now = nesting.items_of(container)
            if not _are_same(self._restored(now), old):
                raise ValueError(SHARED_WRITE)
            new = self._restored(nesting.items_of(copy))
            gone = [key for key, x in old.items() if key not in new or not _is_same(new[key], x)]
            self.replaced += nesting.leaves([old[key] for key in gone])
            if not _are_same(new, now):
                self._refills.append((container, new))

    def apply(self) -> None:
        """Repeat the assignments in the caller's containers."""
        for container, items in self._refills:
            nesting.refill(container, items)
        for container, attributes in self._attributes:
            for name, value in attributes.items():
                object.__setattr__(container, name, value)

    def _restored(self, items: dict[Any, Any]) -> dict[Any, Any]:
        """Put the originals back in place of the stand-ins and the copied containers."""

        def original(x: Any) -> Any:
            return self._originals.get(id(x), x)

        return {key: nesting.replaced(original, x, tuple) for key, x in items.items()}


def _are_same(first: dict[Any, Any], second: dict[Any, Any]) -> bool:
    return first.keys() == second.keys() and all(_is_same(first[x], second[x]) for x in first)


def _is_same(first: Any, second: Any) -> bool:
    """Compare by identity, but look inside tuples, since those are rebuilt."""
    if first is second or type(first) is not type(second) or not isinstance(first, tuple):
        return first is second
    return len(first) == len(second) and all(map(_is_same, first, second))


def _version(x: Tensor) -> int:
    """Count the writes to a tensor's storage, as the active trace sees it."""
    trace, root = tracing.active.get(), x._storage.root
    shadow = trace.shadows.get(root) if isinstance(trace, TensorTrace) else None
    return root.version + (0 if shadow is None else shadow.storage.version)


def write_back(originals: Sequence[Any], written: Sequence[tuple[Any, Tensor]]) -> None:
    """Copy each stand-in's last value to the caller's array. `written` has pairs of the two."""
    for original, value in written:
        if sum(_shares_elements(original, x) for x in originals) > 1:
            raise ValueError(SHARED_WRITE)
        if isinstance(original, Tensor):
            original._overwrite(value._node)
            continue
        refuse_traced_write(value._node)
        original[...] = value.numpy()


def _shares_elements(first: Any, second: Any) -> bool:
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return first._storage.root is second._storage.root and (
            first._storage is not second._storage or may_overlap(first._strided, second._strided)
        )
    are_numpys = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    return first is second or (are_numpys and np.shares_memory(first, second))
