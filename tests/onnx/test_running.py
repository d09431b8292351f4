"""How a model runs: its launches, its waits and its memory."""

import numpy as np
import pytest
from onnx import TensorProto, helper, parser

import glbackend as gl
from glbackend.onnx import load
from tests.onnx import node_suite
from tests.onnx.building import model_of, normal, second_run, worst_error

HEADS = model_of(
    """(float[b, n, 8] x) => (float[b, n, 2, 4] y, int64[4] sizes) {
        leading = Shape <end = 2> (x)
        tail = Constant <value_ints = [2, 4]> ()
        sizes = Concat <axis = 0> (leading, tail)
        scaled = Mul(x, w)
        positive = Relu(scaled)
        y = Reshape(positive, sizes)
    }""",
    w=np.float32(-2),
)
MASKED = model_of(
    """(float[n] x) => (float[k] y, int64[1, m] others) {
        zero = Constant <value_float = 0.0> ()
        above = Greater(x, zero)
        below = Less(x, zero)
        y = Compress(x, above)
        others = NonZero(below)
    }"""
)
DOUBLING = """(int64 limit, float[2] x, float top) => (float[2] y, float[k, 2] all) {
    go = Constant <value = bool {1}> ()
    y, all = Loop (limit, go, x) <body = body (int64 i, bool c, float[2] v)
            => (bool more, float[2] next, float[2] row) {
        next = Add(v, v)
        row = Identity(v)
        peak = ReduceMax <keepdims = 0> (next)
        more = %s
    }>
}"""
# One for each kind of kernel that only ONNX's ops build. `python -m tests.onnx.node_suite` has all.
SAMPLE = """attention_4d_causal_fp16 averagepool_3d_dilations_small col2im_pads
convtranspose_dilations dft gathernd_example_int32_batch_dim1 lstm_with_peepholes
maxpool_with_argmax_2d_precomputed_strides nonmaxsuppression_two_classes qlinearconv
resize_downsample_scales_cubic_antialias scatternd_add"""


def test_shape_arithmetic_costs_no_launch(packed_backend):
    model = load(HEADS)
    for shape in ((1, 3, 8), (2, 5, 8)):
        x = gl.asarray(normal(*shape))
        assert second_run(packed_backend, lambda x=x: gl.realize(*model(x=x).values()))[0] == 1
        y, sizes = model.run(None, {"x": x})
        np.testing.assert_array_equal(y, np.maximum(-2 * x.numpy(), 0).reshape(sizes), strict=True)
        np.testing.assert_array_equal(sizes, np.int64([*shape[:2], 2, 4]), strict=True)


def test_a_model_fuses_into_a_jitted_function(packed_backend):
    model, x = load(HEADS), gl.asarray(normal(1, 3, 8))
    outer = gl.jit(lambda x: model(x + 1)["y"] * 3)
    assert second_run(packed_backend, lambda: outer(x))[0] == 1
    np.testing.assert_allclose(
        outer(x).numpy().ravel(), np.maximum(-6 * (x.numpy() + 1), 0).ravel()
    )


def test_a_model_runs_in_a_browser(page, shared_backends):
    model, x = load(HEADS, device=shared_backends("cpu")), normal(1, 3, 8)
    (y,) = page.run(gl.export_webgl(lambda x: model(x)["y"], x), x)
    np.testing.assert_array_equal(y, np.maximum(-2 * x, 0).reshape(1, 3, 2, 4))


def test_shapes_that_depend_on_values_share_one_download(packed_backend):
    model = load(MASKED)
    for values in ([1, -2, 3, 0, -5], [1, 2, -3, 4, 5], [0, 0, 0, 0, 0]):
        x = np.float32(values)
        y, others = model.run(None, {"x": x})
        assert (y.tolist(), others.tolist()) == (x[x > 0].tolist(), np.argwhere(x < 0).T.tolist())
        assert second_run(packed_backend, lambda x=x: model(x))[1] == 1
    with pytest.raises(ValueError, match=r"Compress node 'y'.*jitted or exported"):
        gl.jit(model)(x)


