"""The optimizers: their arithmetic, their state under `jit` and in a page, and their refusals."""

import copy
import pickle
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

SETTINGS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "nesterov": True, "maximize": True}),
    ("Adam", {"lr": 0.01}),
    ("Adam", {"lr": 0.02, "betas": (0.0, 0.5), "eps": 0.01, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"lr": 0.01, "weight_decay": 0.3}),
]
STEPS = 20


def start():
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in ((40, 51), (7,), ())]


def gradients_at(step):
    rng = np.random.default_rng(step)
    return [np.asarray(rng.standard_normal(x.shape, np.float32) * x) for x in start()]


def trained_by_pytorch(torch, name, options, dtype):
    parameters = [torch.tensor(x, dtype=dtype) for x in start()]
    optimizer = getattr(torch.optim, name)(parameters, **options)
    for step in range(STEPS):
        for x, gradient in zip(parameters, gradients_at(step), strict=True):
            x.grad = torch.tensor(gradient, dtype=dtype)
        optimizer.param_groups[0]["lr"] = options["lr"] * 0.95**step
        optimizer.step()
    return np.concatenate([x.numpy().ravel() for x in parameters])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["packed", "cpu"])
@pytest.mark.parametrize(("name", "options"), SETTINGS)
def test_twenty_steps_are_as_close_to_pytorchs_float64_as_its_float32_is(
    shared_backends, kind, name, options
):
    torch, backend = pytest.importorskip("torch"), shared_backends(kind)
    exact, single = (
        trained_by_pytorch(torch, name, options, x) for x in (torch.double, torch.float)
    )
    parameters = list(map(backend.asarray, start()))
    optimizer = getattr(gl.optim, name)(parameters, **options)
    take_step = gl.jit(optimizer.step)
    for step in range(STEPS):
        optimizer.lr = options["lr"] * 0.95**step
        take_step(list(map(backend.asarray, gradients_at(step))))
    found = np.concatenate([x.numpy().ravel() for x in parameters])
    assert np.abs(found - exact).max() <= 3 * np.abs(single - exact).max()


@pytest.mark.parametrize("wrap", [lambda step: step, gl.jit])
def test_literal_steps(any_backend, wrap):
    def after_two_steps(kind, **options):
        parameters = {"w": gl.asarray([1.0, -2.0])}
        step = wrap(kind(parameters, **options).step)
        step({"w": gl.asarray([4.0, -1.0])})
        step({"w": gl.asarray([4.0, 1.0])})
        return parameters["w"].tolist()

    assert after_two_steps(gl.optim.SGD, lr=0.5, momentum=0.5, dampening=0.25) == [-3.5, -1.625]
    # Adam's first step is `lr`. In its second, the two means are 4 and 1 / 19.
    assert after_two_steps(gl.optim.Adam, lr=0.5) == pytest.approx([0, -1.5 - 0.5 / 19], abs=1e-6)
    found = after_two_steps(gl.optim.AdamW, lr=0.5, weight_decay=1)
    assert found == pytest.approx([-0.5, -0.25 - 0.5 / 19], abs=1e-6)


def test_a_jitted_step_is_traced_once_and_takes_a_launch_a_tensor(packed_backend):
    parameters = [gl.asarray(np.ones((size, 3), np.float32)) for size in range(1, 61)]
    gradients = [gl.asarray(x.numpy()) for x in parameters]
    optimizer, before = gl.optim.AdamW(parameters), packed_backend.stats()
    step = gl.jit(lambda: optimizer.step(gradients))
    for lr in (0.5, 0.25, 0.125):
        optimizer.lr, optimizer.weight_decay = lr, 0.01
        launches = packed_backend.stats().launches
        step()
    assert packed_backend.stats().launches - launches <= 60
    assert packed_backend.stats().traces - before.traces == 1
    wanted = ((0.995 - 0.5) * 0.9975 - 0.25) * 0.99875 - 0.125
    np.testing.assert_allclose(parameters[-1].numpy(), wanted, rtol=1e-5)


def test_one_jitted_function_serves_many_optimizers_and_plain_steps_between():
    step = gl.jit(lambda optimizer, gradient: optimizer.step(gradient))
    with gl.Backend("cpu"):
        first, second, plain = (gl.ones(3) for _ in range(3))
        optimizers = [gl.optim.Adam(x, lr=0.1) for x in (first, second, plain)]
        for number in range(6):
            gradient = gl.asarray([1.0, number - 2.0, 0.0])
            step(optimizers[0], gradient)
            (step if number % 2 else gl.optim.Adam.step)(optimizers[1], gradient)
            optimizers[2].step(gradient)
    assert first.tolist() == second.tolist() == plain.tolist()


def test_parameters_may_be_views_halves_or_numpys_kind(packed_backend):
    whole, half, array = gl.ones((2, 2)), gl.ones(2, dtype=gl.float16), gnp.ones(2, np.float32)
    parameters = (whole[:, 0], whole[:, 1], half, array)
    tiny = gl.full(2, 1e-4, dtype=gl.float16)  # whose square is no float16
    gl.optim.Adam(parameters, lr=0.25).step((parameters[1], -parameters[0], tiny, np.ones(2)))
    np.testing.assert_allclose(whole.numpy(), [[0.75, 1.25]] * 2)
    assert (half.dtype, array.dtype) == (gl.float16, gl.float32)
    assert half.tolist() == array.tolist() == [0.75, 0.75]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_training_goes_on_from_a_copy(duplicate):
    with gl.Backend("cpu"):
        x = gl.ones(2)
        optimizer = gl.optim.Adam(x, lr=0.1)
        optimizer.step(gl.asarray([1.0, 2.0]))
        y, other = duplicate((x, optimizer))
        for each in (optimizer, other):
            each.step(gl.asarray([-3.0, 2.0]))
        assert x.tolist() == y.tolist()


