"""The loops that have gradients."""

import glbackend as gl
import glbackend.numpy as gnp
from tests.transforms.checker import row


def recurrent(state, xs, weights):
    def step(state, x):
        state = gnp.sin(state * weights + x)
        return state, state * x

    return gl.scan(step, state, xs)


ROWS = {
    "scan": row(recurrent, (2,), (3, 2), (2,)),
    "fori_loop": row(
        lambda x, w: gl.fori_loop(1, 4, lambda i, y: y * w / i + x, x), (3,), (), on_shaders=False
    ),
}
