"""Writes an example's output, so that a failure leaves the earlier file as it was."""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex


def check_output(parser: ArgumentParser, output: Path, formats: Sequence[str]) -> None:
    """Refuse a path that cannot be written, before the work and not after it."""
    if output.suffix.lower() not in formats:
        parser.error(f"the output's name must end in one of {', '.join(formats)}")
    if not output.parent.is_dir():
        parser.error(f"there is no folder {output.parent}")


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
