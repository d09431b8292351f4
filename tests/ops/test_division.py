"""Quotients, remainders and roots are exact wherever they can be, on sloppy hardware too."""

import math
from fractions import Fraction

import numpy as np
import pytest

from glbackend.qualification.references.algebraic import REFERENCES
from glbackend.qualification.samples import random_values, special_values
from glbackend.qualification.ulp import ulp_error
from tests.support.arrays import assert_errors
from tests.support.by_name import assert_identical, random_normals, run

INF, NAN = np.inf, np.nan
LARGEST = float(np.finfo(np.float32).max)
TINY = 2.0**-126


@pytest.fixture(params=["packed", "scalar", "cpu", "sloppy"])
def backend(request, shared_backends):
    if request.param == "sloppy":
        return request.getfixturevalue("sloppy_backend")
    return shared_backends(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("divide", [(165, 15, 11), (LARGEST, LARGEST, 1), (3 * 2.0**126, 3 * 2.0**125, 2)]),
        ("divide", [(TINY, TINY, 1), (LARGEST, 0.5, INF), (2.0**127, 0.75, 2.0**127 / 0.75)]),
        ("divide", [(TINY, 0.75, TINY / 0.75), (1, -0.0, -INF), (-1, INF, -0.0), (-0.0, 3, -0.0)]),
        ("divide", [(0, 0, NAN), (INF, INF, NAN), (INF, -LARGEST, -INF), (0, TINY, 0)]),
        ("floor_divide", [(91, 7, 13), (1, 0.1, 9), (-1, 0.1, -10), (-7, 2, -4), (0, -3, -0.0)]),
        ("floor_divide", [(-1e-30, 1e30, -1), (1e-30, 1e30, 0), (1e30, 1e-30, INF), (1, 0, INF)]),
        ("floor_divide", [(INF, -2, -INF), (1, -INF, -0.0), (INF, INF, NAN), (0, 0, NAN)]),
        ("remainder", [(91, 7, 0), (1e10, 3, 1), (-1, 768, 767), (7, -2, -1), (6, -3, -0.0)]),
        ("remainder", [(-0.0, 3, 0), (-1e-30, 1, 1), (1, -INF, -INF), (-1, -INF, -1)]),
        ("remainder", [(1, 0, NAN), (INF, 1, NAN), (0, -INF, -0.0), (LARGEST, TINY, 0)]),
        ("fmod", [(-7, 2, -1), (-6, 3, -0.0), (1, -INF, 1), (1, 0, NAN), (INF, INF, NAN)]),
        ("reciprocal", [(4, 0.25), (2.0**126, TINY), (-0.0, -INF), (-INF, -0.0)]),
        ("sqrt", [(-0.0, -0.0), (INF, INF), (-TINY, NAN), (-INF, NAN), (TINY, 2.0**-63)]),
        ("rsqrt", [(4, 0.5), (1, 1), (0, INF), (-0.0, -INF), (INF, 0), (-1, NAN), (-INF, NAN)]),
        ("cbrt", [(-0.0, -0.0), (-INF, -INF), (NAN, NAN)]),
        ("hypot", [(3, -4, 5), (3 * 2.0**125, 2.0**127, 5 * 2.0**125), (LARGEST, LARGEST, INF)]),
        ("hypot", [(3 * TINY, 4 * TINY, 5 * TINY), (NAN, -INF, INF), (0, NAN, NAN), (0, -0.0, 0)]),
    ],
)
def test_literal_cases(backend, name, cases):
    *inputs, want = zip(*cases, strict=True)
    assert_identical(run(backend, name, *inputs), want)


def test_the_ceiling_of_a_whole_quotient(backend):
    quotient = backend.asarray([165.0]) / 15
    assert backend.run("ceil", quotient).tolist() == [11]


