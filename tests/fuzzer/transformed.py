"""Runs a program as a function of its data: under vmap against a loop, and under grad."""

import re
import zlib
from functools import partial

import numpy as np

import glbackend as gl
from glbackend.array.arguments import apply
from glbackend.ops import OPS
from tests.fuzzer.running import (
    Disagreement,
    NoSlope,
    data,
    hold_to,
    lazy_scope,
    numpy_scope,
    run_on_numpy,
    running_on,
    variables_of,
)
from tests.transforms.checker import host, narrowed

SAMPLES = 3
STEPS = (1e-5, 3e-6)
LARGE = 1e3  # beyond which float32 has too few digits for the comparison


def _run(text, arguments, **functions):
    unused = list(arguments)
    scope = lazy_scope(fresh=partial(gl.asarray, copy=True), realize=lambda *_: None)
    scope.update(data=lambda *_: unused.pop(0), **functions)
    exec(text, scope)
    return variables_of(scope)


def compare_mapped(program, backend):
    """Map over most of the program's data, and hold each sample to NumPy's run, exactly."""
    text, scopes, samples = "\n".join(program), [], []
    for sample in range(SAMPLES):
        scope, arrays = numpy_scope(backend), []

        def own(dtype, shape, seed, layout, arrays=arrays, sample=sample):
            is_mapped = not arrays or seed % 3 > 0
            arrays.append((data(dtype, shape, seed + sample * is_mapped, layout), is_mapped))
            return arrays[-1][0]

        scope["data"] = own
        run_on_numpy(text, scope)
        scopes.append(scope), samples.append(arrays)
    if not samples[0]:
        return
    axes = tuple(0 if is_mapped else None for _, is_mapped in samples[0])
    with running_on(backend):
        given = [
            gl.asarray(each[0][0] if axis is None else np.stack([x for x, _ in each]))
            for *each, axis in zip(*samples, axes, strict=True)
        ]
        found = gl.vmap(lambda *arguments: _run(text, arguments), axes)(*given)
        hold_to({name: np.stack([scope[name] for scope in scopes]) for name in found}, found)


def _smooth_op(name, *inputs, **keywords):
    return gl.asarray(apply(OPS[re.match(r"\w+", name)[0]], *inputs, **keywords), copy=True)


def _floats(text, arguments):
    """Run a program whose sums need not be exact, and list its float and complex variables."""
    found = _run(text, arguments, op=_smooth_op, small=lambda x, keep_nan=False: x)
    return [x for x in found.values() if x.dtype.kind in "fc"]


def _noise(rng, like):
    parts = rng.uniform(-2, 2, (2, *like.shape))
    return np.asarray(parts[0] + 1j * parts[1] if like.dtype.kind == "c" else parts[0])


def compare_gradient(program, backend):
    """Hold a gradient in float32 to finite differences in float64, along a random direction.

    An element that is not finite, or jumps within a step, is left out of the sum by `where`.
    """
    text, arrays = "\n".join(program), []
    scope = numpy_scope(backend)
    scope["data"] = lambda *arguments: arrays.append(data(*arguments)) or arrays[-1]
    run_on_numpy(text, scope)
    rng = np.random.default_rng(zlib.crc32(text.encode()))
    moving = [at for at, x in enumerate(arrays) if x.dtype.kind in "fc"]
    direction = {at: _noise(rng, arrays[at]) for at in moving}
    for at in moving:
        arrays[at] = narrowed(_noise(rng, arrays[at]))
    single = re.sub(r"float(16|64)", "float32", text).replace("complex128", "complex64")
    double = single.replace("float32", "float64").replace("complex64", "complex128")

    def values(step):
        moved = [x + step * direction[at] if at in moving else x for at, x in enumerate(arrays)]
        with host():
            return [y.numpy() for y in _floats(double, [gl.asarray(np.asarray(x)) for x in moved])]

    centre = values(0.0)
    with np.errstate(all="ignore"):
        rough, fine = (
            [(b - a) / (2 * step) for a, b in zip(values(-step), values(step), strict=True)]
            for step in STEPS
        )
        is_smooth = [
            (abs(a - b) <= 1e-5 * (1 + abs(b))) & (abs(b) < LARGE) & (abs(y) < LARGE)
            for a, b, y in zip(rough, fine, centre, strict=True)
        ]
    with running_on(backend):
        ours = [y.numpy() for y in _floats(single, list(map(gl.asarray, arrays)))]
    for at, (y, exact) in enumerate(zip(ours, centre, strict=True)):
        is_smooth[at] = is_smooth[at] & np.isclose(y, exact, 1e-4, 1e-5)
    weights = [narrowed(_noise(rng, y)) for y in centre]
    terms = [(s * w).real[ok] for s, w, ok in zip(fine, weights, is_smooth, strict=True)]
    if not (moving and sum(x.size for x in terms)):
        raise NoSlope

    def total(inputs):
        given = [inputs[at] if at in inputs else gl.asarray(x) for at, x in enumerate(arrays)]
        parts = zip(_floats(single, given), weights, is_smooth, strict=True)
        return sum(gl.where(gl.asarray(ok), gl.real(y * w), 0).sum() for y, w, ok in parts)

    with running_on(backend):
        gradients = gl.grad(total)({at: gl.asarray(arrays[at]) for at in moving})
        parts = [(gradients[at].numpy() * direction[at]).real.ravel() for at in moving]
    found, expected = np.concatenate(parts), np.concatenate(terms)
    if not np.isfinite(found).all():
        raise NoSlope
    if abs(found.sum() - expected.sum()) > 1e-3 * (1 + np.linalg.norm([*found, *expected])):
        raise Disagreement(f"the slope is {found.sum()} and not {expected.sum()}")
