"""The pytest plugin of a stage. Workers choose and run its tests; the controller records them."""

import faulthandler
import json
import os
import re
import signal
import threading
import traceback
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.hardware.journal import Journal
from tests.hardware.mismatch import worst_element
from tests.support.chromium import runs_in_browser

# The folders whose faults matter most come first, in case time runs out.
_FIRST = ["ops", "gpu", "glsl", "graph", "api", "runtime", "array", "nn", "fft", "random"]
_LONGEST_TEXT = 2000
_PYTESTS_OWN = re.compile(r"/(_pytest|pluggy|xdist|execnet)/|hardware/plugin|<string>")


def pytest_addoption(parser):
    parser.addoption("--plan", type=Path, help="the stage's JSON file, from tests.hardware")


def pytest_configure(config):
    path = config.getoption("plan")
    plan = json.loads(path.read_text())
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(Worker(plan, path.parent / config.workerinput["workerid"]))
    else:
        config.pluginmanager.register(Recorder(plan, path.parent))
        threading.Thread(target=_end_with_parent, args=[plan["lifeline"]], daemon=True).start()


def _end_with_parent(lifeline):
    """Kill this stage's process group when the pipe closes, so a kill leaves no worker behind."""
    os.read(lifeline, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def runs_shaders(item):
    """Check that a test takes a backend, and is neither its NumPy variant nor a browser's test."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    on_numpy = any(isinstance(value, str) and value == "cpu" for value in parameters.values())
    return "shared_backends" in item.fixturenames and not runs_in_browser(item) and not on_numpy


def _rank(item):
    folder = item.path.parent.name
    return _FIRST.index(folder) if folder in _FIRST else len(_FIRST)


def _skip_if_a_package_is_missing(report):
    """Turn a failure for want of a package into a skip: with no network, none can be installed."""
    missing = report.failed and re.search(r"No module named '(\w+)'", str(report.longrepr))
    if missing and find_spec(missing[1]) is None:
        report.outcome, report.longrepr = "skipped", ("", 0, f"needs the package {missing[1]}")
    return report


def _shortened(text):
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def _explanation(raised):
    """Describe a failure: the worst element, the message, and then where it was raised."""
    if raised.errisinstance(pytest.fail.Exception) and not raised.value.pytrace:
        return _shortened(str(raised.value))
    frames = [x for x in traceback.extract_tb(raised.tb) if not _PYTESTS_OWN.search(x.filename)]
    places = [f"  {os.path.relpath(x.filename)}:{x.lineno}: {x.line}" for x in frames]
    parts = [worst_element(raised.tb), _shortened(raised.exconly()), _shortened("\n".join(places))]
    return "\n".join(filter(None, parts))


class Worker:
    def __init__(self, plan, stack_path):
        self._plan, self._stack = plan, stack_path.open("w")
        faulthandler.enable(self._stack, all_threads=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return _skip_if_a_package_is_missing((yield))

    def pytest_collection_modifyitems(self, items):
        plan = self._plan
        done, wanted = set(plan["done"]), set(plan["wanted"])
        chosen = [
            item
            for item in items
            if item.nodeid not in done and (not wanted or item.nodeid in wanted)
            if not plan["only"] or any(text in item.nodeid for text in plan["only"])
            if plan["stage"] != "tests" or runs_shaders(item)
        ]
        items[:] = sorted(chosen, key=_rank)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        # It needs no GIL, so it also ends a worker that hangs inside the driver.
        faulthandler.dump_traceback_later(self._plan["timeout"], exit=True, file=self._stack)
        try:
            return (yield)
        finally:
            faulthandler.cancel_dump_traceback_later()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call):
        report = _skip_if_a_package_is_missing((yield))
        if report.failed and call.excinfo:
            report.explanation = _explanation(call.excinfo)
        return report


class Recorder:
    def __init__(self, plan, scratch):
        self._plan, self._scratch = plan, scratch
        self._journal = Journal(Path(plan["folder"]))
        self._reports = {}  # of each running test's phases
        self._is_planned = False

    def _add(self, event, **fields):
        self._journal.add(event, stage=self._plan["stage"], **fields)

    def pytest_collectreport(self, report):
        if report.failed:
            self._add("problem", name=report.nodeid, text=_shortened(str(report.longrepr)))
        elif report.skipped:
            self._add("skipped", name=report.nodeid, text=self._reason(report))

    def pytest_xdist_node_collection_finished(self, ids):
        if not self._is_planned:
            self._add("planned", names=list(ids))
        self._is_planned = True

    def pytest_runtest_logstart(self, nodeid):
        self._add("started", name=nodeid)

    def pytest_runtest_logreport(self, report):
        earlier = self._reports.setdefault(report.nodeid, [])
        name, figures = report.nodeid, dict(report.user_properties)
        if report.failed and not any(x.failed for x in earlier):
            self._add("failed", name=name, text=self._text(report), figures=figures)
        earlier.append(report)
        if report.when == "teardown":
            reports = self._reports.pop(name)
            if all(x.passed for x in reports):
                seconds = round(sum(x.duration for x in reports), 2)
                self._add("passed", name=name, figures=figures, seconds=seconds)
            elif not any(x.failed for x in reports):
                skipped = next(x for x in reports if x.skipped)
                self._add("skipped", name=name, text=self._reason(skipped))

    @staticmethod
    def _reason(report):
        return getattr(report, "wasxfail", None) or report.longrepr[2].removeprefix("Skipped: ")

    def _text(self, report):
        if report.when != "???":  # xdist's phase for a worker that died
            return getattr(report, "explanation", None) or _shortened(str(report.longrepr))
        stack = (self._scratch / report.node.gateway.id).read_text(errors="replace")
        is_late = stack.startswith("Timeout")
        cause = f"no result after {self._plan['timeout']:g} s" if is_late else "its process died"
        lines = [line for line in stack.splitlines() if not _PYTESTS_OWN.search(line)]
        return _shortened("\n".join([cause, *lines]))
