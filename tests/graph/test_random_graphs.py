"""Fusion never changes a result: random expression graphs give the same bits however they run."""

from itertools import count, islice

import numpy as np
import pytest

import glbackend as gl
from glbackend.array.arguments import apply
from glbackend.qualification.op_cases import cases
from glbackend.qualification.samples import random_values, same_bits, special_values
from tests.support.arrays import assert_same_bits

SHAPES = [(3, 1), (1, 47), (3, 47)]
OPS_A_GRAPH = 8
# These read a NaN's sign, which is as open as the rest of its bits.
SIGN_READERS = {"copysign", "signbit"}
CASES = [case for case in cases() if case.op.name not in SIGN_READERS]
# What a compiler would like to simplify, when it meets these one after another.
ALGEBRA = {"add", "subtract", "multiply", "divide", "negative", "square", "sqrt", "exp", "log"}
SCALARS = [0, 1, 2, 100]


def random_graph(backend, seed):
    """The graph that `seed` stands for, and its ops' names. Each op reads the one before."""
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    def leaf(dtype):
        pool = np.concatenate([special_values(dtype), random_values(dtype, 100, rng)])
        shape = pick(SHAPES)
        if rng.random() < 0.3:
            return backend.asarray(rng.choice(pool, shape[::-1])).T
        return backend.asarray(rng.choice(pool, shape))

    def operand(dtype, values):
        earlier = [value for value in values if value.dtype == dtype]
        chance = rng.random()
        if chance < 0.25:
            return dtype.type(pick(SCALARS))
        return pick(earlier) if earlier and chance < 0.75 else leaf(dtype)

    values = [leaf(np.dtype(pick(["float32", "float32", "float16", "int32", "uint8"])))]
    names = []
    for _ in range(OPS_A_GRAPH):
        fitting = [case for case in CASES if case.dtype == values[-1].dtype]
        algebraic = [case for case in fitting if case.op.name in ALGEBRA]
        case = pick(algebraic if rng.random() < 0.5 else fitting)
        if case.result_dtype == gl.bool:  # which would forget all that came before
            case = pick(algebraic)
        inputs = [operand(dtype, values) for dtype in case.input_dtypes]
        inputs[rng.integers(case.op.conditions, case.op.arity)] = values[-1]
        values.append(apply(case.op, *inputs, **pick(case.keywords)))
        names.append(str(case))
    compared = values[-2] < gl.astype(pick(values), values[-2].dtype)
    return gl.where(compared, values[-1], gl.astype(pick(values), values[-1].dtype)), names


def telling_seeds(backend, first):
    """The seeds from `first` whose graphs do not collapse to a few values."""
    return (seed for seed in count(first) if len(np.unique(random_graph(backend, seed)[0])) > 20)


@pytest.mark.parametrize(("first", "packed"), [(0, True), (100, False)])
def test_shaders_agree_fused_or_not_and_packed_or_not(shared_backends, new_backend, first, packed):
    fused = [shared_backends("packed"), shared_backends("scalar")]
    unfused = new_backend(fuse=False, packed=packed)
    for seed in islice(telling_seeds(shared_backends("cpu"), first), 7):
        launches = unfused.stats().launches
        graph, names = random_graph(unfused, seed)
        want = graph.numpy()
        assert unfused.stats().launches - launches >= OPS_A_GRAPH
        for backend in fused:
            assert_same_bits(random_graph(backend, seed)[0].numpy(), want, f"seed {seed}: {names}")


def test_numpy_kernels_agree_fused_or_not(shared_backends):
    unfused = gl.Backend("cpu", fuse=False)
    for seed in range(100):
        graph, names = random_graph(unfused, seed)
        fused = random_graph(shared_backends("cpu"), seed)[0]
        assert same_bits(fused.numpy(), graph.numpy()).all(), (seed, names)
