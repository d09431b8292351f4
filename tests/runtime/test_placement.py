"""What mode "auto" and launch="auto" choose."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.driver_profile import LLVMPIPE
from glbackend.glsl.storage import Target
from glbackend.graph.nodes import Buffer
from glbackend.runtime.placement import estimate
from glbackend.runtime.plans import PlanCache

SOFTWARE = Target(4, 16384, LLVMPIPE)
HARDWARE = Target(4, 16384)


@pytest.mark.parametrize(
    ("work", "side", "on_software", "on_hardware"),
    [
        (lambda x: gl.erf(x * 2), 32, False, False),
        (lambda x: x + 1, 2048, False, False),
        (lambda x: x @ x, 1024, False, True),
        (lambda x: gl.erf(gl.gelu(x)), 2048, True, True),
        (lambda x: gl.tanh(x) * gl.sin(x) + x * x, 2048, False, True),
    ],
)
def test_the_rule(work, side, on_software, on_hardware):
    result = work(gl.Backend("cpu").asarray(np.ones((side, side), np.float32)))
    assert prefers_shaders(result, SOFTWARE, Buffer(np.empty(0))) == on_software
    assert prefers_shaders(result, HARDWARE, Buffer(np.empty(0))) == on_hardware


def prefers_shaders(tensor, target, held):
    plan, pending = PlanCache(fuse=True).find([tensor._node], target)
    return estimate(plan, [held] * len(pending.inputs), will_read=True).prefers_shader


def test_data_in_a_texture_tips_the_choice():
    result = gl.Backend("cpu").asarray(np.ones(1 << 22, np.float32)) + 1
    assert not prefers_shaders(result, HARDWARE, Buffer(np.empty(0)))
    assert prefers_shaders(result, HARDWARE, Buffer(texture=object()))


def test_auto_does_what_explain_says(new_backend):
    backend = new_backend(mode="auto")
    small = gl.erfc(backend.asarray(np.zeros(10, np.float32)))
    assert "on NumPy; estimated" in gl.explain(small)
    assert small.tolist() == [1] * 10
    assert (backend.stats().launches, backend.stats().uploads) == (0, 0)
    large = gl.erfc(gl.gelu(backend.asarray(np.zeros(1 << 18, np.float32))))
    assert f"on {backend.renderer}; estimated" in gl.explain(large)
    assert np.all(large.numpy() == 1)
    assert (backend.stats().launches, backend.stats().cpu_kernels) == (1, 1)
