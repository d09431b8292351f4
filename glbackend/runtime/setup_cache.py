"""Runs and caches an executable's setup: work that is the same at every run, such as packing.

A task's results are keyed by what it computes and from which buffers, and live as long as a runner
uses them. So a backend's traces share them, and a changed tensor repeats only the work that depends
on it.
"""

import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from glbackend.graph.nodes import Buffer
from glbackend.runtime.executable import Executable, Task


class Hoisted:
    """One setup task's results. Those that only feed other setup tasks are not kept."""

    __slots__ = ("__weakref__", "outputs", "sources")

    def __init__(self, sources: Sequence["Buffer | Hoisted"], outputs: int) -> None:
        self.sources = sources  # held, so that none is overwritten, and no other gets its id
        self.outputs: list[Buffer | None] = [None] * outputs


class HoistedValues:
    """One engine's cache of setup results, which holds them weakly."""

    def __init__(self) -> None:
        self._known: dict[Hashable, weakref.ref[Hoisted]] = {}

    def find(self, executable: Executable, values: list[Any]) -> list[Hoisted]:
        """Find or make the entry of each setup task. `values` holds the fixed inputs."""
        entries = []
        made: dict[int, tuple[Hoisted, int]] = {}
        for task in executable.setup:
            sources = [made.get(at) or (values[at], 0) for at in task.inputs]
            key = (task.signature, *[(id(source), position) for source, position in sources])
            known = self._known.get(key)
            entry = None if known is None else known()
            if entry is None:
                entry = Hoisted([source for source, _ in sources], len(task.outputs))
                # The callback runs no Python code, in which an interrupt would be swallowed.
                self._known[key] = weakref.ref(entry, partial(self._known.pop, key))
            entries.append(entry)
            made.update((at, (entry, position)) for position, at in enumerate(task.outputs))
        return entries


def fill(
    executable: Executable,
    entries: list[Hoisted],
    values: list[Any],
    run: Callable[[Task, list[Any]], object],
) -> None:
    """Put the setup's results into `values`, and `run` only the tasks that missing ones need."""
    kept = executable.hoisted
    wanted, due = set(kept), []
    made = {at for task in executable.setup for at in task.outputs}  # the runs may read the others
    for task, entry in zip(reversed(executable.setup), reversed(entries), strict=True):
        found = dict(zip(task.outputs, entry.outputs, strict=True))
        if all(_is_readable(found[at]) for at in wanted.intersection(found)):
            for at in wanted.intersection(found):
                values[at] = found[at]
        else:
            spent = tuple(made.intersection((*task.inputs, *task.outputs)) - wanted)
            due.append((task._replace(last_used=spent), entry))
            wanted.update(task.inputs)
    for task, entry in reversed(due):
        run(task, values)
        for position, at in enumerate(task.outputs):
            if at in kept:
                entry.outputs[position] = values[at]


def _is_readable(buffer: Buffer | None) -> bool:
    return buffer is not None and (buffer.host is not None or not buffer.texture.texture.gone)
