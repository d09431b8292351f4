"""`numpy.fft`: `gl.fft` with NumPy's arguments and dtypes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glbackend import fft as transforms
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT16, FLOAT64
from glbackend.kernels.fourier import Norm
from glbackend.numpy._arguments import ArrayLike, as_array, as_array_or_number
from glbackend.numpy._functions import implements
from glbackend.numpy._other_names import other_names
from glbackend.numpy._rules import float_dtype
from glbackend.numpy._writes import deliver

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip
__getattr__ = other_names(np.fft)

_Sizes = Sequence[int] | None
_Norm = Norm | None


@implements(np.fft.fft)
def fft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute the discrete Fourier transform along `axis`, cut or zero-padded to `n`."""
    return _transform(transforms.fft, a, norm, out, n=n, axis=axis)


@implements(np.fft.ifft)
def ifft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `fft`."""
    return _transform(transforms.ifft, a, norm, out, n=n, axis=axis)


@implements(np.fft.rfft)
def rfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute the `n // 2 + 1` non-negative frequencies of the `fft` of real `a`."""
    return _transform(transforms.rfft, a, norm, out, n=n, axis=axis)


@implements(np.fft.irfft)
def irfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `rfft`, giving `n` real values, by default an even number."""
    return _transform(transforms.irfft, a, norm, out, n=n, axis=axis)


@implements(np.fft.hfft)
def hfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute the `n` real frequencies of a Hermitian signal, given its first half."""
    return _transform(transforms.hfft, a, norm, out, n=n, axis=axis)


@implements(np.fft.ihfft)
def ihfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `hfft`."""
    return _transform(transforms.ihfft, a, norm, out, n=n, axis=axis)


@implements(np.fft.fftn)
def fftn(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute `fft` along each of `axes`, by default all, with the lengths `s`."""
    return _transform(transforms.fftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.fft2)
def fft2(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute `fftn`, by default along the last two axes."""
    return _transform(transforms.fftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.ifftn)
def ifftn(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `fftn`."""
    return _transform(transforms.ifftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.ifft2)
def ifft2(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `fft2`."""
    return _transform(transforms.ifftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.rfftn)
def rfftn(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute `rfft` along the last of `axes`, and then `fft` along the others."""
    return _transform(transforms.rfftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.rfft2)
def rfft2(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = None, out: Any = None
) -> Tensor:
    """Compute `rfftn`, by default along the last two axes."""
    return _transform(transforms.rfftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.irfftn)
def irfftn(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = None, norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `rfftn`. `s` gives the result's lengths."""
    return _transform(transforms.irfftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.irfft2)
def irfft2(
    a: ArrayLike, s: _Sizes = None, axes: _Sizes = (-2, -1), norm: _Norm = None, out: Any = None
) -> Tensor:
    """Invert `rfft2`."""
    return _transform(transforms.irfftn, a, norm, out, s=s, axes=axes)


@implements(np.fft.fftfreq)
def fftfreq(n: int, d: float = 1.0, device: Any = None) -> Tensor:
    """List the frequency of each element of the `fft` of `n` samples that are `d` apart."""
    return as_array(transforms.fftfreq(n, dtype=FLOAT64)) * (1 / as_array_or_number(d))


@implements(np.fft.rfftfreq)
def rfftfreq(n: int, d: float = 1.0, device: Any = None) -> Tensor:
    """List the frequency of each element of the `rfft` of `n` samples that are `d` apart."""
    return as_array(transforms.rfftfreq(n, dtype=FLOAT64)) * (1 / as_array_or_number(d))


@implements(np.fft.fftshift)
def fftshift(x: ArrayLike, axes: int | _Sizes = None) -> Tensor:
    """Move the zero frequency to the middle of `axes`, by default of all."""
    return transforms.fftshift(as_array(x), axes=axes)


@implements(np.fft.ifftshift)
def ifftshift(x: ArrayLike, axes: int | _Sizes = None) -> Tensor:
    """Invert `fftshift`, from which it differs for odd lengths."""
    return transforms.ifftshift(as_array(x), axes=axes)


def _transform(
    function: Callable[..., Tensor], a: ArrayLike, norm: _Norm, out: Any, **where: Any
) -> Tensor:
    x = as_array(a)
    result = function(as_array(x, float_dtype(x.dtype)), norm=norm, **where)
    # NumPy's real results keep half precision, unless a complex transform comes first.
    if x.dtype == FLOAT16 and result.dtype.kind == "f":
        named = (where.get("axis"), where.get("axes"), where.get("s"), x.shape)
        if np.size(next(axes for axes in named if axes is not None)) == 1:
            result = result.astype(FLOAT16)
    return deliver(result, out)
