"""The frequencies of a transform's elements, and their order."""

import operator
from collections.abc import Sequence

from numpy.typing import DTypeLike

from glbackend.api.data_types import astype
from glbackend.api.manipulation import roll
from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import FLOAT32, INEXACT, as_dtype
from glbackend.core.layout import as_axes
from glbackend.graph.reductions import working_dtype


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Give the frequency of each element of an `fft`: 0, the positive ones, then the negative.

    Args:
        n: the number of samples.
        d: the spacing of the samples. The frequencies are in cycles per unit of it.
        dtype: by default float32.
        device: the `Backend` of the result, by default the default one.

    Raises:
        ValueError: `n` is less than 1, or `d` is 0.
        TypeError: `dtype` is bool or an integer.
    """
    n = operator.index(n)
    index = arange(n, device=device)
    return _frequencies(where(index < (n + 1) // 2, index, index - n), n, d, dtype)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Backend | None = None
) -> Tensor:
    """Give the frequency of each of the `n // 2 + 1` elements of an `rfft`.

    Arguments and errors are those of `fftfreq`.
    """
    return _frequencies(arange(operator.index(n) // 2 + 1, device=device), n, d, dtype)


def fftshift(x: Tensor, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
    """Move the zero frequency to the middle of `axes`, which are by default all of them.

    Raises:
        ValueError: an axis is out of range or repeated.
    """
    return _shifted(as_tensor(x), axes, 1)


def ifftshift(x: Tensor, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
    """Undo `fftshift`, with the same arguments. The two differ only for odd lengths."""
    return _shifted(as_tensor(x), axes, -1)


def _frequencies(cycles: Tensor, n: int, d: float, dtype: DTypeLike | None) -> Tensor:
    wanted = FLOAT32 if dtype is None else as_dtype(dtype)
    if wanted not in INEXACT:
        raise TypeError(f"frequencies are floats, not {wanted}")
    if n < 1 or d == 0:
        raise ValueError(f"{n} samples, {d} apart, have no frequencies")
    return astype(astype(cycles, working_dtype(wanted)) / (int(n) * float(d)), wanted)


def _shifted(x: Tensor, axes: int | Sequence[int] | None, direction: int) -> Tensor:
    chosen = range(x.ndim) if axes is None else as_axes(axes, x.ndim)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in chosen], axis=chosen)
