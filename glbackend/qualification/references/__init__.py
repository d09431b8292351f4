"""What each elementwise op should give, worked out without its NumPy kernel.

A reference takes the op's inputs, with floats widened to float64 or complex128, and
then its parameters.
"""

from glbackend.core.dtypes import FLOAT64, DType
from glbackend.qualification.references import (
    algebraic,
    complex_numbers,
    elementary,
    exponential,
    quantized,
    selection,
    trigonometric,
)

REFERENCES = {
    **algebraic.REFERENCES,
    **elementary.REFERENCES,
    **exponential.REFERENCES,
    **quantized.REFERENCES,
    **selection.REFERENCES,
    **trigonometric.REFERENCES,
}

COMPLEX_REFERENCES = REFERENCES | complex_numbers.REFERENCES

# The sets of keyword arguments to try, for ops that need particular ones.
PARAMETERS = exponential.PARAMETERS | quantized.PARAMETERS

# The standard leaves open which of -0 and +0 these pick.
EITHER_ZERO = {"minimum", "maximum", "fmin", "fmax", "clip"}

# These references get floats in the op's own dtype, since their answer depends on it.
IN_OWN_DTYPE = {"nextafter", "quantize"}

# These references round an argument whose error the tail magnifies, which shows in float64.
ROUGH_TAILS = {"gelu", "gelu_tanh", "softplus"}

# Where a driver's arithmetic takes subnormals for zero, so do these ops. No others may.
_ARITHMETIC = {"add", "subtract", "multiply", "square"}
_CIRCULAR = {"sin", "tan", "sinh", "tanh"}
_FLUSHING_DOUBLES = _ARITHMETIC | {"erf", "erfinv", "logaddexp", "softplus"}
_FLUSHING_DOUBLES |= {"elu", "gelu", "gelu_tanh", "hardswish", "leaky_relu"}
_FLUSHING_FLOATS = _FLUSHING_DOUBLES | _CIRCULAR | {"asin", "atan", "atan2", "asinh", "atanh"}
_FLUSHING_FLOATS |= {"divide", "reciprocal", "floor_divide", "fmod", "remainder"}
_FLUSHING_FLOATS |= {"erfc", "erfcinv", "quantize", "dequantize"}
_FLUSHING_COMPLEX = _ARITHMETIC | _CIRCULAR | {"divide", "reciprocal", "pow", "cos", "cosh"}
_FLUSHING_COMPLEX |= {"exp", "expm1"}


def may_flush(name: str, dtype: DType) -> bool:
    """Tell whether an op that computes in `dtype` may take a subnormal for zero, or give zero."""
    if dtype.kind == "c":
        return name in _FLUSHING_COMPLEX
    return name in (_FLUSHING_DOUBLES if dtype == FLOAT64 else _FLUSHING_FLOATS)
