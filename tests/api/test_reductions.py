"""Reductions, against NumPy in float64 or exact integers."""

from itertools import combinations

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl.shells import Shell
from tests.glsl.test_glslang import fragment_shaders, validate
from tests.support.product_backends import skip_unless_driver_has

NARROW = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float16"]
WIDE = ["int64", "uint64", "float64"]
EPSILON = np.finfo(np.float32).eps


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def full_range(dtype, shape):
    rng = np.random.default_rng(1)
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def same(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "shape",
    [(1,), (7,), (513,), (5, 3), (3, 1030), (1030, 3), (600, 8), (2, 5, 1, 7), (3, 4, 5, 8)],
)
def test_every_set_of_axes(any_backend, shape):
    array = full_range("int32", shape)
    x = gl.asarray(array)
    for count in range(len(shape) + 1):
        for axes in combinations(range(len(shape)), count):
            same(gl.sum(x, axis=axes, dtype=gl.int32), np.asarray(array.sum(axes, dtype=np.int32)))
            same(gl.max(x, axis=axes[::-1], keepdims=True), array.max(axes, keepdims=True))


@pytest.mark.parametrize("dtype", NARROW)
def test_every_texture_dtype(any_backend, dtype):
    array = full_range(dtype, (3, 70))
    x = gl.asarray(array)
    same(gl.min(x, axis=1), array.min(1))
    same(gl.max(x, axis=1), array.max(1))
    same(gl.argmin(x, axis=1), array.argmin(1))
    same(gl.argmax(x, axis=1), array.argmax(1))
    total = {"f": dtype, "u": "uint64"}.get(array.dtype.kind, "int64")
    exact = array.sum(1, dtype=np.float64 if dtype == "float16" else np.int64)
    same(gl.sum(x, axis=1, dtype=total), exact.astype(total))


@pytest.mark.parametrize("dtype", [*WIDE, "complex64"])
def test_host_dtypes_keep_their_precision(dtype):
    array = (np.arange(12).reshape(3, 4) + 2**21).astype(dtype) * (1j if "c" in dtype else 1)
    x = gl.Backend("cpu").asarray(array)
    same(gl.sum(x, axis=0), array.sum(0))
    same(gl.cumulative_sum(x, axis=1), array.cumsum(1))
    assert gl.var(x, axis=1).tolist() == [1.25] * 3
    assert gl.count_nonzero(x).item() == 12


@pytest.mark.parametrize("name", ["sum", "mean", "std", "all", "argmax", "cumulative_sum"])
def test_without_doubles_float64_is_refused_by_name_at_the_call(new_backend, no_doubles, name):
    with pytest.raises(gl.FallbackError, match=f"^{name} .*float64"):
        getattr(gl, name)(new_backend().asarray(np.ones(3)))


def test_the_dtype_argument_casts_before_it_totals(any_backend):
    same(gl.sum(gl.asarray([0.75, 1.75]), dtype=gl.int32), np.asarray(1, np.int32))
    same(gl.sum(gl.asarray([100, 100], gl.int8), dtype=gl.int8), np.asarray(-56, np.int8))
    same(gl.sum(gl.asarray([2**31 - 1] * 2), dtype=gl.float32), np.asarray(2**32, np.float32))
    same(gl.prod(gl.asarray([-100, 100, 3], gl.int8)), np.asarray(-30000, np.int64))


def test_the_sum_of_2_to_the_25_ones(any_backend):
    assert gl.sum(gl.ones(2**25)).item() == 33554432


@pytest.mark.parametrize(("shape", "axis"), [((2**20,), 0), ((2**18, 3), 0), ((2, 2**16, 8), 1)])
def test_float_sums_are_accurate_along_any_axis(any_backend, shape, axis):
    tenth = np.float32(0.1)  # added one by one, these drift by a part in a thousand
    total = gl.sum(gl.asarray(np.full(shape, tenth)), axis=axis).numpy()
    np.testing.assert_allclose(total, float(tenth) * shape[axis], rtol=8 * EPSILON)


