"""Everyday NumPy: single calls, and two small programs. `np` is NumPy or `glbackend.numpy`."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

import numpy

# Each is an expression of the names that `inputs` makes. `w` and `W` are there to be written to.
CALLS = [
    # arithmetic
    "x + y",
    "2.5 * x + y",
    "x / p",
    "x**2",
    "p**1.5",
    "np.sqrt(p)",
    "np.exp(x)",
    "np.log(p)",
    "np.sin(x)",
    "np.tanh(f)",
    "np.abs(x)",
    "np.arctan2(y, x)",
    "np.round(x, 2)",
    "np.floor(x).astype(int)",
    "k % 7",
    "1 / (1 + np.exp(-x))",
    "np.sqrt(x**2 + y**2)",
    "np.exp(-0.5 * ((x - 1) / 2) ** 2) / np.sqrt(8 * np.pi)",
    "(x > 0) & (y < 1)",
    "np.maximum(x, 0)",
    "np.where(x > 0, x, 0.1 * x)",
    "np.clip(x, -1, 1)",
    "np.isnan(holes)",
    "np.nan_to_num(holes)",
    "np.abs(z)",
    "x.astype(np.float32)",
    "np.add(x, y, out=w)",
    "A + row",
    "(A - A.mean(axis=0)) / A.std(axis=0)",
    # reductions and statistics
    "x.sum()",
    "x.mean()",
    "x.std()",
    "x.max()",
    "np.argmax(x)",
    "A.sum(axis=0)",
    "A.mean(axis=1)",
    "points.min(axis=0)",
    "np.any(x > 10)",
    "np.count_nonzero(mask)",
    "np.mean((x - y) ** 2)",
    "np.nanmean(holes)",
    "np.average(x, weights=p)",
    "np.median(x)",
    "np.percentile(x, [5, 95])",
    "np.corrcoef(x, y)",
    "np.cov(points.T)",
    "np.histogram(x, bins=50)",
    "np.bincount(k)",
    "np.allclose(x, y)",
    "np.cumsum(x)",
    # signals and calculus
    "np.diff(x)",
    "np.gradient(A)",
    "np.trapezoid(y, t)",
    "np.interp(p, grid, curve)",
    "np.convolve(x, taps[:9], 'same')",
    "np.convolve(x, taps)",
    "np.polyval([1.0, -2.0, 0.5, 3.0], x)",
    "np.polyfit(t, y, 2)",
    "np.fft.rfft(x)",
    "np.fft.fft2(A)",
    "A[:-2, 1:-1] + A[2:, 1:-1] + A[1:-1, :-2] + A[1:-1, 2:] - 4 * A[1:-1, 1:-1]",
    # linear algebra
    "np.dot(x, y)",
    "A @ row",
    "A @ B",
    "np.outer(row, row)",
    "np.einsum('ij,ij->i', A, B)",
    "np.linalg.norm(x)",
    "np.linalg.norm(points, axis=1)",
    "np.linalg.solve(A, row)",
    "np.cross(points, points[::-1])",
    # sorting and sets
    "np.sort(x)",
    "np.argsort(x)",
    "np.partition(x, 10)[10]",
    "np.unique(k)",
    "np.unique(k, return_counts=True)",
    "np.isin(k, [3, 5, 8])",
    "np.searchsorted(grid, p)",
    "np.digitize(p, grid)",
    # indexing and writing
    "x[mask]",
    "x[picks]",
    "A[row_picks]",
    "points[point_picks]",
    "A[:, row_picks]",
    "np.nonzero(mask)",
    "np.where(x > 1)",
    "assign(w, mask, 0.0)",
    "assign(w, picks, 1.0)",
    "assign(W, np.s_[1:-1, 1:-1], A[1:-1, 1:-1])",
    # moving and making
    "x.copy()",
    "A.T.copy()",
    "np.concatenate([x, y])",
    "np.stack([x, y], axis=1)",
    "np.vstack([A, B])",
    "np.roll(A, 1, axis=0)",
    "np.pad(A, 2)",
    "np.pad(A, 2, mode='reflect')",
    "np.tile(row, (len(row), 1))",
    "np.repeat(x, 2)",
    "np.triu(A)",
    "np.meshgrid(row, row)",
    "np.ones(n)",
    "np.zeros_like(x)",
    "np.arange(n)",
    "np.linspace(0, 1, n)",
    # random numbers
    "rng.random(n)",
    "rng.normal(size=n)",
    "rng.integers(0, 100, n)",
    "rng.choice(x, n)",
    "rng.choice(grid, n, p=weights)",
    "rng.permutation(n)",
]


def inputs(np: Any, n: int) -> dict[str, Any]:
    """Make the names that the calls use. The large arrays have about `n` elements."""
    rng, side = numpy.random.default_rng(0), isqrt(n)
    x, y = rng.standard_normal((2, n))
    grid = numpy.linspace(0, 2, 100)
    arrays = {
        "x": x,
        "y": y,
        "w": x,
        "f": x.astype(numpy.float32),
        "z": x + 1j * y,
        "p": rng.uniform(0.5, 1.5, n),
        "t": numpy.linspace(0, 10, n),
        "k": rng.integers(0, 1000, n),
        "mask": x > 0,
        "holes": numpy.where(y > 2, numpy.nan, x),
        "picks": rng.integers(0, n, n),
        "A": rng.standard_normal((side, side)),
        "B": rng.standard_normal((side, side)),
        "W": numpy.ones((side, side)),
        "row": rng.standard_normal(side),
        "row_picks": rng.permutation(side),
        "points": rng.standard_normal((n // 3, 3)),
        "point_picks": rng.permutation(n // 3),
        "grid": grid,
        "curve": numpy.sin(grid),
        "weights": grid / grid.sum(),
        "taps": rng.random(min(5000, n // 4)),
    }
    names = {name: np.array(array) for name, array in arrays.items()}
    return names | {"np": np, "n": n, "rng": np.random.default_rng(0), "assign": _assign}


def _assign(array: Any, key: Any, value: Any) -> Any:
    array[key] = value
    return array


def sorted_sines(np: Any) -> Callable[[], Any]:
    return lambda: sorted(np.sin(np.arange(2000.0)))


def digits_mlp(np: Any) -> Callable[[], Any]:
    """Train a 64-32-10 network for one epoch on scikit-learn's digits, in batches of 32."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    rng = numpy.random.default_rng(0)
    start = [rng.normal(0, 0.1, shape) for shape in [(64, 32), (32,), (32, 10), (10,)]]
    data = [images / 16, labels, rng.permutation(len(labels)), *start]
    return partial(_train, np, *map(np.array, data))


def _train(np: Any, images: Any, labels: Any, order: Any, *start: Any) -> Any:
    w1, b1, w2, b2 = (x.copy() for x in start)
    losses = []
    for first in range(0, len(order), 32):
        batch = order[first : first + 32]
        x, y = images[batch], labels[batch]
        hidden = np.maximum(x @ w1 + b1, 0)
        logits = hidden @ w2 + b2
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances = exponentials / exponentials.sum(axis=1, keepdims=True)
        rows = np.arange(len(y))
        losses.append(float(-np.log(chances[rows, y]).mean()))
        d_logits = chances.copy()
        d_logits[rows, y] -= 1
        d_logits /= len(y)
        d_hidden = (d_logits @ w2.T) * (hidden > 0)
        w2 -= 0.1 * hidden.T @ d_logits
        b2 -= 0.1 * d_logits.sum(axis=0)
        w1 -= 0.1 * x.T @ d_hidden
        b1 -= 0.1 * d_hidden.sum(axis=0)
    return w1, b1, w2, b2, losses


PROGRAMS = {"sorted(np.sin(np.arange(2000.)))": sorted_sines, "an MLP on the digits": digits_mlp}
