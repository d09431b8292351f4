"""Everyday calls into other libraries, with only the import changed: NumPy's result or an error.

The calls are in this folder's text files, separated by "; " or a line's end. Run them with
`python -m tests.numpy_calls.everyday`: SciPy reads SCIPY_ARRAY_API only once, so each setting needs
a process. With it set, scikit-learn's calls run under its Array API dispatch.
"""

import io
import os
import sys
import warnings
from pathlib import Path

import matplotlib
import numpy
import pandas as pd
import scipy
import skimage
import sklearn
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import glbackend as gl
import glbackend.numpy as gnp

CALLS = {
    path.stem: path.read_text(encoding="utf-8").strip().replace("\n", "; ").split("; ")
    for path in sorted(Path(__file__).parent.glob("*.txt"))
}

rng = numpy.random.default_rng(0)
M = rng.normal(size=(40, 3))
PICTURE = rng.random((16, 16))
ARRAYS = {
    "m": M,
    "x": rng.normal(size=40),
    "y": M @ [1, 2, 3] + rng.normal(size=40),
    "t": numpy.linspace(0, 2, 40),
    "labels": numpy.arange(40) * 7 % 3,
    "square": M.T @ M / 40,
    "picture": PICTURE,
    "octets": (PICTURE * 255).astype("u1"),
    "rgb": rng.integers(256, size=(8, 8, 3), dtype="u1"),
}


def drawn(draw):
    canvas = FigureCanvasAgg(Figure(figsize=(1, 1)))
    axes = canvas.figure.subplots()
    axes.set_axis_off()
    draw(axes)
    canvas.draw()
    return numpy.array(canvas.buffer_rgba())


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def evaluate(call, np):
    """Give the call's result, and then the arrays that it used."""
    code = compile(call, "<call>", "eval")
    arrays = {name: np.array(array) for name, array in ARRAYS.items() if name in call}
    names = {
        **{"np": np, "pd": pd, "xr": xr, "io": io, "Image": Image, "matplotlib": matplotlib},
        **{"scipy": scipy, "skimage": skimage, "drawn": drawn, "written": written, **arrays},
        **{name: getattr(sklearn, name) for name in code.co_names if name in dir(sklearn)},
        "df": pd.DataFrame({"a": M[:, 0], "b": M[:, 1], "k": ARRAYS["labels"]}),
    }
    with warnings.catch_warnings(action="ignore"):
        return eval(code, names), list(arrays.values())


def assert_same(found, expected):
    if isinstance(expected, list | tuple):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs)
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=False, rtol=1e-7)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_exact=False, rtol=1e-7)
    elif isinstance(expected, bytes | str):
        assert found == expected
    else:
        numpy.testing.assert_allclose(
            numpy.asarray(found), numpy.asarray(expected), 1e-6, 1e-7, strict=True
        )


def outcome(call):
    expected = evaluate(call, numpy)
    try:
        found = evaluate(call, gnp)
    except Exception as error:
        return "raises", repr(error)
    try:
        assert_same(found, expected)
    except AssertionError as error:
        return "WRONG", str(error)
    return "works", ""


def main():
    dispatches = bool(os.environ.get("SCIPY_ARRAY_API"))
    sklearn.set_config(array_api_dispatch=dispatches)
    calls = CALLS["sklearn"] if dispatches else [call for each in CALLS.values() for call in each]
    for mode in sys.argv[1:] or ["auto", "gl"]:
        with gl.Backend(mode):
            outcomes = {call: outcome(call) for call in calls}
        for call, (verdict, detail) in outcomes.items():
            if detail:
                print(f"{verdict}: {call}: {' '.join(detail.split()):.200}")
        working = sum(verdict == "works" for verdict, _ in outcomes.values())
        print(f"mode {mode}: {working} of {len(calls)} work")


main()
