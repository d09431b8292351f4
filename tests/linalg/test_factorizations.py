"""Factorizations on shaders, held to LAPACK's errors in the same precision."""

from math import inf, nan

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
import glbackend.numpy as gnp
from glbackend import linalg
from tests.linalg.hard_matrices import MEASURES, deficient, definite, regular

slow = pytest.mark.slow


def case(*values, quick=False):
    return pytest.param(*values, marks=[] if quick else [slow], id="-".join(map(str, values)))


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def hard_operands(name, rows, columns, dtype):
    rng = np.random.default_rng(0)
    found = definite(rng, rows, dtype) if name in ("cholesky", "eigh") else {}
    general = {} if name == "cholesky" else regular(rng, rows, columns, dtype)
    if name in ("qr", "eigh", "svd"):
        general |= deficient(rng, rows, columns)
    found |= {f"general {x}": a + a.T if name == "eigh" else a for x, a in general.items()}
    stack = np.array(list(found.values())).astype(dtype)
    if name != "solve":
        return list(found), [stack]
    x = rng.standard_normal((len(stack), rows, 2))
    at = list(found).index("general graded columns")
    x[at] /= abs(stack[at]).max(axis=0)[:, None]
    return list(found), [stack, (stack @ x).astype(dtype)]


def assert_near_lapack(name, rows, columns, dtype):
    kinds, operands = hard_operands(name, rows, columns, dtype)
    results = [x.numpy() for x in listed(getattr(linalg, name)(*map(gl.asarray, operands)))]
    assert {x.dtype for x in results} == {np.dtype(dtype)}
    (lapack, errors), poor = MEASURES[name], {}
    for at, kind in enumerate(kinds):
        given = [x[at] for x in operands]
        ours = np.array(errors(*given, *[x[at] for x in results]), float)
        # LAPACK is now and then exact, so its error counts as at least half of one rounding.
        theirs = np.fmax(errors(*given, *listed(lapack(*given))), np.finfo(dtype).eps / 4)
        if not (ours <= 10 * theirs).all():
            poor[kind] = ours / theirs
    assert poor == {}


@pytest.mark.parametrize(
    ("name", "rows", "columns", "dtype"),
    [
        *[case(name, 3, 3, "f4", quick=True) for name in MEASURES],
        *[case(name, 16, 16, "f4") for name in MEASURES],
        *[case(name, 7, 7, "f8") for name in ("cholesky", "solve", "qr")],
        *[case(name, 16, 16, "f8") for name in ("eigh", "svd")],
        *[case(name, *shape, "f4") for name in ("qr", "svd") for shape in [(2, 5), (9, 4)]],
        *[case(name, 70, 70, "f4") for name in ("cholesky", "inv", "qr")],
        case("qr", 130, 5, "f4"),
        case("qr", 5, 19, "f4"),
        case("svd", 130, 5, "f4"),
        case("svd", 5, 19, "f4"),
        *[case(name, 37, 37, "f8") for name in ("cholesky", "solve")],
    ],
)
def test_errors_are_within_ten_times_lapacks(name, rows, columns, dtype, packed_backend, request):
    if dtype == "f8":
        request.getfixturevalue("needs_doubles")
    assert_near_lapack(name, rows, columns, dtype)


@slow
@pytest.mark.parametrize(
    ("options", "name", "side"),
    [
        ({"launch": "fragment"}, "svd", 3),
        ({"launch": "fragment"}, "inv", 6),
        ({"launch": "fragment"}, "solve", 37),
        ({"launch": "fragment", "packed": False}, "eigh", 2),
        ({"packed": False}, "solve", 270),
    ],
)
def test_other_kinds_of_launch(new_backend, options, name, side):
    with new_backend(**options):
        assert_near_lapack(name, side, side, "f4")


@slow
@pytest.mark.parametrize("name", ["cholesky", "solve"])
def test_updates_that_are_put_off(packed_backend, monkeypatch, name):
    monkeypatch.setattr("glbackend.linalg.large._WORTH_WAITING", 0)
    assert_near_lapack(name, 150, 150, "f4")


@slow
@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_rotations_bear_a_gpus_rough_division(sloppy_backend, name):
    with sloppy_backend:
        assert_near_lapack(name, 5, 5, "f4")


@pytest.fixture(params=["packed", "cpu"])
def either_side(request, shared_backends):
    with shared_backends(request.param) as backend:
        yield backend


