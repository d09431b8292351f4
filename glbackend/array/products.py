"""The matrix product, which is both a function and an operator."""

from typing import Any

from glbackend.array.base import AnyTensor, TensorBase, check_backend
from glbackend.array.operands import as_meeting, as_node, kind_of
from glbackend.core.dtypes import BOOL, LONG_INTEGERS, DType, promote, stays_weak
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape, broadcast_shapes
from glbackend.graph import bounds, build
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.kernel import Operation
from glbackend.kernels.products import Matmul, accumulator


def matmul(like: AnyTensor, x1: Any, x2: Any) -> AnyTensor:
    """Multiply two tensors or arrays as matrices. `like` is one of them, and gives the backend."""
    x1, x2 = common_factors("matmul", like, x1, x2)
    return in_dtype(wide_matmul(x1, x2), x1.dtype)


def common_factors(name: str, like: AnyTensor, *values: Any) -> list[AnyTensor]:
    """Convert `values` to tensors of one numeric dtype, of `like`'s class and on its backend."""
    check_backend(like._backend, values)
    kind, backend = type(like), like._backend
    if not all(isinstance(x, TensorBase) for x in values):
        values = tuple(as_meeting(kind, backend, values))
    kinds = [kind_of(x) for x in values]
    dtype = promote(*kinds)
    if dtype == BOOL:
        raise UnsupportedError(f"{name} takes numbers, not bool; use astype")
    weak = dtype in LONG_INTEGERS and stays_weak(*kinds)
    return [
        x._as(kind, weak)
        if isinstance(x, TensorBase) and x.dtype == dtype
        else like._new(as_node(backend, x, dtype), weak)
        for x in values
    ]


def in_dtype(x: AnyTensor, dtype: DType) -> AnyTensor:
    return x if x.dtype == dtype else x._new(build.cast(x._node, dtype), weak=False)


def wide_matmul(x1: AnyTensor, x2: AnyTensor) -> AnyTensor:
    """Multiply two tensors of one dtype as matrices. The result has the accumulator's dtype."""
    if not (x1.ndim and x2.ndim):
        raise ValueError("matmul takes vectors and matrices, not scalars; use * for those")
    left = x1._node if x1.ndim > 1 else build.reshape(x1._node, (1, x1.size))
    right = x2._node if x2.ndim > 1 else build.reshape(x2._node, (x2.size, 1))
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(
            f"matmul: shapes {x1.shape} and {x2.shape} do not fit, "
            f"since {left.shape[-1]} columns meet {right.shape[-2]} rows"
        )
    batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
    node = sum_of_products(Matmul(), (*batch, left.shape[-2], right.shape[-1]), left, right)
    if x1.ndim == 1 or x2.ndim == 1:
        shape = batch + x1.shape[-2:-1] + (x2.shape[-1:] if x2.ndim > 1 else ())
        node = build.reshape(x1._backend._engine.admit(node), shape)
    return x1._new(node)


def sum_of_products(operation: Operation, shape: Shape, left: Node, right: Node) -> Node:
    """Make the node for a product such as `Matmul`, in int32 if its range allows.

    An empty sum is zero.
    """
    dtype = accumulator(left.dtype)
    if left.size == 0 or right.size == 0:
        return build.constant(0, dtype, shape)
    if dtype in LONG_INTEGERS and type(operation) is Matmul:
        terms = bounds.of_product(bounds.bounds_of(left), bounds.bounds_of(right))
        reach, factors = (
            bounds.of_total("add", terms, left.shape[-1]),
            build.stored_forms([left, right]),
        )
        if bounds.is_small(reach, dtype):
            call = Call(operation, shape, factors[0].dtype, tuple(factors))
            call.bounds = reach
            return build.widened(call, dtype)
    return Call(operation, shape, dtype, (left, right))
