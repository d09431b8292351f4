"""Random programs that change Python's state between and during the calls of a jitted function.

Each runs twice, with its `step` jitted and plain, and the two states are compared after every
statement: values, types, which objects are the same, and which tensors share their elements.
Numbers are small and whole, or halves, so every comparison is exact.
"""

import random
import warnings
from collections import deque
from dataclasses import dataclass

import numpy as np

import glbackend as gl
from tests.fuzzer.running import Disagreement

SIZE = 4
START = """
class Part:
    scale = 2
    def __init__(self, k):
        self.w, self.n = vector(k), k
    def apply(self, x):
        return x * self.scale % 7 + self.w + self.n % 5
class Model:
    __slots__ = ("u", "v", "grid", "t", "part", "table", "window")
model = Model()
model.u, model.v, model.t, model.part = vector(1), vector(2), 0.5, Part(3)
model.grid = gl.stack([vector(k) for k in range(4)])
model.table, model.window = {"a": vector(4), "n": 1}, deque([vector(5), vector(6)], 2)
field, count, mode, array = vector(7), 0, "on", np.arange(4, dtype="f4")
given = {"w": vector(8), "n": 2, "list": [vector(9), 1.5], "record": Record(vector(10), 3)}
def closure():
    kept = vector(11)
    def exchange(new):
        nonlocal kept
        old, kept = kept, new
        return old
    return exchange
exchange = closure()
x, k = vector(12), 1
"""
TENSORS = [
    *("model.u", "model.v", "model.part.w", "model.table['a']", "model.window[0]", "field"),
    *("given['w']", "given['list'][0]", "given['record'].w", "x"),
]
INTEGERS = ["model.part.n", "model.table['n']", "count", "given['n']", "given['record'].n", "k"]
FLOATS = ["model.t", "given['list'][1]", "Part.scale"]
ROOTS = ("model", "field", "count", "mode", "array", "given", "x", "result", "Part.scale")
CALL = "result = step(model, given, x, k)"


@dataclass
class Record:
    w: object
    n: int


def vector(k):
    return gl.asarray((np.arange(SIZE, dtype="f4") * k) % 7)


def write(seed):
    """Write a program: the statements of its `step`, and those that come between the calls."""
    rng = random.Random(seed)
    pick = rng.choice
    # Few places, so that the statements meet.
    tensors, integers, floats = (
        rng.sample(TENSORS, 4),
        rng.sample(INTEGERS, 2),
        rng.sample(FLOATS, 1),
    )

    def number():
        n, t = pick(integers), pick(floats)
        return pick(
            [f"{n} % 9", f"{t} % 4", f"({n} + {t}) % 3", f"max({n} % 4, 1)", "2", "len(mode)"]
        )

    def view():
        n, x = pick(integers), pick(tensors)
        row = f"model.grid[{n} % 4]"
        return pick([x, x, x, row, f"model.grid[:, {n} % 4]", f"{x}[::-1]", "model.grid[1]"])

    def fresh():
        x = view()
        forms = [f"{x} + {view()}", f"{x} + {number()}", f"{x} + array", f"model.part.apply({x})"]
        return f"({pick([*forms, f'{x} + {pick(tensors)}[{pick(integers)} % 4]'])}) % 11"

    def change():
        x, y, n, t = pick(tensors), pick(tensors), pick(integers), pick(floats)
        forms = [
            *[f"{x} = {fresh()}"] * 3,
            f"{x} = {view()}",
            f"{x}, {y} = {y}, {x}",
            f"{view()}[...] = {fresh()}",
            f"{view()}[{n} % 3 : {n} % 3 + 2] = {number()}",
            f"{x} %= 5",
            f"{x} = exchange({y})",
            f"model.window.append({fresh()})",
            f"{n} += 1",
            f"{n} = {pick([*integers, '0', '3'])}",
            f"{t} = ({t} + 0.5) % 8",
            f"mode = {pick(['on', 'off'])!r}",
            "model.table['extra'] = model.table.pop('extra', 0) + 1",
            "model.table = dict(model.table)",
            "given['list'] = given['list'][:]",
            f"given['record'] = Record({fresh()}, {n})",
            f"model.part = Part({rng.randrange(5)})",
            f"model.part.scale = {rng.randrange(3)}",
            f"array[{rng.randrange(SIZE)}] = {rng.randrange(5)}",
        ]
        return pick(forms)

    def guarded():
        x, y, n = pick(tensors), pick(tensors), pick(integers)
        tests = [f"{n} % 2", f"{pick(floats)} > 2", "mode == 'on'", f"{x} is {y}"]
        tests.append(f"np.shares_memory({x}, {y})")
        return f"if {pick(tests)}: {change()}" if rng.random() < 0.25 else change()

    body = [guarded() for _ in range(rng.randint(1, 5))]
    body.append(f"return {view()}, {fresh()}, {pick(['given', 'None', number(), 'model.part'])}")
    between = [CALL if rng.random() < 0.6 else change() for _ in range(14)]
    return body, between


