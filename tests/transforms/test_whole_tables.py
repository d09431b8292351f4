"""Every row of NumPy's table and each of ONNX's node tests: right when transformed, or refused."""

import re
import warnings
from collections import Counter

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.onnx.model import UnsupportedModelError, load
from tests.numpy import table
from tests.onnx import node_suite
from tests.transforms.checker import like

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

REFUSALS = "has no gradient|lose its gradient|under vmap|cannot be part of|Python value|reshape$"
# They draw, or leave elements unset, or tell about an array's memory.
UNREPEATABLE = re.compile(r"random|empty|strides|flags|\.base|_memory|dropout|bernoulli")


def floats_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [x for item in value for x in floats_in(item)]
    return [value] if getattr(getattr(value, "dtype", None), "kind", "") in ("f", "c") else []


def nudged(arrays):
    """Move numbers away from the ties and kinks at which tables like to put them."""
    noise = like(arrays, np.random.default_rng(1))
    return [np.asarray(x + 0.05 * d, x.dtype) for x, d in zip(arrays, noise, strict=True)]


def verdict_on_gradient(ours, reference, arrays, step, tolerance):
    """Compare slopes, at the elements where the function is smooth."""
    rng = np.random.default_rng(0)
    direction = like(arrays, rng)

    def at(distance):
        moved = [(x + distance * d).astype(x.dtype) for x, d in zip(arrays, direction, strict=True)]
        return [np.array(y, complex) for y in floats_in(reference(*moved))]

    before, centre, after = at(-step), at(0), at(step)
    if not centre or len({tuple(y.shape for y in each) for each in (before, centre, after)}) > 1:
        return "no slope"
    _, tangents = gl.jvp(lambda *xs: floats_in(ours(*xs)), list(map(gnp.array, arrays)), direction)
    for a, b, c, found in zip(before, centre, after, tangents, strict=True):
        slope = (c - a) / (2 * step)
        bound = tolerance * (1 + abs(slope)) + 4 * np.finfo(found.dtype).eps * abs(b) / step
        is_smooth = (abs(c - 2 * b + a) / step < bound / 2) & np.isfinite(slope)
        assert (abs(np.asarray(found) - slope) <= bound)[is_smooth].all(), f"{found} for {slope}"
    return "right"


def verdict_on_vmap(ours, arrays):
    samples = [arrays, [np.flip(x) * x.dtype.type(0.75) for x in arrays]]
    try:
        expected = [floats_in(ours(*map(gnp.array, each))) for each in samples]
    except ValueError:
        return "no second sample"
    batches = [gnp.array(np.stack(x)) for x in zip(*samples, strict=True)]
    for found, *each in zip(
        gl.vmap(lambda *xs: floats_in(ours(*xs)))(*batches), *expected, strict=True
    ):
        each, tolerance = np.stack(list(map(np.asarray, each))), 64 * np.finfo(found.dtype).eps
        scale = abs(each[np.isfinite(each)]).max(initial=0)
        np.testing.assert_allclose(np.asarray(found), each, tolerance, tolerance * scale)
    return "right"


def tally(cases):
    counts, wrong = Counter(), []
    for name, check, *arguments in cases:
        try:
            counts[check(*arguments)] += 1
        except Exception as error:
            if not re.search(REFUSALS, str(error)):
                wrong.append(f"{name}, {check.__name__}: {type(error).__name__}: {error}"[:300])
            counts["refused"] += 1
    assert not wrong, "\n".join(wrong)
    return counts


def numpy_cases(rows):
    for row in rows:
        function, given = table.evaluate(row, np, "f8", wrap=lambda f: lambda **_: f)
        ours = table.evaluate(row, gnp, "f8", wrap=lambda f: lambda **_: f)[0]
        moving = [at for at, x in enumerate(given) if x.dtype.kind in "fc"]
        if not moving or UNREPEATABLE.search(row):
            continue

        def with_others(f, module, given=given, moving=moving):
            def call(*xs):
                own = dict(zip(moving, xs, strict=True))
                return f(
                    *[
                        own[at].copy() if at in own else module.array(x)
                        for at, x in enumerate(given)
                    ]
                )

            return call

        arrays = nudged([given[at] * np.float64(1) for at in moving])
        ours, numpys = with_others(ours, gnp), with_others(function, np)
        try:
            numpys(*arrays)
        except (ValueError, TypeError, IndexError):  # it needs its exact values or dtypes
            continue
        yield row, verdict_on_gradient, ours, numpys, arrays, 1e-6, 1e-4
        yield row, verdict_on_vmap, ours, arrays


def onnx_cases():
    for name, case in node_suite.cases().items():
        given = node_suite.arrays(case.data_sets[0][0])
        moving = [at for at, x in enumerate(given) if getattr(x, "dtype", None) == np.float32]
        is_repeat = "expanded" in name or not node_suite.is_core(case)
        if is_repeat or not moving or UNREPEATABLE.search(name) or given[moving[0]].size > 2000:
            continue
        try:
            model = load(case.model)
        except UnsupportedModelError:
            continue

        def run(*xs, model=model, given=given, moving=moving):
            own = dict(zip(moving, xs, strict=True))
            return model(*[own.get(at, x) for at, x in enumerate(given)])

        arrays = [np.asarray(given[at]) for at in moving]
        if max(abs(x).max(initial=0) for x in arrays) < 300:  # or float32 cannot take small steps
            yield name, verdict_on_gradient, run, run, nudged(arrays), 1e-3, 2e-2
        yield name, verdict_on_vmap, run, arrays


def test_numpys_table(shared_backends):
    with shared_backends("cpu"), warnings.catch_warnings(action="ignore"):
        counts = tally(numpy_cases(row for rows in table.ROWS.values() for row in rows))
    assert counts["right"] > 8 * counts["refused"]


def test_onnxs_node_tests(shared_backends):
    with shared_backends("cpu"):
        counts = tally(onnx_cases())
    assert counts["right"] > 8 * counts["refused"]
