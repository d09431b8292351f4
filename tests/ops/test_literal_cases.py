"""Inputs that other shader backends have got wrong, with their right answers written out."""

import numpy as np
import pytest
from numpy import inf, nan

import glbackend as gl
from glbackend.qualification.samples import same_bits


def assert_same(tensor, want, dtype):
    got = tensor.numpy()
    assert same_bits(got, np.array(want, dtype)).all(), got


@pytest.mark.parametrize(
    ("function", "inputs", "want"),
    [
        (gl.tanh, [[44, 1000, -1000]], [1, 1, -1]),
        (gl.softplus, [[20, 50, 100]], [20, 50, 100]),
        (gl.sigmoid, [[89]], [1]),
        (gl.log1p, [[1e-15]], [1e-15]),
        (gl.log, [[-1, 0]], [nan, -inf]),
        (gl.pow, [[-4, -1.5, 0, 1], [1.5, 1, 0, nan]], [nan, -1.5, 1, 1]),
        (lambda x, y: gl.ceil(x / y), [[165], [15]], [11]),
        (lambda x, y: x % y, [[91], [7]], [0]),
        (gl.round, [[0.5, 1.5, 2.5, -0.5]], [0, 2, 2, -0.0]),
        (gl.round_half_away, [[0.49999997, 0.5, -2.5]], [0, 1, -3]),
        (lambda x: x * 1e30, [[inf, 1e30, -2]], [inf, inf, -2e30]),
        (lambda x: x + nan, [[inf, 1]], [nan, nan]),
        (lambda x: x * 0.0, [[inf, -1, 1]], [nan, -0.0, 0]),
    ],
)
def test_float32(any_backend, function, inputs, want):
    assert_same(function(*(gl.asarray(x, gl.float32) for x in inputs)), want, np.float32)


def test_the_sine_of_a_huge_angle(any_backend):
    assert gl.sin(gl.asarray([1e10])).tolist() == pytest.approx([-0.48750603], abs=1.2e-7)


@pytest.mark.parametrize(
    ("function", "values", "want"),
    [
        (lambda x: x % 768, [-1], [767]),
        (lambda x: x // 2, [-7], [-4]),
        (lambda x: x + 2, [16777217], [16777219]),
        (gl.popcount, [-1, 0], [32, 0]),
        (gl.count_leading_zeros, [-1, 0, 1, 2**25 - 1], [0, 32, 31, 7]),
    ],
)
def test_int32(any_backend, function, values, want):
    assert_same(function(gl.asarray(values, gl.int32)), want, np.int32)


@pytest.mark.parametrize(
    ("dtype", "want"),
    [
        ("int32", [2, -2, 300, -(2**31), -(2**31), -(2**31), -(2**31)]),
        ("uint32", [2, 2**32 - 2, 300, 3 * 10**9, 1410065408, 0, 0]),
        ("uint8", [2, 254, 44, 0, 0, 0, 0]),
        ("bool", [True] * 7),
    ],
)
def test_astype_truncates_and_overflows_as_x86_does(any_backend, dtype, want):
    assert_same(gl.astype(gl.asarray([2.9, -2.9, 300, 3e9, 1e10, inf, nan]), dtype), want, dtype)


def test_a_selection_keeps_every_bit(any_backend):
    values = np.array([1, 0x80000001, 0x007FFFFF, 0x80000000], np.uint32).view(np.float32)
    x = gl.asarray(values)
    for result in [
        gl.where(x == x, x, 1),
        gl.minimum(x, 1),
        gl.fmax(x, nan),
        gl.clip(x, -1, 1),
        gl.clip(x),
    ]:
        assert_same(result, values, np.float32)


def test_clip_takes_any_bounds(any_backend):
    x = gl.asarray([0, 7, 255], gl.uint8)
    assert_same(gl.clip(x, min=5), [5, 7, 255], np.uint8)
    assert_same(gl.clip(x, max=5), [0, 5, 5], np.uint8)
    assert_same(gl.clip(x, -1, 300), [0, 7, 255], np.uint8)
    assert_same(gl.clip(x, gl.asarray([[8]], gl.uint8), 9), [[8, 8, 9]], np.uint8)


def test_astype_copies_and_moves(any_backend):
    x, other = gl.asarray([1.5]), gl.Backend("cpu")
    assert gl.astype(x, gl.float32, copy=False) is x
    copied, moved = gl.astype(x, gl.float32), gl.astype(x, gl.int8, device=other)
    x += 1
    assert (copied.tolist(), moved.tolist(), moved.device) == ([1.5], [1], other)


def test_complex_parts(shared_backends):
    z = shared_backends("cpu").asarray([3 - 4j, 0j])
    assert_same(gl.real(z), [3, 0], np.float32)
    assert_same(gl.imag(z), [-4, 0], np.float32)
    assert gl.conj(z).tolist() == [3 + 4j, 0]
    assert gl.astype(z, gl.bool).tolist() == [True, False]
    with pytest.raises(TypeError, match="imaginary"):
        gl.astype(z, gl.float32)
