"""`register_kernel`: a user's GLSL reads anywhere, and its faults are named."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend.core.dtypes import ALL

NARROW = sorted((dtype for dtype in ALL if dtype.itemsize <= 4), key=str)
IMAGE = np.random.default_rng(0).normal(size=(7, 9)).astype(np.float32)
FLOAT = {"y": gl.float32}


def blurred(image, radius):
    padded = np.pad(image.astype(np.float64), ((0, 0), (radius, radius)), "edge")
    offsets = range(-radius, radius + 1)
    return sum(padded[:, radius + d :][:, : image.shape[1]] / (1 + d * d) for d in offsets)


def differences(x, gain):
    return gain * (np.concatenate([x[1:], x[-1:]]) - x)


blur = gl.register_kernel(
    "blur",
    """
    float total = 0.0;
    for (int d = -radius; d <= radius; d++) total += weight(d) * image(i0, i1 + d);
    y = total;
    """,
    inputs=("image",),
    outputs=FLOAT,
    params={"radius": int},
    header="float weight(int d) { return 1.0 / float(1 + d * d); }",
    cpu=blurred,
)
slope = gl.register_kernel(
    "slope",
    "y = gain * (x(i0 + 1, i1) - x(i0, i1));",
    inputs=("x",),
    outputs=FLOAT,
    params=("gain",),
    cpu=differences,
)


def test_it_reads_neighbours_of_arrays_and_views(any_backend):
    x = gl.asarray(IMAGE)
    for view in (lambda a: a, lambda a: a.T[::-2, 1:], lambda a: a[:1, :1], lambda a: a[:0]):
        assert_allclose(blur(view(x), radius=3).numpy(), blurred(view(IMAGE), 3), atol=1e-6)


def test_a_new_size_or_parameter_compiles_nothing(gl_backend):
    slope(gl.asarray(IMAGE), gain=1).numpy()
    before = gl_backend.stats().compiles
    for shape, gain in [((1, 1), 2), ((64, 64), -0.5), ((3, 1001), 4.0)]:
        x = np.resize(IMAGE, shape)
        assert_array_equal(slope(gl.asarray(x), gain=gain).numpy(), differences(x, gain))
    assert gl_backend.stats().compiles == before


def test_cheap_work_before_and_after_fuses_and_costly_work_is_stored(gl_backend):
    x = gl.asarray(IMAGE)
    for before, launches in [(lambda xp, a: a + 1, 1), (lambda xp, a: xp.tanh(xp.sin(a)), 2)]:
        start = gl_backend.stats().launches
        result = (slope(before(gl, x), gain=2) > x).numpy()
        assert_array_equal(result, differences(before(np, IMAGE), 2) > IMAGE)
        assert gl_backend.stats().launches == start + launches


@pytest.mark.parametrize("dtypes", [NARROW[:5], NARROW[5:]], ids=["first", "rest"])
def test_every_narrow_dtype_goes_in_and_out(gl_backend, dtypes):
    names = [dtype.name for dtype in dtypes]
    reverse = gl.register_kernel(
        "reverse",
        "".join(f"new_{x} = old_{x}(old_{x}_shape0 - 1 - i0);" for x in names),
        inputs=[f"old_{x}" for x in names],
        outputs={f"new_{x}": x for x in names},
    )
    bits = np.random.default_rng(0).integers(0, 2**32, 11)
    arrays = [
        (bits % 2 if x == "bool" else bits % 999 if "f" in x else bits).astype(x) for x in names
    ]
    for got, array in zip(reverse(*arrays), arrays, strict=True):
        assert_array_equal(got.numpy(), array[::-1], strict=True)


def test_results_wrap_and_round_to_their_dtypes_before_later_work(gl_backend):
    narrow = gl.register_kernel("narrow", "y = 100u * uint(i0);", outputs={"y": gl.uint8})
    assert gl.astype(narrow(shape=5), gl.int32).tolist() == [0, 100, 200, 44, 144]
    half = gl.register_kernel("half", "y = 2049.0 + float(i0);", outputs={"y": gl.float16})
    assert gl.astype(half(shape=3), gl.float32).tolist() == [2048, 2050, 2052]


def test_ranks_sizes_vectors_and_the_twins_shape(any_backend):
    def twin(table, scale, offset, tint, shape):
        i = np.indices(shape)
        rows, columns = np.clip(i[1] + offset[0], 0, 6), np.clip(i[4] + offset[1], 0, 8)
        return table[rows, columns] * scale + tint[2], i[0] * 7 + i[3] + shape[2] + 123456789

    kernel = gl.register_kernel(
        "five_axes",
        "y = table(i1 + offset.x, i4 + offset.y) * scale() + tint.b;"
        "n = i0 * table_shape0 + i3 + n_shape2 + 123456789;",
        inputs=("table", "scale"),
        outputs={"y": gl.float32, "n": gl.int32},
        params={"offset": (int, int), "tint": (float,) * 3},
        cpu=twin,
    )
    values = {"offset": (-1, 7), "tint": (0, 0, 0.5), "shape": (2, 3, 1, 2, 5)}
    for got, want in zip(kernel(IMAGE, 2.0, **values), twin(IMAGE, 2.0, **values), strict=True):
        assert_array_equal(got.numpy(), want)
    corner = gl.register_kernel(
        "corner", "y = x(99, -99);", inputs=("x",), outputs=FLOAT, cpu=lambda x: x[-1, 0]
    )
    assert corner(IMAGE, shape=()).tolist() == IMAGE[-1, 0]


def test_several_outputs_take_one_launch_however_they_are_read(gl_backend):
    both = gl.register_kernel("both", "a = i0; b = -i0;", outputs={"a": int, "b": int})
    before = gl_backend.stats().launches
    a, b = both(shape=3)
    assert (a.tolist(), b.tolist()) == ([0, 1, 2], [0, -1, -2])
    assert gl_backend.stats().launches == before + 1


def test_the_users_names_are_the_users_own(gl_backend):
    kernel = gl.register_kernel(
        "names",
        """
        step += 1.f;  // each element has its own copy
        float kernel = 1.0, T = 2.0, position = 3.0;
        if (i0 == 3) return;
        Point p = Point(texture(i0), kernel * T);
        y = select(p).y + noise2(position) + f * LANES;
        """,
        inputs=("texture",),
        outputs=FLOAT,
        params={"step": float, "f": float},
        header="""
        #define LANES 10.0
        struct Point { float y; float step; };
        const float main[2] = float[2](100.0, 0.0);
        float noise2(float x);
        vec2 select(Point p) { return vec2(0.0, p.y * p.step + step); }
        float noise2(float x) { return x * main[0]; }
        """,
    )
    assert_array_equal(kernel([1.0, 2, 3, 4, 5], step=0, f=1).numpy(), [313, 315, 317, np.nan, 321])


def test_the_accurate_functions(gl_backend):
    kernel = gl.register_kernel(
        "accurate",
        "vec2 e = accurate_exp(vec2(x(i0), 0.0));"
        "y = i1 == 0 ? e.x * e.y : i1 == 1 ? accurate_sin(x(i0)) : accurate_pow(x(i0), 3.0);",
        inputs=("x",),
        outputs=FLOAT,
    )
    x = np.array([-1e10, -2, 1e-8, 80, np.nan], np.float32).astype(np.float64)
    want = np.stack([np.exp(x), np.sin(x), x**3], axis=1)
    assert_allclose(kernel(x.astype(np.float32), shape=(5, 3)).numpy(), want, rtol=4e-7)


def test_inside_jit_floats_are_values(any_backend):
    traces = []

    @gl.jit
    def step(x, gain):
        traces.append(gain)
        return blur(slope(x, gain=2 * gain), radius=1) + 1

    for gain in (1.0, -3.0):
        want = blurred(differences(IMAGE, 2 * gain), 1) + 1
        assert_allclose(step(gl.asarray(IMAGE), gain).numpy(), want, atol=1e-5)
    assert len(traces) == 1


def counter(dtype, value):
    body = f"int n = 0; while (n < limit(i0)) n = n + k + (n >> 30); y = {value};"
    return gl.register_kernel(
        "count", body, inputs=("limit",), outputs={"y": dtype}, params={"k": int}
    )


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [("float16", "float(n / 1000)", 300), ("uint8", "uint(n)", 224), ("bool", "n > 299999", True)],
)
def test_a_long_loop_runs_to_its_end_or_raises(gl_backend, long_loop, dtype, value, expected):
    count, limits = counter(dtype, value), gl.asarray([0, 300_000, 0])
    assert count(limits, k=1000).tolist() == [0, expected, 0]
    for run in (lambda x: count(x, k=1), gl.jit(lambda x: count(x, k=1)[::-1])):
        long_loop("count", lambda run=run: run(limits).tolist(), [0, expected, 0])


@pytest.mark.parametrize(
    ("body", "header", "blamed"),
    [
        ("y = 0.0;\ny += x(i0, i1);", "", "'broken' body, line 2: y += x(i0, i1);"),
        ("// first\n\ny = x(i0)", "", "'broken' body, line 3: y = x(i0)"),
        (
            "y = f(1.0);",
            "\nfloat f(float a) {\n  return b;\n}",
            "'broken' header, line 3: return b;",
        ),
    ],
)
def test_an_error_points_at_the_users_line(gl_backend, body, header, blamed):
    broken = gl.register_kernel("broken", body, inputs=("x",), outputs=FLOAT, header=header)
    with pytest.raises(gl.ShaderError) as caught:
        broken([1.0]).numpy()
    assert str(caught.value).startswith(blamed)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"header": "\nuint seed = 1u;"}, gl.ShaderError, "header, line 2: .* const variables"),
        ({"header": "uniform float k;"}, gl.ShaderError, "const variables"),
        ({"header": "struct S { int n; } s;"}, gl.ShaderError, "const variables"),
        ({"header": "const int n = 1"}, gl.ShaderError, "semicolon"),
        ({"header": "precision mediump int;"}, gl.ShaderError, "lower the precision"),
        ({"header": "#version 450"}, gl.ShaderError, "directives"),
        ({"header": "float f() { return dFdx(1.0); }"}, gl.ShaderError, "derivatives"),
        ({"inputs": "x"}, TypeError, "tuple of names"),
        ({"inputs": ("y",)}, ValueError, "'y' is named twice"),
        ({"inputs": ("i0",)}, ValueError, "cannot name an input"),
        ({"outputs": {}}, ValueError, "1 to 8 outputs"),
        ({"outputs": {"y": gl.float64}}, TypeError, "32 bits"),
        ({"outputs": {"y": int, "z": int}}, ValueError, "never assigns the output 'z'"),
        ({"params": {"shape": int}}, ValueError, "cannot name a parameter"),
        ({"params": {"k": (int, float)}}, TypeError, "two to four"),
        ({"cpu": 3}, TypeError, "cpu must be a function"),
    ],
)
def test_a_bad_registration_is_refused(changes, error, words):
    with pytest.raises(error, match=words):
        gl.register_kernel("bad", "y = 0.0;", **{"outputs": FLOAT} | changes)


def test_a_bad_call_is_refused():
    x = gl.Backend("cpu").asarray(IMAGE)
    bare = gl.register_kernel("bare", "y = v.x;", outputs=FLOAT, params={"v": (float, float)})
    short = gl.register_kernel(
        "short", "y = 0.0;", inputs=("x",), outputs=FLOAT, cpu=lambda x: x[1:]
    )
    for error, words, attempt in [
        (TypeError, "takes the inputs", lambda: blur(x, x, radius=1)),
        (TypeError, "needs the parameter 'radius'", lambda: blur(x)),
        (TypeError, "no parameter 'size'", lambda: blur(x, size=1)),
        (TypeError, "radius must be an integer", lambda: blur(x, radius=1.5)),
        (OverflowError, "32-bit", lambda: blur(x, radius=2**31)),
        (TypeError, "image is float64", lambda: blur(gl.astype(x, gl.float64), radius=1)),
        (ValueError, "empty input", lambda: blur(x[:0], radius=1, shape=(2, 2))),
        (TypeError, "needs shape=", lambda: bare(v=(1, 2))),
        (TypeError, "tuple of 2", lambda: bare(v=1, shape=2)),
        (gl.FallbackError, "cpu= to register_kernel", lambda: bare(v=(1, 2), shape=2).numpy()),
        (TypeError, r"shape \(7, 9\), not float32 of shape \(6, 9\)", lambda: short(x).numpy()),
    ]:
        with x.device, pytest.raises(error, match=words):
            attempt()


def test_mode_auto_runs_a_kernel_with_no_twin_as_a_shader(new_backend):
    with new_backend(mode="auto") as backend:
        shifted = gl.register_kernel("shifted", "y = x(i0 + 1);", inputs=("x",), outputs=FLOAT)
        assert (shifted(gl.asarray([1.0, 2, 3]) * 2) + 1).tolist() == [5, 7, 7]
        assert backend.stats().launches == 1


def test_an_export_runs_in_a_browser(page):
    count = counter("uint8", "uint(n)")

    def function(x):
        return blur(slope(x + 1, gain=2) * 2, radius=2), count(gl.asarray([5, 700]), k=3)

    got, counts = page.run(gl.export_webgl(function, IMAGE), IMAGE)
    assert_allclose(got, blurred(differences(IMAGE + 1, 2) * 2, 2), atol=1e-5)
    assert counts.tolist() == [6, 702 % 256]
