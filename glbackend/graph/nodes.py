"""Lazy values. A node's value never changes: a write to a tensor makes a new node."""

from collections.abc import Hashable, Iterable
from itertools import count
from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import HOST_DTYPES, INT32, Array, DType
from glbackend.core.layout import Layout, Shape
from glbackend.kernels.expression import Variable
from glbackend.kernels.kernel import Operation
from glbackend.ops.record import Op

_COSTLY_INSTRUCTIONS = 16
_next_serial = count().__next__


class Buffer:
    """A computed value's elements, flat: on the host, in a texture, or both."""

    __slots__ = ("host", "texture")

    def __init__(self, host: Array | None = None, texture: Any = None) -> None:
        self.host = host
        self.texture = texture


class Node:
    """A value. It is pending until it has a buffer, and then lets go of its inputs."""

    __slots__ = (
        "buffer",
        "costly",
        "detail",
        "dtype",
        "host_dtype",
        "inputs",
        "pending_ops",
        "pinned_bytes",
        "serial",
        "shape",
        "size",
        "was_fused",
    )

    def __init__(self, shape: Shape, dtype: DType, inputs: tuple["Node", ...] = ()) -> None:
        self.shape = shape
        self.size = prod(shape)
        self.dtype = dtype
        self.inputs = inputs
        self.buffer: Buffer | None = None
        self.detail: Hashable = None  # what defines it besides its type, shape, dtype and inputs
        self.serial = _next_serial()  # inputs are older, so this orders any graph
        self.was_fused = False  # computed inside another node's kernel, and not kept
        # The dtype that keeps this node's kernel off the GPU.
        self.host_dtype = dtype if dtype in HOST_DTYPES else None
        # Upper bounds on the work and the data behind this node: shared inputs count twice.
        pending_ops, pinned_bytes, costly = 1 if inputs else 0, 0, False
        for source in inputs:
            pending_ops += source.pending_ops
            pinned_bytes += source.pinned_bytes
            costly = costly or source.costly
            if source.dtype in HOST_DTYPES:
                self.host_dtype = source.dtype
        self.pending_ops: int = pending_ops
        self.pinned_bytes: int = pinned_bytes
        self.costly: bool = costly  # fusing it would bring in a costly op

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def settle(self, buffer: Buffer) -> None:
        """Keep the computed value."""
        self.buffer = buffer  # first, so that an interrupt cannot leave it with neither
        self.inputs = ()
        self.pending_ops, self.pinned_bytes, self.costly = 0, self.nbytes, False


class Data(Node):
    """Elements that came from outside."""

    __slots__ = ()

    def __init__(self, shape: Shape, dtype: DType, buffer: Buffer) -> None:
        super().__init__(shape, dtype)
        self.settle(buffer)


class Constant(Node):
    """One value in every element. It reaches a shader as a uniform."""

    __slots__ = ("value",)

    def __init__(self, value: np.generic | Variable, shape: Shape = ()) -> None:
        super().__init__(shape, value.dtype)
        self.value = value


class Iota(Node):
    """Each element's own flat index."""

    __slots__ = ()

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, INT32)


class Reshape(Node):
    """Its input's elements in another shape. It never has a buffer of its own."""

    __slots__ = ()


class View(Node):
    """A strided view of its input's flat elements."""

    __slots__ = ("layout",)

    def __init__(self, source: Node, layout: Layout) -> None:
        super().__init__(layout.shape, source.dtype, (source,))
        self.layout = self.detail = layout


class Apply(Node):
    """An elementwise op. Its inputs have its shape, or are constants."""

    __slots__ = ("op",)

    def __init__(self, op: Op, shape: Shape, dtype: DType, inputs: tuple[Node, ...]) -> None:
        Node.__init__(self, shape, dtype, inputs)  # super() costs a tenth of recording an op
        self.op = self.detail = op
        if op.cost >= _COSTLY_INSTRUCTIONS:
            self.costly = True


class Gather(Node):
    """Its first input's flat elements, at the indices in its second, which are all in range."""

    __slots__ = ()

    def __init__(self, source: Node, index: Node) -> None:
        super().__init__(index.shape, source.dtype, (source, index))
        self.costly = True


class Call(Node):
    """An operation in which elements meet. Its operands fuse into it; it fuses into nothing."""

    __slots__ = ("operation",)

    def __init__(
        self, operation: Operation, shape: Shape, dtype: DType, inputs: tuple[Node, ...]
    ) -> None:
        super().__init__(shape, dtype, inputs)
        self.operation = self.detail = operation
        self.costly = False


class Output(Node):
    """One result of a call that gives several. That call has no value of its own."""

    __slots__ = ("position",)

    def __init__(self, call: Call, position: int, shape: Shape, dtype: DType) -> None:
        super().__init__(shape, dtype, (call,))
        self.position = self.detail = position


def owner(node: Node) -> Node:
    """The node whose buffer holds, or will hold, `node`'s elements."""
    return node.inputs[0] if type(node) is Reshape else node


def reachable(roots: Iterable[Node]) -> set[Node]:
    """`roots` and all that they wait on, down to the computed nodes."""
    stack = list(roots)
    found = set(stack)
    while stack:
        for source in stack.pop().inputs:
            if source not in found:
                found.add(source)
                stack.append(source)
    return found
