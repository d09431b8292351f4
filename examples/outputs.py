"""Writes an example's output, so that a failure leaves the earlier file as it was."""

import sys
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


@contextmanager
def page_folder(folder: Path, title: bytes) -> Iterator[Path]:
    """Give the path of a folder's page, unless another page is there, and say how to serve it."""
    index = folder / "index.html"
    try:
        if index.exists() and title not in index.read_bytes():
            raise FileExistsError(f"{index} is another page, and would be lost")
        yield index
    except OSError as error:
        sys.exit(f"cannot write {folder}: {error.strerror or error}")
    print(f"wrote {index}; browsers load a model only from a server:")
    print(f'python -m http.server --bind 127.0.0.1 --directory "{folder}"')
