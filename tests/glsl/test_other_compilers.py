"""Results stay right under the faults that other vendors' compilers are known to have."""

import mpmath
import numpy as np
import pytest

import glbackend as gl
from glbackend import ndimage
from glbackend.gpu import device
from glbackend.qualification.ulp import ulp_error
from tests.support import other_compilers as faults
from tests.support.arrays import assert_same

both_layouts = pytest.mark.parametrize("packed", [True, False])


@pytest.fixture
def backend_with(new_backend, monkeypatch):
    """Opens a backend whose compiler has a fault, and whose doubles are handled as a GPU's are."""
    monkeypatch.setattr(device, "LLVMPIPE", device.LLVMPIPE._replace(slow_double_words=False))

    def open_with(fault, packed):
        faults.act_as(monkeypatch, fault)
        return new_backend(packed=packed)

    return open_with


def precisely(name, values):
    with mpmath.workprec(1200):
        return [float(getattr(mpmath, name)(value)) for value in values]


@both_layouts
def test_misread_double_literals(needs_doubles, backend_with, packed):
    x = backend_with(faults.misreads_literals, packed).asarray([1e10, 1e22, 1e300, 355], gl.float64)
    assert ulp_error(gl.sin(x).numpy(), precisely("sin", x.tolist())).max() <= 2


def test_misread_float_literals(backend_with, register):
    backend = backend_with(faults.misreads_literals, packed=True)
    x = backend.asarray(np.float32(np.pi) * np.float32([1, 100, 1000, 2001]))
    assert ulp_error(gl.sin(x).numpy(), precisely("sin", x.tolist())).max() <= 4
    assert faults.misread("0.271828182", np.float32) != np.float32(0.271828182)
    assert register("literal", "y = 0.271828182;")(x).tolist() == [np.float32(0.271828182)] * 4


A = np.array([-1.2345678912345678, 0.7654321987654321, -3.3333333333333335, 2.718281828459045])
Z = A + 1j * A[::-1]
DOUBLE_CALLS = {
    "tanh": lambda xp: xp.tanh(xp.asarray(A)),
    "exp": lambda xp: xp.exp(xp.asarray(A)),
    "sin": lambda xp: xp.sin(xp.asarray(A * 1e10)),
    "sqrt": lambda xp: xp.sqrt(xp.asarray(np.abs(A))),
    "remainder": lambda xp: xp.remainder(xp.asarray(A), 0.7),
    "complex divide": lambda xp: xp.asarray(Z * 1e100) / xp.asarray(Z[::-1] * 1e100),
    "fft": lambda xp: xp.fft.fft(xp.asarray(Z)),
}


@pytest.mark.parametrize(("packed", "names"), [(False, DOUBLE_CALLS), (True, ["sin"])])
def test_scalar_doubles_that_lose_their_low_word(needs_doubles, backend_with, packed, names):
    with backend_with(faults.narrows_scalar_doubles, packed):
        got = {name: DOUBLE_CALLS[name](gl).numpy() for name in names}
    wrong = [x for x in names if not np.allclose(got[x], DOUBLE_CALLS[x](np), rtol=1e-14, atol=0)]
    assert not wrong


TINY = np.random.default_rng(0).integers(1, 1 << 23, (6, 11), np.int32).view(np.float32)
MASK = np.random.default_rng(1).random(TINY.shape) < 0.5


def written(xp, x):
    y = xp.zeros_like(x)
    y[1:, 2:] = x[:-1, :-2]
    return y


MOVES = {
    "where": lambda xp, x: xp.where(xp.asarray(MASK), x, -x),
    "concat": lambda xp, x: xp.concat([x, x[:, 1:4]], axis=1),
    "transpose": lambda xp, x: xp.reshape(x.T, (-1,)),
    "roll": lambda xp, x: xp.roll(x, 3, axis=1),
    "write": written,
    "mask": lambda xp, x: x[xp.asarray(MASK)],
    "max": lambda xp, x: xp.max(x, axis=1),
    "complex": lambda xp, x: xp.where(xp.asarray(MASK), xp.astype(x, xp.complex64), 0),
}


@both_layouts
def test_a_choice_that_flushes_floats(backend_with, packed):
    with backend_with(faults.flushes_float_choices, packed):
        got = {name: call(gl, gl.asarray(TINY)).numpy() for name, call in MOVES.items()}
        got["filter"] = ndimage.maximum_filter1d(gl.asarray(TINY), 3).numpy()
    want = {name: call(np, TINY) for name, call in MOVES.items()}
    edged = np.pad(TINY, [(0, 0), (1, 1)], "edge")
    want["filter"] = np.max([edged[:, :-2], TINY, edged[:, 2:]], axis=0)
    assert [name for name in got if got[name].tobytes() != want[name].tobytes()] == []


def test_the_act_does_flush_a_choice(backend_with, register):
    x = backend_with(faults.flushes_float_choices, packed=False).asarray(TINY)
    assert_same(register("choice", "y = x0 > 1.0 ? 1.0 : x0;")(x), np.zeros_like(TINY))
