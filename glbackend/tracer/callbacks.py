"""The user's function behind a `pure_callback`, as the graph holds it."""

from collections.abc import Callable
from typing import Any

from glbackend.tracer.watching import unwatched


class Callback:
    """A replay lends it a function for each run, so that it keeps none of the user's objects."""

    def __init__(self, function: Any, adapter: Callable[..., Any]) -> None:
        """It calls `adapter(function, *arrays)`."""
        self.function: Any = function
        self._adapter = adapter

    def take(self) -> Any:
        function, self.function = self.function, None
        return function

    def __call__(self, *arrays: Any) -> Any:
        return unwatched(self._adapter, self.function, *arrays)
