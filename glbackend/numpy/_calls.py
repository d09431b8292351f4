"""A call of one of NumPy's functions, with its tensors taken out."""

from collections.abc import Callable, Sequence
from typing import Any

from glbackend.array.nesting import COLLECTIONS, leaves, mapped


class _OperandMarker:
    """Where an operand goes among the arguments."""

    def __init__(self, number: int) -> None:
        self.number = number


class NumpyCall:
    """A call that holds none of its operands, and is given a value for each when it is made."""

    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
    ) -> None:
        # Undispatched, or a tensor in a container of another kind would bring the call back here.
        self._function = getattr(function, "_implementation", function)
        self._arguments = arguments
        self._options = options

    def __call__(self, operands: Sequence[Any]) -> Any:
        def filled(value: Any) -> Any:
            return operands[value.number] if isinstance(value, _OperandMarker) else value

        options = {
            name: mapped(filled, value, COLLECTIONS) for name, value in self._options.items()
        }
        return self._function(*mapped(filled, self._arguments, COLLECTIONS), **options)


def take_out_operands(
    function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any], kinds: Any
) -> tuple[NumpyCall, list[Any]]:
    """Split a call into a `NumpyCall` and its distinct nested arguments of the types `kinds`."""
    found = (
        x for x in leaves([*arguments, *options.values()], COLLECTIONS) if isinstance(x, kinds)
    )
    operands = {id(x): x for x in found}
    places = {key: _OperandMarker(number) for number, key in enumerate(operands)}

    def place(value: Any) -> Any:
        return places.get(id(value), value)

    options = {name: mapped(place, value, COLLECTIONS) for name, value in options.items()}
    return NumpyCall(function, mapped(place, arguments, COLLECTIONS), options), list(
        operands.values()
    )
