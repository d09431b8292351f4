"""The creation functions."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL
from tests.support.arrays import assert_same, counting


def assert_within_one_ulp(tensor, reference):
    with np.errstate(over="ignore"):
        expected = reference.astype(tensor.dtype)
    assert tensor.shape == expected.shape
    np.testing.assert_array_max_ulp(tensor.numpy(), expected, 1)


@pytest.mark.parametrize("dtype", sorted(ALL, key=str), ids=str)
def test_constants_in_every_dtype(any_backend, dtype):
    assert_same(gl.ones((2, 3), dtype=dtype), np.ones((2, 3), dtype))
    assert_same(gl.zeros_like(gl.empty((), dtype=dtype)), np.zeros((), dtype))
    assert_same(gl.eye(2, 3, k=1, dtype=dtype), np.eye(2, 3, 1, dtype))


def test_default_dtypes(any_backend):
    fills = (True, 3, 0.5, 1j, np.uint8(3))
    names = ["bool", "int64", "float32", "complex64", "uint8"]
    assert [gl.full(2, fill).dtype for fill in fills] == names
    assert gl.zeros(1).dtype == gl.eye(1).dtype == gl.arange(1.0).dtype == gl.float32
    assert gl.linspace(0, 1j, 2).dtype == gl.complex64
    assert_same(gl.full_like(gl.arange(2), 2.9), np.int64([2, 2]))
    assert_same(gl.full(2, -0.0), np.float32([-0.0, -0.0]))


def test_like_functions_stay_on_the_tensors_backend(any_backend):
    other = gl.Backend("cpu")
    x = gl.ones(2, device=other)
    assert gl.ones_like(x).device is gl.empty_like(x).device is other
    assert gl.zeros_like(x, device=any_backend).device is any_backend


def test_nothing_is_uploaded(gl_backend):
    before = gl_backend.stats()
    gl.realize(gl.zeros(9), gl.full(9, 2), gl.arange(9), gl.arange(0.5, 9), gl.eye(9))
    gl.realize(gl.linspace(0, 1, 9), gl.tril(gl.ones((9, 9))))
    after = gl_backend.stats()
    assert (after.uploads, after.cpu_kernels) == (before.uploads, before.cpu_kernels)


@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [
        ((7,), "int32"),
        ((5, 5), "int32"),
        ((5, 0), "int32"),
        ((2**24 - 2, 2**24 + 9), "int32"),
        ((2**31 - 1, -(2**31) - 1, -(2**30) - 1), "int32"),
        ((-(2**31), 2**31, 2**32 - 1), "int32"),
        ((2**32 - 1, 0, -(2**29)), "uint32"),
        ((0, 256), "uint8"),
        ((127, -129, -51), "int8"),
        ((2**64 - 1, 0, -(2**62) - 1), "uint64"),
        ((-(2**63), 2**63, 2**62 + 1), "int64"),
    ],
)
def test_integer_ranges_are_exact(any_backend, bounds, dtype):
    assert_same(gl.arange(*bounds, dtype=dtype), np.array(range(*bounds), dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_float_ranges_are_float64s_rounded(any_backend, dtype):
    generator = np.random.default_rng(0)
    ends = generator.normal(size=(20, 2)) * 10.0 ** generator.integers(-25, 37, (20, 1))
    for start, stop in [(-1, 1), (1e6, 1e6 + 1), (-3e38, 3e38), (1e-30, 1e30), (5, 0), *ends]:
        for num, endpoint in ((21, True), (5000, False)):
            found = gl.linspace(start, stop, num, endpoint=endpoint, dtype=dtype)
            assert_within_one_ulp(found, np.linspace(start, stop, num, endpoint))
            step = (stop - start) / (num - 0.5)
            found = gl.arange(start, stop, step, dtype=dtype)
            assert_within_one_ulp(found, np.arange(start, stop, step))


def test_float_ranges_are_exact_where_they_can_be(any_backend):
    assert_same(gl.arange(-3, 3, 0.25), np.arange(-12, 12, dtype="f4") / 4)
    assert_same(gl.linspace(-1, 1, 21)[10], np.float32(0))
    assert_same(gl.linspace(0.1, 1e-42, 7)[::6], np.float32([0.1, 1e-42]))
    assert_same(gl.linspace(2, 2, 3), np.float32([2, 2, 2]))
    assert_same(gl.linspace(2, 3, 1), np.float32([2]))
    assert_same(gl.linspace(2, 3, 0), np.float32([]))
    assert_same(gl.arange(0, 1e-300, 1e300), np.float32([0]))
    assert_same(gl.linspace(-1, 8, 5, dtype=gl.int8), np.int8([-1, 1, 3, 5, 8]))
    assert_same(gl.arange(0.1, 1, 0.3, dtype=gl.float64), np.arange(0.1, 1, 0.3))


def test_a_float_range_longer_than_float32_counts(shared_backends):
    count = 2**24 + 1000
    found = gl.arange(count, dtype=gl.float32, device=shared_backends("packed"))[-2000:]
    assert_same(found, np.arange(count - 2000, count).astype("f4"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gl.arange(0, 5, 0), ValueError, "steps of 0"),
        (lambda: gl.arange(np.inf), ValueError, "to inf"),
        (lambda: gl.arange(0, 5, 0.5, dtype=gl.int32), ValueError, "steps of 0.5"),
        (lambda: gl.arange(2**63 - 1, 2**63 + 1), OverflowError, "pass a dtype"),
        (lambda: gl.arange(-1, 3, dtype=gl.uint8), OverflowError, "pass a dtype"),
        (lambda: gl.arange("3"), TypeError, "not of str"),
        (lambda: gl.linspace(0, 300, 4, dtype=gl.int8), OverflowError, "pass a dtype"),
        (lambda: gl.linspace(0, 1j, 4, dtype=gl.float32), TypeError, "imaginary"),
        (lambda: gl.linspace(0, 1, -1), ValueError, "negative"),
        (lambda: gl.full(2, 2**64), OverflowError, "pass a dtype"),
        (lambda: gl.zeros((2, -1)), ValueError, "negative"),
        (lambda: gl.zeros(2, device="cuda"), ValueError, "must be a Backend"),
        (lambda: gl.tril(gl.ones(3)), ValueError, "two axes"),
        (lambda: gl.meshgrid(indexing="yx"), ValueError, "indexing"),
    ],
)
def test_bad_arguments_name_their_fault(call, error, message):
    with gl.Backend("cpu"), pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (5, 3), (3, 6), (4, 1), (0, 2)])
def test_diagonals_and_triangles(any_backend, rows, columns):
    array = counting(2, rows, columns) + 1
    for k in (-(2**40), -3, -1, 0, 2, 2**40):
        near = int(np.clip(k, -9, 9))
        assert_same(gl.eye(rows, columns, k=k), np.eye(rows, columns, near, "f4"))
        assert_same(gl.tril(gl.asarray(array), k=k), np.tril(array, near))
        assert_same(gl.triu(gl.asarray(array), k=k), np.triu(array, near))


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("sizes", [(), (3,), (2, 3, 4), (2, 0)])
def test_meshgrid(any_backend, sizes, indexing):
    vectors = [counting(size) * size for size in sizes]
    grids = gl.meshgrid(*map(gl.asarray, vectors), indexing=indexing)
    for found, expected in zip(grids, np.meshgrid(*vectors, indexing=indexing), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize(
    "create",
    [
        lambda: gl.arange(2.0**50),
        lambda: gl.arange(2**50, dtype=gl.int64),
        lambda: gl.linspace(0, 1, 2**50),
        lambda: gl.eye(2**25, dtype=gl.float64),
    ],
)
def test_an_impossible_size_is_refused_before_numpy_allocates(any_backend, create):
    with pytest.raises(gl.OutOfMemoryError, match="elements"):
        create()


@pytest.mark.parametrize(
    "view", [lambda x: x[-1], lambda x: x[::-3], lambda x: x.reshape(500, -1).T[1:]]
)
def test_a_view_of_a_long_ramp_has_the_whole_ramps_bits(view, any_backend):
    whole = gl.linspace(-0.1, 0.7, 200_000).numpy()
    np.testing.assert_allclose(whole, np.linspace(-0.1, 0.7, 200_000), rtol=2e-7, atol=1e-16)
    np.testing.assert_array_equal(view(gl.linspace(-0.1, 0.7, 200_000)).numpy(), view(whole))
