"""Repeats what a function under `vmap` assigns in its copies of the caller's containers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from glbackend.array import nesting
from glbackend.array.operands import is_scalar
from glbackend.tracer.lending import SHARED_WRITE
from glbackend.transforms.arguments import is_array


class _Assigned(NamedTuple):
    """What one of the caller's containers is to hold."""

    container: Any
    items: dict[Any, Any]
    attributes: dict[str, Any]


class _Stacked:
    """A leaf that keeps the place of an assigned value's stack."""

    def __init__(self, number: int) -> None:
        self.number = number


class MappedContainers:
    """The containers that hold mapped arrays. An array that is assigned in one becomes a stack."""

    def __init__(self, arguments: Any, copies: Any) -> None:
        """Start to watch `copies`, which is the nest `arguments` with samples for its batches."""
        self._containers = nesting.containers_in(arguments)
        self._before = list(map(nesting.items_of, self._containers))
        self._made = nesting.Assignments(copies)
        self._axes: list[Any] = []  # containers like those, of their leaves' axes
        self._assigned: list[_Assigned] = []
        self.values: list[tuple[Any, int | None]] = []  # to be stacked, each along its axis
        self.replaced: list[Any] = []  # the caller's leaves that are no longer there

    def compare(
        self, axes_nest: Callable[[], Any], samples: Sequence[tuple[Any, Any, int | None]]
    ) -> None:
        """Find the assignments, once the function has returned.

        `axes_nest` makes a nest like the arguments, of each leaf's axis. `samples` has each
        stand-in with its batch and its axis.
        """
        made, containers = self._made, self._containers
        for at, (container, copy) in enumerate(zip(containers, made.containers, strict=True)):
            keys, attributes = made.keys(at), made.attributes(at)
            if copy is container or not (keys or attributes):
                continue
            old, now = self._before[at], nesting.items_of(container)
            is_changed = [*map(id, now.values())] != [*map(id, old.values())]
            if is_changed or sum(x is container for x in containers) > 1:
                raise ValueError(SHARED_WRITE)
            self._axes = self._axes or nesting.containers_in(axes_nest())
            axes = nesting.items_of(self._axes[at])
            items = nesting.items_of(copy)
            for key, x in items.items():
                was_array = any(map(is_array, nesting.leaves(old.get(key))))
                place = axes.get(key, axes) if was_array else axes
                items[key] = self._taken(x, place, was_array, samples) if key in keys else old[key]
            attributes = {
                key: self._taken(x, axes, False, samples) for key, x in attributes.items()
            }
            self._assigned.append(_Assigned(container, items, attributes))
            self.replaced += nesting.leaves([old[key] for key in keys if key in old])

    def _taken(self, item: Any, place: Any, was_array: bool, samples: Sequence[Any]) -> Any:
        """Note the arrays of an assigned item, and leave a `_Stacked` for each of them."""
        axes = set(nesting.leaves(place))
        for copy, container, own in zip(
            self._made.containers, self._containers, self._axes, strict=True
        ):
            if item is copy and len(axes) == 1 and set(nesting.leaves(own)) == axes:
                return container  # it has only moved

        def leaf(x: Any) -> Any:
            if not (is_array(x) or (was_array and is_scalar(x) and axes != {None})):
                return x
            if len(axes) != 1:
                raise ValueError(
                    "vmap cannot tell along which axis to stack an array that the function "
                    "assigns in a container, since its in_axes differ; return the array"
                )
            for sample, batch, axis in samples:
                if x is sample and axis in axes:
                    return batch
            self.values.append((x, *axes))
            return _Stacked(len(self.values) - 1)

        return nesting.replaced(leaf, item)

    def apply(self, stacks: Sequence[Any]) -> None:
        """Make the assignments in the caller's containers, with a stack for each of `values`."""

        def filled(item: Any) -> Any:
            return nesting.replaced(lambda x: stacks[x.number] if type(x) is _Stacked else x, item)

        for container, items, attributes in self._assigned:
            nesting.refill(container, {key: filled(x) for key, x in items.items()})
            for name, x in attributes.items():
                object.__setattr__(container, name, filled(x))
