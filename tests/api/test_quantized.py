"""The quantized and fixed-point functions: their tables of ties, and their refusals."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
from glbackend.qualification.references.quantized import REFERENCES

TIES = ["zero", "away", "minus_inf", "plus_inf", "even", "odd"]


@pytest.mark.parametrize(
    ("function", "x", "amount", "want"),
    [
        (gl.q_shr, 3, 2, [1, 1, 1, 1, 1, 1]),
        (gl.q_shr, 6, 2, [1, 2, 1, 2, 2, 1]),
        (gl.q_shr, -1000, 4, [-62, -63, -63, -62, -62, -63]),
        (gl.q_shr, -(2**31), 32, [0, -1, -1, 0, 0, -1]),
        (gl.q_scale, 25, 0.1, [3, 3, 3, 3, 3, 3]),
        (gl.q_scale, -5, 0.5, [-2, -3, -3, -2, -2, -3]),
    ],
)
def test_each_tie_rule(any_backend, function, x, amount, want):
    assert [function(gl.asarray([x]), amount, ties).item() for ties in TIES] == want


@pytest.mark.parametrize("shift", [24, 28, 31, 33, 36, 40])
def test_q_scale_one_bit_from_a_tie(any_backend, shift):
    """Products of up to 55 bits whose very last bit decides the rounding."""
    solutions = (
        (multiplier, (2 ** (shift - 1) + step) * pow(multiplier, -1, 2**shift) % 2**shift)
        for multiplier in range(2**24 - 1, 2**23, -2)
        for step in (-1, 1)
    )
    fitting = ((multiplier, x) for multiplier, x in solutions if x < 2**31)
    for multiplier, x in [next(fitting) for _ in range(6)]:
        values, scale = np.array([x, -x], np.int32), multiplier / 2**shift
        for ties in ("zero", "away"):
            want = REFERENCES["q_scale"](values, scale, ties)
            assert_array_equal(gl.q_scale(gl.asarray(values), scale, ties).numpy(), want)


def test_a_tie_rule_is_a_uniform(new_backend):
    backend = new_backend()
    for shift, ties in enumerate(TIES):
        gl.realize(gl.q_shr(backend.asarray([5]), shift, ties))
    assert backend.stats().compiles == 1


def test_rmulh_saturates(any_backend):
    x = gl.asarray([-(2**31), 2**30, -3])
    assert gl.rmulh(x, gl.asarray([-(2**31), 2**30, 2**30])).tolist() == [2**31 - 1, 2**29, -1]


@pytest.mark.parametrize("scale", [0.1, 1 / 255, 3.0, 0.0123])
def test_quantize_at_and_beside_every_tie(any_backend, scale):
    ties = (np.arange(-140, 140, dtype=np.float32) + 0.5) * np.float32(scale)
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, ties * 2)])
    want = np.clip(np.rint(x / np.float32(scale)) - 3, -128, 127)
    assert_array_equal(gl.quantize(gl.asarray(x), scale, -3, gl.int8).numpy(), want)


def test_convert(any_backend):
    x = gl.asarray([0.5, 1.5, -2.5, 1e10, -np.inf, np.nan])
    assert gl.convert(x, gl.int8).tolist() == [0, 2, -2, 127, -128, 0]
    assert gl.convert(x, gl.uint32).tolist() == [0, 2, 0, 2**32 - 1, 0, 0]
    assert gl.convert(x, gl.float16).tolist()[:4] == [0.5, 1.5, -2.5, np.inf]
    assert gl.convert(gl.asarray([-5, 300]), gl.uint8).tolist() == [0, 255]
    assert gl.convert(gl.asarray([True]), gl.uint8).tolist() == [1]


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16"])
def test_lut(any_backend, dtype):
    rng = np.random.default_rng(0)
    x = rng.permutation(np.arange(259).astype(np.uint8)).reshape(7, 37)
    table = rng.permutation(256).astype(dtype)
    assert_array_equal(gl.lut(gl.asarray(x), table).numpy(), table[x], strict=True)


def test_lut_takes_any_table_and_any_shape(any_backend):
    x, squares = gl.asarray([0, 255], gl.uint8), [level**2 for level in range(256)]
    assert any_backend.run("lut", x, table=squares).tolist() == [0, 65025]
    assert gl.lut(x, gl.asarray(squares) + 1).tolist() == [1, 65026]
    assert gl.lut(x, gl.broadcast_to(gl.asarray(7), (256,))).tolist() == [7, 7]
    assert gl.lut(gl.asarray(3, gl.uint8), squares).tolist() == 9
    assert gl.lut(gl.asarray([], gl.uint8), squares).tolist() == []


def test_lut_fuses(gl_backend):
    x, table = gl.asarray([1, 255], gl.uint8), gl.asarray(np.arange(256, dtype=np.float32))
    before = gl_backend.stats().launches
    assert (gl.lut(x + 1, table) / 2).tolist() == [1, 0]
    assert gl_backend.stats().launches == before + 1


@pytest.mark.parametrize(
    ("function", "dtype", "arguments", "error", "message"),
    [
        (gl.q_shr, "int32", [-1], ValueError, "negative"),
        (gl.q_shr, "int32", [1.5], TypeError, "integer"),
        (gl.q_shr, "int32", [1, "up"], ValueError, "'minus_inf'"),
        (gl.q_shr, "float32", [1], TypeError, "int32"),
        *((gl.q_scale, "int32", [bad], ValueError, "positive") for bad in (0, -1, np.nan, 1e39)),
        (gl.q_scale, "int32", ["2"], TypeError, "real number"),
        (gl.quantize, "float32", [0, 0, gl.int8], ValueError, "positive"),
        (gl.quantize, "float32", [1, 128, gl.int8], ValueError, "fit in int8"),
        (gl.quantize, "float32", [1, 0.5, gl.int8], TypeError, "integer"),
        (gl.quantize, "float32", [1, 0, gl.int32], TypeError, "int8, uint8"),
        (gl.dequantize, "uint8", [1, -1], ValueError, "fit in uint8"),
        (gl.dequantize, "float32", [1, 0], TypeError, "not float32"),
        (gl.lut, "int32", [range(256)], TypeError, "uint8"),
        (gl.lut, "uint8", [[1, 2]], ValueError, "256"),
        (gl.rmulh, "uint16", [1], TypeError, "not uint16"),
    ],
)
def test_bad_arguments_are_refused(shared_backends, function, dtype, arguments, error, message):
    with pytest.raises(error, match=message):
        function(shared_backends("cpu").asarray([1], dtype), *arguments)


def test_a_lone_number_wraps_as_a_vector_does(any_backend):
    x = gl.asarray([5, 611_446], dtype=gl.int32)
    expected = [(value * 2**20 + 2**31) % 2**32 - 2**31 for value in (5, 611_446)]
    assert gl.q_scale(x, 2.0**20).tolist() == expected
    assert gl.q_scale(x[1], 2.0**20).item() == expected[1]
    assert gl.q_scale(gl.asarray(611_446, dtype=gl.int32), 2.0**20).item() == expected[1]
