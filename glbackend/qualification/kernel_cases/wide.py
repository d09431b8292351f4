"""Each kind of kernel again, in the dtypes whose elements lie in several textures."""

from typing import Any

from glbackend.qualification.kernel_checks import KernelCase, RandomInput


def _moves(xp: Any, x: Any, at: Any) -> Any:
    joined = xp.concat([xp.roll(x, 3, axis=1), x[::-1, :5]], axis=1)
    return joined * x[:, :1], xp.take(x.T, at, axis=0)


def _totals(xp: Any, x: Any) -> Any:
    sums = [xp.sum(x, axis=axis, dtype=x.dtype) for axis in (0, 1)]
    return *sums, xp.prod(x[:, :9], axis=1, dtype=x.dtype), xp.cumulative_sum(x[0], dtype=x.dtype)


def _order(xp: Any, x: Any) -> Any:
    return xp.max(x, axis=0), xp.argmin(x, axis=1), xp.sort(x[:9], axis=1)


def _products(xp: Any, x: Any, large: Any) -> Any:
    return x @ x.T, x @ x[0], large @ large


def _convolutions(xp: Any, x: Any, filters: Any) -> Any:
    return xp.nn.conv2d(x, filters, padding=1), xp.nn.conv2d(x, filters[:, :1], groups=8)


def _cases(dtype: str, tolerance: float) -> list[KernelCase]:
    def values(*shape: int) -> RandomInput:
        return (
            RandomInput(shape, dtype) if tolerance else RandomInput(shape, dtype, -(2**45), 2**45)
        )

    matrix, indices = values(131, 259), RandomInput((77,), "int64", -259, 259)
    calls: list[tuple[str, Any, tuple[RandomInput, ...]]] = [
        ("moves", _moves, (matrix, indices)),
        ("totals", _totals, (matrix,)),
        ("products", _products, (matrix, values(384, 384))),
    ]
    if "complex" not in dtype:
        calls.append(("order", _order, (matrix,)))
        calls.append(("convolutions", _convolutions, (values(1, 8, 29, 31), values(8, 8, 3, 3))))
    return [KernelCase(f"{dtype} {name}", call, inputs, tolerance) for name, call, inputs in calls]


CASES = [
    *_cases("int64", 0),
    *_cases("float64", 1e-14),
    *_cases("complex64", 4e-6),
    *_cases("complex128", 1e-14),
    # Large enough that a GPU splits and joins their planes.
    *[
        KernelCase(f"{each.dtype} planes", lambda xp, x: -x[::-1], (each,), 0)
        for each in (
            RandomInput((150_001,), "int64", -(2**45), 2**45),
            RandomInput((70_001,), "complex128"),
        )
    ],
]
