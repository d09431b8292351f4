"""Makes nodes. A bad shape, dtype or argument raises here, at the call that passed it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glbackend.core import dtypes
from glbackend.core.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT32,
    INT64,
    LONG_INTEGERS,
    DType,
    Kind,
    Scalar,
)
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.core.layout import Layout, Shape, broadcast_shapes, contiguous
from glbackend.graph import bounds
from glbackend.graph.nodes import (
    Apply,
    Call,
    Constant,
    Gather,
    Iota,
    Node,
    Reshape,
    View,
    owner,
    stored_form,
)
from glbackend.graph.scalars import LateNumber, TracedScalar, recipe_of
from glbackend.kernels.kernel import Operation
from glbackend.kernels.ramp import Ramp
from glbackend.ops.arithmetic import SQUARE
from glbackend.ops.casts import ASTYPE
from glbackend.ops.record import NanRule, Op, Param

_NO_PARAMS: Mapping[str, Any] = {}
# A slice of a ramp with more elements than this is computed alone, and the whole is never made.
_LONG_RAMP = 1 << 16


Number: TypeAlias = Scalar | LateNumber  # its dtype is decided by the tensors that it meets


def converted(value: Any, dtype: DType) -> np.generic:
    """Convert a number to `dtype`. An integer that does not fit raises; a float becomes inf."""
    return quietly().run(dtype.type, value)


def constant(value: Number | np.generic, dtype: DType, shape: Shape = ()) -> Node:
    """Make a constant node. The value is converted to `dtype` as `converted` does it."""
    if isinstance(value, LateNumber):
        return broadcast(value.node(dtype, partial(converted, dtype=dtype)), shape)
    return Constant(converted(value, dtype), shape)


def number_type(value: Number) -> type:
    """Return the Python type (bool, int, float or complex) as which a number promotes."""
    if not isinstance(value, LateNumber):
        return type(value)
    example = value.example
    return type(example.item() if isinstance(example, np.generic) else example)


_shared_constant = lru_cache(maxsize=256, typed=True)(constant)


def reshape(node: Node, shape: Shape) -> Node:
    """Give `node` another shape with the same number of elements."""
    if node.widens and node.inputs:
        return widened(reshape(node.inputs[0], shape), node.dtype)
    source = owner(node)
    if shape == source.shape:
        return source
    if isinstance(source, Constant):
        return Constant(source.value, shape)
    return Reshape(shape, source.dtype, (source,))


def view(node: Node, layout: Layout) -> Node:
    """Make a strided view of `node`'s flat elements."""
    if isinstance(node, Constant):
        return Constant(node.value, layout.shape)
    if layout.is_whole(node.size):
        return reshape(node, layout.shape)
    if node.widens and node.inputs:
        return widened(view(node.inputs[0], layout), node.dtype)
    source = owner(node)
    if type(source) is Call and type(source.operation) is Ramp and _is_long_ramp(source, layout):
        index = view(Iota(source.shape), layout)
        return Call(source.operation, layout.shape, source.dtype, (index,))
    return View(source, layout)


def _is_long_ramp(ramp: Call, layout: Layout) -> bool:
    """Tell whether to compute only the part `layout` of a whole ramp that is still pending."""
    is_whole = [type(index) for index in ramp.inputs] == [Iota]
    return is_whole and ramp.size > _LONG_RAMP and 0 < layout.size < ramp.size


