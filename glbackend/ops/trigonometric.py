"""The circular functions and their inverses, in radians."""

import numpy as np

from glbackend.core.dtypes import FLOATS, INEXACT
from glbackend.ops.record import Op, define

SIN = define(Op("sin", "the sine of x", np.sin, INEXACT, ulp=4, cost=60, loop_kinds="fc"))
COS = define(Op("cos", "the cosine of x", np.cos, INEXACT, ulp=4, cost=60, loop_kinds="fc"))
TAN = define(Op("tan", "the tangent of x", np.tan, INEXACT, ulp=4, cost=85, loop_kinds="fc"))
ASIN = define(Op("asin", "the angle whose sine is x", np.arcsin, INEXACT, ulp=4, cost=52))
ACOS = define(Op("acos", "the angle whose cosine is x", np.arccos, INEXACT, ulp=4, cost=58))
ATAN = define(Op("atan", "the angle whose tangent is x", np.arctan, INEXACT, ulp=4, cost=50))
ATAN2 = define(
    Op("atan2", "the angle of the point (x2, x1)", np.arctan2, FLOATS, arity=2, ulp=4, cost=70)
)
