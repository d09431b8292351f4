"""The sparse matrix. A trace follows this module's code, as it does the user's."""

import operator
from collections.abc import Sized
from importlib import import_module
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api.evaluation import realize
from glbackend.api.manipulation import concat
from glbackend.api.searching import nonzero, where
from glbackend.array.arguments import as_backend, backend_of
from glbackend.array.operands import as_meeting, is_scalar
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import INT32, DType
from glbackend.graph import tracing
from glbackend.sparse import patterns
from glbackend.sparse.patterns import Pattern, taken

_MAX_LENGTH = 2**31 - 2  # of an axis, and of the stored elements


class csr_array:
    """A sparse matrix in compressed rows, like SciPy's. It copies what it is given.

    It has `@` on either side of a dense vector or matrix, `+`, `-`, and `*` and `/` by a number.

    Args:
        matrix: another `csr_array`, any of SciPy's sparse matrices, a dense matrix,
            `(data, indices, indptr)`, or `(data, (rows, columns))`. In the last form, values at
            one position are added up.
        shape: by default the least that holds the indices.
        dtype: by default that of the values.
        device: by default that of the tensors given, or else the default backend.

    Raises:
        ValueError: an index is out of range, or the parts do not fit together.
        TypeError: the indices are not integers.
    """

    __array_ufunc__ = None  # so NumPy's operators leave the answer to this class
    ndim = 2

    def __init__(
        self,
        matrix: Any,
        shape: tuple[int, int] | None = None,
        dtype: DTypeLike | None = None,
        *,
        device: Backend | None = None,
    ) -> None:
        self._data, self._pattern = _parts(matrix, _checked_shape(shape), dtype, device)
        self._transposition: tuple[Tensor, Pattern] | None = None
        if not self._data._node.origin:
            realize(self._data)

    @property
    def data(self) -> Tensor:
        """The stored values, row by row. They can be written to, and replaced."""
        return self._data

    @data.setter
    def data(self, values: Any) -> None:
        values = self._dense(values)._as(Tensor)
        if values.shape != (self.nnz,):
            raise ValueError(f"data must have the shape {(self.nnz,)}, not {values.shape}")
        self._data = values

    @property
    def indices(self) -> Tensor:
        """Each stored value's column. It is read-only."""
        return _read_only(self._pattern.columns)

    @property
    def indptr(self) -> Tensor:
        """Where each row starts in `data`, and the last one ends. It is read-only."""
        return _read_only(self._pattern.starts)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self._pattern.starts) - 1, operator.index(self._pattern.width)

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._data.dtype

    @property
    def device(self) -> Backend:
        """The backend that holds the matrix."""
        return self._pattern.columns.device

    @property
    def nnz(self) -> int:
        """The number of stored values, zeros among them."""
        return len(self._pattern.columns)

    @property
    def T(self) -> "csr_array":
        """The transpose. It shows this matrix's values, and its own `data` is read-only."""
        is_plain = tracing.recording() is None and not self._pattern.columns._node.origin
        order, pattern = (is_plain and self._transposition) or patterns.transposed(self._pattern)
        if is_plain:
            self._transposition = order, pattern
        return _Transpose(self, order, pattern)

    def astype(self, dtype: DTypeLike) -> "csr_array":
        """Copy the matrix, with its values in `dtype`."""
        return self._with(self._data.astype(dtype))

    def copy(self) -> "csr_array":
        """Copy the matrix."""
        return self._with(self._data.copy())

    def diagonal(self, k: int = 0) -> Tensor:
        """Take the elements at `[i, i + k]`, as a dense vector."""
        (height, width), k = self.shape, operator.index(k)
        k, pattern = min(max(k, -height), width), self._pattern
        zero = self.dtype.type(0) if self.dtype.kind == "b" else 0
        chosen = where(pattern.columns - pattern.rows == k, self._data, zero)
        return patterns.row_totals(pattern, chosen)[max(-k, 0) : min(height, width - k)]

    def sum(self, axis: int | None = None) -> Tensor:
        """Sum all the elements, each column (`axis=0`) or each row (`axis=1`)."""
        if axis is None:
            return self._data.sum()
        if operator.index(axis) not in (-2, -1, 0, 1):
            raise np.exceptions.AxisError(axis, 2)
        matrix = self if axis % 2 else self.T
        widened = matrix._data[:, None].sum(1) if self.dtype.kind in "biu" else matrix._data
        return patterns.row_totals(matrix._pattern, widened)

    def toarray(self) -> Tensor:
        """Convert the matrix to a dense tensor."""
        (height, width), pattern = self.shape, self._pattern
        check_fits(self.device, self.shape, self.dtype)
        rows = pattern.rows if height * width <= _MAX_LENGTH else pattern.rows.astype("i8")
        flat = patterns.added_at(rows * width + pattern.columns, self._data, height * width)
        return flat.reshape(self.shape)

    def to_scipy(self) -> Any:
        """Copy the matrix to a `scipy.sparse.csr_array`."""
        parts = self._data.numpy(), self.indices.numpy(), self.indptr.numpy()
        return import_module("scipy.sparse").csr_array(parts, shape=self.shape)

    def __repr__(self) -> str:
        return f"<csr_array of shape {self.shape}, {self.dtype}, with {self.nnz} stored elements>"

    def __array_function__(self, *arguments: Any) -> NoReturn:
        raise TypeError("a csr_array is not a dense array; use toarray(), or @ for a product")

    def __bool__(self) -> bool:
        raise ValueError("a csr_array has no truth value; use nnz")

    def __eq__(self, other: object) -> bool:
        if _is_sparse(other) or is_scalar(other) or isinstance(other, Tensor | np.ndarray):
            raise TypeError("a csr_array has no comparison, and cannot change in a loop's carry")
        return NotImplemented

    __hash__ = object.__hash__

    def __matmul__(self, other: Any) -> Tensor:
        x, (height, width) = self._factor(other), self.shape
        if x.shape[0] != width:
            raise ValueError(f"matmul: shapes {self.shape} and {x.shape} do not fit")
        columns = x._as(Tensor).reshape(width, x.shape[1] if x.ndim > 1 else 1)
        result = patterns.product(self._pattern, self._data, columns)
        return result.reshape(height, *x.shape[1:])._as(type(x))

    def __rmatmul__(self, other: Any) -> Tensor:
        x = self._factor(other)
        if x.shape[-1] != self.shape[0]:
            raise ValueError(f"matmul: shapes {x.shape} and {self.shape} do not fit")
        return self.T @ x if x.ndim == 1 else (self.T @ x.T).T

    def __add__(self, other: Any) -> Any:
        if not _is_sparse(other):
            return self.toarray() + self._addend(other)
        other = other if isinstance(other, csr_array) else csr_array(other, device=self.device)
        if other.shape != self.shape:
            raise ValueError(f"sparse matrices of shapes {self.shape} and {other.shape} do not add")
        own, others = self._pattern, other._pattern
        if own is others:
            return self._with(self._data + other._data)
        rows, columns = concat([own.rows, others.rows]), concat([own.columns, others.columns])
        data = concat([self._data, other._data])
        return _assembled(*patterns.compressed(data, rows, columns, *self.shape))

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if not _is_sparse(other):
            return self.toarray() - self._addend(other)
        other = other if isinstance(other, csr_array) else csr_array(other, device=self.device)
        return self + other._with(-concat([self._data[:0], other._data]))  # in their common dtype

    def __rsub__(self, other: Any) -> Any:
        if _is_sparse(other):
            return csr_array(other, device=self.device) - self
        return self._addend(other) - self.toarray()

    def __neg__(self) -> "csr_array":
        return self._with(-self._data)

    def __mul__(self, factor: Any) -> "csr_array":
        return self._with(self._data * _scalar(factor))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "csr_array":
        return self._with(self._data / _scalar(divisor))

    def __imul__(self, factor: Any) -> "csr_array":
        self._data *= _scalar(factor)
        return self

    def __itruediv__(self, divisor: Any) -> "csr_array":
        self._data /= _scalar(divisor)
        return self

    def _with(self, data: Tensor) -> "csr_array":
        """Make a matrix that has the same indices, and `data` as its values."""
        matrix = _assembled(data, self._pattern)
        matrix._transposition = self._transposition
        return matrix

    def _dense(self, value: Any) -> Tensor:
        """Convert an operand to a tensor, with the dtype that it has beside the values."""
        if is_scalar(value):
            return self.device.asarray(value)
        return as_meeting(Tensor, backend_of([self._data, value]), [self._data, value])[1]

    def _factor(self, other: Any) -> Tensor:
        if _is_sparse(other):
            raise TypeError("a csr_array multiplies dense arrays, not another sparse one")
        x = self._dense(other)
        if x.ndim not in (1, 2):
            raise ValueError(
                f"a csr_array multiplies a vector or a matrix, not the shape {x.shape}"
            )
        return x

    def _addend(self, other: Any) -> Tensor:
        x = self._dense(other)
        if not x.ndim:
            raise TypeError("adding a number would fill a csr_array; use toarray() or data")
        return x


