"""Assigns the slots of a series of passes to as few textures as it can."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from glbackend.glsl.passes import Pass
from glbackend.glsl.storage import FORMATS, Slot

_Value = TypeVar("_Value", bound=Hashable)
_Texture = TypeVar("_Texture")


def last_uses(
    uses: Sequence[Iterable[_Value]], kept: Collection[_Value]
) -> list[tuple[_Value, ...]]:
    """List, for each of a series of users, the values that no later one needs."""
    last = {value: at for at, values in enumerate(uses) for value in values if value not in kept}
    ending: list[list[_Value]] = [[] for _ in uses]
    for value, at in last.items():
        ending[at].append(value)
    return [tuple(values) for values in ending]


class Launch(NamedTuple):
    """A pass in a batch, with its textures as positions in `Batch.textures`."""

    work: Pass
    reads: tuple[int, ...]  # in the order of the pass's inputs
    writes: tuple[int, ...]
    first_used: tuple[int, ...]
    last_used: tuple[int, ...]


class Batch:
    """Passes that run one after another, and the textures that they share.

    The first textures hold `inputs`, and only a pass with a `band` writes to one of those. The
    others are the batch's own. A wide slot has a texture for each plane, one after the other.
    """

    def __init__(
        self, passes: Sequence[Pass], inputs: Sequence[Slot], outputs: Sequence[Slot]
    ) -> None:
        self.output_planes = tuple(len(slot.planes) for slot in outputs)
        self.has_wide_ends = any(len(slot.planes) > 1 for slot in (*inputs, *outputs))
        passes = [each.in_planes() for work in passes for each in work.with_clearing()]
        inputs, outputs = ([x for slot in ends for x in slot.planes] for ends in (inputs, outputs))
        self.textures = list(inputs)  # for each, a slot with its format and grid
        positions = {slot: at for at, slot in enumerate(inputs)}
        uses = [(*work.inputs.values(), *work.outputs) for work in passes]
        idle: defaultdict[Hashable, list[int]] = defaultdict(list)
        added: list[tuple[int, ...]] = []
        for work, ending in zip(passes, last_uses(uses, {*inputs, *outputs}), strict=True):
            known = len(self.textures)
            for slot in () if work.band or work.clearing else work.outputs:
                if not idle[_kind(slot)]:
                    idle[_kind(slot)].append(len(self.textures))
                    self.textures.append(slot)
                positions[slot] = idle[_kind(slot)].pop()
            added.append(tuple(range(known, len(self.textures))))
            for slot in ending:
                idle[_kind(slot)].append(positions[slot])
        self.outputs = tuple(positions[slot] for slot in outputs)
        used = [[positions[slot] for slot in slots] for slots in uses]
        spent = last_uses(used, {*range(len(inputs)), *self.outputs})
        self.launches = [
            Launch(work, tuple(at[: len(work.inputs)]), tuple(at[len(work.inputs) :]), new, old)
            for work, at, new, old in zip(passes, used, added, spent, strict=True)
        ]

    def by_output(self, textures: Iterable[_Texture]) -> list[list[_Texture]]:
        """Group items, one for each texture of `outputs`, into a list for each output."""
        remaining = iter(textures)
        return [list(islice(remaining, planes)) for planes in self.output_planes]


def _kind(slot: Slot) -> Hashable:
    """Make the key of slots that can share a texture.

    It includes the grid, because WebGL wants all of a pass's targets to have one size.
    """
    return FORMATS[slot.dtype].stored, slot.lanes, slot.width, slot.rows
