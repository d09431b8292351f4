"""The record of the Python state that a traced function has reached so far."""

from abc import ABC, abstractmethod
from collections import defaultdict
from types import (
    CodeType,
)
from typing import Any, NamedTuple

from glbackend.array.shadows import TensorTrace
from glbackend.tracer.history import History
from glbackend.tracer.holders import (
    Holder,
    ItemHolder,
    Place,
)
from glbackend.tracer.inputs import Inputs
from glbackend.tracer.names import Access, Names
from glbackend.tracer.snapshots import Snapshot
from glbackend.tracer.source import ReplaySource
from glbackend.tracer.unrepeatable import Unrepeatable


class Known(NamedTuple):
    """An object that the trace has come upon."""

    name: str  # of its variable in the guard
    value: Any
    shown: Any  # what the function gets: the value, or its stand-in
    label: str
    routes: set[Access]  # the steps by which code gets at it


class State(ABC):
    """Holds what a trace knows. `following.py` has the subclass that finds it out."""

    def __init__(
        self,
        trace: TensorTrace,
        source: ReplaySource,
        history: History,
        inputs: Inputs,
        repeats: str | None,
        only_looks: bool = False,
    ) -> None:
        """Start an empty record.

        `repeats` is as for `Unrepeatable`. With `only_looks`, no stand-in is put in the user's
        objects and no array is copied, since no later call will be guarded.
        """
        self.trace, self.source, self.history, self.inputs = trace, source, history, inputs
        self.only_looks = only_looks
        self.names = Names()
        self.traces_numbers = trace.outer is None and not trace.portable
        self.known: dict[int, Known] = {}  # by the id of the value, and of its stand-in
        self.repeated: set[int] = set()  # the ids of those that are in several places
        self.identified: set[int] = set()  # the ids that the function has asked for
        self.lent_id: list[dict[str, Any]] = []  # the globals in which `id` has a stand-in
        self.numbers: list[str] = []  # the variables of those that have stand-ins
        self.optional: dict[str, type] = {}  # the places that could do without their stand-ins
        self.arrays: dict[int, Snapshot] = {}  # of the known ones whose elements may be read
        self.once: str | None = None  # why the trace holds for this call alone
        self.holders: dict[int, Holder] = {}
        self.unread_arrays: list[Known] = []  # of which the code has needed no elements so far
        self.unrepeatable = Unrepeatable(trace, repeats)
        self.caches: dict[Any, int] = {}  # each `lru_cache`, and how many misses it had
        self.ran: dict[int, CodeType] = {}
        self.accounted: set[int] = set()  # the code of functions that were found, or made inside
        self.waiting: defaultdict[int, list[Known]] = defaultdict(list)  # for their code to run
        self.packages: set[str] = set()  # that a followed function or class belongs to
        self.is_settled = True  # every place that the names lead to has been followed

    @abstractmethod
    def follow_whole(self, holder: ItemHolder) -> None:
        """Follow all the items of a container, and guard its length or its keys."""

    @abstractmethod
    def follow(self, value: Any, place: Place) -> Any:
        """Guard a value and all that it leads to, and return it or its stand-in."""
