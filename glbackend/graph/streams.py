"""Holds a random generator's state: a key, and the number of its next draw.

The state stays on the host, and reaches shaders as uniforms. A replay takes the next numbers, as it
takes its float arguments.
"""

import os
import threading
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from glbackend.core import forks
from glbackend.core.dtypes import UINT32
from glbackend.graph import tracing
from glbackend.graph.nodes import Constant
from glbackend.graph.tracing import Trace, TracedDraws

_WORD = 0xFFFFFFFF
_NUMBERS = 1 << 64


class Position(NamedTuple):
    key: int  # each has 64 bits
    draw: int


class Stream:
    """Hands out the numbers of a generator's draws, each once, to any thread."""

    def __init__(self, key: int | None, draw: int = 0) -> None:
        """Start at a position. With no key, take one from the operating system."""
        self._position = Position(_or_fresh(key), draw)
        trace = tracing.active.get()
        # A traced function that seeds its own stream draws the same at every call.
        self._born_in = None if trace is None or key is None else trace.identity

    @property
    def position(self) -> Position:
        if self._capturing_trace() is not None:
            raise tracing.refusal(
                "a jitted function cannot copy a generator or read its state, which differs from "
                "call to call. Draw from the generator itself, or do this outside"
            )
        return self._position

    def restart(self, key: int | None, draw: int = 0) -> None:
        """Seed the stream again. Under a trace, this happens at each call."""
        if (trace := self._capturing_trace()) is None:
            self._move(key, draw)
            return
        if trace.draw is not None:
            raise trace.refuse("under vmap or in a loop, a generator from outside cannot be seeded")
        trace.formulas.add_effect(partial(self._move, key, draw), None)
        draws = TracedDraws(_or_fresh(key), draw, repeats=key is not None)
        trace.draws.setdefault(self, []).append(draws)

    def next_draw(self, count: int = 1) -> tuple[Constant, ...]:
        """Take a draw. Return the two words of the key and of its number, low first, as constants.

        A loop takes all of its `count` draws at once, and is given the first.
        """
        if (trace := self._capturing_trace()) is None:
            return tuple(map(Constant, self._advance(count)))
        if trace.draw is not None:
            return trace.draw(self, count)
        draws = trace.draws.setdefault(self, [TracedDraws(*self._position)])[-1]
        number, advance = draws.first + draws.count, partial(self._advance, count)
        formula = trace.formulas.add_effect(advance, _words(draws.key, number))
        words = tuple(trace.variable(formula, UINT32, itemgetter(at)) for at in range(4))
        draws.numbers[number] = words[2].value, words[3].value
        draws.count += count
        return words

    def _capturing_trace(self) -> Trace | None:
        """Return the active trace, unless the stream was seeded inside it."""
        trace = tracing.recording()
        return None if trace is None or trace.identity is self._born_in else trace

    def _advance(self, count: int) -> tuple[np.uint32, ...]:
        with _lock:
            key, draw = self._position
            self._position = Position(key, (draw + count) % _NUMBERS)
        return _words(key, draw)

    def _move(self, key: int | None, draw: int) -> None:
        with _lock:
            self._position = Position(_or_fresh(key), draw)


def marked(counts: dict[Stream, int]) -> list[tuple[Stream, Position, int]]:
    """Note the streams' positions before a call takes so many draws, for `give_back`."""
    return [(stream, stream._position, count) for stream, count in counts.items()]


def give_back(marks: list[tuple[Stream, Position, int]]) -> None:
    """Undo the draws of a call that failed, unless another thread has drawn since."""
    with _lock:
        for stream, mark, count in marks:
            key, draw = stream._position
            if key == mark.key and (draw - mark.draw) % _NUMBERS <= count:
                stream._position = mark


def _or_fresh(key: int | None) -> int:
    return int.from_bytes(os.urandom(8), "little") if key is None else key


def _words(key: int, draw: int) -> tuple[np.uint32, ...]:
    return tuple([np.uint32(x & _WORD) for x in (key, key >> 32, draw, draw >> 32)])


_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()  # whoever held the old one is not in this process


forks.in_every_child(_renew_lock)
