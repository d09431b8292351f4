"""Errors in ULP against mpmath, for the dtypes to which float64 is no reference.

The op tests and `accuracy.py` share this.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import mpmath
import numpy as np

from glbackend.core.dtypes import COMPLEX128, FLOAT64, Array, DType
from glbackend.qualification import complex_checks
from glbackend.qualification.op_cases import Case
from glbackend.qualification.op_checks import expected
from glbackend.qualification.references import may_flush
from glbackend.qualification.references.special import erfcinv

mp = mpmath.mp.clone()
mp.prec = 128

_FAR = 2000  # e to this power is past every range, and mpmath is slow far beyond it


def _bounded(x: Any, limit: float = _FAR) -> Any:
    if isinstance(x, mp.mpc):
        return mp.mpc(_bounded(x.real, limit), x.imag)
    return max(-limit, min(x, limit))


def _exp(x: Any) -> Any:
    return mp.exp(_bounded(x))


def _erfc(x: Any) -> Any:
    return mp.erfc(_bounded(x, 40))


def _refined(function: Callable[[Any], Any], sign: int, wanted: Any, root: Any) -> Any:
    """The `root` of erf (sign 1) or erfc (sign -1), improved by Newton's method."""
    for _ in range(3):
        found = function(root)
        root -= sign * mp.log(found / wanted) * found * mp.exp(root**2) * mp.sqrt(mp.pi) / 2
    return root


def _erfcinv(y: Any) -> Any:
    if y > 1:
        return -_erfcinv(2 - y)
    return _refined(mp.erfc, -1, y, mp.mpf(float(erfcinv(float(y))))) if y < 1 else mp.zero


def _erfinv(x: Any) -> Any:
    if abs(x) > 2**-20:
        return mp.sign(x) * _erfcinv(1 - abs(x))
    return _refined(mp.erf, 1, x, x * mp.sqrt(mp.pi) / 2) if x else x


def _pow(x: Any, y: Any) -> Any:
    if isinstance(x, mp.mpc):
        return _exp(y * mp.log(x))
    return _exp(y * mp.log(abs(x))) * (-1 if x < 0 and y % 2 else 1)


def _floor_divide(a: Any, b: Any) -> Any:
    return mp.floor(a / b) if abs(a / b) < 2**53 else a / b


def _softplus(x: Any, beta: Any) -> Any:
    return (max(beta * x, 0) + mp.log1p(_exp(-abs(beta * x)))) / beta


def _gelu_tanh(x: Any) -> Any:
    return x / (1 + _exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


def _turned(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A circular function, which grows with the imaginary part."""
    return lambda x: function(mp.mpc(x.real, _bounded(x.imag)) if isinstance(x, mp.mpc) else x)


def _inverse(function: Callable[[Any], Any], x: Any) -> Any:
    """Call an inverse function. mpmath's complex ones cancel where a part is far from 1."""
    parts = (x.real, x.imag) if isinstance(x, mp.mpc) else ()
    with mp.extraprec(2 * max([abs(mp.mag(part)) for part in parts if part], default=0)):
        return function(x)


_SAME_NAME = "log log1p log10 sqrt atan2 hypot sign"
_INVERSES = "asin acos atan asinh acosh atanh"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(mp, name) for name in _SAME_NAME.split()},
    **{name: partial(_inverse, getattr(mp, name)) for name in _INVERSES.split()},
    **{name: _turned(getattr(mp, name)) for name in ("sin", "cos")},
    # As quotients, since mpmath's own complex ones cancel beside a pole.
    "tan": _turned(lambda x: mp.sin(x) / mp.cos(x)),
    "tanh": lambda x: mp.sinh(_bounded(x)) / mp.cosh(_bounded(x)),
    "abs": abs,
    "multiply": lambda a, b: a * b,
    "square": lambda x: x * x,
    "divide": lambda a, b: a / b,
    "reciprocal": lambda x: 1 / x,
    "floor_divide": _floor_divide,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "exp": _exp,
    "expm1": lambda x: mp.expm1(_bounded(x)),
    "log2": lambda x: mp.log(x) / mp.ln2,
    "logaddexp": lambda a, b: max(a, b) + mp.log1p(_exp(-abs(a - b))),
    "pow": _pow,
    "sinh": lambda x: mp.sinh(_bounded(x)),
    "cosh": lambda x: mp.cosh(_bounded(x)),
    "erf": lambda x: mp.erf(_bounded(x, 40)),
    "erfc": _erfc,
    "erfinv": _erfinv,
    "erfcinv": _erfcinv,
    "gelu": lambda x: x * _erfc(-x / mp.sqrt(2)) / 2 if x > -50 else mp.zero,
    "gelu_tanh": lambda x: _gelu_tanh(max(x, mp.mpf(-50))),
    "sigmoid": lambda x: 1 / (1 + _exp(-x)),
    "softplus": _softplus,
    "elu": lambda x, alpha: x if x > 0 else alpha * mp.expm1(_bounded(x)),
    "hardswish": lambda x: x * max(0, min(x + 3, 6)) / 6,
}


