"""Reading by slices, integer arrays and masks."""

import numpy as np
import pytest
from numpy import s_

import glbackend as gl
from glbackend.core.dtypes import ALL
from tests.support.arrays import assert_same, counting, random_bits

ROWS = np.array([[2, -1], [0, 2]])
PLANE = counting(3, 4) % 3 == 1

BASIC = [
    s_[()],
    s_[1],
    s_[-1, 2, -5],
    s_[np.int64(1), ..., np.uint8(3)],
    s_[::-1, 1::2, 4:0:-3],
    s_[None, ..., None, -2:],
    s_[1:1],
    s_[:, 7:, ::-1],
    s_[-100 : 10**30 : 10**30],
]
ADVANCED = [
    s_[[2, 0, -1, 2]],
    s_[:, ROWS],
    s_[..., np.array([4, 0], np.uint64)],
    s_[ROWS, [1, 3]],
    s_[ROWS, ::-2, [1, 3]],
    s_[::-1, ROWS, 1],
    s_[1, :, [0, 4]],
    s_[:, [0, 1], None, [1, 2]],
    s_[:, [0, 1], ..., [1, 2]],
    s_[None, [[0], [2]], [3, 1, 0], [-5]],
    s_[np.array(1)],
    s_[(0, 1),],
    s_[[]],
    s_[:0, [1, 2]],
    s_[PLANE],
    s_[PLANE, [4, 3, 2, 1]],
    s_[:, [True, False, False, True], 1:],
    s_[0, :, [True, False, True, False, True]],
    s_[counting(3, 4, 5) > 100],
    s_[np.empty((3, 0), bool)],
    s_[True],
    s_[:, False],
    s_[[0, 2], :, np.True_],
]


@pytest.mark.parametrize("key", BASIC + ADVANCED, ids=lambda key: " ".join(str(key).split())[:40])
def test_reading_and_writing_follow_numpy(any_backend, key):
    array = counting(3, 4, 5)
    x = gl.asarray(array)
    assert_same(x[key], array[key])
    shape = array[key].shape
    for value in (-7, 100 + counting(*shape), 200 + counting(*shape[-1:])):
        x[key] = array[key] = value
        assert_same(x, array)


def test_slicing_runs_nothing_and_fuses(gl_backend):
    x = gl.asarray(counting(9, 8))
    before = gl_backend.stats().launches
    y = x[1:, ::-1][::2] - x[:4]
    assert gl_backend.stats().launches == before
    assert_same(y, counting(9, 8)[1::2, ::-1] - counting(4, 8))
    assert gl_backend.stats().launches == before + 1


@pytest.mark.parametrize("dtype", sorted(ALL, key=str), ids=str)
def test_moving_keeps_every_bit(any_backend, dtype):
    array = random_bits(dtype, 37, 31)
    x, order = gl.asarray(array), np.arange(36, 0, -2)
    assert_same(x[order], array[order])
    assert_same(gl.concat([x, x], axis=1), np.concatenate([array, array], 1))
    x[1:] = x[:-1]
    array[1:] = array[:-1].copy()
    x[order] = x[:18]
    array[order] = array[:18].copy()
    assert_same(x, array)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_any_integer_tensor_indexes_on_shaders(gl_backend, dtype):
    array, index = counting(300, 4), np.array([5, 127, 0, -1 if dtype[0] == "i" else 255], dtype)
    x, held, before = gl.asarray(array), gl.asarray(index), gl_backend.stats().cpu_kernels
    assert_same(x[held], array[index])
    assert_same(x[held, gl.arange(4)], array[index, np.arange(4)])
    assert gl_backend.stats().cpu_kernels == before


def test_a_computed_index_and_a_long_chain_under_it(any_backend):
    array = counting(11, 3)
    terms = [gl.asarray(array * factor) for factor in range(14)]
    index = sum(gl.asarray([1, 0, -1]) for _ in range(9))
    assert_same(sum(terms)[index], (array * 91)[[9, 0, -9]])
    assert_same(terms[1][gl.asarray(3) + 1, : gl.asarray(2)], array[4, :2])


