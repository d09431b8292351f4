"""Runs one call of a loop: traces its step with Python's state followed, and builds the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glbackend.array import nesting
from glbackend.array.arguments import backend_of
from glbackend.array.base import as_numpy_scalar, check_backend
from glbackend.array.protocols import numpy_rules
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import BOOL, INT64
from glbackend.graph import build, tracing
from glbackend.graph.nodes import FROM_ARGUMENT, Node
from glbackend.graph.scalars import TracedScalar, recipe_of
from glbackend.loops.carries import (
    NumberSlot,
    RetraceError,
    TensorSlot,
    as_leaf,
    changed_carry,
    is_python_number,
    tensor_like,
)
from glbackend.loops.numbers import cast_number, loop_number
from glbackend.loops.trace import Carry, LoopTrace
from glbackend.loops.writes import CarryAssignments, Travels
from glbackend.tracer.cache import MAX_WAIT
from glbackend.tracer.calls import TracedCall
from glbackend.tracer.commits import commit, put_tensor
from glbackend.tracer.inputs import is_foreign_array, returned_kind, upload, uploaded_kind
from glbackend.tracer.lending import UntraceableError, share_host_memory
from glbackend.tracer.turns import turn


class PlainLoopError(Exception):
    """The body does something that only the plain loop can do. Nothing has been changed yet."""


@dataclass
class LoopRequest:
    """What the user asked for, in one form for all three kinds of loop."""

    step: Callable[[Any, Any, Any], tuple[Any, Any]]  # of its number, the carry and the rows
    functions: tuple[Callable[..., Any], ...]  # the user's, which `step` calls
    init: Any
    steps: int | TracedScalar | Tensor
    xs: Any = None
    reverse: bool = False
    condition: Callable[[Any], Any] | None = None
    goes_on: Any = None  # the condition's answer for `init`


class LoopCall:
    """One call of a loop, with its carry and its `xs` flattened."""

    def __init__(self, request: LoopRequest) -> None:
        self._request = request
        self._leaves: list[Any] = []
        self._scanned: list[Any] = []
        self._containers: list[Any] = []
        self._structure = nesting.flatten(request.init, self._leaves, self._containers)
        self._xs_structure = nesting.flatten(request.xs, self._scanned)
        given = (*self._leaves, *self._scanned, request.steps, request.goes_on)
        self._tensors = [x for x in given if isinstance(x, Tensor)]
        self.backend = backend_of(self._tensors)

    def traced(self) -> tuple[Any, Any]:
        """Record the loop, and return its last carry and its stacks."""
        leaves, has_moved = list(self._leaves), bool(self._tensors)
        while True:
            step = _Step(self, leaves)
            try:
                if turn.take(step.trace_it, MAX_WAIT, otherwise=True):
                    raise PlainLoopError("another thread's trace does not end")
                if has_moved or step.other_backend is None:
                    return step.results()
            except RetraceError as error:
                leaves[step.checking] = error.first
                continue
            except ValueError:
                if has_moved or step.other_backend is None:
                    raise
            except UntraceableError:
                raise PlainLoopError("it uses threads, or writes to a NumPy array") from None
            finally:
                other = step.other_backend
                step.close()
            self.backend, has_moved = other, True  # only its body has tensors

    def shown(self, value: Any, others: Sequence[Any] = ()) -> Any:
        """Convert a result to a tensor of the caller's class, or to one of NumPy's scalars."""
        kind = self.kind(others)
        x = as_leaf(value, self.backend, kind)
        if not isinstance(x, Tensor):
            return x
        x = x._as(kind) if _is_uploaded(x) else x
        return as_numpy_scalar(x) if x._is_scalar and x._gives_scalars else x

    def kind(self, others: Sequence[Any] = ()) -> type[Tensor]:
        """Choose the class of the results, from the caller's tensors or else from `others`."""
        made = [x for x in others if isinstance(x, Tensor) and not _is_uploaded(x)]
        return returned_kind(self._tensors or made)


