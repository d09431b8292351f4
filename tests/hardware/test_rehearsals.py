"""`make hardware`, rehearsed on llvmpipe with a GPU's profile, planted faults and a kill."""

import json
import os
import re
import select
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.hardware.journal import Journal
from tests.hardware.mismatch import worst_element
from tests.support.arrays import assert_same_bits, assert_within_ulp
from tests.support.processes import ROOT, linux_only, python_path, run_python

pytestmark = [pytest.mark.slow, linux_only]

COMMAND = ["-m", "tests.hardware", "--rehearse", "--workers", "1"]
# In the order in which they run.
OPS = ["--stages", "full", "--only", *(f"fragment: {x}-float32" for x in ("cos", "sin", "tan"))]

OWN_TESTS = """
import numpy as np
import pytest
import glbackend as gl
from tests.conftest import shared_backends

@pytest.mark.parametrize("page", ["README.md", "cpu"])
def test_the_profile(shared_backends, page):
    target = shared_backends("packed")._engine.device.target
    assert (target.profile.name, target.compute) == ("gpu", True)

def test_sines(shared_backends):
    angles = np.float32([0.5, 1, 2])
    sines = gl.sin(shared_backends("packed").asarray(angles)).numpy()
    np.testing.assert_allclose(sines, np.sin(angles), rtol=1e-6)

def test_with_no_shader():
    raise AssertionError
"""


def planted(faults):
    return {"PYTEST_PLUGINS": "tests.hardware.planted", "PLANTED": faults}


def hardware(folder, *arguments, faults=""):
    return run_python(*COMMAND, "--output", folder, *arguments, **planted(faults))


def outcomes(folder, after=0):
    """List each result in the journal as a short name and an event."""
    entries = Journal(folder).read_new()
    results = [x for x in entries if x["event"] in ("passed", "failed", "skipped")]
    return [(x["name"].rpartition(" ")[2].rstrip("]"), x["event"]) for x in results[after:]]


@pytest.mark.llvmpipe
def test_a_kill_loses_nothing_and_later_runs_repeat_nothing(tmp_path):
    process = subprocess.Popen(
        [sys.executable, *COMMAND, "--output", tmp_path, *OPS],
        cwd=ROOT,
        env=os.environ | planted("sine hang") | {"PYTHONPATH": python_path(ROOT)},
        stdout=subprocess.DEVNULL,
    )
    log, report, hung = tmp_path / "log.txt", tmp_path / "report.md", None
    try:
        while not (hung and report.exists() and "| full | 1 | 1 | 0 | 1 |" in report.read_text()):
            assert process.poll() is None
            time.sleep(0.1)
            hung = log.exists() and re.search(r"hanging: (\d+) (\d+)\n", log.read_text())
        handles = [os.pidfd_open(int(pid)) for pid in hung.groups()]
    finally:
        process.kill()
        process.wait()
    for handle in handles:  # pytest and its worker end too
        assert select.select([handle], [], [], 30)[0]
        os.close(handle)
    failure = (tmp_path / "failures.txt").read_text()
    assert "[ops, fragment: sin-float32]\nsin(1.0) gave 0.997495, not 0.84147" in failure
    assert outcomes(tmp_path) == [("cos-float32", "passed"), ("sin-float32", "failed")]

    with (tmp_path / "results.jsonl").open("a") as file:
        file.write('{"event": "pas')  # as if the kill had come in the middle of a line
    assert "--resume or --failed" in hardware(tmp_path).stderr
    assert hardware(tmp_path, "--resume", "--stages", "full").returncode == 1
    assert outcomes(tmp_path, after=2) == [("tan-float32", "passed")]
    assert (tmp_path / "failures.txt").read_text() == failure

    assert hardware(tmp_path, "--failed", "--stages", "full").returncode == 0
    assert outcomes(tmp_path, after=3) == [("sin-float32", "passed")]
    assert (tmp_path / "failures.txt").read_text() == ""
    assert "| full | 3 | 0 | 0 | 0 |" in report.read_text()


