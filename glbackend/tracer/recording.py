"""Turns a traced call into one Python function, which checks a later call and replays it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from glbackend.array.shadows import Shadow
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend
from glbackend.core.errors import raised_kinds
from glbackend.graph import streams
from glbackend.graph.loops import with_bodies
from glbackend.graph.nodes import Call, Constant, Node, reachable
from glbackend.graph.scalars import TracedScalar
from glbackend.kernels.host import Host
from glbackend.runtime.replay import Replay
from glbackend.tracer import guards
from glbackend.tracer.bindings import Bindings, input_node
from glbackend.tracer.callbacks import Callback
from glbackend.tracer.calls import TracedCall
from glbackend.tracer.commits import commit, put_storage, put_tensor
from glbackend.tracer.holders import ItemHolder, discard, refill_builtin
from glbackend.tracer.inputs import TraceInput, upload
from glbackend.tracer.kinds import MISSING, held_by
from glbackend.tracer.results import Results
from glbackend.tracer.snapshots import put_elements
from glbackend.tracer.source import Miss, indented, listed


class Recorder:
    """Writes that function. Use it inside the call's trace, after the state has been restored."""

    def __init__(self, call: TracedCall, result: Any) -> None:
        self._trace, self._state, self._changes = call.trace, call.state, call.changes
        self._source, self._inputs = call.source, call.inputs
        self._results = Results(call.state)
        self._result = self._results.expression(result)
        self._results.uploads = False  # the caller's containers keep their arrays
        self._writes = list(self._python_writes())  # each is a function and its arguments
        self._kept_functions: list[Callable[..., Any]] = []
        self._needs_lock = False
        self.backend = self._one_backend()

    def compiled(self) -> Callable[..., Any]:
        """Compile `replay(arguments, options)`, which returns the call's result or a `Miss`."""
        source, backend, has_python_writes = self._source, self.backend, bool(self._writes)
        guards.guard_peeked(self._state)
        work = self._with_effects([*(self._run(backend) if backend else ()), *self._results.lines])
        # Under the lock, no other thread's write falls between our reads and our writes.
        lock = None if backend is None else f"{source.constant(backend._engine)}.lock"
        if lock is not None and (self._writes or self._needs_lock) and not has_python_writes:
            work = [f"with {lock}:", *indented(work)]
        source.body += [*self._uploads(), *work, f"return {self._result}"]
        return source.compiled(self._finish_guard(), lock if has_python_writes else None)

    def _finish_guard(self) -> Miss:
        """Write the guard's last tests, and return the miss for a call whose formulas raise."""
        source, state, formulas = self._source, self._state, self._trace.formulas
        guards.guard_default_backend(state, self.backend)
        if self._trace.reads_error_state:
            same = f"{source.call(raised_kinds)} == {source.constant(raised_kinds())}"
            source.require(same, "NumPy's error state")
        guards.guard_remaining_places(state, self._changes.writes)
        guards.guard_identities(state, self._kept_functions)
        arrays = [state.known[at].name for at in state.arrays]
        self._inputs.finish_guard(self._results.viewed, arrays)
        numbers = source.call(formulas.evaluate, listed(state.numbers))
        source.guard.append(f"numbers = {numbers if formulas.examples else '()'}")
        needed = ", ".join(formulas.needed_names())
        return Miss(f"Python needs the value of {needed}" if needed else "its state changes")

    def _with_effects(self, work: list[str]) -> list[str]:
        """Put the random generators' moves before the work, and the writes after it."""
        source, trace = self._source, self._trace
        if trace.formulas.has_effects:
            work = [source.call(trace.formulas.take_effects, "numbers"), *work]
        if not self._writes:
            return work
        writes = [f"({', '.join(write)})" for write in self._writes]
        if not trace.draws:
            return [*work, source.call(commit, listed(writes))]
        # A call that writes nothing gives its draws back.
        counts = {stream: draws[0].count for stream, draws in trace.draws.items()}
        return [
            f"marks = {source.call(streams.marked, source.constant(counts))}",
            "try:",
            *indented([*work, source.call(commit, listed(["(marks.clear,)", *writes]))]),
            "except BaseException:",
            *indented([source.call(streams.give_back, "marks"), "raise"]),
        ]

    def _python_writes(self) -> Iterator[list[str]]:
        source, each = self._source, self._results.expression
        for holder, key, value in self._changes.writes:
            if key is MISSING:
                assert isinstance(holder, ItemHolder)
                entries = self._results.entries(value)
                yield [
                    source.constant(refill_builtin),
                    source.constant(holder.base),
                    holder.name,
                    entries,
                ]
            elif value is MISSING:
                yield [*map(source.constant, (discard, holder.deleter)), holder.name, each(key)]
            else:
                yield [source.constant(holder.setter), holder.name, each(key), each(value)]
        for known, elements in self._changes.arrays:
            self._state.once = f"it writes to the array {known.label}; make that a tensor"
            yield [source.constant(put_elements), known.name, source.constant(elements)]

    def _one_backend(self) -> Backend | None:
        backends = {*self._results.backends, *(x.backend for x in self._trace.shadows.values())}
        if len(backends) > 1:
            raise ValueError(
                "a jitted function's tensors are on different backends; move one with to_device"
            )
        return next(iter(backends), None)

    def _uploads(self) -> list[str]:
        lines, source = [], self._source
        for found in self._inputs.uploads:
            backend = self._inputs.backend_name(found.tensor._backend)
            kind = self._inputs.returned_as(found.tensor)
            uploaded = source.call(upload, backend, source.constant(kind), str(found.array))
            lines.append(f"{found.name} = {uploaded}")
        return lines

    def _run(self, backend: Backend) -> list[str]:
        """Write the lines that run the graph, and note the writes to tensors."""
        source, trace, inputs, engine = self._source, self._trace, self._inputs, backend._engine
        replaced = set(map(id, held_by(write.replaced for write in self._changes.writes)))
        arguments: dict[Node, str] = {}
        captured: dict[Node, TraceInput] = {}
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
            replays = Bindings(engine, graph, [not inputs.is_loose(x) for x in captured.values()])
            tensors = listed(x.name for x in captured.values())
            run = source.call(replays.run, given, tensors, others, "numbers")
            self._needs_lock = True
        else:
            run = source.call(Replay(engine, graph).run, given, others, "numbers")
        nodes = list(with_bodies(reachable(graph.wanted)))
        if self._state.numbers:
            _pin_kept_numbers(nodes)
        self._kept_functions = _host_functions(nodes)
        return [*self._with_callbacks(f"nodes = {run}"), *after]

    def _value_of(self, found: TraceInput, shadow: Shadow) -> str:
        """Write the expression for an input's node, with a short cut for a whole, plain tensor."""
        source, name, shape = self._source, found.name, shadow.node.shape
        is_exact = not self._inputs.is_loose(found)
        general = source.call(input_node, name, str(is_exact), source.constant(shape))
        if is_exact or shape != found.tensor.shape:
            return general
        is_plain = f"type(s := {name}._storage) is {source.constant(Storage)} and not s.waiting"
        is_plain += f" and {name}._layout is None and not s.base.origin"
        return f"(s.base if {is_plain} else {general})"

    def _write(
        self, real: Storage, found: TraceInput | None, node: str, backend: Backend
    ) -> list[str]:
        """Note a write of `node` to a storage, and return the lines that must run before it."""
        source = self._source
        if found is not None and self._inputs.is_loose(found):
            self._writes.append([source.constant(put_tensor), found.name, node])
        else:
            storage = source.constant(real) if found is None else f"{found.name}._storage"
            self._writes.append(
                [source.constant(put_storage), source.constant(backend._engine), storage, node]
            )
        if found is None or found.array is None:
            return []
        elements = source.new_name()
        self._writes.append([source.constant(put_elements), found.array, elements])
        return [f"{elements} = {source.constant(backend._engine)}.read({node})"]

    def _with_callbacks(self, run: str) -> list[str]:
        """Wrap the line `run` in lines that lend each callback this call's function and values."""
        callbacks = [x for x in self._kept_functions if isinstance(x, Callback)]
        if not callbacks:
            return [run]
        functions, lent = Results(self._state, has_tensors=False), {}
        functions.uploads = False
        for callback in callbacks:
            stale = callback.stale_in(self._state, self._changes)
            given = ", ".join([functions.expression(callback.function), *stale])
            lent[self._source.constant(callback.lend)] = given
            callback.lend()
        self._results.viewed |= functions.viewed
        self._needs_lock = True
        return [
            *functions.lines,
            "try:",
            *indented([*(f"{name}({x})" for name, x in lent.items()), run]),
            "finally:",
            *indented([f"{name}()" for name in lent]),
        ]


def _host_functions(nodes: Iterable[Node]) -> list[Callable[..., Any]]:
    operations = (x.operation for x in nodes if type(x) is Call)
    return list({x.function: None for x in operations if type(x) is Host})


def _pin_kept_numbers(nodes: Iterable[Node]) -> None:
    """Fix the value of each stand-in that was taken for a real number and stored in a node."""
    stack: list[Any] = [x.value if type(x) is Constant else x.detail for x in nodes]
    seen: set[int] = set()
    while stack:
        value = stack.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) is TracedScalar:
            value.pinned()
        elif isinstance(value, tuple):
            stack += value
        elif is_dataclass(value) and not isinstance(value, type):
            stack += [getattr(value, field.name) for field in fields(value)]
