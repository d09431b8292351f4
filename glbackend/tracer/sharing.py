"""Tests, at each call, whether arguments that share elements can be treated as separate arrays."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from glbackend.array.borrowed import numpys_own
from glbackend.array.shapes import memory_layout
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.core.layout import may_overlap


class InputUse(NamedTuple):
    """What a trace did with an input."""

    is_loose: bool
    is_touchy: bool  # it was written or compared
    is_compared: bool  # the function asked whether it shares memory


def is_row_major(x: Tensor) -> bool:
    return x._layout is None or x._layout._replace(offset=0).is_whole(x.size)


def has_no_gaps(x: Tensor) -> bool:
    """Tell whether its strides are also those in memory, which is not so for `z.real`."""
    return memory_layout(x).strides == x._strided.strides


def are_apart(tensors: list[Tensor], uses: list[InputUse], hidden: dict[Storage, bool]) -> bool:
    """Tell whether the inputs that share a storage can be treated as separate arrays.

    `hidden` has the storages that the function finds by itself, and whether each is written or
    compared.
    """
    groups: defaultdict[Storage, list[int]] = defaultdict(list)
    for at, x in enumerate(tensors):
        root = x._storage.root
        if root in hidden and (hidden[root] or uses[at].is_touchy):
            return False
        groups[root].append(at)
    for root, group in groups.items():
        if len(group) == 1 or not any(uses[at].is_touchy for at in group):
            continue
        if not all(uses[at].is_loose and not uses[at].is_compared for at in group):
            return False
        if any(tensors[at]._storage is not root for at in group):
            return False
        layouts = {at: tensors[at]._strided for at in group if tensors[at].size}
        for a, b in _meeting({at: (x.first, x.last) for at, x in layouts.items()}):
            if (uses[a].is_touchy or uses[b].is_touchy) and may_overlap(layouts[a], layouts[b]):
                return False
    return True


def refuse_shared_arrays(values: list[Any], chosen: list[bool]) -> None:
    """Raise if one of the `chosen` values shares NumPy's memory with another value.

    The values are arrays, and tensors and storages that may borrow one.
    """
    arrays = list(map(numpys_own, values))
    # A trace follows the tensors that are on one storage.
    homes = [x._storage.root if isinstance(x, Tensor) else x for x in values]
    bounds = {at: byte_bounds(x) for at, x in enumerate(arrays) if isinstance(x, np.ndarray)}
    for a, b in _meeting({at: (low, high - 1) for at, (low, high) in bounds.items()}):
        is_followed = homes[a] is homes[b] and isinstance(homes[a], Storage)
        if (chosen[a] or chosen[b]) and not is_followed and np.shares_memory(arrays[a], arrays[b]):
            raise ValueError(
                "a jitted function writes to or compares a NumPy array that shares memory with "
                "another of its arrays; pass tensors, whose views it can follow"
            )


def _meeting(spans: dict[int, tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of keys whose spans, given by their first and last places, overlap."""
    unfinished: list[int] = []
    for at in sorted(spans, key=spans.__getitem__):
        unfinished = [other for other in unfinished if spans[other][1] >= spans[at][0]]
        yield from ((other, at) for other in unfinished)
        unfinished.append(at)
