"""What `grad`, `vjp` and `jvp` do with arguments, Python's control flow, state and bad input."""

import gc
import math
import weakref
from collections import defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp


@pytest.fixture(autouse=True, params=[pytest.param("packed", marks=pytest.mark.slow), "cpu"])
def backend(request, shared_backends):
    with shared_backends(request.param) as opened:
        yield opened


@pytest.fixture(params=["eager", "jitted"])
def wrap(request):
    return gl.jit if request.param == "jitted" else lambda function: function


def same(found, expected, rtol=2e-6):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=rtol, atol=0, equal_nan=False)


def summed(function):
    return gl.grad(lambda x: function(x).sum())


def cube(x):
    return (x**3).sum()


@dataclass(frozen=True)
class Layer:
    weight: Any
    bias: Any
    name: str = "first"
    repeats: int = 2


class Items(list):
    pass


Pair = namedtuple("Pair", "left right")


def test_a_gradient_is_nested_as_its_argument(wrap):
    def loss(nest, scale):
        layer, pair = nest["layer"], nest["others"][0]
        return (layer.weight * layer.bias).sum() * layer.repeats + scale * pair.left * pair.right

    nest = defaultdict(list, layer=Layer(gl.asarray([1.0, 2]), gl.asarray([3.0, 4])), unused=None)
    nest["others"] = Items([Pair(gl.asarray(5.0), 6.0), gl.ones(2)])
    found, by_scale = wrap(gl.grad(loss, (0, -1)))(nest, 0.5)
    assert (type(found), found.default_factory, found["unused"]) == (defaultdict, list, None)
    layer, others = found["layer"], found["others"]
    assert (layer.weight.tolist(), layer.bias.tolist(), layer.repeats) == ([6, 8], [2, 4], None)
    assert (type(others), type(others[0]), others[1].tolist()) == (Items, Pair, [0, 0])
    assert (float(others[0].left), float(others[0].right), float(by_scale)) == (3, 2.5, 30)


def test_the_value_and_other_results_come_along(wrap):
    def loss(x, *, power):
        return (x**power).sum(), {"largest": x.max(), "note": "kept"}

    (value, aux), found = wrap(gl.value_and_grad(loss, has_aux=True))(gl.asarray([1.0, 2]), power=3)
    assert (float(value), float(aux["largest"]), aux["note"]) == (9, 2, "kept")
    assert found.tolist() == [3, 12]
    assert gl.grad(loss, has_aux=True)(gl.ones(2), power=2)[1]["note"] == "kept"


def test_a_gradient_has_its_arguments_kind_and_dtype(wrap, needs_doubles):
    gradient = wrap(gl.grad(cube))
    for x, kind in [
        (gl.asarray([2.0], gl.float16), gl.Tensor),
        (gnp.array([2.0]), gnp.ndarray),
        (np.array([2.0]), gl.Tensor),
    ]:
        found = gradient(x)
        assert (type(found), found.dtype, found.tolist()) == (kind, x.dtype, [12])


def test_python_floats_keep_the_precision_of_what_they_meet(needs_doubles):
    value, slope = gl.value_and_grad(gnp.sin)(0.1)
    assert type(value) is type(slope) is np.float64
    same([value, slope], [math.sin(0.1), math.cos(0.1)], 1e-15)
    value, slope = gl.value_and_grad(lambda a: (a * gl.ones(3)).sum())(0.1)
    assert (value.dtype, slope.dtype, float(slope)) == (gl.float32, gl.float32, 3)
    same(gl.grad(lambda x: x**3)(np.float64(0.1)), 0.03, 1e-15)


def test_to_the_fourth_order(wrap):
    function = lambda x: gl.tanh(x) * x  # noqa: E731
    for _ in range(4):
        function = gl.grad(function)
    same(wrap(function)(gl.asarray(0.0)), -8)


