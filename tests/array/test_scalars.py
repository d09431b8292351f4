"""An element or a full reduction acts as NumPy's scalar does, and a 0-d array as an array."""

import math

import numpy as np
import pytest

import glbackend as gl


def test_in_place_operators_make_a_new_scalar(any_backend):
    x = gl.asarray([1.0, 2.0])
    for start in (0, x.sum() * 0, x[0] - 1, gl.vecdot(x, x) - 5, (x[0] - 1).copy()):
        total, history = start, []
        for _ in range(3):
            total += x.sum()
            history.append(total)
        assert [float(each) for each in history] == [3, 6, 9]
    count = gl.asarray([1, 2])[0]
    count /= 4
    count += x
    assert count.tolist() == [1.25, 2.25]


def test_a_0d_array_is_written_in_place(any_backend):
    makers = [gl.asarray(1.0), gl.ones(()), gl.ones(()).copy(), gl.ones(2)[0, ...]]
    makers.append(gl.asarray(gl.ones(1).sum(), copy=True))
    for array in [*makers, gl.asarray(1).astype(gl.float32), gl.asarray(np.float32(1))]:
        alias = array
        array += 1
        assert array is alias and float(alias) == 2


def test_jit_tells_a_scalar_from_a_0d_array(any_backend):
    @gl.jit
    def bump(value):
        value += 1
        return value

    scalar, array = gl.ones(2)[0], gl.ones(())
    assert [float(bump(scalar)), float(bump(array)), float(scalar), float(array)] == [2, 2, 1, 2]
    first = later = bump(scalar)
    later += 1
    assert float(first) == 2


def test_a_scalar_is_a_number_to_python(any_backend):
    x, n = gl.asarray([2.5, -1.256]), gl.asarray([1, 2]).sum()
    assert (round(x[0]), type(round(x[0]))) == (2, int)
    assert float(round(x[1], 2)) == np.float32(-1.26) and round(n, 1) == 3
    assert (math.floor(x[1]), math.ceil(x[1]), math.trunc(x[1])) == (-2, -1, -1)
    assert [0] * n == n * [0] == [0, 0, 0] and (1,) * n == (1, 1, 1)
    assert {3: "three"}[n] == "three" and len({x[0], x[0], 2.5}) == 1
    assert ([1, 2] * x[0]).tolist() == [2.5, 5]
    for refused in (round, hash):
        with pytest.raises(TypeError):
            refused(x)


def test_large_integers_are_rounded_exactly():
    with gl.Backend("cpu"):
        large = gl.asarray([2**62 + 1], gl.int64)[0]
        assert round(large) == math.floor(large) == math.ceil(large) == 2**62 + 1


@pytest.mark.parametrize("array", [np.int32([1, 2]), np.float32([[1], [2]]), np.array(3, "i4")])
def test_bytes_are_numpys(any_backend, array):
    assert bytes(gl.asarray(array)) == bytes(array)


@pytest.mark.parametrize("values", [[300, -128], [128.0, -128.9], [np.inf, -128.0]])
def test_an_assigned_scalar_has_to_fit(any_backend, values):
    def assign(target, source):
        target[0] = source[0]

    source = gl.asarray(values)
    for function in (assign, gl.jit(assign)):
        target = gl.ones(2, dtype=gl.int8)
        function(target, source[1:])
        assert target.tolist() == [-128, 1]
        with pytest.raises(OverflowError):
            function(target, source[:1])
            target.numpy()
    target = gl.ones(2, dtype=gl.int8)
    with pytest.raises(OverflowError):
        assign(target, source)
    assert target.tolist() == [1, 1]


def test_arithmetic_on_a_total_does_not_wrap(any_backend):
    image = gl.asarray(np.full((200, 200), 60000, np.uint16))
    total = 0
    total += image.sum()
    assert (total.dtype, int(total), int(total // 7 + 1)) == (np.uint64, 2400000000, 342857143)
    assert int(total + image.sum()) == 4_800_000_000
    assert int(gl.count_nonzero(image) ** 3) == 64 * 10**12


def test_a_total_keeps_its_64_bits_through_jit(shared_backends):
    with shared_backends("cpu"):
        x, double = gl.asarray([2**30, 1], gl.int32), gl.jit(lambda total: total * 2)
        assert int(double(x[0])) == int(double(x.sum(dtype=gl.int32) - 1)) == -(2**31)
        assert int(double(x.sum())) == int(gl.jit(gl.sum)(x) * 2) == 2**31 + 2
        assert (x * x.sum()).tolist() == [2**60 + 2**30, 2**30 + 1]


def test_no_write_to_a_view_reaches_a_scalar(shared_backends):
    with shared_backends("cpu"):
        total = gl.asarray([1.0, 2.0]).sum()
        for view in (
            total[None],
            total[...],
            total.reshape(1),
            total.ravel(),
            np.atleast_2d(total),
        ):
            view += 1
            assert (float(view.sum()), float(total)) == (4, 3)
