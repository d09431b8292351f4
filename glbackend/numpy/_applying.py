"""Applies a user's function to parts of an array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glbackend.array.tensor import Tensor
from glbackend.core.layout import ShapeLike, as_axis, as_ints
from glbackend.numpy._arguments import ArrayLike, as_array
from glbackend.numpy._boundary import with_scalars
from glbackend.numpy._fallback import answered_by_numpy
from glbackend.numpy._functions import implements
from glbackend.numpy._help import document
from glbackend.numpy._joining import stack
from glbackend.numpy._shapes import expand_dims, moveaxis


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Tensor:
    """Call `func1d` on each line along `axis`. The axes of its results replace that axis."""
    x = as_array(arr)
    along = as_axis(axis, x.ndim)
    lines = moveaxis(x, along, -1)
    if 0 in lines.shape[:-1]:
        raise ValueError(f"the shape {x.shape} has no lines along axis {axis}")
    results = [as_array(func1d(lines[at], *args, **kwargs)) for at in np.ndindex(lines.shape[:-1])]
    first = results[0]
    joined = stack(results, dtype=first.dtype, casting="unsafe")
    joined = joined.reshape(lines.shape[:-1] + first.shape)
    return moveaxis(joined, range(-first.ndim, 0), range(along, along + first.ndim))


@implements(np.apply_over_axes)
def apply_over_axes(func: Callable[..., Any], a: ArrayLike, axes: ShapeLike) -> Tensor:
    """Call `func(a, axis)` for each of `axes` in turn, keeping each axis."""
    x = as_array(a)
    for axis in (as_axis(axis, x.ndim) for axis in as_ints(axes)):
        result = as_array(func(x, axis))
        if result.ndim not in (x.ndim, x.ndim - 1):
            raise ValueError(f"the function turns the shape {x.shape} into {result.shape}")
        x = result if result.ndim == x.ndim else expand_dims(result, axis)
    return x


class vectorize(np.vectorize):
    """Loops over a Python function, as NumPy's class does. It runs on host copies."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        loop = super().__call__
        if not callable(self.pyfunc):  # as a decorator with options, it is now given the function
            return loop(*arguments, **options)

        responses = np.geterr()

        def vectorize(*arrays: Any, **named: Any) -> Any:
            with np.errstate(**responses):
                return loop(*arrays, **named)

        vectorize.__module__ = np.__name__
        return with_scalars(answered_by_numpy(vectorize, arguments, options))


def nditer(op: Any, *arguments: Any, **options: Any) -> Any:
    """Make NumPy's iterator over host copies, which are read-only so that no write is lost."""

    def on_host(operand: Any) -> Any:
        if not isinstance(operand, Tensor):
            return operand
        # NumPy walks an axis with a negative stride backwards.
        steps: Any = tuple(slice(None, None, -1 if x < 0 else 1) for x in operand._strided.strides)
        copy = operand[(*steps, ...)].numpy()[(*steps, ...)]
        copy.flags.writeable = False
        return copy

    operands = [on_host(x) for x in op] if isinstance(op, list | tuple) else on_host(op)
    try:
        return np.nditer(operands, *arguments, **options)
    except ValueError as error:
        if "read-only" in str(error):
            error.add_note("nditer cannot write to these arrays; index them, as with np.ndindex")
        raise


document(vectorize, np.vectorize)
document(nditer, np.nditer)
