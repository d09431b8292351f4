"""The circular functions at their hardest: huge angles, and those beside a multiple of π/2."""

import mpmath
import numpy as np
import pytest

from tests.support.arrays import assert_within_ulp
from tests.support.by_name import assert_identical, random_normals, run

INF, NAN, PI = np.inf, np.nan, np.pi
FORWARD = ["sin", "cos", "tan"]


def nearest_to_quarter_turns():
    """For each exponent, floats that come very near a multiple of π/2, by continued fractions."""
    angles = []
    with mpmath.workprec(400):
        for exponent in range(-23, 105):
            rest = mpmath.ldexp(2 / mpmath.pi, exponent)
            before, count = 0, 1
            while count < 2**24:
                angles.append(float(mpmath.ldexp(count, exponent)))
                rest = 1 / mpmath.frac(rest)
                before, count = count, int(rest) * count + before
    return np.unique(angles)


def true_values(name, angles):
    with mpmath.workprec(80):
        return [float(getattr(mpmath, name)(angle)) for angle in angles.tolist()]


@pytest.fixture(scope="module")
def hard_angles():
    angles = nearest_to_quarter_turns()
    assert 16367173 * 2.0**72 in angles  # the nearest of all
    multiples = np.arange(1, 4200, 3) * PI / 2
    return np.concatenate([angles, -multiples]).astype(np.float32)


@pytest.mark.parametrize("name", FORWARD)
def test_angles_beside_a_quarter_turn(any_backend, hard_angles, name):
    got = run(any_backend, name, hard_angles)
    assert_within_ulp(got, true_values(name, hard_angles), 4, hard_angles)


@pytest.mark.parametrize("name", FORWARD)
def test_a_huge_angle_leaves_its_neighbours_alone(gl_backend, name):
    rng = np.random.default_rng(0)
    ordinary, huge = random_normals(rng, 64, -3, 12), random_normals(rng, 64, 13)
    huge[::7] = INF
    # Each of the 16 ways to place huge angles in a texel.
    is_huge = (np.arange(16)[:, None] >> np.arange(4) & 1).ravel() == 1
    apart = np.where(is_huge, run(gl_backend, name, huge), run(gl_backend, name, ordinary))
    assert_identical(run(gl_backend, name, np.where(is_huge, huge, ordinary)), apart)


def test_huge_sines(any_backend):
    x = [1e10, 1e30, -3.4028235e38]
    assert_within_ulp(run(any_backend, "sin", x), [-0.48750603, -0.79116344, 0.52187652], 4, x)


@pytest.mark.parametrize(
    ("name", "inputs", "want"),
    [
        ("sin", [0, -0.0, 1e-30, PI / 2, -PI / 2, INF, -INF], [0, -0.0, 1e-30, 1, -1, NAN, NAN]),
        ("cos", [0, -0.0, 1e-5, PI, INF], [1, 1, 1, -1, NAN]),
        ("tan", [0, -0.0, 1e-30, INF, -INF], [0, -0.0, 1e-30, NAN, NAN]),
        ("asin", [-0.0, 1e-30, 1, -1, 1.0000001, -INF], [-0.0, 1e-30, PI / 2, -PI / 2, NAN, NAN]),
        ("acos", [1, 0, -1, -1.0000001, 3e38], [0, PI / 2, PI, NAN, NAN]),
        ("atan", [-0.0, 1e-30, 3e38, -INF], [-0.0, 1e-30, PI / 2, -PI / 2]),
    ],
)
def test_landmarks_are_exact(gl_backend, name, inputs, want):
    assert_identical(run(gl_backend, name, inputs), want)


def test_atan2_on_the_axes_and_at_infinity(any_backend):
    cases = [(0, 0, 0), (0, -0.0, PI), (0, -1, PI), (1, 0, PI / 2), (1, -0.0, PI / 2), (1, INF, 0)]
    cases += [(1, -INF, PI), (INF, 1, PI / 2), (INF, INF, PI / 4), (INF, -INF, 3 * PI / 4)]
    y, x, angle = np.array(cases).T
    for sign in (1, -1):
        got = run(any_backend, "atan2", sign * y, x)
        assert_within_ulp(got, sign * angle, 1, sign * y, x)
        assert (np.signbit(got) == (sign < 0)).all()


@pytest.mark.parametrize(("name", "peak"), [("sin", PI / 2), ("cos", PI)])
def test_peaks_never_pass_one(gl_backend, name, peak):
    assert np.abs(run(gl_backend, name, peak + np.linspace(-1e-3, 1e-3, 4001))).max() == 1
