"""The shader of a reduction's pass. It runs one fold, or several over the same lines."""

from dataclasses import dataclass
from typing import NamedTuple

from glbackend.core.dtypes import DType
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.folds import Accumulator, add_totals, place_function, spread_lane
from glbackend.glsl.passes import Program
from glbackend.glsl.storage import Style
from glbackend.kernels.expression import Expression

THREADS = 128  # of a workgroup


class FoldStructure(NamedTuple):
    accumulator: Accumulator
    operand: tuple[Expression, Expression]
    epilogue: Expression | None

    @property
    def outputs(self) -> tuple[DType, ...]:
        return self.accumulator.outputs if self.epilogue is None else (self.epilogue.dtype,)


@dataclass(frozen=True)
class ReduceProgram(Program):
    """Fold `k` reads the operand `x{k}`, and its epilogue `after{k}` gives `output_of{k}`."""

    folds: tuple[FoldStructure, ...]
    walk: str  # rows or columns
    entry: Entry
    style: Style
    shared: bool  # it runs in workgroups

    def body(self) -> ShaderBuilder:
        outputs = [dtype for fold in self.folds for dtype in fold.outputs]
        shader = ShaderBuilder(self.style, outputs, THREADS if self.shared else 0)
        if self.shared:
            shader.uniform("u_sharers", words=1)
            shader.uniform("u_spacing", words=1)
        else:
            shader.constants(THREADS=0)
        lines = ["void run_folds(int texel, ivec2 position, int thread, bool stores) {"]
        for at, fold in enumerate(self.folds):
            self._add_fold(shader, at, fold)
            lines += _statements(at, fold)
        shader.define("run_folds", "\n    ".join(lines) + "\n}")
        shader.include("kernels/reduce_shared.glsl" if self.shared else "kernels/reduce.glsl")
        return shader

    def _add_fold(self, shader: ShaderBuilder, at: int, fold: FoldStructure) -> None:
        add_totals(shader, f"x{at}", fold.operand, self.entry, sharers=len(self.folds))
        if fold.epilogue is not None:
            add_expression(shader, f"after{at}", fold.epilogue, Entry.TEXEL, fetch_loops=False)
        names = fold.accumulator.add_to(shader, f"_{at}")
        names |= {name: f"{name}_{at}" for name in ("load", "share_of", "shares", "total_of")}
        shader.define(f"output_of{at}", f"{value_type(fold.outputs[0])} output_of{at};")
        shader.define(names["load"], self._load_function(shader, at, fold))
        shader.include(
            f"kernels/reduce_{self.walk}.glsl", PLACE=place_function(self.entry), **names
        )
        shader.include("kernels/reduce_total.glsl", IS_LAST=at == len(self.folds) - 1, **names)

    def _load_function(self, shader: ShaderBuilder, at: int, fold: FoldStructure) -> str:
        """The total of one element. Along rows, `lane` names the line of all four lanes."""
        place = self.entry.value.split()[1]
        parameters, arguments = [self.entry.value], [place]
        if self.walk == "rows":
            parameters.append("int lane")
        for number, dtype in fold.operand[0].earlier_results.items():
            lanes = f"output_of{number - 1}"
            arguments.append(
                spread_lane(shader, dtype, lanes, "lane") if self.walk == "rows" else lanes
            )
        widened = fold.accumulator.widening(shader, fold.operand[0].dtype, f"_{at}")
        value = f"{widened}(x{at}({', '.join(arguments)}))"
        heading = f"State_{at} load_{at}({', '.join(parameters)})"
        return f"{heading} {{\n    return element_{at}({value}, x{at}_extra({place}));\n}}"


def _statements(at: int, fold: FoldStructure) -> list[str]:
    value = f"finished_{at}(total{at})"
    if fold.epilogue is not None:
        earlier = [f"output_of{x - 1}" if x else value for x in fold.epilogue.earlier_results]
        value = f"after{at}(texel, {', '.join(earlier)})"
    lines = [
        f"State_{at} total{at} = total_of_{at}(texel, thread);",
        f"output_of{at} = {value};",
        f"if (stores) store{at}(position, output_of{at});",
    ]
    if len(fold.outputs) > 1:
        lines.append(f"if (stores) store{at + 1}(position, total{at}.extra);")
    return lines
