"""ONNX's standard backend interface. This module is the backend, as `onnx.backend.test` expects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper
from onnx.backend.base import BackendRep, namedtupledict

from glbackend import Backend
from glbackend.onnx.model import Model, UnsupportedModelError, downloaded, load
from glbackend.onnx.operators import NEWEST_OPSET

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _PreparedModel(BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs = namedtupledict("Outputs", [x.name for x in model.outputs])

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """Run on one input, or a list or dict of them, and return a named tuple of arrays."""
        if options:
            raise TypeError(f"run takes no option {min(options)!r}")
        if isinstance(inputs, Mapping):
            results = self._model(**inputs)
        else:
            results = (
                self._model(*inputs) if isinstance(inputs, list | tuple) else self._model(inputs)
            )
        return self._outputs(*(downloaded(results[x.name]) for x in self._model.outputs))


def supports_device(device: str | Backend) -> bool:
    """Tell whether `device` is a `Backend` or "CPU", which stands for the default backend."""
    return isinstance(device, Backend) or device in ("CPU", "CPU:0")


def prepare(
    model: ModelProto, device: str | Backend = "CPU", *, rtol: Any = None, atol: Any = None
) -> BackendRep:
    """Load `model` on `device`, and return an object whose `run(inputs)` gives its outputs.

    `rtol` and `atol` are not used; ONNX's test runner passes them. It raises as `load` does.
    """
    if not supports_device(device):
        raise ValueError(
            f'device must be "CPU", for the default backend, or a Backend, not {device!r}'
        )
    return _PreparedModel(load(model, device=device if isinstance(device, Backend) else None))


def is_compatible(model: ModelProto, device: str | Backend = "CPU") -> bool:
    """Tell whether `prepare` supports `device`, and all that `model` holds."""
    try:
        return supports_device(device) and bool(prepare(model, device))
    except UnsupportedModelError:
        return False


def run_model(model: ModelProto, inputs: Any, device: str | Backend = "CPU") -> tuple[Any, ...]:
    """Load `model` and run it once, on one input or a list or dict of them."""
    return prepare(model, device).run(inputs)


def run_node(
    node: NodeProto,
    inputs: Any,
    device: str | Backend = "CPU",
    outputs_info: Any = None,
    *,
    opset_version: int = NEWEST_OPSET,
) -> tuple[Any, ...]:
    """Run one node on a list or dict of inputs, and return its outputs as NumPy arrays.

    `outputs_info` may declare a dtype and a shape for each output.
    """
    names = [name for name in node.input if name]
    if not isinstance(inputs, Mapping):
        inputs = dict(zip(names, inputs, strict=True))
    outputs = [ValueInfoProto(name=name) for name in node.output if name]
    for output, (dtype, shape) in zip(outputs, outputs_info or (), strict=False):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        output.type.CopyFrom(helper.make_tensor_type_proto(code, shape))
    declared = [ValueInfoProto(name=name) for name in dict.fromkeys(names)]
    opsets = {node.domain: 1, "": opset_version}
    model = helper.make_model(
        helper.make_graph([node], "node", declared, outputs),
        opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
    )
    return run_model(model, inputs, device)
