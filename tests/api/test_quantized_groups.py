"""quantize and dequantize with a scale for each channel or each block."""

import numpy as np
import pytest

import glbackend as gl

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("shape", "block"), [((12,), None), ((5, 3), 4), ((5, 3), 5)])
def test_each_element_takes_its_own_scale(any_backend, shape, block):
    scale = RNG.choice(np.float32([0.5, 0.1, 0.013]), shape)
    zero = RNG.integers(-9, 9, shape).astype(np.int8)
    scales, zeros = (x.repeat(block, 1)[:, :12] if block else x for x in (scale, zero))
    x = RNG.integers(-300, 300, (5, 12)).astype(np.float32) / 2 * scales  # ties, and saturation
    x[0, :3] = np.nan, np.inf, -np.inf
    expected = np.clip(np.nan_to_num(np.rint(x / scales)) + zeros, -128, 127).astype(np.int8)
    q = gl.quantize(gl.asarray(x), gl.asarray(scale), zero, gl.int8, axis=-1, block_size=block)
    np.testing.assert_array_equal(q.numpy(), expected, strict=True)
    back = gl.dequantize(q, scale, gl.asarray(zero), axis=1, block_size=block).numpy()
    np.testing.assert_array_equal(back, (expected.astype(np.float32) - zeros) * scales, strict=True)


@pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
def test_a_bad_tensor_of_scales_raises_at_the_read(any_backend, bad):
    levels = gl.quantize(gl.ones((2, 4)), gl.asarray([1.0, bad]), 0, gl.int8, axis=0)
    with pytest.raises(ValueError, match="positive and finite"):
        levels.numpy()


def test_an_int32_difference_does_not_wrap(any_backend):
    found = gl.dequantize(gl.asarray([2**31 - 1, -5]), [1.0, 2.0], [-(2**31), 5], axis=0)
    assert found.tolist() == [2.0**32, -20]


@pytest.mark.parametrize(
    ("scale", "zero_point", "options", "cause"),
    [
        ([1.0, 2.0], 0, {}, r"scale must have shape \(\)"),
        ([1.0, 2.0], 0, {"axis": 1}, r"shape \(4,\)"),
        ([1.0, 2.0], 0, {"axis": 1, "block_size": 2}, r"shape \(2, 2\)"),
        (1.0, 0, {"block_size": 2}, "have an axis"),
        ([1.0, 0.0], 0, {"axis": 0}, "positive"),
        ([1.0, 2.0], [0, 256], {"axis": 0}, "256 does not fit"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(shared_backends, scale, zero_point, options, cause):
    with shared_backends("cpu"), pytest.raises(ValueError, match=cause):
        gl.quantize(gl.ones((2, 4)), scale, zero_point, gl.uint8, **options)