def text(body, between):
    head = ["def step(model, given, x, k):", "    global field, count, mode"]
    return "\n".join([*head, *(f"    {line}" for line in body), *between])


def _described(scope):
    """Describe the state, with each object numbered when it is first met."""
    numbers, storages, alive = {}, {}, []

    def describe(value):
        if value is None or type(value) in (int, float, str):
            return repr(value)
        if isinstance(value, tuple):
            return tuple(map(describe, value))
        if id(value) in numbers:
            return numbers[id(value)]
        numbers[id(value)] = len(numbers)
        alive.append(value)
        if isinstance(value, gl.Tensor):
            return value.tolist(), storages.setdefault(value._storage, len(storages))
        if isinstance(value, np.ndarray):
            return value.tolist()
        if isinstance(value, list | deque):
            return list(map(describe, value))
        names = getattr(value, "__slots__", None) or sorted(getattr(value, "__dict__", ()))
        items = (
            value.items() if isinstance(value, dict) else [(x, getattr(value, x)) for x in names]
        )
        return type(value).__name__, [(key, describe(item)) for key, item in items]

    roots = [*ROOTS, "exchange.__closure__[0].cell_contents", "first"]
    return {root: describe(eval(root, scope)) for root in roots}


def compare(body, between, backend):
    """Run the program both ways, and raise `Disagreement` at the first difference."""
    scopes = [
        {"gl": gl, "np": np, "deque": deque, "Record": Record, "vector": vector} for _ in "ab"
    ]
    with backend, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is traced again and again")
        for scope in scopes:
            exec(START + text(body, ["result = None"]), scope)
            # The objects that it started with, so that a write to one that was replaced shows.
            exec("first = [model.u, model.v, model.table, given['list'], given['record']]", scope)
        scopes[1]["step"] = gl.jit(scopes[1]["step"])
        for at, statement in enumerate(between):
            exec(statement, scopes[0])
            try:
                exec(statement, scopes[1])
                plain, jitted = map(_described, scopes)
            except Exception as error:
                raise Disagreement(f"statement {at}: {type(error).__name__}: {error}") from error
            for root in (root for root in plain if plain[root] != jitted[root]):
                raise Disagreement(
                    f"after statement {at}, {root} is\n{jitted[root]}\nand not\n{plain[root]}"
                )


def report(seed, backend):
    """Run one seed's program. If it fails, give it in its shortest form."""

    def failure(body, between):
        try:
            compare(body, between, backend)
        except Disagreement as error:
            return error
        return None

    parts = write(seed)
    if failure(*parts) is None:
        return None
    for lines in parts:
        for at in reversed(range(len(lines))):
            line = lines.pop(at)
            if failure(*parts) is None:
                lines.insert(at, line)
    return f"state {seed}:\n{text(*parts)}\n{failure(*parts)}"
