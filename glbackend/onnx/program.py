"""A graph of steps as a function. It runs in jitted stages, with one wait between two of them.

A stage traces every step that it can. A step that needs a value on the host, such as the shape
for a Reshape, is left for a later stage, whose signature has that value. Most models are one stage.
"""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.api.compilation import jitted
from glbackend.core.dtypes import DType
from glbackend.onnx.reading import Port
from glbackend.onnx.steps import OnnxStep
from glbackend.onnx.values import Ints, NeedsWaitError, TensorSequence, Value, is_tracing, needs_run

# Whether a step that raises NeedsWaitError will be run again outside the trace.
can_wait: ContextVar[bool] = ContextVar("glbackend_onnx_can_wait", default=False)


class OnnxProgram:
    """The steps of a model's graph or of a subgraph, with the constants that they read."""

    def __init__(
        self,
        inputs: Sequence[str],
        outputs: Sequence[str],
        steps: Sequence[OnnxStep],
        constants: MutableMapping[str, Value],
        declared: Sequence[Port] = (),
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.declared = declared  # the types of the outputs
        self.steps = _leading_to(outputs, steps)
        read = set(outputs).union(*(step.reads for step in self.steps))
        self.constants = {name: constants[name] for name in read - {*inputs} if name in constants}
        made = {name for step in self.steps for name in step.outputs}
        self.captured = sorted(read - made - {*inputs, *self.constants})
        # Work on weights alone is traced again by each stage that needs it. Handed from one stage
        # to the next, it would be done at every call, and narrow weights would be stored wide.
        self.on_weights: set[OnnxStep] = set()
        fixed = set(self.constants)
        for step in self.steps:
            if step.operator.folds and step.reads <= fixed:
                self.on_weights.add(step)
                fixed.update(step.outputs)
        self._stages: dict[tuple[OnnxStep, ...], _Stage] = {}
        self._first = self.stage(self.steps)
        self.needs_values = self._first.needs_values

    def __call__(self, inputs: Sequence[Value], scope: Mapping[str, Value]) -> list[Value]:
        """Compute the outputs. `scope` has the values that a subgraph reads from outside."""
        values = {name: scope[name] for name in self.captured}
        values.update(zip(self.inputs, inputs, strict=True))
        if is_tracing():
            values.update(self.constants)
            for step in self.steps:
                values.update(step.run(values))
            return [values[name] for name in self.outputs]
        stage: _Stage | None = self._first
        while stage is not None:
            values.update(_read(values, stage.needs_values))
            values, untraced, stage = stage.run(values)
            for step in untraced:
                values.update(step.run(ChainMap(values, self.constants)))
        return [values[name] if name in values else self.constants[name] for name in self.outputs]

    def stage(self, remaining: Iterable[OnnxStep]) -> "_Stage":
        """Return the stage for the `remaining` steps, which is made once."""
        wanted = {*remaining, *self.on_weights}
        steps = tuple(_leading_to(self.outputs, [x for x in self.steps if x in wanted]))
        if steps not in self._stages:
            self._stages[steps] = _Stage(self, steps)
        return self._stages[steps]


class _Stage:
    """The steps that are still to run, as a jitted function that runs as many as it can."""

    def __init__(self, program: OnnxProgram, steps: Sequence[OnnxStep]) -> None:
        self._program, self._steps = program, steps
        made = {name for step in steps for name in step.outputs}
        self.reads = set(program.outputs).union(*(step.reads for step in steps)) - made
        self.needs_values = set[str]().union(*(step.needs_values for step in steps))
        self._jitted = jitted(self._trace, has_state=False)
        self._endings: list[
            tuple[list[OnnxStep], _Stage | None]
        ] = []  # jit returns only plain values

    def run(
        self, values: dict[str, Value]
    ) -> tuple[dict[str, Value], list[OnnxStep], "_Stage | None"]:
        """Run, and return the values still needed, the steps to run untraced and the next stage."""
        kept, ending = self._jitted(_frozen(values, self.reads))
        untraced, following = self._endings[ending]
        return _thawed(kept), untraced, following

    def _trace(self, given: dict[str, Any]) -> tuple[dict[str, Any], int]:
        program, remaining, untraced = self._program, list[OnnxStep](), list[OnnxStep]()
        values = {**program.constants, **_thawed(given)}
        can_wait.set(True)  # a trace has a context of its own
        for step in self._steps:
            if not step.reads <= values.keys():
                remaining.append(step)
                continue
            try:
                values.update(step.run(values))
            except NeedsWaitError:
                lacks_input = any(needs_run(values[name]) for name in step.needs_values)
                (remaining if lacks_input else untraced).append(step)
        following = program.stage(remaining) if remaining else None
        wanted = following.reads if following else set(program.outputs)
        wanted = wanted.union(*(step.reads for step in untraced)) - program.constants.keys()
        if (untraced, following) not in self._endings:
            self._endings.append((untraced, following))
        return _frozen(values, wanted), self._endings.index((untraced, following))


def _read(values: Mapping[str, Value], names: set[str]) -> dict[str, Value]:
    """Download the tensors among `names`, with one transfer for each dtype."""
    groups: defaultdict[DType, dict[str, Tensor]] = defaultdict(dict)
    for name, x in values.items():
        if name in names and isinstance(x, Tensor):
            groups[x.dtype][name] = x
    arrays: dict[str, Value] = {}
    for group in groups.values():
        rest = gl.concat([x.ravel() for x in group.values()]).numpy()
        for name, x in group.items():
            arrays[name], rest = rest[: x.size].reshape(x.shape), rest[x.size :]
    return arrays


class _Frozen(NamedTuple):
    """A host array in hashable form, so that its values are part of a jitted signature."""

    data: bytes
    dtype: DType
    shape: Ints


def _frozen(values: Mapping[str, Value], names: set[str]) -> dict[str, Any]:
    return {name: _freeze(x) for name, x in values.items() if name in names}


def _freeze(x: Value | TensorSequence) -> Any:
    if isinstance(x, TensorSequence):
        return [x.dtype.str, *map(_freeze, x.values)]
    return x if isinstance(x, Tensor) else _Frozen(x.tobytes(), x.dtype, x.shape)


def _thawed(values: Mapping[str, Any]) -> dict[str, Value]:
    return {name: _thaw(x) for name, x in values.items()}


def _thaw(x: Any) -> Any:
    if isinstance(x, list):
        return TensorSequence(np.dtype(x[0]), tuple(map(_thaw, x[1:])))
    return x if isinstance(x, Tensor) else np.frombuffer(x.data, x.dtype).reshape(x.shape)


def _leading_to(outputs: Iterable[str], steps: Sequence[OnnxStep]) -> list[OnnxStep]:
    """Keep only the steps on which `outputs` depend."""
    wanted, kept = set(outputs), []
    for step in reversed(steps):
        if not wanted.isdisjoint(step.outputs):
            wanted |= step.reads
            kept.append(step)
    return kept[::-1]
