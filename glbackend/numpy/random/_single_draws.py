"""Gives a draw of one number the type that NumPy gives it."""

from functools import wraps
from inspect import isfunction, signature
from typing import Any, TypeVar

import numpy as np

from glbackend.numpy._boundary import Function, outermost
from glbackend.numpy._help import document

_Class = TypeVar("_Class", bound=type)


def with_single_draws(kind: _Class) -> _Class:
    """Make each public method return a number, as NumPy's does, when it draws only one."""
    numpys = getattr(np.random, kind.__name__)
    for name in dir(kind):
        if not name.startswith("_") and isfunction(method := getattr(kind, name)):
            setattr(kind, name, document(_drawing(method), getattr(numpys, name, None)))
    return kind


def _drawing(method: Function) -> Function:
    parameters = list(signature(method).parameters)

    @wraps(method)
    def draw(*arguments: Any, **options: Any) -> Any:
        result = outermost(method, arguments, options)
        if not isinstance(result, np.generic):
            return result
        given = dict(zip(parameters, arguments, strict=False)) | options
        if given.get("size") is not None:
            return arguments[0]._result(arguments[0]._backend(()).asarray(np.asarray(result)))
        return result if _keeps_dtype(method.__name__, given) else result.item()

    return draw


def _keeps_dtype(name: str, given: dict[str, Any]) -> bool:
    """Tell whether NumPy returns this single draw as its own scalar, not as Python's number."""
    if name == "choice":
        return np.ndim(given["a"]) > 0
    default = np.int64 if name == "integers" else int
    return name in ("integers", "randint") and given.get("dtype", default) not in (int, bool)
