"""Filters and morphology against SciPy. Integer results are the very same."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import glbackend as gl
from tests.ndimage.support import MODES, assert_same, check, picture

WEIGHTS = np.random.default_rng(0).normal(size=(2, 3, 6))
CROSS = ndimage.generate_binary_structure(2, 1)


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_gaussians(any_backend, dtype):
    check("gaussian_filter", picture((31, 37), dtype), (1.5, 2.2))
    check("gaussian_filter", picture((3, 5, 2), dtype), 3)  # the window is wider than the picture
    check(
        "gaussian_filter", picture((1, 9), dtype), 1, order=2, radius=3, modes=[("mirror", "wrap")]
    )


def test_a_gaussian_takes_one_launch_an_axis_and_a_new_sigma_compiles_nothing(packed_backend):
    x = gl.asarray(picture((31, 37)))
    gl.realize(gl.ndimage.gaussian_filter(x, 1))
    before = packed_backend.stats()
    for sigma, mode in zip((0.1, 0.3, 2, 3.7, 50, 400), MODES, strict=False):
        gl.realize(gl.ndimage.gaussian_filter(x, sigma, mode=mode))
    after = packed_backend.stats()
    assert (after.compiles, after.downloads) == (before.compiles, before.downloads)
    assert after.launches == before.launches + 6 * 2


def test_work_before_and_after_a_filter_fuses(packed_backend):
    pixels = picture((9, 12), "uint8")
    x, before = gl.asarray(pixels), packed_backend.stats().launches
    sharp = 2 * gl.ndimage.gaussian_filter1d(gl.astype(x, gl.float32), 1, axis=0) - x
    assert_same(sharp, 2 * ndimage.gaussian_filter1d(pixels, 1, axis=0, output="f4") - pixels)
    assert packed_backend.stats().launches == before + 1


def test_derivatives_and_means(packed_or_cpu):
    check("sobel", picture((5, 6, 7), "uint8"))
    check("uniform_filter", picture((5, 6, 7), "uint8"), (6, 7), origin=(-3, 1), axes=(-1, 0))
    check("uniform_filter1d", picture((13, 11)), 3)
    check("laplace", picture((13, 11)))


def test_whole_weights_and_means_of_integers_are_exact_in_float32(packed_or_cpu):
    levels = np.repeat(np.arange(256, dtype="u1")[:, None], 5, axis=1)
    for size in (3, 7, 49, 4001):
        check("uniform_filter1d", levels, size, modes=[None])
    check("correlate1d", picture((9, 21), "uint8"), [3, -20, 3], modes=[None])


def test_weights_in_several_dimensions(any_backend):
    check("convolve", picture((7, 9, 22)), WEIGHTS, origin=(-1, 1, 2))


def test_weights_of_integer_pictures_are_added_in_scipys_order(packed_or_cpu):
    array = picture((13, 22), "uint8")
    check("correlate", array, np.full((3, 5), 1 / 15))
    check("convolve1d", array, [0.1, 0.2, 0.3, 0.15, 0.05, 0.2], origin=1)
    check("correlate1d", array, np.full(9, 1 / 9), origin=-2)


def test_weights_may_be_a_tensor_and_a_zero_hides_nan(packed_or_cpu):
    array, weights = picture((9, 10)), (CROSS * WEIGHTS[0, :, :3]).astype("f4")
    array[4, 4] = np.nan
    result = gl.jit(gl.ndimage.convolve)(gl.asarray(array), gl.asarray(weights))
    assert_same(result, ndimage.convolve(array, weights))


def test_medians(any_backend):
    check("median_filter", picture((13, 22)) - 100, 3)


def test_ranks(packed_or_cpu):
    for name in ("minimum_filter", "maximum_filter"):
        check(name, picture((7, 9, 22)) - 100, (1, 3, 9), origin=(0, 1, -2))
        check(name, picture((13, 22), "uint8"), footprint=WEIGHTS[0] > 0)
    check("median_filter", picture((5, 6, 11), "int8"), footprint=WEIGHTS > 0.5)
    check("median_filter", picture((19, 22)) - 100, (8, 11))


def test_a_huge_median_takes_several_passes(packed_backend):
    check("median_filter", picture((30, 37)) - 100, 25, modes=[None])  # of 26 and 6 bits


def test_nan_wins_a_minimum_and_sorts_last_in_a_median(packed_or_cpu):
    x = gl.asarray([[3, np.nan, -np.inf, 1, 2]] * 2)
    for name, want in [
        ("minimum_filter", [np.nan, np.nan, np.nan, -np.inf, 1]),
        ("maximum_filter", [np.nan, np.nan, np.nan, 2, 2]),
    ]:
        assert_array_equal(getattr(gl.ndimage, name)(x, (1, 3)).numpy()[0], want)
    assert gl.ndimage.median_filter(x, 3).tolist()[0] == [3, 3, 1, 1, 2]


@pytest.mark.parametrize("name", ["binary_erosion", "binary_dilation"])
def test_morphology(packed_or_cpu, name):
    shapes = picture((13, 22)) > (30 if "erosion" in name else 220)
    for options in [
        {},
        {"iterations": 3, "border_value": 1},
        {"structure": WEIGHTS[0] > 0, "origin": (1, -2)},
        {"structure": np.zeros((3, 3))},
        {"iterations": 0, "mask": picture((13, 22))[::-1] > 90},
    ]:
        check(name, shapes, modes=[None], **options)
    with gl.Backend("cpu"):
        check(name, picture((5, 6, 7), "uint8") // 200, modes=[None])
    assert_array_equal(gl.ndimage.generate_binary_structure(2, 1), CROSS, strict=True)


def test_float64_stays_float64(packed_or_cpu):
    if not packed_or_cpu._engine.runs_doubles:
        pytest.skip("this driver has no doubles")
    array = picture((9, 13), "float64") - 100
    check("gaussian_filter1d", array, 1.5)
    check("median_filter", array, (1, 5))
    check("uniform_filter1d", np.arange(-20, 15).reshape(5, 7) * 10**10, 3)


@pytest.mark.parametrize("source", ["bool", "int8", "uint16", "int32", "uint32", "float32"])
def test_every_pair_of_dtypes_on_numpy(source):
    array = picture((6, 7), source)
    with gl.Backend("cpu"):
        for output in ("uint8", "int16", "int32", "uint32", "int64", "float32", "float64"):
            check("gaussian_filter", array, 1, output=output)
            check("uniform_filter", array, 3, output=output)
            check("median_filter", array, 3, output=output, modes=[None])
            check("zoom", array, 1.5, order=1, output=output)
        check("sobel", array)
        check("laplace", array)


def test_numpy_works_in_blocks():
    with gl.Backend("cpu"):
        for name in ("gaussian_filter", "uniform_filter", "median_filter", "maximum_filter"):
            check(name, picture((2, 70_001), "uint8"), 3, modes=["wrap", "constant"])


def test_outputs_views_and_odd_shapes(packed_or_cpu):
    array = picture((31, 37))
    x = gl.asarray(array)
    assert gl.ndimage.gaussian_filter(x, 2, output=x) is x
    assert_same(x, ndimage.gaussian_filter(array, 2))
    view = gl.ndimage.gaussian_filter(gl.asarray(array).T[::-2], 2)
    assert_same(view, ndimage.gaussian_filter(array.T[::-2], 2))
    assert gl.ndimage.gaussian_filter(x[:0], 2).shape == (0, 37)
    assert gl.ndimage.gaussian_filter(gl.asarray(3.0), 2).tolist() == 3
    copy = gl.ndimage.uniform_filter(x, 1)
    copy[0, 0] = -1
    assert float(x[0, 0]) > 0


def test_a_window_too_large_for_a_shader_is_a_reported_fallback(new_backend):
    array = picture((3, 4))
    with new_backend(), pytest.raises(gl.FallbackError, match="16,384 taps"):
        gl.ndimage.uniform_filter1d(array, 20_000)
    with new_backend(strict=False), pytest.warns(gl.FallbackWarning):
        check("uniform_filter1d", array, 20_000)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "words"),
    [
        ("gaussian_filter", {"sigma": -1}, ValueError, "sigma must not be negative"),
        ("gaussian_filter", {"sigma": np.nan}, ValueError, "sigma must be finite"),
        ("gaussian_filter", {"sigma": (1, 2, 3)}, ValueError, "sigma needs 2 values"),
        ("gaussian_filter", {"sigma": 1, "mode": "edge"}, ValueError, "mode must be one of"),
        ("gaussian_filter", {"sigma": 1, "cval": 1j}, TypeError, "cval must be a real number"),
        ("sobel", {"output": np.empty((4, 5))}, TypeError, "output takes a dtype or a tensor"),
        ("sobel", {"output": "complex64"}, TypeError, "complex output"),
        ("sobel", {"axis": 2}, ValueError, "axis 2"),
        ("convolve", {"weights": [1, 2]}, ValueError, "weights needs 2 axes"),
        ("convolve", {"weights": [[1j]]}, TypeError, "complex weights"),
        ("convolve", {"weights": [[1, 2]], "axes": (1, 0)}, ValueError, "axes must ascend"),
        ("correlate1d", {"weights": [1, 2], "origin": 1}, ValueError, "origin 1"),
        ("uniform_filter", {"size": 2.5}, TypeError, "size must be an integer"),
        ("median_filter", {}, ValueError, "either size or footprint"),
        ("median_filter", {"size": 3, "mode": ["wrap"] * 2}, TypeError, "mode must be one string"),
        ("minimum_filter", {"size": 3, "mode": "constant", "cval": -1}, ValueError, "cval=-1"),
        ("minimum_filter", {"footprint": [[0]]}, ValueError, "no true element"),
        ("binary_erosion", {"mask": [True]}, ValueError, "mask has the shape"),
        ("binary_erosion", {"structure": ~CROSS, "iterations": 0}, ValueError, "never settle"),
        ("zoom", {"zoom": 2, "order": 5}, TypeError, "order must be one of"),
        ("rotate", {"angle": np.inf}, ValueError, "angle must be finite"),
        ("rotate", {"angle": 1, "axes": (0, -2)}, ValueError, "axes"),
        ("map_coordinates", {"coordinates": [[1.0]]}, ValueError, "coordinates needs 2 arrays"),
        ("affine_transform", {"matrix": np.ones((3, 3))}, ValueError, "last row of matrix"),
        ("affine_transform", {"matrix": np.eye(3), "offset": 1}, ValueError, "offset must be 0"),
    ],
)
def test_what_is_not_served_is_refused_by_name(name, arguments, error, words):
    with pytest.raises(error, match=words):
        getattr(gl.ndimage, name)(gl.Backend("cpu").asarray(picture((4, 5), "uint8")), **arguments)


def test_a_median_of_long_integers_is_exact_or_raises(packed_or_cpu):
    line = np.int64([5, 1, 4, 2**60, 3])
    check("median_filter", line, 3, modes=["constant"])
    check("median_filter", line[None], 3, output=np.float32, modes=["constant"])
    with pytest.raises(ValueError, match="float64 cannot hold"):
        gl.ndimage.median_filter(line + 2**60, 3).numpy()


@pytest.mark.parametrize(
    ("name", "options"), [("binary_dilation", {}), ("median_filter", {"size": 3})]
)
def test_axes_out_of_order_give_scipys_result_or_raise(packed_or_cpu, name, options):
    x = picture((6, 2, 7)) > 150
    check(name, x, axes=(2, 0), origin=(1, 0), modes=[None], **options)
    check(name, x[:, 0], axes=(1, 0), modes=[None], **options)
    with pytest.raises(ValueError, match="several origins"):
        getattr(gl.ndimage, name)(x[:, 0], axes=(1, 0), origin=(1, 0), **options)
