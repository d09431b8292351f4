"""The matrix product, which is both a function and an operator."""

from typing import Any

from glbackend.array import shortcuts
from glbackend.array.base import AnyTensor, TensorBase, check_backend
from glbackend.array.operands import as_node
from glbackend.core.dtypes import BOOL, FLOAT16, FLOAT32, DType
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape, broadcast_shapes
from glbackend.graph import build
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.kernel import Operation
from glbackend.kernels.products import Matmul, accumulator


def matmul(like: AnyTensor, x1: Any, x2: Any) -> AnyTensor:
    """The product of two tensors or arrays, on the backend of `like`, which is one of them."""
    are_tensors = isinstance(x1, TensorBase) and isinstance(x2, TensorBase)
    if are_tensors and (piece := shortcuts.product(x1, x2)) is not None:
        return type(like)(like._backend, piece)
    (x1, x2), dtype = common_factors("matmul", like, x1, x2)
    return in_dtype(wide_matmul(x1, x2), dtype)


def common_factors(name: str, like: AnyTensor, *values: Any) -> tuple[list[AnyTensor], DType]:
    """`values` as tensors of one numeric dtype on `like`'s backend, and their product's dtype.

    The two differ for integers beside float16, which cannot hold them.
    """
    check_backend(like._backend, values)
    tensors: list[Any] = [
        x if isinstance(x, TensorBase) else like._new(as_node(like._backend, x, beside=values))
        for x in values
    ]
    dtypes = {x.dtype for x in tensors}
    dtype = tensors[0].dtype if len(dtypes) == 1 else build.common_dtype([*dtypes])
    if dtype == BOOL:
        raise UnsupportedError(f"{name} takes numbers, not bool; use astype")
    is_widened = dtype == FLOAT16 and any(x.kind in "iu" and x.itemsize > 1 for x in dtypes)
    return [in_dtype(x, FLOAT32 if is_widened else dtype) for x in tensors], dtype


def in_dtype(x: AnyTensor, dtype: DType) -> AnyTensor:
    return x if x.dtype == dtype else x._new(build.cast(x._node, dtype))


def wide_matmul(x1: AnyTensor, x2: AnyTensor) -> AnyTensor:
    """The matrix product of two tensors of one dtype, in the dtype in which it is summed."""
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
    """The node for `operation`. A sum of no products is zero."""
    dtype = accumulator(left.dtype)
    if left.size == 0 or right.size == 0:
        return build.constant(0, dtype, shape)
    return Call(operation, shape, dtype, (left, right))
