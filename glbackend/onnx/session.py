"""ONNX Runtime's `InferenceSession`, so that a program written for it changes only its import."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from onnx import TensorProto, TypeProto, ValueInfoProto

from glbackend import Backend
from glbackend.array.arguments import as_backend
from glbackend.onnx.model import Model
from glbackend.onnx.reading import (
    ModelSource,
    declared_inputs,
    inputs_with_defaults,
    port,
    read_model,
)


class NodeArg(NamedTuple):
    """An input or an output. A size is a number, a name, or None if the model leaves it open."""

    name: str
    type: str
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    """What a file says about itself, under ONNX Runtime's names."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Run an ONNX model on NumPy arrays, with the interface of ONNX Runtime's session.

    Args:
        path_or_bytes: anything that `load` takes. It raises as `load` does.
        sess_options, providers, provider_options: taken and not used, since they tune ONNX
            Runtime's own engines.
        device: the backend for the weights; by default, the current one.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        *,
        device: Backend | None = None,
    ) -> None:
        proto, folder = read_model(path_or_bytes)
        self.model = Model(proto, folder, as_backend(device))
        self._inputs = _arguments(declared_inputs(proto))
        self._outputs = _arguments(proto.graph.output)
        self._overridable = _arguments(inputs_with_defaults(proto))
        self._metadata = ModelMetadata(
            proto.producer_name,
            proto.graph.name,
            proto.domain,
            proto.doc_string,
            proto.graph.doc_string,
            proto.model_version if proto.HasField("model_version") else 2**63 - 1,
            {entry.key: entry.value for entry in proto.metadata_props},
        )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Compute the named outputs, or all for None, from a dict of inputs, as NumPy arrays."""
        return self.model.run(output_names, input_feed)

    def get_inputs(self) -> list[NodeArg]:
        """List the `name`, `type` and `shape` of each input that must be fed."""
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        """List the `name`, `type` and declared `shape` of each output."""
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """List the inputs that have a default."""
        return list(self._overridable)

    def get_modelmeta(self) -> ModelMetadata:
        """Return the file's producer, description, version and custom metadata."""
        return self._metadata

    def get_providers(self) -> list[str]:
        """List the one execution provider, which stands for this library."""
        return ["GLBackendExecutionProvider"]


def _arguments(values: Sequence[ValueInfoProto]) -> list[NodeArg]:
    return [NodeArg(x.name, _type_name(x.type), _shape(x)) for x in values]


def _shape(value: ValueInfoProto) -> list[int | str | None]:
    return list(port(value).shape or ()) if value.type.HasField("tensor_type") else []


def _type_name(declared: TypeProto) -> str:
    if declared.HasField("sequence_type"):
        return f"seq({_type_name(declared.sequence_type.elem_type)})"
    return f"tensor({TensorProto.DataType.Name(declared.tensor_type.elem_type).lower()})"
