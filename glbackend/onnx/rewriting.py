"""Replaces steps by equal ones that are more accurate, or that need fewer waits."""

from collections.abc import Sequence
from dataclasses import replace

from glbackend.onnx.ops.reductions import LOG_OF_SUMMED_POWERS
from glbackend.onnx.steps import Step

_KEEP_SHAPE = ("Cast", "Identity", "Scatter", "ScatterElements", "ScatterND")


def rewritten(steps: Sequence[Step]) -> list[Step]:
    """The steps that are replaced stay, since others may read them. A program drops the rest."""
    makers = {name: step for step in steps for name in step.outputs}

    def source(step: Step | None, *kinds: str) -> Step | None:
        maker = makers.get(step.inputs[0]) if step else None
        return maker if maker and maker.kind in kinds else None

    result = []
    for step in steps:
        # A log-softmax: the sum is 1 and a little, which rounding it would lose.
        total = source(step, "ReduceSum") if step.kind == "Log" else None
        if total and (powers := source(total, "Exp")):
            inputs = [*powers.inputs, *total.inputs[1:]]
            step = replace(
                total, operator=LOG_OF_SUMMED_POWERS, inputs=inputs, outputs=step.outputs
            )
        # A scatter may wait for its indices, but its shape is known before.
        while step.kind == "Shape" and (maker := source(step, *_KEEP_SHAPE)):
            step = replace(step, inputs=maker.inputs[:1])
        result.append(step)
    return result
