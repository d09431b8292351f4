"""The trials, on a clock that moves only as an imagined GPU would."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl.trial import lower_trial
from glbackend.gpu import context, measuring
from glbackend.gpu.device import Device
from glbackend.gpu.launches import BoundBatch
from tests.support.devices import RATES


class ImaginedGpu:
    """Advances the clock by what `rates` say that each call costs. Large trials do not run."""

    def __init__(self, monkeypatch, rates, dispatch_slowdown=1.0):
        self.now = 0.0
        launch, upload, download = BoundBatch.launch, Device.upload, Device.download

        def timed_launch(bound, inputs, variables):
            device, work = bound._device, bound._batch.launches[0].work
            grid = work.outputs[0]
            texels = grid.width * grid.rows
            time = texels * grid.lanes * (len(inputs) + 1) * rates.element
            time += texels * work.work * rates.instruction
            self.now += rates.launch + time * (dispatch_slowdown if device.target.compute else 1)
            is_small = texels <= 1024
            return launch(bound, inputs, variables) if is_small else inputs[:1]

        def timed_upload(device, array):
            self.now += array.nbytes * rates.uploaded_byte
            return upload(device, array)

        def timed_download(device, lease, dtype, size):
            self.now += rates.wait + size * dtype.itemsize * rates.downloaded_byte
            return download(device, lease, dtype, size)

        monkeypatch.setattr(context, "_SOFTWARE_RENDERERS", ())
        monkeypatch.setattr(BoundBatch, "launch", timed_launch)
        monkeypatch.setattr(Device, "upload", timed_upload)
        monkeypatch.setattr(Device, "download", timed_download)
        monkeypatch.setattr(measuring, "perf_counter_ns", lambda: self.now)


@pytest.mark.parametrize("name", RATES)
def test_the_rates_are_found_quickly_and_leave_no_trace(new_backend, monkeypatch, name):
    gpu = ImaginedGpu(monkeypatch, RATES[name])
    backend = new_backend(launch="fragment", memory_limit=1000)
    device, kept = backend._engine.device, backend.asarray([1.0, 2.0])
    before, gpu.now = backend.stats(), 0
    found = device.measure_rates()
    device.context.hand_back()
    assert gpu.now < 0.15e9
    inferred = {"multiply_add": 2 * RATES[name].instruction}
    assert found == pytest.approx(RATES[name]._replace(**inferred), rel=0.02)
    assert backend.stats() == before
    assert kept.tolist() == [1, 2]


def test_the_trial_reads_two_textures_and_does_its_arithmetic(gl_backend):
    device = gl_backend._engine.device
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    inputs = [device.upload(a), device.upload(b)]
    (result,) = device.run(lower_trial(device.target, 1000, 2, 1000), inputs)
    found = device.download(result, a.dtype, 1000)
    device.context.hand_back()
    np.testing.assert_allclose(found, np.exp(-np.exp(-(a + b.astype(float)))), rtol=1e-6)


@pytest.mark.parametrize(("dispatch_slowdown", "version"), [(0.1, "430"), (0.95, "330")])
def test_on_hardware_a_trial_chooses_the_launch(
    new_backend, monkeypatch, dispatch_slowdown, version
):
    if not new_backend(launch="auto")._engine.device.target.workgroups:
        pytest.skip("needs OpenGL 4.3")
    with monkeypatch.context() as patch:
        ImaginedGpu(patch, RATES["laptop"], dispatch_slowdown)
        patch.setattr("glbackend.gpu.device.compute_is_faster", measuring.compute_is_faster)
        backend = new_backend(launch="auto", memory_limit=1000, max_texture_size=4)
    assert backend.stats() == type(backend.stats())()
    y = backend.asarray([1.0]) + 1
    assert f"#version {version}" in gl.explain(y)
    assert y.tolist() == [2]
