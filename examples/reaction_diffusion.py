"""Grows a Gray-Scott pattern with a jitted step, and writes it as an animation."""

import argparse
import inspect
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

import glbackend as gl
from outputs import check_output, replacing

# The rates at which the first chemical is fed in, and the second is removed.
PATTERNS = {
    "coral": (0.0545, 0.062),
    "maze": (0.029, 0.057),
    "cells": (0.0367, 0.0649),
    "holes": (0.039, 0.058),
    "chaos": (0.026, 0.051),
}
# From open water to the brightest ridge.
COLOURS = [
    (3, 8, 28),
    (9, 38, 76),
    (16, 104, 126),
    (226, 104, 88),
    (255, 184, 122),
    (255, 248, 226),
]
FORMATS = (".gif", ".webp", ".png")
PICTURE_SIDE = 512  # a smaller grid is enlarged to this
FRAME_MILLISECONDS, LAST_FRAME_MILLISECONDS = 60, 1500
TIMED_STEPS = 200


class GrayScott:
    """Two chemicals on a torus. The same lines serve tensors and NumPy arrays."""

    def __init__(self, u: Any, v: Any, feed: Any, kill: Any) -> None:
        self.u, self.v = u, v
        self.feed, self.kill = feed, kill
        self.time, self.dt = 0.0, 1.0

    @gl.jit
    def step(self) -> None:
        u, v = self.u, self.v
        reaction = u * v * v
        self.u = u + self.dt * (0.16 * laplacian(u) - reaction + self.feed * (1 - u))
        self.v = v + self.dt * (0.08 * laplacian(v) + reaction - (self.feed + self.kill) * v)
        self.time += self.dt


def laplacian(a: Any) -> Any:
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


@gl.jit
def shade(v: gl.Tensor) -> gl.Tensor:
    """Each cell's place in the palette: `v` as a relief, lit from the top left."""
    slope = gl.roll(v, (-1, -1), axis=(0, 1)) - gl.roll(v, (1, 1), axis=(0, 1))
    return gl.convert(24 + 510 * v + 1100 * v * slope + 110 * slope, gl.uint8)


def seeded(size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The first chemical everywhere, with a few uneven drops of the second."""
    rng = np.random.default_rng(seed)
    drops = np.zeros((size, size), bool)
    for row, column in rng.integers(size, size=(max(1, size**2 // 6000), 2)):
        drops[np.ix_(np.arange(row, row + 9) % size, np.arange(column, column + 9) % size)] = True
    v = drops * rng.uniform(0.1, 0.5, drops.shape).astype(np.float32)
    return 1 - 2 * v, v


def palette() -> np.ndarray:
    """The colour of each of 256 levels."""
    stops = np.linspace(0, 255, len(COLOURS))
    channels = [np.interp(np.arange(256), stops, channel) for channel in np.transpose(COLOURS)]
    return np.stack(channels, axis=1).round().astype(np.uint8)


def picture(levels: np.ndarray) -> Image.Image:
    side = max(PICTURE_SIDE, len(levels))
    image = Image.fromarray(levels).resize((side, side), Image.Resampling.BICUBIC)
    image.putpalette(palette().tobytes())
    return image


def save_animation(frames: list[Image.Image], path: Path) -> None:
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_FRAME_MILLISECONDS]
    try:
        with replacing(path) as draft:
            first, *rest = frames
            first.save(draft, save_all=True, append_images=rest, duration=durations, loop=0)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"cannot write {path}: {getattr(error, 'strerror', None) or error}")


def timed(step: Callable[[GrayScott], None], pattern: GrayScott, steps: int) -> tuple[float, Any]:
    """Give the steps a second, and the second chemical after `steps` of them."""
    start = time.perf_counter()
    for _ in range(steps):
        step(pattern)
    result = np.asarray(pattern.v)  # which waits for the last step
    return steps / (time.perf_counter() - start), result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, default="reaction_diffusion.gif", help=", ".join(FORMATS))
    add("--pattern", choices=PATTERNS, default="coral", help="what grows")
    add("--size", type=int, default=256, help="cells along each side")
    add("--steps", type=int, default=8000, help="in all")
    add("--frames", type=int, default=60, help="at most one a step")
    add("--seed", type=int, default=0, help="places the first drops")
    add("--mode", choices=("auto", "gl", "cpu"), default="auto", help="where the steps run")
    arguments = parser.parse_args()
    for name, least in {"size": 16, "steps": 1, "frames": 1, "seed": 0}.items():
        if getattr(arguments, name) < least:
            parser.error(f"--{name} must be at least {least}")
    check_output(parser, arguments.output, FORMATS)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        backend = gl.Backend(arguments.mode)
    except gl.ContextError as error:
        sys.exit(str(error))
    rates, steps = PATTERNS[arguments.pattern], arguments.steps
    count = min(arguments.frames, steps)
    shown = {steps * frame // count for frame in range(1, count + 1)}

    u, v = map(backend.asarray, seeded(arguments.size, arguments.seed))
    pattern, frames = GrayScott(u, v, *rates), []
    for number in tqdm(range(1, steps + 1), "growing", unit="step", leave=False, disable=None):
        pattern.step()
        if number in shown:
            frames.append(picture(shade(pattern.v).numpy()))
    save_animation(frames, arguments.output)
    print(f"wrote {arguments.output} ({count} frames, up to time {pattern.time:g})")

    # Both go on from the last frame, with no drawing between the steps.
    on_numpy = GrayScott(pattern.u.numpy(), pattern.v.numpy(), *rates)
    ours, result = timed(GrayScott.step, pattern, min(steps, TIMED_STEPS))
    theirs, expected = timed(inspect.unwrap(GrayScott.step), on_numpy, min(steps, TIMED_STEPS))
    print(f"renderer: {backend.renderer if backend.stats().launches else 'none, NumPy kernels'}")
    print(f"largest difference from NumPy: {np.abs(result - expected).max():.2g}")
    print(f"glbackend: {ours:,.0f} steps a second")
    print(f"NumPy: {theirs:,.0f} steps a second")


if __name__ == "__main__":
    main()
