"""The tester that knows no op, on float64 and complex shaders, with mpmath behind the bounds.

Compiling is the cost, so each case runs in one layout here. `python -m glbackend --full` runs
every one packed, with the int64 ones.
"""

import functools

import numpy as np
import pytest

from benchmarks import precise
from glbackend.core.dtypes import COMPLEX64, COMPLEX128, FLOAT64, INEXACT, WIDE
from glbackend.qualification.op_cases import wide_cases
from glbackend.qualification.op_checks import expected, wrong_answers
from glbackend.qualification.samples import inputs_for, is_slow
from tests.ops.test_ops import assert_right
from tests.support.arrays import assert_errors, assert_same_bits

pytestmark = pytest.mark.usefixtures("needs_doubles")

CASES = [case for case in wide_cases() if case.dtypes & WIDE & INEXACT and case.chosen is None]
BOUNDED = [case for case in CASES if precise.bound(case)]
ONE_OF_EACH_FILE = {"floor", "less", "fmod", "hypot", "pow", "sinh", "tan", "erfc", "sigmoid"}


def usual_backend(shared_backends, case):
    """The complex types share their GLSL, and complex128 is slow to compile for four lanes."""
    return shared_backends("scalar" if case.dtype == COMPLEX128 else "packed")


def check_answers(backend, case):
    inputs = inputs_for(case.input_dtypes, is_slow(backend))
    for keywords in case.keywords:
        got = case.record(backend, inputs, keywords).numpy()
        assert_right(case, inputs, keywords, got, expected(case, inputs, keywords))
    return got


@functools.cache
def problem(case):
    inputs = precise.hard_inputs(case, 256, np.random.default_rng(0))
    return inputs, precise.truth(case, inputs, case.keywords[0])


def check_bound(backend, case):
    inputs, truth = problem(case)
    assert truth.measured.sum() > 50
    got = case.record(backend, inputs, case.keywords[0]).numpy()
    assert_errors(truth.errors(got), precise.bound(case), got, truth.nearest, *inputs)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_op(case, shared_backends):
    got = check_answers(usual_backend(shared_backends, case), case)
    if case in BOUNDED:
        check_bound(usual_backend(shared_backends, case), case)
    if case.dtype == FLOAT64 and case.op.name in ONE_OF_EACH_FILE:
        assert_same_bits(check_answers(shared_backends("scalar"), case), got)


@pytest.mark.parametrize("case", [case for case in BOUNDED if case.dtype == FLOAT64], ids=str)
def test_bounds_hold_on_sloppy_hardware(case, sloppy_doubles):
    check_bound(sloppy_doubles, case)


@pytest.mark.parametrize("name", ["exp", "divide"])
@pytest.mark.parametrize("dtype", [FLOAT64, COMPLEX64, COMPLEX128], ids=str)
def test_a_small_error_is_noticed(name, dtype):
    case = next(case for case in CASES if (case.op.name, case.dtype) == (name, dtype))
    inputs = [np.full(3, 1.7, dtype)] * case.op.arity
    inputs = [x * (1 + 0.5j) for x in inputs] if dtype.kind == "c" else inputs
    want, step = expected(case, inputs, {}), np.finfo(dtype).eps
    got = want.astype(dtype) * np.array([1, 1 + 12 * step, 1 + 40 * step], step.dtype)
    assert (precise.truth(case, inputs, {}).errors(got) > 8).tolist() == [False, True, True]
    assert wrong_answers(case, inputs, {}, got, want)
    assert not wrong_answers(case, inputs, {}, want.astype(dtype), want)


@pytest.mark.parametrize(
    ("name", "keywords"), [("gelu_tanh", {}), ("sigmoid", {}), ("softplus", {"beta": -1.7})]
)
def test_tails_keep_their_bound_on_numpy_too(shared_backends, name, keywords):
    case = next(case for case in CASES if (case.op.name, case.dtype) == (name, FLOAT64))
    x = [np.random.default_rng(0).uniform(-1, 1, 256) * np.resize([22, 745], 256)]
    truth = precise.truth(case, x, keywords)
    for kind in ("cpu", "packed"):
        got = case.record(shared_backends(kind), x, keywords).numpy()
        assert_errors(truth.errors(got), case.op.ulp, got, truth.nearest, *x, kind)
