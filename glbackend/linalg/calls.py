"""Records a factorization: chooses its precision and where it can run, and checks its outcome."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
from numpy.linalg import LinAlgError

from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import broadcast_to, moveaxis
from glbackend.array.arguments import as_tensors
from glbackend.array.host_calls import report_host_work
from glbackend.array.products import in_dtype
from glbackend.array.sizes import check_fits
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import FLOAT32, FLOAT64, INEXACT, UINT8, DType, float_dtype, promote
from glbackend.core.layout import broadcast_shapes
from glbackend.cpu.factorizations import factorize
from glbackend.graph import checks, tracing
from glbackend.graph.nodes import Call, Check, Node, Output
from glbackend.kernels.factorizations import ITERATIVE, SMALL, SOLVERS, Factorization, Function
from glbackend.kernels.kernel import ArraySpec
from glbackend.linalg import lowering  # noqa: F401
from glbackend.linalg.matrices import as_matrices
from glbackend.ops.arithmetic import real_dtype

_RECTANGULAR = ("qr", "svd", "svdvals")
_AS_REAL_MATRICES = (*SOLVERS, "cholesky", "eigvalsh", "svdvals")  # so they have complex shaders
_FAULTS = {
    "cholesky": "Matrix is not positive definite",
    "solve_triangular": "Singular matrix",
    **dict.fromkeys(("solve", "inv"), "Singular matrix, or rounding leaves no digit of the result"),
    **dict.fromkeys(ITERATIVE, "the matrix holds NaN or an infinity, or its iteration did not end"),
}


def as_factorizable(
    name: str, *inputs: Tensor, needs_doubles: bool = False
) -> tuple[list[Tensor], DType]:
    """Convert the operands to the dtype that they are factorized in.

    Also returns the real dtype that the results are rounded to. Integers are exact, so they are
    factorized in float64 if the driver has it.
    """
    tensors = as_tensors(inputs)
    as_matrices(name, tensors[0])
    tensors = as_factors(name, *tensors)
    first = tensors[0]
    result = float_dtype(first._kind)
    needs_doubles |= first.dtype not in INEXACT and first.device._engine.runs_doubles
    working = promote(result, FLOAT64 if needs_doubles else FLOAT32)
    return [in_dtype(x._as(Tensor), working) for x in tensors], real_dtype(result)


def in_precision(x: Tensor, precision: DType) -> Tensor:
    """Round `x` to the real dtype `precision`, or to the complex dtype with such parts."""
    return in_dtype(x, promote(precision, np.dtype("c8")) if x.dtype.kind == "c" else precision)


def run_factorization(operation: Factorization, *inputs: Tensor) -> list[Tensor]:
    """Check and convert the user's operands, apply `operation`, and round its results."""
    operands, precision = as_factorizable(operation.name, *inputs)
    shape = operands[0].shape
    if operation.function not in _RECTANGULAR and shape[-1] != shape[-2]:
        raise LinAlgError(f"{operation.name} takes square matrices, not the shape {shape}")
    return [in_precision(x, precision) for x in record_factorization(operation, *operands)]


def record_factorization(
    operation: Factorization, *operands: Tensor, is_checked: bool = True
) -> list[Tensor]:
    """Apply `operation` to matrices of its working dtype, whose leading axes broadcast.

    A failure is raised now, or in a trace when the results are read.
    """
    stack = broadcast_shapes(*[x.shape[:-2] for x in operands])
    a, backend = operands[0], operands[0].device
    if operands[1:] and prod(a.shape[:-2]) == 1 < prod(stack) and a.shape[-1] > SMALL:
        # One large matrix is factorized once, for the columns of all.
        b = moveaxis(broadcast_to(operands[1], (*stack, *operands[1].shape[-2:])), -2, 0)
        (x,) = record_factorization(
            operation, a.reshape(a.shape[-2:]), b.reshape(len(b), prod(b.shape[1:]))
        )
        return [moveaxis(x.reshape(b.shape), 0, -2).copy()]
    operands = tuple(broadcast_to(x, (*stack, *x.shape[-2:])) for x in operands)
    specs = operation.results(a.dtype, *[x.shape for x in operands])
    if operation.full:  # a thin matrix can have a huge square factor
        for spec in specs:
            check_fits(backend, *spec)
    if not all(x.size for x in operands):
        if operands[1:]:
            return [operands[1].copy()]
        return list(map(backend.asarray, factorize(operation, np.empty(a.shape, a.dtype))))
    results = output_nodes(operation, operands)
    fault = results.pop() if operation.may_fail else None
    if fault is not None and is_checked:
        _check(operation, fault, results, a)
    return [record(backend, node) for node in results]


def output_nodes(operation: Factorization, operands: Sequence[Tensor]) -> list[Node]:
    """Make the nodes of a call on stacks of one shape. If it may fail, its fault comes last."""
    a, function = operands[0], operation.function
    limit = _missed_limit(function, a.dtype, *a.shape[-2:])
    if limit:
        report_host_work(function, f"{function} has no shader {limit}", operands)
    operation = replace(operation, is_served=not limit)
    call = Call(operation, (), a.dtype, tuple(x._node for x in operands))
    if operation.is_served and a.device._engine.device is not None:
        a.device._engine.fallbacks.report_dtype(function, a.dtype)
    specs = operation.results(a.dtype, *[x.shape for x in operands])
    specs += [ArraySpec((1,), UINT8)] * operation.may_fail
    return [Output(call, at, *spec) for at, spec in enumerate(specs)]


def _missed_limit(function: Function, dtype: DType, rows: int, columns: int) -> str | None:
    """Say why there is no shader for such matrices, or return None if there is one."""
    is_complex = dtype.kind == "c"
    if is_complex and function not in _AS_REAL_MATRICES:
        return f"for {dtype}"
    side = SMALL // 2 if is_complex else SMALL
    return f"past {side} x {side}" if function in ITERATIVE and min(rows, columns) > side else None


def _check(operation: Factorization, fault: Node, results: list[Node], like: Tensor) -> None:
    """Raise now if the call failed, or in a trace, make a read of its results do so."""
    rule = checks.Requirement(_FAULTS[operation.function], LinAlgError)
    if not fault.origin and not tracing.is_portable():
        if like.device._engine.read(fault).any():
            raise rule.error(1)
        return
    check, fault.checks = Check(rule, fault), Node.checks
    tracing.note_check(check)
    for node in results:
        node.checks = node.checks | {check}
