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
from glbackend.onnx.program import Program
from glbackend.onnx.reading import Port, shape_text
from glbackend.onnx.values import NeedsWaitError, Value, as_tensor, cast, is_tracing

PAST, PRESENT = "past_key_values.", "present."
IDS, MASK, POSITION_IDS, BRANCH = "input_ids", "attention_mask", "position_ids", "use_cache_branch"

MAX_LENGTH = 512
_BLOCKS = (64, 16, 4, 1)  # the counts of tokens that a prompt is cut into, each with its trace
_LEAST_WINDOW, _WINDOW_GROWTH = 128, 4


def cache_names(model: Model) -> dict[str, str]:
    """Pair each input of a model's cache with the output that continues it."""
    names = [port.name for port in model.inputs if port.name.startswith(PAST)]
    return {name: PRESENT + name.removeprefix(PAST) for name in names}


class Decoder:
    """A language model with its cache: `decoder(token_ids)` gives the next token's logits.

    The model's `past_key_values.*` inputs and `present.*` outputs are named as Optimum and ONNX
    Runtime GenAI name them. The decoder fills in those, the mask and the positions.
    """

    def __init__(self, model: Model, max_length: int = MAX_LENGTH) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"Decoder takes what onnx.load returns, not {type(model).__name__}")
        if not 0 < operator.index(max_length) <= 1 << 24:
            raise ValueError(f"max_length must be from 1 to 2^24, not {max_length}")
        self._form = _Form(model, int(max_length))
        # The state is tensors, so that a replay or a web page can move it on without Python.
        self._length, self._batch = (
            gl.zeros((), dtype=gl.int32, device=model.device) for _ in "12"
        )
        self._known = self._length._node, 0, 0  # what they hold, while the length is that node
        self._sequences: dict[int, _Sequences] = {}

    @property
    def model(self) -> Model:
        return self._form.model

    @property
    def max_length(self) -> int:
        return self._form.max_length

    def __call__(self, token_ids: Any) -> Tensor:
        """Add (batch, count) tokens, and return the (batch, vocabulary) logits after the last.

        Going past `max_length` is a ValueError, and so is another batch size before a `reset`.
        In a jitted or saved function, they raise when the result is read.
        """
        device = gl.default_backend() if is_portable() else self.model.device
        return scopes.run_inside(device, self._call, token_ids)

    def reset(self) -> None:
        """Forget all the tokens."""
        self._length[...] = self._batch[...] = 0
        for sequences in self._sequences.values():
            sequences.caches.clear()

    def _call(self, token_ids: Any) -> Tensor:
        ids = self._form.token_ids(token_ids)
        batch, count = ids.shape
        if count > self.max_length:
            raise ValueError(f"{count} tokens are more than max_length, {self.max_length}")
        return self._in_trace(as_tensor(ids)) if is_tracing() else self._eagerly(ids, batch, count)

    def _in_trace(self, ids: Tensor) -> Tensor:
        form, (batch, count) = self._form, ids.shape
        if form.needs_length:
            raise NeedsWaitError(
                f"this model takes its positions from the shape of its cache or of its mask, so it "
                f"cannot be part of a jitted or exported function. Export it with {POSITION_IDS}"
            )
        is_full = self._length > self.max_length - count
        is_other = (self._length > 0) & (self._batch != batch)
        message = f"the tokens go past max_length, {self.max_length}, or the batch size has changed"
        self._length[...] = requiring(self._length, is_full | is_other, message, ValueError)
        self._batch[...] = gl.where(self._length > 0, self._batch, batch)
        sequences = self._sequences_for(batch)
        sequences.is_captured = True
        # Only the last token needs logits, so it is a block of its own.
        for at in range(0, count - 1, form.blocks[0]):
            sequences.step(ids[:, at : min(at + form.blocks[0], count - 1)], self.max_length)
        logits = sequences.step(ids[:, -1:], self.max_length)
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
            self._sequences = {
                size: x for size, x in self._sequences.items() if x.is_captured or size == batch
            }
        sequences, logits = self._sequences_for(batch), None
        try:
            for at, end in self._form.cut(count):
                block = gl.asarray(ids if count == 1 else ids[:, at:end], copy=True)
                logits = sequences.run(block, length + at)
        except BaseException:
            self._length[...] = length  # so that no part of the prompt stays
            raise
        self._known = self._length._node, length + count, batch
        assert logits is not None
        return logits

    def _sequences_for(self, batch: int) -> "_Sequences":
        if batch not in self._sequences:
            self._sequences[batch] = _Sequences(self._form, self._length)
        return self._sequences[batch]