def test_an_inner_gradient_does_not_confuse_the_outer_variable():
    outer = gl.grad(lambda x: x * gl.grad(lambda y: x + y)(x))
    assert float(outer(gl.asarray(3.0))) == 1
    x = gl.asarray([1.0, 2])
    assert summed(lambda w: w * x)(x).tolist() == [1, 2]


def test_python_may_branch_on_values_and_print_them(capsys):
    def newton_root(a):
        x = a
        while abs(x * x - a) > 1e-5:
            x = (x + a / x) / 2
        print(f"{x:.2f}", x.round(), int(x), bool(x))
        return x if x > 0 else -x

    same(gl.grad(newton_root)(gl.asarray(4.0)), 0.25, 1e-5)
    assert capsys.readouterr().out == "2.00 2.0 2 True\n"
    assert summed(lambda x: x[x > 0] ** 2)(gl.asarray([1.0, -2, 3])).tolist() == [2, 0, 6]


@pytest.mark.parametrize(
    "leave",
    [
        float,
        math.sin,
        np.asarray,
        lambda x: x.item(),
        lambda x: x.to_device(gl.Backend("cpu")),
        lambda x: np.zeros(1).__setitem__(0, x),
        lambda x: gl.pure_callback(np.sin, x, x),
    ],
)
def test_a_value_that_would_lose_its_gradient_raises(leave):
    with pytest.raises(ValueError, match=r"lose its gradient|with a sequence"):
        gl.grad(lambda x: x * leave(x * 2))(gl.asarray(1.0))


def test_a_value_with_no_gradient_may_leave():
    def function(x):
        return x * float(gl.stop_gradient(x)) + x * float(gl.floor(x))

    assert float(gl.grad(function)(gl.asarray(2.5))) == 4.5


def test_an_operation_with_no_rule_raises_by_name(wrap, register):
    twice = register("twice", "y = 2.0 * x0;", cpu=lambda x: 2 * x)
    with pytest.raises(TypeError, match="twice has no gradient"):
        wrap(summed(twice))(gl.ones(2))
    with pytest.raises(TypeError, match="from_bits has no gradient"):
        wrap(summed(lambda x: (x.view(gnp.uint32) + 1).view(gnp.float32)))(gnp.ones(2, "f4"))
    assert wrap(summed(lambda x: x * twice(gl.stop_gradient(x))))(gl.ones(1)).tolist() == [2]


