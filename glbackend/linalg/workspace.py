"""Lazy arrays in which a large factorization is written while its kernel is lowered.

A factorization is one node, which NumPy runs as one call. For shaders it builds a small graph of
these arrays, which the planner cuts into the library's own products, reductions and fused work.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from math import prod
from typing import Any

from glbackend.core.dtypes import DType
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.glsl.lowering import Schedule, add_kernel, lower_operation
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.graph import build, movement, reductions
from glbackend.graph.nodes import Buffer, Call, Data, Iota, Node, Output, owner
from glbackend.graph.plan import plan
from glbackend.kernels.kernel import ArraySpec, Kernel, Operation
from glbackend.kernels.products import Matmul
from glbackend.ops import OPS
from glbackend.ops.internal import WHOLE_TEXELS
from glbackend.ops.record import Op


class Block:
    """A view of a node, with NumPy's operators and slices."""

    def __init__(self, base: Node, layout: Layout | None = None) -> None:
        self.base, self.layout = base, layout or contiguous(base.shape)
        self.shape, self.dtype = self.layout.shape, base.dtype

    @property
    def node(self) -> Node:
        return build.view(self.base, self.layout)

    @property
    def mT(self) -> "Block":
        rank = len(self.shape)
        return self.permuted(*range(rank - 2), rank - 1, rank - 2)

    def permuted(self, *order: int) -> "Block":
        return Block(self.base, self.layout.permuted(order))

    def reshape(self, *shape: int) -> "Block":
        layout = self.layout.reshaped(shape)
        return Block(self.base, layout) if layout else Block(build.reshape(self.node, shape))

    def broadcast(self, *shape: int) -> "Block":
        return Block(self.base, self.layout.broadcast_to(shape))

    def diagonal(self) -> "Block":
        (count, side, _), (apart, down, across), offset = self.layout
        return Block(self.base, Layout((count, side), (apart, down + across), offset))

    def __getitem__(self, key: tuple[slice | int | None, ...]) -> "Block":
        axes, offset, kept = list(zip(*self.layout[:2], strict=True)), self.layout.offset, []
        for index in key:
            if index is None:
                kept.append((1, 0))
                continue
            size, stride = axes.pop(0)
            chosen = range(size)[index]
            if isinstance(chosen, range):
                kept.append((len(chosen), stride * chosen.step))
            offset += stride * (chosen.start if isinstance(chosen, range) else chosen)
        shape, strides = zip(*kept, *axes, strict=True)
        return Block(self.base, Layout(shape, strides, offset))

    def __matmul__(self, other: "Block") -> "Block":
        shape = (*self.shape[:-1], other.shape[-1])
        return Block(Call(Matmul(), shape, self.dtype, (self.node, other.node)))

    def astype(self, dtype: DType) -> "Block":
        return Block(build.cast(self.node, dtype))

    def reduce(self, name: str, *axes: int) -> "Block":
        """Combine by the op `name` along `axes`, which stay at length 1."""
        return Block(reductions.reduce(name, OPS[name], self.node, axes, self.dtype))

    def _apply(self, name: str, *others: Any) -> "Block":
        return apply_op(name, self, *others)

    __add__ = partialmethod(_apply, "add")
    __sub__ = partialmethod(_apply, "subtract")
    __mul__ = partialmethod(_apply, "multiply")
    __truediv__ = partialmethod(_apply, "divide")
    __neg__ = partialmethod(_apply, "negative")
    __abs__ = partialmethod(_apply, "abs")
    __lt__ = partialmethod(_apply, "less")
    __le__ = partialmethod(_apply, "less_equal")
    __gt__ = partialmethod(_apply, "greater")
    __and__ = partialmethod(_apply, "logical_and")
    __or__ = partialmethod(_apply, "logical_or")
    __invert__ = partialmethod(_apply, "logical_not")
    equals = partialmethod(_apply, "equal")
    where = partialmethod(_apply, "where")


def apply_op(op: str | Op, *values: Any) -> Block:
    """Apply an elementwise op to blocks and numbers."""
    operands = [x.node if isinstance(x, Block) else x for x in values]
    return Block(build.elementwise(OPS[op] if isinstance(op, str) else op, operands))


def constant_block(value: float, dtype: DType, *shape: int) -> Block:
    return Block(build.constant(value, dtype, shape))


