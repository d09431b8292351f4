"""Attention in each of its forms, against float64."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.cpu import attention as twin
from glbackend.glsl.attention import lowering
from glbackend.qualification.references import layers
from tests.support.product_backends import skip_if_slow, skip_unless_driver_has

attention = gl.nn.scaled_dot_product_attention
expected_attention = layers.scaled_dot_product_attention


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def on(*kinds, slow=()):
    """Choose among the products' backends. Each compiles its own programs, which takes long."""
    marked = [pytest.param(kind, marks=pytest.mark.slow) for kind in slow]
    return pytest.mark.parametrize("product_backend", [*kinds, *marked], indirect=True)


FORMS = ("auto", "fragment", "auto-gpu")
SCALAR_FORMS = ("auto-scalar", "fragment-scalar", "compute-scalar")


def tensors(arguments):
    return {
        name: gl.asarray(x) if isinstance(x, np.ndarray) else x for name, x in arguments.items()
    }


def assert_right(query, key, value, tolerance=2e-6, **options):
    arguments = {"query": query, "key": key, "value": value, **options}
    found = attention(**tensors(arguments)).numpy()
    assert found.dtype == query.dtype
    np.testing.assert_allclose(found, expected_attention(**arguments), rtol=0, atol=tolerance)


def inputs(batch, queries, keys, features=8, width=None):
    return (
        normal(*batch, queries, features),
        normal(*batch, keys, features, seed=1),
        normal(*batch, keys, width or features, seed=2),
    )


@on("cpu", *FORMS, slow=[*SCALAR_FORMS, "fragment-webgl"])
def test_causal_attention_over_several_tiles(product_backend):
    assert_right(*inputs((2,), 70, 67), is_causal=True)


@on("cpu", slow=FORMS)
def test_sizes_around_the_edges_of_tiles(product_backend):
    skip_if_slow(product_backend)
    for queries, keys in [(1, 1), (63, 65), (64, 64), (65, 129), (130, 3), (1, 700), (9, 300)]:
        for is_causal in (False, True):
            assert_right(*inputs((3,), queries, keys), is_causal=is_causal)


@on("cpu", slow=["fragment", "auto-gpu", "auto-scalar", "compute-scalar"])
def test_wide_heads_of_an_odd_size(product_backend):
    assert_right(*inputs((2,), 33, 35, 37, 133), tolerance=4e-6)


@on("cpu", slow=[*FORMS, "fragment-scalar"])
def test_masks(product_backend):
    arrays = inputs((2, 3), 33, 72)
    is_open = normal(2, 1, 33, 72) > 0
    is_open[0, 0, 5], is_open[1, 0, 7, :70] = False, False
    assert_right(*arrays, attn_mask=is_open)
    arrays = inputs((2, 3), 33, 71)
    added = np.where(is_open[:, :, :1, :71], 3 * normal(3, 1, 71), -np.inf)
    added[1, 1] = -np.inf
    added[1, 2] = np.finfo(np.float32).min  # which hides no key, and swamps every score
    assert_right(*arrays, attn_mask=added, scale=0.3)


@pytest.mark.slow
def test_views_and_odd_masks(any_backend):
    query, key, value = (x.swapaxes(1, 2) for x in inputs((2, 6), 3, 3))
    views = [gl.permute_dims(gl.asarray(x), (0, 2, 1, 3)) for x in inputs((2, 6), 3, 3)]
    square = normal(6, 6) > -0.5
    for mask, given in [
        (square.T, gl.asarray(square).T),
        (square[:, :1], gl.asarray(square[:, :1])),
        (np.tri(6, dtype=bool), gl.arange(6) <= gl.arange(6)[:, None]),
        (np.False_, False),
    ]:
        expected = expected_attention(query, key, value, mask)
        np.testing.assert_allclose(attention(*views, given), expected, atol=2e-6)
    found = attention(views[0][..., 1:5], gl.flip(views[1], axis=2)[..., :4], views[2][:1, :1])
    expected = expected_attention(query[..., 1:5], key[:, :, ::-1, :4], value[:1, :1])
    np.testing.assert_allclose(found, expected, atol=2e-6)


