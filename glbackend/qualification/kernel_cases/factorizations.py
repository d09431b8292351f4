"""The kernel cases of factorizations: in registers, in arrays, and in panels."""

from typing import Any

from glbackend.qualification.kernel_checks import KernelCase, RandomInput


def _regular(xp: Any, x: Any) -> Any:
    """Add a large diagonal, upside down so that rows must be swapped."""
    side = x.shape[-1]
    return x + xp.eye(side, dtype=x.dtype)[::-1] * 4 * side**0.5


def _eliminations(xp: Any, x: Any) -> Any:
    a = _regular(xp, x)
    return xp.linalg.solve(a, x[..., :2]), xp.linalg.cholesky(a @ a.mT), *xp.linalg.slogdet(a)


def _reflections(xp: Any, x: Any) -> Any:
    return tuple(xp.linalg.qr(x + 9 * xp.eye(*x.shape[1:], dtype=x.dtype)))


def _product(xp: Any, left: Any, values: Any, right: Any) -> Any:
    return xp.sum((left * values[:, None])[:, :, None] * right[:, None], axis=-1)


def _rotations(xp: Any, x: Any) -> Any:
    """Decompose, and multiply the factors again, since the vectors have no set sign."""
    (values, v), (u, s, vh) = xp.linalg.eigh(x + x.mT), xp.linalg.svd(x)
    return values, _product(xp, v, values, v), s, _product(xp, u, s, vh.mT)


def _cases(dtype: str, tolerance: float) -> list[KernelCase]:
    calls = [
        ("3x3 eliminations", _eliminations, (1001, 3, 3)),
        ("3x3 rotations", _rotations, (1001, 3, 3)),
        ("13x13 eliminations", _eliminations, (37, 13, 13)),
        ("13x13 rotations", _rotations, (37, 13, 13)),
        ("5x3 QR", _reflections, (1001, 5, 3)),
        ("large eliminations", _eliminations, (1, 291, 291)),
        ("large QR", _reflections, (2, 75, 37)),
    ]
    return [
        KernelCase(f"{dtype} {name}", call, (RandomInput(shape, dtype),), tolerance)
        for name, call, shape in calls
    ]


CASES = [*_cases("float32", 2e-5), *_cases("float64", 4e-14)]
