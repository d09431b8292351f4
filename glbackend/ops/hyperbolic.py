"""Hyperbolic functions and their inverses."""

import numpy as np

from glbackend.core.dtypes import INEXACT, Array
from glbackend.ops.record import Op, define


def _complex_tanh(x: Array) -> Array:
    result = np.asarray(np.tanh(x))
    # At infinity the standard's zero has the sign of y, where C's has that of sin 2y.
    np.copysign(0, x.imag, out=result.imag, where=np.isinf(x.real))
    return result


SINH = define(Op("sinh", "the hyperbolic sine", np.sinh, INEXACT, ulp=4, cost=55, loop_kinds="c"))
COSH = define(Op("cosh", "the hyperbolic cosine", np.cosh, INEXACT, ulp=4, cost=55, loop_kinds="c"))
TANH = define(
    Op(
        "tanh",
        "the hyperbolic tangent",
        np.tanh,
        INEXACT,
        ulp=4,
        cost=35,
        loop_kinds="c",
        complex_cpu=_complex_tanh,
    )
)
ASINH = define(Op("asinh", "the inverse of sinh", np.arcsinh, INEXACT, ulp=4, cost=45))
ACOSH = define(Op("acosh", "the inverse of cosh", np.arccosh, INEXACT, ulp=4, cost=70))
ATANH = define(Op("atanh", "the inverse of tanh", np.arctanh, INEXACT, ulp=4, cost=45))
