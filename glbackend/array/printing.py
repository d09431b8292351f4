"""Formats a tensor's values as text. Only those that are shown are downloaded."""

import numpy as np

from glbackend.array.base import TensorBase
from glbackend.core.dtypes import Array
from glbackend.core.layout import Layout
from glbackend.graph.derivatives import looking
from glbackend.graph.nodes import FROM_ARGUMENT
from glbackend.graph.tracing import active

_PREFIX = "Tensor("
_NUMPY_PREFIX = "glbackend.numpy.array("
_MAX_SUMMARY = 10_000  # elements; with many short axes, the edges are most of the tensor


def as_repr(x: TensorBase) -> str:
    values = _values(x, separator=", ", prefix=_PREFIX)
    if values is None:
        return f"{_PREFIX}shape={x.shape}, dtype={x.dtype})"
    shape = f"shape={x.shape}, " if _is_summarised(x) or not x.size else ""
    return f"{_PREFIX}{values}, {shape}dtype={x.dtype})"


def as_numpy_repr(x: TensorBase) -> str:
    """Format an array as NumPy does, under our name. The dtype shows unless values imply it."""
    values = _values(x, separator=", ", prefix=_NUMPY_PREFIX)
    extras = [f"shape={x.shape}"] * (
        values is None or _is_summarised(x) or (x.ndim > 1 and not x.size)
    )
    if values is None or not x.size or x.dtype not in (float, int, complex, bool):
        extras.append(f"dtype={x.dtype}")
    return f"{_NUMPY_PREFIX}{', '.join(filter(None, [values, *extras]))})"


def as_str(x: TensorBase) -> str:
    return _values(x, separator=" ", prefix="") or as_repr(x)


def _is_summarised(x: TensorBase) -> bool:
    return x.ndim > 0 and x.size > np.get_printoptions()["threshold"]


def _values(x: TensorBase, separator: str, prefix: str) -> str | None:
    """Format the values. Return None if there are too many, or if they cannot be read."""
    summarised, trace = _is_summarised(x), active.get()
    if trace is not None and x._node.origin & FROM_ARGUMENT:
        trace.hid_values = True
        return None
    try:
        shown = looking(_edges, x) if summarised else looking(x.numpy)
    except (ArithmeticError, IndexError) as failed_check:
        if not prefix:  # `str` is a read like any other
            raise
        return f"<{type(failed_check).__name__}: {failed_check}>"
    except Exception:  # a debugger or a traceback must be able to show any tensor
        return None
    if shown is None:
        return None
    if not (x.ndim or prefix):
        return str(shown)
    threshold = 0 if summarised else None
    return np.array2string(shown, separator=separator, prefix=prefix, threshold=threshold)


def _edges(x: TensorBase) -> Array | None:
    """Make a small array that prints like `x`: both ends of each long axis, around a filler."""
    edge = max(np.get_printoptions()["edgeitems"], 1)
    axes: list[tuple[int, int]] = []
    for size, stride in x._strided.axes():
        is_long = size > 2 * edge
        axes += [(2, (size - edge) * stride), (edge, stride)] if is_long else [(size, stride)]
    sizes, strides = zip(*axes, strict=True)
    ends = x._view(Layout(sizes, strides, x._strided.offset))
    if ends.size > _MAX_SUMMARY:
        return None
    shown = ends.numpy().reshape([min(size, 2 * edge) for size in x.shape])
    for axis, size in enumerate(x.shape):
        if size > 2 * edge:
            shown = np.insert(shown, edge, 0, axis)
    return shown
