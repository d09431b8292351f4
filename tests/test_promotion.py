"""Which dtype a result has."""

import numpy as np
import pytest

import glbackend as gl


@pytest.fixture(autouse=True)
def on_numpy():
    with gl.Backend("cpu"):
        yield


def operand(kind):
    return gl.asarray([1], dtype=kind) if isinstance(kind, str) else kind


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("int8", "uint8", "int16"),
        ("int32", "uint32", "int64"),
        ("int32", "float16", "float16"),
        ("int64", "float32", "float32"),
        ("bool", "uint8", "uint8"),
        ("float16", "float32", "float32"),
        ("float64", "complex64", "complex128"),
        ("uint8", 1, "uint8"),
        ("bool", 1, "int32"),
        ("uint8", 0.5, "float32"),
        ("float16", 0.5, "float16"),
        ("float64", 1j, "complex128"),
        ("float32", np.sqrt(2), "float32"),
        ("float16", np.float32(2), "float32"),
        ("float32", np.ones(1), "float64"),
    ],
)
def test_promotion(left, right, expected):
    assert (operand(left) * operand(right)).numpy().dtype == expected
    assert (operand(right) * operand(left)).dtype == expected


def test_float_functions_of_integers_are_float32():
    x = gl.asarray([3], dtype=gl.uint8)
    assert (x / 300).numpy() == np.float32(0.01)
    assert gl.exp(x).dtype == gl.float32


def test_python_numbers_take_32_bits_and_arrays_keep_theirs():
    values = [1.5, [1, 2], [True], [], [1, 2.5], np.zeros(1), [np.zeros(1)], np.int64(1)]
    expected = ["float32", "int32", "bool", "float32", "float32", "float64", "float64", "int64"]
    assert [gl.asarray(value).dtype for value in values] == expected


def test_an_integer_out_of_range_is_refused_but_compares():
    x = gl.asarray([0, 255], dtype=gl.uint8)
    for mistake in (lambda: x + 256, lambda: gl.asarray([2**31]), lambda: gl.asarray(2**70)):
        with pytest.raises(OverflowError):
            mistake()
    assert (x < 256).tolist() == [True, True]
    assert gl.greater(-1, x).tolist() == [False, False]


def test_dtypes_that_cannot_meet_are_refused():
    with pytest.raises(TypeError, match="uint64"):
        operand("uint64") + operand("int8")
    with pytest.raises(TypeError, match=r"subtract.*bool"):
        operand("bool") - operand("bool")
    with pytest.raises(TypeError):
        operand("int8") + None
