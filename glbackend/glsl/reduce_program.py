"""Writes the shader of a reduction's pass, which runs one fold or several over the same lines."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from glbackend.core.dtypes import DType
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.folds import Accumulator, place_function, spread_lane
from glbackend.glsl.passes import Program
from glbackend.glsl.storage import Style
from glbackend.kernels.expression import Expression

THREADS = 128  # of a workgroup
HELD_STEPS = 8  # texels of its lines that each thread can keep

Walk: TypeAlias = Literal["rows", "columns", "line"]  # the file `kernels/reduce_*.glsl`


class FoldStructure(NamedTuple):
    """The part of one fold that decides the shader's text."""

    accumulator: Accumulator
    operand: tuple[Expression, Expression]
    epilogue: Expression | None

    @property
    def outputs(self) -> tuple[DType, ...]:
        return self.accumulator.outputs if self.epilogue is None else (self.epilogue.dtype,)


class SweepStructure(NamedTuple):
    """The elementwise work that a pass stores in place of its totals."""

    expression: Expression
    common_input: Expression  # what it and the folds read as result 0
    holds: bool  # that input is kept in shared memory


@dataclass(frozen=True)
class ReduceProgram(Program):
    """Runs the folds. Fold `k` reads `x{k}`, and its epilogue `after{k}` gives `output_of{k}`."""

    folds: tuple[FoldStructure, ...]
    walk: Walk
    entry: Entry
    style: Style
    shared: bool  # it runs in workgroups
    sweep: SweepStructure | None = None

    @property
    def outputs(self) -> tuple[DType, ...]:
        if self.sweep is not None:
            return self.sweep.expression.dtypes
        return tuple(dtype for fold in self.folds for dtype in fold.outputs)

    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(self.style, self.outputs, THREADS if self.shared else 0)
        if self.shared:
            shader.include("kernels/sharers.glsl")
        if self.sweep is not None:
            self._add_common_input(shader, self.sweep)
        lines = ["void run_folds(int task, ivec2 position, int thread, bool stores) {"]
        for at, fold in enumerate(self.folds):
            self._add_fold(shader, at, fold)
            lines += self._statements(shader, at, fold)
        shader.define("run_folds", "\n    ".join(lines) + "\n}")
        if self.sweep is not None:
            self._add_sweep(shader, self.sweep)
        else:
            shader.include("kernels/reduce_shared.glsl" if self.shared else "kernels/reduce.glsl")
        return shader

    @property
    def _readers(self) -> int:
        """Count the expressions that share the shader's fetch loops."""
        return len(self.folds) + (self.sweep is not None)

    def _add_fold(self, shader: ShaderBuilder, at: int, fold: FoldStructure) -> None:
        for name, operand in zip((f"x{at}", f"x{at}_extra"), fold.operand, strict=True):
            add_expression(shader, name, operand, self.entry, self._readers)
        if fold.epilogue is not None:
            add_expression(shader, f"after{at}", fold.epilogue, Entry.TEXEL, fetch_loops=False)
        names = fold.accumulator.add_to(shader, f"_{at}")
        names |= {name: f"{name}_{at}" for name in ("load", "share_of")}
        shader.define(f"output_of{at}", f"{value_type(fold.outputs[0])} output_of{at};")
        shader.define(names["load"], self._load_function(shader, at, fold))
        shader.include(
            f"kernels/reduce_{self.walk}.glsl", PLACE=place_function(self.entry), **names
        )
        if self.shared:
            shader.include("kernels/fold_sharers.glsl", IS_LAST=at == self._readers - 1, **names)

    def _load_function(self, shader: ShaderBuilder, at: int, fold: FoldStructure) -> str:
        """Write the function that loads one element as a total.

        Along rows, its `lane` says which of a task's four lines the texel belongs to.
        """
        place = self.entry.value.split()[1]
        parameters, arguments = [self.entry.value], [place]
        if self.walk == "rows":
            parameters.append("int lane")
        for number, dtype in fold.operand[0].earlier_results.items():
            lanes = _result(number)
            is_spread = number > 0 and self.walk == "rows"
            arguments.append(spread_lane(shader, dtype, lanes, "lane") if is_spread else lanes)
        widened = fold.accumulator.widening(shader, fold.operand[0].dtype, f"_{at}")
        value = f"{widened}(x{at}({', '.join(arguments)}))"
        heading = f"State_{at} load_{at}({', '.join(parameters)})"
        return f"{heading} {{\n    return element_{at}({value}, x{at}_extra({place}));\n}}"

    def _statements(self, shader: ShaderBuilder, at: int, fold: FoldStructure) -> list[str]:
        """Write one fold's lines. A task is a texel of totals, or in the walk "line" a line."""
        value = f"finished_{at}(total{at})"
        if fold.epilogue is not None:
            earlier = [_result(x) if x else value for x in fold.epilogue.earlier_results]
            texel = "task >> 2" if self.walk == "line" else "task"
            value = f"after{at}({texel}, {', '.join(earlier)})"
            if self.walk == "line":
                value = spread_lane(shader, fold.epilogue.dtype, value, "task & 3")
        total = f"share_of_{at}(task, 0, 1)"
        if self.shared:
            share = f"share_of_{at}(task, sharer_of(thread), u_sharers)"
            total = f"across_sharers_{at}({share}, thread)"
        lines = [f"State_{at} total{at} = {total};", f"output_of{at} = {value};"]
        stored = [f"output_of{at}", f"total{at}.extra"][: 0 if self.sweep else len(fold.outputs)]
        return lines + [f"if (stores) store{n}(position, {x});" for n, x in enumerate(stored, at)]

    def _add_common_input(self, shader: ShaderBuilder, sweep: SweepStructure) -> None:
        name = "common_input" if sweep.holds else "held"
        add_expression(shader, name, sweep.common_input, Entry.TEXEL)
        if sweep.holds:
            shader.include("kernels/fold.glsl")
            kind = value_type(sweep.common_input.dtype)
            shader.include("kernels/reduce_held.glsl", V=kind, HELD_STEPS=HELD_STEPS)

    def _add_sweep(self, shader: ShaderBuilder, sweep: SweepStructure) -> None:
        add_expression(shader, "sweep", sweep.expression, Entry.TEXEL, sharers=self._readers)
        arguments = ["texel"]
        for number, dtype in sweep.expression.earlier_results.items():
            value = _result(number)
            if number > 0 and self.walk == "rows":  # each lane takes the total of its own line
                value, *others = [spread_lane(shader, dtype, value, str(at)) for at in range(4)]
                for at, other in enumerate(others, 1):
                    value = f"select(eq(line, I({at})), {other}, {value})"
            arguments.append(value)
        names = [f"y{at}" for at in range(len(self.outputs))]
        lines = ["void sweep_texel(int texel, I line) {"]
        lines += [f"{value_type(x)} {name};" for name, x in zip(names, self.outputs, strict=True)]
        lines.append(f"y0 = sweep({', '.join(arguments + names[1:])});")
        lines += [f"store{at}(position_of(texel), {name});" for at, name in enumerate(names)]
        shader.define("sweep_texel", "\n    ".join(lines) + "\n}")
        shader.include(
            "kernels/reduce_sweep.glsl",
            HOLDS=sweep.holds,
            ONE_LINE=self.walk == "line",
            ROWS=self.walk == "rows",
        )


def _result(number: int) -> str:
    """Write the GLSL for a `RESULT` that elements read."""
    return f"output_of{number - 1}" if number else "held(texel)"
