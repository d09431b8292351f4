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


class _Prepared(BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs = namedtupledict("Outputs", [x.name for x in model.outputs])

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """NumPy arrays, by position and by name, for one input or a list or dict of them."""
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
    """ONNX knows "CPU" and "CUDA". "CPU" stands for the default backend, wherever that runs."""
    return isinstance(device, Backend) or device in ("CPU", "CPU:0")


def prepare(
    model: ModelProto, device: str | Backend = "CPU", *, rtol: Any = None, atol: Any = None
) -> BackendRep:
    """`model`, ready to run. ONNX's test runner passes its own tolerances too, which it applies."""
    if not supports_device(device):
        raise ValueError(
            f'device must be "CPU", for the default backend, or a Backend, not {device!r}'
        )
    return _Prepared(load(model, device=device if isinstance(device, Backend) else None))


def is_compatible(model: ModelProto, device: str | Backend = "CPU") -> bool:
    """Whether `prepare` supports all that `model` holds."""
    try:
        return supports_device(device) and bool(prepare(model, device))
    except UnsupportedModelError:
        return False


def run_model(model: ModelProto, inputs: Any, device: str | Backend = "CPU") -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)


def run_node(
    node: NodeProto,
    inputs: Any,
    device: str | Backend = "CPU",
    outputs_info: Any = None,
    *,
    opset_version: int = NEWEST_OPSET,
) -> tuple[Any, ...]:
    """One node's results. `outputs_info` declares a dtype and a shape for each."""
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
