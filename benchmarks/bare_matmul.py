"""The baseline for matmul: a plain moderngl shader that computes one texel a fragment.

It uses nothing of glbackend.
"""

import moderngl
import numpy as np

_VERTEX = """#version 330 core
void main() {
    gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1, 0, 1);
}
"""

# A texel holds four neighbours in a row, so five fetches give sixteen products.
_FRAGMENT = """#version 330 core
uniform sampler2D left;
uniform sampler2D right;
uniform int steps;
out vec4 result;

void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
    vec4 sum = vec4(0.0);
    for (int k = 0; k < steps; k++) {
        vec4 a = texelFetch(left, ivec2(k, at.y), 0);
        sum += a.x * texelFetch(right, ivec2(at.x, 4 * k), 0)
             + a.y * texelFetch(right, ivec2(at.x, 4 * k + 1), 0)
             + a.z * texelFetch(right, ivec2(at.x, 4 * k + 2), 0)
             + a.w * texelFetch(right, ivec2(at.x, 4 * k + 3), 0);
    }
    result = sum;
}
"""


class BareMatmul:
    """`left @ right` in float32, on `context`. Making it uploads and compiles; `draw` is timed.

    The inner size and the columns must be multiples of four.
    """

    def __init__(self, context: moderngl.Context, left: np.ndarray, right: np.ndarray) -> None:
        self._context = context
        self._shape = (left.shape[0], right.shape[1])
        self._inputs = [self._texture(left), self._texture(right)]
        self._output = self._texture(np.zeros(self._shape))
        self._framebuffer = context.framebuffer([self._output])
        self._program = context.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT)
        self._program["left"], self._program["right"] = 0, 1
        self._program["steps"] = left.shape[1] // 4
        self._triangle = context.vertex_array(self._program, [])

    def draw(self) -> None:
        for unit, texture in enumerate(self._inputs):
            texture.use(unit)
        self._framebuffer.use()
        self._triangle.render(moderngl.TRIANGLES, 3)

    def result(self) -> np.ndarray:
        return np.frombuffer(self._output.read(), np.float32).reshape(self._shape)

    def _texture(self, matrix: np.ndarray) -> moderngl.Texture:
        rows, columns = matrix.shape
        data = np.ascontiguousarray(matrix, np.float32)
        texture = self._context.texture((columns // 4, rows), 4, data, dtype="f4")
        texture.filter = (moderngl.NEAREST, moderngl.NEAREST)
        return texture
