"""`python -m glbackend --full` passes a sound driver and fails a faulty one. CI runs all of it."""

import json
import os

import moderngl
import numpy as np
import pytest

from glbackend.__main__ import main
from glbackend.qualification import speed
from glbackend.qualification.kernel_cases import KERNEL_CASES
from glbackend.qualification.kernel_checks import wrong_results
from tests.support.processes import NO_DRIVER, linux_only, run_python


@pytest.fixture
def full(shared_backends, capsys, tmp_path):
    """Runs the checks that have these names. Gives the exit status, the report and the JSON."""
    shared_backends("packed")  # skips if there is no driver

    def run(*names):
        status = main(["--full", "--json", str(tmp_path / "report.json"), "--only", *names])
        return status, capsys.readouterr().out, json.loads((tmp_path / "report.json").read_text())

    return run


@pytest.mark.parametrize("case", KERNEL_CASES, ids=lambda case: case.name)
def test_the_numpy_kernels_pass_every_case(case, shared_backends, register):
    assert wrong_results(case, shared_backends("cpu")) == []


def test_a_sound_driver_passes(full):
    status, report, record = full("fragment: exp-float32", "fragment: stencil")
    assert status == 0
    assert "full check: passed all 2 checks" in report
    assert record["passed"] and record["full"]["failed"] == {}
    assert 0.4 < record["full"]["worst_ulp"]["exp"] <= 4


@pytest.mark.parametrize("check", ["ops, fragment: sin-float32", "kernels, fragment: stencil"])
def test_one_planted_wrong_value_fails(full, monkeypatch, check):
    read_into = moderngl.Framebuffer.read_into

    def faulty(framebuffer, into, *arguments, **options):
        read_into(framebuffer, into, *arguments, **options)
        if getattr(into, "nbytes", 0) > 100_000:  # the self-tests read less, and so still pass
            np.frombuffer(into, np.float32)[20_000] += 1e-3

    monkeypatch.setattr(moderngl.Framebuffer, "read_into", faulty)
    status, report, record = full(check, "fragment: small matmul")
    assert status == 1
    assert "shaders: passed all" in report
    assert f"FAILED {check}: " in report and "FAILED 1 of 2 checks" in report
    assert not record["passed"] and list(record["full"]["failed"]) == [check]


def test_an_exception_fails_its_check_and_the_rest_still_run(full, monkeypatch):
    monkeypatch.setattr("glbackend.nn.max_pool2d", lambda *_: 1 / 0)
    status, report, _ = full("fragment: max pooling", "fragment: average pooling")
    assert status == 1
    assert "raised ZeroDivisionError" in report and "2 of 4 right" in report  # each has a gradient


def test_the_json_is_written_as_it_goes(full, monkeypatch, tmp_path):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("glbackend.nn.max_pool2d", lambda *_: 1 / 0)
    monkeypatch.setattr("glbackend.qualification.full.measure_speed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        full("fragment: exp-float32", "fragment: max pooling", "speed: fragment")
    record = json.loads((tmp_path / "report.json").read_text())
    assert (record["finished"], record["passed"]) == (False, False)
    assert record["full"]["running"] == "speed: fragment"
    assert record["full"]["passed"] == {"ops, fragment": 1, "kernels, fragment": 0}
    assert "ZeroDivisionError" in record["full"]["failed"]["kernels, fragment: max pooling"][0]


@linux_only
def test_a_pipe_gets_one_whole_json(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    assert main(["--json", str(pipe)]) == 0
    assert json.loads(os.read(reader, 1 << 16))["finished"] and pipe.is_fifo()
    os.close(reader)


def test_a_folder_in_place_of_the_file_is_refused_and_no_draft_stays(tmp_path, capsys):
    (folder := tmp_path / "results").mkdir()
    with pytest.raises(SystemExit):
        main(["--json", str(folder)])
    assert "cannot write" in capsys.readouterr().err and list(tmp_path.iterdir()) == [folder]


def test_a_name_that_matches_nothing_fails(full):
    assert full("nonesuch")[0] == 1


def test_speed_comes_from_the_measured_times(full, monkeypatch):
    # Negation takes 0.1 s, and other work 0.2 s, plus a fixed 0.05 s.
    def seconds(work, x):
        return 0.05 + (len(x) > 8) * (0.1 if work.__name__ == "negative" else 0.2)

    monkeypatch.setattr(speed, "_seconds", seconds)
    _, report, record = full("speed: fragment")
    assert "50% of the copy's" in report
    figures = record["full"]["speed"]["fragment"]
    assert figures["copy_gb_per_s"] == pytest.approx(8 * 1024**2 / 0.1 / 1e9)
    assert figures["matmul_gflop_per_s"] == pytest.approx(2 * 256**3 / 0.25 / 1e9)
    assert figures["launch_us"] == pytest.approx(0.05e6 / 50)


@linux_only
def test_with_no_driver_it_fails():
    done = run_python("-m", "glbackend", "--full", **NO_DRIVER)
    assert done.returncode == 1
    assert "no working driver" in done.stdout
