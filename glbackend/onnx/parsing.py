"""Turns ONNX's graphs into programs, and lists all that they hold which we cannot run."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, NodeProto, defs, helper

import glbackend as gl
from glbackend.core.dtypes import Array, DType
from glbackend.onnx import operators, ops, weights
from glbackend.onnx.functions import domain_of, opsets_of
from glbackend.onnx.operators import FROM_BODY, NEWEST_OPSET, OLDEST_OPSET, FromBody, Operator
from glbackend.onnx.ordering import sorted_nodes
from glbackend.onnx.program import OnnxProgram
from glbackend.onnx.reading import Folder, element_type, port
from glbackend.onnx.rewriting import gathering_packed, rewritten
from glbackend.onnx.schemas import alike, check_node, label_of, schema_of
from glbackend.onnx.steps import OnnxStep
from glbackend.onnx.values import (
    DTYPES,
    MAX_HOST_ELEMENTS,
    Ints,
    TensorSequence,
    Value,
    as_tensor,
    dtype_name,
)

_Types = tuple[tuple[DType, Ints] | None, ...]
# Each weight, or None if its dtype is unsupported, and the step that unpacks a 4-bit one.
Initializers = dict[str, tuple[Value | None, OnnxStep | None]]


@dataclass
class Parser:
    """Parses one model, counts what is unsupported, and puts weights on the default backend."""

    opsets: Mapping[str, int]
    folder: Folder | None = None  # where external data lies
    bindings: Mapping[str, AttributeProto] = field(default_factory=dict)  # a function's attributes
    unsupported: Counter[str] = field(default_factory=Counter)

    def model(self, graph: GraphProto, stored: Initializers) -> OnnxProgram:
        if not OLDEST_OPSET <= (opset := self.opsets.get("", NEWEST_OPSET)) <= NEWEST_OPSET:
            self.unsupported[f"opset {opset} (not from {OLDEST_OPSET} to {NEWEST_OPSET})"] += 1
        return self.graph(graph, stored, ChainMap(), set())

    def initializers(self, graph: GraphProto) -> Initializers:
        stored: Initializers = {}
        for tensor in (*graph.initializer, *graph.sparse_initializer):
            name = weights.stored_name(tensor)
            if weights.is_packed(tensor, graph):
                packed, sizes = weights.read_packed(tensor, self.folder)
                unpack = OnnxStep(name, ops.UNPACK, [f"{name}:packed"], [name], sizes)
                stored[name] = _kept(packed), unpack
            else:
                array = self._array(tensor)
                stored[name] = None if array is None else _kept(array), None
        return stored

    def graph(
        self,
        graph: GraphProto,
        stored: Initializers,
        outer: ChainMap[str, Value],
        defined: set[str],
    ) -> OnnxProgram:
        """Parse a graph. `outer` and `defined` are the constants and the names around it."""
        names = stored.keys()
        inputs = [x.name for x in graph.input if x.name not in names]
        constants = ChainMap({}, {name: x for name, x in outer.items() if name not in inputs})
        steps = [unpack for _, unpack in stored.values() if unpack]
        for name, (constant, unpack) in stored.items():
            if constant is not None:
                constants[unpack.inputs[0] if unpack else name] = constant
        for value in (*graph.input, *graph.output):
            if value.name not in names:
                self._check_type(value)
        defined = {*defined, *names, *inputs}
        steps += self._steps(graph.node, constants, defined)
        steps = gathering_packed(steps)
        outputs = [x.name for x in graph.output]
        if missing := [name for name in outputs if name not in defined]:
            raise ValueError(f"the model is damaged: nothing makes its output {missing[0]!r}")
        return OnnxProgram(inputs, outputs, steps, constants, [port(x) for x in graph.output])

    def _check_type(self, value: onnx.ValueInfoProto) -> None:
        declared = element_type(value)
        kind = declared.WhichOneof("value")
        if kind not in (None, "tensor_type"):
            outer = "sequence of " * value.type.HasField("sequence_type")
            self.unsupported[f"type {outer}{kind.removesuffix('_type')}"] += 1
        elif declared.tensor_type.elem_type:
            self._dtype(declared.tensor_type.elem_type)

    def _dtype(self, code: int) -> DType | None:
        if code not in DTYPES:
            self.unsupported[f"dtype {dtype_name(code)}"] += 1
        return DTYPES.get(code)

    def _array(self, tensor: weights.Stored) -> Array | None:
        is_supported = self._dtype(weights.stored_dtype(tensor)) is not None
        return weights.read_array(tensor, self.folder) if is_supported else None

    def _steps(
        self, nodes: Iterable[NodeProto], constants: ChainMap[str, Value], defined: set[str]
    ) -> list[OnnxStep]:
        steps, made = [], set[str]()
        for node in sorted_nodes(nodes, defined):
            if isinstance(node.op_type, bytes) or isinstance(node.domain, bytes):
                raise ValueError("the model is damaged: the name of an op is not UTF-8")
            if twice := (made & {*node.output}) - {""}:
                raise ValueError(f"the model is damaged: two nodes make {min(twice)!r}")
            made.update(node.output)
            for name in node.input:
                if name and name not in defined:
                    raise ValueError(
                        f"the model is damaged: {label_of(node)} reads {name!r}, which no earlier "
                        "node makes"
                    )
            for step in self._node(node, constants, defined):
                if not self._fold(step, constants):
                    steps.append(step)
            defined.update(node.output)
        return rewritten(steps)

    def _fold(self, step: OnnxStep, constants: MutableMapping[str, Value]) -> bool:
        """Try to compute a step now, and add its results to `constants`. Tell whether it worked."""
        if (
            self.unsupported
            or not step.operator.folds
            or not all(x in constants for x in step.reads)
        ):
            return False
        try:
            results = step.run(constants, host_only=bool(step.inputs))
        except (ValueError, IndexError, ArithmeticError):  # its branch may never be taken
            return False
        constants.update({name: _kept(x) for name, x in results.items()})
        return bool(results)

    def _node(
        self, node: NodeProto, constants: ChainMap[str, Value], defined: set[str]
    ) -> list[OnnxStep]:
        """Make a node's steps: none if it is unsupported, and two if its size must be measured."""
        domain = domain_of(node.domain)
        name, opset = f"{domain}.{node.op_type}".lstrip("."), self.opsets.get(domain, 0)
        given = self._bound(node)
        values = {key: self._attribute(x, constants, defined) for key, x in given.items()}
        operator = operators.find(name, opset)
        schema = schema_of(node.op_type, opset, domain, operator)
        if schema is None or (operator is None and name not in FROM_BODY):
            is_later = name in FROM_BODY or name in operators.OPERATORS
            self.unsupported[f"op {name}" + (f" in opset {opset}" if is_later else "")] += 1
            return []
        inputs, outputs = _trimmed(node.input), _trimmed(node.output)
        if operator is not None and operator.most_outputs is not None:
            inputs = self._first(inputs, schema.max_input, "input", name)
            outputs = self._first(outputs, schema.max_output, "output", name)
        check_node(node, schema, given, inputs, outputs)
        for key in given.keys() - schema.attributes.keys():
            self.unsupported[f"attribute {key} of {name}"] += 1
            del values[key]
        programs = [x for x in values.values() if isinstance(x, OnnxProgram)]
        captured = sorted({name for program in programs for name in program.captured})
        if operator is None:
            self._check_body(name, FROM_BODY[name], values)
            shortcut = FROM_BODY[name].shortcut
            shortcut = shortcut and partial(shortcut, outputs=len(outputs), **values)
            operator, values = _Body(node, schema, given, self.opsets, shortcut).operator, {}
        else:
            for key, declared in schema.attributes.items():
                if key not in given and declared.default_value.type:
                    values[key] = self._attribute(declared.default_value, constants, defined)
            values = self._options(name, operator, values, inputs, len(outputs))
        label = label_of(node)
        step = OnnxStep(
            label, operator, inputs, outputs, values, captured, alike(schema, len(inputs)), name
        )
        if operator.measure is None:
            return [step]
        size = f"{outputs[0]}:size"
        return [
            OnnxStep(label, operator.measure, inputs, [size]),
            replace(step, inputs=[*inputs, size]),
        ]

    def _first(self, names: list[str], count: int, noun: str, name: str) -> list[str]:
        """Keep `count` names. Later versions of ONNX Runtime may define the others."""
        self.unsupported.update(
            f"{noun} {at} of {name}" for at in range(count, len(names)) if names[at]
        )
        return names[:count]

    def _bound(self, node: NodeProto) -> dict[str, AttributeProto]:
        """Collect a node's attributes, and resolve those that refer to its function's."""
        return {
            x.name: self.bindings[x.ref_attr_name] if x.ref_attr_name else x
            for x in node.attribute
            if not x.ref_attr_name or x.ref_attr_name in self.bindings
        }

    def _attribute(
        self, attribute: AttributeProto, constants: ChainMap[str, Value], defined: set[str]
    ) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, GraphProto):
            return self.graph(value, self.initializers(value), constants, defined)
        if isinstance(value, weights.Stored):
            return self._array(value)
        return tuple(map(_decoded, value)) if isinstance(value, list) else _decoded(value)

    def _options(
        self, name: str, operator: Operator, values: dict[str, Any], inputs: list[str], outputs: int
    ) -> dict[str, Any]:
        """Turn a node's attributes into its op's keywords, and count the unsupported ones."""
        options: dict[str, Any] = {"outputs": outputs} if "outputs" in operator.filled_in else {}
        if "generator" in operator.filled_in:
            seed = values.pop("seed", None)
            bits = None if seed is None else int(np.float32(seed).view(np.uint32))
            options["generator"] = gl.random.default_rng(bits, device=gl.default_backend())
        for key, value in values.items():
            if key not in operator.annotations:
                self.unsupported[f"attribute {key} of {name}"] += 1
            elif operator.takes_dtype(key):
                options[key] = self._dtype(value) if value else None
            else:
                options[key] = _respelled(key, value, operator.choices(key))
                self._check_choice(name, key, options[key], operator.choices(key))
        fed = {operator.input(at).name for at, x in enumerate(inputs) if x}
        given = {**options, "inputs": fed, "outputs": outputs}
        self.unsupported.update(
            f"{name} with {x}" for x, test in operator.refuses.items() if test(given)
        )
        return options

    def _check_body(self, name: str, record: FromBody, values: dict[str, Any]) -> None:
        for key, value in values.items():
            self._check_choice(name, key, value, record.choices.get(key))
            if key in record.dtypes:
                self._dtype(value)

    def _check_choice(self, name: str, key: str, value: Any, choices: Sequence[Any] | None) -> None:
        items = value if isinstance(value, tuple) else (value,)
        if choices is not None and any(item not in choices for item in items):
            self.unsupported[f"attribute {key}={value!r} of {name}"] += 1

    def function(self, body: onnx.FunctionProto, inputs: list[str]) -> OnnxProgram:
        """Parse a function's body, for a call that gives `inputs` and leaves the others out."""
        absent, nodes = set(body.input) - set(inputs), list(body.node)
        for node in nodes:
            node.input[:] = ["" if name in absent else name for name in node.input]
        constants: ChainMap[str, Value] = ChainMap()
        steps = self._steps(nodes, constants, set(inputs))
        if self.unsupported:
            raise ValueError(f"its definition needs {', '.join(self.unsupported)}")
        return OnnxProgram(inputs, list(body.output), steps, constants)


