"""Recovers a hidden medium from the waves that cross it, by differentiating their simulation."""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

import glbackend as gl
from outputs import replacing

SPEED, CONTRAST = 0.5, 0.06  # in cells a step: the background's, and the most that shapes differ
MARGIN = 10  # cells that absorb the waves; the sensors line their inner edge
PERIOD = 18  # steps, of the pulse
SHOTS = 8
INNER = np.s_[1:-1, 1:-1]


class Survey:
    """Pulses from points around a square, and sensors along its four sides."""

    def __init__(self, size: int) -> None:
        y, x = np.mgrid[:size, :size] - (size - 1) / 2
        radius = size / 2 - MARGIN
        depth = np.maximum(np.maximum(abs(x), abs(y)) - radius, 0) / MARGIN
        angles = np.linspace(0, 2 * np.pi, SHOTS, endpoint=False)[:, None, None]
        reach = (radius - 1) / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))
        spots = np.exp(-((x - reach * np.cos(angles)) ** 2 + (y - reach * np.sin(angles)) ** 2) / 2)
        phase = np.pi * (np.arange(round(3.4 * radius / SPEED)) / PERIOD - 1.2)
        self.damping, self.sources, self.pulse = (
            gl.asarray(values, gl.float32)
            for values in (1 - 0.2 * depth**2, spots, (1 - 2 * phase**2) * np.exp(-(phase**2)))
        )

    def shot(self, speed: gl.Tensor, source: gl.Tensor) -> gl.Tensor:
        """Simulate one pulse, and give what each sensor reads at each step."""
        stiffness, kept = gl.nn.pad(speed, [MARGIN] * 4, value=SPEED) ** 2, self.damping

        def step(fields: tuple[gl.Tensor, gl.Tensor], push: gl.Tensor) -> tuple[tuple, gl.Tensor]:
            u, before = fields
            pull = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[INNER]
            following = 2 * u - kept * before + push * source
            following[INNER] += stiffness[INNER] * pull
            following *= kept
            square = u[MARGIN:-MARGIN, MARGIN:-MARGIN]
            return (following, u), gl.concat([square[0], square[-1], square[:, 0], square[:, -1]])

        calm = gl.zeros_like(source)
        return gl.scan(step, (calm, calm), self.pulse)[1]

    def readings(self, speed: gl.Tensor) -> gl.Tensor:
        return gl.vmap(self.shot, in_axes=(None, 0))(speed, self.sources)


def hidden_medium(side: int) -> np.ndarray:
    """Make a fast ring, and a slow disc and bar."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    ring = abs(np.hypot(x + 0.28, y + 0.25) - 0.32) < 0.11
    slow = (np.hypot(x - 0.48, y + 0.35) < 0.19) | ((abs(x) < 0.55) & (abs(y - 0.5) < 0.11))
    return (SPEED + CONTRAST * (1.0 * ring - slow)).astype(np.float32)


def recover(hidden: np.ndarray, iterations: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit a medium to the hidden one's readings. Give it, and the misfit at each iteration."""
    survey = Survey(len(hidden) + 2 * MARGIN)
    observed = survey.readings(gl.asarray(hidden))
    speed = gl.full(hidden.shape, SPEED)
    optimizer = gl.optim.Adam(speed, lr=CONTRAST / 12, betas=(0.8, 0.99), eps=1e-4)

    def misfit(speed: gl.Tensor) -> gl.Tensor:
        return ((survey.readings(speed) - observed) ** 2).sum() / (observed**2).sum()

    @gl.jit
    def improve() -> gl.Tensor:
        value, gradient = gl.value_and_grad(misfit)(speed)
        optimizer.step(gradient)
        speed[...] = gl.clip(speed, SPEED - 2 * CONTRAST, SPEED + 2 * CONTRAST)  # so it is stable
        return value

    bar = tqdm(range(iterations), "fitting", unit="iteration", leave=False, disable=None)
    misfits = np.array([float(improve()) for _ in bar])
    return speed.numpy(), misfits


def draw(hidden: np.ndarray, found: np.ndarray, misfits: np.ndarray) -> Figure:
    figure = Figure((11, 3.6), layout="constrained")
    *maps, curve = figure.subplots(1, 3)
    limits = {"vmin": SPEED - 1.3 * CONTRAST, "vmax": SPEED + 1.3 * CONTRAST}
    for axes, medium, title in zip(maps, (hidden, found), ("hidden", "recovered"), strict=True):
        image = axes.imshow(medium, cmap="RdBu_r", **limits)
        axes.set(title=f"The {title} medium", xticks=[], yticks=[])
    figure.colorbar(image, ax=maps, label="wave speed, in cells a step", shrink=0.9)
    curve.semilogy(np.arange(1, len(misfits) + 1), misfits)
    curve.set(title="Misfit at the sensors", xlabel="iteration")
    return figure


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, default="inverse_design.png", help="the picture")
    add("--size", type=int, default=52, help="cells along each side of the medium")
    add("--iterations", type=int, default=50, help="of the optimizer")
    add("--mode", choices=("auto", "gl", "cpu"), default="auto", help="where the steps run")
    arguments = parser.parse_args()
    for name, least in {"size": 16, "iterations": 1}.items():
        if getattr(arguments, name) < least:
            parser.error(f"--{name} must be at least {least}")
    if not arguments.output.parent.is_dir():
        parser.error(f"there is no folder {arguments.output.parent}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    hidden = hidden_medium(arguments.size)
    try:
        with gl.Backend(arguments.mode):
            found, misfits = recover(hidden, arguments.iterations)
    except (gl.ContextError, gl.OutOfMemoryError) as error:
        sys.exit(str(error))
    try:
        with replacing(arguments.output) as draft:
            draw(hidden, found, misfits).savefig(draft)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {arguments.output}: {getattr(error, 'strerror', None) or error}")
    print(f"misfit: {misfits[0]:.2g} at first, {misfits[-1]:.2g} at last")
    print(f"correlation with the hidden medium: {np.corrcoef(hidden.flat, found.flat)[0, 1]:.2f}")
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
