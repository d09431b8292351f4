"""The NumPy twins over arrays of several blocks, where they reuse and skip temporaries."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.cpu.blocks import BLOCK_ELEMENTS
from tests.cpu.support import whole_numbers, with_peak_bytes

SHAPES = [(7, 5), (BLOCK_ELEMENTS // 2 + 1, 5), (131, 1031), (3, BLOCK_ELEMENTS + 1)]


pytestmark = pytest.mark.usefixtures("on_numpy")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "chain",
    [
        lambda xp, x: (x + 1) * (x - 1) * 2 + x,
        lambda xp, x: (x[:, :1] + 1) * x + (x[:1] * 2 - x),
        lambda xp, x: (y := x + 1) * y + (y - 3) * y,
        lambda xp, x: xp.where((y := x * 2) > 0, y + 1, y) * y,
        lambda xp, x: ((x > 0) & (x < 3)) | (x * x == 16),
    ],
)
def test_a_value_is_overwritten_only_after_its_last_read(chain, shape):
    array = whole_numbers(shape)
    x = gl.asarray(array)
    np.testing.assert_array_equal(chain(gl, x).numpy(), chain(np, array.astype(np.float64)))
    np.testing.assert_array_equal(x.numpy(), array)


def test_a_kernel_may_return_its_argument(register):
    same = register("same", "y = x0;", cpu=lambda x0: x0)
    y = gl.asarray([1.0, 2.0]) + 1
    kept = same(y)
    assert (y * 10 + kept).tolist() == [22, 33]


@pytest.mark.parametrize("shape", [*SHAPES, (40, 60, 50)])
@pytest.mark.parametrize("axis", [0, -1, (0, 1), (1,)])
@pytest.mark.parametrize("name", ["sum", "max"])
def test_a_reduction_of_a_chain(name, axis, shape):
    array = whole_numbers(shape)
    x = gl.asarray(array)
    result = getattr(gl, name)(x * x[..., :1] + 1, axis=axis)
    expected = getattr(np, name)(array.astype(np.float64) * array[..., :1] + 1, axis=axis)
    np.testing.assert_array_equal(result.numpy(), expected)


def test_row_sums_do_not_store_their_chain():
    x = gl.asarray(np.ones((2048, 1024), np.float32))
    sums, peak = with_peak_bytes(gl.sum(x * x + 1, axis=1))
    assert np.all(sums == 2048)
    assert peak < x.nbytes / 4


def test_numpys_settings_are_left_alone():
    before = np.getbufsize(), np.geterr()
    x = gl.asarray(whole_numbers((131, 1031)))
    gl.realize(x / x[:, :1], gl.sum(x / x[:1], axis=1))
    assert (np.getbufsize(), np.geterr()) == before


@pytest.mark.parametrize("shape", [(8195, 1030), (3 << 20, 3), (2, 140_001, 30)])
def test_long_columns_are_summed_as_a_tree_in_little_memory(shape):
    x = gl.asarray(np.full(shape, 0.1, np.float32))
    sums, peak = with_peak_bytes(gl.sum(x, axis=-2))
    np.testing.assert_allclose(sums, shape[-2] * float(np.float32(0.1)), rtol=1e-6)
    assert peak < x.nbytes / 50


@pytest.mark.parametrize("finite", [True, False])
def test_every_half_widens_exactly(finite):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)] if finite else halves
    widened = gl.astype(gl.asarray(halves), gl.float32).numpy()
    np.testing.assert_array_equal(widened.view(np.int32), halves.astype(np.float32).view(np.int32))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "int64", "complex128"])
def test_where_picks_the_same_bits_from_long_arrays(dtype):
    array = -whole_numbers((3, 5000))
    if np.dtype(dtype).kind in "fc":
        array[:, :2] = np.nan, -np.inf
    a, mask = array.astype(np.int8 if dtype == "uint8" else dtype).astype(dtype), array[::-1] > 0
    x, condition = gl.asarray(a), gl.asarray(mask)
    for pick in (lambda x: (x, x[:, :1]), lambda x: (x[0], x), lambda x: (x[1, 2], x)):
        expected = np.where(mask, *pick(a))
        assert gl.where(condition, *pick(x)).numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_relu_of_a_long_array_has_no_negative_zero(dtype):
    x = np.tile(np.array([-0.0, 0.0, -np.inf, np.inf, np.nan, -2, 3], dtype), 1000)
    result = gl.relu(gl.asarray(x)).numpy()
    np.testing.assert_array_equal(result, np.tile([0, 0, 0, np.inf, np.nan, 0, 3], 1000))
    assert not np.signbit(result).any()
