"""How a replay makes what a jitted function returned when it was traced."""

from collections.abc import Callable
from enum import Enum
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glbackend.array.aliases import Alias, unchained
from glbackend.array.base import ArrayStandIn
from glbackend.array.storage import Storage, Total
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Layout
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.graph.tracing import Trace

# These cannot hold a tensor, whose value would be the traced call's for ever.
_PLAIN = (type(None), Number, str, bytes, np.generic, np.dtype, Enum, type, range, slice)


class Replayed(NamedTuple):
    """What one call has to make its results from."""

    tensors: list[Tensor]  # the arguments
    storages: list[Storage]  # of `Results.new_values`
    numbers: list[Any]  # of the formulas


_Maker: TypeAlias = Callable[[Replayed], Any]


class Results:
    """A maker for each returned leaf. Results share storage as the traced ones did."""

    def __init__(
        self,
        trace: Trace,
        returned: list[Any],
        leaves: list[Any],
        stand_ins: list[Tensor],
        exact: bool,
    ) -> None:
        """`leaves` are those of the arguments, whose tensors are `stand_ins`."""
        returned = [_own_tensor(x) if isinstance(x, ArrayStandIn) else x for x in returned]
        tensors = [_aliased(x) for x in returned if isinstance(x, Tensor)]
        self.backends = {x._backend for x in tensors}
        self.new_values: list[Node] = []  # what a replay must compute
        self.viewed: set[int] = set()  # the arguments of which a result is a view
        arguments = {x._storage: at for at, x in enumerate(stand_ins)}
        numbers: dict[Storage, int] = {}

        def maker(leaf: Any) -> _Maker:
            if not isinstance(leaf, Tensor):
                return _python_maker(leaf, leaves)
            storage = leaf._storage
            if same := [at for at, x in enumerate(stand_ins) if x is leaf]:
                return lambda call: call.tensors[same[0]]
            if storage in arguments:
                self.viewed.add(arguments[storage])
                return _view_maker(arguments[storage], leaf, exact)
            if storage.born_in is not trace.identity:
                return lambda call: leaf  # a captured tensor, or a view of one
            # Of a storage that only one result shows, and only in part, the rest is not computed.
            is_part = leaf.size < storage.base.size and all(
                x is leaf or x._storage is not storage for x in tensors
            )
            if storage not in numbers:
                numbers[storage] = len(self.new_values)
                self.new_values.append(
                    leaf._node if is_part else storage.whole(leaf._backend._engine)
                )
            layout = None if is_part else leaf._layout
            return _new_maker(leaf, numbers[storage], layout)

        self.makers = [_through_aliases(leaf, maker) for leaf in returned]


def _through_aliases(leaf: Any, maker: Callable[[Any], _Maker]) -> _Maker:
    # Were `maker` to call itself, that cycle would keep the traced call's arguments in memory.
    if isinstance(leaf, Tensor) and isinstance(alias := leaf._storage, Alias):
        return _alias_maker(leaf, alias, _through_aliases(alias.source, maker))
    return maker(leaf)


def _aliased(x: Any) -> Tensor:
    """The tensor whose elements `x` shows, which is `x` unless it is an alias."""
    return _aliased(x._storage.source) if isinstance(x._storage, Alias) else x


def _own_tensor(stand_in: ArrayStandIn) -> Any:
    return stand_in.tensor._new(stand_in.tensor._node)


def _python_maker(value: Any, argument_leaves: list[Any]) -> _Maker:
    if isinstance(value, TracedScalar):
        formula = value.formula
        return lambda call: call.numbers[formula]
    if isinstance(value, np.ndarray):
        kept = value.copy()
        return lambda call: kept.copy()
    if not (isinstance(value, _PLAIN) or any(value is leaf for leaf in argument_leaves)):
        raise TypeError(
            "a jitted function returns tensors and plain values, in tuples, lists and dicts, "
            f"not a {type(value).__name__}"
        )
    return lambda call: value


def _new_maker(traced: Tensor, number: int, layout: Layout | None) -> _Maker:
    kind, backend, writable = type(traced), traced._backend, traced._writable
    if type(traced._storage) is Total and traced._is_scalar:
        return lambda call: kind(backend, Total(call.storages[number].base))
    return lambda call: kind(backend, call.storages[number], layout, writable)


def _alias_maker(traced: Tensor, alias: Alias, source: _Maker) -> _Maker:
    kind, backend, layout, writable = (
        type(traced),
        traced._backend,
        traced._layout,
        traced._writable,
    )
    conversion = alias.conversion
    return lambda call: unchained(kind(backend, Alias(source(call), conversion), layout, writable))


def _view_maker(at: int, traced: Tensor, exact: bool) -> _Maker:
    kind, layout, writable = type(traced), traced._strided, traced._writable

    def make(call: Replayed) -> Tensor:
        tensor = call.tensors[at]
        moved = layout._replace(offset=layout.offset + (0 if exact else tensor._strided.offset))
        return kind(tensor._backend, tensor._storage, moved, writable)

    return make
