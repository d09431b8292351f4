"""interface.txt: each public name, with its signature, its base class or its value."""

import inspect
from pathlib import Path

import numpy as np

import glbackend as gl

FILE = Path(__file__).with_name("interface.txt")

Parameter = inspect.Parameter
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def roots(backend):
    """The objects that the file's dotted names start from."""
    return {
        "gl": gl,
        "backend": backend,
        "tensor": backend.asarray([[1.0]]),
        "stats": backend.stats(),
        "info": gl.__array_namespace_info__(),
        "finfo": gl.finfo(gl.float32),
        "iinfo": gl.iinfo(gl.int32),
    }


def parse_signature(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None"))


def broken_calls(released, current):
    """The ways in which a call that fitted the signature `released` may not fit `current`."""
    old, new = list(released.parameters.values()), list(current.parameters.values())
    kinds = {parameter.kind for parameter in new}
    positions = [parameter for parameter in new if parameter.kind in POSITIONAL]
    names = {parameter.name: parameter for parameter in new if parameter.kind in NAMED}
    faults, kept = [], set()
    for position, before in enumerate(old):
        if before.kind in VARIADIC:
            if before.kind not in kinds:
                faults.append(f"{before} is gone")
            continue
        if before.kind in POSITIONAL:
            after = positions[position] if position < len(positions) else None
        else:
            after = names.get(before.name)
        if after is None or (before.kind in NAMED and after is not names.get(before.name)):
            faults.append(f"{before.name} is gone, moved or renamed")
            continue
        kept.add(after.name)
        if before.default is not Parameter.empty and repr(after.default) != repr(before.default):
            faults.append(f"the default of {before.name} has changed")
    for after in new:
        is_required = after.default is Parameter.empty and after.kind not in VARIADIC
        if is_required and after.name not in kept:
            faults.append(f"{after.name} is new and required")
    return faults


def faults_of(line, names):
    """How today's library falls short of one line of the file."""
    path, _, promise = line.partition(" ")
    value = eval(path, dict(names))
    relation, _, operand = promise.partition(" ")
    if promise.startswith("("):
        return broken_calls(parse_signature(promise), inspect.signature(value))
    if relation == "==":
        return [] if repr(value) == operand else [f"is {value!r}"]
    if relation == "extends":
        return [] if issubclass(value, eval(operand, {"np": np})) else [f"is no {operand}"]
    if relation == "has":
        return [f"lacks {item}" for item in operand.split() if item not in value]
    assert not promise, f"cannot read {line!r}"
    return []
