"""Renders a scene with moderngl, adds bloom and tone mapping as tensor code, and saves the frames.

It needs no window. Between the scene and the finished frame, the pixels never leave the driver.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import moderngl
import numpy as np
from PIL import Image

import glbackend as gl

WIDTH, HEIGHT = 640, 360
LEVELS = 3  # of the glow; both sides must halve this many times
BINOMIAL = [math.comb(8, k) / 256 for k in range(9)]
BLOOM = 0.22


class Scene:
    """Three lamps that circle a ball, in linear light far brighter than white."""

    def __init__(self, ctx: moderngl.Context) -> None:
        folder = Path(__file__).parent
        self.program = ctx.program(
            (folder / "scene.vert").read_text(), (folder / "scene.frag").read_text()
        )
        self.triangle = ctx.vertex_array(self.program, [])
        self.light = ctx.texture((WIDTH, HEIGHT), 4, dtype="f2")
        ctx.framebuffer([self.light]).use()  # once: the backend leaves it bound

    def render(self, angle: float) -> moderngl.Texture:
        self.program["angle"] = angle
        self.triangle.render(vertices=3)
        return self.light


def shrink(image: Any) -> Any:
    return (image[::2, ::2] + image[1::2, ::2] + image[::2, 1::2] + image[1::2, 1::2]) * 0.25


def blur_down(xp: Any, image: Any) -> Any:
    """Blurs each column, with the edge repeated."""
    reach, height = len(BINOMIAL) // 2, image.shape[0]
    margin = (reach, *image.shape[1:])
    first, last = xp.broadcast_to(image[0], margin), xp.broadcast_to(image[-1], margin)
    padded = xp.concat([first, image, last])
    return sum(weight * padded[at : at + height] for at, weight in enumerate(BINOMIAL))


def enlarge_down(xp: Any, image: Any) -> Any:
    """Doubles the height, by linear interpolation."""
    padded = xp.concat([image[:1], image, image[-1:]])
    pairs = xp.stack([0.75 * image + 0.25 * padded[:-2], 0.75 * image + 0.25 * padded[2:]], axis=1)
    return xp.reshape(pairs, (-1, *image.shape[1:]))


def both_ways(xp: Any, step: Any, image: Any) -> Any:
    for _ in range(2):
        image = xp.permute_dims(step(xp, image), (1, 0, 2))
    return image


def glow(xp: Any, image: Any, levels: int) -> Any:
    """The sum of ever wider blurs, each made at half the size of the last."""
    blurred = both_ways(xp, blur_down, shrink(image))
    if levels > 1:
        blurred = blurred + glow(xp, blurred, levels - 1)
    return both_ways(xp, enlarge_down, blurred)


def postprocess(xp: Any, pixels: Any) -> Any:
    """Linear RGBA to 8-bit RGB. `xp` is glbackend or NumPy: the same lines serve both."""
    light = xp.astype(pixels[..., :3], xp.float32)
    light = light + BLOOM * glow(xp, xp.maximum(light - 1, 0.0), LEVELS)
    exposure = 0.1 / xp.exp(xp.mean(xp.log(light + 0.01)))  # from the frame's geometric mean
    shown = 1 - xp.exp(-exposure * light)
    return xp.astype(shown ** (1 / 2.2) * 255 + 0.5, xp.uint8)


def open_context() -> moderngl.Context:
    """Open the newest OpenGL. NVIDIA gives only what is asked for, and compute shaders need 4.3."""
    library = "libEGL.so.1"
    egl = {"backend": "egl", "libgl": library, "libegl": library} if sys.platform == "linux" else {}
    for version in (460, 450, 440, 430, 420, 410, 400, 330):
        try:
            return moderngl.create_context(require=version, standalone=True, **egl)
        except Exception as error:  # glcontext raises nothing more specific
            failure = error
    sys.exit(f"Rendering needs OpenGL ({failure}); `python -m glbackend` says what to install.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="out/frames", metavar="FOLDER")
    parser.add_argument("-n", "--frames", type=int, default=8, help="in one turn of the lamps")
    arguments = parser.parse_args()
    if arguments.frames < 1:
        parser.error("--frames must be at least 1")
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot make the folder {arguments.output}: {error.strerror}")

    ctx = open_context()
    scene, frame = Scene(ctx), ctx.texture((WIDTH, HEIGHT), 3)
    backend = gl.Backend("gl", strict=True, context=ctx)
    for number in range(arguments.frames):
        light = scene.render(math.tau * number / arguments.frames)
        postprocess(gl, backend.from_texture(light)).to_texture(frame)
        picture = Image.frombytes("RGB", frame.size, frame.read())
        upright = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)  # GL's first row is the lowest
        upright.save(arguments.output / f"frame{number:03}.png")

    stats = backend.stats()
    on_numpy = postprocess(np, np.frombuffer(light.read(), "f2").reshape(HEIGHT, WIDTH, 4))
    difference = np.abs(np.asarray(picture, np.int16) - on_numpy).max()
    print(f"wrote {arguments.frames} frame(s) to {arguments.output}")
    print(f"renderer: {backend.renderer}")
    print(f"launches a frame: {stats.launches // arguments.frames}")
    print(f"uploads: {stats.uploads}, downloads: {stats.downloads}")
    print(f"largest difference from NumPy in the last frame: {difference} of 255 levels")


if __name__ == "__main__":
    main()
