"""Every kind of kernel, on the dtypes whose elements lie in several textures."""

import numpy as np
import pytest

import glbackend as gl
from tests.support.arrays import assert_errors

WIDE = [np.int64, np.uint64, np.float64, np.complex64, np.complex128]
ORDERED = WIDE[:3]
each_dtype = pytest.mark.parametrize("dtype", WIDE)


def sample(dtype, *shape, seed=0):
    """Values that need both words, or both parts."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iu":
        return rng.integers(-(1 << 44), 1 << 44, shape).astype(dtype)
    values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def precise(x):
    """For a reference: Python's integers, or long doubles."""
    kinds = {"i": object, "u": object, "f": np.longdouble, "c": np.clongdouble}
    return x.astype(kinds[x.dtype.kind])


def assert_matches(tensor, expected, dtype, scale=1):
    found, expected = tensor.numpy(), np.asarray(expected)
    assert (found.dtype, found.shape) == (dtype, expected.shape)
    if found.dtype.kind in "iu":
        assert not np.any((found.astype(object) - expected.astype(object)) % (1 << 64))
    else:
        tolerance = 4 * np.finfo(dtype).eps * scale * np.abs(expected).max()
        assert_errors(np.abs(found - expected), tolerance, found, expected)


@each_dtype
def test_any_bits_survive_views_moves_and_writes(gl_backend, dtype):
    bits = np.random.default_rng(0).integers(256, size=7 * 9 * np.dtype(dtype).itemsize)
    a = bits.astype(np.uint8).view(dtype).reshape(7, 9)
    x, index = gl_backend.asarray(a), np.array([5, -1, 0, 5], np.int64)
    written, expected = gl.asarray(x, copy=True), a.copy()
    written[1:3, ::2], expected[1:3, ::2] = x[4:6, 4:], a[4:6, 4:]
    cases = [
        (x.T, a.T),
        (
            gl.concat([x[::-1, 1:], gl.roll(x, 2, axis=1)], axis=1),
            np.hstack([a[::-1, 1:], np.roll(a, 2, 1)]),
        ),
        (x[gl_backend.asarray(index)], a[index]),
        (written, expected),
    ]
    for tensor, array in cases:
        assert tensor.numpy().tobytes() == array.tobytes()


@each_dtype
def test_a_scalar_keeps_all_its_digits_and_compiles_nothing(new_backend, dtype):
    backend, a = new_backend(), sample(dtype, 5)
    x, compiles = backend.asarray(a), []
    for first, second in sample(dtype, 2, 2, seed=1).tolist():
        assert ((x + first) - second).numpy().tobytes() == ((a + first) - second).tobytes()
        compiles.append(backend.stats().compiles)
    assert compiles[0] == compiles[1]


def test_a_jitted_float_keeps_all_its_digits(gl_backend):
    step = gl.jit(lambda x, y, dt: (x * dt + 0.1, y * dt))
    a, b = sample(np.float64, 5), sample(np.float32, 5)
    for dt in (0.1, 1 / 3):
        x, y = step(gl_backend.asarray(a), gl_backend.asarray(b), dt)
        assert (x.tolist(), y.tolist()) == ((a * dt + 0.1).tolist(), (b * dt).tolist())


@each_dtype
def test_sums(gl_backend, dtype):
    a = sample(dtype, 3, 2001)
    x = gl_backend.asarray(a)
    for axis in (0, 1):
        assert_matches(gl.sum(x, axis=axis, dtype=dtype), precise(a).sum(axis), dtype)
    running = gl.cumulative_sum(x[:, :70], axis=1, dtype=dtype)
    assert_matches(running, precise(a[:, :70]).cumsum(1), dtype)


def test_narrow_elements_are_totalled_in_a_wide_dtype(gl_backend):
    a = np.full((3, 5000), 2**31 - 1, np.int32)
    x = gl_backend.asarray(a)
    assert gl.sum(x, dtype=gl.int64).item() == a.size * (2**31 - 1)
    assert gl.cumulative_sum(x[0], dtype=gl.int64)[-1].item() == 5000 * (2**31 - 1)


@each_dtype
def test_products_of_elements(packed_backend, dtype):
    a = sample(dtype, 5, 21)
    x = packed_backend.asarray(a)
    assert_matches(gl.prod(x, axis=1, dtype=dtype), precise(a).prod(1), dtype, scale=4)


def test_a_float64_product_leaves_the_range_only_at_its_end(packed_backend):
    a = np.array([2.0**1000] * 600 + [3.0] + [2.0**-1000] * 600)
    assert gl.prod(packed_backend.asarray(a)).item() == 3


