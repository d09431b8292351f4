"""Streams a chat model's answer. The model, its cache and the sampling all stay on the device."""

import argparse
import sys
from collections.abc import Iterator
from time import perf_counter

import glbackend as gl
from chat import Chat, add_options, sample
from pretrained import open_backend, summary

QUESTION = "Why is the sky blue? Answer in two sentences."


def generate(chat: Chat, prompt: list[int], temperature: float, seed: int | None) -> Iterator[int]:
    """Yield the answer's tokens. Each is the only thing that is read back."""
    decoder = chat.decoder
    generator = gl.random.default_rng(seed, device=decoder.model.device)
    heat = decoder.model.device.asarray(temperature)
    pick = gl.jit(lambda logits: sample(logits, chat.top_k, heat, generator.random((1, 1))))
    tokens = [prompt]
    for _ in range(max(decoder.max_length - len(prompt), 0) + 1):
        tokens = pick(decoder(tokens))
        if (token := tokens.item()) == chat.end:
            return
        yield token
    print("\n(cut off at --max-length)", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default=QUESTION, metavar="QUESTION")
    add_options(parser)
    parser.add_argument(
        "--temperature", type=float, default=0.6, help="0 picks the likeliest; default: 0.6"
    )
    parser.add_argument("--seed", type=int, help="repeats an answer")
    parser.add_argument(
        "--mode", choices=["gl", "auto", "cpu"], default="gl", help="default: gl, all on shaders"
    )
    arguments = parser.parse_args()
    if not 0 <= arguments.temperature <= 100 or (arguments.seed or 0) < 0:
        parser.error("--temperature must be from 0 to 100, and --seed not negative")
    if not arguments.question.strip() or any("\ud800" <= x <= "\udfff" for x in arguments.question):
        sys.exit("the question is blank, or not valid text in this terminal's encoding")

    backend = open_backend() if arguments.mode == "gl" else gl.Backend(arguments.mode)
    chat = Chat(arguments, backend)
    prompt = chat.tokens(chat.prompt(arguments.question))
    sys.stdout.reconfigure(errors="backslashreplace")
    answer, shown, times = [], 0, [perf_counter()]
    try:
        for token in generate(chat, prompt, arguments.temperature, arguments.seed):
            times.append(perf_counter())
            answer.append(token)
            # A character's bytes may be spread over several tokens, so an unfinished one waits.
            text = chat.tokenizer.decode(answer).rstrip("\ufffd")
            print(text[shown:], end="", flush=True)
            shown = len(text)
    except (ValueError, TypeError, IndexError) as error:
        sys.exit(f"cannot answer: {error}")
    except KeyboardInterrupt:
        pass
    print(chat.tokenizer.decode(answer)[shown:], end="\n\n")
    if len(answer) > 2:  # the first two include the prompt, and tracing
        rate = (len(answer) - 2) / (times[-1] - times[2])
        print(f"{len(answer)} tokens: the first in {times[1] - times[0]:.1f} s, ", end="")
        print(f"and then {rate:.1f} tokens a second")
    print(summary(backend))


if __name__ == "__main__":
    main()
