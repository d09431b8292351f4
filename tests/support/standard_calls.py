"""A call of every function of the Array API standard, which any namespace can make."""

from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

_random = np.random.default_rng(5)

X = _random.uniform(-3, 3, (3, 5)).astype(np.float32)
Y = _random.uniform(-3, 3, 5).astype(np.float32)
POSITIVE = abs(X) + 1
FRACTION = X / 4
SPECIAL = np.array([0.0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan], np.float32)
COMPLEX = (X + 1j * Y).astype(np.complex64)
INTS = _random.integers(-9, 9, (3, 5), np.int32)
SMALL = np.array([2, 0, 4, 1, 2], np.int32)
TIES = np.array([[3, 1, 3], [0, 1, 3]], np.float32)
MASK = X > 0
ROW_MASK = Y > 0
SQUARES = _random.uniform(-1, 1, (2, 3, 3)).astype(np.float32)
DEFINITE = SQUARES @ SQUARES.mT + np.eye(3, dtype=np.float32)
INT8, INT16 = np.dtype("int8"), np.dtype("int16")


@dataclass
class Call:
    name: str
    arguments: tuple
    options: dict = field(default_factory=dict)
    case: str = ""  # what sets this call apart, where the function does not always run in one place

    @property
    def label(self):
        return f"{self.name} {self.case}".strip()

    def on(self, xp, widen=False):
        """The result in the namespace `xp`. With `widen`, the inputs are in double precision."""

        def converted(value):
            if isinstance(value, list):
                return [converted(item) for item in value]
            if isinstance(value, np.dtype):
                return getattr(xp, value.name)
            if not isinstance(value, np.ndarray):
                return value
            is_widened = widen and value.dtype.kind in "fc"
            return xp.asarray(value * np.float64(1) if is_widened else value)

        arguments = [converted(value) for value in self.arguments]
        options = {name: converted(value) for name, value in self.options.items()}
        if self.name.startswith("__"):
            return getattr(arguments[0], self.name)(*arguments[1:], **options)
        return attrgetter(self.name)(xp)(*arguments, **options)


def each(names, *arguments, case="", **options):
    return [Call(name, arguments, options, case) for name in names.split()]