class _Form:
    """How a model takes its tokens and its cache.

    Grouped attention reads the cache where it lies. Any other graph is given a window of a fixed
    size, padded in front as a batch of prompts is, or else the very tokens.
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

    def program_on(self, caches: Caches, whole: Program) -> Program:
        """Rewrite the model's program to use `caches`, and drop the steps that it then lacks."""
        return Program(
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
    _, heads, _, size = port.shape if len(port.shape or ()) == 4 and port.shape else [None] * 4
    if not (isinstance(heads, int) and isinstance(size, int)) or port.dtype is None:
        raise ValueError(
            f"the model must declare {port.name!r} as (batch, heads, length, size), with numbers "
            f"for heads and size, not {shape_text(port.shape or ())}"
        )
    return gl.empty((batch, heads, 0, size), dtype=port.dtype)


class _Sequences:
    """The caches for one batch size, and the step that adds to them."""

    def __init__(self, form: _Form, length: Tensor) -> None:
        self._form, self._length = form, length
        self.caches = Caches(form.model.device, form.max_length)
        self.is_captured = False  # by a user's trace, which may run at any time
        self._programs: dict[Program, Program] = {}
        self._replay: Callable[..., Tensor | None] | None = None
        self._jitted = jitted(self.step, static=[1], has_state=False)

    def run(self, ids: Tensor, length: int) -> Tensor | None:
        """Replay the step that adds `ids` to `length` tokens."""
        form, total = self._form, length + ids.shape[1]
        window = total if form.needs_length else next(x for x in form.windows if x >= total)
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
        windows = [] if self._form.needs_length else [x for x in self._form.windows if x > length]
        for window in windows if len(windows) > 1 else ():
            self._jitted(token, window)
            self._length[...] = length

    def step(self, ids: Tensor, window: int) -> Tensor | None:
        """Add tokens, with a mask of `window` places. Give the logits, if it is one token."""
        form, (batch, count) = self._form, ids.shape
        program = self._program(form.model._program_to_run())
        start = gl.clip(self._length, 0, window - count)
        positions = (start + gl.arange(count, dtype=gl.int32))[None]
        tokens = gl.arange(window, dtype=gl.int32) + (start + (count - window))  # at each place
        given: dict[str, Any] = {
            IDS: gl.asarray(requiring(ids, ids < 0, "a token id is negative"), int),
            MASK: gl.broadcast_to(tokens >= 0, (batch, window)),
            POSITION_IDS: gl.broadcast_to(positions, (batch, count)),
        }
        values: dict[str, Value] = {START: start, POSITIONS: positions}
        for name, port in form.ports.items():
            if name in (MASK, POSITION_IDS):
                values[name] = cast(given[name], port.dtype or gl.int64)
            elif name == IDS:
                values[name] = form.model._input(port, given[name], program)
            else:
                values[name] = np.ones(1, bool)  # the branch, or a past that nothing reads
        earlier = tokens[: window - count]
        for port in form.windowed:
            rows = self.caches.read(port.name, _past_like(port, batch))
            past = gl.take(rows, gl.clip(earlier, 0, form.max_length - 1), axis=2)
            values[port.name] = gl.where(earlier[:, None] >= 0, past, 0)
        logits, *presents = program([values[name] for name in program.inputs], {})
        for port, present in zip(form.windowed, presents, strict=True):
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

    def _program(self, whole: Program) -> Program:
        """Make the model's program use these caches."""
        if whole not in self._programs:
            self._programs[whole] = self._form.program_on(self.caches, whole)
        return self._programs[whole]
