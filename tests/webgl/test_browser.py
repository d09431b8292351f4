"""Exported functions in Chromium, against NumPy in float64 or exact integers."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.core.dtypes import BOOLS, DOUBLES, REALS
from glbackend.qualification.samples import random_values
from glbackend.webgl import baking
from tests.support.chromium import PageError

DTYPES = sorted(REALS - DOUBLES | BOOLS, key=str)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def whole_numbers(dtype, *shape):
    """Small enough that sums of their products are exact in any order."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def exported(page, function, *inputs):
    return page.run(gl.export_webgl(function, *inputs), *inputs)


def assert_as_numpy(page, function, *inputs, tolerance=0):
    """`function` takes a namespace, then the inputs, and gives a list."""
    results = exported(page, lambda *tensors: function(gl, *tensors), *inputs)
    wide = [x.astype(np.float64 if x.dtype.kind == "f" else x.dtype) for x in inputs]
    for at, (got, want) in enumerate(zip(results, function(np, *wide), strict=True)):
        assert got.shape == want.shape, f"output {at}"
        np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=f"output {at}")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_bit_goes_in_and_comes_out(page, dtype):
    rng = np.random.default_rng(0)
    inputs = [random_values(dtype, size, rng) for size in (0, 1, 3, 4, 5, 63, 64, 65, 1001)]

    def function(*tensors):
        return [*tensors, *(x[::-1] for x in tensors), gl.asarray(inputs[-1])]

    wanted = [*inputs, *(x[::-1] for x in inputs), inputs[-1]]
    for got, want in zip(exported(page, function, *inputs), wanted, strict=True):
        assert got.dtype == (np.uint8 if dtype == gl.bool else dtype)
        assert got.tobytes() == want.tobytes()


