"""The kernel cases of sparse products: with short rows, and with one long row."""

from functools import partial
from typing import Any

import numpy as np

import glbackend as gl
from glbackend.qualification.kernel_checks import Input, KernelCase

_HEIGHT, _WIDTH, _COUNT = 1001, 301, 6007


def _products(crowded: int, xp: Any, data: Any, x: Any) -> Any:
    """Multiply by a vector and by whole texels. So many elements are `crowded` into one row."""
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(0, _HEIGHT, _COUNT), rng.integers(0, _WIDTH, _COUNT)
    rows[:crowded] = _HEIGHT // 2
    rows.sort()
    matrix: Any = np.zeros((_HEIGHT, _WIDTH))
    if xp is gl:
        starts = rows.searchsorted(np.arange(_HEIGHT + 1))
        matrix = gl.sparse.csr_array((data, columns, starts), matrix.shape)
    else:
        np.add.at(matrix, (rows, columns), data)
    return matrix @ x[:, 0], matrix @ x


SPARSE_CASES = [
    KernelCase(
        f"{dtype} sparse products with {name}",
        partial(_products, crowded),
        (Input((_COUNT,), dtype), Input((_WIDTH, 8), dtype)),
        tolerance,
    )
    for dtype, tolerance in (("float32", 4e-6), ("float64", 1e-14))
    for name, crowded in (("short rows", 0), ("a long row", _COUNT // 2))
]
