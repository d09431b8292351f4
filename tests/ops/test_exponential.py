"""What an error bound does not say about exp, log, pow, erf and the activations."""

import mpmath
import numpy as np
import pytest

from glbackend.ops import OPS
from glbackend.qualification.references.exponential import REFERENCES
from glbackend.qualification.ulp import ulp_error
from tests.support.arrays import assert_within_ulp
from tests.support.by_name import assert_identical, run

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("name", "inputs", "want"),
    [
        ("tanh", [44, 1000, -1000, 1e-8, -0.0], [1, 1, -1, 1e-8, -0.0]),
        ("softplus", [20, 50, 100, 3e38, INF, -INF], [20, 50, 100, 3e38, INF, 0]),
        ("sigmoid", [89, 0, INF, -INF, -1000], [1, 0.5, 1, 0, 0]),
        ("exp", [0, -0.0, 1e-10, -1e-10, 88.72284, -INF], [1, 1, 1, 1, INF, 0]),
        ("expm1", [1e-15, -0.0, -100, -INF, 89], [1e-15, -0.0, -1, -1, INF]),
        ("log", [-1, 0, -0.0, 1, INF, -INF], [NAN, -INF, -INF, 0, INF, NAN]),
        ("log1p", [1e-15, -0.0, -1, -2, INF], [1e-15, -0.0, -INF, NAN, INF]),
        ("cosh", [0, 89.41599, -INF], [1, INF, INF]),
        ("asinh", [1e-8, -0.0, -INF], [1e-8, -0.0, -INF]),
        ("acosh", [1, 0.99999994, -1e30, INF], [0, NAN, NAN, INF]),
        ("atanh", [1, -1, 1.0000001, -0.0], [INF, -INF, NAN, -0.0]),
        ("erf", [4.1, -30, INF, -0.0], [1, -1, 1, -0.0]),
        ("erfc", [0, -10, -INF, 11, INF], [1, 2, 2, 0, 0]),
        ("erfinv", [1, -1, 1.0000001, -0.0], [INF, -INF, NAN, -0.0]),
        ("erfcinv", [0, 1, 2, -1e-30, 2.0000002], [INF, 0, -INF, NAN, NAN]),
        ("gelu", [10, 3e38, INF, -20, -INF, 0], [10, 3e38, INF, -0.0, -0.0, 0]),
        ("gelu_tanh", [10, 3e38, INF, -20, -INF, 0], [10, 3e38, INF, -0.0, -0.0, 0]),
        ("hardswish", [3, 3e38, -3, -INF], [3, 3e38, -0.0, -0.0]),
    ],
)
def test_limits_and_landmarks_are_exact(any_backend, name, inputs, want):
    assert_identical(run(any_backend, name, inputs), want)


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sigmoid", "erfc"])
def test_a_nan_comes_back_bit_for_bit_in_every_lane(gl_backend, name):
    payloads = np.array([0x7FC00000, 0xFFC12345, 0x7F800001, 0xFFFFFFFF], np.uint32)
    holds_nan = np.tile(np.eye(4, dtype=bool), (4, 1))
    bits = np.where(holds_nan, np.repeat(payloads, 4)[:, None], np.float32(0.75).view(np.uint32))
    got = run(gl_backend, name, bits.view(np.float32))
    np.testing.assert_array_equal(got.view(np.uint32)[holds_nan], bits[holds_nan])
    assert_within_ulp(got[~holds_nan], REFERENCES[name](0.75), OPS[name].ulp, 0.75)


@pytest.mark.parametrize(
    ("name", "start", "stop"),
    [
        ("exp", -87.33654, -80),
        ("exp", 80, 88.72283),
        ("sinh", 88, 89.41598),
        ("sigmoid", -87.3, -10),
        ("erfc", 2, 9.19),
        ("erfcinv", 1.2e-38, 0.1),
        ("erfinv", 0.9999, 0.99999994),
        ("gelu", -13.14, -2),
        ("gelu_tanh", -10.09, -2),
        # Just above the subnormals, where a flushed intermediate would lose part of the result.
        *((name, 1.2e-38, 1e-30) for name in ["erf", "erfinv", "gelu", "gelu_tanh", "tanh"]),
    ],
)
def test_tails_keep_their_relative_accuracy(any_backend, name, start, stop):
    x = np.geomspace(start, stop, 2000).astype(np.float32)
    want = REFERENCES[name](x.astype(np.float64))
    assert_within_ulp(run(any_backend, name, x), want, OPS[name].ulp, x)


