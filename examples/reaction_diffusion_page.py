"""Writes a web page on which the pattern of reaction_diffusion.py grows, and can be painted."""

import argparse
from pathlib import Path
from string import Template

import glbackend as gl
from outputs import page_folder, replacing
from reaction_diffusion import PATTERNS, GrayScott, palette, seeded, shade

STEPS_A_FRAME = 24
TITLE = b"<title>Reaction and diffusion, by glbackend</title>"


def save_page(index: Path, size: int) -> None:
    # The function replaces these two, so they are the model's state, and stay on the GPU.
    u, v = (gl.asarray(x, device=gl.Backend("cpu")) for x in seeded(size, seed=0))

    def frame(feed: gl.Tensor, kill: gl.Tensor, brush: gl.Tensor) -> gl.Tensor:
        """The next picture. `brush` is a drop's x, y and radius, as fractions of the side."""
        nonlocal u, v
        place = (gl.arange(size, dtype=gl.float32) + 0.5) / size
        drop = gl.hypot(place - brush[0], place[:, None] - brush[1]) < brush[2]
        pattern = GrayScott(gl.where(drop, 0.5, u), gl.where(drop, 0.25, v), feed, kill)
        for _ in range(STEPS_A_FRAME):
            pattern.step()
        u, v = pattern.u, pattern.v
        return gl.asarray(palette())[shade(v)]

    gl.save_webgl(index.parent, frame, 0.0, 0.0, [0.0, 0.0, 0.0])
    options = [f'<option value="{x},{y}">{name}</option>' for name, (x, y) in PATTERNS.items()]
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    page = template.substitute(patterns="".join(options), steps=STEPS_A_FRAME)
    with replacing(index) as draft:
        draft.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("-o", "--output", type=Path, default="out/pattern", help="a folder")
    parser.add_argument("--size", type=int, default=320, help="cells along each side")
    arguments = parser.parse_args()
    if not 16 <= arguments.size <= 2048:
        parser.error("--size must be from 16 to 2048")
    with page_folder(arguments.output, TITLE) as index:
        save_page(index, arguments.size)


if __name__ == "__main__":
    main()
