"""Every pair of dtypes and kinds of operand, with large and tiny values, against NumPy.

A result is NumPy's to the precision of our dtype, or an exception, or one that
docs/reference/numpy.md lists.
"""

import operator
import warnings
from itertools import product

import numpy as np
import pytest

import glbackend as gl

DTYPES = [
    np.dtype(code)
    for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
]
SHORT = [np.dtype(code) for code in ("u1", "i4", "f2", "f4")]
LONG = [np.dtype(code) for code in ("i8", "u8", "f8", "c16")]
COUNT = 12
ULPS = 64  # a power's error grows with the logarithm of its result
INTEGERS = [1, 2, 3, -1, -7, 100, 200, 2049, 70_000, 2**24 + 1, 1_700_000_003, 2**40 + 1, 2**62 + 1]
FLOATS = [0.1, -0.1, 1.0001, 2.5, 3.0, 1e-3, 2048.0, 1e-30, 1e30, 1.7e9, 2.0**24, 1e-50, -1e50]

OPERATORS = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod),
    *(operator.eq, operator.lt, operator.ge, operator.and_, np.maximum, np.arctan2, np.hypot),
    operator.pow,
]
TO_FLOATS = (np.arctan2, np.hypot)
REFUSALS = (OverflowError, TypeError, ValueError)


class Subclass(np.ndarray):
    pass


def values(dtype, rng):
    """Numbers that `dtype` holds, among them the neighbours in it of other dtypes' numbers."""
    if dtype.kind == "b":
        return rng.integers(2, size=COUNT).astype(bool)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        held = [x for x in [*INTEGERS, limits.min, limits.max] if limits.min <= x <= limits.max]
        return np.array([held[at] for at in rng.integers(len(held), size=COUNT)], dtype)
    limits = np.finfo(dtype)
    held = [x for x in [*FLOATS, *INTEGERS] if float(limits.tiny) < abs(x) < float(limits.max)]
    real, imaginary = rng.choice(np.array(held, float), (2, COUNT))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def operands(b):
    """Each kind of operand that can be made of `b`, as we get it and as NumPy does."""
    yield "tensor", gl.asarray(b), b
    yield "array", b, b
    if b.dtype in LONG:
        yield "subclass", b.view(Subclass), b
    for at in range(3 if b.dtype in LONG else 1):
        yield "NumPy scalar", b[at], b[at]
    yield "element", gl.asarray(b)[0], b[0]
    if b.dtype.itemsize == 8 + 8 * (b.dtype.kind == "c") and b.dtype.kind != "u":
        yield "list", b.tolist(), b.tolist()
        yield "list", b.clip(-9, 9).tolist(), b.clip(-9, 9).tolist()
        for at in range(3):
            yield "Python scalar", b[at].item(), b[at].item()


def references(function, a, kind, b, order):
    """NumPy's result, then its result for the operands as the docs say that they are taken."""
    yield function(*(a, b)[order])
    default = {"i": np.int32, "f": np.float32, "c": np.complex64}.get(np.asarray(b).dtype.kind)
    if (
        a.dtype == np.uint64 and type(b) is np.int64 and b >= 0
    ):  # exact, where NumPy turns to floats
        yield function(*(a, b.item())[order])
    elif kind in ("list", "Python scalar") and a.dtype not in LONG:
        if default is not np.int32:
            yield function(*(a, np.asarray(b, default).astype(np.asarray(b).dtype))[order])
        elif kind == "list" and np.abs(np.array(b, float)).max() < 2**31:
            yield function(*(a, np.asarray(b, default))[order])
        elif function in TO_FLOATS:  # for which NumPy takes small integers to float16
            yield function(*(a.astype(np.float32), b)[order])


def disagreement(found, expected):
    """Where `found` is not `expected` to the precision of its own dtype."""
    expected = np.asarray(expected)
    if found.dtype.kind in "biu":
        if expected.dtype.kind == "f":
            return ~np.isclose(found, expected, rtol=1e-15, atol=0)
        return found.astype(object) != expected.astype(object)
    inexact = [x.dtype for x in (found, expected) if x.dtype.kind in "fc"]
    limits = max(map(np.finfo, inexact), key=lambda limits: limits.eps)
    error, size = np.abs(found - expected.astype(complex)), np.abs(expected.astype(complex))
    is_close = error <= ULPS * float(limits.eps) * size + float(limits.tiny)
    both_overflow = ~np.isfinite(expected.astype(found.dtype)) & ~np.isfinite(found)
    return ~(is_close | both_overflow)


