"""A program or a pickle made for release 0.1.0 keeps working."""

import base64
import pickle
from pathlib import Path

import numpy as np
import pytest

import glbackend as gl
from tests.released import interface, results


def lines_of(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def test_names_and_signatures():
    wrong = []
    with gl.Backend("cpu") as backend:
        names = interface.roots(backend)
        for line in lines_of(interface.FILE):
            try:
                faults = interface.faults_of(line, names)
            except AttributeError as error:
                faults = [str(error)]
            wrong += [f"{line.split()[0]}: {fault}" for fault in faults]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("current", "is_compatible"),
    [
        ("(x, /, axis=0, *, keep=False)", True),
        ("(renamed, axis=0, keep=False, *more, extra=1, **options)", True),
        ("(x, /, axis=0)", False),
        ("(x, /, dim=0, *, keep=False)", False),
        ("(x, /, axis=1, *, keep=False)", False),
        ("(x, /, axis, *, keep=False)", False),
        ("(x, /, *, axis=0, keep=False)", False),
        ("(x, axis=0, /, *, keep=False)", False),
        ("(x, /, extra=1, axis=0, *, keep=False)", False),
        ("(x, /, axis=0, *, keep=False, extra)", False),
    ],
)
def test_a_signature_may_only_grow(current, is_compatible):
    released = interface.parse_signature("(x, /, axis=0, *, keep=False)")
    faults = interface.broken_calls(released, interface.parse_signature(current))
    assert (not faults) == is_compatible


@pytest.mark.parametrize("code", results.CODES)
def test_result_types_and_dtypes(code):
    wrong = []
    with gl.Backend("cpu"):
        for expression, by_code in results.read().items():
            if released := by_code.get(code):
                try:
                    current = results.result_of(expression, code)
                except Exception as error:
                    current = repr(error)
                if current != released:
                    wrong.append(f"{expression} gave {released}, and now {current}")
    assert not wrong, "\n".join(wrong)


PICKLES = [line.split(" | ") for line in lines_of(Path(__file__).with_name("pickles.txt"))]


@pytest.mark.parametrize("where", ["cpu", "gl"])
def test_released_pickles_load(where, request):
    backend = gl.Backend("cpu") if where == "cpu" else request.getfixturevalue("new_backend")()
    for source, encoded in PICKLES:
        expected = eval(source, {"array": np.array, "inf": np.inf, "nan": np.nan})
        with backend:
            loaded = pickle.loads(base64.b64decode(encoded))
        assert type(loaded) is gl.Tensor and loaded.device is backend
        assert (loaded.dtype, loaded.shape) == (expected.dtype, expected.shape), source
        assert loaded.numpy().tobytes() == expected.tobytes(), source
