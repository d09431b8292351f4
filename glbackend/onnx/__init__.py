"""Runs ONNX models. It needs the `onnx` package: `pip install 'glbackend[onnx]'`."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "glbackend.onnx needs the onnx package: pip install 'glbackend[onnx]'", name="onnx"
    )

from glbackend.onnx import backend
from glbackend.onnx.decoder import Decoder
from glbackend.onnx.model import load
from glbackend.onnx.session import InferenceSession

__all__ = ["Decoder", "InferenceSession", "backend", "load"]
