"""The kernels of tract's linear algebra layer."""

from glbackend.api import activations, elementwise, quantized, special, statistical
from glbackend.api.linear_algebra import as_factors, matmul
from glbackend.array.products import wide_matmul
from glbackend.array.tensor import Tensor
from glbackend.compat.dtype_sets import Kernels, only_for
from glbackend.core.dtypes import FLOAT16, FLOAT32, INT8, INT32
from glbackend.ops.fixed_point import shift_count


def _mmm(a: Tensor, b: Tensor) -> Tensor:
    tensors = as_factors("mmm", a, b)
    return wide_matmul(*tensors) if tensors[0].dtype == INT8 else matmul(a, b)


def _softmax_l2(x: Tensor, max: Tensor | float) -> tuple[Tensor, Tensor]:
    powers = elementwise.exp(elementwise.subtract(x, max))
    return powers, statistical.sum(powers)


_FOR_FLOATS: Kernels = {
    "Mul": elementwise.multiply,
    "Add": elementwise.add,
    "Sub": elementwise.subtract,
    "SubF": lambda a, b: elementwise.subtract(b, a),
    "Min": special.fmin,
    "Max": special.fmax,
    "erf": special.erf,
    "sigmoid": activations.sigmoid,
    "tanh": elementwise.tanh,
    "leaky_relu": activations.leaky_relu,
    "reduce_max": statistical.max,
    "reduce_sum": statistical.sum,
    "softmax_l2": _softmax_l2,
}

_FOR_INT32: Kernels = {
    "q_shl": lambda x, shift: elementwise.bitwise_left_shift(x, shift_count(shift)),
    "q_shr": quantized.q_shr,
    "q_scale": quantized.q_scale,
}

KERNELS: Kernels = {
    **only_for(frozenset({FLOAT32, FLOAT16}), _FOR_FLOATS),
    **only_for(frozenset({INT32}), _FOR_INT32),
    **only_for(frozenset({FLOAT32, FLOAT16, INT8, INT32}), {"mmm": _mmm}),
    "lut": quantized.lut,
}
