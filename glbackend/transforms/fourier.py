"""The gradient and vmap rules of Fourier transforms. A complex one is its own transpose."""

from dataclasses import replace

from glbackend.api.searching import where
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import COMPLEX64, promote
from glbackend.graph.nodes import Call
from glbackend.kernels.fourier import GIVE_REALS, TAKE_REALS, Fourier, Transform
from glbackend.transforms.cotangents import along_lines
from glbackend.transforms.movement import iota_along
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    pullback,
    reach,
)

# Each has the other's sign and scale.
_OPPOSITES: dict[str, Transform] = {
    "rfft": "hfft",
    "hfft": "rfft",
    "irfft": "ihfft",
    "ihfft": "irfft",
}


@pullback.register
def _fourier_pullback(operation: Fourier, step: RecordedCall, g: Tensor) -> Cotangents:
    (x,), function = step.operands, operation.function
    opposite = replace(operation, function=_OPPOSITES.get(function, function))

    def is_paired(half: Tensor) -> Tensor:
        """Mark the frequencies of a half spectrum that stand for their negatives too."""
        frequency = iota_along(half, operation.axis)
        return (frequency > 0) & (frequency < (operation.length + 1) // 2)

    if function in TAKE_REALS:
        g = where(is_paired(g), g * 0.5, g)
    dtype = x.dtype if function in TAKE_REALS else promote(g.dtype, COMPLEX64)
    found = record(step.backend, Call(opposite, x.shape, dtype, (g._node,)))
    return [where(is_paired(x), found * 2, found) if function in GIVE_REALS else found]


@reach.register
def _fourier_reach(operation: Fourier, step: RecordedCall, live: Tensor) -> Cotangents:
    return [along_lines(live, (operation.axis,), step.operands[0])]


@batched.register
def _fourier_batched(operation: Fourier, batch: BatchedCall) -> list[Tensor]:
    return batch.call(replace(operation, axis=operation.axis + 1))