@pytest.mark.llvmpipe
def test_a_crash_and_a_hang_are_failures_with_a_name_and_a_place(tmp_path):
    only = [text for text in OPS if "sin" not in text]
    assert hardware(tmp_path, *only, "--timeout", 1, faults="crash hang").returncode == 1
    failures = (tmp_path / "failures.txt").read_text()
    assert "cos-float32]\nits process died\nFatal Python error: Segmentation fault" in failures
    assert "tan-float32]\nno result after 1 s" in failures
    assert failures.count('planted.py", line') == 2


@pytest.mark.llvmpipe
def test_a_spent_budget_is_not_a_pass(tmp_path):
    done = hardware(tmp_path, *OPS, "--budget", 2, "--timeout", 600, faults="hang")
    assert done.returncode == 3 and "NOT FINISHED" in done.stdout


@pytest.mark.llvmpipe
def test_a_failed_self_check_gives_its_values(tmp_path):
    only = ["--only", "floats-compute-scalar"]
    assert hardware(tmp_path, "--stages", "self-check", *only, faults="sums").returncode == 1
    failure = (tmp_path / "failures.txt").read_text()
    assert "its sums lose NaN or infinity: a + b" in failure
    assert "a = 3.4028235e+38, b = 3.4028235e+38: got 3e+38, expected inf" in failure


@pytest.mark.llvmpipe
def test_the_shader_tests_and_the_benchmark(tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "test_own.py").write_text(OWN_TESTS)
    (own / "test_needy.py").write_text("import unheard_of")
    (own / "test_broken.py").write_text("1 / 0")
    chosen = ["--stages", "tests", "benchmark", "--tests", own, "--only", "own.py", "matmul-20"]
    assert hardware(tmp_path, *chosen, faults="sine").returncode == 1
    report, failures = ((tmp_path / name).read_text() for name in ("report.md", "failures.txt"))
    assert "| tests | 1 | 2 | 1 | 0 |" in report and "1: needs the package unheard_of" in report
    assert "at (1,), where angles = 1.0: got 0.997495, expected 0.84147" in failures
    assert "test_broken.py" in failures and "ZeroDivisionError" in failures
    run = json.loads((tmp_path / "benchmark.json").read_text())
    assert run["kind"] == "software" and run["rows"][0]["queued"]["gl-jit"] > 0
    assert "Latency" in report and "Throughput" in report


@pytest.mark.llvmpipe
def test_a_software_renderer_is_not_taken_for_a_gpu(tmp_path):
    done = run_python("-m", "tests.hardware", "--output", tmp_path)
    assert done.returncode == 1 and "That is a software renderer" in done.stderr


def test_a_misspelt_test_file_leaves_the_folder_free(tmp_path):
    assert "there is no tests/opps" in hardware(tmp_path, "--tests", "tests/opps").stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("compare", "got", "want", "words"),
    [
        (
            assert_allclose,
            [1.1, np.nan, 9, 4],
            [1, np.nan, 3, 4],
            "2 of 4 wrong. The worst is at (2,)",
        ),
        (assert_allclose, [[5, np.nan]], 1, "at (0, 1): got nan, expected 1"),
        (assert_array_equal, [1, 2**62 + 1], [1, 2**62], f"got {2**62 + 1}, expected {2**62}"),
        (assert_array_equal, [True, False], [True, True], "at (1,): got False"),
        (assert_array_equal, [1, 2], [1, 2, 3], "None"),
    ],
)
def test_the_worst_element_of_a_comparison(compare, got, want, words):
    with pytest.raises(AssertionError) as raised:
        compare(got, want)
    assert words in str(worst_element(raised.tb))


def test_a_broken_bound_names_the_worst_input():
    got = np.float32([1, 2.000001, 3.01])
    with pytest.raises(AssertionError, match=r"for \(30, 7\): got 3.01, expected 3\b"):
        assert_within_ulp(got, [1, 2, 3], 1, [10, 20, 30], 7)
    with pytest.raises(AssertionError, match="got nan"):
        assert_within_ulp(np.float32([9, np.nan]), 1, 1)
    with pytest.raises(AssertionError, match=r"at \(1,\): got -0.0, expected 0.0"):
        assert_same_bits(np.float32([np.nan, -0.0]), np.float32([np.nan, 0]))
