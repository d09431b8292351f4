"""Published ONNX models beside ONNX Runtime, from NumPy arrays to NumPy arrays."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import glbackend as gl
from benchmarks.namespaces import for_glbackend
from benchmarks.networks import NETWORKS, TOKENS
from benchmarks.tables import rounded, table
from benchmarks.timing import interleaved
from glbackend.core.driver_profile import usable_cores

MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
QUANTIZED_MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")

MODES = ("gl", "auto", "cpu")
_PEER = "onnxruntime"
_BY_HAND = "minilm, by hand"


class Imported(NamedTuple):
    model: str
    seconds: dict[str, float]  # by engine
    launches: int  # in mode "gl"
    error: float | None  # the worst of any mode, as a share of ONNX Runtime's largest value


def sentence() -> dict[str, np.ndarray]:
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, TOKENS))
    return {"input_ids": tokens, "attention_mask": 0 * tokens + 1, "token_type_ids": 0 * tokens}


def phonemes() -> dict[str, np.ndarray]:
    """The sounds of "Hello world.", with both noise scales at zero."""
    sounds = [20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10]
    start, pause, end = 1, 0, 2
    numbers = [start, pause, *(n for sound in sounds for n in (sound, pause)), end]
    lengths, scales = np.array([len(numbers)]), np.float32([0, 1, 0])
    return {"input": np.array([numbers]), "input_lengths": lengths, "scales": scales}


def session(model: str | bytes, optimizes: bool = True, threads: int | None = None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads or usable_cores()
    # Its idle threads would otherwise spin through the next engine's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _by_hand(backend: gl.Backend) -> Callable[[], list[np.ndarray]]:
    (network,) = [network for network in NETWORKS if network.name == "minilm"]
    run, arrays = network.bound_to(for_glbackend(backend, jit=True)), network.inputs(TOKENS)
    return lambda: [run(*map(backend.asarray, arrays)).numpy()]


def measure_imported(rounds: int) -> list[Imported]:
    """No rows, and a line that says why, if the packages or the models cannot be had."""
    try:
        from huggingface_hub import hf_hub_download

        from benchmarks.converted import converted, float16
        from glbackend.onnx import load

        paths: list[Any] = [
            hf_hub_download(*source) for source in (MINILM, QUANTIZED_MINILM, PIPER)
        ]
        with TemporaryDirectory() as folder:
            paths.insert(1, Path(converted(paths[0], Path(folder), float16)).read_bytes())
        sessions = [session(path) for path in paths]
    except Exception as error:  # the hub's HTTP client has errors of its own
        print(f"THE ONNX MODELS WERE NOT MEASURED: {error}", file=sys.stderr)
        return []
    backends = {mode: gl.Backend(mode, strict=True) for mode in MODES}
    runs = {(_BY_HAND, mode): _by_hand(backend) for mode, backend in backends.items()}
    models = dict.fromkeys(("minilm", "minilm, float16", "minilm, 8 bits"), sentence())
    models["piper"] = phonemes()
    for (name, feeds), path, peer in zip(models.items(), paths, sessions, strict=True):
        runs[name, _PEER] = partial(peer.run, None, feeds)
        for mode, backend in backends.items():
            runs[name, mode] = partial(load(path, device=backend).run, None, feeds)
    results, launches = {}, {}
    for (name, engine), run in runs.items():
        for _ in range(3):  # mode "auto" moves the weights once they have repaid it
            before = backends["gl"].stats().launches
            (results[name, engine],) = run()
        launches[name, engine] = backends["gl"].stats().launches - before
    seconds, rows = interleaved(runs, rounds), []
    for name in (_BY_HAND, *models):
        error = None
        if (expected := results.get((name, _PEER))) is not None:
            gaps = [np.abs(results[name, mode] - expected).max() for mode in MODES]
            error = float(np.max(gaps) / np.abs(expected).max())
        own = {engine: taken for (model, engine), taken in seconds.items() if model == name}
        rows.append(Imported(name, own, launches[name, "gl"], error))
    return rows


def imported_table(rows: Sequence[Imported]) -> str:
    engines = (_PEER, *MODES)
    lines = [
        [
            row.model,
            *(rounded(1000 * row.seconds[x], 3) if x in row.seconds else "" for x in engines),
            str(row.launches),
            "" if row.error is None else f"{row.error:.0e}",
        ]
        for row in rows
    ]
    return table(["model", *(f"{x}, ms" for x in engines), "launches", "difference"], lines)


if __name__ == "__main__":
    measured = measure_imported(rounds=9)
    print(imported_table(measured))
    in_auto = {row.model: row.seconds["auto"] for row in measured}
    for model in ("minilm, float16", "minilm, 8 bits"):
        print(
            f"{model}: {in_auto[model] / in_auto['minilm']:.2f} times float32's time in mode auto"
        )
