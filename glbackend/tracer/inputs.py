"""Takes tensors and arrays into a trace, and guards that a later call's can replace them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glbackend.array import order
from glbackend.array.borrowed import Borrowed
from glbackend.array.default_backend import default_backend
from glbackend.array.host_input import host_array
from glbackend.array.order import Order
from glbackend.array.protocols import numpy_rules
from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.layout import contiguous
from glbackend.graph import build, tracing
from glbackend.graph.nodes import Buffer, Constant, Data, Node
from glbackend.graph.scalars import TracedScalar
from glbackend.tracer import sharing
from glbackend.tracer.history import History
from glbackend.tracer.holders import Place, ValueRole
from glbackend.tracer.sharing import InputUse
from glbackend.tracer.source import Miss, ReplaySource, listed

SHARING = "the way in which its tensors share elements changes"
_BROADCAST = "broadcast"


@dataclass(eq=False)
class TraceInput:
    """One storage that the function reads, and the tensors on it that the trace has found."""

    storage: Storage
    members: list[tuple[str, Tensor, str]] = field(default_factory=list)  # variable, tensor, label
    stand_in: Tensor | None = None
    array: str | None = None  # the variable of the array, if the one member is its upload
    is_argument: bool = False
    given: str | None = None  # the variable of the tensor that the stand-in replaces
    order: Order = None  # in which the axes of the array are uploaded

    @property
    def name(self) -> str:
        return self.members[0][0]

    @property
    def label(self) -> str:
        return self.members[0][2]

    @property
    def tensor(self) -> Tensor:
        return self.members[0][1]


class Inputs:
    """The inputs of one trace. Each is loose or exact.

    The function sees a loose input as an array of its own, so any tensor of the same shape and
    dtype can replace it. An exact input is a storage with views on it, whose layouts must stay the
    same.
    """

    def __init__(
        self,
        trace: TensorTrace,
        source: ReplaySource,
        history: History,
        shared_with: Collection[Storage] | None,
    ) -> None:
        """Start with no inputs. If `shared_with` is given, every input will be exact.

        It has the storages that the function reaches by ways that the tracer does not follow.
        """
        self.trace, self.source, self.history = trace, source, history
        self.by_storage: dict[Storage, TraceInput] = {}
        self.backends: dict[Backend, None] = {}  # of all that was followed, in order
        self.returned_kinds: dict[type, type[Tensor]] = {}  # for classes that stay inside
        self._shared_with = shared_with
        self._arguments: set[int] = set()
        self._backend_names: dict[Backend, str] = {}

    @property
    def uploads(self) -> list[TraceInput]:
        return [x for x in self.by_storage.values() if x.array is not None]

    def is_made_inside(self, value: Any) -> bool:
        if not isinstance(value, Tensor):
            return False
        storage = value._storage.root
        found = self.by_storage.get(storage)
        return storage.born_in is self.trace.identity or bool(found and found.stand_in is not None)

    def is_argument(self, value: Any) -> bool:
        return id(value) in self._arguments

    def is_loose(self, found: TraceInput) -> bool:
        if found.stand_in is not None:
            return True
        return self._shared_with is None and len(found.members) == 1 and _is_whole(found.tensor)

    def returned_as(self, x: Tensor) -> type[Tensor]:
        return self.returned_kinds.get(type(x), type(x))

    def note_backend(self, backend: Any) -> None:
        if isinstance(backend, Backend):
            self.backends[backend] = None

    def backend_name(self, backend: Backend) -> str:
        """Return a backend's variable in the guard, which holds it only weakly."""
        if backend not in self._backend_names:
            self._backend_names[backend] = self.source.read(self.source.weakly(backend))
        return self._backend_names[backend]

    def tensor(self, x: Tensor, name: str, place: Place) -> Tensor:
        """Guard a tensor's class, shape and dtype, and return it or its stand-in."""
        label, role = place.label, place.role
        self._guard_kind(x, name, label)
        if role is ValueRole.STATIC:
            return self._static(x, name, label)
        self.note_backend(x._backend)
        is_argument, is_alias = role is not ValueRole.STATE, x._storage.root is not x._storage
        if is_argument:
            self._arguments.add(id(x))
        # A whole tensor stays where it is, since other threads may read the object that holds it.
        moves = self.history.varies(label, x._strided[1:]) or is_argument
        wants_stand_in = place.is_direct or (moves and not _is_whole(x))
        # A broadcast does not affect a result's memory order, but its stand-in would.
        is_broadcast = _memory_order(x) == _BROADCAST and not is_alias
        if wants_stand_in and place.can_change and self._shared_with is None and not is_broadcast:
            given, axes = name, None if x._rules.narrows else order.order_of(x)
            if axes is not None:  # the graph takes and returns the elements in memory order
                x = order.as_stored(x, axes)
                name = self.source.read(self.source.call(order.as_stored, name, str(axes)))
            found = self._stood_in(x, self.trace.outside(getattr, x, "_node"), given, axes)
        elif is_alias and is_argument and self._shared_with is not None:
            raise ValueError(
                "a jitted function that writes to shared elements, or reads strides, cannot follow "
                "an argument which is a view in another dtype; pass the array itself, and take the "
                "view inside"
            )
        elif is_alias:
            self.leave_hidden(x, name, label)
            return x
        else:
            found = self.by_storage.setdefault(x._storage, TraceInput(x._storage))
        found.members.append((name, x, label))
        if is_argument and found.storage not in self.trace.shadows:
            found.is_argument = True
            self.trace.arguments.add(found.storage)
        return x if found.stand_in is None else found.stand_in

    def leave_hidden(self, x: Tensor, name: str, label: str) -> None:
        """Require this very tensor, which the function reads with no stand-in."""
        self.source.require_same(name, x, f"which tensor {label} is")

    def array(self, value: Any, name: str, label: str) -> Tensor:
        """Guard a host array that is an argument, and return a tensor to stand in for it.

        That tensor gets its backend later, in `place_uploads`.
        """
        source, array = self.source, host_array(value, None)
        source.require(f"type({name}) is {source.constant(type(value))}", f"the type of {label}")
        host = (
            name
            if type(value) is np.ndarray
            else source.read(source.call(host_array, name, "None"))
        )
        like = value if type(value) is np.ndarray else array
        miss = Miss(f"the shape or dtype of {label} changes", is_shape=True)
        source.require(
            f"({host}.shape, {host}.dtype) == {source.constant((like.shape, like.dtype))}", miss
        )
        # Only an array of NumPy's can be written back to.
        writable = isinstance(value, np.ndarray) and value.flags.writeable
        if isinstance(value, np.ndarray):
            source.require(f"{name}.flags.writeable is {writable}", f"whether {label} is writable")
        axes = order.order_of(value)
        if isinstance(value, np.ndarray) and value.ndim > 1:
            same = f"{source.call(order.order_of, name)} == {axes}"
            source.require(same, f"the memory order of {label}")
        if axes is not None:
            array, name = array.transpose(axes), source.read(f"{name}.transpose({axes})")
        node = (
            Data(array.shape, array.dtype, Buffer(array.flatten()))
            if array.size
            else build.constant(0, array.dtype, array.shape)
        )
        layout = None if array.ndim else contiguous(())
        x = Tensor(None, tracing.untraced(Storage, node), layout, writable)  # type: ignore[arg-type]
        shown = order.turned_back(x, axes)
        for tensor in {id(x): x, id(shown): shown}.values():
            tensor.__class__ = uploaded_kind(value)
        found = self.by_storage[x._storage] = TraceInput(
            x._storage, [(source.new_name(), x, label)], shown, name, True, order=axes
        )
        self.trace.arguments.add(found.storage)
        self._arguments.add(id(value))
        return shown

    def place_uploads(self) -> None:
        """Give the arrays' stand-ins the backend of the tensors beside them."""
        if not (uploads := self.uploads):
            return
        others = [x.tensor for x in self.by_storage.values() if x.is_argument and not x.array]
        learnt = self.history.backend and self.history.backend()
        choices = [*(x._backend for x in others), *([learnt] if learnt else []), *self.backends]
        backend = choices[0] if choices else default_backend()
        for found in uploads:
            assert found.stand_in is not None
            found.tensor._backend = found.stand_in._backend = backend
            if type(found.tensor) is not Tensor:
                self.returned_kinds[type(found.tensor)] = returned_kind(others)

    def _stood_in(self, x: Tensor, node: Node, given: str, axes: Order) -> TraceInput:
        storage = self.trace.outside(Storage, node)
        layout = contiguous(()) if not x.shape and not x._is_scalar else None
        stand_in = type(x)(x._backend, storage, layout, x._writable, x._weak)
        found = self.by_storage[storage] = TraceInput(
            storage, [], order.turned_back(stand_in, axes)
        )
        found.given = given
        return found

    def _static(self, x: Tensor, name: str, label: str) -> Tensor:
        """Guard the value of a static 0-d tensor, and return a constant in its place."""
        if not x._is_scalar:
            raise TypeError(f"{label} is static, so it must be hashable, and a tensor is not")
        value = self.trace.outside(x.numpy)
        same = f"{name}.numpy().tobytes() == {self.source.constant(value.tobytes())}"
        self.source.require(same, label)
        return type(x)(x._backend, Storage(Constant(value.flat[0])), None, x._writable, x._weak)

    def _guard_kind(self, x: Tensor, name: str, label: str) -> None:
        source, constant = self.source, self.source.constant
        source.require(f"type({name}) is {constant(type(x))}", f"the type of {label}")
        source.guard.append(f"base = {name}._storage.base")
        tests = [
            f"({name}._layout or base).shape == {constant(x.shape)}",
            f"(base.dtype is {constant(x.dtype)} or base.dtype == {constant(x.dtype)})",
            f"{name}._backend is {self.backend_name(x._backend)}",
            f"{'' if x._writable else 'not '}{name}._writable",
            f"{'' if x._weak else 'not '}{name}._weak",
        ]
        if not x.shape:
            tests.append(f"({name}._layout is None) is {x._layout is None}")
        miss = Miss(f"the shape, dtype or backend of {label} changes", is_shape=True)
        source.require(" and ".join(tests), miss)
        if x.ndim > 1 and not x._rules.narrows:
            same = f"{source.call(_memory_order, name)} == {constant(_memory_order(x))}"
            is_plain = f"{name}._layout is None or " * (_memory_order(x) is None)
            source.require(is_plain + same, f"the memory order of {label}")

    def finish_guard(self, viewed: set[TraceInput], arrays: list[str]) -> None:
        """Require that a call's tensors share elements only in ways that cannot change the outcome.

        `viewed` are the inputs of which a result is a view, and `arrays` are the variables of the
        NumPy arrays that the function captured.
        """
        source, trace = self.source, self.trace
        written = set(trace.written)
        touchy = written | trace.compared  # sharing these could change the outcome
        stride_bound = {x.storage for x in viewed} | trace.inspected | (written & trace.reshaped)
        hidden = {*trace.shadows, *(self._shared_with or ())} - self.by_storage.keys()
        apart = Miss(SHARING, shared_with=frozenset(hidden) if self._shared_with is None else None)
        needed = {*trace.shadows, *touchy, *stride_bound}
        used = [x for x in self.by_storage.values() if x.array is None and x.storage in needed]
        for found in used:
            if found.storage in (self._shared_with or ()):
                same = f"{found.name}._storage is {source.constant(found.storage)}"
                source.require(same, Miss(SHARING))
            if not self.is_loose(found):
                self._guard_exact(found)
            elif found.storage in stride_bound:
                source.require(source.call(sharing.is_row_major, found.name), apart)
                if found.storage in trace.inspected:
                    source.require(source.call(sharing.has_no_gaps, found.name), apart)
        if touchy and len(used) + len(hidden) > 1:
            uses = [
                InputUse(self.is_loose(x), x.storage in touchy, x.storage in trace.compared)
                for x in used
            ]
            roots = [*(f"{x.name}._storage.root" for x in used), *map(source.constant, hidden)]
            given = source.constant(uses), source.constant({x: x in touchy for x in hidden})
            slow = source.call(sharing.are_apart, listed(x.name for x in used), *given)
            source.require(f"len({{{', '.join(roots)}}}) == {len(roots)} or {slow}", apart)
        if touchy:
            self._refuse_shared_memory(used, hidden, touchy, arrays)

    def _refuse_shared_memory(
        self, used: list[TraceInput], hidden: set[Storage], touchy: set[Storage], arrays: list[str]
    ) -> None:
        """Add a test for overlap among NumPy's arrays and the storages that borrow one."""
        source = self.source
        kept = [x for x in hidden if isinstance(x.root, Borrowed)]
        lent = [
            x
            for x in used
            if not x.tensor._rules.narrows or isinstance(x.tensor._storage.root, Borrowed)
        ]
        chosen = [x.storage in touchy for x in self.uploads] + [False] * len(arrays)
        chosen += [x.storage in touchy for x in lent] + [x in touchy for x in kept]
        if not any(chosen) or len(chosen) < 2:
            return
        names = [*(str(x.array) for x in self.uploads), *arrays]
        names += [*(x.name for x in lent), *map(source.constant, kept)]
        test = source.call(sharing.refuse_shared_arrays, listed(names), source.constant(chosen))
        if not (self.uploads or kept):
            kinds = listed(f"type({x.name}._storage.root)" for x in lent)
            test = f"{source.constant(Borrowed)} in {kinds} and {test}"
        source.body.insert(0, test)

    def _guard_exact(self, found: TraceInput) -> None:
        constant, first = self.source.constant, found.name
        tests = [f"{first}._storage.shape == {constant(found.storage.shape)}"]
        tests.append(f"{first}._storage.root is {first}._storage")
        for name, x, _ in found.members:
            tests.append(f"{name}._layout == {constant(x._layout)}")
            tests.append(f"{name}._storage is {first}._storage")
        self.source.require(" and ".join(tests), f"how {found.label} lies in memory")


