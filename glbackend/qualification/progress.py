"""Shows a long run's progress on stderr, and saves its results as it goes."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

_Item = TypeVar("_Item")
_CELLS = 20


def with_progress(items: Sequence[_Item], label: Callable[[_Item], str]) -> Iterator[_Item]:
    """Yield `items` under a progress bar. A terminal's is redrawn; a log gets a line a cell."""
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


def save_whole(path: Path, text: str) -> None:
    """Replace a file's text in one step, so that a kill leaves either the old or the new."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
