"""Scans, normalizations and variances in workgroups, at sizes around each of their edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.core.driver_profile import GPU
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Target
from tests.api.test_reductions import EPSILON, normal
from tests.glsl.test_glslang import validate
from tests.glsl.test_products import passes_of, unfilled
from tests.graph.test_launches import check, launching
from tests.support.product_backends import small_integers

ON_A_GPU = Target(4, 16384, GPU._replace(compute=True), compute=True, workgroups=True)

# A texel, a thread's run, a round of the workgroup, a part, and a software renderer's part.
EDGES = [edge + off for edge in (4, 16, 2048, 8192, 10_000) for off in (-1, 0, 1)]
SCANNED = [(length,) for length in EDGES] + [(3, length) for length in (5, 6, 8188, 8189, 16_379)]
SCANNED += [(127, 64), (128, 68), (129, 67), (2, 2049, 3), (2, 2100, 4), (4097, 128)]


def check_scans():
    for shape in SCANNED:
        array = small_integers(*shape)
        for axis in range(len(shape)):
            totals = gl.cumulative_sum(gl.asarray(array), axis=axis).numpy()
            assert_array_equal(totals, array.cumsum(axis), f"{shape}, axis {axis}")


def test_scans_in_shared_memory(gpu_workgroups):
    check_scans()


def test_scans_on_this_driver(gl_backend):
    check_scans()


@pytest.mark.parametrize(("shape", "axis"), [((200_000,), 0), ((20_000, 3), 0), ((3, 8001), 1)])
def test_shared_scans_do_not_drift(gpu_workgroups, shape, axis):
    array = np.full(shape, 0.1, np.float32)
    totals = gl.cumulative_sum(gl.asarray(array), axis=axis).numpy()
    assert_allclose(totals, array.cumsum(axis, dtype=np.float64), rtol=2 * EPSILON)


def test_a_nan_reaches_neither_earlier_elements_nor_the_next_line(gpu_workgroups):
    array = small_integers(4, 9001)
    array[0, -1], array[1, 4097], array[3, 0] = np.nan, np.inf, np.nan
    assert_array_equal(gl.cumulative_sum(gl.asarray(array), axis=1).numpy(), array.cumsum(1))


@pytest.mark.slow
def test_shared_scans_of_other_kinds(gpu_workgroups):
    for shape, axis in [((2, 9001), 1), ((4200, 3), 0)]:
        longs = small_integers(*shape, dtype=np.int64) * 3**30
        powers = np.where(np.indices(shape)[axis] % 2, np.float32(2**-60), np.float32(2**60))
        waves = (small_integers(*shape) + 1j * powers.clip(0, 1).round()).astype(np.complex64)
        for ufunc, array in [("add", longs), ("add", waves), ("multiply", powers)]:
            totals = getattr(gnp, ufunc).accumulate(gl.asarray(array), axis)
            assert_array_equal(totals, getattr(np, ufunc).accumulate(array, axis))
        highest = gnp.maximum.accumulate(gl.asarray(normal(*shape)), axis)
        assert_array_equal(highest, np.maximum.accumulate(normal(*shape), axis))


def test_the_passes_on_a_gpu():
    vector, matrix, row = unfilled(1 << 24), unfilled(4096, 4096), unfilled(4096)
    assert len(passes_of(gl.cumulative_sum(vector * 2), ON_A_GPU)) == 3
    assert len(passes_of(gl.cumulative_sum(matrix, axis=0), ON_A_GPU)) == 3
    assert len(passes_of(gl.cumulative_sum(matrix, axis=1), ON_A_GPU)) == 1
    assert len(passes_of(gl.std(vector), ON_A_GPU)) == 2
    assert len(passes_of(matrix - gl.mean(matrix, axis=1, keepdims=True) * row, ON_A_GPU)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [4, 1])
def test_a_gpus_workgroup_shaders_are_valid(lanes, tmp_path, everything_waits):
    long, matrix, packed = unfilled(3, 20_001), unfilled(2048, 2048), unfilled(64, 512, dtype="u1")
    weight = gl.reshape(gl.stack([packed & 15, packed >> 4], axis=-1), (64, 1024)) * 0.5
    tensors = [gl.std(long, axis=1), matrix @ matrix, weight @ matrix[0, :1024]]
    tensors += [gl.cumulative_prod(long, axis=1), gl.cumulative_sum(matrix[:, :3], axis=0)]
    tensors += [gl.nn.softmax(matrix), gl.nn.softmax(long[:, :99]), gl.nn.softmax(matrix[:9], 0)]
    programs = {x.program for y in tensors for x in passes_of(y, ON_A_GPU._replace(lanes=lanes))}
    texts = {f"{at}.comp": shader(x.body(), Shell.COMPUTE) for at, x in enumerate(programs)}
    assert len(texts) >= len(tensors)
    assert not validate(tmp_path, texts)


# Sharers double at 32 elements each, and a line is held in shared memory up to 4,096.
ROWS = [(9, 2), (5, 3), (130, 32), (66, 36), (7, 33), (5, 4092), (3, 4096), (6, 4097), (2, 4100)]


def test_softmax_and_layer_norm_take_one_launch(gpu_workgroups):
    for shape in [*ROWS, (1, 8192)]:
        array, weight = normal(*shape), normal(shape[1])
        exact = array.astype(np.float64)
        with launching(gpu_workgroups, 1):
            shares = gl.nn.softmax(gl.asarray(array)).numpy()
        assert_allclose(shares, special.softmax(exact, 1), rtol=10 * EPSILON)
        with launching(gpu_workgroups, 1):
            scores = gl.nn.layer_norm(gl.asarray(array), shape[1], gl.asarray(weight)).numpy()
        exact = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
        assert_allclose(scores, exact * weight, rtol=4 * EPSILON, atol=16 * EPSILON)


@pytest.mark.slow
def test_log_softmax_and_rms_norm_take_one_launch(gpu_workgroups):
    for shape in ROWS:
        array = normal(*shape)
        exact = array.astype(np.float64)
        with launching(gpu_workgroups, 2):
            logarithms = gl.nn.log_softmax(gl.asarray(array)).numpy()
            scaled = gl.nn.rms_norm(gl.asarray(array), shape[1], eps=0.0).numpy()
        assert_allclose(logarithms, special.log_softmax(exact, 1), rtol=8 * EPSILON)
        assert_allclose(scaled, exact / np.sqrt((exact**2).mean(1, keepdims=True)), 4 * EPSILON)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(9, 40), (9, 41), (3, 50, 8)])
def test_written_work_on_lines_takes_one_launch(gpu_workgroups, shape):
    def centred(xp, x, offsets):
        peak = xp.max(x, axis=1, keepdims=True) + offsets
        total = xp.sum(x - peak, axis=1, keepdims=True)
        return x * peak + total, x > peak

    array = small_integers(*shape)
    check(gpu_workgroups, 1, centred, array, array[:, :1] * 3)


def test_totals_that_others_need_are_stored(gpu_workgroups):
    def also_returned(xp, x):
        peak = xp.max(x, axis=1, keepdims=True)
        return x - peak, peak

    def of_another_line(xp, x):
        return x - xp.flip(xp.max(x, axis=1, keepdims=True))

    check(gpu_workgroups, 2, also_returned, small_integers(9, 40))
    check(gpu_workgroups, 2, of_another_line, small_integers(9, 40))


# A part is 4,096 elements, or 4,092 where lines start inside texels.
@pytest.mark.parametrize("shape", [(1, 8193), (1, 12_288), (5, 12_277), (2, 12_292), (1, 530_001)])
def test_a_long_variance_takes_two_launches(gpu_workgroups, shape):
    noise, place = normal(*shape), np.arange(shape[1])
    spiked = np.where(place == 0, 1000.3, 0.1)
    for array in (noise, noise + 1e6, noise + place / 7, noise + spiked, noise * 0 + spiked):
        array = array.astype(np.float32)
        with launching(gpu_workgroups, 2):
            found = gl.var(gl.asarray(array), axis=1).numpy()
        assert_allclose(found, array.var(1, np.float64), rtol=2 * EPSILON)


def test_long_deviations_of_extreme_numbers(gpu_workgroups):
    array = normal(7, 9001)
    array[0], array[1], array[2] = 0.1, array[1] * 2.0**-100, np.abs(array[2]) * 1e36
    array[3, :4092] *= 2.0**-100
    array[4, -1], array[5, 4500] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = array.std(1, np.float64)
    expected[0], expected[2] = 0, np.inf  # its squares overflow
    assert_allclose(gl.std(gl.asarray(array), axis=1).numpy(), expected, rtol=2 * EPSILON)
