"""The stack of `with backend:` blocks, for each thread or task."""

import weakref
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, Generic, TypeVar

_Owner = TypeVar("_Owner")
_Result = TypeVar("_Result")


class _WithBlock(Generic[_Owner]):
    """One `with` block.

    In a generator it may end out of order or on another thread, so ending only marks it as closed.
    """

    __slots__ = ("exit", "owner")

    def __init__(self) -> None:
        self.owner: _Owner | None = None  # None before the block begins, and after it ends
        self.exit: weakref.ref[Any] | None = None

    @property
    def is_open(self) -> bool:
        # A `with` statement holds its exit function. If that is gone, an interrupt skipped it.
        return self.owner is not None and (self.exit is None or self.exit() is not None)


class Scopes(Generic[_Owner]):
    """The open blocks. Set as a class's `__exit__`, it gives each `with` its own exit function."""

    def __init__(self) -> None:
        self.outermost: _Owner | None = None  # the owner outside all blocks
        self._blocks: ContextVar[tuple[_WithBlock[_Owner], ...]] = ContextVar("blocks", default=())
        self._next: ContextVar[_WithBlock[_Owner] | None] = ContextVar("next_block", default=None)

    def innermost(self) -> _Owner | None:
        for block in reversed(self._blocks.get()):
            if block.is_open:
                return block.owner
        return self.outermost

    def enter(self, owner: _Owner) -> None:
        block = self._next.get()  # `with` looks up `__exit__` just before it calls `__enter__`
        self._next.set(None)
        if (
            block is None
            or block.exit is None
            or getattr(block.exit(), "args", [0])[0] is not owner
        ):
            block = _WithBlock()
        block.owner = owner
        self._blocks.set((*[x for x in self._blocks.get() if x.is_open], block))

    def run_inside(
        self, owner: _Owner, function: Callable[..., _Result], /, *arguments: Any
    ) -> _Result:
        """Call `function(*arguments)` as if inside `with owner:`."""
        if self.innermost() is owner:
            return function(*arguments)
        context = copy_context()
        context.run(self.enter, owner)
        return context.run(function, *arguments)

    def __get__(self, owner: _Owner | None, kind: type) -> Callable[..., None]:
        if owner is None:  # as ExitStack calls it
            return lambda owner, *exception: self._leave(owner, _WithBlock())
        block: _WithBlock[_Owner] = _WithBlock()
        leave = partial(self._leave, owner, block)
        block.exit = weakref.ref(leave)
        self._next.set(block)
        return leave

    def _leave(self, owner: _Owner, block: _WithBlock[_Owner], *exception: object) -> None:
        if block.owner is None:  # `__enter__` was called by hand
            block = next((x for x in reversed(self._blocks.get()) if x.owner is owner), block)
        block.owner = None