@pytest.mark.parametrize("beta", [0.3, -1.7, 2.0**-100])
def test_softplus_tail_survives_beta(any_backend, beta):
    beta = float(np.float32(beta))
    x = (np.linspace(-160, 20, 2000) / beta).astype(np.float32)
    want = REFERENCES["softplus"](x.astype(np.float64), beta)
    assert_within_ulp(run(any_backend, "softplus", x, beta=beta), want, 4, x)


def test_logarithms_of_exact_powers_are_whole(any_backend):
    twos, tens = np.arange(-126, 128), np.arange(11)
    assert_identical(run(any_backend, "log2", 2.0**twos), twos)
    assert_identical(run(any_backend, "log10", 10.0**tens), tens)


def test_logaddexp_at_infinities_and_far_apart(any_backend):
    a, b = [INF, -INF, INF, -INF, 3e38, 1000], [INF, -INF, -INF, 2, -3e38, 0]
    assert_identical(run(any_backend, "logaddexp", a, b), [INF, -INF, INF, 2, 3e38, 1000])


POW_CASES = [
    *[(-4, 1.5, NAN), (-1.5, 1, -1.5), (0, 0, 1), (1, NAN, 1), (NAN, -0.0, 1), (NAN, 1, NAN)],
    *[(-1, NAN, NAN), (-1, INF, 1), (-1, -INF, 1), (-0.5, INF, 0), (0.5, -INF, INF)],
    *[(-2, INF, INF), (2, -INF, 0), (INF, 1e-30, INF), (INF, -1e-30, 0), (0, 1e-30, 0)],
    *[(-INF, 17, -INF), (-INF, 0.5, INF), (-INF, -3, -0.0), (-INF, -2, 0), (0, -1e-30, INF)],
    *[(-0.0, 3, -0.0), (-0.0, 0.5, 0), (-0.0, -3, -INF), (-0.0, -2, INF)],
    *[(-1, 16777215, -1), (-1, 16777216, 1), (-1, 3e38, 1), (-2, 129, -INF), (2, 128, INF)],
]


def test_pow_special_cases(any_backend):
    base, exponent, want = zip(*POW_CASES, strict=True)
    assert_identical(run(any_backend, "pow", base, exponent), want)


