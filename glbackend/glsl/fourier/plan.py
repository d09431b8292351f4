"""Chooses how to transform a length: its radices, each pass's form, and when to use a convolution.

The passes are Stockham's. After those whose radices multiply to `done`, a line holds `done`
frequencies, each followed by the `length / done` subsequences that it belongs to. So a pass reads
and writes runs of neighbouring elements, and no pass is needed to reorder them.

A cost is the time for each element of the signal, in units of reading one.
"""

from enum import Enum, auto
from functools import lru_cache
from math import inf, log2
from typing import NamedTuple

_UNROLLED = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16)
_MAX_PRIME = 127  # past this, summing term by term loses accuracy
_PRIMES = [n for n in range(2, _MAX_PRIME + 1) if all(n % factor for factor in range(2, n))]
_RADICES = sorted({*_UNROLLED, *_PRIMES})
_MAX_DOUBLE_RADIX = 8  # unrolled, a larger one does not fit in a GPU's registers
_CONVOLUTION_FACTORS = (1, 3, 5, 7, 9, 15)  # times a power of two
_LARGE = 1 << 14  # elements, from which the launches no longer decide the time

_PASS, _SMALL_PASS = 8, 40  # to launch, and to write
_LINE_PASS = 6  # the reads of a pass that rearranges lines


class Lanes(Enum):
    """The places of the terms of a texel's four results."""

    RUNS = auto()  # in whole texels, a run apart
    ROWS = auto()  # each lane's are neighbours, which fill whole texels
    ANY = auto()


class RadixForm(Enum):
    """The share of a radix's pass that one invocation computes."""

    BUTTERFLY = auto()  # all results of its terms, which only a compute shader can store
    UNROLLED = auto()  # one texel, with a program for each radix
    LOOP = auto()  # one texel, term by term, with one program for all radices


class Radix(NamedTuple):
    size: int
    lanes: Lanes
    form: RadixForm


class Conditions(NamedTuple):
    """Everything but the length that decides a transform's plan."""

    lanes: int
    inner: int  # 1, or a stand-in for the axis's stride with the same remainder by 4 or by 2
    is_large: bool
    has_butterflies: bool
    max_unrolled: int

    @staticmethod
    def of(lanes: int, workgroups: bool, doubles: bool, inner: int, size: int) -> "Conditions":
        largest = _MAX_DOUBLE_RADIX if doubles else max(_UNROLLED)
        like = 1 if inner == 1 else (4, 3, 6, 3)[inner % 4]
        return Conditions(lanes, like, size >= _LARGE, workgroups and size >= _LARGE, largest)

    @property
    def pass_cost(self) -> int:
        return _PASS if self.is_large else _SMALL_PASS


class Route(NamedTuple):
    """A plan for transforming complex lines."""

    cost: float
    radices: tuple[Radix, ...]
    padded: int = 0  # the length of Bluestein's convolution, if the radices are that one's

    @property
    def launches(self) -> int:
        return 3 * len(self.radices) + 4 if self.padded else len(self.radices)


class RealRoute(NamedTuple):
    """A plan for transforming real lines."""

    cost: float
    route: Route
    is_halved: bool  # pairs of reals are transformed as complex numbers


@lru_cache(maxsize=256)
def complex_route(length: int, conditions: Conditions) -> Route:
    """Choose the cheapest plan for `length`: its own radices, or Bluestein's convolution."""
    direct = _direct(length, conditions)
    if direct.radices and max(radix.size for radix in direct.radices) <= max(_UNROLLED):
        return direct
    lengths = (
        odd << (-(-(2 * length - 1) // odd) - 1).bit_length() for odd in _CONVOLUTION_FACTORS
    )
    routes = [direct, *(_convolution(length, padded, conditions) for padded in lengths)]
    return min(routes, key=lambda route: route.cost)


def real_route(length: int, conditions: Conditions) -> RealRoute:
    """Choose between transforming a real signal whole, and as half as many complex numbers."""
    rearranging = conditions.pass_cost + _LINE_PASS
    whole = complex_route(length, conditions)
    if length % 2 == 0 and length > 2:
        half = complex_route(length // 2, conditions)
        if half.cost / 2 + rearranging < whole.cost + rearranging / 2:
            return RealRoute(half.cost / 2 + rearranging, half, True)
    return RealRoute(whole.cost + rearranging / 2, whole, False)


def _convolution(length: int, padded: int, conditions: Conditions) -> Route:
    each = _direct(padded, conditions)
    cost = 3 * (each.cost + conditions.pass_cost + _LINE_PASS) * padded / length
    return Route(cost, each.radices, padded)


def _direct(length: int, conditions: Conditions) -> Route:
    """Find the cheapest radices, in order. The cost is infinite if a prime is too large."""
    known = {1: Route(0, ())}

    def finishing(left: int) -> Route:
        if left not in known:
            known[left] = Route(inf, ())
            for size in (size for size in _RADICES if left % size == 0):
                radix, rest = (
                    _radix(size, length // left, left // size, conditions),
                    finishing(left // size),
                )
                cost = conditions.pass_cost + _cost(radix) + rest.cost
                if cost < known[left].cost:
                    known[left] = Route(cost, (radix, *rest.radices))
        return known[left]

    return finishing(length)


def _radix(size: int, done: int, left: int, conditions: Conditions) -> Radix:
    run, can_unroll = left * conditions.inner, size in _UNROLLED and size <= conditions.max_unrolled
    if run % conditions.lanes == 0:
        lanes = Lanes.RUNS
    else:
        lanes = Lanes.ROWS if run == 1 and size % 4 == 0 and can_unroll else Lanes.ANY
    if lanes == Lanes.ANY or not can_unroll:
        return Radix(size, lanes, RadixForm.LOOP)
    stores_texels = lanes == Lanes.RUNS or done % 4 == 0
    is_whole = stores_texels and conditions.has_butterflies
    return Radix(size, lanes, RadixForm.BUTTERFLY if is_whole else RadixForm.UNROLLED)


def _cost(radix: Radix) -> float:
    if radix.form == RadixForm.BUTTERFLY:
        return 1 + log2(radix.size) / 2
    if radix.lanes == Lanes.ANY:  # each lane finds its own terms, and its own roots
        return 4 * (radix.size + 2)
    return radix.size * (1.5 if radix.form == RadixForm.LOOP else 1)
