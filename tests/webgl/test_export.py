"""What `export_webgl` writes and refuses. None of this needs a browser."""

import json
import threading

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl.shells import Shell
from glbackend.webgl.export import runtime
from tests.support.processes import NO_DRIVER, run_python
from tests.support.product_backends import use_profile

X = np.arange(12, dtype=np.float32).reshape(3, 4)
SELF_CHECK_TEXTURES = 3


def plan_of(function, *examples):
    module = gl.export_webgl(function, *examples)
    return json.loads(module.rpartition("const PLAN = ")[2].removesuffix(";\n"))


def embedded_sizes(plan):
    return sorted(size for file in plan["files"] for _, _, size, _ in file["pieces"])


def each_run(plan):
    return plan["shapes"][0]["eachRun"]


def test_the_module_is_the_runtime_and_a_plan():
    assert len(runtime().encode()) < 25_000
    assert gl.export_webgl(gl.exp, X).startswith(runtime() + "\nconst PLAN = {")


def test_a_module_too_large_to_load_is_refused():
    table = gl.asarray(np.ones(75_000_001, np.float32), device=gl.Backend("cpu"))
    with pytest.raises(ValueError, match=r"300 MB of weights.*use save_webgl"):
        gl.export_webgl(lambda at: table[at], [0])


def test_the_shaders_are_the_backends_own(new_backend):
    def function(x):
        return gl.exp(x.T)[::2] + gl.tanh(x[0, :3])

    _, exported = plan_of(function, X)["fragmentShaders"]  # the first is the self-check
    backend = new_backend(launch="fragment")
    use_profile(backend, "webgl")
    explained = gl.explain(function(backend.asarray(X)))
    body = exported.removeprefix(Shell.WEBGL.value).partition("void main()")[0]
    assert Shell.FRAGMENT.value + body in explained


def test_exporting_opens_no_context():
    program = (
        "import sys, glbackend as gl\n"
        "gl.export_webgl(lambda x: gl.sum(x * gl.asarray([2.0, 3.0])), [1.0, 2.0])\n"
        "assert 'moderngl' not in sys.modules"
    )
    result = run_python("-W", "error", "-c", program, GLBACKEND_MODE="gl", **NO_DRIVER)
    assert result.returncode == 0, result.stderr


def test_the_function_is_called_once_and_the_examples_values_are_left_out():
    calls = []

    def function(x):
        calls.append((x.shape, x.dtype))
        return x + 1

    assert gl.export_webgl(function, X) == gl.export_webgl(lambda x: x + 1, -X)
    assert calls == [((3, 4), gl.float32)]


def test_captured_tensors_are_left_as_they_were(new_backend):
    backend = new_backend()
    pending = backend.asarray(X) + 1
    gl.export_webgl(lambda x: x * pending, X)
    assert backend.stats().launches == 0
    assert pending.tolist() == (X + 1).tolist()
    assert (backend.stats().launches, backend.stats().cpu_kernels) == (1, 0)


def test_a_captured_tensor_of_a_closed_backend_is_an_error(new_backend):
    backend = new_backend()
    captured = backend.asarray(X)
    backend.close()
    with pytest.raises(gl.ContextError, match="closed"):
        gl.export_webgl(lambda x: x * captured, X)


def test_only_what_a_run_needs_of_a_captured_tensor_is_embedded(any_backend):
    table = gl.asarray(np.ones((100, 4), np.float32))
    plan = plan_of(lambda x: (x - gl.mean(table, axis=0)) * table[5:8], X)
    assert embedded_sizes(plan) == [4, 12]
    assert (len(plan["atLoad"]), len(each_run(plan))) == (0, 1)


def test_costly_work_that_grows_its_data_is_done_at_load(any_backend):
    row = gl.asarray(X[0])
    plan = plan_of(lambda x: x * gl.exp(row[:3, None] + row), X)
    assert embedded_sizes(plan) == [3, 4]
    assert (len(plan["atLoad"]), len(each_run(plan))) == (1, 1)
    assert len(plan["onlyForLoad"]) == 2 + SELF_CHECK_TEXTURES


