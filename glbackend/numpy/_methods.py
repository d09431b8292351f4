"""The array's methods that are also functions. NumPy's dispatch hands each call to ours."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array.reductions import Axes
from glbackend.array.tensor import Tensor

_numpy: Any = np  # its stubs know only its own arrays


class FunctionMethods(Tensor):
    """Each method is the function of the same name, with the array as its first argument."""

    __slots__ = ()

    def all(
        self, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
    ) -> Self:
        return _numpy.all(self, axis, out, keepdims, where=where)

    def any(
        self, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
    ) -> Self:
        return _numpy.any(self, axis, out, keepdims, where=where)

    def argmax(self, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Self:
        return _numpy.argmax(self, axis, out, keepdims=keepdims)

    def argmin(self, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Self:
        return _numpy.argmin(self, axis, out, keepdims=keepdims)

    def argpartition(self, kth: Any, axis: int | None = -1, *rest: Any, **options: Any) -> Self:
        return _numpy.argpartition(self, kth, axis, *rest, **options)

    def argsort(self, axis: int | None = -1, *rest: Any, **options: Any) -> Self:
        return _numpy.argsort(self, axis, *rest, **options)

    def choose(self, choices: Any, out: Any = None, mode: str = "raise") -> Self:
        return _numpy.choose(self, choices, out, mode)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Self:
        return _numpy.compress(condition, self, axis, out)

    def conj(self) -> Self:
        return _numpy.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> Self:
        return _numpy.cumprod(self, axis, dtype, out)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> Self:
        return _numpy.cumsum(self, axis, dtype, out)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return _numpy.diagonal(self, offset, axis1, axis2)

    def max(
        self, axis: Axes = None, out: Any = None, keepdims: bool = False, *rest: Any, **options: Any
    ) -> Self:
        return _numpy.max(self, axis, out, keepdims, *rest, **options)

    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        return _numpy.mean(self, axis, dtype, out, keepdims, where=where)

    def min(
        self, axis: Axes = None, out: Any = None, keepdims: bool = False, *rest: Any, **options: Any
    ) -> Self:
        return _numpy.min(self, axis, out, keepdims, *rest, **options)

    def nonzero(self) -> tuple[Self, ...]:
        return _numpy.nonzero(self)

    def partition(self, kth: Any, axis: int = -1, *rest: Any, **options: Any) -> None:
        """Partition the array in place."""
        self[...] = _numpy.partition(self, kth, axis, *rest, **options)

    def prod(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *rest: Any, **options: Any
    ) -> Self:
        return _numpy.prod(self, axis, dtype, *rest, **options)

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        _numpy.put(self, indices, values, mode)

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        return _numpy.repeat(self, repeats, axis)

    def searchsorted(self, v: Any, side: str = "left", sorter: Any = None) -> Self:
        return _numpy.searchsorted(self, v, side, sorter)

    def sort(self, axis: int = -1, *rest: Any, **options: Any) -> None:
        """Sort the array in place."""
        self[...] = _numpy.sort(self, axis, *rest, **options)

    def std(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *rest: Any, **options: Any
    ) -> Self:
        return _numpy.std(self, axis, dtype, *rest, **options)

    def sum(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *rest: Any, **options: Any
    ) -> Self:
        return _numpy.sum(self, axis, dtype, *rest, **options)

    def take(
        self, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
    ) -> Self:
        return _numpy.take(self, indices, axis, out, mode)

    def trace(
        self,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Self:
        return _numpy.trace(self, offset, axis1, axis2, dtype, out)

    def var(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *rest: Any, **options: Any
    ) -> Self:
        return _numpy.var(self, axis, dtype, *rest, **options)
