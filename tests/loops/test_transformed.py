"""Gradients of loops against finite differences, and vmap against a loop over the samples."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.loops.test_forward import ROWS, same

RANDOM = np.random.default_rng(0)
START, WEIGHTS, INPUTS = (RANDOM.normal(size=x) / 2 for x in [(3,), (3, 3), (5, 3)])
GIVEN = (START, WEIGHTS, INPUTS)


class Plain:
    """The plain loops, on NumPy's arrays."""

    @staticmethod
    def fori_loop(lower, upper, body, carry):
        for i in range(lower, upper):
            carry = body(i, carry)
        return carry

    @staticmethod
    def scan(step, carry, xs, reverse=False):
        ys = [None] * len(xs)
        for at in range(len(xs))[:: -1 if reverse else 1]:
            carry, ys[at] = step(carry, xs[at])
        return carry, np.array(ys)

    @staticmethod
    def checkpoint(function):
        return function


def recurrent(loops, h, w, xs):
    h, ys = loops.scan(lambda h, x: (np.tanh(h @ w + x), h * x), h, xs, reverse=True)
    return (h * h).sum() + np.sin(ys).sum()


def indexed(loops, h, w, xs):
    def body(i, c):
        return c[1] * xs[i] + np.exp(w).sum(0) / (i + 4), c[0] * xs[4 - i], c[2] + 1

    return np.sin(loops.fori_loop(0, 4, body, (h, np.ones_like(h), 0))[0]).sum()


def written(loops, h, w, xs):
    seen = np.zeros_like(w)

    def step(c, x):
        now, before = c
        before[1:] = now[:-1] * x[1:] - before[1:]
        seen[1] += now * w[0]
        return (before, now), now[1]

    first = (h.copy(), h * w[2])
    _, ys = loops.scan(step, first, xs)
    return (ys * ys).sum() + (seen * seen).sum() + (first[0] * h).sum()


def nested(loops, h, w, xs):
    @loops.checkpoint
    def stretch(h, x):
        return loops.fori_loop(1, 3, lambda i, h: np.sin(h * w[i] + x), h), h.sum()

    h, ys = loops.scan(stretch, h, xs)
    return h.sum() * ys.sum()


FUNCTIONS = [recurrent, indexed, written, nested]


def differences(function, given):
    found = [np.zeros_like(x) for x in given]
    for x, g in zip(given, found, strict=True):
        for at in np.ndindex(x.shape):
            moved = np.zeros_like(x)
            moved[at] = 1e-6
            ends = [function(*[y + s * moved if y is x else y for y in given]) for s in (1, -1)]
            g[at] = (ends[0] - ends[1]) / 2e-6
    return found


@pytest.fixture
def on_numpy(shared_backends):
    with shared_backends("cpu") as backend:
        yield backend


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("wrap", [lambda f: f, gl.jit], ids=["eager", "jitted"])
def test_gradients(on_numpy, function, wrap):
    both = wrap(gl.value_and_grad(lambda *given: function(gl, *given), (0, 1, 2)))
    value, found = both(*map(gnp.array, GIVEN))
    np.testing.assert_allclose(value, function(Plain, *GIVEN), rtol=1e-12)
    for g, wanted in zip(found, differences(lambda *x: function(Plain, *x), GIVEN), strict=True):
        np.testing.assert_allclose(g, wanted, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("function", FUNCTIONS)
def test_gradients_on_shaders(packed_backend, function):
    gradient = gl.jit(gl.grad(lambda *given: function(gl, *given), (0, 1, 2)))
    found = gradient(*[gl.asarray(x, gl.float32) for x in GIVEN])
    for g, wanted in zip(found, differences(lambda *x: function(Plain, *x), GIVEN), strict=True):
        np.testing.assert_allclose(g, wanted, atol=2e-5)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_second_order_and_forward_mode(on_numpy, function):
    def along(t, loops=gl):
        return function(loops, *[t * x[::-1] + x for x in GIVEN])

    low, middle, high = (along(t, Plain) for t in (-1e-4, 0.0, 1e-4))
    zero = gnp.zeros(())
    assert float(gl.jvp(along, (zero,), (zero + 1,))[1]) == pytest.approx((high - low) / 2e-4, 1e-5)
    curvature = (high - 2 * middle + low) / 1e-8
    assert float(gl.grad(gl.grad(along))(zero)) == pytest.approx(curvature, 1e-4)


def test_custom_derivatives_in_a_body(on_numpy):
    doubled = gl.custom_vjp(lambda x: x)
    doubled.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))

    def loss(x, w):
        return gl.fori_loop(
            0, 3, lambda i, x: doubled(x) + doubled(w) * gl.stop_gradient(x), x
        ).sum()

    by_x, by_w = gl.grad(loss, (0, 1))(gl.ones(1), gl.ones(1))
    assert (float(by_x[0]), float(by_w[0])) == (8, 2 * (4 * 1 + 2 * 2 + 1 * 4))


