"""`grad`, `value_and_grad`, `vjp` and `jvp`."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from glbackend.array import nesting
from glbackend.array.operands import is_scalar
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import COMPLEX64, DOUBLES, FLOAT32, INEXACT
from glbackend.core.layout import as_ints
from glbackend.graph import build, tracing
from glbackend.graph.nodes import Node, with_checks
from glbackend.tracer.lending import lend
from glbackend.transforms.arguments import (
    Leaves,
    NestChanges,
    Originals,
    is_array,
    leaves_of,
    rejoin,
    with_copies,
    write_back,
)
from glbackend.transforms.backward import pull_back
from glbackend.transforms.eager import in_trace
from glbackend.transforms.rules import constant_like
from glbackend.transforms.tape import Tape

Function = Callable[..., Any]


def grad(fn: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """Make a function that computes the gradient of `fn`.

    This is JAX's `grad`. It also differentiates through writes, views and masks, and outside `jit`,
    `fn` may branch on values. A gradient is nested as its argument is, and has the same dtypes.

    Args:
        fn: a function that returns one real float.
        argnums: the position of the argument to differentiate by. A tuple of positions gives a
            tuple of gradients.
        has_aux: `fn` returns a pair, of which only the first item is differentiated. The new
            function then returns the gradient and the second item.

    Raises:
        TypeError: at a call, the argument is an integer, the result is not one real float, or an
            operation has no gradient.
        ValueError: at a call, Python or NumPy reads a value that would so lose its gradient, or
            `fn` writes to an argument that it also reaches by another name.
    """
    both = value_and_grad(fn, argnums, has_aux)

    @named_as(fn)
    def gradient(*arguments: Any, **options: Any) -> Any:
        value, found = both(*arguments, **options)
        return (found, value[1]) if has_aux else found

    return gradient


def value_and_grad(
    fn: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Make a function that computes both the result of `fn` and its gradient.

    It takes the arguments of `grad`, and raises the same errors. The new function returns `(value,
    gradient)`, or with `has_aux`, `((value, aux), gradient)`.
    """
    check_function("grad", fn)
    positions, is_one = as_ints(argnums), not isinstance(argnums, Sequence)

    def both(leaves: Leaves, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        call = _Differentiated(leaves, fn, arguments, options, positions, has_aux)
        output = call.outputs[0] if call.structure is None else None
        if output is None or output.shape or output.dtype.kind != "f":
            found = "a nest" if output is None else f"{output.dtype} of shape {output.shape}"
            hint = "has_aux=True" if output is None else "sum or vjp"
            raise TypeError(
                f"grad needs a function that gives one real float, not {found}; use {hint}"
            )
        gradients = call.gradients([constant_like(output, leaves.backend, 1)])
        value = (call.value, call.aux) if has_aux else call.value
        return value, gradients[0] if is_one else gradients

    @named_as(fn)
    def value_and_gradient(*arguments: Any, **options: Any) -> Any:
        leaves = Leaves(nesting.leaves((arguments, options)))
        return leaves.results(in_trace(both, leaves, arguments, options))

    return value_and_gradient


def vjp(fn: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Call a function, and return its result with a function for vector-Jacobian products.

    This is JAX's `vjp`. The activations are kept for as long as you hold the pullback.

    Args:
        fn: the function, which may return any nest of arrays.
        primals: its arguments, all of which are differentiated.
        has_aux: `fn` returns a pair, of which only the first item is differentiated.

    Returns:
        `(result, pullback)`, or `(result, pullback, aux)`. `pullback` takes a cotangent that is
            shaped and nested as the result is, and returns a tuple with a cotangent for each
            primal. It can be called many times.

    Raises:
        TypeError: a primal is an integer, or an operation has no gradient.
        ValueError: as for `grad`, or a cotangent does not match the result.
    """
    check_function("vjp", fn)
    leaves = Leaves(nesting.leaves(primals))

    def forward() -> tuple[Any, ...]:
        call = _Differentiated(leaves, fn, primals, {}, range(len(primals)), has_aux)
        return call.value, call, call.aux

    value, call, aux = in_trace(forward)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        given = _like(leaves, call.structure, cotangent, call.outputs, "cotangent", "result")
        return leaves.results(in_trace(call.gradients, given))

    return leaves.results((value, pullback, aux) if has_aux else (value, pullback))


def jvp(
    fn: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Call a function, and return its result with its derivative along `tangents`.

    This is JAX's `jvp`.

    Args:
        fn: the function, which may return any nest of arrays.
        primals: a tuple of its arguments.
        tangents: a tuple of directions, shaped and nested as `primals` are.
        has_aux: `fn` returns a pair, of which only the first item is differentiated.

    Returns:
        `(result, derivative)`, or `(result, derivative, aux)`.

    Raises:
        TypeError: `primals` or `tangents` is no tuple or list, a primal is an integer, or an
            operation has no gradient.
        ValueError: as for `grad`, or a tangent does not match its primal.
    """
    check_function("jvp", fn)
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp takes primals and tangents as tuples, with an item for each argument")
    leaves = Leaves(nesting.leaves((primals, tangents)))

    def forward() -> tuple[Any, ...]:
        call = _Differentiated(leaves, fn, tuple(primals), {}, range(len(primals)), has_aux)
        found = call.tangents(tuple(tangents))
        return (call.value, found, call.aux) if has_aux else (call.value, found)

    return leaves.results(in_trace(forward))


def check_function(name: str, fn: Any) -> None:
    if not callable(fn):
        raise TypeError(f"{name} takes a function, not {type(fn).__name__}")


def named_as(fn: Function) -> Callable[[Function], Function]:
    """Make a decorator that gives a wrapper the name, the docstring and the parameters of `fn`."""
    return wraps(fn, updated=())


class _Differentiated:
    """One call of a function, recorded on a tape. Create it inside a trace."""

    def __init__(
        self,
        leaves: Leaves,
        fn: Function,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        positions: Sequence[int],
        has_aux: bool,
    ) -> None:
        count = len(arguments)
        if not all(-count <= at < count for at in positions):
            raise TypeError(f"argnums is {tuple(positions)}, for {count} positional arguments")
        positions = [at % count for at in positions]
        if len(set(positions)) < len(positions):
            raise ValueError(f"argnums {tuple(positions)} names an argument twice")
        self._leaves, self._tape = leaves, Tape(leaves.backend)
        chosen = tuple(arguments[at] for at in positions)
        given: list[Any] = []
        containers: list[Any] = []
        self._arguments = nesting.flatten(chosen, given, containers)
        self._inputs = [self._watched(x, any(x is y for y in chosen)) for x in given]
        self._are_numbers = list(map(is_scalar, given))
        shown = [old if new is None else new for old, new in zip(given, self._inputs, strict=True)]
        own = nesting.rebuild(self._arguments, iter(shown))
        assigned = nesting.Assignments(own)
        before = list(map(nesting.items_of, containers))
        by_position = dict(zip(positions, own, strict=True))
        replaced = [by_position.get(at, x) for at, x in enumerate(arguments)]
        pairs = [
            (old, new) for old, new in zip(given, self._inputs, strict=True) if new is not None
        ]
        try:
            tensors = [old for old, _ in pairs if isinstance(old, Tensor)]
            with Originals(tracing.active.get(), tensors) as watched:
                result = self._tape.run(lambda: fn(*replaced, **options))
            self._take_result(result, has_aux, {new._storage for _, new in pairs})

            # The function may have changed its copies of the tensors and of their containers.
            written = [(old, new) for old, new in pairs if new._storage.version]
            changes = NestChanges(containers, assigned, before, pairs)
            watched.check([*[old for old, _ in written], *changes.replaced])
            write_back(list(nesting.leaves((arguments, options))), written)
            changes.apply()
        finally:
            for old, new in pairs:
                rejoin(new, old)

    def _take_result(self, result: Any, has_aux: bool, storages: set[Any]) -> None:
        """Keep what the function returned. Parts on the arguments' `storages` become copies."""
        leaves = self._leaves
        for storage in storages:
            storage.refuse_other_writes()
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError(
                "with has_aux=True the function must give a pair: its value, and the rest"
            )
        self.aux: Any
        value, self.aux = (
            with_copies(x, lambda x: x._storage.root in storages)
            for x in (result if has_aux else (result, None))
        )
        outputs, self.structure = leaves_of(value)
        self.outputs = [leaves.tensor(x) if is_array(x) or is_scalar(x) else None for x in outputs]
        self._nodes = [x._node for x in self.outputs if x is not None]
        self._tape.follow(self._nodes)
        shown_outputs = [x if y is None else y for x, y in zip(outputs, self.outputs, strict=True)]
        self.value = nesting.rebuild(self.structure, iter(shown_outputs))

    def gradients(self, cotangents: Sequence[Tensor | None]) -> tuple[Any, ...]:
        """Compute a nest of gradients for each argument, from a cotangent for each output."""
        given = [g for g, y in zip(cotangents, self.outputs, strict=True) if y is not None]
        found = iter(pull_back(self._tape, self._nodes, given))
        gradients = [
            None if x is None else self._gradient(x, is_number, next(found))
            for x, is_number in zip(self._inputs, self._are_numbers, strict=True)
        ]
        return nesting.rebuild(self._arguments, iter(gradients))

    def tangents(self, tangents: tuple[Any, ...]) -> Any:
        """Push `tangents` forward. The pullback is linear, so its own pullback does that."""
        backend, second = self._leaves.backend, Tape(self._leaves.backend)
        given = _like(self._leaves, self._arguments, tangents, self._inputs, "tangent", "primal")
        seeds = [
            record(backend, second.watch(build.constant(0, y.dtype, y.shape)))
            if y.dtype in INEXACT
            else None
            for y in self._nodes
        ]
        gradients = second.run(pull_back, self._tape, self._nodes, seeds)
        directions = [t for t, x in zip(given, self._inputs, strict=True) if x is not None]
        pairs = [(g._node, t) for g, t in zip(gradients, directions, strict=True) if g is not None]
        second.follow([node for node, _ in pairs])
        found = iter(pull_back(second, [node for node, _ in pairs], [t for _, t in pairs]))
        results = [
            _as_result(next(found), y, y._node) if y is not None and y.dtype in INEXACT else None
            for y in self.outputs
        ]
        return nesting.rebuild(self.structure, iter(results))

    def _watched(self, value: Any, is_argument: bool) -> Tensor | None:
        """Make the stand-in for a leaf. Return None for a setting in a nest, such as a size."""
        is_setting = not is_array(value) and (not is_scalar(value) or isinstance(value, int))
        if is_setting and (value is None or not is_argument):
            return None
        x = self._leaves.tensor(value) if is_array(value) or is_scalar(value) else None
        if x is None:
            raise TypeError(
                f"an argument of type {type(value).__name__} has no gradient; keep its tensors in "
                "a dict, list, tuple or dataclass, or leave it out of argnums"
            )
        if x.dtype not in INEXACT:
            raise TypeError(
                f"only floats and complex numbers have gradients, not {x.dtype}; convert the "
                "argument, or leave it out of argnums"
            )
        return lend(x, self._tape.watch(x._node), value)

    def _gradient(self, x: Tensor, is_number: bool, g: Tensor | None) -> Tensor:
        """Give the cotangent `g` of the input `x` the class and dtype that the caller expects."""
        outputs = [y for y in self.outputs if y is not None]
        like = outputs[0] if is_number and outputs else x
        found = _as_result(g, x, *self._nodes)._as(type(like))
        if x._weak and not any(y.dtype in DOUBLES and not y._weak for y in outputs):
            return found.astype(COMPLEX64 if x.dtype.kind == "c" else FLOAT32)
        return found


def _as_result(g: Tensor | None, like: Tensor, *checked: Node) -> Tensor:
    """Wrap `g` in a new tensor of `like`'s class. For None, make zeros with the nodes' checks."""
    if g is not None:
        return like._new(g._node)._as_array(like)
    checks = {check for node in checked for check in node.checks}
    return like._new(with_checks(build.constant(0, like.dtype, like.shape), checks))._as_array(like)


def _like(
    leaves: Leaves, structure: Any, value: Any, models: Sequence[Tensor | None], name: str, of: str
) -> list[Tensor | None]:
    """Convert a nest of tangents or cotangents to tensors, and check them against `models`."""
    given = nesting.leaves_like(structure, value, f"the {name} is not nested as the {of} is")
    found: list[Tensor | None] = []
    for leaf, model in zip(given, models, strict=True):
        if model is None or leaf is None or model.dtype not in INEXACT:
            found.append(None)
            continue
        x = leaves.backend.asarray(leaf, None if is_array(leaf) else model.dtype)
        if x.shape != model.shape or (x.dtype.kind == "c" != model.dtype.kind):
            raise ValueError(
                f"a {name} is {x.dtype} {x.shape}, and its {of} is {model.dtype} {model.shape}"
            )
        found.append(x._as(Tensor))
    return found
