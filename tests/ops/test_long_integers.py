"""int64 and uint64 on shaders, against Python's integers."""

import operator
from fractions import Fraction

import numpy as np
import pytest

import glbackend as gl

LONGS = [np.int64, np.uint64]
INTEGERS = [np.int8, np.int16, np.int32, np.uint8, np.uint16, np.uint32, *LONGS]


def wrapped(value, dtype):
    limits = np.iinfo(dtype)
    return (int(value) - limits.min) % (1 << limits.bits) + limits.min


def saturated(value, dtype):
    return min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)


def samples(dtype, count=3000, seed=0):
    """Values around every word's edge, then random ones of every length."""
    rng = np.random.default_rng(seed)
    edges = [(1 << bits) + step for bits in (0, 1, 6, 24, 31, 32, 53, 63) for step in (-1, 0, 1)]
    drawn = [
        int(rng.integers(1 << 64, dtype=np.uint64)) >> int(rng.integers(64)) for _ in range(count)
    ]
    signed = [*edges, *(-x for x in edges), *(x * int(rng.choice([-1, 1])) for x in drawn)]
    return [wrapped(x, dtype) for x in signed]


def pairs(dtype):
    edges, left, right = samples(dtype, 0), samples(dtype), samples(dtype, seed=1)
    # A multiple, and the numbers beside it, are where a quotient's estimate goes wrong.
    near = [
        (wrapped(a // b * b + step, dtype), b)
        for a, b in zip(left, right, strict=True)
        if b
        for step in (-1, 0)
    ]
    return [(a, b) for a in edges for b in edges] + list(zip(left, right, strict=True)) + near


def truncated_remainder(a, b):
    return 0 if b == 0 else (abs(a) % abs(b)) * (-1 if a < 0 else 1)


def power(a, b):
    return pow(a, b, 1 << 64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


BINARY = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda a, b: a // b if b else 0,
    "remainder": lambda a, b: a % b if b else 0,
    "fmod": truncated_remainder,
    "pow": power,
    "minimum": min,
    "maximum": max,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": lambda a, b: a << b if 0 <= b < 64 else 0,
    "bitwise_right_shift": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "equal": operator.eq,
    "less": operator.lt,
    "greater_equal": operator.ge,
    "logical_xor": lambda a, b: bool(a) != bool(b),
}
UNARY = {
    "negative": operator.neg,
    "abs": abs,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "relu": lambda x: max(x, 0),
    "bitwise_invert": operator.invert,
    "popcount": lambda x: (x % (1 << 64)).bit_count(),
    "count_leading_zeros": lambda x: 64 - (x % (1 << 64)).bit_length(),
}


def check_ops(backend, dtype, table, columns):
    tensors = [backend.asarray(np.array(column, dtype)) for column in columns]
    results = {name: getattr(gl, name)(*tensors) for name in table}
    gl.realize(*results.values())
    for name, reference in table.items():
        expected = [wrapped(x, dtype) for x in map(reference, *columns)]
        assert results[name].tolist() == expected, name


@pytest.mark.parametrize("dtype", LONGS)
def test_ops_are_exact(gl_backend, dtype):
    check_ops(gl_backend, dtype, BINARY, list(zip(*pairs(dtype), strict=True)))
    check_ops(gl_backend, dtype, UNARY, [samples(dtype)])


@pytest.mark.parametrize("dtype", LONGS)
def test_division_is_exact_on_sloppy_hardware(sloppy_backend, dtype):
    table = {name: BINARY[name] for name in ("floor_divide", "remainder")}
    check_ops(sloppy_backend, dtype, table, list(zip(*pairs(dtype), strict=True)))


@pytest.mark.parametrize("dtype", LONGS)
def test_casts_wrap_and_conversions_saturate(packed_backend, dtype):
    for other in INTEGERS:
        for source, target in ((dtype, other), (other, dtype)):
            values = samples(source, 200)
            x = packed_backend.asarray(np.array(values, source))
            cast, converted = gl.astype(x, target), gl.convert(x, target)
            gl.realize(cast, converted)
            assert cast.tolist() == [wrapped(value, target) for value in values]
            assert converted.tolist() == [saturated(value, target) for value in values]


def nearest_float32(value):
    dropped = max(abs(value).bit_length() - 24, 0)
    return float(round(Fraction(value, 1 << dropped)) << dropped)


@pytest.mark.parametrize("dtype", LONGS)
def test_a_cast_to_float32_rounds_once(gl_backend, dtype):
    ties = [(1 << 62) + (odd << 38) + step for odd in (1, 3) for step in (-1, 0, 1)]
    values = samples(dtype) + ties
    x = gl_backend.asarray(np.array(values, dtype))
    assert x.astype(gl.float32).tolist() == list(map(nearest_float32, values))


@pytest.mark.parametrize("dtype", LONGS)
def test_floats_truncate_or_round(gl_backend, dtype):
    values = np.array([x / 4 for x in samples(dtype)] + [2.0**62, 0.5, 1.5], np.float32)
    x = gl_backend.asarray(values)
    assert x.astype(dtype).tolist() == [int(value) for value in values]
    beyond = np.array([*values, 2.0**63, 2.0**64, -(2.0**63), -1e30, 1e30, -2.5], np.float32)
    expected = [saturated(round(float(value)), dtype) for value in beyond]
    assert gl.convert(gl_backend.asarray(beyond), dtype).tolist() == expected
