"""Measures training, for the tables of docs/guides/training.md. That page describes the method."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gl
import resnet
import train_digits
from benchmarks import browser, timing
from benchmarks.machine import empty_run
from benchmarks.namespaces import for_glbackend, for_torch
from benchmarks.networks import NETWORKS, on_any_library
from benchmarks.publish import replace_figures
from benchmarks.tables import table
from tests.support import chromium

BATCH, SIDE, RATE, CHECKED_STEPS = 64, 28, 1e-3, 3
ADAM_TENSORS = 60

# Both start from the same weights, and go from typed arrays to the loss. TF.js has channels last.
_RACE = """async (address, given, images, labels, rate, checked, rounds) => {
    const model = await (await import(address + "/model.js")).load(sharedContext);
    const weights = given.map(([data, shape]) => tf.variable(tf.tensor(data, shape)));
    const optimizer = tf.train.adam(rate, 0.9, 0.999, 1e-8);
    const side = (images.length / labels.length) ** 0.5;
    const loss = () => {
        let x = tf.tensor(images, [labels.length, side, side, 1]);
        for (const at of [0, 2]) {
            const [filter, bias] = weights.slice(at);
            x = tf.fused.conv2d({ x, filter, bias, strides: 1, pad: "same", activation: "relu" });
            x = tf.maxPool(x, 2, 2, "valid");
        }
        const logits = x.reshape([labels.length, -1]).matMul(weights[4]).add(weights[5]);
        return tf.losses.softmaxCrossEntropy(tf.oneHot(tf.tensor1d(labels, "int32"), 10), logits);
    };
    const runners = [
        () => model.run(images, labels)[0].data[0],
        () => {
            const value = tf.tidy(() => optimizer.minimize(loss, true));
            try { return value.dataSync()[0]; } finally { value.dispose(); }
        },
    ];
    const losses = runners.map((run) => Array.from({ length: checked }, run));
    const times = runners.map(() => []);
    for (let round = 0; round < rounds; round++) {
        for (const [at, run] of runners.entries()) {
            await new Promise((settled) => setTimeout(settled, 100));
            const start = performance.now();
            run();
            times[at].push(performance.now() - start);
        }
    }
    model.dispose();
    return [losses, times];
}"""


def resnet_loss(xp: Any, weights: Any, images: Any, labels: Any) -> Any:
    logits = on_any_library(resnet, resnet.logits)(xp, weights, images, True)
    return xp.nn.cross_entropy(logits, labels)


def minilm_loss(xp: Any, weights: Any, tokens: Any, mask: Any) -> Any:
    """Have each sentence of the batch's first half pick its partner in the second."""
    vectors, half = NETWORKS[1].function(xp, weights, tokens, mask), len(tokens) // 2
    scores = 20 * vectors[:half] @ vectors[half:].mT
    return xp.nn.cross_entropy(scores, xp.asarray(np.arange(half)))


