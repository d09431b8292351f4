"""Quotients and remainders."""

import numpy as np

from glbackend.dtypes import INEXACT
from glbackend.ops.record import Op, define

DIVIDE = define(Op("divide", "x1 / x2", np.divide, INEXACT, arity=2, ulp=1, cost=32))
RECIPROCAL = define(Op("reciprocal", "1 / x", np.reciprocal, INEXACT, ulp=1, cost=22))
