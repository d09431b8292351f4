"""Traces a function for export, and folds the work that depends on no input."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.host_input import brought_dtype, host_array
from glbackend.array.operands import in_32_bits
from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.array.tensor import Backend, Tensor, record, scopes
from glbackend.core.dtypes import DOUBLES, LONG_INTEGERS, DType, brings_64_bits
from glbackend.core.errors import FallbackError
from glbackend.graph import build, hoisting
from glbackend.graph.loops import loop_of, with_bodies
from glbackend.graph.nodes import (
    Apply,
    Buffer,
    Call,
    Constant,
    Data,
    Node,
    copy_graph,
    host_dtype,
    in_order,
    owner,
)
from glbackend.graph.reductions import total_dtype
from glbackend.graph.tracing import Graph, refuse_escaped
from glbackend.kernels.expression import Variable
from glbackend.runtime.engine import host_elements
from glbackend.tracer.calls import TracedCall
from glbackend.tracer.turns import turn
from glbackend.webgl.state import next_state


class DrawNumber(NamedTuple):
    """A word that is the low 32 bits of `(first + all earlier runs' draws) >> shift`."""

    stream: object
    first: int
    shift: int


class TracedShape(NamedTuple):
    """One shape's graph, whose data is all on the host, with its captured tensors as constants."""

    graph: Graph
    inputs: list[Node]
    outputs: list[Node]
    output_names: list[str]
    is_named: bool  # the function returned a dict
    state_read: dict[int, Node]  # by place in `TracedModel.state`
    state_written: dict[int, Node]
    variables: list[Any]  # in the first run
    counters: dict[np.generic | Variable, DrawNumber]  # the variables that change from run to run
    random_draws: dict[object, int]  # that a run takes from each stream


class TracedModel(NamedTuple):
    """A function, traced for each shape of its inputs."""

    input_names: list[str]
    shapes: list[TracedShape]
    state: list[Node]  # the first value of each captured tensor that is written


class _ExportTrace(TensorTrace):
    portable = True
    needs_value = (
        "cannot export a function that needs its inputs' values in Python, or its state's, as in a "
        "branch (if, while), float(), numpy() or a shape that depends on them: they are not known "
        "until the module runs. Choose with where, and index with take or take_along_axis"
    )

    def capture(self, value: Node) -> Node:
        refuse_escaped(value)
        return super().capture(_on_host(value))


def trace_model(
    function: Callable[..., Any],
    shapes: Sequence[Sequence[Any]],
    input_names: Sequence[str],
    keeps_state: bool,
) -> TracedModel:
    """Call `function` on inputs like each tuple of `shapes`, and again if that finds state."""
    likes = [[_input_like(x, at) for at, x in enumerate(examples)] for examples in shapes]
    _require_alike("inputs", [[node.dtype.name for node, _ in nodes] for nodes in likes])
    distinct = {tuple(node.shape for node, _ in nodes): nodes for nodes in likes}
    state: dict[Storage, Node] = {}
    traced: list[TracedShape] = []
    while len(traced) < len(distinct):
        shape = _trace(function, list(distinct.values())[len(traced)], state)
        if state and not keeps_state:
            raise ValueError(
                "cannot export a write to a captured tensor: this module keeps no state "
                "between runs. Use save_webgl, which does, or copy the tensor with "
                "asarray(x, copy=True), or make it an input"
            )
        traced = [] if shape is None else [*traced, shape]
    _require_alike("outputs", [_output_kinds(shape) for shape in traced])
    Backend("cpu")._engine.evaluate(list(state.values()))
    return TracedModel(list(input_names), traced, list(map(owner, state.values())))


def _output_kinds(shape: TracedShape) -> list[str]:
    return [f"{x}: {y.dtype}" for x, y in zip(shape.output_names, shape.outputs, strict=True)]


def _require_alike(what: str, kinds: list[list[str]]) -> None:
    for other in kinds:
        if other != kinds[0]:
            raise TypeError(
                f"a model's shapes must agree on its {what} and their dtypes, but one has "
                f"({', '.join(kinds[0])}) and another ({', '.join(other)})"
            )


