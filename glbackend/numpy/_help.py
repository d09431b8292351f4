"""Prepares what `help()` shows: our own summary, a plain signature, and NumPy's documentation."""

from inspect import Parameter, Signature, cleandoc, isfunction, signature
from typing import Any, TypeVar

_Documented = TypeVar("_Documented")

_HEADING = (
    "NumPy's own documentation follows. glbackend's guide to porting lists what differs from it."
)


def document(ours: _Documented, numpys: Any, summary: str | None = None) -> _Documented:
    """Add the docstring of NumPy's object to ours, or to `summary`, and simplify the signature.

    The annotations are dropped, since NumPy's array-like type alone prints as five lines. So is a
    first parameter `rules`, which no caller passes.
    """
    target: Any = ours
    parts = [summary or cleandoc(target.__doc__ or "")]
    if numpys is not None and numpys.__doc__:
        parts += [_HEADING, numpys.__doc__.strip("\n")]
    target.__doc__ = "\n\n".join(filter(None, parts))
    if isfunction(ours) and target.__annotations__:
        given = signature(target).parameters.values()
        plain = [Parameter(x.name, x.kind, default=x.default) for x in given if x.name != "rules"]
        target.__signature__ = Signature(plain, __validate_parameters__=False)
    return ours
