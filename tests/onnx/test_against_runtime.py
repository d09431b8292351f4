"""Old opsets and mixtures of attributes that ONNX's node tests lack, beside ONNX Runtime."""

import numpy as np
import pytest

from tests.onnx.single_nodes import assert_as_onnx_runtime, each, f, i, levels

pytest.importorskip("onnxruntime")

SAME = ["SAME_UPPER", "SAME_LOWER", "VALID"]


def windows():
    for sizes in ((9,), (7, 8), (5, 6, 7)):
        x, n = f(2, 4, *sizes), len(sizes)
        kernel, uneven = (3, 2, 3)[:n], [[0] * 2 * n, [1, 0, 2][:n] + [2, 1, 0][:n]]
        strides, dilations = [[1] * n, [2, 3, 2][:n]], [[1] * n, [2] * n]
        pooling = {"kernel_shape": [kernel], "strides": strides}
        for op, weight in (("Conv", f(6, 2, *kernel)), ("ConvTranspose", f(4, 3, *kernel))):
            shared = {"group": [2], "strides": strides}
            yield from each(op, 11, x, weight, f(6), pads=uneven, dilations=dilations, **shared)
            yield from each(op, 11, x, weight, auto_pad=SAME, group=[2], strides=[[2] * n])
        rounding = {"pads": uneven, "ceil_mode": [0, 1], **pooling}
        yield from each("MaxPool", 12, x, outputs=2, storage_order=[0, 1], **rounding)
        yield from each("AveragePool", 19, x, count_include_pad=[0, 1], **rounding)
        yield from each("AveragePool", 19, x, dilations=dilations, pads=uneven, **pooling)
        yield from each("AveragePool", 7, x, auto_pad=SAME, kernel_shape=[kernel])
        yield from each("LpPool", 11, x, p=[1, 3], pads=uneven, **pooling)


def resizes():
    x = f(1, 2, 10, 7)
    modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    for scales in map(np.float32, ([1, 1, 2, 3], [1, 1, 0.5, 1.5], [1, 1, 0.7, 1])):
        yield from each("Resize", 10, x, scales, mode=["nearest", "linear"])
        yield from each(
            "Resize",
            13,
            x,
            None,
            scales,
            mode=["linear", "cubic"],
            coordinate_transformation_mode=modes,
        )
    for scale in (0.1, 0.3, 1 / 3, 0.7, 1.3, 1.6):  # which float32 does not hold exactly
        inputs = f(1, 1, 1, 60), np.float32([1, 1, 1, scale])
        yield from each("Resize", 10, *inputs)
        yield from each(
            "Resize",
            13,
            inputs[0],
            None,
            inputs[1],
            coordinate_transformation_mode=["asymmetric", "half_pixel"],
            nearest_mode=["floor", "round_prefer_floor", "round_prefer_ceil"],
        )
    yield from each("Upsample", 7, x, scales=[[1.0, 1, 2, 2.5]], mode=["nearest", "linear"])
    yield from each(
        "Resize",
        11,
        x,
        f(0),
        f(0),
        i(1, 2, 5, 14),
        coordinate_transformation_mode=[*modes, "tf_half_pixel_for_nn"],
        nearest_mode=["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"],
    )


def recurrences():
    for op, gates, functions, extra in (
        ("RNN", 1, ["LeakyRelu"], {}),
        ("GRU", 3, ["Sigmoid", "LeakyRelu"], {"linear_before_reset": [0, 1]}),
        ("LSTM", 4, ["Sigmoid", "LeakyRelu", "Softsign"], {"input_forget": [0, 1]}),
    ):
        for direction, sides in (("reverse", 1), ("bidirectional", 2)):
            weights = f(sides, 3 * gates, 2), f(sides, 3 * gates, 3), f(sides, 6 * gates)
            inputs = [f(5, 3, 2), *weights, np.int32([5, 2, 4]), f(sides, 3, 3)]
            inputs += [f(sides, 3, 3), f(sides, 9)] * (op == "LSTM")
            shared = {"outputs": 2 + (op == "LSTM"), "direction": [direction], "hidden_size": [3]}
            yield from each(op, 14, *inputs, clip=[0.7, 50.0], **shared, **extra)
            chosen = {"activations": [functions * sides], "activation_alpha": [[0.3, 0.1][:sides]]}
            yield from each(op, 7, *inputs, activation_beta=[[0.0] * sides], **shared, **chosen)


