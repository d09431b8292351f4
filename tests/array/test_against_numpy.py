"""Every pair of dtypes and kinds of operand, with large and tiny values, against NumPy.

An integer result has NumPy's dtype and value. A float one has the dtype that the rule in
docs/reference/numpy.md gives, and NumPy's value to that precision.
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
DEFAULT = "default integers"
LONG = [np.dtype(code) for code in ("i8", "u8", "f8", "c16")]
SINGLES = {np.dtype("f8"): np.dtype("f4"), np.dtype("c16"): np.dtype("c8")}
WEAK_SCALARS = (np.int64, np.float64, np.complex128)
COUNT = 12
ULPS = 64  # a power's error grows with the logarithm of its result
INTEGERS = [1, 2, 3, -1, -7, 100, 200, 2049, 70_000, 2**24 + 1, 1_700_000_003, 2**40 + 1, 2**62 + 1]
FLOATS = [0.1, -0.1, 1.0001, 2.5, 3.0, 1e-3, 2048.0, 1e-30, 1e30, 1.7e9, 2.0**24, 1e-50, -1e50]

OPERATORS = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod),
    *(operator.eq, operator.lt, operator.ge, operator.and_, np.maximum, np.arctan2, np.hypot),
    *(operator.pow, operator.xor, operator.lshift, operator.rshift),
]
REFUSALS = (OverflowError, TypeError, ValueError)


class Subclass(np.ndarray):
    pass


def values(dtype, rng):
    """Numbers that `dtype` holds, among them the neighbours in it of other dtypes' numbers."""
    dtype = np.dtype(int if dtype is DEFAULT else dtype)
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
    if b.dtype == np.int64:
        yield DEFAULT, gl.asarray(b.tolist()), b
        yield DEFAULT, gl.asarray((b % 1000).tolist()), b % 1000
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


def references(function, a, kind, b, order, brought):
    """NumPy's result, and then others that are as right."""
    if kind == "list" and np.asarray(b).dtype.kind in "fc" and not brought:  # float32 data
        wide = np.asarray(b).dtype
        b = np.asarray(b, SINGLES[wide]).astype(wide)
    expected = function(*(a, b)[order])
    yield expected
    if expected.dtype.kind in "fc" and a.dtype.kind in "biu" and np.asarray(b).dtype.kind in "biu":
        yield function(*(a.astype(float), b)[order])  # where NumPy works in float16
    if function in OPERATORS[:9] and "c" not in (a.dtype.kind, np.asarray(b).dtype.kind):
        # NumPy rounds an int64 to float64 first.
        exact = [np.asarray(x, np.longdouble) for x in (a, b)]
        if expected.dtype.kind not in "iu" and a.dtype.kind + np.asarray(b).dtype.kind != "ff":
            yield function(*exact[order])


def expected_dtype(found_by_numpy, a, b, brought):
    if found_by_numpy == np.float16 and np.float16 not in (a.dtype, np.asarray(b).dtype):
        return np.float32
    return found_by_numpy if brought else SINGLES.get(found_by_numpy, found_by_numpy)


def disagreement(found, expected):
    """Where `found` is not `expected` to the precision of its own dtype."""
    expected = np.asarray(expected)
    if found.dtype.kind in "biu":
        return found != expected
    limits = max(map(np.finfo, (found.dtype, expected.dtype)), key=lambda limits: limits.eps)
    error, size = np.abs(found - expected.astype(complex)), np.abs(expected.astype(complex))
    is_close = error <= ULPS * float(limits.eps) * size + float(limits.tiny)
    both_overflow = ~np.isfinite(expected.astype(found.dtype)) & ~np.isfinite(found)
    return ~(is_close | both_overflow)


