"""The transforms. They run on NumPy, and give complex64 unless the input is in double precision."""

import operator
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from glbackend.array.arguments import as_tensor
from glbackend.array.host_calls import lazily_on_host
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import COMPLEX64, FLOAT32, Array, promote
from glbackend.core.layout import Shape, as_axis, as_ints, as_shape
from glbackend.kernels.kernel import ArraySpec
from glbackend.ops.arithmetic import real_dtype

Norm: TypeAlias = Literal["backward", "ortho", "forward"]

_TAKE_REALS = ("rfft", "rfftn", "ihfft")
_GIVE_REALS = ("irfft", "irfftn", "hfft")


def fft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The discrete Fourier transform along `axis`, cut or zero-padded to `n`. Runs on NumPy.

    `norm` says which direction is divided by the length; "ortho" divides both by its root.
    """
    return _along_axis("fft", x, n, axis, norm)


def ifft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The inverse of `fft`. Runs on NumPy."""
    return _along_axis("ifft", x, n, axis, norm)


def rfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The `n // 2 + 1` non-negative frequencies of the `fft` of real `x`. Runs on NumPy."""
    return _along_axis("rfft", x, n, axis, norm)


def irfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The inverse of `rfft`: `n` real values, by default an even number. Runs on NumPy."""
    return _along_axis("irfft", x, n, axis, norm)


def hfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The `n` real frequencies of a Hermitian signal, given its first half. Runs on NumPy."""
    return _along_axis("hfft", x, n, axis, norm)


def ihfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The inverse of `hfft`, for real `x`. Runs on NumPy."""
    return _along_axis("ihfft", x, n, axis, norm)


def fftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """`fft` along each of `axes`, by default all, with the lengths `s`. Runs on NumPy."""
    return _along_axes("fftn", x, s, axes, norm)


def ifftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """The inverse of `fftn`. Runs on NumPy."""
    return _along_axes("ifftn", x, s, axes, norm)


def rfftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """`rfft` along the last of `axes`, then `fft` along the others. Runs on NumPy."""
    return _along_axes("rfftn", x, s, axes, norm)


def irfftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """The inverse of `rfftn`, where `s` gives the result's lengths. Runs on NumPy."""
    return _along_axes("irfftn", x, s, axes, norm)


def _along_axis(name: str, x: Tensor, n: int | None, axis: int, norm: Norm) -> Tensor:
    x = as_tensor(x)
    lengths = None if n is None else (operator.index(n),)
    return _transform(name, x, lengths, (as_axis(axis, x.ndim),), norm)


def _along_axes(
    name: str, x: Tensor, s: Sequence[int] | None, axes: Sequence[int] | None, norm: Norm
) -> Tensor:
    x = as_tensor(x)
    lengths = None if s is None else as_ints(s)
    if axes is None:
        axes = range(-(x.ndim if lengths is None else len(lengths)), 0)
    chosen = tuple(as_axis(axis, x.ndim) for axis in as_ints(axes))
    if lengths is not None:
        if len(lengths) != len(chosen):
            raise ValueError(f"{name}: the lengths {lengths} do not pair up with the axes {chosen}")
        lengths = tuple(
            x.shape[at] if n == -1 else n for n, at in zip(lengths, chosen, strict=True)
        )
    if chosen:
        return _transform(name, x, lengths, chosen, norm)
    if name in ("rfftn", "irfftn"):
        raise ValueError(f"{name} needs at least one axis")
    return x.device.asarray(x, promote(x.dtype, COMPLEX64))


def _transform(name: str, x: Tensor, lengths: Shape | None, axes: Shape, norm: Norm) -> Tensor:
    if name in _TAKE_REALS and x.dtype.kind == "c":
        raise TypeError(f"{name} takes real numbers, not {x.dtype}; use real, or fft")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'{name}: norm is "backward", "ortho" or "forward", not {norm!r}')
    if lengths is None:
        lengths = tuple(x.shape[axis] for axis in axes)
        if name in _GIVE_REALS:
            lengths = (*lengths[:-1], 2 * (lengths[-1] - 1))
    if min(lengths) < 1:
        raise ValueError(f"{name} needs at least one point along each axis, not {lengths}")
    # NumPy works through the axes in these orders, which shows if one is named twice.
    sizes = list(zip(axes, lengths, strict=True))
    if name in _TAKE_REALS:
        sizes[-1] = (axes[-1], lengths[-1] // 2 + 1)
    last_sizes = dict(sizes if name in _GIVE_REALS else reversed(sizes))
    shape = as_shape([last_sizes.get(axis, size) for axis, size in enumerate(x.shape)])
    dtype = promote(x.dtype, COMPLEX64)
    result = ArraySpec(shape, real_dtype(dtype) if name in _GIVE_REALS else dtype)
    return lazily_on_host(name, _transformed, [x], (name, lengths, axes, norm), result)


def _transformed(array: Array, name: str, lengths: Shape, axes: Shape, norm: Norm) -> Array:
    wide, function = np.asarray(array, promote(array.dtype, FLOAT32)), getattr(np.fft, name)
    if name.endswith("n"):
        return function(wide, lengths, axes, norm)
    return function(wide, lengths[0], axes[0], norm)
