"""matmul, tensordot and vecdot, against float64 and exact integers."""

from fractions import Fraction

import numpy as np
import pytest

import glbackend as gl
from glbackend import glsl
from glbackend.core.driver_profile import GPU, LLVMPIPE, WEBGL
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Target
from glbackend.graph.plan import plan
from tests.glsl.test_glslang import CPU, validate
from tests.support.product_backends import (
    assert_equals,
    prefer_large_tiles,
    runs_in_tiles,
    skip_if_slow,
    skip_unless_driver_has,
    small_integers,
)


def exact(a, b):
    """By einsum's own loops in float64, which share nothing with the NumPy twin."""
    return np.einsum("...ik,...kj->...ij", a.astype(np.float64), b.astype(np.float64))


def check(a, b, dtype=np.float32):
    assert_equals(gl.asarray(a) @ gl.asarray(b), exact(a, b), dtype)


@pytest.mark.parametrize("large_tiles", [False, True])
def test_sizes_below_at_and_above_each_tile_edge(product_backend, monkeypatch, large_tiles):
    if large_tiles:
        prefer_large_tiles(monkeypatch)
    sides = [3, 4, 5, 7, 8, 9, 63, 64, 65]
    for rows, columns in zip(sides * 2, sides[::-1] + sides[4:] + sides[:4], strict=True):
        for inner in (32, 47) if large_tiles else (32, 33, 47):
            a, b = small_integers(rows, inner), small_integers(inner, columns)
            assert product_backend.renderer is None or runs_in_tiles(gl.asarray(a) @ b)
            check(a, b)


@pytest.mark.parametrize(
    "left, right",
    [
        ((1, 1), (1, 1)),
        ((3, 2), (2, 5)),
        ((37, 1), (1, 41)),
        ((1, 70), (70, 1)),
        ((9, 35), (35, 1)),
        ((1, 601), (601, 7)),
        ((50, 2, 2), (50, 2, 2)),
        ((3, 9, 32), (32, 12)),
        ((9, 32), (3, 32, 10)),
        ((2, 1, 9, 32), (3, 32, 12)),
    ],
    ids=str,
)
def test_thin_batched_and_broadcast_shapes(product_backend, left, right):
    check(small_integers(*left), small_integers(*right))


def test_a_vector_has_no_axis_in_the_result(any_backend):
    vector, stack = small_integers(3), small_integers(2, 3, 3)
    v, s = gl.asarray(vector), gl.asarray(stack)
    assert_equals(v @ v, (vector * vector).sum())
    assert_equals(s @ v, (stack * vector).sum(axis=2))
    assert_equals(v @ s, (stack * vector[:, None]).sum(axis=1))


