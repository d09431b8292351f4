"""The Array API's inspection functions and constants."""

from math import e, inf, nan, pi
from typing import Any

from glbackend.api.data_types import isdtype
from glbackend.array.arguments import as_backend
from glbackend.array.default_backend import default_backend
from glbackend.array.tensor import Backend
from glbackend.core.dtypes import ALL, COMPLEX64, FLOAT16, FLOAT32, INT64, DType
from glbackend.core.layout import MAX_RANK

__all__ = ["__array_namespace_info__", "e", "inf", "nan", "newaxis", "pi"]

newaxis = None

_STANDARD_DTYPES = sorted(ALL - {FLOAT16}, key=lambda dtype: (dtype.kind, dtype.itemsize))


class Info:
    """The Array API's inspection functions. A device is a `Backend`."""

    def capabilities(self) -> dict[str, Any]:
        """Report the standard's optional features. Every backend has the same."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Backend:
        """Return the backend that new tensors go to."""
        return default_backend()

    def devices(self) -> tuple[Backend, ...]:
        """List the default backend alone. Backends that you create are not tracked."""
        return (default_backend(),)

    def default_dtypes(self, *, device: Backend | None = None) -> dict[str, DType]:
        """Report the default dtypes of Python numbers and of indices, the same on every backend."""
        _check_device(device)
        return {
            "real floating": FLOAT32,
            "complex floating": COMPLEX64,
            "integral": INT64,
            "indexing": INT64,
        }

    def dtypes(
        self, *, device: Backend | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """List the standard's dtypes of `kind` by name. float16 works, but is not among them."""
        _check_device(device)
        return {
            dtype.name: dtype for dtype in _STANDARD_DTYPES if kind is None or isdtype(dtype, kind)
        }


def __array_namespace_info__() -> Info:
    """Return the Array API's object that reports capabilities, devices and dtypes."""
    return Info()


def _check_device(device: Backend | None) -> None:
    if device is not None:  # asking about the default must not open a context
        as_backend(device)
