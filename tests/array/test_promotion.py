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
        ("int8", "float16", "float16"),
        ("int32", "float16", "float32"),
        ("uint64", "int8", "float64"),
        ("uint8", np.int64(1), "int64"),
        ("float16", np.sqrt(2), "float32"),
        ("int64", "float32", "float64"),
        ("bool", "uint8", "uint8"),
        ("float16", "float32", "float32"),
        ("float64", "complex64", "complex128"),
        ("uint8", 1, "uint8"),
        ("bool", 1, "int64"),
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


def test_python_floats_take_32_bits_and_arrays_keep_theirs():
    values = [1.5, [1, 2], [True], [], [1, 2.5], np.zeros(1), [np.zeros(1)], np.int64(1)]
    expected = ["float32", "int64", "bool", "float32", "float32", "float64", "float64", "int64"]
    assert [gl.asarray(value).dtype for value in values] == expected


def test_an_integer_out_of_range_is_refused_but_compares():
    x = gl.asarray([0, 255], dtype=gl.uint8)
    for mistake in (
        lambda: x + 256,
        lambda: gl.asarray([2**31], gl.int32),
        lambda: gl.asarray(2**70),
    ):
        with pytest.raises(OverflowError):
            mistake()
    assert (x < 256).tolist() == [True, True]
    assert gl.greater(-1, x).tolist() == [False, False]


def test_dtypes_that_cannot_meet_are_refused():
    with pytest.raises(TypeError, match=r"subtract.*bool"):
        operand("bool") - operand("bool")
    with pytest.raises(TypeError):
        operand("int8") + None


def test_only_an_integer_tensor_compares_with_a_number_beyond_its_range():
    with pytest.raises(OverflowError):
        gl.less(1, 2**70)
    with pytest.raises(OverflowError):
        gl.less(gl.asarray([np.nan, np.inf]), 10**400)


def test_huge_python_integers_are_floats_only_beside_a_float():
    assert gl.asarray([2**70, 1.5]).tolist() == [2.0**70, 1.5]
    assert gl.asarray([[2**70], [1j]]).dtype == gl.complex64
    with pytest.raises(OverflowError, match="dtype="):
        gl.asarray([-1, 2**63])


def test_a_complex_scalar_keeps_the_sign_of_its_zero():
    roots = [gl.sqrt(complex(-4, zero)).item() for zero in (0.0, -0.0)]
    assert roots == [2j, -2j]


def test_numpy_scalars_out_of_range_act_as_python_numbers():
    x = gl.asarray([1, 200], dtype=gl.uint8)
    assert gl.clip(x, np.int64(-5), np.int64(300)).tolist() == [1, 200]
    y = gl.asarray([1, 2], dtype=gl.int16)
    for value in (np.int64(2**40), np.int32(70000), np.float32(np.inf)):
        with pytest.raises(OverflowError):
            y[0] = value
    with pytest.raises(ValueError, match="NaN"):
        y[0] = np.float64("nan")
    y[1] = np.float32(-7.5)
    assert y.tolist() == [1, -7]


def test_64_bit_data_stays_64_bits_wide():
    t = gl.asarray(1_700_000_000 + np.array([1, 3, 8]))
    assert (t - t.mean()).tolist() == [-3, -1, 4]
    assert (t.astype(float) - t[0]).tolist() == [0, 2, 7]
    assert (gl.asarray(t.numpy() + 0.5, dtype=int) - t).tolist() == [0, 0, 0]
    assert (gl.linspace(t[0], t[2], 8) - t[0]).tolist() == list(range(8))
    assert gl.zeros_like(t, dtype=float).dtype == gl.float64
    assert t.astype(gl.float32).dtype == gl.float32
    assert (operand("uint32") / operand("int32")).dtype == gl.float32


def test_a_list_keeps_the_precision_of_the_result():
    doubles = gl.asarray([0.1, 0.2], gl.float64)
    assert (doubles == [0.1, 0.2]).tolist() == [True, True]
    assert (doubles @ (0.1, 0.0)).item() == 0.1 * 0.1
    assert (operand("uint64") + [2**63]).tolist() == [2**63 + 1]  # noqa: RUF005


def test_a_64_bit_scalar_is_not_squeezed_into_a_narrow_dtype():
    x = gl.asarray([200], gl.uint8)
    assert (x * np.int64(2)).tolist() == [400] and np.dot(x, 3).tolist() == [600]
    assert gl.result_type(x, np.int64(2)) == gl.int64
    assert np.diff(x, prepend=255).tolist() == [-55]
    with pytest.raises(TypeError, match="uint8"):
        x += np.int64(5)
    assert (gl.asarray([2**30], gl.int32) * np.int64(2)).tolist() == [2**31]
    assert gl.asarray([2**31], gl.uint32).astype(int).tolist() == [2**31]


def test_integers_are_not_squeezed_into_float16():
    halves, counts = gl.asarray([2.0**-10], gl.float16), gl.asarray([2**20])
    for product in (halves * counts, halves @ counts, gl.vecdot(counts, halves)):
        assert (product.dtype, product.item()) == (gl.float32, 1024)


def test_an_array_with_operators_of_its_own_is_not_taken_for_a_plain_one():
    class Metres(np.ndarray):
        def __array_ufunc__(self, *arguments, **options):
            return "metres"

    x, length = gl.ones((1, 1)), np.ones(1).view(Metres)
    assert x * length == length * x == np.multiply(x, length) == "metres"
    with pytest.raises(TypeError, match="matrix"):
        x * np.ones((1, 1)).view(np.matrix)