class _Transpose(csr_array):
    """A matrix's transpose. As SciPy's does, it sees later writes to that matrix."""

    def __init__(self, source: csr_array, order: Tensor, pattern: Pattern) -> None:
        self._source, self._order, self._pattern = source, order, pattern
        self._transposition = None

    @property
    def _data(self) -> Tensor:
        return _read_only(taken(self._source._data, self._order))

    @_data.setter
    def _data(self, values: Tensor) -> None:
        raise ValueError("a transpose's data is read-only; write to the matrix, or to a copy()")

    @property
    def dtype(self) -> DType:
        return self._source.dtype

    @property
    def T(self) -> csr_array:
        return self._source

    def __imul__(self, factor: Any) -> csr_array:
        self._source *= factor
        return self

    def __itruediv__(self, divisor: Any) -> csr_array:
        self._source /= divisor
        return self


def _assembled(data: Tensor, pattern: Pattern) -> csr_array:
    matrix = object.__new__(csr_array)
    matrix._data, matrix._pattern, matrix._transposition = data._as(Tensor), pattern, None
    return matrix


def _is_sparse(value: Any) -> bool:
    return isinstance(value, csr_array) or type(value).__module__.startswith("scipy.sparse")


def _scalar(value: Any) -> Any:
    if is_scalar(value) or (isinstance(value, Tensor | np.ndarray) and not value.ndim):
        return value
    raise TypeError("* and / scale a csr_array by a number; use @ for a product")


