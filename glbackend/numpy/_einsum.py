"""Einstein summation, as a chain of matrix products."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from glbackend.array.order import (
    Order,
    arranged,
    column_major,
    is_contiguous,
    iterated,
    letter_of,
    normal,
)
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import FLOAT16, FLOAT32, DType
from glbackend.core.layout import Layout, Shape, as_int
from glbackend.numpy._arguments import DTypeLike, as_array
from glbackend.numpy._functions import implements
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._products import matmul
from glbackend.numpy._results import as_scalar
from glbackend.numpy._rules import common_dtype, leave_to_numpy, numpy_dtype
from glbackend.numpy._writes import deliver

_LETTERS = ascii_uppercase + ascii_lowercase  # in the order of NumPy's numbers for them
_ELLIPSIS = 0x100  # the first of the characters that stand for the axes of "..."
_FEW = 4  # operands, for which every order is tried
_ANY_SIZE = 2**62  # NumPy's limit on a partial result would keep some products from being pairs


class _Term(NamedTuple):
    array: ndarray
    labels: str  # one for each axis


@implements(np.einsum)
def einsum(*operands: Any, out: Any = None, optimize: Any = False, **kwargs: Any) -> Tensor:
    """Sum the products that the subscripts describe.

    Operands are always multiplied in pairs, in a cheap order unless `optimize` gives a path.
    """
    subscripts, given = _subscripts_and_operands(operands)
    arrays = [as_array(x) for x in given]
    shapes = tuple(x.shape for x in arrays)
    inputs, output = _labels(subscripts, shapes)
    dtype = _result_dtype(arrays, out, **kwargs)
    terms = [_diagonal(x, labels) for x, labels in zip(arrays, inputs, strict=True)]
    if len(terms) == 1 and len(terms[0].labels) == len(output) and arrays[0].dtype == dtype:
        view = _arranged(terms[0], output)
        return deliver(view if output else as_scalar(view), out)
    sizes = _sizes(terms)
    order = _result_order(terms, output, sizes, letter_of(kwargs.get("order"), "K"))
    working = FLOAT32 if dtype == FLOAT16 else dtype
    terms = [
        _unbroadcast(as_array(as_array(x, dtype), working), labels, sizes) for x, labels in terms
    ]
    for step in _steps(subscripts, shapes, optimize):
        chosen = [terms[at] for at in step]
        terms = [term for at, term in enumerate(terms) if at not in step]
        while len(chosen) > 1:
            needed = output + "".join(term.labels for term in (*terms, *chosen[2:]))
            chosen[:2] = [_product(chosen[0], chosen[1], needed)]
        terms += chosen
    if len(terms) != 1:
        raise ValueError(f"the path {optimize} leaves {len(terms)} operands")
    result = _arranged(_summed(terms[0], output), output)
    return deliver(arranged(as_scalar(as_array(result, dtype)), order), out)


@implements(np.einsum_path)
def einsum_path(*operands: Any, optimize: Any = "greedy", einsum_call: bool = False) -> Any:
    """Find NumPy's order of contraction for `einsum`, and describe it. It reads only shapes."""
    subscripts, given = _subscripts_and_operands(operands)
    leave_to_numpy(einsum_call=einsum_call)
    return np.einsum_path(subscripts, *_blanks(map(np.shape, given)), optimize=optimize)


def _blanks(shapes: Any) -> list[Any]:
    """Make arrays that have these shapes and take no memory."""
    return [np.broadcast_to(0, shape) for shape in shapes]


def _subscripts_and_operands(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Parse either form of the call: a string first, or a list of numbers after each operand."""
    if len(arguments) < 2:
        raise ValueError("einsum needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]
    end = len(arguments) // 2 * 2
    inputs = ",".join(map(_spelled, arguments[1:end:2]))
    return "->".join([inputs, *map(_spelled, arguments[end:])]), arguments[:end:2]


def _spelled(numbers: Sequence[Any]) -> str:
    if any(x is not Ellipsis and not 0 <= as_int(x) < len(_LETTERS) for x in numbers):
        raise ValueError(f"einsum's subscripts are from 0 to {len(_LETTERS) - 1}, not {numbers}")
    return "".join("..." if x is Ellipsis else _LETTERS[x] for x in numbers)


@lru_cache(maxsize=256)
def _labels(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[list[str], str]:
    """Name each axis of each operand, and of the result, with one character."""
    left, arrow, right = subscripts.partition("->")
    parts = left.split(",")
    if len(parts) != len(shapes):
        raise ValueError(f"{subscripts!r} has {len(parts)} operand(s), but {len(shapes)} are given")
    if any(set(part.replace("...", "", 1)) - set(_LETTERS) for part in (*parts, right)):
        raise ValueError(f"subscripts are letters and one '...' an operand, not {subscripts!r}")
    unnamed = [len(x) - len(part.replace("...", "")) for part, x in zip(parts, shapes, strict=True)]
    for part, shape, count in zip(parts, shapes, unnamed, strict=True):
        if count < 0 or (count and "..." not in part):
            raise ValueError(f"the subscripts {part!r} do not fit the shape {shape}")
    dots = "".join(chr(_ELLIPSIS + at) for at in range(max(unnamed)))
    inputs = [x.replace("...", dots[len(dots) - n :]) for x, n in zip(parts, unnamed, strict=True)]
    if not arrow:
        return inputs, dots + "".join(x for x in _LETTERS if left.count(x) == 1)
    output = right.replace("...", dots)
    if dots and "..." not in right:
        raise ValueError(f"the result of {subscripts!r} needs '...' for the axes that have no name")
    if len(set(output)) < len(output) or set(output) - set("".join(inputs)):
        raise ValueError(
            f"each subscript after -> in {subscripts!r} must be an operand's, and distinct"
        )
    return inputs, output


def _result_dtype(
    arrays: list[ndarray],
    out: Any,
    dtype: DTypeLike = None,
    order: Any = "K",
    casting: Any = "safe",
) -> DType:
    letter_of(order, "K")
    meeting = [*arrays, *([] if out is None else [out.dtype])]
    wanted = common_dtype(*meeting) if dtype is None else numpy_dtype(dtype)
    for x in arrays:
        if not np.can_cast(x.dtype, wanted, casting):
            raise TypeError(f"einsum cannot cast {x.dtype} to {wanted} by rule {casting!r}")
    return wanted


def _diagonal(x: ndarray, labels: str) -> _Term:
    """View the diagonal of the axes that share a label, so that each label has one axis."""
    sizes: dict[str, int] = {}
    strides = dict.fromkeys(labels, 0)
    for label, (size, stride) in zip(labels, x._strided.axes(), strict=True):
        if sizes.setdefault(label, size) != size:
            raise ValueError(f"the axes {label!r} of the shape {x.shape} differ in size")
        strides[label] += stride
    layout = Layout(tuple(sizes.values()), tuple(strides.values()), x._strided.offset)
    return _Term(x._view(layout), "".join(sizes))


def _sizes(terms: list[_Term]) -> dict[str, int]:
    """Find the size of each label's axes, some of which may be broadcast from 1."""
    sizes: dict[str, int] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.shape, strict=True):
            known = sizes.get(label, 1)
            if size != known and 1 not in (size, known):
                name = repr(label) if label in _LETTERS else "of '...'"
                raise ValueError(f"einsum: the axes {name} have the sizes {known} and {size}")
            sizes[label] = known if size == 1 else size
    return sizes


