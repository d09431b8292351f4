"""What `vmap` does with axes, writes, checks, draws and bad input."""

import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.transforms.test_gradients import backend, same, wrap  # noqa: F401

pytestmark = pytest.mark.usefixtures("backend")

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def test_axes_may_be_nested_as_the_arguments_and_results_are(wrap):  # noqa: F811
    def function(nest, shared, *, extra):
        return {"sum": nest["a"] + nest["b"][0] * shared + extra, "same": shared, "one": 1.0}

    mapped = gl.vmap(function, ({"a": -1, "b": None}, None), {"sum": 1, "same": None, "one": 0})
    found = wrap(mapped)({"a": X, "b": [gl.ones(3)]}, gl.asarray(2.0), extra=gl.arange(4.0))
    np.testing.assert_array_equal(found["sum"], (X + 2 + np.arange(4)).transpose(0, 2, 1))
    assert (found["same"].tolist(), found["one"].tolist()) == (2, [1] * 4)


def test_two_levels(wrap):  # noqa: F811
    table = gl.vmap(gl.vmap(lambda a, b: gl.vecdot(a, b), (None, 0)), (0, None))
    np.testing.assert_array_equal(wrap(table)(X[0], X[1]), X[0] @ X[1].T)
    inner = gl.vmap(lambda a: gl.vmap(lambda b: b - a.max())(a))
    np.testing.assert_array_equal(wrap(inner)(X), X - X.max((1, 2), keepdims=True))


def test_each_kind_of_array_keeps_its_rules():
    halves = gl.vmap(lambda n: n / 2)
    for x, kind, dtype in [
        (gl.arange(3), gl.Tensor, gl.float32),
        (gnp.arange(3, dtype="f4"), gnp.ndarray, gl.float32),
    ]:
        assert (type(halves(x)), halves(x).dtype, halves(x).tolist()) == (kind, dtype, [0, 0.5, 1])


@pytest.mark.parametrize(
    "function",
    [
        lambda n: gnp.bincount(n, minlength=9)[:9],
        lambda n: (n.argmax(), gnp.argsort(n, stable=True), n.cumsum() << 33),
        lambda n: gnp.searchsorted(gnp.sort(n), n[::2], "right"),
        lambda n: gnp.searchsorted(gnp.sort(n), gnp.arange(9)),
        lambda n: gnp.searchsorted(gnp.arange(0, 9, 2), n),
        lambda n: (gnp.isin(gnp.arange(9), n), gnp.isin(n, gnp.arange(0, 60, 2))),
        lambda n: gnp.arange(9)[n[0]] + gnp.outer(n, n)[n[1] % 7] @ gnp.eye(7, dtype=int),
    ],
)
def test_integer_work_is_the_loops(function):
    rows = np.random.default_rng(1).integers(0, 9, (4, 7))

    def listed(n):
        found = function(n)
        return list(found) if isinstance(found, tuple) else [found]

    expected = zip(*[listed(gnp.array(row)) for row in rows], strict=True)
    for found, parts in zip(gl.vmap(listed)(gnp.array(rows)), expected, strict=True):
        np.testing.assert_array_equal(
            np.asarray(found), np.stack(list(map(np.asarray, parts))), strict=True
        )


def test_launches_do_not_grow_with_the_batch(packed_backend):
    def loss(w, x, label):
        return -gl.nn.log_softmax(gl.tanh(gl.sort(x) @ w))[label]

    counts = []
    for size in (32, 96):
        w, x, labels = gl.ones((4, 5)), gl.asarray(np.ones((size, 4), "f4")), gl.arange(size) % 5
        before = packed_backend.stats().launches
        gl.realize(gl.vmap(gl.grad(loss), (None, 0, 0))(w, x, labels))
        counts.append(packed_backend.stats().launches - before)
    assert counts[0] == counts[1] > 0


def test_a_write_to_a_sample_reaches_the_batch(wrap):  # noqa: F811
    def clear_first(row):
        row[0] = 0

    x = gl.asarray(X[0])
    wrap(gl.vmap(clear_first, 1))(x)
    assert x.tolist() == [[0] * 4, *X[0, 1:].tolist()]


def test_a_write_to_a_shared_tensor_raises_and_changes_nothing(wrap):  # noqa: F811
    total = gl.zeros(1)
    with pytest.raises(ValueError, match="all samples share"):
        wrap(gl.vmap(total.__iadd__))(gl.ones(3))
    assert total.tolist() == [0]


