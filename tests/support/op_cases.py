"""Every way to call every built-in op, worked out from the records and tests/references/."""

import importlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glbackend.array.tensor import apply
from glbackend.core.dtypes import BOOL, TEXTURE_DTYPES
from glbackend.ops import OPS, Op

BUILT_IN = [op for _, op in sorted(OPS.items()) if op.snippet is None]

_MODULES = [
    importlib.import_module(f"tests.references.{path.stem}")
    for path in sorted((Path(__file__).parents[1] / "references").glob("[a-z]*.py"))
]


@cache
def merged(table, kind=dict):
    """The union of the tables of that name in the reference modules."""
    union = kind()
    for module in _MODULES:
        union.update(getattr(module, table, ()))
    return union


class Case(NamedTuple):
    """An op, the dtype that it computes in, and the result dtype if the caller chooses it."""

    op: Op
    dtype: np.dtype
    chosen: np.dtype | None

    def __str__(self):
        return "-".join(part.name for part in self if part is not None)

    @property
    def input_dtypes(self):
        return [BOOL] * self.op.conditions + [self.dtype] * (self.op.arity - self.op.conditions)

    @property
    def result_dtype(self):
        if self.chosen is not None:
            return self.chosen
        return self.op.result(self.dtype) if self.op.result else self.dtype

    @property
    def keywords(self):
        """Sets of keyword arguments: those listed for the op, or its defaults and others."""
        names = [param.name for param in self.op.params]
        generic = [{param.name: param.default for param in self.op.params}]
        generic += [dict.fromkeys(names, value) for value in (0.3, 2.5) if names]
        choice = {} if self.chosen is None else {"dtype": self.chosen}
        return [params | choice for params in merged("PARAMETERS").get(self.op.name, generic)]

    def record(self, backend, inputs, keywords):
        return apply(self.op, *map(backend.asarray, inputs), **keywords)


def cases(dtypes=TEXTURE_DTYPES):
    """Each op with each of `dtypes` that it takes, and each that it can give."""
    return [
        Case(op, dtype, chosen)
        for op in BUILT_IN
        for dtype in sorted(op.dtypes & dtypes, key=str)
        for chosen in sorted(op.takes_dtype & dtypes, key=str) or [None]
    ]
