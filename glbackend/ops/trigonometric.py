"""The circular functions and their inverses, in radians."""

from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOATS, INEXACT
from glbackend.ops.record import Op, define


def _over_squares(f: Any, x1: Any, x2: Any) -> Any:
    """Find x1 / (x1² + x2²) with no overflow on the way. It is 0 at the origin."""
    radius = f.hypot(x1, x2)
    return f.where(radius == 0, 0, x1 / radius / radius)


SIN = define(
    Op(
        "sin",
        np.sin,
        INEXACT,
        ulp=4,
        cost=60,
        loop_kinds="fc",
        derivative=(lambda f, g, y, x: g * f.cos(x),),
    )
)
COS = define(
    Op(
        "cos",
        np.cos,
        INEXACT,
        ulp=4,
        cost=60,
        loop_kinds="fc",
        derivative=(lambda f, g, y, x: -g * f.sin(x),),
    )
)
TAN = define(
    Op(
        "tan",
        np.tan,
        INEXACT,
        ulp=4,
        cost=85,
        loop_kinds="fc",
        derivative=(lambda f, g, y, x: g * (1 + y * y),),
    )
)
ASIN = define(
    Op(
        "asin",
        np.arcsin,
        INEXACT,
        ulp=4,
        cost=52,
        derivative=(lambda f, g, y, x: g / f.sqrt((1 - x) * (1 + x)),),
    )
)
ACOS = define(
    Op(
        "acos",
        np.arccos,
        INEXACT,
        ulp=4,
        cost=58,
        derivative=(lambda f, g, y, x: -g / f.sqrt((1 - x) * (1 + x)),),
    )
)
ATAN = define(
    Op("atan", np.arctan, INEXACT, ulp=4, cost=50, derivative=(lambda f, g, y, x: g / (1 + x * x),))
)
ATAN2 = define(
    Op(
        "atan2",
        np.arctan2,
        FLOATS,
        arity=2,
        ulp=4,
        cost=70,
        derivative=(
            lambda f, g, y, x1, x2: g * _over_squares(f, x2, x1),
            lambda f, g, y, x1, x2: -g * _over_squares(f, x1, x2),
        ),
    )
)
