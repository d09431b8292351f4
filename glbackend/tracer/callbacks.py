"""The user's function behind a `pure_callback`, as the graph holds it."""

from collections.abc import Callable
from typing import Any

from glbackend.tracer.changes import Write
from glbackend.tracer.names import names_in
from glbackend.tracer.watching import unwatched


class Callback:
    """A replay lends it a function for each run, so that it keeps none of the user's objects."""

    def __init__(self, function: Any, adapter: Callable[..., Any]) -> None:
        """`function` is the user's and its other arguments, for `adapter(function, *arrays)`."""
        self.function: Any = function
        self._adapter = adapter

    def refuse_reading(self, writes: list[Write]) -> None:
        """Refuse a function that names a place which is assigned to, since it would run before."""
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
        function, self.function = self.function, None
        return function

    def __call__(self, *arrays: Any) -> Any:
        return unwatched(self._adapter, self.function, *arrays)
