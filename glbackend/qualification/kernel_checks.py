"""Runs a function of arrays on a backend and on NumPy in float64, and compares the results."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import glbackend as gl
from glbackend.core.dtypes import DOUBLES, WIDE, Array
from glbackend.qualification.references import layers
from glbackend.qualification.ulp import worst_first

_NUMPY = SimpleNamespace(
    **vars(np) | {"fft": np.fft},  # NumPy imports it on first use
    nn=layers,
    lut=lambda x, table: table[x],
    jit=lambda function: function,
)


class RandomInput(NamedTuple):
    """Describes a random array: normal floats, or integers from `low` up to `high`."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    low: int = 0
    high: int = 0

    def draw(self, rng: np.random.Generator) -> Array:
        if self.high:
            return rng.integers(self.low, self.high, self.shape).astype(self.dtype)
        if np.dtype(self.dtype) not in WIDE:
            return rng.standard_normal(self.shape, np.float32).astype(self.dtype)
        real, imag = rng.standard_normal((2, *self.shape))
        return (real + 1j * imag if "complex" in self.dtype else real).astype(self.dtype)


class KernelCase(NamedTuple):
    """A call that runs on a backend and on NumPy, with its inputs and its tolerance."""

    name: str
    function: Callable[..., Any]  # of a namespace and the inputs; it gives an array or a tuple
    inputs: tuple[RandomInput, ...]
    tolerance: float  # as a share of the largest result; 0 asks for the very same values

    @property
    def needs_doubles(self) -> bool:
        return any(np.dtype(each.dtype) in DOUBLES for each in self.inputs)

    def arrays(self) -> list[Array]:
        rng = np.random.default_rng(0)
        return [each.draw(rng) for each in self.inputs]

    def run(self, backend: gl.Backend) -> list[Array]:
        with backend:
            results = _as_tuple(self.function(gl, *map(backend.asarray, self.arrays())))
            gl.realize(*results)
            return [result.numpy() for result in results]

    def expected(self) -> list[Array]:
        wide = [x * np.float64(1) if x.dtype.kind in "fc" else x for x in self.arrays()]
        return [np.asarray(result) for result in _as_tuple(self.function(_NUMPY, *wide))]


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def wrong_results(case: KernelCase, backend: gl.Backend) -> list[str]:
    """Run a case, and describe each result that differs from NumPy's."""
    faults = []
    for got, want in zip(case.run(backend), case.expected(), strict=True):
        if got.shape != want.shape:
            faults.append(f"gave the shape {got.shape}, not {want.shape}")
            continue
        allowed = case.tolerance * np.abs(want[np.isfinite(want)]).max(initial=0)
        if allowed or want.dtype.kind not in "iu":
            wrong = ~np.isclose(got, want, rtol=0, atol=allowed, equal_nan=True)
        else:  # `isclose` would round 64-bit integers
            wrong = got != want
        if wrong.any():
            worst = worst_first(got[wrong], want[wrong], relative=False)[0]
            at = tuple(np.argwhere(wrong)[worst].tolist())
            count = f"{wrong.sum():,} of {got.size:,} wrong"
            faults.append(f"{count}: the worst, at {at}, is {got[at]!s} and not {want[at]!s}")
    return faults
