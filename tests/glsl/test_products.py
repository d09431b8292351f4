"""Each way to run a product: its values, its launches, and the textures that it needs."""

import numpy as np
import pytest

import glbackend as gl
from glbackend import glsl
from glbackend.core.driver_profile import GPU, LLVMPIPE, WEBGL
from glbackend.glsl.products import contraction
from glbackend.glsl.storage import Target
from glbackend.graph.plan import plan
from tests.glsl.test_glslang import CPU
from tests.graph.test_launches import launching
from tests.support.product_backends import (
    assert_equals,
    prefer_large_tiles,
    skip_if_slow,
    skip_unless_driver_has,
    small_integers,
    use_profile,
)

TARGETS = {
    "llvmpipe": Target(4, 16384, LLVMPIPE),
    "llvmpipe-workgroups": Target(4, 16384, LLVMPIPE, workgroups=True),
    "gpu": Target(4, 16384, GPU),
    "gpu-compute": Target(4, 16384, GPU, compute=True, workgroups=True),
    "webgl": Target(4, 16384, WEBGL),
}


def passes_of(tensor, target):
    steps = plan([tensor._node], profile=target.profile)
    return [launch for step in steps for launch in glsl.lower(step.kernel, target).passes]


def unfilled(*shape, dtype=np.float32):
    return CPU.asarray(np.zeros(shape, dtype))


def layer(xp, x, weight, bias, residual):
    return xp.astype(xp.maximum((x @ weight.T + bias) * 2, 0) - residual, xp.int16)


def layer_inputs(make, rows, inner, columns):
    return make(rows, inner), make(columns, inner), make(columns), make(rows, columns)


@pytest.mark.parametrize("large_tiles", [False, True])
def test_an_epilogue_gives_its_values_in_no_more_launches(
    product_backend, monkeypatch, large_tiles
):
    if large_tiles:
        prefer_large_tiles(monkeypatch)
    for sizes in [(9, 32, 12), (2, 4200, 5)] if large_tiles else [(9, 32, 13), (3, 2, 3)]:
        arrays = layer_inputs(small_integers, *sizes)
        x, weight, *others = map(gl.asarray, arrays)
        start = product_backend.stats().launches
        gl.realize(x @ weight.T)
        middle = product_backend.stats().launches
        assert_equals(layer(gl, x, weight, *others), layer(np, *arrays), np.int16)
        assert product_backend.stats().launches - middle == middle - start


def test_an_epilogue_rounds_as_separate_ops_do(gl_backend):
    rng = np.random.default_rng(0)
    x, weight, bias = (gl.asarray(rng.standard_normal((8, 8), np.float32)) for _ in range(3))
    fused = gl.gelu((x @ weight) * 1.1 + bias).numpy()
    product = x @ weight
    gl.realize(product)
    assert_equals(gl.gelu(product * 1.1 + bias), fused)


@pytest.mark.parametrize("name", TARGETS)
def test_the_launches_of_a_layer(name):
    target = TARGETS[name]

    def launches(*sizes):
        return len(passes_of(layer(gl, *layer_inputs(unfilled, *sizes)), target))

    assert launches(16, 32, 16) == launches(15, 33, 17) == launches(1, 64, 1001) == 1
    assert launches(1024, 1024, 1024) == (1 if target.workgroups else 2)
    assert launches(64, 9000, 64) == 2  # the second adds up the parts


def nibbles(xp, packed, axis):
    return xp.astype(xp.stack([packed & 15, packed >> 4], axis=axis), xp.float32)


