"""ONNX Runtime's own ops on strict shaders, beside ONNX Runtime."""

import numpy as np
import pytest

from benchmarks.imported import session
from glbackend.onnx import load
from tests.onnx.building import model_of
from tests.onnx.single_nodes import assert_as_onnx_runtime, each, f, levels, model_of_node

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


def norms():
    x, gain, shift = f(2, 3, 8), f(8), f(8)
    for skip in (f(2, 3, 8), f(1, 3, 8), f(3, 8)):
        yield from ours("SkipLayerNormalization", x, skip, gain, epsilon=[0.1])
    with_sum = ["y", "", "", "total"]
    yield from ours("SkipLayerNormalization", x, f(2, 3, 8), gain, shift, f(8), outputs=with_sum)
    ids, mask = np.int32([[4, 0, 2], [1, 1, 3]]), np.int32([[1, 1, 0], [1, 0, 0]])
    words, places = f(5, 8), f(6, 8)
    inputs = ids, mask, words, places, f(2, 8), gain, shift, mask
    yield from ours("EmbedLayerNormalization", *inputs, outputs=3, epsilon=[0.1])
    inputs = ids, None, words, places, None, gain, shift, None, np.int32([[5, 3, 1]])
    yield from ours("EmbedLayerNormalization", *inputs, outputs=2)
    stored = [levels(np.uint8, *shape) for shape in ((5, 8), (6, 8), (2, 8), (8,), (8,))]
    inputs = ids, mask, *stored, mask, *(abs(f(5)) / 50), *levels(np.uint8, 5)
    yield from ours("QEmbedLayerNormalization", *inputs, outputs=2)


def products():
    both = [0, 1]
    flags = {"transA": both, "transB": both, "transBatchA": both, "transBatchB": both}
    yield from ours("FusedMatMul", f(3, 3, 3, 3), f(3, 3, 3, 3), alpha=[0.5], **flags)
    yield from ours("FusedMatMul", f(4), f(2, 3, 4), transA=both, transB=[1])
    a, b = f(4, 3), f(5, 4)
    for name, numbers in {
        "Relu": {},
        "Softsign": {},
        "LeakyRelu": {"activation_alpha": [0.3]},
        "HardSigmoid": {"activation_alpha": [0.3], "activation_beta": [0.4]},
        "Selu": {"activation_alpha": [1.5], "activation_gamma": [1.2]},
    }.items():
        shared = {"transA": [1], "transB": [1], "alpha": [0.7], "beta": [2.0]}
        yield from ours("FusedGemm", a, b, f(5), activation=[name], **shared, **numbers)
    x, weight = f(1, 4, 5, 5), f(6, 2, 3, 3)
    for name, numbers in (("Tanh", None), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4])):
        shared = {"group": [2], "activation": [name], "activation_params": [numbers]}
        yield from ours("FusedConv", x, weight, f(6), f(1, 6, 3, 3), **shared)
    yield from ours("FusedConv", x, f(2, 4, 3, 3), activation=["Relu"], pads=[[1, 0, 2, 1]])


def masks(keys):
    raw = (f(2, 3, keys) > -0.5).astype(np.int32)
    raw[..., 0] = 1
    return [None, np.int32([keys, 2]), raw[:, 0], raw]


def attentions():
    x, weight, bias, heads = f(2, 3, 6), f(6, 24) / 2, f(24), {"num_heads": [2]}
    for mask in (*masks(3), np.int32([3, 2, 1, 0])):
        yield from ours("Attention", x, weight, bias, mask, **heads)
    yield from ours("Attention", x, weight, bias, unidirectional=[1], scale=[0.2], **heads)
    inputs = x, weight, bias, masks(3)[2], None, f(1, 2, 3, 3)
    sizes = {"qkv_hidden_sizes": [[6, 6, 12]], "mask_filter_value": [-2.0]}
    yield from ours("Attention", *inputs, **sizes, **heads)
    past = f(2, 2, 2, 4, 4)
    for mask in masks(7)[::2]:
        inputs = x, weight, bias, mask, past
        yield from ours("Attention", *inputs, outputs=2, unidirectional=[0, 1], **heads)
    scales = np.float32(0.01), abs(f(24)) / 50
    inputs = levels(np.uint8, 2, 3, 6), levels(np.int8, 6, 24), bias, *scales, masks(3)[1]
    yield from ours("QAttention", *inputs, np.uint8(50), np.zeros(24, np.int8), **heads)


