"""Wraps a kernel's body as a fragment shader (desktop or WebGL 2) or as a compute shader."""

from enum import Enum

from glbackend.core.dtypes import DType
from glbackend.glsl import library
from glbackend.glsl.builder import ShaderBuilder, image_layout, value_type
from glbackend.glsl.library import Definition
from glbackend.glsl.storage import FORMATS

COMPUTE_GROUP = (32, 4)  # as in kernels/compute_main.glsl

_HIGH_PRECISION = "".join(
    f"\nprecision highp {name};"
    for name in ("float", "int", "sampler2D", "isampler2D", "usampler2D")
)
# For images in a GLSL 3.30 shader. GL 4.3 has both.
_IMAGE_EXTENSIONS = [
    f"#extension GL_ARB_{name} : enable"
    for name in ("shader_image_load_store", "shading_language_420pack")
]


class Shell(Enum):
    """A kind of shader, with the lines that start it."""

    FRAGMENT = "#version 330 core"
    WEBGL = "#version 300 es" + _HIGH_PRECISION
    COMPUTE = "#version 430 core"


def vertex_shader(shell: Shell) -> str:
    """The vertex shader that goes with every fragment shader."""
    return f"{shell.value}\n{library.read('kernels/cover.vert')}"


def shader(body: ShaderBuilder, shell: Shell) -> str:
    """The whole text of a shader. A body for workgroups is always a compute shader."""
    shell = Shell.COMPUTE if body.threads else shell
    main = "workgroup" if body.threads else shell.name.lower()
    body.include("lib/half.glsl")
    stores = [_store(at, dtype, body.lanes, shell) for at, dtype in enumerate(body.outputs)]
    extensions = _IMAGE_EXTENSIONS if body.image_units and shell == Shell.FRAGMENT else []
    linked = body.link(stores, library.read(f"kernels/{main}_main.glsl"))
    if shell == Shell.FRAGMENT and "umulExtended" in linked:
        extensions = [*extensions, "#extension GL_ARB_gpu_shader5 : enable"]
    return "\n".join([shell.value, *extensions, linked])


def _store(at: int, dtype: DType, lanes: int, shell: Shell) -> Definition:
    """An output, and the function that writes it."""
    stored = FORMATS[dtype]
    texel = f"{stored.prefix}vec4({stored.encode.format('value')})"
    if shell == Shell.COMPUTE:
        layout = image_layout(at, dtype, lanes)
        declaration = f"{layout} writeonly uniform {stored.prefix}image2D output{at};"
        statement = f"imageStore(output{at}, position, {texel});"
    else:
        declaration = f"layout(location = {at}) out {stored.prefix}vec4 output{at};"
        statement = f"output{at} = {texel};"
    signature = f"void store{at}(ivec2 position, {value_type(dtype)} value)"
    return Definition.of(f"store{at}", f"{declaration}\n{signature} {{ {statement} }}")
