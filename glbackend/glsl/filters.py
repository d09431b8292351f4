"""The passes of a filter over a window: one, but for the median of a very large window."""

import numpy as np

from glbackend.core.dtypes import FLOAT64, INT32, INT64
from glbackend.core.layout import contiguous
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.epilogue import no_epilogue
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.pictures import EMULATED_WORK, add_arithmetic, add_exact, period_row
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.glsl.store_first import cheap_to_reread
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import MAX_TAPS, Correlate, Filter, Period, Rank

_TAP_WORK = 12  # instructions, besides the read
_NO_FETCH_LOOPS = 2**31  # as `sharers`; such loops would use up the iterations that the taps need
_LEAST_WORD = -(2**31)


@lower_operation.register
def _correlate(
    operation: Correlate, kernel: Kernel, schedule: Schedule, x: Source, cval: Source, third: Source
) -> Slot:
    kind, exact, doubles = operation.kind, operation.exact, schedule.target.profile.doubles
    (_, size, before), picture = operation.window[0], x.operand.dtype
    symmetry, sources = {"even": 1, "odd": -1}.get(kind, 0), _sources(schedule, x, cval, third)
    if kind == "mean":
        sources["scale"] = sources.pop("weights")
    skeleton = _window_pass(
        schedule,
        operation,
        sources,
        "filter_sum",
        operation.taps,
        SYMMETRY=symmetry,
        LAST_FIRST=kind == "line" and exact,
        SKIPS_ZEROS=kind == "window",
        SMALL_INTEGERS=picture.kind != "f" and picture.itemsize < 4,
        CENTRED=bool(symmetry) and before == size // 2,  # the middle tap is the element itself
        SEARCHES=False,
    )
    if exact:
        skeleton.prepare(add_exact, doubles)
        skeleton.spend(0 if doubles else operation.taps * 3 * EMULATED_WORK)
    skeleton.prepare(add_arithmetic, kernel.dtype, exact)
    skeleton.add_epilogue(kernel.dtype, _NO_FETCH_LOOPS)
    return skeleton.finish(kernel.size)[0]


@lower_operation.register
def _rank(
    operation: Rank, kernel: Kernel, schedule: Schedule, x: Source, cval: Source, *used: Source
) -> Slot:
    """Keep each window's least elements in order, or else search for the answer bit by bit.

    A search that is too long for one pass hands its keys on to the next.
    """
    sources, dtype, kept = _sources(schedule, x, cval, *used), kernel.dtype, operation.kept(kernel)
    bits_left = 1 if kept else 8 * dtype.itemsize
    while True:
        visits = min(MAX_TAPS // operation.taps, bits_left)
        skeleton = _window_pass(
            schedule,
            operation,
            sources,
            "filter_rank",
            visits * operation.taps,
            SYMMETRY=0,
            LAST_FIRST=False,
            KEPT=kept,
            SEARCHES=not kept,
            RESUMES="earlier" in sources,
            PAUSES=visits < bits_left,
            DOUBLES=dtype == FLOAT64,
            FLOATS=dtype.kind == "f",
            BIAS="SIGN_BIT" if dtype.kind == "u" else 0,
        )
        skeleton.prepare(add_arithmetic, dtype, False)
        skeleton.spend(visits * operation.taps * 2 * max(kept, 1))
        nan_key = ~_LEAST_WORD if operation.rank else _LEAST_WORD
        skeleton.uniforms["u_order"] = ints(-operation.from_greatest, nan_key)
        if not kept:
            lowest = int(np.iinfo(dtype).min) if dtype.kind == "i" else _LEAST_WORD
            skeleton.integers(u_rank=operation.rank, u_lowest=lowest)
            skeleton.uniforms["u_bits"] = ints(bits_left - 1, bits_left - 1 - visits)
        bits_left -= visits
        if not bits_left:
            skeleton.add_epilogue(dtype, _NO_FETCH_LOOPS)
            return skeleton.finish(kernel.size)[0]
        keys = INT64 if dtype == FLOAT64 else INT32
        skeleton.read("epilogue", no_epilogue(keys))
        sources["earlier"] = Source.of(skeleton.finish(kernel.size, [keys])[0], kernel.shape)


def _sources(schedule: Schedule, x: Source, cval: Source, *weights: Source) -> dict[str, Source]:
    """Name the operands as `kernels/filter.glsl` calls them, and store the costly ones first."""
    x = cheap_to_reread(schedule, x)
    sources = {"x": x, "x_anywhere": x, "cval": cval}
    return sources | ({"weights": cheap_to_reread(schedule, *weights)} if weights else {})


def _interior(length: int, stride: int, size: int, before: int) -> tuple[int, int]:
    """Find the range of flat offsets along an axis in which windows stay inside the picture."""
    return (before * stride, (before + length - size + 1) * stride) if size <= length else (0, 0)


def _window_pass(
    schedule: Schedule,
    operation: Filter,
    sources: dict[str, Source],
    fold: str,
    taps: int,
    **constants: int | str,
) -> Skeleton:
    """Start a pass that visits `taps` taps for each element, and folds them by the file `fold`."""
    x, mode, lanes = sources["x"], operation.mode, schedule.target.lanes
    shape, dtype = x.operand.shape, x.operand.dtype
    strides = [contiguous(shape).strides[reach.axis] for reach in operation.window]
    skeleton = Skeleton(
        schedule,
        dtype,
        fold,
        "filter",
        AXES=len(strides),
        UNIT_STRIDE=lanes == 4 and strides[-1] == 1,  # the window's last axis is the picture's
        ALIGNED=lanes == 4 and all(stride % 4 == 0 for stride in strides),  # a tap is a whole texel
        WEIGHTS="weights" in sources,
        **constants,
    )
    skeleton.reread()
    skeleton.prepare(ShaderBuilder.add_swizzles, dtype)
    skeleton.spend(taps * (x.work // lanes + _TAP_WORK))
    skeleton.integers(u_taps=operation.taps)
    skeleton.uniforms["u_beyond"] = ints(Period.of(mode, 1) is not None, mode == "grid-constant")
    rows = []
    for (axis, size, before), stride in zip(operation.window, strides, strict=True):
        length = shape[axis]
        rows += [divisor_uniform(stride), divisor_uniform(length), period_row(mode, length)]
        rows.append(divisor_uniform(length * stride))
        rows.append(ints(size, before, *_interior(length, stride, size, before)))
    skeleton.table("u_axes", rows)
    entries = {"x_anywhere": Entry.LANES, "weights": Entry.RUN if len(strides) > 1 else Entry.TEXEL}
    for name, source in sources.items():
        skeleton.read(name, source, entries.get(name, Entry.TEXEL), sharers=_NO_FETCH_LOOPS)
    return skeleton
