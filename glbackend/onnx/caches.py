"""The keys and values of the tokens that a decoder has seen, and the steps that read them there."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import glbackend as gl
from glbackend import Backend, Tensor
from glbackend.array.tensor import record
from glbackend.graph.nodes import Call
from glbackend.graph.tracing import untraced
from glbackend.kernels.movement import Append, padded_size
from glbackend.onnx.operators import Operator
from glbackend.onnx.ops.grouped_attention import angles_at, attend_from, rotated_heads
from glbackend.onnx.program import OnnxProgram
from glbackend.onnx.steps import OnnxStep

GROUPED_ATTENTION = "com.microsoft.GroupQueryAttention"
# The names of two values that a decoder gives these steps. No exporter writes such names.
START, POSITIONS = "decoder:start", "decoder:positions"


class Caches:
    """A matrix for each cache, with a row for each token. Unfilled rows may hold anything."""

    def __init__(self, device: Backend, max_length: int) -> None:
        self._device, self._max_length = device, max_length
        self._rows: dict[str, Tensor] = {}

    def read(self, name: str, like: Tensor) -> Tensor:
        """View a cache as (batch, heads, max_length, size), with the other sizes from `like`."""
        batch, heads, _, size = like.shape
        rows = self._rows_for(name, like)[:, : batch * heads * size]
        return gl.moveaxis(rows.reshape(self._max_length, batch, heads, size), 0, 2)

    def append(self, name: str, new: Tensor, start: Tensor) -> None:
        """Write (batch, heads, count, size) keys or values, from the row `start` on."""
        rows, flat = self._rows_for(name, new), gl.moveaxis(new, 2, 0).reshape(new.shape[2], -1)
        if spare := rows.shape[1] - flat.shape[1]:
            flat = gl.nn.pad(flat, (0, spare))
        nodes = rows._node, flat._node, start._node
        rows[...] = record(flat.device, Call(Append(), rows.shape, rows.dtype, nodes))

    def clear(self) -> None:
        """Overwrite the rows, and with them any failed check that they carry."""
        for rows in self._rows.values():
            rows[...] = 0

    def _rows_for(self, name: str, like: Tensor) -> Tensor:
        # Files do not always declare the size of a head, so the first tokens decide it.
        if name not in self._rows:
            shape = self._max_length, padded_size(prod(like.shape[:2]) * like.shape[3])
            zeros = partial(gl.zeros, shape, dtype=like.dtype, device=self._device)
            self._rows[name] = untraced(zeros)
        return self._rows[name]


def all_steps(program: OnnxProgram) -> Iterator[OnnxStep]:
    """List a program's steps, with those of its subgraphs."""
    for step in program.steps:
        yield step
        for value in step.attributes.values():
            if isinstance(value, OnnxProgram):
                yield from all_steps(value)


def owned_steps(program: OnnxProgram, presents: Mapping[str, str]) -> list[OnnxStep]:
    """List the grouped attention steps, if no other step reads or writes any part of the cache."""
    readers = Counter(name for step in program.steps for name in step.reads)
    steps = [step for step in program.steps if step.kind == GROUPED_ATTENTION]
    pairs = {
        x: y for step in steps for x, y in zip(step.inputs[3:5], step.outputs[1:], strict=False)
    }
    is_private = all((readers[past], readers[present]) == (1, 0) for past, present in pairs.items())
    return steps if pairs == presents and is_private else []


def with_caches(
    steps: Sequence[OnnxStep], owned: Sequence[OnnxStep], caches: Caches
) -> list[OnnxStep]:
    """Have the `owned` steps add to the caches, and read them in place, up to their length."""
    result, turned = [], set()
    for step in steps:
        if step not in owned:
            result.append(step)
            continue
        cos, sin, positions, added, sinks = [*step.inputs[7:], *[""] * 5][:5]
        angles = ["", ""]
        if step.attributes.get("do_rotary"):
            if not (cos and sin):
                raise ValueError(f"{step.label}: do_rotary needs the cosines and the sines")
            lookup = [cos, sin, positions or POSITIONS]
            angles = [f"{lookup}:cos", f"{lookup}:sin"]
            if angles[0] not in turned:  # all the layers share one lookup
                turned.add(angles[0])
                result.append(OnnxStep(step.label, Operator(angles_at), lookup, angles))
        operator = Operator(partial(attend_cached, caches, step.inputs[3]))
        inputs = [START, *step.inputs[:3], *angles, added, sinks]
        outputs = step.outputs[:1]
        result.append(replace(step, operator=operator, inputs=inputs, outputs=outputs, alike=()))
    return result


def attend_cached(
    caches: Caches,
    name: str,
    start: Tensor,
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    cos: Tensor | None,
    sin: Tensor | None,
    added: Tensor | None,
    sinks: Tensor | None,
    **attributes: Any,
) -> Tensor:
    """Run grouped attention on the cache `name`, after adding the new keys and values to it."""
    angles = [x for x in (cos, sin) if x is not None]
    query, new = rotated_heads([query, key, value], angles, **attributes)
    caches.append(name, new, start)
    seen, count = caches.read(name, new), new.shape[1] // 2
    return attend_from(start, [query, seen[:, :count], seen[:, count:]], added, sinks, **attributes)
