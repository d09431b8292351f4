"""Norms of vectors and matrices. No step overflows or underflows unless the result does."""

from functools import partial
from math import inf, isnan
from numbers import Real
from typing import Any, Literal

import numpy as np

from glbackend.api import elementwise, statistical
from glbackend.api.manipulation import expand_dims, squeeze
from glbackend.api.searching import count_nonzero, where
from glbackend.array.arguments import as_tensor
from glbackend.array.composites import with_pullback
from glbackend.array.products import in_dtype
from glbackend.array.reductions import Axes, chosen_axes
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import float_dtype
from glbackend.graph.reductions import working_dtype
from glbackend.linalg.calls import as_factorizable, in_precision
from glbackend.linalg.factorizations import svdvals
from glbackend.linalg.matrices import as_matrices
from glbackend.ops.arithmetic import real_dtype

_MATRIX_AXES = (-2, -1)
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, inf, -inf)


def vector_norm(
    x: Tensor, /, *, axis: Axes = None, keepdims: bool = False, ord: int | float = 2
) -> Tensor:
    """Compute the norm of the vectors along `axis`, or of all the elements as one vector.

    Args:
        x: A tensor of any shape.
        axis: One axis, several, or None for all.
        keepdims: Keep those axes, at length 1.
        ord: The p of (sum |x|^p)^(1/p). inf gives the greatest magnitude, -inf the least, and 0
            the number of elements that are not zero.

    Raises:
        ValueError: If `ord` is not a number.
    """
    if not isinstance(ord, Real) or isnan(ord):
        raise ValueError(f"the order of a vector norm is a number, not {ord!r}")
    x = as_tensor(x)
    axes = chosen_axes(axis, x.ndim)
    x.device._engine.fallbacks.report_dtype("vector_norm", x.dtype)
    return _finished(_norm(x, axes, float(ord)), x, axes, keepdims)


def matrix_norm(
    x: Tensor, /, *, keepdims: bool = False, ord: int | float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """Compute a norm of each matrix, by default the root of the sum of its squares.

    Args:
        x: Matrices, in the last two axes.
        keepdims: Keep those axes, at length 1.
        ord: "fro" is the default. 1 is the greatest sum of magnitudes in a column and inf in a row,
            and -1 and -inf are the least. 2, -2 and "nuc" are the greatest, the least and the sum
            of the singular values.

    Raises:
        ValueError: For any other `ord`.
    """
    x, order = as_matrices("matrix_norm", x), "fro" if ord is None else ord
    if order not in _MATRIX_ORDERS:
        raise ValueError(f"the order of a matrix norm is one of {_MATRIX_ORDERS}, not {ord!r}")
    if order in ("nuc", 2, -2):
        (x,), precision = as_factorizable("matrix_norm", x)
        norm = in_precision(_spectral(svdvals(x), order), precision)
        return expand_dims(norm, _MATRIX_AXES) if keepdims else norm
    x.device._engine.fallbacks.report_dtype("matrix_norm", x.dtype)
    if isinstance(order, str):
        norm = _norm(x, _MATRIX_AXES, 2)
    else:
        summed, compared = (-2, -1) if abs(order) == 1 else (-1, -2)
        norm = _norm(_norm(x, (summed,), 1), (compared,), order * inf)
    return _finished(norm, x, _MATRIX_AXES, keepdims)


def _spectral(values: Tensor, order: float | str) -> Tensor:
    """Reduce descending singular values to the norm of that order."""
    if order == -2:
        return statistical.min(values, axis=-1)
    return statistical.sum(values if order == "nuc" else values[..., :1], axis=-1)


def _finished(norm: Tensor, x: Tensor, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    norm = in_dtype(norm, real_dtype(float_dtype(x._kind)))
    return norm if keepdims else squeeze(norm, axes)


def _norm(x: Tensor, axes: tuple[int, ...], order: float) -> Tensor:
    """Compute the norm in at least 32 bits, with a gradient of its own. `axes` stay at length 1."""
    norm = _value(x, axes, order)
    if abs(order) in (0, inf) or order == 1:
        return norm
    return with_pullback("norm", norm, [x], partial(_norm_pullback, order))


def _norm_pullback(order: float, step: Any, g: Tensor) -> list[Tensor]:
    """Keep the scaling out of the gradient, which is also 0 where the norm is."""
    (x,), (y,) = step.operands, step.results
    if order == 2:
        return [where(y == 0, 0, g * (x.conj() / y))]
    slope = elementwise.sign(x).conj() * (abs(x) / y) ** (order - 1)
    return [where((y == 0) | (x == 0), 0, g * slope)]


def _value(x: Tensor, axes: tuple[int, ...], order: float) -> Tensor:
    """Compute the norm, from magnitudes that are scaled by the dominant one."""

    def total(terms: Tensor) -> Tensor:
        return statistical.sum(terms, axis=axes, keepdims=True)

    if order == 0:
        return count_nonzero(x, axis=axes, keepdims=True)
    if order == 1 or (x.size == 0 and order > 0):
        return total(_magnitudes(x))
    if abs(order) <= 1 or (x.size == 0 and order != -inf):
        return total(_magnitudes(x) ** order) ** (1 / order)
    extreme = statistical.max if order > 0 else statistical.min
    dominant = extreme(_magnitudes(x), axis=axes, keepdims=True)
    if abs(order) == inf:
        return dominant
    if order == 2:
        scale = _exact_scale(dominant)
        return elementwise.sqrt(total(elementwise.square(_magnitudes(x) * scale))) / scale
    unit = where((dominant > 0) & (dominant < inf), dominant, 1)
    return total((_magnitudes(x) / unit) ** order) ** (1 / order) * unit


def _magnitudes(x: Tensor) -> Tensor:
    """Take absolute values. Each reader calls this anew, so they fuse and are never stored."""
    return elementwise.abs(in_dtype(x, working_dtype(x._kind)))


def _exact_scale(largest: Tensor) -> Tensor:
    """Find a power of two that scales `largest` so that 2^31 squares can be summed; usually 1."""
    limit = 2.0 ** (np.finfo(largest.dtype).maxexp * 5 // 16)
    one = largest.device.asarray(1, largest.dtype)
    return where(largest > limit, limit**-2, where(largest < 1 / limit, limit**2, one))
