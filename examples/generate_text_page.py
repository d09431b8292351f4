"""Writes a web page on which a chat model streams its answers, as generate_text.py does."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import glbackend as gl
from chat import Chat, add_options, sample
from outputs import page_folder, replacing

BLOCK = 16  # tokens of the prompt that one run takes
TITLE = b"<title>A chat model, by glbackend</title>"
_PLACEHOLDER = "\0question\0"


def vocabulary(chat: Chat) -> dict[str, object]:
    """Collect what the page needs to turn text into tokens and back. It knows GPT-2's method."""
    saved = json.loads(chat.tokenizer_file.read_text(encoding="utf-8"))
    model, splitter = saved["model"], saved["pre_tokenizer"] or {}
    *earlier, last = splitter.get("pretokenizers", [splitter])
    splits_digits = earlier == [{"type": "Digits", "individual_digits": True}]
    is_by_bytes = last.get("type") == "ByteLevel" and last.get("use_regex", True)
    has_extras = (
        saved["normalizer"]
        or last.get("add_prefix_space")
        or model.get("ignore_merges")
        or any(x[key] for x in saved["added_tokens"] for key in ("lstrip", "rstrip", "single_word"))
    )
    if model["type"] != "BPE" or not is_by_bytes or (earlier and not splits_digits) or has_extras:
        sys.exit(f"the page knows only byte-level BPE as GPT-2 has it, not {chat.tokenizer_file}")
    return {
        "tokens": model["vocab"],
        "merges": [x if isinstance(x, str) else " ".join(x) for x in model["merges"]],
        "added": {x["content"]: x["id"] for x in saved["added_tokens"]},
        "splitsDigits": splits_digits,
        "around": chat.prompt(_PLACEHOLDER).split(_PLACEHOLDER),
        "end": chat.end,
        "maxLength": chat.decoder.max_length,
    }


def save_page(index: Path, chat: Chat) -> None:
    def next_token(tokens: gl.Tensor, temperature: gl.Tensor, draw: gl.Tensor) -> gl.Tensor:
        """The decoder's cache is the model's state, and stays on the GPU."""
        return sample(chat.decoder(tokens), chat.top_k, temperature, draw)

    words = json.dumps(vocabulary(chat), separators=(",", ":"))
    block, one = (np.zeros((1, x), np.int32) for x in (min(BLOCK, chat.decoder.max_length), 1))
    gl.save_webgl(index.parent, next_token, block, 0.0, 0.0, more_shapes=[(one, 0.0, 0.0)])
    page = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    with replacing(index) as draft:
        draft.write_text(page.replace("$vocabulary", words.replace("<", "\\u003c")), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-o", "--output", type=Path, default="out/chat", help="a folder; default: %(default)s"
    )
    add_options(parser)
    arguments = parser.parse_args()
    with page_folder(arguments.output, TITLE) as index:
        try:
            save_page(index, Chat(arguments, gl.Backend("cpu")))
        except (ValueError, gl.FallbackError) as error:
            sys.exit(f"cannot save the model: {error}")


if __name__ == "__main__":
    main()
