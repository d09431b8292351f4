"""The vmap rules of ramps, draws, users' kernels and work on the host. None has a gradient."""

from dataclasses import replace

from glbackend.api.manipulation import moveaxis, stack
from glbackend.array.host_calls import host_nodes
from glbackend.array.tensor import Tensor, record
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec
from glbackend.kernels.ramp import Ramp
from glbackend.kernels.sampling import Sample
from glbackend.kernels.user_kernel import UserKernel
from glbackend.transforms.rules import BatchedCall, batched, with_batch_axis

_DRAW_SCALARS = 5


@batched.register
def _ramp_batched(operation: Ramp, batch: BatchedCall) -> list[Tensor]:
    return batch.call(operation)


@batched.register
def _sample_batched(operation: Sample, batch: BatchedCall) -> list[Tensor]:
    parameters = map(batch.full, range(_DRAW_SCALARS, len(batch.operands)))
    return batch.call(operation, *batch.operands[:_DRAW_SCALARS], *parameters)


@batched.register
def _user_kernel_batched(operation: UserKernel, batch: BatchedCall) -> list[Tensor]:
    count = len(operation.code.inputs)
    inputs, numbers = batch.operands[:count], batch.operands[count:]
    if operation.mapped is None:
        return batch.call(replace(operation, mapped=tuple(batch.mapped[:count])), *batch.operands)
    # Under a second vmap, the two batches become one.
    inner, mapped = batch.shape[1], []
    for at, was_mapped in enumerate(operation.mapped):
        mapped.append(was_mapped or batch.mapped[at])
        if mapped[-1]:
            x = (
                batch.full(at)
                if was_mapped
                else moveaxis(with_batch_axis(batch.full(at), inner), 0, 1)
            )
            inputs[at] = x.reshape(batch.size * inner, *x.shape[2:])
    shape = (batch.size * inner, *batch.shape[2:])
    results = {at: ArraySpec(shape, x.dtype) for at, x in batch.results.items()}
    joined = replace(batch, shape=shape, results=results)
    found = joined.call(replace(operation, mapped=tuple(mapped)), *inputs, *numbers)
    return [x.reshape(batch.shape) for x in found]


@batched.register
def _host_batched(operation: Host, batch: BatchedCall) -> list[Tensor]:
    """Call the host function once for each sample, since it may not accept another axis."""
    pairs = list(zip(batch.operands, batch.mapped, strict=True))
    calls = [
        host_nodes(operation, [(x[at] if is_mapped else x)._node for x, is_mapped in pairs])
        for at in range(batch.size)
    ]
    return [
        stack([record(batch.backend, results[at]) for results in calls])
        for at in batch.results or [0]
    ]
