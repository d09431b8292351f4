"""The arguments of a backend, and their validation."""

import operator
from dataclasses import dataclass
from typing import Any

_CHOICES = {"mode": ("auto", "gl", "cpu"), "launch": ("auto", "fragment", "compute")}
_MINIMA = {"device_index": 0, "max_texture_size": 1, "memory_limit": 1}


@dataclass(frozen=True)
class Settings:
    """The validated arguments of a `Backend`, whose docstring describes each."""

    mode: str
    packed: bool
    fuse: bool
    strict: bool
    launch: str
    context: Any
    device_index: int | None
    max_texture_size: int | None
    memory_limit: int | None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        for name, minimum in _MINIMA.items():
            value = getattr(self, name)
            if value is None:
                continue
            if not hasattr(value, "__index__"):
                raise TypeError(f"{name} must be an integer, not {value!r}")
            if value < minimum:
                raise ValueError(f"{name} must be at least {minimum}, not {value}")
            object.__setattr__(self, name, operator.index(value))
        if self.context is not None and (self.mode == "cpu" or self.device_index is not None):
            raise ValueError('context cannot be given with mode="cpu" or with device_index')
