"""What a function's earlier traces have shown about the values that change between its calls."""

import weakref
from typing import Any

from glbackend.graph.formulas import is_same_value

_MAX_PLACES = 1 << 16


class History:
    """Places are named by their labels."""

    def __init__(self) -> None:
        self.fixed: set[str] = set()  # where the function failed on a stand-in
        self.backend: weakref.ref[Any] | None = None  # that NumPy arguments had to go to
        self._last: dict[str, Any] = {}
        self._varying: set[str] = set()

    def varies(self, label: str, value: Any) -> bool:
        """Note a place's number or layout, and say whether it has ever been another."""
        if len(self._last) > _MAX_PLACES:
            self._last.clear()
        if not is_same_value(self._last.setdefault(label, value), value):
            self._varying.add(label)
        return label in self._varying
