"""`choice`, `permutation` and `shuffle`."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import glbackend as gl
from glbackend.random import default_rng

UNLIKELY = 1e-4
P = [0.0, 0.1, 0.2, 0.0, 0.7, 0.0]


def every_method(rng, x):
    return [
        rng.permutation(16),
        rng.permutation(x, axis=1),
        rng.choice(x, (2, 4), axis=1),
        rng.choice(6, 200, p=P),
        rng.choice(6, 200, p=gl.asarray(P)),
        rng.choice(10**9, 68, replace=False),
        rng.choice(6, 3, replace=False, p=P),
    ]


def test_shaders_and_jit_pick_what_numpy_does(packed_backend):
    x = np.arange(32, dtype=np.float32).reshape(2, 16)
    with gl.Backend("cpu"):
        rng = default_rng(0)
        want = [[y.tolist() for y in every_method(rng, x)] for _ in range(2)]
    rng = default_rng(0)
    jitted = gl.jit(every_method)
    assert [[y.tolist() for y in jitted(rng, x)] for _ in range(2)] == want
    order, columns, picked, _, _, distinct, _ = want[0]
    assert sorted(order) == list(range(16)) != order
    assert sorted(columns[0]) == list(range(16))
    assert np.subtract(columns[1], columns[0]).tolist() == [16] * 16
    assert np.shape(picked) == (2, 2, 4)
    assert len(set(distinct)) == 68


@pytest.fixture
def rng(shared_backends):
    with shared_backends("cpu"):
        yield default_rng(0)


def test_every_order_is_as_likely(rng):
    draw = gl.jit(lambda: rng.permutation(4))
    counts = Counter(tuple(draw().tolist()) for _ in range(1200))
    assert stats.chisquare([counts[x] for x in permutations(range(4))]).pvalue > UNLIKELY


def test_weights_are_followed_and_zero_is_never_drawn(rng):
    counts = np.bincount(rng.choice(6, 100_000, p=P).numpy(), minlength=6)
    assert counts[[0, 3, 5]].tolist() == [0, 0, 0]
    assert stats.chisquare(counts[[1, 2, 4]], [10_000, 20_000, 70_000]).pvalue > UNLIKELY


def test_weighted_samples_without_replacement_are_taken_one_after_another(rng):
    draw, pairs = gl.jit(lambda: rng.choice(6, 2, False, P)), list(permutations([1, 2, 4], 2))
    counts = Counter(tuple(draw().tolist()) for _ in range(1000))
    want = [1000 * P[a] * P[b] / (1 - P[a]) for a, b in pairs]
    assert stats.chisquare([counts[pair] for pair in pairs], want).pvalue > UNLIKELY


def test_a_sparse_sample_is_the_first_distinct_picks(rng):
    picks = default_rng(0).integers(20_000, size=2064).tolist()
    assert len(set(picks[:1000])) < 1000
    assert rng.choice(20_000, 1000, replace=False).tolist() == list(dict.fromkeys(picks))[:1000]
    assert rng.choice(2**40, 2, replace=False).dtype == gl.int64


def test_shuffle_works_in_place(rng):
    order = default_rng(0).permutation(5).tolist()
    whole = gl.reshape(gl.arange(10), (2, 5))
    for x in (list(range(5)), np.arange(5), whole[0]):
        default_rng(0).shuffle(x)
        assert [int(item) for item in x] == order
    assert whole.tolist() == [order, [5, 6, 7, 8, 9]]


def test_small_and_empty_populations(rng):
    assert rng.choice([7]).shape == ()
    assert rng.choice(1, replace=False).tolist() == 0
    assert rng.choice([], 0).shape == rng.permutation(0).shape == (0,)
    assert rng.choice(3, 2, p=[0, 1, 0]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: rng.choice([], 1), ValueError, "empty population"),
        (lambda rng: rng.choice(2.5), ValueError, "is an integer, or has at least one axis"),
        (lambda rng: rng.choice(3, 4, replace=False), ValueError, "cannot take 4 of 3"),
        (lambda rng: rng.choice(3, p=[0.5, 0.5]), ValueError, "needs the shape"),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), ValueError, "sum to 1"),
        (lambda rng: rng.choice(2, p=[np.nan, 1]), ValueError, "nor NaN"),
        (lambda rng: rng.choice(2, p=gl.asarray([2.0, -1])).numpy(), ValueError, "negative"),
        (lambda rng: rng.choice(6, 4, False, P), ValueError, "fewer than 4 non-zero"),
        (lambda rng: rng.permutation([1, 2], axis=1), IndexError, "out of range"),
        (lambda rng: rng.shuffle((1, 2)), TypeError, "shuffle takes"),
        (lambda rng: rng.shuffle(gl.broadcast_to(gl.ones(1), 3)), ValueError, "read-only"),
    ],
)
def test_bad_arguments(rng, call, error, message):
    with pytest.raises(error, match=message):
        call(rng)