def test_the_backward_loop_has_the_forward_loops_draws(any_backend):
    def loss(x):
        generator = gl.random.default_rng(2)
        return gl.fori_loop(0, 4, lambda i, x: x * shared.random(3) * generator.random(3), x).sum()

    shared = gl.random.default_rng(1)
    value, found = gl.jit(gl.value_and_grad(loss))(gl.ones(3))
    np.testing.assert_allclose(float(found.sum()), float(value), rtol=1e-6)


def test_what_is_not_used_gives_no_nan(on_numpy):
    def last_unused(x):
        return gl.scan(lambda c, _: (gl.sqrt(c - 1), c), x, length=2)[1].sum()

    def masked(xs):
        return gl.where(xs > 0, gl.scan(lambda c, x: (c, gl.sqrt(x)), None, xs)[1], 0).sum()

    assert gl.grad(last_unused)(gl.asarray([2.0])).tolist() == [1.5]
    assert gl.grad(masked)(gl.asarray([-1.0, 4.0])).tolist() == [0, 0.25]


def test_a_value_may_be_read_before_the_backward_pass(on_numpy):
    def loss(x):
        y = gl.fori_loop(0, 3, lambda i, x: x * x, x)
        return y if y > 1 else -y

    assert [float(gl.grad(loss)(x)) for x in (2.0, -0.5)] == [1024, 0.0625]
    _, pullback = gl.vjp(lambda x: gl.fori_loop(0, 2, lambda i, x: x * x, x), gl.asarray(2.0))
    assert [float(pullback(g)[0]) for g in (1.0, 2.0)] == [32, 64]


def test_bounds_that_change(on_numpy):
    def power(x, n):
        return gl.fori_loop(0, n, lambda i, y: y * x, x)

    slope, x = gl.jit(gl.grad(power)), gl.asarray(2.0)
    assert [float(slope(x, n)) for n in (1, 2, 3, 0, -1)] == [4, 12, 32, 1, 1]
    assert float(gl.grad(power)(x, gl.asarray(2))) == 12
    with pytest.raises(TypeError, match="fori_loop has no gradient"):
        slope(x, gl.asarray(2))
    with pytest.raises(TypeError, match="fori_loop has no gradient"):
        gl.grad(lambda x: gl.fori_loop(0, 3, lambda i, y: power(y, i), x))(x)
    with pytest.raises(TypeError, match="while_loop has no gradient"):
        gl.grad(lambda x: gl.while_loop(lambda x: x < 9, lambda x: x * 2, x))(x)


def test_a_gradient_inside_a_body(on_numpy):
    descend = gl.grad(lambda x: ((x - 3) ** 2).sum())
    same(gl.fori_loop(0, 2, lambda i, x: x - descend(x) / 4, gl.ones(2)), np.float32([2.5, 2.5]))


def test_a_bad_index_spoils_the_gradient_too(on_numpy):
    with pytest.raises(IndexError, match="index 7 is out"):
        gl.grad(lambda x: gl.fori_loop(0, 9, lambda i, c: c + x[i], 0.0))(gl.ones(7)).numpy()


