"""The layers that training adds, and the gradients that finite differences cannot show."""

import math

import numpy as np
import pytest

import glbackend as gl

nn = gl.nn


@pytest.fixture(params=[pytest.param("packed", marks=pytest.mark.slow), "cpu"])
def backend(request, shared_backends):
    with shared_backends(request.param) as chosen:
        yield chosen


def test_sure_and_masked_classes_have_exact_gradients(backend):
    logits = gl.asarray([[0, -20, -math.inf], [300, 0, 0], [1, 2, 3]])
    labels = gl.asarray([0, 1, -100])
    value, g = gl.value_and_grad(nn.cross_entropy)(logits, labels)
    assert float(value) == 150
    tiny = math.exp(-20) / 2
    np.testing.assert_allclose(g.numpy(), [[-tiny, tiny, 0], [0.5, -0.5, 0], [0, 0, 0]], rtol=1e-6)


def test_binary_cross_entropy_keeps_its_digits_far_out(backend):
    x, y = gl.asarray([-200.0, 30, 0, 200]), gl.asarray([1, 1, 0, 0])
    losses, pull = gl.vjp(lambda x: nn.binary_cross_entropy_with_logits(x, y, reduction="none"), x)
    np.testing.assert_allclose(losses.numpy(), [200, math.exp(-30), math.log(2), 200], rtol=1e-6)
    np.testing.assert_allclose(pull(gl.ones(4))[0].numpy(), [-1, -math.exp(-30), 0.5, 1], rtol=1e-6)


@pytest.mark.parametrize("wrap", [lambda f: f, gl.jit])
@pytest.mark.parametrize("label", [-1, 3, 2**32])
def test_a_label_out_of_range_spoils_the_loss_and_its_gradient(backend, wrap, label):
    labels, x = gl.asarray(np.array([0, label])), gl.ones((3, 3))
    for function in (
        lambda x: nn.cross_entropy(x[:2], labels),
        lambda x: nn.embedding(labels, x).sum(),
    ):
        for read in (function, gl.grad(function)):
            with pytest.raises(IndexError, match="from 0 to 2"):
                wrap(read)(x).numpy()


def test_each_sample_has_its_own_label_under_vmap(backend):
    gradients = gl.vmap(gl.grad(nn.cross_entropy))
    assert gradients(gl.ones((2, 2)), gl.asarray([0, 1])).tolist() == [[-0.5, 0.5], [0.5, -0.5]]
    with pytest.raises(IndexError, match="from 0 to 1"):
        gradients(gl.ones((2, 2)), gl.asarray([0, 2])).numpy()


def test_a_loss_rounds_no_operand():
    with gl.Backend("cpu"):
        assert float(nn.mse_loss(gl.asarray([2048], dtype=gl.float16), gl.asarray([2049]))) == 1
        assert nn.cross_entropy(gl.ones(2), np.array([0.1, 0.9])).dtype == gl.float64


def test_an_embeddings_options_change_its_gradient(backend):
    indices = gl.asarray([[1, 2, 1], [0, 1, 2]], dtype=gl.uint8)

    def gradient(**options):
        return gl.grad(lambda w: nn.embedding(indices, w, **options).sum())(gl.ones((4, 1))).ravel()

    assert gradient().tolist() == [1, 3, 2, 0]
    assert gradient(padding_idx=-2).tolist() == [1, 3, 0, 0]
    assert gradient(scale_grad_by_freq=True).tolist() == [1, 1, 1, 0]
    assert gradient(max_norm=0.5).tolist() == [1, 3, 2, 0]


def test_dropout_is_unbiased_and_its_gradient_has_the_same_mask(backend):
    rng, x = gl.random.default_rng(0), gl.ones(20_000)
    step = gl.jit(lambda x: gl.vjp(lambda x: nn.dropout(x, 0.75, generator=rng), x)[1](x)[0])
    first, second = step(x).numpy(), step(x).numpy()
    assert set(first) == {0, 4}
    assert first.mean() == pytest.approx(1, abs=0.04)
    assert (first * second).mean() == pytest.approx(1, abs=0.1)  # a new mask at each call
    assert nn.dropout(x, 0.75, generator=gl.random.default_rng(0)).tolist() == first.tolist()


