"""Random programs of views, writes, elementwise ops and reductions, run beside NumPy.

Each step is a function of a namespace and its variables, so that both sides run the same code.
The values are int32, which wraps alike everywhere, so every comparison is exact.
"""

import operator
import random

import numpy as np
import pytest

import glbackend as gl
from tests.support.arrays import assert_same, counting

SHAPES = [(40,), (6, 8), (3, 4, 5), (50, 4), (2, 3, 2, 4)]
MAX_SIZE = 2000


def random_slice(rng, size):
    start, stop = sorted(rng.sample(range(size + 1), 2)) if size else (0, 0)
    step = rng.choice([1, 1, 2, 3, -1, -2])
    return slice(start, stop, step) if step > 0 else slice(stop - 1, start - 1 - size, step)


def random_key(rng, shape, arrays=False):
    """A subscript. It ends in an ellipsis, so that NumPy never answers with a scalar."""
    key = []
    for size in shape:
        choices = [slice(None), random_slice(rng, size), random_slice(rng, size)]
        if size:
            choices.append(rng.randrange(-size, size))
        if size and arrays:
            choices += [[rng.randrange(-size, size) for _ in range(3)]] * 2
        key += [None] * (rng.random() < 0.05) + [rng.choice(choices)]
    return (*key, ...)


def view(rng, x):
    order, key = rng.sample(range(x.ndim), x.ndim), random_key(rng, x.shape)
    return rng.choice(
        [
            lambda xp, x, y: x[key],
            lambda xp, x, y: x[key],
            lambda xp, x, y: xp.permute_dims(x, order),
            lambda xp, x, y: xp.flip(x, axis=tuple(order[:1])),
        ]
    )


def copy(rng, x):
    axis, shift, key = rng.randrange(x.ndim), rng.randrange(-9, 9), random_key(rng, x.shape, True)
    return rng.choice(
        [
            lambda xp, x, y: x[key],
            lambda xp, x, y: xp.roll(x, shift, axis=axis),
            lambda xp, x, y: xp.concat([x, xp.flip(x), like(xp, y, x.shape)], axis=axis),
            lambda xp, x, y: xp.repeat(x, 2, axis=axis),
        ]
    )


def elementwise(rng, x):
    op = rng.choice([operator.add, operator.mul, operator.xor])
    return lambda xp, x, y: op(x, like(xp, y, x.shape))


def reduction(rng, x):
    axes = tuple(rng.sample(range(x.ndim), rng.randint(1, x.ndim)))
    if x.size and rng.random() < 0.5:
        return lambda xp, x, y: xp.max(x, axis=axes, keepdims=True)
    return lambda xp, x, y: xp.sum(x, axis=axes, dtype=xp.int32, keepdims=True)


def write(rng, x):
    key, number = random_key(rng, x.shape, rng.random() < 0.3), rng.randrange(1000)

    def fill(xp, x, y):
        x[key] = number

    def assign(xp, x, y):
        x[key] = like(xp, y, x[key].shape)

    def update(xp, x, y):
        x[key] += xp.flip(x[key])

    def mask(xp, x, y):
        x[(x & 3) == number % 4] = number

    return rng.choice([fill, assign, assign, update, update, mask])


def small_writes(rng, x):
    places = [tuple(map(rng.randrange, x.shape)) for _ in range(9 if x.size else 0)]

    def run(xp, x, y):
        for at, place in enumerate(places):
            x[place] = x[places[at // 2]] ^ at

    return run


def like(xp, y, shape):
    """A tensor of `shape`, made of `y`'s elements."""
    size = int(np.prod(shape))
    if not y.size:
        return xp.ones(shape, dtype=xp.int32)
    return xp.reshape(xp.tile(xp.reshape(y, -1), (-(-size // y.size),))[:size], shape)


STEPS = [view, view, view, copy, elementwise, reduction, write, write, write, small_writes]


def run_program(seed, length):
    rng = random.Random(seed)
    arrays = [counting(*shape) for shape in rng.sample(SHAPES, 2)]
    tensors = [gl.asarray(array) for array in arrays]
    for _ in range(length):
        first, second = rng.randrange(len(arrays)), rng.randrange(len(arrays))
        step = rng.choice(STEPS)(rng, arrays[first])
        expected = step(np, arrays[first], arrays[second])
        found = step(gl, tensors[first], tensors[second])
        if expected is not None and (rng.random() < 0.2 or not expected.ndim):
            assert_same(found, expected)
        if expected is not None and expected.ndim and expected.size <= MAX_SIZE:
            arrays.append(expected)
            tensors.append(found)
    for tensor, array in zip(tensors, arrays, strict=True):
        assert_same(tensor, array)


@pytest.mark.parametrize("seed", range(4))
def test_on_shaders(gl_backend, seed):
    run_program(seed, 25)


@pytest.mark.parametrize("fuse", [True, False])
def test_on_numpy_kernels(fuse):
    with gl.Backend("cpu", fuse=fuse):
        for seed in range(30):
            run_program(seed, 40)
