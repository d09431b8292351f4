"""`help()` shows a summary, a readable signature and NumPy's own documentation."""

import inspect
import pydoc
from operator import attrgetter

import numpy as np
import pytest

import glbackend.numpy as gnp
from tests.numpy.table import exported_functions

OTHERS = ["i0", "gcd", "r_", "mgrid", "vectorize", "nditer", "ndarray.sum", "ufunc.reduce"]
OTHERS += ["random.Generator.gamma", "random.randint"]


def shown(value):
    return pydoc.render_doc(value, renderer=pydoc.plaintext)


def words(text):
    return " ".join(text.replace("|", " ").split())


def test_every_function_has_a_summary_and_then_numpys_documentation():
    for name in [*exported_functions(), *OTHERS]:
        ours = attrgetter(name)(gnp)
        summary = inspect.getdoc(ours).partition("\n")[0]
        assert summary.endswith(".") and not summary.startswith("NumPy's own"), name
        assert "NumPy's own documentation follows" in ours.__doc__, name


@pytest.mark.parametrize("name", ["sum", "where", "add", "fft.rfft", *OTHERS])
def test_help_shows_numpys_text_and_no_annotations(name):
    text = shown(attrgetter(name)(gnp))
    assert words(attrgetter(name)(np).__doc__) in words(text)
    assert "_NestedSequence" not in text


def test_a_signature_is_what_a_caller_writes():
    assert "where(condition, x=<not given>, y=<not given>, /)" in shown(gnp.where)
    assert "repeat(a, repeats, axis=None)" in shown(gnp.repeat)
    assert "normal(loc=0.0, scale=1.0, size=None" in shown(gnp.random.normal)
