"""Only arithmetic may take a subnormal for zero. The other ops read and write its bits."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.ops import OPS
from glbackend.qualification.references import REFERENCES
from glbackend.qualification.ulp import ulp_error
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
    "floor": lambda xp, a, b: xp.floor(a),
    "ceil": lambda xp, a, b: xp.ceil(a),
    "equal": lambda xp, a, b: a == b,
    "not_equal": lambda xp, a, b: a != b,
    "less": lambda xp, a, b: a < b,
    "less_equal": lambda xp, a, b: a <= b,
    "greater": lambda xp, a, b: a > b,
    "greater_equal": lambda xp, a, b: a >= b,
    "with zero": lambda xp, a, b: (a > 0) ^ (b == 0),
    "with a number": lambda xp, a, b: (a >= 2.0**-149) ^ (-(2.0**-134) < b),  # noqa: SIM300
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


_RNG = np.random.default_rng(1)
# Of every length, and on into the normal numbers.
SMALL = (_RNG.integers(1 << 24, 1 << 25, 2000) >> _RNG.integers(0, 25, 2000)).astype(np.int32)
SMALL = SMALL.view(np.float32)
SIGNED = SMALL * _RNG.choice(np.float32([-1, 1]), 2000)
TAIL = np.linspace(-106, -86, 2000, dtype=np.float32)

ROUNDED = [
    *((name, [SIGNED]) for name in ("log", "log2", "log10", "log1p", "expm1")),
    *((name, [SIGNED]) for name in ("sqrt", "rsqrt", "cbrt")),
    *((name, [TAIL]) for name in ("exp", "sigmoid")),
    *((name, [SIGNED, SIGNED[::-1]]) for name in ("hypot", "atan2")),
    ("pow", [SIGNED, np.resize(np.float32([0.5, 1 / 3, -0.25, 1, 1.01, -1, 0]), 2000)]),
    ("pow", [np.full(2000, np.e, np.float32), TAIL]),
    ("pow", [np.sqrt(SMALL), np.full(2000, 2, np.float32)]),
    ("pow", [np.resize(np.float32([0, np.inf, -2, 2, 1]), 2000), SIGNED]),
]


@pytest.mark.parametrize(("name", "inputs"), ROUNDED, ids=[name for name, _ in ROUNDED])
def test_functions_take_and_give_subnormals(name, inputs, any_backend):
    got = any_backend.run(name, *map(any_backend.asarray, inputs)).numpy()
    with np.errstate(all="ignore"):
        want = REFERENCES[name](*(x.astype(np.float64) for x in inputs))
    assert ulp_error(got, want, may_flush=False).max() <= OPS[name].ulp


def test_exact_results_stay_exact(any_backend):
    x = any_backend.asarray(np.float32([2.0**-148, 9 * 2.0**-140]))
    assert gl.sqrt(x).tolist() == gl.pow(x, 0.5).tolist() == [2.0**-74, 3 * 2.0**-70]
    whole = np.arange(-149, -120, dtype=np.float32)
    powers = gl.pow(2.0, any_backend.asarray(whole))
    assert powers.tolist() == [2.0**n for n in whole.tolist()]
    assert_same(gl.log2(powers), whole)


@pytest.mark.parametrize("name", ["abs", "sign", "sqrt", "log", "exp"])
def test_complex_functions_take_and_give_subnormals(name, any_backend):
    z = (TAIL + 2j * np.sin(TAIL) if name == "exp" else SIGNED + 1j * SIGNED[::-1]).astype("c8")
    want = getattr(np, name)(z.astype(complex))
    error = np.abs(getattr(gl, name)(any_backend.asarray(z)).numpy() - want)
    assert (error <= 8 * np.spacing(np.abs(want).astype(np.float32))).all()


def test_complex128_exp_gives_subnormals(needs_doubles, gl_backend):
    z = np.linspace(-746, -735, 100) + 2j
    assert np.abs(gl.exp(gl.asarray(z)).numpy() - np.exp(z)).max() <= 1e-323


def test_unique_tells_subnormals_apart(gl_backend):
    assert_same(gl.unique_values(gl.asarray(SIGNED)), np.unique(SIGNED))


@pytest.mark.parametrize("mode", ["cpu", "auto"])
def test_placement_does_not_change_a_chain(mode, new_backend, auto_prefers_shaders):
    backend = new_backend(mode=mode)
    x = backend.asarray(np.full(64, -100, np.float32))
    # e^-100 is nearest to 27 steps of 2^-149.
    assert np.allclose(gl.jit(lambda y: gl.log(gl.exp(y)))(x).numpy(), np.log(27 * 2.0**-149))
    assert backend.stats().launches == (mode == "auto")