def test_a_bad_index_in_one_sample_raises(wrap):  # noqa: F811
    pick = wrap(gl.vmap(lambda row, at: row[at]))
    assert pick(X[0], gl.asarray([0, -1, 2])).tolist() == [0, 7, 10]
    with pytest.raises(IndexError, match="index 4"):
        pick(X[0], gl.asarray([0, 4, 2])).tolist()


def test_each_sample_has_its_own_draws(wrap):  # noqa: F811
    rng, twin = gl.random.default_rng(3), gl.random.default_rng(3)
    noisy = wrap(gl.vmap(gl.vmap(lambda x: x + rng.random(4))))
    for _ in range(2):
        assert noisy(gl.zeros((2, 3))).tolist() == twin.random((2, 3, 4)).tolist()
    seeded = gl.vmap(lambda x: x + gl.random.default_rng(3).random(()))(gl.zeros(2))
    assert seeded[0] == seeded[1]


def test_draws_by_rejection(needs_doubles):
    rng, twin, means = gnp.random.default_rng(3), gnp.random.default_rng(3), gnp.array([2.0, 50])
    found = gl.vmap(lambda mean: rng.poisson(mean, 3))(means)
    assert found.tolist() == twin.poisson(means[:, None], (2, 3)).tolist()


def test_a_users_kernel_is_one_launch(wrap):  # noqa: F811
    kernel = gl.register_kernel(
        "next_and_size",
        "y = x(i0 + 1) * w(0) * gain; size = x_shape0;",
        inputs=["x", "w"],
        outputs={"y": gl.float32, "size": gl.int32},
        params={"gain": float},
        cpu=lambda x, w, gain: (np.append(x[1:], x[-1]) * w[0] * gain, len(x)),
    )
    twice = gl.vmap(gl.vmap(lambda x, w: kernel(x, w, gain=2.0), (0, None)))
    y, size = wrap(twice)(X, gl.asarray([[1.0], [10]]))
    np.testing.assert_array_equal(y, X[..., [1, 2, 3, 3]] * [[[2]], [[20]]])
    assert (size == 4).all()


def test_work_on_the_host_runs_for_each_sample(wrap, shared_backends):  # noqa: F811
    with shared_backends("cpu"):
        reversed_rows = gl.vmap(lambda x: gl.pure_callback(np.flip, x, x))
        np.testing.assert_array_equal(wrap(reversed_rows)(X), X[:, ::-1, ::-1])
        same(abs(wrap(gl.vmap(gl.linalg.eigvals))(X[:, :1, :1] + 1)), [[1], [13]])


