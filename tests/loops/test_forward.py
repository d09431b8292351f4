"""Each loop against the plain Python loop, on NumPy's own arrays."""

import collections
import math

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

ROWS = np.arange(35, dtype=np.float32).reshape(7, 5) / 4


def same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=2e-6, atol=1e-6)


@pytest.fixture(params=[pytest.param("packed", marks=pytest.mark.slow), "cpu"])
def backend(request, shared_backends):
    with shared_backends(request.param) as chosen:
        yield chosen


@pytest.fixture(params=["eager", "jitted"])
def run(request, backend):
    return (lambda fn, *given: fn(*given)) if request.param == "eager" else _twice_jitted


def _twice_jitted(fn, *given):
    jitted = gl.jit(fn)
    jitted(*[x.copy() if isinstance(x, gl.Tensor) else x for x in given])
    return jitted(*given)


def test_the_body_is_traced_once_and_a_step_is_one_launch(packed_backend):
    calls, x = [], gl.asarray(ROWS)

    def body(i, x):
        calls.append(None)
        return x + i

    before = packed_backend.stats().launches
    result = gl.fori_loop(3, 203, body, x)
    assert (len(calls), packed_backend.stats().launches - before) == (1, 200)
    same(result, ROWS + sum(range(3, 203)))
    same(x, ROWS)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("width", [1, 5, 8, 4100])
def test_scan_reads_and_stacks_rows(any_backend, reverse, width):
    xs = np.arange(7 * width, dtype=np.float32).reshape(7, width)
    total, ys = gl.scan(lambda c, x: (c + x, c + x), gl.zeros(width), xs, reverse=reverse)
    order = -1 if reverse else 1
    same(total, xs.sum(0))
    same(ys, xs[::order].cumsum(0)[::order])


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "int64", "complex64", "float64"])
def test_every_layout_of_texture(backend, needs_doubles, dtype):
    xs = (ROWS * 4 % 3).astype(dtype)
    last, ys = gl.scan(lambda c, x: (x, c), gl.asarray(xs[3]), gl.asarray(xs))
    same(last, xs[-1])
    same(ys, xs[[3, 0, 1, 2, 3, 4, 5]])


def test_nests_of_arrays_and_numbers(run):
    Pair = collections.namedtuple("Pair", "first second")

    def step(carry, x):
        a, b = carry["pair"]
        new = {"n": carry["n"] + 1, "pair": Pair(b, a + b * x[0]), "name": "kept", "none": None}
        return new, [carry["n"], None, {"sum": x[1].sum()}]

    def loop(x):
        init = {"none": None, "name": "kept", "pair": Pair(x[0], ROWS[1]), "n": 0}
        return gl.scan(step, init, (x, ROWS))

    carry, (counts, nothing, sums) = run(loop, gl.asarray(ROWS))
    a, b = ROWS[:2].astype(np.float64)
    for row in ROWS:
        a, b = b, a + b * row
    close(carry["pair"].first, a)
    close(carry["pair"].second, b)
    assert (int(carry["n"]), carry["name"], nothing) == (7, "kept", None)
    same(counts, np.arange(7))
    same(sums["sum"], ROWS.sum(1))


@pytest.mark.parametrize("dtype", ["int8", "int32", "float16", "float32"])
@pytest.mark.parametrize("asarray", [gl.asarray, gnp.asarray])
def test_the_index_promotes_as_a_python_integer(backend, asarray, dtype):
    start = asarray(np.ones(3, dtype))
    result = gl.fori_loop(0, 5, lambda i, x: x + 2 * i + (i > 2), start)
    assert type(result) is type(start)
    same(result, np.full(3, 23, dtype))


def test_arithmetic_on_the_index_is_as_precise_as_its_use(backend, needs_doubles):
    def body(i, x):
        return x + 0.1 * i + np.sin(i / 3) + 2**-i

    expected = np.zeros(2)
    for i in range(9):
        expected = body(i, expected)
    np.testing.assert_allclose(gl.fori_loop(0, 9, body, gnp.zeros(2)), expected, rtol=1e-14)
    single = gl.fori_loop(0, 9, body, gl.zeros(2))
    assert single.dtype == gl.float32
    close(single, expected)


def test_the_index_serves_as_a_tensor(run):
    def body(i, out):
        out[i] = gl.where((i % 2 == 0) & ~(i > 4), rows[i] * i.astype(gl.float32), rows[-1 - i])
        return out

    rows = gl.asarray(ROWS)
    expected = [ROWS[i] * i if i in (0, 2, 4) else ROWS[-1 - i] for i in range(7)]
    same(run(lambda out: gl.fori_loop(0, 7, body, out), gl.zeros((7, 5))), np.array(expected))


