"""Lays a model's weights out in files, as rows that are ready to upload."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glbackend.core.dtypes import Array

FILE_BYTES = 4 << 20  # a page holds a few files at a time, and uploads each in one go
_ALIGNMENT = 4  # of a typed array in its buffer


class Weight(NamedTuple):
    """The contents of one texture."""

    texture: int
    width: int  # in texels
    words: Array  # flat, and four to a texel


class RowRange(NamedTuple):
    """Neighbouring rows of a texture."""

    texture: int
    first_row: int
    size: int  # in words
    offset: int  # in the file's bytes


class WeightFile(NamedTuple):
    content: bytearray
    pieces: list[RowRange]


def weight_files(weights: Iterable[Weight]) -> Iterator[WeightFile]:
    """Pack the weights into files of up to `FILE_BYTES`, cutting them only between rows."""
    file = WeightFile(bytearray(), [])
    for texture, width, words in weights:
        row, row_bytes = 0, 4 * width * words.itemsize
        while words.size:
            rows = (FILE_BYTES - len(file.content)) // row_bytes
            if not rows:
                yield file
                file = WeightFile(bytearray(), [])
                continue
            part, words = words[: 4 * width * rows], words[4 * width * rows :]
            file.pieces.append(RowRange(texture, row, part.size, len(file.content)))
            file.content.extend(part.tobytes() + bytes(-part.nbytes % _ALIGNMENT))
            row += rows
    if file.pieces:
        yield file