@pytest.mark.parametrize("side", [3, case(16), case(70)])
def test_one_singular_or_indefinite_matrix_of_a_stack_is_an_error(either_side, side):
    rng = np.random.default_rng(0)
    good = definite(rng, side, "f4")["random"]
    # In these, rounding leaves a last pivot that is many times the error of its own terms.
    products = rng.integers(-5, 6, (9, side, side - 1)) @ rng.integers(-5, 6, (side - 1, side))
    for a in [*deficient(rng, side, side).values(), *products]:
        with pytest.raises(linalg.LinAlgError, match="Singular"):
            linalg.inv(np.float32([good] * 8 + [a]))
    for a in (-good, good - 2 * np.diag(np.diag(good)), np.ones_like(good) / 10, good * nan):
        with pytest.raises(linalg.LinAlgError, match="positive definite"):
            linalg.cholesky(np.float32([good] * 6 + [a]))


@pytest.mark.parametrize("side", [4, case(16), case(70)])
def test_singular_matrices_whose_pivots_rounding_keeps_from_zero(either_side, side):
    rng = np.random.default_rng(0)
    for _ in range(30):
        thin, block = rng.integers(-9, 10, (side, side - 1)), np.eye(side, dtype="f4")
        block[:3, :3] = thin[:3, :2] @ thin[1:4, :2].T
        gram = np.float32(thin @ thin.T)
        with pytest.raises(linalg.LinAlgError, match="positive definite"):
            linalg.cholesky(gram)
        for a in (block, gram):  # these right-hand sides have solutions, but not just one
            with pytest.raises(linalg.LinAlgError, match="Singular"):
                linalg.solve(a, a.sum(1))


def test_numpys_names_refuse_them_in_small_work_on_the_host(shared_backends):
    rng = np.random.default_rng(0)
    with shared_backends("cpu"):
        for thin in rng.integers(-9, 10, (20, 5, 4)):
            a = gnp.array(thin @ thin.T)
            for call in (gnp.linalg.inv, gnp.linalg.cholesky, lambda a: gnp.linalg.solve(a, a[0])):
                with pytest.raises(linalg.LinAlgError):
                    call(a)


def test_a_kernel_matrix_with_a_small_jitter_is_definite(either_side):
    x = np.linspace(0, 1, 70)
    a = np.float32(np.exp(-((x[:, None] - x) ** 2)) + 1e-5 * np.eye(70))
    factor = linalg.cholesky(a).numpy().astype(float)
    assert_allclose(factor @ factor.T, a, atol=1e-6)


@pytest.mark.parametrize("side", [4, case(16), case(70)])
def test_the_units_of_rows_and_columns_cost_no_digits(packed_backend, side):
    rng = np.random.default_rng(0)
    plain = rng.uniform(-1, 1, (side, side)) * (rng.random((side, side)) < 2 / side)
    plain = np.float32(plain + 4 * np.eye(side)).astype(float)
    units, ones, at = 2.0 ** rng.integers(-50, 50, side), np.ones(side), np.arange(side)
    pairs = [
        (units, ones),
        (ones, units),
        (units, units),
        (2.0**27 * (at == 2) + 1, 2.0**27 * (at == 1) + 1),
    ]
    rows, columns = np.array(pairs).transpose(1, 0, 2)[..., None]
    a, x = np.float32(plain * rows * columns.mT), rng.uniform(1, 2, (side, 1)) / columns
    assert_allclose(linalg.solve(a, np.float32(a @ x)).numpy(), x, 2e-5)


def test_a_large_entry_is_no_pivot_if_its_row_is_larger_still(packed_backend):
    found = linalg.solve(np.float32([[2, 2e7], [1, 1]]), np.float32([2e7, 2]))
    assert_allclose(found.numpy(), [1, 1], 1e-6)


@pytest.mark.parametrize("side", [2, case(70)])
def test_a_part_of_the_solution_that_underflows_spares_the_rest(packed_backend, side):
    a, b = np.eye(side, dtype="f4"), np.zeros(side, "f4")
    a[:2, :2], b[:2] = [[1e30, 1e-8], [1e30, -1e-8]], [1e-20, -1e-20]
    assert_allclose(linalg.solve(a, b).numpy()[:2], [0, 1e-12], 1e-6)