def test_slices_that_move_with_the_index(run):
    def body(i, x):
        window = x[..., 2 * i : 2 * (i + 1)][i + 1 : i + 6 : 2]
        window += x[i, None, 3 - i : 5 - i] * 2**i
        x[i : i + 1, [i, 4]] *= ROWS[1, :2] * i
        return x

    expected = body(1, body(0, ROWS.copy()))
    same(run(lambda x: gl.fori_loop(0, 2, body, x), gl.asarray(ROWS)), expected)
    with pytest.raises(IndexError, match="must stay inside its axis"):
        run(lambda x: gl.fori_loop(0, 7, lambda i, c: c + x[i : i + 2], x[:2]), gl.ones(7)).numpy()


def test_arithmetic_that_python_would_refuse_or_widen(shared_backends):
    with shared_backends("cpu"):
        assert int(gl.fori_loop(1, 21, lambda i, c: c * i, 1)) == math.factorial(20)
        assert gl.fori_loop(0, 3, lambda i, c: c + gl.arange(3) ** i, gl.arange(3))[2] == 9
        for body in (lambda i, c: c * i, lambda i, c: c + c * 8, lambda i, c: c << i):
            with pytest.raises(OverflowError, match="does not fit in 64 bits"):
                int(gl.fori_loop(1, 22, body, 1))
        for body in (lambda i, c: c + 1 / (i - 2), lambda i, c: c % (2 - i)):
            with pytest.raises(ZeroDivisionError):
                float(gl.fori_loop(0, 4, body, 1))


def test_a_number_becomes_what_the_step_makes_it(backend):
    calls, rows = [], gl.asarray(ROWS)
    total = gl.fori_loop(0, 7, lambda i, c: calls.append(None) or c + rows[i].sum(), 0)
    assert len(calls) == 1
    same(total, ROWS.sum())
    same(gl.fori_loop(0, 7, lambda i, c: (c + 1) * rows[0, 4], 0), np.float32(7))
    same(gl.fori_loop(0, 4, lambda i, c: c + 0.5, 0), np.float32(2))
    same(gl.fori_loop(0, 40, lambda i, c: c * 3 % 1000003, 1), np.int64(3**40 % 1000003))
    assert type(gl.scan(lambda c, x: (c + x, None), 0, gnp.arange(4))[0]) is np.int64


def test_a_python_float_stays_a_double(backend, needs_doubles):
    _, steps = gl.while_loop(lambda c: c[0] < 1, lambda c: (c[0] + 0.1, c[1] + 1), (0.0, 0))
    assert int(steps) == 11


def test_bounds_may_change_without_a_new_trace(backend):
    rows = gl.asarray(ROWS)
    total = gl.jit(lambda a, b: gl.fori_loop(a, b, lambda i, c: c + rows[i], gl.zeros(5)))
    for wrap in (int, gl.asarray):
        before = backend.stats().traces
        for a, b in [(0, 7), (1, 3), (2, 6), (4, 4), (5, 2), (-3, 2)]:
            same(total(wrap(a), wrap(b)), ROWS[list(range(a, b))].sum(0))
        assert backend.stats().traces - before <= 2
    same(
        gl.fori_loop(gl.asarray(1), np.int8(3), lambda i, c: c + rows[i], rows[0]), ROWS[:3].sum(0)
    )


def test_captured_values_are_read_at_each_call(backend):
    rate = gl.asarray([1.0, 2.0])
    grow = gl.jit(lambda x, dt: gl.fori_loop(0, 4, lambda i, x: x + dt * i * 2**rate, x))
    same(grow(gl.zeros(2), 0.5), np.float32([6, 12]))
    rate += 1
    same(grow(gl.zeros(2), 0.25), np.float32([6, 12]))


def test_loops_nest(run):
    def outer(total, row):
        def inner(i, c):
            return gl.fori_loop(0, i, lambda j, c: c + row[j] * i, c)

        total = gl.fori_loop(0, 5, inner, total)
        halved = gl.while_loop(lambda x: x > 1, lambda x: x / 2, total)
        return total, (halved, gl.scan(lambda c, x: (c + x, c), 0.0, row)[1])

    total, (halved, partial) = run(lambda x: gl.scan(outer, gl.asarray(0.0), x), gl.asarray(ROWS))
    totals = np.cumsum([sum(row[j] * i for i in range(5) for j in range(i)) for row in ROWS])
    same(total, totals[-1])
    same(halved, totals / np.exp2(np.ceil(np.log2(totals))))
    same(partial, ROWS.cumsum(1) - ROWS)


