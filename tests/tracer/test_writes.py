"""What a jitted function assigns in Python's state is assigned at each call, all or nothing."""

import gc
import itertools
import sys
import threading
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.tracer.turns import turn

pytestmark = [pytest.mark.usefixtures("host"), pytest.mark.filterwarnings("error")]

TOTAL = None


class Simulation:
    def __init__(self, size=2):
        self.u, self.spare, self.t, self.n = gl.zeros(size), gl.zeros(size), 0.0, 0

    @gl.jit
    def rebind(self, dt):
        self.u = self.u + 1
        self.t += dt
        self.n += 1

    @gl.jit
    def swap(self):
        self.spare[...] = self.u + 1
        self.u, self.spare = self.spare, self.u


def test_a_method_rebinds_its_fields_and_advances_its_clock(any_backend):
    simulation = Simulation()
    first = simulation.u
    for dt in (0.5, 0.25, 1.0):
        simulation.rebind(dt)
    assert (simulation.u.tolist(), first.tolist()) == ([3, 3], [0, 0])
    assert [(type(x), x) for x in (simulation.t, simulation.n)] == [(float, 1.75), (int, 3)]


def test_two_buffers_are_swapped(host):
    simulation = Simulation()
    a, b = simulation.u, simulation.spare
    for _ in range(3):
        simulation.swap()
    assert (a.tolist(), b.tolist(), host.stats().traces) == ([2, 2], [3, 3], 1)
    assert simulation.u is b
    assert simulation.spare is a


def test_the_callers_containers_keep_their_identity(host):
    @gl.jit
    def step(s):
        s["p"]["w"] = s["p"]["w"] + 1
        s["n"] += 1
        return s

    inner = {"w": gl.zeros(1)}
    state = {"p": inner, "n": 0}
    assert all(step(state) is state for _ in range(3))
    assert state["p"] is inner
    assert (inner["w"].item(), state["n"], host.stats().traces) == (3, 3, 1)


def test_globals_cells_and_class_attributes_are_rebound(monkeypatch, host):
    class Counted:
        calls = 0

    count = 0

    @gl.jit
    def step(x):
        global TOTAL
        nonlocal count
        TOTAL, count = TOTAL + x, count + 2
        Counted.calls += 1

    monkeypatch.setattr(sys.modules[__name__], "TOTAL", gl.zeros(1))
    for k in range(4):
        step(gl.full(1, float(k)))
    assert (TOTAL.item(), count, Counted.calls, host.stats().traces) == (6, 8, 4, 1)


def test_state_is_made_at_the_first_call(host):
    class Average:
        @cached_property
        def weight(self):
            return gl.full(1, 0.5)

        @gl.jit
        def add(self, x):
            if not hasattr(self, "mean"):
                self.mean, self.rng = gl.zeros_like(x), gl.random.default_rng(0)
            self.mean += self.weight * (x - self.mean)
            return self.rng.random(2)

    for average in (Average(), Average()):
        draws, rng = [average.add(gl.full(1, 8.0)) for _ in range(3)], gl.random.default_rng(0)
        assert average.mean.item() == 7
        assert [x.tolist() for x in draws] == [rng.random(2).tolist() for _ in range(3)]


def test_assigning_the_value_that_is_there_is_still_an_assignment():
    state = Simulation()
    state.flag, state.last = True, state.u

    @gl.jit
    def mark():
        state.flag, state.n, state.last = True, 0, state.u

    mark()
    state.flag, state.n, state.last = False, 5, None
    mark()
    assert (state.flag, state.n) == (True, 0)
    assert state.last is state.u


def test_a_window_of_frames_moves_on(host):
    frames = deque([gl.zeros(1), gl.zeros(1)], maxlen=2)

    @gl.jit
    def push(x):
        frames.append(x * 1)
        return frames[0] + frames[1]

    assert [push(gl.full(1, float(k))).item() for k in (1, 2, 3, 4)] == [1, 3, 5, 7]
    assert host.stats().traces == 1


