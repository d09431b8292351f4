"""Shaders hold few loops, since llvmpipe's compile time doubles with each one."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend.core.driver_profile import LLVMPIPE
from glbackend.glsl.shells import Shell
from glbackend.graph.plan import plan
from tests.glsl.test_glslang import every_op, fragment_shaders

IMAGE = np.random.default_rng(0).integers(0, 100, (9, 11))


def shaders(tensor):
    return list(fragment_shaders(tensor, 4, Shell.FRAGMENT, LLVMPIPE))


def looping_calls(text):
    return len(re.findall(r"v\d+ = .*\b(gather|(sin|fmod)_float32)\(", text))


def box_blur(image):
    return sum(image[y : y + 5, x : x + 7] for y in range(5) for x in range(5))


def series(xp, x):
    return sum(xp.sin(x * k) + xp.fmod(x, k) for k in range(1, 11))


def test_each_record_says_whether_its_glsl_loops():
    for name, tensor in every_op().items():
        declared = any(step.kernel.operands[0].expression.loops for step in plan([tensor._node]))
        found = any(re.search(r"\b(for|while) \(", text) for text in shaders(tensor))
        assert declared == found, name


@pytest.mark.parametrize(
    "function",
    [
        box_blur,
        lambda x: series(gl, x),
        lambda x: gl.sum(series(gl, x.T), axis=0),
        lambda x: gl.concat([x[k:-3:4] + x[1:2] * x[2:3] - x[3:4] for k in range(4)]),
        lambda x: gl.concat([gl.sin(gl.sin(gl.sin(x + k))) for k in range(4)]),
    ],
)
def test_no_shader_passes_the_budget(function, everything_waits):
    result = function(gl.Backend("cpu").asarray(IMAGE, gl.float32))
    assert 0 < max(map(looping_calls, shaders(result))) <= LLVMPIPE.max_loops


def test_a_stencil_of_25_taps_is_one_launch(gl_backend):
    image, before = gl.asarray(IMAGE, gl.int32), gl_backend.stats().launches
    assert_array_equal(box_blur(image).numpy(), box_blur(IMAGE))
    assert gl_backend.stats().launches == before + 1


def test_a_long_series(gl_backend):
    result = series(gl, gl.asarray(IMAGE, gl.float32))
    assert_allclose(result.numpy(), series(np, IMAGE.astype(np.float64)), atol=1e-4)