def _read_only(x: Tensor) -> Tensor:
    shown = x.copy()
    shown._writable = False
    return shown


def _checked_shape(shape: Any) -> tuple[int, ...] | None:
    if shape is None:
        return None
    lengths = tuple(map(operator.index, shape))
    if len(lengths) != 2 or not all(0 <= x <= _MAX_LENGTH for x in lengths):
        raise ValueError(f"a csr_array has two axes of 0 to {_MAX_LENGTH:,}, not {lengths}")
    return lengths


def _parts(
    matrix: Any, shape: tuple[int, ...] | None, dtype: DTypeLike | None, device: Backend | None
) -> tuple[Tensor, Pattern]:
    """Convert any form that the constructor takes."""
    if not isinstance(matrix, tuple):
        is_sparse = _is_sparse(matrix)
        matrix = matrix if is_sparse else as_backend(device, matrix).asarray(matrix, dtype)
        own = _checked_shape(matrix.shape)
        if shape not in (None, own):
            raise ValueError(f"the matrix has the shape {own}, not {shape}")
        if not is_sparse:
            return _of_dense(matrix._as(Tensor))
        if not isinstance(matrix, csr_array):
            matrix = matrix.tocsr()
        elif device in (None, matrix.device):
            return (matrix.copy() if dtype is None else matrix.astype(dtype))._data, matrix._pattern
        count = matrix.nnz
        matrix, shape = (matrix.data[:count], matrix.indices[:count], matrix.indptr), own
    is_listed = len(matrix) == 2 and isinstance(matrix[1], Sized) and len(matrix[1]) == 2
    if not is_listed and len(matrix) != 3:
        raise ValueError("csr_array takes (data, indices, indptr) or (data, (rows, columns))")
    given = [matrix[0], *(matrix[1] if is_listed else matrix[1:])]
    backend = backend_of(given) if device is None else as_backend(device)
    data = backend.asarray(given[0], dtype)._as(Tensor).copy()
    first, second = (backend.asarray(x)._as(Tensor) for x in given[1:])
    fits = first.shape == data.shape and (second.shape == data.shape if is_listed else second.size)
    if not (fits and data.ndim == second.ndim == 1 and len(data) <= _MAX_LENGTH):
        shapes = f"{data.shape}, {first.shape} and {second.shape}"
        raise ValueError(f"csr_array takes vectors with an index for each value, not {shapes}")
    if is_listed:
        height, width = shape or _checked_shape((_extent(first), _extent(second))) or ()
        rows = patterns.in_range(first, height, "rows")
        columns = patterns.in_range(second, width, "columns")
        return patterns.compressed(data, rows, columns, height, width)
    height, width = shape or _checked_shape((len(second) - 1, _extent(first))) or ()
    if len(second) != height + 1:
        raise ValueError(f"indptr must have {height + 1} elements, not {len(second)}")
    return data, patterns.of_starts(first, second, width)


def _of_dense(matrix: Tensor) -> tuple[Tensor, Pattern]:
    (height, width), flat = matrix.shape, matrix.reshape(-1)
    (places,) = nonzero(flat)
    rows, columns = (x.astype(INT32) for x in divmod(places, max(width, 1)))
    return taken(flat, places), patterns.of_rows(rows, columns, height, width)


def _extent(index: Tensor) -> int:
    """Find the length of the shortest axis that holds `index`."""
    if not index.size or not patterns.is_known(index):
        raise ValueError("csr_array needs a shape, since its indices are empty or traced")
    return max(int(index.max()) + 1, 1)
