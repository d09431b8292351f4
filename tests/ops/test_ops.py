"""One tester that knows no op: it holds each record to its reference, bound and NaN rule."""

import functools

import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL, COMPLEXES, FLOAT16, FLOAT32, FLOAT64, INT64
from glbackend.ops.record import NanRule
from tests.references.ulp import ulp_error
from tests.support.op_cases import BUILT_IN, cases, merged
from tests.support.samples import (
    inputs_for,
    is_slow,
    random_values,
    same_bits,
    with_subnormals_flushed,
)

REFERENCES = merged("REFERENCES")
EITHER_ZERO = merged("EITHER_ZERO", set)
IN_OWN_DTYPE = merged("IN_OWN_DTYPE", set)

SHORT_LENGTHS = [0, 1, 3, 4, 5]
# Each fills whole texture rows, packed or not. llvmpipe compiles a shader anew for a texture whose
# height is no power of two, which the longer one avoids; the shorter one suits a slow renderer.
WHOLE_ROWS = {False: 3968, True: 64}

TEXTURE_CASES = cases()
HOST_CASES = [case for case in cases(ALL - COMPLEXES) if case not in set(TEXTURE_CASES)]


def expected(case, inputs, keywords):
    """The reference's answer, or else that of the NumPy kernel on 64-bit numbers."""
    op = case.op
    if case.dtype != FLOAT64:
        keywords = {
            name: float(np.float32(value)) if isinstance(value, float) else value
            for name, value in keywords.items()
        }
    with np.errstate(all="ignore"):
        if op.name not in IN_OWN_DTYPE:
            # Times one, to quiet signalling NaNs: C's pow(1, x) and hypot(inf, x) pass those on.
            inputs = [x.astype(FLOAT64) * 1 if x.dtype.kind == "f" else x for x in inputs]
        if op.name in REFERENCES:
            return REFERENCES[op.name](*inputs, **keywords)
        inputs = [x.astype(INT64) if x.dtype.kind in "iu" and x.itemsize < 8 else x for x in inputs]
        return op.cpu(*inputs, *(keywords[param.name] for param in op.params))


def agrees(op, got, want):
    """Where `got` is as near to `want` as the op promises."""
    with np.errstate(all="ignore"):
        rounded = want.astype(got.dtype)
        if got.dtype.kind != "f":
            return got == rounded
        near = (got == rounded) | (np.isnan(got) & np.isnan(want))
        if got.dtype == FLOAT32:
            near |= (got == 0) & (np.abs(want) < np.finfo(FLOAT32).tiny)
        if got.dtype == FLOAT16:  # which is worked out in float32
            near |= got == want.astype(FLOAT32).astype(FLOAT16)
        if op.ulp and got.dtype == FLOAT64:
            near |= np.isclose(got, want, rtol=1e-12, atol=max(1e-300, op.absolute * 2**-26))
        elif op.ulp:
            near |= ulp_error(got, want) <= (1 if got.dtype == FLOAT16 else op.ulp)
            near |= np.abs(got - want) <= op.absolute
    if op.name in EITHER_ZERO:
        return near
    return near & ((got != 0) | (np.signbit(got) == np.signbit(want)))


@functools.lru_cache(maxsize=1)  # a case's tests run one after another
def problems(case, small):
    """The inputs, and each set of keywords with its expected result."""
    inputs = inputs_for(case.input_dtypes, small)
    return inputs, [(keywords, expected(case, inputs, keywords)) for keywords in case.keywords]


def assert_right(case, inputs, keywords, got, want):
    assert got.dtype == case.result_dtype
    wrong = np.flatnonzero(~agrees(case.op, got, want))
    if not len(wrong):
        return
    suspects = [x[wrong] for x in inputs]
    excused = np.zeros(len(wrong), bool)
    for flushed in with_subnormals_flushed(suspects):
        excused |= agrees(case.op, got[wrong], expected(case, flushed, keywords))
    wrong = wrong[~excused]
    examples = [f"{[x[at] for x in inputs]} gave {got[at]!r}, not {want[at]!r}" for at in wrong[:5]]
    assert len(wrong) == 0, "\n".join([f"with {keywords}:", *examples])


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
        differing = ~same_bits(by_four, by_one)
        assert not differing.any(), f"packed and scalar differ at {[x[differing] for x in inputs]}"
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


def test_every_reference_belongs_to_an_op():
    assert set(REFERENCES) <= {op.name for op in BUILT_IN}
