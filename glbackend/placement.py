"""Where mode "auto" runs a kernel: wherever it is expected to finish first."""

from glbackend.glsl.storage import Target
from glbackend.graph.plan import Step

_SMALL = 1 << 16


def prefers_shader(step: Step, target: Target) -> bool:
    largest = max(step.kernel.size, *(operand.size for operand in step.kernel.operands))
    ops = sum(len(operand.expression.ops) for operand in step.kernel.operands)
    return largest >= _SMALL and (ops > 4 or not target.software)
