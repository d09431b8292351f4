"""Chooses the form in which attention runs, and adds its passes."""

from collections.abc import Collection, Mapping
from math import isqrt, prod
from typing import NamedTuple

from glbackend.core.dtypes import BOOL, FLOAT32, PLANES
from glbackend.core.layout import ceil_div
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.attention.operands import LINES, reader_for
from glbackend.glsl.attention.programs import AttentionProgram
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.sources import Source, bind_texture
from glbackend.glsl.storage import Slot
from glbackend.kernels.attention import Attention
from glbackend.kernels.kernel import Kernel

# "Own" lines are the queries and "other" lines the keys, or the reverse in a gradient by key.
# A strip is the few own lines that are worked on together, and a term is one score's weight.
_ROWS = 8  # own lines that an invocation holds
_HEIGHT, _ACROSS = 64, 16  # of a shared tile: its own lines, and its texels of other lines
_LOW_HEIGHT = 8  # for few own lines
_PARTS_WORTH_A_LAUNCH = 4
_LONE_THREADS = 8  # of a workgroup whose threads share nothing
_LONE_ROWS, _LONE_COLUMNS = 4, 32
_LONE_ITERATIONS = 60_000  # of all a thread's loops, short of where llvmpipe ends them
_LEAST_LONE_PART = 128  # other lines
_LONGEST_SUM = 1 << 14  # other lines for one invocation
_LONGEST_WALK = 1 << 17  # other lines for one workgroup, which a watchdog must not stop
_MOST_PARTS = 1 << 15
_MOST_PART_SUMS = 1 << 25
_LEAST_PART = 32  # other lines
_BLOCK_TERMS = 1 << 23  # that are stored at once
_SQUARES_ACROSS = 4  # a render target, where each square goes to one core
_MANY_OWNS, _FEW_OWNS, _FEW_OTHERS = 32, 4, 256
_FETCH_WORK, _TERM_WORK = 40, 60  # instructions


