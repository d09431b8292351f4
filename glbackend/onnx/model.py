"""A loaded model: checks its inputs, and runs its program."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto

import glbackend as gl
from glbackend import Backend, Tensor
from glbackend.array import nesting
from glbackend.array.arguments import as_backend
from glbackend.array.tensor import scopes
from glbackend.core.dtypes import Array
from glbackend.graph import checks
from glbackend.graph.tracing import is_portable, untraced
from glbackend.onnx.functions import opsets_of
from glbackend.onnx.parsing import Initializers, Parser
from glbackend.onnx.program import OnnxProgram
from glbackend.onnx.reading import (
    Folder,
    ModelSource,
    Port,
    declared_inputs,
    inputs_with_defaults,
    port,
    read_model,
    shape_text,
)
from glbackend.onnx.values import TensorSequence, Value, as_tensor
from glbackend.onnx.widening import with_wide_weights


class UnsupportedModelError(ValueError):
    """The model is valid, but holds something that we cannot run."""

    def __init__(self, unsupported: Sequence[str]) -> None:
        super().__init__(unsupported)
        self.unsupported = unsupported

    def __str__(self) -> str:
        return f"the model needs what is not supported: {'; '.join(self.unsupported)}"


def _parsed(
    parser: Parser, graph: GraphProto, stored: Initializers, fed: frozenset[str] = frozenset()
) -> OnnxProgram:
    """Parse `graph`, with the initializers in `fed` as inputs. Raise if it is unsupported."""
    parser = replace(parser, unsupported=parser.unsupported.copy())
    kept = {name: x for name, x in stored.items() if name not in fed}
    program = untraced(parser.model, graph, kept)
    if parser.unsupported:
        raise UnsupportedModelError(sorted(parser.unsupported))
    return program


class Model:
    """A loaded ONNX model, which is called like a function and jitted for each input shape.

    Attributes:
        inputs, outputs: the `name`, `dtype` and `shape` of each.
        device: the backend that holds the weights.
    """

    def __init__(self, proto: ModelProto, folder: Folder | None, device: Backend) -> None:
        self.device = device
        self.inputs = [port(x) for x in declared_inputs(proto)]
        self.outputs = [port(x) for x in proto.graph.output]
        self._sequences = {x.name for x in proto.graph.input if x.type.HasField("sequence_type")}
        parser = Parser(opsets_of(proto.opset_import), folder)
        stored = scopes.run_inside(device, parser.initializers, proto.graph)
        self._program = scopes.run_inside(device, _parsed, parser, proto.graph, stored)
        self._optional = {x.name: port(x) for x in inputs_with_defaults(proto)}
        if self._optional:
            # A default is a constant, so feeding one needs another program on the same weights.
            graph = proto.graph
            bare = GraphProto(node=graph.node, input=graph.input, output=graph.output)
            self._program_fed = lru_cache(maxsize=8)(partial(_parsed, parser, bare, stored))

    def __call__(self, /, *in_order: Any, **by_name: Any) -> dict[str, Any]:
        """Run the model, and return a dict of its output tensors by name.

        An input is a tensor, an array or nested lists. A sequence goes in and comes out as a list.

        Raises:
            ValueError: an input is missing, unknown or of the wrong shape.
            TypeError: an input has the wrong dtype.
        """
        return scopes.run_inside(self.device, self._call, self._named(in_order, by_name))

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """Run the model, and return a list of NumPy arrays, as ONNX Runtime's `run` does.

        Args:
            output_names: the outputs to return, or None for all of them.
            input_feed: the inputs by name.
        """
        known = [x.name for x in self.outputs]
        if isinstance(output_names, str) or not isinstance(input_feed, Mapping):
            raise TypeError("run takes a list of output names or None, and a dict of inputs")
        if unknown := [name for name in output_names or () if name not in known]:
            raise ValueError(f"the model has no output {unknown[0]!r}; its outputs are {known}")
        results = self(**input_feed)
        return [downloaded(results[name]) for name in output_names or known]

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(x.name for x in xs) for xs in (self.inputs, self.outputs))
        return f"<ONNX model ({inputs}) -> ({outputs})>"

    def _program_to_run(self) -> OnnxProgram:
        """Choose the program for this call. An export stores the weights as the file does."""
        return self._program if is_portable() else self._fastest_program

    @cached_property
    def _fastest_program(self) -> OnnxProgram:
        return untraced(with_wide_weights, self._program, self.device)

    def _named(self, in_order: Sequence[Any], by_name: dict[str, Any]) -> dict[str, Any]:
        """Match a call's arguments to the model's inputs."""
        names = [x.name for x in self.inputs]
        given = dict(zip(names, in_order, strict=False))
        if any(isinstance(value, Mapping) for value in in_order):
            raise TypeError("give a dict of inputs as model(**inputs), or model.run(None, inputs)")
        if len(in_order) > len(names):
            fault = f"{len(in_order)} inputs are too many"
        elif twice := given.keys() & by_name.keys():
            fault = f"input {min(twice)!r} is given twice"
        elif unknown := by_name.keys() - names - self._optional.keys():
            fault = f"there is no input {min(unknown)!r}"
        elif missing := [name for name in names if name not in given and name not in by_name]:
            fault = f"input {missing[0]!r} is missing"
        else:
            return given | by_name
        raise ValueError(f"{fault}; the model's inputs are {names}")

    def _call(self, given: dict[str, Any]) -> dict[str, Any]:
        fed = frozenset(given.keys() & self._optional.keys())
        program = self._program_fed(fed) if fed else self._program_to_run()
        inputs = {
            declared.name: self._fed(declared, given[declared.name], program)
            for declared in (*self.inputs, *(self._optional[name] for name in fed))
        }
        try:
            results = program([inputs[name] for name in program.inputs], {})
        except ValueError as error:
            # Many published models give one name to sizes that differ, so that alone is no error.
            if clash := self._clash(inputs):
                raise ValueError(f"{clash}, and then {error}") from error
            raise
        for declared, result in zip(self.outputs, results, strict=True):
            if declared.dtype is not None and result.dtype != declared.dtype:
                raise TypeError(
                    f"the model declares its output {declared.name!r} as {declared.dtype}, but "
                    f"computes it as {result.dtype}"
                )
        return {port.name: _copied(x) for port, x in zip(self.outputs, results, strict=True)}

    def _fed(self, declared: Port, value: Any, program: OnnxProgram) -> Any:
        if declared.name not in self._sequences:
            return self._input(declared, value, program)
        if not isinstance(value, list | tuple):
            raise TypeError(f"input {declared.name!r} is a sequence, so it must be a list")
        # ONNX Runtime holds the items to no shape, and exporters declare that of the first.
        items = tuple(self._input(declared._replace(shape=None), x, program) for x in value)
        return TensorSequence(items[0].dtype if items else declared.dtype or gl.float32, items)

    def _input(self, declared: Port, value: Any, program: OnnxProgram) -> Value:
        """Check one input against its declaration, and put it where the program needs it."""
        name, dtype, shape = declared
        if not isinstance(value, Tensor):
            value = _as_array(declared, value)
        elif value.device is not self.device and not is_portable():
            raise ValueError(f"input {name!r} is on another backend; move it with to_device")
        elif value._weak and dtype is not None and dtype.kind in "iu":
            message = f"input {name!r} is {dtype}, and one of its integers does not fit"
            value = value._new(checks.narrowed(value._node, dtype, message))
        if dtype is not None and value.dtype.newbyteorder("=") != dtype:
            raise TypeError(f"input {name!r} must be {dtype}, not {value.dtype}")
        if shape is not None and (
            len(shape) != value.ndim
            or any(isinstance(a, int) and a != b for a, b in zip(shape, value.shape, strict=True))
        ):
            raise ValueError(
                f"input {name!r} must have shape {shape_text(shape)}, not {value.shape}"
            )
        if name in program.needs_values and not isinstance(value, Tensor):
            return np.array(value, value.dtype.newbyteorder("="))  # never uploaded and read back
        return gl.asarray(value, value.dtype)

    def _clash(self, inputs: Mapping[str, Value]) -> str | None:
        """Describe a named axis to which two inputs give different sizes, if there is one."""
        seen: dict[str, tuple[int, str]] = {}
        for declared in self.inputs:
            if declared.name in self._sequences:
                continue
            for label, size in zip(declared.shape or (), inputs[declared.name].shape, strict=False):
                if isinstance(label, str):
                    first, where = seen.setdefault(label, (size, declared.name))
                    if first != size:
                        return (
                            f"{label} is {first} in input {where!r} but {size} in {declared.name!r}"
                        )
        return None


def _copied(result: Value | TensorSequence) -> Any:
    """Copy, which costs nothing, so that a write to an output cannot reach a weight or an input."""
    if isinstance(result, TensorSequence):
        return list(map(_copied, result.values))
    return gl.asarray(as_tensor(result), result.dtype, copy=True)


def downloaded(output: Tensor | list[Tensor]) -> Any:
    return nesting.mapped(lambda x: np.asarray(x.numpy()), output)


def _as_array(declared: Port, value: Any) -> Array:
    """Convert an input to an array. Python's numbers take the declared dtype if they fit it."""
    array = np.asarray(value)
    if declared.dtype is None or hasattr(value, "dtype"):
        return array
    fitting = {"b": "b", "i": "iuf", "u": "iuf", "f": "f"}.get(array.dtype.kind, "")
    if array.size and declared.dtype.kind not in fitting:
        return array
    narrowed = array.astype(declared.dtype)
    if declared.dtype.kind in "iu" and (lost := array[narrowed != array]).size:
        raise OverflowError(
            f"input {declared.name!r} is {declared.dtype}, so {lost[0]} does not fit"
        )
    return narrowed


def load(source: ModelSource, /, *, device: Backend | None = None) -> Model:
    """Load an ONNX model.

    Args:
        source: a path, a file open in binary mode, bytes or a `ModelProto`. External data is found
            only through a path or a file.
        device: the backend for the weights; by default, the current one.

    Returns:
        A model. `model(**inputs)` gives a dict of tensors, and `model.run` a list of arrays.

    Raises:
        ValueError: the file is damaged, its external data lies outside its folder, or it holds
            something unsupported. The message lists every such op, attribute and dtype.
        FileNotFoundError: the file or its external data is missing.
    """
    return Model(*read_model(source), as_backend(device))