def test_work_that_no_step_changes_is_done_once(packed_backend):
    weights, x = gl.asarray(ROWS[:5] / 64), gl.asarray(ROWS[0])

    def launches(steps):
        before = packed_backend.stats().launches
        result = gl.fori_loop(0, steps, lambda i, x: x + (weights @ weights).sum(0), x)
        close(result, ROWS[0] + steps * (ROWS[:5] @ ROWS[:5]).sum(0) / 4096)
        return packed_backend.stats().launches - before

    assert launches(12) - launches(2) == 10


def test_a_step_draws_only_its_own_part_of_a_stack(packed_backend, monkeypatch):
    xs, work = gl.asarray(np.ones((500, 2048), np.float32)), []
    watchdog = type(packed_backend._engine.device.watchdog)
    monkeypatch.setattr(watchdog, "before_launches", lambda self, count, cost: work.append(cost))
    totals = []
    for steps in (50, 500):
        part = xs[:steps].copy()
        gl.realize(part)
        work.clear()
        ys = gl.scan(lambda c, x: (c + x, c), gl.zeros(2048), part)[1]
        totals.append(sum(work) / steps)
        same(ys[:, 7], np.arange(steps, dtype=np.float32))
    assert totals[1] < 1.5 * totals[0]


def test_while_gives_the_plain_result_and_seldom_waits(packed_backend):
    def body(carry):
        return carry[0] * 0.99 + 0.001, carry[1] + 1

    x, count = gl.asarray(ROWS), 0
    start, before = x, packed_backend.stats().downloads
    found, steps = gl.while_loop(lambda c: c[0].max() > 0.5, body, (start, 0))
    assert packed_backend.stats().downloads - before < 15
    while x.max() > 0.5:
        x, count = body((x, count))
    assert int(steps) == count > 250
    same(found, x.numpy())


def test_zero_steps(run):
    x = gl.asarray(ROWS)
    same(run(lambda x: gl.fori_loop(5, 2, lambda i, c: c + x[:0][i], x), x), ROWS)
    same(run(lambda x: gl.while_loop(lambda c: c.sum() < 0, lambda c: c + 1, x), x), ROWS)
    carry, ys = run(lambda x: gl.scan(lambda c, r: (c + r, r * 2), x[0], x[:0]), x)
    same(carry, ROWS[0])
    same(ys, ROWS[:0])
    _, ys = run(lambda x: gl.scan(lambda c, r: (c.__iadd__(x), r), x, x[:0]), x)
    same(ys, ROWS[:0])
    empty, ys = run(lambda x: gl.scan(lambda c, r: (c + r, r), x[0, :0], x[:, :0]), x)
    assert (empty.shape, ys.shape) == ((0,), (7, 0))


def test_a_bad_index_in_a_late_step_raises(run):
    table = gl.arange(7.0)
    with pytest.raises(IndexError, match="index 7 is out of range for axis 0, of size 7"):
        run(lambda x: gl.fori_loop(0, 20, lambda i, c: c + table[i], x), gl.zeros(2)).numpy()
    with pytest.raises(IndexError, match="index 7 is"):
        run(
            lambda n: gl.while_loop(lambda n: table[n] < 9, lambda n: n + 1, n), gl.asarray(0)
        ).numpy()

    def in_range(x):  # the steps after its last do not count
        return gl.while_loop(lambda c: c[0] < 7, lambda c: (c[0] + 1, c[1] + table[c[0]]), (0, x))

    assert float(run(in_range, gl.asarray(0.0))[1]) == 21


@pytest.mark.parametrize("reverse", [False, True])
def test_draws_are_the_plain_loops(run, reverse):
    def step(c, _):
        inner = gl.fori_loop(0, 2, lambda i, x: x + generator.integers(0, 99, 3), c)
        return inner, generator.integers(0, 99, 3)

    generator = gl.random.default_rng(5)
    carry, ys = run(lambda c: gl.scan(step, c, length=4, reverse=reverse), gl.zeros(3, dtype=int))
    after, generator = generator.integers(0, 99, 3), gl.random.default_rng(5)
    draws = np.array([generator.integers(0, 99, 3).numpy() for _ in range(25)])
    draws = draws[12:] if run is _twice_jitted else draws[:13]
    steps = draws[:12].reshape(4, 3, 3)
    same(carry, steps[:, :2].sum((0, 1)))
    same(ys, steps[:, 2][:: -1 if reverse else 1])
    same(after, draws[12])


