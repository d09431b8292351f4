"""NumPy's names, signatures and dtypes, on shaders: `import glbackend.numpy as np`.

NumPy answers for any of its names that is not listed here, and its results become these arrays.
"""

# The lists are packed by hand, a group for each module.
# ruff: noqa: I001, RUF022
# fmt: off
import sys as _sys

import numpy as _numpy
from numpy import (
    bool, bool_, byte, cdouble, complex64, complex128, complexfloating, csingle, double, dtype,
    finfo, float16, float32, float64, floating, generic, half, iinfo, inexact, int8, int16, int32,
    int64, int_, intc, integer, intp, longlong, number, short, signedinteger, single, ubyte, uint,
    uint8, uint16, uint32, uint64, uintc, uintp, ulonglong, unsignedinteger, ushort,
    False_, True_, e, euler_gamma, index_exp, inf, nan, newaxis, pi, s_,
    broadcast_shapes, errstate, isdtype, issubdtype, ndindex, promote_types,
)

from glbackend.numpy import _ufunc_at as _ufunc_at, _ufunc_methods as _ufunc_methods
from glbackend.numpy import fft, lib, linalg, random, testing
from glbackend.numpy._applying import (
    apply_along_axis, apply_over_axes, nditer, vectorize,
)
from glbackend.numpy._arithmetic import (
    angle, around, clip, fix, imag, nan_to_num, real, round, sinc, where,
)
from glbackend.numpy._bits import (
    bitwise_count, frexp, ldexp, modf, packbits, spacing, unpackbits,
)
from glbackend.numpy._calculus import (
    convolve, correlate, diff, ediff1d, gradient, interp, trapezoid, unwrap,
)
from glbackend.numpy._comparisons import (
    allclose, array_equal, array_equiv, isclose, iscomplex, isneginf, isposinf, isreal,
    real_if_close,
)
from glbackend.numpy._creation import (
    array, asanyarray, asarray, asarray_chkfinite, ascontiguousarray, asfortranarray, astype, copy,
    copyto, empty, empty_like, from_dlpack, frombuffer, full, full_like, isfortran, ones,
    ones_like, require, zeros, zeros_like,
)
from glbackend.numpy._einsum import (
    einsum, einsum_path,
)
from glbackend.numpy._grids import (
    diag_indices, diag_indices_from, fromfunction, indices, ix_, mask_indices, meshgrid,
    ravel_multi_index, tril_indices, tril_indices_from, triu_indices, triu_indices_from,
    unravel_index,
)
from glbackend.numpy._histograms import (
    bincount, histogram, histogram2d, histogram_bin_edges, histogramdd,
)
from glbackend.numpy._index_tricks import (
    c_, mgrid, ogrid, r_,
)
from glbackend.numpy._inquiry import (
    __array_namespace_info__ as __array_namespace_info__, can_cast, common_type, iscomplexobj,
    isrealobj, isscalar, may_share_memory, ndim, result_type, shape, shares_memory, size,
)
from glbackend.numpy._joining import (
    append, array_split, block, column_stack, concat, concatenate, dsplit, dstack, hsplit, hstack,
    repeat, resize, roll, row_stack, split, stack, tile, unstack, vsplit, vstack,
)
from glbackend.numpy._masks import (
    argwhere, compress, extract, flatnonzero, nonzero, place, trim_zeros,
)
from glbackend.numpy._matrices import (
    diag, diagflat, diagonal, eye, fill_diagonal, identity, tri, tril, triu, vander,
)
from glbackend.numpy._nan_functions import (
    nanargmax, nanargmin, nancumprod, nancumsum, nanmax, nanmean, nanmin, nanprod, nanstd, nansum,
    nanvar,
)
from glbackend.numpy._ndarray import ndarray
from glbackend.numpy._other_names import other_names as _other_names
from glbackend.numpy._padding import (
    pad,
)
from glbackend.numpy._polynomials import (
    bartlett, blackman, hamming, hanning, polyadd, polyder, polyint, polysub, polyval,
)
from glbackend.numpy._products import (
    cross, dot, inner, kron, matmul, matvec, outer, tensordot, trace, vdot, vecdot, vecmat,
)
from glbackend.numpy._quantiles import (
    median, nanmedian, nanpercentile, nanquantile, percentile, quantile,
)
from glbackend.numpy._ranges import (
    arange, geomspace, linspace, logspace,
)
from glbackend.numpy._reductions import (
    all, amax, amin, any, argmax, argmin, count_nonzero, cumprod, cumsum, cumulative_prod,
    cumulative_sum, max, min, prod, ptp, sum,
)
from glbackend.numpy._scalar_types import convert_in_traces as _convert_in_traces
from glbackend.numpy._selection import (
    choose, delete, digitize, insert, piecewise, put, put_along_axis, putmask, searchsorted, select,
    take, take_along_axis,
)
from glbackend.numpy._sets import (
    intersect1d, isin, setdiff1d, setxor1d, union1d, unique, unique_all, unique_counts,
    unique_inverse, unique_values,
)
from glbackend.numpy._shapes import (
    atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_to, expand_dims, flip, fliplr,
    flipud, matrix_transpose, moveaxis, permute_dims, ravel, reshape, rollaxis, rot90, squeeze,
    swapaxes, transpose,
)
from glbackend.numpy._sorting import (
    argpartition, argsort, lexsort, partition, sort, sort_complex,
)
from glbackend.numpy._statistics import (
    average, corrcoef, cov, mean, std, var,
)
from glbackend.numpy._ufunc import ufunc
from glbackend.numpy._elementwise import (
    abs, absolute, acos, acosh, add, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh,
    asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_invert, bitwise_left_shift, bitwise_not,
    bitwise_or, bitwise_right_shift, bitwise_xor, cbrt, ceil, conj, conjugate, copysign, cos, cosh,
    deg2rad, degrees, divide, divmod, equal, exp, exp2, expm1, fabs, float_power, floor,
    floor_divide, fmax, fmin, fmod, greater, greater_equal, heaviside, hypot, invert, isfinite,
    isinf, isnan, left_shift, less, less_equal, log, log10, log1p, log2, logaddexp, logaddexp2,
    logical_and, logical_not, logical_or, logical_xor, maximum, minimum, mod, multiply, negative,
    nextafter, not_equal, positive, pow, power, rad2deg, radians, reciprocal, remainder,
    right_shift, rint, sign, signbit, sin, sinh, sqrt, square, subtract, tan, tanh, true_divide,
    trunc,
)

