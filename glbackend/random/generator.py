"""The random generator that users hold, and its methods."""

import operator
from collections.abc import MutableSequence, Sequence
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glbackend.api.data_types import astype
from glbackend.api.indexing import take
from glbackend.api.searching import where
from glbackend.array.arguments import as_backend, backend_of
from glbackend.array.base import check_backend
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    Array,
    DType,
    as_dtype,
    is_default,
)
from glbackend.core.errors import UnsupportedError
from glbackend.core.layout import ShapeLike, as_axis, as_shape
from glbackend.graph.streams import Stream
from glbackend.random import selection
from glbackend.random.draw import Draw
from glbackend.random.integers import as_bound, draw_integers
from glbackend.random.parameters import (
    Parameter,
    Requirement,
    as_parameter,
    has_64_bits,
    require,
    require_not_negative,
)

_NumPySource: TypeAlias = "np.random.BitGenerator | np.random.Generator | np.random.RandomState"
Seed: TypeAlias = "ArrayLike | np.random.SeedSequence | _NumPySource | None"
Values: TypeAlias = Tensor | ArrayLike
Size: TypeAlias = ShapeLike | None

_Result = TypeVar("_Result", bound=Tensor)


def key_of(seed: Seed) -> int | None:
    """Turn a seed into a 64-bit key. None stays None, which asks for a fresh key."""
    if seed is None:
        return None
    if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
        source = np.random.Generator(seed) if isinstance(seed, np.random.BitGenerator) else seed
        return int.from_bytes(source.bytes(8), "little")
    entropy: Any = seed.tolist() if isinstance(seed, Tensor | np.ndarray | np.integer) else seed
    if isinstance(entropy, int) and 0 <= entropy < 1 << 64:
        return int(entropy)
    try:
        is_mixed = isinstance(entropy, np.random.SeedSequence)
        sequence = entropy if is_mixed else np.random.SeedSequence(entropy)
    except (TypeError, ValueError) as error:
        message = f"a seed is a non-negative integer or a sequence of them, not {seed!r}"
        raise type(error)(message) from None
    return int(sequence.generate_state(1, UINT64)[0])


