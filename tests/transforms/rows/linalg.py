"""Factorizations. Those whose vectors have no set sign are used in a way that hides it."""

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from tests.transforms.checker import Input, complexes, row

la = gnp.linalg


def small(*shape):
    return Input(shape, -0.5, 0.5)


def spread(x, step=1):
    """Add a diagonal that keeps the matrices regular, and their eigenvalues apart."""
    diagonal = np.eye(*x.shape[-2:]) * (3 + step * np.arange(x.shape[-1]))
    return x + gnp.array(diagonal.astype(x.dtype))


def of_eigh(x):
    values, vectors = la.eigh(spread(x, 3))
    return values, (vectors * gnp.sin(values)[..., None, :]) @ vectors.mT.conj()


def of_svd(x, full=False):
    u, s, vh = la.svd(spread(x, 3), full)
    rank = s.shape[-1]
    return s, (u[..., :rank] * gnp.sin(s)[..., None, :]) @ vh[..., :rank, :]


def triangular(a, b):
    return [
        gl.linalg.solve_triangular(spread(a), b, trans, lower, unit)
        for trans, lower, unit in [(0, False, False), (2, True, False), (1, False, True)]
    ]


def factored(c, b):
    return gl.linalg.cho_solve((spread(c), False), b)


ROWS = {
    "solve": row(lambda a, b: la.solve(spread(a)[::-1], b), small(3, 3), (2, 3, 2)),
    "complex solve and inv": row(
        lambda a, b: (la.solve(spread(a), b), la.inv(spread(a))), complexes(2, 2), complexes(2)
    ),
    "triangular": row(triangular, small(3, 3), (3, 2), order=1),
    "cho_solve": row(factored, small(3, 3), (3,), order=1),
    "det": row(lambda a: (la.det(a), *la.slogdet(spread(a))), small(2, 3, 3)),
    "cholesky": row(lambda a: la.cholesky(spread(a)), small(3, 3)),
    "qr": row(lambda a: [*la.qr(spread(a)), *la.qr(spread(a).T)], small(3, 2), order=1),
    "eigh": row(of_eigh, small(3, 3)),
    "svd": row(lambda a: [*of_svd(a, True), *of_svd(a.T)], small(3, 2), order=1),
    "values alone": row(
        lambda a: (la.eigvalsh(spread(a, 3)), la.norm(spread(a, 3), "nuc")), small(3, 3), order=1
    ),
    "pinv": row(lambda a: la.pinv(spread(a), 1e-5), small(3, 2), order=1),
}

# On NumPy's kernels alone: these have no shaders, or would take long to compile.
HOST_ROWS = {
    "triangular": row(triangular, complexes(3, 3), complexes(3, 2)),
    "cho_solve": row(factored, complexes(3, 3), complexes(3)),
    "det": row(lambda a: (la.det(a), *la.slogdet(spread(a))), complexes(3, 3)),
    "det of 1 x 1 and 5 x 5": row(lambda a: (la.det(a[:1, :1]), la.det(a)), complexes(5, 5)),
    "cholesky": row(lambda a: la.cholesky(spread(a), upper=True), complexes(3, 3)),
    "qr": row(lambda a: [*la.qr(spread(a)), *la.qr(spread(a).T)], complexes(4, 3)),
    "complete qr": row(lambda a: la.qr(spread(a), "complete")[1], small(4, 2)),
    "eigh": row(of_eigh, complexes(3, 3)),
    "svd": row(lambda a: [*of_svd(a), *of_svd(a.T, True)], complexes(4, 3)),
    "values alone": row(
        lambda a: (la.eigvalsh(spread(a, 3), "U"), la.svdvals(spread(a, 3))), complexes(3, 3)
    ),
    "pinv": row(lambda a: (la.pinv(spread(a)), la.pinv(spread(a).T)), complexes(3, 2)),
    "large": row(
        lambda a, b: [*of_eigh(a), *of_svd(a), la.solve(spread(a), b)],
        small(17, 17),
        (2, 17, 1),
        order=1,
    ),
}
ROWS["pinv that drops a value"] = row(
    lambda x: gl.linalg.pinv(x * 0.1 + gnp.diag(gnp.array([3, 2, 0.6, 0], x.dtype))[:3], rtol=0.4),
    (3, 4),
    on_shaders=False,
)
ROWS["complex pinv that drops a value"] = ROWS["pinv that drops a value"]._replace(
    inputs=(complexes(3, 4),)
)
