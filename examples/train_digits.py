"""Trains a small convolutional network on scikit-learn's handwritten digits, and plots the run."""

import argparse
import sys
import time
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.datasets import load_digits
from tqdm import tqdm

import glbackend as gl
from outputs import check_output, replacing

BATCH, HELD_OUT, RATE, DROPOUT = 64, 453, 0.01, 0.2  # which leaves 21 batches
SHOWN = (3, 10)  # rows and columns of held-out digits
FORMATS = (".png", ".svg", ".pdf")

Weights = dict[str, gl.Tensor]


class Run(NamedTuple):
    losses: list[float]  # each epoch's mean
    accuracies: list[float]  # on the held-out images, after each epoch
    images: np.ndarray  # those images
    labels: np.ndarray
    guesses: np.ndarray


def first_weights(side: int, seed: int) -> dict[str, np.ndarray]:
    """Draw the weights for images of `side` pixels, scaled as He and others do."""
    rng, weights = np.random.default_rng(seed), {}
    shapes = {"first": (16, 1, 3, 3), "second": (32, 16, 3, 3), "last": (10, 32 * (side // 4) ** 2)}
    for name, shape in shapes.items():
        weights[name] = rng.standard_normal(shape, np.float32) * (2 / prod(shape[1:])) ** 0.5
        weights[f"{name}_bias"] = np.zeros(shape[0], np.float32)
    return weights


def features(weights: Weights, images: gl.Tensor) -> gl.Tensor:
    x = images
    for name in ("first", "second"):
        x = gl.nn.conv2d(x, weights[name], weights[f"{name}_bias"], padding=1)
        x = gl.nn.max_pool2d(gl.relu(x), 2)
    return x.reshape(len(x), -1)


def logits(weights: Weights, x: gl.Tensor) -> gl.Tensor:
    return gl.nn.linear(x, weights["last"], weights["last_bias"])


def train(epochs: int, seed: int) -> Run:
    """Train on the default backend. The data goes there once, and is shuffled there."""
    digits = load_digits()
    order = np.random.default_rng(seed).permutation(len(digits.target))
    images, labels = np.float32(digits.images[order, None] / 16), np.int32(digits.target[order])
    held_images, held_labels = images[:HELD_OUT], labels[:HELD_OUT]
    held, images, labels = map(gl.asarray, (held_images, images[HELD_OUT:], labels[HELD_OUT:]))
    weights = {name: gl.asarray(x) for name, x in first_weights(8, seed).items()}
    optimizer, rng = gl.optim.AdamW(weights), gl.random.default_rng(seed)

    def loss(weights: Weights, chosen: gl.Tensor) -> gl.Tensor:
        x = gl.nn.dropout(features(weights, images[chosen]), DROPOUT, generator=rng)
        return gl.nn.cross_entropy(logits(weights, x), labels[chosen])

    @gl.jit
    def step(chosen: gl.Tensor) -> gl.Tensor:
        value, gradients = gl.value_and_grad(loss)(weights, chosen)
        optimizer.step(gradients)
        return value

    guess = gl.jit(lambda: logits(weights, features(weights, held)).argmax(axis=1))
    losses, accuracies = [], []
    for epoch in (progress := tqdm(range(epochs), "training", unit="epoch", disable=None)):
        optimizer.lr = RATE * (1 - epoch / epochs)
        batches = rng.permutation(len(images)).reshape(-1, BATCH)
        losses.append(float(gl.stack([step(chosen) for chosen in batches]).mean()))
        guesses = guess().numpy()
        accuracies.append(float(np.mean(guesses == held_labels)))
        progress.set_postfix(loss=f"{losses[-1]:.3f}", held_out=f"{accuracies[-1]:.1%}")
    return Run(losses, accuracies, held_images[:, 0], held_labels, guesses)


def plot(run: Run) -> Figure:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    top, bottom = figure.subfigures(2)
    curves, epochs = top.subplots(1, 2), range(1, len(run.losses) + 1)
    curves[0].plot(epochs, run.losses, ".-")
    curves[0].set(title="training loss", ylim=(0, None))
    curves[1].plot(epochs, run.accuracies, ".-", color="C2")
    curves[1].set(title=f"held-out accuracy: {run.accuracies[-1]:.1%}", ylim=(None, 1))
    curves[1].yaxis.set_major_formatter(PercentFormatter(1))
    for axes in curves:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("epoch")
        axes.grid(alpha=0.3)
    bottom.suptitle("held-out digits and the network's guesses, mistakes first")
    mistakes_first = np.argsort(run.guesses == run.labels, stable=True)
    for axes, at in zip(bottom.subplots(*SHOWN).flat, mistakes_first, strict=False):
        guess, label = run.guesses[at], run.labels[at]
        axes.imshow(run.images[at], cmap="Greys" if guess == label else "Reds")
        axes.set_title(str(guess) if guess == label else f"{guess}, not {label}", size=10)
        axes.set(xticks=[], yticks=[])
    return figure


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, default="digits.png", help=", ".join(FORMATS))
    add("--epochs", type=int, default=15, help="passes over the training images")
    add("--seed", type=int, default=0, help="of the split, the weights and the order")
    add("--mode", choices=("gl", "auto", "cpu"), default="gl", help="gl is shaders alone")
    arguments = parser.parse_args()
    for name, least in {"epochs": 1, "seed": 0}.items():
        if getattr(arguments, name) < least:
            parser.error(f"--{name} must be at least {least}")
    check_output(parser, arguments.output, FORMATS)
    return arguments


def main() -> None:
    arguments, start = parse_arguments(), time.perf_counter()
    try:
        with gl.Backend(arguments.mode, strict=arguments.mode == "gl") as backend:
            run = train(arguments.epochs, arguments.seed)
    except gl.ContextError as error:
        sys.exit(str(error))
    right = np.sum(run.guesses == run.labels)
    print(f"held-out accuracy: {run.accuracies[-1]:.1%} ({right} of {HELD_OUT} images)")
    print(f"renderer: {backend.renderer if backend.stats().launches else 'none, NumPy kernels'}")
    print(f"time, with tracing and compiling: {time.perf_counter() - start:.1f} s")
    try:
        with replacing(arguments.output) as draft:
            plot(run).savefig(draft, dpi=120)
    except OSError as error:
        sys.exit(f"cannot write {arguments.output}: {error.strerror or error}")
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