@pytest.mark.parametrize("limit", [0, 3, 50])
def test_a_loop_of_known_length_never_waits(packed_backend, limit):
    model, x = load(model_of(DOUBLING % "Identity(c)")), np.float32([1, 3])
    assert second_run(packed_backend, lambda: model(limit, x, 0.0))[1] == 0
    y, rows = model.run(None, {"limit": limit, "x": x, "top": 0.0})
    assert y.tolist() == (x * 2.0**limit).tolist()
    np.testing.assert_array_equal(rows, x * 2.0 ** np.arange(limit)[:, None])


def test_a_loop_stops_when_its_body_says(any_backend):
    model = load(model_of(DOUBLING % "Less(peak, top)"))
    assert model(99, [1.0, 3.0], 20.0)["y"].tolist() == [8, 24]
    assert model(99, [1.0, 3.0], 90.0)["all"].shape == (5, 2)


def test_a_loop_with_no_first_condition_stops_too(packed_backend):
    model = load(model_of((DOUBLING % "Less(peak, top)").replace("limit, go,", "limit, ,")))
    assert model(9, [1.0, 3.0], 20.0)["y"].tolist() == [8, 24]


def test_a_long_loop_may_take_its_trip_count_from_a_weight(packed_backend):
    text = (DOUBLING % "Identity(c)").replace("int64 limit, ", "")
    text = text.replace("go =", "limit = ReduceSum <keepdims = 0> (w) go =")
    model = load(model_of(text, w=np.int64(np.arange(300) < 40)))
    assert model([1.0, 3.0], 0.0)["y"].tolist() == [2.0**40, 3 * 2.0**40]


def test_a_loop_with_no_rows_seldom_waits_for_its_condition(packed_backend):
    text = """(float[2] x, float top) => (float[2] y) {
        go = Constant <value = bool {1}> ()
        y = Loop (, go, x) <body = body (int64 i, bool c, float[2] v)
                => (bool more, float[2] next) {
            step = Cast <to = 1> (i)
            next = Add(v, step)
            peak = ReduceMax <keepdims = 0> (next)
            more = Less(peak, top)
        }>
    }"""
    model = load(model_of(text.replace("(, go", '("", go')))
    assert model([1.0, 3.0], 4000.0)["y"].tolist() == [4006, 4008]
    assert second_run(packed_backend, lambda: model([1.0, 3.0], 4000.0))[1] < 8


def test_a_loop_may_change_a_shape(packed_backend):
    text = """(int64 limit, float[1] x) => (float[n] y) {
        y = Loop (limit, , x) <body = body (int64 i, bool c, float[m] v) => (bool d, float[k] w) {
            d = Identity(c)
            w = Concat <axis = 0> (v, x)
        }>
    }"""
    assert load(model_of(text))(3, [2.0])["y"].tolist() == [2] * 4


def test_a_recurrent_op_is_not_unrolled(shared_backends):
    text = (
        """(float[t, 1, 2] x) => (float[t, 1, 1, 3] y) { y = LSTM <hidden_size = 3> (x, w, r) }"""
    )
    weights = {"w": normal(1, 12, 2), "r": normal(1, 12, 3)}
    model = load(model_of(text, **weights), device=shared_backends("cpu"))
    short, long = (len(gl.export_webgl(model, normal(steps, 1, 2))) for steps in (4, 400))
    assert long < 1.2 * short


def test_a_branch_may_depend_on_values_and_hold_a_wait(any_backend):
    text = """(float[3] x) => (float[k] y) {
        total = ReduceSum <keepdims = 0> (x)
        c = Cast <to = 9> (total)
        y = If (c) <
            then_branch = a () => (float[k] t) { m = Cast <to = 9> (x) t = Compress(x, m) },
            else_branch = b () => (float[k] e) { e = Neg(x) }>
    }"""
    model = load(model_of(text))
    found = [model(x)["y"].tolist() for x in ([1, 0, 2], [1, 0, -1], [0, 0, 4])]
    assert found == [[1, 2], [-1, 0, 1], [4]]


def test_nodes_may_be_out_of_order(packed_backend):
    text = """(float[2] x, bool c) => (float[2] y) {
        y = If (c) <
            then_branch = a () => (float[2] t) { t = Neg(u) u = Add(twice, x) },
            else_branch = b () => (float[2] e) { e = Identity(x) }>
        twice = Add(size, size)
        size = Abs(x)
    }"""
    assert load(model_of(text))([1.0, -2.0], True)["y"].tolist() == [-3, -2]


