"""Holds any function's derivatives to finite differences, and its vmap to a plain loop.

It knows no op. The reference is the function's own values, in float64 on NumPy.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp

STEP = 1e-3


class Input(NamedTuple):
    """Numbers from `low` to `high`, all different, so that no step crosses a tie."""

    shape: tuple
    low: float = -2.0
    high: float = 2.0
    is_complex: bool = False


class Row(NamedTuple):
    function: object  # of glbackend.numpy's arrays; it gives one, or a tuple
    inputs: tuple
    order: int = 2
    on_shaders: bool = True  # compiling takes seconds, so not if other rows have all its rules


def row(function, *inputs, **options):
    """Make a row. A plain shape stands for real numbers from -2 to 2."""
    return Row(function, tuple(x if type(x) is Input else Input(x) for x in inputs), **options)


def on_numpy_alone(rows, *beginnings):
    """Keep the rows whose names have these beginnings off shaders."""
    for name in [name for name in rows if name.startswith(beginnings)]:
        rows[name] = rows[name]._replace(on_shaders=False)


def positive(*shape):
    return Input(shape, 0.5, 2.5)


def complexes(*shape):
    return Input(shape, 0.3, 1.2, is_complex=True)


def sample(given, rng):
    size = int(np.prod(given.shape))

    def part():
        places = (rng.permutation(size) + rng.uniform(0.3, 0.45, size)) / size
        return (given.low + (given.high - given.low) * places).reshape(given.shape)

    values = part() + 1j * part() if given.is_complex else part()
    return np.asarray(narrowed(values), values.dtype)  # the same numbers in both precisions


def narrowed(array):
    array = np.asarray(array)
    return array.astype({"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype))


@cache
def host():
    return gl.Backend("cpu")


def results_of(function, *arrays):
    found = function(*arrays)
    return list(found) if isinstance(found, tuple | list) else [found]


def values(function, arrays):
    with host():
        return [np.array(x) for x in results_of(function, *map(gnp.array, arrays))]


def differences(function, arrays, direction, step=STEP):
    """Differentiate along `direction`, with an error of the fourth order in the step."""
    at = [
        values(function, [x + k * step * d for x, d in zip(arrays, direction, strict=True)])
        for k in (-2, -1, 1, 2)
    ]
    return [(a - 8 * b + 8 * c - d) / (12 * step) for a, b, c, d in zip(*at, strict=True)]


def like(arrays, rng):
    noise = [rng.uniform(-1, 1, (2, *np.shape(x))) for x in arrays]
    return [
        np.asarray(x[0] + 1j * x[1] if np.iscomplexobj(model) else x[0])
        for x, model in zip(noise, arrays, strict=True)
    ]


def assert_close(found, expected, tolerance, what):
    for got, wanted in zip(found, expected, strict=True):
        got = np.asarray(got)
        assert got.shape == wanted.shape, what
        scale = max(np.abs(wanted).max(initial=0), 1)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, err_msg=what)
        assert np.isfinite(wanted).all(), what


def gradient_function(function, weights, convert):
    """Make the function that gives the gradient of a weighted sum of `function`'s results."""

    def total(*arrays):
        pairs = zip(results_of(function, *arrays), weights, strict=True)
        return sum(gnp.real(gnp.asarray(y) * convert(y, w)).sum() for y, w in pairs)

    return lambda *arrays: gl.grad(total, tuple(range(len(arrays))))(*arrays)


def check(case, single, seed=0):
    """Check a row on the default backend, in float32 if `single` and otherwise in float64."""
    rng = np.random.default_rng(seed)
    arrays = [sample(x, rng) for x in case.inputs]
    spacing = min((x.high - x.low) / np.prod(x.shape) for x in case.inputs)
    step, tolerance = min(STEP, spacing / 20), 2e-4 if single else 2e-7
    function = case.function

    def given(each):
        return tuple(gnp.array(narrowed(x) if single else x) for x in each)

    def as_result(y, weight):
        return gnp.array(weight.astype(y.dtype))

    for order in range(1, case.order + 1):
        direction = like(arrays, rng)
        slopes = differences(function, arrays, direction, step)
        weights = like(slopes, rng)
        gradient = gradient_function(function, weights, as_result)
        found = [np.asarray(g) for g in gradient(*given(arrays))]
        assert [(g.shape, g.dtype) for g in found] == [(x.shape, x.dtype) for x in given(arrays)]
        terms = [g * d for g, d in zip(found, direction, strict=True)]
        expected = sum((s * w).sum().real for s, w in zip(slopes, weights, strict=True))
        size = max(np.sqrt(sum((abs(x) ** 2).sum() for x in terms)), 1)
        error = abs(sum(x.sum().real for x in terms) - expected)
        assert error <= tolerance * size, f"grad, order {order}: off by {error} of {size}"
        if order == 1:
            listed = lambda *xs, f=function: results_of(f, *xs)  # noqa: E731
            _, tangents = gl.jvp(listed, given(arrays), given(direction))
            assert_close(tangents, slopes, tolerance, "jvp")
        function = gradient  # whose values have just been checked


def check_vmap(case, single, seed=0, size=3):
    """Check a row under vmap, with all inputs mapped and with each alone, and its gradient too.

    With `single` only the values are checked, which spares compiling the gradients again.
    """
    rng, count = np.random.default_rng(seed), len(case.inputs)
    choices = [(0,) * count] + [
        (*[None] * at, 0, *[None] * (count - at - 1)) for at in range(count)
    ]
    tolerance = 2e-4 if single else 1e-11

    def given(each):
        return [gnp.array(narrowed(x) if single else x) for x in each]

    for axes in dict.fromkeys(choices):
        arrays = [
            sample(x, rng) if axis is None else np.stack([sample(x, rng) for _ in range(size)])
            for x, axis in zip(case.inputs, axes, strict=True)
        ]

        def looped(*xs, axes=axes):
            samples = [
                [x if axis is None else x[at, ...] for x, axis in zip(xs, axes, strict=True)]
                for at in range(size)
            ]
            each = [results_of(case.function, *one) for one in samples]
            return [gnp.stack(parts) for parts in zip(*each, strict=True)]

        mapped, expected = gl.vmap(case.function, axes), values(looped, arrays)
        assert_close(results_of(mapped, *given(arrays)), expected, tolerance, f"vmap {axes}")
        if case.order and not single:
            weights = like(expected, rng)
            convert = lambda y, weight: gnp.array(weight.astype(y.dtype))  # noqa: E731
            expected = values(gradient_function(looped, weights, convert), arrays)
            found = gradient_function(mapped, weights, convert)(*given(arrays))
            assert_close(found, expected, tolerance, f"grad of vmap {axes}")
