"""What the tests need to know about the driver, and a way to make llvmpipe pass for a GPU."""

from unittest.mock import patch

import numpy as np

from glbackend.core.driver_profile import GPU, LLVMPIPE
from tests.support.renderer import VERTEX, close_context, open_context

_TURNS = 300_000
_COUNTER = """#version 330
uniform int limit, step;
out int count;
void main() { count = 0; while (count < limit) count += step + (count >> 30); }"""


def is_llvmpipe(backend):
    """Check for llvmpipe itself: not Zink in front of it, and not a rehearsal for a GPU."""
    return backend.renderer.startswith("llvmpipe") and backend._engine.device.context.software


def settle_launch_trial(compute):
    """Give every later backend's timing of draws against dispatches this outcome."""
    patch("glbackend.gpu.device.compute_is_faster", lambda device: compute).start()


def rehearse_gpu():
    """Give later backends a GPU's profile. The driver's loop cap still holds."""
    patch("glbackend.gpu.context._SOFTWARE_RENDERERS", ()).start()
    patch("glbackend.gpu.device.GPU", GPU._replace(loop_cap=LLVMPIPE.loop_cap)).start()


def cuts_long_loops():
    """Run a long loop in a bare shader, and say whether the driver ended it early."""
    ctx = open_context()
    try:
        program, count = ctx.program(VERTEX, _COUNTER), ctx.texture((1, 1), 1, dtype="i4")
        program["limit"], program["step"] = _TURNS, 1
        ctx.framebuffer([count]).use()
        ctx.vertex_array(program, []).render(vertices=3)
        return np.frombuffer(count.read(), np.int32)[0] < _TURNS
    finally:
        close_context(ctx)
