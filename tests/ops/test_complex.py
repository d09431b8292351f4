"""Complex results as literals: the standard's special cases, branch cuts and the range's ends."""

from math import inf, nan, pi

import numpy as np
import pytest

import glbackend as gl
from tests.support.by_name import assert_identical, run

pytestmark = pytest.mark.usefixtures("needs_doubles")

# Each pair is an argument and its result. Conjugating the one conjugates the other.
SPECIAL_CASES = {
    "exp": [
        ((0, 0), (1, 0)),
        ((1, inf), (nan, nan)),
        ((inf, 0), (inf, 0)),
        ((inf, 2), (-inf, inf)),
        ((-inf, 2), (-0.0, 0)),
        ((inf, nan), (inf, nan)),
        ((nan, 0), (nan, 0)),
        ((nan, 1), (nan, nan)),
    ],
    "log": [
        ((-0.0, 0), (-inf, pi)),
        ((0, 0), (-inf, 0)),
        ((-1, 0), (0, pi)),
        ((1, inf), (inf, pi / 2)),
        ((-inf, 1), (inf, pi)),
        ((-inf, inf), (inf, 3 * pi / 4)),
        ((inf, nan), (inf, nan)),
        ((nan, inf), (inf, nan)),
        ((1, nan), (nan, nan)),
    ],
    "sqrt": [
        ((-0.0, 0), (0, 0)),
        ((-4, 0), (0, 2)),
        ((3, 4), (2, 1)),
        ((nan, inf), (inf, inf)),
        ((-inf, 1), (0, inf)),
        ((inf, 1), (inf, 0)),
        ((inf, nan), (inf, nan)),
        ((nan, 1), (nan, nan)),
    ],
    "cosh": [((0, 0), (1, 0)), ((inf, 0), (inf, 0)), ((inf, 2), (-inf, inf))],
    "sinh": [((-0.0, 0), (-0.0, 0)), ((-inf, 0), (-inf, 0)), ((nan, 0), (nan, 0))],
    "expm1": [
        ((-0.0, 0), (0, 0)),
        ((1, inf), (nan, nan)),
        ((inf, 0), (inf, 0)),
        ((inf, 2), (-inf, inf)),
        ((-inf, 2), (-1, 0)),
        ((nan, 0), (nan, 0)),
    ],
    "log1p": [((-1, 0), (-inf, 0)), ((1, inf), (inf, pi / 2)), ((nan, inf), (inf, nan))],
    "acos": [
        ((-0.0, 0), (pi / 2, -0.0)),
        ((0, nan), (pi / 2, nan)),
        ((1, inf), (pi / 2, -inf)),
        ((-inf, 1), (pi, -inf)),
        ((inf, 1), (0, -inf)),
        ((-inf, inf), (3 * pi / 4, -inf)),
        ((nan, inf), (nan, -inf)),
    ],
    "acosh": [((0, 0), (0, pi / 2)), ((-inf, 1), (inf, pi)), ((inf, nan), (inf, nan))],
    "asin": [((-0.0, 0), (-0.0, 0)), ((1, 0), (pi / 2, 0)), ((0, nan), (0, nan))],
    "asinh": [((inf, inf), (inf, pi / 4)), ((inf, nan), (inf, nan)), ((nan, 0), (nan, 0))],
    "atan": [((0, 1), (0, inf)), ((-inf, 1), (-pi / 2, 0)), ((nan, 0), (nan, 0))],
    "atanh": [
        ((1, 0), (inf, 0)),
        ((0, nan), (0, nan)),
        ((1, inf), (0, pi / 2)),
        ((-inf, 1), (-0.0, pi / 2)),
        ((inf, nan), (0, nan)),
        ((nan, 1), (nan, nan)),
    ],
    "tanh": [((inf, 2), (1, 0)), ((-inf, inf), (-1, 0)), ((0, inf), (0, nan))],
}


@pytest.fixture(params=[("packed", np.complex64), ("scalar", np.complex128)], ids=["64", "128"])
def dtype(request, shared_backends):
    """With its backend as the default one. test_wide_ops.py compiles the same programs."""
    layout, dtype = request.param
    with shared_backends(layout):
        yield dtype