def network_cases(batch: int, side: int, length: int) -> dict[str, tuple[Any, ...]]:
    """List each network's loss, weights and inputs."""
    rng = np.random.default_rng(0)
    images = rng.standard_normal((batch, 3, side, side), np.float32)
    tokens = rng.integers(1000, 1100, (batch, length), np.int32)
    mask = np.arange(length) < rng.integers(length // 2, length + 1, (batch, 1))
    return {
        "ResNet-18": (resnet_loss, NETWORKS[0].weights(), images, rng.integers(1000, size=batch)),
        "MiniLM": (minilm_loss, NETWORKS[1].weights(), tokens, mask),
    }


def on_glbackend(backend: gl.Backend, loss: Any, weights: Any, *inputs: Any) -> tuple[Any, ...]:
    """Give the loss as a function of the trained weights and the inputs, and then those."""
    tensors, xp = {name: backend.asarray(x) for name, x in weights.items()}, for_glbackend(backend)
    running = {name: tensors.pop(name) for name in weights if "running" in name}
    bound = lambda trained, *inputs: loss(xp, trained | running, *inputs)  # noqa: E731
    return bound, tensors, *map(backend.asarray, inputs)


def _launches(backend: gl.Backend, function: Callable[..., Any], *arguments: Any) -> int:
    jitted = gl.jit(function)
    jitted(*arguments)
    before = backend.stats().launches
    jitted(*arguments)
    return backend.stats().launches - before


def launches() -> str:
    rows, backend = [], gl.Backend("gl", strict=True)
    for name, case in network_cases(batch=4, side=224, length=64).items():
        loss, *arguments = on_glbackend(backend, *case)
        alone, both = (_launches(backend, f, *arguments) for f in (loss, gl.value_and_grad(loss)))
        rows.append([name, alone, both, f"{both / alone:.2f}"])
    tensors = list(arguments[0].values())[-ADAM_TENSORS:]
    count = _launches(backend, gl.optim.Adam(tensors).step, [x + 1 for x in tensors])
    header = ["network", "launches of the loss", "with its gradients", "ratio"]
    adam = f"An Adam step over {ADAM_TENSORS} tensors takes {count} launches."
    return f"{backend.renderer}.\n\n{table(header, rows)}\n\n{adam}"


def _batch() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.random((BATCH, 1, SIDE, SIDE), np.float32), rng.integers(10, size=BATCH, dtype="i4")


def _cnn_loss(weights: Any, images: Any, labels: Any) -> Any:
    scores = train_digits.logits(weights, train_digits.features(weights, images))
    return train_digits.gl.nn.cross_entropy(scores, labels)


def cnn_step(backend: gl.Backend) -> Callable[..., gl.Tensor]:
    weights = {name: backend.asarray(x) for name, x in train_digits.first_weights(SIDE, 0).items()}
    optimizer = gl.optim.Adam(weights, RATE)

    def step(images: gl.Tensor, labels: gl.Tensor) -> gl.Tensor:
        value, gradients = gl.value_and_grad(_cnn_loss)(weights, images, labels)
        optimizer.step(gradients)
        return value

    return step


def _pytorch_step() -> Callable[[], float]:
    import torch

    first = train_digits.first_weights(SIDE, 0)
    weights = {name: torch.tensor(x, requires_grad=True) for name, x in first.items()}
    optimizer, (images, labels) = torch.optim.Adam(weights.values(), RATE), _batch()
    loss = partial(on_any_library(train_digits, _cnn_loss), for_torch(torch, "cpu"), weights)
    inputs = torch.tensor(images), torch.tensor(labels).long()

    def step() -> float:
        optimizer.zero_grad()
        value = loss(*inputs)
        value.backward()
        optimizer.step()
        return value.item()

    return step


def _require_agreement(losses: list[list[float]]) -> None:
    if not np.allclose(losses, losses[0], rtol=1e-3):
        sys.exit(f"the engines' first losses differ: {losses}")


def beside_pytorch(rounds: int) -> str:
    machine = empty_run(timing.keep_memory_warm())
    runners = {"PyTorch, eager, on the CPU": _pytorch_step()}
    for mode in ("auto", "gl"):
        backend = gl.Backend(mode)
        step = partial(gl.jit(cnn_step(backend)), *map(backend.asarray, _batch()))
        runners[f'glbackend, jitted, mode "{mode}"'] = lambda step=step: float(step())
    _require_agreement([[run() for _ in range(CHECKED_STEPS)] for run in runners.values()])
    times = timing.interleaved(runners, rounds)
    peer = next(iter(times.values()))
    rows = [[name, f"{1000 * time:.1f}", f"{time / peer:.2f}"] for name, time in times.items()]
    return f"{machine.machine}.\n\n{table(['engine', 'ms a step', 'of PyTorch time'], rows)}"


def beside_tfjs(rounds: int, library: Path) -> str:
    if chromium.CHROMIUM is None or not library.is_file():
        sys.exit(chromium.NOT_FOUND if library.is_file() else f"no {library}: run `npm ci`")
    weights = train_digits.first_weights(SIDE, 0)
    last = weights["last"].reshape(10, -1, SIDE // 4, SIDE // 4)
    weights["last"] = last.transpose(0, 2, 3, 1).reshape(10, -1).T
    turned = [x.transpose(2, 3, 1, 0) if x.ndim == 4 else x for x in weights.values()]
    given = [[x.ravel(), x.shape] for x in turned]
    with tempfile.TemporaryDirectory() as folder, chromium.open_page() as page:
        gl.save_webgl(folder, cnn_step(gl.Backend("cpu")), *_batch())
        machine = browser.start_tfjs(page, library, rounds)
        arguments = given, *_batch(), RATE, CHECKED_STEPS, rounds
        losses, times = page.call(_RACE, page.serve(folder), *arguments)
    _require_agreement(losses)
    ours, theirs = map(statistics.median, times)
    row = [f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.2f}"]
    return f"{machine}\n\n{table(['glbackend, ms a step', 'TF.js, ms', 'times as fast'], [row])}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("part", choices=["launches", "step", "browser"])
    parser.add_argument("--rounds", type=int, default=15, choices=range(1, 100), metavar="N")
    parser.add_argument("--tfjs", type=Path, default=browser.TFJS, help="its tf.min.js")
    parser.add_argument("--publish", action="store_true", help="rewrite the table in the page")
    arguments = parser.parse_args()
    if arguments.part == "launches":
        figures = launches()
    elif arguments.part == "step":
        figures = beside_pytorch(arguments.rounds)
    else:
        figures = beside_tfjs(arguments.rounds, arguments.tfjs)
    print(figures)
    if arguments.publish:
        replace_figures(browser.ROOT / "docs/guides/training.md", arguments.part, figures)


if __name__ == "__main__":
    main()
