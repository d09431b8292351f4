"""Holds the user's function of a `pure_callback` inside a graph."""

from collections.abc import Callable
from typing import Any

from glbackend.tracer.changes import Write
from glbackend.tracer.names import names_in
from glbackend.tracer.watching import unwatched


class Callback:
    """The step that calls the user's function.

    A replay lends it the function for each run, so that the graph keeps none of the user's objects
    alive.
    """

    def __init__(self, function: Any, adapter: Callable[..., Any]) -> None:
        """Prepare to call `adapter(function, *arrays)`.

        `function` is a pair: the user's function, and its arguments that are not tensors.
        """
        self.function: Any = function
        self._adapter = adapter

    def refuse_reading(self, writes: list[Write]) -> None:
        """Raise if the function reads a place in `writes`, since it runs before they are made."""
        function = self.function[0]
        code = getattr(getattr(function, "__func__", function), "__code__", None)
        used = {name for kind, name in names_in(code).after if kind != "local"} if code else set()
        for holder, key, _ in writes:
            if getattr(holder, "variable", key) in used:
                raise ValueError(
                    f"a callback cannot read {holder.label_of(key)}, which the jitted function "
                    "assigns to; pass it as an argument"
                )

    def take(self) -> Any:
        """Return the function, and stop holding it."""
        function, self.function = self.function, None
        return function

    def __call__(self, *arrays: Any) -> Any:
        return unwatched(self._adapter, self.function, *arrays)
