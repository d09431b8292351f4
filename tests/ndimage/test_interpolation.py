"""Interpolation against SciPy, and the float64 arithmetic of drivers that have no doubles."""

import numpy as np
import pytest
from scipy import ndimage

import glbackend as gl
from glbackend.glsl.shells import Shell
from tests.glsl.test_glslang import CPU, fragment_shaders, validate
from tests.ndimage.support import assert_same, check, picture

# Halves are ties at order 0, and whole numbers fall on the edges of each repetition.
HALVES = np.random.default_rng(0).integers(-90, 120, (2, 400)) / 2
MATRIX = [[0.9, 0.3, 0], [-0.2, 1.1, 0.1], [0.1, 0, 0.7]]
MAIN_MODES = ("constant", "mirror")

pytestmark = pytest.mark.filterwarnings("ignore:It is recommended to use mode")


@pytest.mark.parametrize(
    ("order", "dtype"), [(0, "uint8"), (1, "uint8"), (2, "float32"), (3, "float32")]
)
def test_coordinates_in_every_mode(packed_or_cpu, order, dtype):
    check("map_coordinates", picture((9, 14), dtype), HALVES, order=order)


def test_rotation(any_backend):
    for angle in (30, -100.5, 90, 45):
        check("rotate", picture((9, 14)), angle, order=1)
    check("rotate", picture((9, 14)), 180, reshape=False, order=1, modes=["constant"])


def test_zoom_and_shift_leave_channels_alone(packed_or_cpu):
    colours = picture((9, 14, 3), "uint8")
    for grid_mode in (False, True):
        check("zoom", colours, (2.3, 0.5, 1), order=1, grid_mode=grid_mode)
    check("shift", colours, (0.5, -1 / 3, 0), order=1)
    check("affine_transform", colours, [0.3, -1.7, 1], (2, 9.1, 0), order=1)


def test_cubic_splines_of_integers(packed_or_cpu):
    check("rotate", picture((9, 14), "uint8"), 17, modes=["constant"])  # overshoots are clamped


def test_volumes(packed_or_cpu):
    check("affine_transform", picture((8, 9, 10)), MATRIX, 0.3, (4, 11, 5), modes=["constant"])


@pytest.mark.parametrize("dtype", ["float32", "uint8", "float64"])
@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_every_function_on_numpy(order, dtype):
    volume, homogeneous = picture((14, 15, 16), dtype), np.column_stack([MATRIX, [1.13, -2, 0.7]])
    with gl.Backend("cpu"):
        check("rotate", volume, 33, (2, 0), order=order)
        check("zoom", volume[0], (1.31, 0.7), order=order)
        check("shift", volume[:, 0], (20.3, -0.6), order=order, prefilter=False)
        check("affine_transform", volume, homogeneous, order=order, modes=MAIN_MODES)
        check("map_coordinates", volume[-1, 0], HALVES[:1] * 1.01, order=order)


def test_coordinates_that_are_not_numbers_or_are_far_away(packed_or_cpu):
    x, places = gl.asarray(picture((9, 14), "uint8")), [[np.nan, 1e30, -np.inf], [0, 0, 0]]
    for mode, want in [("constant", [7] * 3), ("nearest", [7, int(x[-1, 0]), 115])]:
        assert gl.ndimage.map_coordinates(x, places, order=1, mode=mode, cval=7).tolist() == want


@pytest.mark.parametrize("mode", ["grid-wrap", "mirror"])
def test_a_repeating_picture_refuses_coordinates_out_of_reach(packed_or_cpu, mode):
    x, options = gl.arange(8.0).reshape(2, 4), {"order": 0, "mode": mode}
    shifted = gl.jit(lambda by: gl.ndimage.shift(x, (0, by), **options))
    for by in (12.0, 12.0 * 2**26):  # whole periods in both modes
        assert shifted(by).tolist() == x.tolist()
    for call in (
        lambda: shifted(2.0**31),
        lambda: gl.ndimage.map_coordinates(x, [[0, 1], [1, -3e9]], **options),
        lambda: gl.ndimage.map_coordinates(x, gl.asarray([[0, 1], [1, -3e9]]), **options),
        lambda: gl.ndimage.affine_transform(x, [[1, 0], [2e9, 1]], **options),
        lambda: gl.ndimage.affine_transform(x, [1, 1e9], **options),
        lambda: gl.ndimage.affine_transform(x, gl.eye(2), (0, 2e9), **options),
    ):
        with pytest.raises(ValueError, match="coordinates must be within"):
            call().numpy()


def test_inside_jit_an_angle_is_a_value(packed_or_cpu):
    array, traces = picture((9, 14)), []

    @gl.jit
    def turned(x, angle):
        traces.append(angle)
        return gl.ndimage.rotate(x, angle, reshape=False, order=1)

    for angle in (10.0, -77.0):
        want = ndimage.rotate(array, angle, reshape=False, order=1)
        assert_same(turned(gl.asarray(array), angle), want)
    assert len(traces) == 1
    with pytest.raises(ValueError, match="angle must be finite"):
        turned(gl.asarray(array), np.nan)


def test_a_matrix_may_be_a_tensor(packed_or_cpu):
    array, matrix = picture((9, 14)), np.float32([[0.75, 0.25, 1.5], [-0.25, 1, -2], [0, 0, 1]])
    warp = gl.jit(lambda x, *geometry: gl.ndimage.affine_transform(x, *geometry, order=1))
    for geometry in [(matrix,), (matrix[:2, :2], matrix[:2, 2]), (matrix[0, :2], 0.5)]:
        want = ndimage.affine_transform(array, *geometry, order=1)
        assert_same(warp(gl.asarray(array), *geometry), want)
    with pytest.raises(ValueError, match="last row of matrix"):
        warp(gl.asarray(array), 2 * matrix).numpy()


def test_a_browser_has_no_doubles_and_gives_the_same_levels(page):
    array = picture((16, 14), "uint8")

    def function(nd, x):
        return nd.gaussian_filter1d(x, 1.5), nd.median_filter(x, 3), nd.rotate(x, 45, order=1)

    results = page.run(gl.export_webgl(lambda x: function(gl.ndimage, x), array), array)
    for got, want in zip(results, function(ndimage, array), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("lanes", [4, 1])
def test_the_shaders_are_valid_for_webgl(lanes, tmp_path):
    nd, texts = gl.ndimage, {}
    for dtype in ("int8", "float32"):
        x = CPU.asarray(picture((4, 5, 8), dtype))
        for tensor in [
            nd.convolve(nd.convolve1d(nd.uniform_filter(x), [0.1, 0.2]), np.full((2, 2, 2), 0.1)),
            nd.median_filter(nd.maximum_filter(x, footprint=np.eye(2), axes=(0, 1)), 13),
            nd.zoom(nd.shift(x, 0.5, order=0, mode="wrap"), 2, prefilter=False),
            nd.map_coordinates(x, np.ones((3, 2)), order=1, mode="reflect"),
        ]:
            for text in fragment_shaders(tensor, lanes, Shell.WEBGL):
                texts[f"{len(texts)}.frag"] = text
    assert not validate(tmp_path, texts)


def test_vmap_reads_each_samples_own_picture(packed_or_cpu):
    pictures, places = gl.arange(12.0).reshape(2, 3, 2), gl.asarray([[0.5]])
    halfway = gl.vmap(gl.vmap(lambda x: gl.ndimage.map_coordinates(x, places, order=1)))
    assert halfway(pictures)[..., 0].tolist() == [[0.5, 2.5, 4.5], [6.5, 8.5, 10.5]]
