"""A renderer's side of the tests: its own context, and raw GL calls that bypass moderngl."""

import ctypes
import sys
from contextlib import suppress

import moderngl

VERTEX = """#version 330
void main() { gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1, 0, 1); }"""
FRAGMENT = """#version 330
uniform sampler2D source;
out vec4 colour;
void main() { colour = texelFetch(source, ivec2(0), 0); }"""
CLOCK_AND_FREE_MEMORY = {0x8E28, *range(0x87FB, 0x87FE), *range(0x9047, 0x904C)}


def open_context():
    """Open a moderngl context and leave it current. NVIDIA gives only the version asked for."""
    library = "libEGL.so.1"
    egl = {"backend": "egl", "libgl": library, "libegl": library}
    options = {"standalone": True, **(egl if sys.platform == "linux" else {})}
    for version in (450, 430, 410):
        with suppress(Exception):  # glcontext raises nothing more specific
            return moderngl.create_context(version, **options)
    return moderngl.create_context(330, **options)


def close_context(ctx):
    if not isinstance(ctx.mglo, moderngl.InvalidObject):
        ctx.__exit__(None, None, None)
        ctx.release()


def call(ctx, name, *arguments):
    address = ctx.mglo._context.load_opengl_function(name)
    return ctypes.CFUNCTYPE(ctypes.c_ubyte)(address)(*arguments)


def get(ctx, name, *index):
    """Up to four integers of GL state."""
    values = (ctypes.c_int * 256)()  # some names give matrices, or lists
    call(ctx, "glGetIntegeri_v" if index else "glGetIntegerv", name, *index, values)
    return tuple(values[:4])


def cause_error(ctx):
    call(ctx, "glEnable", 0)  # GL_INVALID_ENUM


def whole_state(ctx):
    """Every value that the driver will give for any name in GL's own ranges, and moderngl's."""
    names = [*range(0x0B00, 0x0E00), *range(0x3000, 0x3008), *range(0x8000, 0x9200)]
    state = {name: get(ctx, name) for name in names if name not in CLOCK_AND_FREE_MEMORY}
    for unit in range(ctx.max_texture_units):
        call(ctx, "glActiveTexture", 0x84C0 + unit)
        state["unit", unit] = get(ctx, 0x8069), get(ctx, 0x8919)
    call(ctx, "glActiveTexture", state[0x84E0][0])
    for index in range(8):
        for name in (0x0BE2, 0x0C11, 0x0C23, 0x0BA2, 0x8F3A, 0x8F3E, 0x906E):
            state[name, index] = get(ctx, name, index)
    while ctx.error != "GL_NO_ERROR":  # most of those names mean nothing
        pass
    return {**state, "fbo": ctx.fbo, "record": ctx.mglo.fbo}
