"""Work whose result's shape depends on a mask or on counts. Only their total is downloaded."""

import numpy as np

from glbackend.array.base import TensorBase
from glbackend.core.dtypes import BOOL, INT64, Array
from glbackend.graph import build, movement, ordering, reductions, tracing
from glbackend.graph.nodes import Node, owner, stored_form
from glbackend.ops.arithmetic import ADD
from glbackend.ops.comparison import MAXIMUM, MINIMUM
from glbackend.runtime.engine import Engine


def flat_mask(mask: TensorBase) -> tuple[Node, int]:
    """Flatten `mask` to a node of bools, and count the true ones."""
    engine, storage, version = mask._backend._engine, mask._storage, mask._storage.version
    node = engine.admit(build.reshape(build.cast(mask._node, BOOL), (mask.size,)))
    if tracing.active.get() is not None:
        return node, _count(engine, node)
    # `x[mask] += 1` uses its mask twice, and each count waits for the device.
    counted = getattr(mask, "_counted", None)
    if counted is None or counted[:2] != (storage, version):
        counted = mask._counted = (storage, version, _count(engine, node))
    return node, counted[2]


def mask_positions(mask: TensorBase) -> Node:
    """Find the flat indices at which `mask` is not zero."""
    return mask._backend._engine.admit(ordering.compact(*flat_mask(mask)))


def repeated_indices(counts: TensorBase) -> Node:
    """Make a node that repeats each index `i` of an integer vector `counts[i]` times."""
    engine, node = counts._backend._engine, counts._node
    if (known := host_value(engine, node)) is not None:
        lowest, total = int(known.min(initial=0)), int(known.sum(dtype=np.float64))
    else:
        lowest, total = _least_and_total(engine, node)
    if lowest < 0:
        raise ValueError(f"repeats must not be negative, but one is {lowest}")
    counted = build.cast(node, ordering.index_dtype(total))
    return engine.admit(ordering.compact(counted, total))


def host_value(engine: Engine, node: Node) -> Array | None:
    """Compute `node`, and return its value, or None if that is traced or needs a download."""
    if node.size and not node.origin:
        engine.evaluate([node])
        buffer = owner(stored_form(node)).buffer
        if buffer is None or buffer.host is None:
            return None
    return None if node.origin and node.size else engine.host_arrays([node])[0]


def _count(engine: Engine, mask: Node) -> int:
    if (known := host_value(engine, mask)) is not None:
        return int(np.count_nonzero(known))
    total = reductions.reduce("count_nonzero", ADD, mask, (0,), ordering.index_dtype(mask.size))
    return int(engine.read(total)[0])


def _least_and_total(engine: Engine, counts: Node) -> tuple[int, int]:
    """Find the least count and the total. If that may have wrapped, the greatest stands in."""
    wide = build.cast(counts, INT64)
    found = [reductions.reduce("repeat", op, wide, (0,), INT64) for op in (MINIMUM, MAXIMUM, ADD)]
    lowest, highest, total = map(int, engine.read(movement.concat(found, 0)))
    may_have_wrapped = highest * counts.size >= 2**63
    return lowest, highest if may_have_wrapped else total
