"""`vmap`, which applies a function to each slice of its arguments, all at once."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import partial
from itertools import count
from types import ModuleType
from typing import Any

from glbackend.api.manipulation import moveaxis
from glbackend.array import nesting
from glbackend.array.operands import is_scalar
from glbackend.array.tensor import Tensor
from glbackend.core.layout import Layout, as_axis
from glbackend.graph import tracing
from glbackend.graph.nodes import Node
from glbackend.tracer.calls import call_watched
from glbackend.tracer.lending import SHARED_WRITE, UntraceableError, lend, share_host_memory
from glbackend.transforms.arguments import (
    Leaves,
    Originals,
    is_array,
    leaves_of,
    write_back,
)
from glbackend.transforms.batching import MappingTrace
from glbackend.transforms.gradients import Function, check_function, named_as
from glbackend.transforms.mapped_containers import MappedContainers
from glbackend.transforms.rules import with_batch_axis

_REPEATS = "a function under vmap runs once, so all samples"


def vmap(fn: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Make a function that applies `fn` to each slice of its arguments, and stacks the results.

    This is JAX's `vmap`. `fn` is called once, and its work runs on the whole batch. Its writes to a
    mapped argument reach the caller's array or container, and each sample gets its own draws from
    `gl.random`.

    Args:
        fn: the function of one sample.
        in_axes: the axis to map over, or None for an argument that all samples share. A tuple has
            an item for each argument, which may be nested as that is. Keyword arguments map over
            axis 0.
        out_axes: where the batch's axis goes in each result, in the same form.

    Raises:
        TypeError: at a call, a mapped argument is an object that holds arrays but is no nest.
        ValueError: at a call, the mapped sizes differ, or `fn` needs a mapped value in Python,
            writes to a tensor that the samples share, or draws from another library's generator.
    """
    check_function("vmap", fn)
    in_axes, out_axes = deepcopy((in_axes, out_axes))  # `jit` would not see a later change

    @named_as(fn)
    def mapped(*arguments: Any, **options: Any) -> Any:
        try:
            return _call_mapped(fn, arguments, options, in_axes, out_axes)
        except UntraceableError:
            if tracing.recording() is not None:
                raise
        raise ValueError("a function under vmap cannot write to a NumPy array here; use a tensor")

    return mapped


def _call_mapped(
    fn: Function, arguments: tuple[Any, ...], options: dict[str, Any], in_axes: Any, out_axes: Any
) -> Any:
    given, structure = leaves_of((arguments, options))
    axes = list(_for_each_leaf((in_axes, 0), structure, "in_axes", "arguments"))
    convert = Leaves(given)
    batches = {
        at: _batch(convert, x, axis)
        for at, (x, axis) in enumerate(zip(given, axes, strict=True))
        if axis is not None and (is_array(x) or is_scalar(x))
    }
    _refuse_hidden_tensors(x for x, axis in zip(given, axes, strict=True) if axis is not None)
    sizes = {len(x) for x in batches.values()}
    if len(sizes) != 1:
        found = f"sizes {sorted(sizes)}" if sizes else "none"
        raise ValueError(f"vmap needs mapped axes that all have one size, and got {found}")
    trace = MappingTrace(convert.backend, *sizes)
    nodes = {at: x._node for at, x in batches.items()}

    def traced() -> tuple[Any, ...]:
        samples = {at: _sample(trace, x, nodes[at]) for at, x in batches.items()}
        own = _with_samples(arguments, options, samples)
        containers = MappedContainers((arguments, options), own)
        shared = _with_samples(arguments, options, dict.fromkeys(batches))
        roots = {"the function": fn, "the arguments": shared}
        result, state = call_watched(trace, partial(fn, *own[0], **own[1]), roots, _REPEATS)
        containers.compare(
            lambda: nesting.rebuild(structure, iter(axes)),
            [(x, given[at], axes[at]) for at, x in samples.items()],
        )
        leaves, nest = leaves_of(result)
        leaves += [x for x, _ in containers.values]
        leaves = [convert.tensor(x) if is_array(x) or is_scalar(x) else x for x in leaves]
        results = {at: x._node for at, x in enumerate(leaves) if isinstance(x, Tensor)}
        written = {at: x._node for at, x in samples.items() if x._storage.version}
        return nest, leaves, results, written, containers, state

    with Originals(trace, [given[at] for at in batches]) as watched:
        nest, leaves, results, written, containers, state = trace.run(traced)
    targets = [given[at] for at in written]
    watched.check([*targets, *containers.replaced])
    for callback in trace.callbacks:
        callback.stale_arrays += targets
    if targets and share_host_memory(targets, [x.value for x in state.known.values()]):
        raise ValueError(SHARED_WRITE)
    stacked = trace.batched([*results.values(), *written.values()])
    places = list(_for_each_leaf(out_axes, nest, "out_axes", "result"))
    returned = len(places)
    places += [axis for _, axis in containers.values]
    for at, (y, is_mapped) in zip(results, stacked, strict=False):
        if at >= returned and is_mapped and places[at] is None:
            raise ValueError(
                "a function under vmap cannot assign a mapped value where in_axes is None"
            )
        leaves[at] = _placed(y, is_mapped, places[at], trace.size, leaves[at])
    changed = [
        (given[at], _placed(y, is_mapped, axes[at], trace.size, batches[at]))
        for at, (y, is_mapped) in zip(written, stacked[len(results) :], strict=True)
    ]
    write_back(given, changed)
    leaves = list(map(convert.result, leaves))
    containers.apply(leaves[returned:])
    return nesting.rebuild(nest, iter(leaves))


