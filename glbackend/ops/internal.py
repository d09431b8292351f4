"""Ops that only the library itself uses. They are not in `OPS`, so users cannot name them."""

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, FLOATS, INT32, UINT8, UNSIGNED, Array, DType
from glbackend.ops.comparison import always_bool
from glbackend.ops.record import NanRule, Op

_CUT_LOOP_MARK = 0x7FE9C3A5  # the NaN that shaders/lib/loops.glsl gives


def _is_cut_loop_mark(x: Array) -> Array:
    return np.asarray(x).view(np.uint32) == _CUT_LOOP_MARK


IS_CUT_LOOP_MARK = Op(
    "is_cut_loop_mark",
    "whether a driver cut short the loop that gave x",
    _is_cut_loop_mark,
    frozenset({FLOAT32}),
    nan=NanRule.OWN,
    result=always_bool,
)


def _from_parts(real: Array, imag: Array) -> Array:
    z = np.empty(np.broadcast(real, imag).shape, _complex_dtype(real.dtype))
    z.real, z.imag = real, imag
    return z


def _complex_dtype(part: DType) -> DType:
    return np.dtype(f"c{2 * part.itemsize}")


FROM_PARTS = Op(
    "from_parts",
    "the complex number x1 + i·x2",
    _from_parts,
    frozenset({FLOAT32, FLOAT64}),
    arity=2,
    nan=NanRule.OWN,
    result=_complex_dtype,
    derivative=(
        lambda f, g, y, x1, x2: f.real(g),
        lambda f, g, y, x1, x2: -f.imag(g),
    ),
)


def _unsigned_dtype(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def _float_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize}")


TO_BITS = Op(
    "to_bits",
    "the bits of a float, as an unsigned integer",
    lambda x: np.asarray(x).view(_unsigned_dtype(x.dtype)),
    FLOATS,
    nan=NanRule.OWN,
    result=_unsigned_dtype,
)
FROM_BITS = Op(
    "from_bits",
    "the float whose bits are those of an unsigned integer",
    lambda x: np.asarray(x).view(_float_dtype(x.dtype)),
    UNSIGNED - {UINT8},
    nan=NanRule.OWN,
    result=_float_dtype,
)

# A gather at these indices fetches once for a texel. It must not be read through a view.
WHOLE_TEXELS = Op(
    "whole_texels",
    "indices that count up in fours, each from a multiple of four",
    np.positive,
    frozenset({INT32}),
    nan=NanRule.OWN,
)
