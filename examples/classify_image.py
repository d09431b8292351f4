"""Names what a photograph shows, with ResNet-18 running as shaders."""

import argparse
import json
import sys
from pathlib import Path

from tqdm import tqdm

import glbackend as gl
import resnet
from photos import load_photo
from pretrained import expecting, load_weights, model_file, open_backend, summary

# timm's repository has no class names. This one has the same 1,000, in its config.json.
NAMES_REPOSITORY = "microsoft/resnet-50"
SHOWN = 5


def class_names(labels: str | None, folder: str | None) -> list[str]:
    """One name a class: the lines of a text file, or the `id2label` of a config.json."""
    try:
        path = Path(labels or model_file(NAMES_REPOSITORY, "config.json"))
    except SystemExit as failure:
        if folder is None:
            raise
        print(f"Classes go by number: {failure}", file=sys.stderr)
        return [f"class {number}" for number in range(1000)]
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() != ".json":
            return text.strip().splitlines()
        names = json.loads(text)["id2label"]
        return [names[str(number)] for number in range(len(names))]
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"cannot read class names from {path}: {getattr(error, 'strerror', repr(error))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", metavar="PHOTO", help="default: a cat")
    parser.add_argument(
        "--model",
        metavar="FOLDER",
        help=f"holds model.safetensors; default: download {resnet.REPOSITORY}",
    )
    parser.add_argument(
        "--labels",
        metavar="FILE",
        help="class names, one a line, or a config.json with id2label; default: download them",
    )
    arguments = parser.parse_args()
    sources = arguments.photos or [None]
    images = [resnet.prepare(load_photo(source, default="chelsea.png")) for source in sources]
    backend = open_backend()
    path = model_file(resnet.REPOSITORY, "model.safetensors", arguments.model)
    weights = load_weights(path, backend)
    names = class_names(arguments.labels, arguments.model)

    progress = tqdm(images, "classifying", unit="photo", leave=False, disable=None)
    for source, image in zip(sources, progress, strict=True):
        with expecting(resnet.REPOSITORY, path):
            chances = gl.nn.softmax(resnet.logits(weights, backend.asarray(image))).numpy()[0]
        if len(names) != len(chances):
            sys.exit(f"there are {len(names)} class names for {len(chances)} classes; see --labels")
        progress.write(source or "scikit-image's photograph of a cat")
        for number in (-chances).argsort()[:SHOWN]:
            progress.write(f"{chances[number]:7.1%}  {names[number]}")
    print(summary(backend))


if __name__ == "__main__":
    main()
