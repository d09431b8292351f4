"""Makes the nodes of interpolation: a spline's coefficients, and then its values."""

from collections.abc import Sequence
from math import ceil, log, sqrt
from typing import Any, Literal, NamedTuple

import numpy as np

from glbackend.core import dtypes
from glbackend.core.dtypes import FLOAT32, FLOAT64, DType
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.graph import build, checks, movement
from glbackend.graph.nodes import Call, Node
from glbackend.kernels.pictures import FAR, Mode, Period, Reach, Resample
from glbackend.ndimage import windows
from glbackend.ndimage.conversions import (
    as_kernel_input,
    as_output,
    fits_float32,
    is_small_integer,
    map_number,
    number_operand,
)
from glbackend.ndimage.request import Request
from glbackend.ops.arithmetic import ABS, ADD, WHERE
from glbackend.ops.comparison import GREATER, MAXIMUM, MINIMUM

_REACH = FAR - 1024  # of a coordinate where the picture repeats; the rest allows for rounding
_ORDERS = (0, 1, 2, 3)
_MAX_AXES = 5  # that are interpolated; each one multiplies the taps by up to 4
_POLES = {2: sqrt(8) - 3, 3: sqrt(3) - 2}  # by order
_MARGIN = 12  # SciPy's padding, for the modes in which a spline's coefficients have no closed form
_PREFILTER_MODES = {"reflect": "reflect", "nearest": "reflect", "grid-wrap": "grid-wrap"}


class Geometry(NamedTuple):
    """Says where each element of a result of `shape` lies in the picture; see `Resample`."""

    shape: Shape
    kind: Literal["given", "scaled", "affine"]
    axes: tuple[int, ...]
    operands: Sequence[Node]
    columns: tuple[int, ...] = ()


