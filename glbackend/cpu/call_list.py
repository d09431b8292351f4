"""Turns an expression into a list of NumPy calls on registers, once for each structure.

A register is a place in a list of arrays: one for each instruction, and a last one for the result.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from operator import itemgetter, or_
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glbackend.core import forks
from glbackend.core.dtypes import FLOAT16, Array, DType
from glbackend.kernels.expression import GATHER, LOAD, OWN_INDEX, SCALAR, Expression, Instruction
from glbackend.ops.casts import ASTYPE
from glbackend.ops.comparison import CLIP
from glbackend.ops.record import Op

OUT = -1  # the result's register

# A function whose last argument is the array to fill, and what picks its arguments.
Call: TypeAlias = tuple[Callable[..., Any], Callable[[list[Any]], tuple[Any, ...]]]

_PASS_NANOSECONDS = 0.12  # an element, for a ufunc as simple as `add`
_INSTRUCTION_NANOSECONDS = 0.012  # of an op's cost
_COMPOSED_SLOWDOWN = 5  # of an op that is several NumPy calls, against one ufunc
_GATHER_NANOSECONDS = 1.0  # an element


class CallList(NamedTuple):
    calls: tuple[Call, ...]
    scratch: tuple[tuple[int, DType, int], ...]  # each one's register, dtype and varying axes
    tables: tuple[tuple[int, int], ...]  # each gather's register for its input, and that input
    for_ufuncs: frozenset[int]  # the instructions that only ufuncs read
    overwritable: tuple[int, ...]  # inputs that the result may replace, if they are unshared
    nanoseconds: float  # for an element, roughly
    is_streamed: bool  # it is one call, which makes no temporaries
    has_user_code: bool


@lru_cache(maxsize=1024)
def call_list_for(
    expression: Expression, reads: tuple[int, ...], every_axis: int, early: bool
) -> CallList:
    """List the calls that compute `expression`, reusing scratch arrays that are no longer read.

    `reads` has, for each instruction, a bit for each axis along which what it reads varies. A value
    is computed at length 1 along the others. With `early`, the result's array serves as scratch.
    """
    instructions = expression.instructions
    sources = {at: _sources(each) for at, each in enumerate(instructions) if _computes(each)}
    last_reader = {value: at for at, values in sources.items() for value in values}
    varying = list(reads)
    places = list(range(len(instructions)))  # each value's register
    scratch: dict[int, tuple[DType, int]] = {}
    free: dict[tuple[DType, int], list[int]] = {}
    for at, values in sources.items():
        varying[at] = reduce(or_, [varying[value] for value in values])
        for value in dict.fromkeys(reversed(values)):
            if value in sources and last_reader[value] == at:
                free.setdefault(scratch[places[value]], []).append(places[value])
        kind = instructions[at].dtype, varying[at]
        places[at] = free[kind].pop() if free.get(kind) else at
        scratch[places[at]] = kind

    last = len(instructions) - 1
    if last in sources and varying[last] == every_axis:
        held = places[last]
        places = [OUT if early and place == held else place for place in places[:-1]] + [OUT]
    calls: list[Call] = []
    tables: list[tuple[int, int]] = []
    for at, values in sources.items():
        action, dtype, arguments = instructions[at]
        registers = [places[value] for value in (*values, at)]
        if isinstance(action, Op):
            calls.append((_filler(action, dtype), itemgetter(*registers)))
        else:
            tables.append((len(instructions) + len(tables), arguments[0]))
            calls.append((_gather, itemgetter(tables[-1][0], *registers)))
    if places[last] != OUT:
        calls.append((_copy, itemgetter(places[last], OUT)))

    ops = expression.ops
    composed = [at for at in sources if not _is_ufunc(instructions[at])]
    first_write = places.index(OUT) if OUT in places else len(places)
    return CallList(
        tuple(calls),
        tuple((place, *kind) for place, kind in scratch.items() if place in places),
        tuple(tables),
        frozenset(last_reader).difference(*[sources[at] for at in composed]),
        _overwritable(expression, last_reader, first_write) if sources else (),
        _PASS_NANOSECONDS * (len(calls) + len(expression.inputs))
        + _GATHER_NANOSECONDS * len(tables)
        + sum(map(_nanoseconds, ops)),
        len(calls) == 1 and all(_is_one_pass(instructions, at) for at in composed),
        any(op.snippet for op in ops),
    )


def play(call_list: CallList, registers: list[Any]) -> None:
    for function, pick in call_list.calls:
        function(*pick(registers))


def _computes(instruction: Instruction) -> bool:
    return isinstance(instruction.action, Op) or instruction.action == GATHER


def _sources(instruction: Instruction) -> tuple[int, ...]:
    return instruction.arguments[1:] if instruction.action == GATHER else instruction.arguments


def _is_ufunc(instruction: Instruction) -> bool:
    action, dtype, _ = instruction
    return isinstance(action, Op) and isinstance(_function(action, dtype), np.ufunc)


def _is_one_pass(instructions: tuple[Instruction, ...], at: int) -> bool:
    """Tell whether an op that is no ufunc still makes one pass over its operands, as one does."""
    action, dtype, arguments = instructions[at]
    if action is CLIP:
        return all(instructions[bound].action == SCALAR for bound in arguments[1:])
    return action is ASTYPE and dtype.kind == "f" and instructions[arguments[0]].dtype != FLOAT16


def _nanoseconds(op: Op) -> float:
    slowdown = 1 if isinstance(op.cpu, np.ufunc) else _COMPOSED_SLOWDOWN
    return op.cost * slowdown * _INSTRUCTION_NANOSECONDS


def _overwritable(
    expression: Expression, last_reader: dict[int, int], first_write: int
) -> tuple[int, ...]:
    """Find the inputs that are read element for element, and not after the result's first write."""
    candidates = {at for at, dtype in enumerate(expression.inputs) if dtype == expression.dtype}
    for at, (action, _, arguments) in enumerate(expression.instructions):
        is_read_late = last_reader.get(at, 0) > first_write
        if action == GATHER or (action == LOAD and (arguments[1] != OWN_INDEX or is_read_late)):
            candidates.discard(arguments[0])
    return tuple(sorted(candidates))


