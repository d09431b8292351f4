"""Cases for `ndimage` and for a user's kernel that reads anywhere, with plain NumPy references."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import glbackend as gl
from glbackend.core.dtypes import Array
from glbackend.qualification.kernel_checks import KernelCase, RandomInput

_WEIGHTS = np.arange(15).reshape(3, 5) / 10 - 0.4
_MATRIX, _OFFSET = np.array([[0.9, 0.3], [-0.2, 1.1]]), np.array([-3.21, 4.7])
_FLOATS, _LEVELS = RandomInput((37, 53)), RandomInput((37, 53), "uint8", 0, 256)
_DARK, _BRIGHT = 3, 150
_NEARLY_FLAT = RandomInput((37, 52), "uint8", 114, 116)


def _windows(x: Array, *sizes: int) -> Array:
    margins = [(size // 2, (size - 1) // 2) for size in sizes]
    return sliding_window_view(np.pad(x, margins, "symmetric"), sizes)


def _blurred(x: Array) -> Array:
    """Blur by a Gaussian of sigma 0.5, summed in SciPy's order and converted after each axis."""
    bell = np.exp(-2.0 * np.arange(-2, 3) ** 2)
    far, near, centre = (bell / bell.sum())[:3]
    for _ in range(2):
        a, b, c, d, e = np.moveaxis(_windows(x.astype(float), 5, 1)[..., 0], -1, 0)
        x = (c * centre + (a + e) * far + (b + d) * near).astype(x.dtype).T
    return x


def _median(size: int, x: Array) -> Array:
    return np.median(_windows(x, size, size), axis=(2, 3))


def _warped(order: int, x: Array) -> Array:
    """Evaluate the B-spline with the periodic coefficients `x`, as a sum over all of them."""
    weights = []
    for at, size in zip(
        _MATRIX @ np.indices(x.shape).reshape(2, -1) + _OFFSET[:, None], x.shape, strict=True
    ):
        gap = np.abs((at[:, None] - np.arange(size) + size / 2) % size - size / 2)
        near, far = np.maximum(1 - gap, 0), np.maximum(2 - gap, 0)
        square = (np.maximum(1.5 - gap, 0) ** 2 - 3 * np.maximum(0.5 - gap, 0) ** 2) / 2
        weights.append([near, square, (far**3 - 4 * near**3) / 6][order - 1])
    return ((weights[0] @ x) * weights[1]).sum(axis=1).reshape(x.shape)


def _warp(order: int, x: Any) -> Any:
    options: dict[str, Any] = {"order": order, "mode": "grid-wrap", "prefilter": False}
    return gl.ndimage.affine_transform(x, _MATRIX, _OFFSET.tolist(), **options)


def _labels(x: Array) -> Array:
    """Spread the least index through each region of bright levels, and number what is left."""
    own = np.arange(x.size).reshape(x.shape)
    least = np.where(x > _BRIGHT, own, x.size)
    while True:
        near = _windows(least, 3, 3).min(axis=(2, 3))
        least, before = np.where(x > _BRIGHT, near, x.size), least
        if (least == before).all():
            return np.where(x > _BRIGHT, own[least == own].searchsorted(least) + 1, 0)


def _distances(sampling: Any, x: Array) -> Array:
    places = np.moveaxis(np.indices(x.shape), 0, -1) * sampling
    return np.linalg.norm(places[..., None, :] - places[x < _DARK], axis=-1).min(axis=-1)


def _distance_transform(sampling: Any, x: Any) -> Any:
    return gl.ndimage.distance_transform_edt(x >= _DARK, sampling)


def _row_totals(x: Array) -> tuple[Array, Array]:
    totals = np.cumsum(x, axis=1)
    return totals, totals % 2 == 1


def _users_kernel(x: Any) -> Any:
    return gl.register_kernel(
        "qualify_totals",
        "total = 0u; for (int at = 0; at <= i1; at += by) total += x(i0, at); odd = is_odd(total);",
        inputs=("x",),
        outputs={"total": gl.uint32, "odd": gl.bool},
        params={"by": int},
        header="bool is_odd(uint n) { return (n & 1u) != 0u; }",
        cpu=lambda x, by: _row_totals(x),
    )(x, by=1)


def _case(
    name: str,
    ours: Callable[..., Any],
    reference: Callable[..., Any],
    x: RandomInput,
    tolerance: float = 0,
) -> KernelCase:
    return KernelCase(name, lambda xp, x: ours(x) if xp is gl else reference(x), (x,), tolerance)


_blur = partial(gl.ndimage.gaussian_filter, sigma=0.5)

CASES = [
    _case("a user's kernel", _users_kernel, _row_totals, _LEVELS),
    _case("Gaussian filter", _blur, _blurred, _FLOATS, 4e-6),
    _case("Gaussian filter of bytes", _blur, _blurred, _NEARLY_FLAT),
    _case(
        "window of weights",
        partial(gl.ndimage.correlate, weights=_WEIGHTS),
        lambda x: (_windows(x, 3, 5) * _WEIGHTS).sum(axis=(2, 3)),
        _FLOATS,
        4e-6,
    ),
    _case("median filter", partial(gl.ndimage.median_filter, size=7), partial(_median, 7), _FLOATS),
    _case("large median", partial(gl.ndimage.median_filter, size=9), partial(_median, 9), _LEVELS),
    _case("labels", lambda x: gl.ndimage.label(x > _BRIGHT, np.ones((3, 3)))[0], _labels, _LEVELS),
    *(
        _case(name, partial(_distance_transform, steps), partial(_distances, steps), _LEVELS, 1e-6)
        for name, steps in {"distances": 1, "distances on an uneven grid": (0.7, 2)}.items()
    ),
    _case("bilinear warp", partial(_warp, 1), partial(_warped, 1), _FLOATS, 4e-6),
    _case("quadratic warp", partial(_warp, 2), partial(_warped, 2), _FLOATS, 4e-6),
    _case("cubic warp", partial(_warp, 3), partial(_warped, 3), _FLOATS, 4e-6),
]