def _refuse_hidden_tensors(leaves: Iterable[Any]) -> None:
    """Raise for an object that holds arrays, which would be taken for a setting and not mapped."""
    for x in leaves:
        if not is_array(x) and not isinstance(x, ModuleType) and _holds_arrays(x):
            raise TypeError(
                f"vmap cannot map over the arrays in a {type(x).__name__}; make it a dataclass, "
                "or give it in_axes=None if the samples share it"
            )


def _holds_arrays(x: Any) -> bool:
    slots = [getattr(x, name, None) for name in getattr(type(x), "__slots__", ())]
    return any(map(is_array, nesting.leaves((dict(getattr(x, "__dict__", {})), slots))))


def _batch(convert: Leaves, value: Any, axis: int) -> Tensor:
    """Convert a mapped argument to a tensor, with the mapped axis first."""
    x = convert.tensor(value)
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(
            f"vmap cannot map over axis {axis} of an argument of shape {x.shape}; "
            "give one that the samples share in_axes=None"
        )
    first = as_axis(axis, x.ndim)
    return x._view(x._strided.permuted([first, *[at for at in range(x.ndim) if at != first]]))


def _sample(trace: MappingTrace, batch: Tensor, node: Node) -> Tensor:
    """Make the stand-in for `batch[i]`. Like that, it acts as a scalar if it has no axes."""
    shape, strides, offset = batch._strided
    if len(shape) == 1:
        return batch._new(trace.sample(node), batch._weak)
    first = batch._view(Layout(shape[1:], strides[1:], offset))
    return lend(first, trace.sample(node), first)


def _with_samples(
    arguments: tuple[Any, ...], options: dict[str, Any], samples: dict[int, Any]
) -> Any:
    """Replace leaves of the arguments by `samples`, which is keyed by the leaves' numbers."""
    numbers = count()
    return nesting.replaced(lambda x: samples.get(next(numbers), x), (arguments, options))


def _placed(y: Tensor, is_mapped: bool, axis: int | None, size: int, like: Tensor) -> Tensor:
    """Move the batch's axis of a result to `axis`, and give it the class of `like`."""
    if axis is None and is_mapped:
        raise ValueError("out_axes is None for a result that differs from sample to sample")
    if axis is not None:
        y = moveaxis(y if is_mapped else with_batch_axis(y, size), 0, axis)
    return like._new(y._node, like._weak)._as_array(like)


def _for_each_leaf(axes: Any, structure: Any, name: str, of: str) -> Iterator[int | None]:
    """Yield the axis of each leaf. One axis may stand for all the leaves of a nest."""
    is_axis = axes is None or hasattr(axes, "__index__")
    if structure is None and is_axis:
        yield None if axes is None else int(axes)
        return
    mismatch = f"{name} must be an integer or None, or be nested like the {of}, and is {axes!r}"
    if structure is None:
        raise ValueError(mismatch)
    kind, keys, parts = structure
    level = (kind, keys, (None,) * len(parts))
    items = [axes] * len(parts) if is_axis else nesting.leaves_like(level, axes, mismatch)
    for item, part in zip(items, parts, strict=True):
        yield from _for_each_leaf(item, part, name, of)
