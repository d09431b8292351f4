"""Puts a result where `out=` or `copyto` asks for it."""

from typing import Any

import numpy as np

from glbackend.api import searching
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL
from glbackend.core.errors import UnsupportedError
from glbackend.graph.scalars import TracedScalar


def deliver(result: Tensor, out: Any) -> Tensor:
    """Write `result` to `out` and return that, or return `result` if there is no `out`."""
    if out is None:
        return result
    if not isinstance(out, Tensor | np.ndarray) or out.dtype != result.dtype:
        # NumPy may compute in the dtype of `out`.
        raise UnsupportedError(f"out is not a {result.dtype} array")
    if out.shape != result.shape:
        raise ValueError(f"out has the shape {out.shape}, and the result {result.shape}")
    copy_to(out, result)
    return out  # type: ignore[return-value]


def copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Write `src` to a tensor or to NumPy's array, as `np.copyto` does."""
    if not isinstance(dst, Tensor):
        src, where = (x.numpy() if isinstance(x, Tensor) else x for x in (src, where))
        np.copyto(dst, src, casting, where)
        return
    if isinstance(src, TracedScalar):
        src = dst.device.asarray(src, dst.dtype if dst.dtype.kind in "fc" else None)
    if not isinstance(src, Tensor):
        converted = np.empty(np.shape(src), dst.dtype)
        np.copyto(converted, src, casting)
        src = dst.device.asarray(converted)
    value = src.astype(dst.dtype, casting=casting)
    if where is not True and getattr(where, "dtype", BOOL) != BOOL:
        raise UnsupportedError(f"where must hold bools, not {where.dtype}")
    with dst.device._engine.lock:  # or another thread's write could fall between ours and its read
        dst[...] = value if where is True else searching.where(where, value, dst)
