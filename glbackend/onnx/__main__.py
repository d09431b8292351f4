"""Prints an ONNX model's inputs, its outputs, and whatever it holds that is not supported."""

import argparse
import sys

import glbackend as gl
from glbackend.onnx.model import Model, UnsupportedModelError
from glbackend.onnx.reading import declared_inputs, read, type_text


def describe(path: str) -> Model | None:
    """Print what the model takes, gives and needs. None if it cannot run."""
    proto, folder = read(path)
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
    arguments = parser.parse_args()
    try:
        model = describe(arguments.model)
    except (OSError, ValueError, TypeError, IndexError) as error:
        print(error, file=sys.stderr)
        return 2
    return 1 if model is None else 0


if __name__ == "__main__":
    sys.exit(main())
