"""Distributions, independence and arguments. Seeds are fixed, so no test fails by chance."""

import numpy as np
import pytest
from scipy import stats

import glbackend as gl
from glbackend.random import default_rng
from glbackend.random.draw import Draw

COUNT = 200_000
UNLIKELY = 1e-4


@pytest.mark.parametrize(
    ("method", "arguments", "law"),
    [
        ("random", (), stats.uniform()),
        ("uniform", (-3, 5), stats.uniform(-3, 8)),
        ("normal", (2, 3), stats.norm(2, 3)),
        ("exponential", (4,), stats.expon(0, 4)),
    ],
)
def test_floats_have_their_distribution(any_backend, method, arguments, law):
    values = getattr(default_rng(0), method)(*arguments, COUNT)
    assert values.dtype == gl.float32
    assert stats.kstest(values.numpy(), law.cdf).pvalue > UNLIKELY


def test_the_normal_has_the_right_tails(shared_backends):
    count = 1 << 24
    values = default_rng(0, device=shared_backends("packed")).standard_normal(count).numpy()
    far = values[np.abs(values) > 3]
    edges = np.array([-np.inf, -4.5, -4, -3.5, -3, 3, 3.5, 4, 4.5, np.inf])
    found = np.histogram(far, edges)[0]
    found[4] = count - len(far)
    assert stats.chisquare(found, count * np.diff(stats.norm.cdf(edges))).pvalue > UNLIKELY


@pytest.mark.parametrize("word", [0, 2**32 - 1])
def test_the_extreme_words_stay_in_range(any_backend, monkeypatch, word):
    monkeypatch.setattr(Draw, "words", lambda draw: gl.full(draw.shape, word, dtype=gl.uint32))
    rng = default_rng(0)
    assert float(rng.random()) == (1 - 2**-24 if word else 0)
    assert 1 <= float(rng.uniform(1, 2)) < 2
    assert 0 < float(rng.exponential()) < 23


def test_a_range_that_does_not_divide_the_words_has_no_bias(any_backend):
    # From one word each, a third of these values would be twice as likely as the others.
    values = default_rng(0).integers(3 << 30, size=COUNT, dtype=gl.uint32).numpy()
    for classes in (values % 3, values >> 30, values % 256):
        assert stats.chisquare(np.bincount(classes)).pvalue > UNLIKELY


def test_elements_draws_and_seeds_are_independent(any_backend):
    rng = default_rng(0)
    first, second = rng.random(COUNT).numpy(), rng.random(COUNT).numpy()
    normal = stats.norm.cdf(rng.standard_normal(COUNT).numpy())
    pairs = [
        (first, second),
        (first, default_rng(1).random(COUNT).numpy()),
        (second, default_rng(1).random(COUNT).numpy()),
        (first, default_rng(2**32).random(COUNT).numpy()),
        (first[4:], second[:-4]),
        (second, normal),
        *((x[:-lag:8], x[lag::8]) for x in (first, normal) for lag in (1, 2, 3, 4)),
    ]
    for x, y in pairs:
        cells = np.histogram2d(x, y, 16, [(0, 1), (0, 1)])[0]
        assert stats.chisquare(cells.ravel()).pvalue > UNLIKELY


def test_parameters_broadcast(any_backend):
    loc, scale = np.array([[0], [100]], np.float32), [1, 2, 0]
    standard = default_rng(0).standard_normal((4, 2, 3)).numpy()
    for given in (loc, gl.asarray(loc)):
        found = default_rng(0).normal(given, scale, (4, 2, 3))
        assert found.dtype == gl.float32
        np.testing.assert_allclose(found.numpy(), loc + scale * standard, 1e-6)
    assert default_rng(0).uniform(loc, 200).shape == (2, 1)
    assert default_rng(0).exponential().shape == ()
    assert default_rng(0).normal(size=(0, 3)).numpy().shape == (0, 3)
    assert default_rng(0).integers(0, size=0).numpy().shape == (0,)


def test_64_bit_parameters_are_never_narrowed():
    rng = default_rng(0, device=gl.Backend("cpu"))
    assert rng.normal(np.array([1 + 2**-40]), 0).tolist() == [1 + 2**-40]
    assert rng.integers(np.array([2**40]), 2**40 + 1).tolist() == [2**40]


def test_out_is_filled(any_backend):
    out = gl.zeros((2, 5))
    assert default_rng(0).random(out=out) is out
    assert out.tolist() == default_rng(0).random((2, 5)).tolist()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: rng.normal(0, -1), ValueError, "scale must not be negative"),
        (lambda rng: rng.exponential([1, -1]), ValueError, "scale must not be negative"),
        (lambda rng: rng.normal([1, 2], 1, 3), ValueError, "broadcast"),
        (lambda rng: rng.normal([[1], [2]], 1, 3), ValueError, "do not broadcast to the size"),
        (lambda rng: rng.normal(1j), TypeError, "not complex"),
        (lambda rng: rng.uniform(2, 1), ValueError, "high - low must not be negative"),
        (lambda rng: rng.uniform(-3e38, 3e38), OverflowError, "finite float32"),
        (lambda rng: rng.random(-1), ValueError, "negative size"),
        (lambda rng: rng.random(2**31 + 1), ValueError, "one draw has at most"),
        (lambda rng: rng.random(3, gl.int32), TypeError, "float32 or float64"),
        (lambda rng: rng.random(3, out=gl.zeros(4)), ValueError, "out has the shape"),
        (lambda rng: rng.integers(0), ValueError, "low must be less than high"),
        (lambda rng: rng.integers([1, 5], 4, endpoint=True), ValueError, "at most high"),
        (lambda rng: rng.integers(2**63 + 1), ValueError, "high is out of bounds for int64"),
        (lambda rng: rng.integers(-1, 5, dtype=gl.uint8), ValueError, "low is out of bounds"),
        (lambda rng: rng.integers(5, dtype=gl.float32), TypeError, "integer dtype"),
        (lambda rng: default_rng(-1), ValueError, "a seed is a non-negative integer"),
        (lambda rng: default_rng(0.5), TypeError, "a seed is a non-negative integer"),
    ],
)
def test_a_bad_argument_raises_at_its_call_and_takes_no_draw(call, error, message):
    with gl.Backend("cpu"):
        rng = default_rng(0)
        with pytest.raises(error, match=message):
            call(rng)
        assert rng.random(3).tolist() == default_rng(0).random(3).tolist()


def test_a_bad_tensor_parameter_raises_when_the_draw_is_read(any_backend):
    rng, signed = default_rng(0), gl.asarray([1, -1])
    for values, message in [
        (rng.normal(0, signed), "scale must not be negative"),
        (rng.integers(signed), "low must be less than high"),
    ]:
        with pytest.raises(ValueError, match=message):
            values.numpy()


def test_a_jitted_function_checks_its_tensor_parameters_at_each_call(any_backend):
    rng = default_rng(0)
    draw = gl.jit(lambda scale: rng.normal(0, scale))
    assert draw(gl.asarray([1, 2])).tolist() == default_rng(0).normal(0, [1, 2]).tolist()
    with pytest.raises(ValueError, match="scale must not be negative"):
        draw(gl.asarray([1, -1])).numpy()
