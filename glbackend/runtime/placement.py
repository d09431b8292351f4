"""Where mode "auto" runs a kernel: wherever it is expected to finish first, transfers included.

docs/performance.md states the rule. Times here are nanoseconds.
"""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from glbackend.core.driver_profile import Rates, usable_cores
from glbackend.glsl.storage import Target
from glbackend.graph.nodes import Node
from glbackend.graph.plan import Step

_CORES = usable_cores()
_LAUNCH = 300_000.0  # with its wait, and a share of the compile


_NUMPY = Rates(0.4, 0.03, 0.03 / _CORES, 0.0)
_NUMPY_OP = 0.3  # each op is one more pass over the cache
_NUMPY_COMPOSED = 7  # times slower, for an op that is several ufuncs


class Estimate(NamedTuple):
    shader: float
    numpy: float

    @property
    def prefers_shader(self) -> bool:
        return self.shader < self.numpy

    def __str__(self) -> str:
        return f"estimated {self.shader / 1e6:.3g} ms as a shader, {self.numpy / 1e6:.3g} on NumPy"


def estimate(step: Step, target: Target, will_be_textures: Container[Node] = ()) -> Estimate:
    """The time of a step either way. `will_be_textures` places inputs that are still pending."""
    kernel, rates = step.kernel, target.profile.rates
    elements, instructions, numpy = kernel.size, 0, 0.0
    for operand in kernel.operands:
        size = operand.size
        elements += size * len(operand.input_sizes)
        for op in operand.expression.ops:
            instructions += size * op.cost
            slowdown = 1 if isinstance(op.cpu, np.ufunc) else _NUMPY_COMPOSED
            numpy += size * (_NUMPY_OP + op.cost * slowdown * _NUMPY.instruction)
    products = kernel.operation.multiply_adds(kernel)
    numpy += elements * _NUMPY.element + products * _NUMPY.multiply_add
    shader = elements * rates.element + instructions * rates.instruction
    shader = (
        shader * (rates.unpacked_slowdown if target.lanes == 1 else 1)
        + products * rates.multiply_add
    )

    uploaded, downloaded = 0, 0
    for node in step.inputs:
        buffer = node.buffer
        if node not in will_be_textures and (buffer is None or buffer.texture is None):
            uploaded += node.nbytes
        elif buffer is None or buffer.host is None:
            downloaded += node.nbytes
    return Estimate(
        _LAUNCH + shader + (uploaded + step.outputs[0].nbytes) * rates.transferred_byte,
        numpy + downloaded * rates.transferred_byte,
    )
