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
    """Look up a kernel by the name that another engine gives it.

    Args:
        engine: "megengine", "tfjs", "tract", "webdnn" or "xnnpack".
        name: one of `names(engine)`.

    Returns:
        A function that takes tensors, and then the kernel's parameters by keyword.

    Raises:
        ValueError: the engine or the name is unknown.
    """
    return _look_up(_look_up(_ENGINES, engine, "engine"), name, f"{engine} kernel")


def names(engine: str) -> list[str]:
    """List the names of an engine's kernels, sorted.

    Raises:
        ValueError: `engine` is not one of those that `kernel` takes.
    """
    return sorted(_look_up(_ENGINES, engine, "engine"))


def _look_up(table: Mapping[str, _Entry], key: str, kind: str) -> _Entry:
    if key in table:
        return table[key]
    spellings = {name.lower(): name for name in sorted(table)}
    nearest = get_close_matches(str(key).lower(), spellings, n=1)
    if nearest:
        raise ValueError(f"unknown {kind} {key!r}; did you mean {spellings[nearest[0]]!r}?")
    raise ValueError(f"unknown {kind} {key!r}; choose from {', '.join(spellings.values())}")