def test_draws_in_a_while_loop(backend):
    def loop():
        generator = gl.random.default_rng(1)
        return lambda x: x < 4, lambda x: x + generator.random(()), gl.asarray(0.0)

    cond, body, x = loop()
    while cond(x):
        x = body(x)
    same(gl.while_loop(*loop()), x.numpy())
    cond, body, x = loop()
    with pytest.raises(ValueError, match="because it draws random numbers"):
        gl.jit(lambda x: gl.while_loop(cond, body, x))(x)


def _in_place(i, c):
    c[0][1:] += c[1][:-1]
    return c


def _swapped(i, c):
    c[0][...] = c[0] + 2 * c[1]
    return c[1], c[0]


def _replaced(i, c):
    c[0][0] += 1
    return c[1], c[0] + c[1]


def _doubled_up(i, c):
    c[0][0] += 1
    return c[0], c[0]


def _flipped(i, c):
    c[0][0] += 1
    return c[0][::-1], c[1]


@pytest.mark.parametrize("body", [_in_place, _swapped, _replaced, _doubled_up, _flipped])
@pytest.mark.parametrize("steps", [0, 1, 4, 5])
def test_writes_to_the_carry_are_the_plain_loops(run, body, steps):
    given, expected = (gl.asarray(ROWS[1]), gl.asarray(ROWS[2])), (ROWS[1].copy(), ROWS[2].copy())
    found, carry = run(lambda *c: gl.fori_loop(0, steps, body, c), *given), expected
    for i in range(steps):
        carry = body(i, carry)
    for ours, plain in zip((*found, *given), (*carry, *expected), strict=True):
        same(ours, plain)


@pytest.mark.parametrize("body", [_swapped, _replaced])
def test_writes_when_only_a_run_knows_the_steps(backend, body):
    loop = gl.jit(lambda n, *c: gl.fori_loop(0, n, body, c))
    for steps in (0, 1, 4, 5):
        given, expected = list(map(gl.asarray, ROWS[1:3])), tuple(ROWS[1:3].copy())
        found, carry = loop(gl.asarray(steps), *given), expected
        for i in range(steps):
            carry = body(i, carry)
        for ours, plain in zip((*found, *given), (*carry, *expected), strict=True):
            same(ours, plain)


def test_writes_reach_captured_tensors_and_numpy_arrays(backend):
    seen, array = gl.zeros(4), ROWS[0].copy()

    def body(i, x):
        seen[i] = x.sum() + seen[i - 1]
        x += 1
        return x

    same(gl.fori_loop(0, 4, body, array), ROWS[0] + 4)
    same(array, ROWS[0] + 4)
    same(seen, np.float32([2.5, 10, 22.5, 40]))
    gl.jit(lambda x: gl.fori_loop(0, 2, body, x))(gl.zeros(5))
    same(seen, np.float32([40, 45, 22.5, 40]))


def test_writes_that_show_in_two_places(run):
    def loop(x, rows):
        def step(c, row):
            c += x
            row[0] = c[0]
            return c, c

        return gl.scan(step, x, rows)[1]

    rows = gl.zeros((3, 2))
    same(run(loop, gl.ones(1), rows), np.float32([[2], [4], [8]]))
    same(rows, np.float32([[2, 0], [4, 0], [8, 0]]))


def test_a_carry_that_is_a_row_of_another(backend):
    def body(i, c):
        c[0][...] += 1
        return c[0], c[0][i], c[2] + c[1]

    carry = (ROWS.copy(), np.zeros(5, np.float32), np.zeros(5, np.float32))
    found = gl.fori_loop(0, 3, body, tuple(map(gl.asarray, carry)))
    for i in range(3):
        carry = body(i, carry)
    same(found[2], carry[2])


def test_python_state_that_the_body_changes(backend):
    state = {"n": 0}

    def body(i, x):
        state["n"] += 1
        return x + state["n"]

    same(gl.fori_loop(0, 4, body, gl.zeros(2)), np.float32([10, 10]))
    with pytest.raises(ValueError, match=r"changes state\['n'\]"):
        gl.jit(lambda x: gl.fori_loop(0, 4, body, x))(gl.zeros(2))
    assert state == {"n": 4}


def test_nothing_from_the_body_is_used_after_it(backend):
    kept = []
    gl.fori_loop(0, 3, lambda i, x: kept.extend([i, x, gl.ones(2) * i]) or x + 1, gl.zeros(2))
    for value in kept:
        with pytest.raises(ValueError, match="was kept from the tracing"):
            (gl.ones(2) + value).numpy()