def test_empty_batches_and_samples(wrap):  # noqa: F811
    function = wrap(gl.vmap(lambda x: (gl.sort(x) * 2, x.sum())))
    assert [x.shape for x in function(gl.ones((0, 3)))] == [(0, 3), (0,)]
    assert function(gl.ones((2, 0)))[1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gl.vmap(gl.add)(gl.ones(2), gl.ones(3)), r"sizes \[2, 3\]"),
        (lambda: gl.vmap(gl.sin, None)(gl.ones(2)), "got none"),
        (lambda: gl.vmap(gl.add)(gl.ones(2), 1.0), r"shape \(\); give one"),
        (lambda: gl.vmap(gl.add, (0,))(gl.ones(2), gl.ones(2)), "nested like the arguments"),
        (lambda: gl.vmap(gl.sin, 0, None)(gl.ones(2)), "differs from sample to sample"),
        (lambda: gl.vmap(lambda x: x if x > 0 else -x)(gl.ones(2)), "Choose with where"),
        (lambda: gl.vmap(lambda x: x[x > 0])(gl.ones((2, 2))), "Choose with where"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_sample_that_is_kept_has_no_value():
    kept = []
    gl.vmap(kept.append)(gl.ones(2))
    with pytest.raises(ValueError, match="kept from"):
        kept[0].tolist()


def test_a_write_to_a_batch_that_is_also_in_a_closure_is_refused():
    kept = gl.ones((2, 2))

    def function(x):
        x[0] = 5
        return kept.sum()

    with pytest.raises(ValueError, match="shares elements"):
        gl.vmap(function)(kept)
    same(kept, np.ones((2, 2)))


def test_an_object_that_holds_tensors_is_not_shared_in_silence():
    class Model:
        def __init__(self):
            self.layers = [gl.asarray([1.0, 2.0])]

        def apply(self, x):
            return self.layers[0] * x

    with pytest.raises(TypeError, match="arrays in a Model"):
        gl.vmap(Model.apply)(Model(), gl.ones(2))
    same(gl.vmap(Model.apply, (None, 0))(Model(), gl.ones(2)), [[1, 2], [1, 2]])


def test_a_later_change_to_the_axes_list_has_no_effect():
    axes = [0]
    total = gl.vmap(gl.sum, axes)
    axes[0] = 1
    same(total(gl.asarray(X[0])), X[0].sum(1))


def scanned(function):
    return lambda x: gl.scan(lambda c, _: (c, function(x)), 0, length=2)[1].sum(0)


WRAPPERS = {"vmap": gl.vmap, "scan": scanned, "checkpoint": gl.checkpoint}


@pytest.mark.parametrize(
    "order",
    [
        "vmap grad scan",
        "grad vmap checkpoint",
        "vmap vmap grad scan scan",
        "grad vmap vmap scan checkpoint",
        "vmap grad checkpoint vmap scan",
        "grad scan vmap checkpoint",
    ],
)
def test_the_backward_pass_repeats_each_samples_own_draws(wrap, order):  # noqa: F811
    generator = gl.random.default_rng(0)

    def with_slope(function):
        def both(x):
            y, pullback = gl.vjp(function, x)
            return y, pullback(gl.ones_like(y))[0]

        return both

    def function(x):
        return x * generator.random(x.shape)

    for name in reversed(order.split()):
        function = {**WRAPPERS, "grad": with_slope}[name](function)
    value, slope = wrap(function)(gl.ones((2, 2, 3)))
    same(slope, value.numpy())
    assert len(np.unique(value.numpy())) == 12


@pytest.mark.parametrize("marked", [gl.stop_gradient, gl.checkpoint(lambda x: (x + 0).reshape(-1))])
def test_a_reshaped_value_keeps_its_shape_under_a_gradient(marked):
    value, _ = gl.vjp(gl.vmap(lambda x: marked((2 * x).reshape(12))), gl.asarray(X))
    assert value.shape == (2, 12)


def test_a_draw_that_all_samples_would_share_raises():
    rng = np.random.default_rng(0)
    for noisy in (
        lambda x: x + rng.random(),
        lambda x: x + np.random.rand(),
        lambda x: x + random.random(),
    ):
        with pytest.raises(ValueError, match="share a draw"):
            gl.vmap(noisy)(gl.zeros(2))


class _Noise:
    def __init__(self, generator):
        self.parts = {"generator": generator}

    def draw(self):
        return self.parts["generator"].random()


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_draw_in_a_deeper_call_raises(wrap, make):  # noqa: F811
    noise = _Noise(make(0))

    def deeper():
        return noise.draw()

    with pytest.raises(ValueError, match="share a draw"):
        wrap(gl.vmap(lambda x: x + deeper()))(gl.zeros(2))
    with pytest.raises(ValueError, match="share a draw"):
        gl.vmap(lambda x, source: x + source.draw(), (0, None))(gl.zeros(2), noise)
    with pytest.raises(ValueError, match="share a draw"):
        gl.vmap(lambda x: x + make().random())(gl.zeros(2))


def test_a_generator_that_the_function_seeds_gives_each_sample_the_same():
    found = gl.vmap(lambda x: x + random.Random(1).random())(np.zeros(2))
    assert found.tolist() == [random.Random(1).random()] * 2


def test_items_that_all_samples_would_share_raise():
    items = iter([1, 2, 3])
    with pytest.raises(ValueError, match="iterator items"):
        gl.vmap(lambda x: x + next(items))(gl.zeros(2))


def test_pythons_assignments_stay_made():
    seen = {"calls": 0}

    def function(x):
        seen["calls"] += 1
        return x + id(seen) % 1

    assert (gl.vmap(function)(gl.ones(2)).tolist(), seen) == ([1, 1], {"calls": 1})


def test_a_write_to_numpys_array_that_a_closure_reads_raises():
    kept = np.ones((2, 2))

    def function(x):
        x[0] = 5
        return x.sum() + kept.sum()

    with pytest.raises(ValueError, match="shares elements"):
        gl.vmap(function)(kept)
    assert (kept == 1).all()


@pytest.mark.parametrize("axis", range(3))
def test_a_reshape_of_a_sample_is_a_view_exactly_where_numpys_is(axis):
    def function(x):
        x.reshape(-1)[1] = -1
        return x.sum()

    expected, found = X.copy(), gl.asarray(X)
    totals = [function(x) for x in np.moveaxis(expected, axis, 0)]
    assert gl.vmap(function, axis)(found).tolist() == totals
    assert found.tolist() == expected.tolist()


@dataclass
class _Particle:
    place: object
    speed: object

    @cached_property
    def doubled(self):
        return 2 * self.speed


def test_a_cached_property_is_computed_again_from_the_stand_ins():
    particle = _Particle(gl.zeros(2), gl.asarray([1.0, 2.0]))
    assert particle.doubled.tolist() == [2, 4]
    assert gl.vmap(lambda x: x.doubled.sum())(particle).tolist() == [2, 4]
    assert gl.grad(lambda x: x.doubled.sum())(particle).speed.tolist() == [2, 2]


def test_a_mapped_container_may_move(wrap):  # noqa: F811
    def step(state):
        state["last"], state["now"] = state["now"], {"x": state["now"]["x"] + state["last"]["x"]}

    state, mapped = {"last": {"x": gl.ones(2)}, "now": {"x": gl.arange(2.0)}}, wrap(gl.vmap(step))
    for expected in ([1, 2], [1, 3], [2, 5]):
        before = state["now"]
        mapped(state)
        assert (state["last"] is before, state["now"]["x"].tolist()) == (True, expected)


def test_assignments_in_mapped_containers_reach_the_callers(wrap):  # noqa: F811
    def step(table, pair, particle, shared):
        table["a"], table["new"], table["name"] = table["a"] * 2, [shared], "x"
        table["reset"] = 0.0
        del table["old"]
        pair.reverse()
        particle.place = particle.place + particle.speed
        return table

    mapped = wrap(gl.vmap(step, (0, 0, 1, None)))
    for k in (1, 2, 3):
        x, y = gl.asarray(k * X[0, :, :3]), gl.asarray(X[1, :, :3])
        table, pair, particle = {"a": y, "old": y + 1, "reset": y + 2}, [x, y], _Particle(x + 0, y)
        assert mapped(table, pair, particle, gl.arange(2))["a"].tolist() == (2 * y).tolist()
        assert [*table] == ["a", "reset", "new", "name"]
        assert (table["a"].tolist(), table["reset"].tolist()) == ((2 * y).tolist(), [0] * 3)
        assert (table["new"][0].tolist(), table["name"]) == ([[0, 1]] * 3, "x")
        assert (pair[0] is y, pair[1] is x) == (True, True)
        assert particle.place.tolist() == (x + y).tolist()


def test_an_attribute_that_is_no_field_reaches_the_callers_dataclass():
    def note(particle):
        particle.energy = (particle.speed**2).sum()
        return particle.energy

    for call, energy in [
        (gl.vmap(note), [1, 4]),
        (gl.grad(note), 5),
        (lambda x: gl.fori_loop(0, 2, lambda i, x: (note(x), x)[1], x), 5),
    ]:
        particle = _Particle(gl.zeros(2), gl.asarray([1.0, 2.0]))
        call(particle)
        assert particle.energy.tolist() == energy


@pytest.mark.parametrize(
    ("change", "axes", "message"),
    [
        (lambda d, e: d.update(b=d["a"]), ({"a": 0, "b": None}, None), "where in_axes is None"),
        (lambda d, e: d.update(c=d["a"]), ({"a": 0, "b": 1}, None), "which axis"),
        (lambda d, e: d.update(a=d["a"] + 1), 0, "shar"),
    ],
)
def test_an_assignment_that_cannot_be_stacked_raises_and_changes_nothing(change, axes, message):
    table = {"a": gl.ones((2, 2)), "b": gl.ones((2, 2))}
    before = [*map(id, table.values())]
    with pytest.raises(ValueError, match=message):
        gl.vmap(change, axes)(table, table if axes == 0 else None)
    assert [*map(id, table.values())] == before