@pytest.mark.parametrize("dtype", ORDERED)
def test_extremes_and_searches_see_the_low_word(gl_backend, dtype):
    steps = np.random.default_rng(0).integers(-900, 900, (3, 1500))
    a = (steps + (1 << 50) * np.array([[1], [-1], [0]])).astype(dtype)
    x = gl_backend.asarray(a)
    assert gl.max(x, axis=1).tolist() == [max(row) for row in a.tolist()]
    assert gl.argmin(x, axis=1).tolist() == [row.index(min(row)) for row in a.tolist()]
    assert gl.argmax(x, axis=1).tolist() == [row.index(max(row)) for row in a.tolist()]
    table = np.sort(a[:, :100], axis=None)
    found = gl.searchsorted(gl_backend.asarray(table), x[:, 90:110], side="right")
    assert found.tolist() == np.searchsorted(table, a[:, 90:110], "right").tolist()


def test_a_float64_nan_is_the_extreme(packed_backend):
    x = packed_backend.asarray(np.array([1, np.inf, np.nan, -np.inf, np.nan]))
    assert (gl.argmax(x).item(), gl.argmin(x).item()) == (2, 2)
    assert np.isnan(gl.min(x).item())


@pytest.mark.parametrize("launch", ["auto", "fragment", "compute"])
@pytest.mark.parametrize("dtype", [np.int64, np.float64, np.complex64])
def test_matmul(new_backend, dtype, launch):
    backend = new_backend(launch=launch)
    for rows, inner, columns in [(3, 50, 2), (130, 67, 257)]:
        a, b = sample(dtype, rows, inner), sample(dtype, inner, columns, seed=1)
        found = backend.asarray(a) @ backend.asarray(b) + 1
        assert_matches(found[:9], precise(a[:9]) @ precise(b) + 1, dtype)


@pytest.mark.parametrize("groups", [1, 8])
@pytest.mark.parametrize("dtype", [np.int64, np.float64, np.complex128])
def test_convolution(packed_backend, dtype, groups):
    a, w = sample(dtype, 1, 8, 20, 21), sample(dtype, 8, 8 // groups, 3, 3, seed=1)
    padded = precise(np.pad(a[0], [(0, 0), (1, 1), (1, 1)]))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    seen = [windows if groups == 1 else windows[[at]] for at in range(8)]
    expected = [
        (x * precise(f)[:, None, None]).sum((0, 3, 4)) for x, f in zip(seen, w, strict=True)
    ]
    found = gl.nn.conv2d(*map(packed_backend.asarray, (a, w)), padding=1, groups=groups)
    assert_matches(found, [expected], dtype)


def test_float64_pooling(packed_backend):
    a = sample(np.float64, 1, 2, 6, 8)
    x, blocks = packed_backend.asarray(a), a.reshape(1, 2, 3, 2, 4, 2)
    assert gl.nn.max_pool2d(x, 2).tolist() == blocks.max((3, 5)).tolist()
    assert_matches(gl.nn.avg_pool2d(x, 2), precise(blocks).mean((3, 5)), np.float64)


def test_many_wide_inputs_are_cut_to_the_texture_units(packed_backend):
    arrays = [sample(np.complex128, 6, seed=seed) for seed in range(9)]
    total = sum(map(packed_backend.asarray, arrays))
    assert total.numpy().tobytes() == sum(arrays).tobytes()


def test_an_int64_index_is_checked_in_all_its_bits(packed_backend):
    x = packed_backend.asarray(np.arange(40, dtype=np.float32))
    index = packed_backend.asarray(np.array([1] * 30 + [(1 << 32) + 1]))
    for take in (gl.take, gl.jit(gl.take)):
        with pytest.raises(IndexError, match="index 4294967297 is out of range"):
            take(x, index).numpy()


def test_ranges_upload_nothing(new_backend):
    backend = new_backend()
    longs = gl.arange(2**40, 2**45, 2**41 + 1, dtype=gl.int64, device=backend)
    assert longs.tolist() == list(range(2**40, 2**45, 2**41 + 1))
    doubles = gl.linspace(0.1, 0.7, 23, dtype=gl.float64, device=backend)
    assert doubles.tolist() == np.linspace(0.1, 0.7, 23).tolist()
    assert backend.stats().uploads == 0


def test_a_float32_shader_holds_no_wide_code(packed_backend):
    text = gl.explain(gl.exp(packed_backend.asarray([1.0, 2.0]) * 2).sum())
    assert "op_exp" in text
    assert not [word for word in ("double", "dvec", "I64", "U64", "C64") if word in text]