def faults_of(function, x, a, is_default, kind, y, b, run):
    """What is wrong with `function` of `x` and `y`, either way round; None for a refusal."""
    is_weak = kind in (DEFAULT, "list", "Python scalar") or type(y) in WEAK_SCALARS
    brought = (a.dtype in LONG and not is_default) or (not is_weak and b.dtype in LONG)
    for order in (slice(None), slice(None, None, -1)):
        try:
            expected = list(references(function, a, kind, b, order, brought))
        except REFUSALS:
            continue
        call = f"{function.__name__} of {(a, b)[order]}, with {kind}".replace("\n", "")
        try:
            found = np.asarray(run(function, *(x, y)[order]))
        except REFUSALS as error:
            numpy_wraps = function is chosen and kind == "Python scalar"
            yield (
                f"{call}: {error!r}" if expected[0].dtype.kind in "iu" and not numpy_wraps else None
            )
            continue
        assert found.shape == np.shape(expected[0])
        if found.dtype != expected_dtype(expected[0].dtype, a, b, brought):
            yield f"{call} is {found.dtype}, and NumPy's {expected[0].dtype}"
            continue
        wrong = np.all([disagreement(found, each) for each in expected], 0)
        if function is operator.floordiv:  # the standard's rule for infinities
            wrong &= np.isfinite(np.asarray(b).astype(found.dtype)) & np.isfinite(expected[0])
        yield wrong.any() and f"{call}: {found[wrong]}, not {np.asarray(expected[0])[wrong]}"


def compare(functions, firsts, seconds, run=lambda function, *given: function(*given), kinds=None):
    rng, outcomes = np.random.default_rng(0), []
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for first, second in product(firsts, seconds):
            a = values(first, rng)
            x = gl.asarray(a.tolist() if first is DEFAULT else a)
            for (kind, y, b), function in product(operands(values(second, rng)), functions):
                if kinds is None or kind in kinds:
                    outcomes += faults_of(function, x, a, first is DEFAULT, kind, y, b, run)
    faults = [outcome for outcome in outcomes if outcome]
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults[:: 1 + len(faults) // 40])
    assert outcomes.count(None) < len(outcomes) / 3  # mostly complex numbers, which have no order


@pytest.mark.parametrize("function", OPERATORS, ids=lambda function: function.__name__)
def test_operators(function):
    # A complex power magnifies any rounding, in NumPy's complex64 too.
    dtypes = DTYPES[:-2] if function is operator.pow else DTYPES
    firsts = dtypes if function in OPERATORS[:4] else [x for x in dtypes if x in SHORT + LONG]
    with gl.Backend("cpu"):
        compare([function], [*firsts, DEFAULT], dtypes)


def test_small_work_that_runs_at_its_call():
    def of_slices(function, *given):
        return function(*[_as_slice(x) for x in given])

    with gl.Backend("cpu"):
        compare(
            OPERATORS[:9],
            [*SHORT, DEFAULT],
            DTYPES[:-2],
            of_slices,
            {"NumPy scalar", "Python scalar"},
        )
        compare(OPERATORS[:9], SHORT, SHORT, of_slices, {"tensor", "element"})


def _as_slice(x):
    is_vector = isinstance(x, gl.Tensor) and x.ndim
    return gl.realize(twice := gl.tile(x, 2)) or twice[:COUNT] if is_vector else x


@pytest.mark.parametrize("function", OPERATORS[:9], ids=lambda function: function.__name__)
def test_scalars_inside_jit(function):
    jitted = gl.jit(function)
    with gl.Backend("cpu"):
        kinds = {"NumPy scalar", "Python scalar"}
        compare([function], [*SHORT, DEFAULT], LONG[::2], lambda _, *given: jitted(*given), kinds)


@pytest.mark.parametrize("function", [operator.sub, operator.truediv, operator.lt])
def test_shaders(function, shared_backends):
    with shared_backends("packed"):
        compare([function], [*SHORT[1:], DEFAULT], [np.dtype("f8")], kinds={"NumPy scalar"})
        compare([function], SHORT[2:], [np.dtype("i4"), np.dtype("i8")], kinds={"tensor", DEFAULT})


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
    kinds = {"tensor", "array", "NumPy scalar", "list", DEFAULT}
    # The standard gives a Python scalar the tensor's dtype in `isin`, as in `==`.
    kinds |= set() if function is found_in else {"Python scalar"}
    with gl.Backend("cpu"):
        compare([function], [*SHORT, *LONG[:3], DEFAULT], DTYPES[:-2], kinds=kinds)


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