def test_pow_special_cases_with_a_scalar_root(any_backend):
    base = any_backend.asarray(np.array([-INF, -0.0, -1, 9], np.float32))
    assert_identical((base**0.5).numpy(), [INF, 0, NAN, 3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("power", [-3, -2, 0, 1, 2, 3, 4, 7, 8, 9, 10])
def test_a_whole_scalar_power_keeps_signs_and_limits(shared_backends, dtype, power):
    base = np.array([-INF, -4, -0.5, -0.0, 0, 2, INF, NAN], dtype)
    with np.errstate(all="ignore"):
        want = np.float_power(base, power).astype(dtype)
    got = (shared_backends("cpu").asarray(base) ** power).numpy()
    np.testing.assert_array_equal(got, want, strict=True)
    np.testing.assert_array_equal(np.signbit(got[:-1]), np.signbit(want[:-1]))


@pytest.mark.parametrize("power", [-3, 3, 4, 9])
def test_shaders_give_the_same_whole_scalar_powers(gl_backend, power):
    base = gl_backend.asarray(np.array([-INF, -4, -0.0, 2], np.float32))
    limits = [-0.0, -INF] if power < 0 else [-INF, -0.0] if power % 2 else [INF, 0]
    assert_identical((base**power).numpy(), [limits[0], (-4.0) ** power, limits[1], 2.0**power])


def test_pow_is_exact_where_the_result_is_a_float(any_backend):
    cases = [(x, n, x**n) for x in range(-4096, 4097) for n in range(16) if abs(x) ** n <= 2**24]
    cases += [(x / 8, n, (x / 8) ** n) for x, n, _ in cases[::7]]
    cases += [(10, n, 10**n) for n in range(11)]
    cases += [(-2, n, (-2.0) ** n) for n in range(-126, 128)]
    cases += [(x * x * 4.0**k, 0.5, x * 2.0**k) for x in range(4097) for k in (-60, 0, 50)]
    base, exponent, want = zip(*cases, strict=True)
    assert_identical(run(any_backend, "pow", base, exponent), want)


def test_pow_holds_its_bound_where_the_exponent_magnifies_the_logarithm(any_backend):
    rng = np.random.default_rng(0)
    base = np.exp(rng.choice([0.35, 1e-2, 1e-5], 20000) * rng.uniform(0.1, 1, 20000))
    base = (base ** rng.choice([-1, 1], base.size)).astype(np.float32).astype(np.float64)
    exponent = (rng.uniform(-127, 129, base.size) / np.log2(base)).astype(np.float32)
    assert_within_ulp(run(any_backend, "pow", base, exponent), base**exponent, 8, base, exponent)


def test_integer_pow_wraps_and_truncates(any_backend):
    base = [3, -3, 2, 7, 0, 1, -1, -1, 2, 0, -(2**31), -1]
    exponent = [21, 19, 32, 2**31 - 1, 0, -5, -5, -4, -1, -1, -1, -(2**31)]
    want = [1870418611, -1162261467, 0, -1227133513, 1, 1, -1, 1, 0, 0, 0, 1]
    assert run(any_backend, "pow", base, exponent, dtype=np.int32).tolist() == want


@pytest.mark.parametrize(
    ("name", "params", "error"),
    [
        ("softplus", {"beta": 0}, ValueError),
        ("softplus", {"beta": 1e-60}, ValueError),
        ("softplus", {"beta": INF}, ValueError),
        ("elu", {"alpha": NAN}, ValueError),
        ("leaky_relu", {"slope": 1e60}, ValueError),
        ("leaky_relu", {"slope": "0.1"}, TypeError),
        ("clipped_relu", {"cap": -1}, ValueError),
        ("threshold_relu", {"threshold": NAN}, ValueError),
    ],
)
def test_senseless_parameters_are_refused_by_name(any_backend, name, params, error):
    with pytest.raises(error, match=next(iter(params))):
        any_backend.run(name, any_backend.asarray([1.0]), **params)


def erfcinv(y):
    return mpmath.findroot(lambda a: mpmath.log(mpmath.erfc(a) / y), mpmath.sqrt(-mpmath.log(y)))


@pytest.mark.parametrize(
    ("name", "exact", "inputs"),
    [
        ("erf", mpmath.erf, np.geomspace(1e-9, 6, 60)),
        ("erfc", mpmath.erfc, np.linspace(-3, 26.4, 60)),
        ("gelu", lambda x: x * mpmath.ncdf(x), np.linspace(-37, 6, 60)),
        ("erfinv", mpmath.erfinv, np.tanh(np.geomspace(1e-9, 17, 30))),
        ("erfcinv", erfcinv, np.geomspace(1e-300, 0.9, 30)),
    ],
)
def test_float64_kernels_have_float64_accuracy(name, exact, inputs):
    with mpmath.workdps(40):
        want = [float(exact(mpmath.mpf(x))) for x in inputs]
    assert ulp_error(OPS[name].cpu(inputs), want).max() <= 16


def test_the_ulp_measure():
    largest, tiny = float(np.finfo(np.float32).max), 2.0**-126
    cases = [
        *[(1 + 2.0**-23, 1, 1), (1, 1 - 2.0**-24, 1), (INF, largest, 1), (INF, 1e300, 0)],
        *[(largest, INF, INF), (NAN, NAN, 0), (NAN, 1, INF), (1, NAN, INF), (-INF, INF, INF)],
        *[(0, tiny / 2, 0), (0, 2 * tiny, 2**22), (tiny / 2, 0, 2**22)],
    ]
    got, want, error = zip(*cases, strict=True)
    assert ulp_error(np.array(got, np.float32), want).tolist() == list(error)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("centre", [0, 20], ids=["mixed", "lopsided"])
@pytest.mark.parametrize(
    "name", ["sigmoid", "softplus", "elu", "leaky_relu", "clipped_relu", "threshold_relu", "erfc"]
)
def test_numpys_kernel_gives_long_arrays_the_bits_of_short_ones(
    shared_backends, name, centre, dtype
):
    backend = shared_backends("cpu")
    x = np.random.default_rng(0).normal(centre, 5, (3, 3001)).astype(dtype)
    x[0, :7] = 0.0, -0.0, INF, -INF, NAN, 1, 6
    rows = [backend.run(name, backend.asarray(row)).numpy() for row in x]
    assert_identical(backend.run(name, backend.asarray(x)).numpy(), np.stack(rows))
