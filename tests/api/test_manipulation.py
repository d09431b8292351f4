"""The manipulation functions, and padding."""

import numpy as np
import pytest

import glbackend as gl
from tests.support.arrays import assert_same, counting

CALLS = {
    "expand_dims": [{"axis": -1}, {"axis": (3, 0, -1)}, {"axis": ()}],
    "squeeze": [{"axis": 1}, {"axis": (-2,)}, {}],
    "flip": [{}, {"axis": -1}, {"axis": (0, 1)}],
    "matrix_transpose": [{}],
    "roll": [
        {"shift": 4},
        {"shift": -7, "axis": 2},
        {"shift": 1, "axis": (0, -1)},
        {"shift": (2, 1, 1), "axis": (0, 2, 2)},
        {"shift": (), "axis": ()},
    ],
}


@pytest.mark.parametrize("shape", [(3, 1, 5), (0, 1, 2)])
@pytest.mark.parametrize("name", CALLS)
def test_functions_follow_numpy(any_backend, name, shape):
    array = counting(*shape)
    for arguments in CALLS[name]:
        found = getattr(gl, name)(gl.asarray(array), **arguments)
        assert_same(found, getattr(np, name)(array, **arguments))


def test_a_0d_tensor(any_backend):
    x, array = gl.asarray(7), np.int64(7)
    assert_same(gl.flip(x), array)
    assert_same(gl.roll(x, 3), array)
    assert_same(gl.tile(x, ()), array)
    assert_same(gl.repeat(x, 2), np.repeat(array, 2))
    assert_same(gl.stack([x, x + 1]), np.int64([7, 8]))


def test_moveaxis_tile_and_unstack(any_backend):
    array = counting(2, 3, 4)
    x = gl.asarray(array)
    assert_same(gl.moveaxis(x, (0, -1), (-1, 1)), np.moveaxis(array, (0, -1), (-1, 1)))
    for repetitions in ((3,), (2, 1, 2, 1), (0, 2)):
        assert_same(gl.tile(x[:, ::-1], repetitions), np.tile(array[:, ::-1], repetitions))
    for found, expected in zip(gl.unstack(x, axis=-2), np.unstack(array, axis=-2), strict=True):
        assert_same(found, expected)


def test_broadcasting(any_backend):
    column, row = gl.broadcast_arrays(gl.asarray([[1], [2]]), gl.asarray([True, False]))
    assert (column.tolist(), row.tolist()) == ([[1, 1], [2, 2]], [[True, False]] * 2)
    assert gl.broadcast_shapes((3, 1), (), (2, 1, 0)) == (2, 3, 0)
    assert gl.broadcast_shapes() == gl.broadcast_arrays() == ()


def test_repeat(any_backend):
    array, counts = counting(2, 3), [2, 0, 3]
    x = gl.asarray(array)
    for repeats, axis in ((3, None), (0, 0), ([2], 0), (counts, -1)):
        assert_same(gl.repeat(x, repeats, axis=axis), np.repeat(array, repeats, axis))
    assert_same(gl.repeat(x, gl.asarray(counts, gl.uint64), axis=1), array.repeat(counts, 1))
    with pytest.raises(ValueError, match="negative"):
        gl.repeat(x, gl.asarray([2, -1, 3]), axis=1)


@pytest.mark.parametrize("axis", [0, 1, -1, None])
@pytest.mark.parametrize("lengths", [(1,), (4, 8), (1, 0, 2), (3, 1, 1, 2, 5), (0, 0)])
def test_concat(any_backend, lengths, axis):
    arrays = [
        np.moveaxis(counting(length, 2, 3) + 100 * at, 0, axis or 0)
        for at, length in enumerate(lengths)
    ]
    found = gl.concat([gl.asarray(array) for array in arrays], axis=axis)
    assert_same(found, np.concatenate(arrays, axis))


@pytest.mark.parametrize("count", [65, 700])
def test_joining_many(any_backend, count):
    arrays = [counting(2, 3) + 10 * at for at in range(count)]
    tensors = [gl.asarray(array) for array in arrays]
    assert_same(gl.concat(tensors, axis=1), np.concatenate(arrays, 1))
    assert_same(gl.stack(tensors, axis=-1), np.stack(arrays, -1))


