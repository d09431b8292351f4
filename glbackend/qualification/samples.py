"""Inputs for any op: special values in every lane, edges, random bits and whole small dtypes."""

import itertools
from collections.abc import Iterator

import numpy as np

from glbackend.array.tensor import Backend
from glbackend.core.dtypes import COMPLEX64, DOUBLES, FLOAT32, Array, DType

_SPECIAL_FLOATS = [0.0, 1.0, 0.5, 1.5, 2.0, 2.5, 3.0, 0.1, 0.49999997, 100.0, np.inf, np.nan]
_EDGE_FLOATS = [6.0, 7.0, 20.0, 44.0, 88.5, 89.0, 104.0, 127.5, 255.5, 1e-15, 1e10, 1e30]
_EDGE_POWERS = [7, 8, 15, 16, 23, 24, 31, 32, 55, 63, 64]
_EDGE_DOUBLES = [27.0, 38.0, 709.5, 710.25, 745.0, 746.0, 1e-160, 1e-40, 1e300, 2.0**20, 2.0**52]
_SPECIAL_PARTS = [0.0, 1.0, 2.5, np.inf, np.nan]  # of complex numbers
_EDGE_PARTS = [0.5, 89.0, 710.0, 1e-15, 1e10]


def is_slow(backend: Backend) -> bool:
    """Tell whether the renderer interprets its shaders, and so should get small inputs."""
    return "softpipe" in (backend.renderer or "")


def special_values(dtype: DType, edges: bool = False) -> Array:
    """List the values that ops get wrong. `edges` adds more, too many to try in every pair."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        return _special_integers(dtype)
    info = np.finfo(dtype)
    if dtype.kind == "c":
        rare = [*_EDGE_PARTS, info.tiny / 3] * edges
        sizes = np.array([*_SPECIAL_PARTS, info.max, info.tiny, *rare], info.dtype)
        return np.stack(_crossed([np.concatenate([sizes, -sizes])] * 2), axis=1).view(dtype)[:, 0]
    sizes = np.array([*_SPECIAL_FLOATS, info.max, info.tiny, info.tiny / 256], dtype)
    if edges:
        with np.errstate(over="ignore"):
            near = np.array([1.0, *_EDGE_FLOATS, *(2.0**power for power in _EDGE_POWERS)], dtype)
        if dtype == np.float64:
            near = np.concatenate([near, _EDGE_DOUBLES])
        sizes = np.concatenate([sizes, near, np.nextafter(near, 0), np.nextafter(near, np.inf)])
    return np.concatenate([sizes, -sizes])


def _special_integers(dtype: DType) -> Array:
    info = np.iinfo(dtype)
    sizes = [0, 1, 2, 3, 7, 768, 2**24 + 1, info.bits - 1, info.bits, info.bits + 1]
    limits = [info.min, info.min + 1, info.max - 1, info.max, info.max // 2 + 1]
    values = {*sizes, *(-size for size in sizes), *limits}
    return np.array(sorted(value for value in values if info.min <= value <= info.max), dtype)


def random_values(dtype: DType, count: int, rng: np.random.Generator) -> Array:
    """Draw a mix of random bit patterns and numbers of everyday size."""
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    if dtype.kind == "c":
        return random_values(np.finfo(dtype).dtype, 2 * count, rng).view(dtype)
    patterns = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind == "f":
        everyday = (rng.normal(size=count) * rng.choice([0.5, 3, 30], count)).astype(dtype)
    else:
        everyday = patterns >> rng.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    return np.where(rng.random(count) < 0.4, patterns, everyday)


def inputs_for(dtypes: list[DType], small: bool) -> list[Array]:
    """Make one array for each of `dtypes`, all of one length. `small` suits a slow renderer."""
    rng = np.random.default_rng(0)
    specials = _crossed([special_values(dtype, edges=len(dtypes) == 1) for dtype in dtypes])
    kept = rng.permutation(len(specials[0]))[: 200 if small else 3000]
    parts = [[_in_every_lane(column[kept]) for column in specials]]
    if not small and _is_exhaustible(dtypes):
        parts.append(_crossed([_every_value(dtype) for dtype in dtypes]))
    # Random values fill it up to a power of two.
    so_far = sum(len(part[0]) for part in parts)
    total = 1 << (so_far + (100 if small else 2048)).bit_length()
    parts.append([random_values(dtype, total - so_far, rng) for dtype in dtypes])
    return [np.concatenate(columns) for columns in zip(*parts, strict=True)]


def with_subnormals_flushed(inputs: list[Array]) -> Iterator[tuple[Array, ...]]:
    """Yield `inputs` as a driver may see them, for each choice of which lose their subnormals."""
    flushing = {FLOAT32, COMPLEX64, *DOUBLES}
    choices = [(x, _flushed(x)) if x.dtype in flushing else (x,) for x in inputs]
    return itertools.islice(itertools.product(*choices), 1, None)


def same_bits(first: Array, second: Array) -> Array:
    """Mark where two arrays hold the same bits. Any NaN counts as equal to any other."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        raise ValueError(f"{first.dtype}{first.shape} is not {second.dtype}{second.shape}")
    if first.dtype.kind == "c":
        return same_bits(first.real, second.real) & same_bits(first.imag, second.imag)
    unsigned = f"u{first.itemsize}"
    return (first.view(unsigned) == second.view(unsigned)) | ((first != first) & (second != second))


def _is_exhaustible(dtypes: list[DType]) -> bool:
    """Tell whether there are few enough combinations of values to try them all."""
    return dtypes == [np.float16] or (len(dtypes) <= 2 and dtypes[0].itemsize == 1)


def _flushed(x: Array) -> Array:
    if x.dtype.kind == "c":
        return _flushed(np.ascontiguousarray(x).view(x.real.dtype)).view(x.dtype)
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny, np.copysign(0, x), x)


def _crossed(columns: list[Array]) -> list[Array]:
    return [grid.ravel() for grid in np.meshgrid(*columns, indexing="ij")]


def _in_every_lane(values: Array) -> Array:
    """Repeat the values four times, each time starting one lane further along a texel."""
    return np.tile(np.resize(values, len(values) // 4 * 4 + 5), 4)


def _every_value(dtype: DType) -> Array:
    if dtype.kind == "b":
        return special_values(dtype)
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
