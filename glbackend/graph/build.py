"""Makes nodes. A bad shape, dtype or argument raises here, at the call that passed it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial, reduce
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from glbackend.core import dtypes
from glbackend.core.dtypes import BOOL, FLOAT32, FLOAT64, DType, Scalar
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.core.layout import Layout, Shape, broadcast_shapes, contiguous
from glbackend.graph import bounds
from glbackend.graph.nodes import Apply, Call, Constant, Gather, Iota, Node, Reshape, View, owner
from glbackend.graph.scalars import LateNumber, TracedScalar
from glbackend.kernels.ramp import Ramp
from glbackend.ops.arithmetic import SQUARE
from glbackend.ops.casts import ASTYPE
from glbackend.ops.record import NanRule, Op, Param

_NO_PARAMS: Mapping[str, Any] = {}
_LONG_RAMP = 1 << 16  # elements


Number: TypeAlias = Scalar | LateNumber  # its dtype is decided by the tensors that it meets


def converted(value: Any, dtype: DType) -> np.generic:
    """`value` in `dtype`. An integer that it cannot hold is an OverflowError; a float is inf."""
    return quietly().run(dtype.type, value)


def constant(value: Number | np.generic, dtype: DType, shape: Shape = ()) -> Node:
    """`value`, `converted`, in every element."""
    if isinstance(value, LateNumber):
        return broadcast(value.node(dtype, partial(converted, dtype=dtype)), shape)
    return Constant(converted(value, dtype), shape)


def number_type(value: Number) -> type:
    """Which of Python's types of number `value` promotes as."""
    if not isinstance(value, LateNumber):
        return type(value)
    example = value.example
    return type(example.item() if isinstance(example, np.generic) else example)


_shared_constant = lru_cache(maxsize=256, typed=True)(constant)


def reshape(node: Node, shape: Shape) -> Node:
    """`node`'s elements in `shape`, which has as many."""
    source = owner(node)
    if shape == source.shape:
        return source
    if isinstance(source, Constant):
        return Constant(source.value, shape)
    return Reshape(shape, source.dtype, (source,))


def view(node: Node, layout: Layout) -> Node:
    """The view `layout` of `node`'s flat elements."""
    if isinstance(node, Constant):
        return Constant(node.value, layout.shape)
    if layout.is_whole(node.size):
        return reshape(node, layout.shape)
    source = owner(node)
    if type(source) is Call and type(source.operation) is Ramp and _is_long_ramp(source, layout):
        index = view(Iota(source.shape), layout)
        return Call(source.operation, layout.shape, source.dtype, (index,))
    return View(source, layout)


def _is_long_ramp(ramp: Call, layout: Layout) -> bool:
    """Whether it is a whole ramp, still pending, of which only the part `layout` should be made."""
    is_whole = [type(index) for index in ramp.inputs] == [Iota]
    return is_whole and ramp.size > _LONG_RAMP and 0 < layout.size < ramp.size