def test_a_saved_step_counts_on_in_the_page(page, tmp_path):
    def trainer(kind, **options):
        x = gl.Backend("cpu").asarray([1.0, -2.0, 3.0])
        optimizer = kind([x], lr=0.1, **options)
        optimizer.step([x * x])

        def step(target):
            optimizer.step([x - target])
            return x

        return step

    run = """async (address, target) => {
        const model = await (await import(address + "/model.js")).load();
        try { return [0, 1, 2, 3].map(() => model.run(target)[0].data); }
        finally { model.dispose(); }
    }"""
    target = np.float32([0.8, 0, 5])
    for name, options in (("AdamW", {}), ("SGD", {"momentum": 0.5, "dampening": 0.5})):
        step = trainer(getattr(gl.optim, name), **options)
        gl.save_webgl(tmp_path / name, step, target)
        wanted = [step(target).numpy() for _ in range(4)]
        np.testing.assert_allclose(
            page.call(run, page.serve(tmp_path / name), target), wanted, 1e-6
        )


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda x: gl.optim.SGD([]), ValueError, "at least one"),
        (lambda x: gl.optim.SGD([np.ones(2)]), TypeError, "not ndarray"),
        (lambda x: gl.optim.SGD([x, x > 0]), TypeError, "parameter 1 .* not bool"),
        (lambda x: gl.optim.SGD([x, x[1:]]), ValueError, "shares elements"),
        (lambda x: gl.optim.SGD(gl.broadcast_to(x, (2, 2))), ValueError, "read-only"),
        (lambda x: gl.optim.SGD(x, lr=-1), ValueError, "lr must be"),
        (lambda x: gl.optim.SGD(x, lr=x), ValueError, "0-d"),
        (lambda x: gl.optim.SGD(x, nesterov=True), ValueError, "needs a momentum"),
        (lambda x: gl.optim.Adam(x, betas=(0.9, 1)), ValueError, r"betas\[1\]"),
        (lambda x: gl.optim.AdamW(x, eps=np.nan), ValueError, "eps"),
    ],
)
def test_bad_settings(make, error, words):
    with pytest.raises(error, match=words):
        make(gl.Backend("cpu").asarray([1.0, 2.0]))


def test_a_refused_step_changes_nothing():
    with gl.Backend("cpu"):
        parameters, good = {"a": gl.ones(2), "b": gl.ones(3)}, gl.ones(2)
        optimizer = gl.optim.Adam(parameters, lr=0.5)
        for gradients, error, words in [
            ([good, gl.ones(3)], ValueError, "nested as"),
            ({"a": good, "b": gl.ones(1)}, ValueError, r"shape \(1,\), not \(3,\)"),
            ({"a": good, "b": None}, TypeError, "is None"),
            ({"a": good, "b": gl.ones(3) * 1j}, TypeError, "real numbers"),
        ]:
            with pytest.raises(error, match=words):
                optimizer.step(gradients)
        optimizer.step({"a": -good, "b": gl.ones(3)})
        assert parameters["a"].tolist() == pytest.approx([1.5, 1.5])


@dataclass
class Line:
    slope: gl.Tensor
    extras: OrderedDict
    power: int = 2
    name: str = "line"


@pytest.mark.parametrize("wrap", [lambda f: f, gl.jit])
def test_steps_inside_a_loop_count_as_plain_ones_do(any_backend, wrap):
    def made():
        line = Line(gl.asarray([1.0, -2]), OrderedDict(offset=gl.asarray(0.5)))
        optimizer = gl.optim.Adam(line, lr=0.1)

        def loss(line, x):
            return ((line.slope * x + line.extras["offset"]) ** line.power).sum()

        return line, lambda _, x: (optimizer.step(gl.grad(loss)(line, x)), None)

    (line, step), (twin, plain_step), xs = made(), made(), gl.asarray([1.0, 3, 2])
    epoch, once = wrap(lambda: gl.scan(step, None, xs)), wrap(step)
    for _ in range(3):
        epoch(), once(None, xs[0])
        for x in [*xs, xs[0]]:
            plain_step(None, x)
    np.testing.assert_allclose(line.slope, twin.slope, rtol=1e-5)
    assert abs(float(twin.slope[1]) + 2) > 0.5


@pytest.mark.parametrize("wrap", [lambda function: function, gl.jit], ids=["eager", "jitted"])
def test_a_new_tensor_in_the_nest_is_trained(wrap):
    with gl.Backend("cpu"):
        parameters = {"w": gl.asarray([1.0, 8.0]), "pair": [gl.ones(()), gl.ones(())]}
        optimizer = gl.optim.SGD(parameters, lr=1)
        step = wrap(lambda: optimizer.step({"pair": (1.0, 2.0), "w": gl.ones(2)}))
        for expected in ([0, 3], [-1, 2], [-2, 1]):
            parameters["w"] = gl.minimum(parameters["w"], 4)
            step()
            assert parameters["w"].tolist() == expected
        assert [float(x) for x in parameters["pair"]] == [-2, -5]
        parameters["w"] = gl.ones(1)
        with pytest.raises(ValueError, match="make a new optimizer"):
            step()
