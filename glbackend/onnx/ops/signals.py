"""Fourier transforms and their windows. A last axis of 1 or 2 holds each number's parts."""

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import apply, widen_half
from glbackend.array.tensor import record
from glbackend.core.dtypes import Array, DType
from glbackend.core.layout import Layout, as_axis
from glbackend.graph import build
from glbackend.onnx.operators import Flag, from_body, op
from glbackend.onnx.values import cast
from glbackend.ops.internal import FROM_PARTS

from_body(
    "BlackmanWindow", "HammingWindow", "HannWindow", dtypes=["output_datatype"], periodic=(0, 1)
)


def _numbers(x: Tensor) -> Tensor:
    if x.shape[-1:] not in ((1,), (2,)):
        raise ValueError(
            f"the last axis of {x.shape} must have 1 element, or 2 for complex numbers"
        )
    x = widen_half(x)
    return x[..., 0] if x.shape[-1] == 1 else apply(FROM_PARTS, x[..., 0], x[..., 1])


def _spectrum(samples: Tensor, length: int | None, axis: int, onesided: int) -> Tensor:
    """Compute the forward transform, with the real and imaginary parts on a last axis.

    PyTorch exports a phase as `atan(im / re)`, turned by π according to `im > 0`. That works only
    because ONNX Runtime's rounding noise leaves no bin empty and, unless the length is a power of
    two, none real. Our FFT often cancels exactly, so such a bin is moved by ε² times the peak: ε
    times the rounding error of any FFT. An empty bin then has the phase 0 and a negative one +π,
    as in PyTorch. Silence stays 0.
    """
    z = (gl.fft.rfft if onesided else gl.fft.fft)(samples, n=length, axis=axis)
    real, imaginary = z.real, z.imag
    if z.size:
        peak = gl.max(gl.maximum(abs(real), abs(imaginary)), axis=axis, keepdims=True)
        peak = gl.where(gl.isfinite(peak), gl.stop_gradient(peak), 0)
        least = peak * float(gl.finfo(real.dtype).eps) ** 2
        if (length or samples.shape[axis]).bit_count() > 1:
            imaginary = imaginary + gl.where((imaginary == 0) & (real < 0), least, 0)
        # The sum also turns -0 into 0, so that `im / re` has the sign of `im`.
        real = real + gl.where((real == 0) & (imaginary == 0), least, 0)
    return gl.stack([real, imaginary], axis=-1)


@op("DFT")
def dft(
    x: Tensor, length: int | None = None, axis: int = -2, *, inverse: Flag, onesided: Flag
) -> Tensor:
    numbers, axis = _numbers(x), as_axis(axis, x.ndim)
    if not inverse:
        return cast(_spectrum(numbers, length, axis, onesided), x.dtype)
    z = (gl.fft.irfft if onesided else gl.fft.ifft)(numbers, n=length, axis=axis)
    return cast(z[..., None] if onesided else gl.stack([z.real, z.imag], axis=-1), x.dtype)


@op("STFT")
def stft(
    signal: Tensor,
    step: int,
    window: Tensor | None = None,
    length: int | None = None,
    *,
    onesided: Flag,
) -> Tensor:
    if signal.ndim not in (2, 3):
        raise ValueError(f"the signal must be (batch, samples, 1 or 2), not {signal.shape}")
    samples = _numbers(signal if signal.ndim == 3 else signal[..., None])  # as PyTorch exports it
    batch, total = samples.shape
    if length is None:
        length = total if window is None else window.size
    if step < 1 or not 0 < length <= total:
        raise ValueError(f"frames of {length}, {step} apart, do not fit in {total} samples")
    overlapping = Layout((batch, (total - length) // step + 1, length), (total, step, 1))
    frames = record(signal.device, build.view(samples._node, overlapping))
    frames = frames if window is None else frames * window.reshape(length)
    return cast(_spectrum(frames, length, -1, onesided), signal.dtype)


@op("MelWeightMatrix")
def mel_weights(
    bands: int, length: int, rate: int, low: float, high: float, *, output_datatype: DType
) -> Tensor:
    """Make triangular filters, with their corners on whole bins and evenly spaced in pitch."""
    ends = np.log1p(np.array([low, high]) / 700)
    hertz = 700 * np.expm1(np.linspace(ends[0], ends[1], bands + 2, endpoint=False))
    corners: Array = (length + 1) * hertz // rate
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    rising = (bins - left) / np.maximum(peak - left, 1)
    falling = (right - bins) / np.maximum(right - peak, 1)
    weights = np.where(bins == peak, 1, np.maximum(np.where(bins < peak, rising, falling), 0))
    return gl.asarray(weights.astype(output_datatype), output_datatype)
