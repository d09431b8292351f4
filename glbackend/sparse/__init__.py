"""Sparse matrices and conjugate gradients, with SciPy's names."""

from glbackend.sparse.arrays import csr_array
from glbackend.sparse.solvers import cg

__all__ = ["cg", "csr_array"]
