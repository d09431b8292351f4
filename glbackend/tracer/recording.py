"""Turns a traced call into one Python function, which checks a later call and replays it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from glbackend.array.backend import Backend, scopes
from glbackend.array.shadows import Shadow
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.layout import contiguous
from glbackend.graph import build
from glbackend.graph.nodes import Call, Constant, Node, reachable
from glbackend.graph.scalars import TracedScalar
from glbackend.graph.tracing import Graph
from glbackend.kernels.host import Host
from glbackend.runtime.replay import Replay
from glbackend.tracer import snapshots
from glbackend.tracer.callbacks import Callback
from glbackend.tracer.calls import TracedCall
from glbackend.tracer.holders import MISSING, Items, discard, refill
from glbackend.tracer.inputs import Input, upload
from glbackend.tracer.replays import Replays, input_node
from glbackend.tracer.results import Results
from glbackend.tracer.source import Miss, indented, listed


class Recorder:
    """Writes the function's body. Use it inside the call's trace, once the state is restored."""

    def __init__(self, call: TracedCall, result: Any) -> None:
        self._trace, self._state = call.trace, call.state
        self._source, self._inputs = call.source, call.inputs
        self._results = Results(call.state)
        self._result = self._results.expression(result)
        self._writes = list(self._python_writes())  # each is a function and its arguments
        self._has_python_writes = bool(self._writes)
        self.backend = self._one_backend()

    def compiled(self) -> Callable[..., Any]:
        """Make `replay(arguments, options)`, which gives the result or a `Miss`."""
        source, trace, inputs, formulas = (
            self._source,
            self._trace,
            self._inputs,
            self._trace.formulas,
        )
        hidden = [real for real in trace.shadows if real not in inputs.by_storage]
        self._guard_peeked()
        self._guard_default_backend(hidden)
        body = self._uploads()
        if formulas.has_effects:
            body.append(source.call(formulas.take_effects, "numbers"))
        lock, kept = None, []
        if self.backend is None:
            work = self._finish()
        else:
            lock = f"{source.constant(self.backend._engine)}.lock"
            work, graph = self._run(self.backend)
            work += self._finish()
            kept = list(_host_functions(graph))
            _pin_kept_numbers(graph)
        source.body += body
        # Under the lock, no other thread's write falls between our reads and our writes.
        if lock is not None and self._writes and not self._has_python_writes:
            work = [f"with {lock}:", *indented(work)]
        source.body += [*work, f"return {self._result}"]
        self._state.finish_guard(kept)
        arrays = [self._state.known[at].name for at in self._state.arrays]
        inputs.finish_guard(self._results.viewed, hidden, arrays)
        numbers = source.call(formulas.evaluate, listed(self._state.numbers))
        source.guard.append(f"numbers = {numbers if formulas.examples else '()'}")
        needed = ", ".join(formulas.needed_names())
        failed = Miss(f"Python needs the value of {needed}" if needed else "its state changes")
        return source.compiled(failed, lock if self._has_python_writes else None)

    def _python_writes(self) -> Iterator[list[str]]:
        source, each = self._source, self._results.expression
        for holder, key, value in self._state.writes:
            if key is MISSING:
                assert isinstance(holder, Items)
                entries = self._results.entries(value)
                yield [source.constant(refill), source.constant(holder.base), holder.name, entries]
            elif value is MISSING:
                yield [*map(source.constant, (discard, holder.deleter)), holder.name, each(key)]
            else:
                yield [source.constant(holder.setter), holder.name, each(key), each(value)]
        for known, elements in self._state.written_arrays:
            self._state.once = f"it writes to the array {known.label}; make that a tensor"
            yield [source.constant(_put_elements), known.name, source.constant(elements)]

    def _one_backend(self) -> Backend | None:
        backends = {*self._results.backends, *(x.backend for x in self._trace.shadows.values())}
        if len(backends) > 1:
            raise ValueError(
                "a jitted function's tensors are on different backends; move one with to_device"
            )
        return next(iter(backends), None)

    def _guard_default_backend(self, hidden: list[Storage]) -> None:
        """Hold the trace to the default backend, unless a tensor decided where its work goes."""
        uploads = self._inputs.uploads
        backend = uploads[0].tensor._backend if uploads else self.backend
        is_given = backend in self._inputs.backends or hidden
        if backend is not None and not is_given:
            default = scopes.innermost()
            same = "None" if default is None else self._inputs.backend_name(default)
            self._source.require(
                f"{self._source.call(scopes.innermost)} is {same}", "the default backend"
            )

    def _guard_peeked(self) -> None:
        """Hold the trace to the values of the captured tensors that Python has read."""
        source, trace = self._source, self._trace
        for real, shadow in trace.shadows.items():
            if shadow.node not in trace.peeked:
                continue
            if shadow.storage.version:
                raise ValueError(trace.needs_value)
            found, version = self._inputs.by_storage.get(real), shadow.version
            label, storage = "a captured tensor", source.constant(real) if found is None else ""
            if found is not None:
                label, storage = found.members[0][2], f"{found.name}._storage"
                version = found.tensor._storage.version if found.stand_in is not None else version
                source.require_same(found.name, found.tensor, f"{label}, which Python reads,")
            stale = Miss(f"{label}, which Python reads, changes", is_stale=True)
            source.require(f"{storage}.version == {version}", stale)

    def _uploads(self) -> list[str]:
        lines, source = [], self._source
        for found in self._inputs.uploads:
            backend, kind = self._inputs.backend_name(found.tensor._backend), type(found.tensor)
            uploaded = source.call(upload, backend, source.constant(kind), str(found.array))
            lines.append(f"{found.name} = {uploaded}")
        return lines

    def _run(self, backend: Backend) -> tuple[list[str], Graph]:
        """Write the lines that run the graph, and note the writes to tensors."""
        source, trace, inputs, engine = self._source, self._trace, self._inputs, backend._engine
        replaced = {
            id(x)
            for holder, key, _ in self._state.writes
            for x in ([holder.before.get(key)] if key is not MISSING else holder.before.values())
        }
        arguments: dict[Node, str] = {}
        captured: dict[Node, Input] = {}
        hidden: dict[Node, str] = {}
        written: list[Node] = []
        after: list[str] = []
        for real, shadow in trace.shadows.items():
            found, is_written = inputs.by_storage.get(real), bool(shadow.storage.version)
            if found is None:
                whole = f"{source.constant(real)}.whole({source.constant(engine)})"
                (arguments if is_written else hidden)[shadow.node] = whole
            elif is_written or found.is_argument or id(found.tensor) in replaced:
                arguments[shadow.node] = self._value_of(found, shadow)
            else:
                captured[shadow.node] = found
            if is_written:
                after += self._write(real, found, f"nodes[{len(written)}]", backend)
                written.append(shadow.storage.whole(engine))
        results = [*written, *self._results.new_values(len(written))]
        graph = trace.graph(list(arguments), [*captured, *hidden], results)
        given, others = listed(arguments.values()), listed(hidden.values())
        if captured:
            replays = Replays(engine, graph, [not inputs.is_loose(x) for x in captured.values()])
            tensors = listed(x.name for x in captured.values())
            run = source.call(replays.run, given, tensors, others, "numbers")
            if not self._writes:
                return [
                    *self._bound_callbacks(
                        graph, [f"with {source.constant(engine)}.lock:", f" nodes = {run}"]
                    ),
                    *after,
                ], graph
        else:
            run = source.call(Replay(engine, graph).run, given, others, "numbers")
        return [*self._bound_callbacks(graph, [f"nodes = {run}"]), *after], graph

    def _value_of(self, found: Input, shadow: Shadow) -> str:
        source, name, shape = self._source, found.name, shadow.node.shape
        is_exact = not self._inputs.is_loose(found)
        if is_exact or shape != found.tensor.shape:
            return source.call(input_node, name, str(is_exact), source.constant(shape))
        is_plain = f"type(s := {name}._storage) is {source.constant(Storage)} and not s.waiting"
        return f"(s.base if {name}._layout is None and {is_plain} else {name}._node)"

    def _write(self, real: Storage, found: Input | None, node: str, backend: Backend) -> list[str]:
        source = self._source
        if found is not None and self._inputs.is_loose(found):
            self._writes.append([source.constant(_put_tensor), found.name, node])
        else:
            storage = source.constant(real) if found is None else f"{found.name}._storage"
            self._writes.append(
                [source.constant(_put_storage), source.constant(backend._engine), storage, node]
            )
        if found is None or found.array is None:
            return []
        elements = source.new_name()
        self._writes.append([source.constant(_put_elements), found.array, elements])
        return [f"{elements} = {source.constant(backend._engine)}.read({node})"]

    def _bound_callbacks(self, graph: Graph, run: list[str]) -> list[str]:
        """Give each callback this call's function, with the numbers and objects that it holds."""
        callbacks = [x for x in _host_functions(graph) if isinstance(x, Callback)]
        if not callbacks:
            return run
        functions = Results(self._state, has_tensors=False)
        lent = {self._source.constant(x): functions.expression(x.take()) for x in callbacks}
        self._results.viewed |= functions.viewed
        assert self.backend is not None
        return [
            *functions.lines,
            f"with {self._source.constant(self.backend._engine)}.lock:",
            " try:",
            *(f"  {callback}.function = {function}" for callback, function in lent.items()),
            *indented(indented(run)),
            " finally:",
            *(f"  {callback}.function = None" for callback in lent),
        ]

    def _finish(self) -> list[str]:
        writes = listed(f"({', '.join(write)})" for write in self._writes)
        return self._results.lines + [self._source.call(_commit, writes)] * bool(self._writes)


