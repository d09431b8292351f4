"""Square and cube roots."""

import numpy as np

from glbackend.dtypes import INEXACT
from glbackend.ops.record import Op, define

SQRT = define(Op("sqrt", "√x", np.sqrt, INEXACT, ulp=1, cost=26))
