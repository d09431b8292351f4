"""The gradients that the table of rules leaves out: complex, large and degenerate matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glbackend as gl
from glbackend import linalg
from tests.transforms.checker import check, check_vmap
from tests.transforms.rows.linalg import HOST_ROWS


@pytest.fixture(autouse=True)
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.mark.parametrize("name", HOST_ROWS)
def test_against_finite_differences(name):
    check(HOST_ROWS[name], single=False)


@pytest.mark.parametrize("name", ["large", "triangular"])
def test_vmap_against_a_loop(name):
    check_vmap(HOST_ROWS[name], single=False)


def test_a_singular_matrix_has_its_cofactors_for_the_gradient_of_det():
    assert gl.grad(linalg.det)(gl.asarray([[1.0, 2], [2, 4]])).tolist() == [[4, -2], [-2, 1]]


def test_repeated_values_do_no_harm_to_a_gradient_that_exists():
    x = gl.asarray(np.diag(np.float32([1, 1, 3])))
    top = gl.grad(lambda a: (lambda v: v[0, 2] * v[2, 2])(linalg.eigh(a).eigenvectors))(x)
    assert_allclose(top.numpy(), [[0, 0, 0], [0, 0, 0], [0.5, 0, 0]])
    assert_allclose(gl.grad(lambda a: linalg.svd(a).S.sum())(x).numpy(), np.eye(3))
    assert_allclose(gl.grad(lambda a: linalg.pinv(a)[0, 1])(x).numpy()[0], [0, -1, 0])


def logarithm(a):
    values, vectors = linalg.eigh(a)
    return (vectors * gl.log(values)) @ vectors.mT


def rebuilt(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return (u * s) @ vh


TURN = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]


@pytest.mark.parametrize(
    ("function", "a"),
    [
        (logarithm, np.eye(3)),  # whose cotangents are all 0, though its slope is 1
        (logarithm, TURN * [2, 2, 3] @ TURN.T),  # only rounding keeps these values apart
        (lambda a: (lambda u, s, vh: u @ vh)(*linalg.svd(a)), TURN),
        (rebuilt, [[1, 2], [2, 4], [3, 6]]),
        (lambda a: linalg.matmul(*linalg.qr(a)), [[1, 2, 3], [2, 4, 1], [3, 6, 2]]),
    ],
)
def test_vectors_that_rounding_decides_give_nan_and_no_plausible_slope(function, a):
    x = gl.asarray(np.float32(a))
    assert np.isnan(gl.grad(lambda a: function(a)[1, 0])(x).numpy()).any()
    assert np.isnan(gl.jvp(function, (x,), (gl.ones_like(x),))[1].numpy()).any()


def test_repeated_values_that_are_sorted_away_do_no_harm():
    def corner(a):
        values, vectors = linalg.eigh(a)
        top = vectors[:, gl.argsort(-values)][:, :1]
        return (top @ top.T)[0, 2]

    found = gl.grad(corner)(gl.asarray(np.diag(np.float32([0, 0, 2]))))
    assert found.tolist() == [[0, 0, 0], [0, 0, 0], [0.5, 0, 0]]


def test_small_values_beside_a_huge_one_are_not_taken_for_repeated():
    found = gl.grad(lambda a: logarithm(a)[1, 0])(gl.asarray(np.diag(np.float32([1, 2, 1e20]))))
    assert_allclose(found.numpy()[1, 0], np.log(2), 1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_cofactors_of_a_determinant_that_is_out_of_range(scale):
    found = gl.grad(linalg.det)(gl.eye(5) * scale)
    assert_allclose(found.numpy(), np.eye(5) * scale**4, 2e-5)


def test_a_matrix_that_is_not_selected_contributes_nothing():
    def total(a):
        sign, size = linalg.slogdet(a)
        return gl.where(sign != 0, size, 0).sum()

    found = gl.grad(total)(gl.asarray([[[2.0, 0], [0, 4]], [[1, 1], [1, 1]]]))
    assert found.tolist() == [[[0.5, 0], [0, 0.25]], [[0, 0], [0, 0]]]


@pytest.mark.parametrize("factor", [linalg.svd, lambda a: linalg.qr(a, mode="complete")])
def test_the_columns_that_complete_a_factor_have_no_gradient(factor):
    with pytest.raises(ValueError, match="not unique"):
        gl.grad(lambda a: factor(a)[0].sum())(gl.asarray([[1.0], [2]])).numpy()