class BaseGenerator(Generic[_Result]):
    """A stream of random draws, with NumPy's methods. `glbackend.numpy`'s generators share it."""

    _KIND: type[_Result]
    _MAY_DESCEND = False  # whether `uniform` allows a `high` below `low`
    _FLOAT: ClassVar[DType] = FLOAT32

    def __init__(self, seed: Seed = None, *, device: Backend | None = None) -> None:
        self._stream = Stream(key_of(seed))
        self._device = None if device is None else as_backend(device)

    def random(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Tensor | None = None
    ) -> _Result:
        """Draw uniform floats in [0, 1), with 24 random bits in float32 and 53 in float64.

        Args:
            size: the result's shape. By default it has no axes.
            dtype: float32 or float64.
            out: a tensor to fill and return, which also sets the shape and the dtype.

        Raises:
            TypeError: the dtype is another one, or is not `out`'s.
            ValueError: `size` is not `out`'s shape.
        """
        draw, wanted = self._filling(size, dtype, out)
        return self._result(draw.uniform(wanted), out)

    def uniform(
        self,
        low: Values = 0.0,
        high: Values = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> _Result:
        """Draw uniform floats from `low` up to `high`. Not even rounding gives `high`.

        Raises:
            ValueError: `high` is less than `low`, or the two do not broadcast to `size`.
            OverflowError: `high - low` is not finite in the dtype.
        """
        draw, wanted, ends = self._floats(size, dtype, low, high)
        if not any(isinstance(end, Tensor) for end in ends):
            first, last = (x.astype(FLOAT64) if isinstance(x, np.ndarray) else x for x in ends)
        else:
            first, last = (draw.operand(end, wanted) for end in ends)
        limit = float(np.finfo(wanted).max)
        finite = Requirement(f"high - low must be a finite {wanted}", OverflowError)
        width = require(last - first, lambda x: (abs(x) > limit) | (x != x), finite)
        if not self._MAY_DESCEND:
            width = require_not_negative("high - low", width)
        first, last, width = (draw.operand(x, wanted) for x in (first, last, width))
        values = draw.uniform(wanted) * width + first
        # Rounding can reach the upper end, or pass it.
        is_past = abs(values - first) >= abs(width) if self._MAY_DESCEND else values >= last
        return self._result(where(is_past, first, values))

    def standard_normal(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Tensor | None = None
    ) -> _Result:
        """Draw normal floats with a mean of 0 and a standard deviation of 1.

        Arguments and errors are those of `random`.
        """
        draw, wanted = self._filling(size, dtype, out)
        return self._result(draw.normal(wanted), out)

    def normal(
        self,
        loc: Values = 0.0,
        scale: Values = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> _Result:
        """Draw normal floats with the mean `loc` and the standard deviation `scale`.

        Raises:
            ValueError: `scale` is negative, or the parameters do not broadcast to `size`.
        """
        draw, wanted, (loc, scale) = self._floats(size, dtype, loc, scale)
        spread = draw.operand(require_not_negative("scale", scale), wanted)
        return self._result(draw.normal(wanted) * spread + draw.operand(loc, wanted))

    def exponential(
        self, scale: Values = 1.0, size: Size = None, *, dtype: DTypeLike | None = None
    ) -> _Result:
        """Draw exponential floats with the mean `scale`.

        Raises:
            ValueError: `scale` is negative, or does not broadcast to `size`.
        """
        draw, wanted, (scale,) = self._floats(size, dtype, scale)
        mean = draw.operand(require_not_negative("scale", scale), wanted)
        return self._result(draw.exponential(wanted) * mean)

    def integers(
        self,
        low: Values,
        high: Values | None = None,
        size: Size = None,
        dtype: DTypeLike | None = None,
        endpoint: bool = False,
    ) -> _Result:
        """Draw uniform integers from `low` up to `high`, or with no `high` from 0 up to `low`.

        Args:
            dtype: any integer dtype or bool, by default int64. The values do not depend on it.
            endpoint: include the upper end, which is otherwise left out.

        Raises:
            ValueError: the range is empty, or the dtype cannot hold it.
            TypeError: `dtype`, or an array of ends, is a float.
        """
        ends = (0, low) if high is None else (low, high)
        bounds = [as_bound(end) for end in ends]
        wanted, draw = as_dtype(int if dtype is None else dtype), self._draw(size, *bounds)
        values = draw_integers(draw, bounds[0], bounds[1], wanted, bool(endpoint))
        return self._result(values._as(Tensor, is_default(dtype) and not has_64_bits(ends)))

    def choice(
        self,
        a: Values,
        size: Size = None,
        replace: bool = True,
        p: Values | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> _Result:
        """Pick slices of `a` at random.

        Args:
            a: a tensor or an array. An integer stands for `arange(a)`.
            size: the shape of the sample. By default it is a single slice.
            replace: if False, pick no slice twice.
            p: each slice's probability. By default all are equally likely.
            axis: the axis of `a` to pick along.
            shuffle: has no effect. The sample is always in random order.

        Raises:
            ValueError: there are too few slices to pick from, or `p` has the wrong length, has a
                negative element or does not sum to 1.
        """
        weights = None if p is None else as_parameter(p)
        draw = self._draw_beside(() if size is None else size, a, weights)
        population, count = self._population(draw, a, axis)
        indices = selection.chosen_indices(draw, count, bool(replace), weights)
        return self._taken(population, indices, axis)

    def permutation(self, x: Values, axis: int = 0) -> _Result:
        """Copy `x` with its slices along `axis` in a random order. An integer means `arange(x)`.

        Raises:
            ValueError: `axis` is out of range, or `x` is a negative integer or a single float.
        """
        draw = self._draw_beside((), x)
        population, count = self._population(draw, x, axis)
        return self._taken(population, selection.permutations(draw.resized((count,))), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put the slices of a tensor, a NumPy array or a list in a random order, in place.

        Raises:
            ValueError: `axis` is out of range, or `x` is read-only.
            TypeError: `x` is none of those, or has no axes.
        """
        if isinstance(x, Tensor) and x.ndim:
            x._check_writable()
            with x.device._engine.lock:
                x[...] = self.permutation(x, axis)
        elif isinstance(x, np.ndarray) and x.ndim:
            x[...] = x.take(self.permutation(x.shape[as_axis(axis, x.ndim)]).numpy(), axis)
        elif isinstance(x, MutableSequence):
            if axis != 0:
                raise ValueError(f"a {type(x).__name__} is shuffled along axis 0, not {axis}")
            items = list(x)
            for at, source in enumerate(self.permutation(len(items)).tolist()):
                x[at] = items[source]
        else:
            raise TypeError("shuffle takes a tensor or an array with at least one axis, or a list")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the stream's position but not the backend, just as a tensor leaves it out."""
        return type(self), (0,), tuple(self._stream.position)

    def __setstate__(self, position: tuple[int, int]) -> None:
        self._stream.restart(*position)

    def __copy__(self) -> Self:
        return self._of(Stream(*self._stream.position), self._device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(Philox4x32-10)"

    @classmethod
    def _from(cls, seed: "Seed | BaseGenerator[Any]", device: Backend | None) -> Self:
        if not isinstance(seed, BaseGenerator):
            return cls(seed, device=device)
        if isinstance(seed, cls) and device is None:
            return seed
        return cls._of(seed._stream, device or seed._device)

    @classmethod
    def _of(cls, stream: Stream, device: Backend | None) -> Self:
        generator = cls(0, device=device)
        generator._stream = stream
        return generator

    def _result(self, values: Tensor, out: Any = None) -> _Result:
        if out is None:
            return values._as(self._KIND)
        out[...] = values
        return out

    def _asarray(self, backend: Backend, values: Values) -> Tensor | Array:
        return backend.asarray(values)

    def _draw(self, size: Size, *parameters: Parameter) -> Draw:
        return Draw(self._stream, self._backend(parameters), size, parameters)

    def _draw_beside(self, size: Size, *arrays: Any) -> Draw:
        """Start a draw on the backend of `arrays`, whose shapes do not affect its own."""
        return Draw(self._stream, self._backend(arrays), size)

    def _backend(self, values: Sequence[Any]) -> Backend:
        if self._device is None:
            return backend_of(values)
        check_backend(self._device, values)
        return self._device

    def _floats(
        self, size: Size, dtype: DTypeLike | None, *given: Values
    ) -> tuple[Draw, DType, list[Parameter]]:
        """Start a draw of floats, and return it with its dtype and its converted parameters."""
        wanted = FLOAT64 if has_64_bits(given) else self._FLOAT
        if dtype is not None and dtype is not float:
            wanted = as_dtype(dtype)
        if wanted not in (FLOAT32, FLOAT64):
            raise UnsupportedError(f"random floats are float32 or float64, not {wanted}")
        parameters = list(map(as_parameter, given))
        return self._draw(size, *parameters), wanted, parameters

    def _filling(
        self, size: Size, dtype: DTypeLike | None, out: Tensor | None
    ) -> tuple[Draw, DType]:
        if out is None:
            return self._floats(size, dtype)[:2]
        if size is not None and as_shape(size) != out.shape:
            raise ValueError(f"out has the shape {out.shape}, and size is {as_shape(size)}")
        draw, wanted, _ = self._floats(out.shape, out.dtype if dtype is None else dtype, out)
        if wanted != out.dtype:
            raise TypeError(f"out is {out.dtype}, and dtype is {wanted}")
        return draw, wanted

    def _population(self, draw: Draw, a: Any, axis: int) -> tuple[Tensor | Array | None, int]:
        """Return the array to pick from, or None for a range of integers, and its length."""
        if not isinstance(a, int | np.integer):
            a = self._asarray(draw.backend, a)
            if a.ndim:
                return a, a.shape[as_axis(axis, a.ndim)]
            if a.dtype.kind not in "iu":
                raise ValueError("the population is an integer, or has at least one axis")
        as_axis(axis, 1)
        if (count := operator.index(a)) < 0:
            raise ValueError(f"a population cannot have {count} elements")
        return None, count

    def _taken(self, population: Tensor | Array | None, indices: Tensor, axis: int) -> Any:
        if isinstance(population, np.ndarray):
            return population.take(indices.numpy(), axis)
        if population is not None:
            return self._result(take(population, indices, axis=axis))
        return self._result(astype(indices, INT64)._as(Tensor, weak=True))


class Generator(BaseGenerator[Tensor]):
    """A stream of random tensors, with the methods of NumPy's generator. See `default_rng`.

    Each call advances the stream by one draw, whatever its size. A distribution's parameters may be
    numbers, arrays or tensors. They broadcast, and give the result its shape if there is no `size`.
    Floats are float32, unless `dtype` or an array parameter has 64 bits.

    A bad parameter raises at the call. One in a tensor raises when the result is read.
    """

    _KIND = Tensor


def default_rng(
    seed: "Seed | BaseGenerator[Any]" = None, *, device: Backend | None = None
) -> Generator:
    """Make a random generator from a seed.

    One seed gives the same `random` and `integers` on every backend and driver, and in every
    release. The stream is not NumPy's, and is not for cryptography.

    Args:
        seed: a non-negative integer, a sequence of them, a `SeedSequence`, or None for a fresh
            one. One of NumPy's generators is drawn from, and one of ours shares its stream.
        device: the `Backend` to draw on. By default each draw goes to its parameters' backend,
            or else to the default one.

    Raises:
        ValueError: the seed is negative.
        TypeError: the seed is not an integer.
    """
    return Generator._from(seed, device)
