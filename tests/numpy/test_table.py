"""Each function of glbackend.numpy gives NumPy's values and dtypes, and stays on the backend."""

import inspect
import re
from operator import attrgetter

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.numpy._functions import FUNCTIONS
from tests.numpy.table import ROWS, arrays_in, assert_same, evaluate, exported_functions, names_in

DTYPES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
EACH_ROW = [
    pytest.param(row, id=f"{family}: {row}") for family, rows in ROWS.items() for row in rows
]
SHADER_ROWS = [case for case in EACH_ROW if not case.values[0].startswith("cpu: ")]


@pytest.mark.parametrize("row", SHADER_ROWS)
def test_on_strict_shaders(row, shared_backends):
    """One kind of backend is enough, since the kernels have their own tests."""
    with shared_backends("packed") as backend:
        before = backend.stats().cpu_kernels
        found = evaluate(row, gnp)
        gl.realize(*arrays_in(found))
        assert_same(found, evaluate(row, np))
        assert backend.stats().cpu_kernels == before


@pytest.mark.parametrize("row", EACH_ROW)
def test_on_numpy_kernels_in_every_dtype(row, shared_backends, everything_waits):
    for dtype in DTYPES if re.search(r"\b[xy]\b", row) else ["f4"]:
        with shared_backends("cpu"):
            try:
                expected = evaluate(row, np, dtype)
            except (TypeError, ValueError, IndexError, OverflowError):
                assert dtype != "f4", "NumPy refuses this row"
                continue
            try:
                assert_same(evaluate(row, gnp, dtype), expected)
            except Exception as error:
                error.add_note(f"with x and y in {dtype}")
                raise


@pytest.mark.parametrize("family", ROWS)
def test_at_once_on_the_host(family, shared_backends):
    """The graph then reads each result, which tells whether it has found the right layout."""
    with shared_backends("cpu"):
        for row in ROWS[family]:
            try:
                found, expected = evaluate(row, gnp), evaluate(row, np)
                assert_same(found, expected)
                for array in arrays_in(found):
                    np.testing.assert_array_equal(gl.asarray(array).numpy(), array.numpy())
            except Exception as error:
                error.add_note(row)
                raise


@pytest.mark.parametrize("family", ROWS)
def test_numpys_own_functions_on_plain_tensors(family, shared_backends):
    """The results are NumPy's, in float32 where no operand has 64 bits."""
    # NumPy keeps the first three to itself, and its `spacing` of a uint8 is that of a float16.
    others = {"frombuffer", "isfortran", "isscalar", "spacing"}
    others |= {*dir(gnp.ndarray)} - {*dir(gl.Tensor)}
    rows = [x for x in ROWS[family] if "np." in x and others.isdisjoint(re.findall(r"\w+", x))]
    faults = []
    with shared_backends("cpu"):
        for row in rows:
            for dtype in ["f4", "u1", "i4", "i8"] if re.search(r"\b[xy]\b", row) else ["f4"]:
                try:
                    expected = evaluate(row, np, dtype)
                except (TypeError, ValueError, IndexError, OverflowError):
                    continue
                try:
                    assert_same_or_single(evaluate(row, np, dtype, gl.asarray), expected)
                except Exception as error:
                    faults.append(f"{row} in {dtype}: {error!r:.200}")
    assert not faults, "\n".join(faults)


def assert_same_or_single(found, expected):
    if isinstance(expected, list | tuple):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same_or_single(ours, theirs)
    elif type(found) is gl.Tensor:
        expected = np.asarray(expected)
        if found.dtype in (np.float32, np.complex64) and expected.dtype.kind == found.dtype.kind:
            found = found.astype(min(found.dtype, expected.dtype))
            expected = expected.astype(found.dtype)
        assert_same(gnp.asarray(found), expected)
    else:
        np.testing.assert_equal(found, expected)


def test_each_function_is_exported_and_has_a_row():
    ours = list(exported_functions().values())
    hidden = [x for x in FUNCTIONS.values() if x not in ours and x.__module__ == gnp.__name__]
    assert hidden == []
    names = {name for case in SHADER_ROWS for name in names_in(case.values[0])}
    names |= {name for row in ROWS["linalg"] for name in names_in(row)}  # tests/linalg has them
    tested = [attrgetter(name)(gnp) for name in names]
    assert {x.__name__ for x in ours if not any(x is other for other in tested)} == set()


def test_at_least_300_top_level_functions_stay_on_the_backend():
    """Each has a row that passes on strict shaders. Two names for one function count once."""
    names = {name for case in SHADER_ROWS for name in names_in(case.values[0]) if "." not in name}
    ours = exported_functions()
    assert len({ours[name] for name in names & ours.keys()}) >= 300


def test_parameters_have_numpys_names_and_order():
    """No call can see a positional-only name, and NumPy's releases differ in those."""
    wrong = []
    for original, ours in FUNCTIONS.items():
        theirs = inspect.signature(original).parameters
        given = inspect.signature(ours).parameters
        unnamed = sum(x.kind is x.POSITIONAL_ONLY for x in theirs.values())
        if len(given) < unnamed or [*given][unnamed : len(theirs)] != [*theirs][unnamed:]:
            wrong.append(f"{ours.__name__}{(*given,)} should take {(*theirs,)}")
    assert not wrong, "\n".join(wrong)
