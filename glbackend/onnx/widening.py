"""Stores a small model's low-bit weights as float32, where NumPy does the work.

NumPy takes several times as long to widen a weight as to multiply by it, and a decoder would do
that for every weight at every token.
"""

from dataclasses import replace

import glbackend as gl
from glbackend import Backend, Tensor
from glbackend.core.dtypes import Array
from glbackend.onnx.operators import Operator
from glbackend.onnx.ops.low_bit import MATMUL, dequantized, linear
from glbackend.onnx.program import Program
from glbackend.onnx.steps import Step
from glbackend.onnx.values import on_host

MAX_WEIGHTS = 1 << 28  # which take 1 GiB

_LINEAR = Operator(linear)


def with_wide_weights(program: Program, device: Backend) -> Program:
    """Give `program` itself if it runs on shaders or is too large, and else its faster twin."""
    engine, constants = device._engine, dict(program.constants)
    products = {
        step
        for step in program.steps
        if step.kind == MATMUL and {*step.inputs[1:4]} - {""} <= constants.keys()
    }
    count = sum(step.attributes["K"] * step.attributes["N"] for step in products)
    if engine.has_gpu or engine.worker.settings.mode == "gl" or not 0 < count <= MAX_WEIGHTS:
        return program
    steps = []
    for step in program.steps:
        if step in products:
            stored = [constants[name] for name in step.inputs[1:4] if name]
            arrays = [x.numpy() if isinstance(x, Tensor) else x for x in stored]
            name = f"{step.outputs[0]}:weights"
            constants[name] = device.asarray(on_host(_widened, step, arrays))
            inputs = [step.inputs[0], name, *step.inputs[5:]]
            step = replace(step, operator=_LINEAR, inputs=inputs, attributes={}, alike=())
        steps.append(step)
    return Program(program.inputs, program.outputs, steps, constants)


def _widened(step: Step, arrays: list[Array]) -> Array:
    return dequantized(*map(gl.asarray, arrays), **step.attributes).numpy()
