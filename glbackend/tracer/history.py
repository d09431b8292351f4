"""Remembers which of a function's values have changed from one trace to the next."""

import weakref
from typing import Any

from glbackend.graph.formulas import is_same_value

_MAX_PLACES = 1 << 16  # bounds the memory of a function whose labels keep changing


class History:
    """What earlier traces have learnt. A place is known by its label."""

    def __init__(self) -> None:
        self.fixed: set[str] = set()  # where the function failed on a stand-in
        self.backend: weakref.ref[Any] | None = None  # that NumPy arguments had to go to
        self._last: dict[str, Any] = {}
        self._varying: set[str] = set()

    def varies(self, label: str, value: Any) -> bool:
        """Record a place's number or layout, and tell whether it has ever had another."""
        if len(self._last) > _MAX_PLACES:
            self._last.clear()
        if not is_same_value(self._last.setdefault(label, value), value):
            self._varying.add(label)
        return label in self._varying