class Spline:
    """Holds the checked arguments that all interpolating functions share, and interpolates."""

    def __init__(self, request: Request, order: Any, mode: Any, cval: Any, prefilter: Any) -> None:
        self.request = request
        self.order = request.integer(order, "order")
        if self.order not in _ORDERS:
            raise UnsupportedError(f"{request.name}: order must be one of {_ORDERS}, not {order}")
        if not request.rank:
            raise ValueError(f"{request.name}: input needs at least one axis")
        self.mode: Mode = request.mode(mode)
        self.repeats = Period.of(self.mode, 1) is not None
        self.cval = request.number(cval, "cval")
        self.prefilters = bool(prefilter) and self.order in _POLES

    @property
    def passes_through_samples(self) -> bool:
        """Tell whether the spline equals the picture at whole coordinates."""
        return self.order not in _POLES or self.prefilters

    def at(self, geometry: Geometry) -> Node:
        """Interpolate the request's picture at the coordinates of `geometry`."""
        request, axes = self.request, geometry.axes
        x, dtype = request.x, request.dtype
        if 0 in geometry.shape:
            return build.constant(0, dtype, geometry.shape)
        if not x.size:
            raise ValueError(f"{request.name}: input is empty, with the shape {x.shape}")
        if len(axes) > _MAX_AXES:
            raise UnsupportedError(f"{request.name}: input has more than {_MAX_AXES} axes to move")
        exact, margin = self._needs_float64(x.dtype, dtype), 0
        if self.prefilters:
            # Without doubles no texture holds float64, and float32 is close enough for 16 bits.
            if fits_float32(x.dtype) and fits_float32(dtype):
                exact &= request.backend._engine.runs_doubles
            margin = _MARGIN if self.mode in ("nearest", "grid-constant") else 0
            x = self._coefficients(axes, margin, FLOAT64 if exact else FLOAT32)
        operation = Resample(
            request.name,
            axes,
            geometry.kind,
            geometry.columns,
            self.order,
            self.mode,
            margin,
            exact,
        )
        stored = request.kernel_dtype(dtype)
        if dtype == dtypes.BOOL:  # SciPy truncates to bool, where it rounds to an integer
            stored = FLOAT64 if exact and request.backend._engine.runs_doubles else FLOAT32
        inputs = (as_kernel_input(x), number_operand(self.cval, exact), *geometry.operands)
        values = request.unclamped(request.admit(Call(operation, geometry.shape, stored, inputs)))
        return _rounded(values, dtype) if stored == FLOAT64 and dtype.kind in "iu" else values

    def in_reach(self, start: Any, factor: float, extent: float) -> Any:
        """Return `start`, or raise if coordinates `extent` from `start * factor` are too far."""

        def checked(value: float) -> float:
            if abs(value * factor) + extent >= _REACH:
                raise self._too_far.error(1)
            return value

        return map_number(checked, start) if self.repeats else start

    def checked(self, coordinates: Node) -> Node:
        """Attach a check that none of `coordinates` is too far."""
        if not self.repeats or not coordinates.size:
            return coordinates
        sizes = build.elementwise(ABS, [build.cast(coordinates, FLOAT32)])
        is_far = build.elementwise(GREATER, [sizes, float(_REACH)])
        return checks.checked(coordinates, self._too_far, is_far)

    @property
    def _too_far(self) -> checks.Requirement:
        return checks.Requirement(
            f"{self.request.name}: in mode {self.mode!r}, coordinates must be within ±{_REACH:,}"
        )

    def _needs_float64(self, source: DType, result: DType) -> bool:
        if not (fits_float32(source) and fits_float32(result)):
            return True
        return result.kind != "f" and not (self.order == 0 and is_small_integer(source))

    def _coefficients(self, axes: Sequence[int], margin: int, dtype: DType) -> Node:
        """Compute the spline's coefficients.

        The inverse of the B-spline's filter decays so fast that it can be cut to a short filter.
        """
        request, x = self.request, as_kernel_input(self.request.x)
        pole = _POLES[self.order]
        radius = ceil(log(np.finfo(dtype).eps / 8) / log(-pole))
        weights = sqrt(self.order) * pole ** np.abs(np.arange(-radius, radius + 1))
        mode = _PREFILTER_MODES.get(self.mode, "mirror")
        if margin:
            x = build.cast(x, dtype) if self.mode == "grid-constant" else x
            for axis in axes:
                x = request.admit(self._padded(x, axis, margin))
        for axis in axes:
            reach = Reach(axis, len(weights), radius)
            x = windows.along_line(request, x, weights, reach, mode, 0.0, dtype)
        return x

    def _padded(self, x: Node, axis: int, margin: int) -> Node:
        shape, strides = movement.with_axis(x.shape, axis, margin), contiguous(x.shape).strides
        if self.mode == "nearest":
            repeating = movement.with_axis(strides, axis, 0)
            ends = (0, (x.shape[axis] - 1) * strides[axis])
            before, after = (build.view(x, Layout(shape, repeating, end)) for end in ends)
        else:  # SciPy pads in the picture's own dtype
            before = after = build.broadcast(self._cval_as_picture(x.dtype), shape)
        return movement.concat([before, x, after], axis)

    def _cval_as_picture(self, dtype: DType) -> Node:
        picture = self.request.x.dtype
        cval = build.constant(self.cval, dtype)
        return build.cast(as_output(cval, picture), dtype) if picture.kind != "f" else cval


def _rounded(values: Node, dtype: DType) -> Node:
    """Round and clamp float64 values for a `dtype` beyond int32, with ties away from zero."""
    half = build.elementwise(
        WHERE, [build.elementwise(GREATER, [values, 0]), build.constant(0.5, FLOAT64), -0.5]
    )
    limits = np.iinfo(dtype)
    greatest = float(np.nextafter(float(limits.max + 1), 0))
    held = build.elementwise(MAXIMUM, [build.elementwise(ADD, [values, half]), float(limits.min)])
    return build.elementwise(MINIMUM, [held, greatest])
