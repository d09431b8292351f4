"""Loops in a saved model."""

import numpy as np
import pytest

import glbackend as gl

ROWS = np.arange(35, dtype=np.float32).reshape(7, 5) / 4


def values(outputs):
    return [output["data"].reshape(output["shape"]).tolist() for output in outputs]


def test_scans_and_nested_loops(saved):
    weights = np.eye(5, dtype=np.float32)[::-1].copy()
    table = gl.asarray(weights)

    def model(xs, wide):
        def step(carry, x):
            a, b, n = carry
            total = gl.fori_loop(
                0, 3, lambda i, c: gl.fori_loop(0, i, lambda j, c: c + j + 1, c), x
            )
            return (b, a @ table + total, n + 2**33), (a, x.sum() > 9, n)

        carry, ys = gl.scan(step, (xs[0], xs[1], 0), xs, reverse=True)
        _, sums = gl.scan(lambda c, x: (c + x, c + x), gl.zeros(4100), wide)
        return *carry[:2], *ys[:2], gl.astype(ys[2] >> 33, gl.int32), sums

    wide = np.arange(4 * 4100, dtype=np.float32).reshape(4, -1)
    runs = saved(model, ROWS, wide)(
        """const model = await load();
        return [model.run(xs, wide), await model.runAsync(xs, wide)];""",
        xs=ROWS.ravel(),
        wide=wide.ravel(),
    )
    a, b, rows = ROWS[0], ROWS[1], []
    for x in ROWS[::-1]:
        rows.insert(0, a)
        a, b = b, a @ weights + x + 4
    wanted = [a, b, np.array(rows), ROWS.sum(1) > 9, np.arange(7)[::-1], wide.cumsum(0)]
    assert list(map(values, runs)) == [[x.tolist() for x in wanted]] * 2


def test_a_count_from_an_input_with_state_and_a_check(saved):
    table, calls = gl.asarray(ROWS), gl.zeros(1)

    def model(count):
        def body(i, total):
            calls[0] += 1
            return total + table[i]

        return gl.fori_loop(1, count[0], body, gl.zeros(5)), calls

    *runs, error = saved(model, np.int32([0]))(
        """const model = await load(), run = (n) => model.runAsync(Int32Array.of(n));
        const found = [await run(4), await run(-2), model.run(Int32Array.of(7))];
        return [...found, await run(12).catch(String)];"""
    )
    wanted = [[ROWS[1:n].sum(0).tolist(), [calls]] for n, calls in [(4, 3), (0, 3), (7, 9)]]
    assert list(map(values, runs)) == wanted
    assert "index 7 is out of range" in error


def test_draws_go_on_from_step_to_step_and_from_run_to_run(saved):
    def draw():
        return generator.integers(0, 1000, 3, dtype=gl.int32)

    def model(x):
        step = lambda c, _: (gl.fori_loop(0, 2, lambda i, c: c + draw(), c), draw())  # noqa: E731
        return gl.scan(step, x + draw(), length=3)

    generator = gl.random.default_rng(3)
    runs = saved(model, np.int32([0, 0, 0]))(
        "const model = await load(); return [0, 1].map(() => model.run(new Int32Array(3)));"
    )
    for found in runs:
        first, steps = draw().numpy(), np.array([draw().numpy() for _ in range(9)]).reshape(3, 3, 3)
        assert values(found) == [(first + steps[:, :2].sum((0, 1))).tolist(), steps[:, 2].tolist()]


def test_a_gradient_through_a_scan(saved):
    def product(xs):
        return gl.scan(lambda c, x: (c * x, c), gl.ones(5), xs)[0].sum()

    xs = ROWS[:3] + 1
    (found,) = saved(gl.grad(product), xs)("return (await load()).run(xs);", xs=xs.ravel())
    assert values([found]) == [(xs.astype(float).prod(0) / xs).tolist()]


def test_the_module_does_not_grow_with_the_steps():
    def size(steps):
        return len(gl.export_webgl(lambda x: gl.fori_loop(0, steps, lambda i, x: x + i, x), ROWS))

    assert size(100_000) - size(10) < 10


def test_a_while_loop_is_refused_by_name():
    with pytest.raises(gl.FallbackError, match="cannot export while_loop"):
        gl.export_webgl(lambda x: gl.while_loop(lambda x: x.sum() < 9, lambda x: x + 1, x), ROWS)