@pytest.mark.parametrize("row", [[1, 300], np.int64([1, 300]), [np.int64(1), np.int64(300)]])
def test_a_list_of_integers_never_wraps(packed_backend, row):
    model = load(model_of("(uint8[1, 2] x) => (uint8[1, 2] y) { y = Identity(x) }"))
    assert model([np.int64([1, 255])])["y"].tolist() == [[1, 255]]
    with pytest.raises(OverflowError, match="input 'x' is uint8, so 300"):
        model([row])


def test_a_write_to_an_output_reaches_no_weight_and_no_input(shared_backends):
    text = "(float[300] x) => (float[300] a, float[300] b) { a = Identity(x) b = Identity(w) }"
    with shared_backends("cpu"):
        model, x = load(model_of(text, w=np.ones(300, np.float32))), gl.ones(300)
        for result in model(x).values():
            result[:] = 0
        assert [result.tolist() for result in model(x).values()] == [[1] * 300] * 2


def test_an_index_out_of_range_raises(any_backend):
    model = load(model_of("(int64[2] i) => (float[2] y) { y = Gather(w, i) }", w=normal(5)))
    with pytest.raises(IndexError, match="index 5"):
        model.run(None, {"i": [-5, 5]})


def test_random_ops_draw_afresh_and_follow_their_seed(shared_backends):
    proto = model_of(
        "() => (float[99] y) { y = RandomNormal <shape = [99], seed = 1.0, mean = 9.0> () }"
    )
    first, second = (load(proto, device=shared_backends("cpu")) for _ in range(2))
    draws = [model()["y"].tolist() for model in (first, second, first)]
    assert draws[0] == draws[1] != draws[2]
    assert 8.5 < np.mean(draws[0]) < 9.5


