"""What each name in `gl.compat` means, in NumPy on 64-bit numbers, and the dtypes it takes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glbackend.qualification.references import REFERENCES

F = ("float32", "float16")
I = ("int8", "int16", "int32", "uint8")  # noqa: E741
B = ("bool",)


class Definition(NamedTuple):
    function: Callable
    dtypes: tuple[str, ...] = F
    arity: int = 1
    params: dict | None = None
    result: str | None = None  # None: the inputs' dtype


def _op(name, dtypes=F, arity=1, **params):
    """The kernel that is one of our ops under another name."""
    return Definition(REFERENCES.get(name) or getattr(np, name), dtypes, arity, params)


def _wide(function, dtypes=F, **params):
    """The kernel that is `function`, with no integer wrapping before the end."""

    def on_wide_integers(*inputs, **values):
        return function(
            *(x.astype(np.int64) if x.dtype.kind in "iu" else x for x in inputs), **values
        )

    return Definition(on_wide_integers, dtypes, function.__code__.co_argcount - len(params), params)


def _floor_div(x, y):
    return np.floor((x / y).astype(np.float32)) if x.dtype.kind == "f" else x // y


def _add_relu(x, y):
    """Narrow integers add as int32."""
    return np.maximum(x + y if x.dtype.kind == "f" else np.add(x, y, dtype=np.int32), 0)


def _of_sum(name):
    return _wide(lambda x, y: REFERENCES[name](x + y))


TFJS = {"Exp": Definition(lambda x: np.exp(x, dtype=np.float64), (*F, "int32"), result="float32")}

WEBDNN = {
    **{name: _op(name.lower()) for name in ("Abs", "Acos", "Asinh", "Atanh", "Cosh", "Exp")},
    **{name: _op(name.lower()) for name in ("Log", "Rsqrt", "Sigmoid", "Sin", "Sqrt", "Tan")},
    "Relu": _op("relu"),
    "ElementwiseAdd": _op("add", arity=2),
    "ElementwiseMul": _op("multiply", arity=2),
    "ElementwiseDiv": _op("divide", arity=2),
    "ElementwisePow": _op("pow", arity=2),
    "Softplus": _op("softplus", beta=2.0),
    "LeakyRelu": _op("leaky_relu", slope=0.25),
    "ClippedRelu": _op("clipped_relu", cap=1.5),
    "ThresholdRelu": _op("threshold_relu", threshold=0.5),
    "ScalarAdd": _wide(lambda x, value: x + value, value=1.5),
    "ScalarPow": _wide(lambda x, value: x**value, value=3.0),
    "ScalarAffine": _wide(lambda x, scale, bias: x * scale + bias, scale=2.0, bias=-1.0),
    "Greater": _op("greater", arity=2),
    "GreaterEqual": _op("greater_equal", arity=2),
    "Select": _wide(lambda c, a, b: np.where(c == 1, a, b)),
    "AxiswiseBias": _wide(lambda x, b, axis: x + b, axis=0),
    "Broadcast": _wide(lambda x, shape: np.broadcast_to(x, shape), shape=(2, 64)),
    "Transpose": _wide(lambda x, axes: np.transpose(x, axes), axes=(0,)),
}

XNNPACK = {
    **{name: _op(name) for name in ("abs", "floor", "exp", "log", "gelu", "hardswish")},
    **{name: _op(name) for name in ("sigmoid", "sign", "square", "tanh")},
    **{name: _op(name, ("int32",)) for name in ("count_leading_zeros", "popcount")},
    "bankers_rounding": _op("rint"),
    "ceiling": _op("ceil"),
    "cosine": _op("cos"),
    "sine": _op("sin"),
    "cube_root": _op("cbrt"),
    "negate": _op("negative"),
    "reciprocal_square_root": _op("rsqrt"),
    "square_root": _op("sqrt"),
    "bitwise_not": _op("invert", ("int32",)),
    "clamp": _wide(lambda x, min, max: np.clip(x, min, max), min=-1.0, max=2.0),
    "convert": _op("convert", dtype="uint8")._replace(result="uint8"),
    "elu": _op("elu", alpha=0.5),
    "leaky_relu": _op("leaky_relu", slope=0.25),
}

MEGENGINE = {
    "NOT": _op("logical_not", B),
    **{name: _op(f"logical_{name.lower()}", B, 2) for name in ("AND", "OR", "XOR")},
    "RELU": _op("relu", F + I),
    "ABS": _op("abs", F + I),
    "NEGATE": _op("negative", F + I),
    "ADD": _op("add", F + I, 2),
    "SUB": _op("subtract", F + I, 2),
    "MUL": _op("multiply", F + I, 2),
    "MAX": _op("maximum", F + I, 2),
    "MIN": _op("minimum", F + I, 2),
    "LT": _op("less", F + I + B, 2),
    "LEQ": _op("less_equal", F + I + B, 2),
    "EQ": _op("equal", F + I + B, 2),
    **{name: _op(name.lower()) for name in ("ACOS", "ASIN", "CEIL", "COS", "EXP", "EXPM1")},
    **{name: _op(name.lower()) for name in ("FLOOR", "LOG", "LOG1P", "SIGMOID", "SIN", "TANH")},
    **{name: _op(name.lower()) for name in ("ERF", "ERFINV", "ERFC", "ERFCINV")},
    "H_SWISH": _op("hardswish"),
    "TRUE_DIV": _op("divide", arity=2),
    "POW": _op("pow", arity=2),
    "ATAN2": _op("atan2", arity=2),
    "ROUND": _op("round_half_away"),
    "LOG_SUM_EXP": _op("logaddexp", arity=2),
    "FLOOR_DIV": _wide(_floor_div, F + I),
    "MOD": _wide(lambda x, y: np.fmod(x, y) if x.dtype.kind == "f" else x % y, F + I),
    "FAST_TANH": _wide(lambda x: x * (27 + x**2) / (27 + 9 * x**2)),
    "FAST_TANH_GRAD": _wide(lambda x, g: g * (x**2 - 9) ** 2 / (9 * (x**2 + 3) ** 2)),
    "H_SWISH_GRAD": _wide(lambda x, g: np.select([x < -3, x > 3], [0, g], g * (2 * x + 3) / 6)),
    "ABS_GRAD": _wide(lambda x, g: np.where(x > 0, g, -g), F + I),
    "SIGMOID_GRAD": _wide(lambda y, g: y * (1 - y) * g, F + I),
    "TANH_GRAD": _wide(lambda y, g: (1 - y**2) * g, F + I),
    "SWITCH_GT0": _wide(lambda x, y: np.where(x > 0, y, 0), F + I),
    "FUSE_ADD_RELU": Definition(_add_relu, F + I, 2),
    "FUSE_ADD_SIGMOID": _of_sum("sigmoid"),
    "FUSE_ADD_TANH": _of_sum("tanh"),
    "FUSE_ADD_H_SWISH": _of_sum("hardswish"),
    "SHL": _op("bitwise_left_shift", I, 2),
    "SHR": _op("bitwise_right_shift", I, 2),
    "RMULH": _op("rmulh", I, 2),
    "COND_LEQ_MOV": _wide(lambda x, y, z: np.where(x <= y, z, 0), F + I),
    "FUSE_MUL_ADD3": _wide(lambda x, y, z: x * y + z),
}

_TABLE = np.arange(256, dtype=np.uint8) * 7

TRACT = {
    "Mul": _op("multiply", arity=2),
    "Add": _op("add", arity=2),
    "Sub": _op("subtract", arity=2),
    "SubF": _wide(lambda a, b: b - a),
    "Min": _op("fmin", arity=2),
    "Max": _op("fmax", arity=2),
    **{name: _op(name) for name in ("erf", "sigmoid", "tanh")},
    "leaky_relu": _op("leaky_relu", slope=0.25),
    "lut": _wide(lambda x, table: table[x], ("uint8",), table=_TABLE),
    "q_shl": _wide(lambda x, shift: x * 2**shift, ("int32",), shift=5),
    "q_shr": _op("q_shr", ("int32",), shift=1, ties="odd"),
    "q_scale": _op("q_scale", ("int32",), scale=0.5, ties="away"),
}

# Elements meet in these, so they have a test of their own.
NOT_ELEMENTWISE = {"tract": ["mmm", "reduce_max", "reduce_sum", "softmax_l2"]}

DEFINITIONS = {
    "megengine": MEGENGINE,
    "tfjs": TFJS,
    "tract": TRACT,
    "webdnn": WEBDNN,
    "xnnpack": XNNPACK,
}
