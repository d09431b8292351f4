"""Reads the tensors that a model stores, in its own file or in files beside it."""

import os
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from onnx import GraphProto, SparseTensorProto, TensorProto, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from glbackend.core.dtypes import Array
from glbackend.onnx.functions import all_nodes
from glbackend.onnx.reading import Folder

Stored: TypeAlias = TensorProto | SparseTensorProto

_FOUR_BITS = (TensorProto.INT4, TensorProto.UINT4)


def stored_name(tensor: Stored) -> str:
    return _dense(tensor).name


def stored_dtype(tensor: Stored) -> int:
    return _dense(tensor).data_type


def _dense(tensor: Stored) -> TensorProto:
    return tensor if isinstance(tensor, TensorProto) else tensor.values


def read_array(tensor: Stored, folder: Folder | None) -> Array:
    """Read a stored tensor, which may be sparse or external, as a dense array."""
    if isinstance(tensor, SparseTensorProto):
        values, indices = read_array(tensor.values, folder), read_array(tensor.indices, folder)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        (dense.reshape(-1) if indices.ndim == 1 else dense)[tuple(np.atleast_2d(indices.T))] = (
            values
        )
        return dense
    if uses_external_data(tensor):
        tensor = _with_external_data(tensor, folder)
    try:
        return numpy_helper.to_array(tensor)
    except ValueError as error:
        raise ValueError(
            f"the model is damaged: the data of {tensor.name!r} does not fill its shape, "
            f"{tuple(tensor.dims)}"
        ) from error


def is_packed(tensor: Stored, graph: GraphProto) -> bool:
    """Tell whether a tensor has 4-bit integers that are only dequantized, and can stay packed."""
    if stored_dtype(tensor) not in _FOUR_BITS:
        return False
    name = stored_name(tensor)
    readers = [node.op_type for node in all_nodes(graph.node) if name in node.input]
    # A gather in a subgraph would take the unpacked levels for bytes.
    gathers = sum(x.op_type == "GatherBlockQuantized" and name in x.input for x in graph.node)
    is_output = any(x.name == name for x in graph.output)
    return 0 < len(readers) == readers.count("DequantizeLinear") + gathers and not is_output


def read_packed(tensor: Stored, folder: Folder | None) -> tuple[Array, dict[str, Any]]:
    """Read 4-bit integers, two to a byte, and give the arguments that unpack them."""
    levels = read_array(tensor, folder).astype(np.int8)
    nibbles = np.zeros(prod(levels.shape) + levels.size % 2, np.uint8)
    nibbles[: levels.size] = levels.reshape(-1) & 15
    options = {"shape": levels.shape, "signed": stored_dtype(tensor) == TensorProto.INT4}
    return nibbles[::2] | nibbles[1::2] << 4, options


def _with_external_data(tensor: TensorProto, folder: Folder | None) -> TensorProto:
    info = ExternalDataInfo(tensor)
    subject = f"the data of {tensor.name!r} is in the external file {info.location!r}"
    if folder is None:
        raise ValueError(f"{subject}; load the model from its path, so that it can be found")
    path = _inside(folder, info.location)
    if path is None:
        raise ValueError(f"{subject}, which is outside the model's folder, {folder.named}")
    if not path.is_file():
        raise FileNotFoundError(f"{subject}, which is missing from {folder.named}")
    size, start = path.stat().st_size, info.offset or 0
    length = max(size - start, 0) if info.length is None else info.length
    if not 0 <= start <= start + length <= size:
        raise ValueError(
            f"{subject}, which cannot be read: it has {size} bytes, not {length} from byte {start}"
        )
    with path.open("rb") as file:
        file.seek(start)
        data = file.read(length)
    return TensorProto(
        name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, raw_data=data
    )


def _inside(folder: Folder, location: str) -> Path | None:
    """Resolve a location, unless it leaves the folder.

    If the model is a link, its data may be a link to a file beside the model's real one. That is
    how Hugging Face's cache keeps them.
    """
    relative = Path(os.path.normpath(location))
    if relative.anchor or relative.parts[:1] == ("..",):
        return None
    path = Path(os.path.realpath(folder.named / location))
    return path if path.is_relative_to(folder.named) or path.parent == folder.real else None
