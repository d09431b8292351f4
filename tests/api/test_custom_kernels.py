"""`register_elementwise`: a user's snippet behaves as a built-in op, and its faults are named."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend.glsl.user_code import blamed_lines, traced_lines

VALUES = np.array([-3, -0.5, 0, 0.25, 1, 7, 100], np.float32)


@pytest.fixture
def softsign(register):
    return register(
        "softsign",
        "y = x0 / (1.0 + k * abs(x0));",
        params=("k",),
        cpu=lambda x0, k: x0 / (1 + k * abs(x0)),
    )


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_it_runs_by_function_and_by_name(any_backend, softsign, dtype):
    values = VALUES.astype(dtype)
    x = any_backend.asarray(values)
    for result in softsign(x, k=2.0), any_backend.run("softsign", x, k=2):
        assert result.dtype == (gl.float16 if dtype == "float16" else gl.float32)
        want = values / (1 + 2 * np.abs(values.astype(np.float64)))
        assert_allclose(result.numpy(), want, rtol=4 * np.finfo(result.dtype).eps)


def test_it_broadcasts_with_tensors_and_scalars(any_backend, register):
    blend = register(
        "blend", "y = x0 + x1 * x2;", arity=3, cpu=lambda low, step, count: low + step * count
    )
    column = np.array([[1], [2], [3]], np.float32)
    assert_array_equal(
        blend(gl.asarray(column), gl.asarray(VALUES), 4).numpy(), column + VALUES * 4
    )
    assert blend(gl.asarray(1.0), 2, 3).tolist() == 7
    assert blend(gl.asarray(VALUES[:0]), 2, 3).shape == (0,)


@pytest.mark.parametrize("packed", [True, False])
def test_it_fuses_and_its_parameters_are_uniforms(new_backend, softsign, packed):
    backend = new_backend(packed=packed)
    for k, length in [(1, 7), (0.5, 3), (9, 5)]:
        x = VALUES[:length]
        result = 2 * softsign(softsign(backend.asarray(x) + 1, k=0), k=k)
        assert_allclose(result.numpy(), 2 * (x + 1) / (1 + k * np.abs(x + 1)), rtol=1e-6)
    assert (backend.stats().launches, backend.stats().compiles) == (3, 1)


def test_each_width_runs_its_own_snippet(shared_backends, register):
    width = register("width", "y = x0 + k;", packed="y = x0 + vec4(4.0 * k);", params=("k",))
    for kind, lanes in [("packed", 4), ("scalar", 1)]:
        x = shared_backends(kind).asarray(VALUES)
        assert_array_equal(width(x, k=1).numpy(), VALUES + lanes)


def test_registering_again_hits_no_stale_program(gl_backend, register):
    x = gl.asarray(VALUES)
    first = register("again", "y = x0 + 1.0;")
    assert_array_equal(first(x).numpy(), VALUES + 1)
    second, same = register("again", "y = x0 * 2.0;"), register("again", "y = x0 * 2.0;")
    assert_array_equal(gl_backend.run("again", x).numpy(), VALUES * 2)
    assert_array_equal(same(second(first(x))).numpy(), (VALUES + 1) * 4)


def test_users_words_are_kept_apart_from_the_librarys(gl_backend, register):
    snippet = """
        float T = x0, I = 2.0, LANES = 3.0, INF = 4.0, user_INF = 5.0;  // ünïcode, and a \\
        /* two lines, with a } and a #
           in them */ float opaque = T * I, lt = 6.0, u_zero = 7.0;\r
        vec2 pair = vec2(x, half);
        y = opaque + LANES + INF * user_INF + lt * u_zero + pair.x * pair.y + select + 1.e1 * e1;
    """
    wordy = register("kernel", snippet, params=("x", "half", "select", "e1"))
    result = gl.minimum(wordy(gl.asarray(VALUES), x=2, half=0.5, select=1, e1=1), np.inf)
    assert_array_equal(result.numpy(), VALUES * 2 + 77)


def test_nan_is_the_snippets_own_business(gl_backend, register):
    first = register("first", "if (x0 > 0.0) y = x0;", arity=2)
    assert_array_equal(first(gl.asarray([1.0, -1.0]), np.nan).numpy(), [1, np.nan])


@pytest.mark.parametrize(
    ("snippet", "number"),
    [
        ("float a = x0;\n\ny = a +* k;\ny += 1.0;", 3),
        ("/* one\ntwo */ y = nonesuch(x0);\ny += 1.0;", 2),
        ("float a = x0;\ny = a * k", 2),
    ],
)
def test_a_compile_error_points_at_the_users_line(gl_backend, register, snippet, number):
    x = gl.asarray(VALUES)
    with pytest.raises(gl.ShaderError) as caught:
        gl.exp(register("broken", snippet, params=("k",))(x, k=1)).numpy()
    line = snippet.splitlines()[number - 1]
    assert str(caught.value).startswith(f"'broken' snippet, line {number}: {line}\n")
    assert_array_equal(register("broken", "y = -x0;")(x).numpy(), -VALUES)


@pytest.mark.parametrize(
    "line", ["#define x0 1.0", "discard;", "y = gl_FragCoord.x;", "} {", "{", "/* y", "y = −x0;"]
)
def test_a_snippet_cannot_reach_outside_itself(register, line):
    with pytest.raises(gl.ShaderError, match="'leaky' packed snippet, line 2"):
        register("leaky", "y = x0;", packed=f"y = x0;\n{line}")


OTHER_BREAKS = [c for c in map(chr, range(0x3000)) if c not in "\r\n" and c.splitlines() != [c]]


def test_only_glsls_line_ends_end_a_comment(gl_backend, register):
    assert "\u2028" in OTHER_BREAKS
    lines = [f"y +={mark}1.0; // old:{mark}y = 0.0;" for mark in OTHER_BREAKS]
    snippet = "y = x0; // one\ry += 1.0; // two\r\n" + "\n".join(lines)
    result = register("commented", snippet)(gl.asarray(VALUES))
    assert_array_equal(result.numpy(), VALUES + 1 + len(OTHER_BREAKS))


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}{kind}(x0)" for name in ("dFdx", "dFdy", "fwidth") for kind in ("", "Fine")),
        "dFdx /* of */\n(x0)",
        "noise1(x0)",
        "texelFetch(input0, ivec2(0), 0).x",
        "float(anyInvocation(x0 > 0.0))",
        "subgroupAdd(x0)",
        "x0; barrier()",
    ],
)
def test_a_snippet_cannot_see_other_elements(register, call):
    with pytest.raises(gl.ShaderError, match="line 2: a snippet sees one element"):
        register("nosy", f"y = x0;\ny = {call};")


@pytest.mark.parametrize(
    "ending",
    [
        "for (int i = 0; i < int(abs(x0)); i++)",
        "for (int i = 0;\ni < 0; i++) // later\n",
        "while (x0 > 1.0)",
        "if ((x0) > 1.0) /* ; */",
        "if (x0 > 1.0) { y = 1.0; } else",
        "if (x0 > 1.0) y = 1.0; else if (x0 < 0.0)",
        "do",
    ],
)
def test_a_last_statement_with_no_body_is_refused(register, ending):
    with pytest.raises(gl.ShaderError, match=r"line 2: this \w+ is unfinished"):
        register("unfinished", f"y = x0;\n{ending}")


def test_harmless_lookalikes_are_accepted(gl_backend, register):
    snippet = "float barrier = 2.0, texture = 1.0; for (y = x0; y < barrier; y = 2.0 + texture);"
    result = register("lookalike", f"{snippet} // dFdx(x0), else")(gl.asarray([1.0, 5.0]))
    assert result.tolist() == [3, 5]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        *(({"name": name}, ValueError, "built-in") for name in ("exp", "lut", "where")),
        *(({"name": name}, ValueError, "ASCII") for name in ("", "a b", "f(){", "a__b", "a\n")),
        ({"name": 3}, TypeError, "string"),
        ({"snippet": " // nothing"}, ValueError, "empty"),
        ({"snippet": None}, TypeError, "string"),
        ({"params": "k"}, TypeError, "tuple"),
        ({"params": ("k", "k")}, ValueError, "twice"),
        ({"params": ("k; float z",)}, ValueError, "ASCII"),
        *(({"params": (name,)}, ValueError, "meaning") for name in ("y", "x0", "float", "in")),
        *(({"arity": arity}, ValueError, "from 1 to") for arity in (0, 9)),
        ({"cpu": "abs"}, TypeError, "function"),
    ],
)
def test_bad_registrations_are_refused(register, changes, error, message):
    with pytest.raises(error, match=message):
        register(**{"name": "mine", "snippet": "y = x0;", **changes})


def test_bad_calls_are_refused(shared_backends, softsign):
    x = shared_backends("cpu").asarray(VALUES)
    for inputs, params, message in [
        ([x], {}, "needs the parameter 'k'"),
        ([x], {"k": 1, "j": 2}, "no parameter 'j'"),
        ([x], {"k": "2"}, "must be a number"),
        ([x, x], {"k": 1}, "takes 1 input"),
    ]:
        with pytest.raises(TypeError, match=message):
            softsign(*inputs, **params)


def test_without_a_numpy_kernel_it_says_so(shared_backends, register):
    with pytest.raises(gl.FallbackError, match=r"twice has no NumPy kernel.*cpu="):
        register("twice", "y = 2.0 * x0;")(shared_backends("cpu").asarray(VALUES)).numpy()


@pytest.mark.filterwarnings("ignore::glbackend.FallbackWarning")
def test_mode_auto_keeps_a_kernel_with_no_numpy_twin_on_the_shader(new_backend, register):
    backend = new_backend(mode="auto", strict=False)
    twice = register("twice", "y = 2.0 * x0;")
    assert_array_equal((twice(backend.asarray(VALUES)) + 1).numpy(), 2 * VALUES + 1)
    assert (backend.stats().launches, backend.stats().cpu_kernels) == (1, 0)
    narrowed = gl.astype(backend.asarray(VALUES, gl.float64), gl.float32)
    assert_array_equal(gl.astype(twice(narrowed), gl.float64).numpy(), 2 * VALUES)


def test_the_numpy_kernel_gets_parameters_by_name_where_it_can(shared_backends, register):
    x = shared_backends("cpu").asarray(VALUES)
    for cpu in (lambda x0, b, a: a * x0 + b), (lambda x0, slope, offset: slope * x0 + offset):
        line = register("line", "y = a * x0 + b;", params=("a", "b"), cpu=cpu)
        assert_array_equal(line(x, a=2, b=3).numpy(), 2 * VALUES + 3)


@pytest.mark.parametrize(
    ("cpu", "error"),
    [(lambda x: None, TypeError), (lambda x: x[:1], TypeError), (lambda x: x.fill(0), ValueError)],
)
def test_a_faulty_numpy_kernel_is_an_error_and_harms_nothing(shared_backends, register, cpu, error):
    x = shared_backends("cpu").asarray(VALUES)
    with pytest.raises(error):
        register("faulty", "y = x0;", cpu=cpu)(x).numpy()
    assert_array_equal(x.numpy(), VALUES)


@pytest.fixture
def count_up(register):
    return register("count_up", "y = 0.0; while (y < x0) { y += 1.0; }")


def test_loops_of_separate_calls_never_share_the_drivers_limit(gl_backend, count_up):
    x = gl.asarray([15000.0] * 70)
    chain = count_up(count_up(count_up(count_up(count_up(x + 1)))))
    assert chain.tolist() == [15001] * 70
    assert gl.concat([count_up(x) for _ in range(4)]).tolist() == [15000] * 280


@pytest.mark.parametrize("dtype", [gl.float32, gl.float16])
@pytest.mark.parametrize("wrap", [lambda function: function, gl.jit])
def test_a_long_loop_runs_to_its_end_or_raises(gl_backend, long_loop, register, dtype, wrap):
    thousands = register(
        "thousands", "y = 0.0; for (int i = 0; i < int(x0) * 1000; i++) y = fract(y) + x0;"
    )
    escaped = wrap(lambda x: (thousands(x) >= x).sum())
    assert int(escaped(gl.full(70, 1, dtype=dtype))) == 70
    assert gl.isnan(thousands(gl.asarray([1.0], dtype)) * gl.nan).all()
    total = escaped(gl.full(70, 70, dtype=dtype)) + 1
    long_loop("thousands", total.item, 71)
    long_loop("thousands", lambda: gl.realize(total), None)


def test_a_loop_in_a_comment_does_not_stop_fusion(gl_backend, register):
    double = register("double_it", "y = 2.0 * x0;  // for each element")
    x, before = gl.asarray([1.0]), gl_backend.stats().launches
    assert (double(x) + 1).tolist() == [3]
    assert gl_backend.stats().launches == before + 1


@pytest.mark.parametrize(
    "snippet", ["y = float(n % 1000) + k;", "for (y = k; y < 789.0;) y += float(n % 1000);"]
)
def test_an_int_parameter_keeps_its_low_bits(any_backend, register, snippet):
    low = register("low", snippet, params={"n": int, "k": float}, cpu=lambda x, n, k: n % 1000 + k)
    assert low(gl.asarray(VALUES[:2]), n=123456789, k=0.5).tolist() == [789.5] * 2
    with pytest.raises(TypeError, match="n must be an integer"):
        low(gl.asarray(VALUES), n=1.5, k=0)


@pytest.mark.parametrize(
    "log",
    [
        "0:2(7): error: `b' undeclared",
        '0(2) : error C1503: undefined variable "b"',
        "ERROR: 0:2: 'b' : undeclared identifier",
    ],
    ids=["Mesa", "NVIDIA", "Apple and Windows"],
)
def test_each_drivers_log_points_at_the_users_line(log):
    lines = traced_lines("y = x0;\ny += b;\ny *= y;", "'broken' snippet", [])
    assert blamed_lines("\n".join(lines), log) == ["'broken' snippet, line 2: y += b;"]
