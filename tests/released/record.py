"""Prints a file of `stored/`, with the glbackend of a release's checkout.

PYTHONPATH=CHECKOUT python tests/released/record.py streams > tests/released/stored/streams.jsonl
"""

import base64
import importlib
import json
import pickle
import sys
from itertools import cycle

import numpy as np

import glbackend as gl

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
VALUES = [
    "np.array([[True, False, True]])",
    *(f"np.array([{np.iinfo(x).min}, 1, {np.iinfo(x).max}], '{x}')" for x in INTEGERS),
    *(f"np.array([[-0.0, 0.1, np.inf, np.nan]], 'float{bits}')" for bits in (16, 32, 64)),
    *(f"np.array([0.1 + 2j, np.inf], 'complex{bits}')" for bits in (64, 128)),
    "np.array(2.5, 'float32')",
    "np.array([[], []], 'int32')",
]
GRID = "np.arange(6, dtype='int16').reshape(2, 3)"
VIEWS = [(GRID, ".T"), (GRID, "[::-1, 1:]"), (GRID, "[1, 2]")]

PLAIN, MODERN, LEGACY = "gl.random.default_rng", "gnp.random.default_rng", "gnp.random.RandomState"
SEEDS = ["0", "2**64 - 1", "2**64", "[1, 2, 3]", "np.random.SeedSequence(5)", "np.random.PCG64(5)"]
EXACT_DRAWS = [
    "random(5)", "random((2, 3), np.float32)", "random(5, np.float64)", "integers(10, size=9)",
    "integers(-100, 100, 5, np.int8, True)", "integers(2**64, size=3, dtype=np.uint64)",
    "integers(2, size=9, dtype=bool)", "choice(50, 5)", "choice(50, 5, replace=False)",
    "choice(10**9, 3, replace=False)", "choice(3, 9, p=[0.25, 0.125, 0.625])",
    "choice(4, 3, replace=False, p=[0.25, 0.125, 0.5, 0.125])", "permutation(9)",
]  # fmt: skip
ROUNDED_DRAWS = ["uniform(-2, 3, 5)", "standard_normal(5)", "normal(1, 2, 5)", "exponential(2, 5)"]
# Those that NumPy draws are left out, since its releases may change them.
DISTRIBUTIONS = [
    "standard_exponential(5)", "lognormal(0, 1, 5)", "standard_cauchy(5)", "laplace(1, 2, 5)",
    "logistic(1, 2, 5)", "gumbel(1, 2, 5)", "rayleigh(2, 5)", "weibull(2, 5)", "pareto(3, 5)",
    "power(3, 5)", "triangular(0, 1, 3, 5)", "wald(1, 2, 5)", "standard_gamma(0.5, 5)",
    "gamma(3, 2, 5)", "beta(2, 3, 5)", "dirichlet([1, 2, 3], 2)", "chisquare(3, 5)",
    "noncentral_chisquare(3, 2, 5)", "f(3, 5, 5)", "noncentral_f(3, 5, 2, 5)", "standard_t(4, 5)",
    "poisson([0.5, 3, 40, 1e4])", "binomial([5, 40, 1000], 0.3)", "geometric(0.2, 5)",
    "negative_binomial(4, 0.3, 5)", "permuted(np.arange(8).reshape(2, 4), axis=1)",
    "spawn(2)[1].random(3)",
]  # fmt: skip
LEGACY_DRAWS = ["rand(2, 2)", "random_sample(3)", "randint(3, 90, 5)", "random_integers(6, size=5)"]


def evaluate(source):
    names = {"gl": gl, "np": np}
    if "gnp" in source:  # the first release has none
        names["gnp"] = importlib.import_module("glbackend.numpy")
    return eval(source, names)


def draw(rng, call):
    return eval(f"rng.{call}", {"rng": rng, "np": np}).tolist()


def encoded(value, protocol):
    return base64.b64encode(pickle.dumps(value, protocol)).decode()


def array_pickles(module):
    cases = [*((value, "") for value in VALUES), *VIEWS]
    for (value, view), protocol in zip(cases, cycle([2, 3, 4, 5])):
        stored = evaluate(f"{module}.asarray({value}){view}")
        yield {"value": value + view, "pickle": encoded(stored, protocol)}


def generator_pickles():
    for kind in (PLAIN, MODERN, LEGACY):
        for protocol, seed in [(2, "7"), (5, "2**64 - 1")]:
            rng = evaluate(f"{kind}({seed})")
            for _ in range(protocol):
                rng.random(3)
            stored = encoded(rng, protocol)
            draws = [[call, draw(rng, call)] for call in ("random(3)", "integers(1000, size=3)")]
            yield {"kind": kind, "pickle": stored, "draws": draws}


def streams():
    cases = [
        *((f"{x}({seed})", "random(2)", True) for x in (PLAIN, MODERN, LEGACY) for seed in SEEDS),
        *((f"{x}(7)", call, True) for x in (PLAIN, MODERN) for call in EXACT_DRAWS),
        *((f"{x}(7)", call, False) for x in (PLAIN, MODERN) for call in ROUNDED_DRAWS),
        *((f"{MODERN}(7)", call, False) for call in DISTRIBUTIONS),
        *((f"{LEGACY}(7)", call, True) for call in LEGACY_DRAWS),
        (f"{LEGACY}(7)", "randn(5)", False),
    ]
    for source, call, exact in cases:
        rng = evaluate(source)
        values, after = draw(rng, call), draw(rng, "random(1)")
        yield {"rng": source, "call": call, "exact": exact, "values": values, "next": after}


if __name__ == "__main__":
    files = {
        "tensors": array_pickles("gl"),
        "arrays": array_pickles("gnp"),
        "generators": generator_pickles(),
        "streams": streams(),
    }
    with gl.Backend("cpu"):
        for row in files[sys.argv[1]]:
            print(json.dumps(row))