@pytest.mark.parametrize("bad", [3, -4, 2**31, 2**32 + 1, -(2**63), 2**64 - 1])
def test_an_index_out_of_range_is_refused(any_backend, bad):
    x = gl.asarray(counting(2, 3))
    narrow = np.int32 if abs(bad) < 9 else np.min_scalar_type(bad)
    array = np.array([0, bad], narrow)
    for index in (bad, array, gl.asarray(array)):
        message = f"index {bad} is out of range for axis 1, of size 3"
        with pytest.raises(IndexError, match=message):
            x[:, index]
        with pytest.raises(IndexError, match=message):
            x[[0, 1], index] = 9
        with pytest.raises(IndexError, match=message):
            gl.take(x, index, axis=1)
    with pytest.raises(IndexError, match=message):
        gl.take_along_axis(x, gl.asarray(array[None]))
    assert_same(x, counting(2, 3))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (s_[0, 0, 0], "too many indices"),
        (s_[..., ...], "one ellipsis"),
        (1.0, "not a float"),
        ("name", "not a str"),
        ([0.5], "not float64 values"),
        ([True, False, True], r"mask of shape \(3,\)"),
        (s_[[0, 1], [0, 1, 2]], "do not broadcast"),
        ((None,) * 63, "at most 64 axes"),
    ],
)
def test_a_bad_subscript_names_its_fault(key, message):
    with pytest.raises(IndexError, match=message):
        gl.Backend("cpu").asarray(counting(2, 3))[key]


def test_an_empty_axis_has_no_index(any_backend):
    for key in (0, [0]):
        with pytest.raises(IndexError):
            gl.zeros((0, 3))[key]
    assert gl.zeros((0, 3))[[]].shape == (0, 3)


def test_an_index_on_another_backend_is_refused(any_backend):
    x, other = gl.arange(3), gl.Backend("cpu")
    for index in (other.asarray([0]), other.asarray([True, False, True])):
        with pytest.raises(ValueError, match="different backends"):
            x[index]
        with pytest.raises(ValueError, match="different backends"):
            x[index] = 1


def test_take(any_backend):
    array = counting(3, 4, 8)
    x = gl.asarray(array)
    for axis in (0, -2, 2, None):
        assert_same(gl.take(x, gl.asarray(ROWS), axis=axis), array.take(ROWS, axis))
    assert_same(gl.take(x.T, [1], axis=1), array.T.take([1], 1))
    with pytest.raises(TypeError, match="not bools"):
        gl.take(x, [True], axis=0)


@pytest.mark.parametrize(
    ("shape", "index_shape", "axis"),
    [((7,), (9,), 0), ((3, 4, 5), (3, 2, 5), 1), ((3, 1, 5), (1, 2, 6), -1), ((3, 4), (0, 4), 0)],
)
def test_take_along_axis(any_backend, shape, index_shape, axis):
    array = counting(*shape)
    index = np.random.default_rng(0).integers(-shape[axis], shape[axis], index_shape, np.int32)
    found = gl.take_along_axis(gl.asarray(array), gl.asarray(index), axis=axis)
    assert_same(found, np.take_along_axis(array, index, axis))


def test_iteration(any_backend):
    x = gl.asarray(counting(3, 2))
    assert [[int(element) for element in row] for row in x] == [[0, 1], [2, 3], [4, 5]]
    assert [row.tolist() for row in reversed(x)] == [[4, 5], [2, 3], [0, 1]]
    assert 5 in x
    assert 6 not in x
    with pytest.raises(TypeError, match="0-d"):
        iter(x[0, 0])


@pytest.mark.parametrize("packed", [True, False])
def test_a_tall_matrix_in_a_small_texture(new_backend, packed):
    array = counting(71194, 32)
    x = new_backend(max_texture_size=2048, packed=packed).asarray(array)
    assert_same(x, array)
    assert_same(x.T, array.T)
    assert_same(x[[71193, 0, 35000]], array[[71193, 0, 35000]])
    x[70000::7, ::-3] = array[70000::7, ::-3] = -1
    assert_same(gl.roll(x, 5, axis=0), np.roll(array, 5, 0))


def test_rank_eight(any_backend):
    array = counting(3, 2, 3, 2, 3, 2, 3, 5)
    x, key = gl.asarray(array), s_[::2, ::-1, ::2, 1:, ::-2, :, ::2, 1::2]
    assert_same(x[key].T, array[key].T)
    assert_same(x[..., [2, 0], :, [1, 1], :], array[..., [2, 0], :, [1, 1], :])
    x[key] *= -1
    array[key] *= -1
    assert_same(x, array)


def test_a_new_size_compiles_nothing(gl_backend):
    def work(rows):
        x = gl.asarray(counting(rows, 8))
        y = gl.concat([x[list(range(rows - 2))], x])
        y[1:3] = x[:2]
        y.numpy()

    work(5)
    before = gl_backend.stats().compiles
    work(23)
    assert gl_backend.stats().compiles == before
