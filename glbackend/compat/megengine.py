"""MegEngine's elementwise modes. A result has its inputs' dtype, for comparisons too."""

from collections.abc import Callable

from glbackend.api import activations, elementwise, quantized, special
from glbackend.api.data_types import astype
from glbackend.api.searching import where
from glbackend.array.arguments import widen_half
from glbackend.array.tensor import Tensor
from glbackend.compat.dtype_sets import Kernels, only_for, promoted_dtype
from glbackend.core.dtypes import BOOLS, FLOATS, INT8, INT16, INT32, UINT8

_Binary = Callable[[Tensor, Tensor], Tensor]

_INTEGERS = frozenset({INT8, INT16, INT32, UINT8})

# Past this the fast tanh is a straight line, even to float64, and squares cannot overflow below it.
_FAST_TANH_LINEAR = 1e10


def _as_number(compare: _Binary) -> _Binary:
    return lambda x, y: astype(compare(x, y), promoted_dtype(x, y))


def _fast_tanh(x: Tensor) -> Tensor:
    squared = elementwise.square(
        elementwise.clip(widen_half(x), -_FAST_TANH_LINEAR, _FAST_TANH_LINEAR)
    )
    return astype(x * ((27 + squared) / (27 + 9 * squared)), x.dtype)


def _fast_tanh_grad(x: Tensor, g: Tensor) -> Tensor:
    near = elementwise.clip(widen_half(x), -_FAST_TANH_LINEAR, _FAST_TANH_LINEAR)
    root = (near - 3) * (near + 3) / (3 * (near * near + 3))
    return astype(g * (root * root), promoted_dtype(x, g))


def _h_swish_grad(x: Tensor, g: Tensor) -> Tensor:
    return where(x < -3, 0, where(x > 3, g, g * ((2 * x + 3) / 6)))


def _floor_div(x: Tensor, y: Tensor) -> Tensor:
    if promoted_dtype(x, y) in FLOATS:
        return elementwise.floor(x / y)
    return elementwise.floor_divide(x, y)


def _mod(x: Tensor, y: Tensor) -> Tensor:
    if promoted_dtype(x, y) in FLOATS:
        return special.fmod(x, y)
    return elementwise.remainder(x, y)


def _fuse_add_relu(x: Tensor, y: Tensor) -> Tensor:
    total = elementwise.add(x, y)
    if total.dtype in FLOATS:
        return activations.relu(total)
    # As in C, narrow integers add as int32, so the sign is that of the sum before it wraps.
    wide_x, wide_y = (astype(term, INT32) if isinstance(term, Tensor) else term for term in (x, y))
    return astype(activations.relu(wide_x + wide_y), total.dtype)


_FOR_BOOLS: Kernels = {
    "NOT": elementwise.logical_not,
    "AND": elementwise.logical_and,
    "OR": elementwise.logical_or,
    "XOR": elementwise.logical_xor,
}

_COMPARISONS: Kernels = {
    "LT": _as_number(elementwise.less),
    "LEQ": _as_number(elementwise.less_equal),
    "EQ": _as_number(elementwise.equal),
}

_FOR_NUMBERS: Kernels = {
    "RELU": activations.relu,
    "ABS": elementwise.abs,
    "NEGATE": elementwise.negative,
    "ADD": elementwise.add,
    "SUB": elementwise.subtract,
    "MUL": elementwise.multiply,
    "MAX": elementwise.maximum,
    "MIN": elementwise.minimum,
    "FLOOR_DIV": _floor_div,
    "MOD": _mod,
    "ABS_GRAD": lambda x, g: where(x > 0, g, -g),
    "SIGMOID_GRAD": lambda y, g: y * (1 - y) * g,
    "TANH_GRAD": lambda y, g: (1 - y) * (1 + y) * g,
    "SWITCH_GT0": lambda x, y: where(x > 0, y, 0),
    "FUSE_ADD_RELU": _fuse_add_relu,
    "COND_LEQ_MOV": lambda x, y, z: where(x <= y, z, 0),
}

_FOR_FLOATS: Kernels = {
    "ACOS": elementwise.acos,
    "ASIN": elementwise.asin,
    "ATAN2": elementwise.atan2,
    "CEIL": elementwise.ceil,
    "COS": elementwise.cos,
    "ERF": special.erf,
    "ERFC": special.erfc,
    "ERFCINV": special.erfcinv,
    "ERFINV": special.erfinv,
    "EXP": elementwise.exp,
    "EXPM1": elementwise.expm1,
    "FLOOR": elementwise.floor,
    "H_SWISH": activations.hardswish,
    "LOG": elementwise.log,
    "LOG1P": elementwise.log1p,
    "LOG_SUM_EXP": elementwise.logaddexp,
    "POW": elementwise.pow,
    "ROUND": special.round_half_away,
    "SIGMOID": activations.sigmoid,
    "SIN": elementwise.sin,
    "TANH": elementwise.tanh,
    "TRUE_DIV": elementwise.divide,
    "FAST_TANH": _fast_tanh,
    "FAST_TANH_GRAD": _fast_tanh_grad,
    "H_SWISH_GRAD": _h_swish_grad,
    "FUSE_ADD_SIGMOID": lambda x, y: activations.sigmoid(x + y),
    "FUSE_ADD_TANH": lambda x, y: elementwise.tanh(x + y),
    "FUSE_ADD_H_SWISH": lambda x, y: activations.hardswish(x + y),
    "FUSE_MUL_ADD3": lambda x, y, z: x * y + z,
}

_FOR_INTEGERS: Kernels = {
    "SHL": elementwise.bitwise_left_shift,
    "SHR": elementwise.bitwise_right_shift,
    "RMULH": quantized.rmulh,
}

KERNELS: Kernels = {
    **only_for(BOOLS, _FOR_BOOLS),
    **only_for(FLOATS | _INTEGERS | BOOLS, _COMPARISONS),
    **only_for(FLOATS | _INTEGERS, _FOR_NUMBERS),
    **only_for(FLOATS, _FOR_FLOATS),
    **only_for(_INTEGERS, _FOR_INTEGERS),
}
