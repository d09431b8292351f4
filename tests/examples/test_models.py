"""The hand-written networks, on shaders alone, against Hugging Face's own in PyTorch."""

import importlib
import os
import re

import numpy as np
import pytest

import glbackend as gl
from benchmarks import minilm
from examples import resnet
from examples.photos import load_photo
from tests.support.processes import NO_DRIVER, linux_only, run_python

pytestmark = pytest.mark.slow

CLASSIFY, EMBED = "examples/classify_image.py", "examples/run_onnx.py"
MAX_PROGRAMS = 40


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(f"THE MODEL TESTS DID NOT RUN: {reason}")


def needed(module):
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        unavailable(f"{error}; pip install '.[models]'")


@pytest.fixture(autouse=True)
def pretrained():
    return needed("examples.pretrained")


@pytest.fixture
def published(pretrained):
    def path(repository, name="model.safetensors"):
        try:
            return pretrained.model_file(repository, name)
        except SystemExit as error:
            unavailable(str(error))

    return path


def assert_agrees(result, expected):
    assert result.shape == expected.shape
    assert np.abs(result - expected).max() <= 1e-4 * np.abs(expected).max()


def assert_frugal(backend, weights, activation_elements):
    stats = backend.stats()
    assert stats.cpu_kernels == 0
    assert stats.compiles <= MAX_PROGRAMS
    # The pool keeps what it has held, so this is the peak.
    weight_elements = sum(weight.size for weight in weights.values())
    assert stats.bytes_live + stats.bytes_pooled < 4 * (2 * weight_elements + activation_elements)


def reference_resnet(path):
    transformers = needed("transformers")
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    renames = {
        r"^conv1": "resnet.embedder.embedder.convolution",
        r"^bn1": "resnet.embedder.embedder.normalization",
        r"^layer(\d)": lambda match: f"resnet.encoder.stages.{int(match[1]) - 1}.layers",
        r"conv(\d)": lambda match: f"layer.{int(match[1]) - 1}.convolution",
        r"bn(\d)": lambda match: f"layer.{int(match[1]) - 1}.normalization",
        r"downsample.0": "shortcut.convolution",
        r"downsample.1": "shortcut.normalization",
        r"^fc": "classifier.1",
    }
    state = needed("safetensors.torch").load_file(path)
    for pattern, replacement in renames.items():
        state = {re.sub(pattern, replacement, name): value for name, value in state.items()}
    model = transformers.ResNetForImageClassification(config)
    model.load_state_dict(state)
    return model.eval().requires_grad_(False)


def test_resnet(new_backend, pretrained, published):
    torch, path, backend = needed("torch"), published(resnet.REPOSITORY), new_backend()
    weights = pretrained.load_weights(path, backend)
    image = resnet.prepare(load_photo())
    scores = resnet.logits(weights, backend.asarray(image)).numpy()
    assert_agrees(scores, reference_resnet(path)(torch.from_numpy(image)).logits.numpy())
    assert_frugal(backend, weights, 64 * 112 * 112)


def test_minilm(new_backend, pretrained, published):
    torch, transformers, backend = needed("torch"), needed("transformers"), new_backend()
    weights = pretrained.load_weights(published(minilm.REPOSITORY), backend)
    tokenizer = transformers.AutoTokenizer.from_pretrained(minilm.REPOSITORY)
    reference = transformers.AutoModel.from_pretrained(minilm.REPOSITORY).requires_grad_(False)

    def check(*sentences):
        batch = tokenizer(list(sentences), padding=True, return_tensors="pt")
        mask = batch["attention_mask"]
        means = (reference(**batch).last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, True)
        tokens = backend.asarray(batch["input_ids"].numpy(), gl.int32)
        vectors = minilm.embeddings(weights, tokens, backend.asarray(mask.numpy(), gl.bool))
        assert_agrees(vectors.numpy(), torch.nn.functional.normalize(means).numpy())
        return tokens.size

    check("A short one.", "This sentence is a good deal longer, so the first is padded.")
    tokens = [check("Café über naïve", "word " * words) for words in (5, 6, 7, 8, 31)]
    # Addressing has a few forms, by alignment and size. After those, a length compiles nothing.
    assert backend.stats().compiles <= 26
    compiled = backend.stats().compiles
    for words in (9, 10, 11, 12, 29):
        check("Café über naïve", "word " * words)
    assert backend.stats().compiles == compiled
    assert_frugal(backend, weights, max(tokens) * 1536)


