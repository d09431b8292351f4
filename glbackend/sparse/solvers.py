"""Conjugate gradients."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.linalg import LinAlgError

from glbackend.api.creation import zeros, zeros_like
from glbackend.api.data_types import finfo, result_type
from glbackend.api.elementwise import conj, isfinite, maximum, real, sqrt
from glbackend.api.searching import where
from glbackend.array.arguments import as_tensors, backend_of
from glbackend.array.tensor import Tensor, record
from glbackend.core.dtypes import FLOAT32, INT32
from glbackend.graph import checks
from glbackend.graph.derivatives import tapes, with_derivative
from glbackend.graph.nodes import next_serial, owner
from glbackend.loops import while_loop
from glbackend.sparse.arrays import csr_array
from glbackend.transforms.custom import stop_gradient, work_since
from glbackend.transforms.rules import Cotangents, RecordedCall

_Operator = Callable[[Tensor], Tensor]
_MAX_ITERATIONS = 2**31 - 2
_DEFAULT_RTOL = 1e-5
_FAR_START = 16  # times the residual of zero; a start that is nearer loses at most four bits


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = _DEFAULT_RTOL,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
) -> tuple[Tensor, Tensor]:
    """Solve `A @ x = b` by conjugate gradients, as SciPy's `cg` does.

    It runs in a `while_loop`, until the residual's norm is at most `max(rtol * norm(b), atol)`.
    Its gradient is the exact solution's, and costs one more solve.

    Args:
        A: a symmetric or Hermitian positive definite matrix, sparse or dense, or a function that
            multiplies a vector by one.
        x0: the start, by default zeros.
        maxiter: the most iterations, by default `10 * len(b)`.
        M: a preconditioner, which is near the inverse of `A`, in any of the same forms.

    Returns:
        `(x, info)`. The 0-d tensor `info` is 0 if it converged, and otherwise `max(maxiter, 1)`.

    Raises:
        ValueError: the shapes do not fit, or a tolerance or `maxiter` is negative.
        LinAlgError: a gradient is read, and either solve did not converge.
    """
    backend = backend_of([x.data if isinstance(x, csr_array) else x for x in (A, b, x0, M)])
    kind = type(b) if isinstance(b, Tensor) else Tensor
    given, b = b, _vector("b", backend.asarray(b))
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"cg takes rtol and atol of at least 0, not {rtol} and {atol}")
    limit = 10 * len(b) if maxiter is None else operator.index(maxiter)
    if limit < 0:
        raise ValueError(f"cg takes a maxiter of at least 0, not {limit}")
    limit = min(limit, _MAX_ITERATIONS)
    times_a = _operator("A", A, b, kind)
    times_m = None if M is None else _operator("M", M, b, kind)
    b = b.astype(result_type(b * 1.0, FLOAT32))
    dtype = result_type(b, times_a(b), b if times_m is None else times_m(b))
    b = _vector("b", backend.asarray(given, dtype)).copy()  # a list's floats are rounded only now
    if x0 is not None:
        x0 = _vector("x0", backend.asarray(x0, dtype), len(b))
    if not len(b):
        return b._as(kind), zeros((), dtype=INT32, device=backend)
    solve = partial(_iterated, times_a, times_m, limit)
    x, has_converged = solve(b, x0, rtol, atol)
    info = (~has_converged(rtol)).astype(INT32) * max(limit, 1)
    if tapes.get():
        x, rtol = stop_gradient(x), rtol or _DEFAULT_RTOL
        x = x + _correction(solve, b - times_a(x), rtol, has_converged(rtol))
    return x._as(kind), info


def _vector(name: str, x: Tensor, length: int | None = None) -> Tensor:
    if not x.ndim or x.shape[1:] not in ((), (1,)) or length not in (None, len(x)):
        wanted = "a vector" if length is None else f"a vector of length {length}"
        raise ValueError(f"cg needs {wanted} from {name}, not the shape {x.shape}")
    return x._as(Tensor).reshape(len(x))


def _operator(name: str, given: Any, b: Tensor, kind: type[Tensor]) -> _Operator:
    """Make a function of plain vectors from a matrix, or from the user's function."""
    if callable(given):
        # It gets a copy, which it may overwrite.
        return lambda x: _vector(name, b.device.asarray(given(x.copy()._as(kind))), len(b))
    if hasattr(given, "tocsr"):
        given = csr_array(given, device=b.device)
    elif not isinstance(given, csr_array):
        given = as_tensors([given, b])[0]
    if given.shape != (len(b), len(b)):
        raise ValueError(f"cg: {name} has the shape {given.shape}, but b has {len(b)} elements")
    return lambda x: given @ x


