"""Colour-grades a photograph in one shader launch, and checks the result against NumPy."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gl
from photos import load_photo, save_photo

WHITE_BALANCE = np.float32([1.06, 1.0, 0.9])  # a little warmer
EXPOSURE = -0.4  # stops; the filmic curve brightens the midtones by more than this
VIGNETTE = 0.6  # the share of light lost in the corners


def grade(xp: Any, pixels: Any, gain: Any, vignette: Any = VIGNETTE) -> Any:
    """uint8 sRGB in and out. `xp` is glbackend or NumPy: the same lines serve both.

    `gain` multiplies the linear light: 2 to the power of the exposure in stops.
    """
    height, width, _ = pixels.shape
    # Squared distance from the centre, which is 1 in the corners.
    down = xp.asarray(np.linspace(-1, 1, height, dtype=np.float32).reshape(-1, 1, 1) ** 2 / 2)
    across = xp.asarray(np.linspace(-1, 1, width, dtype=np.float32).reshape(-1, 1) ** 2 / 2)
    distance = down + across

    encoded = xp.astype(pixels, xp.float32) * (1 / 255)
    curved = ((encoded + 0.055) * (1 / 1.055)) ** 2.4
    light = xp.where(encoded <= 0.04045, encoded * (1 / 12.92), curved)
    light = light * gain * xp.asarray(WHITE_BALANCE)
    # Krzysztof Narkowicz's fit to the ACES filmic curve.
    light = light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14)
    light = xp.clip(light * (1 - vignette * distance * distance), 0.0, 1.0)
    encoded = xp.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    return xp.astype(encoded * 255 + 0.5, xp.uint8)


def best_milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", metavar="IN", help="default: a cup of coffee")
    parser.add_argument("-o", "--output", default="graded.png", metavar="OUT")
    arguments = parser.parse_args()
    photo = load_photo(arguments.input)
    output = Path(arguments.output)
    if arguments.input and output.exists() and output.samefile(arguments.input):
        sys.exit(f"{output} is the input, and would be overwritten; choose another name with -o")

    try:
        backend = gl.Backend("gl", strict=True)
    except gl.ContextError as error:
        print(f"Running on the CPU fallback: {error}")
        backend = gl.Backend("cpu")

    def on_backend() -> Any:
        with backend:
            return grade(gl, gl.asarray(photo), 2**EXPOSURE).numpy()

    def on_numpy() -> Any:
        return grade(np, photo, 2**EXPOSURE)

    graded = on_backend()
    launches = backend.stats().launches
    save_photo(graded, output)
    difference = np.abs(graded.astype(np.int16) - on_numpy()).max()
    print(f"wrote {output} ({photo.shape[1]} x {photo.shape[0]})")
    print(f"renderer: {backend.renderer or 'none'}")
    print(f"launches: {launches}")
    print(f"largest difference from NumPy: {difference} of 255 levels")
    print(f"glbackend: {best_milliseconds(on_backend):.1f} ms, with upload and download")
    print(f"NumPy: {best_milliseconds(on_numpy):.1f} ms")


if __name__ == "__main__":
    main()
