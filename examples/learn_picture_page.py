"""Writes a web page on which a small network learns a picture, from a saved training step."""

import argparse
import base64
import io
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from string import Template

import numpy as np
from PIL import Image, ImageOps

import glbackend as gl
from outputs import page_folder, replacing
from photos import load_photo

WIDTHS = (64, 64, 64, 3)  # from the waves at a point to its colour
BATCH, STEPS_A_FRAME, CYCLES = 2048, 4, 4.0  # the waves have about that many across the picture
TITLE = b"<title>A network learns a picture, by glbackend</title>"

Layers = list[tuple[gl.Tensor, gl.Tensor]]


def learner(size: int) -> Callable[[gl.Tensor, gl.Tensor], dict[str, gl.Tensor]]:
    """Make the function for one frame. What it captures and writes is the model's state."""
    rng = gl.random.default_rng(0)
    layers = [
        (rng.normal(0, 1 / inputs**0.5, (outputs, inputs)), gl.zeros(outputs))
        for inputs, outputs in pairwise(WIDTHS)
    ]
    optimizer = gl.optim.Adam(layers, betas=(0.9, 0.99))
    down, across = rng.normal(0, 2 * np.pi * CYCLES / size, (2, WIDTHS[0] // 2))
    angles = gl.arange(size)[:, None, None] * down + gl.arange(size)[:, None] * across
    waves = gl.concat([gl.sin(angles), gl.cos(angles)], axis=-1).reshape(size * size, -1)

    def colours(layers: Layers, x: gl.Tensor) -> gl.Tensor:
        for layer in layers[:-1]:
            x = gl.relu(gl.nn.linear(x, *layer))
        return gl.sigmoid(gl.nn.linear(x, *layers[-1]))

    def loss(layers: Layers, x: gl.Tensor, wanted: gl.Tensor) -> gl.Tensor:
        return gl.nn.mse_loss(colours(layers, x), wanted)

    def frame(picture: gl.Tensor, rate: gl.Tensor) -> dict[str, gl.Tensor]:
        """Take a few steps on random pixels, and then draw all of them."""
        wanted = picture.reshape(-1, 3) / 255
        before, optimizer.lr = optimizer.lr, rate
        for _ in range(STEPS_A_FRAME):
            chosen = rng.integers(size * size, size=min(BATCH, size * size))
            optimizer.step(gl.grad(loss)(layers, waves[chosen], wanted[chosen]))
        optimizer.lr = before  # a page keeps only tensors from run to run
        drawn = colours(layers, waves)
        pixels = gl.round(drawn * 255).astype(gl.uint8).reshape(picture.shape)
        return {"picture": pixels, "error": gl.nn.mse_loss(drawn, wanted)}

    return frame


def save_page(index: Path, photo: np.ndarray, size: int) -> None:
    square, png = ImageOps.fit(Image.fromarray(photo), (size, size)), io.BytesIO()
    square.save(png, "PNG")
    with gl.Backend("cpu"):
        gl.save_webgl(index.parent, learner(size), np.asarray(square), 0.0)
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    picture = base64.b64encode(png.getvalue()).decode()
    page = template.substitute(picture=picture, size=size, steps=STEPS_A_FRAME)
    with replacing(index) as draft:
        draft.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("photo", nargs="?", type=Path, help="a cat, if there is none")
    parser.add_argument("-o", "--output", type=Path, default="out/learning", help="a folder")
    parser.add_argument("--size", type=int, default=128, help="pixels along each side")
    arguments = parser.parse_args()
    if not 16 <= arguments.size <= 512:
        parser.error("--size must be from 16 to 512")
    photo = load_photo(arguments.photo, default="chelsea.png")
    with page_folder(arguments.output, TITLE) as index:
        save_page(index, photo, arguments.size)


if __name__ == "__main__":
    main()
