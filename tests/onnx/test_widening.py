"""With no GPU, a model keeps float32 copies of its narrow weights. The results must not change."""

import numpy as np
import pytest
from onnx import numpy_helper

import glbackend as gl
from glbackend.onnx import load
from tests.onnx.single_nodes import RNG, f, levels, model_of_node


def loaded(op, x, *stored, **attributes):
    """Load a node on NumPy, with all but its first input as weights."""
    proto, feeds = model_of_node(op, 21, [x, *stored], 1, attributes)
    del proto.graph.input[1:]
    weights = [numpy_helper.from_array(x, name) for name, x in feeds.items() if name != "x0"]
    proto.graph.initializer.extend(weights)
    return load(proto, device=gl.Backend("cpu"))


def is_wide(model):
    return any(name.endswith(":weights") for name in model._fastest_program.constants)


@pytest.mark.parametrize(("terms", "fits"), [(258, True), (259, False)])
def test_an_integer_product_stays_exact_up_to_the_largest_sums(terms, fits):
    a, b = np.full((2, terms), 255, np.uint8), np.zeros((terms, 3), np.uint8)
    a[1], b[:, 2] = RNG.integers(0, 256, (2, terms))
    model = loaded("MatMulInteger", a, b, None, np.uint8([255, 0, 9]))
    expected = np.int64(a) @ (np.int64(b) - [255, 0, 9])
    np.testing.assert_array_equal(model(a)["y0"].numpy(), np.int32(expected), strict=True)
    assert is_wide(model) == fits


def test_an_integer_product_refuses_a_files_float_weights():
    a = np.ones((2, 20), np.uint8)
    with pytest.raises(TypeError, match="int8 or uint8, not float32"):
        loaded("MatMulInteger", a, f(20, 24))(a)


def products():
    a, b, scale = levels(np.uint8, 2, 3, 20), levels(np.int8, 20, 24), np.float32(0.01)
    a_zero, b_zero, scales = np.uint8(60), levels(np.int8, 24), abs(f(24)) / 50
    yield "MatMulInteger", (a[0], b, levels(np.uint8, 3), b_zero), {}
    yield "QLinearMatMul", (a, scale, a_zero, b, scales, b_zero, 9 * scale, a_zero), {}
    yield "com.microsoft.MatMulIntegerToFloat", (a, b, scale, scales, a_zero, b_zero, f(24)), {}
    yield "com.microsoft.DynamicQuantizeMatMul", (f(3, 20), b, scales, b_zero, f(24)), {}
    inputs = a, b, f(24), scale, scales, None, a_zero, b_zero
    yield "com.microsoft.QAttention", inputs, {"num_heads": 2}
    inputs = f(3, 32), levels(np.uint8, 6, 2, 8), f(6, 2), levels(np.uint8, 6), None, f(6)
    yield "com.microsoft.MatMulNBits", inputs, {"K": 32, "N": 6, "block_size": 16}
    x, weight, bias = map(np.float16, (f(1, 3, 20), f(20, 24), f(24)))
    yield "MatMul", (x, weight), {}
    yield "Gemm", (x[0], weight.T.copy(), bias), {"transB": 1}
    yield "com.microsoft.FusedMatMul", (x, weight), {"alpha": 0.5}
    yield "com.microsoft.Attention", (x, weight, bias), {"num_heads": 2}


@pytest.mark.parametrize(("op", "inputs", "attributes"), list(products()))
def test_wide_weights_give_what_narrow_ones_do(monkeypatch, op, inputs, attributes):
    wide, narrow = (loaded(op, *inputs, **attributes) for _ in range(2))
    result = wide(inputs[0])["y0"].numpy()
    monkeypatch.setattr("glbackend.onnx.widening.MAX_WEIGHTS", 0)
    expected = narrow(inputs[0])["y0"].numpy()
    assert (is_wide(wide), is_wide(narrow)) == (True, False)
    bound = {np.float16: 1e-3, np.float32: 1e-6}.get(expected.dtype.type, 0) * abs(expected).max()
    np.testing.assert_allclose(result, expected, 0, bound, strict=True)


def test_a_saved_model_keeps_its_weights_narrow(tmp_path):
    a, b = levels(np.uint8, 2, 64), levels(np.int8, 64, 64)
    model = loaded("MatMulInteger", a, b)
    model(a)
    gl.save_webgl(tmp_path, model, a)
    assert is_wide(model)
    assert sum(path.stat().st_size for path in tmp_path.glob("*.bin")) == b.nbytes
