"""`custom_vjp`, `checkpoint`, and the memory that a backward pass takes."""

import weakref
from functools import partial

import numpy as np
import pytest

import glbackend as gl
from tests.transforms.test_gradients import backend, same, summed, wrap  # noqa: F401

pytestmark = pytest.mark.usefixtures("backend")


@gl.custom_vjp
def clipped_gradient(x, limit=1.0):
    return x


clipped_gradient.defvjp(
    lambda x, limit: (clipped_gradient(x, limit), limit),
    lambda limit, g: (gl.clip(g, -limit, limit), None),
)


@gl.custom_vjp
def sine(x):
    return gl.sin(gl.stop_gradient(x))


sine.defvjp(lambda x: (sine(x), gl.cos(x)), lambda cosine, g: (g * cosine,))


def test_the_users_rule_replaces_the_functions_own(wrap):  # noqa: F811
    gradient = wrap(summed(lambda x: clipped_gradient(x, limit=3.0) ** 2))
    assert gradient(gl.asarray([1.0, -5])).tolist() == [2, -3]
    assert clipped_gradient(gl.ones(1)).tolist() == [1]


def test_it_composes_with_every_transformation(wrap):  # noqa: F811
    x = np.array([0.5, 2], np.float32)
    same(wrap(gl.vmap(gl.grad(sine)))(x), np.cos(x))
    same(wrap(summed(gl.vmap(sine)))(x), np.cos(x))
    same(wrap(gl.vmap(gl.grad(gl.grad(sine))))(x), -np.sin(x))
    same(wrap(summed(summed(gl.vmap(gl.checkpoint(sine)))))(x), -np.sin(x))
    same(wrap(lambda x: gl.jvp(sine, (x,), (x,))[1])(x), x * np.cos(x))


def test_a_users_kernel_gets_a_gradient(wrap):  # noqa: F811
    kernel = gl.register_kernel(
        "reversed_square",
        "float v = x(x_shape0 - 1 - i0); y = v * v;",
        inputs=["x"],
        outputs={"y": gl.float32},
        cpu=lambda x: x[::-1] ** 2,
    )
    function = gl.custom_vjp(lambda x: kernel(x))
    function.defvjp(lambda x: (kernel(x), x), lambda x, g: (2 * x * g[::-1],))
    gradient = wrap(summed(lambda x: gl.vmap(function)(x) * gl.asarray([1.0, 10])))
    assert gradient(gl.asarray([[1.0, 2], [3, 4]])).tolist() == [[20, 4], [60, 8]]


def test_a_rule_may_leave_for_numpy_but_not_under_a_second_gradient():
    function = gl.custom_vjp(lambda x: np.exp(np.asarray(x)))
    function.defvjp(lambda x: (np.exp(x.numpy()),) * 2, lambda y, g: (g.numpy() * y,))
    same(summed(function)(gl.ones(2)), [np.e] * 2)
    with pytest.raises(ValueError, match="lose its gradient"):
        summed(summed(function))(gl.ones(2))


def test_nests_unused_results_and_arguments_with_no_gradient():
    @partial(gl.custom_vjp, nondiff_argnums=(0,))
    def both(function, nest):
        return {"sum": function(nest["a"]) + nest["b"], "unused": nest["a"]}

    both.defvjp(
        lambda function, nest: (both(function, nest), None),
        lambda function, _, g: ({"b": None, "a": function(g["sum"]) + g["unused"]},),
    )
    found = gl.grad(lambda nest: 3 * both(gl.square, nest)["sum"])({"a": 1.0, "b": 2.0})
    assert (float(found["a"]), float(found["b"])) == (9, 0)


def test_mistakes_in_a_rule_are_named():
    def gradient_with(forward, backward):
        def function(x):
            own = gl.custom_vjp(lambda y: y)
            own.defvjp(partial(forward, x), backward)
            return own(x * 2)

        return summed(function)(gl.ones(2))

    with pytest.raises(ValueError, match="pass it as an argument"):
        gradient_with(lambda x, y: (x * y, None), lambda _, g: (g,))
    with pytest.raises(ValueError, match=r"shape \(1,\) for an argument of shape \(2,\)"):
        gradient_with(lambda x, y: (y, None), lambda _, g: (g[:1],))
    with pytest.raises(TypeError, match="a tuple of 1 items"):
        gradient_with(lambda x, y: (y, None), lambda _, g: g)
    with pytest.raises(TypeError, match="the values to keep"):
        gradient_with(lambda x, y: y, lambda _, g: (g,))
    with pytest.raises(TypeError, match="until defvjp is called"):
        summed(gl.custom_vjp(gl.sin))(gl.ones(2))


