"""Other engines' kernels by their own names, for porting a model or a kernel test."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from glbackend.compat import megengine, tfjs, tract, webdnn, xnnpack

__all__ = ["kernel", "names"]

_Entry = TypeVar("_Entry")

_ENGINES = {
    "megengine": megengine.KERNELS,
    "tfjs": tfjs.KERNELS,
    "tract": tract.KERNELS,
    "webdnn": webdnn.KERNELS,
    "xnnpack": xnnpack.KERNELS,
}


def kernel(engine: str, name: str) -> Callable[..., Any]:
    """The function that `engine` calls `name`. It takes tensors, then parameters by keyword."""
    return _look_up(_look_up(_ENGINES, engine, "engine"), name, f"{engine} kernel")


def names(engine: str) -> list[str]:
    """The names of `engine`'s kernels, sorted."""
    return sorted(_look_up(_ENGINES, engine, "engine"))


def _look_up(table: Mapping[str, _Entry], key: str, kind: str) -> _Entry:
    if key in table:
        return table[key]
    spellings = {name.lower(): name for name in sorted(table)}
    nearest = get_close_matches(str(key).lower(), spellings, n=1)
    if nearest:
        raise ValueError(f"unknown {kind} {key!r}; did you mean {spellings[nearest[0]]!r}?")
    raise ValueError(f"unknown {kind} {key!r}; choose from {', '.join(spellings.values())}")
