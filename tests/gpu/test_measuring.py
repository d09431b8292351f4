"""The trials, on a clock that moves only as an imagined GPU would."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl.trial import lower_trial
from glbackend.gpu import context, measuring
from glbackend.gpu.device import Device


class ImaginedGpu:
    """Really runs each trial, and advances the clock by what these rates say it costs."""

    def __init__(self, monkeypatch, dispatch_slowdown=1.0):
        self.nanoseconds = 0.0
        run = Device.run

        def timed_run(device, lowered, inputs):
            (launch,) = lowered.passes
            texels = launch.outputs[0].width * launch.outputs[0].rows
            slowdown = dispatch_slowdown if device.target.compute else 1
            self.nanoseconds += texels * (len(inputs) * 40 + launch.work) * slowdown
            return run(device, lowered, inputs)

        monkeypatch.setattr(context, "_SOFTWARE_RENDERERS", ())
        monkeypatch.setattr(Device, "run", timed_run)
        monkeypatch.setattr(measuring, "perf_counter", lambda: self.nanoseconds / 1e9)


def test_the_trial_reads_two_textures_and_does_its_arithmetic(gl_backend):
    device = gl_backend._engine.device
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    inputs = [device.upload(a), device.upload(b)]
    (result,) = device.run(lower_trial(device.target, 1000, rounds=2), inputs)
    found = device.download(result, a.dtype, 1000)
    device.context.hand_back()
    np.testing.assert_allclose(found, np.exp(-np.exp(-(a + b.astype(float)))), rtol=1e-6)


@pytest.mark.parametrize(("dispatch_slowdown", "version"), [(0.1, "430"), (0.95, "330")])
def test_on_hardware_a_trial_chooses_the_launch(
    new_backend, monkeypatch, dispatch_slowdown, version
):
    if not new_backend(launch="auto")._engine.device.target.workgroups:
        pytest.skip("needs OpenGL 4.3")
    ImaginedGpu(monkeypatch, dispatch_slowdown)
    backend = new_backend(launch="auto", memory_limit=1000, max_texture_size=4)
    assert backend.stats() == type(backend.stats())()
    y = backend.asarray([1.0]) + 1
    assert f"#version {version}" in gl.explain(y)
    assert y.tolist() == [2]