class _Step:
    """One attempt to trace the step."""

    def __init__(self, call: LoopCall, leaves: list[Any]) -> None:
        self._call, self._request, self._backend = call, call._request, call.backend
        self._firsts = list(map(self._uploaded, leaves))
        self._stacks = list(map(self._uploaded, call._scanned))
        steps = self._request.steps
        count = steps if type(steps) is int else _count(steps)
        self.trace = LoopTrace(count, self._request.reverse, self._request.condition is not None)
        self._traced = TracedCall(self.trace, repeats="a loop's body is traced once, so all steps")
        self._traced.state.traces_numbers = False
        self._slots: dict[int, TensorSlot | NumberSlot] = {}
        self._carries: dict[int, list[Carry]] = {}
        self._ys: list[Any] = []
        self._goes_on: Node | None = None
        self.checking = 0  # the leaf whose next value is being looked at

    @property
    def other_backend(self) -> Any:
        """The backend of the tensors that the body found, if it is not the loop's."""
        found = [*(x.backend for x in self.trace.shadows.values()), *self._traced.inputs.backends]
        is_unused = bool(found) and self._backend not in found and not self.trace.portable
        return found[0] if is_unused else None

    def trace_it(self) -> None:
        objects = [x for x in self._firsts if not (isinstance(x, Tensor) or is_python_number(x))]
        followed = (*self._request.functions, *objects)
        self._traced.run(partial(_run, self._run), followed, {}, range(len(followed)))

    def close(self) -> None:
        """End the trace, and break the cycles that would keep its tensors alive."""
        self.trace.close()
        del self._traced
        for slot in self._slots.values():
            slot.given = None

    def results(self) -> tuple[Any, Any]:
        """Record the loop from the traced step, make its writes, and return carry and stacks."""
        trace, call, engine = self.trace, self._call, self._backend._engine
        tensors = [x for x in self._slots.values() if isinstance(x, TensorSlot)]
        travels = Travels(trace, tensors)
        if trace.steps != 0:  # or else it was traced only for the shapes of its stacks
            self._refuse_effects(travels)
        carries = [x for own in self._carries.values() for x in own]
        targets: dict[Node, Tensor] = {}  # by the carry that has its last elements
        for real, shadow in trace.shadows.items():
            if shadow.storage.version:
                following = trace.run(shadow.storage.whole, engine)
                carries.append(Carry(shadow.node, trace.captured[shadow.node], following))
                targets[shadow.node] = Tensor(shadow.backend, real)
        ends = {slot: travels.place_at_end(slot) for slot in tensors}
        for start in (x for x in tensors if x in travels.written):
            if (end := ends[start]) is None:
                carries.append(trace.run(travels.tracking, start, start.first._node))
            targets[carries[-1].node if end is None else end.node] = start.first
        if self._goes_on is not None:
            first = _truth(self._request.goes_on, self._backend)
            carries.insert(0, Carry(trace.argument(first), first, self._goes_on))
        ys = [x for x in self._ys if x is not None]
        last, stacks = trace.finish(carries, self._y_nodes)
        found = {carry.node: node for carry, node in zip(carries, last, strict=True)}
        if tracing.active.get() is None:
            engine.evaluate([*last, *stacks])
        self._write([(x, found[node]) for node, x in targets.items()])

        made, leaves = [*(x.result for x in self._slots.values()), *ys], list(self._firsts)
        staying = {end: slot.first for slot, end in ends.items() if end is not None}
        for at, slot in self._slots.items():
            nodes = [found[carry.node] for carry in self._carries[at]]
            leaves[at] = staying[slot] if slot in staying else slot.final(nodes, call.kind(made))
        filled = (tensor_like(y, self._backend, x, False) for y, x in zip(ys, stacks, strict=True))
        outputs = (None if y is None else call.shown(next(filled), made) for y in self._ys)
        carry = nesting.rebuild(call._structure, (call.shown(x, made) for x in leaves))
        if trace.steps != 0:
            self._assigned.repeat(carry, call._containers)
        return carry, nesting.rebuild(self._y_structure, outputs)

    def _uploaded(self, value: Any) -> Any:
        if is_foreign_array(value):
            return upload(self._backend, uploaded_kind(value), value)
        is_numpys = isinstance(value, np.generic) and not is_python_number(value)
        if is_numpys or (type(value) is TracedScalar and not is_python_number(value)):
            return as_leaf(value, self._backend, numpy_rules().uploaded)
        return value

    def _run(self) -> None:
        trace, call, backend, request = self.trace, self._call, self._backend, self._request
        given = list(self._firsts)
        for at, x in enumerate(self._firsts):
            if isinstance(x, Tensor):
                self._slots[at] = TensorSlot(trace, x)
            elif is_python_number(x):
                self._slots[at] = NumberSlot(trace, backend, x)
            given[at] = self._slots[at].given if at in self._slots else x
        self._rows = [self._row(x) for x in self._stacks if x is not None]
        rows = iter(self._rows)
        xs = nesting.rebuild(
            call._xs_structure, (x if x is None else next(rows) for x in self._stacks)
        )
        number = loop_number(trace, backend, 0, partial(cast_number, trace.step))
        own = nesting.rebuild(call._structure, iter(given))
        self._assigned = CarryAssignments(own)
        carry, y = request.step(number, own, xs)
        self._y_structure = nesting.flatten(y, self._ys)
        self._ys = [stacked_leaf(x, backend, call.kind()) for x in self._ys]
        self._y_nodes = [x._node for x in self._ys if x is not None]
        if request.condition is not None:
            self._goes_on = _truth(request.condition(carry), backend)
        results = carry_leaves(call._structure, carry)
        self._assigned.compare(carry)
        for at, (first, result) in enumerate(zip(self._firsts, results, strict=True)):
            self.checking, label = at, f"its leaf {at}" if len(results) > 1 else "it"
            if (slot := self._slots.get(at)) is not None:
                self._carries[at] = slot.carries(result, label)
            elif result is not first and not (type(result) is type(first) and result == first):
                raise changed_carry(label, first, result)
        check_backend(backend, [*results, *self._ys])

    def _row(self, stack: Tensor) -> Tensor:
        node = self.trace.row(self.trace.outside(getattr, stack, "_node"))
        row = tensor_like(stack, stack._backend, node, True)
        row._writable = stack._writable
        return row

    def _refuse_effects(self, travels: Travels) -> None:
        """Raise if the step did something that one trace cannot repeat."""
        trace, changes, state = self.trace, self._traced.changes, self._traced.state
        labels = [
            x.label if key not in x.before else x.label_of(key) for x, key, _ in changes.writes
        ]
        labels += [known.label for known, _ in changes.arrays]
        if labels and trace.is_replayed:
            raise tracing.refusal(
                f"a loop's body changes {labels[0]}, which a traced loop cannot repeat at each "
                "step; make that part of the carry"
            )
        if labels or state.once:
            raise PlainLoopError(state.once or f"it changes {labels[0]}")
        if self._assigned.obstacle:
            raise PlainLoopError(self._assigned.obstacle)
        if trace.taken:
            steps = self._request.steps
            if trace.may_stop or isinstance(steps, Tensor) or recipe_of(steps):
                raise PlainLoopError("it draws random numbers")
            trace.steps = max(int(steps), 0)  # the generator moves on by that much
        if any(x.node in trace.peeked and x.storage.version for x in trace.shadows.values()):
            raise PlainLoopError("Python reads a tensor that it writes to")
        given = (
            *self._call._leaves,
            *self._call._scanned,
            *(x.value for x in state.known.values()),
        )
        arrays = [x for x in given if isinstance(x, np.ndarray)]
        if travels.are_shared(self._rows, [x for x in self._stacks if x is not None], arrays):
            raise PlainLoopError("it writes to elements that two of its tensors share")
        written = [*trace.written, *(x.first for x in travels.written)]
        for callback in trace.callbacks:
            callback.stale_arrays += written
        if share_host_memory(written, arrays):
            raise PlainLoopError("it writes to the elements of a NumPy array that it reads")

    def _write(self, writes: list[tuple[Tensor, Node]]) -> None:
        """Give the caller's tensors and arrays their last values, all together."""
        pairs = zip(self._firsts, self._call._leaves, strict=True)
        arrays = {id(x): array for x, array in pairs if isinstance(array, np.ndarray)}
        if any(id(x) in arrays and node.origin & FROM_ARGUMENT for x, node in writes):
            raise tracing.refusal(
                "a loop cannot write traced values to a NumPy array in its carry; make it a tensor"
            )
        engine = self._backend._engine
        filled = [(arrays[id(x)], engine.read(node)) for x, node in writes if id(x) in arrays]
        put = put_tensor if tracing.active.get() is None else Tensor._overwrite
        with engine.lock:
            commit([*((put, *x) for x in writes), *((np.copyto, *x) for x in filled)])


