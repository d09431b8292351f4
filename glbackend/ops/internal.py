"""Ops that only the library itself uses. They are not in `OPS`, so users cannot name them."""

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, FLOATS, INT32, UINT8, UNSIGNED, Array, DType
from glbackend.ops.comparison import always_bool
from glbackend.ops.record import NanRule, Op

_CUT_LOOP_MARK = 0x7FE9C3A5  # the NaN that shaders/lib/loops.glsl gives


def _is_cut_loop_mark(x: Array) -> Array:
    return np.asarray(x).view(np.uint32) == _CUT_LOOP_MARK


# Tells whether a driver cut short the loop that computed x.
IS_CUT_LOOP_MARK = Op(
    "is_cut_loop_mark", _is_cut_loop_mark, frozenset({FLOAT32}), nan=NanRule.OWN, result=always_bool
)


def _from_parts(real: Array, imag: Array) -> Array:
    z = np.empty(np.broadcast(real, imag).shape, _complex_dtype(real.dtype))
    z.real, z.imag = real, imag
    return z


def _complex_dtype(part: DType) -> DType:
    return np.dtype(f"c{2 * part.itemsize}")


# Makes the complex number x1 + i·x2.
FROM_PARTS = Op(
    "from_parts",
    _from_parts,
    frozenset({FLOAT32, FLOAT64}),
    arity=2,
    nan=NanRule.OWN,
    result=_complex_dtype,
    derivative=(lambda f, g, y, x1, x2: f.real(g), lambda f, g, y, x1, x2: -f.imag(g)),
)


def _unsigned_dtype(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def _float_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize}")


# These two reinterpret a float's bits as an unsigned integer, and back.
TO_BITS = Op(
    "to_bits",
    lambda x: np.asarray(x).view(_unsigned_dtype(x.dtype)),
    FLOATS,
    nan=NanRule.OWN,
    result=_unsigned_dtype,
)
FROM_BITS = Op(
    "from_bits",
    lambda x: np.asarray(x).view(_float_dtype(x.dtype)),
    UNSIGNED - {UINT8},
    nan=NanRule.OWN,
    result=_float_dtype,
)

# Marks indices that come in runs of four, each starting at a multiple of four. A gather at them
# fetches once per texel. The result must not be read through a view.
WHOLE_TEXELS = Op("whole_texels", np.positive, frozenset({INT32}), nan=NanRule.OWN)
