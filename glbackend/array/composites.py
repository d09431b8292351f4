"""Functions of many small ops, such as softmax, which eager work records as one node.

The function is traced once for each signature. Plans are cached by structure, so a repeated call
neither runs its Python nor has its ops walked.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT16, FLOAT32
from glbackend.graph import tracing
from glbackend.graph.derivatives import tapes, with_derivative
from glbackend.graph.nodes import Apply, Composite, Constant, Decomposition, Node, reachable

MAX_DECOMPOSITIONS = 256  # that one backend keeps

_Function = TypeVar("_Function", bound=Callable[..., Tensor])
_Tensor = TypeVar("_Tensor", bound=Tensor)
_PLAIN = (int, float, type(None))


def composite(function: _Function) -> _Function:
    """Make eager calls of `function` record one node.

    It must take float tensors and return one, and may neither read their values nor write to them.
    """

    @wraps(function)
    def record(*arguments: Any, **options: Any) -> Tensor:
        if tracing.active.get() is not None:  # a trace is recorded only once anyway
            return function(*arguments, **options)
        values = (*arguments, *options.values())
        signature, tensors, nodes = _taken_apart(values)
        if not tensors:
            return function(*arguments, **options)
        first, key = tensors[0], (function, *options, *signature)
        known = first._backend._engine.decompositions
        decomposition = known.get(key, False)
        if decomposition is False:
            trace = tracing.Trace()
            decomposition = trace.run(_decomposition, trace, function, arguments, options)
            if len(known) >= MAX_DECOMPOSITIONS:
                known.clear()
            known[key] = decomposition
        if decomposition is None:
            return function(*arguments, **options)
        return first._new(Composite(decomposition, tuple(nodes)))

    return cast(_Function, record)


def with_pullback(
    name: str,
    result: _Tensor,
    sources: Sequence[Tensor],
    pullback: Callable[..., Sequence[Any]],
    lines: tuple[int, ...] | None = None,
) -> _Tensor:
    """Attach a gradient rule to `result`, in place of those of its ops: see `with_derivative`.

    If `lines` is given, it is the first argument of `pullback`.
    """
    if not tapes.get():
        return result
    rule = pullback if lines is None else partial(pullback, lines)
    nodes = with_derivative(name, [result._node], [x._node for x in sources], rule, lines)
    return result._new(nodes[0])


def _taken_apart(values: tuple[Any, ...]) -> tuple[list[Any], list[Tensor], list[Node]]:
    """Find a call's signature, tensors and nodes. All are empty if it must run op by op."""
    signature: list[Any] = []
    tensors: list[Tensor] = []
    nodes: list[Node] = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
            nodes.append(node := value._node)
            # Other dtypes may fall back, constants fold, and small work on the host runs at once.
            is_special = type(node) is Constant or node.is_piece or node.origin or not node.shape
            is_alike = type(value) is Tensor and value._backend is tensors[0]._backend
            if is_special or not is_alike or node.dtype not in (FLOAT32, FLOAT16):
                return [], [], []
            signature += (Tensor, node.shape, node.dtype)
        elif type(value) in _PLAIN or (type(value) is tuple and set(map(type, value)) <= {int}):
            signature += (type(value), value)
        else:
            return [], [], []
    return signature, tensors, nodes


def _decomposition(
    trace: tracing.Trace,
    function: Callable[..., Tensor],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Decomposition | None:
    """Trace a call. Return None if it has checks or data, which each call must make anew."""
    inputs: list[Node] = []

    def stand_in(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        inputs.append(trace.argument(Node(value.shape, value.dtype)))
        inputs[-1].pinned_bytes = inputs[-1].nbytes
        return Tensor(value._backend, Storage(inputs[-1]))

    given = list(map(stand_in, arguments))
    result = function(*given, **{name: stand_in(x) for name, x in options.items()})._node
    is_plain = not any(x.buffer or x.checks or x.wide_dtype for x in reachable([result]))
    return Decomposition(inputs, result) if is_plain and type(result) is Apply else None
