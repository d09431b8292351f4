"""Arguments that several layers share."""

from collections.abc import Sequence

from glbackend.core.layout import as_ints


def pair(layer: str, name: str, value: int | Sequence[int], minimum: int) -> tuple[int, int]:
    """A number for the height and one for the width, from one number or two."""
    numbers = as_ints(value)
    if len(numbers) not in (1, 2) or min(numbers) < minimum:
        raise ValueError(f"{layer}: {name} must be one or two integers from {minimum}, not {value}")
    return numbers[0], numbers[-1]
