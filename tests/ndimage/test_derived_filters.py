"""The filters that are made of others, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import glbackend as gl
from tests.ndimage.support import check, picture

HEIGHTS = np.array([[0, 3.5, -2, 1], [7, 0, 200, -4.25]])
USED = np.array([[0, 1, 1, 1], [1, 0, 1, 1]], bool)
FEW_MODES = ("reflect", "constant")


def check_filters(array, modes):
    check("prewitt", array, 0, modes=modes)
    check("gaussian_laplace", array, (1, 0.7), modes=modes)
    check("gaussian_gradient_magnitude", array, 1.2, modes=modes)
    check("percentile_filter", array, 30, (3, 4), modes=modes)
    check("grey_dilation", array, footprint=USED, origin=(0, 1), modes=modes)
    check("grey_erosion", array, structure=HEIGHTS, footprint=USED, modes=modes)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_on_shaders(packed_backend, dtype):
    check_filters(picture((9, 14), dtype), FEW_MODES)


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int16"])
def test_on_numpy(shared_backends, dtype):
    array = picture((9, 14), dtype)
    with shared_backends("cpu"):
        check_filters(array, (*FEW_MODES, "wrap", "mirror"))
        check("gaussian_laplace", array, 1.5, axes=(1,), truncate=2, modes=FEW_MODES)
        check("gaussian_gradient_magnitude", array, (1, 2), axes=(0,), modes=FEW_MODES)
        for percentile in (0, 100, -20, 99.9):
            check("percentile_filter", array, percentile, footprint=USED, modes=FEW_MODES)
        check("percentile_filter", array, 0, (3, 2), output=np.float32, modes=FEW_MODES)
        for name in ("grey_erosion", "grey_dilation"):
            check(name, array, (2, 5), origin=(0, -1), modes=FEW_MODES)
            check(name, array, structure=HEIGHTS, origin=(-1, 1), modes=FEW_MODES)
            check(name, array, structure=HEIGHTS[0], axes=(0,), modes=FEW_MODES)


@pytest.mark.parametrize("name", ["binary_opening", "binary_closing"])
def test_opening_and_closing(packed_or_cpu, name):
    mask = picture((12, 14)) > 90
    check(name, mask, modes=[None])
    check(name, mask, USED, 2, origin=(0, 1), mask=mask[::-1], border_value=1, modes=[None])


def test_dilation_until_nothing_changes_under_jit_and_vmap(packed_or_cpu):
    masks = np.random.default_rng(0).random((2, 9, 10)) > 0.3
    seed = np.eye(9, 10, dtype=bool)
    grown = gl.jit(gl.vmap(lambda mask: gl.ndimage.binary_dilation(seed, None, 0, mask)))
    want = [ndimage.binary_dilation(seed, None, 0, mask) for mask in masks]
    assert_array_equal(grown(gl.asarray(masks)).numpy(), want)


def test_the_gradient_magnitude_of_a_flat_picture_has_a_finite_gradient(shared_backends):
    x = shared_backends("cpu").asarray(np.zeros((4, 5), np.float32))
    slope = gl.grad(lambda x: gl.ndimage.gaussian_gradient_magnitude(x, 1).sum())(x)
    assert_allclose(slope.numpy(), 0)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("percentile_filter", {"percentile": 101, "size": 3}, "from -100 to 100"),
        ("grey_dilation", {}, "either size or footprint"),
        ("grey_erosion", {"structure": HEIGHTS, "footprint": USED.T}, "must have the shape"),
        ("grey_erosion", {"structure": [[np.inf]]}, "within 32 bits"),
    ],
)
def test_bad_arguments(shared_backends, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(gl.ndimage, name)(shared_backends("cpu").asarray([[1, 2]]), **arguments)
