"""One node of a model, ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glbackend import Tensor
from glbackend.core.dtypes import FLOAT16
from glbackend.core.errors import UnsupportedError
from glbackend.onnx import halves
from glbackend.onnx.operators import Operator
from glbackend.onnx.values import (
    MAX_HOST_ELEMENTS,
    NeedsWaitError,
    TensorSequence,
    Value,
    as_array,
    as_tensor,
    cast,
    run_on_numpy,
)

# The errors that are raised again with the node's name in front.
_EXPLAINED = (
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    ZeroDivisionError,
    UnsupportedError,
    NeedsWaitError,
    np.exceptions.AxisError,
)
# The positions of the weights and of their zero points among each op's inputs.
INTEGER_PRODUCTS = {
    "MatMulInteger": (1, 3),
    "QLinearMatMul": (3, 5),
    "com.microsoft.DynamicQuantizeMatMul": (1, 3),
    "com.microsoft.MatMulIntegerToFloat": (1, 5),
    "com.microsoft.QAttention": (1, 7),
}


@dataclass(eq=False)
class OnnxStep:
    """A node's op and attributes, with the names of the values that it reads and makes."""

    label: str
    operator: Operator
    inputs: Sequence[str]  # "" for an optional one that is left out, and so for the outputs
    outputs: Sequence[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    captured: Sequence[str] = ()  # what its subgraphs read from outside
    alike: Sequence[Sequence[int]] = ()  # groups of inputs that must have one dtype
    kind: str = ""  # the name of its op
    takes_unrounded: bool = False  # whether it does float16 work in float32
    stays_unrounded: bool = False  # whether all its readers do
    is_widened: bool = False  # whether `widening.py` has made its weights float32

    def __post_init__(self) -> None:
        self.reads = {*self.inputs, *self.captured} - {""}
        self.needs_values = {
            name for at, name in enumerate(self.inputs) if self.operator.input(at).needs_value
        } - {""}

    def run(self, values: Mapping[str, Value], host_only: bool = False) -> dict[str, Value]:
        """Compute the results by name. With `host_only`, give none unless they are small arrays."""
        given = [values[name] if name else None for name in self.inputs]
        try:
            self._check_dtypes(given)
            results = None
            if self.operator.folds and not any(
                isinstance(x, Tensor | TensorSequence) for x in given
            ):
                results = run_on_numpy(self._folded, given)
            if results is None and not host_only:
                if unrounded := self._run_unrounded(values):
                    return unrounded
                results = self._results(given, {name: values[name] for name in self.captured})
        except _EXPLAINED as error:
            if type(error) not in _EXPLAINED:
                raise
            raise type(error)(f"{self.label}: {error}") from error
        if results is None:
            return {}
        return {name: x for name, x in zip(self.outputs, results, strict=True) if name}

    def _run_unrounded(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Run float16 work in float32. Any other work is not run, and gives no results."""
        if not self.takes_unrounded:
            return {}
        if (given := halves.unrounded_inputs(self.kind, self.inputs, values)) is None:
            return {}
        (name,), (result,) = self.outputs, self._results(given, {})
        kept = {halves.unrounded_name(name): result} if self.stays_unrounded else {}
        return {name: cast(as_tensor(result), FLOAT16), **kept}

    def _check_dtypes(self, given: list[Value | None]) -> None:
        for group in self.alike:
            dtypes = {x.dtype for at in group if (x := given[at]) is not None}
            if len(dtypes) > 1:
                raise TypeError(f"its inputs must have one dtype, not {sorted(map(str, dtypes))}")
        if self.kind in INTEGER_PRODUCTS and not self.is_widened:
            weights = given[INTEGER_PRODUCTS[self.kind][0]]
            if weights is not None and weights.dtype not in (np.int8, np.uint8):
                raise TypeError(f"it multiplies int8 or uint8, not {weights.dtype}")

    def _folded(self, given: list[Value | None]) -> list[Value] | None:
        """Compute the results as arrays, or return None if they are too large for the host."""
        results = self._results(given, {})  # pending, so a large one has cost nothing yet
        if any(isinstance(x, TensorSequence) or x.size > MAX_HOST_ELEMENTS for x in results):
            return None
        return [as_array(x) for x in results]

    def _results(self, given: list[Value | None], scope: dict[str, Value]) -> list[Value]:
        operator, options = self.operator, self.attributes
        if "scope" in operator.filled_in:
            options = {**options, "scope": scope}
        inputs = [None if x is None else operator.input(at).take(x) for at, x in enumerate(given)]
        found = operator.function(*inputs, **options)
        results: list[Any] = list(found) if isinstance(found, list | tuple) else [found]
        if len(results) < len(self.outputs):
            raise ValueError(f"it has {len(results)} results, not {len(self.outputs)}")
        results = [x if isinstance(x, Tensor | TensorSequence) else np.asarray(x) for x in results]
        return results[: len(self.outputs)]
