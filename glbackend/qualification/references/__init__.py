"""What each elementwise op should give, worked out without its NumPy kernel.

A reference takes the op's inputs, with floats widened to float64, and then its parameters.
"""

from glbackend.qualification.references import (
    algebraic,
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

# The sets of keyword arguments to try, for ops that need particular ones.
PARAMETERS = exponential.PARAMETERS | quantized.PARAMETERS

# The standard leaves open which of -0 and +0 these pick.
EITHER_ZERO = {"minimum", "maximum", "fmin", "fmax", "clip"}

# These references get floats in the op's own dtype, since their answer depends on it.
IN_OWN_DTYPE = {"nextafter", "quantize"}
