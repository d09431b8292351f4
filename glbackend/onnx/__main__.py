"""Prints an ONNX model's inputs, its outputs, and whatever it holds that is not supported.

With --webgl, it also saves the model for a web page.
"""

import argparse
import sys
from pathlib import Path

import glbackend as gl
from glbackend.onnx.decoder import MAX_LENGTH, Decoder
from glbackend.onnx.model import Model, UnsupportedModelError
from glbackend.onnx.reading import declared_inputs, read_model, type_text
from glbackend.onnx.web import is_decoder, save_decoder, save_for_web


def describe(path: str) -> Model | None:
    """Print a model's inputs, outputs and unsupported parts, and return it if it can run."""
    proto, folder = read_model(path)
    for title, values in (("inputs", declared_inputs(proto)), ("outputs", proto.graph.output)):
        print(f"{title}:")
        for value in values:
            print(f"  {value.name}: {type_text(value)}")
    try:
        model = Model(proto, folder, gl.Backend("cpu"))
    except UnsupportedModelError as error:
        print("unsupported:", *error.unsupported, sep="\n  ")
        return None
    print("everything in it is supported")
    return model


def main() -> int:
    parser = argparse.ArgumentParser("python -m glbackend.onnx", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    parser.add_argument("--webgl", type=Path, metavar="FOLDER", help="write model.js there")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="NAME=SIZES",
        help="an input's shape, as in input_ids=1,32, which other inputs with the same axes take "
        "too; or a named axis's sizes. Repeat a name for more shapes, which share the weights",
    )
    parser.add_argument(
        "--max-length",
        type=int,
        metavar="TOKENS",
        help=f"the tokens that a saved language model's cache holds; default: {MAX_LENGTH}",
    )
    arguments = parser.parse_args()
    if arguments.shape and arguments.webgl is None:
        parser.error("--shape needs --webgl")
    if (length := arguments.max_length) is not None and arguments.webgl is None:
        parser.error("--max-length needs --webgl")
    try:
        model = describe(arguments.model)
        if model is not None and arguments.webgl is not None:
            if length is not None or is_decoder(model, arguments.shape):
                decoder = Decoder(model, MAX_LENGTH if length is None else length)
                shapes = save_decoder(decoder, arguments.webgl, arguments.shape)
            else:
                shapes = save_for_web(model, arguments.webgl, arguments.shape)
            print(f"wrote {arguments.webgl / 'model.js'}, for inputs of shapes:")
            for each in shapes:
                print(" ", *each)
    except (
        OSError,
        ValueError,
        TypeError,
        IndexError,
        gl.FallbackError,
        gl.OutOfMemoryError,
    ) as error:
        print(error, file=sys.stderr)
        return 2
    return 1 if model is None else 0


if __name__ == "__main__":
    sys.exit(main())
