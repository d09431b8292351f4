"""Finds the elements at given places of the sorted order without sorting, and partitions.

A radix selection learns each wanted key a digit at a time, from the top. Each round reads the line
once, and counts the next digit of the keys that match so far.
"""

from glbackend.core.dtypes import INT32, PLANES, DType
from glbackend.core.layout import round_up
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton, holds_tallies, stored
from glbackend.glsl.sort_runs import key_constants
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.glsl.tile_sort import THREADS
from glbackend.kernels.ordering import OrderStatistics, Sort
from glbackend.kernels.reduce import Span

_TALLIES = 3 << 11  # in shared memory, for all places together
_STATE_WORDS = 3  # for each place: two of its key so far, and its rank among the keys that match
_SELECTING_THREADS = 512
PART = 1 << 16  # elements for a workgroup. It takes a line that is no longer through every round.
PLACE_WORK = 20  # instructions an element
_SPLIT_WORK = 100

# Shorter lines are sorted in one trip through memory, and in two. The first is for four places.
_LEAST_SELECTED, _LEAST_PARTITIONED = 1 << 12, 1 << 15
_MAX_PIVOTS = 3
_ITEMS = 8  # for each thread that groups a tile
_TILE_COUNTS = 16  # as in `kernels/partition_tiles.glsl`


