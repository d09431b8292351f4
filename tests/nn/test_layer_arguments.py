"""What the layers refuse, and what they do with unusual values."""

import numpy as np
import pytest

import glbackend as gl
from glbackend import nn


def ones(*shape):
    return gl.ones(shape)


REFUSED = {
    "length": lambda: nn.conv1d(ones(1, 1, 2, 2), ones(1, 1, 2)),
    "one integer": lambda: nn.conv1d(ones(1, 4), ones(1, 1, 2), stride=(1, 2)),
    "output_padding": lambda: nn.conv_transpose1d(ones(1, 4), ones(1, 1, 2), output_padding=1),
    "leaves nothing": lambda: nn.conv_transpose2d(ones(1, 2, 2), ones(1, 1, 2, 2), padding=2),
    "does not fit x": lambda: nn.conv_transpose2d(ones(3, 2, 2), ones(2, 1, 2, 2)),
    "outputs, inputs": lambda: nn.linear(ones(2, 3), ones(3, 2)),
    "needs running_mean": lambda: nn.batch_norm(ones(2, 3), None, None),
    "running_var must": lambda: nn.batch_norm(ones(2, 3), ones(3), ones(1)),
    "more than one value": lambda: nn.instance_norm(ones(2, 3, 1)),
    "into 2 groups": lambda: nn.group_norm(ones(1, 3, 2), 2),
    "negative": lambda: nn.rms_norm(ones(3), 3, eps=-1.0),
    "either size": lambda: nn.interpolate(ones(1, 1, 2), 4, 2.0),
    "align_corners": lambda: nn.interpolate(ones(1, 1, 2), 4, align_corners=False),
    "2 sizes": lambda: nn.interpolate(ones(1, 1, 2), 4, mode="bilinear"),
    "antialias": lambda: nn.interpolate(ones(1, 1, 2), 4, antialias=True),
    "padding_mode": lambda: nn.grid_sample(ones(1, 1, 2, 2), ones(1, 1, 1, 2), "nearest", "wrap"),
    "coordinates": lambda: nn.grid_sample(ones(1, 1, 2, 2), ones(1, 1, 1, 3)),
    "dropout_p": lambda: nn.scaled_dot_product_attention(*[ones(2, 2)] * 3, dropout_p=0.1),
    "not both": lambda: nn.scaled_dot_product_attention(*[ones(2, 2)] * 4, is_causal=True),
    "each channel": lambda: nn.prelu(ones(2, 3), ones(2)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_argument_is_named(shared_backends, cause):
    with shared_backends("cpu"), pytest.raises(ValueError, match=cause):
        REFUSED[cause]()


def test_a_point_that_is_not_finite_reads_nothing_real(any_backend):
    grid = gl.asarray([[[[np.nan, 0], [np.inf, 0], [-1e30, 0], [0, 0]]]])
    found = nn.grid_sample(gl.full((1, 1, 2, 2), 5.0), grid).numpy().ravel()
    np.testing.assert_array_equal(found, [np.nan, 0, 0, 5])


def test_a_log_probability_near_zero_keeps_its_digits(any_backend):
    found = nn.log_softmax(gl.asarray([[0, -30, -30], [2, 2, -np.inf]])).numpy()
    np.testing.assert_allclose(found[:, 0], [-2 * np.exp(-30), -np.log(2)], rtol=1e-6)


UPDATES = {
    "running_mean": lambda t: nn.batch_norm(gl.eye(2), t[0], None, training=True),
    "running_var": lambda t: nn.instance_norm(gl.eye(2)[None], None, t[0]),
    "max_norm": lambda t: nn.embedding(gl.asarray([0]), t, max_norm=1.0),
    "silu": lambda t: nn.silu(t, inplace=True),
    "dropout": lambda t: nn.dropout(t, inplace=True),
}


@pytest.mark.parametrize("update", UPDATES)
def test_a_layer_never_truncates_its_update_to_integers(shared_backends, update):
    with shared_backends("cpu"):
        integers = gl.asarray([[3, 4]])
        with pytest.raises(TypeError, match="a tensor of floats"):
            UPDATES[update](integers)
        assert integers.tolist() == [[3, 4]]


def test_batch_norm_updates_both_running_statistics_or_neither(shared_backends):
    with shared_backends("cpu"):
        mean, read_only = gl.zeros(2), gl.broadcast_to(gl.ones(1), (2,))
        with pytest.raises(ValueError, match="read-only"):
            nn.batch_norm(gl.eye(2), mean, read_only, training=True)
        assert mean.tolist() == [0, 0]


@pytest.mark.slow
def test_nearest_resizing_of_a_long_signal_takes_the_right_samples(shared_backends):
    x = np.arange((1 << 23) + 100, dtype=np.int32).astype(np.uint8).reshape(1, 1, -1)
    y = nn.interpolate(shared_backends("cpu").asarray(x), x.size, mode="nearest-exact")
    np.testing.assert_array_equal(y.numpy(), x)
