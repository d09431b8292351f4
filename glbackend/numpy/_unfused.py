"""Lists the large calls that go straight to NumPy too, because a plan would only add its cost.

They neither fuse nor gain from our kernels. With a GPU there are none, since only a plan can move
data to it.
"""

from collections.abc import Callable
from typing import Any

from glbackend.array.base import TensorBase
from glbackend.array.host_storage import computed_view
from glbackend.runtime import at_once

SIZE_FACTOR = 1 << 10  # times the limit of small work; past that, the graph checks the size

_Arguments = tuple[Any, ...]


def _always(arguments: _Arguments, options: dict[str, Any]) -> bool:
    return True


def _has_no_axis(arguments: _Arguments, options: dict[str, Any]) -> bool:
    return len(arguments) == 1 and not options


def _suits_blas(arguments: _Arguments, options: dict[str, Any]) -> bool:
    return all(hasattr(x, "dtype") and x.dtype.char in "fdFD" and x.ndim for x in arguments)


# By the name of NumPy's function or method.
_UNFUSED: dict[str, Callable[[_Arguments, dict[str, Any]], bool]] = {
    **dict.fromkeys(("pad", "bincount", "count_nonzero", "nonzero", "flatnonzero"), _always),
    **dict.fromkeys(("max", "min", "argmax", "argmin", "norm"), _has_no_axis),
    **dict.fromkeys(("dot", "vdot", "inner", "matmul", "__matmul__", "__rmatmul__"), _suits_blas),
}


def is_unfused(
    function: Callable[..., Any], arguments: _Arguments, options: dict[str, Any]
) -> bool:
    """Tell whether this large call should go straight to NumPy."""
    suits = _UNFUSED.get(function.__name__)
    return suits is not None and suits(arguments, options) and are_at_hand(arguments)


def is_unfused_write(key: Any, operands: _Arguments) -> bool:
    """Tell whether a large write should go straight to NumPy.

    A mask should not, since our kernel is quicker. Nor should a write of the whole array, which can
    share the value's storage.
    """
    is_mask = hasattr(key, "dtype") and key.dtype == bool
    is_whole = key is ... or (type(key) is slice and key == slice(None))
    return not (is_mask or is_whole) and are_at_hand(operands)


def are_at_hand(arguments: _Arguments) -> bool:
    """Tell whether there is no GPU, some array is large, and all are computed on the host."""
    arrays = [x for x in arguments if isinstance(x, TensorBase)]
    return any(x.size >= at_once.MAX_ELEMENTS > 0 for x in arrays) and all(
        not x._backend._engine.has_gpu and computed_view(x) is not None for x in arrays
    )
