"""The table in rows/: lines of Python that must do the same under either import of `np`.

Rows are separated by "; " or a line's end, and use the variables in `ARRAYS`. `x` and `y` are
float32 on shaders, and each dtype in turn on NumPy kernels. `A` is a NumPy array in both runs.
A row that starts with "cpu: " runs on NumPy kernels only, which compile nothing.
"""

import re
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import glbackend.numpy as gnp
from glbackend.numpy._functions import FUNCTIONS

M = np.float32([[0.5, -1.25, 2.0, 3.5], [4.0, 0.0, -6.5, 7.25], [-8.0, 9.5, 1.0, 0.75]])
ARRAYS = {
    "m": M,
    "v": np.float32([1.5, -2.0, 0.25, 4.0]),
    "cube": np.arange(24, dtype=np.float32).reshape(2, 4, 3),
    "square": np.float32([[4, 1, -2], [1, 5, 0.5], [-2, 0.5, 6]]),
    "gaps": np.float32([[1, np.nan, 3, np.inf], [np.nan] * 4, [-2, 5, np.nan, 0]]),
    "d": M.astype(np.float64) / 3,
    "z": (M + 1j * M[::-1]).astype(np.complex64),
    "i": np.int32([2, 0, 3, 1]),
    "k": np.int64([[7, -3, 2**40, 5], [0, 5, -(2**33), 12], [1, 1, 9, -4]]),
    "u": np.uint8([200, 3, 0, 77]),
    "b": M > 0.6,
}
ANY_DTYPE = {
    "x": np.array([[3, 1, 4, 1], [5, 0, 2, 6], [5, 3, 5, 8]]),
    "y": np.array([2, 7, 1, 3]),
}
MODULES = {
    "": gnp,
    "linalg.": gnp.linalg,
    "fft.": gnp.fft,
    "lib.stride_tricks.": gnp.lib.stride_tricks,
}
ROWS = {
    path.stem: [
        row
        for line in path.read_text(encoding="utf-8").splitlines()
        if line and not line.startswith("#")
        for row in line.split("; ")
    ]
    for path in sorted(Path(__file__).with_name("rows").glob("*.txt"))
}


def exported_functions():
    """The functions and ufuncs that run on the backend, by their names under `np`."""
    ours = set(FUNCTIONS.values())
    return {
        prefix + name: value
        for prefix, module in MODULES.items()
        for name in module.__all__
        if isinstance(value := getattr(module, name), gnp.ufunc)
        or (callable(value) and value in ours)
    }


def names_in(row):
    """The names that `row` takes from `np`, such as "sum" and "linalg.norm"."""
    return set(re.findall(r"\bnp\.((?:(?:linalg|fft|random|lib\.stride_tricks)\.)?\w+)", row))


def evaluate(row, module, dtype="f4", convert=None, wrap=None):
    """The row's value, and the arrays that it used, as they are afterwards."""
    arrays = ARRAYS | {name: array.astype(dtype) for name, array in ANY_DTYPE.items()}
    words = sorted(set(re.findall(r"(?<![.\w\"])\w+(?![\"\w]|=[^=])", row)) & arrays.keys())
    variables = {name: (convert or module.array)(arrays[name]) for name in words}
    with warnings.catch_warnings():
        for category in (RuntimeWarning, DeprecationWarning):
            warnings.simplefilter("ignore", category)
        source = f"lambda {', '.join(variables)}: {row.removeprefix('cpu: ')}"
        function = eval(source, {"np": module, "A": M * 2})
        return (wrap(function) if wrap else function)(**variables), list(variables.values())


def arrays_in(value):
    if isinstance(value, list | tuple):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, gnp.ndarray) else []


def assert_same(found, expected):
    """`found` has our arrays where `expected` has NumPy's, with their dtypes and values."""
    if isinstance(expected, list | tuple):
        assert isinstance(found, list if isinstance(expected, list) else tuple)
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs)
    elif isinstance(found, gnp.ndarray) or isinstance(expected, np.ndarray | np.generic):
        assert type(found) is (type(expected) if isinstance(expected, np.generic) else gnp.ndarray)
        found, expected = np.asarray(found), np.asarray(expected)
        if expected.dtype.kind not in "fc":
            np.testing.assert_array_equal(found, expected, strict=True)
            return
        # In proportion to the largest element, since sums may cancel.
        tolerance = float(np.finfo(expected.dtype).eps) * (4 if expected.itemsize == 2 else 32)
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(found, expected, tolerance, tolerance * scale, strict=True)
    else:
        assert (type(found), found) == (type(expected), expected)


def _rolled(x):
    return x.transpose((*range(1, x.ndim), 0))


# Each gives an array with the same elements, under either import.
LAYOUTS = {
    "C": lambda module, x: module.array(x),
    "F": lambda module, x: module.array(x, order="F"),
    "permuted": lambda module, x: module.moveaxis(module.array(_rolled(x), order="C"), -1, 0),
    "sliced": lambda module, x: module.array(x.repeat(2, -1))[..., ::2],
    "sliced F": lambda module, x: module.array(x[::-1].repeat(2, 0), order="F")[::-2],
}


# In NumPy these have gaps, or an order that comes of how it happens to compute them.
_OWN_STRIDES = re.compile(
    r"nonzero\(|where\(b\)|mask_indices|unravel_index"
    r"|histogram(2d|dd)|nanquantile|einsum_path|\.permuted"
)


def laid_out(value, given, with_strides=True):
    """For each array in `value`: its strides, and with which of `given` it shares elements."""
    if isinstance(value, list | tuple):
        return [laid_out(item, given, with_strides) for item in value]
    if not isinstance(value, np.ndarray | gnp.ndarray) or not value.ndim or not value.size:
        return None
    strides = [stride for size, stride in zip(value.shape, value.strides, strict=True) if size > 1]
    return with_strides and strides, [bool(np.shares_memory(value, x)) for x in given]


def assert_laid_out_alike(row, layout, maker=gnp, wrap=None):
    """`maker` is the module that makes our run's arrays, and `wrap` may be `gl.jit`."""
    try:
        expected = evaluate(row, np, convert=partial(LAYOUTS[layout], np))
    except (ValueError, AttributeError):
        assert layout != "C", "NumPy refuses this row"
        return
    found = evaluate(row, gnp, "f4", lambda x: gnp.asarray(LAYOUTS[layout](maker, x)), wrap)
    assert_same(found, expected)
    with_strides = not _OWN_STRIDES.search(row)
    ours, theirs = laid_out(*found, with_strides), laid_out(*expected, with_strides)
    assert ours == theirs, f"{ours} should be {theirs}"