def bound(case: Case) -> float:
    """In ULP, or 0 for an exact op, and for complex `pow`, which is ill-conditioned."""
    if case.dtype.kind == "c":
        return complex_checks.BOUND * (complex_checks.is_rounded(case) and case.op.name != "pow")
    return case.op.ulp


class Truth(NamedTuple):
    """True results, each as the nearest value of a dtype and its distance from that in ULP.

    A complex result's ULP is that of its larger part. Special cases are not measured here.
    """

    measured: Array
    nearest: Array
    offset: Array

    def errors(self, got: Array) -> Array:
        """Each result's error in ULP: for a complex one, that of the part that is further off."""
        with np.errstate(all="ignore"):
            step = _step(self.nearest)
            parts = [
                np.abs((part(got) - part(self.nearest)) / step - part(self.offset))
                for part in (np.real, np.imag)
            ]
        return np.where(self.measured, np.nan_to_num(np.maximum(*parts), nan=np.inf), 0)


def _step(values: Array) -> Array:
    size = np.maximum(np.abs(values.real), np.abs(values.imag))
    return np.spacing(np.minimum(size, np.finfo(size.dtype).max / 1.5)).astype(np.float64)


def _least_measured(case: Case) -> float:
    """Zero, or for an op that may flush subnormals, the least size that this cannot touch."""
    info = np.finfo(case.dtype)
    if case.dtype == FLOAT64:
        return float(info.tiny) * may_flush(case.op.name, case.dtype)
    is_exempt = case.dtype == COMPLEX128 and not may_flush(case.op.name, case.dtype)
    return 0 if is_exempt else float(info.tiny / info.eps)


def truth(case: Case, inputs: Sequence[Array], keywords: dict[str, Any]) -> Truth:
    """The truth wherever the inputs and the result are finite, and no input has a zero part."""
    dtype: DType = case.result_dtype
    least, rough = _least_measured(case), expected(case, inputs, keywords)
    with np.errstate(all="ignore"):
        size = np.abs(rough)
    measured = (size >= least) & (size <= np.finfo(dtype).max)
    for x in inputs:
        parts = np.abs([x.real, x.imag] if x.dtype.kind == "c" else [x])
        measured &= np.isfinite(x) & (parts > least).all(axis=0)
    if case.op.absolute:  # which is its bound for smaller results
        measured &= size >= 0.5
    function = FUNCTIONS[case.op.name]
    parameters = {name: mp.mpf(value) for name, value in keywords.items()}
    rows = zip(*(x[measured].tolist() for x in inputs), strict=True)
    values = [function(*map(mp.convert, row), **parameters) for row in rows]
    nearest, offset = np.zeros(len(measured), dtype), np.zeros(len(measured), complex)
    with np.errstate(all="ignore"):
        nearest[measured] = [*map(complex if dtype.kind == "c" else float, values)]
        near = zip(values, nearest[measured].tolist(), _step(nearest[measured]), strict=True)
        offset[measured] = [complex((value - x) / float(step)) for value, x, step in near]
    return Truth(measured & np.isfinite(nearest), nearest, offset)


def hard_values(dtype: DType, count: int, rng: np.random.Generator) -> Array:
    """Values of every size, with more of them where functions change their method or overflow."""
    info = np.finfo(dtype)
    if dtype.kind == "c":
        z = np.empty(count, dtype)
        z.real, z.imag = (hard_values(info.dtype, count, rng) for _ in range(2))
        # A third have parts of one size, and a sixth lie beside the unit circle.
        z.imag[::3] = z.real[::3] * rng.uniform(-1, 1, len(z[::3]))
        z[1::6] = np.exp(1j * rng.uniform(-4, 4, len(z[1::6])))
        return rng.permutation(z)
    quarter_turns = np.round(np.exp2(rng.uniform(0, 30, count))) * (np.pi / 2)
    sizes = [
        np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp - 1, count)),
        np.exp2(rng.uniform(-70, 70, count)),
        1 + rng.uniform(-1, 1, count) * np.exp2(rng.uniform(-info.nmant, 0, count)),
        info.max * rng.uniform(0.1, 1, count),
        quarter_turns,
        *(rng.uniform(0, top, count) for top in (1, 1, 2, 6, 40, 0.74 * info.maxexp)),
    ]
    chosen = np.choose(rng.integers(0, len(sizes), count), sizes)
    return (chosen * rng.choice([-1, 1], count)).astype(dtype)


def hard_inputs(case: Case, count: int, rng: np.random.Generator) -> list[Array]:
    """An array for each input. Half of the pairs are related, so that neither dwarfs the other."""
    first, *others = (hard_values(dtype, count, rng) for dtype in case.input_dtypes)
    with np.errstate(all="ignore"):
        for other in others:
            related = first * rng.choice([-1, 1], count) * np.exp2(rng.normal(0, 4, count))
            if case.op.name == "pow":  # exponents that spread the result over the whole range
                reach = np.finfo(case.dtype).maxexp
                related = rng.uniform(-reach, reach, count) / np.log2(np.abs(first))
            other[::2] = related[::2]
    return [first, *others]
