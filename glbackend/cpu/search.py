"""Binary search on NumPy."""

import numpy as np

from glbackend.core.dtypes import FLOAT16, Array
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from glbackend.cpu.execute import compute
from glbackend.cpu.memory import empty
from glbackend.cpu.threads import in_parts
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.search import IsIn, SearchSorted

STEP_NANOSECONDS = 1.2  # for each value, and each halving of the table
_MANY = 1 << 12  # values, from which bisecting them together beats NumPy's search
_AT_ONCE = BLOCK_ELEMENTS // 2  # values, whose temporaries stay in the cache


@compute.register
def _search(operation: SearchSorted, kernel: Kernel, table: Array, values: Array) -> Array:
    is_plain = table.dtype.kind in "iuf" and table.dtype != FLOAT16
    if values.size < _MANY or not table.size or not is_plain:
        return np.searchsorted(table, values, operation.side)
    table, flat = np.ascontiguousarray(table), values.reshape(-1)
    result = empty(flat.shape, kernel.dtype)

    def search(part: slice) -> None:
        result[part] = _bisected(operation, table, flat[part])

    in_parts(search, flat.size, _AT_ONCE, flat.size * table.size.bit_length() * STEP_NANOSECONDS)
    return result.reshape(values.shape)


def _bisected(operation: SearchSorted, table: Array, values: Array) -> Array:
    """Bisect for all the values together. NumPy's own search mispredicts many branches."""
    precedes = np.less if operation.side == "left" else np.less_equal
    starts, length = np.zeros(values.size, np.intp), table.size
    while length > 1:
        half = length // 2
        is_later = precedes(table[half:].take(starts, mode="wrap"), values)
        starts += is_later * np.min_scalar_type(-half - 1).type(half)
        length -= half
    starts += precedes(table.take(starts, mode="wrap"), values)
    if values.dtype.kind == "f":
        starts[np.isnan(values)] = table.searchsorted(values.dtype.type(np.nan), operation.side)
    return starts


@compute.register
def _is_in(operation: IsIn, kernel: Kernel, tests: Array, values: Array) -> Array:
    return np.isin(values, tests)
