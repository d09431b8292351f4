"""Finds a model's state: the captured tensors that its function writes to, or replaces."""

from collections.abc import Iterator
from typing import Any

from glbackend.array import nesting
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor
from glbackend.graph import build
from glbackend.graph.formulas import is_same_value
from glbackend.graph.nodes import FROM_ARGUMENT, Node
from glbackend.tracer.calls import TracedCall
from glbackend.tracer.kinds import MISSING, held_by


def next_state(call: TracedCall) -> dict[Storage, Node]:
    """Find, inside the trace, the next run's value of each captured storage that changes."""
    values = {
        real: shadow.storage.whole(shadow.backend._engine)
        for real, shadow in call.trace.shadows.items()
        if shadow.storage.version
    }
    if call.changes.arrays:
        label = call.changes.arrays[0][0].label
        raise ValueError(f"cannot export a write to the NumPy array {label}; make it a tensor")
    pairs = list(_replacements(call))
    old_storages = {old._storage for old, _, _ in pairs}
    new_storages = [new._storage.root for _, new, _ in pairs]
    # Each place becomes a tensor of its own, which only a write in place could tell from a view.
    are_apart = len(set(new_storages)) == len(pairs) and all(
        x.born_in is call.trace.identity or x in old_storages for x in new_storages
    )
    if values and not are_apart:
        raise ValueError(
            "cannot export a function that writes in place to state, and leaves one tensor in "
            "several places; assign copies"
        )
    for old, new, label in pairs:
        found = call.inputs.by_storage.get(old._storage)
        if found is None or not call.inputs.is_loose(found) or id(old) in call.state.repeated:
            raise ValueError(
                f"cannot export a function that replaces {label}, which shares its elements; "
                "start it as a copy"
            )
        values[old._storage] = build.reshape(new._node, old._elements.shape)
    return values


def _replacements(call: TracedCall) -> Iterator[tuple[Tensor, Tensor, str]]:
    """Yield each tensor that another has replaced, with that one, and refuse any other change."""
    for write in call.changes.writes:
        holder, key, value = write
        before = None if write.replaced is MISSING else write.replaced
        if key is MISSING:
            label = holder.label
        elif key in holder.followed or key in holder.absent(call.state.names):
            label = holder.label_of(key)
        else:
            continue  # nothing reads it
        old: list[Any] = []
        new: list[Any] = []
        if nesting.flatten(before, old) != nesting.flatten(value, new):
            old, new = [None], [value]
        for a, b in zip(old, new, strict=True):
            if isinstance(a, Tensor) and isinstance(b, Tensor):
                if (a.shape, a.dtype) != (b.shape, b.dtype):
                    raise ValueError(
                        f"cannot export a function that turns {label} from {a.dtype} {a.shape} "
                        f"into {b.dtype} {b.shape}: state keeps its shape and dtype"
                    )
                if a is not b:
                    yield a, b, label
            elif not (_is_constant(b) if a is None else a is b or is_same_value(a, b)):
                raise ValueError(
                    f"cannot export a function that changes {label}: a model's state is tensors "
                    "that exist before the export. Keep a number in a 0-d tensor"
                )


def _is_constant(made: Any) -> bool:
    """Tell whether something that the first call makes, such as a layer's weights, is constant."""
    tensors = [x for x in held_by([made, getattr(made, "__dict__", None)]) if isinstance(x, Tensor)]
    return not any(x._node.origin & FROM_ARGUMENT or x._elements.version for x in tensors)
