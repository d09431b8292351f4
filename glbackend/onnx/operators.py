"""The table of ONNX's ops. An op is a function, and its signature says what it supports.

A positional parameter is an input. One annotated `Tensor` gets a tensor, and `Value` whatever the
model has. Any other annotation (`int`, `Ints`, `Array`...) asks for the input's value on the host.
`TensorSequence` asks for a sequence, and `Value | TensorSequence` takes either.

An attribute goes to the parameter of its name, and a model with an attribute that has none is
refused. So is a value that a `Literal` does not list. `DType` asks for an element type.

Three keywords are filled in for an op that has them: `outputs`, the number of its results;
`scope`, the outer values that its subgraphs read; and `generator`, its own random numbers.

A `runtime_op` is one of ONNX Runtime's own. ONNX has no schema for it, so its signature also gives
the attributes' types and defaults, and which inputs may be left out (those that may be None).
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

from glbackend import Tensor
from glbackend.core.dtypes import Array, DType
from glbackend.onnx.values import Floats, Ints, TensorSequence, Value, as_array, as_tensor

OLDEST_OPSET = 7
NEWEST_OPSET = 29

Flag: TypeAlias = Literal[0, 1]
# A description of each case, and a test for it on the op's keywords. The test also finds
# "outputs", their number, and "inputs", the names of the parameters that the node feeds.
Refusals: TypeAlias = Mapping[str, Callable[[Mapping[str, Any]], bool]]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_FILLED_IN = ("outputs", "scope", "generator")


def _number(value: Value) -> Any:
    if value.size != 1:
        raise ValueError(f"it needs one number, not a tensor of shape {value.shape}")
    return as_array(value).item()


def _numbers(value: Value) -> tuple[Any, ...]:
    return tuple(as_array(value).ravel().tolist())


_READERS: list[tuple[Any, Callable[[Value], Any]]] = [
    (int, _number),
    (float, _number),
    (bool, _number),
    (Ints, _numbers),
    (Floats, _numbers),
    (Array, as_array),
]


def _names(annotation: Any, kind: Any) -> bool:
    """Tell whether `annotation` is `kind`, or its optional form."""
    return annotation in (kind, kind | None)


@dataclass(frozen=True)
class InputRule:
    """How one parameter takes its input."""

    name: str
    convert: Callable[[Value], Any]
    needs_value: bool
    takes_tensor: bool = True
    takes_sequence: bool = False

    def take(self, value: Value) -> Any:
        is_sequence = isinstance(value, TensorSequence)
        if not (self.takes_sequence if is_sequence else self.takes_tensor):
            raise TypeError(f"its {self.name} must {'not ' * is_sequence}be a sequence")
        return self.convert(value)


class Operator:
    """An op's function and its parsed signature. It serves from the opset `since` to the next's."""

    def __init__(
        self,
        function: Callable[..., Any],
        since: int = 1,
        measure: Callable[..., Tensor] | None = None,
        attributes_of: Callable[..., Any] | None = None,
        refuses: Refusals | None = None,
        most_outputs: int | None = None,
    ) -> None:
        self.refuses = refuses or {}
        self.most_outputs = most_outputs  # None if ONNX's schema says
        self.function, self.since = function, since
        self.measure = None if measure is None else Operator(measure)
        parameters = dict(inspect.signature(function).parameters)
        if attributes_of is not None:
            passed_on = inspect.signature(attributes_of).parameters.values()
            parameters = {x.name: x for x in passed_on if x.kind is x.KEYWORD_ONLY} | parameters
        self.parameters = list(parameters.values())
        self.filled_in = {name for name in _FILLED_IN if name in parameters}
        # Whether it runs on the host if all its inputs are there.
        self.folds = not self.filled_in & {"scope", "generator"}
        self.inputs = [_input(x) for x in parameters.values() if x.kind < x.KEYWORD_ONLY]
        self.annotations = {
            name: x.annotation for name, x in parameters.items() if name not in _FILLED_IN
        }

    def input(self, position: int) -> InputRule:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def takes_dtype(self, attribute: str) -> bool:
        return _names(self.annotations[attribute], DType)

    def choices(self, attribute: str) -> Sequence[Any] | None:
        """List the values that an attribute, or each item of it, may have. None allows any."""
        return _literals(self.annotations[attribute])


def _literals(annotation: Any) -> Sequence[Any] | None:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return next(filter(None, map(_literals, get_args(annotation))), None)


def _input(parameter: inspect.Parameter) -> InputRule:
    if parameter.annotation is TensorSequence or _names(
        parameter.annotation, Value | TensorSequence
    ):
        is_either = parameter.annotation is not TensorSequence
        return InputRule(parameter.name, lambda value: value, False, is_either, takes_sequence=True)
    if _names(parameter.annotation, Value):
        return InputRule(parameter.name, lambda value: value, False)
    for kind, read in _READERS:
        if _names(parameter.annotation, kind):
            return InputRule(parameter.name, read, True)
    return InputRule(parameter.name, as_tensor, False)


@dataclass(frozen=True)
class FromBody:
    """An op that runs as the function body that its schema gives."""

    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    dtypes: Sequence[str] = ()  # the attributes that name an element type
    # A faster way, which takes tensors, the attributes and `outputs`. It gives None to decline.
    shortcut: Callable[..., Sequence[Tensor] | None] | None = None


# By name, with the domain in front if it is not the default one.
OPERATORS: defaultdict[str, list[Operator]] = defaultdict(list)
FROM_BODY: dict[str, FromBody] = {}


def op(
    *names: str,
    since: int = 1,
    measure: Callable[..., Tensor] | None = None,
    attributes_of: Callable[..., Any] | None = None,
    refuses: Refusals | None = None,
) -> Callable[[_Function], _Function]:
    """Register an op.

    measure: gives the size of its result, from its inputs. The op gets that as a last input.
    attributes_of: it passes `**attributes` on to this function, and so supports its keywords.
    refuses: the combinations of attributes that it does not support.
    """

    def register(function: _Function) -> _Function:
        for name in names:
            OPERATORS[name].append(Operator(function, since, measure, attributes_of, refuses))
        return function

    return register


def runtime_op(
    *names: str,
    most_outputs: int = 1,
    attributes_of: Callable[..., Any] | None = None,
    refuses: Refusals | None = None,
) -> Callable[[_Function], _Function]:
    """Register one of ONNX Runtime's own ops. A node with more inputs or outputs is unsupported."""

    def register(function: _Function) -> _Function:
        for name in names:
            OPERATORS[name].append(
                Operator(function, 0, None, attributes_of, refuses, most_outputs)
            )
        return function

    return register


def from_body(
    *names: str,
    dtypes: Sequence[str] = (),
    shortcut: Callable[..., Sequence[Tensor] | None] | None = None,
    **choices: Sequence[Any],
) -> None:
    """Register ops that run as their function bodies. `choices` lists an attribute's values."""
    FROM_BODY.update(dict.fromkeys(names, FromBody(choices, dtypes, shortcut)))


def find(name: str, opset: int) -> Operator | None:
    """Find the version of an op that applies in `opset`."""
    found = [x for x in OPERATORS.get(name, ()) if x.since <= opset]
    return max(found, key=lambda x: x.since, default=None)
