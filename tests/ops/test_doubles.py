"""The float64 results that must be exact, and the arguments at which methods break."""

from fractions import Fraction
from math import floor

import mpmath
import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL, COMPLEXES, FLOAT64, INEXACT, WIDE
from glbackend.qualification.op_cases import wide_cases
from glbackend.qualification.op_checks import expected
from glbackend.qualification.samples import inputs_for
from tests.support import by_name
from tests.support.arrays import assert_same_bits, assert_within_ulp
from tests.support.by_name import assert_identical

pytestmark = pytest.mark.usefixtures("needs_doubles")

STEP = 2.0**-52


def run(backend, name, *inputs):
    return by_name.run(backend, name, *np.broadcast_arrays(*inputs), dtype=np.float64)


def significands(rng, count):
    """From 1 to 2: random ones, short ones, and those a few steps from either end."""
    steps = rng.integers(0, 40, count) * STEP
    short = rng.integers(1 << 12, 1 << 13, count) / (1 << 12)
    choices = [rng.uniform(1, 2, count), short, 1 + steps, 2 - STEP - steps]
    return np.choose(rng.integers(0, 4, count), choices)


def test_fusion_changes_no_result(gl_backend):
    x = gl.asarray([1.0, 1 + 2**-27, np.inf], gl.float64)
    assert_identical(((x + 1e17) - 1e17).numpy(), [0, 0, np.inf])
    assert_identical((x * x - (1 + 2**-26)).numpy(), [-(2**-26), 0, np.inf])
    assert_identical(gl.jit(lambda x: (x - x) + x * 0)(x).numpy(), [0, 0, np.nan])


@pytest.fixture(params=["packed_backend", "sloppy_doubles"])
def backend(request):
    return request.getfixturevalue(request.param)


def test_division_and_square_root_give_numpys_bits(backend):
    rng = np.random.default_rng(0)
    a, b = np.ldexp(significands(rng, (2, 1 << 14)), rng.integers(-500, 500, (2, 1 << 14)))
    assert_identical(run(backend, "divide", a, b), a / b)
    assert_identical(run(backend, "divide", a * b, b), a * b / b)
    # The squares of midpoints are the hardest roots to round.
    x = np.concatenate([a, b * np.nextafter(b, np.inf), b * b, np.arange(1 << 14) * 5e-324])
    assert_identical(run(backend, "sqrt", x), np.sqrt(x))


def test_remainders_and_floors_are_exact(backend):
    rng = np.random.default_rng(1)
    sizes = np.ldexp(significands(rng, (2, 4096)), rng.integers(-1074, 1023, (2, 4096)))
    a, b = sizes * rng.choice([-1, 1], sizes.shape)
    b[::2] = np.ldexp(significands(rng, 2048), rng.integers(-9, 9, 2048))
    a[::2] = b[::2] * np.round(rng.normal(size=2048) * np.exp2(rng.uniform(0, 50, 2048)))
    assert_identical(run(backend, "fmod", a, b), np.fmod(a, b))
    assert_identical(run(backend, "remainder", a, b), np.remainder(a, b))
    floors = [floor(Fraction(x) / Fraction(y)) for x, y in zip(a[::2], b[::2], strict=True)]
    assert run(backend, "floor_divide", a[::2], b[::2]).tolist() == floors


def test_results_that_are_doubles_come_out_exactly(backend):
    powers = [(x, n) for x in range(-40, 41) for n in range(1, 60) if abs(x) ** n < 2**53]
    powers += [(10, n) for n in range(23)] + [(2, n) for n in range(-1074, 1024)]
    exact = [float(Fraction(x) ** n) for x, n in powers]
    assert run(backend, "pow", *np.transpose(powers)).tolist() == exact
    whole = np.arange(1.0, 4097)
    assert_identical(run(backend, "pow", whole**2, 0.5), whole)
    assert_identical(run(backend, "pow", np.pi * whole**70, 1.0), np.pi * whole**70)
    assert_identical(run(backend, "cbrt", -(whole**3)), -whole)
    assert_identical(run(backend, "hypot", 3 * whole, 4 * whole), 5 * whole)
    exponents = np.arange(-1074, 1024)
    assert_identical(run(backend, "log2", np.ldexp(1.0, exponents)), exponents)
    assert_identical(run(backend, "log10", [float(f"1e{n}") for n in range(309)]), range(309))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_of_every_exponent_and_those_nearest_a_quarter_turn(packed_backend, name):
    nearest = [np.ldexp(6381956970095103.0, 797), 45.553093477052, 321307.9594422229, 1e22, 1e300]
    # Each convergent's numerator is a double that is very near a multiple of π/2.
    with mpmath.workprec(1300):
        for exponent in range(-40, 970, 7):
            turns = Fraction(int(mpmath.ldexp(2 / mpmath.pi, exponent + 200)), 1 << 200)
            nearest.append(np.ldexp(float(turns.limit_denominator(1 << 53).denominator), exponent))
    x = np.concatenate(
        [nearest, np.ldexp(significands(np.random.default_rng(2), 1024), range(1024))]
    )
    with mpmath.workprec(80):
        want = [float(getattr(mpmath, name)(mpmath.mpf(angle))) for angle in x]
    assert_within_ulp(run(packed_backend, name, x), want, 3, x)


def near_ties(dtype):
    """The midpoints between values of a narrow float, and the doubles on either side of them."""
    info, bits = np.finfo(dtype), f"u{np.dtype(dtype).itemsize}"
    top = int(info.max.view(bits))
    patterns = [0, 1, 2, top - 1, *np.random.default_rng(3).integers(0, top, 2000)]
    lower = np.array([*patterns, *(np.array(patterns) >> 7)], bits)
    ties = (lower.view(dtype).astype(float) + (lower + 1).view(dtype)) / 2
    ties = np.append(ties, (float(info.max) + 2.0**info.maxexp) / 2)
    return np.concatenate([ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_narrowing_rounds_once(gl_backend, dtype):
    x = near_ties(dtype)
    with np.errstate(over="ignore"):
        assert_identical(gl.asarray(x).astype(dtype).numpy(), x.astype(dtype))


@pytest.mark.parametrize("source", sorted(ALL, key=str), ids=str)
def test_casts_give_the_bits_that_the_numpy_kernel_gives(packed_backend, shared_backends, source):
    casts = [
        case
        for case in wide_cases()
        if case.dtype == source and case.chosen is not None and case.dtypes & WIDE & INEXACT
    ]
    inputs = inputs_for([source], small=False)
    x = packed_backend.asarray(inputs[0])
    results = [case.record(packed_backend, [x], case.keywords[0]) for case in casts]
    gl.realize(*results)  # together, so that they share programs
    assert source in COMPLEXES or FLOAT64 in [case.chosen for case in casts]
    for case, got in zip(casts, results, strict=True):
        twin = case.record(shared_backends("cpu"), inputs, case.keywords[0]).numpy()
        with np.errstate(all="ignore"):
            want = expected(case, inputs, case.keywords[0]).astype(case.chosen)
        assert_same_bits(twin, want, inputs[0], str(case))
        assert_same_bits(got.numpy(), want, inputs[0], str(case))
