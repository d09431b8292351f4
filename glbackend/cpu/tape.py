"""An expression as a list of NumPy calls, worked out once for each structure."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.kernels.expression import GATHER, Expression, Instruction
from glbackend.ops.record import Op

_HEAVY = 32  # an op's cost


class Call(NamedTuple):
    """One instruction. Values are named by the instructions that give them."""

    at: int
    function: Callable[..., Any]
    is_ufunc: bool
    dtype: DType
    arguments: tuple[int, ...]
    source: int | None = None  # the input that a gather reads
    is_light: bool = True  # or else it makes temporaries of its own, mostly in float64
    last_reads: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()  # those that a ufunc may overwrite, if they have its shape


@lru_cache(maxsize=256)
def tape_for(expression: Expression) -> tuple[Call, ...]:
    """The calls for all that `expression` computes rather than reads."""
    calls = {
        at: _call(at, instruction)
        for at, instruction in enumerate(expression.instructions)
        if isinstance(instruction.action, Op) or instruction.action == GATHER
    }
    last_reader = {value: at for at, call in calls.items() for value in call.arguments}
    # Any other kernel may return its argument, so only ufuncs' results are known to be unshared.
    private = {at for at, call in calls.items() if call.is_ufunc}
    private -= {value for call in calls.values() if not call.is_ufunc for value in call.arguments}
    tape = []
    for at, call in calls.items():
        ending = tuple(value for value in set(call.arguments) if last_reader[value] == at)
        spare = tuple(v for v in ending if v in private and calls[v].dtype == call.dtype)
        tape.append(call._replace(last_reads=ending, spare=spare))
    return tuple(tape)


def play(tape: Sequence[Call], values: dict[int, Any], inputs: Sequence[Array], out: Array) -> None:
    """Fill `out`, starting from `values`, which holds what the expression reads and is used up."""
    last, shape = tape[-1].at, out.shape
    for at, function, is_ufunc, dtype, names, source, _, last_reads, spare in tape:
        arguments = [values[name] for name in names]
        if source is not None:
            arguments.insert(0, inputs[source])
        if is_ufunc and at == last:
            function(*arguments, out=out)
            return
        for name in spare:
            if values[name].shape == shape:
                values[at] = function(*arguments, out=values[name])
                break
        else:
            values[at] = np.asarray(function(*arguments), dtype)
        for name in last_reads:
            del values[name]
    out[...] = values[last]


def _call(at: int, instruction: Instruction) -> Call:
    op, dtype, arguments = instruction
    if not isinstance(op, Op):
        return Call(at, np.take, False, dtype, arguments[1:], arguments[0])
    function = op.complex_cpu if op.complex_cpu and dtype.kind == "c" else op.cpu
    if op.takes_dtype:
        function = partial(op.cpu, dtype=dtype)
    is_ufunc = isinstance(function, np.ufunc)
    return Call(at, function, is_ufunc, dtype, arguments, is_light=is_ufunc or op.cost < _HEAVY)
