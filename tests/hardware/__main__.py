"""Checks a GPU within a time budget: the self-check, --full, the shader tests and a benchmark."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

if missing := [
    x for x in ("numpy", "moderngl", "glcontext", "pytest", "xdist") if not find_spec(x)
]:
    sys.exit(f"{sys.executable} lacks {', '.join(missing)}: see docs/reference/hardware.md")

from glbackend.core.driver_profile import usable_cores
from tests.hardware.journal import FAILURES, RESULTS, Journal
from tests.hardware.report import REPORT, save_failures, save_report, summary
from tests.hardware.running import STAGES, Runner
from tests.support.processes import ROOT, run_python

_FAILED, _UNFINISHED = 1, 3
_OPENING = 60  # seconds for the driver to open and pass the self-test
_IDENTITY = ("renderer", "GL version", "rehearsal")  # results that differ in these do not mix


def _positive(kind):
    def positive_number(text):
        if not 0 < kind(text) < math.inf:
            raise ValueError(text)
        return kind(text)

    return positive_number


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.hardware", description=__doc__)
    add, seconds = parser.add_argument, {"type": _positive(float), "metavar": "SECONDS"}
    add("--budget", default=300, help="for the whole run: 300", **seconds)
    add("--output", type=Path, default=Path("out/hardware"), help="the folder: out/hardware")
    again = parser.add_mutually_exclusive_group().add_argument
    again("--resume", action="store_true", help="go on with what the folder's run left undone")
    again("--failed", action="store_true", help="repeat only the folder's failures")
    add("--workers", type=_positive(int), default=usable_cores(), help="one for each core")
    add("--timeout", default=60, help="after which one check counts as hung: 60", **seconds)
    names = [stage.name for stage in STAGES]
    add("--stages", nargs="+", choices=names, default=names)
    add("--only", nargs="+", default=[], metavar="TEXT", help="the checks whose names have this")
    add("--tests", nargs="+", default=[], metavar="PATH", help="in place of all of tests/")
    add("--rehearse", action="store_true", help="treat a software renderer as a GPU")
    return parser


def _driver_facts(is_rehearsal):
    """Ask `python -m glbackend`, in a process of its own, since a driver may hang or crash."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "driver.json"
        try:
            done = run_python("-m", "glbackend", "--json", path, timeout=_OPENING)
        except subprocess.TimeoutExpired:
            sys.exit(f"python -m glbackend gave no result after {_OPENING} s")
        print(done.stdout, end="", flush=True)
        record = json.loads(path.read_text()) if path.exists() else {}
    if not record.get("finished"):
        sys.exit(f"python -m glbackend ended with status {done.returncode}\n{done.stderr}")
    facts = {name: fact for name, fact in record.items() if isinstance(fact, str)}
    return facts | ({"rehearsal": "with a GPU's profile"} if is_rehearsal else {})


def _open_journal(parser, options):
    journal, is_again = Journal(options.output.resolve()), options.resume or options.failed
    try:
        if (journal.folder / RESULTS).exists():
            journal.read_new()
        if is_again and not journal.facts:
            parser.error(f"{options.output} holds no run to go on with")
        if journal.facts and not is_again:
            parser.error(f"{options.output} holds a run: add --resume or --failed, or remove it")
        journal.folder.mkdir(parents=True, exist_ok=True)
        (journal.folder / RESULTS).open("ab").close()
        journal.end_torn_line()
    except OSError as error:
        parser.error(f"cannot write in {options.output}: {error.strerror}")
    return journal


def main():
    start, parser = time.monotonic(), _parser()
    options = parser.parse_args()
    selection = {"only": options.only, "tests": options.tests}
    if any(selection.values()) and (options.resume or options.failed):
        parser.error("a second run keeps the --only and --tests of the first")
    for path in options.tests:
        if not (ROOT / path.partition("::")[0]).exists():
            parser.error(f"--tests: there is no {path}")
    journal = _open_journal(parser, options)
    facts = _driver_facts(options.rehearse)
    is_refused = "failed the self-check" in facts.get("cause", "")
    if "cause" in facts and not is_refused:
        sys.exit("There is no driver to check.")
    if facts.get("software") == "yes" and not options.rehearse:
        sys.exit("That is a software renderer. Install the GPU's EGL driver, or add --rehearse.")
    if journal.facts and "cause" not in journal.facts and not is_refused:
        if any(journal.facts.get(name) != facts.get(name) for name in _IDENTITY):
            sys.exit(f"{options.output} holds another driver's results: choose another --output")
    elif not (journal.facts and is_refused):
        journal.add("run", facts=facts, selection=journal.selection or selection)
        journal.read_new()

    stages = [stage for stage in STAGES if stage.name in options.stages]
    try:
        # On a driver that fails the self-check no backend opens, so only that stage can say more.
        Runner(options, journal, start).run(STAGES[:1] if is_refused else stages)
    except KeyboardInterrupt:
        print("interrupted")
    save_report(journal, STAGES)
    save_failures(journal)
    print(*summary(journal, stages), sep="\n\n", end="\n\n")
    if failures := journal.failures():
        print(f"{len(failures)} FAILED: see {options.output / FAILURES}.")
    if journal.entries("failed"):  # a file that could not be imported is left to --resume
        print("--failed repeats the checks that failed.")
    is_finished = all(journal.is_finished(stage.name) for stage in stages)
    if not is_finished:
        print("NOT FINISHED: --resume goes on with the rest.")
    elif not failures and not journal.entries("passed"):
        sys.exit("No check ran.")
    print(f"The report is {options.output / REPORT}")
    return _FAILED if failures or is_refused else 0 if is_finished else _UNFINISHED


if __name__ == "__main__":
    sys.exit(main())
