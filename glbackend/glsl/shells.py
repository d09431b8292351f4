"""Wraps a kernel's body as a fragment shader (desktop or WebGL 2) or as a compute shader."""

from enum import Enum
from itertools import accumulate

from glbackend.core import shader_files
from glbackend.core.dtypes import PLANES, DType
from glbackend.glsl.builder import ShaderBuilder, image_layout, value_type
from glbackend.glsl.library import Definition
from glbackend.glsl.literals import with_exact_literals
from glbackend.glsl.storage import FORMATS

COMPUTE_GROUP = (8, 8)  # as in kernels/compute_main.glsl; a square suits how textures are tiled

_HIGH_PRECISION = "".join(
    f"\nprecision highp {name};"
    for name in ("float", "int", "sampler2D", "isampler2D", "usampler2D")
)
# For images in a GLSL 3.30 shader. GL 4.3 has both.
_IMAGE_EXTENSIONS = [
    f"#extension GL_ARB_{name} : enable"
    for name in ("shader_image_load_store", "shading_language_420pack")
]
_TALLIES = Definition.of(
    "add0",
    "layout(binding = 0, r32i) coherent uniform iimage2D output0;\n"
    "int add0(ivec2 position, int amount) { return imageAtomicAdd(output0, position, amount); }\n"
    "int raise0(ivec2 position, int least) { return imageAtomicMax(output0, position, least); }",
)


class Shell(Enum):
    """A kind of shader, with the lines that start it."""

    FRAGMENT = "#version 330 core"
    WEBGL = "#version 300 es" + _HIGH_PRECISION
    COMPUTE = "#version 430 core"


def vertex_shader(shell: Shell) -> str:
    """Write the vertex shader that goes with every fragment shader."""
    return f"{shell.value}\n{shader_files.read('kernels/cover.vert')}"


def shader(body: ShaderBuilder, shell: Shell) -> str:
    """Write the whole text of a shader. A body for workgroups is always a compute shader."""
    shell = Shell.COMPUTE if body.threads else shell
    main = "workgroup" if body.threads else shell.name.lower()
    body.include("lib/half.glsl")
    *firsts, planes = accumulate((PLANES[dtype] for dtype in body.outputs), initial=0)
    if min(body.image_units.values(), default=planes) < (planes if shell == Shell.COMPUTE else 0):
        raise ValueError("the shader's style reads images, and it has too many textures for that")
    stores = [
        _store(at, first, dtype, body.lanes, shell)
        for at, (dtype, first) in enumerate(zip(body.outputs, firsts, strict=True))
    ]
    stores = [_TALLIES] if body.tallies else stores
    extensions = _IMAGE_EXTENSIONS if body.image_units and shell == Shell.FRAGMENT else []
    linked = body.link(stores, shader_files.read(f"kernels/{main}_main.glsl"))
    if shell == Shell.FRAGMENT and "umulExtended" in linked:
        extensions = [*extensions, "#extension GL_ARB_gpu_shader5 : enable"]
    if shell == Shell.FRAGMENT and body.has_doubles:
        extensions = [*extensions, "#extension GL_ARB_gpu_shader_fp64 : enable"]
    if "STORE_NOTHING" in linked:
        extensions = [*extensions, f"#define STORE_NOTHING {'discard' * (shell != Shell.COMPUTE)}"]
    if body.style.integer_mix and body.lanes > 1:
        extensions = [*extensions, "#extension GL_EXT_shader_integer_mix : enable"]
    return "\n".join([shell.value, *extensions, with_exact_literals(linked)])


def _store(number: int, first: int, dtype: DType, lanes: int, shell: Shell) -> Definition:
    """Declare an output, whose planes are bound from `first` on, and its store function."""
    stored, declarations, statements = FORMATS[dtype], [], []
    for at, encode in enumerate(stored.encode, first):
        texel = f"{stored.prefix}vec4({encode.format('value')})"
        if shell == Shell.COMPUTE:
            layout = image_layout(at, dtype, lanes)
            declarations.append(f"{layout} writeonly uniform {stored.prefix}image2D output{at};")
            statements.append(f"imageStore(output{at}, position, {texel});")
        else:
            declarations.append(f"layout(location = {at}) out {stored.prefix}vec4 output{at};")
            statements.append(f"output{at} = {texel};")
    signature = f"void store{number}(ivec2 position, {value_type(dtype)} value)"
    function = f"{signature} {{ {' '.join(statements)} }}"
    return Definition.of(f"store{number}", "\n".join([*declarations, function]))
