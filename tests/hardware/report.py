"""Turns the journal into the files that people read."""

import shlex
from collections import Counter

from benchmarks.tables import table
from glbackend.qualification.full import Findings, figures
from glbackend.qualification.progress import save_whole
from glbackend.qualification.speed import Speed
from tests.hardware.journal import FAILURES, describe_failure

REPORT, BENCHMARK = "report.md", "benchmark.json"


def counts(journal, stage):
    found = {kind: len(journal.entries(kind, stage)) for kind in ("passed", "failed", "skipped")}
    found["failed"] += len(journal.problems.get(stage, ()))
    return found | {"left": len(journal.pending[stage]) if stage in journal.pending else "all"}


def summary(journal, stages):
    """List the counts, the checks that were cut off and the reasons for skips, as Markdown."""
    rows = [[stage.name, *counts(journal, stage.name).values()] for stage in stages]
    parts = [table(["stage", "passed", "failed", "skipped", "left"], rows)]
    for option, values in journal.selection.items():
        parts += [f"Limited to `--{option} {shlex.join(values)}`."] if values else []
    if cut_off := sorted(name for names in journal.running.values() for name in names):
        parts += ["Cut off while running:", _bullets(cut_off)]
    if reasons := Counter(entry["text"] for entry in journal.entries("skipped")):
        parts += ["Skipped:", _bullets(f"{n}: {reason}" for reason, n in reasons.most_common())]
    return parts


def save_report(journal, stages):
    """Rewrite the report and the benchmark's file."""
    failures = journal.failures()
    parts = [_bullets(f"{name}: {fact}" for name, fact in journal.facts.items())]
    parts += summary(journal, stages)
    if failures:
        parts += [f"Failed, as {FAILURES} describes:", _bullets(x["name"] for x in failures)]
    if lines := list(figures(_findings(journal))):
        parts += ["\n".join(["```", *lines, "```"])]
    if rows := _figures(journal, "row"):
        from benchmarks.comparison import Row  # which needs SciPy and Pillow, as the rows did
        from benchmarks.report import Run, details

        run = Run(*_figures(journal, "machine")[-1], [Row(*row) for row in rows], {})
        run.save(journal.folder / BENCHMARK)
        parts += [details(run)]
    save_whole(journal.folder / REPORT, "\n\n".join(parts) + "\n")


def save_failures(journal):
    """List only the failures that still stand. A running stage appends to the same file."""
    listed = "".join(map(describe_failure, journal.failures()))
    save_whole(journal.folder / FAILURES, listed.encode(errors="backslashreplace").decode())


def _bullets(lines):
    return "\n".join(f"- {line}" for line in lines)


def _figures(journal, name):
    return [x["figures"][name] for x in journal.results.values() if name in x.get("figures", ())]


def _findings(journal):
    findings = Findings()
    for op, error in _figures(journal, "ulp"):
        findings.worst_ulp[op] = max(error, findings.worst_ulp.get(op, 0))
    findings.speed = {launch: Speed(*speed) for launch, speed in _figures(journal, "speed")}
    return findings
