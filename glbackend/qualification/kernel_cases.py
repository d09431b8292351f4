"""Public calls that between them reach every kind of kernel. A new kernel gets a case here.

Most sizes are odd, so that they end inside a texel, a row and a tile.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.qualification.attention_cases import ATTENTION_CASES
from glbackend.qualification.kernel_checks import Input, KernelCase
from glbackend.qualification.matrix_cases import MATRIX_CASES
from glbackend.qualification.picture_cases import PICTURE_CASES
from glbackend.qualification.signal_kernel_cases import SIGNAL_KERNEL_CASES
from glbackend.qualification.sparse_cases import SPARSE_CASES
from glbackend.qualification.wide_kernel_cases import WIDE_KERNEL_CASES

KERNEL_CASES = [
    *WIDE_KERNEL_CASES,
    *PICTURE_CASES,
    *SIGNAL_KERNEL_CASES,
    *ATTENTION_CASES,
    *MATRIX_CASES,
    *SPARSE_CASES,
]


def _near(name: str, function: Callable[..., Any], *inputs: Input, tolerance: float = 4e-6) -> None:
    KERNEL_CASES.append(KernelCase(name, function, inputs, tolerance))


def _exact(name: str, function: Callable[..., Any], *inputs: Input) -> None:
    _near(name, function, *inputs, tolerance=0)


def _floats(*shape: int) -> Input:
    return Input(shape)


def _integers(low: int, high: int, *shape: int, dtype: str = "int32") -> Input:
    return Input(shape, dtype, low, high)


_MATRIX, _ROW, _ALIGNED = _floats(131, 259), _floats(259), _floats(128, 256)
_LONG = _floats(1_000_003)
_IMAGES = _floats(2, 16, 29, 31)


# Elementwise work, and the views that it reads.


def _gelu(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(0.7978845 * (x + 0.044715 * x * x * x)))


def _stencil(xp: Any, x: Any) -> Any:
    return x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]


def _next_multiple(x: Any, k: float) -> Any:
    return np.ceil(x / k) * k


def _count_up(xp: Any, x: Any) -> Any:
    if xp is not gl:
        return _next_multiple(x, 3)
    snippet = "y = 0.0; while (y < x0) { y += k; }"
    return gl.register_elementwise("qualify_loop", snippet, params=("k",), cpu=_next_multiple)(
        x, k=3
    )


def _mixed(xp: Any, pixels: Any, halves: Any, mask: Any) -> Any:
    return xp.where(mask, pixels / 255, xp.astype(halves, xp.float32)), pixels > 9


def _running_totals(xp: Any, rows: Any) -> Any:
    if xp is not gl:
        return rows.cumsum(0), rows.cumsum(0)[:, 7]
    return gl.scan(lambda c, x: (c + x, (c + x, (c + x)[7])), gl.zeros_like(rows[0]), rows)[1]


_near("loop with stacks", _running_totals, _MATRIX)
_near("fused chain", _gelu, _MATRIX)
_exact("2^24 + 3 elements", lambda xp, x: -x[::-1], _integers(-(2**30), 2**30, 2**24 + 3))
_near("broadcast", lambda xp, x, row: x * row + x[:, :1], _MATRIX, _ROW)
_near("aligned broadcast", lambda xp, x: x * x[0] + x[:, :1], _ALIGNED)
_near("stencil", _stencil, _MATRIX)
_exact("transpose", lambda xp, x: -xp.permute_dims(x, (3, 1, 0, 2)), _IMAGES)
_exact("view of a view", lambda xp, x: -xp.reshape(x[::-2, 1::3].T, -1)[5::7], _MATRIX)
_near("several results", lambda xp, x, y: (x + y, x * y, x > y, xp.exp(x)), _MATRIX, _MATRIX)
_near(
    "mixed dtypes",
    _mixed,
    _integers(0, 256, 99, 3, dtype="uint8"),
    Input((99, 3), "float16"),
    _integers(0, 2, 99, 1, dtype="bool"),
)
_exact("a user's loop", _count_up, _integers(0, 900, 1001, dtype="float32"))
_exact("arange", lambda xp: xp.arange(7, 300_001, 3))
_near("linspace", lambda xp: xp.linspace(-3, 5, 1001, dtype=xp.float32))
_exact("triangles", lambda xp, x: (xp.tril(x, k=2), xp.eye(9, dtype=xp.float32)), _MATRIX)


# Moving elements.


def _laplacian(xp: Any, x: Any) -> Any:
    return sum(xp.roll(x, shift, axis=axis) for shift in (1, -1) for axis in (0, 1)) - 4 * x


def _heat(xp: Any, u: Any) -> Any:
    u[1:-1, 1:-1] += 0.2 * (_stencil(xp, u) - 5 * u[1:-1, 1:-1])
    u[0], u[:, -1] = 1.0, u[:, -2]
    return u


def _written(xp: Any, x: Any, values: Any) -> Any:
    x[3::2, ::-3] = values
    return x


def _scattered(xp: Any, x: Any, values: Any) -> Any:
    x[xp.asarray(np.arange(len(values), dtype=np.int32) * 7 % len(x))] = values
    return x


def _masked(xp: Any, x: Any) -> Any:
    x[x < 0] = 2.0
    return x


def _padded(mode: str) -> Callable[..., Any]:
    return lambda xp, x: xp.nn.pad(x, (2, 3, 1, 0), mode)


_near("rolls", _laplacian, _MATRIX)
_near("slice writes", _heat, _MATRIX)
_exact("strided write", _written, _MATRIX, _floats(87))
_exact("scatter", _scattered, _MATRIX, _floats(50, 259))
_exact("masked write", _masked, _MATRIX)
_exact("concat", lambda xp, x, y: xp.concat([x, y[:, :5], -x], axis=1), _MATRIX, _MATRIX)
_exact("stack of many", lambda xp, x: xp.stack([x[3 * n % 131] for n in range(40)]), _MATRIX)
_exact("tile and repeat", lambda xp, x: xp.repeat(xp.tile(x, (2, 1)), 3, axis=1), _MATRIX)
for _mode in ("constant", "reflect", "replicate", "circular"):
    _exact(f"{_mode} pad", _padded(_mode), _IMAGES)
_exact("take", lambda xp, x, at: xp.take(x, at, axis=0), _MATRIX, _integers(-131, 131, 77))
_exact(
    "take along an axis",
    lambda xp, x, at: xp.take_along_axis(x, at, axis=1),
    _MATRIX,
    _integers(0, 259, 131, 9),
)
_exact(
    "lookup table",
    lambda xp, x, table: xp.lut(x, table),
    _integers(0, 256, 1001, dtype="uint8"),
    _floats(256),
)
_exact(
    "searchsorted",
    lambda xp, x: xp.searchsorted(xp.arange(0, 9000, 7), x),
    _integers(-5, 9100, 1001),
)


# Sorting, masks and writes that combine.


def _top_k(xp: Any, x: Any) -> Any:
    if xp is gl:
        return tuple(gl.top_k(x, 9))
    order = np.argsort(-x, stable=True)[:, :9]
    return np.take_along_axis(x, order, -1), order


def _quantiles(xp: Any, x: Any) -> Any:
    return (gnp if xp is gl else np).quantile(x, [0.1, 0.5, 0.75], axis=-1, method="lower")


def _partitioned(xp: Any, x: Any) -> Any:
    """Sort each side, whose order is open."""
    numpy = gnp if xp is gl else np
    both = numpy.partition(x, 40_000), x[numpy.argpartition(x, [7, 40_000])]
    return tuple(
        part for y in both for part in (xp.sort(y[:40_000]), y[40_000:40_001], xp.sort(y[40_001:]))
    )


def _sums_in_bins(xp: Any, at: Any, values: Any) -> Any:
    """Spread the values over many bins, and then crowd them into two."""
    spread, crowded = values[:999] * 1, values[:2] * 1
    for totals in (spread, crowded):
        (gnp if xp is gl else np).add.at(totals, at % totals.shape[0], values)
    return spread, crowded


def _wide_ordering(xp: Any, x: Any) -> Any:
    return (
        xp.argsort(x, stable=True),
        _quantiles(xp, x),
        *_partitioned(xp, x),
        *_sums_in_bins(xp, x, x),
    )


def _masked_update(xp: Any, x: Any) -> Any:
    x[x > 0.5] *= 2
    return x, *xp.nonzero(x < -1)


def _combined(xp: Any, x: Any, at: Any, values: Any) -> Any:
    numpy = gnp if xp is gl else np
    highest = xp.asarray(x, copy=True)
    numpy.add.at(x, at, values)
    numpy.maximum.at(highest, at, values)
    return x, highest


def _viewed(first: str, second: str, xp: Any, x: Any) -> Any:
    numpy = gnp if xp is gl else np
    return numpy.flip(numpy.asarray(x).view(first), 0).view(second).view("int32")


_WORDS = _integers(-(2**31), 2**31, 131, 258)
_exact("views in other dtypes", partial(_viewed, "complex64", "float16"), _WORDS)
_exact("views of doubles", partial(_viewed, "uint32", "float64"), Input((131, 259), "float64"))


def _counts(xp: Any, x: Any) -> Any:
    numpy = gnp if xp is gl else np
    return numpy.histogram(x, 50, (0, 9000))[0], numpy.bincount(x % 3000), numpy.bincount(x)


_near("combined writes", _combined, _floats(99, 3), _integers(0, 40, 5001), _floats(5001, 3))
_exact("counts", _counts, _integers(0, 20_000, 100_003))
_exact("sort with splits", lambda xp, x: xp.sort(x), _LONG)
_exact("sorts", lambda xp, x: (xp.sort(x, axis=0), xp.sort(x[:, :7], axis=1)), _MATRIX)
_exact("long argsort", lambda xp, x: xp.argsort(x, stable=True), _integers(0, 999, 100_003))
_exact("top k", _top_k, _integers(0, 99, 131, 259, dtype="float32"))
_exact("long top k", lambda xp, x: _top_k(xp, x[None]), _integers(0, 9999, 500_003))
_exact("quantiles", _quantiles, _LONG)
_exact("quantiles of rows", _quantiles, _floats(3, 5001))
_exact("quantiles of short rows", _quantiles, _floats(3, 1100))
_exact("partition", _partitioned, _integers(-9999, 9999, 100_003, dtype="float32"))
_exact(
    "sums in bins",
    _sums_in_bins,
    _integers(0, 999, 100_003),
    _integers(-999, 999, 100_003, dtype="float32"),
)
_exact("wide ordering", _wide_ordering, _integers(-(2**62), 2**62, 70_001, dtype="int64"))
_near(
    "wide sums in bins",
    _sums_in_bins,
    _integers(0, 999, 100_003),
    Input((100_003,), "float64"),
    tolerance=1e-14,
)
_exact("masked update", _masked_update, _MATRIX)
_exact("unique", lambda xp, x: tuple(xp.unique_all(x)), _integers(-99, 99, 1001))
_exact("isin", lambda xp, x: xp.isin(x, x[:50]), _integers(0, 999, 1001))


# Reductions and scans.


def _along_each(name: str, **options: Any) -> Callable[..., Any]:
    return lambda xp, x: tuple(getattr(xp, name)(x, axis=axis, **options) for axis in (0, 1, None))


def _long_scans(xp: Any, rows: Any, columns: Any) -> Any:
    return xp.cumulative_sum(rows, axis=1), xp.cumulative_sum(columns, axis=0)


def _softmaxes(xp: Any, rows: Any, long_rows: Any, columns: Any) -> Any:
    return xp.nn.softmax(rows), xp.nn.softmax(long_rows), xp.nn.softmax(columns, 0)


def _with_nan(xp: Any, x: Any) -> Any:
    x[7, 9], x[8, 3] = np.nan, np.inf
    return xp.max(x, axis=1), xp.sum(x, axis=0), xp.argmin(x, axis=1)


_near("sums", _along_each("sum"), _MATRIX)
_near("aligned sums", _along_each("sum"), _floats(1024, 1024))
_near("long sum", lambda xp, x: xp.sum(x * x), _LONG)
_near("short rows", lambda xp, x: xp.mean(x, axis=1), _floats(10_001, 3))
_near("several axes", lambda xp, x: xp.mean(x, axis=(0, 2, 3)), _IMAGES)
_exact("integer sums", _along_each("sum"), _integers(-100, 100, 131, 259, dtype="int8"))
_exact("sums past 32 bits", _along_each("sum"), _integers(-(2**31), 2**31, 131, 259))
_near("float16 sum", lambda xp, x: xp.sum(x, axis=1), Input((31, 999), "float16"), tolerance=1e-3)
_near("running product", lambda xp, x: xp.prod(1 + x / 64, axis=1), _MATRIX, tolerance=2e-5)
_near("variances", _along_each("var"), _MATRIX)
_near("long variances", lambda xp, x: (xp.std(x + 9), xp.var(x, axis=1)), _floats(5, 40_003))
_near("tiny deviations", lambda xp, x: xp.std(x * 2.0**-70, axis=1) * 2.0**70, _MATRIX)
_exact("maxima", _along_each("max"), _MATRIX)
_exact("positions of minima", _along_each("argmin"), _integers(0, 99, 131, 259, dtype="float32"))
_exact("long argmax", lambda xp, x: xp.argmax(x), _LONG)
_exact("any and all", lambda xp, x: (xp.any(x > 2.7, axis=1), xp.all(x < 2.4, axis=0)), _MATRIX)
_near("reductions of NaN", _with_nan, _MATRIX)
_near("scans", lambda xp, x: tuple(xp.cumulative_sum(x, axis=axis) for axis in (0, 1)), _MATRIX)
_exact("long scan", lambda xp, x: xp.cumulative_sum(x), _integers(-9, 10, 300_007))
_near("scans of long lines", _long_scans, _floats(3, 20_002), _floats(2100, 68))
_near("scan of products", lambda xp, x: xp.cumulative_prod(1 + x / 64), _ROW, tolerance=2e-5)
_near("softmax", lambda xp, x: (xp.nn.softmax(x), xp.nn.softmax(x, 0)), _MATRIX)
_near("long softmax", lambda xp, x: xp.nn.softmax(x), _floats(3, 50_257))
_near("softmax of whole texels", _softmaxes, _floats(5, 4096), _floats(3, 8192), _ALIGNED)
_near("log softmax", lambda xp, x: (xp.nn.log_softmax(x), xp.nn.logsumexp(x, 1)), _MATRIX)
_near(
    "layer norm",
    lambda xp, x, weight, bias: xp.nn.layer_norm(x, 384, weight, bias),
    _floats(65, 384),
    _floats(384),
    _floats(384),
)


# Products, convolution and pooling.


def _matmul(xp: Any, x: Any, y: Any) -> Any:
    return x @ y


def _dense(xp: Any, x: Any, weight: Any, bias: Any, residual: Any) -> Any:
    return xp.maximum(x @ weight.T + bias, 0) + residual


def _recurrence(xp: Any, h: Any, weight: Any) -> Any:
    """Each product reuses the texture that an earlier launch read, so a missing barrier shows."""
    weight = weight / 64
    for _ in range(12):
        h = h + xp.tanh(h @ weight)
    return h


def _narrow(xp: Any, x: Any, weight: Any, scales: Any) -> Any:
    return x @ (xp.astype(weight, xp.float32) * scales)


def _nibbles(xp: Any, x: Any, packed: Any, scales: Any, zero_points: Any = None) -> Any:
    def levels(data: Any) -> Any:
        halves = xp.stack([data & 15, data >> 4], axis=-1)
        return xp.astype(xp.reshape(halves, (*scales.shape[:2], -1)), xp.float32)

    weight = (levels(packed) - (8 if zero_points is None else levels(zero_points))) * scales
    return x @ xp.reshape(weight, (len(packed), -1)).T


def _conv(**options: int) -> Callable[..., Any]:
    return lambda xp, *inputs: xp.nn.conv2d(*inputs, **options)


_near("small matmul", _matmul, _floats(3, 5), _floats(5, 7))
_near("matmul", _matmul, _MATRIX, _floats(259, 197))
_near("large matmul", _matmul, _floats(1024, 768), _floats(768, 1024))
_near("matmul in the largest tiles", _matmul, _floats(1533, 68), _floats(68, 1404))
_near("deep matmul", _matmul, _floats(17, 70_001), _floats(70_001, 19))
_near("batched matmul", lambda xp, x, y: x @ y.mT, _floats(12, 64, 32), _floats(12, 64, 32))
_near("matrix and vector", lambda xp, x, row: (x @ row, x[:, 0] @ x), _MATRIX, _ROW)
_near("large matrix and vector", _matmul, _floats(1031, 1028), _floats(1028))
_near("dense layer", _dense, _floats(64, 384), _floats(256, 384), _floats(256), _floats(64, 256))
_near("chained products", _recurrence, _ALIGNED, _floats(256, 256), tolerance=2e-5)
_exact("integer matmul", _matmul, _integers(-99, 99, 67, 131), _integers(-99, 99, 131, 71))
_near("float16 matmul", _matmul, *[Input((96, 96), "float16")] * 2, tolerance=1e-3)
_near("int8 weights", _narrow, _floats(512), _integers(-127, 128, 512, 259, dtype="int8"), _ROW)
_near(
    "4-bit weights",
    _nibbles,
    _floats(2, 256),
    _integers(0, 256, 96, 128, dtype="uint8"),
    _floats(96, 8, 1),
)
_near(
    "a vector and 4-bit weights with zero points",
    _nibbles,
    _floats(1088),
    _integers(0, 256, 1030, 544, dtype="uint8"),
    _floats(1030, 34, 1),
    _integers(0, 256, 1030, 17, dtype="uint8"),
)
_near(
    "many rows and 4-bit weights with zero points",
    _nibbles,
    _floats(256, 256),
    _integers(0, 256, 512, 128, dtype="uint8"),
    _floats(512, 8, 1),
    _integers(0, 256, 512, 4, dtype="uint8"),
)
_near(
    "many rows and weights with no strides",
    lambda xp, x, weight: x @ xp.astype(xp.roll(weight, 1, axis=1), xp.float32),
    _floats(256, 224),
    _integers(-127, 128, 224, 512, dtype="int8"),
)
_near("convolution", _conv(padding=1), _IMAGES, _floats(24, 16, 3, 3), _floats(24))
_near(
    "strided convolution", _conv(stride=2, padding=3), _floats(1, 3, 64, 64), _floats(32, 3, 7, 7)
)
_near("1x1 convolution", _conv(), _IMAGES, _floats(40, 16, 1, 1))
_near("grouped convolution", _conv(dilation=2, groups=2), _IMAGES, _floats(12, 8, 3, 3))
_near("depthwise convolution", _conv(padding=1, groups=16), _IMAGES, _floats(16, 1, 3, 3))
_near("strided depthwise", _conv(stride=2, groups=8), _floats(1, 8, 32, 32), _floats(8, 1, 5, 5))
_exact("max pooling", lambda xp, x: xp.nn.max_pool2d(x, 3, 2, 1), _IMAGES)
_near("average pooling", lambda xp, x: xp.nn.avg_pool2d(x, 2, 2), _IMAGES)
_exact("pooling at stride 3", lambda xp, x: xp.nn.max_pool2d(x, 3, 3, 1), _IMAGES)


def _gradients(layer: str, *settings: int, **options: int) -> Callable[..., Any]:
    """Make a function of a layer's inputs and of its result's gradient."""

    def gradients(xp: Any, *inputs: Any) -> Any:
        if xp is not gl:
            return getattr(xp.nn, f"{layer}_gradients")(*inputs, *settings, **options)
        _, pullback = gl.vjp(
            lambda *x: getattr(gl.nn, layer)(*x, *settings, **options), *inputs[:-1]
        )
        return pullback(inputs[-1])

    return gradients


_HALVED, _TIES = _floats(2, 16, 15, 16), _integers(0, 3, 2, 16, 29, 31, dtype="float32")
_BATCH = _floats(8, 16, 14, 15)
_near(
    "convolution's gradients",
    _gradients("conv2d", padding=1),
    _BATCH,
    _floats(16, 16, 3, 3),
    _BATCH,
)
_near(
    "strided gradients",
    _gradients("conv2d", stride=2, padding=1),
    _IMAGES,
    _floats(16, 16, 3, 3),
    _HALVED,
)
_near(
    "depthwise gradients",
    _gradients("conv2d", padding=1, groups=16),
    _BATCH,
    _floats(16, 1, 3, 3),
    _BATCH,
)
_near("max pooling's gradient", _gradients("max_pool2d", 3, 2, 1), _TIES, _HALVED)
_near(
    "pooling's gradient at stride 3",
    _gradients("max_pool2d", 3, 3, 1),
    _TIES,
    _floats(2, 16, 10, 11),
)
_near("average pooling's gradient", _gradients("avg_pool2d", 3, 2, 1), _IMAGES, _HALVED)


# Replays, and the checks that run on the device.


def _simulation(xp: Any, u: Any, source: Any) -> Any:
    def step(u: Any, rate: float) -> Any:
        u += rate * _laplacian(xp, u) + source
        return xp.max(u, axis=0)

    replayed = xp.jit(step)
    return *(replayed(u, rate) for rate in (0.1, 0.2, 0.15)), u


def _network(xp: Any, images: Any, filters: Any, weight: Any) -> Any:
    def scores(x: Any) -> Any:
        x = xp.maximum(xp.nn.conv2d(x, filters / 12, padding=1), 0)
        return xp.nn.softmax(xp.mean(xp.nn.max_pool2d(x, 2, 2), axis=(2, 3)) @ weight)

    replayed = xp.jit(scores)
    return replayed(images), replayed(-images)


def _bad_index(xp: Any, x: Any, indices: Any) -> Any:
    """Whether each replay raises IndexError, as only the second should."""
    replayed, raised = xp.jit(partial(xp.take, axis=0)), []
    for shift in (0, len(x), 0):
        try:
            np.asarray(replayed(x, indices + shift))
            raised.append(False)
        except IndexError:
            raised.append(True)
    return xp.asarray(raised)


_near("jitted simulation", _simulation, _MATRIX, _ROW)
_near("jitted network", _network, _IMAGES, _floats(24, 16, 3, 3), _floats(24, 10), tolerance=2e-5)
_exact("jitted index check", _bad_index, _MATRIX, _integers(0, 131, 77))
