"""No shader for a GPU uses an operation in which NVIDIA's compiler may lose bits.

Khronos's reference compiler gives the type of each operation, so this needs no driver.
"""

import re
from itertools import pairwise

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend import glsl
from glbackend.core.dtypes import DOUBLES
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Target
from glbackend.graph.plan import plan
from glbackend.qualification.kernel_cases import KERNEL_CASES
from glbackend.qualification.op_cases import wide_cases
from tests.glsl.test_glslang import CPU, WITH_DOUBLES, run_validator

_FUNCTION = re.compile(r"Function Definition: (\w+)")
_RISKY = re.compile(
    r"(?:Negate value|Absolute value|min|max|clamp|vector swizzle)"
    r" \( ?(?:temp|global|const)[\w\- ]* double\)"
    # An index that gives a whole vector picks from an array, and takes no lane.
    r"|(?:in)?direct index \( ?(?:temp|global|const)[\w\- ]*(?<!vector of) double\)"
    r"|Test condition and select \( ?temp[\w\- ]* (?:float|double)\)"
)


def risky_operations(directory, texts):
    found, function = set(), None
    for line, operand in pairwise(run_validator(directory, texts, "-i").stdout.splitlines()):
        assert "ERROR" not in line
        function = named[1] if (named := _FUNCTION.search(line)) else function
        takes_no_lane = "index" in line and "array of double" in operand
        if (operation := _RISKY.search(line)) and not takes_no_lane:
            found.add(f"{function}: {operation[0]}")
    return found


def results():
    for case in wide_cases():
        if case.dtypes & DOUBLES and case.chosen in (None, *DOUBLES, gl.float32, gl.int8):
            yield case.record(CPU, [np.ones(8, x) for x in case.input_dtypes], case.keywords[0])
    for case in KERNEL_CASES:
        found = case.function(gl, *map(CPU.asarray, case.arrays()))
        yield from found if isinstance(found, tuple) else [found]
    x, rng = CPU.asarray(np.ones((16, 16))), gnp.random.default_rng(0)
    yield from (rng.gamma(x), rng.poisson(x), rng.binomial(9, x / 2), gl.linalg.vector_norm(x))
    yield from (gl.fft.rfft(x), gl.fft.irfft(x + 0j), gl.fft.fft(x[:, :7] + 0j))
    yield from (gl.ndimage.rotate(x, 30), gl.ndimage.gaussian_filter(x, 1))


@pytest.mark.slow
def test_doubles_are_taken_apart_and_floats_are_chosen_only_by_their_words(
    tmp_path, everything_waits, monkeypatch
):
    monkeypatch.setattr(type(CPU._engine), "has_shaders", True)  # or it keeps indices in int64
    with CPU:
        nodes = [tensor._node for tensor in results()]
    steps = [step for node in nodes for step in plan([node], profile=WITH_DOUBLES)]
    programs = {
        launch.program
        for workgroups in (False, True)
        for step in steps
        if not step.on_host
        for launch in glsl.lower(
            step.kernel, Target(4, 4096, WITH_DOUBLES, workgroups=workgroups)
        ).passes
    }
    texts = {f"{at}.comp": shader(x.body(), Shell.COMPUTE) for at, x in enumerate(programs)}
    assert len(texts) > 150
    assert risky_operations(tmp_path, texts) == {"words_of: direct index ( temp double)"}


@pytest.mark.parametrize(
    "value", ["-x", "abs(x)", "min(x, x)", "max(v, x).x", "v[int(x)]", "x > 0.0 ? float(x) : 1.0"]
)
def test_a_risky_operation_is_noticed(tmp_path, value):
    text = f"#version 430\ndouble f(double x, dvec4 v) {{ return {value}; }}\nvoid main() {{ }}"
    assert risky_operations(tmp_path, {"probe.comp": text})
