"""A call of one of NumPy's functions, with its tensors taken out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

_CONTAINERS = (list, tuple, deque)


class _Place:
    """Where an operand goes among the arguments."""

    def __init__(self, number: int) -> None:
        self.number = number


class NumpyCall:
    """Call it with a value for each operand that `split` took out. It holds none of them."""

    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
    ) -> None:
        # Undispatched, or a tensor in a container of another kind would bring the call back here.
        self._function = getattr(function, "_implementation", function)
        self._arguments = arguments
        self._options = options

    def __call__(self, operands: Sequence[Any]) -> Any:
        def filled(value: Any) -> Any:
            return operands[value.number] if isinstance(value, _Place) else value

        options = {name: mapped(filled, value) for name, value in self._options.items()}
        return self._function(*mapped(filled, self._arguments), **options)


def split(
    function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any], kinds: Any
) -> tuple[NumpyCall, list[Any]]:
    """The call, and its distinct operands: the nested arguments that are instances of `kinds`."""
    found = (x for x in leaves([*arguments, *options.values()]) if isinstance(x, kinds))
    operands = {id(x): x for x in found}
    places = {key: _Place(number) for number, key in enumerate(operands)}

    def place(value: Any) -> Any:
        return places.get(id(value), value)

    options = {name: mapped(place, value) for name, value in options.items()}
    return NumpyCall(function, mapped(place, arguments), options), list(operands.values())


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, _CONTAINERS) or type(value) is dict:
        for item in value.values() if type(value) is dict else value:
            yield from leaves(item)
    else:
        yield value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with `function` of each leaf."""
    if type(value) is dict:
        return {key: mapped(function, item) for key, item in value.items()}
    if not isinstance(value, _CONTAINERS):
        return function(value)
    make = getattr(value, "_make", tuple) if isinstance(value, tuple) else list
    return make([mapped(function, x) for x in value])