def test_the_forward_loop_runs_once(packed_backend):
    gradient = gl.jit(gl.value_and_grad(lambda x: gl.fori_loop(0, 50, lambda i, x: x * x, x).sum()))
    x, before = gl.asarray(np.ones(8, np.float32)), packed_backend.stats().launches
    assert float(gradient(x)[1][0]) == 2**50
    assert packed_backend.stats().launches - before < 3 * 50 + 5


@pytest.mark.slow
def test_nested_checkpoints_keep_memory_near_the_root_of_the_steps(new_backend):
    size = 4096
    backend = new_backend(memory_limit=90 * 4 * size)
    x = backend.asarray(np.ones(size, np.float32))

    def step(x, _):
        return x - 0.001 * x * x, None

    stretch = gl.checkpoint(lambda x, _: gl.scan(step, x, length=25))
    found = gl.grad(lambda x: gl.scan(stretch, x, length=40)[0].sum())(x)
    value, slope = 1.0, 1.0
    for _ in range(1000):
        value, slope = value - 0.001 * value * value, slope * (1 - 0.002 * value)
    np.testing.assert_allclose(found, slope, rtol=1e-4)
    with pytest.raises(gl.OutOfMemoryError):
        gl.grad(lambda x: gl.scan(step, x, length=1000)[0].sum())(x)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("axes", [(0, 0, 0), (None, 0, None), (0, None, None), (None, None, 0)])
def test_vmap(on_numpy, function, axes):
    if function is written and axes != (0, 0, 0):
        axes = (0, 0, None)  # its other tensors would be written by all samples
    samples = [
        [x if axis is None else x * k for x, axis in zip(GIVEN, axes, strict=True)] for k in (1, -2)
    ]
    given = [
        gnp.array(x[0] if axis is None else x) for *x, axis in zip(*samples, axes, strict=True)
    ]
    found = gl.vmap(lambda *x: function(gl, *x), axes)(*given)
    np.testing.assert_allclose(found, [function(Plain, *x) for x in samples], rtol=1e-12)


def test_vmap_and_grad_in_either_order(on_numpy):
    def one(h):
        return nested(gl, h, gnp.array(WEIGHTS), gnp.array(INPUTS))

    wanted = [differences(lambda h: nested(Plain, h, WEIGHTS, INPUTS), [h])[0] for h in WEIGHTS]
    for function in (gl.vmap(gl.grad(one)), gl.grad(lambda hs: gl.vmap(one)(hs).sum())):
        np.testing.assert_allclose(gl.jit(function)(gnp.array(WEIGHTS)), wanted, atol=1e-7)


@pytest.mark.slow
def test_samples_may_end_at_different_steps(any_backend):
    def collatz(n):
        def step(c):
            return gl.where(c[0] % 2 == 0, c[0] // 2, 3 * c[0] + 1), c[1] + 1

        return gl.while_loop(lambda c: c[0] != 1, step, (n, 0))[1]

    assert gl.vmap(collatz)(gl.asarray([1, 6, 27, 7])).tolist() == [0, 8, 111, 16]
    rows = gl.asarray(ROWS)
    total = gl.vmap(lambda a, b: gl.fori_loop(a, b, lambda i, c: c + rows[i, 0], 0.0))
    assert total(gl.asarray([0, 5, 3]), gl.asarray([7, 7, 1])).tolist() == [26.25, 13.75, 0]
    with pytest.raises(IndexError, match="index 7 is out"):
        total(gl.asarray([0, 5]), gl.asarray([2, 8])).numpy()


def test_vmap_shares_the_launches_and_not_the_draws(packed_backend):
    generator = gl.random.default_rng(0)
    walk = gl.vmap(lambda x: gl.scan(lambda c, _: (c + generator.random(2), c), x, length=6)[1])
    counts = []
    for size in (3, 30):
        x, before = gl.asarray(np.zeros((size, 2), np.float32)), packed_backend.stats().launches
        steps = np.diff(walk(x).numpy(), axis=1)
        counts.append(packed_backend.stats().launches - before)
        assert len(np.unique(steps)) == size * 10
    assert counts[0] == counts[1]
