"""`numpy.testing`. Its assertions download the arrays that they are given."""

from functools import wraps
from typing import Any

import numpy as np

from glbackend.numpy._fallback import read_by_numpy


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    original = getattr(np.testing, name)
    if not name.startswith("assert_") or name.startswith(("assert_raises", "assert_warns")):
        return original

    @wraps(original)
    def assertion(*arguments: Any, **options: Any) -> Any:
        return read_by_numpy(original, arguments, options)

    return assertion
