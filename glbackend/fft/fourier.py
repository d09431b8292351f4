"""The Fourier transforms. They give single precision unless the input has 64 bits."""

import operator
from collections.abc import Sequence
from typing import cast

from glbackend.array.arguments import as_tensor
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import COMPLEX64, DType, promote
from glbackend.core.layout import Shape, as_axis, as_ints, as_shape, contiguous
from glbackend.graph import build
from glbackend.graph.movement import concat, with_axis
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.fourier import GIVE_REALS, TAKE_REALS, Fourier, Norm, Transform
from glbackend.ops.arithmetic import real_dtype


def fft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Compute the discrete Fourier transform along one axis, as `numpy.fft.fft` does.

    Any length takes O(n log n). The result is complex64, or complex128 for 64-bit input.

    Args:
        n: crop x, or pad it with zeros, to this length first.
        norm: which direction is divided by the length: "backward" or "forward". "ortho" divides
            both by its square root.

    Raises:
        ValueError: `axis` is out of range, the length is less than 1, or `norm` is unknown.
    """
    return _along_axis("fft", x, n, axis, norm)


def ifft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Compute the inverse of `fft`, with the same arguments and errors."""
    return _along_axis("ifft", x, n, axis, norm)


def rfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Compute the `n // 2 + 1` non-negative frequencies of the `fft` of a real signal.

    Arguments and errors are those of `fft`. A complex x is a TypeError.
    """
    return _along_axis("rfft", x, n, axis, norm)


def irfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Compute the inverse of `rfft`, which is a real signal.

    `n` is the length of the result, by default 2 · (m - 1) for m frequencies, so pass it to get an
    odd length back. The other arguments and the errors are those of `fft`.
    """
    return _along_axis("irfft", x, n, axis, norm)


def hfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Compute the real spectrum of a signal with Hermitian symmetry, given its first half.

    Arguments and errors are those of `irfft`.
    """
    return _along_axis("hfft", x, n, axis, norm)


def ihfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Compute the inverse of `hfft`: the first half of a signal, from its real spectrum.

    Arguments and errors are those of `rfft`.
    """
    return _along_axis("ihfft", x, n, axis, norm)


def fftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """Compute the discrete Fourier transform along several axes, as `numpy.fft.fftn` does.

    Args:
        s: crop or pad each of `axes` to these lengths first. -1 keeps an axis as it is.
        axes: by default all, or the last `len(s)`.
        norm: as in `fft`.

    Raises:
        ValueError: `s` and `axes` differ in length, or for any reason that `fft` has.
    """
    return _along_axes("fftn", x, s, axes, norm)


def ifftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """Compute the inverse of `fftn`, with the same arguments and errors."""
    return _along_axes("ifftn", x, s, axes, norm)


def rfftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """Transform a real x along several axes: `rfft` along the last, and `fft` along the others.

    Arguments and errors are those of `fftn`. A complex x is a TypeError.
    """
    return _along_axes("rfftn", x, s, axes, norm)


def irfftn(
    x: Tensor,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Tensor:
    """Compute the inverse of `rfftn`, which is real.

    `s` is the result's lengths. By default the last is 2 · (m - 1) for m frequencies, so pass it to
    get an odd length back. The other arguments and the errors are those of `fftn`.
    """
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
    return x.device.asarray(x, promote(x._kind, COMPLEX64))


def _transform(name: str, x: Tensor, lengths: Shape | None, axes: Shape, norm: Norm) -> Tensor:
    """Apply the transform `name` along the last of `axes`, and `fft` or `ifft` along the others."""
    function = cast(Transform, name.removesuffix("n"))
    if function in TAKE_REALS and x.dtype.kind == "c":
        raise TypeError(f"{name} takes real numbers, not {x.dtype}; use real, or fft")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'{name}: norm is "backward", "ortho" or "forward", not {norm!r}')
    if lengths is None:
        lengths = tuple(x.shape[axis] for axis in axes)
        if function in GIVE_REALS:
            lengths = (*lengths[:-1], 2 * (lengths[-1] - 1))
    if min(lengths) < 1:
        raise ValueError(f"{name} needs at least one point along each axis, not {lengths}")
    others: Transform = "ifft" if function.startswith("i") else "fft"
    steps = [
        Fourier(function if at == len(axes) - 1 else others, axis, length, norm or "backward")
        for at, (axis, length) in enumerate(zip(axes, lengths, strict=True))
    ]
    dtype, admit = promote(x._kind, COMPLEX64), x.device._engine.admit
    node = admit(build.cast(x._node, dtype if x.dtype.kind == "c" else real_dtype(dtype)))
    # This is NumPy's order of the axes. It changes the result if an axis is named twice.
    for step in steps if function in GIVE_REALS else reversed(steps):
        node = admit(_transformed(node, step, dtype))
    return record(x.device, node)


def _transformed(node: Node, step: Fourier, dtype: DType) -> Node:
    whole, half = step.length, step.length // 2 + 1
    if step.function in GIVE_REALS:
        node, dtype = _resized(build.cast(node, dtype), step.axis, half), real_dtype(dtype)
    else:
        node = _resized(node, step.axis, whole)
    length = half if step.function in TAKE_REALS else whole
    return Call(step, as_shape(with_axis(node.shape, step.axis, length)), dtype, (node,))


def _resized(node: Node, axis: int, length: int) -> Node:
    """Crop `node`, or pad it with zeros, to `length` along `axis`."""
    shape, missing = as_shape(with_axis(node.shape, axis, length)), length - node.shape[axis]
    if not node.size:
        return build.constant(0, node.dtype, shape)
    if missing <= 0:
        return build.view(node, contiguous(node.shape)._replace(shape=shape))
    return concat([node, build.constant(0, node.dtype, with_axis(shape, axis, missing))], axis)
