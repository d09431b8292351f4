"""Published language models on strict shaders. pytest runs this file only if it is named."""

import re

import onnx
import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, DynamicCache

import glbackend as gl
import glbackend.onnx
from benchmarks.decoding import PeerDecoder
from benchmarks.imported import session
from chat import REPOSITORY, built
from tests.onnx.building import worst_error
from tests.support.processes import ROOT, run_python

QUESTION = "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
TOKENS = 12


def follow(decoder, peer, prompt):
    """Give both the peer's greedy tokens, and yield each step's ids and both one's logits."""
    ids = [prompt]
    for _ in range(TOKENS):
        ours, theirs = decoder(ids).numpy()[0], peer(ids)[0]
        yield ids, ours, theirs
        ids = [[theirs.argmax()]]


def test_smollm2_in_four_bits(new_backend):
    path = built(REPOSITORY) / "model.onnx"
    tokenizer = Tokenizer.from_file(str(path.with_name("tokenizer.json")))
    # As it is built, ONNX Runtime rounds each product's input to 8 bits. This copy's does not.
    unrounded = onnx.load(path)
    for attribute in (x for node in unrounded.graph.node for x in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    peer, exact = (PeerDecoder(session(x)) for x in (str(path), unrounded.SerializeToString()))
    with new_backend() as backend:
        decoder = gl.onnx.Decoder(gl.onnx.load(path), max_length=32)
    work, answer = [], []
    for ids, ours, theirs in follow(decoder, peer, tokenizer.encode(QUESTION).ids):
        (expected,) = exact(ids)
        assert worst_error(ours, expected) <= 1e-4
        assert ours.argmax() == expected.argmax()
        assert theirs.max() - theirs[ours.argmax()] <= abs(theirs - expected).max()
        work.append(backend.stats())
        answer.append(int(ours.argmax()))
    assert "blue" in tokenizer.decode(answer)
    assert (work[-1].traces, work[-1].compiles) == (work[1].traces, work[1].compiles)
    assert work[-1].downloads - work[-2].downloads == 1
    assert work[-1].bytes_live < 1.3 * path.with_suffix(".onnx.data").stat().st_size


def test_the_guides_program_prints_what_its_comment_says(tmp_path):
    page = (ROOT / "docs/guides/text.md").read_text(encoding="utf-8")
    (program,) = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "smollm").symlink_to(built(REPOSITORY))
    result = run_python("-c", program, cwd=tmp_path)
    assert result.stdout == program.rpartition("  # ")[2], result.stderr


class WithCache(torch.nn.Module):
    """Takes and gives the cache as flat tensors, as Optimum's exports do."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask, positions, *past):
        cache = DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        given = {"attention_mask": mask, "position_ids": positions, "past_key_values": cache}
        logits = self.model(ids, **given).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


@pytest.mark.filterwarnings("ignore")  # the exporter's
def test_distilgpt2_with_a_growing_cache(new_backend, tmp_path):
    path, ids = tmp_path / "model.onnx", torch.ones(2, 4, dtype=torch.int64)
    parts = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    axes = {"input_ids": {1: "count"}, "attention_mask": {1: "total"}, "position_ids": {1: "count"}}
    axes |= {f"past_key_values.{part}": {2: "past"} for part in parts}
    torch.onnx.export(
        WithCache(AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")).eval(),
        (ids, ids.new_ones(2, 7), ids.clone(), *(torch.zeros(2, 12, 3, 64) for _ in parts)),
        path,
        dynamo=False,
        input_names=list(axes),
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes={name: {0: "batch", **x} for name, x in axes.items()},
    )
    with new_backend() as backend:
        decoder = gl.onnx.Decoder(gl.onnx.load(path), max_length=32)
    prompt, traces = [464, 3139, 286, 4881, 318], []  # The capital of France is
    for _, ours, theirs in follow(decoder, PeerDecoder(session(str(path))), prompt):
        assert worst_error(ours, theirs) <= 1e-4
        assert ours.argmax() == theirs.argmax()
        traces.append(backend.stats().traces)
    assert traces[0] == traces[-1]
    path.unlink()
