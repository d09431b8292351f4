"""Reads attention's operands where they lie, by matrix, line and place in the line."""

from typing import NamedTuple

from glbackend.core.layout import Layout, Shape, contiguous, merged
from glbackend.glsl.addressing import layout_rows
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule
from glbackend.glsl.passes import Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.attention import Role
from glbackend.kernels.expression import LOAD, OWN_INDEX, SCALAR, Expression
from glbackend.ops.record import Op

LINES: tuple[Role, ...] = ("own", "other", "values", "own_slope", "other_slope")
_MAX_COST = 24  # instructions that are done again at each read: a cast, or a scale
_MAX_MASK_WORK = 250
_FEW_LINES, _MAX_STAGED_WORK, _MAX_STAGED_TEXTURES = 8, 400, 3
_LEAST_AXES = 3  # so that batches of most ranks share a program


class AttentionReaderCode(NamedTuple):
    """The structure of `<role>_at(line, place)`. A place is a texel of a line, or an other line."""

    role: Role
    expression: Expression
    entry: Entry
    axes: int  # of the batch
    varies: tuple[bool, bool]  # from line to line, and along a line

    def add_to(self, shader: ShaderBuilder) -> None:
        role, start = self.role, f"{self.role}_start"
        add_expression(shader, f"read_{role}", self.expression, self.entry, fetch_loops=False)
        shader.uniform(f"{role}_steps", words=2)
        shader.table(f"{role}_batch", self.axes)
        index = f"{start} + line * {role}_steps.x" if self.varies[0] else start
        if role in LINES:
            index += " + place"
        elif self.entry == Entry.TEXEL:
            index += " + (place >> 2)"
        elif self.entry == Entry.RUN:
            index += " + place"
        else:
            index += f" + (place + LANE_OFFSETS) * {role}_steps.y" * self.varies[1]
            index = f"I({index})"
        dtype = self.expression.dtype
        result = "V" if dtype.kind == "f" else value_type(dtype)
        shader.define(start, f"int {start};")
        function = f"{result} {role}_at(int line, int place) {{ return read_{role}({index}); }}"
        shader.define(f"{role}_at", function)

    @property
    def locating(self) -> str:
        """Write the GLSL statement that finds where `matrix` starts."""
        walk = f"walk_from(I(matrix), {self.role}_batch(0).xy)"
        for row in range(1, self.axes):
            walk = f"walk_axis({walk}, {self.role}_batch({row}))"
        return f"{self.role}_start = first_lane({walk}.index);"


class AttentionReader(NamedTuple):
    """An operand's reading function, with the textures and strides that it needs."""

    code: AttentionReaderCode
    source: Source
    layout: Layout  # in texels where it is read by texels

    def bind(self, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
        role = self.code.role
        self.source.bind(f"read_{role}", inputs, uniforms)
        uniforms[f"{role}_steps"] = ints(*self.layout.strides[-2:])
        rows = layout_rows(_matrices(self.layout))
        uniforms[f"{role}_batch"] = rows.ljust(16 * self.code.axes, b"\0")


def reader_for(schedule: Schedule, role: Role, source: Source, shape: Shape) -> AttentionReader:
    """Make the reader of `source`, broadcast to `shape`. It is copied first if that is faster."""
    lanes = schedule.target.lanes
    found = _in_place(source)
    if role not in LINES and source.textures <= 2 and source.work <= _MAX_MASK_WORK:
        found = found or (source, contiguous(source.operand.shape))
    # A workgroup stages a decoder's few queries once a tile, so their rotation needs no launch.
    is_staged = role == "own" and shape[-2] <= _FEW_LINES and schedule.target.profile.shared_memory
    if is_staged and schedule.target.workgroups and _is_light(source):
        found = found or (source, contiguous(source.operand.shape))
    if found is None or (role in LINES and not _fills_texels(found[1], lanes)):
        whole = source.operand.shape
        found = Source.of(schedule.store(source), whole), contiguous(whole)
    source, layout = found[0], found[1].broadcast_to(shape)
    varies = (role in LINES or layout.strides[-2] != 0, layout.strides[-1] != 0)
    entry = Entry.RUN if layout.strides[-1] == 1 else Entry.LANES
    if role in LINES or (lanes > 1 and _fills_texels(layout, lanes)):
        strides = (*[stride // lanes for stride in layout.strides[:-1]], 1)
        entry, layout = Entry.TEXEL, Layout(shape, strides, layout.offset // lanes)
    axes = max(len(_matrices(layout).shape), _LEAST_AXES)
    return AttentionReader(
        AttentionReaderCode(role, source.operand.expression, entry, axes, varies), source, layout
    )


def _is_light(source: Source) -> bool:
    is_short = source.work <= _MAX_STAGED_WORK and not source.operand.expression.loops
    return is_short and source.textures <= _MAX_STAGED_TEXTURES


def _matrices(layout: Layout) -> Layout:
    return merged(Layout(layout.shape[:-2], layout.strides[:-2], layout.offset))


def _fills_texels(layout: Layout, lanes: int) -> bool:
    steps = [stride for size, stride in layout.axes()[:-1] if size > 1]
    return layout.strides[-1] == 1 and not any(x % lanes for x in (layout.offset, *steps))


def _in_place(source: Source) -> tuple[Source, Layout] | None:
    """Split light work on one view into that work on the whole input, and the view."""
    operand, expression = source.operand, source.operand.expression
    reads = [x for x in expression.instructions if not isinstance(x.action, Op)]
    reads = [x for x in reads if x.action != SCALAR]
    if len(reads) != 1 or reads[0].action != LOAD or expression.cost > _MAX_COST:
        return None
    (load,) = reads
    layout = operand._replace(expression=expression._replace(instructions=(load,))).as_view()
    if layout is None:
        return None
    in_order = load._replace(arguments=(load.arguments[0], OWN_INDEX))
    instructions = tuple(in_order if x == load else x for x in expression.instructions)
    whole = expression._replace(stages=(), instructions=instructions)
    operand = operand._replace(expression=whole, shape=operand.input_sizes[:1], maps=())
    return Source(operand, source.slots), layout
