"""`Decoder`, on tiny models. Its reference is the whole text at once, and ONNX Runtime."""

import gc
import weakref

import numpy as np
import pytest
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

import glbackend as gl
from benchmarks.decoding import PeerDecoder
from benchmarks.imported import session
from glbackend.onnx import Decoder, load
from tests.onnx.building import model_of, normal, second_run, worst_error
from tests.onnx.language_models import all_logits, grouped_model, growing_model

IDS = np.random.default_rng(0).integers(0, 50, (2, 300))
FORMS = {"grouped": grouped_model, "growing": growing_model}
each_form = pytest.mark.parametrize("build", FORMS.values(), ids=FORMS)


@pytest.fixture
def on_numpy():
    with gl.Backend("cpu") as backend:
        yield backend


def assert_follows(decoder, expected, ids, ends, start=0):
    for end in ends:
        assert worst_error(decoder(ids[:, start:end]).numpy(), expected[:, end - 1]) < 2e-5, end
        start = end


@pytest.mark.slow
@pytest.mark.parametrize(
    "proto",
    [
        grouped_model(),
        grouped_model(options=", local_window_size = 3, softcap = 2.0"),
        growing_model(),
    ],
    ids=["grouped", "capped", "growing"],
)
def test_shaders_give_onnx_runtimes_logits(packed_backend, proto):
    pytest.importorskip("onnxruntime")
    decoder, peer = (
        Decoder(load(proto), max_length=9),
        PeerDecoder(session(proto.SerializeToString()), 16),
    )
    for ids in np.split(IDS[:1, :9], [5, 6, 7, 8], axis=1):
        assert worst_error(decoder(ids).numpy(), peer(ids)) < 2e-5


@pytest.mark.slow
@pytest.mark.parametrize("product_backend", ["auto-gpu", "fragment-scalar"], indirect=True)
def test_other_launches_keep_the_cache(product_backend):
    """With so many rows, each thread that appends takes more than one turn."""
    ids, proto = IDS[:, :70], grouped_model()
    assert_follows(Decoder(load(proto), 600), all_logits(proto, ids), ids, range(1, 71))


@pytest.mark.slow
def test_a_layer_takes_few_launches_on_a_gpu(gpu_workgroups):
    def launches(layers):
        decoder = Decoder(load(grouped_model(layers=layers)), 64)
        return second_run(gpu_workgroups, lambda: decoder([[1]]).numpy())[0]

    assert launches(3) - launches(2) == 5  # two products, the cache, attention and a norm


@each_form
def test_a_long_prompt_and_then_tokens_up_to_the_end(on_numpy, build):
    decoder, expected = Decoder(load(build()), max_length=260), all_logits(build(), IDS)
    assert_follows(decoder, expected, IDS, [118, 119, 120, 121])
    traces = on_numpy.stats().traces
    assert_follows(decoder, expected, IDS, range(122, 260), 121)
    assert on_numpy.stats().traces == traces
    with pytest.raises(ValueError, match="2 more tokens after 259 go past max_length, 260"):
        decoder(IDS[:, :2])
    assert_follows(decoder, expected, IDS, [260], 259)
    decoder.reset()
    assert_follows(decoder, expected, IDS, [1, 2])


def test_a_prompt_that_passes_a_window_and_ids_of_every_kind(on_numpy):
    decoder, expected = Decoder(load(growing_model()), 600), all_logits(growing_model(), IDS)
    assert_follows(decoder, expected, IDS, [257, 258])
    decoder.reset()
    assert_follows(decoder, expected, IDS, [65])
    traces = on_numpy.stats().traces
    kinds = [IDS, np.uint8(IDS), gl.asarray(IDS), gl.asarray(IDS.tolist()), gl.asarray(IDS, "u1")]
    for end in range(66, 160):
        assert_follows(decoder, expected, kinds[end % 5], [end], end - 1)
    assert on_numpy.stats().traces == traces


@pytest.mark.slow
@each_form
def test_a_token_compiles_nothing_and_downloads_once(new_backend, build):
    with new_backend() as backend:
        decoder = Decoder(load(build()), max_length=260)
        token = np.int64([[3]])
        for _ in range(3):
            decoder(token).numpy()
        before = backend.stats()
        for _ in range(130):
            token = decoder(token).numpy().argmax(-1)[None]
        after = backend.stats()
        assert (after.traces, after.compiles) == (before.traces, before.compiles)
        launches, downloads = second_run(backend, lambda: decoder(token).numpy())
        assert downloads == 1
        for _ in range(20):  # whose checks gather, and are merged
            decoder(token)
        assert second_run(backend, lambda: decoder(token).numpy()) == (launches, 1)


