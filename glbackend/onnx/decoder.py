"""Runs a language model a few tokens at a time, and keeps its cache."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import glbackend as gl
from glbackend import Tensor
from glbackend.api.compilation import jitted
from glbackend.array.tensor import scopes
from glbackend.graph.tracing import is_portable
from glbackend.onnx.caches import (
    GROUPED_ATTENTION,
    POSITIONS,
    START,
    Caches,
    all_steps,
    owned_steps,
    with_caches,
)
from glbackend.onnx.model import Model
from glbackend.onnx.ops.indexing import requiring
from glbackend.onnx.program import OnnxProgram
from glbackend.onnx.reading import Port, shape_text
from glbackend.onnx.values import NeedsWaitError, Value, as_tensor, cast, is_tracing

PAST, PRESENT = "past_key_values.", "present."
IDS, MASK, POSITION_IDS, BRANCH = "input_ids", "attention_mask", "position_ids", "use_cache_branch"

MAX_LENGTH = 512
_BLOCKS = (64, 16, 4, 1)  # the counts of tokens that a prompt is cut into, each with its trace
# Each window costs a trace at the first token, and its padding costs work at every token.
_LEAST_WINDOW, _WINDOW_GROWTH = 128, 4


def cache_names(model: Model) -> dict[str, str]:
    """Pair each input of a model's cache with the output that continues it."""
    names = [port.name for port in model.inputs if port.name.startswith(PAST)]
    return {name: PRESENT + name.removeprefix(PAST) for name in names}


class Decoder:
    """Run a language model a few tokens at a time, with its key-value cache on the device.

    The model's `past_key_values.*` inputs and `present.*` outputs are named as Optimum and ONNX
    Runtime GenAI name them. The decoder fills in those, the mask and the positions.

    Args:
        model: what `load` returns.
        max_length: how many tokens the cache holds, counting the prompt's.

    Raises:
        ValueError: the model has no such cache, or has an input that cannot be filled in.
    """

    def __init__(self, model: Model, max_length: int = MAX_LENGTH) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"Decoder takes what onnx.load returns, not {type(model).__name__}")
        if not 0 < operator.index(max_length) <= 1 << 24:
            raise ValueError(f"max_length must be from 1 to 2^24, not {max_length}")
        self._interface = _Interface(model, int(max_length))
        # The state is tensors, so that a replay or a web page can move it on without Python.
        self._length, self._batch = (
            gl.zeros((), dtype=gl.int32, device=model.device) for _ in "12"
        )
        # The host's copy of both saves a download. It is valid until the length's node changes.
        self._known = self._length._node, 0, 0
        self._states: dict[int, _BatchState] = {}

    @property
    def model(self) -> Model:
        """The model that the decoder runs."""
        return self._interface.model

    @property
    def max_length(self) -> int:
        """The number of tokens that the cache can hold."""
        return self._interface.max_length

    def __call__(self, token_ids: Any) -> Tensor:
        """Add (batch, count) tokens, and return the (batch, vocabulary) logits after the last.

        In a jitted or saved function, the errors are raised when the result is read.

        Raises:
            ValueError: the tokens go past `max_length`, or the batch size changes before a `reset`.
            IndexError: an id is not in the vocabulary.
        """
        device = gl.default_backend() if is_portable() else self.model.device
        return scopes.run_inside(device, self._call, token_ids)

    def reset(self) -> None:
        """Empty the cache, to start a new text or to recover from a failed call."""
        self._length[...] = self._batch[...] = 0
        for state in self._states.values():
            state.caches.clear()

    def _call(self, token_ids: Any) -> Tensor:
        ids = self._interface.token_ids(token_ids)
        batch, count = ids.shape
        if count > self.max_length:
            raise ValueError(f"{count} tokens are more than max_length, {self.max_length}")
        return self._in_trace(as_tensor(ids)) if is_tracing() else self._eagerly(ids, batch, count)

    def _in_trace(self, ids: Tensor) -> Tensor:
        interface, (batch, count) = self._interface, ids.shape
        if interface.needs_length:
            raise NeedsWaitError(
                f"this model takes its positions from the shape of its cache or of its mask, so it "
                f"cannot be part of a jitted or exported function. Export it with {POSITION_IDS}"
            )
        is_full = self._length > self.max_length - count
        is_other = (self._length > 0) & (self._batch != batch)
        message = f"the tokens go past max_length, {self.max_length}, or the batch size has changed"
        self._length[...] = requiring(self._length, is_full | is_other, message, ValueError)
        self._batch[...] = gl.where(self._length > 0, self._batch, batch)
        state = self._state_for(batch)
        state.is_captured = True
        # Only the last token needs logits, so it is a block of its own.
        for at in range(0, count - 1, interface.blocks[0]):
            state.step(ids[:, at : min(at + interface.blocks[0], count - 1)], self.max_length)
        logits = state.step(ids[:, -1:], self.max_length)
        assert logits is not None
        return logits

    def _eagerly(self, ids: Value, batch: int, count: int) -> Tensor:
        node, length, old_batch = self._known
        if node is not self._length._node:
            length, old_batch = gl.stack([self._length, self._batch]).tolist()
        if length and batch != old_batch:
            raise ValueError(f"the cache holds a batch of {old_batch}, not {batch}; reset it first")
        if length + count > self.max_length:
            raise ValueError(
                f"{count} more tokens after {length} go past max_length, {self.max_length}"
            )
        if not length:
            self._batch[...] = batch
            # Only now, with no tokens in them, can the caches of other batch sizes be freed.
            self._states = {
                size: x for size, x in self._states.items() if x.is_captured or size == batch
            }
        state, logits = self._state_for(batch), None
        try:
            for at, end in self._interface.cut(count):
                block = gl.asarray(ids if count == 1 else ids[:, at:end], copy=True)
                logits = state.run(block, length + at)
        except BaseException:
            self._length[...] = length  # so that no part of the prompt stays
            raise
        self._known = self._length._node, length + count, batch
        assert logits is not None
        return logits

    def _state_for(self, batch: int) -> "_BatchState":
        if batch not in self._states:
            self._states[batch] = _BatchState(self._interface, self._length)
        return self._states[batch]


