"""NumPy's own answers inside a jitted function, as steps that each replay runs again."""

import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from glbackend.array import nesting
from glbackend.array.base import ArrayStandIn
from glbackend.array.host_calls import on_host
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Array, DType, as_dtype
from glbackend.core.layout import Shape
from glbackend.graph import tracing
from glbackend.graph.scalars import TracedScalar
from glbackend.numpy._calls import Fallback, leaves, split

# One traced call cannot show what other values would do, so these are known by name.
_WRITE_TO_FIRST = {
    *("at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask", "setitem"),
    *("fill", "partition", "sort"),  # as methods
}
_SHAPE_VARIES = {
    *("argwhere", "bincount", "compress", "extract", "flatnonzero", "nonzero", "roots"),
    *("intersect1d", "setdiff1d", "setxor1d", "trim_zeros", "union1d", "unique"),
    *("unique_all", "unique_counts", "unique_inverse", "unique_values"),
}
_COPIES_AS_FUNCTIONS = (np.partition, np.sort)


class TracedArray(ArrayStandIn, NDArrayOperatorsMixin):
    """An array or scalar that NumPy returned. It keeps NumPy's rules until it meets a tensor."""

    tensor: Tensor

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def ndim(self) -> int:
        return self.tensor.ndim

    @property
    def size(self) -> int:
        return self.tensor.size

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, Tensor) for x in leaves([inputs, options.get("out")])):
            return NotImplemented
        if self.is_scalar and options.get("out", (None,))[0] is self:  # `+=` makes a new scalar
            del options["out"]
        return traced_call(None, getattr(ufunc, method), inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
    ) -> Any:
        if any(issubclass(kind, Tensor) for kind in types):
            return NotImplemented
        if function in (np.shape, np.ndim, np.size):
            return function(np.broadcast_to(0, self.shape), *arguments[1:], **options)
        return traced_call(None, function, arguments, options)

    def __getattr__(self, name: str) -> Any:
        member = None if name.startswith("_") else getattr(np.ndarray, name, None)
        if member is None:
            raise AttributeError(f"a NumPy array has no attribute {name!r}")
        if not callable(member):
            return traced_call(None, operator.attrgetter(name), (self,), {})

        def method(array: Any, *arguments: Any, **options: Any) -> Any:
            return getattr(array, name)(*arguments, **options)

        method.__name__ = name
        return lambda *arguments, **options: traced_call(None, method, (self, *arguments), options)

    def __getitem__(self, key: Any) -> Any:
        return traced_call(None, operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        traced_call(None, operator.setitem, (self, key, value), {})

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<traced NumPy array of {self.dtype}, shape {self.shape}>"

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise tracing.refusal(tracing.NEEDS_VALUE)

    __array__ = __bool__ = __float__ = __int__ = __complex__ = __index__ = _refuse


def is_traced(values: Sequence[Any]) -> bool:
    """Whether a call with these arguments has to be a step of a jitted function."""
    if tracing.active.get() is None or tracing.is_portable():
        return False
    return any(
        isinstance(x, TracedArray | TracedScalar) or (isinstance(x, Tensor) and x._node.origin)
        for x in leaves(values)
    )


def traced_call(
    fallback: Fallback | None,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    """What NumPy's `function` returns, with stand-ins for its arrays. It may be a `fallback`."""
    call, operands = split(function, arguments, options, Tensor | TracedArray | TracedScalar)
    name = getattr(function, "__name__", "an attribute")
    tensors, as_given = _as_tensors(operands)
    writes_first = name in _WRITE_TO_FIRST and function not in _COPIES_AS_FUNCTIONS
    targets = [x for x in leaves([*arguments[:writes_first], options.get("out")]) if x is not None]
    if not all(isinstance(target, Tensor | TracedArray) for target in targets):
        raise ValueError(f"{name} cannot write to a NumPy array in a jitted function; use a tensor")
    written = [at for at, x in enumerate(operands) if any(x is target for target in targets)]
    traced: list[tuple[Any, list[Any], list[Any]]] = []  # what the traced call gave, and from what

    def run(*originals: Array) -> tuple[Any, ...]:
        arrays = [x.copy() if at in written else x for at, x in enumerate(originals)]
        results: list[Any] = []
        given = [restore(array) for restore, array in zip(as_given, arrays, strict=True)]
        structure = nesting.flatten(call(given), results)
        results = [] if structure is None and results[0] is None else results
        if not all(isinstance(result, np.ndarray | np.generic) for result in results):
            raise tracing.refusal(f"{name} gives a Python value, but {tracing.NEEDS_VALUE}")
        if is_tracing:
            traced.append((structure, results, arrays))
        return (*(arrays[at] for at in written), *results)

    is_tracing = True
    varies = name in _SHAPE_VARIES or (function is np.where and len(arguments) == 1)
    if fallback is not None:
        fallback.report(tensors[0].device)
    label = name if fallback is None else fallback.name
    values = on_host(label, run, *tensors, shape_varies=varies, is_fallback=False)
    is_tracing = False
    structure, results, arrays = traced.pop()
    for at, value in zip(written, values, strict=False):
        if not tensors[at]._writable:
            raise ValueError(
                f"in a jitted function, {name} cannot write to a view or to an array that has "
                "views; write to a copy"
            )
        tensors[at][...] = value
    returned = [
        _stand_in(result, value, list(zip(operands, arrays, strict=True)), written)
        for result, value in zip(results, values[len(written) :], strict=True)
    ]
    return nesting.rebuild(structure, iter(returned or [None]))


def _as_tensors(operands: list[Any]) -> tuple[list[Tensor], list[Callable[[Array], Any]]]:
    """A tensor for each operand, and how to make what NumPy is given from that tensor's array."""
    held = [x.tensor if isinstance(x, TracedArray) else x for x in operands]
    backend = next(x.device for x in held if isinstance(x, Tensor))
    tensors: list[Tensor] = []
    as_given: list[Callable[[Array], Any]] = []
    for operand, tensor in zip(operands, held, strict=True):
        if isinstance(operand, TracedScalar):
            example = operand.example
            tensors.append(backend.asarray(operand, as_dtype(np.asarray(example).dtype)))
            as_given.append(_scalar if isinstance(example, np.generic) else _number)
        else:
            tensors.append(tensor)
            is_scalar = isinstance(operand, TracedArray) and operand.is_scalar
            as_given.append(_scalar if is_scalar else np.asarray)
    return tensors, as_given


def _number(array: Array) -> Any:
    return array.item()


def _scalar(array: Array) -> Any:
    return array[()]


def _stand_in(
    result: Any, value: Tensor, given: list[tuple[Any, Array]], written: list[int]
) -> Any:
    for at, (operand, array) in enumerate(given):
        if result is array and at in written:
            return operand
        if isinstance(result, np.ndarray) and np.may_share_memory(result, array):
            # The step gives a copy, so a write to either would not reach the other.
            value._writable = False
            if isinstance(operand, TracedArray):
                operand.tensor._writable = False
    return TracedArray(value, isinstance(result, np.generic))