@each_form
def test_jitted_and_plain_calls_share_the_cache(on_numpy, build):
    decoder, expected = Decoder(load(build()), max_length=8), all_logits(build(), IDS[:, :8])
    step = gl.jit(lambda ids: decoder(ids))
    assert_follows(step, expected, IDS, [3, 4])
    assert_follows(decoder, expected, IDS, [5], 4)
    traces = on_numpy.stats().traces
    assert_follows(step, expected, IDS, [6, 7, 8], 5)
    assert on_numpy.stats().traces == traces
    with pytest.raises(ValueError, match="max_length"):
        decoder(IDS[:, :1])
    for _ in range(2):
        with pytest.raises(ValueError, match="max_length"):
            step(IDS[:, :1]).numpy()
    decoder.reset()
    assert_follows(step, expected, IDS, [1, 2])


def test_a_jitted_function_tells_decoders_apart_and_may_reset_them(on_numpy):
    model, expected = load(grouped_model()), all_logits(grouped_model(), IDS[:, :4])
    first, second, step = Decoder(model, 8), Decoder(model, 8), gl.jit(lambda x, ids: x(ids))
    for at in range(3):
        for decoder, row in ((first, 0), (second, 1)):
            logits = step(decoder, IDS[row : row + 1, at : at + 1]).numpy()
            assert worst_error(logits[0], expected[row, at]) < 2e-5

    @gl.jit
    def afresh(ids):
        first.reset()
        return first(ids)

    for _ in range(2):
        assert_follows(afresh, expected, IDS, [3])
        assert_follows(first, expected, IDS, [4], 3)


def test_a_loop_generates_on_the_device(on_numpy):
    decoder = Decoder(load(grouped_model()), 8)

    def greedy(token, _):
        return gl.argmax(decoder(token), axis=-1)[:, None], token[:, 0]

    ids = gl.scan(greedy, gl.asarray([[3], [4]]), length=6)[1].numpy().T
    assert (all_logits(grouped_model(), ids).argmax(-1)[:, :-1] == ids[:, 1:]).all()


def test_the_batch_changes_only_after_a_reset(on_numpy):
    decoder, expected = Decoder(load(grouped_model()), 8), all_logits(grouped_model(), IDS[:, :4])
    step = gl.jit(lambda ids: decoder(ids))
    assert_follows(step, expected, IDS, [1])
    with pytest.raises(ValueError, match="a batch of 2, not 1"):
        decoder(IDS[:1, :1])
    decoder.reset()
    assert_follows(decoder, expected[1:], IDS[1:], [1, 2])
    with pytest.raises(ValueError, match="batch size has changed"):
        step(IDS[:, :1]).numpy()
    decoder.reset()
    assert_follows(step, expected, IDS, [1])
    assert_follows(decoder, expected, IDS, [2], 1)


@each_form
def test_tracing_another_batch_size_keeps_the_cache(on_numpy, tmp_path, build):
    decoder, expected = Decoder(load(build()), 8), all_logits(build(), IDS[:, :4])
    assert_follows(decoder, expected, IDS, [1])
    gl.save_webgl(tmp_path, lambda ids: decoder(ids), IDS[:1, :1])
    assert_follows(decoder, expected, IDS, [2], 1)


def without_positions():
    return growing_model(has_positions=False)


def with_unread_positions():
    proto = without_positions()
    proto.graph.input.append(growing_model().graph.input[2])
    return proto


def with_a_mask_of_lengths():
    """Keep the first keys, as many as the mask has ones."""
    proto = growing_model()
    (node,) = [x for x in proto.graph.node if x.output == ["is_real"]]
    node.CopyFrom(helper.make_node("Less", ["keys", "count"], ["is_real"]))
    proto.graph.node.append(helper.make_node("ReduceSum", ["attention_mask", "across"], ["count"]))
    return proto


def with_positions_from_the_masks_size():
    proto = grouped_model()
    text = """() => (float x0) {
        ids_shape = Shape(input_ids)
        count = Gather(ids_shape, second)
        first = Sub(total, count)
        places = Range(first, total, second)
        placed = Gather(table, places)
        x0 = Add(embedded, placed)
    }"""
    (node,) = [x for x in proto.graph.node if x.output == ["x0"]]
    node.output[0] = "embedded"
    proto.graph.node.extend(model_of(text).graph.node)
    proto.graph.initializer.append(numpy_helper.from_array(normal(8, 32), "table"))
    return proto


@pytest.mark.parametrize(
    "build",
    [
        without_positions,
        with_unread_positions,
        with_a_mask_of_lengths,
        with_positions_from_the_masks_size,
    ],
)
def test_a_model_that_would_see_padding_gets_none(on_numpy, build):
    proto = build()
    decoder = Decoder(load(proto), 8)
    assert_follows(decoder, all_logits(proto, IDS[:, :8]), IDS, [5, 6])
    with pytest.raises(ValueError, match="Export it with position_ids"):
        gl.jit(lambda ids: decoder(ids))(IDS[:, :1])


