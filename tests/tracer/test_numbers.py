"""A number that changes is a value to a trace, until Python needs it."""

import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
import glbackend.numpy as gnp

pytestmark = [pytest.mark.usefixtures("host"), pytest.mark.filterwarnings("error::UserWarning")]


def guarded_division(x, d):
    try:
        return x / 1 * (1 / d)
    except ZeroDivisionError:
        return -x


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        return type(error)
    if isinstance(result, gl.Tensor):
        return result.dtype, result.shape, result.numpy().tobytes()
    return type(result), repr(result)


@pytest.mark.parametrize(
    "function",
    [
        guarded_division,
        lambda x, k: f"t={k:.1f} {k!r} {k}" + "%s" % k,  # noqa: UP031
        lambda x, k: x if k > 0 else -x,
        lambda x, k: x * math.sqrt(k),
        lambda x, k: x * (k**0.5 + 1 / k),
        lambda x, k: x * int(k) + round(k) + math.floor(k) + divmod(k, 2)[1],
        lambda x, k: sum([x] * k),
        lambda x, k: sum(x * at for at in range(k)),
        lambda x, k: x * {0: 1, 4: 2}.get(k, 3),
        lambda x, k: x * min(k, 2),
        lambda x, k: x + np.arange(3, dtype="f4") * k,
        lambda x, k: x + gl.asarray([k, 1, 2]),
        lambda x, k: x * (2 if type(k) is int else 3),
        lambda x, k: (isinstance(k, int), isinstance(k, float), isinstance(k, np.generic)),
        lambda x, k: json.dumps([k]),
        lambda x, k: ((k > 1) is True, (k == 1) is False),
        lambda x, k: (np.clip(k, 1, 3), np.clip(2, k, None), np.round(k / 3, 1), np.sinc(k)),
        lambda x, k: (np.interp(k, [0, 4], [1, k]), np.stack([k, k]).tolist()),
        lambda x, k: np.clip(x, k, 3) + np.where(x > 1, k, x),
        lambda x, k: x.astype(gl.int32) ** k,
        lambda x, k: x.astype(gl.uint8) + k,
        lambda x, k: x.astype(gl.uint8) > k * 100,
        lambda x, k: x.astype(gl.int8) // k,
        lambda x, k: gl.var(x, correction=k),
        lambda x, k: gl.linspace(0, k, 3),
        lambda x, k: gl.arange(k),
        lambda x, k: gl.zeros(k),
        lambda x, k: gl.full(2, k),
        lambda x, k: gl.roll(x, k),
        lambda x, k: gl.tile(x, (k,)),
        lambda x, k: gl.repeat(x, k),
        lambda x, k: gl.tril(x[:, None] * x, k=k),
        lambda x, k: (x[:, None] * x).sum(axis=k),
        lambda x, k: gl.clip(x, 0, k),
        lambda x, k: gl.nn.pad(x, [k, 0]),
        lambda x, k: gl.random.default_rng(k).random(2),
        lambda x, k: gl.random.default_rng(0).integers(0, k, 2),
        lambda x, k: gnp.pad(gnp.asarray(x), k),
        lambda x, k: gnp.asarray(x) * k,
        lambda x, k: gnp.diff(gnp.asarray(x), k),
        lambda x, k: gnp.round(gnp.asarray(x) / 7, k),
        lambda x, k: x[k],
        lambda x, k: x[:k],
        lambda x, k: x[::k],
        lambda x, k: x * 2 if float(gl.asarray(k)) > 1 else x,
    ],
)
@pytest.mark.parametrize("kind", [float, int, np.int64, np.float32])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_each_value_gives_what_the_plain_function_does(function, kind):
    jitted, x = gl.jit(function), gl.asarray([1.0, 2.0, 4.0])
    for k in map(kind, (0, 4, 1, 2, -1, 4, 0, 3)):
        assert outcome(jitted, x, k) == outcome(function, x, k), k


