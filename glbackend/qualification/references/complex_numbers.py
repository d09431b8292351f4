"""References for the complex ops, where those for real numbers do not serve."""

import cmath

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.qualification.references.exact import Reference, per_element


def _joined(real: Array, imag: Array) -> Array:
    return np.stack([real, imag], axis=-1).view(np.complex128)[..., 0]


def _scaled(z: Array, exponent: Array) -> Array:
    return _joined(np.ldexp(z.real, exponent), np.ldexp(z.imag, exponent))


def _normalized(z: Array) -> tuple[Array, Array]:
    """Scale `z` by a power of two to near 1, and return it with the exponent taken out."""
    _, exponent = np.frexp(np.maximum(np.abs(z.real), np.abs(z.imag)))
    return _scaled(z, -exponent), exponent


def _divide(a: Array, b: Array) -> Array:
    (top, up), (bottom, down) = _normalized(a), _normalized(b)
    return _scaled(top / bottom, up - down)


def _sign(z: Array) -> Array:
    return np.where(np.isnan(z), complex(np.nan, np.nan), np.sign(_normalized(z)[0]))


def _expm1(z: Array) -> Array:
    x, y = z.real, z.imag
    near = _joined(np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2 + 0, np.exp(x) * np.sin(y))
    return np.where(np.abs(x) < 1, near, np.exp(z) - 1)


def _log1p(z: Array) -> Array:
    x, y = z.real, z.imag
    far = np.log(_joined(1 + x, y))
    return np.where(np.abs(z) < 0.5, _joined(np.log1p(2 * x + x * x + y * y) / 2, far.imag), far)


REFERENCES: dict[str, Reference] = {
    "abs": lambda z: np.hypot(z.real, z.imag),
    "real": np.real,
    "imag": np.imag,
    "sign": _sign,
    "expm1": _expm1,
    "log1p": _log1p,
    "divide": _divide,
    "reciprocal": lambda z: _divide(np.ones_like(z), z),
    "round": lambda z: _joined(np.rint(z.real), np.rint(z.imag)),
    "isnan": per_element(cmath.isnan, bool),
    "isinf": per_element(cmath.isinf, bool),
    "isfinite": per_element(cmath.isfinite, bool),
}