def test_float16_accumulates_in_float32(any_backend):
    x = gl.asarray(np.full(5000, 100, np.float16))
    same(gl.mean(x), np.asarray(100, np.float16))
    same(gl.sum(gl.asarray(np.ones(5000, np.float16))), np.asarray(5000, np.float16))


def test_spare_lanes_stay_out(any_backend):
    assert gl.max(gl.asarray([-3.0, -2.0, -1.0])).item() == -1
    assert gl.sum(gl.exp(gl.asarray([0.0, 0.0, 0.0]))).item() == 3
    ones = gl.asarray([1.0, 1.0, 1.0])
    assert gl.sum(ones / ones).item() == 3
    assert gl.prod(gl.asarray([2.0, 3.0, 4.0])).item() == 24


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "mean", "var"])
def test_a_nan_reaches_its_own_row_only(any_backend, name):
    x = gl.asarray([[2, 2, 2], [2, np.nan, 2], [2, 2, 2]])
    assert np.isnan(getattr(gl, name)(x, axis=1).numpy()).tolist() == [False, True, False]


def test_infinite_sums(any_backend):
    x = gl.asarray([[np.inf, 1, 2], [np.inf, -np.inf, 0], [3e38, 3e38, 1], [-np.inf, 1, 1]])
    same(gl.sum(x, axis=1), np.float32([np.inf, np.nan, np.inf, -np.inf]))


def test_no_branch_of_a_product_overflows_alone(any_backend):
    assert gl.prod(gl.asarray(np.arange(2000, dtype=np.float32))).item() == 0
    assert gl.prod(gl.asarray([2.0**100, 2.0**-100] * 1000)).item() == 1
    x = gl.asarray([[1e30, -1e30, 2], [1e-30, 1e-30, 2], [0, np.inf, 1], [1.5, -2, 2.0**125]])
    same(gl.prod(x, axis=1), np.float32([-np.inf, 0, np.nan, -3 * 2.0**125]))


def test_the_first_extreme_or_nan_wins(any_backend):
    inf, nan = np.inf, np.nan
    rows = [[1, 3, 3, 1, 2], [0, -0.0, 0, -0.0, 0], [-0.0, 0, 0, 0, 0], [inf, -inf, nan, 1, nan]]
    x = gl.asarray([*rows, [-inf] * 5, [inf] * 5])
    assert gl.argmax(x, axis=1).tolist() == [1, 0, 0, 2, 0, 0]
    assert gl.argmin(x, axis=1).tolist() == [0, 0, 0, 2, 0, 0]
    assert gl.argmax(gl.asarray([-(2**31)] * 3)).item() == 0


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_positions_through_several_passes(any_backend, axis):
    array = np.round(normal(2, 1100, 3) * 2)  # many ties
    for name in ("argmax", "argmin"):
        expected = getattr(np, name)(array, axis, keepdims=True)
        same(getattr(gl, name)(gl.asarray(array), axis=axis, keepdims=True), expected)


def test_truth_and_counts(any_backend):
    x = gl.asarray([[0, -0.0, 0], [np.nan, 1e-45, -1], [0, 1, 0]])
    same(gl.all(x, axis=1), np.array([False, True, False]))
    same(gl.any(x, axis=1), np.array([False, True, True]))
    same(gl.count_nonzero(x, axis=1), np.int64([0, 3, 1]))
    same(gl.count_nonzero(x), np.asarray(4, np.int64))


def test_means_of_integers_do_not_overflow(any_backend):
    same(gl.mean(gl.asarray([2**31 - 1] * 5)), np.asarray(2**31, np.float32))
    same(gl.mean(gl.asarray([True, False])), np.asarray(0.5, np.float32))