def call(dtype, name, *inputs):
    return run(gl.asarray(0).device, name, *inputs, dtype=dtype)


@pytest.mark.parametrize("name", SPECIAL_CASES)
def test_special_cases(dtype, name):
    z, want = np.array([[complex(*parts) for parts in pair] for pair in SPECIAL_CASES[name]]).T
    got, want = call(dtype, name, [*z, *z.conj()]), np.concatenate([want, want.conj()])
    assert_identical(got.real, want.real)
    assert_identical(got.imag, want.imag)


def test_nothing_overflows_or_underflows_on_the_way(dtype):
    info = np.finfo(dtype)
    sizes = np.array([2.0 ** (info.maxexp - 3), 2.0**info.minexp])
    assert call(dtype, "abs", sizes * (3 + 4j)).tolist() == (5 * sizes).tolist()
    assert call(dtype, "divide", sizes * (7 + 1j), sizes * (7 + 7j)) == pytest.approx(
        4 / 7 - 3j / 7
    )
    assert call(dtype, "sign", sizes * (7 + 7j)) == pytest.approx((1 + 1j) / 2**0.5)
    assert call(dtype, "log", sizes * (7 + 7j)) == pytest.approx(np.log(sizes) + np.log(7 + 7j))
    assert call(dtype, "sqrt", sizes * (7 + 7j)) / sizes**0.5 == pytest.approx((7 + 7j) ** 0.5)
    past = complex(np.log(float(info.max)) + 0.25, pi / 4)
    assert np.isfinite([call(dtype, "exp", [past]), call(dtype, "cosh", [past + 0.69])]).all()


@pytest.mark.parametrize("on_shaders", [True, False])
def test_products_that_overflow_leave_each_part_right(dtype, on_shaders, shared_backends):
    root = 2.0 ** (np.finfo(dtype).maxexp // 2)
    z = np.array([4.5e13 - 6e7j, 6e7 - 4.5e13j, 4 + 4j, 1 + 0.25j]) * root
    want = [(inf, -inf), (-inf, -inf), (0, inf), (15 / 16 * root * root, root / 2 * root)]
    with gl.asarray(0).device if on_shaders else shared_backends("cpu"):
        for got in call(dtype, "square", z), call(dtype, "multiply", z, z):
            assert [(x.real, x.imag) for x in got.tolist()] == want


def test_the_inverse_functions_keep_their_digits_at_the_branch_points(dtype):
    tiny = float(np.finfo(dtype).tiny)
    near = {"rel": 1e-6, "abs": 0}
    assert call(dtype, "acos", [1 + tiny * 1j]) == pytest.approx((1 - 1j) * tiny**0.5, **near)
    want = complex(np.log(2 / tiny) / 2, pi / 4)
    assert call(dtype, "atanh", [1 + tiny * 1j]) == pytest.approx(want, **near)
    assert call(dtype, "log1p", [1e-10j]).real == pytest.approx(5e-21, **near)
    assert call(dtype, "expm1", [1e-10j]).real == pytest.approx(-5e-21, **near)


def test_gaussian_integers_stay_exact(dtype):
    z = np.array([1 + 1j, 2 - 1j, -3j, 4])
    assert call(dtype, "pow", z, [10, 7, 3, -2]).tolist() == [32j, -278 + 29j, 27j, 1 / 16]
    assert call(dtype, "pow", [0, 0, nan], [0, 2.5, 0]).tolist() == [1, 0, 1]
    assert call(dtype, "divide", z * 3, [3] * 4).tolist() == z.tolist()


def test_both_complex_types_and_a_real_one_share_a_shader(packed_backend):
    z = np.array([1 + 2j, -3 + 0.5j], np.complex64)
    x, before = gl.asarray(z), packed_backend.stats().launches
    got = (gl.conj(x) / x).astype(gl.complex128) * gl.conj(x.astype(gl.complex128)) + gl.exp(x.real)
    np.testing.assert_allclose(got.numpy(), z.conj() ** 2 / z + np.exp(z.real), rtol=1e-6)
    assert packed_backend.stats().launches == before + 1
