"""A language model's token: its launches, host time and memory, and its time beside ONNX Runtime.

python -m benchmarks.decoding                               mode auto, beside ONNX Runtime
python -m benchmarks.drivers --python -m benchmarks.decoding --mode gl     on AMD's driver
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gl
import glbackend.onnx
from benchmarks import bare
from benchmarks.drivers.host_time import bare_draws, least_seconds
from benchmarks.imported import session
from benchmarks.tables import rounded, table
from benchmarks.timing import interleaved

_PROMPT = 30  # tokens
_TOKEN = np.int64([[504]])


class PeerDecoder:
    """Feeds ONNX Runtime's session its growing cache, in the usual way."""

    def __init__(self, peer: Any, head_size: int = 64) -> None:
        self.session, self.head_size, self.length = peer, head_size, 0

    def __call__(self, ids: Any) -> np.ndarray:
        ids, ports = np.int64(ids), {x.name: x.shape for x in self.session.get_inputs()}
        if not self.length:
            self.past = {
                name: np.zeros(
                    (len(ids), x[1], 0, x[3] if type(x[3]) is int else self.head_size), np.float32
                )
                for name, x in ports.items()
                if name.startswith("past")
            }
        places = self.length + np.arange(ids.shape[1])
        self.length += ids.shape[1]
        feeds = self.past | {"input_ids": ids, "position_ids": places + 0 * ids}
        feeds["attention_mask"] = np.ones((len(ids), self.length), np.int64)
        names = [name.replace("past_key_values", "present") for name in self.past]
        logits, *presents = self.session.run(["logits", *names], {x: feeds[x] for x in ports})
        self.past = dict(zip(self.past, presents, strict=True))
        return logits[:, -1]

    def reset(self) -> None:
        self.length = 0


def _token(decoder: Any) -> np.ndarray:
    return np.asarray(decoder(_TOKEN))


def _restart(decoder: Any) -> None:
    decoder.reset()
    for ids in (np.full((1, _PROMPT), 504), _TOKEN, _TOKEN, _TOKEN):
        np.asarray(decoder(ids))


def _on_shaders(decoder: Any, path: Path) -> list[list[object]]:
    backend = decoder.model.device
    before = backend.stats()
    for _ in range(count := decoder.max_length - _PROMPT - 3):
        _token(decoder)
    after = backend.stats()
    rows: list[list[object]] = [
        [
            f"{name} in {count} tokens, up to max_length",
            getattr(after, name) - getattr(before, name),
        ]
        for name in ("traces", "compiles")
    ]
    launches = (after.launches - before.launches) / count
    _restart(decoder)
    draw_all, draws = bare_draws(bare.open_context())
    drawing, taken = least_seconds(draw_all, partial(_token, decoder))
    files = sum(x.stat().st_size for x in path.parent.glob(f"{path.name}*"))
    cache = sum(x.nbytes for x in decoder._states[1].caches._rows.values())
    return [
        *rows,
        ["launches a token", rounded(launches, 3)],
        ["downloads a token", rounded((after.downloads - before.downloads) / count, 3)],
        ["host time a token, ms", rounded(1e3 * taken, 2)],
        ["bare draws a launch", rounded(taken / launches / (drawing / draws), 2)],
        ["the cache, MB", rounded(cache / 1e6, 3)],
        ["other live textures, times the file", rounded((after.bytes_live - cache) / files, 3)],
        ["pooled textures, with the cache's next copy, MB", rounded(after.bytes_pooled / 1e6, 3)],
    ]


def _beside_the_peer(decoder: Any, path: Path) -> list[list[object]]:
    _restart(peer := PeerDecoder(session(str(path))))
    seconds = interleaved({"ours": partial(_token, decoder), "peer": partial(_token, peer)}, 5)
    return [
        ["a token, ms", rounded(1e3 * seconds["ours"], 3)],
        ["ONNX Runtime's, ms", rounded(1e3 * seconds["peer"], 3)],
        ["times as long", rounded(seconds["ours"] / seconds["peer"], 2)],
    ]


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from chat import REPOSITORY, built

    parser = argparse.ArgumentParser("python -m benchmarks.decoding", description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help=f"default: {REPOSITORY} in 4 bits")
    parser.add_argument("--mode", choices=["auto", "cpu", "gl"], default="auto")
    parser.add_argument("--max-length", type=int, default=512)
    arguments = parser.parse_args()
    path, backend = arguments.model or built(REPOSITORY) / "model.onnx", gl.Backend(arguments.mode)
    decoder = gl.onnx.Decoder(gl.onnx.load(path, device=backend), arguments.max_length)
    _restart(decoder)
    measure = _on_shaders if arguments.mode == "gl" else _beside_the_peer
    print(table([backend.renderer or "NumPy", ""], measure(decoder, path)))


if __name__ == "__main__":
    main()
