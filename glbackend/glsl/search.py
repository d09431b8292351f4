"""The pass that searches a sorted table."""

from dataclasses import dataclass

from glbackend.core.dtypes import INT32
from glbackend.glsl import library
from glbackend.glsl.expression import Entry, expression_function, expression_snippets
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.movement import stored
from glbackend.glsl.passes import Body, Pass, Program, Uniforms, ints
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.search import SearchSorted

_STEP_WORK = 20


@dataclass(frozen=True)
class SearchProgram(Program):
    table: Expression
    sought: Expression
    lanes: int

    def body(self) -> Body:
        parts = [
            expression_function("table", self.table, self.lanes, Entry.LANES),
            expression_function("sought", self.sought, self.lanes, Entry.TEXEL),
            library.read("kernels/search.glsl"),
        ]
        snippets = expression_snippets(self.sought, self.lanes)
        return Body("\n".join(parts), (INT32,), self.lanes, snippets)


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
    program = SearchProgram(table.operand.expression, sought.operand.expression, lanes)
    output = schedule.target.slot(INT32, kernel.size)
    work = sought.work + steps * (table.work + _STEP_WORK)
    launch = Pass(program, {}, (output,), uniforms, work * lanes)
    table.bind("table", launch.inputs, launch.uniforms)
    sought.bind("sought", launch.inputs, launch.uniforms)
    schedule.passes.append(launch)
    return output