def faults_of(function, x, a, kind, y, b, run):
    """What is wrong with `function` of `x` and `y`, either way round; None for a refusal."""
    for order in (slice(None), slice(None, None, -1)):
        try:
            expected = list(references(function, a, kind, b, order))
        except REFUSALS:
            continue
        try:
            found = np.asarray(run(function, *(x, y)[order]))
        except REFUSALS:
            yield None
            continue
        assert found.shape == np.shape(expected[0])
        wrong = np.all([disagreement(found, each) for each in expected], 0)
        if function is operator.floordiv:  # the standard's rule for infinities
            wrong &= np.isfinite(np.asarray(b).astype(found.dtype)) & np.isfinite(expected[0])
        yield wrong.any() and (
            f"{function.__name__} of {(a, b)[order]}, with a {kind}: "
            f"{found[wrong]!r}, not {np.asarray(expected[0])[wrong]!r}"
        ).replace("\n", "")


def compare(functions, firsts, seconds, run=lambda function, *given: function(*given), kinds=None):
    rng, outcomes = np.random.default_rng(0), []
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for first, second in product(firsts, seconds):
            a = values(first, rng)
            x = gl.asarray(a)
            for (kind, y, b), function in product(operands(values(second, rng)), functions):
                if kinds is None or kind in kinds:
                    outcomes += faults_of(function, x, a, kind, y, b, run)
    faults = [outcome for outcome in outcomes if outcome]
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults[:: 1 + len(faults) // 40])
    assert outcomes.count(None) < len(outcomes) / 3  # mostly complex numbers, which have no order


@pytest.mark.parametrize("function", OPERATORS, ids=lambda function: function.__name__)
def test_operators(function):
    # A complex power magnifies any rounding, in NumPy's complex64 too.
    dtypes = DTYPES[:-2] if function is operator.pow else DTYPES
    firsts = dtypes if function in OPERATORS[:4] else [x for x in dtypes if x in SHORT + LONG]
    with gl.Backend("cpu"):
        compare([function], firsts, dtypes)


def test_small_work_that_runs_at_its_call():
    def of_slices(function, *given):
        return function(*[_as_slice(x) for x in given])

    with gl.Backend("cpu"):
        compare(OPERATORS[:9], SHORT, DTYPES[:-2], of_slices, {"NumPy scalar", "Python scalar"})
        compare(OPERATORS[:9], SHORT, SHORT, of_slices, {"tensor", "element"})


def _as_slice(x):
    is_vector = isinstance(x, gl.Tensor) and x.ndim
    return gl.asarray(np.tile(x.numpy(), 2))[:COUNT] if is_vector else x


@pytest.mark.parametrize("function", OPERATORS[:9], ids=lambda function: function.__name__)
def test_scalars_inside_jit(function):
    jitted = gl.jit(function)
    with gl.Backend("cpu"):
        kinds = {"NumPy scalar", "Python scalar"}
        compare([function], SHORT, LONG[::2], lambda _, *given: jitted(*given), kinds)


@pytest.mark.parametrize("function", [operator.sub, operator.truediv, operator.lt])
def test_shaders(function, shared_backends):
    with shared_backends("packed"):
        compare([function], SHORT[1:], [np.dtype("f8")], kinds={"NumPy scalar"})
        compare([function], SHORT[2:], [np.dtype("i4")], kinds={"tensor"})


def joined(a, b):
    return np.hstack([a, b])


def chosen(a, b):
    return np.where(np.arange(COUNT) % 2 == 0, a, b)


def clipped(a, b):
    return np.clip(a, b, None) if np.ndim(a) else np.minimum(a, b)


def differences(a, b):
    return np.diff(a, prepend=b) if np.ndim(a) else np.diff(b, append=a)


def scaled(a, b):
    return np.outer(a, b) if np.ndim(a) and np.ndim(b) else np.dot(a, b)


def found_in(a, b):
    return (gl if gl.Tensor in (type(a), type(b)) else np).isin(a, b)


@pytest.mark.parametrize("function", [joined, chosen, clipped, differences, scaled, found_in])
def test_functions(function):
    kinds = {"tensor", "array", "NumPy scalar", "list"}
    # The standard gives a Python scalar the tensor's dtype in `isin`, as in `==`.
    kinds |= set() if function is found_in else {"Python scalar"}
    with gl.Backend("cpu"):
        compare([function], SHORT + LONG[:3], DTYPES[:-2], kinds=kinds)


@pytest.mark.parametrize("kind", [float, np.float64, np.float32, np.float16, "tensor"])
def test_the_length_of_a_range(kind):
    rng = np.random.default_rng(0)
    with gl.Backend("cpu"):
        for _ in range(200):
            start, step = rng.integers(-30, 30) / 10, rng.choice([0.1, 0.3, -0.7, 0.01])
            ends = [start, start + step * rng.integers(40), step]
            ends = [(np.float32 if kind == "tensor" else kind)(x) for x in ends]
            given = map(gl.asarray, ends) if kind == "tensor" else ends
            assert gl.arange(*given).shape == np.arange(*ends).shape, ends
