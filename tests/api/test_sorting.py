"""The merge sort, and `top_k`."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl import lower
from glbackend.glsl.storage import Target
from glbackend.kernels.expression import stored_operand
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.ordering import Sort
from tests.support.arrays import assert_same, random_bits

SHAPES = [((1,), 0), ((1001,), 0), ((5, 70), 1), ((6, 64), 1), ((3, 50, 2), 1)]


def tied_values(dtype, *shape):
    """Few distinct bit patterns, the extremes among them, so that an unstable sort shows."""
    dtype = np.dtype(dtype)
    pool = random_bits(dtype, 24)
    if dtype.kind == "f":
        tiny = np.finfo(dtype).smallest_subnormal
        pool[:9] = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, tiny, -tiny]
        pool[9] = np.nextafter(pool[6], pool[4])  # only the low word differs
    elif dtype.kind != "b":
        pool[:4] = [np.iinfo(dtype).min, np.iinfo(dtype).max, 1, 2]
    return np.random.default_rng(0).choice(pool, shape)


def stable_order(array, axis, descending):
    """By Python's sort, which keeps ties in order in both directions."""

    def order(line):
        keys = [(x != x, 0 if x != x else x) for x in line.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    return np.apply_along_axis(order, axis, array)


def assert_top_k(array, k, axis, largest):
    order = stable_order(array, axis, largest).take(range(k), axis)
    values, indices = gl.top_k(gl.asarray(array), k, axis=axis, largest=largest)
    assert_same(indices, order)
    assert_same(values, np.take_along_axis(array, order, axis))


@pytest.mark.parametrize("descending", [False, True])
def test_sorts_along_any_axis_keep_ties_in_order(any_backend, descending):
    for shape, axis in [*SHAPES, ((9, 3), 1), ((3, 2500), 1)]:
        array = tied_values("f4", *shape)
        x, order = gl.asarray(array), stable_order(array, axis, descending)
        assert_same(gl.argsort(x, axis=axis, descending=descending), order)
        assert_same(
            gl.sort(x, axis=axis, descending=descending), np.take_along_axis(array, order, axis)
        )


@pytest.mark.parametrize("kind", ["packed", "cpu"])
@pytest.mark.parametrize("dtype", ["bool", "uint32", "float16", "int64", "uint64", "float64"])
def test_every_kind_of_dtype_sorts(shared_backends, kind, dtype):
    with shared_backends(kind) as backend:
        if dtype == "float64" and backend._engine.host_dtypes and kind != "cpu":
            pytest.skip("the driver has no doubles")
        for k, largest in [(2501, False), (2501, True), (5, True), (70, False)]:
            assert_top_k(tied_values(dtype, 2501), k, 0, largest)


def test_float16_is_in_order_beside_nan_and_infinity(shared_backends):
    rng = np.random.default_rng(0)
    array = rng.standard_normal(20_011).round(1).astype("f2")
    array[rng.random(array.size) < 0.1], array[rng.random(array.size) < 0.05] = np.nan, np.inf
    assert_same(gl.sort(shared_backends("cpu").asarray(array)), np.sort(array, stable=True))


@pytest.mark.parametrize("kind", ["packed", "cpu"])
def test_top_k_of_every_length(shared_backends, kind):
    for shape, axis in [*SHAPES, ((3, 2500), 1)]:
        for k in {min(k, shape[axis]) for k in (0, 1, 4, 5, 17, 33, 1000)}:
            with shared_backends(kind):
                assert_top_k(tied_values("f4", *shape), k, axis, largest=k % 2 == 1)


def test_top_k_refuses_bad_arguments(any_backend):
    for k in (-1, 4):
        with pytest.raises(ValueError, match="k must be from 0 to 3"):
            gl.top_k(gl.zeros(3), k)
    with pytest.raises(TypeError, match="ordered numbers"):
        gl.top_k(gl.asarray([1j]), 1)


def test_a_million_elements_take_few_launches_and_short_rows_one(packed_backend):
    array = np.random.default_rng(0).integers(-50_000, 50_000, 1 << 20, np.int32)
    x = gl.asarray(array)
    for shape, most in [((1 << 20,), 28), ((-1, 16), 1)]:
        before = packed_backend.stats()
        assert_same(gl.sort(x.reshape(shape)), np.sort(array.reshape(shape)))
        after = packed_backend.stats()
        assert after.launches - before.launches <= most
        assert after.downloads - before.downloads == 1


def test_long_lines_that_start_between_splits(packed_backend):
    array = np.random.default_rng(0).integers(0, 99, (131, 4100), np.int32)
    assert_same(gl.sort(gl.asarray(array)), np.sort(array))


def test_a_small_k_writes_far_less_than_a_sort():
    def texels(count):
        operand = stored_operand(gl.float32, (1 << 20,))
        kernel = Kernel(Sort(0, count, True, True, True), (operand,), (), gl.float32)
        passes = lower(kernel, Target(4, 4096)).passes
        return sum(x.outputs[0].width * x.outputs[0].rows for x in passes)

    assert texels(4) < texels(50) < texels(1 << 20) / 4
    assert texels(4) < (1 << 20) / 4


@pytest.mark.llvmpipe
def test_auto_leaves_a_long_sort_to_numpy_on_a_software_renderer(new_backend):
    backend = new_backend(mode="auto")
    gl.realize(gl.argsort(backend.asarray(random_bits(np.dtype("i4"), 1 << 17))))
    assert (backend.stats().launches, backend.stats().cpu_kernels) == (0, 1)


def test_complex_numbers_sort_on_numpy(new_backend):
    x = new_backend(strict=False).asarray([2j, 1 + 1j, 1, 2j])
    with pytest.warns(gl.FallbackWarning, match="complex64"):
        assert gl.argsort(x, descending=True).tolist() == [1, 2, 0, 3]
        assert gl.unique_all(x).counts.tolist() == [2, 1, 1]