def _dot(x: Tensor, y: Tensor) -> Tensor:
    return real(conj(x) * y).sum() if x.dtype.kind == "c" else (x * y).sum()


def _iterated(
    times_a: _Operator,
    times_m: _Operator | None,
    limit: int,
    b: Tensor,
    x0: Tensor | None,
    rtol: float,
    atol: float = 0.0,
) -> tuple[Tensor, Callable[[float], Tensor]]:
    """Run the iterations. Return the solution, and a function that tells if it meets an `rtol`."""
    # The system is scaled so that the squares of b can neither overflow nor vanish.
    largest = abs(b).max()
    scale = where(largest == 0, 1, largest)
    r, x = b / scale, zeros_like(b)
    norm = sqrt(_dot(r, r))
    tolerance = maximum(rtol * norm, atol / scale)
    if x0 is not None:
        x = x0 / scale
        left, eps = r - times_a(x), float(finfo(b.dtype).eps)
        # The iteration's residual never sees the rounding of the first one. Where that alone would
        # pass the tolerance, and zero is a much better start, success would be false.
        is_far = sqrt(_dot(left, left)) > maximum(tolerance / eps, _FAR_START * norm)
        is_far |= largest == 0
        x, r = where(is_far, 0, x), where(is_far, r, left)

    # The state ends with r·z, and then with r·r if that is another number.
    def goes_on(state: tuple[Tensor, ...]) -> Tensor:
        return (sqrt(state[-1]) > tolerance) & (state[0] < limit)

    def step(state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        count, x, r, p, rho, *_ = state
        q = times_a(p)
        alpha = rho / _dot(p, q)
        # Each reader computes the new residual itself, and beta alone is made from the second sum.
        # That saves the two launches which would store them.
        z = r - alpha * q if times_m is None else times_m(r - alpha * q)
        beta = _dot(z, z if times_m is None else r - alpha * q) / rho
        r = r - alpha * q
        z, squares = (r, []) if times_m is None else (z, [_dot(r, r)])
        return count + 1, x + alpha * p, r, z + beta * p, beta * rho, *squares

    z, squares = (r, []) if times_m is None else (times_m(r).astype(b.dtype), [_dot(r, r)])
    start = zeros((), dtype=INT32, device=b.device), x, r, z, _dot(r, z), *squares
    _, x, *_, last_squares = while_loop(goes_on, step, start)
    x = x * scale
    left, is_finite = sqrt(last_squares), isfinite(x).all()
    return x, lambda rtol: (left <= maximum(rtol * norm, atol / scale)) & is_finite


def _correction(
    solve: Callable[..., Any], residual: Tensor, rtol: float, is_solved: Tensor
) -> Tensor:
    """Make zeros that have the gradient of `A^-1 @ residual`, and so of the exact solution.

    The second solve is recorded now, since `vmap` or a loop may yet replace all that `A` reads.
    """
    nothing = zeros_like(residual)
    if not residual._node.origin:
        return nothing
    stand_in = stop_gradient(residual)  # for the cotangent
    own, start = owner(stand_in._node), next_serial()
    y, has_converged = solve(conj(stand_in), None, rtol)
    work, sources = work_since(start, [conj(y)._node, (~(is_solved & has_converged(rtol)))._node])
    is_cotangent = [owner(x) is own for x in sources]

    def pullback(step: RecordedCall, g: Tensor) -> Cotangents:
        given = zip(is_cotangent, step.operands[1:], strict=True)
        y, has_failed = work.applied([(g if is_g else x)._node for is_g, x in given])
        rule = checks.Requirement("cg did not converge for its gradient", LinAlgError)
        return [record(g.device, checks.checked(y, rule, has_failed)), *[None] * len(is_cotangent)]

    (marked,) = with_derivative("cg", [nothing._node], [residual._node, *sources], pullback)
    return record(residual.device, marked)
