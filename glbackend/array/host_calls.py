"""Records work that only NumPy can do.

It runs at the call, and in a trace becomes a `Host` node.
"""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from glbackend.array.base import AnyTensor, check_backend
from glbackend.core.errors import FallbackError
from glbackend.cpu.host import call_on_read_only
from glbackend.graph import tracing
from glbackend.graph.nodes import FROM_ARGUMENT, Buffer, Call, Data, Node, Output
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec
from glbackend.runtime.engine import Engine


def on_host(
    name: str,
    function: Callable[..., Any],
    *tensors: AnyTensor,
    shape_varies: bool = False,
    is_fallback: bool = True,
) -> list[AnyTensor]:
    """Call `function` now, on read-only arrays of `tensors`, and return its results as tensors.

    So its errors are raised here, and no rule is needed for its results' shapes. A trace assumes
    the shapes of the traced call, unless `shape_varies` says that they depend on values.
    """
    nodes, engine = _operands(name, tensors, is_fallback), tensors[0]._backend._engine
    trace = tracing.active.get()
    if trace is None or trace.portable or shape_varies or not any(x.origin for x in nodes):
        return [tensors[0]._new(node) for node in _run_now(engine, name, function, nodes)]
    examples = _run_now(engine, name, function, [trace.example(node) for node in nodes])
    specs = tuple(ArraySpec(example.shape, example.dtype) for example in examples)
    results = host_nodes(Host(name, function, (), specs), nodes)
    trace.know_examples(results, examples)
    return [tensors[0]._new(node) for node in results]


def host_nodes(operation: Host, operands: Sequence[Node]) -> list[Node]:
    """Make a node for each result of a `Host` operation."""
    if len(operation.results) == 1:
        return [Call(operation, *operation.results[0], tuple(operands))]
    call = Call(operation, (), operands[0].dtype, tuple(operands))
    return [Output(call, at, *spec) for at, spec in enumerate(operation.results)]


def report_host_work(name: str, reason: str, tensors: Sequence[AnyTensor]) -> None:
    """Report that work on `tensors` runs on NumPy, or refuse it in an export."""
    _operands(name, tensors, is_fallback=False)
    tensors[0]._backend._engine.fallbacks.report(name, reason)


def _operands(name: str, tensors: Sequence[AnyTensor], is_fallback: bool = True) -> list[Node]:
    """Return the tensors' nodes, after checking that the work may run on NumPy."""
    backend = tensors[0]._backend
    check_backend(backend, tensors)
    nodes = [tensor._node for tensor in tensors]
    if tracing.is_portable() and any(node.origin & FROM_ARGUMENT for node in nodes):
        raise FallbackError(f"cannot export {name}, which needs NumPy: it has no shader")
    if is_fallback:
        backend._engine.fallbacks.report(name, f"{name} has no shader")
    return nodes


def _run_now(
    engine: Engine, name: str, function: Callable[..., Any], nodes: Sequence[Node]
) -> list[Node]:
    arrays, start = engine.host_arrays(nodes), perf_counter()
    results = call_on_read_only(function, arrays, ())
    with engine.lock:
        engine.worker.count_cpu_kernel(name, start, sum(x.nbytes for x in (*arrays, *results)))
    return [Data(array.shape, array.dtype, Buffer(array.reshape(-1))) for array in results]
