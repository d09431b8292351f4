"""Matmul on NumPy, through its BLAS wherever that is exact enough."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from glbackend.core.dtypes import FLOAT32, FLOAT64, INT8, INT32, UINT8, Array, DType
from glbackend.core.layout import Shape
from glbackend.cpu.blocks import BLOCK_ELEMENTS, Block, Grid, split_axes, split_shape
from glbackend.cpu.chain import Chain, Variables
from glbackend.cpu.execute import Runner, compute, first_inputs, prepare_operation
from glbackend.cpu.expression import evaluator
from glbackend.cpu.folding import Folding
from glbackend.cpu.memory import copied, empty
from glbackend.kernels.expression import Instruction, Operand
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.products import Matmul
from glbackend.ops.casts import ASTYPE

_LONGEST_SUM = 1 << 18  # parts of longer ones are added up in float64
_BLAS_SIDE = 16  # a thinner product gains less from BLAS than converting its operands costs
_SHORTEST_PART = 128  # terms of an integer sum, below which float64 is quicker than float32 parts
_CACHED_ELEMENTS = 2 * BLOCK_ELEMENTS  # a block that is read once, straight after it is made
_PANEL_ELEMENTS = 1 << 20  # a block that meets many vectors, for which BLAS wants long sides
_PANEL_SIDE = 256  # the least room that such a block has for its results' side
_FEW_VECTORS = 8  # for up to this many, a product is bound by reading the matrix
_FEW_ROWS = 64  # for up to this many, BLAS is quicker with the large matrix on the left
_MOST_PACKED = 8  # numbers in one integer
_PRODUCT_NANOSECONDS = 0.1  # an element of a matrix, times a vector


@compute.register
def _matmul(operation: Matmul, kernel: Kernel, left: Array, right: Array) -> Array:
    return multiply_matrices(left, right, empty(kernel.shape, kernel.dtype))


@prepare_operation.register
def _prepare_matmul(operation: Matmul, kernel: Kernel) -> Runner:
    operands, shape = _as_one_product(kernel)
    dtype, firsts = kernel.dtype, first_inputs(kernel)
    work = operation.multiply_adds(kernel)
    unstored = [at for at in (0, 1) if needs_blocks(operands[at], dtype, work)]
    if unstored:
        at = max(unstored, key=lambda at: operands[at].size)
        other = evaluator(as_factor(operands[1 - at], dtype), firsts[1 - at])
        vectors = work // operands[at].size
        factor = BlockedFactor(operands[at], firsts[at], dtype, at == 0, vectors)

        def in_blocks(inputs: list[Array], variables: Variables) -> list[Array]:
            result = empty(shape, dtype)
            factor.multiply(inputs, variables, other(inputs, variables), result)
            return [result.ravel()]

        return in_blocks

    left, right = (evaluator(as_factor(operands[at], dtype), firsts[at]) for at in (0, 1))
    is_plain = dtype.kind in "fc" and operands[0].shape[-1] <= _LONGEST_SUM
    product: Any = np.matmul if is_plain and all(map(_suits_blas, operands)) else multiply_matrices
    if product is np.matmul and _is_quicker_transposed(operands[1], shape):
        product = _multiply_transposed

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result = empty(shape, dtype)
        product(left(inputs, variables), right(inputs, variables), result)
        return [result.ravel()]

    return run


def _as_one_product(kernel: Kernel) -> tuple[Sequence[Operand], Shape]:
    """Merge a batch that shares its right factor into more rows. Return operands and shape."""
    left, right = kernel.operands
    inner, columns = right.shape[-2:]
    rows = left._replace(shape=(left.size // inner, inner))
    if right.size != inner * columns or (left.as_view() and not rows.as_view()):
        return kernel.operands, kernel.shape
    return (rows, right._replace(shape=(inner, columns))), (rows.shape[0], columns)


def _is_quicker_transposed(right: Operand, shape: Shape) -> bool:
    """Tell whether this is a few rows times a large transposed matrix, as in a linear layer.

    BLAS spends much of such a product on rearranging the matrix, and does that quicker on the left.
    """
    view = right.as_view()
    is_transposed = view is not None and len(shape) == 2 and view.strides[0] == 1
    return is_transposed and 1 < shape[0] <= _FEW_ROWS and min(right.shape) >= 4 * _FEW_ROWS


def _multiply_transposed(left: Array, right: Array, out: Array) -> None:
    out[...] = np.matmul(right.T, left.T, empty(out.shape[::-1], out.dtype)).T


def needs_blocks(operand: Operand, dtype: DType, multiply_adds: int) -> bool:
    """Tell whether a factor is large, BLAS cannot read it in place, and storing it is wasteful."""
    if operand.size <= _CACHED_ELEMENTS or (operand.dtype == dtype and operand.as_view()):
        return False
    inputs = zip(operand.input_sizes, operand.expression.inputs, strict=True)
    is_narrow = all(size * x.itemsize < operand.size * dtype.itemsize for size, x in inputs)
    return is_narrow or multiply_adds <= _FEW_VECTORS * operand.size


def as_factor(operand: Operand, dtype: DType) -> Operand:
    """Widen float16 to `dtype`, and keep 8-bit integers narrow until the product casts them."""
    instructions = operand.expression.instructions
    last, (action, _, arguments) = len(instructions) - 1, instructions[-1]
    if dtype.kind == "f" and operand.dtype != dtype:
        instructions = (*instructions, Instruction(ASTYPE, dtype, (last,)))
    elif (action, arguments, operand.dtype) == (ASTYPE, (last - 1,), INT32):
        is_narrow = instructions[-2].dtype in (INT8, UINT8)
        instructions = instructions[:-1] if is_narrow else instructions
    return operand._replace(expression=operand.expression._replace(instructions=instructions))


class BlockedFactor:
    """A factor that is computed a block at a time, and multiplied while the block is in cache.

    So narrow weights are never widened whole. `vectors` is the number of the other factor's vectors
    that each element is multiplied with.
    """

    def __init__(
        self, operand: Operand, first_input: int, dtype: DType, is_left: bool, vectors: int
    ) -> None:
        shape = split_shape(operand, operand.shape)
        self._chain = chain = Chain(as_factor(operand, dtype), first_input, shape, _CACHED_ELEMENTS)
        self._dtype, self._is_left, self._batch_shape = dtype, is_left, operand.shape[:-2]
        *leading, rows, columns = split_axes(operand.shape, shape)
        batch = [axis for group in leading for axis in group]
        kept, inner = (rows, columns) if is_left else (columns, rows)
        self._groups = batch, kept, inner
        fastest = [axis for axis in chain.memory_order() if axis not in batch][-1:]
        order = batch + (kept + inner if set(fastest) <= set(inner) else inner + kept)
        # NumPy is slow on short rows, so the numbers packed in one integer go in separate blocks.
        longest = {order[-1]: 1} if chain.broadcasts and shape[order[-1]] <= _MOST_PACKED else {}
        limit = _CACHED_ELEMENTS
        if vectors > _FEW_VECTORS:
            limit = min(_PANEL_ELEMENTS, max(operand.size // 4, _CACHED_ELEMENTS))
            room = max(_PANEL_SIDE, limit // prod(shape[axis] for axis in inner))
            for axis in reversed(kept):  # whole sums where they fit, which leaves none to merge
                room //= min(longest.setdefault(axis, room), shape[axis])
        self._folding: Folding[Array] = Folding(
            chain, Grid.of(shape, limit, order, longest), inner, order
        )
        # BLAS starts threads of its own for anything more than a block times one vector.
        self._has_threads = vectors == 1

    def multiply(
        self, inputs: Sequence[Array], variables: Variables, other: Array, out: Array
    ) -> None:
        """Fill `out` with the product of this factor and `other`."""
        batch, kept, inner = self._groups
        is_left, dtype = self._is_left, self._dtype
        other = np.broadcast_to(other, (*out.shape[:-2], *other.shape[-2:]))
        factors, results = self._split(other, inner), self._split(out, kept)
        spread, count = results.shape[: -1 - len(batch + kept)], results.shape[-1]

        def fold(value: Array, block: Block) -> Array:
            sizes = [prod([value.shape[axis] for axis in group]) for group in self._groups]
            matrices = value.transpose(batch + kept + inner).reshape(sizes)
            part = _cut(factors, block, batch + inner)
            part = part.reshape(*spread, sizes[0], sizes[2], count)
            if is_left or count <= _FEW_ROWS:
                return multiply_matrices(matrices, part, empty((*spread, *sizes[:2], count), dtype))
            total = empty((*spread, sizes[0], count, sizes[1]), dtype)
            return multiply_matrices(part.mT, matrices.mT, total).mT

        def finish(total: Array, block: Block) -> None:
            target = _cut(results, block, batch + kept)
            target[...] = total.reshape(target.shape)

        threads = self._chain.threads(_PRODUCT_NANOSECONDS) if self._has_threads else 1
        self._folding.run(inputs, variables, threads, fold, np.ndarray.__iadd__, finish)

    def _split(self, matrices: Array, shared: list[int]) -> Array:
        """View `matrices` with its axes regrouped, to match this factor's blocks.

        First come the axes that this factor is broadcast along, then its batch axes, the `shared`
        ones, and the side of `matrices` that it does not have.
        """
        rank = matrices.ndim - 2
        own = (1,) * (rank - len(self._batch_shape)) + self._batch_shape
        sides = (rank, rank + 1) if self._is_left else (rank + 1, rank)
        moved = matrices.transpose(*sorted(range(rank), key=lambda axis: own[axis] > 1), *sides)
        sizes = [self._chain.shape[axis] for axis in self._groups[0] + shared]
        return moved.reshape(*moved.shape[: own.count(1)], *sizes, moved.shape[-1])


def _cut(split: Array, block: Block, axes: list[int]) -> Array:
    index: Any = (..., *[block[axis] for axis in axes], slice(None))
    return split[index]


def multiply_matrices(left: Array, right: Array, out: Array) -> Array:
    """Fill `out` with the matrix product, summed in the dtype of `out`, and return it."""
    dtype, terms = out.dtype, left.shape[-1]
    if dtype.kind in "iu" and _multiply_in_floats(left, right, out):
        return out
    if terms > _LONGEST_SUM and dtype.kind in "fc":
        total: Any = np.float64(0)
        for first in range(0, terms, _LONGEST_SUM):
            part = slice(first, first + _LONGEST_SUM)
            total = total + multiply_matrices(left[..., part], right[..., part, :], out)
        out[...] = total
    else:
        np.matmul(_for_blas(left, dtype), _for_blas(right, dtype), out)
    return out


def _for_blas(matrices: Array, dtype: DType) -> Array:
    if not _runs_forwards(matrices.shape, matrices.strides):
        return copied(matrices, dtype)
    return matrices.astype(dtype, copy=False)


def _suits_blas(operand: Operand) -> bool:
    view = operand.as_view()
    if view is None:
        return bool(operand.input_sizes)  # or else it may be one scalar, repeated
    return _runs_forwards(view.shape, view.strides)


def _runs_forwards(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Tell whether BLAS can take these strides. Otherwise NumPy's loop is slow and less exact."""
    return (strides[-1] > 0 or shape[-1] == 1) and (strides[-2] > 0 or shape[-2] == 1)