VIEWS = {
    "corner": lambda x: x[:32, :32],
    "transposed": lambda x: x[:32, :32].T,
    "aligned": lambda x: x[7:39, 8:40],
    "reversed": lambda x: x[:31:-1, :32],
    "misaligned": lambda x: x[:32, 1:33],
    "stepped": lambda x: x[::2, ::2],
    "computed": lambda x: (x[:32, :32] + 1).T,
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_on_either_side(product_backend, name):
    array = small_integers(64, 64)
    tensor = gl.asarray(array)
    view, expected = VIEWS[name](tensor), VIEWS[name](array)
    assert_equals(view @ view, exact(expected, expected))
    assert_equals(view[:2, :5] @ view[:5, 3:6], exact(expected[:2, :5], expected[:5, 3:6]))


def test_a_column_slice_reads_none_of_its_neighbours(product_backend):
    wide = np.full((36, 48), np.nan, np.float32)
    wide[:32, 4:38] = small_integers(32, 34)
    tensor = gl.asarray(wide)
    a, b = np.s_[:9, 4:36], np.s_[:32, 4:38]
    assert_equals(tensor[a] @ tensor[b], exact(wide[a], wide[b]))
    assert_equals(tensor[b] @ tensor[b].T, exact(wide[b], wide[b].T))


@pytest.mark.parametrize("rows, inner, columns", [(1, 3, 1), (1, 33, 1), (9, 33, 5)])
def test_the_zero_over_zero_in_a_spare_lane_stays_out(product_backend, rows, inner, columns):
    ones = gl.asarray(np.ones((rows, inner), np.float32))
    quotient = ones / ones
    gl.realize(quotient)
    assert_equals(quotient @ gl.ones((inner, columns)), np.full((rows, columns), inner))


@pytest.mark.parametrize("rows, inner, columns", [(4, 3, 4), (4, 35, 1), (9, 35, 10), (8, 32, 8)])
def test_nan_and_infinity_reach_their_own_sums_and_no_others(product_backend, rows, inner, columns):
    a, b = small_integers(rows, inner), small_integers(inner, columns)
    a[0, -1], a[1, 0], a[2, 1], b[1, 0] = np.nan, np.inf, -np.inf, 0
    if columns > 1:
        b[-1, -1] = np.inf
    expected = exact(a, b)
    assert np.isnan(expected[2, 0]) and np.isfinite(expected[3, 0])
    check(a, b)


def test_a_ragged_last_step_keeps_nan_to_its_own_sums(product_backend, monkeypatch):
    prefer_large_tiles(monkeypatch)
    a, b = small_integers(9, 47), small_integers(47, 63)
    a[1, 0], b[0, 1] = np.nan, np.inf
    check(a, b)


def test_float32_is_as_accurate_as_its_terms_allow(product_backend):
    skip_if_slow(product_backend)
    rng = np.random.default_rng(0)
    for rows, inner, columns in [(16, 9000, 16), (1, 100_000, 1), (1, 100_000, 3)]:
        a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
        np.testing.assert_allclose((gl.asarray(a) @ b).numpy(), exact(a, b), rtol=1e-5)


def test_long_sums_meet_no_loop_limit(product_backend):
    skip_if_slow(product_backend)
    assert float(gl.ones(100_000) @ gl.ones(100_000)) == 100_000
    check(small_integers(8, 270_000), small_integers(270_000, 8))


def test_a_sum_of_two_to_the_25_ones(any_backend):
    skip_if_slow(any_backend)
    assert float(gl.ones(2**25) @ gl.ones(2**25)) == 2**25


@pytest.mark.parametrize("rows, columns", [(1, 1), (9, 10)])
def test_float16_is_summed_in_float32_and_rounded_once(product_backend, rows, columns):
    a, b = np.ones((rows, 36), np.float16), np.ones((36, columns), np.float16)
    a[:, :3] = [60000, 2048, -60000]
    b[[0, 2]] = 4  # so that the products pass float16's largest value
    assert_equals(gl.asarray(a) @ b, np.full((rows, columns), 2080), np.float16)  # from 2081


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_integers_are_exact_and_wrap(any_backend, dtype):
    check_integers(dtype)


def test_integers_in_every_tiling(product_backend, monkeypatch):
    prefer_large_tiles(monkeypatch)
    check_integers("int32")


def check_integers(dtype):
    rng, limits = np.random.default_rng(1), np.iinfo(dtype)
    for rows, inner, columns in [(2, 3, 2), (16, 32, 16)]:
        a = rng.integers(limits.min, limits.max, (rows, inner), dtype, endpoint=True)
        b = rng.integers(limits.min, limits.max, (columns, inner), dtype, endpoint=True)
        wrapped = (a.astype(object) @ b.T.astype(object) % 2**32).astype(np.uint32)
        assert_equals(gl.asarray(a) @ gl.asarray(b).T, wrapped, dtype)


def test_host_dtypes_keep_their_precision():
    large = np.full((16, 16), 2**28 + 1, np.int64)
    assert (CPU.asarray(large) @ large).tolist()[0][0] == 16 * (2**28 + 1) ** 2
    assert (CPU.asarray(np.float64([1, 2**-40])) @ np.float64([1, 1])).item() == 1 + 2**-40
    assert gl.vecdot(CPU.asarray([1j, 2]), CPU.asarray([1j, 1j])).item() == 1 + 2j


def test_mmm_of_int8_then_q_scale_is_exact_in_no_more_launches(gl_backend):
    rng = np.random.default_rng(2)
    a, b = (rng.integers(-128, 128, (size, 64), np.int8) for size in (9, 12))
    a[0], b[0] = -128, -128
    bias = rng.integers(-1000, 1000, 12, np.int32)
    mmm = gl.compat.kernel("tract", "mmm")
    left, right, scale = gl.asarray(a), gl.asarray(b).T, np.float32(0.0123)

    start = gl_backend.stats().launches
    sums = a.astype(np.int64) @ b.T
    assert_equals(mmm(left, right), sums, np.int32)
    middle = gl_backend.stats().launches
    expected = [[round(int(x) * Fraction(float(scale))) for x in row] for row in sums + bias]
    assert_equals(gl.q_scale(mmm(left, right) + bias, scale), expected, np.int32)
    assert gl_backend.stats().launches - middle == middle - start


def test_empty_shapes(any_backend):
    assert_equals(gl.zeros((2, 0)) @ gl.zeros((0, 3)), np.zeros((2, 3)))
    assert_equals(gl.zeros(0, dtype=gl.int8) @ gl.zeros(0, dtype=gl.int8), 0, np.int8)
    assert_equals(gl.ones((0, 2, 3)) @ gl.ones((3, 4)), np.zeros((0, 2, 4)))


@pytest.mark.parametrize("launch", ["auto", "fragment", "compute"])
def test_operands_that_fill_a_small_texture(new_backend, shared_backends, launch):
    skip_unless_driver_has(launch, shared_backends("packed"))
    with new_backend(max_texture_size=17, launch=launch):  # which holds 1,088 elements
        for rows, inner, columns in [(32, 32, 32), (33, 32, 32), (32, 33, 32), (32, 32, 34)]:
            check(small_integers(rows, inner), small_integers(inner, columns))
        check(small_integers(1088, 1), small_integers(1, 1))
        check(small_integers(1, 1088), small_integers(1088, 1))
        check(small_integers(4, 272), small_integers(272, 4))


def test_a_tall_matrix_in_a_lowered_texture_limit(new_backend):
    with new_backend(max_texture_size=2048) as backend:
        skip_if_slow(backend)
        tall = small_integers(71194, 32)
        check(tall, small_integers(32, 8))
        assert_equals(gl.asarray(tall).T @ tall, exact(tall.T, tall))


def test_a_product_in_several_launches(product_backend, monkeypatch):
    prefer_large_tiles(monkeypatch)
    if device := product_backend._engine.device:
        profile = device.target.profile._replace(work_between_waits=1)
        monkeypatch.setattr(device, "target", device.target._replace(profile=profile))
    check(small_integers(70, 32), small_integers(32, 66))


@pytest.mark.parametrize("options", [{}, {"workgroups": True}], ids=["fragment", "workgroups"])
def test_no_launch_of_a_huge_product_outlasts_a_watchdog(options):
    target = Target(4, 16384, **options)
    for left, right in [((16384, 16384), (16384, 16384)), ((2**29,), (2**29,))]:
        (step,) = plan([(gl.ones(left, device=CPU) @ gl.ones(right, device=CPU))._node])
        total = 0
        for launch in glsl.lower(step.kernel, target).passes:
            for _, width, first, end in launch.windows():
                work = (end - first) * (1 if launch.groups else width) * launch.work
                assert work <= GPU.work_between_waits
                total += work
        assert total >= np.prod(left) * np.prod(right[1:])


def test_new_sizes_compile_nothing(product_backend):
    def product(length):
        check(small_integers(length, 32), small_integers(32, length))
        check(small_integers(length, length), small_integers(length, 32))

    for length in (8, 9):
        product(length)
    before = product_backend.stats().compiles
    for length in (3, 12, 30, 33):
        product(length)
    assert product_backend.stats().compiles == before


def test_each_launch_has_its_own_kind_of_shader(new_backend, shared_backends):
    skip_unless_driver_has("compute", shared_backends("packed"))

    def text(launch):
        x = new_backend(launch=launch).asarray(small_integers(64, 64))
        return gl.explain(x @ x)

    assert "#version 430" not in text("fragment")
    assert "local_size" in text("auto")
    assert "barrier()" in text("compute")


def test_operators(any_backend):
    a, b = small_integers(3, 3), small_integers(2, 3)
    assert_equals(b @ gl.asarray(a), exact(b, a))
    assert_equals([[1, 2, 3]] @ gl.asarray(a), exact(np.array([[1, 2, 3]]), a))
    x = gl.asarray(a)
    rows = x[1:]
    rows @= x
    assert_equals(x, np.vstack([a[:1], exact(a[1:], a)]))
    with pytest.raises(ValueError, match="in place would turn"):
        x @= b.T


def test_tensordot(any_backend):
    a, b = small_integers(2, 3, 4), small_integers(3, 4, 5)
    x, y = gl.asarray(a), gl.asarray(b)
    assert_equals(gl.tensordot(x, y), np.einsum("ijk,jkl->il", a, b))
    assert_equals(gl.tensordot(x, y, axes=([-1, 1], [1, 0])), np.einsum("ijk,jkl->il", a, b))
    assert_equals(gl.tensordot(x, y, axes=([1], [0])), np.einsum("ijk,jlm->iklm", a, b))
    assert_equals(gl.tensordot(x[0], y[0], axes=0), np.multiply.outer(a[0], b[0]))
    assert_equals(gl.tensordot(gl.asarray(2.0), gl.asarray(3.0), axes=0), 6)


def test_vecdot(any_backend):
    a, b = small_integers(2, 5, 1), small_integers(5, 3)
    assert_equals(gl.vecdot(gl.asarray(a), gl.asarray(b), axis=-2), (a * b).sum(axis=-2))
    assert_equals(gl.vecdot(gl.asarray(b), gl.asarray(b[0])), (b * b[0]).sum(axis=-1))


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda x: x @ x, ValueError, "3 columns meet 2 rows"),
        (lambda x: x @ 2, ValueError, "not scalars"),
        (lambda x: gl.ones((2, 1, 2)) @ gl.ones((3, 2, 1)), ValueError, "do not broadcast"),
        (lambda x: (x > 0) @ (x > 0).T, TypeError, "not bool"),
        (lambda x: x @ "text", TypeError, "unsupported operand"),
        (lambda x: x @ gl.Backend("cpu").asarray([1, 2, 3]), ValueError, "different backends"),
        (lambda x: gl.tensordot(x, x, axes=3), ValueError, "cannot sum over 3"),
        (lambda x: gl.tensordot(x, x.T), ValueError, "differ in size"),
        (lambda x: gl.tensordot(x, x, axes=([0, 0], [0, 1])), ValueError, "twice"),
        (lambda x: gl.vecdot(x, x[:, :1]), ValueError, "3 and 1 elements"),
        (lambda x: gl.vecdot(x, x[0], axis=-2), ValueError, "out of range"),
    ],
)
def test_bad_input_is_refused_at_the_call(call, error, message):
    with CPU, pytest.raises(error, match=message):
        call(gl.ones((2, 3)))


