"""Runs a program, which is a list of Python statements over `xp`, on NumPy and on a backend.

Every comparison is exact. An elementwise op may be off by its bound, so NumPy's side runs that op
alone on the backend, holds it to its reference, and carries on with the shader's own answer: the
lazy, fused program must then give the same bits.
"""

from contextlib import contextmanager
from functools import cache, partial

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.array.arguments import apply
from glbackend.qualification.op_cases import cases, wide_cases
from glbackend.qualification.references import layers
from glbackend.qualification.samples import random_values, same_bits, special_values
from tests.ops.test_ops import assert_right, expected

CASES = {str(case): case for case in [*cases(), *wide_cases()]}
LAYOUTS = {
    "C": lambda array: array,
    "Fortran": lambda array: array.copy(order="F"),
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "spaced": lambda array: np.repeat(array[..., None], 2, -1)[..., 0],
}
_RETURNED = 3  # variables, by a jitted program


class Disagreement(Exception):
    """The backend gave another answer than NumPy, or failed where NumPy did not."""


class NoSlope(Exception):
    """The program has no finite gradient to compare."""


@cache
def _pool(name):
    dtype = np.dtype(name)
    specials = np.tile(special_values(dtype), 50)
    return np.concatenate([specials, random_values(dtype, 4000, np.random.default_rng(0))])


def data(dtype, shape, seed, layout):
    """Special and random values, as they might lie in a user's memory."""
    pool, rng = _pool(dtype), np.random.default_rng(seed)
    return LAYOUTS[layout](pool[rng.integers(len(pool), size=shape), ...])


def _small(xp, x, keep_nan=False):
    """Whole numbers from -2 to 2, whose sums are exact in any order."""
    if x.dtype.kind == "c":
        return _small(xp, xp.real(x)) + _small(xp, xp.imag(x)) * x.dtype.type(1j)
    if x.dtype.kind != "f":
        return x
    inside = xp.where(xp.abs(x) < 1000, x, x.dtype.type(1))
    whole = xp.astype(xp.astype(inside, xp.int32) % 5 - 2, x.dtype)
    return xp.where(xp.isnan(x), x, whole) if keep_nan else whole


def _no_nan(xp, x):
    """For the ops that read a NaN's sign, which is not defined."""
    return xp.where(xp.isnan(x), x.dtype.type(-1), x)


def _checked_op(backend, name, *inputs, **keywords):
    case, spread = CASES[name], np.broadcast_arrays(*inputs)
    flat = [x.ravel() for x in spread]
    want = expected(case, flat, keywords)
    try:
        got = case.record(backend, flat, keywords).numpy()
        assert_right(case, flat, keywords, got, want)
    except AssertionError as error:
        raise Disagreement(f"{name} alone is wrong {error}") from None
    return got.reshape(spread[0].shape)


def _pad(x, widths, mode):
    modes = {"edge": "replicate", "wrap": "circular"}
    return gl.nn.pad(x, [width for pair in widths[::-1] for width in pair], modes.get(mode, mode))


def _attention(xp, query, *others, **options):
    """Each key's weight is 0 or 1, so a result is a mean of few integers. None is near a step."""
    layer = layers if xp is np else gl.nn
    query = xp.astype(query, xp.float32) if query.dtype == np.float16 else query
    means = layer.scaled_dot_product_attention(query, *others, scale=256, **options)
    return xp.astype(xp.floor(means * 16 + 0.3183), query.dtype)


def _top_k(xp, x, k, axis):
    if xp is gl:
        return xp.astype(gl.top_k(x, k, axis=axis, largest=False).indices, xp.int32)
    keys = x.astype(np.float32) if x.dtype == np.float16 else x
    return keys.argsort(axis, stable=True).take(range(k), axis).astype(np.int32)


def _partitioned(xp, numpy, x, place, axis):
    """The element at `place`, and the nearest on each side of it, since their order is open."""
    if xp is np and x.dtype == np.float16:  # which NumPy can leave out of order
        return _partitioned(xp, numpy, x.astype(np.float32), place, axis).astype(x.dtype)
    parted = xp.moveaxis(numpy.partition(x, place, axis), axis, 0)
    below, above = (xp.sort(side, axis=0) for side in (parted[:place], parted[place + 1 :]))
    return xp.concat([below[-1:], parted[place : place + 1], above[:1]])


def _added(numpy, base, at, values, axis):
    totals = numpy.array(base)
    numpy.add.at(totals, (*[slice(None)] * axis, at), values)
    return totals


def _scope(xp, **functions):
    numpy = gnp if xp is gl else np
    helpers = {
        "numpy": numpy,
        "small": partial(_small, xp),
        "no_nan": partial(_no_nan, xp),
        "either_zero": lambda x: xp.where(x == 0, xp.zeros_like(x), x),
        "attention": partial(_attention, xp),
        "top_k": partial(_top_k, xp),
        "partitioned": partial(_partitioned, xp, numpy),
        "added": partial(_added, numpy),
    }
    return {"xp": xp, "np": np, "inf": np.inf, "nan": np.nan, "data": data, **helpers, **functions}


