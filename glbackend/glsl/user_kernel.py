"""Lowers a user's kernel, which may read its inputs anywhere. Its body runs once for each lane.

Generated names start with `u_`, which the user's code cannot reach.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice

from glbackend.core.dtypes import FLOAT32, UINT8, DType
from glbackend.glsl import user_code
from glbackend.glsl.addressing import divisor_uniform
from glbackend.glsl.builder import ShaderBuilder, value_type
from glbackend.glsl.epilogue import no_epilogue, take_epilogue
from glbackend.glsl.expression import Entry, add_expression
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import Program, Uniforms, ints
from glbackend.glsl.snippets import add_op, rounded_to
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot, Style, count_textures
from glbackend.glsl.store_first import cheap_to_reread
from glbackend.glsl.user_code import PREFIX
from glbackend.kernels.expression import Expression
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.user_kernel import UserKernel
from glbackend.ops import OPS, user_source
from glbackend.ops.user_kernel import KernelCode

_SCALAR_TYPES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_AS_BITS = {"f": "floatBitsToInt"}
_ACCURATE = "accurate_"
_ACCURATE_WORK = 40
_MAX_ROWS = 64  # uniform vectors, for the work that is fused into all the inputs


@dataclass(frozen=True)
class UserKernelProgram(Program):
    code: KernelCode
    operands: tuple[Expression, ...]  # the inputs, then the parameters' numbers
    ranks: tuple[int, ...]  # the result's, then each input's, without the axis of a batch
    mapped: tuple[bool, ...] | None
    stored: range  # of the outputs; the one past the user's own says where loops were cut
    epilogue: Expression  # of the first stored output
    style: Style

    def body(self) -> ShaderBuilder:
        dtypes = [*(dtype for _, dtype in self.code.outputs), UINT8]
        shader = ShaderBuilder(
            self.style, [self.epilogue.dtype, *(dtypes[at] for at in self.stored[1:])]
        )
        for name in ("index", "half", "loops"):
            shader.include(f"lib/{name}.glsl")
        shader.uniform("u_last", words=1)
        if any(self.ranks):
            shader.table("u_axes", sum(self.ranks))
        for at, operand in enumerate(self.operands):
            # Without fetch loops, which would use up the iterations that the user's loops need.
            add_expression(shader, f"u_operand{at}", operand, Entry.LANES, fetch_loops=False)
        add_expression(shader, "u_epilogue", self.epilogue, Entry.TEXEL, sharers=2)
        if self.mapped:
            shader.define("u_sample", "int u_sample;")
        definitions = [*self._sizes(), *self._inputs(), *_accurate_functions(shader, self.code)]
        definitions += self._parameters()
        for name, text in definitions:
            shader.define(PREFIX + name, text)
        shader.define("u_body", "\n".join(self._users_code({name for name, _ in definitions})))
        shader.define("u_element", _block(self._element()))
        shader.define("kernel", _block(self._kernel(shader.lanes)))
        return shader

    def _first_axis(self, number: int) -> int:
        """Find the first row of `u_axes` for the result (0) or for an input (from 1)."""
        return sum(self.ranks[:number])

    def _sizes(self) -> Iterator[tuple[str, str]]:
        """Define a macro `name_shape0`, `name_shape1`... for each axis of each array."""
        outputs = [(name, 0) for name, _ in self.code.outputs]
        for name, number in [*outputs, *zip(self.code.inputs, count(1))]:
            for axis in range(self.ranks[number]):
                size, row = f"{name}_shape{axis}", self._first_axis(number) + axis
                yield size, f"#define {PREFIX}{size} int(u_axes({row}).x)"

    def _inputs(self) -> Iterator[tuple[str, str]]:
        """Define the function by which the body reads each input. It clamps its indices."""
        for at, name in enumerate(self.code.inputs):
            axes = range(self.ranks[at + 1])
            kind = _SCALAR_TYPES[self.operands[at].dtype.kind]
            lines = [f"{kind} {PREFIX}{name}({', '.join(f'int i{x}' for x in axes)}) {{"]
            lines.append(f"int index = {'u_sample' if self.mapped and self.mapped[at] else 0};")
            for axis in axes:
                size = f"{PREFIX}{name}_shape{axis}"
                lines.append(f"index = index * {size} + clamp(i{axis}, 0, {size} - 1);")
            yield name, _block([*lines, f"return first_lane(u_operand{at}(I(index)));"])

    def _parameters(self) -> Iterator[tuple[str, str]]:
        """Declare the parameters as globals, so the header sees them. `_element` sets them."""
        for param, length in self.code.parameters:
            yield param.name, f"{user_code.parameter_type(param, length)} {PREFIX}{param.name};"

    def _users_code(self, provided: set[str]) -> list[str]:
        code = self.code
        own = {*provided, *dict(code.outputs), *user_source.header_names(code.header)}
        signature = [f"int i{axis}" for axis in range(self.ranks[0])]
        signature += [f"inout {_SCALAR_TYPES[x.kind]} {PREFIX}{name}" for name, x in code.outputs]
        return [
            *user_code.traced_lines(code.header, f"{code.name!r} header", own),
            f"void u_body({', '.join(signature)}) {{",
            *user_code.traced_lines(code.body, f"{code.name!r} body", own, last="}"),
        ]

    def _element(self) -> Iterator[str]:
        """Write the function that runs the body for one element."""
        outputs = [(f"y{at}", dtype) for at, (_, dtype) in enumerate(self.code.outputs)]
        signature = ", ".join(f"out {_SCALAR_TYPES[x.kind]} {name}" for name, x in outputs)
        yield f"void u_element(int element, {signature}) {{"
        numbers = (f"first_lane(u_operand{at}(I(0)))" for at in count(len(self.code.inputs)))
        for param, length in self.code.parameters:
            value = ", ".join(islice(numbers, length or 1))
            yield f"{PREFIX}{param.name} = {user_code.parameter_type(param, length)}({value});"
        # Spare lanes repeat the last element, so the body never sees a coordinate out of range.
        yield "int rest = min(element, u_last);"
        axes = range(self.ranks[0])
        for axis in reversed(axes):
            place = f"take_remainder(rest, u_axes({axis}))" if axis or self.mapped else "rest"
            yield f"int i{axis} = {place};"
        if self.mapped:
            yield "u_sample = rest;"
        for name, dtype in outputs:
            start = user_code.UNASSIGNED if dtype.kind == "f" else f"{_SCALAR_TYPES[dtype.kind]}(0)"
            yield f"{name} = {start};"
        yield f"u_body({', '.join([*(f'i{axis}' for axis in axes), *dict(outputs)])});"

    def _kernel(self, lanes: int) -> Iterator[str]:
        outputs = {f"y{at}": dtype for at, (_, dtype) in enumerate(self.code.outputs)}
        yield "void kernel(ivec2 position) {"
        yield "int texel = texel_at(position);"
        yield from (f"{value_type(x)} {name} = {value_type(x)}(0);" for name, x in outputs.items())
        if lanes == 1:
            yield f"u_element(texel, {', '.join(outputs)});"
        else:
            # With u_zero, or the compiler would make four copies of each of the user's loops.
            yield f"for (int lane = {'u_zero' if self.code.loops else 0}; lane < 4; lane++) {{"
            yield from (f"    {_SCALAR_TYPES[x.kind]} one_{name};" for name, x in outputs.items())
            yield f"    u_element(4 * texel + lane, {', '.join(f'one_{y}' for y in outputs)});"
            for name, dtype in outputs.items():
                value = f"{value_type(dtype)}(one_{name})"
                yield f"    {name} = select(eq(LANE_OFFSETS, I(lane)), {value}, {name});"
            yield "}"
        values = [rounded_to(name, dtype) for name, dtype in outputs.items()]
        bits = [f"{_AS_BITS.get(dtype.kind, 'I')}({name})" for name, dtype in outputs.items()]
        values.append(f"U(loops_were_cut({' ^ '.join(bits)}))")
        yield f"store0(position, u_epilogue(texel, {values[self.stored[0]]}));"
        for number, at in enumerate(self.stored[1:], 1):
            yield f"store{number}(position, {values[at]});"


def _block(lines: Iterable[str]) -> str:
    return "\n    ".join(lines) + "\n}"


def _accurate_functions(shader: ShaderBuilder, code: KernelCode) -> Iterator[tuple[str, str]]:
    """Define each `accurate_*` function that the code names, for floats and for vectors."""
    words = dict.fromkeys(user_source.words_of(f"{code.header}\n{code.body}"))
    defined = user_source.header_names(code.header)
    for name in (word for word in words if word.startswith(_ACCURATE) and word not in defined):
        op = OPS.get(name.removeprefix(_ACCURATE))
        if op is None or op.snippet or op.params or op.takes_dtype or op.conditions:
            continue
        if FLOAT32 not in op.dtypes or (op.result and op.result(FLOAT32) != FLOAT32):
            continue
        function = add_op(shader, op, (FLOAT32,) * op.arity, FLOAT32)
        arguments = [f"x{at}" for at in range(op.arity)]
        call = f"first_lane({function}({', '.join(f'T({x})' for x in arguments)}))"
        yield name, _function(name, "float", arguments, call)
        for length in (2, 3, 4):
            lanes = [", ".join(f"{x}.{lane}" for x in arguments) for lane in "xyzw"[:length]]
            value = f"vec{length}({', '.join(f'{PREFIX}{name}({lane})' for lane in lanes)})"
            yield name, _function(name, f"vec{length}", arguments, value)


def _function(name: str, kind: str, arguments: list[str], value: str) -> str:
    signature = ", ".join(f"{kind} {argument}" for argument in arguments)
    return f"{kind} {PREFIX}{name}({signature}) {{ return {value}; }}"


@lower_operation.register
def _user_kernel(
    operation: UserKernel, kernel: Kernel, schedule: Schedule, *sources: Source
) -> list[Slot]:
    code, target, reads = operation.code, schedule.target, operation.reads()
    given = _fitting(schedule, list(sources[: len(reads)]), reads)
    operands = [*given, *sources[len(reads) :]]
    shapes = [kernel.shape, *(source.operand.shape for source in given)]
    if operation.mapped:
        shapes = [x[skips:] for x, skips in zip(shapes, (True, *operation.mapped), strict=True)]
    calls = sum(x.startswith(_ACCURATE) for x in user_source.words_of(code.header + code.body))
    work = operation.turns * (code.cost + calls * _ACCURATE_WORK)
    work += sum(times * source.work for times, source in zip(reads, given, strict=True))
    dtypes: list[DType] = [spec.dtype for spec in operation.outputs(kernel)]
    results: list[Slot] = []
    # The body runs again for the outputs that one pass cannot hold.
    for first in range(0, len(dtypes), target.profile.kernel_outputs):
        stored = range(len(dtypes))[first : first + target.profile.kernel_outputs]
        inputs: dict[str, Slot] = {}
        uniforms: Uniforms = {"u_last": ints(kernel.size - 1)}
        if any(shapes):
            uniforms["u_axes"] = b"".join(divisor_uniform(x) for shape in shapes for x in shape)
        for at, source in enumerate(operands):
            source.bind(f"u_operand{at}", inputs, uniforms)
        epilogue = no_epilogue(dtypes[first])
        if len(dtypes) == 1:
            epilogue = take_epilogue(schedule, kernel.dtype, count_textures(inputs.values()))
        epilogue.bind("u_epilogue", inputs, uniforms)
        kinds = [epilogue.operand.dtype, *(dtypes[at] for at in stored[1:])]
        outputs = [target.slot(dtype, kernel.size) for dtype in kinds]
        program = UserKernelProgram(
            code,
            tuple(source.operand.expression for source in operands),
            tuple(map(len, shapes)),
            operation.mapped,
            stored,
            epilogue.operand.expression,
            target.style_for(inputs, outputs),
        )
        schedule.add(program, inputs, outputs, uniforms, (work + epilogue.work) * target.lanes)
        results += outputs
    return results


def _fitting(schedule: Schedule, sources: list[Source], reads: list[int]) -> list[Source]:
    """Store those inputs first that are costly to read often, or that need too many units."""
    spare_units = schedule.target.profile.texture_units - len(sources)
    spare_rows = _MAX_ROWS
    for at, (source, times) in enumerate(zip(sources, reads, strict=True)):
        expression = source.operand.expression
        rows = sum(stage.rows for stage in expression.stages) + len(source.operand.scalars) // 4
        if source.textures - 1 > spare_units or rows > spare_rows or expression.loops:
            sources[at] = Source.of(schedule.store(source), source.operand.shape)
        elif times > 1:
            sources[at] = cheap_to_reread(schedule, source)
        if sources[at] is source:
            spare_units -= source.textures - 1
            spare_rows -= rows
    return sources
