"""Checks and conversions of the arguments that several layers share."""

from collections.abc import Sequence

from glbackend.api.searching import where
from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import INT32, DType, float_dtype
from glbackend.core.layout import as_ints
from glbackend.graph import reductions
from glbackend.random.parameters import Requirement, with_check


def per_axis(
    layer: str, name: str, value: int | Sequence[int], minimum: int, axes: int = 2
) -> tuple[int, ...]:
    """Expand one integer to one for each spatial axis, and check each against `minimum`."""
    numbers = as_ints(value)
    if len(numbers) not in (1, axes) or min(numbers) < minimum:
        wanted = {1: "one integer", 2: "one or two integers"}.get(axes, f"1 or {axes} integers")
        raise ValueError(f"{layer}: {name} must be {wanted} from {minimum}, not {value}")
    return numbers * (axes // len(numbers))


def in_working_dtype(name: str, x: Tensor) -> tuple[Tensor, DType]:
    """Convert `x` to the float dtype to compute in, and return the result's dtype with it."""
    x = as_tensor(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{name} takes real numbers, not {x.dtype}")
    x.device._engine.fallbacks.report_dtype(name, x.dtype)
    return x.device.asarray(x, reductions.working_dtype(x._kind)), float_dtype(x._kind)


def checked_labels(layer: str, name: str, labels: Tensor, count: int) -> Tensor:
    """Convert `labels` to int32, with a check at the read that each is in `range(count)`."""
    if labels.dtype.kind not in "iu":
        raise TypeError(f"{layer}: {name} must be integers, not {labels.dtype}")
    rule = Requirement(f"{layer}: {name} must be from 0 to {count - 1}", IndexError)
    is_bad = (labels < 0) | (labels >= count)
    held = where(is_bad, labels.dtype.type(0), labels).astype(INT32)
    held._node.bounds = (0, count - 1)
    return with_check(held, is_bad, rule)


def check_updatable(layer: str, name: str, target: object) -> None:
    """Check that a layer can write floats to `target`. Integers would drop their fractions."""
    if not isinstance(target, Tensor) or target.dtype.kind != "f":
        raise TypeError(f"{layer} writes to {name}, and can write only to a tensor of floats")
    target._check_writable()
