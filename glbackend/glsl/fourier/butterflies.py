"""Writes the GLSL that combines a radix's terms, one prime factor at a time.

Each root of unity is computed from its exact angle, and never as a product of others, so the error
is that of a transform with a correctly rounded table.
"""

from collections.abc import Sequence
from math import cos, pi, sin


def one_result(radix: int) -> str:
    """Write the function `combined`, which returns the sum of `term(r) * root(k, r)`."""
    writer = _ButterflyWriter(radix, every_result=False)
    (result,) = writer.transform(range(radix))
    return writer.function("Z combined(I first, I k)", [f"return {result};"])


def every_result(radix: int, doubles: bool) -> str:
    """Write the function `combined`, which stores a butterfly's results `k + q * u_done`."""
    writer = _ButterflyWriter(radix, every_result=True, doubles=doubles)
    results = writer.transform(range(radix))
    stores = [f"store_result(place, {at}, {result});" for at, result in enumerate(results)]
    return writer.function("void combined(I first, I k, int place)", stores)


class _ButterflyWriter:
    def __init__(self, radix: int, every_result: bool, doubles: bool = False) -> None:
        self._suffix = "lf" if doubles else ""  # of a literal
        self._radix = radix
        self._every_result = every_result
        self._names: dict[str, str] = {}

    def function(self, heading: str, ending: list[str]) -> str:
        lines = [f"Z {name} = {value};" for value, name in self._names.items()]
        return "\n    ".join([f"{heading} {{", *lines, *ending]) + "\n}"

    def transform(self, terms: Sequence[int]) -> list[str]:
        """Write the transform of these evenly spaced terms, and name its results."""
        size = len(terms)
        if size == 1:
            return [self._named(f"term(first, {terms[0]})")]
        prime = next(factor for factor in range(2, size + 1) if size % factor == 0)
        parts = [self.transform(terms[first::prime]) for first in range(prime)]
        columns = []
        for at, (first, *others) in enumerate(zip(*parts, strict=True)):
            turned = [
                self._named(f"times({other}, {self._root(at, power, size)})")
                for power, other in enumerate(others, 1)
            ]
            columns.append(self._prime_transform([first, *turned]))
        return [result for row in zip(*columns, strict=True) for result in row]

    def _root(self, at: int, power: int, size: int) -> str:
        if size % 4 == 0 and 4 * at >= size:
            return self._named(f"quarter_turned({self._root(at - size // 4, power, size)})")
        frequency = f"k + {at} * u_done.x" if at else "k"
        return self._named(f"root({frequency}, {power * self._radix // size})")

    def _prime_transform(self, values: list[str]) -> list[str]:
        prime, first = len(values), values[0]
        if not self._every_result:
            return [self._sum(values)]
        if prime == 2:
            return [self._sum(values), self._named(f"minus({first}, {values[1]})")]
        # Terms r and prime - r have the same cosine and opposite sines.
        pairs = [(values[r], values[-r]) for r in range(1, prime // 2 + 1)]
        sums = [self._sum(pair) for pair in pairs]
        gaps = [self._named(f"quarter_turned(minus({a}, {b}))") for a, b in pairs]
        results = [self._sum([first, *sums])] * prime
        for at in range(1, prime // 2 + 1):
            angles = [2 * pi * (at * r % prime) / prime for r in range(1, prime // 2 + 1)]
            even = self._sum([first, *map(self._scaled, sums, map(cos, angles))])
            odd = self._sum(list(map(self._scaled, gaps, map(sin, angles))))
            results[at], results[-at] = self._sum([even, odd]), self._named(f"minus({even}, {odd})")
        return results

    def _scaled(self, value: str, factor: float) -> str:
        return f"scaled({value}, PART({factor!r}{self._suffix}))"

    def _sum(self, values: Sequence[str]) -> str:
        total, *others = values
        for other in others:
            total = f"plus({total}, {other})"
        return self._named(total)

    def _named(self, value: str) -> str:
        return self._names.setdefault(value, f"z{len(self._names)}")
