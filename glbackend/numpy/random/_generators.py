"""NumPy's two kinds of generator. Both draw from the stream of `gl.random`."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from glbackend.api.indexing import take_along_axis
from glbackend.array.tensor import Backend, scopes
from glbackend.core.dtypes import UINT64
from glbackend.core.layout import as_axis
from glbackend.graph import tracing
from glbackend.graph.streams import Stream
from glbackend.numpy._arguments import as_array
from glbackend.numpy._help import document
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy.random._distributions import Distributions
from glbackend.numpy.random._single_draws import with_single_draws
from glbackend.random.generator import BaseGenerator, Seed, Size, Values, key_of
from glbackend.random.selection import permutations

_STATE_NAME = "Philox4x32-10"


class BitGenerator:
    """A generator's stream, whose `state` can be saved and set."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    @property
    def state(self) -> dict[str, Any]:
        return {"bit_generator": _STATE_NAME, "state": tuple(self._stream.position)}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        if state["bit_generator"] != _STATE_NAME:
            raise ValueError("this state is one of NumPy's own, which have other streams")
        self._stream.restart(*map(int, state["state"]))


@with_single_draws
class Generator(Distributions):
    """`gl.random`'s generator with NumPy's default dtypes, and all of its distributions."""

    @property
    def bit_generator(self) -> BitGenerator:
        return BitGenerator(self._stream)

    def permuted(self, x: Values, *, axis: int | None = None, out: Any = None) -> ndarray:
        """Shuffle each line of `x` along `axis` on its own, or with no axis all of `x`."""
        draw = self._draw_beside((), x)
        array = scopes.run_inside(draw.backend, as_array, x)
        lines = array.ravel() if axis is None else array
        along = as_axis(axis or 0, lines.ndim)
        order = permutations(draw.resized(lines.shape), along)
        result = take_along_axis(lines, order, axis=along).reshape(array.shape)
        return self._result(result, out)

    def spawn(self, n_children: int) -> list[Self]:
        """Make independent generators, whose keys are one draw of this one."""
        keys = self.integers(2**64, size=n_children, dtype=UINT64).tolist()
        return [type(self)(key, device=self._device) for key in keys]

    def multivariate_hypergeometric(
        self, colors: Values, nsample: int, size: Size = None, method: str = "marginals"
    ) -> ndarray:
        """Draw the count of each colour in a sample without replacement. It runs on NumPy."""
        return self._by_numpy("multivariate_hypergeometric", size, colors, nsample, method=method)


def default_rng(
    seed: "Seed | BaseGenerator[Any]" = None, *, device: Backend | None = None
) -> Generator:
    """Make a generator with the stream of `gl.random.default_rng`, and NumPy's dtypes.

    The stream is not NumPy's, so a seed gives other numbers than it does there. `seed` may be None,
    for a fresh stream, an integer or a sequence of them, or a generator. `device` is the backend to
    draw on.
    """
    return Generator._from(seed, device)


document(default_rng, None)


@with_single_draws
class RandomState(Distributions):
    """The legacy generator, whose methods are also this module's functions."""

    _MAY_DESCEND = True

    def seed(self, seed: Seed = None) -> None:
        """Start again, from the stream of `seed`."""
        self._stream.restart(key_of(seed))

    def get_state(self, legacy: bool = True) -> Any:
        """Save the stream's position for `set_state`: as a tuple, or if not `legacy` a dict."""
        state = BitGenerator(self._stream).state
        return tuple(state.values()) if legacy else state

    def set_state(self, state: Any) -> None:
        """Go back to a position that `get_state` saved."""
        named = state if isinstance(state, dict) else {"bit_generator": state[0], "state": state[1]}
        BitGenerator(self._stream).state = named

    def rand(self, *args: int) -> ndarray:
        """Draw uniform floats from 0 to below 1, with the sizes as arguments."""
        return self.random(args)

    def randn(self, *args: int) -> ndarray:
        """Draw standard normal floats, with the sizes as arguments."""
        return self.standard_normal(args)

    def random_sample(self, size: Size = None) -> ndarray:
        """Draw uniform floats from 0 to below 1."""
        return self.random(size)

    def randint(
        self, low: Values, high: Values | None = None, size: Size = None, dtype: DTypeLike = int
    ) -> ndarray:
        """Draw integers from `low` to below `high`, or with no `high` from 0 to below `low`."""
        return self.integers(low, high, size, dtype)

    def random_integers(
        self, low: Values, high: Values | None = None, size: Size = None
    ) -> ndarray:
        """Draw integers from `low` to `high`, or with no `high` from 1 to `low`."""
        first, last = (1, low) if high is None else (low, high)
        return self.integers(first, last, size, endpoint=True)


class SharedState(RandomState):
    """The generator of the module's functions. NumPy's global one is seeded and saved with it.

    SciPy, scikit-learn and pandas draw from that one, and a seed must make them repeat too.
    """

    def seed(self, seed: Seed = None) -> None:
        """Start again from the stream of `seed`, and seed NumPy's global generator too."""
        key = key_of(seed)
        self._stream.restart(key)
        words = key if key is None or key < 2**32 else divmod(key, 2**32)
        if (trace := tracing.recording()) is None:
            np.random.seed(words)
        else:
            trace.formulas.add_effect(partial(np.random.seed, words), None)

    def get_state(self, legacy: bool = True) -> Any:
        """Save the positions of this stream and of NumPy's global one, for `set_state`."""
        state = super().get_state(legacy=False) | {"numpy": np.random.get_state()}
        return tuple(state.values()) if legacy else state

    def set_state(self, state: Any) -> None:
        """Go back to the positions that `get_state` saved."""
        super().set_state(state)
        for numpys in list(state.values() if isinstance(state, dict) else state)[2:]:
            np.random.set_state(numpys)
