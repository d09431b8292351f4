"""ONNX Runtime's ops for language models, on strict shaders and beside ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchmarks.imported import session
from glbackend.onnx import load
from tests.onnx.single_nodes import RNG, assert_as_onnx_runtime, each, f, i, model_of_node

pytest.importorskip("onnxruntime")


def ours(op, *inputs, **choices):
    return each(f"com.microsoft.{op}", 21, *inputs, **choices)


def octets(*shape):
    return RNG.integers(0, 256, shape).astype(np.uint8)


def products():
    for bits, terms in ((4, 64), (4, 40), (8, 48), (2, 80)):
        blocks = -(-terms // 16)
        sizes = {"K": [terms], "N": [6], "bits": [bits], "block_size": [16]}
        weights = octets(6, blocks, 2 * bits), f(6, blocks) / 2**bits
        zeros = octets(6, -(-blocks * bits // 8))
        yield from ours("MatMulNBits", f(terms), *weights, **sizes)
        yield from ours("MatMulNBits", f(2, 3, terms), *weights, zeros, None, f(6), **sizes)
    sizes = {"K": [32], "N": [6], "block_size": [16]}
    weights = octets(6, 2, 8), f(12)
    yield from ours("MatMulNBits", f(3, 32), *weights, f(6, 2), **sizes)


def gathers():
    for bits in (2, 4, 8):
        table, scales = (octets(7, 6 * bits), i([0, 6], [-2, 3])), f(7, 3)
        for zeros in ((), (octets(7, -(-3 * bits // 8)),)):
            sizes = {"bits": [bits], "block_size": [16]}
            yield from ours("GatherBlockQuantized", *table, scales, *zeros, **sizes)


def norms():
    x = f(2, 3, 8)
    yield from each("SimplifiedLayerNormalization", 21, x, f(8), epsilon=[None, 0.1])
    yield from each("SimplifiedLayerNormalization", 21, x, f(3, 8), axis=[1], outputs=2)
    name, outputs = "SkipSimplifiedLayerNormalization", ["y", "", "", "total"]
    yield from ours(name, x, f(2, 3, 8), f(8), epsilon=[0.1])
    yield from ours(name, x, f(3, 8), f(8), f(8), epsilon=[1e-5], outputs=outputs)


def rotations():
    name, places, tables = "RotaryEmbedding", i([4, 0, 8], [1, 2, 3]), (f(9, 4), f(9, 4))
    yield from ours(name, f(2, 3, 16), places, *tables, interleaved=[0, 1])
    yield from ours(name, f(2, 2, 3, 8), i(5), *tables, scale=[None, 2.0])
    part = {"num_heads": [2], "rotary_embedding_dim": [8], "interleaved": [0, 1]}
    yield from ours(name, f(2, 3, 24), places, *tables, **part)


def grouped(count, room, ends, *more, total=None, is_packed=False, **choices):
    """Four query heads of 16 features share two heads."""
    batch = len(ends)
    heads = [f(batch, count, 64), f(batch, count, 32), f(batch, count, 32)]
    heads = [np.concatenate(heads, -1), None, None] if is_packed else heads
    past = [None if room is None else f(batch, 2, room, 16) for _ in range(2)]
    lengths = np.int32(ends) - 1, np.int32(total or max(ends))
    choices |= {"num_heads": [4], "kv_num_heads": [2], "outputs": 3}
    return ours("GroupQueryAttention", *heads, *past, *lengths, *more, **choices)


def attentions():
    yield from grouped(3, None, [3, 3])
    yield from grouped(3, 0, [3, 2], scale=[0.5])
    yield from grouped(1, 5, [6, 4], is_packed=True)
    yield from grouped(3, 4, [7], local_window_size=[-1, 2])
    yield from grouped(2, 9, [5], total=9)


def attentions_with_options():
    tables = f(12, 8), f(12, 8)
    yield from grouped(3, 0, [3, 3], *tables, do_rotary=[1], rotary_interleaved=[0, 1])
    yield from grouped(1, 5, [6, 4], *tables, do_rotary=[1], is_packed=True)
    yield from grouped(1, 5, [6, 4], *tables, i([9], [2]), do_rotary=[1])
    yield from grouped(3, 0, [3], *tables, i([5, 7, 9]), do_rotary=[1])
    yield from grouped(3, 4, [7], None, None, None, f(1, 4, 3, 7), softcap=[0.0, 1.5])
    yield from grouped(3, 4, [7], None, None, None, None, f(4))
    yield from grouped(3, 4, [7], smooth_softmax=[1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "cases", [products, gathers, norms, rotations, attentions, attentions_with_options]
)
def test_an_op_gives_what_onnx_runtime_does(packed_backend, cases):
    assert_as_onnx_runtime(cases(), packed_backend)


@pytest.mark.parametrize(
    ("kind", "picked", "blocked"), [(TensorProto.INT4, 0, 1), (TensorProto.UINT4, 1, 1)]
)
def test_gathering_from_4_bit_integers(packed_backend, kind, picked, blocked):
    name = "com.microsoft.GatherBlockQuantized"
    options = {"block_size": 16, "gather_axis": picked, "quantize_axis": blocked}
    inputs = [octets(20, 40), i([0, 19], [-2, 17]), f(20, 3), octets(20, 3)]
    for count in (3, 4):
        model, feeds = model_of_node(name, 21, inputs[:count], 1, options)
        for at in (3, 0)[4 - count :]:
            levels = (feeds.pop(f"x{at}") % 16).astype(helper.tensor_dtype_to_np_dtype(kind))
            model.graph.initializer.append(numpy_helper.from_array(levels, f"x{at}"))
            del model.graph.input[at]
        (expected,) = session(model.SerializeToString()).run(None, feeds)
        np.testing.assert_array_equal(load(model).run(None, feeds)[0], expected, strict=True)
    branch = helper.make_graph([model.graph.node.pop()], "inner", [], model.graph.output)
    branches = {"then_branch": branch, "else_branch": branch}
    model.graph.node.append(helper.make_node("If", ["x1"], ["y0"], **branches))
    with pytest.raises(ValueError, match=r"dtype u?int4"):
        load(model)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_low_bit_weights_are_read_in_place(new_backend, bits):
    packed, options = octets(256, 16, 4 * bits), {"K": 512, "N": 256, "block_size": 32}
    inputs = [f(1, 512), packed, f(256, 16), octets(256, 2 * bits)]
    model, feeds = model_of_node(
        "com.microsoft.MatMulNBits", 21, inputs, 1, options | {"bits": bits}
    )
    for name in ("x3", "x2", "x1"):
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop(name), name))
        del model.graph.input[-1]
    with new_backend() as backend:
        loaded = load(model)
        (result,), stats = loaded.run(None, feeds), backend.stats()
    (expected,) = session(model.SerializeToString()).run(None, feeds)
    np.testing.assert_allclose(result, expected, atol=1e-5 * abs(expected).max())
    assert packed.nbytes < stats.bytes_live + stats.bytes_pooled < packed.nbytes + 60_000


@pytest.mark.parametrize(
    ("cases", "error"),
    [
        (grouped(1, 3, [9], total=4), ValueError),
        (grouped(2, 3, [1], total=5), ValueError),
        (ours("RotaryEmbedding", f(1, 1, 8), i([-1]), f(9, 4), f(9, 4)), IndexError),
        (ours("RotaryEmbedding", f(1, 2, 8), i(8), f(9, 4), f(9, 4)), IndexError),
    ],
)
def test_a_position_out_of_range_raises(shared_backends, cases, error):
    model, feeds = model_of_node(*next(cases))
    with pytest.raises(error, match=r"out of range|does not fit"):
        load(model, device=shared_backends("cpu")).run(None, feeds)


def test_what_onnx_runtime_reads_in_another_way_raises(shared_backends):
    wide = f(1, 1, 2, 8), i(0), f(9, 4), f(9, 4)
    for cases, message in [
        (grouped(1, 3, [4], local_window_size=[0]), "local_window_size"),
        (ours("RotaryEmbedding", *wide, num_heads=[1], rotary_embedding_dim=[4]), "2 columns"),
    ]:
        model, feeds = model_of_node(*next(cases))
        with pytest.raises(ValueError, match=message):
            load(model, device=shared_backends("cpu")).run(None, feeds)


@pytest.mark.slow
def test_padding_that_is_longer_than_the_window_gives_zeros(packed_backend):
    model, feeds = model_of_node(*next(grouped(5, 0, [5, 2], local_window_size=[1], softcap=[2.0])))
    result = load(model).run(None, feeds)[0]
    own_values = np.repeat(feeds["x2"].reshape(2, 5, 2, 16), 2, axis=2).reshape(2, 5, 64)
    own_values[1, 2:] = 0
    np.testing.assert_allclose(result, own_values, 1e-6)