def _function(op: Op, dtype: DType) -> Callable[..., Any]:
    if op.takes_dtype:
        return partial(op.cpu, dtype=dtype)
    return op.complex_cpu if op.complex_cpu and dtype.kind == "c" else op.cpu


def _filler(op: Op, dtype: DType) -> Callable[..., Any]:
    """Make a function that computes the op into its last argument, which may be an input too."""
    function = _function(op, dtype)
    if op.snippet:
        return partial(_fill_in_turn, function)
    if op.takes_out or function in (np.minimum, np.maximum):  # these two want `out` by name
        return partial(_fill_by_name, function)
    return function if isinstance(function, np.ufunc) else partial(_fill, function)


def _fill(function: Callable[..., Any], *arguments: Any) -> None:
    # An array wraps into a narrower dtype, where the scalar that 0-d operands give would raise.
    arguments[-1][...] = np.asarray(function(*arguments[:-1]))


def _fill_by_name(function: Callable[..., Any], *arguments: Any) -> None:
    function(*arguments[:-1], out=arguments[-1])


def _fill_in_turn(function: Callable[..., Any], *arguments: Any) -> None:
    call_in_turn(_fill, function, *arguments)


def call_in_turn(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's function under a lock, since it need not be thread-safe."""
    with _user_code_lock:
        return function(*arguments)


def _gather(table: Array, index: Array, out: Array) -> None:
    if index.shape == out.shape and out.flags.c_contiguous:
        table.take(index, out=out, mode="wrap")  # they are in range, and a checked `take` copies
    else:
        out[...] = table.take(index)


def _copy(value: Array, out: Array) -> None:
    out[...] = value


_user_code_lock = threading.RLock()


def _renew_lock() -> None:
    global _user_code_lock
    _user_code_lock = threading.RLock()  # whoever held the old one is not in this process


forks.in_every_child(_renew_lock)