def count_up(count: int) -> Block:
    """Count from 0 to `count` - 1, in int32."""
    return Block(Iota((count,)))


def identity(dtype: DType, count: int, rows: int, columns: int) -> Block:
    is_diagonal = count_up(rows)[:, None].equals(count_up(columns))
    return is_diagonal.astype(dtype).broadcast(count, rows, columns)


def concat_blocks(parts: Sequence[Block], axis: int) -> Block:
    return Block(movement.concat([x.node for x in parts], axis))


def pad_blocks(x: Block, rows: int, columns: int) -> Block:
    """Add zeros below and to the right of each matrix."""
    count, height, width = x.shape
    x = concat_blocks([x, constant_block(0, x.dtype, count, height, columns - width)], 2)
    return concat_blocks([x, constant_block(0, x.dtype, count, rows - height, columns)], 1)


def take_lines(x: Block, lines: Block, axis: int = 1, in_texels: bool = False) -> Block:
    """Take rows (`axis` 1) or columns (2) of each matrix, as its row of `lines` lists them."""
    (count, length), rest = lines.shape, [1] * (len(x.shape) - 2)
    shape, strides = list(x.shape), list(x.layout.strides)
    step, shape[axis], strides[axis] = strides[axis], length, 0
    lines = lines.reshape(count, *rest[: axis - 1], length, *rest[axis - 1 :])
    starts = Block(Iota(x.base.shape), Layout(tuple(shape), tuple(strides), x.layout.offset))
    return at_places(x, starts + lines.broadcast(*shape) * step, in_texels)


def at_places(x: Block, places: Block, in_texels: bool) -> Block:
    """Take the elements at flat `places` of the node that `x` views.

    Set `in_texels` if they come in whole texels, which is faster. The result must then be stored
    before it is viewed.
    """
    return Block(
        build.gather(x.base, (apply_op(WHOLE_TEXELS, places) if in_texels else places).node)
    )


@dataclass(frozen=True, eq=False)
class _Passes(Operation):
    """An operation that is lowered by calling `add`."""

    add: Callable[..., list[Slot]]
    results: tuple[ArraySpec, ...]

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        return self.results


@lower_operation.register
def _lower_passes(
    operation: _Passes, kernel: Kernel, schedule: Schedule, *sources: Source
) -> list[Slot]:
    return operation.add(schedule, *sources)


def record_passes(
    add: Callable[..., list[Slot]], operands: Sequence[Block], *results: tuple[Shape, DType]
) -> list[Block]:
    """Record the passes that `add(schedule, *sources)` adds, and return their `results`."""
    specs = tuple(ArraySpec(*x) for x in results)
    call = Call(_Passes(add, specs), (), operands[0].dtype, tuple(x.node for x in operands))
    return [Block(Output(call, at, *spec)) for at, spec in enumerate(specs)]


def materialize(x: Block) -> Block:
    """Store `x` in a texture, which keeps it from fusing into its readers."""
    return record_passes(
        lambda schedule, source: [schedule.store(source)], [x], (x.shape, x.dtype)
    )[0]


class Workspace:
    """Turns a schedule's slots into blocks, and blocks back into passes and slots."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._slots: dict[Node, Slot] = {}

    def block(self, slot: Slot, *shape: int) -> Block:
        node = Data(shape, slot.dtype, Buffer())
        self._slots[node] = slot
        return Block(node)

    def read(self, source: Source) -> Block:
        """View an operand as a stack with one leading axis. It is stored first, unless a view."""
        operand = source.operand
        layout = operand.as_view()
        if layout is None:
            whole = self.block(self._schedule.store(source), *operand.shape)
        else:
            whole = Block(self.block(source.slots[0], *operand.input_sizes).base, layout)
        return whole.reshape(prod(operand.shape[:-2]), *operand.shape[-2:])

    def store(self, blocks: Sequence[Block]) -> list[Slot]:
        """Add the passes that compute `blocks`."""
        nodes = [owner(x.node) for x in blocks]
        for step in plan(nodes, profile=self._schedule.target.profile):
            slots = add_kernel(self._schedule, step.kernel, [self._slots[x] for x in step.inputs])
            self._slots.update(zip(step.outputs, slots, strict=True))
        return [self._slots[node] for node in nodes]
