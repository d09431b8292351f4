"""One traced call of a jitted function: its graph, and how a later call's tensors fit into it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.array import nesting
from glbackend.array.backend import Backend
from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor, record
from glbackend.core.layout import Layout, contiguous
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


class _Outputs(NamedTuple):
    """What one call has to make its Python results from."""

    tensors: list[Tensor]  # the arguments
    storages: list[Storage]  # of the new values
    numbers: list[Any]  # of the formulas


_Maker = Callable[[_Outputs], Any]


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
            if written._storage in self.captured:
                return True
            if any(other != at and _overlap(written, x) for other, x in enumerate(tensors)):
                return True
        return bool(self._state) and any(x._storage in self._state for x in tensors)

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
        outputs = _Outputs(tensors, storages, numbers)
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
        new_values: list[Node] = []
        self._makers = self._result_makers(trace, returned, stand_ins, new_values)

        self._inputs = list(starts)
        self._written = [at for at in starts if stand_ins[at]._elements.version]
        self._stride_bound.update(
            at for at in self._written if stand_ins[at]._storage in trace.reshaped
        )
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
        self._choose_backend([x._backend for x in returned if isinstance(x, Tensor)], trace)
        if self._backend is None:
            return
        engine = self._backend._engine
        graph = trace.graph(
            [*starts.values(), *(shadows[real].node for real in self._state)],
            [shadows[real].node for real in self._read_only],
            [
                *(stand_ins[at]._elements.whole(engine) for at in self._written),
                *(shadows[real].storage.whole(engine) for real in self._state),
                *new_values,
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
            stand_ins = [record(x._backend, starts[at]) for at, x in enumerate(tensors)]
            for stand_in, tensor in zip(stand_ins, tensors, strict=True):
                stand_in._writable = tensor._writable
            return stand_ins, starts
        backend = tensors[0]._backend
        firsts = {x._storage: at for at, x in reversed(list(enumerate(tensors)))}
        return tensors, {
            at: trace.add_shadow(storage, backend, backend._engine, trace.argument)
            for storage, at in firsts.items()
        }

    def _result_makers(
        self,
        trace: TensorTrace,
        returned: list[Any],
        stand_ins: list[Tensor],
        new_values: list[Node],
    ) -> list[_Maker]:
        """How to make each returned leaf. The values that must be computed go to `new_values`."""
        argument_at = {x._storage: at for at, x in enumerate(stand_ins)}
        tensors = [x for x in returned if isinstance(x, Tensor)]
        numbered: dict[Storage, int] = {}
        shared: set[Storage] = set()  # by several results, which stay views of it

        def maker(leaf: Any) -> _Maker:
            if isinstance(leaf, TracedScalar):
                formula = leaf.formula
                return lambda outputs: outputs.numbers[formula]
            if not isinstance(leaf, Tensor):
                return _constant_maker(leaf)
            storage, layout = leaf._storage, leaf._layout
            if storage in argument_at:
                same = [at for at, x in enumerate(stand_ins) if x is leaf]
                if same:
                    return lambda outputs: outputs.tensors[same[0]]
                self._stride_bound.add(argument_at[storage])
                return _view_maker(argument_at[storage], leaf._strided, leaf._writable, self._exact)
            if storage.born_in is not trace.identity:
                return lambda outputs: leaf  # a captured tensor, or a view of one
            if storage not in numbered:
                numbered[storage] = len(new_values)
                if all(x is leaf or x._storage is not storage for x in tensors):
                    new_values.append(leaf._node)  # only its own elements are computed
                else:
                    new_values.append(storage.whole(leaf._backend._engine))
                    shared.add(storage)
            kept = layout if storage in shared else None
            return _new_maker(leaf._backend, numbered[storage], kept, leaf._writable)

        return [maker(leaf) for leaf in returned]

    def _choose_backend(self, others: list[Backend], trace: TensorTrace) -> None:
        backends: set[Any] = {*others, *(shadow.backend for shadow in trace.shadows.values())}
        backends |= {self._backend} - {None}
        if len(backends) > 1:
            raise ValueError(
                "a jitted function's tensors are on different backends; move one with to_device"
            )
        self._backend = next(iter(backends), None)


def _constant_maker(value: Any) -> _Maker:
    if isinstance(value, np.ndarray):
        kept = value.copy()
        return lambda outputs: kept.copy()
    if any(isinstance(x, Tensor) for x in getattr(value, "__dict__", {}).values()):
        raise TypeError(
            "a jitted function returns tensors in tuples, lists and dicts, "
            f"not in a {type(value).__name__}"
        )
    return lambda outputs: value


def _new_maker(backend: Backend, number: int, layout: Layout | None, writable: bool) -> _Maker:
    return lambda outputs: Tensor(backend, outputs.storages[number], layout, writable)


def _view_maker(at: int, layout: Layout, writable: bool, exact: bool) -> _Maker:
    def make(outputs: _Outputs) -> Tensor:
        tensor = outputs.tensors[at]
        start = 0 if exact else tensor._strided.offset
        return Tensor(
            tensor._backend,
            tensor._storage,
            layout._replace(offset=layout.offset + start),
            writable,
        )

    return make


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
    if a._storage is not b._storage or not (a.size and b.size):
        return False
    first, second = a._strided, b._strided
    return first.first <= second.last and second.first <= first.last
