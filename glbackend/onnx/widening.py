"""Keeps a float32 copy of a small model's narrow weights, when NumPy does the products.

NumPy can take longer to widen a weight than to multiply by it, and would do so at every call.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import glbackend as gl
from glbackend import Backend, Tensor
from glbackend.core.dtypes import Array
from glbackend.onnx.operators import Operator
from glbackend.onnx.ops.low_bit import MATMUL, dequantized, linear
from glbackend.onnx.ops.quantized import centred
from glbackend.onnx.program import OnnxProgram
from glbackend.onnx.steps import INTEGER_PRODUCTS, OnnxStep
from glbackend.onnx.values import Value, as_array, run_on_numpy

MAX_WEIGHTS = 1 << 28  # which take 1 GiB

_LINEAR = Operator(linear)
_FLOAT_PRODUCTS = ("MatMul", "Gemm", "com.microsoft.FusedMatMul", "com.microsoft.Attention")


class _Widening(NamedTuple):
    """How to give one step float32 weights."""

    step: OnnxStep
    places: list[int]  # of the stored tensors among its inputs; the new weights take the first
    widen: Callable[..., Tensor | None]  # takes those tensors, and may decline
    elements: int  # of the weights


def with_wide_weights(program: OnnxProgram, device: Backend) -> OnnxProgram:
    """Rewrite `program` to read float32 weights, unless it runs on shaders or is too large."""
    engine, constants = device._engine, dict(program.constants)
    if engine.has_gpu or engine.worker.settings.mode == "gl":
        return program
    plans = {step: plan for step in program.steps if (plan := _plan(step, constants))}
    if not 0 < sum(plan.elements for plan in plans.values()) <= MAX_WEIGHTS:
        return program
    steps = [
        _rewritten(step, plans[step], constants, device) if step in plans else step
        for step in program.steps
    ]
    return OnnxProgram(program.inputs, program.outputs, steps, constants)


def _plan(step: OnnxStep, constants: Mapping[str, Value]) -> _Widening | None:
    """Plan the widening of a product whose weights are narrow constants."""
    wanted = (1, 2, 3) if step.kind == MATMUL else INTEGER_PRODUCTS.get(step.kind, (1,))
    places = [at for at in wanted if any(step.inputs[at : at + 1])]
    if not places or any(step.inputs[at] not in constants for at in places):
        return None
    weights, sizes = constants[step.inputs[places[0]]], step.attributes
    if step.kind == MATMUL:
        plain = replace(step, operator=_LINEAR, attributes={})
        return _Widening(plain, places, partial(dequantized, **sizes), sizes["K"] * sizes["N"])
    if not isinstance(weights, Tensor):  # too few to matter
        return None
    if step.kind in INTEGER_PRODUCTS and weights.itemsize == 1 and weights.ndim > 1:
        return _Widening(step, places, _exact_floats, weights.size)
    if step.kind in _FLOAT_PRODUCTS and step.takes_unrounded and weights.dtype == gl.float16:
        return _Widening(step, places, lambda x: gl.astype(x, gl.float32), weights.size)
    return None


def _exact_floats(weights: Tensor, zero: Tensor | None = None) -> Tensor | None:
    """Subtract the zero points, unless a sum of products with bytes could be inexact in float32."""
    levels = centred(weights, zero, 0)
    largest = 255 * gl.max(gl.sum(abs(levels), axis=-2)).item()
    return gl.astype(levels, gl.float32) if largest <= 1 << 24 else None


def _rewritten(
    step: OnnxStep, plan: _Widening, constants: dict[str, Value], device: Backend
) -> OnnxStep:
    """Add the float32 weights to `constants`, and return the step that reads them."""
    stored = [as_array(constants[step.inputs[at]]) for at in plan.places]
    try:
        wide = run_on_numpy(_computed, plan.widen, stored)
    except (ValueError, TypeError):  # the step itself will raise, and name its node
        return step
    if wide is None:
        return step
    inputs = ["" if at in plan.places else name for at, name in enumerate(step.inputs)]
    name = inputs[plan.places[0]] = f"{step.outputs[0]}:weights"
    constants[name] = device.asarray(wide, np.float32)
    if step.kind == MATMUL:
        del inputs[2:5]
    return replace(plan.step, inputs=inputs, alike=(), is_widened=True)


def _computed(widen: Callable[..., Tensor | None], stored: list[Array]) -> Array | None:
    wide = widen(*map(gl.asarray, stored))
    return None if wide is None else wide.numpy()