def test_checkpoint_runs_python_once_and_follows_captured_values(wrap):  # noqa: F811
    calls = []

    def loss(x, w):
        return gl.checkpoint(lambda y: calls.append(1) or gl.exp(y * w))(x).sum()

    by_x, by_w = wrap(gl.grad(loss, (0, 1)))(gl.asarray([1.0]), gl.asarray([2.0]))
    same([by_x.item(), by_w.item()], [2 * np.e**2, np.e**2])
    assert calls == [1]


@pytest.mark.parametrize(("keeps", "most"), [(lambda block: block, 44), (gl.checkpoint, 20)])
def test_activations_fit_a_limit_that_has_no_room_for_their_gradients(
    new_backend,
    wrap,  # noqa: F811
    keeps,
    most,
):
    rows, width, layers = 2048, 16, 6
    with new_backend(memory_limit=most * rows * width * 4):
        turn = gl.asarray(np.roll(np.eye(width, dtype=np.float32), 1, 0))

        def block(x):
            for _ in range(layers):
                x = gl.relu(x @ turn)
            return x

        def network(x):
            for _ in range(layers):
                x = keeps(block)(x)
            return x

        x = np.random.default_rng(0).normal(size=(rows, width)).astype(np.float32)
        np.testing.assert_array_equal(wrap(summed(network))(gl.asarray(x)), x > 0)


def test_a_checkpoints_results_share_what_the_functions_do(wrap):  # noqa: F811
    @gl.checkpoint
    def step(state):
        state["u"][1:] += state["u"][:-1] ** 2
        return state, state["u"][:1]

    def function(x):
        state = {"u": x.copy()}
        given, first = step(state)
        first[0] = 10
        given["u"] = given["u"] * 2
        return (state["u"] ** 2).sum()

    value, gradient = wrap(gl.value_and_grad(function))(gl.asarray([1.0, 2.0]))
    same(value, 436)
    same(gradient, [48, 24])


def test_a_custom_functions_value_is_the_same_under_a_gradient():
    def function(x):
        x = x.copy()
        y = clipped_gradient(x)
        y *= 3
        return (x * y).sum()

    x = gl.asarray([1.0, 2.0])
    same([function(x), gl.value_and_grad(function)(x)[0]], [15, 15])


def test_jit_notices_a_new_rule():
    function = gl.custom_vjp(lambda x: x)
    slope = gl.jit(gl.grad(function))
    for factor in (2, 3):
        function.defvjp(lambda x: (x, None), lambda _, g, factor=factor: (g * factor,))
        same(slope(gl.asarray(1.0)), factor)


def test_a_kept_numpy_array_has_its_value_of_then():
    scaled = gl.custom_vjp(lambda x, factor: x * factor)
    scaled.defvjp(lambda x, factor: (x * factor, factor), lambda factor, g: (g * factor, None))

    def function(x):
        factor = np.ones(1, np.float32)
        first = scaled(x, factor)
        factor[0] = 5
        return first + scaled(x, factor)

    same(summed(function)(gl.ones(1)), [6])


def test_a_backward_rules_write_in_a_loop_is_not_lost():
    total, watched = gl.zeros(()), gl.custom_vjp(lambda x: x)

    def backward(_, g):
        total[...] += g
        return (g,)

    watched.defvjp(lambda x: (x, None), backward)
    with pytest.raises(ValueError, match="backward rule in a loop"):
        gl.grad(lambda x: gl.fori_loop(0, 3, lambda i, x: watched(2 * x), x))(gl.asarray(1.0))


def test_state_from_a_checkpoint_keeps_no_earlier_calls_alive():
    state, seen = {"h": gl.ones(3)}, []

    def loss(w):
        state["h"] = gl.checkpoint(lambda h: gl.tanh(h * w))(state["h"])
        seen.append(weakref.ref(state["h"]._node))
        return state["h"].sum()

    for _ in range(6):
        gl.grad(loss)(gl.ones(3))
    assert seen[0]() is None


def test_an_assignment_in_an_argument_is_refused_and_not_lost():
    @gl.custom_vjp
    def counted(x, state):
        state["calls"] += 1
        return 2 * x

    counted.defvjp(lambda x, state: (counted.fn(x, state), None), lambda _, g: (2 * g, None))
    with pytest.raises(ValueError, match="cannot write to its arguments"):
        gl.grad(counted)(1.0, {"calls": 0})
