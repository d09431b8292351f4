"""`stop_gradient`, `custom_vjp` and `checkpoint`, which change how a gradient is computed."""

import inspect
from collections.abc import Collection, Iterable, Sequence
from functools import partial, update_wrapper
from itertools import repeat
from operator import is_
from types import MethodType
from typing import Any

import numpy as np

from glbackend.array import nesting
from glbackend.array.storage import Storage
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import INEXACT
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import as_ints
from glbackend.graph import tracing
from glbackend.graph.derivatives import marker, stopped, tapes, with_derivative, with_tapes
from glbackend.graph.nodes import Constant, Node, copy_graph, in_order, next_serial, placeholder
from glbackend.graph.tracing import Graph
from glbackend.transforms.arguments import Leaves, is_array, leaves_of, stand_in, with_copies
from glbackend.transforms.backward import pull_back_through
from glbackend.transforms.gradients import Function, check_function, named_as
from glbackend.transforms.rules import Cotangents, RecordedCall, constant_like


def stop_gradient(x: Any) -> Any:
    """Return the same values as constants, through which no gradient flows.

    This is JAX's `lax.stop_gradient`. Under `grad`, Python may read the result, as for a log.

    Args:
        x: a tensor, or a nest of them. Leaves that are not tensors are returned as they are.
    """
    return nesting.mapped(lambda y: _new(y, stopped(y._node)) if isinstance(y, Tensor) else y, x)


def checkpoint(fn: Function) -> Function:
    """Wrap a function so that the backward pass recomputes its inner values, to save memory.

    This is JAX's `checkpoint`. Only the inputs of `fn` are kept, at the price of a second forward
    pass. Its Python code still runs only once.

    Args:
        fn: the function. Outside a gradient it is simply called.

    Raises:
        TypeError: `fn` is not callable.
    """
    check_function("checkpoint", fn)

    @named_as(fn)
    def checkpointed(*arguments: Any, **options: Any) -> Any:
        start = next_serial()
        result = fn(*arguments, **options)
        if not tapes.get():
            return result
        # The marks go into the storages, so that results still share what they shared.
        values = _new_values(nesting.leaves((result, arguments, options)), start)
        nodes = list(values.values())
        work, sources = work_since(start, nodes)
        rule = partial(pull_back_through, partial(_applied, work))
        marked = with_derivative("checkpoint", nodes, sources, rule)
        for storage, node in zip(values, marked, strict=True):
            storage.base = node
            tracing.deferring(node)
        return result

    return checkpointed


