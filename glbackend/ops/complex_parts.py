"""The parts of complex numbers. A real number is its own real part and conjugate."""

import numpy as np

from glbackend.core.dtypes import NUMBERS
from glbackend.ops.arithmetic import real_dtype
from glbackend.ops.record import NanRule, Op, define, unchanged

REAL = define(
    Op("real", np.real, NUMBERS, nan=NanRule.OWN, result=real_dtype, derivative=(unchanged,))
)
IMAG = define(
    Op(
        "imag",
        np.imag,
        NUMBERS,
        nan=NanRule.OWN,
        result=real_dtype,
        derivative=(lambda f, g, y, x: f.from_parts(0, -g),),
    )
)
CONJ = define(
    Op("conj", np.conj, NUMBERS, nan=NanRule.OWN, derivative=(lambda f, g, y, x: f.conj(g),))
)
