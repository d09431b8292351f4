"""Puts a result where `out=` or `np.copyto` asks for it."""

from typing import Any

import numpy as np

from glbackend.api import searching
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import BOOL


def copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """`np.copyto`."""
    if not isinstance(dst, Tensor):
        src, where = (x.numpy() if isinstance(x, Tensor) else x for x in (src, where))
        np.copyto(dst, src, casting, where)
        return
    if not isinstance(src, Tensor):
        converted = np.empty(np.shape(src), dst.dtype)
        np.copyto(converted, src, casting)
        src = dst.device.asarray(converted)
    value = src.astype(dst.dtype, casting=casting)
    if where is not True:
        if getattr(where, "dtype", BOOL) != BOOL:
            raise TypeError(f"where must hold bools, not {where.dtype}")
        value = searching.where(where, value, dst)
    dst[...] = value