@on("cpu", slow=[*FORMS, "compute-scalar"])
@pytest.mark.parametrize("queries", [1, 40])
def test_grouped_heads_over_a_cache_that_ends_in_nan(product_backend, queries):
    query, (_, key, value) = normal(3, 6, queries, 8), inputs((3, 2), 1, 301)
    lengths = np.int32([[301], [0], [34]])
    key[1:, :, 34:] = value[1:, :, 34:] = np.nan
    options = {"enable_gqa": True, "key_length": lengths}
    assert_right(query, key, value, is_causal=True, **options)
    assert_right(query, key, value, **options)


def test_heads_that_differ_between_keys_and_values(shared_backends):
    query, mask = normal(2, 12, 1, 4), normal(12, 1, 5) > -1
    with shared_backends("cpu"):
        for keys, values in [(2, 3), (2, 4), (1, 6), (12, 1), (1, 1)]:
            arrays = query, normal(2, keys, 5, 4), normal(values, 5, 3)
            assert_right(*arrays, attn_mask=mask, enable_gqa=True)
            assert_right(*arrays, key_length=np.arange(12) % 6, enable_gqa=True)


def test_a_length_that_changes_needs_no_new_trace(any_backend):
    arrays = inputs((2,), 1, 301)
    step = gl.jit(lambda length, *x: attention(*x, key_length=length))
    traces = any_backend.stats().traces
    for length in (1, 2, 150, 301):
        found = step(gl.asarray(length, gl.int32), *map(gl.asarray, arrays))
        np.testing.assert_allclose(found, expected_attention(*arrays, key_length=length), atol=2e-6)
    assert any_backend.stats().traces == traces + 1


@on("cpu", *FORMS)
@pytest.mark.parametrize("queries", [1, 70])
def test_scores_that_are_huge_or_not_finite(product_backend, queries):
    query, key, value = np.zeros((5, queries, 8), np.float32), *inputs((5,), 1, 67)[1:]
    query[..., 0] = 1e20
    key[..., 0] = np.linspace(-1e10, 1e10, 67)
    key[1, :66, 0] = -1e30  # all scores but one overflow downwards
    key[2, :, 0] = -1e30  # and then all
    key[3, 20, 0], key[4, 40, 1] = 1e30, np.nan
    found = attention(*map(gl.asarray, (query, key, value))).numpy()
    np.testing.assert_array_equal(found[:2], np.repeat(value[:2, -1:], queries, axis=1))
    assert np.isnan(found[2:]).all()


def test_float16_is_rounded_once(any_backend):
    arrays = [x.astype(np.float16) for x in inputs((2,), 5, 40)]
    found = attention(*map(gl.asarray, arrays)).numpy()
    assert found.dtype == np.float16
    np.testing.assert_allclose(found, expected_attention(*arrays), rtol=2**-11, atol=1e-6)


@pytest.mark.slow
def test_float64(gl_backend, needs_doubles):
    arrays = [x.astype(np.float64) / 3 for x in inputs((2,), 5, 4200)]
    added = np.where(normal(5, 1) > 0, normal(4200).astype(np.float64), -np.inf)
    assert_right(*arrays, attn_mask=added, tolerance=1e-15)


def test_lines_too_long_for_one_loop(shared_backends):
    with shared_backends("cpu"):
        query, key, value = inputs((2,), 3, 6, 8200, 2)
        value[0, 4:] = np.nan
        assert_right(query, key, value, key_length=np.int32([4, 2]), is_causal=True)


def test_nothing_to_attend_to_or_with(any_backend):
    assert_right(*inputs((2,), 3, 0))
    assert_right(*inputs((0,), 3, 4))
    assert_right(*inputs((2,), 3, 4, 0, 8))


