"""Estimates a result's size beforehand, for the functions whose result can outgrow their input.

Each estimate takes the arguments of NumPy's function, with NumPy's arrays. Work that grows faster
than its result counts too. A wrong estimate costs only time.
"""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np

from glbackend.core.layout import Shape

_PRODUCTS_AN_ELEMENT = 128  # multiply-adds that take about as long as one element of a ufunc


@lru_cache(maxsize=1024)
def broadcast_size(*shapes: Shape) -> int:
    """Count the elements that `shapes` broadcast to, or give 0 if they do not."""
    try:
        return prod(np.broadcast_shapes(*shapes))
    except ValueError:
        return 0


@lru_cache(maxsize=1024)
def product_size(left: Shape, right: Shape) -> int:
    """Estimate the work of a matrix product, in elements of a ufunc."""
    rows, columns = prod(left[-2:-1]), prod(right[-1:]) if len(right) > 1 else 1
    size = broadcast_size(left[:-2], right[:-2]) * rows * columns
    return size * max(1, prod(left[-1:]) // _PRODUCTS_AN_ELEMENT)


def picked_size(shape: Shape, key: Any) -> int:
    """Estimate how many elements a subscript with arrays selects."""
    items = [x for x in (key if type(key) is tuple else (key,)) if x is not None]
    picks, kept, sizes = [], 1, list(shape)
    for at, item in enumerate(items):
        if item is ...:
            count = max(len(sizes) - len(items[at + 1 :]), 0)
            kept, sizes = kept * prod(sizes[:count]), sizes[count:]
        elif type(item) is slice:
            kept *= len(range(*item.indices(sizes.pop(0)))) if sizes else 1
        else:
            index = np.asarray(item)
            is_mask = index.dtype.kind == "b"
            picks.append((index.size,) if is_mask else index.shape)
            del sizes[: index.ndim if is_mask else 1]
    return max(broadcast_size(*picks), *map(prod, picks), 0) * kept * prod(sizes)


def _size(a: Any) -> int:
    return a.size if type(a) is np.ndarray else 1 if type(a) in (int, float) else np.size(a)


def _count(shape: Any) -> int:
    return shape if type(shape) is int else prod(map(int, shape if _is_many(shape) else [shape]))


def _is_many(value: Any) -> bool:
    return type(value) in (tuple, list) or np.ndim(value) > 0


def _shaped(shape: Any, *rest: Any, **options: Any) -> int:
    return _count(shape)


def _like(a: Any, *rest: Any, shape: Any = None, **options: Any) -> int:
    return _count(shape) if shape is not None else _count(rest[-1]) if len(rest) > 3 else 0


def _square(n: Any, m: Any = None, *rest: Any, **options: Any) -> int:
    return max(int(n), int(m or options.get("M") or options.get("m") or 0)) ** 2


def _arange(*ends: Any, step: Any = 1, dtype: Any = None) -> float:
    start, stop = ends[:2] if len(ends) > 1 else (0, ends[0])
    return (float(stop) - float(start)) / float(ends[2] if len(ends) > 2 else step)


def _spaced(start: Any, stop: Any, num: Any = 50, *rest: Any, **options: Any) -> int:
    return _size(start) * _size(stop) * int(num)


def outer_size(*arrays: Any, **options: Any) -> int:
    """Count the combinations of one element from each array."""
    return prod(map(_size, arrays))


def _product(a: Any, b: Any, *rest: Any, **options: Any) -> int:
    return product_size(np.shape(a), np.shape(b))


def _contracted(a: Any, b: Any, *rest: Any, **options: Any) -> int:
    left, right = np.shape(a), np.shape(b)
    if len(right) <= 2 and len(left) <= 2:
        return product_size(left, right) if right else 0
    return prod(left) * prod(right) // max(prod(left[-1:]), 1) ** 2


def _einsum(subscripts: Any, *operands: Any, **options: Any) -> int:
    inputs = subscripts.replace(" ", "").partition("->")[0]
    if "." in inputs:
        return outer_size(*operands)
    lengths = dict(zip(inputs.replace(",", ""), sum(map(np.shape, operands), ()), strict=True))
    return prod(lengths.values())  # NumPy's loop visits them all


def _pad(array: Any, pad_width: Any, *rest: Any, **options: Any) -> int:
    widest = pad_width if type(pad_width) is int else int(np.max(pad_width))
    return prod([size + 2 * widest for size in np.shape(array)])


def _repeat(a: Any, repeats: Any, axis: Any = None) -> int:
    return _size(a) * (repeats if type(repeats) is int else int(np.max(repeats)))


def _take(a: Any, indices: Any, axis: Any = None, *rest: Any, **options: Any) -> int:
    return _size(indices) * (1 if axis is None else _size(a) // np.shape(a)[axis])


def _covariance(m: Any, y: Any = None, rowvar: Any = True, *rest: Any, **options: Any) -> int:
    return (np.shape(m)[0 if rowvar else 1] if np.ndim(m) > 1 else 1) ** 2


def _histogram(a: Any, bins: Any = 10, *rest: Any, **options: Any) -> float:
    return np.inf if type(bins) is str else _size(bins) if _is_many(bins) else int(bins)


def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> int:
    return max(int(np.maximum.reduce(x)), int(minlength))


def _transform(a: Any, n: Any = None, *rest: Any, s: Any = None, **options: Any) -> int:
    wanted = s if n is None else n
    return 0 if wanted is None else _count(wanted) * _size(a) // np.shape(a)[-1]


def _full_factors(a: Any, *rest: Any, **options: Any) -> int:
    is_reduced = options.get("full_matrices", rest[0] if rest else True) in (False, "reduced")
    return 0 if is_reduced else max(np.shape(a)[-2:]) ** 2


def _quantiles(a: Any, q: Any, *rest: Any, **options: Any) -> float:
    values = np.asarray(a)
    if (
        values.dtype.kind == "i"
        and int(values.max()) - int(values.min()) >> 8 * values.itemsize - 1
    ):
        return np.inf  # NumPy's differences would wrap, and ours do not
    return _size(q)


# By the functions' names: mypy takes over a minute to join the overloads of tuples of functions.
_ESTIMATES: dict[str, Callable[..., float]] = {
    "zeros ones empty full indices fft.fftfreq fft.rfftfreq": _shaped,
    "bartlett blackman hamming hanning diag_indices": _shaped,
    "zeros_like ones_like empty_like full_like": _like,
    "eye tri": _square,
    "identity": lambda n, *rest, **options: int(n) ** 2,
    "tril_indices triu_indices": lambda n, k=0, m=None: _square(n, m),
    "arange": _arange,
    "linspace logspace geomspace": _spaced,
    "outer linalg.outer kron meshgrid": outer_size,
    "matmul linalg.matmul": _product,
    "dot": _contracted,
    "inner": lambda a, b: _contracted(a, np.transpose(b)),
    "tensordot linalg.tensordot": lambda a, b, axes=2: outer_size(a, b),
    "linalg.multi_dot": lambda arrays: max([max(np.shape(x)) for x in arrays]) ** 2,
    "einsum": _einsum,
    "convolve correlate": lambda a, v, mode=0: _size(a) * _size(v) // _PRODUCTS_AN_ELEMENT,
    "diag": lambda v, k=0: (_size(v) + abs(k)) ** 2 if np.ndim(v) == 1 else 0,
    "diagflat": lambda v, k=0: (_size(v) + abs(k)) ** 2,
    "tril triu": lambda m, k=0: _size(m) ** 2 if np.ndim(m) == 1 else 0,
    "vander": lambda x, N=None, increasing=0: _size(x) * int(N or _size(x)),
    "pad": _pad,
    "repeat": _repeat,
    "tile": lambda A, reps: _size(A) * _count(reps),
    "resize": lambda a, new_shape: _count(new_shape),
    "take": _take,
    "cov corrcoef": _covariance,
    "histogram histogram_bin_edges": _histogram,
    "histogram2d": lambda x, y, bins=10, *rest, **options: int(np.max(bins)) ** 2,
    "histogramdd": lambda sample, bins=10, **options: int(bins) ** np.shape(sample)[1],
    "bincount": _bincount,
    "quantile percentile nanquantile nanpercentile": _quantiles,
    "polyder": lambda p, m=1: int(m) ** 3,  # NumPy recurses for each
    "polyint": lambda p, m=1, k=None: int(m) ** 3,
    "unpackbits": lambda a, axis=None, count=None, bitorder=0: _size(a) * max(count or 8, 8),
    "linalg.svd": _full_factors,
    "linalg.qr": lambda a, mode="reduced": _full_factors(a, mode),
    "fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft": _transform,
    "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn": _transform,
}
RESULT_SIZES = {
    attrgetter(name)(np): size for names, size in _ESTIMATES.items() for name in names.split()
}