def merged(proto):
    """Put the graph in the branch of an If that a cache takes, as Optimum's merged models do."""
    graph, names = proto.graph, [x.name for x in proto.graph.output]
    branch = helper.make_graph(graph.node, "cached", [], graph.output)
    copies = [helper.make_node("Identity", ["input_ids"], [name]) for name in names]
    other = helper.make_graph(copies, "first", [], [ValueInfoProto(name=x) for x in names])
    choice = helper.make_node(
        "If", ["use_cache_branch"], names, then_branch=branch, else_branch=other
    )
    del graph.node[:]
    graph.node.append(choice)
    graph.input.append(helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]))
    return proto


def in_stages(proto):
    """Cut the logits at a bound that only a run knows."""
    proto.graph.node[-1].output[0] = "all"
    text = """() => (float logits) <int64[1] start = {0}, int64[1] far = {99}> {
        most = ReduceMax <keepdims = 0> (input_ids)
        end = Add(most, far)
        logits = Slice(all, start, end)
    }"""
    tail = model_of(text).graph
    proto.graph.node.extend(tail.node)
    proto.graph.initializer.extend(tail.initializer)
    return proto


@pytest.mark.parametrize(
    ("change", "build"),
    [(merged, growing_model), (in_stages, growing_model), (in_stages, grouped_model)],
)
def test_a_model_with_branches_or_stages(on_numpy, change, build):
    decoder = Decoder(load(change(build())), 8)
    assert_follows(decoder, all_logits(build(), IDS[:, :8]), IDS, [5, 6, 7])


@pytest.mark.slow
def test_a_float16_model(packed_backend):
    proto = grouped_model()
    for tensor in proto.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            halves = np.float16(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(halves, tensor.name))
    for port in (*proto.graph.input[2:], *proto.graph.output):
        port.type.tensor_type.elem_type = TensorProto.FLOAT16
    decoder, expected = Decoder(load(proto), 8), all_logits(grouped_model(), IDS[:, :3])
    for at in range(3):
        assert worst_error(decoder(IDS[:, at : at + 1]).numpy(), np.float16(expected[:, at])) < 0.01


def test_bad_tokens_raise_and_lose_nothing(on_numpy):
    decoder, expected = Decoder(load(grouped_model()), 8), all_logits(grouped_model(), IDS[:1, :4])
    assert_follows(decoder, expected, IDS[:1], [2])
    for ids, error in [
        ([1, 2], ValueError),
        ([[]], ValueError),
        ([[1] * 9], ValueError),
        ([[1.0]], TypeError),
        ([[1, 50]], IndexError),
        ([[-1]], IndexError),
        (gl.asarray([[1]], device=gl.Backend("cpu")), ValueError),
    ]:
        with pytest.raises(error):
            decoder(ids)
    assert_follows(decoder, expected, IDS[:1], [3], 2)
    for wrong in (50, -1, 2**32):
        decoder(gl.asarray([[wrong, 1]]))
        with pytest.raises(IndexError):
            decoder([[1]]).numpy()
        decoder.reset()
    assert_follows(decoder, expected, IDS[:1], [2])


def test_what_is_no_decoder_is_refused(on_numpy):
    with pytest.raises(ValueError, match="needs the inputs input_ids and past_key_values"):
        Decoder(load(model_of("(float[2] x) => (float[2] y) { y = Relu(x) }")))
    with pytest.raises(TypeError, match="not str"):
        Decoder("model.onnx")
    with pytest.raises(ValueError, match="max_length"):
        Decoder(load(grouped_model()), 0)
    proto = grouped_model()
    proto.graph.input.add(name="encoder_hidden_states")
    with pytest.raises(ValueError, match=r"cannot fill in .* 'encoder_hidden_states'"):
        Decoder(load(proto))


@pytest.mark.parametrize(("limit", "is_wide"), [(1 << 28, True), (1000, False)])
def test_only_a_small_model_on_numpy_keeps_wide_weights(on_numpy, monkeypatch, limit, is_wide):
    monkeypatch.setattr("glbackend.onnx.widening.MAX_WEIGHTS", limit)
    decoder, ids = Decoder(load(grouped_model())), IDS[:, :2]
    assert_follows(decoder, all_logits(grouped_model(), ids), ids, [1, 2])
    weights = decoder.model._fastest_program.constants.values()
    assert any(x.shape == (64, 32) and x.dtype == np.float32 for x in weights) == is_wide


def test_a_dropped_decoder_frees_its_cache(on_numpy):
    decoder = Decoder(load(grouped_model()), 8)
    decoder([[1]])
    caches = weakref.ref(decoder._states[1].caches)
    del decoder
    gc.collect()
    assert caches() is None
