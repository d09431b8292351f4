"""The record of a run: lines of JSON that are only ever appended, so a kill loses nothing."""

import json
import os

RESULTS, FAILURES = "results.jsonl", "failures.txt"


def describe_failure(entry):
    return f"FAILED {entry['name']}\n{entry['text']}\n\n"


class Journal:
    """The state that the lines give. Each line has an "event", and all but "run" a "stage".

    run: the "facts" of `python -m glbackend`, and the "selection" of checks
    begun: the stage starts; if it "is_whole", it will meet its earlier problems again
    problem: a file could not be imported, or pytest itself failed
    planned: these "names" are to be run
    started: the check of this "name" is running
    passed, failed, skipped: its result, with a "text" or its "seconds", and any "figures"
    """

    def __init__(self, folder):
        self.folder = folder
        self.facts = self.selection = None
        self.results = {}  # the newest, by name
        self.pending = {}  # the names that still lack a result, by stage
        self.running = {}  # those of them that had started, by stage
        self.problems = {}  # by stage
        self._position = 0

    def add(self, event, **fields):
        """Append a line. A failure also goes into the readable list, and is forced to disk."""
        entry = {"event": event, **fields}
        is_failure = event in ("failed", "problem")
        self._append(RESULTS, json.dumps(entry) + "\n", is_failure)
        if is_failure:
            self._append(FAILURES, describe_failure(entry), is_failure)

    def end_torn_line(self):
        """Finish a line that a kill cut short, so that it cannot swallow the next."""
        if (self.folder / RESULTS).stat().st_size > self._position:
            self._append(RESULTS, "\n", False)

    def read_new(self):
        """Take in the lines that were added since the last call, and return them."""
        with (self.folder / RESULTS).open("rb") as file:
            file.seek(self._position)
            *lines, _unfinished = file.read().split(b"\n")
        entries = []
        for line in lines:
            self._position += len(line) + 1
            try:
                entries.append(json.loads(line))
            except ValueError:  # a torn line, whose check is still pending
                continue
            self._apply(entries[-1])
        return entries

    def entries(self, event, stage=None):
        found = self.results.values()
        return [x for x in found if x["event"] == event and stage in (None, x["stage"])]

    def failures(self):
        return [*(x for found in self.problems.values() for x in found), *self.entries("failed")]

    def is_finished(self, stage):
        return stage in self.pending and not self.pending[stage] and not self.problems.get(stage)

    def _apply(self, entry):
        stage = entry.get("stage")
        match entry["event"]:
            case "run":
                self.facts, self.selection = entry["facts"], entry["selection"]
            case "begun":
                self.running[stage] = set()
                if entry["is_whole"]:
                    self.problems[stage] = []
            case "problem":
                self.problems[stage].append(entry)
            case "planned":
                self.pending.setdefault(stage, set()).update(entry["names"])
            case "started":
                self.running[stage].add(entry["name"])
            case _:
                self.results[entry["name"]] = entry
                self.pending.get(stage, set()).discard(entry["name"])
                self.running[stage].discard(entry["name"])

    def _append(self, name, text, durably):
        with (self.folder / name).open("ab") as file:
            file.write(text.encode(errors="backslashreplace"))
            if durably:
                file.flush()
                os.fsync(file.fileno())