def _run(step: Callable[[], None], *followed: Any) -> None:
    """Call `step`. The other arguments are there so that the tracer follows their state."""
    step()


def stacked_leaf(y: Any, backend: Backend, kind: type[Tensor]) -> Tensor | None:
    leaf = as_leaf(y, backend, kind)
    if leaf is not None and not isinstance(leaf, Tensor):
        raise TypeError(f"scan stacks arrays and numbers, not a {type(y).__name__}")
    return leaf


def carry_leaves(structure: Any, carry: Any) -> list[Any]:
    """Flatten a step's carry, which must be nested as the first one is."""
    mismatch = "a loop's carry keeps its structure, but a step gives other lengths, keys or nests"
    try:
        return nesting.leaves_like(structure, carry, mismatch)
    except ValueError:
        raise TypeError(mismatch) from None


def _count(steps: Any) -> Node:
    return steps._node if isinstance(steps, Tensor) else build.constant(steps, INT64)


def _truth(answer: Any, backend: Backend) -> Node:
    """Convert a condition's answer to a 0-d bool node."""
    x = as_leaf(answer, backend, Tensor)
    if not isinstance(x, Tensor) or x.size != 1:
        found = f"the shape {x.shape}" if isinstance(x, Tensor) else f"a {type(x).__name__}"
        raise TypeError(f"a loop's condition must give one value, not {found}")
    return build.reshape(build.cast(x._node, BOOL), ())


def _is_uploaded(x: Tensor) -> bool:
    return x.__array_priority__ < Tensor.__array_priority__
