"""ONNX Runtime's own ops on strict shaders, beside ONNX Runtime."""

import numpy as np
import pytest

from glbackend.onnx import load
from tests.onnx.single_nodes import assert_as_onnx_runtime, each, f, model_of_node

pytest.importorskip("onnxruntime")


def ours(op, *inputs, **choices):
    return each(f"com.microsoft.{op}", 17, *inputs, **choices)


def gelus():
    x = 3 * f(2, 3, 5)
    yield from ours("Gelu", x)
    yield from ours("BiasGelu", x, f(5))
    yield from ours("FastGelu", x)
    yield from ours("FastGelu", x, f(5))
    yield from ours("QuickGelu", x, alpha=[None, 1.0])


def leniencies():
    """What the standard does not allow, but exporters write and ONNX Runtime takes."""
    yield from each("STFT", 17, f(2, 40) / 20, np.int64(5), f(20), np.int64(20), onesided=[0, 1])
    yield from each("LayerNormalization", 12, f(2, 3, 4), f(4), f(4))
    yield from each("LayerNormalization", 16, f(2, 3, 4), f(3, 4), outputs=3, axis=[1])
    yield from each("Conv", 11, f(1, 2, 5), f(3, 2, 2), auto_pad=[""], pads=[[1, 0]])
    yield from each("MaxPool", 12, f(1, 2, 5), auto_pad=[""], kernel_shape=[[2]])
    weights = f(1, 6, 3), f(1, 6, 2)
    yield from each(
        "GRU", 14, f(2, 1, 3), *weights, hidden_size=[2], activations=[["sigmoid", "RELU"]]
    )


@pytest.mark.parametrize("family", [gelus, leniencies])
def test_the_results_are_onnx_runtimes(packed_backend, family):
    assert_as_onnx_runtime(family(), packed_backend)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attributes", "cause"),
    [
        ("Gelu", 2, 1, {}, "not supported: input 1 of com.microsoft.Gelu"),
        ("Gelu", 1, 2, {}, "not supported: output 1 of com.microsoft.Gelu"),
        ("Gelu", 1, 1, {"alpha": 1.0}, "not supported: attribute alpha of com.microsoft.Gelu"),
        ("BiasGelu", 1, 1, {}, "cannot take 1 inputs"),
        ("QuickGelu", 1, 1, {"alpha": "big"}, "attribute alpha of the wrong type"),
    ],
)
def test_a_node_that_does_not_fit_its_op_is_refused_at_load(
    shared_backends, op, inputs, outputs, attributes, cause
):
    model, _ = model_of_node(f"com.microsoft.{op}", 17, [f(2)] * inputs, outputs, attributes)
    with pytest.raises(ValueError, match=cause):
        load(model, device=shared_backends("cpu"))
