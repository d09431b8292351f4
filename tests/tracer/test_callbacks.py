import numpy as np
import pytest

import glbackend as gl


def test_it_runs_at_each_replay_with_that_calls_numbers(any_backend):
    calls, weights = [], gl.asarray([3.0, 1.0, 2.0])

    @gl.jit
    def function(x, scale):
        def on_host(a, options):
            calls.append(type(a))
            return {"order": np.argsort(a), "sum": options["shift"] + scale * a.sum()}

        like = {"sum": np.float32(0), "order": np.empty(3, "i4")}
        found = gl.pure_callback(on_host, like, weights, {"shift": scale})
        return x[found["order"]] + found["sum"]

    before = any_backend.stats().traces
    for k in (1.0, 2.0, 2.0):
        assert function(gl.arange(3.0), k).tolist() == [7 * k + 1, 7 * k + 2, 7 * k]
    assert (calls, any_backend.stats().traces - before) == ([np.ndarray] * 3, 1)


def test_it_works_outside_a_trace_and_copies_what_it_is_given(host):
    kept = np.ones(2, "f4")
    for call in (gl.pure_callback, gl.jit(lambda fn, like: gl.pure_callback(fn, like))):
        kept[:] = 1
        result = call(lambda: kept, gl.zeros(2))
        kept[:] = 5
        assert result.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda a: a[:1], r"gave int32 \(1,\), where like has int32 \(2,\)"),
        (lambda a: a / 2, "gave float64"),
        (lambda a: a.astype("i8") << 40, "gave int64"),
        (lambda a: a.fill(0), "read-only"),
    ],
)
def test_a_result_that_is_not_as_promised_is_refused(host, fn, message):
    def function(x):
        return gl.pure_callback(fn, x, x)

    for call in (function, gl.jit(function)):
        with pytest.raises(ValueError, match=message):
            call(gl.ones(2, dtype=gl.int32))


def test_it_cannot_be_exported():
    with pytest.raises(gl.FallbackError, match="pure_callback"):
        gl.export_webgl(lambda x: gl.pure_callback(np.sin, x, x), np.ones(2, "f4"))


def test_a_library_function_needs_one_trace(host):
    jitted = gl.jit(lambda x: gl.pure_callback(np.linalg.inv, x, x))
    assert [jitted(gl.eye(1) * k).item() for k in (2, 4)] == [0.5, 0.25]
    assert host.stats().traces == 1


def test_state_that_the_call_changes_must_be_an_argument(host):
    count = 0

    def function(x, as_argument):
        nonlocal count
        count += 1
        if as_argument:
            return gl.pure_callback(np.add, x, x, count)
        return gl.pure_callback(lambda a: a + count, x, x)

    jitted = gl.jit(function)
    assert [jitted(gl.zeros(1), True).item() for _ in range(3)] == [1, 2, 3]
    with pytest.raises(ValueError, match="cannot read count"):
        jitted(gl.zeros(1), False)


class _Model:
    def __init__(self):
        self.gain, self.state, self.table, self.other = 1.0, gl.ones(2), np.ones(2), 2.0

    def deeper(self, name):
        return np.asarray(self.read(name), np.float32).sum()

    def read(self, name):
        return getattr(self, name)


CHANGES = {
    "gain": lambda model: setattr(model, "gain", model.gain + 1),
    "state": lambda model: model.state.__setitem__(0, 5),
    "table": lambda model: model.table.fill(5),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_deeper_read_of_what_the_call_has_changed_is_refused(host, name):
    model = _Model()

    @gl.jit
    def step(x):
        CHANGES[name](model)
        return gl.pure_callback(lambda a: a + model.deeper(name), x, x)

    for _ in range(2):
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            step(gl.ones(2))
    assert (model.gain, model.state.tolist(), model.table.tolist()) == (1, [1, 1], [1, 1])


def test_a_written_argument_cannot_be_read_through_a_closure(host):
    kept = gl.ones(2)

    def step(x):
        x[0] = 5
        return gl.pure_callback(lambda: np.asarray(kept), x)

    for call in (gl.jit(step), lambda x: gl.fori_loop(0, 2, lambda i, c: step(c), x)):
        with pytest.raises(ValueError, match="cannot read kept"):
            call(kept)


def test_it_may_read_what_is_unchanged_or_is_written_later(host):
    model = _Model()

    @gl.jit
    def step():
        model.gain += 1
        found = gl.pure_callback(lambda: model.state.numpy() * model.other, model.state)
        model.state[...] = found

    for _ in range(3):
        step()
    assert (model.gain, model.state.tolist()) == (4, [8, 8])


@pytest.mark.parametrize("name", ["gain", "state"])
def test_a_stale_read_that_only_a_later_run_makes_is_refused(host, name):
    @gl.jit
    def step(model, x):
        CHANGES[name](model)
        return gl.pure_callback(lambda a: a + model.deeper(name) if a[0] else a, x, x)

    first, second = _Model(), _Model()
    for model in (first, first, second):
        assert step(model, gl.zeros(2)).tolist() == [0, 0]
    for model in (first, _Model()):
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            step(model, gl.ones(2))


def test_a_stale_read_at_a_later_step_of_a_loop_is_refused(host):
    model = _Model()

    def step(i, x):
        model.state[0] += 1
        return gl.pure_callback(lambda a: a + (model.deeper("state") if a[0] else 1), x, x)

    with pytest.raises(ValueError, match=r"cannot read .*state"):
        gl.fori_loop(0, 3, step, gl.zeros(2)).numpy()


def test_a_watched_callback_may_draw_and_take_items(host):
    model, items = _Model(), iter(range(9))

    @gl.jit
    def step(x):
        model.gain += 1
        return gl.pure_callback(lambda a: a + next(items) + np.random.rand() // 1, x, x)

    assert [step(gl.zeros(1)).item() for _ in range(3)] == [0, 1, 2]