class custom_vjp:
    """Wrap a function so that it has the gradient which you give to `defvjp`.

    This is JAX's `custom_vjp`, and it also gives your own kernels a gradient. The result of a call
    is always a new array. Under a gradient, a call raises `TypeError` until the rule is set, and
    `ValueError` if it writes to an argument or finds a differentiated value in a closure.

    Args:
        fn: the function.
        nondiff_argnums: the positions of arguments that have no gradient, such as other functions.

    Raises:
        TypeError: `fn` is not callable.
    """

    _followed = ("forward", "backward")  # by the tracer, so that `jit` notices a new rule

    def __init__(self, fn: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        check_function("custom_vjp", fn)
        update_wrapper(self, fn, updated=())
        self.fn, self.nondiff_argnums = fn, sorted(as_ints(nondiff_argnums))
        self.forward: Function | None = None
        self.backward: Function | None = None

    def defvjp(self, forward: Function, backward: Function) -> None:
        """Set the rule for the gradient.

        Args:
            forward: takes the function's arguments, and returns its result and the values to keep.
            backward: takes the arguments in `nondiff_argnums`, the kept values and the result's
                cotangent. It returns a tuple with a cotangent, or None, for each other argument.

        Raises:
            TypeError: one of them is not callable.
        """
        for function in (forward, backward):
            check_function("defvjp", function)
        self.forward, self.backward = forward, backward

    def __get__(self, instance: object, kind: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if not tapes.get():
            return _apart_from(self.fn(*arguments, **options), (arguments, options))
        name = getattr(self.fn, "__name__", "a custom_vjp function")
        if self.forward is None or self.backward is None:
            raise UnsupportedError(f"{name} has no gradient until defvjp is called")
        if options or inspect.isfunction(self.fn):
            bound = inspect.signature(self.fn).bind(*arguments, **options)
            bound.apply_defaults()
            arguments, options = bound.args, bound.kwargs
        fixed = [arguments[at] for at in self.nondiff_argnums]
        others = tuple(x for at, x in enumerate(arguments) if at not in self.nondiff_argnums)
        given, structure = leaves_of(others)
        # Markers tell the arguments from the values that the function finds by itself.
        start = next_serial()
        inputs = {at: _entering(x._node) for at, x in enumerate(given) if isinstance(x, Tensor)}
        shown = [stand_in(x, inputs[at]) if at in inputs else x for at, x in enumerate(given)]
        copies = nesting.rebuild(structure, iter(shown))
        own, fixed_ones = iter(copies), iter(fixed)
        ordered = [
            next(fixed_ones if at in self.nondiff_argnums else own) for at in range(len(arguments))
        ]
        pair = with_tapes(tapes.get()[:-1], partial(self.forward, *ordered, **options))
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(
                f"the forward rule of {name} must give its result and the values to keep"
            )
        now, structure_now = leaves_of(copies)
        is_assigned = structure_now != structure or not all(map(is_, now, shown))
        if is_assigned or any(shown[at]._storage.version for at in inputs):
            raise ValueError(
                f"{name} has a gradient of its own, so it cannot write to its arguments"
            )
        convert = Leaves(given)
        (results, nest), (kept, kept_nest) = map(leaves_of, pair)
        results = [convert.tensor(x) if _is_numeric(x) else x for x in results]
        nodes = [x._node for x in results if isinstance(x, Tensor)]
        saved = [x._node for x in kept if isinstance(x, Tensor)]
        found = _earlier_values([*nodes, *saved], start, inputs.values())
        rule = _UsersRule(
            name,
            partial(self.backward, *map(_snapshot, fixed)),
            _Template(structure, given),
            _Template(kept_nest, list(map(_snapshot, kept))),
            _Template(nest, results),
        )
        sources = [*inputs.values(), *saved, *found]
        return _marked(nest, results, with_derivative(name, nodes, sources, rule))


class _Template:
    """A nest with its tensors left out, so that a rule keeps none alive and can take others."""

    def __init__(self, structure: Any, leaves: Sequence[Any]) -> None:
        self.structure = structure
        self.tensors = {
            at: (type(x), x._is_scalar, x._weak, Node(x.shape, x.dtype))
            for at, x in enumerate(leaves)
            if isinstance(x, Tensor)
        }
        self._others = [None if isinstance(x, Tensor) else x for x in leaves]

    def filled(self, tensors: Sequence[Tensor]) -> Any:
        leaves = self._others.copy()
        for (at, (kind, is_scalar, weak, _)), x in zip(self.tensors.items(), tensors, strict=True):
            x = kind(x._backend, Storage(x._node), None, True, weak)
            leaves[at] = x if is_scalar else x._as_array()
        return nesting.rebuild(self.structure, iter(leaves))


class _UsersRule:
    """The pullback of a `custom_vjp`. Its operands are the arguments, kept and captured values."""

    def __init__(
        self,
        name: str,
        backward: Function,
        arguments: _Template,
        kept: _Template,
        result: _Template,
    ) -> None:
        self._name, self._backward = name, backward
        self._arguments, self._kept, self._result = arguments, kept, result

    def __call__(self, step: RecordedCall, *cotangents: Tensor | None) -> Cotangents:
        name, first = self._name, len(self._arguments.tensors)
        end = first + len(self._kept.tensors)
        if any(step.wanted[end:]):
            raise ValueError(
                f"{name} uses a value that is being differentiated, and its rule gives that no "
                "gradient; pass it as an argument"
            )
        likes = [like for *_, like in self._result.tensors.values()]
        given = [
            constant_like(y, step.backend) if g is None else g
            for g, y in zip(cotangents, likes, strict=True)
        ]
        found = self._backward(
            self._kept.filled(step.operands[first:end]), self._result.filled(given)
        )
        parts = self._arguments.structure[2]
        if not (isinstance(found, tuple | list) and len(found) == len(parts)):
            raise TypeError(f"the backward rule of {name} must give a tuple of {len(parts)} items")
        mismatch = (
            f"the backward rule of {name} gives a cotangent that is not nested as its argument"
        )
        leaves = [
            x
            for part, item in zip(parts, found, strict=True)
            for x in (_nones(part) if item is None else nesting.leaves_like(part, item, mismatch))
        ]
        return [
            self._checked(leaves[at], x)
            for at, x in zip(self._arguments.tensors, step.operands, strict=False)
        ]

    def _checked(self, g: Any, x: Tensor) -> Tensor | None:
        if g is None or x.dtype not in INEXACT:
            return None
        g = x.device.asarray(g, None if is_array(g) else x.dtype)
        if g.shape != x.shape:
            raise ValueError(
                f"the backward rule of {self._name} gives the shape {g.shape} for an argument of "
                f"shape {x.shape}"
            )
        return g


def _snapshot(value: Any) -> Any:
    """Copy one of NumPy's arrays, which the caller may write to before the backward pass."""
    return value.copy() if isinstance(value, np.ndarray) else value


def _nones(structure: Any) -> list[None]:
    """List a None for each leaf of `structure`."""
    return list(nesting.leaves(nesting.rebuild(structure, repeat(None))))


def _is_numeric(value: Any) -> bool:
    return is_array(value) or isinstance(value, float | complex) or hasattr(value, "dtype")


def _entering(node: Node) -> Node:
    """Mark an argument's node, so that it differs from the same value found in a closure."""
    return marker(node) if node.origin and node.size and node.dtype in INEXACT else node


def _new(like: Tensor, node: Node) -> Tensor:
    storage = Storage(like._backend._engine.admit(node))
    return type(like)(like._backend, storage, None, True, like._weak)._as_array(like)


def _new_values(leaves: Iterable[Any], start: int) -> dict[Storage, Node]:
    """Find the storages of `leaves` that were given a traced value since the serial `start`."""
    trace, values = tracing.active.get(), {}
    for x in (x for x in leaves if isinstance(x, Tensor)):
        if type(storage := x._elements) is Storage:
            node = storage.whole(x._backend._engine)
            if node.origin and node.serial >= start and not (trace and node in trace.captured):
                values[storage] = node
    return values


def _apart_from(result: Any, arguments: Any) -> Any:
    """Copy the parts of a result that share an argument's elements, as happens under a gradient."""
    roots = {x._storage.root for x in nesting.leaves(arguments) if isinstance(x, Tensor)}
    return with_copies(result, lambda x: x._storage.root in roots)


def _marked(structure: Any, leaves: Sequence[Any], nodes: Sequence[Node]) -> Any:
    """Rebuild a result, with `nodes` for the values of its tensors."""
    each = iter(nodes)
    shown = [_new(x, next(each)) if isinstance(x, Tensor) else x for x in leaves]
    return nesting.rebuild(structure, iter(shown))


def work_since(start: int, nodes: Sequence[Node]) -> tuple[Graph, list[Node]]:
    """Copy the work behind `nodes` from the serial `start` on, and list the values it reads."""
    sources = _earlier_values(nodes, start)
    given = {node: placeholder(node) for node in sources}
    twins = copy_graph(nodes, lambda x: given.get(x) or tracing.computed(x), keeps_markers=True)
    work = Graph(list(given.values()), [], [twins[x] for x in nodes], [], [[] for _ in nodes])
    return work, sources


def _applied(work: Graph, *sources: Tensor) -> list[Tensor]:
    return [record(sources[0].device, x) for x in work.applied([x._node for x in sources])]


def _earlier_values(roots: Sequence[Node], start: int, known: Collection[Node] = ()) -> list[Node]:
    """List the traced values from before `start` that the work behind `roots` reads."""
    trace = tracing.active.get()
    captured = {} if trace is None else trace.captured
    found, seen, stack = [], set(known), list(roots)
    while stack:
        node = stack.pop()
        if node in seen or (type(node) is Constant and not node.origin):
            continue
        seen.add(node)
        if node.serial < start or node in captured or not node.inputs:
            found.append(node)
        else:
            stack += node.inputs
    return in_order(found)
