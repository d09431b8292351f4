"""The pass that searches a sorted table."""

from dataclasses import dataclass

from glbackend.core.dtypes import INT32, WIDE
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.movement import stored
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.search import SearchSorted

_STEP_WORK = 20


@dataclass(frozen=True)
class SearchProgram(Program):
    table: Expression
    sought: Expression
    style: Style

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, [INT32])
        add_expression(shader, "table", self.table, Entry.LANES)
        add_expression(shader, "sought", self.sought, Entry.TEXEL)
        shader.include("kernels/search.glsl", KEY="I64" if self.table.dtype in WIDE else "I")
        return shader


@lower_operation.register
def _search(
    operation: SearchSorted, kernel: Kernel, schedule: Schedule, table: Source, sought: Source
) -> Slot:
    table = stored(schedule, table)  # since every step reads it
    length, lanes = table.operand.size, schedule.target.lanes
    steps = length.bit_length()
    uniforms: Uniforms = {
        "u_length": ints(length),
        "u_first_step": ints(1 << (steps - 1)),
        "u_counts_equal": ints(operation.side == "right"),
    }
    style = schedule.target.plain_style
    program = SearchProgram(table.operand.expression, sought.operand.expression, style)
    output = schedule.target.slot(INT32, kernel.size)
    work = sought.work + steps * (table.work + _STEP_WORK)
    inputs: dict[str, Slot] = {}
    table.bind("table", inputs, uniforms)
    sought.bind("sought", inputs, uniforms)
    schedule.add(program, inputs, [output], uniforms, work * lanes)
    return output
