"""Shares out a module's textures among its slots, ahead of time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from glbackend.glsl.passes import Pass
from glbackend.glsl.storage import FORMATS, Slot

_FORMAT_SUFFIXES = {"float": "F", "int": "I", "uint": "UI"}


class Kind(NamedTuple):
    """A texture fits its slot exactly, since WebGL wants a pass's targets all of one size."""

    format: str
    width: int
    rows: int

    @staticmethod
    def of(slot: Slot) -> "Kind":
        held = FORMATS[slot.dtype]
        name = f"{'RGBA'[: slot.lanes]}{8 * held.stored.itemsize}{_FORMAT_SUFFIXES[held.kind]}"
        return Kind(name, slot.width, slot.rows)


class Textures:
    """A texture serves another slot after its last reader, unless its own is `kept`."""

    def __init__(self, kept: set[Slot]) -> None:
        self.numbers: dict[Slot, int] = {}
        self.kinds: list[Kind] = []
        self._kept = kept
        self._idle: defaultdict[Kind, list[int]] = defaultdict(list)

    def assign(self, uploaded: Iterable[Slot], passes: list[Pass]) -> None:
        """Number the slots that are filled before `passes`, and those that they write."""
        last_reader = {slot: launch for launch in passes for slot in launch.inputs.values()}
        for slot in uploaded:
            self._take(slot)
        for launch in passes:
            for slot in launch.outputs:
                self._take(slot)
            for slot in dict.fromkeys(launch.inputs.values()):
                if last_reader[slot] is launch and slot not in self._kept:
                    self._idle[Kind.of(slot)].append(self.numbers[slot])

    def _take(self, slot: Slot) -> None:
        kind = Kind.of(slot)
        if self._idle[kind]:
            self.numbers[slot] = self._idle[kind].pop()
        else:
            self.numbers[slot] = len(self.kinds)
            self.kinds.append(kind)
