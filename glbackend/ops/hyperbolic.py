"""Hyperbolic functions and their inverses."""

import numpy as np

from glbackend.dtypes import INEXACT
from glbackend.ops.record import Op, define

SINH = define(Op("sinh", "the hyperbolic sine", np.sinh, INEXACT, ulp=4, cost=55))
COSH = define(Op("cosh", "the hyperbolic cosine", np.cosh, INEXACT, ulp=4, cost=55))
TANH = define(Op("tanh", "the hyperbolic tangent", np.tanh, INEXACT, ulp=4, cost=35))
ASINH = define(Op("asinh", "the inverse of sinh", np.arcsinh, INEXACT, ulp=4, cost=45))
ACOSH = define(Op("acosh", "the inverse of cosh", np.arccosh, INEXACT, ulp=4, cost=70))
ATANH = define(Op("atanh", "the inverse of tanh", np.arctanh, INEXACT, ulp=4, cost=45))
