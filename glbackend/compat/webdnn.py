"""WebDNN's operators."""

from collections.abc import Callable

from numpy.lib.array_utils import normalize_axis_index

from glbackend.api import activations, elementwise, special
from glbackend.api.data_types import astype
from glbackend.api.manipulation import broadcast_to, permute_dims, reshape
from glbackend.api.searching import where
from glbackend.array.arguments import backend_of
from glbackend.array.tensor import Tensor
from glbackend.compat.dtype_sets import Kernels, promoted_dtype
from glbackend.core.dtypes import FLOAT32, FLOATS


def _as_float(compare: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    def kernel(x: Tensor, y: Tensor) -> Tensor:
        dtype = promoted_dtype(x, y)
        return astype(compare(x, y), dtype if dtype in FLOATS else FLOAT32)

    return kernel


def _axiswise_bias(x: Tensor, b: Tensor, axis: int) -> Tensor:
    x, b = (backend_of([x, b]).asarray(operand) for operand in (x, b))
    axis = normalize_axis_index(axis, x.ndim)
    if b.shape != (x.shape[axis],):
        raise ValueError(
            f"a bias along axis {axis} of {x.shape} has shape ({x.shape[axis]},), not {b.shape}"
        )
    return x + reshape(b, b.shape + (1,) * (x.ndim - axis - 1))


KERNELS: Kernels = {
    "Abs": elementwise.abs,
    "Acos": elementwise.acos,
    "Asinh": elementwise.asinh,
    "Atanh": elementwise.atanh,
    "Cosh": elementwise.cosh,
    "Exp": elementwise.exp,
    "Log": elementwise.log,
    "Rsqrt": special.rsqrt,
    "Sigmoid": activations.sigmoid,
    "Sin": elementwise.sin,
    "Sqrt": elementwise.sqrt,
    "Tan": elementwise.tan,
    "Relu": activations.relu,
    "Softplus": activations.softplus,
    "LeakyRelu": activations.leaky_relu,
    "ClippedRelu": activations.clipped_relu,
    "ThresholdRelu": activations.threshold_relu,
    "ElementwiseAdd": elementwise.add,
    "ElementwiseMul": elementwise.multiply,
    "ElementwiseDiv": elementwise.divide,
    "ElementwisePow": elementwise.pow,
    "ScalarAdd": lambda x, value: x + value,
    "ScalarPow": lambda x, value: x**value,
    "ScalarAffine": lambda x, scale, bias: x * scale + bias,
    "Greater": _as_float(elementwise.greater),
    "GreaterEqual": _as_float(elementwise.greater_equal),
    "Select": lambda c, a, b: where(c == 1, a, b),
    "AxiswiseBias": _axiswise_bias,
    "Broadcast": broadcast_to,
    "Transpose": permute_dims,
}