def numpy_scope(backend):
    """The names that a program uses, on NumPy. `fresh` marks a result that is not a view."""

    def fresh(array):
        native = np.asarray(array).dtype.newbyteorder("=")
        return np.array(array, native, order="C")

    def conv2d(x, weight, stride):
        windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2:], (2, 3))
        return np.einsum("nchwij,ocij->nohw", windows[:, :, ::stride, ::stride], weight)

    op = partial(_checked_op, backend)
    return _scope(np, fresh=fresh, op=op, conv2d=conv2d, pad=np.pad, realize=lambda *_: None)


def run_on_numpy(statement, scope):
    with np.errstate(all="ignore"):
        exec(statement, scope)


def _lazy_op(name, *inputs, **keywords):
    result = apply(CASES[name].op, *inputs, **keywords)
    return result if result.ndim else gl.asarray(result, copy=True)  # an array, as the reference is


def lazy_scope(**functions):
    return _scope(
        gl,
        op=_lazy_op,
        conv2d=lambda x, weight, stride: gl.nn.conv2d(x, weight, stride=stride),
        pad=_pad,
        **functions,
    )


def variables_of(scope):
    return {name: value for name, value in scope.items() if name[0] == "v"}


@contextmanager
def running_on(backend):
    try:
        with backend:
            yield
    except (gl.OutOfMemoryError, Disagreement):
        raise
    except Exception as error:
        raise Disagreement(f"{type(error).__name__}: {error}") from error


def hold_to(reference, tensors):
    # The last first, so that the others are fused into it before they are stored.
    for name, tensor in reversed(tensors.items()):
        got, want = tensor.numpy(), np.array(reference[name])
        alike = (got.dtype, got.shape) == (want.dtype, want.shape)
        if not (alike and same_bits(got, want).all()):
            raise Disagreement(f"{name} is\n{got!r}\nand not\n{want!r}")


def _reference(program, backend, reseed=0):
    """The NumPy scope after `program`, and the arrays that it started from."""
    scope, arrays = numpy_scope(backend), []

    def reseeded(dtype, shape, seed, layout):
        arrays.append(data(dtype, shape, seed + reseed, layout))
        return arrays[-1]

    scope["data"] = reseeded
    run_on_numpy("\n".join(program), scope)
    return scope, arrays


def compare(program, backend, reference=None):
    """Run `program` lazily on `backend`, and hold each variable to the NumPy scope `reference`."""
    reference = reference or _reference(program, backend)[0]
    scope = lazy_scope(fresh=partial(gl.asarray, copy=True), realize=gl.realize)
    with running_on(backend):
        exec("\n".join(program), scope)
        hold_to(reference, variables_of(scope))


def compare_jitted(program, backend):
    """Jit `program` as a function of its data, and call it twice, the second time with new values.

    It returns only its last variables, so that the others can fuse away. The arguments, to which
    it may write, and the first call's results are read after the second call.
    """
    traces = []

    @gl.jit
    def function(*arguments):
        unused = list(arguments)

        def fresh(x):
            """An argument stays itself the first time, so that writes reach the caller."""
            return unused.pop(0) if unused and x is unused[0] else gl.asarray(x, copy=True)

        scope = lazy_scope(fresh=fresh, realize=lambda *_: None)
        scope["data"] = lambda *_: unused[0]
        exec("\n".join(program), scope)
        found = variables_of(scope).items()
        traces.append({name: at for name, x in found for at, y in enumerate(arguments) if x is y})
        return dict(list(found)[-_RETURNED:])

    calls = [_reference(program, backend, reseed) for reseed in (0, 1)]
    with running_on(backend):
        given = [[gl.asarray(array) for array in arrays] for _, arrays in calls]
        results = [function(*arguments) for arguments in given]
        for (scope, _), arguments, returned in zip(calls, given, results, strict=True):
            hold_to(scope, returned)
            hold_to(scope, {name: arguments[at] for name, at in traces[0].items()})
    if len(traces) > 1:
        raise Disagreement("new values traced the function again")


def failure(program, backend, check=compare):
    """How `program` fails `check` on `backend`; None if it passes, or is no valid program."""
    try:
        check(program, backend)
    except Disagreement as error:
        return error
    except (NameError, NoSlope, gl.OutOfMemoryError):
        pass
    return None


def shrink(program, fails):
    """A shorter program of which `fails` still holds.

    A statement is dropped, or else replaced by plain data, which frees those that fed it.
    """
    for at in reversed(range(len(program))):
        statement, _, stand_in = program[at].partition("  # ")
        name = statement.partition(" = ")[0]
        for simpler in ([], [f"{name} = {stand_in}"] if stand_in else None):
            if simpler is not None and fails(shorter := program[:at] + simpler + program[at + 1 :]):
                program = shorter
                break
    return program