def _trace(
    function: Callable[..., Any], likes: list[tuple[Node, bool]], state: dict[Storage, Node]
) -> TracedShape | None:
    """Trace one shape. If that finds new state, add it to `state` and return None to start over."""
    backend, tracer = Backend("cpu"), _ExportTrace()
    tracer.arguments.update(state)
    call, nodes = TracedCall(tracer), [tracer.argument(like) for like, _ in likes]
    defaults = [is_default for _, is_default in likes]
    given = tracer.run(lambda: tuple(map(partial(_input_tensor, backend), nodes, defaults)))
    result = turn.take(lambda: scopes.run_inside(backend, call.run, function, given, {}))
    outputs, changed = tracer.run(_output_nodes, result), tracer.run(next_state, call)
    if found := [real for real in changed if real not in state]:
        for real in found:
            state[real] = tracer.captured[tracer.shadows[real].node]
            if state[real].dtype in DOUBLES:
                raise _numpy_only("a captured tensor that is written", state[real].dtype)
        return None
    read = {at: tracer.shadows[x].node for at, x in enumerate(state) if x in tracer.shadows}
    written = {at: changed[real] for at, real in enumerate(state) if real in changed}
    arguments, results = [*nodes, *read.values()], [*written.values(), *outputs]
    graph = tracer.graph(arguments, list(tracer.captured), results)
    names = list(result) if isinstance(result, Mapping) else None
    constants = dict(zip(graph.captured, tracer.captured.values(), strict=True))
    inputs = set(graph.arguments)
    twins = copy_graph(graph.wanted, lambda x: x if x in inputs else constants.get(x) or _leaf(x))
    graph = graph.mapped(twins)
    varying = hoisting.varying_nodes(graph.wanted, graph.arguments)
    for node in with_bodies(in_order(varying)):
        if (loop := loop_of(node)) is not None and loop.has_condition:
            raise FallbackError("cannot export while_loop; use fori_loop or scan, with where")
        if (dtype := host_dtype(node, doubles=False)) is not None:
            raise _numpy_only(_name(node), dtype)
    outputs = graph.results[len(written) :]
    for position, node in enumerate(outputs):
        if node.dtype in DOUBLES:
            raise _numpy_only(f"output {position}", node.dtype)
    compact, _ = hoisting.hoisted_nodes(graph.wanted, varying)
    backend._engine.evaluate(compact)  # they replace what they are made from, in the weights
    return TracedShape(
        graph,
        graph.arguments[: len(likes)],
        outputs,
        [f"output{at}" for at in range(len(outputs))] if names is None else names,
        names is not None,
        dict(zip(read, graph.arguments[len(likes) :], strict=True)),
        dict(zip(written, graph.results, strict=False)),
        tracer.formulas.examples,
        *_random_draws(tracer),
    )


def _random_draws(
    tracer: _ExportTrace,
) -> tuple[dict[np.generic | Variable, DrawNumber], dict[object, int]]:
    """Find the variables that number the random draws, and count a run's draws from each stream."""
    counters: dict[np.generic | Variable, DrawNumber] = {}
    taken: dict[object, int] = {}
    for stream, seedings in tracer.draws.items():
        if seedings[-1].repeats and not seedings[0].repeats:
            raise ValueError(
                "cannot export a function that draws from a generator and then seeds it; "
                "seed it first, or not at all"
            )
        for draws in (draws for draws in seedings if not draws.repeats):
            taken[stream] = taken.get(stream, 0) + draws.count
            for number, (low, high) in draws.numbers.items():
                counters[low], counters[high] = (DrawNumber(stream, number, x) for x in (0, 32))
    return counters, taken


def _input_like(example: Any, position: int) -> tuple[Node, bool]:
    """Find what the page passes, and whether it stands for default integers."""
    like = example if isinstance(example, Tensor) else host_array(example, None)
    if like.dtype in DOUBLES:
        raise _numpy_only(f"input {position}", like.dtype)
    is_default = like.dtype in LONG_INTEGERS and not brings_64_bits(brought_dtype(example))
    return Node(
        like.shape, np.dtype(f"{like.dtype.kind}4") if is_default else like.dtype
    ), is_default


def _input_tensor(backend: Backend, node: Node, is_default: bool) -> Tensor:
    shown = build.cast(node, total_dtype(node.dtype)) if is_default else node
    return record(backend, shown, is_default)


def _output_nodes(result: Any) -> list[Node]:
    outputs = result if isinstance(result, tuple | list) else [result]
    if isinstance(result, Mapping):
        outputs = list(result.values())
        if strange := [name for name in result if not isinstance(name, str)]:
            raise TypeError(f"an output's name must be a string, not {strange[0]!r}")
    for output in outputs:
        if not isinstance(output, Tensor):
            raise TypeError(
                "the function must return a tensor, or a tuple, list or dict of tensors, "
                f"not {type(output).__name__}"
            )
    return [in_32_bits(output, "a web model") for output in outputs]


def _on_host(node: Node) -> Node:
    """Copy `node` into a graph of its own, which NumPy can compute without touching any tensor."""
    return copy_graph([node], _leaf)[node]


def _leaf(node: Node) -> Node | None:
    if node.buffer is None or type(node) is Constant:
        return None
    return Data(node.shape, node.dtype, Buffer(host_elements(node)))


def _name(node: Node) -> str:
    if isinstance(node, Call):
        return node.operation.name
    return node.op.name if isinstance(node, Apply) else "a lookup"


def _numpy_only(name: str, dtype: DType) -> FallbackError:
    reason = f"no shader for {dtype}"
    if dtype in DOUBLES:
        reason = f"no {dtype}; use {'float32' if dtype.kind == 'f' else 'complex64'}"
    return FallbackError(f"cannot export {name}, which needs NumPy: WebGL has {reason}")
