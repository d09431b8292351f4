"""Computes small nodes with NumPy at their call, with no plan.

It serves work on a tensor's elements and small slices. array/pieces.py says why that does not wait.
"""

from typing import Any

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.core.errors import quietly
from glbackend.cpu.execute import compute
from glbackend.cpu.reads import strided
from glbackend.graph.nodes import Apply, Call, Constant, Node, Reshape, View, owner
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import Kernel
from glbackend.ops.record import Op

MAX_ELEMENTS = 1 << 17  # in any operand or result; this many stay in the processor's cache
_MAX_OPS = 12  # behind a node; shared inputs are computed again for each reader


def apply_op(op: Op, dtype: DType, operands: list[Any]) -> Any:
    """Run a built-in op on arrays or scalars, for a result of `dtype`.

    NumPy may warn of overflow.
    """
    if op.takes_dtype:
        result = op.cpu(*operands, dtype=dtype)
    else:
        result = (op.complex_cpu if op.complex_cpu and dtype.kind == "c" else op.cpu)(*operands)
    return result if result.dtype is dtype else np.asarray(result, dtype)


def compute_small(node: Node) -> Array | None:
    """Compute `node`'s flat elements, or return None unless its work is small and on the host."""
    if node.pending_ops > _MAX_OPS or not _is_small(node):
        return None
    value = quietly().run(_value, node)
    # A view of its input would keep that alive, and make the next write to it a copy.
    is_own = value.base is None and type(node) is not View and value.flags.c_contiguous
    return (np.asarray(value) if is_own else np.array(value, order="C")).reshape(-1)


def _is_small(node: Node) -> bool:
    if node.size > MAX_ELEMENTS:
        return False
    if type(node) is View and node.inputs:
        buffer = node.inputs[0].buffer
        if buffer is not None:  # a view reads only its own elements
            return buffer.host is not None
    elif type(node) is Constant:
        return True
    elif node.buffer is not None:
        return node.buffer.host is not None
    elif type(node) is Apply:
        if node.op.snippet:
            return False
    elif type(node) is Call:
        if type(node.operation) is Host or node.operation.calls_user_code:
            return False
    elif type(node) is not Reshape:
        return False
    return all(map(_is_small, node.inputs))


def _value(node: Any) -> Any:
    if type(node) is Constant:
        return np.full(node.shape, node.value) if node.shape else node.value
    if node.buffer is not None:
        return node.buffer.host.reshape(node.shape)
    if type(node) is Reshape:
        return _value(owner(node)).reshape(node.shape)
    if type(node) is View:
        return strided(np.ascontiguousarray(_value(node.inputs[0])).reshape(-1), node.layout)
    operands = [_value(source) for source in node.inputs]
    if type(node) is Apply:
        return apply_op(node.op, node.dtype, operands)
    kernel = Kernel(node.operation, (), node.shape, node.dtype)
    result = compute(node.operation, kernel, *map(np.asarray, operands))
    return np.asarray(result, node.dtype).reshape(node.shape)
