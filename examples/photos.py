"""Reads and writes the examples' pictures."""

import io
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from outputs import replacing


def load_photo(path: str | Path | None = None, default: str = "coffee.png") -> NDArray[np.uint8]:
    """A picture as upright uint8 sRGB, (height, width, 3), with anything transparent over white.

    With no path, the photograph `default` that scikit-image ships. On failure, exits with one line.
    """
    source = files("skimage") / "data" / default if path is None else Path(path)
    try:
        with source.open("rb") as file, Image.open(file) as image:
            return np.asarray(_as_srgb(ImageOps.exif_transpose(image)))
    except Image.UnidentifiedImageError:
        sys.exit(f"cannot read {source}: it is not a picture in a format that Pillow knows")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        sys.exit(f"cannot read {source}: {getattr(error, 'strerror', None) or error}")


def save_photo(pixels: NDArray[np.uint8], path: str | Path) -> None:
    """Write a picture in the format that its name says. On failure, exits with one line."""
    try:
        with replacing(path) as draft:
            Image.fromarray(pixels).save(draft, quality=95)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"cannot write {path}: {getattr(error, 'strerror', None) or error}")


def _as_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        image = Image.fromarray(np.round(np.asarray(image) / 257).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("its 32-bit samples have no fixed white; save it with 8 or 16 bits")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if embedded.profile.xcolor_space.strip() == image.mode:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, embedded, srgb, outputMode="RGB")
    return image.convert("RGB")