class _Job:
    """Holds one attention kernel's sizes and operand readers, and adds its passes."""

    def __init__(
        self, operation: Attention, kernel: Kernel, schedule: Schedule, sources: tuple[Source, ...]
    ) -> None:
        self.kernel, self.schedule, self.target = kernel, schedule, schedule.target
        given = dict(zip(operation.roles, sources, strict=True))
        *batch, self.owns, width = kernel.shape
        self.others, self.matrices = given["other"].operand.shape[-2], prod(batch)
        self.readers = {}
        for role, source in given.items():
            shape = source.operand.shape[-2:] if role in LINES else (self.owns, self.others)
            self.readers[role] = reader_for(schedule, role, source, (*batch, *shape))
        lanes = self.target.lanes
        texels = {role: source.operand.shape[-1] // lanes for role, source in given.items()}
        self.depths = texels["own"], texels.get("own_slope", 0)
        self.value_texels, self.result_texels = texels.get("values", 0), width // lanes
        self.is_causal, self.is_online = operation.is_causal, "peak" not in given
        is_bool = "mask" in given and given["mask"].operand.dtype == BOOL
        self.constants = {
            "BY_KEY": operation.by_key,
            "NAN_IF_HIDDEN": operation.nan_if_hidden,
            "ONLINE": self.is_online,
            "VALUES": "values" in given,
            "SLOPES": "own_slope" in given,
            "BOOL_MASK": is_bool,
            "ADDED_MASK": "mask" in given and not is_bool,
        }

    def work(self, rows: int, texels: int, terms: int) -> int:
        """Estimate the instructions of `texels` steps along a sum, and of so many rows of terms."""
        lanes = self.target.lanes
        step = rows * lanes * lanes + (rows + lanes) * _FETCH_WORK
        return texels * step + terms * rows * lanes * _TERM_WORK

    def add(
        self,
        form: str,
        constants: Mapping[str, int],
        height: int,
        parts: int,
        uniforms: Uniforms,
        outputs: list[Slot],
        work: int,
        roles: Collection[str] | None = None,
        stored: Mapping[str, Slot] | None = None,
        threads: int = 0,
        groups: int = 0,
    ) -> list[Slot]:
        """Add a pass over strips of `height` own lines, which reads `roles` or else all."""
        inputs: dict[str, Slot] = {}
        uniforms = {
            "u_counts": ints(self.owns, self.others, self.matrices, self.is_causal),
            "u_texels": ints(*self.depths, self.value_texels, self.result_texels),
            "u_strips": divisor_uniform(ceil_div(self.owns, height)),
            "u_parts": divisor_uniform(parts),
            **uniforms,
        }
        readers = [x for role, x in self.readers.items() if roles is None or role in roles]
        for reader in readers:
            reader.bind(inputs, uniforms)
        for name, slot in (stored or {}).items():
            bind_texture(f"{name}_in", slot, inputs, uniforms)
        program = AttentionProgram(
            form,
            self.kernel.dtype,
            tuple(reader.code for reader in readers),
            tuple({**self.constants, **constants}.items()),
            tuple(stored or ()),
            len(outputs),
            threads,
            self.target.style_for(inputs, outputs),
        )
        self.schedule.add(program, inputs, outputs, uniforms, work, groups)
        return outputs

    def result_slot(self) -> Slot:
        return self.target.slot(self.kernel.dtype, self.kernel.size)


class _Blocks(NamedTuple):
    """How the passes of `attention_blocks.glsl` divide a job."""

    job: _Job
    rows: int  # of a strip
    parts: int  # of the other lines; 0 if each sum is finished where it is made

    @property
    def strips(self) -> int:
        return self.job.matrices * ceil_div(self.job.owns, self.rows)

    @property
    def term_texels(self) -> int:
        return ceil_div(self.job.others, self.job.target.lanes)

    @property
    def part_texels(self) -> int:
        return self.job.value_texels + 2 * (self.parts > 0 and self.job.is_online)

    @property
    def sum_texels(self) -> int:
        return max(self.parts, 1) * self.part_texels

    def add(
        self, stage: int, strips: range, outputs: list[Slot], rows: list[Slot], *earlier: Slot
    ) -> list[Slot]:
        """Add a stage, given the last one's `rows`, and for the third the result so far."""
        job, parts = self.job, max(self.parts, 1)
        constants = {"ROWS": self.rows, "COLUMNS": 1, "STAGE": stage, "FOLLOWS": len(earlier)}
        constants |= {"PARTS": self.parts > 0 and stage > 0, "STORED_TERMS": stage == 1}
        uniforms: Uniforms = {
            "u_block": ints(strips.start, len(strips)),
            "u_term_texels": divisor_uniform(self.term_texels),
            "u_part_texels": divisor_uniform(self.part_texels),
            "u_result_texels": divisor_uniform(job.result_texels),
            "u_owns": divisor_uniform(job.owns),
        }
        steps = ceil_div(self.term_texels, parts) + 1
        sizes = [(sum(job.depths), 1), (steps, steps), (3 * parts, 1)][stage]
        roles = [job.readers.keys() - {"values"}, {"reach", "values"}, set()][stage]
        stored = {f"row{at}": x for at, x in enumerate(rows)}
        if earlier:
            stored["earlier"] = earlier[0]
        work = job.work(self.rows, *sizes)
        return job.add(
            "blocks", constants, self.rows, parts, uniforms, outputs, work, roles, stored
        )


@lower_operation.register
def _attention(operation: Attention, kernel: Kernel, schedule: Schedule, *sources: Source) -> Slot:
    job, target = _Job(operation, kernel, schedule, sources), schedule.target
    fills_strips = job.owns >= _MANY_OWNS or (job.owns > _FEW_OWNS and job.others <= _FEW_OTHERS)
    result = None
    if target.workgroups and kernel.dtype == FLOAT32:
        if target.profile.shared_memory or (target.compute and fills_strips):
            result = _in_shared_memory(job)
        elif not target.compute:
            result = _in_lone_threads(job)
    return result or _in_blocks(job)


def _is_cut_short(job: _Job, iterations: int) -> bool:
    """Tell whether the driver would end a shader's loops before so many iterations."""
    cap = job.target.profile.loop_cap
    return cap is not None and iterations >= cap


def _in_shared_memory(job: _Job) -> Slot | None:
    """Add a launch whose workgroups share tiles of keys and values, or return None if too long."""
    target, lanes = job.target, job.target.lanes
    rows, height = (4 if lanes == 4 else _ROWS), _HEIGHT  # eight rows of texels spill registers
    if job.owns <= 2 * _LOW_HEIGHT:
        rows, height = 1, _LOW_HEIGHT
    threads = height // rows * _ACROSS
    columns = min(ceil_div(job.result_texels, _ACROSS), 2 if lanes == 4 else 4)
    across = ceil_div(job.result_texels, columns * _ACROSS)
    groups = job.matrices * ceil_div(job.owns, height) * across
    tiles, steps = ceil_div(job.others, _ACROSS * lanes), sum(job.depths) + _ACROSS * columns
    # Few strips over many other lines, as a decoder's token has, occupy a GPU only in parts.
    parts = min(2 * target.profile.busy_invocations // (groups * threads), tiles // 2)
    parts = max(parts * (parts >= _PARTS_WORTH_A_LAUNCH), ceil_div(job.others, _LONGEST_WALK))
    tiles = ceil_div(tiles, parts)
    if _is_cut_short(job, (tiles + 1) * (3 * steps + 64)):
        return None
    constants = {"ROWS": rows, "COLUMNS": columns, "ACROSS": _ACROSS}
    work = threads * tiles * job.work(rows, steps, 1)
    return _in_groups(
        job, "shared", constants, height, across, parts, work, threads, groups * parts
    )


def _in_lone_threads(job: _Job) -> Slot | None:
    """Add a launch whose threads each work alone on a strip, or return None if it is too long."""
    rows = min(_LONE_ROWS, job.owns)
    across = ceil_div(job.result_texels, _LONE_COLUMNS)
    columns, depth = ceil_div(job.result_texels, across), sum(job.depths)
    invocations = job.matrices * ceil_div(job.owns, rows) * across
    parts = min(2 * job.target.profile.busy_tiles // invocations, job.others // _LEAST_LONE_PART)
    steps = ceil_div(job.others, job.target.lanes)
    parts = max(parts, ceil_div(steps * (depth + 4), _LONE_ITERATIONS))
    steps = ceil_div(steps, parts)
    if parts > _MOST_PARTS or _is_cut_short(job, (steps + 1) * (depth + 4)):
        return None
    constants = {"ROWS": rows, "COLUMNS": columns, "STORED_TERMS": False}
    work = _LONE_THREADS * steps * job.work(rows, depth + columns, 1)
    groups = ceil_div(invocations * parts, _LONE_THREADS)
    return _in_groups(job, "threads", constants, rows, across, parts, work, _LONE_THREADS, groups)


def _in_groups(
    job: _Job,
    form: str,
    constants: dict[str, int],
    height: int,
    across: int,
    parts: int,
    work: int,
    threads: int,
    groups: int,
) -> Slot | None:
    """Add a launch of workgroups, and then the pass that merges their parts, if those fit."""
    blocks = _Blocks(job, 1, parts * (parts > 1))
    size = blocks.strips * blocks.sum_texels * job.target.lanes if parts > 1 else job.kernel.size
    if parts > 1 and size > min(job.target.capacity, _MOST_PART_SUMS):
        return None
    sums = job.add(
        form,
        {**constants, "PARTS": parts > 1},
        height,
        parts,
        {"u_across": divisor_uniform(across)},
        [job.target.slot(FLOAT32, size)],
        work,
        threads=threads,
        groups=groups,
    )
    return (blocks.add(2, range(blocks.strips), [job.result_slot()], sums) if parts > 1 else sums)[
        0
    ]


def _in_blocks(job: _Job) -> Slot:
    """Add passes that need no workgroups: store a block's terms, sum them, and merge the sums."""
    target, dtype, lanes = job.target, job.kernel.dtype, job.target.lanes
    most = min(1 << (target.profile.draw_buffers.bit_length() - 1), _ROWS) // PLANES[dtype] ** 2
    blocks = _Blocks(job, min(max(most, 1), 1 << (job.owns - 1).bit_length()), 0)
    rows, strips = blocks.rows, range(blocks.strips)
    step = max(min(_BLOCK_TERMS // rows, target.capacity) // (blocks.term_texels * lanes), 1)
    parts = _parts(job, min(step, len(strips)) * max(job.value_texels, 1))
    if parts > 1 or not job.value_texels:
        blocks = blocks._replace(parts=parts)
    step = min(step, max(target.capacity // (blocks.sum_texels * lanes), 1))
    step = ceil_div(len(strips), ceil_div(len(strips), step))
    is_in_order = rows == 1 and not blocks.parts and step == len(strips)  # as the result is

    def targets(texels: int) -> list[Slot]:
        width, tile = target.slot(dtype, step * texels * lanes).width, target.profile.core_tile
        if tile and width <= tile <= target.max_side // _SQUARES_ACROSS:
            width = _SQUARES_ACROSS * tile  # or one core would do it all
        return [Slot(dtype, lanes, width, ceil_div(step * texels, width)) for _ in range(rows)]

    result: list[Slot] = []
    for first in strips[::step]:
        block = strips[first : first + step]
        terms = blocks.add(0, block, targets(blocks.term_texels), [])
        if is_in_order:
            return blocks.add(1, block, [job.result_slot()], terms)[0]
        sums = blocks.add(1, block, targets(blocks.sum_texels), terms)
        result = blocks.add(2, block, [job.result_slot()], sums, *result)
    return result[0]


def _parts(job: _Job, invocations: int) -> int:
    """Split the other lines until each sum is short, and enough invocations have work."""
    profile = job.target.profile
    busy, least = profile.busy_tiles, _LEAST_PART
    if profile.core_tile:  # which shades four rows together, and whose launches cost more
        busy, least = 4 * _SQUARES_ACROSS * profile.core_tile, 4 * _LEAST_PART
    # The last stage adds the parts one by one, so more of them than of their terms would not pay.
    useful = min(busy // invocations, job.others // least, isqrt(job.others))
    return min(max(useful, ceil_div(job.others, _LONGEST_SUM)), _MOST_PARTS)
