"""Writes an example's output, so that a failure leaves the earlier file as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex


@contextmanager
def replacing(output: str | Path) -> Iterator[Path]:
    """Give a path to write, with `output`'s suffix, and then move that file to `output`."""
    if Path(output).exists() and not Path(output).is_file():  # such as /dev/stdout
        yield Path(output)
        return
    path = Path(output).resolve()
    draft = path.with_name(f".{token_hex(4)}.{Path(output).name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