def test_work_on_numpy_raises_by_name(wrap, shared_backends):
    with shared_backends("cpu"), pytest.raises(TypeError, match="eigvals has no gradient"):
        wrap(summed(lambda x: gl.real(gl.linalg.eigvals(x))))(gl.eye(2))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: gl.grad(3), TypeError, "takes a function"),
        (lambda: gl.grad(cube)(gl.arange(3)), TypeError, "not int64"),
        (lambda: gl.grad(gl.sin)(3), TypeError, "not int64"),
        (lambda: gl.grad(gl.sin)("3"), TypeError, "type str has no gradient"),
        (lambda: gl.grad(lambda model: 1.0)(object()), TypeError, "keep its tensors in a dict"),
        (lambda: gl.grad(gl.sin)(gl.ones(2)), TypeError, r"not float32 of shape \(2,\)"),
        (lambda: gl.grad(lambda x: (x, x))(1.0), TypeError, "has_aux=True"),
        (lambda: gl.grad(lambda x: x * 1j)(gl.ones(())), TypeError, "not complex64"),
        (lambda: gl.grad(gl.sin, has_aux=True)(1.0), TypeError, "must give a pair"),
        (lambda: gl.grad(gl.sin, 1)(1.0), TypeError, "for 1 positional"),
        (lambda: gl.grad(gl.sin, (0, -1))(1.0), ValueError, "twice"),
        (lambda: gl.vjp(gl.sin, gl.ones(2))[1](gl.ones(3)), ValueError, r"float32 \(3,\)"),
        (lambda: gl.jvp(gl.sin, gl.ones(2), gl.ones(2)), TypeError, "as tuples"),
        (lambda: gl.jvp(gl.sin, (gl.ones(2),), ()), ValueError, "not nested as"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.parametrize("make", [gl.asarray, np.array])
def test_a_write_to_an_argument_reaches_the_caller(wrap, make):
    def loss(x):
        x[0] = 0
        x *= 2
        return (x * x).sum()

    x = make(np.array([1, 2], np.float32))
    assert wrap(gl.grad(loss))(x).tolist() == [0, 16]
    assert x.tolist() == [0, 4]
    with pytest.raises(ValueError, match="shares elements"):
        gl.grad(lambda a, b: loss(a) + b.sum())(x, x[:1])


def test_state_is_written_as_by_the_plain_function(wrap):
    running, state = gl.zeros(2), {"w": gl.asarray([1.0, 2]), "calls": 0}

    def loss(state):
        running[...] = running / 2 + state["w"]
        state["calls"] += 1
        state["last"] = state["w"] * 3
        return cube(state["w"])

    step = wrap(gl.grad(loss))
    for _ in range(3):
        assert step(state)["w"].tolist() == [3, 12]
    assert (running.tolist(), state["calls"], state["last"].tolist()) == ([1.75, 3.5], 3, [3, 6])


def test_state_keeps_no_chain_of_earlier_steps():
    running, inputs = gl.zeros(()), []

    def loss(x):
        running[...] = 0.9 * running + x.sum()
        return cube(x)

    for _ in range(400):
        x = gl.asarray(np.ones(4, np.float32))
        inputs.append(weakref.ref(x._node))
        gl.grad(loss)(x)
    gc.collect()
    assert sum(reference() is not None for reference in inputs) < 150
    same(running, 40, 1e-5)


def test_draws_are_the_plain_functions(wrap):
    rng, twin = gl.random.default_rng(5), gl.random.default_rng(5)
    gradient = wrap(summed(gl.checkpoint(lambda x: x * rng.random(3))))
    for _ in range(2):
        assert gradient(gl.ones(3)).tolist() == twin.random(3).tolist()


def test_a_failed_check_spoils_the_gradient_too(wrap):
    gradient = wrap(summed(lambda x: x[gl.astype(x, gl.int32)]))
    assert gradient(gl.asarray([1.0, 1])).tolist() == [0, 2]
    with pytest.raises(IndexError, match="index 7"):
        gradient(gl.asarray([1.0, 7])).tolist()


def test_errstate_raises_inside_a_gradient(wrap):
    with np.errstate(all="raise"):
        assert wrap(summed(gnp.log))(gnp.ones(1, "f4")).tolist() == [1]
        with pytest.raises(FloatingPointError):
            wrap(summed(gnp.log))(gnp.zeros(1, "f4"))


def test_a_pullback_serves_many_calls_and_other_transformations():
    x = gl.asarray([1.0, 2])
    y, pullback = gl.vjp(lambda x: {"a": x * x[::-1] * x}, x)
    x[...] = 0
    assert y["a"].tolist() == [2, 4]
    assert pullback({"a": gl.asarray([1.0, 0])})[0].tolist() == [4, 1]
    for jacobian in (gl.vmap(pullback), gl.jit(gl.vmap(pullback))):
        assert jacobian({"a": gl.eye(2)})[0].tolist() == [[4, 1], [4, 4]]
    apply = gl.jit(lambda pullback, g: pullback(g)[0])
    for value in (1.0, 3.0):
        assert apply(gl.vjp(gl.square, gl.full(1, value))[1], gl.ones(1)).tolist() == [2 * value]


def test_a_hessian_by_either_mode(wrap):
    def function(x):
        return x[0] ** 2 * x[1] + gl.exp(x[1] - 2)

    def forward(x):
        return gl.vmap(lambda v: gl.jvp(gl.grad(function), (x,), (v,))[1])(gl.eye(2))

    def reverse(x):
        return gl.vmap(gl.vjp(gl.grad(function), x)[1])(gl.eye(2))[0]

    for hessian in (forward, reverse):
        same(wrap(hessian)(gl.asarray([3.0, 2])), [[4, 6], [6, 1]])


def test_jit_inside_and_new_arguments_outside(backend):
    inner = gl.jit(cube)
    step = gl.jit(gl.grad(lambda x, scale: inner(x) * scale))
    step(gl.ones(2), 1.5), step(gl.ones(2), 2.5)
    traces = backend.stats().traces
    assert step(gl.asarray([2.0, 3]), 2.0).tolist() == [24, 54]
    assert backend.stats().traces == traces


def test_a_complex_gradient_is_not_conjugated():
    assert gl.grad(lambda z: abs(z) ** 2)(gl.asarray(3 + 4j)).item() == pytest.approx(6 - 8j)


def test_empty_arguments(wrap):
    found = wrap(gl.grad(lambda x, y: (x @ y).sum() + y.sum(), (0, 1)))(gl.ones((0, 2)), gl.ones(2))
    assert (found[0].shape, found[1].tolist()) == ((0, 2), [1, 1])


INF = math.inf
CAREFUL = {
    "log_softmax": (lambda x: gl.nn.log_softmax(x)[1], [0, -200, -300], [-1, 1, 0]),
    "a sure class": (lambda x: gl.nn.log_softmax(x)[0], [0, -20], [2.0611536e-9, -2.0611536e-9]),
    "a masked softmax": (lambda x: gl.nn.softmax(x)[0], [0, 0, -INF], [0.25, -0.25, 0]),
    "logsumexp": (gl.nn.logsumexp, [1e8, 1e8, -INF], [0.5, 0.5, 0]),
    "softplus": (gl.softplus, [100, -80, 0], [1, 1.8048514e-35, 0.5]),
    "sigmoid": (gl.sigmoid, [30, -30, 200], [9.357623e-14, 9.357623e-14, 0]),
    "tanh": (gl.tanh, [15, -100], [3.7430492e-13, 0]),
    "gelu": (gl.gelu, [1e30, -INF, 0], [1, 0, 0.5]),
    "logaddexp": (lambda x: gl.logaddexp(x[0], x[1]), [-INF, 1e30], [0, 1]),
    "a norm at 0": (gl.linalg.vector_norm, [0, 0], [0, 0]),
    "NumPy's norm at 0": (gnp.linalg.norm, [0, 0], [0, 0]),
    "a 3-norm at 0": (lambda x: gl.linalg.vector_norm(x, ord=3), [0, 0], [0, 0]),
    "a tiny norm": (gl.linalg.vector_norm, [3e-25, 4e-25], [0.6, 0.8]),
    "hypot at 0": (lambda x: gl.hypot(x[0], x[1]), [0, 0], [0, 0]),
    "no spread": (gl.std, [3, 3], [0, 0]),
    "a small variance": (gl.var, [1e-25, -1e-25], [1e-25, -1e-25]),
    "a variance far from 0": (gl.var, [1e6 + 1, 1e6 - 1], [1, -1]),
    "a square": (lambda x: x**2, [-3, 0], [-6, 0]),
    "whole powers": (lambda x: x**3.0 + x**0 + x**1, [-2, 0], [13, 1]),
    "a product with zeros": (gl.prod, [2, 0, 3], [0, 6, 0]),
    "running products with zeros": (gl.cumulative_prod, [2, 0, 3, 0], [1, 8, 0, 0]),
    "where": (lambda x: gl.where(x > 0, gl.sqrt(x), 0), [-1, 0, 4], [0, 0, 0.25]),
    "where of a chain": (lambda x: gl.where(x > 0, x * gl.log(x * 2), x), [-1, 0, 0.5], [1, 1, 1]),
    "where of a sum": (
        lambda x: gl.where(x[::2] > 0, gl.sqrt(x.reshape(2, 2)).sum(1), 0),
        *([-1, 1, 4, 1], [0, 0, 0.25, 0.5]),
    ),
    "where of a product": (
        lambda w: gl.where(
            gl.asarray([True, False]), (gl.asarray([[1, 2], [math.nan, 1]]) @ w) ** 2, 0
        ),
        *([1, 1], [6, 12]),
    ),
    "where in a checkpoint": (
        lambda x: gl.where(x > 0, gl.checkpoint(gl.sqrt)(x), 0),
        [-1, 4],
        [0, 0.25],
    ),
    "a masked write": (lambda x: written(gl.sqrt(x), x <= 0), [-1, 0, 4], [0, 0, 0.25]),
    "two writes": (lambda x: written(written(gl.sqrt(x), 0), 1), [-1, 0, 4], [0, 0, 0.25]),
    "a slice": (lambda x: gl.sqrt(x)[2:], [-1, 0, 4], [0, 0, 0.25]),
    "a gather": (lambda x: gl.log(x)[[2, 2]], [-1, 0, 4], [0, 0, 0.5]),
    "a root at 0": (gl.sqrt, [0], [INF]),
}


def written(x, key):
    x[key] = 0
    return x


@pytest.mark.parametrize("name", CAREFUL)
def test_gradients_are_as_careful_as_values(name):
    function, x, expected = CAREFUL[name]
    same(summed(function)(gl.asarray(x, gl.float32)), expected, 1e-5)


def test_a_slope_that_is_not_defined_is_no_number():
    assert math.isnan(gl.grad(lambda x: gl.sqrt(x) ** 2)(gl.asarray(0.0)))


def test_second_derivatives_at_zeros():
    def hessian(function, x):
        x = gl.asarray(x, gl.float32)
        return gl.vmap(gl.vjp(gl.grad(function), x)[1])(gl.eye(len(x)))[0].tolist()

    assert hessian(gl.prod, [0, 0, 3]) == [[0, 3, 0], [3, 0, 0], [0, 0, 0]]
    assert hessian(gl.var, [1, 1]) == [[0.5, -0.5], [-0.5, 0.5]]
    assert hessian(lambda x: gl.where(x > 0, x**1.5, 0).sum(), [-1, 1]) == [[0, 0], [0, 0.75]]


def test_kinks_have_pytorchs_values():
    torch = pytest.importorskip("torch")
    functional, values = torch.nn.functional, [-3.0, 0, 0, 1, 3, 6, 6]
    for ours, theirs in [
        (gl.abs, torch.abs),
        (gl.relu, torch.relu),
        (gl.leaky_relu, functional.leaky_relu),
        (gl.clipped_relu, functional.relu6),
        (gl.hardswish, functional.hardswish),
        (gl.max, torch.max),
        (lambda x: gl.elu(x, alpha=0.5), lambda x: functional.elu(x, 0.5)),
        (lambda x: gl.clip(x, 0, 3), lambda x: torch.clamp(x, 0, 3)),
        (lambda x: gl.clip(x[1:], x[:-1], x[4]), lambda x: torch.clamp(x[1:], x[:-1], x[4])),
        (lambda x: gl.maximum(x[1:], x[:-1]), lambda x: torch.maximum(x[1:], x[:-1])),
        (lambda x: gnp.fmin(x[1:], x[:-1]), lambda x: torch.fmin(x[1:], x[:-1])),
        (lambda x: gl.copysign(x, -1), lambda x: torch.copysign(x, torch.tensor(-1))),
        (lambda x: gl.pow(x[1:4], x[2:5]), lambda x: torch.pow(x[1:4], x[2:5])),
        (gnp.maximum.accumulate, lambda x: torch.cummax(x, 0)[0]),
    ]:
        x = torch.tensor(values, requires_grad=True)
        theirs(x).sum().backward()
        same(summed(ours)(gl.asarray(values)), x.grad.numpy())


def test_a_mask_of_whole_rows_costs_the_products_behind_it_no_launch(packed_backend):
    x, weights = gl.asarray(np.ones((2, 8, 32), np.float32)), gl.asarray(np.eye(32, dtype="f4"))
    kept = gl.asarray(np.arange(8)[:, None] < 5)

    def launches(select):
        gradient = gl.jit(gl.grad(lambda w, x: select(x @ w.T @ w.T @ w.T).sum()))
        gradient(weights, x)
        before = packed_backend.stats().launches
        assert gradient(weights, x).tolist() == [[30] * 32] * 32
        return packed_backend.stats().launches - before

    assert launches(lambda y: gl.where(kept, y, 0)) <= launches(lambda y: y * kept)


@pytest.mark.parametrize("is_left_shared", [False, True])
def test_a_nan_in_a_matrix_that_is_left_out_reaches_no_gradient(is_left_shared):
    def loss(left, right):
        return gl.where(gl.asarray([True, False])[:, None, None], left @ right, 0).sum()

    with gl.Backend("cpu"):
        stack = gl.asarray([[[1.0, 2], [3, 4]], [[math.nan, 1], [1, math.inf]]])
        left, right = gl.grad(loss, (0, 1))(stack[0] if is_left_shared else stack, stack)
    zeros = [[0, 0], [0, 0]]
    assert left.tolist() == ([[3, 7]] * 2 if is_left_shared else [[[3, 7]] * 2, zeros])
    assert right.tolist() == [[[4, 4], [6, 6]], zeros]


@pytest.mark.parametrize("writes_argument", [False, True])
def test_a_write_to_an_argument_that_is_also_in_a_closure_is_refused(wrap, writes_argument):
    kept = gl.asarray([1.0, 2.0])

    def function(x):
        written, read = (x, kept) if writes_argument else (kept, x)
        written[0] = 5
        return (read * read).sum()

    with pytest.raises(ValueError, match="shares elements"):
        wrap(lambda: gl.grad(function)(kept))()


def test_a_write_to_numpys_array_under_another_name_is_refused():
    def function(x, y):
        y[0] = 5
        return (x * x).sum()

    with pytest.raises(ValueError, match="shares elements"):
        gl.grad(function)(*[np.ones(2)] * 2)


def test_other_rows_of_an_arguments_storage_may_be_written(wrap):
    rows = gl.asarray([[1.0, 2.0], [0.0, 0.0]])

    def function(x):
        x[0] = 3
        rows[1] = x * x
        return rows[1].sum()

    same(wrap(lambda: gl.grad(function)(rows[0]))(), [0, 4])
    same(rows, [[3, 2], [9, 4]])


def test_a_model_that_keeps_its_arguments_sees_later_steps(wrap):
    class Model:
        def loss(self, parameters):
            (self.w,) = parameters
            return (self.w**2).sum(), parameters

    model, parameters = Model(), [gl.asarray([1.0, 2.0])]
    optimizer = gl.optim.SGD(parameters, lr=0.25)

    @wrap
    def step():
        gradients, before = gl.grad(model.loss, has_aux=True)(parameters)
        optimizer.step(gradients)
        return before[0]

    same([step() for _ in range(3)], [[1, 2], [0.5, 1], [0.25, 0.5]])
    same(model.w, [0.125, 0.25])


def test_a_list_of_tensors_becomes_one_with_its_gradient(wrap):
    def rows(x):
        return gl.asarray([[x[0], 1], x * x, np.float32([0, 1])])

    x = gl.asarray([2.0, 3.0])
    same(wrap(rows)(x), [[2, 1], [4, 9], [0, 1]])
    assert wrap(rows)(x).dtype == rows(x).dtype
    same(wrap(summed(rows))(x), [5, 6])


def test_a_stopped_number_still_brings_no_float64(wrap):
    def function(a):
        return gl.ones(()) * gl.stop_gradient(a) * a

    value, slope = wrap(gl.value_and_grad(function))(3.0)
    assert (value.dtype, slope.dtype, float(slope)) == (np.float32, np.float32, 3)


@pytest.mark.parametrize("work", [float, gl.sin, gl.stop_gradient, gl.jit(lambda x: x * x)])
def test_another_thread_cannot_lose_the_gradient(work):
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ValueError, match="another thread"):
            gl.grad(lambda x: x * pool.submit(work, x).result())(gl.asarray(1.0))
        found = gl.grad(lambda x: x * pool.submit(work, gl.stop_gradient(x)).result())
        same(found(gl.asarray(1.0)), work(gl.asarray(1.0)))


