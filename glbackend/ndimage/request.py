"""One call to an `ndimage` function: its picture and output, and the checks of its arguments."""

import operator
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import operands
from glbackend.array.arguments import backend_of
from glbackend.array.base import check_backend
from glbackend.array.tensor import Tensor, record
from glbackend.core import dtypes
from glbackend.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT8,
    Array,
    DType,
)
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import Shape, as_axes
from glbackend.graph import build, checks
from glbackend.graph.nodes import Node
from glbackend.graph.scalars import TracedScalar
from glbackend.kernels.pictures import Mode, Reach
from glbackend.ndimage.conversions import as_output, map_number
from glbackend.ops.comparison import CLIP, NOT_EQUAL

Output: TypeAlias = Tensor | DTypeLike | None
Axes: TypeAlias = int | Sequence[int] | None
Ints: TypeAlias = int | Sequence[int]
Floats: TypeAlias = float | Sequence[float]
Modes: TypeAlias = str | Sequence[str]

_FILTER_MODES: dict[str, Mode] = {"wrap": "grid-wrap", "constant": "grid-constant"}


class Request:
    """Checks one call's arguments, and makes its result.

    `x` is the picture's node, and `dtype` is the result's. `others` only help to choose a backend.
    """

    def __init__(self, name: str, picture: Any, output: Output, *others: Any) -> None:
        self.name = name
        self.backend = backend_of([picture, output, *others])
        self._like = picture if isinstance(picture, Tensor) else self.backend.asarray(picture)
        self._out = output if isinstance(output, Tensor) else None
        self._weak = self._like._weak if output is None else getattr(output, "_weak", False)
        self._lacks_doubles = not self.backend._engine.runs_doubles
        self.x = self.node(self._like, "input")
        self.rank = len(self.x.shape)
        self.dtype = self.x.dtype if output is None else self._output_dtype(output)

    def node(self, value: Any, argument: str) -> Node:
        """Convert an array of real numbers to a node."""
        check_backend(self.backend, [value])
        x = value if isinstance(value, Tensor) else self.backend.asarray(value)
        self._refuse_complex(x.dtype, argument)
        if x._weak and x.dtype == INT64 and self._lacks_doubles:
            return build.cast(operands.in_32_bits(x, f"without doubles, {self.name}"), x.dtype)
        return x._node

    def tensor(self, value: Any, argument: str) -> Tensor:
        """Convert an array of real numbers to a plain tensor."""
        return record(self.backend, self.node(value, argument))

    def like_input(self, x: Tensor) -> Tensor:
        """Convert `x` to the picture's class. For `glbackend.numpy`, 0-d becomes a scalar."""
        result = self._like._new(self.admit(x._node), self._like._weak)
        return result if result.ndim else result[()]

    @property
    def float_dtype(self) -> DType:
        """Choose the result's dtype where SciPy's is float64."""
        narrows = self._like._rules.narrows
        return dtypes.promote(operands.kind_of(self._like), FLOAT32) if narrows else FLOAT64

    def host_array(self, value: Any, argument: str, dtype: DType = FLOAT64) -> Array:
        """Read, on the host, a small argument that decides what work is done."""
        array = np.asarray(value)
        self._refuse_complex(array.dtype, argument)
        return array.astype(dtype)

    def admit(self, node: Node) -> Node:
        return self.backend._engine.admit(node)

    def result(self, node: Node) -> Tensor:
        """Convert `node` to the result's dtype, and write it to `output` if that is a tensor."""
        node = self.admit(as_output(node, self.dtype))
        if self._out is None:
            return self._like._new(node, self._weak)
        if self._out.shape != node.shape:
            raise ValueError(
                f"{self.name}: output has the shape {self._out.shape}, not {node.shape}"
            )
        self._out._overwrite(node)
        return self._out

    def kernel_dtype(self, dtype: DType) -> DType:
        """Choose what a kernel gives for a result of `dtype`: integers up to int32, or floats."""
        if dtype.kind in "iu" and not np.can_cast(dtype, INT32):
            return INT32 if dtype == INT64 and self._weak and self._lacks_doubles else FLOAT64
        return {dtypes.BOOL: UINT8, FLOAT16: FLOAT32}.get(dtype, dtype)

    def unclamped(self, sums: Node) -> Node:
        """Check that a kernel did not clamp the int32 that stands for default integers."""
        if (sums.dtype, self.dtype) != (INT32, INT64):
            return sums
        rule = checks.fitting(f"without doubles, {self.name} gives no integer beyond int32")
        inside = build.elementwise(CLIP, [sums, 1 - 2**31, 2**31 - 2])
        return self.admit(checks.checked(sums, rule, build.elementwise(NOT_EQUAL, [inside, sums])))

    @property
    def stage_dtype(self) -> DType:
        """Choose the dtype between a filter's axes. SciPy's bools hold whole bytes there."""
        return UINT8 if self.dtype == dtypes.BOOL else self.dtype

    @property
    def output_shape(self) -> Shape | None:
        return None if self._out is None else self._out.shape

    def axes(self, axes: Axes) -> tuple[int, ...]:
        return tuple(range(self.rank)) if axes is None else tuple(as_axes(axes, self.rank))

    def ascending(self, axes: Axes, origin: Ints) -> tuple[Axes, Ints]:
        """Sort the axes with their origins, for a window that is the same along each."""
        chosen = self.axes(axes)
        shifts = self.each(origin, len(chosen), "origin")
        pairs = sorted(zip(chosen, shifts, strict=True))
        # Given every axis, SciPy would pair the origins with them in sorted order.
        if len(chosen) == self.rank and shifts != [shift for _, shift in pairs]:
            raise ValueError(f"{self.name}: with several origins, axes must ascend, unlike {axes}")
        return [axis for axis, _ in pairs], [shift for _, shift in pairs]

    def each(self, value: Any, count: int, argument: str) -> list[Any]:
        """List one value for each of `count` axes, from a sequence or from one for all."""
        if isinstance(value, Tensor | np.ndarray):
            value = value.tolist()
        if isinstance(value, str) or not isinstance(value, Iterable):
            return [value] * count
        values = list(value)
        if len(values) != count:
            raise ValueError(f"{self.name}: {argument} needs {count} values, not {len(values)}")
        return values

    def integer(self, value: Any, argument: str, least: int | None = None) -> int:
        try:
            number = operator.index(value)
        except TypeError:
            raise TypeError(f"{self.name}: {argument} must be an integer, not {value!r}") from None
        if least is not None and number < least:
            raise ValueError(f"{self.name}: {argument} must be at least {least}, not {number}")
        return number

    def number(self, value: Any, argument: str) -> Any:
        """Convert an argument to a float. A jitted function's changing number stays as it is."""
        if isinstance(value, TracedScalar):
            return value
        if isinstance(value, Tensor | np.ndarray | np.generic) and not value.ndim:
            value = value.item()
        if not isinstance(value, Real):
            raise UnsupportedError(f"{self.name}: {argument} must be a real number, not {value!r}")
        return float(value)

    def finite(self, value: Any, argument: str) -> Any:
        """Convert as `number` does, and check that it is finite: under `jit`, at every call."""

        def checked(number: float) -> float:
            if not np.isfinite(number):
                raise ValueError(f"{self.name}: {argument} must be finite, not {number}")
            return number

        return map_number(checked, self.number(value, argument))

    def mode(self, mode: Any) -> Mode:
        if not isinstance(mode, str):
            raise UnsupportedError(f"{self.name}: mode must be one string here, not {mode!r}")
        for known in get_args(Mode):
            if known == mode or (known, mode) == ("reflect", "grid-mirror"):
                return known
        raise ValueError(f"{self.name}: mode must be one of {get_args(Mode)}, not {mode!r}")

    def filter_mode(self, mode: Any) -> Mode:
        known = self.mode(mode)
        return _FILTER_MODES.get(known, known)

    def reach(self, axis: int, size: Any, origin: Any, reverse: bool = False) -> Reach:
        """Place a window along one axis. `reverse` turns it round, as a convolution does."""
        size, origin = self.integer(size, "size", least=1), self.integer(origin, "origin")
        before = size // 2 + origin
        if not 0 <= before < size:
            raise ValueError(f"{self.name}: origin {origin} is outside a window of size {size}")
        return Reach(axis, size, size - 1 - before if reverse else before)

    def lines(self, size: Any, origin: Ints, mode: Modes, axes: Axes) -> list[tuple[Reach, Mode]]:
        """Split a box into a window and a mode for each axis along which it has several taps."""
        chosen = self.axes(axes)
        named = {"size": size, "origin": origin, "mode": mode}
        each = [self.each(value, len(chosen), name) for name, value in named.items()]
        lines = [
            (self.reach(axis, taps, shift if taps != 1 else 0), self.filter_mode(edges))
            for axis, taps, shift, edges in zip(chosen, *each, strict=True)
        ]
        return [line for line in lines if line[0].size > 1]

    def window(
        self, argument: str, shape: Shape, axes: Axes, origin: Ints, reverse: bool = False
    ) -> list[Reach]:
        """Place a window of `shape` along `axes`, which must ascend."""
        chosen = self.axes(axes)
        if len(shape) != len(chosen) or 0 in shape or not shape:
            raise ValueError(
                f"{self.name}: {argument} needs {len(chosen) or 'one or more'} axes, none of them "
                f"empty, and has the shape {shape}"
            )
        if list(chosen) != sorted(chosen):  # SciPy would pair them with the axes in sorted order
            raise ValueError(f"{self.name}: with {argument}, axes must ascend, unlike {axes}")
        along = zip(chosen, shape, self.each(origin, len(chosen), "origin"), strict=True)
        return [self.reach(*each, reverse) for each in along]

    def _output_dtype(self, output: Any) -> DType:
        if isinstance(output, np.ndarray):
            raise UnsupportedError(f"{self.name}: output takes a dtype or a tensor, not an ndarray")
        dtype = dtypes.as_dtype(output.dtype if isinstance(output, Tensor) else np.dtype(output))
        self._refuse_complex(dtype, "output")
        return dtype

    def _refuse_complex(self, dtype: DType, argument: str) -> None:
        if dtype.kind == "c":
            raise UnsupportedError(
                f"{self.name}: a complex {argument} is not supported; pass its real and imaginary "
                "parts separately"
            )
