"""Products of vectors, and powers of matrices."""

import operator

from numpy.linalg import LinAlgError

from glbackend.api.creation import asarray, eye
from glbackend.api.linear_algebra import as_factors
from glbackend.api.manipulation import broadcast_to, moveaxis, stack, unstack
from glbackend.array.arguments import widen_half
from glbackend.array.products import in_dtype
from glbackend.array.tensor import Tensor
from glbackend.linalg.calls import as_factorizable, in_precision
from glbackend.linalg.factorizations import inv
from glbackend.linalg.matrices import as_matrices


def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Multiply each element of one vector by each of another, to make a matrix.

    Raises:
        ValueError: If either does not have exactly one axis.
    """
    x1, x2 = as_factors("outer", x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer takes two vectors, not the shapes {x1.shape} and {x2.shape}")
    return x1[:, None] * x2


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Compute the cross products of the 3-vectors along `axis`. The other axes broadcast.

    Raises:
        ValueError: If that axis does not have length 3.
    """
    x1, x2 = as_factors("cross", x1, x2)
    a, b = (_components(x, axis) for x in (x1, x2))
    parts = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack([in_dtype(part, x1.dtype) for part in parts], axis=axis)


def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """Raise each square matrix to the integer power `n`. A negative one inverts it first.

    Raises:
        LinAlgError: If the matrices are not square, or `n` is negative and one is singular.
    """
    (x,), n = as_factors("matrix_power", as_matrices("matrix_power", x)), operator.index(n)
    if x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"matrix_power takes square matrices, not the shape {x.shape}")
    if n < 0:
        (x,), precision = as_factorizable("matrix_power", x)
        return in_precision(matrix_power(inv(x), -n), precision)
    if n == 0:
        identity = eye(x.shape[-1], dtype=x.dtype, device=x.device)
        return asarray(broadcast_to(identity, x.shape), copy=True)._as(Tensor, x._weak)
    power = base = widen_half(x)
    for bit in f"{n:b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return asarray(power, x.dtype, copy=True)._as(Tensor, x._weak)


def _components(x: Tensor, axis: int) -> tuple[Tensor, ...]:
    vectors = moveaxis(widen_half(x), axis, 0)
    if len(vectors) != 3:
        raise ValueError(f"cross takes vectors of 3 elements, not of {len(vectors)}")
    return unstack(vectors)
