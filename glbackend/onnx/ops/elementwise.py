"""Arithmetic, logic, activations and casts."""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import glbackend as gl
from glbackend import Tensor
from glbackend.array.aliases import reinterpreted
from glbackend.array.arguments import widen_half
from glbackend.array.tensor import record
from glbackend.core.dtypes import DType
from glbackend.onnx.operators import Flag, from_body, op
from glbackend.onnx.ops.indexing import requiring
from glbackend.onnx.values import TensorSequence, Value, as_tensor, cast

_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "Abs": gl.abs,
    "Acos": gl.acos,
    "Acosh": gl.acosh,
    "Asin": gl.asin,
    "Asinh": gl.asinh,
    "Atan": gl.atan,
    "Atanh": gl.atanh,
    "BitwiseNot": gl.bitwise_invert,
    "Ceil": gl.ceil,
    "Cos": gl.cos,
    "Cosh": gl.cosh,
    "Exp": gl.exp,
    "Expm1": gl.expm1,
    "Floor": gl.floor,
    "HardSwish": gl.hardswish,
    "IsNaN": gl.isnan,
    "Log": gl.log,
    "Log1p": gl.log1p,
    "Neg": gl.negative,
    "Not": gl.logical_not,
    "Reciprocal": gl.reciprocal,
    "Relu": gl.relu,
    "Round": gl.round,
    "Sigmoid": gl.sigmoid,
    "Sign": gl.sign,
    "Sin": gl.sin,
    "Sinh": gl.sinh,
    "Softplus": gl.softplus,
    "Sqrt": gl.sqrt,
    "Tan": gl.tan,
    "Tanh": gl.tanh,
}
_FOLDS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": gl.add,
    "And": gl.logical_and,
    "BitwiseAnd": gl.bitwise_and,
    "BitwiseOr": gl.bitwise_or,
    "BitwiseXor": gl.bitwise_xor,
    "Equal": gl.equal,
    "Greater": gl.greater,
    "GreaterOrEqual": gl.greater_equal,
    "Less": gl.less,
    "LessOrEqual": gl.less_equal,
    "Max": gl.maximum,
    "Min": gl.minimum,
    "Mul": gl.multiply,
    "Or": gl.logical_or,
    "Sub": gl.subtract,
    "Sum": gl.add,
    "Xor": gl.logical_xor,
}


def _register_unary(name: str, function: Callable[[Tensor], Tensor]) -> None:
    @op(name)
    def apply(x: Tensor) -> Tensor:
        return function(x)


