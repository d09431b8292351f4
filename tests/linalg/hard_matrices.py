"""Matrices that are hard to factorize, and errors that are measured in higher precision."""

import numpy as np
import scipy.linalg

WIDE = np.longdouble


def with_values(rng, rows, columns, values, symmetric=False):
    left, right = (np.linalg.qr(rng.standard_normal((n, len(values))))[0] for n in (rows, columns))
    return (left * values) @ (left if symmetric else right).T


def _reach(dtype):
    """Give the condition number that is hard for `dtype`, and a scale near the end of its range."""
    return (1e5, 1e30) if dtype == "f4" else (1e13, 1e290)


def regular(rng, rows, columns, dtype):
    """Make matrices of full rank, by name."""
    (condition, huge), rank = _reach(dtype), min(rows, columns)
    plain = rng.standard_normal((rows, columns))
    graded = lambda count: rng.permutation(np.geomspace(huge**-0.6, huge**0.6, count))  # noqa: E731
    return {
        "random": plain,
        "ill-conditioned": with_values(rng, rows, columns, np.geomspace(1, 1 / condition, rank)),
        "one small value": with_values(rng, rows, columns, [1] * (rank - 1) + [1 / condition]),
        "repeated values": with_values(rng, rows, columns, 1 + np.arange(rank) // (rank / 2)),
        "huge": plain * huge,
        "tiny": plain / huge,
        "graded rows": plain * graded(rows)[:, None],
        "graded columns": plain * graded(columns),
        "needs pivots": np.roll(np.eye(rows, columns), 1, 0) + 1e-9 * plain,
    }


def deficient(rng, rows, columns):
    """Make matrices whose rank is short, exactly."""
    plain, rank = rng.standard_normal((rows, columns)), min(rows, columns)
    repeats, blank = plain.copy(), plain.copy()
    repeats[-1], blank[:, 0] = repeats[0], 0
    thin = rng.integers(-3, 4, (rows, rank // 2)) @ rng.integers(-3, 4, (rank // 2, columns))
    return {
        "zero": 0 * plain,
        "ones": np.ones_like(plain),
        "a row twice": repeats,
        "a column of zeros": blank,
        "half the rank": thin,
        "counting": np.arange(plain.size).reshape(plain.shape) if rank > 2 else 0 * plain,
    }


def definite(rng, side, dtype):
    condition, huge = _reach(dtype)
    plain = with_values(rng, side, side, rng.uniform(1, 9, side), symmetric=True)
    grades = np.geomspace(huge**-0.5, huge**0.5, side)
    return {
        "random": plain,
        "ill-conditioned": with_values(rng, side, side, np.geomspace(1, 1 / condition, side), True),
        "repeated values": with_values(rng, side, side, 1 + np.arange(side) // (side / 2), True),
        "identity": np.eye(side),
        "huge": plain * huge,
        "tiny": plain / huge,
        "graded": plain * grades * grades[:, None],
    }


def size(x):
    largest = max(abs(x).max(), np.finfo(float).tiny)
    return largest * np.linalg.norm((x / largest).astype(float))


def residual(a, *factors):
    product = factors[0].astype(WIDE)
    for factor in factors[1:]:
        product = product @ factor.astype(WIDE) if factor.ndim == 2 else product * factor
    return size(product - a) / max(size(a), np.finfo(float).tiny)


def skew(q):
    return size(q.T.astype(WIDE) @ q - np.eye(q.shape[1]))


def backward_error(a, b, x):
    """Measure each row's residual against the terms of that row."""
    terms = abs(a).astype(WIDE) @ abs(x) + abs(b)
    return size(a.astype(WIDE) @ x - b) / size(terms)


def lapack_solve(a, b):
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b, check_finite=False)


# By name: LAPACK in the operands' own precision, and the errors of a result.
MEASURES = {
    "cholesky": (
        lambda a: scipy.linalg.cholesky(a, lower=True),
        lambda a, c: [residual(a, c, c.T)],
    ),
    "solve": (lapack_solve, lambda a, b, x: [backward_error(a, b, x)]),
    "inv": (
        lambda a: lapack_solve(a, np.eye(len(a), dtype=a.dtype)),
        lambda a, x: [backward_error(a, np.eye(len(a)), x)],
    ),
    "qr": (
        lambda a: scipy.linalg.qr(a, mode="economic"),
        lambda a, q, r: [residual(a, q, r), skew(q), size(np.tril(r, -1)) * 1e300],
    ),
    "eigh": (
        lambda a: scipy.linalg.eigh(a, driver="evd"),
        lambda a, w, v: [residual(a, v, w, v.T), skew(v), (w[1:] < w[:-1]).sum()],
    ),
    "svd": (
        scipy.linalg.svd,
        lambda a, u, s, vh: [
            residual(a, u[:, : len(s)], s, vh[: len(s)]),
            skew(u),
            skew(vh),
            (s[1:] > s[:-1]).sum() + (s < 0).sum(),
        ],
    ),
}
