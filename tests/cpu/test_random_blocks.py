"""Random kernels on random views, with blocks so small that every edge case comes up."""

from math import prod
from random import Random

import numpy as np
import pytest

import glbackend as gl
from glbackend.cpu import execute, expression, memory, movement, products, reduce, threads
from tests.cpu.support import whole_numbers


@pytest.fixture(params=[4, 40], autouse=True)
def small_blocks(request, monkeypatch, on_numpy):
    sizes = {
        expression: ["BLOCK_ELEMENTS", "_STREAMED_ELEMENTS", "_TILE_SIDE"],
        reduce: ["BLOCK_ELEMENTS", "_VIEW_BLOCK_ELEMENTS", "_COPY_LIMIT"],
        products: ["_CACHED_ELEMENTS", "_PANEL_SIDE", "_FEW_ROWS"],
        movement: ["_LARGE"],
        execute: ["_IN_PLACE_ELEMENTS"],
        threads: ["_NANOSECONDS_A_THREAD"],
    }
    for module, names in sizes.items():
        for name in names:
            monkeypatch.setattr(module, name, request.param)
    monkeypatch.setattr(memory, "_SMALLEST", 16)
    yield
    memory.clear_pool()


def some_shape(random, rank):
    return tuple(random.choices([1, 1, 2, 3, 4, 6, 7, 20], k=rank))


def some_view(random, shape, dtype):
    """A tensor of `shape`, and the same as an array."""
    size, backwards = prod(shape), tuple(range(len(shape)))[::-1]
    stored, view = random.choice(
        [
            (shape, lambda xp, x: x),
            (shape[::-1], lambda xp, x: xp.permute_dims(x, backwards)),
            (shape, lambda xp, x: xp.reshape(xp.permute_dims(x, backwards), shape)),
            ([random.choice([1, n]) for n in shape], lambda xp, x: xp.broadcast_to(x, shape)),
            ([2 * n for n in shape], lambda xp, x: x[(slice(None, None, -2),) * len(shape)]),
            ((size, 2), lambda xp, x: xp.reshape(xp.reshape(x.T, (-1,))[1 : size + 1], shape)),
            (1, lambda xp, x: xp.astype(xp.reshape(xp.arange(size), shape)[::-1] % 3, x.dtype)),
        ]
    )
    array = whole_numbers(stored, random.randrange(100)).astype(dtype)
    return view(gl, gl.asarray(array)), view(np, array).astype(np.float64)


def some_operand(random, shape, dtype):
    x, a = some_view(random, shape, dtype)
    for _ in range(random.randrange(3)):
        y, b = some_view(random, shape, dtype)
        x, a = random.choice([(x + y, a + b), (gl.where(y > 0, x, y), np.where(b > 0, a, b))])
    return x, a


def total(random, dtype):
    x, a = some_operand(random, some_shape(random, random.randint(1, 3)), dtype)
    axes = tuple(random.sample(range(a.ndim), random.randint(1, a.ndim)))
    return gl.sum(x, axis=axes), a.sum(axes)


def position(random, dtype):
    x, a = some_operand(random, some_shape(random, random.randint(1, 3)), dtype)
    axis = random.choice([None, *range(a.ndim)])
    return gl.argmin(x, axis=axis), a.argmin(axis)


def product(random, dtype):
    rows, inner, columns = some_shape(random, 3)
    batches = [(random.choice([1, 2]), random.choice([1, 3]))[random.randrange(3) :] for _ in "xy"]
    x, a = some_operand(random, (*batches[0], rows, inner), dtype)
    y, b = some_operand(random, (*batches[1], inner, columns), dtype)
    return x @ y, a @ b


def write(random, dtype):
    x, a = (z.copy() for z in some_operand(random, some_shape(random, 3), dtype))
    part = tuple(slice(random.randrange(n), None, random.choice([1, 2, -1])) for n in a.shape)
    y, b = some_operand(random, a[part].shape, dtype)
    x[part] += y
    a[part] += b
    return x, a


@pytest.mark.parametrize("case", [total, position, product, write])
def test_the_result_is_exact(case):
    for seed in range(150):
        random = Random(seed)
        result, exact = case(random, random.choice(["float32", "float16", "int8", "float64"]))
        expected = np.asarray(exact).astype(np.int64).astype(result.dtype)
        np.testing.assert_array_equal(result.numpy(), expected, err_msg=f"seed {seed}")