def test_a_branch_costs_a_trace_for_each_way(host):
    jitted = gl.jit(lambda x, n: x * n if n % 10 else -x)
    assert [jitted(gl.ones(1), n).item() for n in range(1, 41)][8:11] == [9, -1, 11]
    assert host.stats().traces == 3


def test_a_schedule_of_numpys_functions_needs_one_trace(host):
    jitted = gl.jit(lambda x, t: x * np.clip(t, 0, 2) + np.interp(t, [0, 4], [0, 40]))
    assert [jitted(gl.ones(1), t).item() for t in (-1.0, 1.0, 3.0, 5.0)] == [0, 11, 32, 42]
    assert host.stats().traces == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda u, k: gnp.minimum(k, u.sum()),
        lambda u, k: u**k + gnp.dot(u, k),
        lambda u, k: gnp.sin(k) * gnp.float32(k) * u,
    ],
)
def test_a_scalar_of_numpys_that_changes_needs_one_trace(host, function):
    jitted, u = gl.jit(function), gnp.arange(1.0, 3.0)
    for k in np.arange(1.5, 5):
        assert_allclose(jitted(u, k), function(u.numpy(), k), rtol=1e-6)
    assert host.stats().traces == 1


def test_a_static_scalar_of_any_kind():
    jitted = gl.jit(lambda x, k: x * (k if k > 2 else -k), static="k")
    for root in (np.sqrt, gnp.sqrt):
        assert list(map(float, map(jitted, [gl.ones(())] * 2, [root(4.0), root(9.0)]))) == [-2, 3]


def add_to_row(x, i):
    x[i] += x[i - 1]
    return x[i]


def fill_window(x, i):
    x[i : i + 2, ::-2] = x[0:2, :3] + i
    return x[i : i + 2].T


def set_element(x, i):
    x[i][i + 1] = x[..., i, 0] * 2
    return x.T[i, None]


def beside_arrays(x, i):
    x[[0, 2], i] = x[i, np.arange(6) > 3]
    return x[i, 1:]


@pytest.mark.parametrize("step", [add_to_row, fill_window, set_element, beside_arrays])
def test_a_changing_integer_indexes_with_one_more_trace(any_backend, step):
    expected = np.arange(36, dtype="f4").reshape(6, 6)
    jitted, x, before = gl.jit(step), gl.asarray(expected), any_backend.stats().traces
    for i in (1, 2, 0, 4, -3, 3):
        ours, theirs = jitted(x, i), step(expected, i)
        assert_array_equal(ours, theirs)
        ours += 1  # it is a view, as NumPy's is
        theirs += 1
        assert_array_equal(x, expected)
    assert any_backend.stats().traces - before == 2
    with pytest.raises((IndexError, ValueError)):
        jitted(x, 6)
    assert_array_equal(x, expected)


def test_a_counter_in_the_state_walks_over_captured_data(any_backend):
    data, sums, state = gl.arange(24.0).reshape(8, 3), gl.zeros(4), {"at": 0}

    @gl.jit
    def step():
        at = state["at"]
        sums[at] = data[2 * at : 2 * at + 2].sum()
        state["at"] += 1

    before = any_backend.stats().traces
    for _ in range(4):
        step()
    assert (sums.tolist(), any_backend.stats().traces - before) == ([15, 51, 87, 123], 1)


def test_a_matrix_of_changing_numbers_needs_no_trace(any_backend):
    @gl.jit
    def turned(x, angle):
        cos, sin = np.cos(angle), np.sin(angle)
        return gl.asarray([[cos, -sin], [sin, cos]], dtype=gl.float32) @ x + [angle, 1]

    before = any_backend.stats().traces
    for angle in (0.0, 0.5, 2.0):
        expected = [math.cos(angle) + angle, math.sin(angle) + 1]
        assert np.allclose(turned(gl.asarray([1.0, 0.0]), angle), expected, atol=1e-6)
    assert any_backend.stats().traces - before == 1
