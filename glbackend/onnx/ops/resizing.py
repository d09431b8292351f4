"""Resizing and sampling."""

from collections.abc import Callable
from math import floor
from typing import Literal

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.array.arguments import widen_half
from glbackend.core.dtypes import Array
from glbackend.core.layout import as_axis
from glbackend.nn import grid_sampling, resizing
from glbackend.onnx.operators import Flag, from_body, op
from glbackend.onnx.values import Floats, Ints, as_tensor, cast

from_body("AffineGrid", align_corners=(0, 1))

_SAMPLING: dict[str, grid_sampling.Mode] = {"linear": "bilinear", "cubic": "bicubic"}
_SAMPLING |= {"bilinear": "bilinear", "bicubic": "bicubic", "nearest": "nearest"}
_TIE = 1e-6  # this near to a half counts as one, as in ONNX Runtime
_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5 - _TIE),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


@op("GridSample")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: Flag,
    mode: Literal["linear", "nearest", "cubic", "bilinear", "bicubic"],
    padding_mode: grid_sampling.Padding,
) -> Tensor:
    return cast(
        gl.nn.grid_sample(x, grid, _SAMPLING[mode], padding_mode, bool(align_corners)), x.dtype
    )


@op("Resize", "Upsample")
def upsample(x: Tensor, scales: Floats, *, mode: Literal["nearest", "linear"]) -> Tensor:
    """Resize as before opset 11: divide each position by the scale, and round up when shrinking."""
    for axis, scale in zip(range(x.ndim), scales, strict=True):
        x = resize(
            x,
            scales=(scale,),
            axes=(axis,),
            mode=mode,
            coordinate_transformation_mode="asymmetric",
            nearest_mode="ceil" if scale < 1 else "floor",
        )
    return x


@op("Resize", since=11)
def resize(
    x: Tensor,
    roi: Floats | None = None,
    scales: Floats | None = None,
    sizes: Ints | None = None,
    *,
    mode: Literal["nearest", "linear", "cubic"],
    coordinate_transformation_mode: Literal[
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    ],
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
    antialias: Flag = 0,
    axes: Ints = (),
    cubic_coeff_a: float = -0.75,
    exclude_outside: Flag = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
) -> Tensor:
    axes = tuple(as_axis(axis, x.ndim) for axis in axes or range(x.ndim))
    # A scale such as 0.1 is not exact. In float32, as in ONNX Runtime, 1 / 0.1 is still 10.
    is_scaled = bool(scales) and mode == "nearest"
    sizes, scales = _targets(
        [x.shape[axis] for axis in axes], scales, sizes, keep_aspect_ratio_policy
    )
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    roi = roi if roi and crops else (0.0,) * len(axes) + (1.0,) * len(axes)
    result = x if mode == "nearest" else _real(x)
    kernel = resizing.cubic(cubic_coeff_a) if mode == "cubic" else resizing.LINEAR
    is_outside = np.zeros((), bool)
    for axis, new, scale, *ends in zip(
        axes, sizes, scales, roi[: len(axes)], roi[len(axes) :], strict=True
    ):
        old = x.shape[axis]
        if old == new and scale == 1 and not crops:
            continue
        if not old:
            raise ValueError(f"cannot resize axis {axis} of {x.shape}, which is empty")
        real = resizing.position_type(old, new) if is_scaled else np.float64
        centres = _centres(
            coordinate_transformation_mode, old, np.arange(new, dtype=real), scale, *ends
        )
        if mode == "nearest":
            # Rounded first, so that a position on a boundary does not fall just beside it.
            result = resizing.take_nearest(
                result, axis, _ROUNDING[nearest_mode](centres.astype(float).round(9))
            )
        else:
            stretch = max(1 / scale, 1) if antialias and new else 1
            result = resizing.interpolate_axis(
                result, axis, centres, kernel, stretch, bool(exclude_outside)
            )
        if crops and (beyond := (centres < 0) | (centres > old - 1)).any():
            is_outside = is_outside | beyond.reshape(new, *[1] * (x.ndim - 1 - axis))
    if is_outside.any():
        result = gl.where(as_tensor(is_outside), extrapolation_value, result)
    return gl.convert(result, x.dtype) if result.dtype != x.dtype else result


def _real(x: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        return widen_half(x)
    return cast(x, gl.float32 if x.itemsize < 4 else gl.float64)


def _targets(
    old: list[int], scales: Floats | None, sizes: Ints | None, policy: str
) -> tuple[Ints, Floats]:
    given = scales or sizes or ()
    if bool(scales) == bool(sizes) or len(given) != len(old) or min(given) < 0:
        raise ValueError(f"it needs either scales or sizes for {old}, not {scales} and {sizes}")
    if scales:  # whose product is a float32, so 10 · 0.7 is 7
        return tuple(floor(np.float32(n * x)) for n, x in zip(old, scales, strict=True)), scales
    ratios = tuple(new / n if n else 1 for new, n in zip(given, old, strict=True))
    if policy == "stretch":
        return tuple(map(int, given)), ratios
    scale = min(ratios) if policy == "not_larger" else max(ratios)
    return tuple(floor(n * scale + 0.5) for n in old), (scale,) * len(old)


def _centres(mode: str, old: int, places: Array, scale: float, start: float, end: float) -> Array:
    """Find where each new element lies among the old ones."""
    new = len(places)
    if mode == "tf_crop_and_resize":
        shares = (
            start + places * (end - start) / (new - 1) if new > 1 else places + (start + end) / 2
        )
        return shares * (old - 1)
    if mode == "align_corners":
        return places * (old - 1) / max(new - 1, 1)
    if not new or (mode == "pytorch_half_pixel" and new == 1):
        return places
    if mode == "asymmetric":
        return places / scale
    if mode == "tf_half_pixel_for_nn":
        return (places + 0.5) / scale
    offset = (old - new / scale) / 2 if mode == "half_pixel_symmetric" else 0
    return offset + (places + 0.5) / scale - 0.5
