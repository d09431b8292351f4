"""Whole models on strict shaders. They are slow, so pytest runs this file only if it is named."""

import json
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from scipy.signal import stft

import glbackend as gl
import glbackend.onnx
from benchmarks import converted, imported
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS
from examples import resnet
from examples.photos import load_photo
from tests.examples.test_models import reference_resnet
from tests.onnx.building import second_run, worst_error

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
LIGHT_MODELS = "bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 shufflenet squeezenet"
LIGHT_MODELS += " vgg19 zfnet512"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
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


def assert_as_noisy(ours, theirs, exact):
    """docs/guides/onnx.md gives the reason for these bounds."""
    noise = np.linalg.norm(theirs - exact)
    assert np.linalg.norm(ours - theirs) <= noise
    assert np.linalg.norm(ours - exact) <= 1.1 * noise


def test_quantized_minilm_is_as_near_the_float_one_as_onnx_runtimes(new_backend, sentences):
    with new_backend() as backend:
        path = hf_hub_download(*imported.QUANTIZED_MINILM)
        model = gl.onnx.load(path)
    inputs = [sentences, imported.sentence()]
    results = [model.run(None, feeds)[0] for feeds in inputs]
    assert backend.stats().bytes_live < 1.25 * Path(path).stat().st_size
    peer, unquantized = imported.session(path), imported.session(hf_hub_download(*imported.MINILM))
    for feeds, ours in zip(inputs, results, strict=True):
        (theirs,), (exact,) = peer.run(None, feeds), unquantized.run(None, feeds)
        assert_as_noisy(ours, theirs, exact)
        assert worst_error(ours, theirs) <= QUANTIZED_BOUND


def kinds_of(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize(
    ("tools", "kind", "bound"),
    [
        ("extended", "FusedMatMul", 1e-4),
        ("bert", "Attention", 1e-4),
        ("float16", "Cast", 2e-3),
        ("bert float16", "Attention", 2e-3),
        ("int4", "MatMulNBits", 1e-4),
        ("int8", "MatMulInteger", None),
        ("int8 extended", "DynamicQuantizeMatMul", None),
        ("bert int8", "QAttention", None),
    ],
)
def test_minilm_after_onnx_runtimes_tools(packed_backend, sentences, tmp_path, tools, kind, bound):
    source = hf_hub_download(*imported.MINILM)
    path = converted.converted(source, tmp_path, *(getattr(converted, x) for x in tools.split()))
    assert kind in kinds_of(path)
    (ours,) = gl.onnx.InferenceSession(path).run(None, sentences)
    (theirs,) = imported.session(path).run(None, sentences)
    if bound is None:
        assert_as_noisy(ours, theirs, imported.session(source).run(None, sentences)[0])
    else:
        assert worst_error(ours, theirs) <= bound


@pytest.fixture(scope="module")
def exported_resnet(tmp_path_factory):
    import torch

    path = tmp_path_factory.mktemp("resnet") / "resnet.onnx"
    network = reference_resnet(hf_hub_download(resnet.REPOSITORY, "model.safetensors"))
    with warnings.catch_warnings(action="ignore"):  # the newer exporter needs another package
        torch.onnx.export(
            network, torch.zeros(1, 3, 224, 224), path, input_names=["x"], dynamo=False
        )
    return path


@pytest.mark.parametrize(("form", "kind"), [("QDQ", "DequantizeLinear"), ("QOperator", "QGemm")])
def test_resnet_after_static_quantization(packed_backend, exported_resnet, tmp_path, form, kind):
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    feeds, path = {"x": resnet.prepare(load_photo())}, tmp_path / "quantized.onnx"
    samples = SimpleNamespace(get_next=partial(next, iter([feeds]), None))
    options = {"per_channel": True, "activation_type": QuantType.QUInt8}
    quantize_static(exported_resnet, path, samples, QuantFormat[form], **options)
    assert kind in kinds_of(path)
    (ours,) = gl.onnx.InferenceSession(path).run(None, feeds)
    theirs, exact = (imported.session(x).run(None, feeds)[0] for x in (path, exported_resnet))
    assert_as_noisy(ours, theirs, exact)
    assert ours.argmax() == theirs.argmax() == exact.argmax()


def spectral_distance(a, b):
    """Find the mean difference of two log spectrograms, which is NaN unless both are finite."""
    assert a.shape == b.shape
    a, b = (np.log(abs(stft(x[0], nperseg=512)[2]) + 1e-5) for x in (a, b))
    return abs(a - b).mean()


@pytest.fixture(scope="module")
def greeting():
    """A voice of zeros magnifies every difference, ONNX Runtime's own too.

    At this speed no sound's length lies near a half, where quantization could round it either way.
    """
    vocabulary = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_text("utf-8"))
    ids = [0, *(vocabulary["model"]["vocab"][x] for x in "həlˈoʊ."), 0]
    return {"input_ids": np.array([ids]), "style": np.zeros((1, 256), "f"), "speed": [4.0]}


def test_kokoro_differs_only_by_the_phases_of_empty_bins(packed_backend, greeting):
    path = hf_hub_download(KOKORO, "onnx/model.onnx")
    theirs, plain = (imported.session(path, on).run(None, greeting)[0] for on in (True, False))
    own_distance, proto = spectral_distance(plain, theirs), onnx.load(path)
    (transform,) = [node for node in proto.graph.node if node.op_type == "STFT"]
    name = transform.output[0]
    proto.graph.output.add(name=name)
    ours, spectrum = gl.onnx.load(proto).run(None, greeting)
    assert spectral_distance(ours, theirs) <= 3 * own_distance
    # Given our spectrum in place of its own rounding noise, ONNX Runtime says the same.
    proto.graph.node.remove(transform)
    proto.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    alike, _ = imported.session(proto.SerializeToString()).run(None, {**greeting, name: spectrum})
    assert worst_error(ours, alike) <= 1e-4


def test_quantized_kokoro_is_within_the_quantizations_own_error(packed_backend, greeting):
    paths = [hf_hub_download(KOKORO, f"onnx/{x}.onnx") for x in ("model_quantized", "model")]
    (ours,) = gl.onnx.load(paths[0]).run(None, greeting)
    theirs, unquantized = (imported.session(path).run(None, greeting)[0] for path in paths)
    assert spectral_distance(ours, theirs) <= spectral_distance(unquantized, theirs)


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
