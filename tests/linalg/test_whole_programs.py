"""Programs that are made of factorizations: jitted, differentiated, and in a browser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glbackend as gl
from glbackend import linalg
from tests.support.chromium import PageError


def principal_components(xp, x):
    centred = x - x.mean(axis=0)
    values, vectors = xp.linalg.eigh(centred.T @ centred / (len(x) - 1))
    top = vectors[:, -1:]
    return values, centred @ top @ top.T


def test_pca(packed_backend):
    x = np.random.default_rng(0).standard_normal((500, 3), np.float32) * np.float32([1, 3, 0.5])
    found = gl.jit(lambda x: principal_components(gl, x))(gl.asarray(x))
    for got, want in zip(found, principal_components(np, x.astype(float)), strict=True):
        assert_allclose(got.numpy(), want, atol=2e-5)


@pytest.mark.slow
def test_a_gaussian_process_and_the_gradient_of_its_likelihood(packed_backend):
    x = np.linspace(0, 6, 70, dtype="f4")
    y = np.sin(x)

    def covariance(xp, x, length):
        return xp.exp(-(((x[:, None] - x) / length) ** 2) / 2) + 0.1 * xp.eye(len(x))

    def loss(length, x, y):
        factor = linalg.cholesky(covariance(gl, x, length))
        return y @ linalg.cho_solve((factor, True), y) / 2 + gl.log(linalg.diagonal(factor)).sum()

    def reference(length):
        k = covariance(np, x.astype(float), length)
        return (y @ np.linalg.solve(k, y) + np.linalg.slogdet(k)[1]) / 2

    step = gl.jit(gl.value_and_grad(loss))
    for length in (0.5, 1.5):
        value, slope = step(gl.asarray(length), gl.asarray(x), gl.asarray(y))
        expected = (reference(length + 1e-5) - reference(length - 1e-5)) / 2e-5
        assert_allclose([value.item(), slope.item()], [reference(length), expected], 2e-4)


def test_stacks_in_a_browser(page):
    def factors(xp, a):
        u, s, vh = xp.linalg.svd(a)
        return [xp.linalg.inv(a), xp.linalg.eigvalsh(a), (u * s[:, None]) @ vh, *xp.linalg.qr(a)]

    a = np.random.default_rng(0).standard_normal((11, 3, 3), np.float32) + np.eye(3, dtype="f4") * 5
    module = gl.export_webgl(lambda a: factors(gl, a), a)
    for got, want in zip(page.run(module, a), factors(np, a.astype(float)), strict=True):
        assert_allclose(got, want, atol=1e-5)
    a[7] = 1
    with pytest.raises(PageError, match="Singular"):
        page.run(module, a)