def test_joining_unlike_and_heavy_parts(any_backend):
    def parts(xp):
        x = xp.asarray(counting(3, 3))
        heavy = [sum(xp.asarray(counting(3, 3) + k) for k in range(14)) for _ in range(2)]
        return [*heavy, x.T, x + 1, xp.ones_like(x), xp.astype(x, xp.int8), x]

    for count in (4, 7):
        assert_same(gl.concat(parts(gl)[:count]), np.concatenate(parts(np)[:count]))


def test_joining_promotes(any_backend):
    small, unsigned = gl.asarray([-1], gl.int8), gl.asarray([255], gl.uint8)
    assert_same(gl.concat([small, unsigned]), np.int16([-1, 255]))
    assert_same(gl.concat([small, gl.zeros(0), [2]]), np.float32([-1, 2]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: gl.concat([]), "no tensors"),
        (lambda x: gl.stack([]), "no tensors"),
        (lambda x: gl.concat([x, x.T]), "cannot be joined"),
        (lambda x: gl.concat([x, x[:, 0]], axis=1), "cannot be joined"),
        (lambda x: gl.concat([x, x], axis=2), "out of range"),
        (lambda x: gl.concat([x, gl.Backend("cpu").asarray(x)]), "different backends"),
        (lambda x: gl.stack([x, x[:1]]), "different shapes"),
        (lambda x: gl.squeeze(x, 0), "not 1"),
        (lambda x: gl.expand_dims(x, 3), "out of range"),
        (lambda x: gl.moveaxis(x, (0, 1), 0), "as many"),
        (lambda x: gl.roll(x, (1, 2, 3), axis=(0, 1)), "pair up"),
        (lambda x: gl.tile(x, (-1, -1)), "negative"),
        (lambda x: gl.repeat(x, -1), "negative"),
        (lambda x: gl.repeat(x, [1, -1], axis=0), "negative"),
        (lambda x: gl.repeat(x, [1, 2], axis=1), "do not fit"),
        (lambda x: gl.take_along_axis(x, x[0]), "as many axes"),
        (lambda x: x[0].mT, "two axes"),
        (lambda x: gl.nn.pad(x, (1,)), "pairs"),
        (lambda x: gl.nn.pad(x, (1, 1), "edge"), "mode must be"),
        (lambda x: gl.nn.pad(x, (3, 0), "reflect"), "too short"),
        (lambda x: gl.nn.pad(x, (0, 4), "circular"), "too short"),
        (lambda x: gl.nn.pad(x, (1, 1), "reflect", 2), "takes a value"),
        (lambda x: gl.nn.pad(x, (-2, -2)), "crops more"),
    ],
)
def test_bad_arguments_name_their_fault(call, message):
    with pytest.raises(ValueError, match=message):
        call(gl.Backend("cpu").asarray(counting(2, 3)))


@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("constant",) * 2, ("reflect",) * 2, ("replicate", "edge"), ("circular", "wrap")],
)
def test_pad(any_backend, mode, numpy_mode):
    array = counting(2, 3, 4, 5)
    x = gl.asarray(array)
    expected = np.pad(array, [(0, 0), (0, 0), (0, 3), (4, 1)], numpy_mode)
    assert_same(gl.nn.pad(x, (4, 1, 0, 3), mode), expected)
    gl.nn.pad(x, (0, 0), mode)[...] = 0
    assert_same(x, array)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"value": -np.inf}, [2, 3, -np.inf, -np.inf, -np.inf]),
        ({"mode": "reflect"}, [2, 3, 2, 1, 0]),
        ({"mode": "replicate"}, [2, 3, 3, 3, 3]),
    ],
)
def test_a_negative_pad_crops(any_backend, arguments, expected):
    x = gl.asarray([0.0, 1.0, 2.0, 3.0])
    assert gl.nn.pad(x, (-2, 3), **arguments).tolist() == expected
    assert gl.nn.pad(x, (2, -1), "circular").tolist() == [1, 2, 0, 1, 2]