class Attributes(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


class Named(list):
    name = None


@dataclass
class Particles:
    at: object
    time: float = 0.0
    notes: list = field(default_factory=list)


def test_dataclasses_subclasses_and_slices_go_in_and_come_out(host):
    @gl.jit
    def function(particles, options, parts, where):
        options.scale = options.scale * 2
        named = Named([parts["a"][where], where])
        named.name = "both"
        moved = replace(particles, at=particles.at + options.scale, time=particles.time + 1)
        return moved, named, OrderedDict(b=parts["a"] + 1), defaultdict(list), Counter("aa")

    for k in range(3):
        given, options = Particles(np.full(2, k, "f4"), k / 2), Attributes(scale=1.0 + k)
        parts = defaultdict(int, a=gl.arange(3) + k)
        moved, named, ordered, default, counter = function(given, options, parts, slice(1, 3))
        assert (moved.at.tolist(), moved.time) == ([3 * k + 2] * 2, k / 2 + 1)
        assert moved.notes is given.notes
        assert (type(named), named.name, named[0].tolist()) == (Named, "both", [k + 1, k + 2])
        assert (type(ordered), ordered["b"].tolist()[0]) == (OrderedDict, k + 1)
        assert (default["x"], counter, named[1], options.scale) == (
            [],
            {"a": 2},
            slice(1, 3),
            2 + 2 * k,
        )
    assert host.stats().traces == 1


def test_identity_and_shared_memory_answer_as_outside():
    same = gl.jit(lambda a, b: a is b)
    x = gnp.arange(6)
    assert [same(x, x), same(x, x + 0), same(x, x[:]), same(x, x)] == [True, False, False, True]
    shares = gl.jit(lambda a, b: np.shares_memory(a, b))
    pairs = [(x[:3], x[3:]), (x[:3], x[2:5]), (x[:3], x[:3] + 0), (x[::2], x[1::2]), (x[:3], x[:3])]
    assert [shares(*pair) for pair in pairs] == [False, True, False, False, True]


def test_an_inner_function_writes_to_the_outer_ones_numpy_array():
    @gl.jit
    def inner(a, x):
        a += x

    captured = np.zeros(2, "f4")

    def outer(given, x):
        own, computed = np.ones(2, "f4"), np.sort(x)
        for array in (given, own, captured, computed):
            inner(array, x)
        return own * 2, computed

    jitted, given = gl.jit(outer), np.zeros(2, "f4")
    for k in (1.0, 2.0):
        own, computed = jitted(given, gl.full(2, k))
        assert (own.tolist(), computed.tolist()) == ([2 + 2 * k] * 2, [2 * k] * 2)
    assert given.tolist() == captured.tolist() == [3, 3]


def test_a_write_to_a_captured_numpy_array_happens_at_each_call():
    count = np.zeros(1, "f4")

    @gl.jit
    def function(x):
        count[0] += 1
        return x * count

    assert [function(gl.ones(1)).item() for _ in range(3)] == [1, 2, 3]


def test_a_numpy_argument_goes_to_the_backend_of_a_captured_tensor():
    other = gl.Backend("cpu")
    holder = {"w": other.asarray([1.0, 2.0])}

    def weights():
        return holder["w"]

    for function in (lambda a: holder["w"] * a, lambda a: weights() * a):
        result = gl.jit(function)(np.full(2, 3, "f4"))
        assert (result.device, result.tolist()) == (other, [3, 6])


def test_a_call_that_raises_changes_nothing():
    state, items, array = Simulation(), [1], np.zeros(1)

    @gl.jit
    def function():
        state.u += 1
        state.t, state.new = state.t + 1, items.pop()
        array[0] = 1
        del state.n
        raise KeyError

    before = vars(state).copy()
    with pytest.raises(KeyError):
        function()
    assert all(vars(state)[key] is value for key, value in before.items())
    assert (len(vars(state)), state.u.tolist(), items, array[0]) == (len(before), [0, 0], [1], 0)


def test_a_refusal_that_the_function_catches_still_raises():
    @gl.jit
    def function(x):
        try:
            return float(x[0])
        except ValueError:
            return 0.0

    with pytest.raises(ValueError, match="cannot use a tensor's values"):
        function(gl.ones(1))
    with pytest.raises(ValueError, match="cannot use a tensor's values"):
        gl.jit(lambda x: f"x is {x}")(gl.ones(1))


def interrupted(function, at):
    """Call `function` with Ctrl-C at line `at`, counted over all frames. Say if it got there."""
    lines = iter(range(at, -1, -1))

    def trace(frame, event, _):
        if event == "line" and next(lines, None) == 0:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    try:
        sys.settrace(trace)
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def test_an_interrupt_anywhere_leaves_all_of_the_writes_or_none():
    state, rows, array = Simulation(), gl.zeros((2, 2)), np.zeros(2, "f4")

    @gl.jit
    def step(row, array):
        state.u = state.u + 1
        state.spare += 1
        state.n += 1
        row += 1
        array += 1
        return rng.random(1)

    rng, twin = gl.random.default_rng(0), gl.random.default_rng(0)
    step(rows[1], array)
    outcomes, at, row = Counter(), 0, rows[1]
    while True:
        before = state.n
        if not interrupted(lambda: step(row, array), at):
            break
        assert {x.tolist()[0] for x in (state.u, state.spare, rows[1], array)} == {state.n}
        outcomes[state.n - before] += 1
        at += 1
    assert set(outcomes) == {0, 1}
    assert rng.random(1).item() == [twin.random(1) for _ in range(state.n + 1)][-1].item()


@pytest.mark.slow
def test_dropped_objects_are_freed(any_backend):
    class Layer(Simulation):
        @gl.jit
        def __call__(self, x):
            self.u = self.u + gl.exp(self.spare) * self.table + self.rng.random(1)
            return gl.pure_callback(self.on_host, x, x)

        def on_host(self, x):
            return x + self.n

    references, live = [], []
    for k in range(6):
        layer = Layer(1 << 14)
        layer.table, layer.rng, layer.n = np.ones(1 << 14, "f4"), gl.random.default_rng(k), k
        assert layer(gl.ones(1)).item() == k + 1
        references += map(weakref.ref, [layer, layer.u, layer.spare, layer.table])
        del layer
        gc.collect()
        live.append(any_backend.stats().bytes_live)
    assert [x() for x in references] == [None] * len(references)
    assert live[-1] <= live[0]


def test_threads_that_step_one_object_lose_no_step():
    simulation = Simulation()
    threads = [
        threading.Thread(target=lambda: [simulation.rebind(1.0) for _ in range(50)])
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (simulation.n, simulation.u.tolist()) == (200, [200, 200])


def test_a_helper_that_reads_every_field_exposes_only_its_own_object(host):
    owner = Particles(None)

    @gl.jit
    def step(particles):
        owner.notes.append("traced")
        return replace(particles, at=particles.at + 1)

    particles = Particles(gl.zeros(1), notes=["kept"])
    for _ in range(3):
        particles = step(particles)
    assert (particles.at.item(), particles.notes, host.stats().traces) == (3, ["kept"], 1)


def test_a_dict_that_gains_a_key_keeps_its_numpy_arrays():
    @gl.jit
    def function(s):
        s["a"] += 1
        s["b"] = s["a"] * 2

    array = np.zeros(1, "f4")
    function(state := {"a": array})
    assert state["a"] is array
    assert (array[0], state["b"].item()) == (1, 2)


def test_a_tensor_that_was_kept_from_a_trace_is_refused_by_a_replay():
    kept, double = [], gl.jit(lambda x: x * 2)
    gl.jit(lambda x: kept.append(x + 1))(double(gl.ones(1)))
    with pytest.raises(ValueError, match="kept from the tracing"):
        double(kept[0]).numpy()


def test_an_interrupted_trace_leaves_no_stand_in_and_no_write():
    def step(state, items):
        state.u = state.u + 1
        state.n += 1
        items["t"] += 1

    for at in itertools.count(0, 23):
        state, items = Simulation(), {"t": 0.0}
        is_cut = interrupted(partial(gl.jit(step), state, items), at)
        assert (type(state.n), type(items["t"]), sys.getprofile()) == (int, float, None)
        assert state.u.tolist() == [state.n, items["t"]]
        assert not turn._lock._is_owned()
        if not is_cut:
            break


def test_a_numpy_argument_keeps_numpys_rules_and_comes_back_as_a_tensor():
    seconds = np.int32([1700000001, 1700000003])
    function = gl.jit(lambda t, x: (t / 2 - 850_000_000, t, t[1:], t * x))
    inlined = gl.jit(lambda x: [(y, type(y)) for y in function(seconds, x)])
    for x in (gl.ones(2, dtype=gl.float32), gnp.ones(2, "f4")):
        for results in (function(seconds, x), [y for y, _ in inlined(x)]):
            assert results[0].tolist() == [0.5, 1.5]
            assert results[3].dtype == (seconds * x).dtype
            assert {type(y) for y in results} == {type(x)}
        assert {kind for _, kind in inlined(x)} == {type(x)}


def test_a_trace_is_linear_in_its_results_and_written_arguments():
    def function(rows):
        for row in rows:
            row += 1
        return [row * 2 for row in rows]

    def lines_run(count):
        rows, lines, previous = list(gl.zeros((count, 2))), itertools.count(), sys.gettrace()

        def trace(*_):
            next(lines)
            return trace

        try:
            sys.settrace(trace)
            results = gl.jit(function)(rows)
        finally:
            sys.settrace(previous)
        assert results[-1].tolist() == [2, 2]
        return next(lines)

    assert lines_run(200) < 4.4 * lines_run(50)
