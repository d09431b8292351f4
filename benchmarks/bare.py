"""Hand-written shaders on plain moderngl: the limit that a driver sets.

They use the driver's own functions and have no NaN guards, so they are less accurate than ours.
"""

import sys
from contextlib import suppress

import moderngl
import numpy as np

VERTEX_SHADER = """#version 330 core
void main() { gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1, 0, 1); }
"""


def open_context() -> moderngl.Context:
    """Open the newest OpenGL, and leave it current. GLCONTEXT_DEVICE_INDEX chooses the device."""
    egl = {"backend": "egl", "libgl": "libEGL.so.1", "libegl": "libEGL.so.1"}
    options = {"standalone": True, **(egl if sys.platform == "linux" else {})}
    for version in (460, 450, 440, 430, 420, 410, 400):  # NVIDIA gives only what is asked for
        with suppress(Exception):  # glcontext raises nothing more specific
            return moderngl.create_context(version, **options)
    return moderngl.create_context(330, **options)


class BareElementwise:
    """Runs `statements`, which set `result` from the vec4s `x`, `y`, `z`, on float32 arrays."""

    def __init__(
        self, context: moderngl.Context, statements: str, arrays: list[np.ndarray]
    ) -> None:
        texels = arrays[0].size // 4
        width = min(1024, 1 << texels.bit_length() // 2)
        self.context, self.shape = context, arrays[0].shape
        size = (width, texels // width)
        self.inputs = [context.texture(size, 4, array, dtype="f4") for array in arrays]
        self.output = context.texture(size, 4, dtype="f4")
        self.framebuffer = context.framebuffer([self.output])
        names = "xyz"[: len(arrays)]
        fetches = (f"vec4 {n} = texelFetch({n}s, ivec2(gl_FragCoord.xy), 0);" for n in names)
        program = context.program(
            VERTEX_SHADER,
            f"#version 330 core\nuniform sampler2D {', '.join(n + 's' for n in names)};\n"
            f"out vec4 result;\nvoid main() {{ {' '.join(fetches)} {statements} }}",
        )
        for unit, name in enumerate(names):
            program[name + "s"] = unit
            self.inputs[unit].filter = (moderngl.NEAREST, moderngl.NEAREST)
        self.triangle = context.vertex_array(program, [])

    def draw(self) -> None:
        for unit, texture in enumerate(self.inputs):
            texture.use(unit)
        self.framebuffer.use()
        self.triangle.render(vertices=3)

    def run(self) -> None:
        self.draw()
        self.context.finish()

    def result(self) -> np.ndarray:
        return np.frombuffer(self.output.read(), np.float32).reshape(self.shape)


if __name__ == "__main__":  # the least that a script can do to get a first result
    first = BareElementwise(open_context(), "result = x + 1.0;", [np.ones(1024, np.float32)])
    first.run()
    assert first.result()[0] == 2