def uploaded_kind(array: Any) -> type[Tensor]:
    """Choose the class of an uploaded array. One of NumPy's keeps NumPy's dtype rules."""
    return numpy_rules().uploaded if isinstance(array, np.ndarray) else Tensor


def returned_kind(tensors: Sequence[Tensor]) -> type[Tensor]:
    """Choose the class in which uploads are returned: `glbackend.numpy`'s if `tensors` has one."""
    return next((type(x) for x in tensors if type(x) is not Tensor), Tensor)


def is_foreign_array(value: Any) -> bool:
    """Tell whether `value` is an array of NumPy's or of another library, and so can be uploaded."""
    kind = type(value)
    is_other = issubclass(kind, np.generic | TracedScalar | Tensor)
    return hasattr(kind, "__array__") and not is_other


def upload(backend: Backend, kind: type[Tensor], array: Any) -> Tensor:
    """Copy an array to a tensor of the class `kind`, in the same memory order."""
    axes = order.order_of(array)
    stored = backend.asarray(array if axes is None else array.transpose(axes))
    tensor = order.turned_back(stored, axes)._as(kind)
    tensor._writable = isinstance(array, np.ndarray) and array.flags.writeable
    return tensor


def _memory_order(x: Tensor) -> Order | str:
    """Find the memory order that NumPy's rules would pass on from `x` to its results."""
    if x._rules.narrows or x.ndim < 2:
        return None
    return _BROADCAST if x._strided.repeats > 1 else order.order_of(x)


def _is_whole(x: Tensor) -> bool:
    storage = x._storage
    return storage.root is storage and (x._layout is None or x._layout.is_whole(storage.base.size))
