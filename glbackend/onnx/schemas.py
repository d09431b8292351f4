"""Checks a node against its op's schema. The schema of a runtime op comes from its signature."""

import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from onnx import AttributeProto, NodeProto, defs
from onnx.defs import OpSchema

from glbackend.onnx.operators import Operator

_Kind, _Option = OpSchema.AttrType, OpSchema.FormalParameterOption
_KINDS = {
    int: (_Kind.INT, _Kind.INTS),
    float: (_Kind.FLOAT, _Kind.FLOATS),
    str: (_Kind.STRING, _Kind.STRINGS),
}


def schema_of(op_type: str, opset: int, domain: str, operator: Operator | None) -> OpSchema | None:
    if operator is not None and operator.most_outputs is not None:
        return _from_signature(op_type, domain, operator)
    return defs.get_schema(op_type, opset, domain) if defs.has(op_type, opset, domain) else None


@cache
def _from_signature(op_type: str, domain: str, operator: Operator) -> OpSchema:
    inputs = [
        OpSchema.FormalParameter(x.name, "tensor(float)", param_option=_option(x))
        for x in operator.parameters
        if x.kind < x.KEYWORD_ONLY
    ]
    outputs = [
        OpSchema.FormalParameter(f"y{at}", "tensor(float)", param_option=_Option.Optional)
        for at in range(operator.most_outputs or 0)
    ]
    attributes = [
        OpSchema.Attribute(x.name, _kind(x.annotation), required=x.default is x.empty)
        for x in operator.parameters
        if x.kind is x.KEYWORD_ONLY and x.name in operator.annotations
    ]
    return OpSchema(op_type, domain, 1, inputs=inputs, outputs=outputs, attributes=attributes)


def _option(parameter: inspect.Parameter) -> OpSchema.FormalParameterOption:
    if parameter.kind is parameter.VAR_POSITIONAL:
        return _Option.Variadic
    may_lack = type(None) in get_args(parameter.annotation)
    return _Option.Optional if may_lack else _Option.Single


def _kind(annotation: Any, is_list: bool = False) -> OpSchema.AttrType:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return _kind(type(arguments[0]), is_list)
    if origin in (tuple, Union, UnionType):
        return _kind(arguments[0], origin is tuple)
    return _KINDS.get(annotation, _KINDS[int])[is_list]  # an element type is a number


def label_of(node: NodeProto) -> str:
    """Name a node for an error message."""
    return f"{node.op_type} node {node.name or next(iter(node.output), '')!r}"


def check_node(
    node: NodeProto,
    schema: OpSchema,
    given: Mapping[str, AttributeProto],
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> None:
    """Raise ValueError if a node's attributes, inputs or outputs do not fit its schema."""
    lacking = [key for key, x in schema.attributes.items() if x.required and key not in given]
    declared: dict[str, Any] = {key: x.type for key, x in schema.attributes.items()}
    mistyped = [key for key, x in given.items() if x.type != int(declared.get(key, x.type))]
    required = [x.option == x.option.Single for x in schema.inputs]
    if lacking:
        fault = f"lacks its attribute {lacking[0]}"
    elif mistyped:
        fault = f"has an attribute {mistyped[0]} of the wrong type"
    elif len(node.input) < schema.min_input or len(inputs) > schema.max_input:
        fault = f"cannot take {len(inputs)} inputs"
    elif any(is_required and not x for is_required, x in zip(required, node.input, strict=False)):
        fault = "lacks an input"
    elif len(outputs) > schema.max_output:
        fault = f"cannot have {len(outputs)} outputs"
    else:
        return
    raise ValueError(f"the model is damaged: {label_of(node)} {fault}")


def alike(schema: OpSchema, count: int) -> list[list[int]]:
    """Group the positions of the inputs that must have one dtype."""
    groups = defaultdict(list)
    formals, constrained = schema.inputs, {x.type_param_str for x in schema.type_constraints}
    for position in range(count):
        formal = formals[min(position, len(formals) - 1)]
        if formal.is_homogeneous and formal.type_str in constrained:
            groups[formal.type_str].append(position)
    return [group for group in groups.values() if len(group) > 1]