@slow
def test_entries_that_double_at_each_pivot_are_an_error(packed_backend):
    a = np.eye(70, dtype="f4") - np.tri(70, k=-1, dtype="f4")
    a[:, -1] = 1
    with pytest.raises(linalg.LinAlgError, match="no digit"):
        linalg.solve(a, np.linspace(0, 1, 70, dtype="f4"))


def test_ranks_at_the_edges_of_the_tolerance(either_side, needs_doubles):
    flat = np.arange(1, 10, dtype="f4").reshape(3, 3)
    assert linalg.matrix_rank(np.full((3, 3), 3e38, "f4")).item() == 1
    for rtol in (np.float32(1e-10), [1e-10], gl.asarray(1e-10)):
        assert linalg.matrix_rank(flat, rtol=rtol).tolist() in (2, [2])


def test_a_long_side_leaves_float16_its_rank(shared_backends):
    with shared_backends("cpu"):
        assert linalg.matrix_rank(np.tile(np.eye(3, dtype="f2"), (700, 1))).item() == 3


def test_a_jitted_function_raises_when_its_result_is_read(either_side):
    eye, inverse = np.eye(3, dtype="f4"), gl.jit(gl.vmap(lambda a: linalg.inv(a) + 1))
    for scales in ([2, 4], [2, 0], [4, 2]):
        stack = gl.asarray(np.float32([x * eye for x in scales]))
        if all(scales):
            assert_array_equal(inverse(stack).numpy(), [eye / x + 1 for x in scales])
        else:
            with pytest.raises(linalg.LinAlgError, match="Singular"):
                inverse(stack).numpy()


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_iterations_refuse_nan_and_infinity(packed_backend, name):
    for bad in (nan, inf):
        with pytest.raises(linalg.LinAlgError, match="NaN or an infinity"):
            getattr(linalg, name)(np.float32([np.diag([1, 2, bad])]))


def test_small_values_beside_huge_ones_keep_their_digits(packed_backend):
    a = np.float32([[[1e25, 0, 0], [0, 2, 1], [0, 1, 2]]])
    assert_allclose(linalg.eigh(a).eigenvalues.numpy(), [[1, 3, 1e25]], 1e-6)
    assert_allclose(linalg.svd(a).S.numpy(), [[1e25, 3, 1]], 1e-6)


@pytest.mark.parametrize("side", [3, case(70)])
def test_determinants(packed_backend, side):
    rng = np.random.default_rng(0)
    kinds = regular(rng, side, side, "f4")
    del kinds["ill-conditioned"], kinds["one small value"]
    a = np.float32([*kinds.values(), np.zeros((side, side)), np.diag([nan] + [0] * (side - 1))])
    with np.errstate(all="ignore"):
        sign, logarithm = np.linalg.slogdet(a[:-1].astype(float))
        expected = np.float32([*sign * np.exp(logarithm), nan])
    assert_allclose(linalg.det(a).numpy(), expected, 2e-4)
    found = linalg.slogdet(a)
    assert_array_equal(found.sign.numpy(), [*sign, nan])
    assert_allclose(found.logabsdet.numpy(), [*logarithm, nan], 1e-6, 2e-4)


@pytest.mark.parametrize("side", [4, case(70)])
def test_determinants_of_entries_from_both_ends_of_the_range(packed_backend, side):
    a = np.diag(np.float32([0, 1e36, 1e36, 1e36] + [1] * (side - 4)))
    a[0, 1] = a[1, 0] = 1e-36
    assert_allclose(linalg.det(a).item(), -1, 1e-6)


@pytest.mark.parametrize(("side", "columns"), [(3, 2), case(3, 21), case(170, 3)])
def test_triangular_solves_read_one_triangle_as_scipy_does(either_side, side, columns):
    rng = np.random.default_rng(0)
    plain = np.float32(rng.standard_normal((2, side, side)) / side + 2 * np.eye(side))
    b = rng.standard_normal((side, columns), np.float32)
    for trans, lower, unit in [(0, False, False), ("T", False, True), (0, True, False)]:
        a = plain + (np.triu if lower else np.tril)(plain * nan, 1 if lower else -1)
        found = linalg.solve_triangular(a, b, trans, lower, unit).numpy()
        wide = [x.astype(float) for x in plain]
        expected = [scipy.linalg.solve_triangular(x, b, trans, lower, unit) for x in wide]
        assert_allclose(found, expected, atol=2e-6)
    expected = scipy.linalg.cho_solve((wide[0], True), b)
    assert_allclose(linalg.cho_solve((a[0], True), b).numpy(), expected, atol=2e-6)
    a[1, -1, -1] = 0
    with pytest.raises(linalg.LinAlgError, match="Singular"):
        linalg.solve_triangular(a, b, lower=True)


