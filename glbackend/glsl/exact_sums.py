"""Adds values into bins with no sort, and with no rounding until the end.

A bin is an integer wide enough for any sum of its dtype, counted in the least subnormal. Workgroups
add to its 32-bit digits atomically. Integers give one total in any order, so the result is the
same from run to run, and for floats it is the exact sum, rounded once.
"""

from glbackend.core.dtypes import FLOAT32, FLOAT64, PLANES, DType
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.skeletons import Skeleton, holds_tallies
from glbackend.glsl.sort_runs import key_constants
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Target
from glbackend.glsl.store_first import repeatable
from glbackend.kernels.reduce import Span

# Bits for every exponent, the significand, 2^30 terms and a sign.
_FLOAT_DIGITS = {FLOAT32: 10, FLOAT64: 67}
_FLOAT_FLAGS = 3  # as in `kernels/sums.glsl`
_THREADS = 256
_PART = 1 << 13  # values for a workgroup
_TERM_WORK, _DIGIT_WORK = 150, 60  # instructions to add one value, and to round one digit
# Past this many words for each position, sorting the positions moves less than the bins do.
_WORDS_A_POSITION = 8
_FEW_WORDS = 1 << 20  # these cost a GPU less than a sort's launches
_WIDEST_SLICE = 4  # on a processor, where a value's atomics cost a fifth of sorting a position


def words_a_bin(dtype: DType) -> int:
    """Count the 32-bit words that hold one bin's exact total."""
    return _FLOAT_DIGITS[dtype] + _FLOAT_FLAGS if dtype in _FLOAT_DIGITS else PLANES[dtype]


def adds_exactly(target: Target, dtype: DType, bins: int, values: int, positions: int) -> bool:
    """Tell whether exact sums can serve these sizes, and are cheaper than sorting."""
    words, most = bins * words_a_bin(dtype), _WORDS_A_POSITION * positions
    if target.profile.shared_memory:
        is_cheaper = words <= max(_FEW_WORDS, most + values)
    else:
        is_cheaper = words <= most and values <= _WIDEST_SLICE * positions
    is_served = target.workgroups and (dtype.kind in "iu" or dtype in _FLOAT_DIGITS)
    return is_served and is_cheaper and holds_tallies(target, words)


def exact_sums(schedule: Schedule, base: Source, x: Source, index: Source, axis: int) -> Slot:
    """Add the passes that add the slices of `x` to `base`, at `index` along `axis`."""
    base, x, index = (repeatable(schedule, source) for source in (base, x, index))
    dtype, bins, size = base.operand.dtype, base.operand.size, x.operand.size
    lanes, span = schedule.target.lanes, Span.along(x.operand.shape, axis, axis)
    words, is_vector = words_a_bin(dtype), span.length == size
    constants = key_constants(dtype) | {"WORDS": words, "BITS": 8 * dtype.itemsize}

    adding = Skeleton(schedule, dtype, "sums", "sums_add", VECTOR=is_vector, **constants)
    parts, part_texels = -(-size // _PART), _PART // lanes
    adding.integers(u_bins=bins, u_values=size, u_parts=parts, u_part_texels=part_texels)
    if not is_vector:
        adding.integers(u_length=base.operand.shape[axis])
        adding.divisors(u_inner=span.inner)
        adding.divisors(u_positions=span.length)
    adding.read("x", x, times=part_texels)
    adding.read("positions", index, Entry.TEXEL if is_vector else Entry.LANES, part_texels)
    adding.read("base", base, Entry.LANES, part_texels)
    adding.spend(part_texels * _TERM_WORK)
    tallies = adding.finish_tallies(words * bins, _THREADS, parts - (-bins // _PART))

    rounding = Skeleton(schedule, dtype, "sums", "sums_round", **constants)
    rounding.integers(u_bins=bins)
    rounding.read("tallies", tallies, times=2 * words)
    if dtype.kind == "f":
        rounding.read("base", base)
    rounding.spend(words * _DIGIT_WORK)
    return rounding.finish(bins)[0]
