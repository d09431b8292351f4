"""Opens a model's file, and describes its inputs and outputs."""

import os
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, TypeProto, ValueInfoProto

from glbackend.core.dtypes import DType
from glbackend.onnx.functions import inlined
from glbackend.onnx.values import DTYPES, dtype_name

ModelSource: TypeAlias = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | ModelProto
)


class Folder(NamedTuple):
    """Where a model's external data may lie. Neither path has links in it."""

    named: Path  # the folder that the model was opened in
    real: Path  # the folder of the file itself, which is another if it was opened through a link


class Port(NamedTuple):
    """An input or an output. A size is a number, a name, or None if the model leaves it open."""

    name: str
    dtype: DType | None
    shape: tuple[int | str | None, ...] | None


def read_model(source: ModelSource) -> tuple[ModelProto, Folder | None]:
    """Parse a model, inline its own functions, and find the folder of its external data."""
    folder, subject = None, "the model"
    try:
        if isinstance(source, ModelProto):
            model = source
        elif isinstance(source, bytes | bytearray | memoryview):
            model = onnx.load_model_from_string(bytes(source))
        elif isinstance(source, str | os.PathLike):
            path = Path(os.path.expanduser(source))
            folder, subject = _folder_of(path), os.fspath(source)
            model = onnx.load_model_from_string(path.read_bytes())
        elif hasattr(source, "read"):
            if not isinstance(source.read(0), bytes):
                raise TypeError('a model\'s file must be opened in binary mode, "rb"')
            if isinstance(name := getattr(source, "name", None), str) and os.path.isfile(name):
                folder, subject = _folder_of(Path(name)), name
            model = onnx.load_model_from_string(source.read())
        else:
            raise TypeError(
                f"a model is a path, an open file, bytes or a ModelProto, "
                f"not {type(source).__name__}"
            )
    except DecodeError as error:
        raise ValueError(f"{subject} is not an ONNX file, or it is truncated") from error
    # A file that is cut between two fields still parses. The opsets come after the graph.
    if not model.graph.output or not model.opset_import:
        lacking = "opset" if model.graph.output else "graph with outputs"
        raise ValueError(f"{subject} is not an ONNX file, or it is truncated: it has no {lacking}")
    if model.functions:
        try:
            model = inlined(model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise ValueError(f"the functions of {subject} cannot be expanded: {error}") from error
    return model, folder


def _folder_of(path: Path) -> Folder:
    return Folder(Path(os.path.realpath(path.parent)), Path(os.path.realpath(path)).parent)


def declared_inputs(model: ModelProto) -> list[ValueInfoProto]:
    """List the inputs that must be fed."""
    optional = {x.name for x in inputs_with_defaults(model)}
    return [x for x in model.graph.input if x.name not in optional]


def inputs_with_defaults(model: ModelProto) -> list[ValueInfoProto]:
    """List the inputs that the model also stores. In older models, all the weights are such."""
    graph = model.graph
    stored = {x.name for x in graph.initializer} | {x.values.name for x in graph.sparse_initializer}
    return [x for x in graph.input if x.name in stored]


def element_type(value: ValueInfoProto) -> TypeProto:
    """Give the type of a sequence's items, or else the value's own."""
    is_sequence = value.type.HasField("sequence_type")
    return value.type.sequence_type.elem_type if is_sequence else value.type


def port(value: ValueInfoProto) -> Port:
    """Read the name, dtype and shape that an input or an output declares."""
    declared = element_type(value).tensor_type
    sizes = tuple(
        size.dim_value
        if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param or None
        for size in declared.shape.dim
    )
    shape = sizes if declared.HasField("shape") else None
    return Port(value.name, DTYPES.get(declared.elem_type), shape)


def shape_text(shape: tuple[int | str | None, ...] | None) -> str:
    if shape is None:
        return "any shape"
    return f"({', '.join('?' if size is None else str(size) for size in shape)})"


def type_text(value: ValueInfoProto) -> str:
    """Describe a declared type, as in "sequence of float32 (batch, 3)"."""
    declared, outer = element_type(value), "sequence of " * value.type.HasField("sequence_type")
    if (kind := declared.WhichOneof("value")) != "tensor_type":
        return outer + (kind.removesuffix("_type") if kind else "any type")
    return f"{outer}{dtype_name(declared.tensor_type.elem_type)} {shape_text(port(value).shape)}"
