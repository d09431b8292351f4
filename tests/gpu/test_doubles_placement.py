"""Which drivers get float64 work: not Apple's GPUs, nor in mode "auto" one that flushes it."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import context
from glbackend.runtime import placement
from tests.gpu.test_self_check import rewrite_shaders

TINY = np.full(64, 3e-308)


@pytest.mark.parametrize(
    ("renderer", "has_doubles"),
    [("Apple M2 Pro", False), ("Apple Software Renderer", True), ("AMD Radeon Pro 560", True)],
)
def test_apple_gpus_have_no_doubles(needs_doubles, new_backend, monkeypatch, renderer, has_doubles):
    start = context.Context.__init__

    def start_renamed(self, *arguments):
        start(self, *arguments)
        self.renderer, self.software = renderer, "Software" in renderer

    monkeypatch.setattr(context.Context, "__init__", start_renamed)
    x = new_backend(launch="fragment").asarray(np.array([0.1]))
    if has_doubles:
        assert (x + 0.2).tolist() == [0.1 + 0.2]
    else:
        with pytest.raises(gl.FallbackError, match="float64 needs doubles"):
            x + 0.2


@pytest.fixture
def shaders_are_fastest(needs_doubles, monkeypatch, everything_waits):
    monkeypatch.setattr(placement.Estimate, "prefers_shader", True)


@pytest.fixture
def flushing(monkeypatch):
    """Doubles lose their subnormals as they are read, on any driver."""
    flush = r"\g<0> if ((hi & 0x7ff00000u) == U(0)) { lo = U(0); hi &= 0x80000000u; }"
    rewrite_shaders(monkeypatch, r"double_from_words\(U lo, U hi\) \{", flush)


@pytest.mark.parametrize("wrap", [lambda function: function, gl.jit])
def test_mode_auto_keeps_doubles_off_a_flushing_launch(
    shaders_are_fastest, flushing, new_backend, wrap
):
    backend = new_backend(mode="auto", packed=False)
    assert backend._engine.device.target.profile.flushes_doubles
    x = backend.asarray(TINY)
    assert wrap(lambda y: y / 4 + y / 8)(x).tolist() == (TINY / 4 + TINY / 8).tolist()
    assert (
        wrap(lambda y: (y * y.astype(gl.float64) ** -1 * 1e-310) > 0)(
            backend.asarray(np.ones(64, np.float32))
        ).tolist()
        == [True] * 64
    )
    assert backend.stats().launches == 0
    assert wrap(lambda y: y + 1)(backend.asarray(np.ones(64, np.float32))).tolist() == [2] * 64
    assert backend.stats().launches == 1


def test_a_texture_of_float64_work_keeps_its_subnormals(shaders_are_fastest, ctx, new_backend):
    backend = new_backend(mode="auto", context=ctx)
    x = (backend.asarray(TINY.reshape(8, 8)) * 0.25 > 0).astype(gl.float32)
    assert np.frombuffer(x.to_texture().read(), np.float32).tolist() == [1] * 64


@pytest.mark.parametrize("launch", ["fragment", "auto", "compute"])
def test_mode_auto_uses_the_launches_that_keep_subnormals(shaders_are_fastest, new_backend, launch):
    if launch == "compute" and not new_backend(launch="auto")._engine.device.target.workgroups:
        pytest.skip("needs OpenGL 4.3")
    expected = (TINY * 0.25).tolist()
    keeps = (new_backend(launch=launch).asarray(TINY) * 0.25).tolist() == expected
    backend = new_backend(mode="auto", launch=launch)
    assert (backend.asarray(TINY) * 0.25).tolist() == expected
    assert backend.stats().launches == keeps
