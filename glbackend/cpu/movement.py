"""Joining, indexing and assignment on NumPy."""

from collections.abc import Callable
from math import prod

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout, along, contiguous, merged
from glbackend.cpu.chain import Variables
from glbackend.cpu.execute import Runner, compute, first_inputs, prepare_operation
from glbackend.cpu.expression import Writer
from glbackend.cpu.memory import copied, empty, is_unshared
from glbackend.cpu.reads import in_bytes, strided
from glbackend.cpu.threads import in_parts
from glbackend.kernels.expression import Operand
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.movement import Append, Assign, Concat, Take, TakeAlong

_LARGE = 1 << 16  # elements, from which a copy gains from tiles and threads
_TAKEN_AT_ONCE = 1 << 17  # elements in one thread's task
_PICK_NANOSECONDS, _COPY_NANOSECONDS = 1.5, 0.3  # for a position, and for an element


@compute.register
def _concat(operation: Concat, kernel: Kernel, *parts: Array) -> Array:
    return np.concatenate(parts, operation.axis, out=empty(kernel.shape, kernel.dtype))


@compute.register
def _append(operation: Append, kernel: Kernel, old: Array, new: Array, start: Array) -> Array:
    result, first = empty(kernel.shape, kernel.dtype), start.item()
    result[:first], result[first : first + len(new)] = old[:first], new
    return result


@prepare_operation.register
def _prepare_concat(operation: Concat, kernel: Kernel) -> Runner:
    """Prepare to compute each part straight into its place in the result."""
    shape, dtype = (kernel.size,), kernel.dtype
    strides, offset = contiguous(kernel.shape).strides, 0
    writers: list[Callable[[list[Array], Variables, Array], None]] = []
    for operand, first in zip(kernel.operands, first_inputs(kernel), strict=True):
        place = Layout(operand.shape, strides, offset)
        offset += operand.shape[operation.axis] * strides[operation.axis]
        view = operand.as_view()
        if view is not None and 4 * view.size > 3 * kernel.size and _lie_alike(view, place):
            # Most of a roll. One long copy, gaps and all, beats a copy for each row.
            spans = (slice(layout.first, layout.last + 1) for layout in (view, place))
            writers.insert(0, _slice_copier(first, *spans))
        else:
            writers.append(_writer(operand, first, place))

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result = empty(shape, dtype)
        for write in writers:
            write(inputs, variables, result)
        return [result]

    return run


def _lie_alike(a: Layout, b: Layout) -> bool:
    """Tell whether both have the same rows, with the same gaps between them."""
    return len(merged(a).shape) > 1 and merged(a)[:2] == merged(b)[:2]


def _as_slice(layout: Layout) -> slice | None:
    """Express a view of a flat array as a slice, which is quicker to take, if it is one."""
    _, strides, offset = merged(layout)
    if len(strides) != 1 or strides[0] <= 0:
        return None
    return slice(offset, layout.last + 1, strides[0])


def _slice_copier(
    at: int, read: slice, written: slice
) -> Callable[[list[Array], Variables, Array], None]:
    def copy(inputs: list[Array], variables: Variables, flat: Array) -> None:
        flat[written] = inputs[at][read]

    return copy


def _writer(
    operand: Operand, first_input: int, layout: Layout
) -> Callable[[list[Array], Variables, Array], None]:
    """Make the function that writes an operand to the view `layout` of a flat array."""
    view = operand._replace(shape=layout.shape).as_view()
    if view is None or operand.size > _LARGE:
        return Writer(operand, first_input, layout).write
    read, written = _as_slice(view), _as_slice(layout)
    if read and written:
        return _slice_copier(first_input, read, written)
    shape, dtype = layout.shape, operand.dtype
    source, target = in_bytes(view, dtype), in_bytes(layout, dtype)

    def copy(inputs: list[Array], variables: Variables, flat: Array) -> None:
        value: Array = np.ndarray(shape, dtype, inputs[first_input], *source)
        np.ndarray(shape, dtype, flat, *target)[...] = value

    return copy


@compute.register
def _take(operation: Take, kernel: Kernel, source: Array, index: Array) -> Array:
    if not source.flags.c_contiguous:  # `take` would first copy all of it
        return source[along(operation.axis, index)]
    if kernel.size <= _LARGE:
        return source.take(index, operation.axis)
    axis, positions = operation.axis, index.reshape(-1)
    slabs = source.reshape(prod(source.shape[:axis]), source.shape[axis], -1)
    result = empty((len(slabs), positions.size, slabs.shape[2]), kernel.dtype)

    # With `out`, only an unchecked `take` writes directly. The positions are known to be in range.
    def take(part: slice) -> None:
        if len(slabs) > 1:
            slabs[part].take(positions, 1, result[part], "wrap")
        else:
            slabs.take(positions[part], 1, result[:, part], "wrap")

    length = len(slabs) if len(slabs) > 1 else positions.size
    nanoseconds = len(slabs) * positions.size * _PICK_NANOSECONDS + kernel.size * _COPY_NANOSECONDS
    in_parts(take, length, max(1, _TAKEN_AT_ONCE * length // kernel.size), nanoseconds)
    return result.reshape(kernel.shape)


@compute.register
def _take_along(operation: TakeAlong, kernel: Kernel, source: Array, index: Array) -> Array:
    return np.take_along_axis(source, index, operation.axis)


@compute.register
def _assign(operation: Assign, kernel: Kernel, base: Array, value: Array) -> Array:
    result = copied(base, kernel.dtype)
    strided(result, operation.layout)[...] = value.reshape(operation.layout.shape)
    return result


@prepare_operation.register
def _prepare_assign(operation: Assign, kernel: Kernel) -> Runner:
    (base, value), layout = kernel.operands, operation.layout
    first, writable = len(base.input_sizes), Writable(base)
    write = _writer(value, first, layout)
    whole_value: list[Writer] = []  # prepared when it is first needed

    def run(inputs: list[Array], variables: Variables) -> list[Array]:
        result, is_read = writable.array(inputs, variables)
        if not is_read:
            write(inputs, variables, result)
            return [result]
        # A block's writes could change what a later block reads.
        if not whole_value:
            whole_value.append(Writer(value, first))
        stored = empty(layout.shape, kernel.dtype)
        whole_value[0].write(inputs, variables, stored)
        strided(result, layout)[...] = stored
        return [result]

    return run


class Writable:
    """Provides a kernel's first operand as a flat array that the kernel may change and return."""

    def __init__(self, operand: Operand) -> None:
        view = operand.as_view()
        is_stored = view is not None and view.is_whole(operand.input_sizes[0])
        self._writer = None if is_stored else Writer(operand, 0)
        self._shape, self._dtype = (operand.size,), operand.dtype

    def array(self, inputs: list[Array], variables: Variables) -> tuple[Array, bool]:
        """Return the array, copied if it is shared, and whether another operand reads it too."""
        if self._writer is not None:
            result = empty(self._shape, self._dtype)
            self._writer.write(inputs, variables, result)
            return result, False
        repeats = list(map(id, inputs)).count(id(inputs[0])) - 1
        if is_unshared(inputs, 0, repeats):
            return inputs[0], repeats > 0
        return copied(inputs[0], self._dtype), False