def test_assigning_to_a_nest_that_has_two_names_is_refused(wrap):
    state = {"w": gl.asarray(2.0), "calls": 0}

    def counts(own):
        state["calls"] += 1
        return own["w"] * own["calls"]

    def replaces(own):
        own["w"] = own["w"] * 3
        return state["w"] * 1

    for function in (counts, replaces):
        with pytest.raises(ValueError, match="shares elements"):
            wrap(lambda function=function: gl.grad(function)(state))()


def test_a_function_may_load_its_argument_into_the_callers_nest(wrap):
    model = {"w": gl.asarray(2.0), "layers": [(gl.asarray(3.0),)]}
    w, layers = model["w"], model["layers"]

    def loss(own):
        model.update(own)
        return model["w"] * model["layers"][0][0]

    step = wrap(lambda: gl.grad(loss)(model))
    for _ in range(2):
        found = step()
        same([found["w"], found["layers"][0][0]], [3, 2])
    assert model["w"] is w
    assert model["layers"] is layers


@pytest.mark.parametrize("make", [gl.asarray, gnp.array, np.array])
@pytest.mark.parametrize("turn", [lambda x: x, lambda x: x.T, lambda x: x[::-1]])
def test_a_stored_view_of_an_argument_stays_a_view(wrap, make, turn):
    kept, w = {}, turn(make([[1.0, 2.0], [3.0, 4.0]]))

    def loss(own):
        kept["row"], kept["whole"] = own[1], own
        return cube(own)

    step, before = wrap(lambda: gl.grad(loss)(w)), np.array(w)
    same(step(), 3 * before**2)
    w[1, 0] = 7
    assert kept["row"].tolist() == [7, before[1, 1]]
    kept["row"][1] = 9
    assert w.tolist() == kept["whole"].tolist() == [before[0].tolist(), [7, 9]]
    same(step()[1], [147, 243])


