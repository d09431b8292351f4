"""Whole models on strict shaders. They are slow, so pytest runs this file only if it is named."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

import glbackend as gl
import glbackend.onnx
from benchmarks import imported
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from tests.onnx.building import second_run, worst_error

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
LIGHT_MODELS = "bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 shufflenet squeezenet"
LIGHT_MODELS += " vgg19 zfnet512"
QUANTIZED_BOUND = 0.05  # of the largest value


@pytest.mark.parametrize("name", LIGHT_MODELS.split())
def test_a_light_model(packed_backend, name):
    proto = onnx.load(LIGHT / f"light_{name}.onnx")
    # Its weights are all alike, and so are its probabilities. The scores behind them say more.
    if proto.graph.node[-1].op_type == "Softmax":
        proto.graph.output.add(name=proto.graph.node[-1].input[0])
    model = gl.onnx.load(proto)
    ((port, dtype, shape),) = model.inputs
    feeds = {port: (np.arange(np.prod(shape)) / np.prod(shape)).astype(dtype).reshape(shape)}
    results = model.run(None, feeds)
    stored = numpy_helper.to_array(onnx.load_tensor(LIGHT / f"light_{name}_output_0.pb"))
    np.testing.assert_allclose(results[0], stored, rtol=2e-3 if "dense" in name else 1e-3)
    expected = imported.session(proto.SerializeToString()).run(None, feeds)
    assert worst_error(results[-1], expected[-1]) <= 1e-4


@pytest.fixture(scope="module")
def sentences():
    example = pytest.importorskip("run_onnx")
    tokenize = example.load_tokenizer(hf_hub_download(imported.MINILM[0], "tokenizer.json"))
    tokens, mask = example.padded_tokens(tokenize, example.SENTENCES[:3])
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens}


def both(source, feeds):
    path = hf_hub_download(*source)
    return gl.onnx.load(path).run(None, feeds)[0], imported.session(path).run(None, feeds)[0]


def test_minilm(packed_backend, sentences):
    assert worst_error(*both(imported.MINILM, sentences)) <= 1e-4


def test_minilm_takes_hardly_more_launches_than_the_one_written_by_hand(packed_backend):
    model, feeds = gl.onnx.load(hf_hub_download(*imported.MINILM)), imported.sentence()
    (network,) = [network for network in NETWORKS if network.name == "minilm"]
    by_hand = network.bound_to(for_glbackend(packed_backend, jit=True))
    inputs = [gl.asarray(x) for x in network.inputs(network.only_size)]
    launches, _ = second_run(packed_backend, lambda: model(**feeds))
    assert 0 < launches <= 1.1 * second_run(packed_backend, lambda: by_hand(*inputs))[0]


def test_quantized_minilm_is_as_near_the_float_one_as_onnx_runtimes(new_backend, sentences):
    """docs/guides/onnx.md gives the reason for these bounds."""
    with new_backend() as backend:
        path = hf_hub_download(*imported.QUANTIZED_MINILM)
        model = gl.onnx.load(path)
    inputs = [sentences, imported.sentence()]
    results = [model.run(None, feeds)[0] for feeds in inputs]
    assert backend.stats().bytes_live < 1.25 * Path(path).stat().st_size
    peer, unquantized = imported.session(path), imported.session(hf_hub_download(*imported.MINILM))
    for feeds, ours in zip(inputs, results, strict=True):
        (theirs,), (exact,) = peer.run(None, feeds), unquantized.run(None, feeds)
        noise = np.linalg.norm(theirs - exact)
        assert np.linalg.norm(ours - theirs) <= noise
        assert np.linalg.norm(ours - exact) <= 1.1 * noise
        assert worst_error(ours, theirs) <= QUANTIZED_BOUND


def test_piper_says_the_same(packed_backend):
    repository, name = imported.PIPER
    settings = json.loads(Path(hf_hub_download(repository, f"{name}.json")).read_text("utf-8"))
    feeds, numbers = imported.phonemes(), settings["phoneme_id_map"]
    assert feeds["input"][0, 2:-1:2].tolist() == [numbers[x][0] for x in "həlˈoʊ wˈɜːld."]
    path = hf_hub_download(repository, name)
    model = gl.onnx.load(path)
    (expected,) = imported.session(path).run(None, feeds)
    assert worst_error(model.run(None, feeds)[0], expected) <= 1e-4
    # It waits for a mask in each of its three flows, and then for the length of the speech.
    assert len(model._program._stages) == 5