def _multiply_in_floats(left: Array, right: Array, out: Array) -> bool:
    """Try to give BLAS an integer product, for which NumPy has only a plain loop.

    Floats add whole numbers exactly, in any order, while no partial sum outgrows their digits.
    """
    terms = left.shape[-1]
    if min(*left.shape[-2:], right.shape[-1]) < _BLAS_SIDE:
        return False
    largest = max(_largest(left) * _largest(right), 1)
    dtype, step = FLOAT32, (1 << 24) // largest
    if step < min(terms, _SHORTEST_PART):
        dtype, step = FLOAT64, terms
        if largest * terms > 1 << 53:
            return False
    left, right, sums = _in_floats(left, dtype), _in_floats(right, dtype), empty(out.shape, dtype)
    for first in range(0, terms, step):
        np.matmul(left[..., first : first + step], right[..., first : first + step, :], sums)
        if dtype == FLOAT64:
            out[...] = sums.astype(np.int64)  # and from there it wraps
        elif first:
            out += sums.astype(out.dtype)
        else:
            out[...] = sums
    return True


def _largest(integers: Array) -> int:
    if integers.itemsize == 1:
        return 128 if integers.dtype.kind == "i" else 255
    return max(-int(integers.min()), int(integers.max()))


def _in_floats(matrices: Array, dtype: DType) -> Array:
    """Convert into pooled memory, and keep a transposed matrix transposed."""
    if 0 < matrices.strides[-2] < matrices.strides[-1]:
        return copied(matrices.mT, dtype).mT
    return copied(matrices, dtype)
