"""The Array API's linear algebra extension. Matrices are the last two axes; the others batch."""

from numpy.linalg import LinAlgError

from glbackend.api.linear_algebra import matmul, tensordot, vecdot
from glbackend.api.manipulation import matrix_transpose
from glbackend.linalg.factorizations import (
    cho_solve,
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    solve,
    solve_triangular,
    svd,
    svdvals,
)
from glbackend.linalg.matrices import diagonal, trace
from glbackend.linalg.norms import matrix_norm, vector_norm
from glbackend.linalg.products import cross, matrix_power, outer

__all__ = [
    "LinAlgError",
    "cho_solve",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
