"""Attention's gradient in each form, at sizes that the checker of rules cannot afford."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.qualification.references import layers
from tests.nn.test_attention import FORMS, attention, inputs, normal, on, tensors
from tests.support.product_backends import skip_if_slow


def expected_gradients(query, key, value, g, **options):
    key, value = np.nan_to_num(key), np.nan_to_num(value)
    weights = layers.scaled_dot_product_attention(query, key, np.eye(key.shape[-2]), **options)
    slopes = g.astype(np.float64) @ value.mT
    slopes = weights * (slopes - (weights * slopes).sum(-1, keepdims=True)) / key.shape[-1] ** 0.5
    return slopes @ key, slopes.mT @ query, weights.mT @ g


def assert_right(arrays, **options):
    g, given = normal(*arrays[0].shape, seed=3), tensors(options)
    _, pullback = gl.vjp(lambda *x: attention(*x, **given), *map(gl.asarray, arrays))
    expected = expected_gradients(*arrays, g, **options)
    for found, wanted in zip(pullback(gl.asarray(g)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-6 * abs(wanted).max())


@on("cpu", slow=FORMS)
def test_a_gradient_over_several_tiles(product_backend):
    skip_if_slow(product_backend)
    for queries, keys in [(150, 141), (70, 601)]:
        query, key, value = inputs((3,), queries, keys)
        lengths = np.int32([keys, 67, 0])
        key[1:, 67:] = value[1:, 67:] = np.nan
        added = np.where(normal(3, 1, keys) > -1, normal(keys), -np.inf)
        for is_causal in (True, False):
            options = {"attn_mask": added, "is_causal": is_causal, "key_length": lengths}
            assert_right((query, key, value), **options)


@pytest.mark.slow
def test_a_mask_of_the_lowest_float_gives_even_weights(packed_backend):
    arrays = [gl.asarray(x) for x in inputs((), 3, 4)]
    added = gl.full((3, 4), np.finfo(np.float32).min)

    def by_value(value):
        return gl.grad(lambda v: (attention(*arrays[:2], v, added) ** 2).sum())(value).sum()

    # The result is the values' mean, for each of three queries.
    np.testing.assert_allclose(by_value(arrays[2]), 6 * arrays[2].numpy().mean(0).sum(), rtol=1e-5)
    np.testing.assert_allclose(gl.grad(by_value)(arrays[2]), np.full((4, 8), 1.5), rtol=1e-5)


def test_a_query_that_is_not_selected_may_be_nan(shared_backends):
    query, key, value = inputs((2,), 3, 5)
    g = np.float32([[1, 1, 0], [0, 0, 0]])[..., None] * np.ones(8, np.float32)
    expected = expected_gradients(query, key, value, g)
    query[0, 2] = key[1] = value[1] = np.nan
    with shared_backends("cpu"):
        found = gl.grad(lambda x: gl.where(g > 0, attention(*x), 0).sum())(
            [gl.asarray(x) for x in (query, key, value)]
        )
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=2e-6)


@pytest.mark.slow
def test_a_gradient_stores_no_scores(new_backend):
    with new_backend(memory_limit=48 << 20) as backend:  # the scores alone take 64 MiB
        skip_if_slow(backend)
        query, key, value = inputs((), 4096, 4096, 4)
        total = gl.grad(lambda x: attention(*x, is_causal=True).sum())
        _, by_key, by_value = total([gl.asarray(x) for x in (query, key, value)])
        # Each query's weights add up to 1, and its scores' cotangents to 0.
        np.testing.assert_allclose(by_value.numpy().sum(0), 4096, rtol=1e-5)
        assert abs(by_key.numpy().sum(0)).max() < 1e-4 * abs(by_key.numpy()).max()
