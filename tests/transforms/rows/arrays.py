"""Views, writes, gathers, scatters, reductions, scans, sorts, products and transforms."""

import numpy as np

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.numpy.lib.stride_tricks import as_strided, sliding_window_view
from tests.transforms.checker import Input, complexes, on_numpy_alone, positive, row

REPEATED = np.array([3, 0, 3, 1, 0, 3, 2])
MANY = np.random.default_rng(0).integers(0, 1500, 1000)


def writing(write):
    """Make a function that writes to a copy of its first argument, and squares that."""

    def function(x, *others):
        y = x.copy()
        write(y, *others)
        return y * y

    return function


def set_to(key):
    return writing(lambda y, value: y.__setitem__(key(y) if callable(key) else key, value))


def at(ufunc, index=REPEATED):
    return writing(lambda y, values: ufunc.at(y, index, values))


def heat(u):
    for _ in range(2):
        u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] - 3 * u[1:-1, 1:-1] ** 2)
        u[0] = u[1]


def recurrence(y):
    for i in range(1, len(y)):
        y[i] = gnp.sin(y[i - 1]) * y[i]


def through_a_view(y):
    row = y.T[1]
    row *= y[:, 0]


def into_the_real_part(z, x):
    z.real[1:] = x


ROWS = {
    "slices": row(lambda x: (x[1:, ::-2] ** 2, x[0], x[-1, -1], x.T[::2]), (3, 5)),
    "reshapes": row(lambda x: x.transpose(2, 0, 1).reshape(4, 6)[1:] ** 2, (2, 3, 4)),
    "broadcasts": row(lambda x, y: gnp.broadcast_to(x[:, :1], (2, 3, 4)) * y, (3, 2), (2, 1, 4)),
    "diagonals": row(lambda x: (gnp.diag(x) ** 2, gnp.trace(x, 1), gnp.tril(x)), (3, 4)),
    "sliding windows": row(lambda x: sliding_window_view(x, (2, 3))[::-1] ** 2, (4, 5)),
    "windows with a hop": row(lambda x: sliding_window_view(x, 7)[::3, ::-1] ** 2, (17,)),
    "interleaved strides": row(
        lambda x: as_strided(x, (3, 4), (3 * x.itemsize, 2 * x.itemsize)) ** 2, (13,)
    ),
    "every row": row(lambda x: sum(gnp.sin(x[i] * x[i - 1]) for i in range(9)), (9, 2)),
    "joins": row(lambda x, y: (gnp.vstack([x, y * y, x]), gnp.stack([x[0], y]) ** 2), (2, 3), (3,)),
    "roll, tile, repeat": row(
        lambda x: (gnp.roll(x, 2, 1) * x, gnp.tile(x, 2) ** 2, gnp.repeat(x, [2, 1], 0)), (2, 3)
    ),
    **{
        f"pad {mode}": row(lambda x, mode=mode: gnp.pad(x, (1, 2), mode) ** 2, (3, 4))
        for mode in ("constant", "edge", "reflect", "wrap", "mean", "linear_ramp")
    },
    "a write to a slice": row(set_to((slice(1, None), slice(None, None, -2))), (3, 4), (2,)),
    "a write through a view": row(writing(through_a_view), (3, 2)),
    "a stencil in place": row(writing(heat), (4, 5)),
    "a recurrence in place": row(writing(recurrence), (40,)),
    "a write under a mask": row(set_to(lambda y: y > 0), (2, 4), ()),
    "values under a mask": row(set_to(np.array([True, False, True, True])), (4, 2), (3, 2)),
    "a write to complex parts": row(writing(into_the_real_part), complexes(3), (2,)),
    "the last write wins": row(set_to(REPEATED), (5, 2), (7, 2)),
    "a write at found places": row(set_to(lambda y: gnp.argsort(y)[[0, 2, 2]]), (5,), (3,)),
    **{f"{name}.at": row(at(getattr(gnp, name)), (5,), (7,)) for name in ("add", "subtract")},
    **{
        f"{name}.at": row(at(getattr(gnp, name)), (5,), Input((7,), -1.7, 2.2))
        for name in ("maximum", "minimum", "fmax")
    },
    "multiply.at": row(at(gnp.multiply), positive(5), positive(7)),
    "bincount": row(lambda w: gnp.bincount(REPEATED, w * w, 5), (7,)),
    "take": row(lambda x: (x[:, REPEATED] ** 2, x[[1, 1], [0, 2]], x[[[0], [1]]]), (2, 4)),
    "take many": row(lambda x: x[MANY] ** 2, (1500,)),
    "take at found places": row(lambda x, y: x[gnp.argmax(y, 1)] ** 2, (3, 2), (4, 3)),
    "take_along_axis": row(
        lambda x, y: gnp.take_along_axis(x, gnp.argsort(y, 1) // 2, 1) ** 2, (2, 5, 2), (2, 6, 2)
    ),
    "interp": row(lambda x, y: gnp.interp(x, gnp.arange(-1, 3, dtype=x.dtype), y), (6,), (4,)),
    "interp with moving knots": row(
        lambda x, knots: gnp.interp(x, gnp.sort(knots), knots * knots), (5,), Input((4,), -1.1, 2.3)
    ),
    "sum and mean": row(lambda x: (x.sum((0, 2)) ** 2, x.mean(1) ** 2, x.sum()), (2, 3, 4)),
    "complex sum and prod": row(lambda z: (z.sum(0) ** 2, z.prod(1)), complexes(2, 3)),
    "prod": row(lambda x: (x.prod((0, 2)), x[0].prod()), (2, 3, 2)),
    "max and min": row(lambda x: (x.max(0) ** 2, x.min((1, 2)), gnp.ptp(x)), (2, 3, 4)),
    "var and std": row(lambda x: (x.var(0), x.std(1, ddof=1), x.std()), (3, 4)),
    "complex var and norm": row(lambda z: (z.var(), gnp.linalg.norm(z)), complexes(4)),
    "norms": row(lambda x: [gnp.linalg.norm(x, p, 1) for p in (None, 1, 3, np.inf)], (2, 4)),
    "nanmean and nanstd": row(
        lambda x: [f(gnp.where(x > 1.5, np.nan, x), 1) for f in (gnp.nanmean, gnp.nanstd)], (2, 7)
    ),
    "average, cov, corrcoef": row(
        lambda x, w: (gnp.average(x, 1, w), gnp.cov(x), gnp.corrcoef(x)[0, 1]), (2, 5), positive(5)
    ),
    "cumsum": row(lambda x: (x.cumsum(0) ** 2, x.cumsum()), (3, 4)),
    "cumprod": row(lambda x: (x.cumprod(0), x.cumprod(1)), (2, 5)),
    "running extremes": row(
        lambda x: (gnp.maximum.accumulate(x, 1) ** 2, gnp.minimum.accumulate(x, 0)), (3, 5)
    ),
    "diff, gradient, trapezoid": row(
        lambda x: (gnp.diff(x, 2) ** 2, gnp.gradient(x, axis=1), gnp.trapezoid(x * x)), (2, 5)
    ),
    "sort": row(lambda x: (gnp.sort(x, 0) ** 2, gl.sort(x, descending=True)), (3, 5)),
    "top_k": row(lambda x: (gl.top_k(x, 2).values ** 2, gl.top_k(x, 1, axis=0)[0]), (3, 5)),
    "a long sort": row(lambda x: gnp.sort(x) ** 2, (1100,), order=1),
    "median and quantile": row(lambda x: (gnp.median(x, 0) ** 2, gnp.quantile(x, 0.3)), (4, 3)),
    "long quantiles": row(lambda x: gnp.quantile(x, [0.1, 0.6], 0) ** 2, (1100, 2), order=1),
    "a long median": row(lambda x: gnp.median(x) ** 2, (1100,), order=1),
    "matmul": row(lambda a, b: a @ b, (3, 4), (4, 2)),
    "matmul of a transpose": row(lambda a, b: a @ b.T, (2, 3, 4), (5, 4)),
    "matmul of stacks": row(lambda a, b: a @ b, (2, 1, 3, 4), (3, 4, 2)),
    "matmul of vectors": row(lambda a, v: (a @ v, v @ a.T, v @ v, gnp.outer(v, v)), (2, 3), (3,)),
    "complex matmul": row(
        lambda a, b: (a @ b, gnp.vdot(a[0], b[:, 0])), complexes(2, 3), complexes(3, 2)
    ),
    "einsum": row(lambda a, b: gnp.einsum("bij,bkj,ii->bk", a, b, a[0]), (2, 3, 3), (2, 4, 3)),
    "tensordot, kron, cross": row(
        lambda a, b: (gnp.tensordot(a, b), gnp.kron(a, b), gnp.cross(a, b)), (2, 3), (2, 3)
    ),
    "convolve": row(lambda x, w: (gnp.convolve(x, w), gnp.correlate(x, w, "same")), (7,), (3,)),
    "polyval": row(lambda p, x: gnp.polyval(p, x), (4,), (3,)),
    "linspace": row(lambda a, b: gnp.linspace(a, b, 4) ** 2, (), ()),
    **{
        f"{name} {norm}": row(
            lambda x, name=name, norm=norm: [
                getattr(gnp.fft, name)(x, n, axis, norm) ** 2 for n, axis in ((6, 1), (5, 0))
            ],
            (4, 5) if name in ("rfft", "ihfft") else complexes(4, 5),
        )
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        for norm in ("backward", "ortho")[: 1 + (name in ("rfft", "irfft"))]
    },
    "a filter by fft2": row(lambda x: gnp.fft.ifft2(gnp.fft.fft2(x) ** 2).real, (3, 4)),
    "softmax": row(lambda x: (gl.nn.softmax(x), gl.nn.softmax(x, 0)), (3, 4)),
    "log_softmax": row(lambda x: (gl.nn.log_softmax(x), gl.nn.log_softmax(x, 0)), (3, 4)),
    "logsumexp": row(lambda x: (gl.nn.logsumexp(x, 1), gl.nn.logsumexp(x)), (3, 4)),
    "layer_norm": row(lambda x, w, b: gl.nn.layer_norm(x, 4, w, b), (3, 4), (4,), (4,)),
    "layer_norm with no eps": row(lambda x: gl.nn.layer_norm(x, (2, 3), eps=0.0), (2, 2, 3)),
    "rms_norm": row(lambda x, w: gl.nn.rms_norm(x, 4, w, 1e-3), (3, 4), (4,)),
    "checkpoint": row(
        lambda x, w: gl.checkpoint(lambda y: (gnp.tanh(y @ w), gl.nn.softmax(y)))(x * x),
        (2, 3),
        (3, 2),
    ),
}
on_numpy_alone(
    ROWS,
    *("pad edge", "pad wrap", "pad mean", "pad linear", "diagonals", "every row", "a recurrence"),
    *("subtract.at", "minimum.at", "fmax.at", "interp", "nanmean", "average", "diff", "median"),
    *("einsum", "tensordot", "polyval", "linspace", "layer_norm with", "rfft ortho", "irfft ortho"),
    *("ifft", "a filter by", "interleaved", "roll", "complex var"),
)
