"""What reads a float by its bits sees subnormals, whatever a driver's arithmetic makes of them."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.qualification.references.selection import REFERENCES
from tests.support.arrays import assert_same

TINY = np.finfo(np.float32).tiny
SIZES = np.array([0, 2.0**-149, TINY / 256, TINY - 2.0**-149, TINY, 1], np.float32)
VALUES = np.random.default_rng(0).choice(np.concatenate([SIZES, -SIZES]), (2, 40, 4))

CALLS = {
    "astype": lambda xp, a, b: xp.astype(a, xp.bool),
    "logical_and": lambda xp, a, b: xp.logical_and(a, b),
    "logical_or": lambda xp, a, b: xp.logical_or(a, b),
    "logical_xor": lambda xp, a, b: xp.logical_xor(a, b),
    "logical_not": lambda xp, a, b: xp.logical_not(a),
    "any": lambda xp, a, b: xp.any(a[:, :2], axis=1),
    "all": lambda xp, a, b: xp.all(a, axis=1),
    "count_nonzero": lambda xp, a, b: xp.astype(xp.count_nonzero(a, axis=1), xp.int32),
    "argmax": lambda xp, a, b: xp.astype(xp.argmax(a, axis=1), xp.int32),
    "sign": lambda xp, a, b: xp.sign(a),
    "abs": lambda xp, a, b: xp.abs(a),
    "negative": lambda xp, a, b: xp.negative(a),
    "copysign": lambda xp, a, b: xp.copysign(a, b),
    "nextafter": lambda xp, a, b: xp.nextafter(a, b),
    "first power": lambda xp, a, b: xp.pow(a, xp.maximum(b, 1.0)),
    "maximum": lambda xp, a, b: xp.maximum(xp.abs(a), xp.abs(b)),
}

# A compiler is likeliest to use float instructions on a value that has been through a selection.
OPERANDS = {
    "stored": gl.asarray,
    "gathered": lambda array: gl.asarray(array.T.copy()).T,
    "selected": lambda array: gl.where(gl.asarray(np.ones(array.shape, bool)), array, 1.0),
}


def expected(name):
    """From the bits, or in float64, where none of these values is subnormal."""
    if name == "nextafter":
        return REFERENCES[name](*VALUES)
    wide = CALLS[name](np, *VALUES.astype(np.float64))
    return wide.astype(np.float32) if wide.dtype == np.float64 else wide


@pytest.mark.parametrize("operand", OPERANDS)
@pytest.mark.parametrize("name", CALLS)
def test_subnormals_are_not_zero(name, operand, gl_backend):
    assert_same(CALLS[name](gl, *map(OPERANDS[operand], VALUES)), expected(name))
