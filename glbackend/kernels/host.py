"""The operation for work that has no shader."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from glbackend.kernels.kernel import ArraySpec, Kernel, Operation


@dataclass(frozen=True)
class Host(Operation):
    """Calls `function(*operands, *options)` on read-only arrays, for an array or a tuple."""

    label: str
    function: Callable[..., Any]
    options: tuple[Any, ...]
    results: tuple[ArraySpec, ...]

    @property
    def name(self) -> str:
        return self.label

    @property
    def on_host(self) -> bool:
        return True

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        return self.results