def broadcast(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else view(node, contiguous(node.shape).broadcast_to(shape))


def cast(node: Node, dtype: DType) -> Node:
    """Convert `node` to `dtype`.

    If the result is a widened node, each call makes a new one. It then has one reader, fuses into
    it, and is never stored.
    """
    source = stored_form(node)
    if source.dtype == dtype:
        return source
    is_widened = dtype in LONG_INTEGERS and source.dtype.kind in "biu"
    if is_widened and bounds.is_small(bounds.bounds_of(source), dtype):
        return widened(cast(source, INT32), dtype)
    return elementwise(ASTYPE, [source], {"dtype": dtype})


def widened(node: Node, dtype: DType) -> Node:
    """Present an int32 node as one of the 64-bit `dtype`. Only the int32 node is ever stored."""
    if node.dtype == dtype:
        return node
    wide = Apply(ASTYPE, node.shape, dtype, (node,))
    wide.widens, wide.bounds = True, bounds.bounds_of(node)
    return wide


def stored_forms(nodes: Sequence[Node]) -> Sequence[Node]:
    """Replace 64-bit integer nodes by int32 ones, if all are widened or are small constants."""
    if nodes[0].dtype not in LONG_INTEGERS:
        return nodes
    narrow = [stored_form(node) for node in nodes]
    for at, node in enumerate(narrow):
        if node.dtype == INT32:
            continue
        if not (type(node) is Constant and bounds.holds(INT32, bounds.bounds_of(node))):
            return nodes
        narrow[at] = Constant(np.int32(node.value), node.shape)  # type: ignore[arg-type]
    return narrow


def picked(operation: Operation, shape: Shape, sources: Sequence[Node], *indices: Node) -> Node:
    """Make the call of an operation that only copies elements of `sources`, such as a concat.

    The result inherits their bounds, and is computed in int32 if they are all stored so.
    """
    dtype, stored = sources[0].dtype, stored_forms(sources)
    call = Call(operation, shape, stored[0].dtype, (*stored, *indices))
    if dtype.kind in "iu":
        call.bounds = bounds.union(*map(bounds.bounds_of, stored))
    return widened(call, dtype)


def gather(source: Node, index: Node) -> Node:
    """Read `source`'s flat elements at `index`, which the caller knows to be in range."""
    return widened(Gather(owner(stored_form(source)), index), source.dtype)


def elementwise(
    op: Op,
    inputs: Sequence[Node | Number],
    params: Mapping[str, Any] = _NO_PARAMS,
    found: "Signature | None" = None,
) -> Node:
    """Apply `op` to nodes and Python scalars, which are broadcast and cast to one dtype.

    That dtype comes from `found`, or by default from promoting the inputs.
    """
    shape: Shape = ()
    for value in inputs:
        if isinstance(value, Node) and value.shape != shape:
            shape = broadcast_shapes(shape, value.shape) if shape else value.shape
    if found is None:
        found = signature(op, *[x.dtype if isinstance(x, Node) else number_type(x) for x in inputs])
    dtype, result = found.dtype, found.result
    if op.name == "pow" and dtype.kind in "iu" and type(inputs[1]) is TracedScalar:
        inputs = [inputs[0], _natural(inputs[1])]
    if op.name == "pow" and not isinstance(inputs[1], Node | LateNumber):
        if dtype.kind in "iu" and inputs[1].real < 0:
            raise ValueError("an integer to a negative power is no integer; use a float dtype")
        if inputs[1] == 2:  # the same bits, for a fiftieth of the work
            op, inputs = SQUARE, inputs[:1]
    operands: list[Node] = []
    for position, value in enumerate(inputs):
        wanted = BOOL if position < op.conditions else dtype
        if isinstance(value, Node):
            if value.dtype is not wanted or value.widens:
                value = cast(value, wanted)
            operands.append(value if value.shape == shape else broadcast(value, shape))
            continue
        try:
            # 0.0 equals -0.0, so a cache cannot tell them apart.
            is_shared = type(value) in (int, float) and value
            number = (_shared_constant if is_shared else constant)(value, wanted)
            operands.append(number if type(number) is Constant else broadcast(number, shape))
        except OverflowError:
            if not (compares(op) and dtype.kind in "iu" and isinstance(inputs[1 - position], Node)):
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
    return _narrowest(node) if dtype in LONG_INTEGERS and not params else node


def _natural(exponent: TracedScalar) -> Node | Scalar:
    """Make sure that a traced integer exponent can be tested for being negative.

    A loop's number that is known not to be negative becomes a node. Any other is pinned.
    """
    node = constant(exponent, INT64) if recipe_of(exponent) else None
    return node if node is not None and bounds.bounds_of(node)[0] >= 0 else exponent.pinned()


def _narrowest(node: Apply) -> Node:
    """Compute an op on 64-bit integers in int32, or at least store it so, if its values allow."""
    op, dtype = node.op, node.dtype
    if dtype != BOOL and not (node.bounds and bounds.holds(INT32, node.bounds)):
        return node
    operands = stored_forms(node.inputs[op.conditions :])
    if operands[0].dtype != INT32:
        return node if dtype == BOOL else widened(cast(node, INT32), dtype)
    inputs = (*node.inputs[: op.conditions], *operands)
    narrow = Apply(op, node.shape, BOOL if dtype == BOOL else INT32, inputs)
    narrow.bounds = node.bounds
    return widened(narrow, dtype)


class Signature(NamedTuple):
    """The dtypes in which an op computes and answers, for given kinds of operand."""

    dtype: DType  # that it computes in
    result: DType
    exact: DType  # that NumPy would compute in, if that is wider
    weak: bool  # the result holds default integers


# Typed, because a dtype equals the Python type that NumPy would make it from.
@lru_cache(maxsize=4096, typed=True)
def signature(op: Op, *kinds: Kind) -> Signature:
    """Promote `kinds` for `op`, and raise UnsupportedError if it does not take the result."""
    if len(kinds) != op.arity:
        raise UnsupportedError(f"{op.name} takes {op.arity} input(s), not {len(kinds)}")
    kinds = kinds[op.conditions :]
    dtype, exact = dtypes.promote(*kinds), dtypes.numpy_result(*kinds)
    stays_weak = dtypes.stays_weak(*kinds)
    if dtype not in INEXACT and op.dtypes <= INEXACT and FLOAT32 in op.dtypes:
        dtype, exact = dtypes.promote(*kinds, float), FLOAT64
    elif dtype == INT64 and stays_weak and op.dtypes & {INT32, INT64} == {INT32}:
        dtype = INT32
    elif dtype in INEXACT and compares(op) and dtypes.are_integers(*kinds):
        dtype = FLOAT32  # uint64 meets a signed integer, and only their difference is rounded
    if dtype not in op.dtypes:
        raise UnsupportedError(f"{op.name} takes {_listed(op.dtypes)}, not {dtype}")
    result = op.result(dtype) if op.result else dtype
    return Signature(dtype, result, exact, stays_weak and result in LONG_INTEGERS)


def compares(op: Op) -> bool:
    """Tell whether `op` is a comparison of two operands."""
    return op.nan in (NanRule.FALSE, NanRule.TRUE) and op.arity == 2


def _listed(choices: frozenset[DType]) -> str:
    return ", ".join(d.name for d in sorted(choices, key=lambda d: (d.kind, d.itemsize)))


def _check_param_names(op: Op, params: Mapping[str, Any]) -> None:
    known = [param.name for param in op.params] + (["dtype"] if op.takes_dtype else [])
    for name in params:
        if name not in known:
            raise UnsupportedError(f"{op.name} has no parameter {name!r}; it has {known or 'none'}")


def parameter(function: str, param: Param, value: Any, dtype: DType) -> Node:
    """Make the constant node for a parameter of `function`, which computes in `dtype`."""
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
    """Check the `dtype` parameter of an op that takes one, and return it."""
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
