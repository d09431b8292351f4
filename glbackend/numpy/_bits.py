"""The functions that take numbers apart into their bits or parts, and put them together."""

from typing import Any

import numpy as np

from glbackend.api import special
from glbackend.array.composites import with_pullback
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL, FLOAT16, FLOAT32, INT32, INTEGERS, UINT8
from glbackend.core.errors import UnsupportedError
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._arithmetic import clip, where
from glbackend.numpy._elementwise import copysign, isinf, nextafter, trunc
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._padding import pad
from glbackend.numpy._ranges import arange
from glbackend.numpy._shapes import moveaxis
from glbackend.numpy._ufunc import ufunc


def _frexp(x: ndarray) -> tuple[ndarray, ndarray]:
    """Split floats into fraction and exponent by integer arithmetic, exact for subnormals too."""
    limits, bits = np.finfo(x.dtype), x.view(f"u{x.itemsize}")
    sign, fraction = 1 << (limits.bits - 1), (1 << limits.nmant) - 1
    size = bits & (sign - 1)
    field = (size >> limits.nmant).astype(INT32)
    shift = where(field == 0, as_array(special.count_leading_zeros(size)) - limits.nexp, 0)
    halves = (bits & sign) | ((size << shift) & fraction) | (-limits.minexp << limits.nmant)
    exponent = where(field == 0, 1 - shift.astype(INT32), field) + limits.minexp
    is_special = (size == 0) | (field == (1 << limits.nexp) - 1)
    exponent = where(is_special, 0, exponent)
    return _as_scaled(where(is_special, x, halves.view(x.dtype)), x, -exponent), exponent


def _as_scaled(result: ndarray, x: ndarray, count: ndarray) -> ndarray:
    """Give `result`, which was made from bits, the derivative of `x * 2**count`."""

    def pullback(step: Any, g: Tensor) -> list[Any]:
        return [_ldexp(as_array(g), as_array(step.operands[1])), None]

    return with_pullback("ldexp", result, [x, count], pullback)


def _ldexp(x: ndarray, count: ndarray) -> ndarray:
    if x.dtype == FLOAT16:
        return _ldexp(x.astype(FLOAT32), count).astype(FLOAT16)
    limits, (result, exponent) = np.finfo(x.dtype), _frexp(x)
    reach = -2 * (limits.minexp + 1)
    total = clip(exponent + clip(count, -4 * reach, 4 * reach).astype(INT32), -reach, reach)
    for power in (total >> 1, total - (total >> 1)):  # only the second product can round
        bits = (power + (1 - limits.minexp)).astype(f"u{x.itemsize}") << limits.nmant
        result = result * bits.view(x.dtype)
    return _as_scaled(result, x, count)


def _modf(x: ndarray) -> tuple[ndarray, ndarray]:
    whole = trunc(x)
    return copysign(where(isinf(x), 0, x - whole), x), whole


def _spacing(x: ndarray) -> ndarray:
    outwards = as_array(np.inf, x.dtype)
    if x.dtype != FLOAT16:  # for which NumPy always looks upwards
        outwards = where(x < 0, -outwards, outwards)
    return where(isinf(x), np.nan, nextafter(x, outwards) - x)


bitwise_count: ufunc[ndarray] = ufunc(
    np.bitwise_count, lambda x: special.popcount(abs(x)).astype(UINT8)
)
frexp: ufunc[tuple[ndarray, ndarray]] = ufunc(np.frexp, _frexp)
ldexp: ufunc[ndarray] = ufunc(np.ldexp, _ldexp)
modf: ufunc[tuple[ndarray, ndarray]] = ufunc(np.modf, _modf)
spacing: ufunc[ndarray] = ufunc(np.spacing, _spacing)


def _bit_places(bitorder: str) -> ndarray:
    if bitorder not in ("big", "little"):
        raise ValueError(f'bitorder must be "big" or "little", not {bitorder!r}')
    return arange(8, dtype=UINT8) if bitorder == "little" else arange(7, -1, -1, dtype=UINT8)


def _lines(x: ndarray, axis: int | None) -> ndarray:
    return x.reshape(-1) if axis is None else moveaxis(x, axis, -1)


@implements(np.packbits)
def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Tensor:
    """Pack each eight elements along `axis` into a byte, with a 1 for each that is not zero."""
    x = as_array(a)
    if x.dtype not in INTEGERS and x.dtype != BOOL:
        raise UnsupportedError(f"packbits takes integers or bools, not {x.dtype}")
    bits = _lines(x != 0, axis).astype(UINT8)
    bits = pad(bits, {-1: (0, -bits.shape[-1] % 8)})
    groups = bits.reshape(*bits.shape[:-1], bits.shape[-1] // 8, 8)
    return moveaxis((groups << _bit_places(bitorder)).sum(-1, UINT8), -1, axis or 0)


@implements(np.unpackbits)
def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Tensor:
    """Unpack each byte into eight elements along `axis`, and keep all or `count` of them."""
    x = as_array(a)
    if x.dtype != UINT8:
        raise UnsupportedError(f"unpackbits takes uint8, not {x.dtype}")
    lines = _lines(x, axis)
    length = 8 * lines.shape[-1]
    if count is not None and -count > length:
        raise ValueError(f"count={count} drops more than the {length} bits")
    bits = ((lines[..., None] >> _bit_places(bitorder)) & 1).reshape(*lines.shape[:-1], length)
    bits = pad(bits, {-1: (0, max((count or 0) - length, 0))})[..., :count]
    return moveaxis(bits, -1, axis or 0)
