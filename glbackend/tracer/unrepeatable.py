"""Refuses a function that draws from another library's generator, or uses up an iterator."""

import gc
import operator
import random
import sys
import threading
from collections.abc import Iterator
from io import IOBase
from itertools import count
from types import FrameType, GeneratorType
from typing import Any

import numpy as np

from glbackend.array import nesting
from glbackend.graph.tracing import Trace
from glbackend.tracer.kinds import MISSING, is_record
from glbackend.tracer.names import Names

_LEGACY: Any = np.random.RandomState
_GENERATORS = (random.Random, np.random.Generator, _LEGACY, np.random.BitGenerator)


class Unrepeatable:
    """The generators and iterators that a function can reach, and how far each had gone."""

    def __init__(self, trace: Trace, repeats: str | None) -> None:
        """Start to watch. In an error, `repeats` comes before "would share a draw".

        It is None for a call that is not repeated, and so may draw.
        """
        self._trace, self._repeats = trace, repeats
        self._generators: list[tuple[Any, Any]] = []
        self._iterators: list[tuple[Any, str, Any, bool]] = []
        functions: list[Any] = [random.random, np.random.random_sample]
        self._shared = [(x.__self__, _generator_state(x.__self__)) for x in functions if repeats]
        self._reaches_shared = False
        self._legacy: list[Any] = []  # the `RandomState`s that the function has made

    def note(self, value: Any, label: str, is_named: bool = False) -> None:
        """Record the position of `value`, if it is a generator or an iterator.

        `is_named` says that the code loads it by a name, and not as one item among others.
        """
        kind = type(value)
        if self._repeats is None:
            return
        if value is random or value is np.random:
            self._reaches_shared = True
        elif value is sys.modules.get("torch", MISSING):
            self.note(value.default_generator, label)
        elif issubclass(kind, _GENERATORS) or _is_torchs_generator(value):
            self._generators.append((value, _generator_state(value)))
        elif issubclass(kind, IOBase):  # an iterator too, but it is there to be printed to
            return
        elif issubclass(kind, Iterator) and not is_record(kind):
            self._iterators.append((value, label, _iterator_state(value), is_named))

    def resumed(self, frame: FrameType) -> None:
        """Refuse the call if `frame` is that of a generator function from outside it."""
        for iterator, label, _, _ in self._iterators:
            if type(iterator) is GeneratorType and iterator.gi_frame is frame:
                self._refuse_iterator(label)

    def took_entropy(self) -> None:
        """Refuse the call, unless the entropy is for a new `RandomState`.

        That class takes some even if it is given a seed, so `check` decides.
        """
        if self._repeats is None:
            return
        for generation in range(3):
            kinds = (x for x in gc.get_objects(generation) if issubclass(type(x), _LEGACY))
            if unfinished := [x for x in kinds if x._bit_generator is None]:
                self._legacy += unfinished
                return
        self.refuse_draw()

    def check(self, names: Names) -> None:
        """Refuse the call if any of them has moved. Call this once the function has returned."""
        # Otherwise it may be another thread that drew from the generators which everything shares.
        reaches_shared = (
            self._reaches_shared
            or threading.active_count() == 1
            or not names.attributes.isdisjoint(("random", "sample"))  # the second is pandas's
        )
        for generator, state in self._generators + self._shared * reaches_shared:
            if _generator_state(generator) != state:
                self.refuse_draw()
        for generator in self._legacy:
            # A seed discards the entropy. One that `seed()` gave may have come after a draw.
            is_seeded = getattr(generator._bit_generator, "seed_seq", MISSING) is None
            if not is_seeded or ("attribute", "seed") in names.called:
                self.refuse_draw()
        for iterator, label, before, is_named in self._iterators:
            is_hidden = before is None and type(iterator) is not GeneratorType
            may_be_used = is_named or names.uses("next")
            if _iterator_state(iterator) != before or (is_hidden and may_be_used):
                self._refuse_iterator(label)

    def refuse_draw(self) -> None:
        self._trace.refuse(
            f"{self._repeats} would share a draw from the random generators of Python, NumPy or "
            "PyTorch. Use gl.random, or draw outside and pass the numbers in"
        )

    def _refuse_iterator(self, label: str) -> None:
        self._trace.refuse(
            f"{self._repeats} would share the items that it takes from the iterator {label}. "
            "Take them outside, and pass them in"
        )


def _is_torchs_generator(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("torch"), "Generator", None)


def _generator_state(generator: Any) -> Any:
    if _is_torchs_generator(generator):
        return bytes(generator.get_state().numpy())
    if isinstance(generator, random.SystemRandom):
        return b""  # it has none, and the watcher sees its draws
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return nesting.mapped(_comparable, generator.get_state(legacy=False))
    return nesting.mapped(_comparable, getattr(generator, "bit_generator", generator).state)


def _comparable(value: Any) -> Any:
    return value.tobytes() if isinstance(value, np.ndarray) else value


def _iterator_state(iterator: Any) -> Any:
    """Describe how far an iterator has gone, or return None if that cannot be seen."""
    if type(iterator) is count:
        return repr(iterator)
    remaining = operator.length_hint(iterator, -1)
    return None if remaining < 0 else remaining
