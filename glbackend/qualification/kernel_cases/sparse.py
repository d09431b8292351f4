"""The kernel cases of sparse products: with short rows, and with one long row."""

from functools import partial
from typing import Any

import numpy as np

import glbackend as gl
from glbackend.qualification.kernel_checks import KernelCase, RandomInput

_HEIGHT, _WIDTH, _COUNT = 1001, 301, 6007


def _products(crowded: int, xp: Any, data: Any, x: Any) -> Any:
    """Multiply by a vector and by whole texels, with `crowded` elements all in one row."""
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(0, _HEIGHT, _COUNT), rng.integers(0, _WIDTH, _COUNT)
    rows[:crowded] = _HEIGHT // 2
    rows.sort()
    if xp is not gl:
        matrix = np.zeros((_HEIGHT, _WIDTH))
        np.add.at(matrix, (rows, columns), data)
        return matrix @ x[:, 0], matrix @ x

    def products(*parts: Any) -> Any:
        sparse = gl.sparse.csr_array(parts, (_HEIGHT, _WIDTH))
        return sparse @ x[:, 0], sparse @ x

    # Traced rows count as long ones, also on a stand-in driver, from which every download is zeros.
    starts = gl.asarray(rows.searchsorted(np.arange(_HEIGHT + 1)))
    return (gl.jit(products) if crowded else products)(data, gl.asarray(columns), starts)


CASES = [
    KernelCase(
        f"{dtype} sparse products with {name}",
        partial(_products, crowded),
        (RandomInput((_COUNT,), dtype), RandomInput((_WIDTH, 8), dtype)),
        tolerance,
    )
    for dtype, tolerance in (("float32", 4e-6), ("float64", 1e-14))
    for name, crowded in (("short rows", 0), ("a long row", _COUNT // 2))
]