__all__ = [
    "fft", "lib", "linalg", "ndarray", "random", "testing", "ufunc",
    # NumPy's own: dtypes, constants, and what needs no array
    "bool", "bool_", "byte", "cdouble", "complex64", "complex128", "complexfloating", "csingle",
    "double", "dtype", "finfo", "float16", "float32", "float64", "floating", "generic", "half",
    "iinfo", "inexact", "int8", "int16", "int32", "int64", "int_", "intc", "integer", "intp",
    "longlong", "number", "short", "signedinteger", "single", "ubyte", "uint", "uint8", "uint16",
    "uint32", "uint64", "uintc", "uintp", "ulonglong", "unsignedinteger", "ushort",
    "False_", "True_", "e", "euler_gamma", "index_exp", "inf", "nan", "newaxis", "pi", "s_",
    "broadcast_shapes", "errstate", "isdtype", "issubdtype", "ndindex", "promote_types",
    # applying
    "apply_along_axis", "apply_over_axes", "nditer", "vectorize",
    # arithmetic
    "angle", "around", "clip", "fix", "imag", "nan_to_num", "real", "round", "sinc", "where",
    # bits
    "bitwise_count", "frexp", "ldexp", "modf", "packbits", "spacing", "unpackbits",
    # calculus
    "convolve", "correlate", "diff", "ediff1d", "gradient", "interp", "trapezoid", "unwrap",
    # comparisons
    "allclose", "array_equal", "array_equiv", "isclose", "iscomplex", "isneginf", "isposinf",
    "isreal", "real_if_close",
    # creation
    "array", "asanyarray", "asarray", "asarray_chkfinite", "ascontiguousarray", "asfortranarray",
    "from_dlpack", "frombuffer", "isfortran", "require",
    "astype", "copy", "copyto", "empty", "empty_like", "full", "full_like", "ones", "ones_like",
    "zeros", "zeros_like",
    # einsum
    "einsum", "einsum_path",
    # grids
    "diag_indices", "diag_indices_from", "fromfunction", "indices", "ix_", "mask_indices",
    "meshgrid", "ravel_multi_index", "tril_indices", "tril_indices_from", "triu_indices",
    "triu_indices_from", "unravel_index",
    # histograms
    "bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd",
    # index tricks
    "c_", "mgrid", "ogrid", "r_",
    # inquiry
    "can_cast", "common_type", "iscomplexobj", "isrealobj", "isscalar", "may_share_memory", "ndim",
    "result_type", "shape", "shares_memory", "size",
    # joining
    "append", "array_split", "block", "column_stack", "concat", "concatenate", "dsplit", "dstack",
    "hsplit", "hstack", "repeat", "resize", "roll", "row_stack", "split", "stack", "tile",
    "unstack", "vsplit", "vstack",
    # masks
    "argwhere", "compress", "extract", "flatnonzero", "nonzero", "place", "trim_zeros",
    # matrices
    "diag", "diagflat", "diagonal", "eye", "fill_diagonal", "identity", "tri", "tril", "triu",
    "vander",
    # nan functions
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod",
    "nanstd", "nansum", "nanvar",
    # padding
    "pad",
    # polynomials
    "bartlett", "blackman", "hamming", "hanning", "polyadd", "polyder", "polyint", "polysub",
    "polyval",
    # products
    "cross", "dot", "inner", "kron", "matmul", "matvec", "outer", "tensordot", "trace", "vdot",
    "vecdot", "vecmat",
    # quantiles
    "median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile",
    # ranges
    "arange", "geomspace", "linspace", "logspace",
    # reductions
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum",
    "cumulative_prod", "cumulative_sum", "max", "min", "prod", "ptp", "sum",
    # selection
    "choose", "delete", "digitize", "insert", "piecewise", "put", "put_along_axis", "putmask",
    "searchsorted", "select", "take", "take_along_axis",
    # sets
    "intersect1d", "isin", "setdiff1d", "setxor1d", "union1d", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
    # shapes
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "expand_dims",
    "flip", "fliplr", "flipud", "matrix_transpose", "moveaxis", "permute_dims", "ravel", "reshape",
    "rollaxis", "rot90", "squeeze", "swapaxes", "transpose",
    # sorting
    "argpartition", "argsort", "lexsort", "partition", "sort", "sort_complex",
    # statistics
    "average", "corrcoef", "cov", "mean", "std", "var",
    # ufuncs
    "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "cbrt", "ceil", "conj", "conjugate", "copysign", "cos", "cosh", "deg2rad",
    "degrees", "divide", "divmod", "equal", "exp", "exp2", "expm1", "fabs", "float_power", "floor",
    "floor_divide", "fmax", "fmin", "fmod", "greater", "greater_equal", "heaviside", "hypot",
    "invert", "isfinite", "isinf", "isnan", "left_shift", "less", "less_equal", "log", "log10",
    "log1p", "log2", "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or",
    "logical_xor", "maximum", "minimum", "mod", "multiply", "negative", "nextafter", "not_equal",
    "positive", "pow", "power", "rad2deg", "radians", "reciprocal", "remainder", "right_shift",
    "rint", "sign", "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
    "true_divide", "trunc",
]
# fmt: on

__version__ = _numpy.__version__
__array_api_version__ = _numpy.__array_api_version__
__getattr__ = _other_names(_numpy)
_convert_in_traces(_sys.modules[__name__])
