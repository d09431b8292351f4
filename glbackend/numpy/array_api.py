"""`glbackend.numpy`, as `x.__array_namespace__()` gives it: with 0-d arrays in place of scalars.

The Array API standard requires those, and its libraries refuse one of NumPy's beside our arrays.
"""

from functools import cache, wraps
from inspect import isfunction
from typing import Any

import numpy as np

from glbackend import numpy as namespace
from glbackend.array.tensor import Tensor


@cache
def __getattr__(name: str) -> Any:
    if name == "__path__":  # it is no package
        raise AttributeError(name)
    found = getattr(namespace, name)
    if not (isfunction(found) or isinstance(found, namespace.ufunc)):
        return found

    @wraps(found, updated=())
    def function(*arguments: Any, **options: Any) -> Any:
        result = found(*arguments, **options)
        return (
            namespace.asarray(result)
            if isinstance(result, Tensor | np.generic) and not result.ndim
            else result
        )

    return function
