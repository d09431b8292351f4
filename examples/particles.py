"""Particles that circle two moving suns, drawn by moderngl and given a glow. It needs no window.

A kernel of our own moves them, in a jitted step. Their positions reach the vertex array, and the
drawn light reaches `gl.ndimage`, without leaving the driver. Only finished frames are read back.
"""

import argparse
import math
import sys
from pathlib import Path

import moderngl
from PIL import Image

import glbackend as gl
from postprocess_frames import open_context

WIDTH, HEIGHT = 640, 360
STEPS_A_FRAME, TIME_STEP = 12, 0.01
SUN_DISTANCE = 0.25  # of each from the centre
SUN_SPEED = 3.3  # radians in a unit of time

# Both outputs are (count, 2): i0 is the particle, and i1 chooses x or y.
move = gl.register_kernel(
    "move",
    """
    vec2 p = vec2(position(i0, 0), position(i0, 1)), v = vec2(velocity(i0, 0), velocity(i0, 1));
    vec2 sun = distance * vec2(accurate_cos(angle), accurate_sin(angle));
    v += dt * (pull(p, sun) + pull(p, -sun));
    p += dt * v;
    new_position = i1 == 0 ? p.x : p.y;
    new_velocity = i1 == 0 ? v.x : v.y;
    """,
    inputs=("position", "velocity"),
    outputs={"new_position": gl.float32, "new_velocity": gl.float32},
    params={"angle": float, "distance": float, "dt": float},
    header="""
    const float SOFTENING = 0.04;  // keeps the pull finite beside a sun

    vec2 pull(vec2 p, vec2 sun) {
        float reach = inversesqrt(dot(sun - p, sun - p) + SOFTENING);
        return 0.5 * (sun - p) * reach * reach * reach;
    }
    """,
)

VERTEX_SHADER = """#version 330
uniform vec2 scale;
in vec2 position;
in vec2 velocity;
out vec3 colour;
void main() {
    gl_Position = vec4(scale * position, 0.0, 1.0);
    colour = mix(vec3(0.1, 0.3, 1.0), vec3(1.0, 0.45, 0.1), smoothstep(0.8, 1.6, length(velocity)));
}"""
FRAGMENT_SHADER = """#version 330
in vec3 colour;
out vec4 light;
void main() { light = vec4(colour, 1.0); }"""


def disc(backend: gl.Backend, count: int) -> tuple[gl.Tensor, gl.Tensor]:
    """Positions in a ring around both suns, and the velocities of circular orbits."""
    random = gl.random.default_rng(0, device=backend)
    radius, angle = random.uniform(0.4, 1.1, (count, 1)), random.uniform(0, math.tau, count)
    cosine, sine = gl.cos(angle), gl.sin(angle)
    outwards, forwards = gl.stack([cosine, sine], axis=1), gl.stack([-sine, cosine], axis=1)
    return radius * outwards, gl.rsqrt(radius) * forwards


@gl.jit
def advance(position: gl.Tensor, velocity: gl.Tensor, time: float) -> tuple[gl.Tensor, gl.Tensor]:
    """One frame's steps."""
    for step in range(STEPS_A_FRAME):
        angle = SUN_SPEED * (time + step * TIME_STEP)
        position, velocity = move(
            position, velocity, angle=angle, distance=SUN_DISTANCE, dt=TIME_STEP
        )
    return position, velocity


@gl.jit
def develop(light: gl.Tensor, exposure: float) -> gl.Tensor:
    """Linear RGBA to 8-bit RGB, with a narrow blur for the particles and a wide one for a glow."""
    core, glow = (gl.ndimage.gaussian_filter(light, sigma, axes=(0, 1)) for sigma in (0.7, 6))
    shown = 1 - gl.exp(-exposure * (core + 0.5 * glow)[..., :3])
    return gl.astype(255 * shown**0.8 + 0.5, gl.uint8)


class Canvas:
    """Adds up the light of particles, which it draws from two vertex buffers."""

    def __init__(self, ctx: moderngl.Context, count: int) -> None:
        self.positions, self.velocities = (ctx.buffer(reserve=count * 8) for _ in range(2))
        program = ctx.program(VERTEX_SHADER, FRAGMENT_SHADER)
        program["scale"] = (0.8 * HEIGHT / WIDTH, 0.8)
        self.points = ctx.vertex_array(
            program, [(self.positions, "2f", "position"), (self.velocities, "2f", "velocity")]
        )
        self.light = ctx.texture((WIDTH, HEIGHT), 4, dtype="f4")
        self.target = ctx.framebuffer([self.light])
        # Once: the backend leaves this state as it finds it.
        self.target.use()
        ctx.enable(moderngl.BLEND)
        ctx.blend_func = moderngl.ONE, moderngl.ONE

    def draw(self, position: gl.Tensor, velocity: gl.Tensor) -> moderngl.Texture:
        position.to_buffer(self.positions)
        velocity.to_buffer(self.velocities)
        self.target.clear()
        self.points.render(moderngl.POINTS)
        return self.light


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="out/particles", metavar="FOLDER")
    parser.add_argument("-n", "--frames", type=int, default=30)
    parser.add_argument("-p", "--particles", type=int, default=100_000)
    arguments = parser.parse_args()
    if arguments.frames < 1 or arguments.particles < 1:
        parser.error("--frames and --particles must be at least 1")
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot make the folder {arguments.output}: {error.strerror}")

    ctx = open_context()
    canvas, frame = Canvas(ctx, arguments.particles), ctx.texture((WIDTH, HEIGHT), 3)
    backend = gl.Backend("gl", strict=True, context=ctx)
    position, velocity = disc(backend, arguments.particles)
    for number in range(arguments.frames):
        position, velocity = advance(position, velocity, number * STEPS_A_FRAME * TIME_STEP)
        light = backend.from_texture(canvas.draw(position, velocity))
        develop(light, 30_000 / arguments.particles).to_texture(frame)
        picture = Image.frombytes("RGB", frame.size, frame.read())
        upright = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)  # GL's first row is the lowest
        upright.save(arguments.output / f"frame{number:03}.png")

    stats = backend.stats()
    print(f"wrote {arguments.frames} frame(s) to {arguments.output}")
    print(f"renderer: {backend.renderer}")
    print(f"launches a frame: {stats.launches // arguments.frames}")
    print(f"uploads: {stats.uploads}, downloads: {stats.downloads}")


if __name__ == "__main__":
    main()
