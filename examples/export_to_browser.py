"""Writes a web page that grades a photograph, or one dropped on it, as grade_photo.py does."""

import argparse
import io
import json
import sys
from base64 import b64encode
from pathlib import Path
from string import Template

from PIL import Image

import glbackend as gl
from grade_photo import EXPOSURE, VIGNETTE, grade
from outputs import replacing
from photos import load_photo

LONGEST_SIDE = 1600  # a larger photograph is reduced, so that the sliders stay quick
SHORTEST_SIDE = 960  # of the model, so that a picture which is dropped on the page stays sharp


def graded(pixels: gl.Tensor, exposure: gl.Tensor, vignette: gl.Tensor) -> gl.Tensor:
    """RGBA in and out, as a canvas has it."""
    colours = grade(gl, pixels[..., :3], 2**exposure, vignette)
    return gl.concat([colours, pixels[..., 3:]], axis=-1)


def page(photo: Image.Image) -> str:
    """One file that holds everything, so that it works from disk."""
    height, width = (max(side, SHORTEST_SIDE) for side in (photo.height, photo.width))
    pixels = gl.zeros((height, width, 4), dtype=gl.uint8, device=gl.Backend("cpu"))
    module = gl.export_webgl(graded, pixels, EXPOSURE, VIGNETTE)
    png = io.BytesIO()
    photo.save(png, "PNG")
    template = Path(__file__).with_name("export_to_browser.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        module=module,
        photo=json.dumps(f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"),
        ratio=photo.width / photo.height,
        exposure=EXPOSURE,
        vignette=VIGNETTE,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", metavar="IN", help="default: a cup of coffee")
    parser.add_argument("-o", "--output", default="graded.html", metavar="OUT", type=Path)
    arguments = parser.parse_args()
    photo, output = Image.fromarray(load_photo(arguments.input)), arguments.output
    if arguments.input and output.exists() and output.samefile(arguments.input):
        sys.exit(f"{output} is the input, and would be overwritten; choose another name with -o")
    photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    try:
        with replacing(output) as draft:
            draft.write_text(page(photo), encoding="utf-8")
    except OSError as error:
        sys.exit(f"cannot write {output}: {error.strerror}")
    print(f"wrote {output} ({photo.width} x {photo.height}); open it in a browser")


if __name__ == "__main__":
    main()
