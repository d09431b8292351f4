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


def test_a_matrix_that_is_not_selected_contributes_nothing():
    def total(a):
        sign, logarithm = linalg.slogdet(a)
        return gl.where(sign != 0, logarithm, 0).sum()

    found = gl.grad(total)(gl.asarray([[[2.0, 0], [0, 4]], [[1, 1], [1, 1]]]))
    assert found.tolist() == [[[0.5, 0], [0, 0.25]], [[0, 0], [0, 0]]]


@pytest.mark.parametrize("factor", [linalg.svd, lambda a: linalg.qr(a, mode="complete")])
def test_the_columns_that_complete_a_factor_have_no_gradient(factor):
    with pytest.raises(ValueError, match="not unique"):
        gl.grad(lambda a: factor(a)[0].sum())(gl.asarray([[1.0], [2]])).numpy()
