"""Figures as Markdown, ready to paste."""

from collections.abc import Iterable

from numpy import format_float_positional


def power(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 and size >= 1024 else f"{size:,}"


def rounded(figure: float, digits: int) -> str:
    """To that many significant digits, with no exponent."""
    return format_float_positional(figure, digits, fractional=False, trim="-")


def table(header: list[str], lines: Iterable[Iterable[object]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
