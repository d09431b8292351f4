"""Counts and measures the coins in a photograph, and draws what it found."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import glbackend as gl
from glbackend import ndimage
from outputs import check_output
from photos import load_photo, save_photo

WIDEST = 85  # pixels; no coin is as wide as this
CONTRAST = 38  # levels by which a coin is brighter than the cloth around it
THINNEST = 8  # pixels from the edge to the middle of the smallest coin
ZOOM = 2


@gl.jit
def find_coins(grey: Any) -> tuple[Any, Any, Any]:
    """Give the coins' labels, their count, and each pixel's distance from the cloth."""
    smooth = ndimage.gaussian_filter(grey, 1)
    cloth = ndimage.grey_dilation(ndimage.grey_erosion(smooth, WIDEST), WIDEST)
    solid = ndimage.binary_fill_holes(ndimage.binary_closing(smooth - cloth > CONTRAST))
    # Keep only what a disc fits into: shrink by its radius, and grow back.
    cores = ndimage.distance_transform_edt(solid) > THINNEST
    coins = (ndimage.distance_transform_edt(~cores) <= THINNEST) & cores.any()
    labels, count = ndimage.label(coins)
    return labels, count, ndimage.distance_transform_edt(coins)


def drawn(photo: Any, labels: Any, centres: Any, radii: Any) -> Any:
    """Tint each coin, and draw its number and a circle of its radius."""
    hues = np.arange(labels.max() + 1)[:, None] * 2.4 + [0, 2.1, 4.2]
    tints = 0.75 + 0.35 * np.cos(hues)
    tints[0] = 0.6
    picture = Image.fromarray((photo * tints[labels]).clip(0, 255).astype(np.uint8))
    picture = picture.resize((ZOOM * picture.width, ZOOM * picture.height))
    pen = ImageDraw.Draw(picture)
    for number, ((y, x), r) in enumerate(zip(ZOOM * (centres + 0.5), ZOOM * radii, strict=True), 1):
        pen.ellipse((x - r, y - r, x + r, y + r), outline="white", width=2)
        pen.text(
            (x, y), str(number), anchor="mm", font_size=24, stroke_width=2, stroke_fill="black"
        )
    return np.asarray(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("coins.png"), metavar="OUT")
    output = parser.parse_args().output
    check_output(parser, output, [".png", ".jpg"])
    photo = load_photo(default="coins.png")
    try:
        backend = gl.Backend("gl", strict=True)
    except gl.ContextError as error:
        print(f"Running on the CPU fallback: {error}")
        backend = gl.Backend("cpu")

    with backend:
        grey = gl.asarray(photo[..., 1]).astype(gl.float32)
        labels, count, depths = find_coins(grey)
        index = gl.arange(1, int(count) + 1)
        areas = ndimage.sum_labels(labels > 0, labels, index).numpy()
        levels = ndimage.mean(grey, labels, index).numpy()
        radii = ndimage.maximum(depths, labels, index).numpy()
        centres = ndimage.center_of_mass(labels > 0, labels, index).numpy()
        save_photo(drawn(photo, labels.numpy(), centres, radii), output)

    print("coin    row column   area radius  level")
    for number, row in enumerate(zip(*centres.T, areas, radii, levels, strict=True), 1):
        print(f"{number:4}", *(f"{value:6.1f}" for value in row))
    print(f"{len(areas)} coins; wrote {output}")


if __name__ == "__main__":
    main()
