"""Losses, with PyTorch's arguments."""

from typing import Any

from glbackend.api.activations import softplus
from glbackend.api.elementwise import square
from glbackend.api.indexing import take
from glbackend.api.manipulation import broadcast_to
from glbackend.api.ranges import arange
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors
from glbackend.array.composites import with_pullback
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import DType, float_dtype, promote
from glbackend.kernels.products import accumulator
from glbackend.nn.arguments import checked_labels, in_working_dtype
from glbackend.nn.normalization import log_softmax


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Compute the cross-entropy between logits and target classes, as PyTorch does.

    Args:
        input: logits of shape ([batch,] classes, ...).
        target: each sample's class, in `input`'s shape without the classes. Floats of `input`'s
            own shape are probabilities instead.
        weight: a factor for each class. With classes as the target, the mean is a weighted one.
        ignore_index: a target class whose samples add no loss, and do not count in the mean.
        reduction: "mean", "sum", or "none" for each sample's loss.
        label_smoothing: the share of each target, from 0 to 1, to spread evenly over the classes.
        size_average, reduce: PyTorch's older spelling of `reduction`, which they override.

    Raises:
        IndexError: a class is negative or too large. It is raised when the result is read.
        ValueError: a shape is wrong, or `reduction` or `label_smoothing` is not one of those.
    """
    name, reduction = "cross_entropy", _reduction(size_average, reduce, reduction)
    x, target = as_tensors([input, target])
    (x, weight, shares), dtype = _floats(
        name, x, weight, target if target.dtype.kind == "f" else None
    )
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"{name}: label_smoothing must be from 0 to 1, not {label_smoothing}")
    axis = int(x.ndim > 1)
    if not x.ndim or not x.shape[axis]:
        raise ValueError(f"{name} takes input of shape ([batch,] classes, ...), not {x.shape}")
    classes, samples = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
    if weight is not None and weight.shape != (classes,):
        raise ValueError(f"{name}: weight must have shape {(classes,)}, not {weight.shape}")
    wanted = samples if shares is None else x.shape
    if target.shape != wanted:
        raise ValueError(
            f"{name}: for input {x.shape}, a target of {target.dtype} must have shape {wanted}, "
            f"not {target.shape}"
        )
    by_class = (classes, *[1] * (x.ndim - axis - 1))
    costs = -log_softmax(x, axis)
    costs = costs if weight is None else costs * weight.reshape(by_class)
    if shares is not None:
        if label_smoothing:
            shares = shares * (1 - label_smoothing) + label_smoothing / classes
        return _reduced((costs * shares).sum(axis), reduction, dtype)

    is_kept = target != ignore_index
    labels = checked_labels(name, "target", where(is_kept, target, target.dtype.type(0)), classes)
    # A comparison picks each sample's cost, since a lookup's gradient would be a scatter.
    chosen = where(is_kept, labels, -1).reshape(*samples[:axis], 1, *samples[axis:])
    losses = _kept(costs, arange(classes, device=x.device).reshape(by_class) == chosen).sum(axis)
    if label_smoothing:
        spread = _kept(costs.sum(axis), is_kept) * (label_smoothing / classes)
        losses = losses * (1 - label_smoothing) + spread
    if reduction != "mean" or not losses.size:
        return _reduced(losses, reduction, dtype)
    shares = is_kept if weight is None else where(is_kept.ravel(), take(weight, labels.ravel()), 0)
    return in_dtype(losses.sum() / in_dtype(shares, x.dtype).sum(), dtype)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Compute the mean squared error between `input` and `target`, as PyTorch does.

    Args:
        reduction: "mean", "sum", or "none" for each element's loss.
        weight: a factor for each element. The mean is then a weighted one.
        size_average, reduce: PyTorch's older spelling of `reduction`, which they override.

    Raises:
        ValueError: `reduction` is unknown, or the shapes differ, of which PyTorch only warns.
    """
    name, reduction = "mse_loss", _reduction(size_average, reduce, reduction)
    (x, y, weight), dtype = _floats(name, input, target, weight)
    _check_shapes(name, x, target=y, weight=weight)
    losses = square(x - y)
    if weight is not None and reduction == "mean":
        return in_dtype((losses * weight).sum() / weight.sum(), dtype)
    return _reduced(losses if weight is None else losses * weight, reduction, dtype)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Compute the binary cross-entropy between `sigmoid(input)` and `target`, as PyTorch does.

    Args:
        target: probabilities, in `input`'s shape.
        weight: a factor for each loss, which broadcasts to that shape.
        reduction: "mean", "sum", or "none" for each element's loss.
        pos_weight: a factor for the term of the positive class, which broadcasts too.
        size_average, reduce: PyTorch's older spelling of `reduction`, which they override.

    Raises:
        ValueError: a shape does not fit `input`'s, or `reduction` is unknown.
    """
    name = "binary_cross_entropy_with_logits"
    reduction = _reduction(size_average, reduce, reduction)
    (x, y, weight, pos_weight), dtype = _floats(name, input, target, weight, pos_weight)
    _check_shapes(name, x, target=y)
    positive = y if pos_weight is None else y * broadcast_to(pos_weight, x.shape)
    losses = positive * softplus(-x) + (1 - y) * softplus(x)  # neither term cancels the other
    losses = losses if weight is None else losses * broadcast_to(weight, x.shape)
    return _reduced(losses, reduction, dtype)


def _kept(x: Tensor, mask: Tensor) -> Tensor:
    """Zero `x` outside `mask`. Unlike `where`, it sends no mask down the backward pass."""
    return with_pullback("cross_entropy", where(mask, x, 0), [x, mask], _kept_pullback)


def _kept_pullback(step: Any, g: Tensor) -> list[Tensor | None]:
    return [where(step.operands[1], g, 0), None]


def _floats(name: str, *values: Tensor | None) -> tuple[list[Any], DType]:
    """Convert `values` to one working dtype, and return the result's dtype with them."""
    given = as_tensors([x for x in values if x is not None])
    # Integer labels must not widen the dtype of float inputs.
    kinds = [x._kind for x in given if x.dtype.kind in "fc"] or [x._kind for x in given]
    dtype = float_dtype(promote(*kinds))
    each = (in_working_dtype(name, in_dtype(x, accumulator(dtype)))[0] for x in given)
    return [None if x is None else next(each) for x in values], dtype


def _check_shapes(name: str, x: Tensor, **others: Tensor | None) -> None:
    for label, other in others.items():
        if other is not None and other.shape != x.shape:
            raise ValueError(
                f"{name}: {label} must have input's shape {x.shape}, not {other.shape}"
            )


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Check `reduction`, which PyTorch's two older arguments override."""
    if size_average is not None or reduce is not None:
        is_summed = size_average is not None and not size_average
        return "none" if reduce is not None and not reduce else "sum" if is_summed else "mean"
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f'reduction must be "none", "sum" or "mean", not {reduction!r}')
    return reduction


def _reduced(losses: Tensor, reduction: str, dtype: DType) -> Tensor:
    if reduction != "none":
        losses = losses.sum() if reduction == "sum" else losses.mean()
    return in_dtype(losses, dtype)