class _Interface:
    """How a model takes its tokens and its cache.

    `GroupQueryAttention` steps (`owned`) read the cache in place. Any other model gets a copy of
    each past (`windowed`), padded in front to one of a few sizes so that tokens share their traces.
    If padding could change the result (`needs_length`), each length gets its own trace instead.
    """

    def __init__(self, model: Model, max_length: int) -> None:
        self.model, self.max_length = model, max_length
        self.ports = {port.name: port for port in model.inputs}
        self.presents = cache_names(model)
        outputs = {port.name: port for port in model.outputs}
        others = [name for name in outputs if not name.startswith(PRESENT)]
        if not self.presents or IDS not in self.ports or not others:
            raise ValueError(
                f"a decoder needs the inputs {IDS} and {PAST}*, and logits, but this is {model!r}"
            )
        if lacking := [name for name in self.presents.values() if name not in outputs]:
            raise ValueError(f"the model has no output {lacking[0]!r} to continue its cache")
        if unknown := self.ports.keys() - {IDS, MASK, POSITION_IDS, BRANCH, *self.presents}:
            raise ValueError(f"a decoder cannot fill in the model's input {min(unknown)!r}")
        self.logits = outputs["logits" if "logits" in outputs else others[0]]
        program = model._program
        self.owned = owned_steps(program, self.presents)
        self.windowed = [] if self.owned else [self.ports[name] for name in self.presents]
        for port in self.windowed:
            _past_like(port, 1)
        self.needs_length = self._padding_shows()
        # The cached branch of a merged model was exported for one token.
        is_single = BRANCH in self.ports or (self.ports[IDS].shape or ())[1:] == (1,)
        self.blocks = (1,) if is_single else _BLOCKS
        self.windows = [max_length]
        while self.windowed and self.windows[0] >= 2 * _LEAST_WINDOW:
            self.windows.insert(0, max(self.windows[0] // _WINDOW_GROWTH, _LEAST_WINDOW))

    def program_on(self, caches: Caches, whole: OnnxProgram) -> OnnxProgram:
        """Rewrite the model's program to use `caches`, without the steps that become unused."""
        return OnnxProgram(
            [*whole.inputs, START, POSITIONS],
            [self.logits.name, *(self.presents[port.name] for port in self.windowed)],
            with_caches(whole.steps, self.owned, caches),
            whole.constants,
        )

    def _padding_shows(self) -> bool:
        """Tell whether padding in front of the mask and the cache could change the logits."""
        program = self.program_on(Caches(self.model.device, self.max_length), self.model._program)
        steps, masks = list(all_steps(program)), {MASK}
        for step in steps:
            if step.kind in ("Cast", "Identity") and step.inputs[0] in masks:
                masks.add(step.outputs[0])
        readers = {step.kind for step in steps if not masks.isdisjoint(step.inputs)}
        if self.owned:  # positions may come from the mask's size, and a bias starts at token 0
            has_bias = any(any(step.inputs[10:11]) for step in self.owned)
            return has_bias or not readers.isdisjoint(("Shape", "Size"))
        # A model that counts the mask's ones takes the padding to be at the end.
        return (
            not readers - {"Cast", "Identity", "Shape"}
            or not readers.isdisjoint(("ReduceSum", "com.microsoft.EmbedLayerNormalization"))
            or not any(POSITION_IDS in step.inputs for step in steps if step.kind != "Shape")
            or any(step.kind == GROUPED_ATTENTION for step in steps)
        )

    def token_ids(self, given: Any) -> Value:
        """Check the tokens, and on the host their values too, before the cache changes.

        They become int32, so that ids of every kind share their traces.
        """
        ids = given if isinstance(given, Tensor) else np.asarray(given)
        if ids.ndim != 2 or not ids.size:
            raise ValueError(f"token ids must have shape (batch, count), not {ids.shape}")
        if ids.dtype.kind not in "iu":
            raise TypeError(f"token ids must be integers, not {ids.dtype}")
        if isinstance(ids, Tensor):
            if ids.device is not self.model.device and not is_portable():
                raise ValueError("the token ids are on another backend; move them with to_device")
            return ids if ids.dtype == gl.int32 else gl.convert(ids, gl.int32)
        declared = (self.logits.shape or [None])[-1]
        vocabulary = declared if isinstance(declared, int) else 1 << 31
        if (strange := ids[(ids < 0) | (ids >= vocabulary)]).size:
            raise IndexError(f"token id {strange[0]} is out of range for {vocabulary} tokens")
        return ids.astype(np.int32)

    def cut(self, count: int) -> Iterator[tuple[int, int]]:
        """Yield each block's start and end. Only the last token needs logits, so it is alone."""
        at = 0
        for size in self.blocks:
            while at + size < count:
                yield at, (at := at + size)
        yield at, count


def _past_like(port: Port, batch: int) -> Tensor:
    """Make a past of length 0, with the declared heads, head size and dtype."""
    _, heads, _, size = port.shape if len(port.shape or ()) == 4 and port.shape else [None] * 4
    if not (isinstance(heads, int) and isinstance(size, int)) or port.dtype is None:
        raise ValueError(
            f"the model must declare {port.name!r} as (batch, heads, length, size), with numbers "
            f"for heads and size, not {shape_text(port.shape or ())}"
        )
    return gl.empty((batch, heads, 0, size), dtype=port.dtype)


class _BatchState:
    """The caches for one batch size, and the step that adds to them."""

    def __init__(self, interface: _Interface, length: Tensor) -> None:
        self._interface, self._length = interface, length
        self.caches = Caches(interface.model.device, interface.max_length)
        self.is_captured = False  # by a user's trace, which may run at any time
        self._programs: dict[OnnxProgram, OnnxProgram] = {}
        self._replay: Callable[..., Tensor | None] | None = None
        self._jitted = jitted(self.step, static=[1], has_state=False)

    def run(self, ids: Tensor, length: int) -> Tensor | None:
        """Replay the step that adds `ids` to `length` tokens."""
        interface, total = self._interface, length + ids.shape[1]
        window = (
            total if interface.needs_length else next(x for x in interface.windows if x >= total)
        )
        try:
            if self._replay is None:
                self._trace_windows(gl.asarray(ids[:, :1], copy=True), length)
                self._replay = self._jitted
            return self._replay(ids, window)
        except NeedsWaitError:
            self._replay = self.step  # whose program then runs in stages
            return self.step(ids, window)

    def _trace_windows(self, token: Tensor, length: int) -> None:
        """Add a token in each window and take it back, so that no later token waits for a trace."""
        windows = (
            []
            if self._interface.needs_length
            else [x for x in self._interface.windows if x > length]
        )
        for window in windows if len(windows) > 1 else ():
            self._jitted(token, window)
            self._length[...] = length

    def step(self, ids: Tensor, window: int) -> Tensor | None:
        """Add tokens, with a mask of `window` places. Give the logits, if it is one token."""
        interface, (batch, count) = self._interface, ids.shape
        program = self._program(interface.model._program_to_run())
        start = gl.clip(self._length, 0, window - count)
        positions = (start + gl.arange(count, dtype=gl.int32))[None]
        tokens = gl.arange(window, dtype=gl.int32) + (start + (count - window))  # at each place
        given: dict[str, Any] = {
            IDS: gl.asarray(requiring(ids, ids < 0, "a token id is negative"), int),
            MASK: gl.broadcast_to(tokens >= 0, (batch, window)),
            POSITION_IDS: gl.broadcast_to(positions, (batch, count)),
        }
        values: dict[str, Value] = {START: start, POSITIONS: positions}
        for name, port in interface.ports.items():
            if name in (MASK, POSITION_IDS):
                values[name] = cast(given[name], port.dtype or gl.int64)
            elif name == IDS:
                values[name] = interface.model._input(port, given[name], program)
            else:
                values[name] = np.ones(1, bool)  # the branch, or a past that nothing reads
        earlier = tokens[: window - count]
        for port in interface.windowed:
            rows = self.caches.read(port.name, _past_like(port, batch))
            past = gl.take(rows, gl.clip(earlier, 0, interface.max_length - 1), axis=2)
            values[port.name] = gl.where(earlier[:, None] >= 0, past, 0)
        logits, *presents = program([values[name] for name in program.inputs], {})
        for port, present in zip(interface.windowed, presents, strict=True):
            like = _past_like(port, batch)
            if (
                present.shape != (*like.shape[:2], window, like.shape[3])
                or present.dtype != like.dtype
            ):
                raise ValueError(
                    f"the output that continues {port.name!r} is not that and the new tokens"
                )
            self.caches.append(port.name, as_tensor(present)[:, :, -count:], start)
        self._length[...] = start + count
        return gl.asarray(logits, copy=True).reshape(batch, -1) if count == 1 else None

    def _program(self, whole: OnnxProgram) -> OnnxProgram:
        """Return the version of the model's program that uses these caches."""
        if whole not in self._programs:
            self._programs[whole] = self._interface.program_on(self.caches, whole)
        return self._programs[whole]
