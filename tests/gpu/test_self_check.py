"""The self-check refuses a driver that breaks the math library, and no other."""

import re

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl import self_check
from glbackend.gpu import device, programs
from tests.support.broken_drivers import BROKEN


def rewrite_shaders(monkeypatch, pattern, by):
    write = programs.shader
    monkeypatch.setattr(programs, "shader", lambda *given: re.sub(pattern, by, write(*given)))


@pytest.mark.parametrize(("pattern", "by", "words"), [*BROKEN, ("void kernel", "?", "Compiler")])
def test_a_broken_driver_is_refused(new_backend, monkeypatch, pattern, by, words):
    rewrite_shaders(monkeypatch, pattern, by)
    with pytest.raises(gl.ContextError, match=f"failed the self-check.*{re.escape(words)}"):
        gl.Backend("gl")


def test_each_assumption_has_been_seen_to_fail():
    for assumption in self_check.ASSUMPTIONS:
        assert any(words in assumption.fault for _, _, words in BROKEN), assumption.fault


def test_mode_auto_runs_on_numpy_instead(new_backend, monkeypatch):
    rewrite_shaders(monkeypatch, *BROKEN[0][:2])
    with pytest.warns(gl.FallbackWarning, match="self-check"):
        assert (gl.Backend("auto").asarray([1.0]) + 1).tolist() == [2]


def test_a_gpu_with_approximate_division_and_roots_passes(sloppy_backend, new_backend):
    assert (new_backend().asarray([1.0]) + 1).tolist() == [2]


def test_a_gpu_that_rewrites_nans_passes():
    found = self_check.FLOATS.column("expected")
    found.view(np.uint32)[np.isnan(found)] = 0xFFFFFFFF
    assert self_check.FLOATS.faults(found) == []


def test_no_value_is_subnormal_since_gpus_flush_those():
    for name in ("a", "b", "expected"):
        size = np.abs(self_check.FLOATS.column(name))
        assert not ((size > 0) & (size < np.finfo(np.float32).tiny)).any()


def test_it_is_not_counted_and_needs_no_room(new_backend):
    assert new_backend(memory_limit=1, max_texture_size=1).stats() == gl.Backend("cpu").stats()


@pytest.mark.parametrize("packed", [True, False])
def test_a_driver_whose_mix_is_arithmetic_gives_right_values(new_backend, monkeypatch, packed):
    target = device._target  # such a driver cannot mix integers

    def plain_target(*given):
        found = target(*given)
        return found._replace(profile=found.profile._replace(integer_mix=False))

    monkeypatch.setattr(device, "_target", plain_target)
    arithmetic = r"\g<0>\n#define mix(a, b, c) ((a) * (1.0 - T(c)) + (b) * T(c))"
    rewrite_shaders(monkeypatch, r"#version .*(\n#extension .*)*", arithmetic)
    x = new_backend(packed=packed).asarray([0.0, 1.0, 4.0, np.inf])
    assert gl.sqrt(x).tolist() == [0, 1, 2, np.inf]
    assert gl.log2(x).tolist() == [-np.inf, 0, 2, np.inf]
    assert gl.max(x[:3]).tolist() == 4
    assert gl.nn.softmax(gl.log(x[:2])).tolist() == [0, 1]


@pytest.mark.parametrize("packed", [True, False])
def test_a_sum_keeps_an_infinity_under_fast_math(new_backend, monkeypatch, packed):
    # The compiler takes any accumulator that it can see into to be finite.
    rewrite_shaders(monkeypatch, r"is_finite\(\w+\.\w+\)", "B(true)")
    x = new_backend(packed=packed).asarray([1.0, np.inf, 2.0, 3.0, 4.0])
    assert gl.sum(x).tolist() == np.inf
    assert gl.cumulative_sum(x).tolist() == [1, *[np.inf] * 4]


@pytest.mark.parametrize(
    ("pattern", "by"),
    [
        (r"double_from_words\(U lo, U hi\) \{", r"\g<0> lo &= 0xffff0000u;"),
        ("packDouble2x32", "unheard_of"),
    ],
)
def test_doubles_that_fail_leave_float64_to_numpy(new_backend, monkeypatch, pattern, by):
    """Some drivers emulate doubles in fewer bits, and some do not compile them."""
    rewrite_shaders(monkeypatch, pattern, by)
    backend = new_backend(strict=False)
    with pytest.warns(gl.FallbackWarning, match="float64 needs doubles"):
        assert (backend.asarray(np.array([0.1])) + 0.2).tolist() == [0.1 + 0.2]
    assert (backend.asarray(np.array([2**60])) + 1).tolist() == [2**60 + 1]
    assert (backend.stats().cpu_kernels, backend.stats().launches) == (1, 1)


def test_without_doubles_a_strict_backend_still_narrows_float64(new_backend, no_doubles):
    x = new_backend().asarray(np.array([[0.1, 2.5], [1e300, -3.0]]))
    assert (x.T.astype(gl.float32) * 2).tolist() == [[np.float32(0.2), np.inf], [5, -6]]
    assert gl.asarray(x[0], dtype=gl.int64).tolist() == [0, 2]
    assert gl.jit(lambda y: y.astype(gl.float32) + 1)(x[:, 1]).tolist() == [3.5, -2]
