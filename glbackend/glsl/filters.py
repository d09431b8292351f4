"""The passes of a filter over a window: one, but for the median of a very large window."""

from dataclasses import dataclass, replace

import numpy as np

from glbackend.core.dtypes import FLOAT64, INT32, INT64, DType
from glbackend.core.layout import contiguous
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.epilogue import no_epilogue, take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.pictures import EMULATED_WORK, add_arithmetic, add_exact, period_row
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, count_textures
from glbackend.glsl.store_first import cheap_to_reread
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pictures import MAX_TAPS, Correlate, Filter, Period, Rank

_TAP_WORK = 12
_LEAST_WORD = -(2**31)


@dataclass(frozen=True)
class _Sum:
    """The fold in `kernels/filter_sum.glsl`."""

    kind: str
    dtype: DType
    exact: bool
    doubles: bool
    centred: bool  # the middle tap of a symmetric line is the element itself

    def add(self, shader: ShaderBuilder, picture: DType) -> None:
        shader.constants(
            SYMMETRY={"even": 1, "odd": -1}.get(self.kind, 0),
            LAST_FIRST=self.kind == "line" and self.exact,
            SKIPS_ZEROS=self.kind == "window",
            SMALL_INTEGERS=picture.kind != "f" and picture.itemsize < 4,
            CENTRED=self.centred,
            SEARCHES=False,
        )
        if self.exact:
            add_exact(shader, self.doubles)
        add_arithmetic(shader, self.dtype, self.exact)
        shader.include("kernels/filter_sum.glsl")


@dataclass(frozen=True)
class _Selection:
    """The fold in `kernels/filter_rank.glsl`."""

    kept: int
    resumes: bool = False  # it goes on from the keys of an earlier pass
    pauses: bool = False  # it gives keys

    def add(self, shader: ShaderBuilder, picture: DType) -> None:
        shader.constants(
            SYMMETRY=0,
            LAST_FIRST=False,
            KEPT=self.kept,
            SEARCHES=not self.kept,
            RESUMES=self.resumes,
            PAUSES=self.pauses,
            DOUBLES=picture == FLOAT64,
            FLOATS=picture.kind == "f",
            BIAS="SIGN_BIT" if picture.kind == "u" else 0,
        )
        add_arithmetic(shader, picture, exact=False)
        shader.include("kernels/filter_rank.glsl")


@dataclass(frozen=True)
class FilterProgram(Program):
    fold: _Sum | _Selection
    operands: tuple[tuple[str, Expression], ...]
    axes: int
    unit_stride: bool  # the window's last axis is the picture's
    aligned: bool  # each tap of a texel's four elements is one texel
    style: Style

    def body(self) -> ShaderBuilder:
        operands = dict(self.operands)
        picture = operands["x_anywhere"].dtype
        shader = ShaderBuilder(self.style, [operands["epilogue"].dtype])
        shader.constants(
            V=value_type(picture),
            AXES=self.axes,
            UNIT_STRIDE=self.unit_stride,
            ALIGNED=self.aligned,
            WEIGHTS="weights" in operands,
        )
        shader.table("u_axes", 5 * self.axes)
        entries = {
            "x_anywhere": Entry.LANES,
            "weights": Entry.RUN if self.axes > 1 else Entry.TEXEL,
        }
        for name, expression in self.operands:
            # Without fetch loops, which would use up the iterations that the taps need.
            entry = entries.get(name, Entry.TEXEL)
            add_expression(shader, name, expression, entry, fetch_loops=False)
        shader.add_swizzles(picture)
        self.fold.add(shader, picture)
        shader.include("kernels/filter.glsl")
        return shader


@lower_operation.register
def _correlate(
    operation: Correlate, kernel: Kernel, schedule: Schedule, x: Source, cval: Source, third: Source
) -> Slot:
    doubles = schedule.target.profile.doubles
    _, size, before = operation.window[0]
    centred = operation.kind in ("even", "odd") and before == size // 2
    fold = _Sum(operation.kind, kernel.dtype, operation.exact, doubles and operation.exact, centred)
    sources = _sources(schedule, x, cval, third)
    if operation.kind == "mean":
        sources["scale"] = sources.pop("weights")
    work = 3 * EMULATED_WORK if operation.exact and not doubles else 0
    return _add_pass(schedule, operation, kernel, fold, sources, {}, work)