@pytest.mark.parametrize("mode", [pytest.param("gl", marks=pytest.mark.slow), "cpu"])
def test_blocks_join_up(new_backend, monkeypatch, mode):
    monkeypatch.setattr(lowering, "_BLOCK_TERMS", 3000)
    monkeypatch.setattr(twin, "_BLOCK_SCORES", 3000)
    with new_backend(launch="fragment") if mode == "gl" else gl.Backend("cpu"):
        assert_right(*inputs((2,), 150, 67), is_causal=True)
        assert_right(*inputs((2, 9), 9, 67), key_length=np.arange(18).reshape(2, 9) * 3)


@on(slow=["cpu", *FORMS, "fragment-scalar"])
@pytest.mark.parametrize("keys", [4096, 20_000, 300_000])
def test_a_long_sum_is_whole_and_accurate(product_backend, keys):
    skip_if_slow(product_backend)
    query, key, value = inputs((1,), 1 if keys > 20_000 else 33, keys)
    is_blas = product_backend._engine.device is None
    assert_right(query, key, value + 1, tolerance=5e-6 if is_blas else 1.2e-6)


@pytest.mark.slow
@pytest.mark.llvmpipe
def test_the_longest_loops_of_one_thread_run_to_their_end(packed_backend):
    assert_right(*inputs((1,), 140, 12_000, 64))


def test_a_cache_in_a_browser(page, shared_backends):
    def layers(query, key, value, length):
        whole = attention(key, key, value, is_causal=True)
        return whole, attention(query, key, value, enable_gqa=True, key_length=length)

    query, (_, key, value) = normal(4, 1, 8), inputs((2,), 1, 131)
    with shared_backends("cpu"):
        module = gl.export_webgl(layers, query, key, value, np.int32([9]))
    whole, token = page.run(module, query, key, value, np.int32([77]))
    expected = expected_attention(query, key[:, :77], value[:, :77], enable_gqa=True)
    np.testing.assert_allclose(token, expected, atol=2e-6)
    np.testing.assert_allclose(
        whole, expected_attention(key, key, value, is_causal=True), atol=2e-6
    )


@pytest.mark.parametrize("launch", ["auto", "compute"])
def test_workgroups_take_one_launch_and_store_no_scores(new_backend, packed_backend, launch):
    skip_unless_driver_has(launch, packed_backend)
    with new_backend(launch=launch) as backend:
        arrays = [gl.asarray(x) for x in inputs((16,), 256, 256)]
        gl.realize(*[x + 0 for x in arrays])
        before = backend.stats()
        gl.realize(attention(*arrays, is_causal=True))
        assert backend.stats().launches == before.launches + 1
        assert backend.stats().bytes_live + backend.stats().bytes_pooled < 16 * 256 * 256 * 2


@pytest.mark.parametrize(
    ("error", "cause", "options"),
    [
        (ValueError, "from 0 to 3, not 4", {"key_length": 4}),
        (ValueError, "from 0 to 3", {"key_length": np.int64([3, 2**32])}),
        (ValueError, "from 0 to 3", {"key_length": np.int8([-1, 2])}),
        (TypeError, "must hold integers", {"key_length": 1.0}),
        (ValueError, "broadcast", {"key_length": np.int32([1, 2, 3])}),
        (ValueError, "broadcast", {"attn_mask": np.ones((2, 2), bool)}),
        (TypeError, "bool or float", {"attn_mask": np.ones(3, int)}),
        (ValueError, "differ in their", {"value": normal(2, 4, 8)}),
        (ValueError, "evenly", {"value": normal(3, 3, 8), "enable_gqa": True}),
    ],
)
def test_a_bad_argument_is_named(shared_backends, error, cause, options):
    arguments = dict(zip(("query", "key", "value"), inputs((2,), 3, 3), strict=True))
    with shared_backends("cpu"), pytest.raises(error, match=cause):
        attention(**tensors(arguments | options)).numpy()
