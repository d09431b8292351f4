"""The operations behind `ndimage`: filters over a window, and spline interpolation.

With `exact` they compute in float64, step for step as SciPy does, on any driver. Since some drivers
have no such dtype, a uint64 operand holds the bits of float64 numbers.
"""

from dataclasses import dataclass
from math import prod
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from glbackend.kernels.kernel import Effort, Kernel, Operation

Mode: TypeAlias = Literal[
    "mirror", "reflect", "wrap", "grid-wrap", "nearest", "constant", "grid-constant"
]

MAX_TAPS = 1 << 14  # that one invocation visits: at 3 iterations each, within llvmpipe's cap
FAR = 1 << 30  # a coordinate from here on is not brought back into a picture that repeats

# The most elements that a rank filter keeps in order, by their size in bytes. Each takes registers,
# and the other method, a search bit by bit, is short for narrow ones.
_MOST_KEPT = {1: 14, 2: 14, 4: 25, 8: 13}
_MOST_KEPT_BY_NUMPY = 41  # past this, partitioning each window is quicker


class Period(NamedTuple):
    """Says how an axis repeats: position p past its end, and below `length`, shows `turn - p`."""

    length: int
    turn: int

    @staticmethod
    def of(mode: Mode, size: int) -> "Period | None":
        lengths = {"mirror": 2 * size - 2, "reflect": 2 * size, "wrap": size - 1, "grid-wrap": size}
        if mode not in lengths:
            return None
        return Period(max(lengths[mode], 1), lengths[mode] - (mode == "reflect"))


class Reach(NamedTuple):
    """A window along one axis: `size` taps, of which `before` precede the element itself."""

    axis: int
    size: int
    before: int


@dataclass(frozen=True)
class Filter(Operation):
    """Folds the window around each element. Its operands start with the picture and `cval`."""

    takes_epilogue: ClassVar[bool] = True

    function: str  # the public function that asked for it
    window: tuple[Reach, ...]  # in the order of the axes
    mode: Mode  # never "wrap" or "constant", which for filters mean their "grid-" forms

    @property
    def name(self) -> str:
        return self.function

    @property
    def taps(self) -> int:
        return prod(reach.size for reach in self.window)

    def fetches(self, kernel: Kernel) -> float:
        """Estimate the reads for one element. Taps along the last axis share theirs."""
        last = self.window[-1]
        is_dense = prod(kernel.shape[last.axis + 1 :]) == 1
        return 4 + self.taps * (0.1 + 1 / last.size if is_dense else 0.5)


@dataclass(frozen=True)
class Correlate(Filter):
    """Sums each window times weights. The third operand is the weights, or a mean's scale.

    An integer result is truncated to int32, and then wrapped.
    """

    exact: bool
    # The order of the sum. "window" leaves out taps of weight zero; the others are for one axis.
    # "even" and "odd" join the taps in pairs, and "line" starts with the last tap.
    kind: Literal["window", "line", "even", "odd", "mean"]

    def effort(self, kernel: Kernel) -> Effort:
        steps = kernel.size * self.taps
        calls = 2 * self.taps.bit_length() if self.kind == "mean" else self.taps
        nanoseconds = kernel.size * (2 + calls) * (0.45 if self.exact else 0.2)
        return Effort(
            kernel.size * self.fetches(kernel), 8 * steps, nanoseconds, self.exact * steps
        )


@dataclass(frozen=True)
class Rank(Filter):
    """Picks the element of each window that has `rank` others before it, from either end.

    A third operand, if there is one, is zero for the taps to leave out. At rank 0 a NaN wins, and
    otherwise it sorts last.
    """

    rank: int
    from_greatest: bool

    def kept(self, kernel: Kernel) -> int:
        """Count the elements that a shader keeps in order; 0 if it searches bit by bit instead."""
        return self.rank + 1 if self.rank < _MOST_KEPT[kernel.dtype.itemsize] else 0

    @property
    def partitions(self) -> bool:
        """Tell whether NumPy partitions each window, in place of an insertion sort."""
        return self.rank >= _MOST_KEPT_BY_NUMPY

    def effort(self, kernel: Kernel) -> Effort:
        kept, itemsize = self.kept(kernel), kernel.dtype.itemsize
        visits = kernel.size * (1 if kept else 8 * itemsize)
        instructions = visits * self.taps * (12 + 3 * kept)
        calls = 2 * self.taps.bit_length() if len(kernel.operands) == 2 and not self.rank else None
        a_tap = 7.0 if self.partitions else 0.04 * itemsize * (self.rank + 1)
        nanoseconds = kernel.size * (1 + (calls or self.taps) * a_tap)
        return Effort(visits * self.fetches(kernel), instructions, nanoseconds)


@dataclass(frozen=True)
class Resample(Operation):
    """Interpolates its first operand by a spline of `order` along `axes`. The second is `cval`.

    The others give the coordinate along each of `axes` in turn, for the result's element at `o`:
    - "given": one array of the result's shape;
    - "scaled": numbers a, b and c, for `(o[axis] + a) * b + c`;
    - "affine": an offset, then a factor for `o[column]` for each of `columns`.

    Along other axes the coordinate is the result's own. An integer result is rounded and clamped.
    """

    takes_epilogue: ClassVar[bool] = True

    function: str
    axes: tuple[int, ...]
    kind: Literal["given", "scaled", "affine"]
    columns: tuple[int, ...]
    order: int
    mode: Mode
    margin: int  # of padding around the picture, which the coordinates do not count
    exact: bool

    @property
    def name(self) -> str:
        return self.function

    @property
    def taps(self) -> int:
        return int((self.order + 1) ** len(self.axes))

    @property
    def operands_an_axis(self) -> int:
        return {"given": 1, "scaled": 3, "affine": 1 + len(self.columns)}[self.kind]

    @property
    def tap_mode(self) -> Mode:
        """Choose what the spline's taps see past the edges, once the coordinate is inside."""
        return "mirror" if self.mode in ("constant", "wrap") else self.mode

    def effort(self, kernel: Kernel) -> Effort:
        size, axes = kernel.size, len(self.axes)
        doubles = 8 * axes + self.exact * self.taps * (axes + 2)
        nanoseconds = 3.0 * self.taps + (0 if self.kind == "scaled" else 14.0 * axes)
        instructions = 60 * axes + 20 * self.taps
        return Effort(
            size * 2.5 * self.taps, size * instructions, size * nanoseconds, size * doubles
        )