CHAPTERS = {
    "Creation": [
        *each("arange", 2, 20, 3),
        *each("asarray from_dlpack", X),
        *each("empty ones zeros", (2, 3)),
        *each("empty_like ones_like zeros_like", INTS),
        *each("eye", 3, 4, k=1),
        *each("full", (2, 3), 7),
        *each("full_like", X, 2.5),
        *each("linspace", -1, 2, 7),
        *each("meshgrid", Y, X[:, 0]),
        *each("tril triu", X, k=1),
    ],
    "Data types": [
        *each("astype", X, INT16),
        *each("can_cast result_type", INT8, INT16),
        *each("finfo", COMPLEX),
        *each("iinfo", INT16),
        *each("isdtype", INT8, ("bool", "integral")),
    ],
    "Elementwise": [
        *each("abs asinh atan ceil conj cos cosh exp expm1 floor negative positive real", X),
        *each("reciprocal round sign sin sinh square tan tanh trunc", X),
        *each("acos asin atanh log1p", FRACTION),
        *each("acosh log log2 log10 sqrt", POSITIVE),
        *each("isfinite isinf isnan signbit", SPECIAL),
        *each("add atan2 copysign divide floor_divide hypot logaddexp maximum minimum", X, Y),
        *each("multiply nextafter remainder subtract", X, Y),
        *each("equal greater greater_equal less less_equal not_equal", TIES, TIES[0]),
        *each("bitwise_and bitwise_or bitwise_xor", INTS, SMALL),
        *each("bitwise_left_shift bitwise_right_shift", INTS, SMALL),
        *each("bitwise_invert", INTS),
        *each("logical_and logical_or logical_xor", MASK, ROW_MASK),
        *each("logical_not", MASK),
        *each("clip", X, -1.0, 2.0),
        *each("imag", COMPLEX, case="of a complex tensor"),
        *each("pow", POSITIVE, Y),
    ],
    "Indexing": [
        *each("take", X, SMALL, axis=1),
        *each("take_along_axis", X, INTS % 5),
        *each("__getitem__", X, (slice(None, None, -1), 2), case="with integers and slices"),
        *each("__getitem__", Y, SMALL, case="with an integer tensor"),
        *each("__getitem__", X, MASK, case="with a boolean tensor"),
    ],
    "Linear algebra": [
        *each("matmul", SQUARES, X),
        *each("matrix_transpose", X),
        *each("tensordot", SQUARES, X, axes=1),
        *each("vecdot", X, Y),
    ],
    "Manipulation": [
        *each("broadcast_arrays", X, Y),
        *each("broadcast_shapes", (3, 1), (2, 1, 4)),
        *each("broadcast_to", Y, (2, 5)),
        *each("concat stack", [X, FRACTION], axis=1),
        *each("expand_dims flip unstack", X, axis=1),
        *each("moveaxis", SQUARES, 0, -1),
        *each("permute_dims", SQUARES, (2, 0, 1)),
        *each("repeat", X, 2, axis=1, case="by one count"),
        *each("repeat", X, SMALL, axis=1, case="by a tensor of counts"),
        *each("reshape", X, (5, -1)),
        *each("roll", X, 2, axis=1),
        *each("squeeze", X[:1], 0),
        *each("tile", Y, (2, 2)),
    ],
    "Searching": [
        *each("argmax argmin count_nonzero", TIES, axis=1),
        *each("nonzero", TIES),
        *each("searchsorted", np.sort(Y), X),
        *each("where", MASK, X, Y),
    ],
    "Sets": [
        *each("isin", INTS, SMALL),
        *each("unique_all unique_counts unique_inverse unique_values", TIES),
    ],
    "Sorting": each("argsort sort", TIES, descending=True),
    "Statistics": each("cumulative_prod cumulative_sum max mean min prod std sum var", X, axis=1),
    "Utilities": [*each("all any", TIES, axis=0), *each("diff", X, n=2)],
    "linalg": [
        *each("linalg.cholesky linalg.eigh linalg.eigvalsh linalg.inv", DEFINITE),
        *each("linalg.det linalg.eig linalg.eigvals linalg.slogdet", SQUARES),
        *each("linalg.matrix_rank linalg.pinv linalg.qr linalg.svd linalg.svdvals", X),
        *each("linalg.cross", SQUARES, X[:, 0]),
        *each("linalg.diagonal linalg.trace", X, offset=1),
        *each("linalg.matmul linalg.solve", DEFINITE, X),
        *each("linalg.matrix_norm", SQUARES, case='of order "fro", ±1 or ±inf'),
        *each("linalg.matrix_norm", SQUARES, ord="nuc", case='of order "nuc" or ±2'),
        *each("linalg.matrix_power", SQUARES, 3, case="for n ≥ 0"),
        *each("linalg.matrix_power", DEFINITE, -2, case="for n < 0"),
        *each("linalg.matrix_transpose", X),
        *each("linalg.outer", Y, X[0]),
        *each("linalg.tensordot", SQUARES, X, axes=1),
        *each("linalg.vecdot", X, Y),
        *each("linalg.vector_norm", X, axis=1),
    ],
    "fft": [
        *each("fft.fft fft.hfft fft.ifft fft.irfft", COMPLEX, n=6, norm="ortho"),
        *each("fft.fftn fft.ifftn fft.irfftn", COMPLEX, s=(4, 2), axes=(1, 0)),
        *each("fft.ihfft fft.rfft", X, axis=0),
        *each("fft.rfftn fft.fftshift fft.ifftshift", X),
        *each("fft.fftfreq fft.rfftfreq", 6, d=0.1),
    ],
}
CALLS = [call for calls in CHAPTERS.values() for call in calls]
