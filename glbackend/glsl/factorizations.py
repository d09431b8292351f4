"""The passes that factorize small matrices, and the panels of large ones."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from glbackend.core.driver_profile import SHARED_BYTES
from glbackend.core.dtypes import BOOL, FLOAT64, INT32, PLANES, DType
from glbackend.core.layout import ceil_div
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.snippets import add_op
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, Target
from glbackend.glsl.store_first import light
from glbackend.kernels.expression import Expression
from glbackend.kernels.factorizations import IN_REGISTERS, ITERATIVE, Factorization
from glbackend.kernels.movement import MAX_PARTS
from glbackend.ops.exponential import LOG

_THREADS = 64  # one wave of an AMD GPU
_STRIP_THREADS = 16  # few, since a strip has only a few hundred texels to share among the cores
# AMD's compiler indexes an array up to this size by a chain of branches, which spills registers and
# takes it many seconds. A longer one is kept in memory.
_REGISTER_ARRAY_BYTES = 256
_HEAT = 256  # rows that compete for pivots at once; or as many threads, if that saves a round
_FILES = {"cholesky": "cholesky", "qr": "qr", "eigh": "eigh", "eigvalsh": "eigh"}
_FILES |= {"svd": "svd", "svdvals": "svd"}
_SMALL_LOOPS = "M N K RANK KEPT MATRIX_TEXELS SIDE_TEXELS RECORD"
_LOG_OF_TWO = "0.6931471805599453"


@dataclass(frozen=True)
class _MatrixProgram(Program):
    files: tuple[str, ...]
    functions: tuple[tuple[str, Expression, Entry], ...]
    dtype: DType
    outputs: tuple[DType, ...]
    constants: tuple[tuple[str, Any], ...]
    style: Style
    threads: int
    staged: tuple[int, ...]  # the size of each output of one matrix, if workgroups store them

    def body(self) -> ShaderBuilder:
        shader, constants = ShaderBuilder(self.style, self.outputs, self.threads), self.constants
        is_double = self.dtype == FLOAT64
        shader.constants(V=value_type(self.dtype), DOUBLE=is_double, **dict(constants))
        shader.constants(LANE_COUNT=shader.lanes, IN_GROUPS=self.threads > 0)
        shader.add_lanes(self.dtype)
        for name, expression, entry in self.functions:
            add_expression(shader, name, expression, entry, fetch_loops=False)
        if ("LOGARITHM", True) in constants:
            log = add_op(shader, LOG, (self.dtype,), self.dtype)
            shader.constants(logarithm=log, LOG_OF_TWO=_LOG_OF_TWO + "lf" * is_double)
        for name in ("matrix_numbers", *self.files):
            shader.include(f"kernels/{name}.glsl")
        if self.staged:
            self._add_stores(shader)
        return shader

    def _add_stores(self, shader: ShaderBuilder) -> None:
        calls = ["factorize_own"]
        for at, first in enumerate(accumulate(self.staged[:-1], initial=0)):
            calls.append(f"store_result{at}")
            shader.include(
                "kernels/matrix_store.glsl",
                store_result=calls[-1],
                FIRST=first,
                SIZE=self.staged[at],
                SHIFT=f"u_shifts[{at}]",
                STORE=f"store{at}",
                STORED=value_type(self.outputs[at]),
            )
        body = " ".join(f"{name}(group, thread);" for name in calls)
        shader.define("kernel", f"void kernel(int group, int thread) {{ {body} }}")


class _Pass:
    """Collects the operands and constants of one pass, and then adds it to the schedule."""

    def __init__(self, schedule: Schedule, dtype: DType, *files: str, **constants: Any) -> None:
        self.uniforms: Uniforms = {}
        self._schedule, self._dtype, self._files = schedule, dtype, files
        self._constants = constants
        self._inputs: dict[str, Slot] = {}
        self._functions: list[tuple[str, Expression, Entry]] = []

    def read(self, name: str, source: Source, entry: Entry = Entry.TEXEL) -> None:
        source = light(self._schedule, source)
        self._functions.append((name, source.operand.expression, entry))
        source.bind(name, self._inputs, self.uniforms)

    def finish(
        self,
        outputs: list[Slot],
        work: int,
        threads: int = 0,
        groups: int = 0,
        staged: tuple[int, ...] = (),
        **integers: int,
    ) -> list[Slot]:
        """Add the pass. An invocation takes about `work` instructions."""
        program = _MatrixProgram(
            self._files,
            tuple(self._functions),
            self._dtype,
            tuple(slot.dtype for slot in outputs),
            tuple(self._constants.items()),
            self._schedule.target.plain_style,
            threads,
            staged,
        )
        uniforms = self.uniforms | {name: ints(value) for name, value in integers.items()}
        work *= max(threads, 1)
        self._schedule.add(program, self._inputs, outputs, uniforms, work, groups)
        return outputs


def record_sizes(operation: Factorization, dtype: DType, *shapes: tuple[int, ...]) -> list[int]:
    """Count the elements of each result of one matrix."""
    return [x.size for x in operation.results(dtype, *[shape[-2:] for shape in shapes])]


def record_layout(target: Target, dtype: DType, length: int) -> tuple[int, int]:
    """Find how many targets a fragment has, and how many fragments store `length` elements."""
    texels = ceil_div(length, target.lanes)
    chunks = ceil_div(texels, min(target.profile.kernel_outputs, MAX_PARTS // PLANES[dtype]))
    return ceil_div(texels, chunks), chunks


def factorize_small(operation: Factorization, schedule: Schedule, *sources: Source) -> list[Slot]:
    """Add the pass in which an invocation factorizes a whole matrix.

    Workgroups give each result, and then a bool for each matrix if the operation may fail.
    Fragments give the targets of `record_layout`, where that bool is a number after the results.
    """
    target, dtype = schedule.target, sources[0].operand.dtype
    shapes = [source.operand.shape for source in sources]
    sizes = record_sizes(operation, dtype, *shapes)
    elements = shapes[0][-2] * shapes[0][-1]
    count, constants = sources[0].operand.size // elements, _constants(operation, sizes, *shapes)
    constants |= {
        "MATRIX_TEXELS": ceil_div(elements, target.lanes),
        "SIDE_TEXELS": ceil_div(constants["N"] * constants["K"], target.lanes) or 1,
    }
    side = max(constants["M"], constants["N"], constants["K"])
    is_tiny = side <= IN_REGISTERS
    constants["UNROLLED"] = "LANE_COUNT TERMS " + (_SMALL_LOOPS + " SIZE") * is_tiny
    constants["SPARE"] = 0 if is_tiny else _REGISTER_ARRAY_BYTES // dtype.itemsize
    work = side**3 * (400 if operation.function in ITERATIVE else 40)
    files = ["matrix_stack", "matrix_" + _FILES.get(operation.function, "solve")]
    if target.workgroups:
        constants |= {"RECORD": sum(sizes) + 1, "LARGEST": max(sizes)}
        own = _Pass(schedule, dtype, *files, "matrix_groups", **constants)
    else:
        targets, chunks = record_layout(target, dtype, sum(sizes) + 1)
        constants |= {"RECORD": chunks * targets * target.lanes}
        constants |= {"TARGETS": targets, "CHUNKS": chunks}
        own = _Pass(schedule, dtype, *files, "matrix_fragments", **constants)
    for name, source in zip(("matrices", "sides"), sources, strict=False):
        own.read(name, source, Entry.RUN)
    if not target.workgroups:
        outputs = [target.slot(dtype, count * chunks * target.lanes) for _ in range(targets)]
        return own.finish(outputs, work, u_count=count)
    outputs = [target.slot(dtype, count * size) for size in sizes]
    outputs += [target.slot(BOOL, count)] * operation.may_fail
    own.uniforms["u_shifts"] = ints(*[*[slot.shift for slot in outputs], 0, 0, 0][:4])
    fitting = SHARED_BYTES // 2 // (max(sizes) * dtype.itemsize)
    threads = min(_THREADS, 1 << (fitting.bit_length() - 1))
    staged = (*sizes, 1)[: len(outputs)]
    return own.finish(outputs, work, threads, ceil_div(count, threads), staged, u_count=count)


def _constants(
    operation: Factorization, sizes: list[int], *shapes: tuple[int, ...]
) -> dict[str, Any]:
    """Work out the `#define`s of the `matrix_*.glsl` files.

    They see an M x N matrix, with K right-hand sides. An upper triangle is read transposed, and so
    is a wide matrix in `svd`. The `_FIRST` constants say where each result starts in the record.
    """
    function, (rows, columns) = operation.function, shapes[0][-2:]
    is_triangular = function == "solve_triangular"
    is_wide = function in ("svd", "svdvals") and rows < columns
    is_transposed = is_wide or not (operation.lower or is_triangular)
    m, n = (columns, rows) if is_transposed else (rows, columns)
    firsts = [0, *accumulate(sizes)]
    left, values, right = firsts[:3] if function == "svd" else (0, 0, 0)
    return {
        "M": m,
        "N": n,
        "TERMS": m,
        "RANK": min(m, n),
        "KEPT": m if operation.full else min(m, n),
        "K": shapes[1][-1] if shapes[1:] else n * (function == "inv"),
        "ROW_STEP": 1 if is_transposed else n,
        "COLUMN_STEP": m if is_transposed else 1,
        "TRANSPOSED": is_transposed,
        "Q_FIRST": right if is_transposed else left,
        "VALUES_FIRST": values,
        "TURNED_FIRST": left if is_transposed else right,
        "FAULT": firsts[-1],
        "HAS_SIDES": len(shapes) > 1,
        "TRIANGULAR": is_triangular,
        "LOWER": is_triangular and operation.lower,
        "LOGARITHM": function == "slogdet",
        "VECTORS": function in ("eigh", "svd"),
    }


def panel_width(target: Target, dtype: DType) -> int:
    """Choose a panel's width: the number of texels that one thread's registers can hold."""
    return 32 // PLANES[dtype] if target.workgroups else 16


def _panel_pass(schedule: Schedule, dtype: DType, name: str, width: int, **constants: int) -> _Pass:
    sizes = {"WIDTH": width, "WIDTH_TEXELS": width // schedule.target.lanes}
    unrolled = "WIDTH WIDTH_TEXELS LANE_COUNT"
    return _Pass(schedule, dtype, f"panel_{name}", **sizes, UNROLLED=unrolled, **constants)


def solve_strip(
    lower: bool, unit: bool, schedule: Schedule, columns: Source, sides: Source
) -> list[Slot]:
    """Add the pass that solves a triangular system of one panel's width."""
    target, dtype = schedule.target, sides.operand.dtype
    count, width, length = sides.operand.shape
    own = _panel_pass(schedule, dtype, "solve", width, LOWER=lower)
    own.read("columns", columns, Entry.RUN)
    own.read("sides", sides)
    texels, threads = length // target.lanes, _STRIP_THREADS * target.workgroups
    return own.finish(
        [target.slot(dtype, sides.operand.size)],
        40 * width * width,
        threads,
        threads and ceil_div(count * texels, threads),
        u_texels=texels,
        u_strips=count * texels,
        u_unit=unit,
    )


