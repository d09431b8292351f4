"""What mode "auto" chooses, given the rates of a laptop's GPU, a discrete card and llvmpipe."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import FLOAT32
from glbackend.cpu import threads
from glbackend.gpu.device import Device
from glbackend.ops import OPS
from glbackend.qualification.op_cases import cases
from glbackend.runtime import costs, host_rates, placement
from glbackend.runtime.costs import Speeds
from glbackend.runtime.placement import measured_speeds
from tests.support.devices import RATES

GPUS = ["laptop", "discrete"]


@pytest.fixture
def auto_on(new_backend, monkeypatch):
    """Opens a backend in mode "auto" that finds the named device's rates, beside two cores."""
    for module in (threads, costs):
        monkeypatch.setattr(module, "usable_cores", lambda: 2)

    def open_on(name, **options):
        speeds = Speeds(RATES[name], host_rates.ASSUMED)
        monkeypatch.setattr(placement, "measured_speeds", lambda device: speeds)
        monkeypatch.setattr(placement, "_WORTH_MEASURING", -1)
        return new_backend(mode="auto", **options)

    return open_on


def ones(backend, *shape):
    return backend.asarray(np.ones(shape, np.float32))


def goes_to_shaders(tensor):
    return "on NumPy; estimated" not in gl.explain(tensor)


def places(backend, step, state, times):
    """Realizes each step. Gives the last state, and "n" for a step on NumPy or "s" on shaders."""
    found = ""
    for _ in range(times):
        before = backend.stats().launches
        state = step(state)
        gl.realize(state)
        found += "s" if backend.stats().launches > before else "n"
    return state, found


@pytest.mark.parametrize(
    ("work", "side", "on"),
    [
        (lambda x: gl.erf(x * 2), 32, []),
        (lambda x: x + 1, 2048, []),
        (lambda x: gl.sum(x), 2048, []),
        (lambda x: gl.tanh(x) * gl.sin(x) + x * x, 2048, ["discrete"]),
        (lambda x: x @ x, 1024, GPUS),
        (lambda x: gl.erf(gl.gelu(x)), 2048, [*GPUS, "llvmpipe"]),
    ],
)
@pytest.mark.parametrize("name", RATES)
def test_one_run_on_fresh_data(auto_on, work, side, on, name):
    assert goes_to_shaders(work(ones(auto_on(name), side, side))) == (name in on)


def power_iteration(backend):
    """A 64 MB matrix whose rows add up to 2."""
    matrix = backend.asarray(np.full((4096, 4096), 2 / 4096, np.float32))
    return (lambda v: matrix @ v), ones(backend, 4096), lambda steps: 2.0**steps


def drift(backend):
    y = backend.asarray(np.full(1 << 22, 10, np.float32))
    return (lambda x: x + 0.1 * y), ones(backend, 1 << 22), lambda steps: 1 + steps


@pytest.mark.parametrize("loop", [power_iteration, drift])
@pytest.mark.parametrize("name", GPUS)
def test_fifty_steps_that_nothing_realizes_use_a_gpu(auto_on, loop, name):
    backend = auto_on(name)
    step, state, _ = loop(backend)
    assert not goes_to_shaders(step(state))
    for _ in range(50):
        state = step(state)
        if backend.stats().launches:  # the memory budget has forced some steps
            break
    else:
        assert f"on {backend.renderer}" in gl.explain(state)
    assert backend.stats().cpu_kernels <= 16


@pytest.mark.parametrize("loop", [power_iteration, drift])
@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(("name", "latest"), [("laptop", 16), ("discrete", 3), ("llvmpipe", None)])
def test_data_that_is_read_again_and_again_moves_once_and_stays(auto_on, loop, name, latest, jit):
    backend = auto_on(name)
    step, state, expected = loop(backend)
    step, found = gl.jit(step) if jit else step, ""
    while len(found) < 50 and not found.endswith("sss"):
        state, place = places(backend, step, state, 1)
        found += place
    transfers = (backend.stats().uploads, backend.stats().downloads)
    if latest is None:
        assert (found, transfers) == ("n" * 50, (0, 0))
    else:
        assert (found.lstrip("n"), transfers) == ("sss", (2, 0))
        assert found.count("n") <= latest
    assert np.all(state.numpy() == expected(len(found)))


def test_a_loop_moves_though_it_alternates_with_work_that_gains_nothing(auto_on):
    backend = auto_on("discrete")
    step, state, _ = drift(backend)

    def uneven_step(x):
        x = step(x)
        gl.realize(x)
        return gl.concat([x[:5] * 2, x[5:]])

    assert places(backend, uneven_step, state, 12)[1].endswith("sss")


@pytest.mark.parametrize("jit", [False, True])
def test_light_work_whose_every_result_is_read_stays_on_the_host(auto_on, jit):
    backend = auto_on("discrete")
    step, state, _ = drift(backend)
    step = gl.jit(step) if jit else step
    for _ in range(25):
        state = step(state)
        gl.realize(state)
        state.numpy()
    assert backend.stats().launches == 0


def test_fresh_data_at_every_step_earns_no_credit(auto_on):
    backend = auto_on("discrete")
    offset = ones(backend, 1 << 20)
    assert places(backend, lambda _: ones(backend, 1 << 20) + offset, None, 30)[1] == "n" * 30