def test_int64_is_exact(page):
    def function(xp, x, index):
        totals = [xp.sum(x, axis=1), xp.cumulative_sum(x[0]), xp.argmax(x, axis=1), x @ x.T]
        return [x * x // (x % 1001 + 2**33) >> 3, xp.take(x, index, axis=1), *totals]

    x, index = np.random.default_rng(0).integers(-(2**50), 2**50, (3, 41)), np.array([40, -41, 7])
    results = exported(page, lambda *tensors: function(gl, *tensors), x, index)
    assert [y.tolist() for y in results] == [y.tolist() for y in function(np, x, index)]
    module = gl.export_webgl(lambda *tensors: function(gl, *tensors), x, index)
    with pytest.raises(PageError, match="index -4294967295 is out of range"):
        page.run(module, x, np.array([0, 1 - 2**32, 0]))


def test_complex64_goes_in_and_out_as_pairs_of_floats(page):
    def function(xp, z):
        return [xp.exp(z) * z[::-1], xp.sum(z, axis=0), z @ xp.conj(z).T]

    z = normal(5, 14).view(np.complex64)
    results = exported(page, lambda x: function(gl, x), z)
    for got, want in zip(results, function(np, z.astype(np.complex128)), strict=True):
        np.testing.assert_allclose(got, want, 1e-5, 1e-5)


def test_views_and_constants_as_outputs(page):
    def function(xp, x, unused, scalar):
        y = x * scalar
        views = [y, y, y.T, y[1:, ::2], xp.reshape(y, (-1,)), xp.broadcast_to(scalar, (2, 3))]
        return [*views, y[2, 3], y[:0], xp.full((2, 2), 7.0), xp.arange(5), xp.eye(3), xp.ones(())]

    assert_as_numpy(page, function, normal(5, 7), normal(3), np.array(2, np.float32))


def test_a_function_with_no_inputs(page):
    assert exported(page, lambda: gl.arange(3) * 2)[0].tolist() == [0, 2, 4]


def test_captured_tensors_of_several_backends(page, shared_backends):
    packed, scalar, cpu = map(shared_backends, ("packed", "scalar", "cpu"))
    a = whole_numbers(np.float32, 5, 6)
    stored, pending = packed.asarray(a), scalar.asarray(a) * 2
    written, wide = cpu.asarray(a), cpu.asarray(a, gl.float64)
    written[[0, 2]] = written[[4, 3]]

    def function(x):
        total = pending * 1
        total += x
        if gl.max(stored) > 0:
            total = total + gl.astype(gl.sum(wide, axis=0), gl.float32)
        gl.realize(total)
        return packed.run("negative", total.to_device(packed)) * stored + written

    want = -(3 * a + a.sum(axis=0)) * a + a[[4, 1, 3, 3, 4]]
    np.testing.assert_array_equal(exported(page, function, a)[0], want)


def test_users_kernels(page, register):
    hostile = "// </script><!-- `${alert(1)}` \"'\\ é\n"
    softsign = register("softsign", hostile + "y = x0 / (1.0 + k * abs(x0));", params=("k",))
    blend = register("blend", "y = x0 - x1;", arity=2, packed="y = x0 - x1;")
    x, captured = normal(37), normal(1, 37)
    module = gl.export_webgl(lambda x: blend(softsign(x, k=2.0), softsign(captured, k=0.0)), x)
    assert "</script" not in module and "<!--" not in module
    np.testing.assert_allclose(page.run(module, x)[0], x / (1 + 2 * abs(x)) - captured, atol=1e-6)


def test_a_kernel_that_is_not_glsl_es_is_quoted(page, register):
    sloppy = register("sloppy", "y = x0 * 2;")
    with pytest.raises(PageError, match=r"(?s)rejected a shader.*'sloppy' snippet, line 1"):
        exported(page, sloppy, normal(3))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("shape", [(3, 5, 7), (4, 600, 132)], ids=str)
def test_reductions_and_scans(page, dtype, shape):
    def function(xp, x):
        names = ["sum", "max", "argmin", "any"]
        results = [getattr(xp, name)(x, axis=axis) for name in names for axis in (None, 1, 2)]
        return [*results, xp.cumulative_sum(x, axis=1), xp.prod(x[:, :4, :5], axis=1)]

    assert_as_numpy(page, function, whole_numbers(dtype, *shape))


def test_float_statistics_and_their_nans(page):
    def function(xp, x):
        return [getattr(xp, name)(x, axis=1) for name in ("sum", "mean", "std", "min", "argmax")]

    x = normal(6, 3001)
    x[1, 7], x[2, -1] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        assert_as_numpy(page, function, x, tolerance=2e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_matmul(page, dtype, monkeypatch):
    if dtype == np.float32:  # with its sizes as constants, as a large product has
        monkeypatch.setattr(baking, "MIN_WORK", 0)

    def function(xp, a, b):
        stacked = xp.reshape(a, (2, 32, 96))
        return [a @ b, a[1:, 3:] @ b[3:, 1:], b.T @ a.T, a[0] @ b, stacked @ b, a[0] @ a[1]]

    assert_as_numpy(page, function, whole_numbers(dtype, 64, 96), whole_numbers(dtype, 96, 40))


@pytest.mark.parametrize(("channels", "filters"), [(1, 1), (6, 20)])
def test_convolution_and_pooling(page, channels, filters):
    x = whole_numbers(np.float32, 2, channels, 17, 15)
    weight = whole_numbers(np.float32, filters, channels, 3, 3)

    def function(x):
        y = gl.nn.conv2d(x, gl.asarray(weight), stride=2, padding=1)
        return y, gl.nn.max_pool2d(y, 2)

    windows = np.lib.stride_tricks.sliding_window_view
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    want = np.einsum("ncyxij,fcij->nfyx", windows(padded, (3, 3), (2, 3))[:, :, ::2, ::2], weight)
    pooled = windows(want, (2, 2), (2, 3))[:, :, ::2, ::2].max(axis=(4, 5))
    for got, expected in zip(exported(page, function, x), [want, pooled], strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_indexing_joining_and_writes(page):
    def function(xp, x, order):
        y = xp.concat([x, x[::-1] * 2, x[:2]])
        y[1:4, ::2] = x[:3, :4]
        y[[7, 0]] = x[:2]
        y[y < -1] = 0
        z = xp.zeros(400, dtype=x.dtype)
        for at in range(7):
            z[at * 9] = x[0, at]
        along = xp.take_along_axis(x, order[:, None], axis=1)
        return [y, z, y[order], y[[3, -1], [0, 2]], along, xp.roll(x, 3, axis=1), xp.tril(x)]

    assert_as_numpy(page, function, normal(5, 7), np.int32([6, -7, 0, 2, -1]))


@pytest.mark.parametrize(
    ("dtype", "wrong"), [("int32", 5), ("int32", -6), ("uint32", 2**32 - 1), ("uint8", 200)]
)
def test_an_index_from_an_input_is_checked_in_each_run(page, shared_backends, dtype, wrong):
    table = shared_backends("packed").asarray(normal(5, 8))
    tokens = np.array([[4, 0, 1]], dtype)
    module = gl.export_webgl(lambda tokens: gl.take(table, tokens, axis=0), tokens)
    np.testing.assert_array_equal(page.run(module, tokens)[0], normal(5, 8)[tokens])
    tokens[0, 1] = wrong
    with pytest.raises(PageError, match=f"RangeError: index {wrong} .* axis 0, of size 5"):
        page.run(module, tokens)


def test_a_computed_index_is_checked_too(page):
    with pytest.raises(PageError, match="index 6 is out of range"):
        exported(page, lambda x, at: x[at * 2], normal(5), np.int32([1, 3]))


def test_sorts_scatters_and_histograms(page):
    def function(xp, x, at):
        ours = gnp if xp is gl else np
        totals, last = ours.zeros(7, np.float32), ours.zeros(7, np.float32)
        ours.add.at(totals, at, x)
        last[at] = x
        counts, each = ours.histogram(x, 5, (-2, 3))[0], ours.bincount(at + 3, minlength=7)
        middle = ours.median(xp.tile(x, (2, 2)), axis=1)
        return [xp.sort(x), xp.argsort(x, stable=True), totals, last, counts, each, middle]

    x = whole_numbers(np.float32, 1001)
    assert_as_numpy(page, function, x, whole_numbers(np.int32, 1002)[1:])
