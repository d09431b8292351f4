"""The sweep of everyday calls checks what it times."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from benchmarks.everyday import check, computed, runners, summary
from benchmarks.everyday_calls import CALLS, PROGRAMS


def test_every_call_gives_numpys_result():
    assert len(set(CALLS)) >= 80
    with gl.Backend("cpu"):
        for call, ours, numpys in runners(CALLS, 1024):
            check(call, computed(ours)(), numpys())


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_program_gives_numpys_result(name):
    with gl.Backend("cpu"):
        check(name, PROGRAMS[name](gnp)(), PROGRAMS[name](np)())


@pytest.mark.parametrize("found", [np.ones(3), np.zeros(3, np.float32), np.zeros((1, 3))])
def test_another_value_dtype_or_shape_gets_no_figure(found):
    with pytest.raises(AssertionError, match="x \\+ y differs"):
        check("x + y", (found,), (np.zeros(3),))


def test_the_summary_has_the_geometric_mean_and_the_worst_calls():
    assert "| 1,024 | 2 | 4 | `b` 8, `a` 2 |" in summary({1024: {"a": 2.0, "b": 8.0}})
