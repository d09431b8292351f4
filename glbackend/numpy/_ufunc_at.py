"""`ufunc.at`, which applies a function in place once for each time that an index is named."""

from typing import Any

import numpy as np

from glbackend.array import indexing
from glbackend.array.subscripts import parse
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, PYTHON_DEFAULTS, DType
from glbackend.core.errors import UnsupportedError, quietly
from glbackend.graph import bounds, build
from glbackend.graph.nodes import Constant, Node
from glbackend.numpy._arguments import as_array
from glbackend.numpy._ufunc import implements_method
from glbackend.ops import OPS
from glbackend.ops.arithmetic import NEGATIVE

# Those whose result does not depend on the order of the writes, by their op.
_OPS = {
    **{name: name for name in ("add", "multiply", "maximum", "minimum", "fmax", "fmin")},
    **{name: name for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
    "subtract": "add",
}
_OPS_OF_BOOLS = {
    **dict.fromkeys(("add", "maximum", "fmax", "bitwise_or", "logical_or"), "maximum"),
    **dict.fromkeys(("multiply", "minimum", "fmin", "bitwise_and", "logical_and"), "minimum"),
    **dict.fromkeys(("bitwise_xor", "logical_xor"), "bitwise_xor"),
}
_EXTREMES = ("maximum", "minimum", "fmax", "fmin")


@implements_method("at")
def _at(function: np.ufunc, a: Any, indices: Any, b: Any = None) -> None:
    if not isinstance(a, Tensor):
        raise UnsupportedError("the array to write to is not on the backend")
    if function.nout != 1 or function.signature or (b is None) != (function.nin == 1):
        raise UnsupportedError(f"{function.__name__}.at does not take these operands")
    subscript = parse(indices, a._strided)
    if not subscript.arrays:  # no element is named twice
        view = as_array(a._view(subscript.layout))
        view[...] = as_array(function(view, *[] if b is None else [as_array(b)]), a.dtype)
        return
    name = (_OPS_OF_BOOLS if a.dtype == BOOL else _OPS).get(function.__name__)
    if name is None or a.dtype not in OPS[name].dtypes:
        raise UnsupportedError(f"no shader applies {function.__name__} to an element repeatedly")
    value = _operand(b, a.dtype, name in _EXTREMES, negated=function is np.subtract)
    indexing.combine_at(a, subscript, OPS[name], value)


def _operand(b: Any, dtype: DType, compares: bool, negated: bool) -> Node:
    """Cast `b` to `dtype` once. Refuse if NumPy's cast after each step could give other values."""
    is_number = type(b) in PYTHON_DEFAULTS or issubclass(type(b), np.number | np.bool_)
    node = Constant(np.asarray(b).flat[0]) if is_number else as_array(b)._node
    if node.dtype.kind in "iu" and dtype.kind in "iu":
        (low, high), (least, greatest) = bounds.bounds_of(node), bounds.limits(dtype)
        is_served = not compares or (least <= low and high <= greatest)  # sums wrap alike
    else:
        is_served = np.can_cast(node.dtype, dtype, "same_kind")
    if not is_served:
        raise UnsupportedError(f"each step would be cast from {node.dtype} to {dtype}")
    if is_number:  # it stays a constant, whose sum is a count
        number = quietly().run(np.asarray(b).astype, dtype)
        return Constant(np.negative(number) if negated else number.flat[0])
    node = build.cast(node, dtype)
    return build.elementwise(NEGATIVE, [node]) if negated else node
