"""Joins, splits and repeats arrays."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from glbackend.api import manipulation
from glbackend.array import order
from glbackend.array.tensor import Tensor
from glbackend.core.dtypes import Rules
from glbackend.core.layout import ShapeLike, as_axis, as_int, as_shape
from glbackend.numpy._arguments import ArrayLike, DTypeLike, as_array, as_arrays, under
from glbackend.numpy._functions import implements, implements_by_rules
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._rules import common_dtype, leave_to_numpy, numpy_dtype
from glbackend.numpy._shapes import with_rank
from glbackend.numpy._writes import deliver

_Arrays: TypeAlias = Sequence[ArrayLike] | Tensor


def _parts(
    rules: Rules, arrays: _Arrays, dtype: DTypeLike = None, casting: Any = "same_kind"
) -> list[Tensor]:
    """Convert the arrays to join, and cast them to `dtype` or to their common one."""
    if rules.narrows and dtype is None and casting == "same_kind":
        return as_arrays(arrays, rules)
    if not (parts := as_arrays(arrays)):
        return parts
    wanted = common_dtype(*parts) if dtype is None else numpy_dtype(dtype)
    return [x.astype(wanted, casting=casting, copy=False) for x in parts]


def _joined(parts: list[Tensor], axis: int | None = 0) -> Tensor:
    """Join arrays in their own memory order, which the result then has too."""
    joined = manipulation.concat(parts, axis=axis)  # which checks them
    if axis is None or parts[0]._rules.narrows:
        return joined
    along = as_axis(axis, joined.ndim)
    if (axes := order.of_joined(parts, joined.shape)) is None:
        return joined
    stored = manipulation.concat([order.as_stored(x, axes) for x in parts], axis=axes.index(along))
    return order.turned_back(stored, axes)


@implements_by_rules(np.concatenate)
def concatenate(
    rules: Rules,
    arrays: _Arrays,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike = None,
    casting: Any = "same_kind",
) -> Tensor:
    """Join `arrays` along `axis`. With None they are flattened first."""
    leave_to_numpy(out=out is not None and dtype is not None)  # which refuses both together
    return deliver(_joined(_parts(rules, arrays, dtype, casting), axis=axis), out)


concat = concatenate


@implements_by_rules(np.stack)
def stack(
    rules: Rules,
    arrays: _Arrays,
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike = None,
    casting: Any = "same_kind",
) -> Tensor:
    """Join arrays of one shape along a new `axis`."""
    leave_to_numpy(out=out is not None and dtype is not None)
    parts = _parts(rules, arrays, dtype, casting)
    if len({x.shape for x in parts}) == 1 and any(map(order.order_of, parts)):
        return deliver(
            _joined([manipulation.expand_dims(x, axis)._as(type(x)) for x in parts], axis), out
        )
    return deliver(manipulation.stack(parts, axis=axis), out)


@implements_by_rules(np.vstack)
def vstack(
    rules: Rules, tup: _Arrays, *, dtype: DTypeLike = None, casting: Any = "same_kind"
) -> Tensor:
    """Stack the arrays one below the other."""
    return _joined([with_rank(2, x) for x in _parts(rules, tup, dtype, casting)])


row_stack = vstack


@implements_by_rules(np.hstack)
def hstack(
    rules: Rules, tup: _Arrays, *, dtype: DTypeLike = None, casting: Any = "same_kind"
) -> Tensor:
    """Stack the arrays side by side."""
    parts = [with_rank(1, x) for x in _parts(rules, tup, dtype, casting)]
    return _joined(parts, axis=0 if parts and parts[0].ndim == 1 else 1)


@implements_by_rules(np.dstack)
def dstack(rules: Rules, tup: _Arrays) -> Tensor:
    """Stack the arrays along the third axis."""
    return _joined([with_rank(3, x) for x in _parts(rules, tup)], axis=2)


@implements_by_rules(np.column_stack)
def column_stack(rules: Rules, tup: _Arrays) -> Tensor:
    """Stack the arrays side by side, with each vector as a column."""
    columns = [x if x.ndim > 1 else x.reshape(x.size, 1) for x in _parts(rules, tup)]
    return _joined(columns, axis=1)


@implements(np.block)
def block(arrays: Any) -> Tensor:
    """Assemble an array from nested lists of blocks. The innermost join along the last axis."""
    depth, rank = _block_extent(arrays)
    return _joined_blocks(arrays, depth, max(depth, rank)).copy("K")


def _block_extent(blocks: Any) -> tuple[int, int]:
    """Find how deep the lists are nested, and the most axes that any block has."""
    if isinstance(blocks, tuple):
        raise TypeError("blocks are arranged in lists, not in tuples")
    if not isinstance(blocks, list):
        return 0, np.ndim(blocks)
    extents = [_block_extent(item) for item in blocks]
    if len({depth for depth, _ in extents}) != 1:
        raise ValueError("the lists of blocks must all be nested alike, and none may be empty")
    return extents[0][0] + 1, max(rank for _, rank in extents)


def _joined_blocks(blocks: Any, depth: int, rank: int) -> ndarray:
    if depth:
        return concatenate([_joined_blocks(item, depth - 1, rank) for item in blocks], -depth)
    x = as_array(blocks)
    return x.reshape((1,) * (rank - x.ndim) + x.shape)


@implements_by_rules(np.append)
def append(rules: Rules, arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Tensor:
    """Add `values` to the end of `arr` along `axis`. By default both are flattened first."""
    return _joined(_parts(rules, [arr, values]), axis=axis)


@implements(np.unstack)
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Split the array into views of its slices along `axis`."""
    return manipulation.unstack(as_array(x), axis=axis)