# Each makes a float32 matrix (terms, columns) from `get(dtype, *shape)`.
WEIGHTS = {
    "float16": lambda xp, get, k, n: xp.astype(get("float16", n, k), xp.float32).T,
    "by tensor": lambda xp, get, k, n: (xp.astype(get("uint8", k, n), xp.float32) - 3) * 0.5,
    "by channel": lambda xp, get, k, n: (get("int8", n, k) * get("float32", n, 1)).T,
    "by column, with zero points": lambda xp, get, k, n: (
        (xp.astype(get("uint8", k, n), xp.float32) - get("uint8", n)) * get("float16", n)
    ),
    "by block": lambda xp, get, k, n: (
        xp.reshape(get("int8", n, k // 8, 8) * get("float32", n, k // 8, 1), (n, k)).T
    ),
    "by block of rows": lambda xp, get, k, n: xp.reshape(
        get("int8", k // 6, 6, n) * get("float32", k // 6, 1, n), (k, n)
    ),
    "4 bits, interleaved": lambda xp, get, k, n: (
        xp.reshape(
            (nibbles(xp, get("uint8", n, k // 8, 4), -1) - 8) * get("float16", n, k // 8, 1, 1),
            (n, k),
        ).T
    ),
    "4 bits, in half blocks": lambda xp, get, k, n: (
        xp.reshape(
            nibbles(xp, get("uint8", n, k // 8, 4), -2) * get("float32", n, k // 8, 1, 1), (n, k)
        ).T
    ),
    "4 bits, with zero points of 4 bits": lambda xp, get, k, n: (
        xp.reshape(
            (
                nibbles(xp, get("uint8", n, k // 8, 4), -1)
                - xp.reshape(nibbles(xp, get("uint8", n, -(-k // 16)), -1), (n, -1, 1, 1))[
                    :, : k // 8
                ]
            )
            * get("float32", n, k // 8, 1, 1),
            (n, k),
        ).T
    ),
    "4 bits, down the columns": lambda xp, get, k, n: (
        xp.reshape(nibbles(xp, get("uint8", k // 2, n), 1), (k, n)) * get("float32", n)
    ),
    "rolled": lambda xp, get, k, n: xp.astype(xp.roll(get("int8", k, n), 1, axis=1), xp.float32),
}


def levels(dtype, *shape):
    if dtype == "uint8":
        return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)
    return small_integers(*shape, dtype=dtype)


def check_weights(name, rows, terms, columns):
    x = small_integers(rows, terms)
    weight = WEIGHTS[name](gl, lambda *spec: gl.asarray(levels(*spec)), terms, columns)
    expected = x.astype(np.float64) @ WEIGHTS[name](np, levels, terms, columns)
    assert_equals(gl.asarray(x) @ weight, expected)


@pytest.mark.parametrize("name", WEIGHTS)
def test_narrow_weights(any_backend, name):
    check_weights(name, 1, 24, 12)
    check_weights(name, 5, 48, 7)


@pytest.mark.parametrize("name", ["by block of rows", "4 bits, interleaved"])
def test_narrow_weights_in_large_tiles(product_backend, monkeypatch, name):
    prefer_large_tiles(monkeypatch)
    check_weights(name, 9, 72, 12)
    if name.startswith("by"):
        check_weights(name, 1, 72, 44)


@pytest.mark.slow
@pytest.mark.parametrize("launch", ["fragment", "compute"])
@pytest.mark.parametrize("terms", [48, 72], ids=["even blocks", "odd blocks"])
def test_packed_zero_points_in_a_gpus_large_tiles(
    new_backend, shared_backends, monkeypatch, launch, terms
):
    skip_unless_driver_has(launch, shared_backends("packed"))
    prefer_large_tiles(monkeypatch)
    name = "4 bits, with zero points of 4 bits"
    with new_backend(launch=launch) as backend:
        skip_if_slow(backend)
        use_profile(backend, "gpu")
        check_weights(name, 9, terms, 13)
        x = small_integers(terms, 11)
        weight = WEIGHTS[name](gl, lambda *spec: gl.asarray(levels(*spec)), terms, 13)
        assert_equals(weight.T @ gl.asarray(x), WEIGHTS[name](np, levels, terms, 13).T @ x)


@pytest.mark.parametrize("name", WEIGHTS)
@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_narrow_weights_are_never_widened_into_a_texture(name, target):
    terms, columns = 1536, 2051
    for rows in (1, 128):
        weight = WEIGHTS[name](gl, lambda dtype, *x: unfilled(*x, dtype=dtype), terms, columns)
        for launch in passes_of(unfilled(rows, terms) @ weight, target):
            assert sum(4 * slot.width * slot.rows for slot in launch.outputs) < weight.size // 2


def test_a_large_int8_matrix_fits_a_small_memory_limit(new_backend):
    with new_backend(memory_limit=128 << 20) as backend:
        skip_if_slow(backend)
        rows = small_integers(7, 768, dtype=np.int8)
        matrix, x = np.resize(rows, (50_257, 768)), small_integers(768)
        result = gl.asarray(x) @ (gl.asarray(matrix).T * 0.5)
        assert_equals(result, np.resize(rows @ x * 0.5, len(matrix)))


@pytest.mark.parametrize("jitted", [False, True])
@pytest.mark.parametrize("held", [False, True])
def test_weights_stay_narrow_when_they_are_used_again(new_backend, jitted, held):
    packed, x = levels("uint8", 512, 256), small_integers(512)

    def widened(xp, data):
        return xp.reshape(nibbles(xp, data, -1) - 8, (512, 512)) / 4

    with new_backend(memory_limit=2 * packed.nbytes):
        data = gl.asarray(packed)
        kept = widened(gl, data)

        def twice(v):
            weight = kept if held else widened(gl, data)
            return v @ weight + weight @ v

        function, expected = gl.jit(twice) if jitted else twice, widened(np, packed)
        for _ in range(3):
            assert_equals(function(gl.asarray(x)), x @ expected + expected @ x)


@pytest.mark.parametrize("launch", ["fragment", "compute"])
def test_a_gpu_sums_a_large_matrix_by_a_vector_in_turns(new_backend, shared_backends, launch):
    skip_unless_driver_has(launch, shared_backends("packed"))
    with new_backend(launch=launch) as backend:
        skip_if_slow(backend)
        use_profile(backend, "gpu")
        matrices, vectors = small_integers(2, 515, 1027), small_integers(2, 1027, 1)
        result = gl.asarray(matrices) @ vectors
        assert "u_parts" in gl.explain(result)
        assert_equals(result, matrices @ vectors)
        check_weights("4 bits, interleaved", 1, 1040, 1030)


@pytest.mark.parametrize(
    "name", ["by channel", "4 bits, interleaved", "4 bits, with zero points of 4 bits"]
)
def test_a_workgroup_sums_a_vector_in_one_launch(gpu_workgroups, name):
    # Around the edges of a texel, of a workgroup's texels, and of the stretches that make one turn.
    for terms, columns in [(128, 3), (1008, 17), (1024, 4), (1040, 15), (4112, 16)]:
        with launching(gpu_workgroups, 1):
            check_weights(name, 1, terms, columns)


def test_a_workgroup_sums_stacks_of_vectors_and_keeps_nan_to_its_own_sum(gpu_workgroups):
    matrices, vectors = small_integers(3, 36, 515), small_integers(3, 515, 1)
    matrices[1, 7, 0], matrices[2, 35, 514] = np.nan, np.inf
    with launching(gpu_workgroups, 1), np.errstate(invalid="ignore"):
        expected = (matrices * vectors.mT).sum(2, keepdims=True) * 2
        assert_equals(gl.asarray(matrices) @ vectors * 2, expected)


@pytest.mark.parametrize("name", ["4 bits, interleaved", "4 bits, with zero points of 4 bits"])
@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_a_vector_fetches_each_texel_of_4_bit_weights_once(name, target):
    weight = WEIGHTS[name](gl, lambda dtype, *x: unfilled(*x, dtype=dtype), 2048, 2048)
    sums, *_ = passes_of(unfilled(2048) @ weight, target)
    of_bytes = [read for read in sums.program.right.reads if read.dtype and not read.is_held]
    assert [read.is_paired for read in of_bytes] == [True]


def test_the_largest_tile_is_for_products_that_fill_every_core():
    def tile(*sizes):
        (sums,) = passes_of(unfilled(*sizes[:-1]) @ unfilled(*sizes[-2:]), TARGETS["gpu-compute"])
        return sums.program.tiling.rows, sums.program.tiling.columns, sums.program.tiling.threads

    assert tile(4096, 4096, 4096) == tile(32, 512, 1024, 512) == (128, 128, 256)
    assert tile(1024, 1024, 1024) == tile(1 << 15, 256, 64) == (64, 64, 128)


@pytest.mark.slow
def test_sizes_around_the_edges_of_the_largest_tile(gpu_workgroups, monkeypatch):
    prefer_large_tiles(monkeypatch)
    monkeypatch.setattr(contraction, "_LARGE_TILE_WAVES", 0)
    for rows, inner, columns in [(127, 31, 129), (128, 32, 128), (129, 33, 127), (65, 68, 260)]:
        left, right = small_integers(2, rows, inner), small_integers(2, inner, columns)
        left[1, -1, 0] = np.nan
        product = gl.asarray(left) @ right + 1
        assert "#define THREADS 256" in gl.explain(product)
        assert_equals(product, left @ right + 1)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bit_integers_in_tiles(product_backend, monkeypatch, dtype):
    prefer_large_tiles(monkeypatch)
    rng = np.random.default_rng(0)
    for rows, inner, columns in [(7, 3, 9), (8, 4, 8), (9, 4101, 7)][
        : 3 if dtype == np.int64 else 1
    ]:
        left, right = (rng.integers(0, 2**64, (n, inner), np.uint64) for n in (rows, columns))
        left, right = left.astype(dtype), right.astype(dtype).T
        assert_equals(gl.asarray(left) @ right, left @ right, dtype)


def test_64_bit_integers_get_tiles_on_every_driver():
    for target in TARGETS.values():
        x = unfilled(256, 256, dtype=np.int64)
        programs = [launch.program for launch in passes_of(x @ x, target)]
        assert any(hasattr(x, "tiling") and x.tiling.own_rows > 1 for x in programs)


def test_heads_that_are_joined_again_are_read_in_place(gl_backend):
    heads, weight = small_integers(3, 8, 12), small_integers(36, 8)
    joined = gl.reshape(gl.permute_dims(gl.asarray(heads), (1, 0, 2)), (8, 36))
    before = gl_backend.stats().launches
    assert_equals(joined @ weight, heads.transpose(1, 0, 2).reshape(8, 36) @ weight)
    assert gl_backend.stats().launches == before + 1