def test_a_stored_copy_of_an_array_that_cannot_be_followed_raises():
    kept, swapped = [], np.array([1.0, 2.0], np.dtype("f4").newbyteorder())
    same(gl.grad(lambda x: kept.append(x[1:]) or cube(x))(swapped), [3, 12])
    with pytest.raises(ValueError, match="only a copy"):
        kept[0].tolist()


def _in_loop(function):
    return lambda x: gl.fori_loop(0, 1, lambda i, c: (c[0], function(c[0])), (x, x[0]))[1]


@pytest.mark.parametrize("inner", [lambda function: function, _in_loop])
def test_a_closure_sees_writes_to_numpys_array_at_once(wrap, inner):
    kept = np.array([1.0, 2.0, 3.0])

    def function(x):
        first = float(kept[0])
        x[0] = x[1] + 3
        return (x * kept).sum() + first

    value, slope = wrap(lambda: gl.value_and_grad(inner(function))(kept))()
    assert (float(value), slope.tolist(), kept.tolist()) == (39, [0, 7, 3], [5, 2, 3])


def test_a_closure_sees_an_inner_jitted_functions_writes_to_numpys_array(wrap):
    kept = np.array([1.0, 2.0])

    @gl.jit
    def inner(own):
        own[0] = 5
        return float(kept[0])

    assert float(wrap(gl.grad(lambda x: x * inner(kept)))(1.0)) == 5