@pytest.mark.parametrize("lanes", [4, 1])
@pytest.mark.parametrize("large_tiles", [False, True])
def test_every_shader_of_a_product_is_valid(lanes, tmp_path, monkeypatch, large_tiles):
    if large_tiles:
        prefer_large_tiles(monkeypatch)
    launches = [
        (Shell.FRAGMENT, {"profile": LLVMPIPE}),
        (Shell.WEBGL, {"profile": WEBGL}),
        (Shell.COMPUTE, {"workgroups": True, "compute": True}),
    ]
    tensors = []
    for dtype in ("float32", "float16", "int8", "uint32"):
        x = CPU.asarray(np.ones((36, 36), dtype))
        images = gl.reshape(x, (4, 9, 6, 6))
        tensors += [x @ x, x.T @ x.T, (x + x) @ x[:, 1:], x[0] @ x[0], x[:2, :2] @ x[:2, :2]]
        tensors += [gl.nn.conv2d(images, images, padding=2)]
        tensors += [gl.nn.conv2d(images[0, :4], images[:, :1, :3, :3], padding=1, groups=4)]
        tensors += [
            gl.nn.conv2d(images[0, :4], images[:, :1, :2, :5], stride=2, padding=1, groups=4)
        ]
        tensors += [gl.nn.max_pool2d(images, 3, 1), gl.nn.avg_pool2d(images, 3)]
        tensors += [x[1:] @ (gl.astype(x, gl.float32) * x[0])[:, 1:] > 0]
    texts = {
        shader(launch.program.body(), shell): "comp" if shell == Shell.COMPUTE else "frag"
        for shell, options in launches
        for step in plan([tensor._node for tensor in tensors])
        for launch in glsl.lower(step.kernel, Target(lanes, 4096, **options)).passes
    }
    files = {f"{at}.{suffix}": text for at, (text, suffix) in enumerate(texts.items())}
    assert not validate(tmp_path, files)
