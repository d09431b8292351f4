"""The shaders of attention."""

from dataclasses import dataclass

from glbackend.core.dtypes import FLOAT64, DType
from glbackend.glsl.attention.operands import AttentionReaderCode
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.passes import Program
from glbackend.glsl.snippets import add_op
from glbackend.glsl.storage import Style, read_call
from glbackend.ops.division import DIVIDE
from glbackend.ops.exponential import EXP


@dataclass(frozen=True)
class AttentionProgram(Program):
    form: str  # names its file, `shaders/kernels/attention_*.glsl`
    dtype: DType
    readers: tuple[AttentionReaderCode, ...]
    constants: tuple[tuple[str, int], ...]
    inputs: tuple[str, ...]  # what earlier passes stored: `row0`, `row1`..., and `earlier`
    outputs: int
    threads: int
    style: Style

    def body(self) -> ShaderBuilder:
        dtype = self.dtype
        shader = ShaderBuilder(self.style, [dtype] * self.outputs, self.threads)
        shader.constants(V=value_type(dtype), DOUBLES=dtype == FLOAT64, **dict(self.constants))
        shader.add_swizzles(dtype)
        add_op(shader, DIVIDE, (dtype, dtype), dtype)
        add_op(shader, EXP, (dtype,), dtype)
        for reader in self.readers:
            reader.add_to(shader)
        statements = " ".join(reader.locating for reader in self.readers)
        shader.define("locate_operands", f"void locate_operands(int matrix) {{ {statements} }}")
        self._add_rows(shader)
        shader.include(f"kernels/attention_{self.form}.glsl")
        return shader

    def _add_rows(self, shader: ShaderBuilder) -> None:
        """Define the reads and writes of a texture for each row of a strip."""
        rows = [name for name in self.inputs if name.startswith("row")]
        for name in self.inputs:
            shader.input(f"{name}_in", self.dtype)
            grid = "row0_in_grid" if name in rows else f"{name}_in_grid"
            value = read_call("fetch", f"{name}_in", self.dtype, grid, "texel")
            shader.define(name, f"V {name}(int texel) {{ return {value}; }}")
        choices = " ".join(f"if (row == {at}) value = {x}(texel);" for at, x in enumerate(rows))
        function = f"V read_row(int row, int texel) {{ V value = V(0); {choices} return value; }}"
        shader.define("read_row", function)
        reads = "; ".join(f"rows.of[{at}] = {name}(texel)" for at, name in enumerate(rows))
        shader.define("READ_ROWS", f"#define READ_ROWS(rows, texel) {reads}")
        stores = "; ".join(f"store{at}(position, rows.of[{at}])" for at in range(self.outputs))
        shader.define("STORE_ROWS", f"#define STORE_ROWS(position, rows) {stores}")
