"""Converts numbers and pictures to what the kernels read, and their results to SciPy's dtypes."""

from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor, record
from glbackend.core import dtypes
from glbackend.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT8,
    UINT64,
    Array,
    DType,
)
from glbackend.graph import build
from glbackend.graph.nodes import Buffer, Constant, Data, Iota, Node, stored_form
from glbackend.graph.scalars import TracedScalar


def is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor)


def axis_positions(like: Tensor, axis: int) -> Tensor:
    """Number the positions along an axis of `like`, in a tensor that broadcasts with it."""
    return record(like.device, Iota((like.shape[axis], *(1,) * (like.ndim - axis - 1))))


def is_always(number: Any, value: float) -> bool:
    """Tell whether `number` is `value` at every call, which a jitted argument never is."""
    return type(number) is float and number == value


def map_number(function: Any, number: Any) -> Any:
    """Call `function(number)`: now, or at each call if it is a jitted function's argument."""
    return (
        number.derived(function, number) if isinstance(number, TracedScalar) else function(number)
    )


def number_operand(number: Any, exact: bool) -> Node:
    """Make a float's operand: a float32, or with `exact` the bits of a float64."""
    if not exact:
        return build.constant(number, FLOAT32)
    return (
        number.node(UINT64, _bits) if isinstance(number, TracedScalar) else Constant(_bits(number))
    )


def table_operand(numbers: Array, exact: bool) -> Node:
    """Make a flat operand from float64 numbers, stored as `number_operand` stores one."""
    stored = numbers.flatten().view(UINT64) if exact else numbers.astype(FLOAT32).reshape(-1)
    return Data(stored.shape, stored.dtype, Buffer(stored))


def _bits(number: float) -> np.generic:
    return np.float64(number).view(UINT64)


def is_small_integer(dtype: DType) -> bool:
    return dtype.kind != "f" and dtype.itemsize <= 2


def fits_float32(dtype: DType) -> bool:
    """Tell whether float32 holds each value of `dtype`."""
    return dtype.itemsize <= 2 or dtype == FLOAT32


def as_kernel_input(node: Node) -> Node:
    """Convert `node` to a dtype that kernels read. 64-bit integers round, as in SciPy."""
    stand_ins = {dtypes.BOOL: UINT8, FLOAT16: FLOAT32, INT64: FLOAT64, UINT64: FLOAT64}
    node = stored_form(node)
    return build.cast(node, stand_ins.get(node.dtype, node.dtype))


def as_output(node: Node, dtype: DType) -> Node:
    """Convert a filter's result to `dtype` as SciPy does: truncate it, and then wrap it."""
    if node.dtype.kind == "f" and dtype.kind != "f" and dtype.itemsize < 8:
        node = build.cast(node, INT64 if dtype == dtypes.UINT32 else INT32)
    return build.cast(
        build.cast(node, UINT8) if dtype == dtypes.BOOL != node.dtype else node, dtype
    )
