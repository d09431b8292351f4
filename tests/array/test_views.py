"""Storage, broadcasting and strided views, on shaders and on NumPy."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL, DOUBLES


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


@pytest.mark.parametrize("dtype", sorted(ALL, key=str), ids=str)
def test_a_view_keeps_every_bit(any_backend, dtype):
    # Random bytes hold subnormals and signalling NaNs.
    top = 2 if dtype.kind == "b" else 256
    raw = np.random.default_rng(0).integers(top, size=(67, 71 * dtype.itemsize), dtype=np.uint8)
    array = raw.view(dtype)
    x = gl.asarray(array)
    assert x.numpy().tobytes() == array.tobytes()
    assert x.T.numpy().dtype == dtype
    assert x.T.numpy().tobytes() == array.T.tobytes()


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((5,), ()),
        ((5, 1), (1, 3)),
        ((7, 2), (2,)),
        ((3, 1, 2, 1), (5, 1, 3)),
        ((0, 3), (3,)),
        ((4, 0), (4, 1)),
        ((2, 1) * 5, (1, 2) * 5),
        ((1,) * 40 + (3,), (2, 1)),
        ((301, 257), (301, 1)),
    ],
)
def test_broadcasting(any_backend, left, right):
    a, b = counting(*left), counting(*right)
    result = (gl.asarray(a) * 1000 + gl.asarray(b)).numpy()
    np.testing.assert_array_equal(result, a * 1000 + b, strict=True)


def test_random_views_between_ops(any_backend):
    rng = np.random.default_rng(1)
    for _ in range(15):
        want = counting(2, 3, 4, 5)
        got = gl.asarray(want)
        for _ in range(rng.integers(1, 6)):
            order = tuple(rng.permutation(want.ndim))
            shape = (*rng.permutation([2, 3, 4])[: rng.integers(1, 4)], -1)
            got = gl.reshape(gl.permute_dims(got, order), shape)
            want = want.transpose(order).reshape(shape)
            if rng.random() < 0.5:
                row = counting(want.shape[-1])
                got, want = got * 3 + gl.asarray(row), want * 3 + row
            if rng.random() < 0.3:
                got, want = (xp.broadcast_to(x, (2, *x.shape)) for xp, x in ((gl, got), (np, want)))
        np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_views_run_inside_the_shader_that_reads_them(gl_backend):
    array = counting(3, 5, 7)
    before = gl_backend.stats().launches
    turned = gl.reshape(gl.permute_dims(gl.asarray(array) + 1, (2, 0, 1)), (21, 5))
    result = (gl.broadcast_to(turned, (2, 21, 5)) * 2).numpy()
    assert gl_backend.stats().launches == before + 1
    np.testing.assert_array_equal(result[1], (array + 1).transpose(2, 0, 1).reshape(21, 5) * 2)


def test_indices_past_float32s_whole_numbers(new_backend):
    backend = new_backend()
    if "softpipe" in backend.renderer:
        pytest.skip("too large for an interpreter")
    array = np.random.default_rng(0).integers(256, size=(3, 2**23 + 1), dtype=np.uint8)
    np.testing.assert_array_equal(backend.asarray(array).T.numpy(), array.T)


@pytest.mark.parametrize("packed", [True, False])
def test_a_small_texture_limit(new_backend, packed):
    backend = new_backend(packed=packed, max_texture_size=11)
    array = counting(8, 11 * (4 if packed else 1))
    np.testing.assert_array_equal((backend.asarray(array).T + 1).numpy(), array.T + 1)
    with pytest.raises(gl.OutOfMemoryError, match="11 texels a side"):
        backend.asarray(counting(array.size + 1)).numpy()


@pytest.mark.parametrize("dtype", sorted(DOUBLES, key=str), ids=str)
def test_without_doubles_nothing_is_narrowed(new_backend, no_doubles, dtype):
    array = np.array([[2**24 + 1, 3]]).astype(dtype)
    backend = new_backend(strict=False)
    x = backend.asarray(array)
    np.testing.assert_array_equal(x.T.numpy(), array.T, strict=True)
    with pytest.warns(gl.FallbackWarning, match=f"add.*{dtype}"):
        np.testing.assert_array_equal((x + x).numpy(), array + array, strict=True)
    assert backend.stats().launches == 0


def test_bad_shapes_raise_at_the_call(any_backend):
    x = gl.asarray(counting(2, 3))
    for mistake in (
        lambda: x + gl.asarray(counting(2)),
        lambda: gl.reshape(x, (4, -1)),
        lambda: gl.reshape(x, (-1, -1)),
        lambda: gl.reshape(x, (-2, -3)),
        lambda: gl.reshape(x.T, (6,), copy=False),
        lambda: gl.permute_dims(x, (0, 0)),
        lambda: gl.permute_dims(x, (0,)),
        lambda: gl.permute_dims(x, (0, 2)),
        lambda: gl.broadcast_to(x, (3,)),
    ):
        with pytest.raises(ValueError):
            mistake()
