"""Where mode "auto" runs a plan: wherever it is expected to finish first, transfers included.

An upload that one run does not repay may be repaid by several. So each run on NumPy credits its
inputs with the time that shaders would have saved, and they move once the credit covers the move.
docs/performance.md states the rule. Times here are nanoseconds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glbackend.core.driver_profile import Rates, usable_cores
from glbackend.glsl.storage import Target
from glbackend.graph.nodes import Buffer
from glbackend.kernels.kernel import Kernel
from glbackend.runtime.plans import Plan

_LAUNCH = 30_000.0
_WAIT = 200_000.0  # for the device, once a download

_NUMPY = Rates(0.4, 0.03, 0.03 / usable_cores(), 0.0)
_NUMPY_OP = 0.3  # each op is one more pass over the cache
_NUMPY_COMPOSED = 7  # times slower, for an op that is several ufuncs


class Estimate(NamedTuple):
    """The time of a plan either way."""

    shader: float
    numpy: float
    repaid: float = 0.0  # if it runs on NumPy, the share of the transfers that shaders would save

    @property
    def prefers_shader(self) -> bool:
        return self.shader < self.numpy

    def __str__(self) -> str:
        return f"estimated {self.shader / 1e6:.3g} ms as shaders, {self.numpy / 1e6:.3g} on NumPy"


def estimate(plan: Plan, inputs: Sequence[Buffer], will_read: bool) -> Estimate:
    """`will_read` says that the results are to be downloaded straight away."""
    assert plan.target is not None
    per_byte = plan.target.profile.rates.transferred_byte
    uploads = unpaid = downloads = 0.0
    credit = 1.0
    for node, buffer in zip(plan.inputs, inputs, strict=True):
        if plan.fixed is not None and node in plan.fixed:
            continue  # it moves once, for all the replays
        if buffer.texture is None:
            uploads += node.nbytes * per_byte
            unpaid += node.nbytes * per_byte * (1 - buffer.credit)
            credit = min(credit, buffer.credit)
        elif buffer.host is None:
            downloads += _WAIT + node.nbytes * per_byte
    numpy = _work(plan, False) + downloads
    results = _WAIT + sum(node.nbytes for node in plan.results) * per_byte
    if numpy < _LAUNCH:  # so that small work is planned only once
        return Estimate(_LAUNCH + uploads + results, numpy)
    shader = _work(plan, True) + (results if will_read else 0)
    later = 0 if will_read or downloads else results
    saved = max(numpy - shader, 0) / (uploads + later or 1)
    return Estimate(shader + unpaid + later * (1 - credit), numpy, saved)


def credit_inputs(inputs: Sequence[Buffer], repaid: float) -> float:
    """Note a run on NumPy that shaders would have beaten. Return the credit for its results."""
    for buffer in inputs:
        buffer.credit = min(buffer.credit + repaid, 1.0)
    return min((buffer.credit for buffer in inputs), default=0.0)


def _work(plan: Plan, with_shaders: bool) -> float:
    """The time of a plan's kernels."""
    if with_shaders not in plan.costs:
        assert plan.target is not None
        per_byte, total = plan.target.profile.rates.transferred_byte, 0.0
        for step, on_shader in plan.steps(with_shaders):
            total += (
                _shader_time(step.kernel, plan.target) if on_shader else _numpy_time(step.kernel)
            )
            if with_shaders and not on_shader:  # it comes between shaders
                total += _WAIT + per_byte * sum(x.nbytes for x in (*step.inputs, *step.outputs))
        plan.costs[with_shaders] = total
    return plan.costs[with_shaders]


def _elements(kernel: Kernel) -> int:
    read = sum(operand.size * len(operand.input_sizes) for operand in kernel.all_operands)
    return read + sum(output.size for output in kernel.outputs)


def _numpy_time(kernel: Kernel) -> float:
    time = _elements(kernel) * _NUMPY.element
    for operand in kernel.all_operands:
        for op in operand.expression.ops:
            slowdown = 1 if isinstance(op.cpu, np.ufunc) else _NUMPY_COMPOSED
            time += operand.size * (_NUMPY_OP + op.cost * slowdown * _NUMPY.instruction)
    return time + kernel.operation.multiply_adds(kernel) * _NUMPY.multiply_add


def _shader_time(kernel: Kernel, target: Target) -> float:
    rates = target.profile.rates
    instructions = sum(x.size * op.cost for x in kernel.all_operands for op in x.expression.ops)
    time = _elements(kernel) * rates.element + instructions * rates.instruction
    time *= rates.unpacked_slowdown if target.lanes == 1 else 1
    return _LAUNCH + time + kernel.operation.multiply_adds(kernel) * rates.multiply_add
