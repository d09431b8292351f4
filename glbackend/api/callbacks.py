"""`pure_callback`, which runs NumPy code in the middle of tensor work."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from glbackend.array import nesting
from glbackend.array.arguments import backend_of
from glbackend.array.host_calls import host_nodes
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import UINT8, Array, as_dtype
from glbackend.core.errors import FallbackError
from glbackend.core.layout import as_shape
from glbackend.graph import tracing
from glbackend.graph.nodes import Constant
from glbackend.kernels.host import Host
from glbackend.kernels.kernel import ArraySpec
from glbackend.tracer.callbacks import Callback


def pure_callback(fn: Callable[..., Any], like: Any, /, *arguments: Any) -> Any:
    """Call a NumPy function on tensors, also inside `jit`, and return its results as tensors.

    In a jitted function, `fn` runs at each call in which its result is used.

    Args:
        fn: the function. It gets a read-only NumPy array in place of each tensor.
        like: anything with the result's `shape` and `dtype`, such as a tensor. For several
            results, a tuple, list or dict of those, nested as the results are.
        arguments: the arguments of `fn`, which may be nested.

    Raises:
        TypeError: `fn` is not callable, or `like` has no shape and dtype.
        ValueError: what `fn` returns does not match `like`.
        FallbackError: the call is being exported to the web, where there is no NumPy.
    """
    if not callable(fn):
        raise TypeError(f"pure_callback takes a function, not {type(fn).__name__}")
    if tracing.is_portable():
        raise FallbackError("cannot export pure_callback, which needs NumPy: it has no shader")
    likes: list[Any] = []
    wanted = nesting.flatten(like, likes)
    specs = tuple(map(_spec, likes))
    leaves: list[Any] = []
    structure = nesting.flatten(arguments, leaves)
    tensors = [x for x in leaves if isinstance(x, Tensor)]
    beside = tensors or [x for x in likes if isinstance(x, Tensor)]
    backend, kind = backend_of(beside), type(beside[0]) if beside else Tensor
    places = [at for at, x in enumerate(leaves) if isinstance(x, Tensor)]
    others = [None if isinstance(x, Tensor) else x for x in leaves]
    trace, nodes = tracing.recording(), [x._node for x in tensors]
    if trace is not None:
        others = [x.copy() if isinstance(x, np.ndarray) else x for x in others]
    callback = Callback((fn, others), partial(_call, structure, places, wanted, specs))
    if trace is None:
        arrays = [x.view() for x in backend._engine.host_arrays(nodes)]
        for array in arrays:
            array.flags.writeable = False
        results = [backend._engine.store(x) for x in callback(*arrays)]
    else:
        # Add a dummy operand that varies, so that a replay cannot reuse the previous result.
        nodes.append(
            trace.variable(trace.formulas.add_literal(0), UINT8, np.uint8)
            if trace.is_replayed
            else Constant(np.uint8(0))
        )
        results = host_nodes(Host("pure_callback", callback, (), specs), nodes) if specs else []
    made = [
        record(backend, node, isinstance(x, Tensor) and x._weak)._as(kind)._as_array(x)
        for node, x in zip(results, likes, strict=True)
    ]
    return nesting.rebuild(wanted, iter(made))


def _spec(like: Any) -> ArraySpec:
    if not (hasattr(like, "shape") and hasattr(like, "dtype")):
        raise TypeError(
            f"like must have a shape and a dtype, as a tensor does, and a {type(like).__name__} "
            "has not"
        )
    return ArraySpec(as_shape(like.shape), as_dtype(like.dtype))


def _call(
    structure: Hashable,
    places: list[int],
    wanted: Any,
    specs: tuple[ArraySpec, ...],
    given: tuple[Callable[..., Any], list[Any]],
    *arrays: Array,
) -> tuple[Array, ...]:
    """Call the user's function, and check its results against `like`."""
    function, leaves = given[0], list(given[1])
    for at, array in zip(places, arrays, strict=False):
        leaves[at] = array
    result = tracing.untraced(function, *nesting.rebuild(structure, iter(leaves)))
    mismatch = "the callback's results are not nested as those of like are"
    results = list(map(np.asarray, nesting.leaves_like(wanted, result, mismatch)))
    for array, (shape, dtype) in zip(results, specs, strict=True):
        is_alike = array.dtype == dtype or (array.dtype.kind in "biuf" and dtype.kind in "fc")
        is_alike |= array.dtype.kind == dtype.kind == "c"
        if array.dtype.kind in "biu" and dtype.kind in "iu":
            is_alike = np.array_equal(array.astype(dtype), array)
        if array.shape != shape or not is_alike:
            raise ValueError(
                f"the callback gave {array.dtype} {array.shape}, where like has {dtype} {shape}"
            )
    # Copies, since the function may write to its own arrays later.
    return tuple(
        [np.array(x, spec.dtype, order="C") for x, spec in zip(results, specs, strict=True)]
    )
