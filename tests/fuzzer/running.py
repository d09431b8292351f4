"""Runs a program, which is a list of Python statements over `xp`, on NumPy and on a backend.

Every comparison is exact. An elementwise op may be off by its bound, so NumPy's side runs that op
alone on the backend, holds it to its reference, and carries on with the shader's own answer: the
lazy, fused program must then give the same bits.
"""

from functools import cache, partial

import numpy as np

import glbackend as gl
from glbackend.array.arguments import apply
from glbackend.qualification.op_cases import cases
from glbackend.qualification.samples import random_values, same_bits, special_values
from tests.ops.test_ops import assert_right, expected

CASES = {str(case): case for case in cases()}
LAYOUTS = {
    "C": lambda array: array,
    "Fortran": lambda array: array.copy(order="F"),
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "spaced": lambda array: np.repeat(array[..., None], 2, -1)[..., 0],
}


class Disagreement(Exception):
    """The backend gave another answer than NumPy, or failed where NumPy did not."""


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


def _scope(xp, **functions):
    helpers = {"small": partial(_small, xp), "no_nan": partial(_no_nan, xp)}
    return {"xp": xp, "np": np, "inf": np.inf, "nan": np.nan, "data": data, **helpers, **functions}


def numpy_scope(backend):
    """The names that a program uses, on NumPy. `fresh` marks a result that is not a view."""

    def fresh(array):
        native = np.asarray(array).dtype.newbyteorder("=")
        return np.array(array, np.int32 if native == np.int64 else native, order="C")

    def conv2d(x, weight, stride):
        windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2:], (2, 3))
        return np.einsum("nchwij,ocij->nohw", windows[:, :, ::stride, ::stride], weight)

    op = partial(_checked_op, backend)
    return _scope(np, fresh=fresh, op=op, conv2d=conv2d, pad=np.pad, realize=lambda *_: None)


def run_on_numpy(statement, scope):
    with np.errstate(all="ignore"):
        exec(statement, scope)


def compare(program, backend, reference):
    """Run `program` lazily on `backend`, and hold each variable to the NumPy scope `reference`."""
    scope = _scope(
        gl,
        fresh=partial(gl.asarray, copy=True),
        op=lambda name, *inputs, **keywords: apply(CASES[name].op, *inputs, **keywords),
        conv2d=lambda x, weight, stride: gl.nn.conv2d(x, weight, stride=stride),
        pad=_pad,
        realize=gl.realize,
    )
    try:
        with backend:
            exec("\n".join(program), scope)
            # The last first, so that the others are fused into it before they are stored.
            found = {name: x.numpy() for name, x in reversed(scope.items()) if name[0] == "v"}
    except gl.OutOfMemoryError:
        raise
    except Exception as error:
        raise Disagreement(f"{type(error).__name__}: {error}") from error
    for name, got in found.items():
        want = np.array(reference[name])
        alike = (got.dtype, got.shape) == (want.dtype, want.shape)
        if not (alike and same_bits(got, want).all()):
            raise Disagreement(f"{name} is\n{got!r}\nand not\n{want!r}")


def failure(program, backend):
    """How `program` fails on `backend`; None if it passes, or is no valid program."""
    reference = numpy_scope(backend)
    try:
        run_on_numpy("\n".join(program), reference)
        compare(program, backend, reference)
    except Disagreement as error:
        return error
    except (NameError, gl.OutOfMemoryError):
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