def _commit(writes: list[tuple[Any, ...]]) -> None:
    """Make all the writes, even if an interrupt arrives. Making one twice does no harm."""
    try:
        for write in writes:
            write[0](*write[1:])
    except BaseException:
        for write in writes:
            write[0](*write[1:])
        raise


def _put_tensor(x: Tensor, node: Node) -> None:
    storage = x._storage
    if x._layout is None and type(storage) is Storage and node.shape == storage.base.shape:
        storage.version += 1
        storage.base, storage.waiting = node, ()
    else:
        x._overwrite(build.reshape(node, x.shape))


def _put_storage(engine: Any, storage: Storage, node: Node) -> None:
    storage.write(engine, contiguous(node.shape), node)


def _put_elements(array: Any, elements: Any) -> None:
    if isinstance(array, np.ndarray):
        array[...] = elements
    elif (shared := snapshots.elements_of(array)).flags.writeable:
        shared[...] = elements


def _host_functions(graph: Graph) -> Iterable[Callable[..., Any]]:
    operations = (x.operation for x in reachable(graph.wanted) if type(x) is Call)
    return dict.fromkeys(x.function for x in operations if type(x) is Host)


def _pin_kept_numbers(graph: Graph) -> None:
    """Pin any stand-in that passed for a real number, and so became part of an operation."""
    stack: list[Any] = []
    for node in reachable(graph.wanted):
        stack.append(
            node.value
            if type(node) is Constant
            else node.operation
            if type(node) is Call
            else getattr(node, "layout", None)
        )
    while stack:
        value = stack.pop()
        if type(value) is TracedScalar:
            value.pinned()
        elif isinstance(value, tuple):
            stack += value
        elif is_dataclass(value) and not isinstance(value, type):
            stack += [getattr(value, field.name) for field in fields(value)]