def old_opsets():
    x = f(2, 3, 4)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        yield from each(op, 11, x, axis=[0, 1, -1])
    yield from each("Clip", 7, x, min=[-0.5])
    yield from each("Pad", 7, x, pads=[[0, 1, -1, 0, 2, 1]], mode=["constant", "reflect", "edge"])
    yield from each("Slice", 7, x, starts=[[1, -3]], ends=[[9, -1]], axes=[[0, 2]])
    yield from each("Split", 7, x, outputs=2, axis=[1], split=[[1, 2]])
    yield from each("Squeeze", 7, x[:1, :1], axes=[[1]])
    yield from each("Unsqueeze", 11, x, axes=[[-1, 0]])
    yield from each("TopK", 7, x, outputs=2, k=[2])
    yield from each("ReduceSum", 7, x, axes=[[0, 2]], keepdims=[0, 1])
    yield from each("BatchNormalization", 7, x, *abs(f(4, 3, 4)), spatial=[0])
    yield from each("Selu", 7, x, alpha=[2.0])
    yield from each("Shrink", 9, x, lambd=[0.7], bias=[0.2])
    yield from each("LRN", 7, f(1, 6, 2, 2), size=[3, 5], alpha=[0.5])
    yield from each("GroupNormalization", 21, f(2, 4, 3), f(4), f(4), num_groups=[2])


def integers():
    a, b = np.int32([-7, 7, -7, 7, -(2**31), 0]), np.int32([2, -2, -2, 2, 3, 5])
    for op in ("Div", "Mod", "Mul"):
        yield from each(op, 14, a, b)
    yield from each("Div", 14, i(2**62 + 1, -(2**62) - 1), i(3, 3))
    yield from each("Pow", 15, b, np.float32([10, 3, -1, 0.5, 2, -1]))
    yield from each("ReduceMean", 13, a[:3])
    yield from each("CumSum", 14, np.int32([2**31 - 1, 1, 5]), np.int64(0), reverse=[0, 1])
    for start, end, step in (
        (-1, -(2**63), -1),
        (-99, -100, -1),
        (2**63 - 1, 0, -2),
        (0, 9, 2**40),
    ):
        yield from each("Slice", 13, a, i(start), i(end), i(0), i(step))
    x, weight = levels(np.uint8, 1, 4, 6, 6), levels(np.int8, 6, 2, 3, 3)
    scale, zero = np.float32(0.02), np.uint8(60)
    parameters = (abs(f(6)) / 50, np.zeros(6, np.int8), np.float32(0.5), zero)
    inputs = (x, scale, zero, weight, *parameters, levels(np.int16, 6).astype(np.int32) // 9)
    yield from each("QLinearConv", 10, *inputs, group=[2], pads=[[1, 0, 1, 2]])
    yield from each("MatMulInteger", 10, x, levels(np.uint8, 6, 5), zero, levels(np.uint8, 5))
    yield from each("DynamicQuantizeLinear", 11, f(999), outputs=3)
    yield from each(
        "QuantizeLinear", 21, f(4, 7), abs(f(4, 3)) / 9, levels(np.int8, 4, 3), block_size=[3]
    )


def selections():
    boxes, scores = abs(f(2, 60, 4)), f(2, 3, 60)
    for limit in (3, 40):
        thresholds = np.float32([0.3]), np.float32([-1])
        yield from each(
            "NonMaxSuppression", 11, boxes, scores, i(limit), *thresholds, center_point_box=[0, 1]
        )
    yield from each("NonMaxSuppression", 11, boxes, np.where(scores < 0, -np.inf, scores), i(60))
    yield from each("GatherND", 13, f(3, 2), np.zeros((2, 0), np.int64))
    regions = np.float32([[0, 0, 9, 7], [2.5, 1, 3, 2], [-3, -2, 14, 12]])
    for opset in (10, 16):
        inputs = f(2, 3, 8, 9), regions, i(1, 0, 1)
        sizes = {"output_height": [2], "output_width": [3], "spatial_scale": [0.9]}
        yield from each("RoiAlign", opset, *inputs, sampling_ratio=[0, 2], **sizes)
    yield from each("Det", 11, f(3, 5, 5))
    yield from each("Einsum", 12, f(2, 3, 4), f(4, 3), equation=["...ij, ji -> ...i"])
    yield from each("NonZero", 13, f(3, 1, 4) > 0)


@pytest.mark.parametrize(
    "family", [windows, resizes, recurrences, old_opsets, integers, selections]
)
def test_the_results_are_onnx_runtimes(shared_backends, family):
    assert_as_onnx_runtime(family(), shared_backends("cpu"))
