"""Records a function on inputs that have a shape and a dtype, but no values yet."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from operator import attrgetter
from typing import Any, NamedTuple

from glbackend.array.backend import Backend
from glbackend.array.host_input import host_array
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import HOST_DTYPES, Array, DType
from glbackend.core.errors import FallbackError
from glbackend.core.recording import recording
from glbackend.graph.nodes import Apply, Buffer, Call, Data, Node, reachable
from glbackend.runtime.engine import Engine, host_elements


class Input(Data):
    """Elements that arrive in the browser."""

    __slots__ = ()


class IndexCheck(NamedTuple):
    """Indices that must lie in an axis of `size`."""

    indices: Node
    size: int
    axis: int


class Trace(NamedTuple):
    """What a function does. No tensor holds these nodes, and their data is all on the host."""

    inputs: list[Node]
    outputs: list[Node]
    checks: list[IndexCheck]
    numpy: Engine  # for those that depend on no input


class Recorder(Engine):
    """Stands in for every backend's engine. It keeps work pending, and changes no node."""

    def __init__(self, numpy: Engine) -> None:
        super().__init__(numpy.settings)
        self.numpy = numpy
        self.checks: list[IndexCheck] = []

    @property
    def has_shaders(self) -> bool:
        return True

    def awaits_input(self, node: Node) -> bool:
        return any(type(source) is Input for source in reachable([node]))

    def defers_index_check(self, indices: Node, size: int, axis: int) -> bool:
        if not self.awaits_input(indices):
            return False
        if size == 0:
            raise IndexError(f"every index is out of range for axis {axis}, of size 0")
        self.checks.append(IndexCheck(indices, size, axis))
        return True

    def admit(self, node: Node) -> Node:
        if node.size == 0:
            return super().admit(node)
        if node.host_dtype is not None and self.awaits_input(node):
            raise _numpy_only(_name(node), _no_texture(node.host_dtype))
        return node

    def evaluate(self, nodes: Iterable[Node], wait: bool = False) -> None:
        """Leave the work pending, since it is the export."""

    def read(self, node: Node) -> Array:
        if self.awaits_input(node):
            raise ValueError(
                "cannot export a function that needs its inputs' values in Python, as in a branch "
                "(if, while), float(), numpy(), a subscript other than one index array, or a write "
                "through one: they are not known until the module runs. Choose with where, and "
                "index with take or take_along_axis"
            )
        return self.numpy.read(_private_copies([node])[0])

    def run_on_host(
        self, name: str, function: Callable[..., Any], nodes: Sequence[Node]
    ) -> Node | tuple[Node, ...]:
        if any(map(self.awaits_input, nodes)):
            raise _numpy_only(name, "it has no shader")
        return self.numpy.run_on_host(name, function, _private_copies(nodes))


def trace(function: Callable[..., Any], examples: Sequence[Any]) -> Trace:
    """Call `function` once, on inputs with the shapes and dtypes of `examples`."""
    inputs = [_input_like(example, position) for position, example in enumerate(examples)]
    backend = Backend("cpu")
    recorder = backend._own_engine = Recorder(backend._own_engine)
    token = recording.set(backend)
    try:
        with backend:
            result = function(*(record(backend, node) for node in inputs))
            outputs = _output_nodes(result)
    finally:
        recording.reset(token)
    indices = [check.indices for check in recorder.checks]
    if any(type(node) is Input and node not in inputs for node in reachable(outputs + indices)):
        raise ValueError("the function uses a tensor that it kept from another export's inputs")
    copies = iter(_private_copies(inputs + outputs + indices))
    return Trace(
        [next(copies) for _ in inputs],
        [next(copies) for _ in outputs],
        [check._replace(indices=next(copies)) for check in recorder.checks],
        recorder.numpy,
    )


def _input_like(example: Any, position: int) -> Node:
    like = example if isinstance(example, Tensor) else host_array(example, None)
    node = Input(like.shape, like.dtype, Buffer())
    _check_dtype(node, f"input {position}")
    return node


def _output_nodes(result: Any) -> list[Node]:
    outputs = result if isinstance(result, tuple | list) else [result]
    for position, output in enumerate(outputs):
        if not isinstance(output, Tensor):
            raise TypeError(
                "the function must return a tensor, or a tuple or list of tensors, "
                f"not {type(output).__name__}"
            )
        _check_dtype(output._node, f"output {position}")
    return [output._node for output in outputs]


def _private_copies(nodes: Sequence[Node]) -> list[Node]:
    """`nodes` in a graph of their own, which NumPy can compute without touching a tensor."""
    copies: dict[Node, Node] = {}
    for node in sorted(reachable(nodes), key=attrgetter("serial")):
        twin = copies[node] = copy(node)
        twin.inputs = tuple(copies[source] for source in node.inputs)
        twin.was_fused = False
        if node.buffer is not None and type(node) is not Input:
            twin.buffer = Buffer(host=host_elements(node))
    return [copies[node] for node in nodes]


def _check_dtype(node: Node, role: str) -> None:
    if node.dtype in HOST_DTYPES:
        raise _numpy_only(role, _no_texture(node.dtype))


def _name(node: Node) -> str:
    if isinstance(node, Call):
        return node.operation.name
    return node.op.name if isinstance(node, Apply) else "a lookup"


def _no_texture(dtype: DType) -> str:
    return f"no texture holds {dtype}; use a real dtype of at most 32 bits"


def _numpy_only(name: str, reason: str) -> FallbackError:
    return FallbackError(f"cannot export {name}, which needs NumPy: {reason}")
