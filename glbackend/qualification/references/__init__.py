"""What each elementwise op should give, worked out without its NumPy kernel.

A reference takes the op's inputs, with floats widened to float64 or complex128, and
then its parameters.
"""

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

# On a driver whose arithmetic takes float64 subnormals for zero, so do these. No others may.
FLUSHING = {"add", "subtract", "multiply", "square", "erf", "erfinv", "logaddexp"}
FLUSHING |= {"elu", "gelu", "gelu_tanh", "hardswish", "leaky_relu", "softplus"}
FLUSHING_COMPLEX = {"add", "subtract", "multiply", "square", "divide", "reciprocal", "pow"}
FLUSHING_COMPLEX |= {"exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"}
