"""One tester that knows no op: it holds each record to its reference, bound and NaN rule."""

import dataclasses
import functools

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL, COMPLEXES, FLOAT32
from glbackend.ops.record import NanRule
from glbackend.qualification.op_cases import BUILT_IN, cases
from glbackend.qualification.op_checks import expected, wrong_answers
from glbackend.qualification.references import REFERENCES
from glbackend.qualification.samples import (
    inputs_for,
    is_slow,
    random_values,
    same_bits,
)
from tests.support.arrays import assert_same_bits

SHORT_LENGTHS = [0, 1, 3, 4, 5]
# Each fills whole texture rows, packed or not. llvmpipe compiles a shader anew for a texture whose
# height is no power of two, which the longer one avoids; the shorter one suits a slow renderer.
WHOLE_ROWS = {False: 3968, True: 64}

TEXTURE_CASES = cases()
HOST_CASES = [case for case in cases(ALL - COMPLEXES) if case not in set(TEXTURE_CASES)]


@functools.lru_cache(maxsize=1)  # a case's tests run one after another
def problems(case, small):
    """The inputs, and each set of keywords with its expected result."""
    inputs = inputs_for(case.input_dtypes, small)
    return inputs, [(keywords, expected(case, inputs, keywords)) for keywords in case.keywords]


def assert_right(case, inputs, keywords, got, want):
    wrong = wrong_answers(case, inputs, keywords, got, want)
    assert not wrong, "\n".join(wrong)


def check_on(backend, case):
    """Check every answer, and return them."""
    small = is_slow(backend)
    inputs, answers = problems(case, small)
    results = []
    for keywords, want in answers:
        results.append(case.record(backend, inputs, keywords).numpy())
        assert_right(case, inputs, keywords, results[-1], want)
    for length in [*SHORT_LENGTHS, *(WHOLE_ROWS[small] + step for step in (-1, 0, 1))]:
        start = case.record(backend, [x[:length] for x in inputs], case.keywords[0]).numpy()
        assert_right(case, inputs, case.keywords[0], start, answers[0][1][:length])
    return inputs, results


def check_shaders(packed, scalar, case):
    inputs, packed_results = check_on(packed, case)
    _, scalar_results = check_on(scalar, case)
    for by_four, by_one in zip(packed_results, scalar_results, strict=True):
        assert_same_bits(by_one, by_four, *inputs)
    if case.op.nan == NanRule.PROPAGATE and case.op.arity == 1 and case.dtype == FLOAT32:
        is_nan = np.isnan(inputs[0])
        for result in [*packed_results, *scalar_results]:
            assert result[is_nan].tobytes() == inputs[0][is_nan].tobytes(), "a NaN was rewritten"


@pytest.mark.parametrize("where", ["shaders", "cpu"])
@pytest.mark.parametrize("case", TEXTURE_CASES, ids=str)
def test_op(case, where, shared_backends):
    if where == "cpu":
        check_on(shared_backends("cpu"), case)
    else:
        check_shaders(shared_backends("packed"), shared_backends("scalar"), case)


@pytest.mark.parametrize("case", HOST_CASES, ids=str)
def test_op_on_64_bit_dtypes(case, shared_backends):
    inputs, answers = problems(case, small=True)
    for keywords, want in answers:
        got = case.record(shared_backends("cpu"), inputs, keywords).numpy()
        assert_right(case, inputs, keywords, got, want)


@pytest.mark.parametrize("op", BUILT_IN, ids=lambda op: op.name)
def test_run_and_the_public_function_apply_the_op_of_that_name(op, shared_backends):
    backend = shared_backends("cpu")
    case = [case for case in TEXTURE_CASES if case.op is op and case.dtype.itemsize > 1][-1]
    rng = np.random.default_rng(0)
    inputs = [random_values(dtype, 200, rng) for dtype in case.input_dtypes]
    got = backend.run(op.name, *map(backend.asarray, inputs), **case.keywords[-1])
    assert same_bits(got.numpy(), case.record(backend, inputs, case.keywords[-1]).numpy()).all()
    # A variant, such as gelu_tanh, is reached through its family's function.
    assert op.name in gl.__all__ or op.name.rpartition("_")[0] in gl.__all__


def test_every_op_has_a_reference_and_every_reference_an_op():
    assert set(REFERENCES) == {op.name for op in BUILT_IN}


@pytest.mark.parametrize("op", BUILT_IN, ids=lambda op: op.name)
def test_one_wrong_value_is_noticed_without_asking_the_numpy_kernel(op, shared_backends):
    case = next(case for case in TEXTURE_CASES if case.op is op and case.dtype.itemsize > 1)
    broken = case._replace(op=dataclasses.replace(op, cpu=None))
    inputs, keywords = inputs_for(case.input_dtypes, small=True), case.keywords[0]
    got = case.record(shared_backends("cpu"), inputs, keywords).numpy()
    got[-1] = got[-1] == 0 if got.dtype == bool else 1 if got[-1] == 7 else 7
    assert len(wrong_answers(case, inputs, keywords, got, expected(broken, inputs, keywords))) == 1