def _result_order(terms: list[_Term], output: str, sizes: dict[str, int], letter: str) -> Order:
    """Find the order that NumPy's loop over all the labels gives the result."""
    shape = tuple(sizes[label] for label in output)
    if letter != "K":
        is_reversed = letter == "F" or (letter == "A" and all(is_contiguous(x.T) for x, _ in terms))
        return column_major(shape) if is_reversed else None
    labels = [*output, *sorted(sizes.keys() - set(output))]
    own = [dict(zip(names, x._strided.axes(), strict=True)) for x, names in terms]
    steps = [tuple(zip(*[axes.get(x, (1, 0)) for x in labels], strict=True)) for axes in own]
    found = iterated(*steps) if len(shape) > 1 else None
    return found and normal(shape, [axis for axis in found if axis < len(shape)])


def _unbroadcast(x: ndarray, labels: str, sizes: dict[str, int]) -> _Term:
    """Drop the axes along which a term is broadcast."""
    kept = [label for label, size in zip(labels, x.shape, strict=True) if size == sizes[label]]
    return _Term(x.reshape([sizes[label] for label in kept]), "".join(kept))


def _steps(subscripts: str, shapes: tuple[Shape, ...], optimize: Any) -> Sequence[Sequence[int]]:
    """Choose which terms to multiply in each step. Their product goes to the end of the list."""
    if isinstance(optimize, list | tuple) and optimize and optimize[0] == "einsum_path":
        return optimize[1:]
    method, limit = optimize if isinstance(optimize, list | tuple) else (optimize, _ANY_SIZE)
    if method not in (None, False, True, "greedy", "optimal"):
        raise ValueError(f'optimize is a bool, "greedy", "optimal" or a path, not {optimize!r}')
    if len(shapes) <= 2:
        return [range(len(shapes))]
    is_exhaustive = method == "optimal" or len(shapes) <= _FEW
    return _cheap_steps(subscripts, shapes, "optimal" if is_exhaustive else "greedy", limit)


@lru_cache(maxsize=256)
def _cheap_steps(subscripts: str, shapes: tuple[Shape, ...], method: str, limit: int) -> Any:
    return np.einsum_path(subscripts, *_blanks(shapes), optimize=(method, limit))[0][1:]


def _summed(term: _Term, needed: str) -> _Term:
    """Sum a term along the axes whose labels are not `needed`."""
    x, labels = term
    axes = tuple(at for at, label in enumerate(labels) if label not in needed)
    return _Term(x.sum(axes, x.dtype), _among(labels, needed)) if axes else term


def _among(labels: str, others: str) -> str:
    return "".join(label for label in labels if label in others)


def _arranged(term: _Term, *groups: str) -> ndarray:
    """Transpose a term so that its axes are in the order of `groups`."""
    return term.array.transpose([term.labels.index(label) for label in "".join(groups)])


def _product(first: _Term, second: _Term, needed: str) -> _Term:
    """Multiply two terms, and sum along the axes whose labels are not `needed`."""
    first, second = _summed(first, needed + second.labels), _summed(second, needed + first.labels)
    shared = _among(first.labels, second.labels)
    batch = _among(shared, needed)
    inner = "".join(label for label in shared if label not in batch)
    rows, columns = ("".join(x for x in term.labels if x not in shared) for term in (first, second))
    left, right = _arranged(first, batch, rows, inner), _arranged(second, batch, inner, columns)
    sizes = dict(
        zip(first.labels + second.labels, first.array.shape + second.array.shape, strict=True)
    )
    batches, heights, depths, widths = (
        [sizes[x] for x in group] for group in (batch, rows, inner, columns)
    )
    if inner:
        left = left.reshape(*batches, prod(heights), prod(depths))
        result = matmul(left, right.reshape(*batches, prod(depths), prod(widths)))
    else:
        left = left.reshape([*batches, *heights, *[1] * len(widths)])
        result = left * right.reshape([*batches, *[1] * len(heights), *widths])
    return _Term(result.reshape([*batches, *heights, *widths]), batch + rows + columns)