def _register_fold(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @op(name)
    def fold(*inputs: Tensor) -> Tensor:
        return reduce(function, inputs)


for _name, _unary in _UNARY.items():
    _register_unary(_name, _unary)
for _name, _binary in _FOLDS.items():
    _register_fold(_name, _binary)

from_body("Celu", "Mish", "Selu", "Shrink", "Softsign", "SwiGLU", "Swish")
from_body("GeGLU", approximate=("none", "tanh"))


@op("Identity", "OptionalGetElement")
def identity(x: Value | TensorSequence) -> Value | TensorSequence:
    return x


@op("Cast")
def cast_to(x: Tensor, *, to: DType, saturate: Flag = 1, round_mode: str = "up") -> Tensor:
    """Cast. `saturate` and `round_mode` apply only to 8-bit floats, which are refused."""
    return cast(x, to)


@op("CastLike")
def cast_like(x: Tensor, like: Value, *, saturate: Flag = 1, round_mode: str = "up") -> Tensor:
    return cast(x, like.dtype)


@op("BitCast")
def bit_cast(x: Tensor, *, to: DType) -> Tensor:
    if to.itemsize != x.itemsize:
        raise TypeError(f"{x.dtype} and {to} differ in width")
    return record(x.device, reinterpreted(x._node, to))


@op("ai.onnx.ml.Binarizer")
def binarize(x: Tensor, *, threshold: float) -> Tensor:
    return cast(x > threshold, x.dtype)


def _divided(function: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Value) -> Tensor:
    """Apply a division, and raise for an integer divided by zero, as ONNX Runtime does."""
    divisor = as_tensor(b)
    result = function(a, divisor)
    if a.dtype.kind == "f" or not result.size or (not isinstance(b, Tensor) and b.all()):
        return result
    return requiring(result, divisor == 0, "an integer is divided by zero", ZeroDivisionError)


@op("Div")
def checked_divide(a: Tensor, b: Value) -> Tensor:
    return _divided(divide, a, b)


def divide(a: Tensor, b: Tensor) -> Tensor:
    """Divide, rounding integers towards zero."""
    if a.dtype.kind == "f":
        return a / b
    return a // b if a.dtype.kind == "u" else (a - gl.fmod(a, b)) // b


@op("Mod")
def modulo(a: Tensor, b: Value, *, fmod: Flag) -> Tensor:
    return _divided(gl.fmod if fmod else gl.remainder, a, b)


@op("Pow")
def power(x: Tensor, y: Value) -> Tensor:
    if not isinstance(y, Tensor) and y.size == 1 and y.ndim <= x.ndim and y.item() in (1, 2, 3):
        return cast(reduce(gl.multiply, [widen_half(x)] * int(y.item())), x.dtype)
    y = as_tensor(y)
    if x.dtype.kind == "f":
        dtype = gl.result_type(widen_half(x), y) if y.dtype.kind == "f" else widen_half(x).dtype
        return cast(cast(x, dtype) ** cast(y, dtype), x.dtype)
    whole = cast(y, x.dtype)
    exact = x ** gl.maximum(whole, 0)
    if y.dtype.kind == "f":
        wide = gl.float64 if x.dtype == gl.int64 or y.dtype == gl.float64 else gl.float32
        is_exact = (y >= 0) & (y == gl.floor(y))
        return gl.where(is_exact, exact, cast(cast(x, wide) ** cast(y, wide), x.dtype))
    # The reciprocal of any integer but 1 and -1 is cut to 0.
    return gl.where(y >= 0, exact, gl.where(abs(x) == 1, x ** (whole & 1), 0))


@op("Mean")
def mean(*inputs: Tensor) -> Tensor:
    return cast(reduce(gl.add, map(widen_half, inputs)) / len(inputs), inputs[0].dtype)


@op("BitShift")
def bit_shift(x: Tensor, y: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return x << y if direction == "LEFT" else x >> y


@op("Erf")
def erf(x: Tensor) -> Tensor:
    return cast(gl.erf(x), x.dtype)


@op("IsInf")
def is_inf(x: Tensor, *, detect_negative: Flag, detect_positive: Flag) -> Tensor:
    return gl.isinf(x) & gl.where(x < 0, bool(detect_negative), bool(detect_positive))


@op("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return gl.where(condition, x, y)


@op("Clip")
def clip_to_attributes(x: Tensor, *, min: float, max: float) -> Tensor:
    return gl.minimum(gl.maximum(x, min), max)


@op("Clip", since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """Clip to the bounds that are given. If they cross, the upper one wins."""
    x = x if low is None else gl.maximum(x, gl.reshape(low, ()))
    return x if high is None else gl.minimum(x, gl.reshape(high, ()))


@op("Elu")
def elu(x: Tensor, *, alpha: float) -> Tensor:
    return gl.elu(x, alpha)


@op("Gelu")
def gelu(x: Tensor, *, approximate: Literal["none", "tanh"]) -> Tensor:
    return gl.gelu(x, approximate)


@op("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return cast(gl.clip(widen_half(x) * alpha + beta, 0, 1), x.dtype)


@op("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float) -> Tensor:
    return gl.leaky_relu(x, alpha)


@op("PRelu")
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    return gl.where(x < 0, x * gl.broadcast_to(slope, x.shape), x)


@op("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return gl.threshold_relu(x, alpha)
