"""What the writers of the generated pages share: tables, signatures and summaries."""

import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

REFERENCE = Path(__file__).resolve().parents[1] / "docs/reference"


def heading(title: str, tool: str) -> str:
    """Open a page with its title, and a note that says which tool writes it."""
    return f"# {title}\n\n<!-- Written by `python -m tools.{tool}`. Do not edit this page. -->\n"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def summary(obj: object) -> str:
    """Take the first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(obj) or "").partition("\n\n")[0].split())


def signature(function: Any, is_method: bool = False) -> str:
    """Write a function's parameters as a user would, with no annotations and no `self`."""
    parameters = [
        each.replace(annotation=each.empty, default=_shown(each.default))
        for each in inspect.signature(function).parameters.values()
        if not each.name.startswith("_")
    ]
    if is_method and parameters and parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        del parameters[0]
    return str(inspect.Signature(parameters))


def _cell(text: str) -> str:
    return text.replace("|", r"\|")


class _Text(str):
    """Text that a signature shows as it is, with no quotes."""

    __repr__ = str.__str__


def _shown(default: object) -> object:
    """Spell a default in the same way on every version of Python and NumPy."""
    if default is inspect.Parameter.empty:
        return default
    if isinstance(default, str):
        return _Text(f'"{default}"')
    if isinstance(default, np.dtype):
        return _Text(default.name)
    if isinstance(default, tuple):
        return tuple(map(_shown, default))
    if default is None or type(default) in (bool, int, float, complex):
        return default
    return _Text(getattr(default, "__name__", "..."))  # "..." stands for "not given"