def test_variance_does_not_cancel(any_backend):
    assert gl.var(gl.asarray([1e7, 1e7 + 1] * 50)).item() == 0.25
    assert gl.var(gl.asarray([0.1] * 100)).item() == 0
    assert gl.var(gl.asarray([2**30 + 1, 2**30 + 3])).item() == 1
    assert gl.std(gl.asarray([2**31 - 1, -(2**31)])).item() == 2**31
    array = normal(9, 70) + 1000
    for axis in (0, 1):
        expected = array.astype(np.float64).std(axis, ddof=1)
        spread = gl.std(gl.asarray(array), axis=axis, correction=1).numpy()
        np.testing.assert_allclose(spread, expected, rtol=4 * EPSILON)


def test_variance_with_no_freedom_is_nan(any_backend):
    assert np.isnan(gl.var(gl.asarray([1.0, 2.0]), correction=2).item())


def test_empty_axes(any_backend):
    x = gl.zeros((2, 0))
    same(gl.sum(x, axis=1), np.float32([0, 0]))
    same(gl.prod(x, axis=1), np.float32([1, 1]))
    same(gl.mean(x, axis=1), np.float32([np.nan, np.nan]))
    same(gl.std(x, axis=1), np.float32([np.nan, np.nan]))
    same(gl.all(x, axis=1), np.array([True, True]))
    same(gl.any(x, axis=1), np.array([False, False]))
    same(gl.max(x, axis=0), np.float32([]))
    same(gl.argmax(x, axis=0), np.int64([]))
    for function in (gl.min, gl.max, gl.argmin, gl.argmax):
        with pytest.raises(ValueError, match="no elements"):
            function(x, axis=1)


def test_zero_dimensions(any_backend):
    x = gl.asarray(3.0)
    assert [f(x).tolist() for f in (gl.sum, gl.max, gl.mean, gl.var, gl.argmax)] == [3, 3, 3, 0, 0]


def test_bad_arguments(any_backend):
    x = gl.zeros((2, 3))
    with pytest.raises(ValueError, match="out of range"):
        gl.sum(x, axis=2)
    with pytest.raises(ValueError, match="twice"):
        gl.mean(x, axis=(0, -2))
    with pytest.raises(TypeError):
        gl.argmax(x, axis=(0, 1))
    with pytest.raises(TypeError, match="correction"):
        gl.var(x, correction="1")
    with pytest.raises(OverflowError, match="int32"):
        gl.argmax(gl.ones(2**31, device=gl.Backend("cpu")))
    with pytest.raises(TypeError, match="ordered"):
        gl.max(gl.Backend("cpu").asarray([1j, 2j]))


def test_views(any_backend):
    array = full_range("int32", (6, 5, 8)) >> 8
    x = gl.asarray(array)
    turned, expected = gl.permute_dims(x, (2, 0, 1)), array.transpose(2, 0, 1)
    for axis in (0, 1, (0, 2)):
        same(gl.sum(turned, axis=axis), expected.sum(axis))
    assert gl.argmax(turned).item() == expected.argmax()
    same(gl.min(x[::-2, 1:, ::3], axis=1), array[::-2, 1:, ::3].min(1))
    same(gl.sum(gl.broadcast_to(x, (3, 6, 5, 8)), axis=0), 3 * array.astype(int))


def test_a_result_is_no_view_of_its_input(any_backend):
    x = gl.asarray([[1.0], [2.0]])
    total = gl.sum(x, axis=1)
    total += 1
    assert x.tolist() == [[1], [2]]


@pytest.mark.parametrize("packed", [True, False])
def test_a_tall_matrix_in_small_textures(new_backend, packed):
    array = full_range("int32", (71194, 32))
    x = new_backend(packed=packed, max_texture_size=2048).asarray(array)
    same(gl.sum(x, axis=0, dtype=gl.int32), array.sum(0, dtype=np.int32))
    same(gl.max(x.T, axis=0), array.max(1))


def test_rank_8(any_backend):
    array = full_range("int32", (2, 3, 2, 2, 3, 2, 2, 3))
    same(
        gl.sum(gl.asarray(array), axis=(0, 2, 5, 7), dtype=gl.int32),
        array.sum((0, 2, 5, 7), dtype=np.int32),
    )


