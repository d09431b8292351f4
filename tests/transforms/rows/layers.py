"""Convolution, pooling, the channel norms, the losses and the other layers of `gl.nn`."""

import numpy as np

import glbackend as gl
from tests.transforms.checker import Input, complexes, positive, row

nn = gl.nn
IMAGES, LABELS = (2, 4, 4, 5), np.array([[2, -100], [0, 1], [2, 2]])
INDICES = np.array([[3, 0], [3, 1]])


def with_running(layer, **options):
    def run(x, *rest):
        running = [gl.asarray(np.linspace(1, 2, 4), x.dtype) for _ in range(2)]
        return layer(x, *running, *rest, **options)

    return run


def third_order_pooling(x):
    return gl.grad(lambda y: (nn.max_pool2d(y, 3, 2, 1) ** 3).sum())(x)


ROWS = {
    "conv2d": row(lambda x, w, b: nn.conv2d(x, w, b, padding=1), IMAGES, (3, 4, 3, 3), (3,)),
    "conv2d in groups": row(
        lambda x, w: nn.conv2d(x, w, None, (2, 1), (1, 0), (1, 2), 2), IMAGES, (6, 2, 3, 2)
    ),
    "depthwise": row(lambda x, w: nn.conv2d(x, w, stride=2, groups=4), IMAGES, (4, 1, 2, 2)),
    "complex conv1d": row(
        lambda x, w: nn.conv1d(x, w, stride=2), complexes(2, 5), complexes(1, 2, 3)
    ),
    "conv1d": row(lambda x, w: nn.conv1d(x, w, padding="same"), (2, 6), (3, 2, 4)),
    "conv_transpose1d": row(lambda x, w: nn.conv_transpose1d(x, w, stride=2), (2, 4), (2, 3, 3)),
    "conv_transpose2d": row(
        lambda x, w, b: nn.conv_transpose2d(x, w, b, 2, 1, 1), (1, 2, 2, 3), (2, 2, 3, 3), (2,)
    ),
    "max_pool2d": row(lambda x: nn.max_pool2d(x, 3, 2, 1) ** 2, (2, 4, 5)),
    "dilated max_pool2d": row(lambda x: nn.max_pool2d(x, 2, 1, 1, 2, True) ** 2, (2, 3, 4)),
    "max_pool2d's gradient": row(third_order_pooling, (1, 4, 5)),
    "avg_pool2d": row(lambda x: nn.avg_pool2d(x, 3, 2, 1, True, False) ** 2, (2, 4, 5)),
    "large windows": row(lambda x: nn.avg_pool2d(x, 9, 1) * nn.max_pool2d(x, 9, 1), (1, 9, 10)),
    "batch_norm": row(with_running(nn.batch_norm), (3, 4, 2), (4,), (4,)),
    "batch_norm in training": row(
        lambda x, *rest: nn.batch_norm(x, None, None, *rest, training=True), (3, 4, 2), (4,), (4,)
    ),
    "instance_norm": row(lambda x, *y: nn.instance_norm(x, None, None, *y), (2, 3, 5), (3,), (3,)),
    "group_norm": row(lambda x, *rest: nn.group_norm(x, 2, *rest), (2, 4, 3), (4,), (4,)),
    "linear": row(nn.linear, (2, 3, 4), (5, 4), (5,)),
    "silu": row(nn.silu, (7,)),
    "prelu": row(nn.prelu, (2, 3, 2), (3,)),
    "pad": row(
        lambda x: [nn.pad(x, (2, 1, 1, -1), mode) for mode in ("constant", "reflect", "replicate")],
        (2, 3, 4),
    ),
    "circular pad": row(lambda x: nn.pad(x, (2, 1), "circular"), (2, 4)),
    "interpolate": row(
        lambda x: [nn.interpolate(x, (5, 2), mode=x2) for x2 in ("nearest", "bicubic", "area")],
        (1, 2, 3, 4),
    ),
    "grid_sample": row(nn.grid_sample, (1, 2, 3, 4), Input((1, 2, 2, 2), -1.1, 1.1)),
    "embedding": row(lambda w: nn.embedding(INDICES, w) ** 2, (5, 3)),
    "cross_entropy": row(lambda x: nn.cross_entropy(x, LABELS), (3, 3, 2)),
    "smoothed cross_entropy": row(
        lambda x, w: nn.cross_entropy(x, LABELS, w, label_smoothing=0.2), (3, 3, 2), positive(3)
    ),
    "cross_entropy of probabilities": row(nn.cross_entropy, (2, 3), Input((2, 3), 0, 1)),
    "mse_loss": row(lambda x, y, w: nn.mse_loss(x, y, weight=w), (2, 3), (2, 3), positive(2, 3)),
    "binary_cross_entropy_with_logits": row(
        lambda x, y, w: nn.binary_cross_entropy_with_logits(x, y, pos_weight=w),
        *((2, 3), Input((2, 3), 0, 1), positive(3)),
    ),
}

# The others are made of ops whose own rows run on shaders.
ON_SHADERS = {
    "conv2d in groups",
    "max_pool2d",
    "avg_pool2d",
    "batch_norm in training",
    "cross_entropy",
}
ROWS = {name: x._replace(on_shaders=name in ON_SHADERS) for name, x in ROWS.items()}