@pytest.mark.parametrize("make", [gl.asarray, gnp.array, np.array])
@pytest.mark.parametrize("flatten", [lambda x: x.reshape(-1), lambda x: x.T.reshape(-1)])
@pytest.mark.parametrize("part", [lambda x: x, lambda x: x.T, lambda x: x[:, :2]])
def test_a_reshape_of_an_argument_is_a_view_exactly_where_numpys_is(make, flatten, part):
    def function(x):
        flatten(x)[1] = 0
        return x.sum()

    rows = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
    expected, found = np.array(rows), make(rows)
    total = function(part(expected))
    value, slope = gl.value_and_grad(function)(part(found))
    assert (float(value), found.tolist()) == (total, expected.tolist())
    assert slope.tolist() == (part(expected) != 0).tolist()


def test_an_argument_keeps_its_memory_order():
    x = gnp.array([[1.0, 2.0], [3.0, 4.0]], order="F")
    assert gl.grad(lambda x: gnp.ravel(x, "K")[1])(x).tolist() == [[0, 0], [1, 0]]


def _selecting_loop(s, w):
    def step(total, row):
        return total + gl.where(gl.isnan(row), 0, row * w[0, 1]), None

    return gl.scan(step, s[1], s)[0]


SPREADING = {
    "conv2d": lambda s, w: gl.nn.conv2d(s[None, None], w[None, None], padding=1),
    "correlate": lambda s, w: gl.ndimage.correlate(s, w),
    "sobel": lambda s, w: gl.ndimage.sobel(s) ** 2,
    "uniform": lambda s, w: gl.ndimage.uniform_filter(s, 3, mode="wrap"),
    "maximum": lambda s, w: gl.ndimage.maximum_filter(s, 3),
    "shift": lambda s, w: gl.ndimage.shift(s, 0.5, order=1),
    "checkpoint": lambda s, w: gl.checkpoint(lambda s: s * s * w[0, 1])(s),
    "carry": lambda s, w: gl.fori_loop(0, 2, lambda i, c: c * gl.roll(c, 1, axis=0) * w[0, 1], s),
    "captured": lambda s, w: gl.fori_loop(0, 2, lambda i, c: c * s * w[0, 1], gl.ones_like(s)),
    "rows": lambda s, w: gl.scan(lambda c, row: (c, row * row * w[0, 1]), 0.0, s)[1],
    "selected in a loop": _selecting_loop,
}


