"""One draw from a stream: random words for each element, and the numbers made from them."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from glbackend.api.data_types import astype
from glbackend.api.elementwise import exp, log, minimum
from glbackend.array.tensor import Backend, Tensor, record
from glbackend.core.dtypes import FLOAT32, FLOAT64, UINT32, DType
from glbackend.core.layout import Shape, ShapeLike, as_shape, broadcast_shapes
from glbackend.graph import build, tracing
from glbackend.graph.nodes import Apply, Call, Constant, Iota, Node
from glbackend.graph.streams import Stream
from glbackend.kernels.sampling import MAX_TRIES, PARTS_A_TRY, Law, Sample
from glbackend.ops.random import RANDOM_NORMAL, RANDOM_UP_TO, RANDOM_WORD
from glbackend.ops.record import Op
from glbackend.random.parameters import Parameter, shape_of

_MAX_ELEMENTS = 1 << 31  # they are numbered in int32


class Draw:
    """The random numbers of one call to a generator.

    A part is one independent random word for every element, and each method takes fresh parts. The
    stream advances only on first use, so a call that is refused leaves it where it was.
    """

    def __init__(
        self,
        stream: Stream,
        backend: Backend,
        size: ShapeLike | None,
        parameters: Sequence[Parameter] = (),
    ) -> None:
        self.backend = backend
        self.shape = _shape(size, parameters)
        self._stream = stream
        self._parts = 0

    def resized(self, shape: Shape) -> "Draw":
        """Change the shape of the arrays that this draw gives, and return the draw."""
        self.shape = _shape(shape, ())
        return self

    def operand(self, value: Parameter, dtype: DType) -> Any:
        """Convert an array parameter to a tensor of `dtype`. A number is returned as it is."""
        is_array = isinstance(value, Tensor | np.ndarray)
        return self.backend.asarray(value, dtype) if is_array else value

    def words(self) -> Tensor:
        """Draw uniform uint32s."""
        return record(self.backend, self._generated(RANDOM_WORD, UINT32))

    def uniform(self, dtype: DType) -> Tensor:
        """Draw exact multiples of 2^-24 in float32, or of 2^-53 in float64, in [0, 1)."""
        if dtype == FLOAT32:
            return astype(self.words() >> 8, dtype) * 2.0**-24
        high, low = astype(self.words(), dtype), astype(self.words() >> 11, dtype)
        return high * 2.0**-32 + low * 2.0**-53

    def open_uniform(self, dtype: DType) -> Tensor:
        """Draw uniform floats in (0, 1), spaced more finely near 0, to take logarithms of."""
        high = astype(self.words(), dtype)
        rest = (astype(self.words(), dtype) + 0.5) * 2.0**-32 if dtype == FLOAT64 else 0.5
        return minimum((high + rest) * 2.0**-32, 1 - float(np.finfo(dtype).epsneg))

    def exponential(self, dtype: DType) -> Tensor:
        """Draw positive exponential numbers with a mean of 1."""
        return -log(self.open_uniform(dtype))

    def normal(self, dtype: DType) -> Tensor:
        node = self._generated(RANDOM_NORMAL[dtype], dtype, parts=dtype.itemsize // 4)
        return record(self.backend, node)

    def sample(self, law: Law, *parameters: Tensor) -> Tensor:
        """Draw float64s from `law` by rejection sampling, given float64 `parameters`."""
        part = self._reserved(MAX_TRIES * PARTS_A_TRY)
        given = [build.broadcast(x._node, self.shape) for x in parameters]
        node = Call(Sample(law), self.shape, FLOAT64, (*self.position, part, *given))
        return record(self.backend, node)

    def gamma(self, shape: Tensor) -> Tensor:
        """Draw for `shape + 1` and scale by a power of a uniform, which suits a tiny `shape`."""
        return self.sample("gamma", shape + 1) * exp(-self.exponential(FLOAT64) / abs(shape))

    def log_gamma(self, shape: Tensor) -> Tensor:
        """Draw the logarithm of `gamma`, which does not underflow for a tiny `shape`."""
        return log(self.sample("gamma", shape + 1)) - self.exponential(FLOAT64) / abs(shape)

    def up_to(self, most: Node, words: int) -> Node:
        """Draw integers from 0 to `most`, a uint32 or uint64, from `words` random words each."""
        digits = [self._generated(RANDOM_WORD, UINT32) for _ in range(words)]
        digits += [Constant(np.uint32(0))] * (most.dtype.itemsize // 4 + 1 - words)
        return Apply(
            RANDOM_UP_TO, self.shape, most.dtype, (build.broadcast(most, self.shape), *digits)
        )

    @cached_property
    def position(self) -> tuple[Constant, ...]:
        """Advance the stream, once, and return the words of its key and of this draw's number."""
        return self._stream.next_draw()

    def _generated(self, op: Op, dtype: DType, parts: int = 1) -> Node:
        scalars = (*self.position, self._reserved(parts))
        if self.shape or not self.backend._engine.prefers_host or tracing.active.get():
            return Apply(op, self.shape, dtype, (Iota(self.shape), *scalars))
        # A single number is computed at once on the host, since a Python loop may draw many.
        node = Constant(dtype.type(op.cpu(0, *[scalar.value for scalar in scalars])))
        node.is_piece = True
        return node

    def _reserved(self, parts: int) -> Constant:
        """Reserve `parts` unused parts, and return the number of the first."""
        self._parts += parts
        return Constant(np.uint32(self._parts - parts))


def _shape(size: ShapeLike | None, parameters: Sequence[Parameter]) -> Shape:
    needed: Shape = ()
    for each in filter(None, map(shape_of, parameters)):
        needed = broadcast_shapes(needed, each)
    shape = needed if size is None else as_shape(size)
    if needed and broadcast_shapes(needed, shape) != shape:
        raise ValueError(f"parameters of shape {needed} do not broadcast to the size {shape}")
    if prod(shape) > _MAX_ELEMENTS:
        raise ValueError(f"one draw has at most {_MAX_ELEMENTS:,} elements; make {shape} in parts")
    return shape
