"""Float ops keep their bounds where the driver's division and square root are steps off.

test_division.py checks exact quotients and remainders on the same backend.
"""

import re

import numpy as np
import pytest

from glbackend.array.arguments import apply
from glbackend.core.dtypes import FLOAT32, FLOATS
from glbackend.glsl import library
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.snippets import add_op
from glbackend.glsl.storage import Style
from glbackend.ops import Op, shader_functions
from glbackend.qualification.op_cases import BUILT_IN
from glbackend.qualification.references import REFERENCES
from glbackend.qualification.samples import special_values
from glbackend.qualification.ulp import ulp_error
from tests.support.arrays import assert_errors
from tests.support.by_name import random_normals, run
from tests.support.processes import ROOT


def leans_on_the_driver(op):
    if FLOAT32 not in op.dtypes or op.result or op.takes_dtype or op.conditions:
        return False
    shader = ShaderBuilder(Style(lanes=4), [])
    function = add_op(shader, op, (FLOAT32,) * (op.arity + len(op.params)), FLOAT32)
    return "rough_" in shader.link([], main=function)


def float_inputs(arity):
    rng = np.random.default_rng(0)
    specials = special_values(FLOAT32, edges=arity == 1)
    specials = specials[~(np.abs(specials) < np.finfo(FLOAT32).tiny) | (specials == 0)]
    return [
        np.concatenate([grid.ravel(), random_normals(rng, 4000), random_normals(rng, 12000, -5, 5)])
        for grid in np.meshgrid(*[specials] * arity)
    ]


@pytest.mark.parametrize("op", [*filter(leans_on_the_driver, BUILT_IN)], ids=lambda op: op.name)
def test_ops_stay_in_bounds(sloppy_backend, op):
    inputs = float_inputs(op.arity)
    got = run(sloppy_backend, op.name, *inputs)
    with np.errstate(all="ignore"):
        want = REFERENCES[op.name](*(x.astype(np.float64) for x in inputs))
        errors = np.where(np.abs(got - want) <= op.absolute, 0, ulp_error(got, want))
    assert_errors(errors, max(op.ulp, 0.5), got, want, *inputs)


ROUNDED = {
    "rough_divide(T(1.7), x)": lambda x: np.float32(1.7) / x,
    "rough_sqrt(x)": np.sqrt,
    "rough_rsqrt(x)": lambda x: 1 / np.sqrt(x),
}


@pytest.mark.parametrize("factor", [1.0, 1.0000004, 0.9999996])
@pytest.mark.parametrize("call", ROUNDED)
def test_the_simulation_is_two_steps_off_whatever_the_drivers_error(
    sloppy_backend, monkeypatch, call, factor
):
    read = library.read
    text, count = re.subn(r"(T drivers_.*); }", rf"\1 * {factor}; }}", read("lib/rough.glsl"))
    assert count == 2
    text += f"T op_probe(T x) {{ return {call}; }}"
    monkeypatch.setattr(library, "read", lambda path: text if path == "ops/probe" else read(path))
    monkeypatch.setitem(shader_functions._files(), "op_probe", "ops/probe")
    x = np.abs(random_normals(np.random.default_rng(0), 100_000, -120, 120))
    got = apply(Op("probe", np.positive, FLOATS), sloppy_backend.asarray(x)).numpy()
    assert set((got.view(np.int32) - ROUNDED[call](x).view(np.int32)).tolist()) == {-2, -1, 0, 1, 2}


def test_only_rough_glsl_reaches_the_drivers_division_and_roots():
    paths = [*(ROOT / "shaders").glob("lib/*.glsl"), *(ROOT / "shaders").glob("ops/*.glsl")]
    for path in paths:
        if path.name not in ("rough.glsl", "reads.glsl"):  # the second divides by a texture's size
            code = re.sub("//.*|#include.*", "", path.read_text(encoding="utf-8"))
            # Division by a literal is left to the compiler.
            assert not re.search(r"/(?! \d)|\b(sqrt|inversesqrt|mod)\(", code), path.name
    assert paths
