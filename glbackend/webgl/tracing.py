"""Traces a function for export, and folds the work that depends on no input."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.backend import Backend, scopes
from glbackend.array.host_input import host_array
from glbackend.array.shadows import TensorTrace
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import DOUBLES, DType
from glbackend.core.errors import FallbackError
from glbackend.graph import hoisting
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
)
from glbackend.graph.tracing import Counter, Graph, refuse_escaped
from glbackend.kernels.expression import Variable
from glbackend.runtime.engine import host_elements


class Exported(NamedTuple):
    """A graph whose data is all on the host, with its captured tensors as constants."""

    graph: Graph
    at_load: list[Node]  # too costly to fuse into each run, and larger than what they are made from
    variables: list[Any]  # in the first run
    counters: dict[np.generic | Variable, Counter]  # the variables that change from run to run


class _ExportTrace(TensorTrace):
    portable = True
    needs_value = (
        "cannot export a function that needs its inputs' values in Python, as in a branch "
        "(if, while), float(), numpy() or a shape that depends on them: they are not known until "
        "the module runs. Choose with where, and index with take or take_along_axis"
    )

    def capture(self, value: Node) -> Node:
        refuse_escaped(value)
        return super().capture(_on_host(value))


def trace(function: Callable[..., Any], examples: Sequence[Any]) -> Exported:
    """Call `function` once, on inputs with the shapes and dtypes of `examples`."""
    likes = [_input_like(example, position) for position, example in enumerate(examples)]
    backend, tracer = Backend("cpu"), _ExportTrace()
    graph = scopes.run_inside(backend, tracer.run, _graph, tracer, backend, function, likes)

    constants = dict(zip(graph.captured, tracer.captured.values(), strict=True))
    inputs = set(graph.arguments)
    twins = copy_graph(graph.wanted, lambda x: x if x in inputs else constants.get(x) or _leaf(x))
    graph = graph.mapped(twins)
    varying = hoisting.varying_nodes(graph.wanted, graph.arguments)
    for node in in_order(varying):
        if (dtype := host_dtype(node, doubles=False)) is not None:
            raise _numpy_only(_name(node), dtype)
    for position, node in enumerate(graph.results):
        if node.dtype in DOUBLES:
            raise _numpy_only(f"output {position}", node.dtype)
    compact, costly = hoisting.hoisted_nodes(graph.wanted, varying)
    backend._engine.evaluate(compact)
    return Exported(graph, costly, tracer.formulas.examples, tracer.counters())


def _graph(
    tracer: _ExportTrace, backend: Backend, function: Callable[..., Any], likes: list[Node]
) -> Graph:
    inputs = [tracer.argument(like) for like in likes]
    outputs = _output_nodes(function(*(record(backend, node) for node in inputs)))
    if any(shadow.storage.version for shadow in tracer.shadows.values()):
        raise ValueError(
            "cannot export a write to a captured tensor: a module keeps no state between runs. "
            "Copy it with asarray(x, copy=True), or make it an input"
        )
    return tracer.graph(inputs, list(tracer.captured), outputs)


def _input_like(example: Any, position: int) -> Node:
    like = example if isinstance(example, Tensor) else host_array(example, None)
    if like.dtype in DOUBLES:
        raise _numpy_only(f"input {position}", like.dtype)
    return Node(like.shape, like.dtype)


def _output_nodes(result: Any) -> list[Node]:
    outputs = result if isinstance(result, tuple | list) else [result]
    for output in outputs:
        if not isinstance(output, Tensor):
            raise TypeError(
                "the function must return a tensor, or a tuple or list of tensors, "
                f"not {type(output).__name__}"
            )
    return [output._node for output in outputs]


def _on_host(node: Node) -> Node:
    """`node` in a graph of its own, which NumPy can compute without touching any tensor."""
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