@lower_operation.register
def _rank(
    operation: Rank, kernel: Kernel, schedule: Schedule, x: Source, cval: Source, *used: Source
) -> Slot:
    sources, dtype, kept = _sources(schedule, x, cval, *used), kernel.dtype, operation.kept(kernel)
    nan_key = ~_LEAST_WORD if operation.rank else _LEAST_WORD
    uniforms: Uniforms = {"u_order": ints(-operation.from_greatest, nan_key)}
    if kept:
        return _add_pass(schedule, operation, kernel, _Selection(kept), sources, uniforms, 2 * kept)
    uniforms["u_rank"] = ints(operation.rank)
    uniforms["u_lowest"] = ints(int(np.iinfo(dtype).min) if dtype.kind == "i" else _LEAST_WORD)
    fold, bit, step = _Selection(0), 8 * dtype.itemsize - 1, MAX_TAPS // operation.taps
    while True:
        bits = min(step, bit + 1)
        uniforms["u_bits"] = ints(bit, bit - bits)
        bit -= bits
        fold = replace(fold, resumes="earlier" in sources, pauses=bit >= 0)
        keys = _add_pass(schedule, operation, kernel, fold, sources, uniforms, 2, visits=bits)
        if not fold.pauses:
            return keys
        sources["earlier"] = Source.of(keys, kernel.shape)


def _sources(schedule: Schedule, x: Source, cval: Source, *weights: Source) -> dict[str, Source]:
    x = cheap_to_reread(schedule, x)
    sources = {"x": x, "x_anywhere": x, "cval": cval}
    return sources | ({"weights": cheap_to_reread(schedule, *weights)} if weights else {})


def _interior(length: int, stride: int, size: int, before: int) -> tuple[int, int]:
    """From where to where, in elements along an axis, a window needs nothing past its ends."""
    return (before * stride, (before + length - size + 1) * stride) if size <= length else (0, 0)


def _add_pass(
    schedule: Schedule,
    operation: Filter,
    kernel: Kernel,
    fold: _Sum | _Selection,
    sources: dict[str, Source],
    fold_uniforms: Uniforms,
    fold_work: int,
    visits: int = 1,
) -> Slot:
    target, shape, mode = schedule.target, kernel.shape, operation.mode
    strides = [contiguous(shape).strides[reach.axis] for reach in operation.window]
    inputs: dict[str, Slot] = {}
    uniforms = fold_uniforms | {
        "u_taps": ints(operation.taps),
        "u_beyond": ints(Period.of(mode, 1) is not None, mode == "grid-constant"),
        "u_axes": b"".join(
            divisor_uniform(stride)
            + divisor_uniform(shape[axis])
            + period_row(mode, shape[axis])
            + divisor_uniform(shape[axis] * stride)
            + ints(size, before, *_interior(shape[axis], stride, size, before))
            for (axis, size, before), stride in zip(operation.window, strides, strict=True)
        ),
    }
    for name, source in sources.items():
        source.bind(name, inputs, uniforms)
    if isinstance(fold, _Selection) and fold.pauses:
        epilogue = no_epilogue(INT64 if kernel.dtype == FLOAT64 else INT32)
    else:
        epilogue = take_epilogue(schedule, kernel.dtype, count_textures(inputs.values()))
    epilogue.bind("epilogue", inputs, uniforms)
    output = target.slot(epilogue.operand.dtype, kernel.size)
    named = sources | {"epilogue": epilogue}
    program = FilterProgram(
        fold,
        tuple((name, source.operand.expression) for name, source in named.items()),
        len(strides),
        target.lanes == 4 and strides[-1] == 1,
        target.lanes == 4 and all(stride % 4 == 0 for stride in strides),
        target.style_for(inputs, [output]),
    )
    a_tap = sources["x"].work // target.lanes + _TAP_WORK + fold_work
    work = visits * operation.taps * a_tap + epilogue.work
    schedule.add(program, inputs, [output], uniforms, work * target.lanes)
    return output
