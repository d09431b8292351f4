"""A row for each op that gives floats of floats, made from its record."""

from functools import partial

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.array.arguments import apply
from glbackend.core.dtypes import COMPLEX64, COMPLEX128, FLOAT64
from glbackend.ops import OPS
from glbackend.ops.shader_functions import has_shader
from tests.transforms.checker import Input, complexes, on_numpy_alone, positive, row

UNIT = Input((7,), -0.9, 0.9)
DOMAINS = {
    **dict.fromkeys(("asin", "acos", "atanh", "erfinv", "log1p", "tan"), (UNIT,)),
    **dict.fromkeys(
        ("log", "log2", "log10", "sqrt", "rsqrt", "cbrt", "reciprocal"), (positive(7),)
    ),
    **dict.fromkeys(("divide", "floor_divide", "remainder", "fmod"), ((7,), positive(7))),
    **dict.fromkeys(("hardswish", "clipped_relu"), (Input((9,), -5, 8),)),
    "acosh": (Input((7,), 1.2, 4),),
    "erfcinv": (Input((7,), 0.1, 1.9),),
    "pow": (positive(7), (7,)),
    "clip": ((15,), Input((15,), -1.5, 0.7), Input((15,), -0.3, 1.6)),
}
PARAMETERS = {"softplus": {"beta": 1.5}, "elu": {"alpha": 0.75}, "leaky_relu": {"slope": 0.25}}


def gives_floats(op, dtype):
    result = op.result(dtype) if op.result else dtype
    return dtype in op.dtypes and result.kind in "fc" and not (op.takes_dtype or op.conditions)


ROWS = {
    "where": row(lambda x, y: gnp.where(x > 0, x * y, gnp.sin(y)), (2, 3), (3,)),
    "astype": row(lambda x: gnp.exp(x.astype(gnp.result_type(x, 1j)) * 1j), (5,)),
    "a whole power of a negative number": row(lambda x: (x**2, x**3, x**-2, x**1, x**0), (4,)),
    "a number to a power": row(lambda x: 1.7**x, (4,)),
    "one number for all": row(lambda x, y: x * y / (y + 3), (2, 3), ()),
    "ldexp and frexp": row(lambda x: (gnp.ldexp(x, 3) * x, gnp.frexp(x)[0] * x), positive(5)),
    "modf, divmod and round": row(lambda x: (*gnp.modf(x), *divmod(x, 0.7), x.round() * x), (5,)),
    "angle and parts": row(lambda z: (gnp.angle(z), z.real * z.imag, z.conj() * z), complexes(5)),
    "sinc, heaviside, nan_to_num": row(
        lambda x: (gnp.sinc(x), gnp.heaviside(x, 0.5) * x, gnp.nan_to_num(x) * x), (6,)
    ),
    "silu": row(lambda x: x * gl.sigmoid(x), (5,)),
}
for name, op in OPS.items():
    function = partial(apply, op, **PARAMETERS.get(name, {}))
    if gives_floats(op, FLOAT64):
        ROWS[name] = row(function, *DOMAINS.get(name, [(7,), Input((7,), -1.7, 2.1)][: op.arity]))
    if gives_floats(op, COMPLEX128):
        is_served = has_shader(op, COMPLEX64, op.result(COMPLEX64) if op.result else COMPLEX64)
        ROWS[f"complex {name}"] = row(function, *[complexes(4)] * op.arity, on_shaders=is_served)
on_numpy_alone(ROWS, "a whole power", "modf", "sinc", "silu")