@pytest.mark.parametrize(("name", "last"), [("discrete", "s"), ("llvmpipe", "n")])
def test_data_in_a_texture_comes_back_only_where_numpy_is_faster(auto_on, name, last):
    backend = auto_on(name)
    state, first = places(backend, lambda x: gl.erf(gl.gelu(x)), ones(backend, 1 << 20), 1)
    _, found = places(backend, lambda x: x + 1, state, 8)
    assert first == "s"
    assert found.lstrip("s").strip("n") == ""
    assert found[-1] == last
    assert backend.stats().downloads == (last == "n")


def test_a_loop_that_does_not_fit_tries_again_only_now_and_then(auto_on):
    backend = auto_on("laptop", strict=False, memory_limit=40 << 20)
    step, state, expected = drift(backend)
    with pytest.warns(gl.FallbackWarning, match="memory_limit"):
        state, found = places(backend, step, state, 30)
    assert found == "n" * 30
    assert 0 < backend.stats().uploads <= 8
    assert np.all(state.numpy() == expected(30))


def test_a_jitted_function_does_not_count_the_upload_of_its_weights(auto_on):
    backend = auto_on("discrete")
    step, state, _ = power_iteration(backend)
    assert places(backend, gl.jit(step), state, 1)[1] == "s"


def test_work_with_no_shader_counts_its_transfers(auto_on):
    backend = auto_on("discrete", strict=False)
    x = gl.exp(ones(backend, 1 << 20))
    with pytest.warns(gl.FallbackWarning):
        gl.realize(gl.linalg.eigvals(gl.reshape(x, (-1, 1, 1))))
    assert backend.stats().launches == 0


def test_auto_does_what_explain_says(auto_on):
    backend = auto_on("llvmpipe")
    small = gl.erfc(backend.asarray(np.zeros(10, np.float32)))
    assert "on NumPy; estimated" in gl.explain(small)
    assert small.tolist() == [1] * 10
    assert (backend.stats().launches, backend.stats().uploads) == (0, 0)
    large = gl.erfc(gl.gelu(backend.asarray(np.zeros(1 << 18, np.float32))))
    assert f"on {backend.renderer}; estimated" in gl.explain(large)
    assert np.all(large.numpy() == 1)
    assert (backend.stats().launches, backend.stats().cpu_kernels) == (1, 1)


@pytest.fixture
def measurements(monkeypatch):
    """Each device that is measured, in a process that has measured none. All are discrete cards."""
    devices = []
    monkeypatch.setattr(placement, "measured_speeds", measured_speeds)
    monkeypatch.setattr(placement, "_measured", {})
    monkeypatch.setattr(host_rates, "MEASURED", host_rates.ASSUMED)
    monkeypatch.setattr(
        Device, "measure_rates", lambda device: devices.append(device) or RATES["discrete"]
    )
    return devices


def test_rates_are_measured_when_first_needed_and_once(new_backend, measurements):
    backend = new_backend(mode="auto")
    places(backend, lambda x: x + 1, ones(backend, 1000), 100)
    assert measurements == []
    for each in (backend, new_backend(mode="auto")):
        assert places(each, lambda x: x + 1, ones(each, 1 << 22), 20)[1].endswith("sss")
    assert len(measurements) == 1


def test_a_device_that_cannot_be_measured_keeps_its_assumed_rates(
    new_backend, measurements, monkeypatch
):
    def fail(device):
        measurements.append(device)
        raise gl.OutOfMemoryError

    monkeypatch.setattr(Device, "measure_rates", fail)
    backend = new_backend(mode="auto")
    _, found = places(backend, lambda x: gl.erf(gl.gelu(x)), ones(backend, 1 << 20), 2)
    assert (found, len(measurements)) == ("ss", 1)


@pytest.mark.parametrize("last_is_scalar", [False, True])
def test_every_op_can_be_timed_on_made_up_values(monkeypatch, last_is_scalar):
    monkeypatch.setattr(host_rates, "_SAMPLE_ELEMENTS", 8)
    monkeypatch.setattr(host_rates, "_SAMPLES", 1)
    monkeypatch.setattr(host_rates, "_sample", host_rates._sample.__wrapped__)
    for case in cases():
        arguments = [(dtype, False) for dtype in case.input_dtypes]
        arguments[-1] = (arguments[-1][0], last_is_scalar and len(arguments) > 1)
        arguments += [(param.dtype or FLOAT32, True) for param in case.op.params]
        use = host_rates.OpUse(case.op, case.result_dtype, tuple(arguments))
        assert host_rates._timed_op.__wrapped__(use) > 0, case


def test_a_users_function_is_never_called_to_time_it(register):
    calls = []
    register("counted", "y = x0;", cpu=lambda x: calls.append(x) or x)
    assert (
        host_rates.MEASURED.op(host_rates.OpUse(OPS["counted"], FLOAT32, ((FLOAT32, False),))) > 0
    )
    assert calls == []


def test_a_transposed_factor_costs_numpy_no_more_than_a_plain_one(auto_on):
    backend = auto_on("llvmpipe")
    x, weights = ones(backend, 1, 2048), ones(backend, 2048, 2048)
    plain, turned = (gl.explain(x @ w).split(" as shaders, ")[1] for w in (weights, weights.T))
    assert turned.split()[0] == plain.split()[0]
