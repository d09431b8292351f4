"""The product of a sparse matrix and a dense one."""

from dataclasses import dataclass

from glbackend.core.dtypes import DType
from glbackend.kernels.kernel import Effort, Kernel, Operation

_SHORT_ROW = 256  # the most stored elements that one invocation sums without chunks
_NUMPY_TERM, _NUMPY_ROW = 2.0, 8.0  # nanoseconds


@dataclass(frozen=True)
class SparseProduct(Operation):
    """Multiplies a matrix in compressed rows by a dense matrix.

    The operands are the stored values, the row and the column of each, where each row starts among
    them and the last one ends, and the dense matrix. The rows ascend, and all indices are in range.
    """

    chunk_shift: int  # long rows are first summed in chunks of 2^this elements, unless it is 0

    @property
    def name(self) -> str:
        return "sparse_product"

    def has_shader(self, dtype: DType) -> bool:
        return dtype.kind == "f"

    def effort(self, kernel: Kernel) -> Effort:
        terms = kernel.operands[0].size * kernel.shape[1]
        nanoseconds = numpy_nanoseconds(terms, kernel.shape[0])
        return Effort(12 * terms, 40 * terms, nanoseconds, launches=bool(self.chunk_shift))


def numpy_nanoseconds(terms: int, rows: int) -> float:
    """Estimate the time that one thread of NumPy takes for a product."""
    return terms * _NUMPY_TERM + rows * _NUMPY_ROW


def chunk_shift_for(longest_row: int) -> int:
    """Choose chunks of about the root of the longest row's length, which keeps both loops short."""
    return longest_row.bit_length() // 2 if longest_row > _SHORT_ROW else 0