def test_the_default_photograph_is_a_cat(gl_driver, published):
    published(resnet.REPOSITORY)
    lines = run_python(CLASSIFY).stdout.splitlines()
    assert len(lines) == 7
    assert lines[1].endswith("Egyptian cat")
    assert lines[-1].endswith(" 0 CPU kernels")


def test_sentences_are_padded_and_long_ones_cut(published, capsys):
    example = needed("run_onnx")
    tokenize = example.load_tokenizer(published(minilm.REPOSITORY, "tokenizer.json"))
    tokens, mask = example.padded_tokens(tokenize, ["Hello world", "word " * 300])
    start, end, hello, world, word = 101, 102, 7592, 2088, 2773  # in BERT's vocabulary
    assert tokens.tolist() == [[start, hello, world, end] + [0] * 252, [start, *[word] * 254, end]]
    assert mask.tolist() == (tokens != 0).tolist()
    assert capsys.readouterr().err.count("only the first 256 tokens") == 1


def test_sentences_from_a_file_are_ranked_with_a_local_model(gl_driver, published, tmp_path):
    repository = needed("run_onnx").REPOSITORY
    published(repository, "onnx/model.onnx")
    folder = published(repository, "tokenizer.json").parent
    sentences = ["Stocks fell on Monday.", "", "Zoë's puppy chases a ball.", *["Rain is due."] * 7]
    (tmp_path / "lines.txt").write_text("\r\n".join(sentences), encoding="utf-8-sig")
    arguments = ["a dog at play", "--file", tmp_path / "lines.txt", "--model", folder]
    ranked = run_python(EMBED, *arguments, HF_HUB_OFFLINE="1", PYTHONIOENCODING="ascii")
    lines = ranked.stdout.splitlines()
    assert len(lines) == 11
    assert lines[1].endswith(r"  Zo\xeb's puppy chases a ball.")
    assert int(re.search(r"(\d+) programs, 0 CPU kernels", lines[-1])[1]) <= MAX_PROGRAMS


@pytest.fixture
def gl_driver(shared_backends):
    shared_backends("packed")  # skips if there is none


def assert_one_line(failed, cause):
    assert failed.returncode == 1
    assert failed.stderr.count("\n") == 1
    assert cause in failed.stderr


@linux_only
@pytest.mark.parametrize("script", [CLASSIFY, EMBED])
def test_with_no_driver_one_line_says_what_to_install(script):
    assert_one_line(run_python(script, **NO_DRIVER), "libegl-mesa0")


def test_bad_arguments_get_one_line(gl_driver, tmp_path):
    weights, labels = tmp_path / "model.safetensors", tmp_path / "labels.txt"
    local = [CLASSIFY, "--model", tmp_path, "--labels", labels]
    assert_one_line(run_python(EMBED, " "), "blank")
    assert_one_line(run_python(EMBED, "--file", labels), "labels.txt")
    labels.write_text("cat", encoding="utf-16")
    assert_one_line(run_python(EMBED, "--file", labels), "not UTF-8")
    assert_one_line(run_python(EMBED, "--model", tmp_path), "tokenizer.json")
    assert_one_line(run_python(CLASSIFY, HF_HUB_OFFLINE="1", HF_HUB_CACHE=tmp_path), "download")
    weights.write_text("not weights")
    assert_one_line(run_python(*local), "safetensors")
    needed("safetensors.numpy").save_file({"other": np.zeros(1, np.float32)}, weights)
    labels.write_text("cat\ndog\n")
    assert_one_line(run_python(*local), "conv1.weight")


def test_resnet_gives_the_same_top_five_in_a_browser(page, new_backend, pretrained, published):
    backend, image = new_backend(), resnet.prepare(load_photo(default="chelsea.png"))
    weights = pretrained.load_weights(published(resnet.REPOSITORY), backend)
    expected = resnet.logits(weights, backend.asarray(image)).numpy()
    (scores,) = page.run(gl.export_webgl(lambda x: resnet.logits(weights, x), image), image)
    assert np.argsort(-scores[0])[:5].tolist() == np.argsort(-expected[0])[:5].tolist()
    assert_agrees(scores, expected)
