"""Modes, counters, the program cache, the texture pool and the default backend."""

import dataclasses
import threading

import numpy as np
import pytest

import glbackend as gl
from glbackend.gpu import programs, textures
from tests.support.processes import NO_DRIVER, linux_only, run_python


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845 * (x + 0.044715 * x * x * x)))


def test_a_chain_is_lazy_then_one_launch_into_one_texture(new_backend):
    backend = new_backend(memory_limit=2 * 4 * 4096)
    array = np.linspace(-1, 4, 4096, dtype=np.float32)
    x = backend.asarray(array)
    y = gelu(gl, x)
    assert backend.stats().launches == 0
    gl.realize(y)
    stats = backend.stats()
    assert (stats.launches, stats.compiles, stats.downloads, stats.cpu_kernels) == (1, 1, 0, 0)
    assert (stats.bytes_live, stats.bytes_pooled) == (2 * array.nbytes, 0)
    np.testing.assert_allclose(y.numpy(), gelu(np, array.astype(np.float64)), rtol=2e-6)
    assert (backend.stats().launches, backend.stats().downloads) == (1, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        stats.launches = 0


def test_unfused_is_one_launch_an_op(new_backend):
    backend = new_backend(fuse=False)
    assert (backend.asarray([1.0]) * 2 + 3 - 1).tolist() == [4]
    assert backend.stats().launches == 3


@pytest.mark.parametrize("packed", [True, False])
def test_a_new_size_or_scalar_compiles_nothing(new_backend, packed):
    backend = new_backend(packed=packed)
    for rows, columns, scale in [(2, 3, 2.0), (8, 4, 1.0), (129, 65, 0.0), (3, 1000, -7.0)]:
        x, row = backend.asarray(np.ones((rows, columns), "f4")), np.arange(columns, dtype="f4")
        result = (x * scale + backend.asarray(row) + 2.0).numpy()
        np.testing.assert_array_equal(result, np.tile(row + scale + 2, (rows, 1)))
    assert backend.stats().compiles == 1


def test_the_program_cache_drops_the_least_recently_used(new_backend, monkeypatch):
    monkeypatch.setattr(programs, "MAX_PROGRAMS", 2)
    backend = new_backend()
    x = backend.asarray([-3])
    names = ["abs", "negative", "abs", "square", "abs", "negative"]
    assert [backend.run(name, x).item() for name in names] == [3, 3, 3, 9, 3, 3]
    assert (backend.stats().programs, backend.stats().compiles) == (2, 4)


def test_textures_return_to_a_bounded_pool_by_themselves(new_backend, monkeypatch):
    monkeypatch.setattr(textures, "MAX_POOLED_BYTES", 50_000)
    backend = new_backend()
    for size in range(1000, 9000, 500):
        assert (backend.asarray(np.ones(size, "f4")) + 1).numpy().sum() == 2 * size
    assert backend.stats().bytes_live == 0
    assert 0 < backend.stats().bytes_pooled <= 50_000


def test_explain_shows_the_snippets_that_would_run(new_backend):
    for packed, signature in [(True, "vec4 exp_float32(vec4"), (False, "float exp_float32(float")]:
        backend = new_backend(packed=packed)
        y = gl.exp(backend.asarray([0.0]))
        assert signature in gl.explain(y)
        assert backend.stats().launches == backend.stats().compiles == 0
        gl.realize(y)
        assert "#version" not in gl.explain(y)


def test_run_finds_ops_by_name(gl_backend):
    x = gl_backend.asarray([0.0, 2.5])
    assert gl_backend.run("clip", x, 1.0, 2.0).tolist() == [1, 2]
    assert gl_backend.run("astype", x, dtype=gl.int8).tolist() == [0, 2]
    with pytest.raises(ValueError, match="'sigmoid'"):
        gl_backend.run("sigmod", x)
    with pytest.raises(ValueError, match="backend"):
        gl.Backend("cpu").run("exp", x)


def test_strict_refuses_numpy_and_otherwise_each_reason_warns_once(new_backend, no_doubles):
    with pytest.raises(gl.FallbackError, match=r"exp.*float64.*gl.float32"):
        gl.exp(new_backend().asarray(np.zeros(2)))
    backend = new_backend(strict=False)
    x = backend.asarray(np.zeros(2))
    with pytest.warns(gl.FallbackWarning, match="gl.float32") as caught:
        assert (gl.astype(gl.exp(x) + x, gl.float32) * 2).tolist() == [2, 2]
    assert [warning.filename for warning in caught] == [__file__]
    assert (backend.stats().cpu_kernels, backend.stats().launches) == (1, 1)


def test_backends_do_not_mix(new_backend):
    here, there = new_backend().asarray([1]), gl.Backend("cpu").asarray([2])
    with pytest.raises(ValueError, match="to_device"):
        here + there
    assert (here + there.to_device(here.device)).tolist() == [3]


def test_closing_frees_everything_and_later_use_raises(new_backend):
    backend = new_backend()
    x = backend.asarray([1.0])
    pending = x + 1
    gl.realize(x * 2)
    backend.close()
    backend.close()
    assert dataclasses.astuple(backend.stats())[-3:] == (0, 0, 0)
    for tensor in (x, pending):
        with pytest.raises(gl.ContextError, match="closed"):
            tensor.numpy()


def test_with_sets_the_default_for_its_block_and_thread():
    outer, inner, seen = gl.Backend("cpu"), gl.Backend("cpu"), []

    def elsewhere():
        with outer:
            seen.append(gl.default_backend())

    with outer:
        with inner:
            thread = threading.Thread(target=elsewhere)
            thread.start()
            thread.join()
            assert gl.asarray(1).device is inner
        assert gl.asarray(1).device is outer
    assert seen == [outer]


@pytest.mark.parametrize(
    "options", [{"mode": "gpu"}, {"launch": "x"}, {"memory_limit": 0}, {"max_texture_size": -1}]
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gl.Backend(**options)


@linux_only
@pytest.mark.parametrize(
    ("text", "said"), [(" True", "FallbackError"), ("on", "GLBACKEND_STRICT must be 1")]
)
def test_a_request_for_strictness_is_never_ignored(text, said):
    script = "import glbackend as gl; gl.exp(0.).item()"
    result = run_python("-c", script, GLBACKEND_MODE="auto", GLBACKEND_STRICT=text, **NO_DRIVER)
    assert said in result.stderr


def test_mode_cpu_never_imports_moderngl():
    script = "import sys, glbackend as gl; print(gl.exp(0.).item(), 'moderngl' in sys.modules)"
    assert run_python("-c", script, GLBACKEND_MODE="cpu").stdout == "1.0 False\n"


@linux_only
def test_with_no_driver_auto_warns_once_and_gl_raises():
    script = "import glbackend as gl; x = gl.asarray([1.]); print((x + 1).item(), (x * 3).item())"
    auto = run_python("-W", "always", "-c", script, **NO_DRIVER)
    assert (auto.stdout, auto.stderr.count("FallbackWarning")) == ("2.0 3.0\n", 1)
    for variable, value, error in [
        ("MODE", "gl", "ContextError"),
        ("STRICT", "1", "FallbackError"),
    ]:
        failed = run_python("-c", script, **{f"GLBACKEND_{variable}": value}, **NO_DRIVER)
        assert error in failed.stderr
        assert "libegl-mesa0" in failed.stderr
