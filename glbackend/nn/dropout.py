"""Dropout, with PyTorch's arguments."""

from typing import Any

from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT32
from glbackend.nn.arguments import check_updatable, in_working_dtype
from glbackend.random.generator import BaseGenerator, Generator

_UNSEEDED = Generator()


def dropout(
    input: Tensor,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    generator: BaseGenerator[Any] | None = None,
) -> Tensor:
    """Zero each element with the probability `p`, and divide the others by 1 - p.

    It is PyTorch's `dropout`, with another random stream.

    Args:
        training: if False, return `input` as it is.
        inplace: write the result to `input`.
        generator: one from `gl.random.default_rng(seed)`, for a repeatable run.

    Raises:
        ValueError: `p` is not from 0 to 1.
        TypeError: `generator` is another kind, or `inplace` is set and `input` is no float tensor.
    """
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be from 0 to 1, not {p}")
    if not isinstance(generator, BaseGenerator | None):
        raise TypeError("dropout: generator must come from gl.random.default_rng")
    x, dtype = in_working_dtype("dropout", input)
    if inplace:
        check_updatable("dropout", "input", input)
    if not training or p == 0:
        return input if isinstance(input, Tensor) else in_dtype(x, dtype)
    draws = (generator or _UNSEEDED)._draw_beside(x.shape, x).uniform(FLOAT32)
    result = in_dtype(x * in_dtype(draws >= p, x.dtype) * (1 / (1 - p) if p < 1 else 0), dtype)
    if inplace:
        input[...] = result
    return input if inplace else result
