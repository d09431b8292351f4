"""Every way to call every built-in op, worked out from the ops' records."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from glbackend.array.arguments import apply
from glbackend.array.tensor import Backend, Tensor
from glbackend.core.dtypes import ALL, BOOL, NARROW, WIDE, Array, DType
from glbackend.ops import OPS, Op
from glbackend.ops.shader_functions import has_shader
from glbackend.qualification.references import PARAMETERS

BUILT_IN = [op for _, op in sorted(OPS.items()) if op.snippet is None]


class Case(NamedTuple):
    """An op, the dtype that it computes in, and the result dtype if the caller chooses it."""

    op: Op
    dtype: DType
    chosen: DType | None

    def __str__(self) -> str:
        return "-".join(
            part.name for part in (self.op, self.dtype, self.chosen) if part is not None
        )

    @property
    def input_dtypes(self) -> list[DType]:
        return [BOOL] * self.op.conditions + [self.dtype] * (self.op.arity - self.op.conditions)

    @property
    def result_dtype(self) -> DType:
        if self.chosen is not None:
            return self.chosen
        return self.op.result(self.dtype) if self.op.result else self.dtype

    @property
    def dtypes(self) -> set[DType]:
        return {self.dtype, self.result_dtype}

    @property
    def keywords(self) -> list[dict[str, Any]]:
        """Sets of keyword arguments: those listed for the op, or its defaults and others."""
        names = [param.name for param in self.op.params]
        generic = [{param.name: param.default for param in self.op.params}]
        generic += [dict.fromkeys(names, value) for value in (0.3, 2.5) if names]
        choice = {} if self.chosen is None else {"dtype": self.chosen}
        return [params | choice for params in PARAMETERS.get(self.op.name, generic)]

    def record(self, backend: Backend, inputs: Sequence[Array], keywords: dict[str, Any]) -> Tensor:
        return apply(self.op, *map(backend.asarray, inputs), **keywords)


def cases(dtypes: frozenset[DType] = NARROW) -> list[Case]:
    """List each op with each of `dtypes` that it takes, and each that it can give."""
    return [
        Case(op, dtype, chosen)
        for op in BUILT_IN
        for dtype in sorted(op.dtypes & dtypes, key=str)
        for chosen in (sorted(op.takes_dtype & dtypes, key=str) if op.takes_dtype else (None,))
    ]


def wide_cases() -> list[Case]:
    """List the cases that take or give a wide dtype, and have a shader."""
    return [
        case
        for case in cases(ALL)
        if case.dtypes & WIDE and has_shader(case.op, case.dtype, case.result_dtype)
    ]