@implements(np.array_split)
def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Split into views, at the given indices or into that many parts of nearly equal size."""
    leave_to_numpy(array=isinstance(ary, np.ndarray) and isinstance(indices_or_sections, Tensor))
    x = as_array(ary)
    along = as_axis(axis, x.ndim)
    if np.ndim(indices_or_sections):
        bounds = [0, *np.asarray(indices_or_sections).tolist(), None]
    else:
        count = int(indices_or_sections)
        if count < 1:
            raise ValueError(f"cannot split into {count} parts")
        size, longer = divmod(x.shape[along], count)
        bounds = [0, *accumulate([size + 1] * longer + [size] * (count - longer))]
    return [x[(slice(None),) * along + (slice(*ends),)] for ends in pairwise(bounds)]


@implements(np.split)
def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Split into views, at the given indices or into that many equal parts."""
    parts: list[Tensor] = [*array_split(ary, indices_or_sections, axis)]
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"{np.shape(ary)[axis]} slices do not split into {len(parts)} equal parts")
    return parts


@implements(np.hsplit)
def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[ndarray]:
    """Split into views of groups of columns."""
    x = as_array(ary)
    return split(x, indices_or_sections, int(x.ndim > 1))


@implements(np.vsplit)
def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[ndarray]:
    """Split into views of groups of rows."""
    x = as_array(ary)
    if x.ndim < 2:
        raise ValueError(f"vsplit needs at least two axes, not the shape {x.shape}")
    return split(x, indices_or_sections, 0)


@implements(np.dsplit)
def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[ndarray]:
    """Split into views along the third axis."""
    return split(ary, indices_or_sections, 2)


@implements_by_rules(np.repeat)
def repeat(rules: Rules, a: ArrayLike, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or by default each element, `repeats` times."""
    return manipulation.repeat(under(rules, a), repeats, axis=axis)


@implements(np.tile)
def tile(A: ArrayLike, reps: ShapeLike) -> Tensor:
    """Repeat the whole array `reps` times along its last axes."""
    return manipulation.tile(as_array(A), reps)


@implements(np.roll)
def roll(a: ArrayLike, shift: ShapeLike, axis: ShapeLike | None = None) -> Tensor:
    """Shift the elements along each `axis`, or in flat order, and wrap round at the ends."""
    return manipulation.roll(as_array(a), shift, axis=axis)


@implements(np.resize)
def resize(a: ArrayLike, new_shape: ShapeLike) -> Tensor:
    """Make an array of `new_shape` from the elements, repeated or cut short to fill it."""
    x, result = as_array(a), as_shape(new_shape)
    if not x.size:
        return ndarray(result, x.dtype)
    count = as_int(np.prod(result, dtype=int))
    return tile(x.reshape(-1), -(-count // x.size))[:count].reshape(result).copy()