def heat_rows(target: Target, rows: int, width: int) -> int:
    """Find how many of `rows` compete in one heat for `width` pivots."""
    if not target.workgroups:
        return 4 * width
    return _HEAT * (target.lanes if _HEAT < rows <= _HEAT * target.lanes else 1)


def choose_pivots(schedule: Schedule, panel: Source, names: Source) -> list[Slot]:
    """Add the pass that plays one round of the tournament for a panel's pivots."""
    target, dtype = schedule.target, panel.operand.dtype
    count, width, rows = panel.operand.shape
    heat = heat_rows(target, rows, width)
    heats, threads = ceil_div(rows, heat), heat // target.lanes * target.workgroups
    own = _panel_pass(schedule, dtype, "pivots", width, HEAT=heat)
    own.read("panel", panel)
    own.read("names", names, Entry.LANES)
    outputs = [target.slot(kind, count * heats * width * width) for kind in (dtype, INT32)]
    work = 40 * width * width * (1 if threads else heat)
    return own.finish(outputs, work, threads, threads and count * heats, u_rows=rows, u_heats=heats)


def reorder_rows(
    dtype: DType, done: int, schedule: Schedule, chosen: Source, origins: Source
) -> list[Slot]:
    """Add the pass that moves the `chosen` pivot rows in front of the other remaining rows."""
    width, operand = chosen.operand.shape[-1], origins.operand
    own = _panel_pass(schedule, dtype, "order", width)
    own.read("chosen", chosen, Entry.LANES)
    own.read("origins", origins, Entry.LANES)
    outputs = [schedule.target.slot(INT32, operand.size) for _ in range(2)]
    return own.finish(outputs, 40 * width * width, u_rows=operand.shape[-1], u_done=done)


def reflect_panel(
    turn: int, schedule: Schedule, panel: Source, vectors: Source, sums: Source
) -> list[Slot]:
    """Add the pass that clears column `turn` of a panel below the diagonal."""
    dtype, (_, rows, width) = panel.operand.dtype, panel.operand.shape
    own = _panel_pass(schedule, dtype, "reflect", width)
    for name, source in {"panel": panel, "vectors": vectors, "sums": sums}.items():
        own.read(name, source)
    outputs = [schedule.target.slot(dtype, panel.operand.size) for _ in range(2)]
    return own.finish(outputs, 1000, u_rows=rows, u_turn=turn)
