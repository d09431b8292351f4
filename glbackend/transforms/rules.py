"""The tables of rules, with which each operation says how it is differentiated and batched.

A cotangent is the gradient with respect to a value. A complex one, `c`, is not conjugated: the
output changes by the real part of `c · dz`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, singledispatch
from typing import Any, NamedTuple, TypeAlias

from glbackend.array.arguments import apply
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import DType
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape, as_shape
from glbackend.graph import build
from glbackend.graph.nodes import Call, Node, Output
from glbackend.kernels.kernel import ArraySpec, Operation
from glbackend.ops import OPS
from glbackend.ops.internal import FROM_PARTS

Cotangents: TypeAlias = Sequence[Tensor | None]


class Harmless(NamedTuple):
    """A mask from `reach` that is only passed on, since the operand can spread no NaN here."""

    mask: Tensor | None


Masks: TypeAlias = Sequence[Tensor | Harmless | None]


class _OpsByName:
    """The namespace `f` through which an op's derivative calls other ops."""

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        return partial(apply, FROM_PARTS if name == FROM_PARTS.name else OPS[name])


@dataclass
class RecordedCall:
    """One recorded call, as its pullback sees it."""

    operands: list[Tensor]
    results: list[Any]  # tensors; None for one of several that was never used
    wanted: list[bool]  # which operands need a cotangent
    live: list[Tensor | None]  # for each result, False where it was not selected, if anywhere
    # A pullback that learns the masks of its cotangents puts them here, by operand.
    reached: dict[int, Tensor] = field(default_factory=dict)
    f = _OpsByName()

    @property
    def backend(self) -> Backend:
        return self.operands[0].device


@dataclass
class BatchedCall:
    """One call under vmap. Its results, and its mapped operands, have the batch's axis in front."""

    size: int
    operands: list[Tensor]
    mapped: list[bool]
    shape: Shape  # of the call's own node, with the batch
    dtype: DType
    results: dict[int, ArraySpec]  # those that are used, if it has several

    @property
    def backend(self) -> Backend:
        return self.operands[0].device

    def full(self, at: int) -> Tensor:
        """Get an operand with the batch's axis, by a broadcast if the samples share it."""
        x = self.operands[at]
        return x if self.mapped[at] else with_batch_axis(x, self.size)

    def call(
        self, operation: Operation, *operands: Tensor, shape: Shape | None = None
    ) -> list[Tensor]:
        """Record `operation`, by default on all the operands in full, and list its results."""
        operands = operands or tuple(map(self.full, range(len(self.operands))))
        nodes = tuple(x._node for x in operands)
        if not self.results:
            return [record(self.backend, Call(operation, shape or self.shape, self.dtype, nodes))]
        call = Call(operation, self.shape, self.dtype, nodes)
        return [record(self.backend, Output(call, at, *x)) for at, x in self.results.items()]


@singledispatch
def pullback(operation: Operation, step: RecordedCall, *cotangents: Any) -> Cotangents:
    """Compute the operands' cotangents from those of the results. None stands for no cotangent.

    The caller sums each over broadcast axes, and converts it to its operand's dtype.
    """
    raise no_gradient(operation.name)


@singledispatch
def reach(operation: Operation, step: RecordedCall, live: Tensor) -> Masks:
    """Make a mask for each operand, which is True where it affects a `live` element of the result.

    None stands for everywhere. Outside its mask an operand is set to 0 before the pullback, and so
    is its cotangent afterwards, unless the mask is `Harmless`. This keeps a NaN in a branch that
    was not selected out of the gradients.
    """
    return [None] * len(step.operands)


@singledispatch
def batched(operation: Operation, batch: BatchedCall) -> Sequence[Tensor]:
    """Record the call for a whole batch, and list its results as `BatchedCall.call` does."""
    raise UnsupportedError(f"{operation.name} has no rule for vmap")


def no_gradient(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"{name} has no gradient. Give it one with custom_vjp, or pass it stop_gradient(x)"
    )


def with_batch_axis(x: Tensor, size: int) -> Tensor:
    """Repeat `x` along a new first axis."""
    return record(x.device, build.broadcast(x._node, as_shape((size, *x.shape))))


def constant_like(like: Tensor | Node, backend: Backend, value: Any = 0) -> Tensor:
    """Make a constant with the shape and dtype of `like`."""
    return record(backend, build.constant(value, like.dtype, like.shape))