def test_representable_quotients_are_exact(backend, rng):
    whole, divisor = rng.integers(1, 4096, (2, 4000)) * rng.choice([-1.0, 1.0], (2, 4000))
    divisor = np.ldexp(divisor, rng.integers(-126, 104, 4000))
    assert_identical(run(backend, "divide", whole * divisor, divisor), whole)
    assert_identical(run(backend, "floor_divide", whole * divisor, divisor), whole)
    assert_identical(run(backend, "remainder", whole * divisor, divisor), 0 * divisor)


def test_representable_roots_are_exact(backend, rng):
    root = np.ldexp(np.arange(1.0, 4096), rng.integers(-63, 52, 4095))
    assert_identical(run(backend, "sqrt", root * root), root)
    leg = random_normals(rng, 1000)
    assert_identical(run(backend, "hypot", leg, 0 * leg), np.abs(leg))


@pytest.mark.parametrize("name", ["divide", "reciprocal", "sqrt"])
def test_results_are_as_good_as_correctly_rounded(backend, rng, name):
    inputs = [random_normals(rng, 8000) for _ in range(2 if name == "divide" else 1)]
    with np.errstate(invalid="ignore"):
        want = REFERENCES[name](*(x.astype(np.float64) for x in inputs))
    got = run(backend, name, *inputs)
    errors = np.where(np.abs(want) >= TINY, ulp_error(got, want), 0)
    assert_errors(errors, 0.501, got, want, *inputs)


def test_floor_divide_just_beside_whole_quotients(backend, rng):
    divisor = random_normals(rng, 3000, -60, 60)
    whole = np.trunc(random_normals(rng, 3000, 0, 24))
    dividend = whole * divisor  # rounded, so a little either side of the multiple
    pairs = zip(dividend.tolist(), divisor.tolist(), strict=True)
    want = [math.floor(Fraction(a) / Fraction(b)) for a, b in pairs]
    assert_identical(run(backend, "floor_divide", dividend, divisor), want)


@pytest.mark.parametrize(("name", "exact"), [("fmod", math.fmod), ("remainder", float.__mod__)])
def test_remainders_are_exact_across_any_gap(backend, rng, name, exact):
    a, b = random_normals(rng, 3000), random_normals(rng, 3000, low=-103)
    assert_identical(run(backend, name, a, b), list(map(exact, a.tolist(), b.tolist())))


def test_a_subnormal_fmod_still_counts_in_the_remainder(backend):
    a, b = 4 * TINY * (1 + 2.0**-23), -4 * TINY
    assert_identical(run(backend, "remainder", [a], [b]), [a + 2 * b])


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("remainder", [(-1, 768, 767), (7, -2, -1), (5, 0, 0), (-5, 0, 0), (-(2**31), -1, 0)]),
        ("floor_divide", [(-7, 2, -4), (-5, 0, 0), (0, -3, 0), (-(2**31), -1, -(2**31))]),
        ("fmod", [(-7, 2, -1), (7, -2, 1), (-5, 0, 0), (-(2**31), -1, 0)]),
    ],
)
def test_literal_int32_cases(backend, name, cases):
    *inputs, want = zip(*cases, strict=True)
    assert run(backend, name, *inputs, dtype=np.int32).tolist() == list(want)


@pytest.mark.parametrize("dtype", [np.dtype("int32"), np.dtype("uint32")], ids=str)
@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
def test_integers_at_and_beside_multiples(backend, rng, name, dtype):
    b = np.concatenate([special_values(dtype), random_values(dtype, 1000, rng)])
    multiple = random_values(dtype, b.size, rng) // np.where(b == 0, 1, b) * b
    a, b = np.concatenate([multiple - 1, multiple, multiple + 1]), np.tile(b, 3)
    assert_identical(run(backend, name, a, b, dtype=dtype), REFERENCES[name](a, b))


def test_whole_cubes_have_whole_roots(gl_backend):
    root = np.arange(-255.0, 256)
    assert_identical(run(gl_backend, "cbrt", root**3), root)
