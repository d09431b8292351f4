"""Replaces steps by equal ones that are more accurate, or that need fewer waits or launches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from glbackend.onnx.halves import takes_unrounded
from glbackend.onnx.ops.attention import fuse_attention_steps
from glbackend.onnx.ops.low_bit import GATHER_LEVELS
from glbackend.onnx.ops.quantized import UNPACK
from glbackend.onnx.ops.reductions import LOG_OF_SUMMED_POWERS
from glbackend.onnx.steps import OnnxStep

_KEEP_SHAPE = ("Cast", "Identity", "Scatter", "ScatterElements", "ScatterND")


def rewritten(steps: Sequence[OnnxStep]) -> list[OnnxStep]:
    """Rewrite known patterns. A pattern's earlier steps stay, and are dropped later if unread."""
    makers = {name: step for step in steps for name in step.outputs}

    def source(step: OnnxStep | None, *kinds: str) -> OnnxStep | None:
        maker = makers.get(step.inputs[0]) if step else None
        return maker if maker and maker.kind in kinds else None

    readers = Counter(name for step in steps for name in (*step.inputs, *step.captured))
    read_once = {name: step for name, step in makers.items() if readers[name] == 1}
    result, inside_fused = [], set[OnnxStep]()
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
        if step.kind == "MatMul" and (softmax := source(step, "Softmax")):
            scoring = _scoring(softmax.inputs[0], read_once, may_add=True)
            if scoring and softmax.outputs[0] in read_once:
                inside_fused |= {*scoring, softmax}
                step = fuse_attention_steps([*scoring, softmax, step])
        result.append(step)
    _mark_unrounded([step for step in result if step not in inside_fused])
    return result


def _mark_unrounded(steps: Sequence[OnnxStep]) -> None:
    """Mark the steps that do float16 work in float32, and those whose results may stay so."""
    made, rounded = {name for step in steps for name in step.outputs}, set[str]()
    for step in steps:
        step.takes_unrounded = takes_unrounded(step.kind, step.outputs, step.reads <= made)
        if not step.takes_unrounded and step.kind != "Shape":
            rounded |= step.reads
    for step in steps:
        step.stays_unrounded = rounded.isdisjoint(step.outputs)


def gathering_packed(steps: Sequence[OnnxStep]) -> list[OnnxStep]:
    """Switch the op of each gather whose table was 4-bit, which looks like bytes once unpacked."""
    unpacked = {step.outputs[0] for step in steps if step.operator is UNPACK}
    return [
        replace(step, operator=GATHER_LEVELS)
        if step.kind == "com.microsoft.GatherBlockQuantized" and step.inputs[0] in unpacked
        else step
        for step in steps
    ]


def _scoring(
    name: str, read_once: Mapping[str, OnnxStep], may_add: bool, depth: int = 4
) -> list[OnnxStep]:
    """List the steps that make `name` from a MatMul, by scaling it and then adding a mask."""
    step = read_once.get(name)
    if step is None or not depth:
        return []
    if step.kind == "MatMul":
        return [step]
    sides = {"Add": 2 * may_add, "Mul": 2, "Div": 1}.get(step.kind, 0)
    chains = (_scoring(x, read_once, False, depth - 1) for x in step.inputs[:sides])
    return next(([*chain, step] for chain in chains if chain), [])