def multi_head_attentions():
    name, heads = "MultiHeadAttention", {"num_heads": [2]}
    query, key, value, bias = f(2, 3, 8), f(2, 5, 8), f(2, 5, 6), f(22)
    for mask in masks(5):
        yield from ours(name, query, key, value, bias, mask, **heads)
    yield from ours(name, query, key, value, None, None, f(2, 1, 3, 5), scale=[0.3], **heads)
    yield from ours(name, query, f(2, 2, 5, 4), f(2, 2, 5, 4), f(24), **heads)
    yield from ours(name, query, f(2, 3, 8), f(2, 3, 8), unidirectional=[1], **heads)
    for length in (1, 3):
        inputs = *f(3, 2, length, 8), f(24), None, None, *f(2, 2, 2, 4, 4)
        yield from ours(name, *inputs, outputs=3, unidirectional=[0, 1], **heads)


def integer_products():
    a, b, zero = levels(np.uint8, 2, 3, 9), levels(np.int8, 9, 5), np.uint8(60)
    scale = np.float32(0.02)
    for b_scale, b_zero in ((scale, np.int8(3)), (abs(f(5)) / 50, levels(np.int8, 5) // 8)):
        yield from ours("DynamicQuantizeMatMul", f(2, 3, 9), b, b_scale, b_zero, f(5))
        yield from ours("MatMulIntegerToFloat", a, b, scale, b_scale, zero, b_zero, f(5))
        inputs = a[0], scale, zero, b.T.copy(), b_scale, b_zero, np.int32(f(5) * 999)
        for output in ((), (np.float32(0.07), np.uint8(99))):
            yield from ours("QGemm", *inputs, *output, alpha=[0.5], transB=[1])
    yield from ours("DynamicQuantizeMatMul", f(3, 9), levels(np.uint8, 9, 5), scale)
    yield from ours("MatMulIntegerToFloat", a, b, abs(f(2, 3, 1)), scale)


def recurrences():
    for direction, sides, each_column in (("forward", 1, ()), ("bidirectional", 2, (12,))):
        weights = levels(np.int8, sides, 5, 12), levels(np.int8, sides, 3, 12), f(sides, 24)
        scales, zero = abs(f(2, sides, *each_column)) / 60, np.zeros((sides, *each_column), "b")
        states = f(sides, 2, 3), f(sides, 2, 3), f(sides, 9)
        inputs = f(4, 2, 5), *weights, None, *states, scales[0], zero, scales[1], zero
        shared = {"outputs": 3, "hidden_size": [3]}
        yield from ours("DynamicQuantizeLSTM", *inputs, direction=[direction], **shared)


def padded_recurrences():
    """What lies past the longest sequence must not coarsen the rounding of the rest."""
    x, scale, zero = f(4, 1, 5), np.float32([0.02]), np.int8([0])
    x[2:] = 1e6
    weights = levels(np.int8, 1, 5, 12), levels(np.int8, 1, 3, 12), None
    inputs = x, *weights, np.int32([2]), None, None, None, scale, zero, scale, zero
    yield from ours("DynamicQuantizeLSTM", *inputs, outputs=3, hidden_size=[3])


def quantized(dtype):
    def operand(scale, *shape):
        return levels(dtype, *shape), np.float32(scale), dtype(17)

    x, y = operand(0.0313, 2, 6, 7, 8), operand(0.0171, 7, 1)
    output = np.float32(0.0237), dtype(40)
    for name in ("QLinearAdd", "QLinearMul"):
        yield from ours(name, *x, *y, *output)
    yield from ours("QLinearSigmoid", *x, np.float32(1 / 256), dtype(0))
    yield from ours("QLinearLeakyRelu", *x, *output, alpha=[0.2])
    lowest = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    yield from ours("QLinearSoftmax", *x, *lowest, opset=[11, 13], axis=[None, 2])
    yield from ours("QLinearGlobalAveragePool", *x, *output, channels_last=[0, 1])
    window = {"kernel_shape": [[3, 2]], "pads": [[1, 0, 1, 1]], "strides": [[2, 2]]}
    for choices in ({"channels_last": [0, 1]}, {"ceil_mode": [1]}):
        yield from ours(
            "QLinearAveragePool", *x, *output, count_include_pad=[0, 1], **choices, **window
        )
    yield from ours("QLinearConcat", *output, *x, *operand(0.0171, 2, 1, 7, 8), axis=[1])
    yield from ours("QLinearWhere", f(6, 1, 8) > 0, *x, *y, *output)
    yield from ours("QuantizeLinear", f(3, 4), abs(f(4)) / 9, levels(dtype, 4), axis=[1])
    yield from ours("DequantizeLinear", *x)


def unsigned():
    return quantized(np.uint8)


def signed():
    return quantized(np.int8)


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


@pytest.mark.parametrize(
    "family",
    [
        gelus,
        norms,
        leniencies,
        *(
            pytest.param(family, marks=pytest.mark.slow)
            for family in (
                products,
                attentions,
                multi_head_attentions,
                integer_products,
                recurrences,
                padded_recurrences,
                unsigned,
                signed,
            )
        ),
    ],
)
def test_the_results_are_onnx_runtimes(packed_backend, family):
    assert_as_onnx_runtime(family(), packed_backend)


PHASE = """(float[1, n] signal) => (float[1, f, b] phase, float[1, f, b] level)
    <int64 step = {5}, int64 real = {0}, int64 imaginary = {1}, float zero = {0},
     float pi = {3.14159265}> {
    spectrum = STFT(signal, step, window)
    re = Gather <axis = 3> (spectrum, real)
    im = Gather <axis = 3> (spectrum, imaginary)
    slope = Div(im, re)
    angle = Atan(slope)
    up = Add(angle, pi)
    down = Sub(angle, pi)
    is_above = Greater(im, zero)
    is_left = Less(re, zero)
    turned = Where(is_above, up, down)
    phase = Where(is_left, turned, angle)
    level = ReduceL2 <axes = [3], keepdims = 0> (spectrum)
}"""


@pytest.mark.parametrize("length", [16, 20])
def test_the_phase_of_a_bin_that_cancels_is_finite(packed_backend, length):
    """The model is PyTorch's export of atan2. All bins of a constant are empty but the first."""
    proto = model_of(PHASE, 17, window=np.ones(length, np.float32))
    model, feeds = load(proto), {"signal": np.full((1, 30), -0.25, np.float32)}
    phase, level = model.run(None, feeds)
    expected, _ = session(proto.SerializeToString()).run(None, feeds)
    np.testing.assert_allclose(phase[..., 0], expected[..., 0], 1e-5)
    assert np.isfinite(phase).all()
    assert 0 < level[..., 1:].min() <= level[..., 1:].max() < 1e-6
    assert not model.run(["level"], {"signal": 0 * feeds["signal"]})[0].any()


@pytest.mark.parametrize(
    ("signal", "spectrum"),
    [([3e38, 3e38], [[np.inf, 0], [0, 0]]), ([1, 1, 1, -1], [[2, 0], [0, -2], [2, 0], [0, 2]])],
)
def test_only_an_empty_bin_of_a_finite_spectrum_is_moved(packed_backend, signal, spectrum):
    model, feeds = model_of_node("DFT", 20, [np.float32(signal)[None, :, None]], 1, {})
    assert load(model).run(None, feeds)[0].tolist() == [spectrum]


@pytest.mark.parametrize("channels_last", [0, 1])
def test_a_quantized_pool_whose_divisor_is_ambiguous_raises(shared_backends, channels_last):
    inputs = [levels(np.uint8, 1, 6, 6), *(np.float32(1), np.uint8(0)) * 2]
    window = {"kernel_shape": [3], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    name, attributes = "com.microsoft.QLinearAveragePool", window | {"channels_last": channels_last}
    model, feeds = model_of_node(name, 17, inputs, 1, attributes)
    with pytest.raises(ValueError, match="ambiguous"):
        load(model, device=shared_backends("cpu")).run(None, feeds)


def test_packed_keys_and_values_are_as_separate_ones(packed_backend):
    """ONNX Runtime has no CPU kernel for these layouts."""

    def results(run, *inputs):
        name, attributes = "com.microsoft.MultiHeadAttention", {"num_heads": 2}
        model, feeds = model_of_node(name, 17, [*inputs, bias], 1, attributes)
        return run(model.SerializeToString()).run(None, feeds)[0]

    packed, bias = f(2, 5, 2, 3, 4), f(24)
    separate = [packed[:, :, :, at].reshape(2, 5, 8) for at in range(3)]
    expected = results(session, *separate)
    for inputs in ((packed, None, None), (separate[0], packed[:, :, :, 1:], None)):
        np.testing.assert_allclose(results(load, *inputs), expected, atol=1e-5, strict=True)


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