@slow
@pytest.mark.parametrize("side", [2, 35])
def test_complex_solves(packed_backend, side):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((side, 2 * n), np.float32).view("c8") for n in (side, 2))
    a += np.float32(2 * side**0.5) * np.eye(side, dtype="f4")[::-1]
    assert_allclose(linalg.solve(a, b).numpy(), np.linalg.solve(a.astype("c16"), b), atol=2e-6)


@slow
@pytest.mark.parametrize("lower", [False, True])
def test_an_ill_conditioned_complex_triangle_is_solved(packed_backend, lower):
    a = np.random.default_rng(0).standard_normal((35, 70), np.float32).view("c8")
    b = np.ones(35, "c8")
    expected = scipy.linalg.solve_triangular(a.astype("c16"), b, lower=lower)
    a[np.triu_indices(35, 1) if lower else np.tril_indices(35, -1)] = nan
    assert_allclose(linalg.solve_triangular(a, b, lower=lower).numpy(), expected, 2e-5)


@slow
@pytest.mark.parametrize(
    ("name", "options", "side"),
    [
        ("cholesky", {}, 2),
        ("cholesky", {"upper": True}, 35),
        ("eigvalsh", {}, 2),
        ("svdvals", {}, 2),
    ],
)
def test_complex_matrices_as_real_ones(packed_backend, name, options, side):
    a = np.random.default_rng(0).standard_normal((3, side, 2 * side), np.float32).view("c8")
    a += np.float32(2 * side) * np.eye(side, dtype="f4")  # each triangle makes another matrix
    expected = getattr(np.linalg, name)(a.astype("c16"), **options)
    assert_allclose(getattr(linalg, name)(a, **options).numpy(), expected, atol=3e-6)


def test_stacks_take_at_most_three_launches(packed_backend):
    a = gl.asarray(np.float32([np.diag([1, 2, 4])] * 1001))
    for function in (linalg.cholesky, linalg.inv, linalg.det):
        before = packed_backend.stats().launches
        gl.realize(function(a))
        unpacking = not packed_backend._engine.device.target.workgroups
        assert packed_backend.stats().launches - before <= 3 + unpacking


def test_numpys_names_and_what_is_built_on_the_factors(packed_backend):
    a = np.float32([[4, 1, 2], [1, 3, 0], [2, 0, 5]])
    flat = np.float32([[1, 2, 3], [2, 4, 6], [1, 0, 1]])
    for call in [
        lambda np: np.linalg.cholesky(np.array(a), upper=True),
        lambda np: np.linalg.eigh(np.triu(a), "U")[0],
        lambda np: np.linalg.qr(np.array(a), "r"),
        lambda np: np.linalg.matrix_power(np.array(a), -2),
        lambda np: np.linalg.tensorinv(np.array(a)[:, None], 2),
        lambda np: np.linalg.pinv(np.array(flat), 1e-5),
        lambda np: np.linalg.matrix_rank(np.array(flat)),
        lambda np: np.linalg.norm(np.array(a), 2),
    ]:
        found, expected = np.asarray(call(gnp)), call(np)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, atol=2e-6)


def test_what_has_no_shader_says_so(packed_backend):
    with pytest.raises(gl.FallbackError, match="past 16 x 16"):
        linalg.eigh(gl.eye(17))
    with pytest.raises(gl.FallbackError, match="for complex64"):
        linalg.qr(gl.eye(2, dtype=gl.complex64))


def test_empty_stacks_and_matrices(either_side):
    assert linalg.det(gl.zeros((2, 0, 0))).tolist() == [1, 1]
    assert linalg.solve(gl.eye(2), gl.zeros((0, 2, 3))).shape == (0, 2, 3)
    assert linalg.qr(gl.zeros((2, 0)), mode="complete").Q.tolist() == [[1, 0], [0, 1]]
    assert [x.shape for x in linalg.svd(gl.zeros((0, 2, 3)))] == [(0, 2, 2), (0, 2), (0, 3, 3)]
