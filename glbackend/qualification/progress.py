"""A progress bar on stderr."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_CELLS = 20


def with_progress(items: Sequence[_Item], label: Callable[[_Item], str]) -> Iterator[_Item]:
    """Yields `items`. A terminal's bar is redrawn in place; a log gets a line for each cell."""
    is_terminal, shown = sys.stderr.isatty(), -1
    width = shutil.get_terminal_size().columns - 1
    try:
        for done, item in enumerate(items):
            cells = _CELLS * done // len(items)
            line = f"[{'#' * cells:<{_CELLS}}] {done}/{len(items)} {label(item)}"
            if is_terminal:
                print(f"\r{line:<{width}.{width}}", end="", file=sys.stderr, flush=True)
            elif cells > shown:
                print(line, file=sys.stderr, flush=True)
            shown = cells
            yield item
    finally:
        if is_terminal:
            print(f"\r{'':<{width}}\r", end="", file=sys.stderr, flush=True)