def test_numpy_work_in_a_body(backend):
    def loop(x, scale):
        def step(c, row):
            return c + gl.pure_callback(lambda a: a[::-1] * scale, row, row), None

        return gl.scan(step, gl.zeros(5), x)[0]

    jitted = gl.jit(loop)
    for function, scale in [(loop, 2.0), (jitted, 2.0), (jitted, 3.0)]:
        same(function(gl.asarray(ROWS), scale), ROWS.sum(0)[::-1] * scale)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda x: gl.fori_loop(0, 2, lambda i, c: c[1:], x),
            TypeError,
            r"\(3,\) into float32 \(2,",
        ),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c > 0, x), TypeError, "into bool"),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c + x, 0), TypeError, "from a Python int"),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c * 2, (x,)), TypeError, "keeps its structure"),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: None, x), TypeError, "into a Python NoneType"),
        (lambda x: gl.fori_loop(0, 2.0, lambda i, c: c, x), TypeError, "float"),
        (lambda x: gl.fori_loop(0, x, lambda i, c: c, x), TypeError, "must be an integer"),
        (lambda x: gl.fori_loop(0, 2**31, lambda i, c: c, x), ValueError, "at most"),
        (lambda x: gl.fori_loop(0, 2, x, x), TypeError, "takes a function"),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c if i else -c, x), ValueError, "traced once"),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c + ROWS[i, 0], x), ValueError, "traced once"),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c * float(c[0]), x), ValueError, "traced once"),
        (
            lambda x: gl.fori_loop(0, 2, lambda i, c: c + np.random.rand(), x),
            ValueError,
            "gl.random",
        ),
        (lambda x: gl.fori_loop(0, 2, lambda i, c: c + x[i:].sum(), x), ValueError, "traced once"),
        (lambda x: gl.scan(lambda c, r: c, x, x), TypeError, "a pair"),
        (lambda x: gl.scan(lambda c, r: (c, r), x), ValueError, "has none"),
        (lambda x: gl.scan(lambda c, r: (c, r), x, x, 4), ValueError, r"has \[4, 3\]"),
        (lambda x: gl.scan(lambda c, r: (c, r), x, x[0]), ValueError, "0-d"),
        (lambda x: gl.scan(lambda c, r: (c, "y"), x, x), TypeError, "not a str"),
        (lambda x: gl.while_loop(lambda c: c < 3, lambda c: c + 1, x), TypeError, "one value"),
    ],
)
def test_refusals(shared_backends, call, error, words):
    with pytest.raises(error, match=words):
        call(shared_backends("cpu").asarray([1.0, 2.0, 3.0]))


def test_the_backend_may_come_from_the_body(shared_backends):
    rows = shared_backends("cpu").asarray(ROWS)
    total = gl.fori_loop(0, 7, lambda i, c: c + rows[i], np.zeros(5, np.float32))
    assert total.device is rows.device
    same(total, ROWS.sum(0))


def test_an_object_in_the_carry_changes_at_every_step(backend):
    class Model:
        steps = 0

    def body(i, model):
        model.u, model.steps = model.u * 2, model.steps + 1
        return model

    model = Model()
    model.u = gl.ones(2)
    assert gl.fori_loop(0, 3, body, model) is model
    assert (model.u.tolist(), model.steps) == ([8, 8], 3)
    with pytest.raises(ValueError, match="cannot repeat at each step"):
        gl.jit(lambda: gl.fori_loop(0, 3, body, model).u)()
    with pytest.raises(ValueError, match="random generators"):
        gl.fori_loop(
            0, 3, lambda i, c: (c[0], c[1] + c[0].random()), (np.random.default_rng(), 0.0)
        )


@pytest.mark.parametrize("wrap", [lambda function: function, gl.jit])
@pytest.mark.parametrize("returned", [lambda carry: carry, dict])
def test_assignments_in_the_carry_reach_the_callers_containers(backend, wrap, returned):
    def body(i, carry):
        carry["u"] = carry["u"] * 2
        carry["parts"][1] += 1
        return returned(carry)

    def new_state(make):
        return {"u": make([1.0, 2.0]), "parts": [make([3.0]), 0], "size": 2}

    state, expected = new_state(gl.asarray), new_state(np.float32)
    parts, step = state["parts"], wrap(lambda: gl.fori_loop(0, 3, body, state)["u"])
    for _ in range(3):
        carry = expected
        for i in range(3):
            carry = body(i, carry)
        same(step(), carry["u"])
        same(state["u"], expected["u"])
        assert int(parts[1]) == expected["parts"][1]
    assert state["parts"] is parts
    assert type(state["size"]) is int