def word_rounds(places: int) -> int:
    """Count the rounds for 32 bits of a key, with digits as wide as shared memory allows."""
    return -(-32 // ((_TALLIES // places).bit_length() - 1))


def selects(target: Target, places: tuple[int, ...], span: Span) -> bool:
    """Tell whether to find `places` by radix selection, and not by sorting."""
    words = span.outer * span.inner * _line_words(len(places)) if span.length > PART else 0
    is_long = span.length > _LEAST_SELECTED * -(-len(places) // 4)
    return target.workgroups and is_long and holds_tallies(target, words)


def partitions(target: Target, sort: Sort, span: Span) -> bool:
    """Tell whether to serve a sort by partitioning around its places."""
    is_suited = 0 < len(sort.places) <= _MAX_PIVOTS and span.length > _LEAST_PARTITIONED
    is_whole = sort.count == span.length and not sort.descending
    return is_suited and is_whole and selects(target, sort.places, span)


def _digit_bits(places: int) -> int:
    return -(-32 // word_rounds(places))


def _line_words(places: int) -> int:
    return (places << _digit_bits(places)) + places * _STATE_WORDS


def _by_lines(
    schedule: Schedule, name: str, x: Source, length: int, texels: int, **constants: int
) -> Skeleton:
    """Start a pass whose workgroups each read so many `texels` of a line."""
    dtype = x.operand.dtype
    aligned = x.operand.size == length or length % schedule.target.lanes == 0
    constants |= key_constants(dtype) | {"ALIGNED": aligned}
    skeleton = Skeleton(schedule, dtype, name, **constants)
    skeleton.integers(u_length=length)
    if texels:
        skeleton.read("x", x, Entry.TEXEL if aligned else Entry.RUN, texels)
    return skeleton


def _with_places(skeleton: Skeleton, places: tuple[int, ...]) -> Skeleton:
    filled = places + (0,) * (OrderStatistics.MAX_PLACES - len(places))
    for at in range(0, len(filled), 4):
        skeleton.uniforms[f"u_places{at // 4}"] = ints(*filled[at : at + 4])
    skeleton.integers(u_place_count=len(places))
    return skeleton


def selected(schedule: Schedule, x: Source, length: int, places: tuple[int, ...]) -> Slot:
    """Select `places` of each of `x`'s lines. In the result, each line starts at a texel."""
    x = stored(schedule, x)  # it is read in every round
    lanes, lines, parts = schedule.target.lanes, x.operand.size // length, -(-length // PART)
    rounds = word_rounds(len(places)) * PLANES[x.operand.dtype]

    def counting(first: int, end: int, earlier: Source | None, is_last: bool) -> Skeleton:
        texels = (end - first) * -(-min(length, PART) // lanes)
        constants = {"TALLIES": _TALLIES, "RESUMES": earlier is not None, "IS_LAST": is_last}
        constants |= {"PAIRED_COUNTS": False, "READS": texels > 0}
        skeleton = _by_lines(schedule, "select_digits", x, length, texels, **constants)
        skeleton.divisors(u_parts=1 if is_last else parts)
        skeleton.integers(
            u_part=PART,
            u_first_round=first,
            u_end_round=end,
            u_word_rounds=word_rounds(len(places)),
            u_bits=_digit_bits(len(places)),
        )
        if earlier is not None:
            skeleton.read("earlier", earlier, times=_TALLIES)
        skeleton.spend(texels * len(places) * PLACE_WORK)
        return _with_places(skeleton, places)

    tallies, apart = None, rounds if parts > 1 else 0
    for at in range(apart):
        tallies = counting(at, at + 1, tallies, is_last=False).finish_tallies(
            lines * _line_words(len(places)), _SELECTING_THREADS, lines * parts
        )
    last, size = counting(apart, rounds, tallies, True), lines * round_up(len(places), lanes)
    return last.finish(size, threads=_SELECTING_THREADS, groups=lines)[0]


def read_places(schedule: Schedule, in_order: Slot, span: Span, places: tuple[int, ...]) -> Slot:
    """Read `places` from lines that are already sorted, into the layout of `selected`."""
    lanes, lines = schedule.target.lanes, span.outer * span.inner
    stride, texels = round_up(span.length, lanes), -(-len(places) // lanes)
    skeleton = _with_places(Skeleton(schedule, in_order.dtype, "select_sorted"), places)
    skeleton.integers(u_stride=stride)
    skeleton.divisors(u_line_texels=texels)
    skeleton.read("x", Source.of(in_order, (lines * stride,)), Entry.LANES)
    return skeleton.finish(lines * texels * lanes)[0]


def partitioned_lines(schedule: Schedule, sort: Sort, x: Source, length: int) -> list[Slot]:
    """Group each line's elements: below the first pivot, equal to it, below the next, and so on.

    Each tile groups its own, and counts them. A scan of the counts places every tile's share of
    every group, and a last pass copies the shares there.
    """
    x, target = stored(schedule, x), schedule.target
    dtype, lanes, lines = x.operand.dtype, target.lanes, x.operand.size // length
    dtypes: list[DType] = [dtype] * sort.values + [INT32] * sort.indices
    tile, stride, pivots = THREADS * _ITEMS, round_up(length, lanes), len(sort.places)
    tiles, groups = -(-length // tile), 2 * pivots + 1
    constants = {"ITEMS": _ITEMS, "STORES_VALUES": sort.values, "STORES_INDICES": sort.indices}

    found = Source.of(
        selected(schedule, x, length, sort.places), (lines * round_up(pivots, lanes),)
    )
    further = {"PAIRED_COUNTS": True, "RESULTS": len(dtypes)}
    grouping = _by_lines(
        schedule, "partition_tiles", x, length, tile // lanes, **constants | further
    )
    grouping.read("pivots", found, Entry.LANES)
    counts = target.slot(INT32, lines * tiles * _TILE_COUNTS)
    grouping.integers(u_flip=0, u_line_texels=stride // lanes, u_pivots=pivots)
    grouping.integers(u_counts_shift=counts.shift)
    grouping.divisors(u_tiles=tiles)
    grouping.spend(tile // lanes * _SPLIT_WORK)
    grouped = [target.slot(each, lines * stride) for each in dtypes]
    grouping.finish_into([*grouped, counts], THREADS, lines * tiles)

    by_tile = Source.of(counts, (lines * tiles * _TILE_COUNTS,))
    shares = groups * tiles
    row = round_up(shares, lanes)
    placing = Skeleton(schedule, INT32, "partition_places", PAIRED_COUNTS=False)
    placing.integers(u_shares=shares)
    placing.divisors(u_tiles=tiles)
    placing.read("counts", by_tile, Entry.LANES, 2 * row // lanes)
    (ends,) = placing.finish(lines * row, threads=_SELECTING_THREADS, groups=lines)

    copying = Skeleton(schedule, dtype, "partition_gather", **key_constants(dtype), **constants)
    copying.integers(u_flip=0, u_length=length, u_shares=shares)
    copying.divisors(u_tiles=tiles)
    copying.read("counts", by_tile, Entry.LANES, tile // lanes)
    copying.read("ends", Source.of(ends, (lines * row,)), Entry.LANES, 4 * tile // lanes)
    for name, slot in zip(["x"] * sort.values + ["x_index"] * sort.indices, grouped, strict=True):
        copying.read(name, Source.of(slot, (lines * stride,)), Entry.LANES, tile // lanes)
    return copying.finish(lines * stride, dtypes, THREADS, lines * tiles)