def test_dropouts_other_arguments(backend):
    x = gl.ones(64, dtype=gl.float16)
    assert nn.dropout(x, training=False) is x
    assert not nn.dropout(x, 1).any()
    assert nn.dropout(x).tolist() != nn.dropout(x).tolist()
    assert nn.dropout(x, inplace=True) is x
    assert (set(x.tolist()), x.dtype) == ({0, 2}, gl.float16)


@pytest.mark.parametrize("wrap", [lambda f: f, gl.jit])
def test_batch_norm_moves_its_running_statistics_once_under_a_gradient(backend, wrap):
    mean, variance = gl.zeros(1), gl.ones(1)

    def loss(x):
        return nn.batch_norm(x, mean, variance, training=True, momentum=0.5)[0, 0] + mean[0]

    g = wrap(gl.grad(loss))(gl.asarray([[1.0], [3.0], [5.0]]))
    np.testing.assert_allclose([*mean.tolist(), *variance.tolist()], [1.5, 2.5])
    np.testing.assert_allclose(g.numpy().ravel(), np.array([1, -2, 1]) / 96**0.5, rtol=1e-4)


LAYERS = {
    "conv2d": lambda x, w: nn.conv2d(x, w.reshape(2, 1, 1, 2), stride=(1, 2), groups=2),
    "max_pool2d": lambda x, w: nn.max_pool2d(-x, (1, 2)),
    "avg_pool2d": lambda x, w: nn.avg_pool2d(x, (1, 2)),
    "batch_norm": lambda x, w: nn.batch_norm(x, None, None, w[:2], w[2:], training=True),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_nan_behind_what_where_leaves_out_reaches_no_gradient(name):
    def gradients(other):
        def loss(x, w):
            y = LAYERS[name](gl.sqrt(x), w)
            return gl.where(gl.arange(2)[:, None, None] == 0, y * y, 0).sum()

        x = gl.asarray([[[[1.0, 4, 16, 9]], [[other, 1, 2, 3]]]])
        return [g.tolist() for g in gl.grad(loss, (0, 1))(x, gl.arange(1.0, 5))]

    with gl.Backend("cpu"):
        assert gradients(-1.0) == gradients(1.0)
        if name == "max_pool2d":
            assert gradients(1.0)[0] == [[[[1, 0, 0, 1]], [[0, 0, 0, 0]]]]


X, LABELS = np.ones((2, 3), np.float32), np.zeros(2, int)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.cross_entropy(X, LABELS[:1]), ValueError, r"must have shape \(2,\)"),
        (lambda: nn.cross_entropy(X, X[:, 0]), ValueError, r"must have shape \(2, 3\)"),
        (lambda: nn.cross_entropy(X, LABELS > 0), TypeError, "integers"),
        (lambda: nn.cross_entropy(X[0, 0], 0), ValueError, "classes"),
        (lambda: nn.cross_entropy(X, LABELS, X[:, 0]), ValueError, "weight must"),
        (lambda: nn.cross_entropy(X, LABELS, label_smoothing=2), ValueError, "label_smoothing"),
        (lambda: nn.mse_loss(X, X, reduction="avg"), ValueError, "reduction"),
        (lambda: nn.mse_loss(X[:, :1], X[:, 0]), ValueError, "input's shape"),
        (lambda: nn.mse_loss(X, X * 1j), TypeError, "real numbers"),
        (lambda: nn.binary_cross_entropy_with_logits(X, X[0]), ValueError, "input's shape"),
        (lambda: nn.embedding(X, X), TypeError, "integers"),
        (lambda: nn.embedding(LABELS, X[0]), ValueError, "rows, features"),
        (lambda: nn.embedding(LABELS, X, padding_idx=2), ValueError, "padding_idx"),
        (lambda: nn.embedding(LABELS, X, max_norm=1), TypeError, "a tensor of floats"),
        (lambda: nn.dropout(X, 1.5), ValueError, "from 0 to 1"),
        (lambda: nn.dropout(X, inplace=True), TypeError, "write only"),
        (lambda: nn.dropout(X, generator=np.random.default_rng()), TypeError, "gl.random"),
    ],
)
def test_bad_arguments(call, error, words):
    with gl.Backend("cpu"), pytest.raises(error, match=words):
        call()
