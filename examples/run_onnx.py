"""Runs a published ONNX model as shaders: a sentence encoder, which ranks sentences by meaning.

`python -m glbackend.onnx MODEL` shows what any other model takes and gives.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

import glbackend as gl
import glbackend.onnx
from pretrained import model_file, open_backend, read_tokenizer, summary

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # where its authors cut a sentence off
QUERY = "How do I make my program run faster?"
SENTENCES = [
    "The cat slept on the warm windowsill all afternoon.",
    "Profile the code first, then optimise its slowest loop.",
    "She ran the marathon in under four hours.",
    "A graphics card can speed up heavy computation.",
    "Simmer the sauce for twenty minutes.",
]
BATCH = 8


Tokenize = Callable[[str], list[int]]


def load_tokenizer(path: Path) -> Tokenize:
    """A function from a text to all of its tokens, with no padding."""
    tokenizer = read_tokenizer(path)
    return lambda text: tokenizer.encode(text).ids


def padded_tokens(tokenize: Tokenize, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The texts' tokens as the rows of a matrix, and a mask that is 0 over the padding."""
    rows = [tokenize(text) for text in texts]
    tokens = np.zeros((len(rows), min(max(map(len, rows)), MAX_TOKENS)), np.int64)
    mask = np.zeros_like(tokens)
    for number, row in enumerate(rows):
        if len(row) > MAX_TOKENS:
            cut = f"only the first {MAX_TOKENS} tokens count of: {texts[number][:40]}..."
            tqdm.write(cut, sys.stderr)
            del row[MAX_TOKENS - 1 : -1]  # the last token marks the end
        tokens[number, : len(row)], mask[number, : len(row)] = row, 1
    return tokens, mask


def read_lines(path: str) -> list[str]:
    try:
        return Path(path).read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}")
    except UnicodeError:
        sys.exit(f"cannot read {path}: it is not UTF-8 text")


def embed(path: Path, backend: gl.Backend, tokenize: Tokenize, texts: list[str]) -> gl.Tensor:
    """A unit vector for each text: the mean of its tokens' vectors."""
    model = glbackend.onnx.load(path, device=backend)
    wanted, batches = {port.name for port in model.inputs}, []
    for start in tqdm(range(0, len(texts), BATCH), "embedding", leave=False, disable=None):
        tokens, mask = map(backend.asarray, padded_tokens(tokenize, texts[start : start + BATCH]))
        inputs = {"input_ids": tokens, "attention_mask": mask}
        if "token_type_ids" in wanted:
            inputs["token_type_ids"] = gl.zeros_like(tokens)
        vectors = model(**inputs)[model.outputs[0].name]
        if vectors.shape[:-1] != tokens.shape:
            raise ValueError(f"its first output, {vectors.shape}, is not a vector for each token")
        total = gl.sum(gl.where(mask[:, :, None] == 1, vectors, 0), axis=1)
        batches.append(total / gl.linalg.vector_norm(total, axis=-1, keepdims=True))
    return gl.concat(batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY, metavar="QUERY")
    parser.add_argument("sentences", nargs="*", metavar="SENTENCE", help="default: five samples")
    parser.add_argument("--file", metavar="FILE", help="more sentences, one a line, in UTF-8")
    parser.add_argument(
        "--model",
        default=REPOSITORY,
        metavar="SOURCE",
        help=f"a folder or a Hugging Face repository, with tokenizer.json; default: {REPOSITORY}",
    )
    parser.add_argument(
        "--onnx",
        default="onnx/model.onnx",
        metavar="NAME",
        help="the model's file in there, such as onnx/model_quantized.onnx; default: %(default)s",
    )
    arguments = parser.parse_args()
    sentences = arguments.sentences + (read_lines(arguments.file) if arguments.file else [])
    if not arguments.sentences and not arguments.file:
        sentences = SENTENCES
    sentences = [sentence.strip() for sentence in sentences if sentence.strip()]
    if not arguments.query.strip() or not sentences:
        sys.exit("nothing to rank: the query is blank, or all the sentences are")
    texts = [arguments.query, *sentences]
    if any("\ud800" <= character <= "\udfff" for text in texts for character in text):
        sys.exit("an argument is not valid text in this terminal's encoding")

    backend = open_backend()
    folder = arguments.model if Path(arguments.model).expanduser().exists() else None
    repository = "a sentence encoder" if folder else arguments.model
    tokenize = load_tokenizer(model_file(repository, "tokenizer.json", folder))
    path = model_file(repository, arguments.onnx, folder)
    try:
        vectors = embed(path, backend, tokenize, texts)
        similarities = (vectors[1:] @ vectors[0]).numpy()
    except (OSError, ValueError, TypeError, IndexError) as error:
        sys.exit(f"cannot run {path}: {error}")

    sys.stdout.reconfigure(errors="backslashreplace")
    print(arguments.query)
    for number in np.argsort(-similarities, kind="stable"):
        print(f"{similarities[number]:7.3f}  {sentences[number]}")
    print(summary(backend))


if __name__ == "__main__":
    main()
