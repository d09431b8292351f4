"""Khronos's reference compiler accepts every op's shader, as GLSL 3.30 and as GLSL ES 3.00."""

import os
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend import glsl
from glbackend.core.driver_profile import GPU, WEBGL
from glbackend.core.dtypes import DOUBLES
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Target
from glbackend.graph.plan import plan
from glbackend.qualification.op_cases import cases, wide_cases

pytestmark = pytest.mark.slow

CPU = gl.Backend("cpu")
WITH_DOUBLES = GPU._replace(doubles=True)


def fragment_shaders(tensor, lanes, shell, profile=WEBGL):
    """The text of each pass that would compute `tensor`. No driver is needed."""
    for step in plan([tensor._node], profile=profile):
        for launch in glsl.lower(step.kernel, Target(lanes, 4096, profile)).passes:
            yield shader(launch.program.body(), shell)


def shader_of(tensor, lanes=4):
    (text,) = fragment_shaders(tensor, lanes, Shell.FRAGMENT)
    return text


def every_op():
    """A pending tensor for each way to call each op, by name."""
    return {
        str(case): case.record(
            CPU, [np.ones(8, dtype) for dtype in case.input_dtypes], case.keywords[0]
        )
        for case in cases()
    }


def run_validator(directory, texts, *options):
    """Run it on `texts`, a mapping from file names."""
    if not shutil.which("glslangValidator") and not os.environ.get("CI"):
        pytest.skip("THE SHADERS WERE NOT VALIDATED: install glslang-tools")
    for name, text in texts.items():
        (directory / name).write_text(text)
    command = ["glslangValidator", *options, *texts]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def validate(directory, texts):
    """List the validator's complaints about `texts`."""
    done = run_validator(directory, texts)
    return re.findall(r"(?m)^.*\n(?:ERROR.*\n)+", done.stdout) or done.returncode


@pytest.mark.parametrize("shell", [Shell.FRAGMENT, Shell.WEBGL], ids=["330", "es300"])
@pytest.mark.parametrize("lanes", [4, 1])
def test_every_shader_is_valid(lanes, shell, tmp_path, register):
    x, levels = CPU.asarray(np.ones((3, 1), np.float16)), CPU.asarray(np.ones(5, np.uint8))
    by_lane = register("by_lane", "y = x0 * k; // é", params=("k",))
    by_four = register("by_four", "y = x0;", packed="y = x0 * k;", params=("k",))
    line = CPU.asarray(np.ones(16, np.uint8))
    looping = register("looping", "y = 0.0; while (y < x0) { y += k; }", params=("k",))
    tensors = every_op() | {
        "loops": looping(sum(line[start : start + 2] for start in range(12)), k=1),
        "lut": gl.lut(levels, np.ones(256, np.float32)),
        "search": gl.searchsorted(levels, levels),
        "distances": gl.ndimage.distance_transform_edt(x + levels),
        "custom": by_four(by_lane(x + levels, k=1), k=2),
    }
    texts = {
        f"{name}-{number}.frag": text
        for name, tensor in tensors.items()
        for number, text in enumerate(fragment_shaders(tensor, lanes, shell))
    }
    assert len(texts) >= len(tensors)
    assert not validate(tmp_path, texts)


@pytest.mark.parametrize("lanes", [4, 1])
def test_every_wide_shader_is_valid(lanes, tmp_path):
    texts = {}
    for case in wide_cases():
        if case.chosen is None or case.op.name == "astype":
            inputs = [np.ones(8, dtype) for dtype in case.input_dtypes]
            tensor = case.record(CPU, inputs, case.keywords[0])
            on = (Shell.FRAGMENT, WITH_DOUBLES) if case.dtypes & DOUBLES else (Shell.WEBGL, WEBGL)
            (texts[f"{case}.frag"],) = fragment_shaders(tensor, lanes, *on)
    assert not validate(tmp_path, texts)


@pytest.mark.parametrize("lanes", [4, 1])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64", "float64"])
def test_the_workgroup_forms_of_ordering_are_valid(lanes, dtype, tmp_path):
    x = CPU.asarray(np.ones((2, 70_001), dtype))
    totals = gnp.array(x[:, :9])
    gnp.add.at(totals, (slice(None), gl.arange(70_001, device=CPU) % 9), x)
    tensors = [gl.sort(x), gl.top_k(x, 9).indices, gnp.median(x[:, :5000], axis=1), totals]
    tensors += [gnp.partition(x, 9), gnp.argpartition(x, 9), gl.ndimage.binary_fill_holes(x)]
    target = Target(lanes, 4096, WITH_DOUBLES, compute=True, workgroups=True)
    steps = plan([tensor._node for tensor in tensors], profile=WITH_DOUBLES)
    programs = {work.program for step in steps for work in glsl.lower(step.kernel, target).passes}
    texts = {f"{at}.comp": shader(each.body(), Shell.COMPUTE) for at, each in enumerate(programs)}
    for function in ("merge_runs", "probe", "learn_digits", "share_of", "deposit", "join"):
        assert any(f"{function}(" in text for text in texts.values()), function
    assert not validate(tmp_path, texts)


def test_the_validator_refuses_what_only_desktop_glsl_allows(tmp_path):
    text = f"{Shell.WEBGL.value}\nout vec4 color;\nvoid main() {{ color = vec4(1.0) * 2; }}"
    assert "wrong operand types" in validate(tmp_path, {"implicit.frag": text})[0]


@pytest.mark.parametrize("lanes", [4, 1])
def test_a_shader_holds_only_the_functions_that_it_uses(lanes):
    for name, tensor in every_op().items():
        code = re.sub("//.*", "", shader_of(tensor, lanes))
        # An op's template is defined under the name that the macro before it gives.
        code = re.sub(r"(?s)#define (op_\w+) (\w+)(.*?)\b\1\(", r"\3\2(", code)
        defined = re.findall(r"(?m)^(?:\w+(?= \w+\()|#define|const \w+) (\w+)", code)
        mentions = Counter(re.findall(r"\w+", re.sub("#undef.*", "", code)))
        unused = {word for word, times in Counter(defined).items() if mentions[word] == times}
        assert unused == {"main"}, name


def test_a_function_that_several_ops_use_is_there_once():
    x = CPU.asarray([1.0, 2.0])
    once, thrice = shader_of(gl.exp(x)), shader_of(gl.exp(gl.exp(gl.exp(x))))
    assert len(thrice.splitlines()) == len(once.splitlines()) + 2