def test_the_chain_fuses_into_the_first_pass(gl_backend):
    x = gl.asarray(normal(50, 20))
    before = gl_backend.stats().launches
    gl.realize(gl.sum(gl.exp(x * x - 1), axis=1))
    assert gl_backend.stats().launches == before + 1


def test_a_new_size_compiles_nothing(gl_backend):
    gl.realize(gl.sum(gl.asarray(normal(3, 70000)), axis=1), gl.sum(gl.asarray(normal(2, 5))))
    before = gl_backend.stats().compiles
    for shape in [(2, 5), (31, 1000), (1, 99999)]:
        gl.realize(gl.sum(gl.asarray(normal(*shape)), axis=1))
    assert gl_backend.stats().compiles == before


def test_loops_in_the_operand_never_reach_the_drivers_limit(gl_backend):
    count_up = gl.register_elementwise(
        f"count_up_{id(gl_backend)}",
        "y = 0.0; for (int i = 0; i < int(x0); i++) { y += 1.0; }",
        cpu=np.floor,
    )
    assert gl.sum(count_up(gl.asarray([1000.0] * 500))).item() == 500000
    chain = huge = gl.asarray([2.0**127] * 512)
    for _ in range(12):
        chain = gl.fmod(huge, chain * 0 + 3 * 2.0**-100)
    assert gl.sum(chain).item() == 512 * 2.0**-99


def test_more_elements_than_a_shader_indexes_are_refused():
    total = gl.sum(gl.ones(2**32 + 8, device=gl.Backend("cpu")))
    with pytest.raises(gl.OutOfMemoryError, match="a shader indexes"):
        next(fragment_shaders(total, 4, Shell.FRAGMENT))


@pytest.fixture(params=["packed", "scalar"])
def compute_backend(request, new_backend, shared_backends):
    skip_unless_driver_has("compute", shared_backends("packed"))
    return new_backend(launch="compute", packed=request.param == "packed")


@pytest.mark.parametrize("shape", [(5, 9001), (300, 20), (2, 5000, 3)])
def test_workgroups_share_the_parts(shape, compute_backend):
    array = full_range("int32", shape)
    x, axis = compute_backend.asarray(array), int(np.argmax(shape))
    total = gl.sum(x, axis=axis, dtype=gl.int32)
    assert "barrier()" in gl.explain(total)
    same(total, array.sum(axis, dtype=np.int32))
    same(gl.argmin(x, axis=axis), array.argmin(axis))


@pytest.mark.parametrize("axis", [0, 1])
def test_workgroups_compile_nothing_for_a_longer_line(axis, compute_backend):
    for side in (8, 200):
        array = full_range("int32", (side, side))
        same(gl.max(compute_backend.asarray(array), axis=axis), array.max(axis))
        assert compute_backend.stats().compiles == 1


@pytest.mark.parametrize("lanes", [4, 1])
def test_the_shaders_are_valid_for_webgl(lanes, tmp_path):
    functions = [gl.sum, gl.prod, gl.max, gl.argmin, gl.any, gl.cumulative_sum, gl.cumulative_prod]
    texts = {
        text
        for dtype in ("float32", "uint8")
        for axis in (0, 1)
        for function in functions
        for text in fragment_shaders(
            function(gl.Backend("cpu").asarray(np.ones((5, 4), dtype)), axis=axis),
            lanes,
            Shell.WEBGL,
        )
    }
    assert not validate(tmp_path, {f"{at}.frag": text for at, text in enumerate(texts)})


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(1,), (3, 1), (3, 2), (2, 300)])
def test_a_sum_of_negative_zeros_is_positive_as_numpys_is(any_backend, dtype, shape):
    zeros = -np.zeros(shape, dtype)
    for total in (gl.sum, gl.mean):
        found = total(gl.asarray(zeros), axis=-1).numpy()
        assert found.tobytes() == bytes(found.nbytes)
