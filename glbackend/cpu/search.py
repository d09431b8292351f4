"""Binary search on NumPy."""

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.execute import compute
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.search import IsIn, SearchSorted


@compute.register
def _search(operation: SearchSorted, kernel: Kernel, table: Array, values: Array) -> Array:
    return np.searchsorted(table, values, operation.side)


@compute.register
def _is_in(operation: IsIn, kernel: Kernel, tests: Array, values: Array) -> Array:
    return np.isin(values, tests)
