"""Runs the stages in order of value, each a pytest process that is killed when its time is up."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.hardware.journal import describe_failure
from tests.hardware.report import counts, save_failures, save_report
from tests.support.processes import ROOT, python_path

LOG = "log.txt"
_DROPPED = re.compile("CI|PYTEST_ADDOPTS|PYTEST_XDIST.*|OPENBLAS_CORETYPE|OPENBLAS_L2_SIZE")
_PRINTED_FAILURES = 20
_PROGRESS_EVERY, _REPORT_EVERY = 15, 1  # seconds


class Stage(NamedTuple):
    name: str
    target: str  # for pytest
    share: float  # of the budget, which earlier stages must leave for it
    is_timed: bool = False  # so it runs alone, and a rehearsal leaves its driver as it is


STAGES = [
    Stage("self-check", "tests/hardware/stages/self_check.py", 0),
    Stage("full", "tests/hardware/stages/full.py::test_check", 0),
    Stage("speed", "tests/hardware/stages/full.py::test_speed", 0.05, is_timed=True),
    Stage("tests", "tests", 0.3),
    Stage("benchmark", "tests/hardware/stages/benchmark.py", 0.2, is_timed=True),
]


class Runner:
    def __init__(self, options, journal, start):
        self._options, self._journal, self._start = options, journal, start
        self._printed = 0

    def run(self, stages):
        """Give each stage its turn. Time that is left then goes to those that were cut off."""
        end, journal = self._start + self._options.budget, self._journal
        if self._options.failed:
            for stage in stages:
                if names := self._failed(stage):
                    journal.add("planned", stage=stage.name, names=names)
            journal.read_new()
        waiting = [stage for stage in stages if self._has_work(stage)]
        while waiting and time.monotonic() < end:
            stage, *later = waiting
            reserved = sum(x.share for x in later) * self._options.budget
            # A stage's second turn is among the last, so it reserves nothing.
            is_cut_off = not self._run_stage(stage, end - reserved)
            waiting = [*later, stage._replace(share=0)] if is_cut_off and reserved else later
            save_report(journal, STAGES)
            save_failures(journal)

    def _failed(self, stage):
        return [entry["name"] for entry in self._journal.entries("failed", stage.name)]

    def _wanted(self, stage):
        """List the failures that this run has yet to repeat."""
        return [x for x in self._failed(stage) if x in self._journal.pending[stage.name]]

    def _has_work(self, stage):
        if self._options.failed:
            return bool(self._wanted(stage))
        return not self._journal.is_finished(stage.name)

    def _run_stage(self, stage, deadline):
        """Run a stage until `deadline`, and say whether it ended by itself."""
        journal = self._journal
        if time.monotonic() >= deadline or not self._has_work(stage):
            return not self._has_work(stage)
        journal.add("begun", stage=stage.name, is_whole=not self._options.failed)
        lifeline, kept_open = os.pipe()
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            (journal.folder / LOG).open("ab") as log,
        ):
            process = subprocess.Popen(
                self._command(stage, Path(scratch), lifeline),
                cwd=ROOT,
                env=self._environment(stage),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lifeline],
                start_new_session=True,
            )
            try:
                status = self._follow(stage, process, deadline)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                os.close(lifeline)
                os.close(kept_open)
                self._print_failures()
                journal.end_torn_line()
        # pytest's statuses: all passed, some failed, none chosen.
        if status not in (None, 0, 1, 5) or (status == 1 and stage.name not in journal.pending):
            ending = (journal.folder / LOG).read_text(errors="replace")[-1500:]
            text = f"pytest ended with status {status}. {LOG} ends:\n{ending}"
            journal.add("problem", stage=stage.name, name=f"the stage {stage.name}", text=text)
            self._print_failures()
        self._print_progress(stage)
        return status is not None

    def _follow(self, stage, process, deadline):
        """Print and report what happens, and return pytest's status, or None when time is up."""
        shown = reported = time.monotonic()
        while (now := time.monotonic()) < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(0.2, deadline - now))
            self._print_failures()
            if now - reported > _REPORT_EVERY:
                save_report(self._journal, STAGES)
                reported = now
            if now - shown > _PROGRESS_EVERY:
                self._print_progress(stage)
                shown = now
        return None

    def _command(self, stage, scratch, lifeline):
        options, journal = self._options, self._journal
        wanted = self._wanted(stage) if options.failed else []
        paths = journal.selection["tests"]
        targets = paths if stage.name == "tests" and paths else [stage.target]
        if wanted:
            targets = sorted({name.partition("::")[0] for name in wanted})
        plan = {
            "stage": stage.name,
            "folder": str(journal.folder),
            "done": list(journal.results.keys() - journal.pending.get(stage.name, set())),
            "wanted": wanted,
            "only": journal.selection["only"],
            "timeout": options.timeout,
            "lifeline": lifeline,
        }
        (scratch / "plan.json").write_text(json.dumps(plan))
        is_alone = stage.is_timed or stage.name == "self-check"
        workers = 1 if is_alone else min(options.workers, len(wanted) or options.workers)
        return [
            *(sys.executable, "-m", "pytest", *targets, "-q", "--tb=short", "--no-summary"),
            *("-p", "xdist.plugin", "-p", "tests.hardware.plugin"),
            *("-p", "no:cacheprovider", "-p", "no:faulthandler"),
            f"--plan={scratch / 'plan.json'}",
            f"--basetemp={scratch / 'tmp'}",
            f"--numprocesses={workers}",
            "--maxschedchunk=8",  # keeps the order, while neighbours still share their shaders
            "--max-worker-restart=1000",
            "--continue-on-collection-errors",
        ]

    def _environment(self, stage):
        variables = {name: x for name, x in os.environ.items() if not _DROPPED.fullmatch(name)}
        variables |= {
            "PYTHONPATH": python_path(ROOT),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "HF_HUB_OFFLINE": "1",
        }
        if stage.is_timed:
            return variables
        # Workers that share a GPU cannot time it, so they take a lone process's launch.
        variables["GLBACKEND_TEST_TRIAL"] = self._journal.facts.get("launch", "fragment")
        if self._options.rehearse:
            variables |= {"GLBACKEND_TEST_PROFILE": "gpu", "GLBACKEND_TEST_TRIAL": "compute"}
        return variables | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def _print_failures(self):
        for entry in self._journal.read_new():
            if entry["event"] in ("failed", "problem"):
                self._printed += 1
                in_full = self._printed <= _PRINTED_FAILURES
                text = describe_failure(entry) if in_full else f"FAILED {entry['name']}\n"
                print(text, end="", flush=True)

    def _print_progress(self, stage):
        found = ", ".join(f"{n} {kind}" for kind, n in counts(self._journal, stage.name).items())
        print(f"{time.monotonic() - self._start:4.0f} s  {stage.name}: {found}", flush=True)
