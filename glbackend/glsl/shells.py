"""Wraps a kernel's body as a fragment shader (desktop or WebGL 2) or as a compute shader."""

from enum import Enum

from glbackend.core.dtypes import DType
from glbackend.glsl import library
from glbackend.glsl.passes import Body, Reads
from glbackend.glsl.snippets import value_type
from glbackend.glsl.storage import FORMATS

COMPUTE_GROUP = (32, 4)  # as in kernels/compute_main.glsl

_HIGH_PRECISION = "".join(
    f"\nprecision highp {name};"
    for name in ("float", "int", "sampler2D", "isampler2D", "usampler2D")
)


class Shell(Enum):
    """A kind of shader, with the lines that start it."""

    FRAGMENT = "#version 330 core"
    WEBGL = "#version 300 es" + _HIGH_PRECISION
    COMPUTE = "#version 430 core"


def vertex_shader(shell: Shell) -> str:
    """The vertex shader that goes with every fragment shader."""
    return f"{shell.value}\n{library.read('kernels/cover.vert')}"


def shader(body: Body, shell: Shell) -> str:
    """The whole text of a shader. A body for workgroups is always a compute shader."""
    shell = Shell.COMPUTE if body.threads else shell
    outputs = [_output(at, dtype, body.lanes, shell) for at, dtype in enumerate(body.outputs)]
    snippets = "\n".join(dict.fromkeys(body.snippets))
    kernel = "\n".join([*outputs, _with_image_layouts(body), _main(body, shell)])
    linked = library.link(f"{snippets}\n{kernel}", body.lanes)
    typed = library.substitute(kernel, library.LANE_TYPES[body.lanes])
    return "\n\n".join(part for part in (_header(body, shell), linked, snippets, typed) if part)


def _header(body: Body, shell: Shell) -> str:
    if body.reads == Reads.FETCH:
        return shell.value
    return f"{shell.value}\n{library.read(f'kernels/read_{body.reads.value}.glsl')}"


def _with_image_layouts(body: Body) -> str:
    text, dtypes = body.text, dict(body.inputs)
    for name, unit in body.image_units.items():
        declaration = f"uniform {FORMATS[dtypes[name]].prefix}sampler2D {name};"
        layout = _image_layout(unit, dtypes[name], body.lanes)
        text = text.replace(declaration, f"{layout} {declaration}")
    return text


def _image_layout(unit: int, dtype: DType, lanes: int) -> str:
    stored = FORMATS[dtype]
    channels = "rgba" if lanes == 4 else "r"
    suffix = {"float": "f", "int": "i", "uint": "ui"}[stored.kind]
    return f"layout(binding = {unit}, {channels}{8 * stored.stored.itemsize}{suffix})"


def _main(body: Body, shell: Shell) -> str:
    if body.threads:
        return library.read("kernels/workgroup_main.glsl").replace("THREADS", str(body.threads))
    return library.read(f"kernels/{'compute' if shell == Shell.COMPUTE else 'fragment'}_main.glsl")


def _output(at: int, dtype: DType, lanes: int, shell: Shell) -> str:
    stored = FORMATS[dtype]
    texel = f"{stored.prefix}vec4({stored.encode.format('value')})"
    if shell == Shell.COMPUTE:
        layout = _image_layout(at, dtype, lanes)
        declaration = f"{layout} writeonly uniform {stored.prefix}image2D output{at};"
        statement = f"imageStore(output{at}, position, {texel});"
    else:
        declaration = f"layout(location = {at}) out {stored.prefix}vec4 output{at};"
        statement = f"output{at} = {texel};"
    signature = f"void store{at}(ivec2 position, {value_type(dtype, lanes)} value)"
    return f"{declaration}\n{signature} {{ {statement} }}"
