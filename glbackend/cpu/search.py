"""Binary search on NumPy."""

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.cpu.execute import compute
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.search import SearchSorted


@compute.register
def _search(operation: SearchSorted, kernel: Kernel, table: Array, values: Array) -> Array:
    return np.searchsorted(table, values, operation.side)
