"""Batch, instance and group normalization, which scale and shift each channel (axis 1)."""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any

from glbackend.api import statistical
from glbackend.api.manipulation import reshape
from glbackend.api.searching import where
from glbackend.api.special import rsqrt
from glbackend.array.arguments import backend_of
from glbackend.array.composites import with_pullback
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import DType
from glbackend.graph.derivatives import stopped
from glbackend.nn.arguments import check_updatable, in_working_dtype
from glbackend.nn.normalization import check_eps, standardize_with_statistics, standardized


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel over the batch: (x - mean) / √(variance + eps) · weight + bias.

    It is PyTorch's `batch_norm`.

    Args:
        input: (batch, channels, ...). The next four arguments have the shape (channels,).
        running_mean, running_var: the statistics to use. In training they are updated in place,
            and may be None.
        training: use the batch's own statistics, and move the running ones towards them.
        momentum: how far they move, from 0 to 1.

    Raises:
        ValueError: a shape is wrong, `eps` is negative, the running statistics are needed and
            missing, or there is only one value per channel to measure.
        TypeError: running statistics that are to be updated are not tensors of floats.
    """
    running = (running_mean, running_var)
    return _by_channel("batch_norm", input, running, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel of each sample by its own mean and variance, as PyTorch does.

    Arguments and errors are those of `batch_norm`, with `use_input_stats` in place of `training`.
    """
    running = (running_mean, running_var)
    return _by_channel(
        "instance_norm", input, running, weight, bias, use_input_stats, momentum, eps
    )


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each group of neighbouring channels in each sample, as PyTorch does.

    Args:
        input: (batch, channels, ...).
        num_groups: must divide the number of channels.
        weight, bias: (channels,), applied after normalizing.
        eps: added to the variance.

    Raises:
        ValueError: a shape is wrong, the channels do not split evenly, or `eps` is negative.
    """
    x, dtype, (weight, bias) = _prepared("group_norm", input, weight=weight, bias=bias)
    num_groups = operator.index(num_groups)
    if num_groups < 1 or x.shape[1] % num_groups:
        raise ValueError(f"group_norm cannot split {x.shape[1]} channels into {num_groups} groups")
    groups = reshape(x, (len(x), num_groups, prod(x.shape[1:]) // num_groups))
    result = reshape(standardized("group_norm", groups, (2,), eps), x.shape)
    return _scaled_and_shifted(result, weight, bias, dtype)


def _by_channel(
    name: str,
    x: Tensor,
    running: Sequence[Tensor | None],
    weight: Tensor | None,
    bias: Tensor | None,
    measures: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    """Compute `batch_norm` or `instance_norm`, with the input's own statistics if it `measures`."""
    x, dtype, (mean, variance, weight, bias) = _prepared(
        name, x, running_mean=running[0], running_var=running[1], weight=weight, bias=bias
    )
    if not measures:
        if mean is None or variance is None:
            raise ValueError(
                f"{name} needs running_mean and running_var, unless it measures its own"
            )
        check_eps(name, eps)
        scale = rsqrt(variance + eps)
        return _scaled_and_shifted(
            x - mean, scale if weight is None else scale * weight, bias, dtype
        )
    axes = (*([0] if name == "batch_norm" else []), *range(2, x.ndim))
    if x.size and prod(x.shape[axis] for axis in axes) == 1:
        raise ValueError(f"{name} needs more than one value to measure, and x is {x.shape}")
    for kept in running:
        if kept is not None:
            check_updatable(name, "running_mean and running_var", kept)
    check_eps(name, eps)
    if not x.size:
        return in_dtype(x, dtype)
    y, scale, mean, variance = standardize_with_statistics(name, x, axes, eps)
    count = x.size // mean.size
    for kept, found in zip(running, (mean, variance * (count / (count - 1))), strict=True):
        if kept is not None:
            found = statistical.mean(found, axis=0) if len(found) > 1 else found
            kept[...] = kept * (1 - momentum) + found._new(stopped(found._node)).ravel() * momentum
    if weight is None or bias is None:
        return _scaled_and_shifted(y, weight, bias, dtype)
    sources = [x, weight, bias, y, scale]
    return in_dtype(with_pullback(name, y * weight + bias, sources, _pullback, axes), dtype)


def _pullback(axes: tuple[int, ...], step: Any, g: Tensor) -> list[Tensor | None]:
    """Compute all three gradients from two sums, since the weight is constant along `axes`."""
    (_, weight, _, y, scale), (live,) = step.operands, step.live
    if live is not None:  # a NaN in a channel that was not selected stays out of the sums
        y = where(live.any(axes, keepdims=True), y, 0)
    total, weighted = g.sum(axes, keepdims=True), (g * y).sum(axes, keepdims=True)
    share = total.size / g.size
    return [
        ((g - total * share) - y * (weighted * share)) * (scale * weight),
        weighted,
        total,
        None,
        None,
    ]


def _prepared(
    name: str, x: Tensor, **vectors: Tensor | None
) -> tuple[Tensor, DType, list[Tensor | None]]:
    """Convert `x` to its working dtype, and shape each vector to broadcast over the channels.

    Returns the converted `x`, the result's dtype, and the vectors.
    """
    backend = backend_of([x, *vectors.values()])
    x, dtype = in_working_dtype(name, backend.asarray(x))
    if x.ndim < 2:
        raise ValueError(f"{name} takes x of shape (batch, channels, ...), not {x.shape}")
    shaped: list[Tensor | None] = []
    for label, vector in vectors.items():
        if vector is not None:
            vector = backend.asarray(vector, x.dtype)
            if vector.shape != x.shape[1:2]:
                raise ValueError(
                    f"{name}: {label} must have shape {x.shape[1:2]}, not {vector.shape}"
                )
            vector = reshape(vector, (vector.size, *[1] * (x.ndim - 2)))
        shaped.append(vector)
    return x, dtype, shaped


def _scaled_and_shifted(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, dtype: DType
) -> Tensor:
    x = x if weight is None else x * weight
    return in_dtype(x if bias is None else x + bias, dtype)