def test_a_long_chain_takes_turns_with_a_few_textures():
    def function(x):
        for _ in range(700):
            x = x + x.T
        return x

    plan = plan_of(function, X[:, :3])
    assert (len(each_run(plan)), len(plan["textures"])) == (700, 3 + SELF_CHECK_TEXTURES)
    assert {draw["program"] for draw in each_run(plan)} == {1}


@pytest.mark.parametrize(("side", "programs"), [(64, 0), (1024, 1)])
def test_only_a_heavy_pass_has_its_sizes_as_constants_and_no_tile_has_a_loop(side, programs):
    shaders = plan_of(lambda x: x @ x, np.ones((side, side), np.float32))["fragmentShaders"]
    assert sum("const ivec4 u_words" in text for text in shaders) == programs
    assert not any("for (int at" in text for text in shaders)


@pytest.mark.parametrize(("size", "side"), [(2**24, 2048), (2**24 + 1, 4096)])
def test_a_module_asks_for_more_than_webgl_promises_only_if_it_must(size, side):
    assert side // 2 < plan_of(gl.exp, np.broadcast_to(np.float32(0), size))["side"] <= side


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if gl.sum(x) > 0 else -x,
        lambda x: x * float(x[0, 0]),
        lambda x: gl.asarray(x.numpy()),
        lambda x: x[: gl.argmax(x[:, 0])],
        lambda x: x[x > 0],
    ],
)
def test_reading_an_inputs_values_is_refused(function):
    with pytest.raises(ValueError, match=r"inputs' values.*branch"):
        gl.export_webgl(function, X)


@pytest.mark.parametrize(
    ("function", "example", "cause"),
    [
        (lambda x: gl.linalg.eigvals(x @ x.T), X, "eigvals.*no shader"),
        (lambda x: gl.astype(gl.astype(x, gl.float64), gl.float32), X, "astype.*float64"),
        (lambda x: x * X.astype(np.float64), X, "float64"),
        (lambda x: gl.zeros(3, dtype=gl.float64), X, "output 0.*float64"),
        (np.sort, X.astype(np.complex64), "sort.*no shader for complex64"),
        (gl.exp, X.astype(np.float64), "input 0.*float64"),
    ],
)
def test_work_that_only_numpy_can_do_is_refused(function, example, cause):
    with pytest.raises(gl.FallbackError, match=cause):
        gl.export_webgl(function, example)


def test_a_lookup_in_an_empty_axis_is_refused():
    with pytest.raises(IndexError, match="axis 0, of size 0"):
        gl.export_webgl(lambda x, at: x[:0][at], X, [0])


@pytest.mark.parametrize("result", [None, X, {"y": 1}, [[]]])
def test_the_function_must_return_tensors(result):
    with pytest.raises(TypeError, match="must return a tensor"):
        gl.export_webgl(lambda x: result, X)


def test_a_write_to_a_captured_tensor_is_refused_and_changes_nothing(any_backend):
    state = gl.asarray(X)

    def function(x):
        state[0] += x[0]
        return state

    with pytest.raises(ValueError, match=r"write to a captured tensor.*save_webgl"):
        gl.export_webgl(function, X)
    state += 1
    assert state.tolist() == (X + 1).tolist()


def test_an_input_that_outlives_its_export_has_no_values():
    kept = []
    gl.export_webgl(lambda x: kept.append(x + 1) or x, X)
    with pytest.raises(ValueError, match="inputs' values"):
        kept[0].numpy()
    with pytest.raises(ValueError, match="another export"):
        gl.export_webgl(lambda x: x + kept[0], X)


def test_other_threads_compute_as_usual_meanwhile(new_backend):
    backend, results = new_backend(), []
    other = threading.Thread(target=lambda: results.append((backend.asarray(X) + 1).tolist()))

    def function(x):
        other.start()
        other.join()
        return x

    gl.export_webgl(function, X)
    assert (results, backend.stats().launches) == ([(X + 1).tolist()], 1)
