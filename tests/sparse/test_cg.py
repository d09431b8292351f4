"""Conjugate gradients, against a direct solver in float64."""

import numpy as np
import pytest
import scipy.sparse.linalg

import glbackend as gl
from glbackend.core.errors import UnsupportedError
from glbackend.sparse import cg, csr_array
from tests.sparse.matrices import integers, laplacian, launches_of

A, B = laplacian(7), integers(49)
X = np.linalg.solve(A.toarray().astype(float), B)


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


def assert_solved(result, want=X, tolerance=1e-4):
    x, info = result
    assert not info.numpy().any()
    np.testing.assert_allclose(x.numpy(), want, rtol=0, atol=tolerance * np.abs(want).max())


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-6), ("f8", 1e-13)])
def test_it_solves(any_backend, request, dtype, rtol):
    if dtype == "f8":
        request.getfixturevalue("needs_doubles")
    result = cg(csr_array(A, dtype=dtype), B, rtol=rtol)
    assert result[0].dtype == dtype
    assert_solved(result, tolerance=10 * rtol)


@pytest.mark.slow
def test_an_iteration_takes_at_most_seven_launches(packed_backend):
    a, b = csr_array(laplacian(300)), gl.asarray(integers(90_000))
    counts = [launches_of(packed_backend, lambda n=n: cg(a, b, maxiter=n)[0]) for n in (1, 16)]
    assert counts[1] - counts[0] <= 7 * 15


def test_operators_may_be_functions_or_any_matrix(on_numpy):
    a = csr_array(A)

    def in_place(r):
        r /= a.diagonal()
        return r

    assert_solved(cg(A, B[:, None], M=in_place))
    assert_solved(cg(lambda x: a @ x, B.astype(np.int16), X + 1))
    assert_solved(cg(A.toarray(), B, M=np.linalg.inv(A.toarray()), maxiter=1))


def test_its_iterates_and_its_info_are_scipys(on_numpy):
    a, b, m = A.astype(float), B.astype(float), scipy.sparse.diags_array(np.linspace(1, 2, 49))
    for options in {"maxiter": 3}, {"rtol": 0.1}, {"rtol": 0, "atol": 2.0}, {"M": m, "maxiter": 4}:
        (x, info), want = cg(a, b, b, **options), scipy.sparse.linalg.cg(a, b, b, **options)
        np.testing.assert_allclose(x.numpy(), want[0], rtol=1e-10)
        assert int(info) == want[1]


@pytest.mark.parametrize("scale", [1e-30, 1e30, 0])
def test_the_size_of_b_does_not_matter(on_numpy, scale):
    assert_solved(cg(A, B * np.float32(scale), B * np.float32(scale or 1)), X * scale)


def test_a_failure_never_reads_as_success(on_numpy):
    assert int(cg(A * 0, B)[1]) == 490
    assert int(cg(A, B * np.nan)[1]) == 490
    assert int(cg(A, B, maxiter=0)[1]) == 1
    assert int(cg(A * np.float32(1e-20), B * np.float32(1e30))[1]) == 490


@pytest.mark.parametrize("start", [1e4, 1e9, 1e30])
def test_a_start_that_is_far_too_large_does_not_spoil_the_solution(on_numpy, start):
    assert_solved(cg(A, B, np.full(49, start, np.float32)))


def test_a_hermitian_system(on_numpy):
    a = A + 0.1j * (scipy.sparse.eye_array(49, k=1) - scipy.sparse.eye_array(49, k=-1))
    assert_solved(cg(a, B), np.linalg.solve(a.toarray(), B))


def test_under_jit_and_vmap(on_numpy):
    solve = gl.jit(lambda a, b, rtol: gl.vmap(lambda b: cg(a, b, rtol=rtol))(b))
    for factor, rtol in (1, 1e-5), (2, 1e-6), (4, 2e-6):
        result = solve(csr_array(A * factor), gl.asarray(np.stack([B, 0 * B, -B])), rtol)
        assert_solved(result, np.stack([X, 0 * X, -X]) / factor)


def check_gradient(wrapped):
    def loss(data, b):
        return (cg(csr_array((data, A.indices, A.indptr)), b, rtol=1e-6)[0] ** 2).sum() / 2

    of_data, of_b = wrapped(gl.grad(loss, (0, 1)))(gl.asarray(A.data), gl.asarray(B))
    adjoint, listed = np.linalg.solve(A.toarray(), X), A.tocoo()
    np.testing.assert_allclose(of_b.numpy(), adjoint, atol=1e-4)
    np.testing.assert_allclose(of_data.numpy(), -adjoint[listed.row] * X[listed.col], atol=1e-3)


@pytest.mark.parametrize("wrapped", [gl.jit, lambda f: f], ids=["jit", "eager"])
def test_its_gradient_is_the_exact_solutions(on_numpy, wrapped):
    check_gradient(wrapped)


@pytest.mark.slow
def test_its_gradient_on_shaders(packed_backend):
    check_gradient(gl.jit)


def test_its_gradient_passes_through_vmap_and_loops(on_numpy):
    a, scales = csr_array(A), gl.asarray([1.0, 2.0])

    def total(s):
        return cg(lambda x: s * (a @ x), B, rtol=1e-6)[0].sum()

    for each in gl.vmap(total), lambda s: gl.scan(lambda _, x: (None, total(x)), None, s)[1]:
        slopes = gl.grad(lambda s, each=each: each(s).sum())(scales)
        np.testing.assert_allclose(slopes.numpy(), [-X.sum(), -X.sum() / 4], rtol=1e-4)


def test_the_gradient_of_a_hermitian_system_is_the_direct_solvers(on_numpy):
    a, b = gl.asarray([[2, 1j], [-1j, 3]]), gl.asarray([1 + 2j, -1j])
    ours = gl.grad(lambda b: (cg(a, b)[0] ** 2).sum().imag)(b)
    direct = gl.grad(lambda b: (gl.linalg.solve(a, b) ** 2).sum().imag)(b)
    np.testing.assert_allclose(ours.numpy(), direct.numpy(), rtol=1e-5)


def test_a_list_keeps_its_digits_beside_a_float64_matrix(on_numpy):
    assert cg(np.eye(1), [0.1])[0].tolist() == [0.1]


def test_gradients_that_it_cannot_give_raise(on_numpy):
    a = csr_array(A)
    with pytest.raises(np.linalg.LinAlgError, match="converge"):
        gl.grad(lambda b: cg(a, b, maxiter=2)[0].sum())(gl.asarray(B)).numpy()
    with pytest.raises(np.linalg.LinAlgError, match="converge"):  # though the second solve does
        gl.grad(lambda s: cg(s * gl.asarray([[1.0, 0], [0, 3]]), [1, 1], maxiter=1)[0][0])(
            gl.asarray(1.0)
        ).numpy()
    with pytest.raises(UnsupportedError, match="while_loop"):
        gl.grad(gl.grad(lambda s: cg(a * s, B)[0].sum()))(gl.asarray(1.0))


@pytest.mark.parametrize(
    "options",
    [{"x0": B[1:]}, {"M": np.eye(3)}, {"M": lambda r: r.sum()}, {"rtol": -1}, {"maxiter": -1}],
)
def test_bad_input(on_numpy, options):
    with pytest.raises(ValueError, match="cg"):
        cg(A, B, **options)
