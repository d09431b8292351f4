"""generate_text.py and its page, on a tiny model and tokenizer."""

import json
import re

import numpy as np
import onnx
import pytest

import glbackend as gl
from chat import sample
from pretrained import read_tokenizer
from tests.examples.test_browser_example import IN_A_FRAME
from tests.onnx.language_models import all_logits, grouped_model
from tests.support.processes import run_python

TEXTS = [
    "Why's the sky blue? It isn't, at 22:45.",
    "  naïve café \n\n 日本語 😀\tconstructor __proto__ </script> $& ",
    "<|user|>the the theme<|end|> \x85\ufeff x",
]
TEMPLATE = "<|user|>{{ messages[0]['content'] }}{{ eos_token }}{{ 'A:' if add_generation_prompt }}"
QUESTION, VOCABULARY, MAX_LENGTH = "Why's the sky blue? It isn't, at 22:45. 😀", 270, 52

ASK = """
    await message(/^Ready/);
    const ask = (value) => {
        find("#question").value = value;
        find("button").click();
        return message(/^(Done|Cut off|Cannot)/).catch(String);
    };
    find("#temperature").value = 0;
    const refusal = await ask("x ".repeat(99)), answers = [];
    for (const again of [0, 1]) {
        await new Promise((later) => setTimeout(later));
        answers.push([await ask(given[0]), find("#answer").textContent]);
    }
    return [refusal, answers, given[1].map(frame.contentWindow.tokenize)];
"""


def tokenizer_json():
    """Describe a byte-level BPE. In its alphabet, Ġ is a space and Ċ ends a line."""
    letters = [*range(33, 127), *range(161, 173), *range(174, 324)]
    merges = ["h e", "t h", "t he", "Ġ t", "Ġt he", "Ġ Ġ", "Ċ Ċ", "' s", "2 2", "s k", "Ã ©", "_ _"]
    marks = ["<|end|>", "<|user|>"]
    tokens = [*marks, *map(chr, letters), *(pair.replace(" ", "") for pair in merges)]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    splitters = [{"type": "Digits", "individual_digits": True}, by_bytes]
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": at, "content": x, "special": True, **flags} for at, x in enumerate(marks)
        ],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
        "decoder": by_bytes,
        "model": {"type": "BPE", "vocab": {x: at for at, x in enumerate(tokens)}, "merges": merges},
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat model")
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer_json()))
    settings = {"eos_token": "<|end|>", "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    onnx.save(grouped_model(VOCABULARY), folder / "model.onnx")
    return folder


@pytest.fixture(scope="module")
def tokenizer(folder):
    return read_tokenizer(folder / "tokenizer.json")


@pytest.fixture(scope="module")
def greedy(tokenizer):
    """Give the likeliest answer and its length, from runs on the whole text with no cache."""
    ids = tokenizer.encode(f"<|user|>{QUESTION}<|end|>A:").ids
    start, proto = len(ids), grouped_model(VOCABULARY)
    assert 16 < start < MAX_LENGTH - 4
    while len(ids) <= MAX_LENGTH and (token := all_logits(proto, np.int64([ids]))[0, -1].argmax()):
        ids.append(int(token))
    return tokenizer.decode(ids[start:]), len(ids) - start


def generate(folder, *options):
    script = "examples/generate_text.py"
    return run_python(script, "--model", folder, f"--max-length={MAX_LENGTH}", *options)


@pytest.mark.slow
def test_it_streams_the_likeliest_answer_from_shaders(packed_backend, folder, greedy):
    result, (text, count) = generate(folder, QUESTION, "--temperature=0"), greedy
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(re.sub(r"\r\n?", "\n", f"{text}\n\n{count} tokens: the first"))
    assert re.search(r"\d tokens a second\n.*, 0 CPU kernels\n$", result.stdout)


@pytest.mark.slow
def test_a_seed_repeats_an_answer(folder):
    options = [folder, "Why?", "--mode=cpu", "--temperature=5"]
    answers = [generate(*options, f"--seed={x}").stdout.rpartition(" tokens: ")[0] for x in "112"]
    assert "" != answers[0] == answers[1] != answers[2]


def test_tokens_are_drawn_as_often_as_their_share_of_the_likeliest():
    logits = gl.Backend("cpu").asarray(2 * np.log([[1, 0.5, 6, 3]], dtype=np.float32))
    draws = logits.device.asarray((np.arange(100, dtype=np.float32)[:, None] + 0.5) / 100)
    tokens = sample(gl.broadcast_to(logits, (100, 4)), 3, logits.device.asarray(2.0), draws)
    assert np.bincount(tokens.numpy().ravel()).tolist() == [10, 0, 60, 30]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("x " * 99, "more than max_length"),
        ("--onnx=other.onnx", "holds the other.onnx"),
        ("--onnx=tokenizer.json", "cannot run"),
    ],
)
def test_a_fault_is_one_line(folder, option, message):
    result = generate(folder, option, "--mode=cpu")
    assert result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1


def test_the_page_gives_the_same_tokens_and_answer(page, folder, tokenizer, greedy, tmp_path):
    options = ["--model", folder, f"--max-length={MAX_LENGTH}", "-o", tmp_path]
    result = run_python("examples/generate_text_page.py", *options)
    assert result.returncode == 0, result.stderr
    address = f"{page.serve(tmp_path)}/index.html"
    refusal, answers, tokens = page.call(IN_A_FRAME, address, ASK, [QUESTION, TEXTS])
    assert f"the limit is {MAX_LENGTH}" in refusal
    assert tokens == [tokenizer.encode(text).ids for text in TEXTS]
    for message, text in answers:
        assert text == greedy[0] and re.search(rf": {greedy[1]} tokens, .* a second", message)