def broadcast(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else view(node, contiguous(node.shape).broadcast_to(shape))


def cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else elementwise(ASTYPE, [node], {"dtype": dtype})


def widened(node: Node, dtype: DType) -> Node:
    """Show the int32 `node` as 64-bit integers, which hold its values. It is stored as it is."""
    if node.dtype == dtype:
        return node
    wide = Apply(ASTYPE, node.shape, dtype, (node,))
    wide.widens = True
    return wide


def gather(source: Node, index: Node) -> Node:
    """`source`'s flat elements at `index`, which the caller knows to be in range."""
    return Gather(owner(source), index)


def elementwise(
    op: Op, inputs: Sequence[Node | Number], params: Mapping[str, Any] = _NO_PARAMS
) -> Node:
    """`op` on nodes and Python scalars, promoted and broadcast."""
    kinds: list[Any] = []
    shape: Shape = ()
    for value in inputs:
        if not isinstance(value, Node):
            kinds.append(number_type(value))
            continue
        kinds.append(value.dtype)
        if value.shape != shape:
            shape = broadcast_shapes(shape, value.shape) if shape else value.shape
    dtype, result = signature(op, *kinds)
    if op.name == "pow" and dtype.kind in "iu" and type(inputs[1]) is TracedScalar:
        inputs = [inputs[0], inputs[1].pinned()]  # which must not be negative
    if op.name == "pow" and not isinstance(inputs[1], Node | LateNumber):
        if dtype.kind in "iu" and inputs[1].real < 0:
            raise ValueError("an integer to a negative power is no integer; use a float dtype")
        if inputs[1] == 2:  # the same bits, for a fiftieth of the work
            op, inputs = SQUARE, inputs[:1]
    operands: list[Node] = []
    for position, value in enumerate(inputs):
        wanted = BOOL if position < op.conditions else dtype
        if isinstance(value, Node):
            if value.dtype is not wanted:
                value = cast(value, wanted)
            operands.append(value if value.shape == shape else broadcast(value, shape))
            continue
        try:
            # 0.0 equals -0.0, so a cache cannot tell them apart.
            is_shared = type(value) in (int, float) and value
            number = (_shared_constant if is_shared else constant)(value, wanted)
            operands.append(number if type(number) is Constant else broadcast(number, shape))
        except OverflowError:
            compares = op.nan in (NanRule.FALSE, NanRule.TRUE) and op.arity == 2
            if not (compares and dtype.kind in "iu" and isinstance(inputs[1 - position], Node)):
                raise
            # A number beyond the dtype's range compares alike with every element.
            sides = [int(np.sign(side)) if isinstance(side, int) else 0 for side in inputs]
            return constant(bool(op.cpu(*sides)), BOOL, shape)
    if op.params or op.takes_dtype or params:
        _check_param_names(op, params)
        operands += [parameter(op.name, x, params.get(x.name, x.default), dtype) for x in op.params]
        if op.takes_dtype:
            result = _chosen_result(op, dtype, params)
    node = Apply(op, shape, result, tuple(operands))
    if result.kind in "iu":
        node.bounds = bounds.infer(node)
    return node


def common_dtype(kinds: Sequence[DType | type]) -> DType:
    """The dtype in which tensors (given by dtype) and Python scalars (given by type) meet."""
    scalars = [kind for kind in kinds if isinstance(kind, type)]
    tensors = [kind for kind in kinds if not isinstance(kind, type)]
    # Floats first, so that the order of the operands cannot change the answer.
    tensors.sort(key=lambda dtype: dtype not in dtypes.INEXACT)
    dtype = reduce(dtypes.promote, tensors or [BOOL])
    if dtype == dtypes.INT64 and dtype not in tensors and {float, complex} & {*scalars}:
        dtype = dtypes.INT32  # uint32 beside a signed integer is still no 64-bit data
    return reduce(dtypes.promote_with_scalar, scalars, dtype)


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=4096, typed=True)
def signature(op: Op, *kinds: DType | type) -> tuple[DType, DType]:
    """The dtype that `op` computes in, and the dtype of its result."""
    if len(kinds) != op.arity:
        raise UnsupportedError(f"{op.name} takes {op.arity} input(s), not {len(kinds)}")
    dtype = common_dtype(kinds[op.conditions :])
    if dtype.kind in "biu" and op.dtypes <= dtypes.INEXACT and FLOAT32 in op.dtypes:
        dtype = FLOAT32
        if any(not isinstance(kind, type) and kind in dtypes.LONG_DTYPES for kind in kinds):
            dtype = FLOAT64
    if dtype not in op.dtypes:
        raise UnsupportedError(f"{op.name} takes {_listed(op.dtypes)}, not {dtype}")
    return dtype, op.result(dtype) if op.result else dtype


def _listed(choices: frozenset[DType]) -> str:
    return ", ".join(d.name for d in sorted(choices, key=lambda d: (d.kind, d.itemsize)))


def _check_param_names(op: Op, params: Mapping[str, Any]) -> None:
    known = [param.name for param in op.params] + (["dtype"] if op.takes_dtype else [])
    for name in params:
        if name not in known:
            raise UnsupportedError(f"{op.name} has no parameter {name!r}; it has {known or 'none'}")


def parameter(function: str, param: Param, value: Any, dtype: DType) -> Node:
    """The node for a parameter of `function`, which computes in `dtype`."""
    if value is None:
        raise UnsupportedError(f"{function} needs the parameter {param.name!r}")
    stored = (FLOAT64 if dtype == FLOAT64 else FLOAT32) if param.dtype is None else param.dtype
    encode = partial(_encoded, function, param, stored)
    return value.node(stored, encode) if isinstance(value, LateNumber) else Constant(encode(value))


def _encoded(function: str, param: Param, dtype: DType, value: Any) -> np.generic:
    if param.encode:
        value = param.encode(value)
    if not isinstance(value, Real | np.bool_):
        raise UnsupportedError(
            f"{function}: {param.name} must be a number, not {type(value).__name__}"
        )
    return converted(value, dtype)


def _chosen_result(op: Op, dtype: DType, params: Mapping[str, Any]) -> DType:
    if params.get("dtype") is None:
        raise UnsupportedError(f"{op.name} needs the parameter 'dtype'")
    result = dtypes.as_dtype(params["dtype"], dtype)
    if result not in op.takes_dtype:
        raise UnsupportedError(f"{op.name} gives {_listed(op.takes_dtype)}, not {result}")
    if dtype.kind == "c" and result.kind not in "cb":
        raise UnsupportedError(
            f"{dtype} to {result} would drop the imaginary part; use real or abs"
        )
    return result
