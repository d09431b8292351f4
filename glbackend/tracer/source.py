"""Builds the Python function that replays one trace, line by line, and compiles it.

Its text holds only names that are made here. Every value of the user's goes in as a constant.
"""

import weakref
from collections.abc import Callable, Collection
from typing import Any, NamedTuple


class Miss(NamedTuple):
    """Why a recording does not serve a call. The function returns it in place of a result."""

    cause: str
    is_stale: bool = False  # it is unlikely to serve any later call
    is_shape: bool = False
    # If the call's tensors must be traced as they lie: the storages that the function finds itself.
    shared_with: Collection[Any] | None = None


class ReplaySource:
    """The text of that function: a guard, which changes nothing and may miss, and then a body."""

    def __init__(self, on_death: Callable[[Any], None]) -> None:
        """Start an empty function. `on_death` is called when a weakly held object is freed."""
        self.guard: list[str] = []
        self.body: list[str] = []
        self._on_death = on_death
        self._constants: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._count = 0

    def constant(self, value: Any) -> str:
        """Give a value a name in the function, which then keeps it alive."""
        if id(value) not in self._names:
            self._names[id(value)] = name = f"c{len(self._names)}"
            self._constants[name] = value
        return self._names[id(value)]

    def weakly(self, value: Any) -> str:
        """Write an expression for an object, held by a weak reference if it allows one."""
        try:
            return f"{self.constant(weakref.ref(value, self._on_death))}()"
        except TypeError:
            return self.constant(value)

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def new_name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def read(self, expression: str) -> str:
        """Assign an expression to a variable in the guard, and return that variable's name."""
        if expression.isidentifier():
            return expression
        name = self.new_name()
        self.guard.append(f"{name} = {expression}")
        return name

    def require(self, condition: str, miss: Miss | str) -> None:
        """Add a test to the guard. A string for `miss` names the value that has changed."""
        miss = Miss(f"{miss} changes") if isinstance(miss, str) else miss
        self.guard.append(f"if not ({condition}): return {self.constant(miss)}")

    def require_same(self, name: str, value: Any, label: str) -> None:
        """Require that a variable holds this very object."""
        expression = self.weakly(value)
        is_weak = expression.endswith("()")  # and so None, once the object has gone
        self.require(f"{name} is {expression}" + " is not None" * is_weak, label)

    def compiled(self, failed: Miss, lock: str | None) -> Callable[..., Any]:
        """Compile the function. It runs under `lock`, and returns `failed` if the guard raises."""
        lines = [
            "try:",
            *indented(self.guard),
            f"except Exception: return {self.constant(failed)}",
            *self.body,
        ]
        if lock is not None:
            lines = [f"with {lock}:", *indented(lines)]
        text = "\n".join(["def replay(arguments, options):", *indented(lines)])
        scope = {"__name__": __name__, **self._constants}
        exec(compile(text, "<jitted call>", "exec"), scope)
        return scope.pop("replay")  # or the two would be a cycle


def indented(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines]


def listed(expressions: Any) -> str:
    return f"[{', '.join(expressions)}]"
