"""NumPy's elementwise functions that are not ufuncs, and its products."""

from typing import Any

import numpy as np

from glbackend.api import creation, elementwise, linear_algebra, searching, statistical
from glbackend.array.arguments import as_tensor, as_tensors
from glbackend.array.operands import as_wide_scalar, is_number, is_wide_scalar
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOATS
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_int
from glbackend.graph.reductions import float_dtype, working_dtype
from glbackend.numpy_calls.functions import implements

implements(np.tensordot)(lambda a, b, axes=2: linear_algebra.tensordot(a, b, axes=axes))
implements(np.outer)(lambda a, b: np.multiply.outer(*[x.ravel() for x in as_tensors([a, b])]))


@implements(np.where)
def where(condition: Any, x: Any, y: Any) -> Tensor:
    return searching.where(as_tensor(condition).astype(BOOL, copy=False), x, y)


@implements(np.clip)
def clip(a: Any, *bounds: Any, **named: Any) -> Tensor:
    if not bounds and named.keys() <= {"min", "max"}:
        bounds, named = (named.get("min"), named.get("max")), {}
    if len(bounds) != 2 or named:
        raise UnsupportedError("it takes two bounds and no more")
    return elementwise.clip(a, *bounds)


@implements(np.round, np.around)
def round(a: Any, decimals: int = 0) -> Tensor:
    x = as_tensor(a)
    if not as_int(decimals):
        return elementwise.round(x)
    if x.dtype not in FLOATS:
        raise UnsupportedError("only real floats are rounded to decimals")
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return elementwise.round(x * scale) / scale
    return elementwise.round(x / scale) * scale


@implements(np.nan_to_num)
def nan_to_num(x: Tensor, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    are_plain = all(isinstance(value, int | float | None) for value in (nan, posinf, neginf))
    if x.dtype not in FLOATS or not are_plain:
        raise UnsupportedError("only real floats are replaced, and by Python's numbers")
    largest = float(np.finfo(x.dtype).max)
    result = searching.where(elementwise.isnan(x), nan, x)
    result = searching.where(x == np.inf, largest if posinf is None else posinf, result)
    return searching.where(x == -np.inf, -largest if neginf is None else neginf, result)


@implements(np.real)
def real(val: Tensor) -> Tensor:
    return _read_only(elementwise.real(val)) if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: Tensor) -> Tensor:
    return _read_only(elementwise.imag(val) if val.dtype.kind == "c" else creation.zeros_like(val))


def _read_only(part: Tensor) -> Tensor:
    """In NumPy a write to a part reaches the complex array. Here it could not."""
    return part._view(part._strided, writable=False)


@implements(np.dot)
def dot(a: Any, b: Any) -> Tensor:
    if any(is_number(x) or is_wide_scalar(x) for x in (a, b)):
        return elementwise.multiply(as_wide_scalar(a), as_wide_scalar(b))
    a, b = as_tensors([a, b])
    if not (a.ndim and b.ndim):
        return elementwise.multiply(a, b)
    if b.ndim <= 2:
        return linear_algebra.matmul(a, b)
    return linear_algebra.tensordot(a, b, axes=([-1], [-2]))


@implements(np.linalg.norm)
def norm(x: Tensor, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The default norms, Euclid's and Frobenius's."""
    if np.size(axis) > 2:
        raise ValueError(f"a norm is over one axis or two, not {axis}")
    sizes = abs(x.astype(working_dtype(x.dtype), copy=False))
    root = elementwise.sqrt(statistical.sum(sizes * sizes, axis=axis, keepdims=keepdims))
    return root.astype(float_dtype(x.dtype)) if x.dtype in FLOATS else root