def with_functions(nodes, functions):
    return parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 21, "mine" : 1]>
        graph (float[2] x) => (float[2] y) {{ {nodes} }} {functions}"""
    )


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = mine.Leak <slope = 0.5> (x)", -2),
        ("y = mine.Leak (x)", -1),
        ("y = mine.Outer <s = 2.0> (x)", -8),
        ("y = mine.Outer (x)", -1),
        ("t = mine.Outer (x) y = mine.Leak (t)", -0.25),
    ],
)
def test_a_models_own_functions_are_inlined_with_their_defaults(packed_backend, nodes, expected):
    functions = """<domain: "mine", opset_import: ["" : 18]>
        Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }
        <domain: "mine", opset_import: ["mine" : 1]>
        Outer <s> (a) => (b) { b = mine.Leak <slope: float = @s> (a) }"""
    proto = with_functions(nodes, functions)
    assert load(proto)([-4.0, 2.0])["y"].tolist() == [expected, 2]
    assert proto == with_functions(nodes, functions)


@pytest.mark.parametrize(
    ("node", "message"), [("Softmax", "Softmax of opset 11"), ("mine.F", "calls itself")]
)
def test_a_function_that_cannot_be_inlined_is_refused(node, message):
    function = f"""<domain: "mine", opset_import: ["" : 11, "mine" : 1]>
        F (a) => (b) {{ b = {node}(a) }}"""
    with pytest.raises(ValueError, match=message):
        load(with_functions("y = mine.F(x)", function))


@pytest.mark.parametrize(("op", "expected"), [("Div", [-3, 2]), ("Mod", [1, 0])])
def test_an_integer_over_zero_raises(packed_backend, op, expected):
    model = load(model_of(f"(int64[2] a, int64[2] b) => (int64[2] y) {{ y = {op}(a, b) }}"))
    assert model([-7, 6], [2, 3])["y"].tolist() == expected
    with pytest.raises(ZeroDivisionError):
        model.run(None, {"a": [-7, 6], "b": [2, 0]})


@pytest.mark.parametrize(
    ("node", "error", "message"),
    [
        ("ArgMax <axis = 3> (x)", IndexError, "ArgMax node 'y': axis 3"),
        ("RNN (x, x, x, , n)", ValueError, r"RNN node 'y': sequence_lens must have shape \(2,\)"),
        ("RNN (x, x, x, , , h)", ValueError, r"an initial state must have shape \(1, 2, 2\)"),
    ],
)
def test_an_input_that_does_not_fit_its_node_raises(packed_backend, node, error, message):
    text = f"(float[1, 2, 2] x) => (float[] y) {{ y = {node} }}"
    model = load(model_of(text, n=np.int32([1]), h=normal(1, 1, 2)))
    with pytest.raises(error, match=message):
        model(normal(1, 2, 2))


@pytest.mark.parametrize("bits", [4, 8])
def test_quantized_weights_stay_narrow(new_backend, bits):
    levels = np.random.default_rng(0).integers(-8, 8, (512, 512))
    scales, x = abs(normal(16, 512)), normal(1, 512)
    text = """(float[1, 512] x) => (float[1, 512] y) {
        w = DequantizeLinear <axis = 0, block_size = 32> (q, s)
        y = MatMul(x, w)
    }"""
    proto, dtype = model_of(text, s=scales), getattr(TensorProto, f"INT{bits}")
    proto.graph.initializer.append(helper.make_tensor("q", dtype, levels.shape, levels.ravel()))
    backend = new_backend()
    model = load(proto, device=backend)
    expected = (x.astype(float) @ (levels * scales.repeat(32, 0))).astype(np.float32)
    assert worst_error(model(x)["y"].numpy(), expected) < 1e-6
    stats = backend.stats()
    assert stats.bytes_live + stats.bytes_pooled < 1.3 * levels.size * bits / 8 + scales.nbytes


def test_a_branch_may_dequantize_four_bit_weights_from_outside(packed_backend):
    text = """(bool c) => (float[3] y) { y = If (c) <
        then_branch = a () => (float[3] t) { t = DequantizeLinear(q, s) },
        else_branch = b () => (float[3] e) { e = Identity(w) }> }"""
    proto = model_of(text, s=np.float32(0.5), w=normal(3))
    proto.graph.initializer.append(helper.make_tensor("q", TensorProto.INT4, [3], [-8, 1, 7]))
    assert load(proto)(True)["y"].tolist() == [-4, 0.5, 3.5]


def test_many_shapes_keep_few_copies_of_the_filters(new_backend):
    filters, backend = normal(128, 128, 3, 3), new_backend()
    text = "(float[1, 128, h, 18] x) => (float[1, 128, r, 16] y) { y = Conv(x, w) }"
    model = load(model_of(text, w=filters), device=backend)
    for height in range(18, 50, 8):
        model.run(None, {"x": normal(1, 128, height, 18)})
    assert backend.stats().bytes_live <= 3.5 * filters.nbytes


@pytest.mark.slow
def test_a_sample_of_onnxs_node_tests(packed_backend, shared_backends):
    cases = node_suite.cases()
    for name in SAMPLE.split():
        assert node_suite.outcome(cases[f"test_{name}"], packed_backend) == ("passed", ""), name
    every_tenth = [case for case in cases.values() if node_suite.is_core(case)][::10]
    verdicts = [node_suite.outcome(case, shared_backends("cpu"))[0] for case in every_tenth]
    assert verdicts.count("passed") >= node_suite.LEAST_PASSED * len(verdicts) > 150


def test_float16_is_rounded_only_where_a_reader_needs_it(packed_backend):
    """2049 is no float16. It passes through arithmetic, but not where Floor reads it too."""
    model = load(
        model_of("""(float16[2] x, float16[2] one) => (float16[2] back, float16[2] fraction) {
            more = Add(x, one)
            turned = Transpose(more)
            back = Sub(turned, x)
            shared = Add(x, one)
            whole = Floor(shared)
            fraction = Sub(shared, whole)
        }""")
    )
    back, fraction = model.run(None, {"x": np.float16([2048, 0.5]), "one": np.float16([1, 1])})
    np.testing.assert_array_equal(back, np.float16([1, 1]), strict=True)
    np.testing.assert_array_equal(fraction, np.float16([0, 0.5]), strict=True)


@pytest.mark.slow
def test_nearest_resizing_of_a_long_signal_takes_the_right_samples(shared_backends):
    x = np.arange((1 << 22) + 100, dtype=np.int32).astype(np.uint8)
    text = '(uint8[n] x) => (uint8[m] y) { y = Resize(x, "", scales) }'
    model = load(model_of(text, scales=np.float32([2])), device=shared_backends("cpu"))
    np.testing.assert_array_equal(model(x)["y"].numpy(), x.repeat(2))
