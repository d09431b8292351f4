"""The shader builder: what it refuses, what it leaves out, and what a driver's profile changes."""

import struct
from dataclasses import dataclass

import numpy as np
import pytest

import glbackend as gl
from glbackend import glsl
from glbackend.core.driver_profile import GPU, LLVMPIPE
from glbackend.core.dtypes import FLOAT32, INT32
from glbackend.glsl import library
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.passes import Pass, Program, Scalars, ints
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Style, Target
from glbackend.graph.plan import plan
from tests.glsl.test_glslang import CPU, fragment_shaders

TARGET = Target(4, 4096)
FLOATS, INTEGERS = TARGET.slot(FLOAT32, 4), TARGET.slot(INT32, 4)
UNIFORMS = {"x_grid": ints(0, 0), "u_step": ints(7), "u_scales": Scalars((np.float32(2),))}


@dataclass(frozen=True)
class Example(Program):
    def body(self):
        builder = ShaderBuilder(Style(4), [FLOAT32])
        builder.input("x", FLOAT32)
        builder.uniform("u_step", words=1)
        builder.scalars("u_scales", 1)
        return builder


def bound(inputs=None, outputs=(FLOATS,), uniforms=UNIFORMS):
    inputs = {"x": FLOATS} if inputs is None else inputs
    return Pass.bound(GPU, Example(), inputs, outputs, uniforms, work=1)


def test_named_uniforms_share_two_arrays():
    arrays = bound().uniforms
    assert list(arrays) == ["u_words", "u_scalars"]
    assert arrays["u_words"] == ints(0, 0, 7, 0)
    assert arrays["u_scalars"].encode(()) == struct.pack("4f", 2, 0, 0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"uniforms": UNIFORMS | {"u_stpe": ints(1)}}, "declares no uniform u_stpe"),
        ({"uniforms": {"x_grid": ints(0, 0)}}, "u_scales, u_step is not bound"),
        ({"uniforms": UNIFORMS | {"u_step": ints(1, 2)}}, "u_step .* cannot hold"),
        ({"uniforms": UNIFORMS | {"u_scales": ints(1, 2, 3, 4)}}, "u_scales .* cannot hold"),
        ({"inputs": {"x": FLOATS, "y": FLOATS}}, "declares no input y"),
        ({"inputs": {}}, "input x is not bound"),
        ({"inputs": {"x": INTEGERS}}, "x is float32, not int32"),
        ({"outputs": (FLOATS, FLOATS)}, "outputs are"),
    ],
)
def test_a_wrong_binding_is_refused(change, message):
    with pytest.raises(TypeError, match=message):
        bound(**change)


def test_a_name_is_declared_once():
    with pytest.raises(ValueError, match="u_step twice"):
        Example().body().uniform("u_step")


def test_only_the_chosen_branch_and_what_it_calls_are_linked(monkeypatch):
    text = """#include "lib/rough.glsl"
void kernel(ivec2 position) {
#if CHOICE == 1
    store0(position, rough_sqrt(T(2)));
#elif !CHOICE
    store0(position, rough_rsqrt(T(2)));
#else
    store0(position, T(CHOICE));
#endif
}"""
    read = library.read
    monkeypatch.setattr(library, "read", lambda path: text if path == "kernels/a" else read(path))
    for choice, expected in enumerate(["rough_rsqrt", "rough_sqrt", "#define CHOICE 2"]):
        builder = ShaderBuilder(Style(4), [FLOAT32])
        builder.constants(CHOICE=choice)
        builder.include("kernels/a")
        linked = shader(builder, Shell.FRAGMENT)
        found = [name for name in ("rough_rsqrt", "rough_sqrt", "CHOICE") if name in linked]
        assert expected in linked
        assert len(found) == 1
    with pytest.raises(KeyError, match="CHOICE == 1"):
        ShaderBuilder(Style(4), [FLOAT32]).include("kernels/a")


def test_lowering_a_known_program_builds_no_text(monkeypatch):
    def lowered(size):
        (step,) = plan([gl.exp(CPU.asarray(np.ones(size, np.float32)))._node])
        return glsl.lower(step.kernel, TARGET).passes[0].program

    first = lowered(5)
    monkeypatch.setattr(ShaderBuilder, "__init__", None)
    assert lowered(5000) == first


def test_llvmpipes_limits_do_not_shape_a_gpus_plan():
    x = CPU.asarray(np.ones((5, 3), np.float32)).T
    for _ in range(LLVMPIPE.max_loops + 1):
        x = gl.sin(x)
    assert len(list(fragment_shaders(x, 4, Shell.FRAGMENT, LLVMPIPE))) == 2
    assert len(list(fragment_shaders(x, 4, Shell.FRAGMENT, GPU))) == 1


def test_baked_words_are_constants_and_scalars_stay_uniforms():
    body = Example().body()
    body.baked_words = (0, -1, 7, 0)
    text = body.link([], "void main() { u_step; u_scales(0); }")
    assert "const ivec4 u_words[1] = ivec4[](ivec4(0, -1, 7, 0));" in text
    assert "uniform ivec4 u_scalars[1];" in text and "uniform ivec4 u_words" not in text


def test_hidden_uniforms_are_indexed_by_a_zero_that_only_a_launch_gives():
    body = Example().body()
    body.hides_uniforms = True
    text = body.link([], "void main() { u_step; u_scales(0); }")
    assert "#define u_step u_words[int(gl_WorkGroupID.z) + 0].z" in text
    assert "#define u_scales(row) u_scalars[int(gl_WorkGroupID.z) + 0 + (row)]" in text