@pytest.mark.parametrize("name", SPREADING)
def test_a_nan_that_is_left_out_reaches_no_gradient(name):
    def loss(x, w):
        y = SPREADING[name](gl.sqrt(x), w)
        return gl.where(gl.isnan(y), 0, y).sum()

    x, w = np.arange(1.0, 26).reshape(5, 5) / 8, np.array([[0, 1.0, 0], [1, -2, 1], [0, 3, 0]])
    x[0, 0] = -1
    found = gl.grad(loss, (0, 1))(gl.asarray(x, gl.float32), gl.asarray(w, gl.float32))
    assert float(found[0][0, 0]) == 0
    steps = np.random.default_rng(0).random(x.shape) * 1e-6, np.sign(w) * 1e-6
    with gl.Backend("cpu"):
        ahead, behind = (
            float(loss(gl.asarray(x + sign * steps[0]), gl.asarray(w + sign * steps[1])))
            for sign in (1, -1)
        )
    change = sum((g.numpy() * step)[step != 0].sum() for g, step in zip(found, steps, strict=True))
    same(change, (ahead - behind) / 2, rtol=1e-3)


def test_a_tap_of_weight_zero_has_its_mixed_derivative():
    def loss(x, w):
        return gl.where(gl.arange(3) == 1, gl.ndimage.correlate((x * x)[None], w)[0], 0).sum()

    x, w = gl.asarray([1.0, 2.0, 3.0]), gl.asarray([[0.0, 1.0, 0.0]])
    same(gl.grad(lambda w: gl.grad(loss)(x, w).sum())(w), [[2, 4, 6]])


def test_a_view_that_a_failed_call_stored_stays_a_view():
    x, kept = gl.ones(2), []
    with pytest.raises(TypeError, match="one real float"):
        gl.grad(lambda own: kept.append(own[:1]) or own)(x)
    with pytest.raises(ZeroDivisionError):
        gl.grad(lambda own: kept.append(own[:1]) or 1 / 0)(x)
    x[0] = 7
    assert [view.tolist() for view in kept] == [[7], [7]]
