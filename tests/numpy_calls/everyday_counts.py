"""The counts of the calls in everyday/. It takes a minute, so only CI runs it."""

import re

import pytest

from tests.support.processes import run_python


@pytest.mark.parametrize(("dispatch", "least"), [("", 200), ("1", 26)])
def test_most_everyday_calls_work_and_none_is_wrong(dispatch, least, packed_backend):
    run = run_python("-m", "tests.numpy_calls.everyday", SCIPY_ARRAY_API=dispatch)
    counts = re.findall(r"mode \w+: (\d+) of", run.stdout)
    assert len(counts) == 2 and "WRONG" not in run.stdout, run.stdout + run.stderr
    assert min(map(int, counts)) >= least, run.stdout
