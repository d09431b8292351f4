"""Where a sparse matrix's stored elements lie, and its product with a dense one.

Indices that a trace depends on have no values yet. Then they are checked when a result is read,
repeated positions stay apart, and any row may be long.
"""

import operator
from typing import NamedTuple

from glbackend.api.elementwise import clip
from glbackend.api.evaluation import realize
from glbackend.api.manipulation import concat
from glbackend.api.searching import nonzero, searchsorted
from glbackend.api.sorting import argsort
from glbackend.array.products import common_factors, in_dtype
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import FLOAT16, FLOAT32, INT32, INT64
from glbackend.graph import build, checks, movement
from glbackend.graph.nodes import FROM_ARGUMENT, Call, Iota
from glbackend.kernels.sparse import SparseProduct, chunk_shift_for
from glbackend.ops.arithmetic import ADD


class Pattern(NamedTuple):
    """The indices of a matrix in compressed rows. They are int32, in range, and never written."""

    rows: Tensor  # ascending
    columns: Tensor
    starts: Tensor
    width: int
    chunk_shift: int


def is_known(*tensors: Tensor) -> bool:
    """Tell whether Python may read these tensors: not if a trace's input decides them."""
    return not any(x._node.origin & FROM_ARGUMENT for x in tensors)


def required(result: Tensor, faults: Tensor, message: str) -> Tensor:
    """Return `result`, and raise if any of `faults` is true: now, or else when it is read."""
    if not faults.size:
        return result
    if not is_known(faults):
        rule = checks.Requirement(message)
        return record(result.device, checks.checked(result._node, rule, faults._node))
    if faults.any():
        raise ValueError(message)
    return result


def in_range(index: Tensor, length: int, name: str) -> Tensor:
    """Check a vector of indices, and convert it to int32."""
    if index.size and index.dtype.kind not in "iu":
        raise TypeError(f"csr_array takes integers for {name}, not {index.dtype}")
    if index.size and not length:
        raise ValueError(f"csr_array has {name} for an axis of length 0")
    index = index if index.dtype == INT32 else index.astype(INT64)
    safe = clip(index, 0, max(length - 1, 0))
    message = f"csr_array takes {name} from 0 to {length - 1}"
    return required(safe.astype(INT32), safe != index, message)


def of_starts(columns: Tensor, starts: Tensor, width: int) -> Pattern:
    """Make a pattern from the user's `indices` and `indptr`, and check them."""
    count, height = len(columns), len(starts) - 1
    starts = in_range(starts, count + 1, "indptr")
    faults = concat([starts[:1] != 0, starts[1:] < starts[:-1], starts[-1:] != count])
    starts = required(starts, faults, f"indptr must ascend from 0 to {count}, the length of data")
    if count and not height:
        raise ValueError("csr_array has stored elements but no rows")
    rows = searchsorted(starts[1:-1], _numbers(starts, count), side="right").astype(INT32)
    return _pattern(rows, in_range(columns, width, "columns"), starts, width)


def of_rows(rows: Tensor, columns: Tensor, height: int, width: int) -> Pattern:
    """Make the pattern of checked indices, whose rows ascend."""
    check_fits(rows.device, (height + 1,), INT32)
    return _pattern(rows, columns, searchsorted(rows, _numbers(rows, height + 1)), width)


def compressed(
    data: Tensor, rows: Tensor, columns: Tensor, height: int, width: int
) -> tuple[Tensor, Pattern]:
    """Sort elements by their checked indices, and add up those at one position."""
    keys = (
        rows * width + columns if height * width < 2**31 else rows.astype(INT64) * width + columns
    )
    order = argsort(keys, stable=True).astype(INT32)
    keys, rows, columns = (taken(x, order) for x in (keys, rows, columns))
    if len(keys) < 2 or not is_known(keys) or (keys[1:] != keys[:-1]).all():
        return taken(data, order), of_rows(rows, columns, height, width)
    is_first = concat([keys[:1] >= 0, keys[1:] != keys[:-1]])
    (firsts,) = nonzero(is_first)
    groups = of_rows((is_first.cumsum() - 1).astype(INT32), order, len(firsts), len(keys))
    merged = of_rows(taken(rows, firsts), taken(columns, firsts), height, width)
    return row_totals(groups, taken(data, order)), merged


def transposed(pattern: Pattern) -> tuple[Tensor, Pattern]:
    """Find the transpose's pattern, and the place in `pattern` of each of its elements."""
    order = argsort(pattern.columns, stable=True).astype(INT32)
    rows, columns = taken(pattern.columns, order), taken(pattern.rows, order)
    return order, of_rows(rows, columns, operator.index(pattern.width), len(pattern.starts) - 1)


def product(pattern: Pattern, values: Tensor, x: Tensor) -> Tensor:
    """Multiply the matrix that has these `values` by the dense matrix `x`."""
    values, x = common_factors("a sparse product", values, values, x)
    shape, dtype = (len(pattern.starts) - 1, x.shape[1]), x.dtype
    check_fits(x.device, shape, dtype)
    if dtype == FLOAT16:
        return in_dtype(product(pattern, in_dtype(values, FLOAT32), in_dtype(x, FLOAT32)), dtype)
    if not (values.size and x.size):
        return x._new(build.constant(0, dtype, shape))
    if dtype.kind != "f":
        return added_at(pattern.rows, values[:, None] * taken(x, pattern.columns), shape[0])
    operands = values, pattern.rows, pattern.columns, pattern.starts, x
    operation = SparseProduct(operator.index(pattern.chunk_shift))
    return x._new(Call(operation, shape, dtype, tuple(each._node for each in operands)))


def row_totals(pattern: Pattern, values: Tensor) -> Tensor:
    """Sum each row, in the dtype of its `values`."""
    if values.dtype.kind != "f":
        return added_at(pattern.rows, values, len(pattern.starts) - 1)
    one = record(values.device, build.constant(1, values.dtype, (1, 1)))
    return product(pattern._replace(columns=pattern.columns * 0), values, one).reshape(-1)


def taken(x: Tensor, index: Tensor) -> Tensor:
    """Take the rows of `x` at checked indices. Default integers stay default integers."""
    return x._new(movement.take(x._node, build.cast(index._node, INT32), 0))


def added_at(index: Tensor, terms: Tensor, length: int) -> Tensor:
    """Add the rows of `terms` to `length` rows of zeros."""
    zeros = build.constant(0, terms.dtype, (length, *terms.shape[1:]))
    return terms._new(movement.scatter(zeros, index._node, terms._node, 0, ADD))


def _numbers(like: Tensor, count: int) -> Tensor:
    return record(like.device, Iota((count,)))


def _pattern(rows: Tensor, columns: Tensor, starts: Tensor, width: int) -> Pattern:
    starts, longest = starts.astype(INT32), len(rows)
    if chunk_shift_for(longest) and is_known(starts):
        longest = int((starts[1:] - starts[:-1]).max())
    indices = [rows, columns, starts]
    if not any(x._node.origin for x in indices):  # or each product would compute them again
        realize(*indices)
    return Pattern(rows, columns, starts, width, chunk_shift_for(longest))
