"""One traced call of a jitted function: its graph, and how a later call's tensors fit into it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from glbackend.array import nesting
from glbackend.array.backend import Backend
from glbackend.array.results import Replayed, Results
from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage, Total
from glbackend.array.tensor import Tensor
from glbackend.core.layout import contiguous, may_overlap
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.graph.tracing import NEEDS_VALUE
from glbackend.runtime.replay import Replay


class Arguments(NamedTuple):
    """A call's `(args, kwargs)`, taken apart."""

    structure: Hashable
    leaves: list[Any]  # with tensors in place of arrays
    mutables: list[Any]
    tensors: list[Tensor]
    floats: list[float]
    float_places: list[int]  # among the leaves


class Recording:
    """Each argument is an array of its own to the traced function, unless `exact` is set.

    Then the function sees the real views and the storages that they share, so the recording holds
    only for arguments that lie as these do.
    """

    def __init__(
        self, function: Callable[..., Any], given: Arguments, backend: Backend | None, exact: bool
    ) -> None:
        self._exact = exact
        self._backend = backend
        self._written: list[int] = []  # arguments
        self._stride_bound: set[int] = set()  # arguments whose strides could change the outcome
        trace = TensorTrace()
        trace.run(self._record, trace, function, given)

    def is_current(self) -> bool:
        """Whether the captured values that Python read are still the same."""
        return all(storage.version == version for storage, version in self._peeked)

    def needs_exact(self, tensors: Sequence[Tensor]) -> bool:
        """Whether treating these arguments as separate arrays could give another outcome."""
        for at in self._stride_bound:
            if not _is_contiguous(tensors[at]):
                return True
        for at in self._written:
            written = tensors[at]
            if written._storage.root in self.captured:
                return True
            if any(other != at and _overlap(written, x) for other, x in enumerate(tensors)):
                return True
        return bool(self._state) and any(x._storage.root in self._state for x in tensors)

    def call(self, given: Arguments) -> tuple[Any, list[int]]:
        """The function's result, and the positions of the tensor arguments that it wrote to."""
        tensors, numbers = given.tensors, self._formulas.evaluate(given.floats)
        storages: list[Storage] = []
        if self._backend is not None:
            engine = self._backend._engine
            with engine.lock:  # so that no other thread's write falls between our read and write
                targets = [self._input(tensors[at]) for at in self._inputs]
                nodes = self._replay.run(
                    [*[x._node for x in targets], *[x.whole(engine) for x in self._state]],
                    [storage.whole(engine) for storage in self._read_only],
                    numbers,
                )
                values = iter(nodes)
                for at, node in zip(self._written, values, strict=False):
                    self._input(tensors[at])._overwrite(node)
                for storage, node in zip(self._state, values, strict=False):
                    storage.write(engine, contiguous(node.shape), node)
                storages = [Storage(node) for node in values]
        outputs = Replayed(tensors, storages, numbers)
        result, contents = nesting.rebuild(
            self._structure, (make(outputs) for make in self._makers)
        )
        for at, content in zip(self._changed, contents, strict=True):
            _refill(given.mutables[at], content)
        return result, self._written

    def _input(self, tensor: Tensor) -> Tensor:
        return Tensor(tensor._backend, tensor._storage) if self._exact else tensor

    def _record(self, trace: TensorTrace, function: Callable[..., Any], given: Arguments) -> None:
        stand_ins, starts = self._stand_ins(trace, given.tensors)
        remaining = iter(stand_ins)
        leaves: list[Any] = [next(remaining) if isinstance(x, Tensor) else x for x in given.leaves]
        for at in given.float_places:
            leaves[at] = TracedScalar(trace, trace.formulas.add_argument(given.leaves[at]))
        arguments, options = nesting.rebuild(given.structure, iter(leaves))
        mutables: list[Any] = []
        nesting.flatten((arguments, options), [], mutables)
        before = [_contents(x) for x in mutables]
        result = function(*arguments, **options)

        self._changed = [at for at, x in enumerate(mutables) if _has_changed(x, before[at])]
        returned: list[Any] = []
        self._structure = nesting.flatten(
            (result, [mutables[at] for at in self._changed]), returned
        )
        results = Results(trace, returned, leaves, stand_ins, self._exact)
        self._makers = results.makers
        self._stride_bound |= results.viewed

        self._inputs = list(starts)
        self._written = [at for at in starts if stand_ins[at]._elements.version]
        self._stride_bound.update(
            at for at in self._written if stand_ins[at]._storage in trace.reshaped
        )
        self._stride_bound.update(at for at in starts if stand_ins[at]._storage in trace.inspected)
        shadows = {
            real: shadow for real, shadow in trace.shadows.items() if shadow.node in trace.captured
        }
        self.captured = set(shadows)
        self._state = [real for real, shadow in shadows.items() if shadow.storage.version]
        self._read_only = [real for real, shadow in shadows.items() if not shadow.storage.version]
        self._peeked = [(real, x.version) for real, x in shadows.items() if x.node in trace.peeked]
        if any(real in self._state for real, _ in self._peeked):
            raise ValueError(NEEDS_VALUE)
        self._formulas = trace.formulas
        self._choose_backend(results.backends, trace)
        if self._backend is None:
            return
        engine = self._backend._engine
        graph = trace.graph(
            [*starts.values(), *(shadows[real].node for real in self._state)],
            [shadows[real].node for real in self._read_only],
            [
                *(stand_ins[at]._elements.whole(engine) for at in self._written),
                *(shadows[real].storage.whole(engine) for real in self._state),
                *results.new_values,
            ],
        )
        self._replay = Replay(engine, graph)

    def _stand_ins(
        self, trace: TensorTrace, tensors: list[Tensor]
    ) -> tuple[list[Tensor], dict[int, Node]]:
        """The tensors that the function is given, and the node that each distinct one starts as."""
        if not self._exact:
            starts = {
                at: trace.argument(trace.outside(getattr, x, "_node"))
                for at, x in enumerate(tensors)
            }
            stand_ins = [x._new(starts[at])._as_array(x) for at, x in enumerate(tensors)]
            for stand_in, tensor in zip(stand_ins, tensors, strict=True):
                stand_in._writable = tensor._writable
                if type(tensor._storage) is Total:
                    stand_in._storage = Total(stand_in._storage.base)
            return stand_ins, starts
        if any(x._storage.root is not x._storage for x in tensors):
            raise ValueError(
                "a jitted function that writes to shared elements cannot follow an argument which "
                "is a view in another dtype; pass the array itself, and take the view inside"
            )
        backend = tensors[0]._backend
        firsts = {x._storage: at for at, x in reversed(list(enumerate(tensors)))}
        return tensors, {
            at: trace.add_shadow(storage, backend, backend._engine, trace.argument)
            for storage, at in firsts.items()
        }

    def _choose_backend(self, others: set[Backend], trace: TensorTrace) -> None:
        backends: set[Any] = {*others, *(shadow.backend for shadow in trace.shadows.values())}
        backends |= {self._backend} - {None}
        if len(backends) > 1:
            raise ValueError(
                "a jitted function's tensors are on different backends; move one with to_device"
            )
        self._backend = next(iter(backends), None)


def _contents(container: Any) -> tuple[list[Any], list[Any]]:
    """The keys and the items of a dict, or of a list, which has no keys."""
    return (
        ([], container.copy())
        if isinstance(container, list)
        else ([*container], [*container.values()])
    )


def _has_changed(container: Any, before: tuple[list[Any], list[Any]]) -> bool:
    keys, items = _contents(container)
    return keys != before[0] or [*map(id, items)] != [*map(id, before[1])]


def _refill(container: Any, content: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(content)


def _is_contiguous(x: Tensor) -> bool:
    return x._layout is None or x._layout._replace(offset=0).is_whole(x.size)


def _overlap(a: Tensor, b: Tensor) -> bool:
    shares = a._storage.root is b._storage.root and a.size > 0 and b.size > 0
    return shares and (a._storage is not b._storage or may_overlap(a._strided, b._strided))
