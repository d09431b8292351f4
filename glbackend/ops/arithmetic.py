"""Addition, multiplication, sign changes and selection."""

import numpy as np

from glbackend.core.dtypes import ALL, COMPLEXES, NUMBERS, Array, DType
from glbackend.ops.record import NanRule, Op, define, unchanged

_MANY = 4096  # elements; below this, the extra calls in `_where` cost more than they save
_RARE = 64  # a masked copy is fast if it takes under 1/64 of the elements, so branches predict well


def _complex_multiply(x1: Array, x2: Array) -> Array:
    """Multiply as the shader does. Where a product overflows, NumPy's part may have either sign."""
    try:
        with np.errstate(over="raise"):
            return np.multiply(x1, x2)
    except FloatingPointError:
        result = np.asarray(np.multiply(x1, x2))
    scale = 2.0 ** (np.finfo(result.dtype).maxexp // 2 + 1)
    a, b, c, d = (part / scale for x in (x1, x2) for part in (x.real, x.imag))
    for part, small in (result.real, a * c - b * d), (result.imag, a * d + b * c):
        np.copyto(part, small * scale * scale, where=np.isfinite(small) & ~np.isfinite(part))
    return result


def real_dtype(dtype: DType) -> DType:
    """Return the dtype of a complex number's parts. Any other dtype is returned unchanged."""
    return np.finfo(dtype).dtype if dtype in COMPLEXES else dtype


def _where(condition: Array, x1: Array, x2: Array, out: Array | None = None) -> Array:
    """Select as `np.where` does, but faster for large arrays that have an `out`."""
    if out is None:
        return np.where(condition, x1, x2)
    if condition.size < _MANY or condition.shape != out.shape or out.itemsize > 8:
        out[...] = np.where(condition, x1, x2)
        return out
    count = np.count_nonzero(condition)
    is_usual = 2 * count > condition.size
    usual, rare = (x1, x2) if is_usual else (x2, x1)
    is_lopsided = _RARE * min(count, condition.size - count) < condition.size
    if is_lopsided and not (np.may_share_memory(out, rare) or np.may_share_memory(out, condition)):
        np.copyto(out, usual)
        if 0 < count < condition.size:
            np.copyto(out, rare, where=~condition if is_usual else condition)
        return out
    # NumPy branches on each element, which is slow unless it guesses right. Masks never branch.
    bits = f"i{out.itemsize}"
    mask = np.negative(condition, dtype=np.int8).astype(bits, copy=False)
    mask &= x1.view(bits) ^ x2.view(bits)
    np.bitwise_xor(mask, x2.view(bits), out=out.view(bits))
    return out


def branchless_where(condition: Array, x1: Array | int, x2: Array | int) -> Array:
    """Compute `np.where` several times faster, for a condition that no branch predictor follows."""
    if condition.size < _MANY:
        return np.where(condition, x1, x2)
    out = np.empty(np.broadcast(condition, x1, x2).shape, np.result_type(x1, x2))
    return _where(condition, np.asarray(x1, out.dtype), np.asarray(x2, out.dtype), out)


ADD = define(
    Op("add", np.add, ALL, arity=2, nan=NanRule.ARITHMETIC, derivative=(unchanged, unchanged))
)
SUBTRACT = define(
    Op(
        "subtract",
        np.subtract,
        NUMBERS,
        arity=2,
        nan=NanRule.ARITHMETIC,
        derivative=(unchanged, lambda f, g, *_: -g),
    )
)
MULTIPLY = define(
    Op(
        "multiply",
        np.multiply,
        ALL,
        arity=2,
        nan=NanRule.ARITHMETIC,
        complex_cpu=_complex_multiply,
        derivative=(lambda f, g, y, x1, x2: g * x2, lambda f, g, y, x1, x2: g * x1),
    )
)
SQUARE = define(
    Op(
        "square",
        np.square,
        NUMBERS,
        nan=NanRule.ARITHMETIC,
        complex_cpu=lambda x: _complex_multiply(x, x),
        derivative=(lambda f, g, y, x: g * (2 * x),),
    )
)
POSITIVE = define(
    Op("positive", np.positive, NUMBERS, nan=NanRule.ARITHMETIC, derivative=(unchanged,))
)
NEGATIVE = define(
    Op(
        "negative",
        np.negative,
        NUMBERS,
        nan=NanRule.ARITHMETIC,
        derivative=(lambda f, g, y, x: -g,),
    )
)
ABS = define(
    Op(
        "abs",
        np.abs,
        ALL,
        nan=NanRule.ARITHMETIC,
        result=real_dtype,
        derivative=(lambda f, g, y, x: g * f.conj(f.sign(x)),),
    )
)
WHERE = define(
    Op(
        "where",
        _where,
        ALL,
        3,
        nan=NanRule.OWN,
        conditions=1,
        takes_out=True,
        derivative=(
            None,
            lambda f, g, y, condition, *_: f.where(condition, g, 0),
            lambda f, g, y, condition, *_: f.where(condition, 0, g),
        ),
    )
)