class _Body:
    """Runs a node as its schema's function body, which may depend on the inputs' types."""

    def __init__(
        self,
        node: NodeProto,
        schema: defs.OpSchema,
        given: Mapping[str, AttributeProto],
        opsets: Mapping[str, int],
        shortcut: Callable[..., Sequence[Value] | None] | None,
    ) -> None:
        self._schema, self._opsets, self._shortcut = schema, opsets, shortcut
        self._node = helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
        for name, attribute in given.items():
            self._node.attribute.append(attribute)
            self._node.attribute[-1].name = name
        self._program = lru_cache(maxsize=8)(self._parse)
        self.operator = Operator(self._run)

    def _run(self, *inputs: Value | None, scope: dict[str, Value]) -> list[Value]:
        if self._shortcut is not None:
            found = self._shortcut(*[None if x is None else as_tensor(x) for x in inputs])
            if found is not None:
                return list(found)
        program = self._program(tuple(None if x is None else (x.dtype, x.shape) for x in inputs))
        results = iter(program([x for x in inputs if x is not None], scope))
        return [next(results) if name else np.zeros(0) for name in self._node.output]

    def _parse(self, types: _Types) -> OnnxProgram:
        schema, body = self._schema, self._body(types)
        bindings = {key: x.default_value for key, x in schema.attributes.items()}
        bindings = {key: x for key, x in bindings.items() if x.type}
        bindings |= {x.name: x for x in self._node.attribute}
        wanted = [x for x, name in zip(body.output, self._node.output, strict=False) if name]
        body.output[:] = wanted
        parser = Parser({**self._opsets, **opsets_of(body.opset_import)}, bindings=bindings)
        return parser.function(
            body, [x for x, kind in zip(body.input, types, strict=False) if kind]
        )

    def _body(self, types: _Types) -> onnx.FunctionProto:
        schema: Any = self._schema  # its stubs lack the methods that give bodies
        depends = schema.has_context_dependent_function
        versions = (
            schema.context_dependent_function_opset_versions
            if depends
            else schema.function_opset_versions
        )
        opset = self._opsets[schema.domain]
        version = max((x for x in versions if x <= opset), default=min(versions))
        if depends:
            protos = [_type_proto(kind).SerializeToString() for kind in types]
            node = self._node.SerializeToString()
            text = schema.get_context_dependent_function_with_opset_version(version, node, protos)
        else:
            text = schema.get_function_with_opset_version(version)
        if not text:
            raise ValueError("it is not defined for these attributes and inputs")
        return onnx.FunctionProto.FromString(text)


def _type_proto(kind: tuple[DType, Ints] | None) -> onnx.TypeProto:
    if kind is None:
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(kind[0]), kind[1])


def _kept(value: Value) -> Value:
    """Leave a small constant on the host, and put a large one on the default backend."""
    if isinstance(value, TensorSequence) or value.size <= MAX_HOST_ELEMENTS:
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu" and not value.any():
        return gl.zeros(value.shape, dtype=value.dtype)  # zero points, which then cost nothing
    return gl.asarray(value, value.dtype)


def _respelled(key: str, value: Any, choices: Sequence[Any] | None) -> Any:
    """Accept the other spellings that ONNX Runtime does."""
    if key == "activations" and choices:
        known = {choice.lower(): choice for choice in choices}
        return tuple(known.get(item.lower(), item) for item in value)
    return "NOTSET" if key == "auto_pad" and not value else value


def _decoded(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _trimmed(names: Iterable[str]) -> list[str]:
    """Drop the empty names at the end, which stand for optional values that are left out."""
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept
