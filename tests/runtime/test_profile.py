"""`backend.profile()`, and work that only NumPy can do."""

import re

import numpy as np
import pytest

import glbackend as gl
from glbackend.array.host_calls import on_host


def rows(profile):
    """Each row's place, calls and bytes, by kernel."""
    header, *table = (re.split(r"  +", line) for line in str(profile).splitlines())
    assert header == ["kernel", "where", "calls", "ms", "bytes"]
    assert all(float(row[-2].replace(",", "")) > 0 for row in table)
    return {row[0]: (*row[1:-2], row[-1]) for row in table}


def test_the_table_says_what_ran_where_and_on_how_many_bytes(new_backend):
    backend = new_backend(strict=False)
    with backend.profile() as outer:
        x = backend.asarray(np.ones(1000, "f4"))
        with backend.profile() as inner:
            gl.realize(x * 2 + x)
            gl.realize(x * 3 + x)
        with pytest.warns(gl.FallbackWarning):
            on_host("sort", np.sort, x)
    (x - 1).numpy()
    kernels = {"elementwise(multiply, add)": ("gl", "2", "16,000"), "compile": ("gl", "1", "0")}
    assert rows(inner) == {**kernels, "total": ("3", "16,000")}
    assert rows(outer) == {
        **kernels,
        "upload": ("gl", "1", "4,000"),
        "download": ("gl", "1", "4,000"),
        "sort": ("cpu", "1", "8,000"),
        "total": ("6", "32,000"),
    }


def test_numpy_kernels_and_an_empty_profile():
    backend = gl.Backend("cpu")
    with backend.profile() as profile:
        y = backend.asarray([1.0, 2.0]) + 1
        assert "gl.realize" in str(profile)
        y.numpy()
    assert rows(profile)["elementwise(add)"] == ("cpu", "1", "16")


def test_host_work_is_counted_and_warned_of_once_or_refused(new_backend):
    def count_values(array):
        return tuple(np.unique_counts(array))

    backend = new_backend(strict=False)
    x = backend.asarray([[3, 1], [3, 3]]).T * 2
    with pytest.warns(gl.FallbackWarning, match="unique runs on NumPy") as caught:
        values, counts = on_host("unique", count_values, x)
        assert on_host("unique", np.unique, x[:0])[0].shape == (0,)
    assert ((values + 1).tolist(), counts.tolist(), len(caught)) == ([3, 7], [1, 3], 1)
    assert backend.stats().cpu_kernels == 2
    with pytest.raises(gl.FallbackError, match="unique"):
        on_host("unique", np.unique, new_backend().asarray([1]))


def test_host_work_cannot_change_its_inputs():
    x = gl.Backend("cpu", strict=True).asarray([2, 1])
    with pytest.raises(ValueError, match="read-only"):
        on_host("sort", np.ndarray.sort, x)
    assert x.tolist() == [2, 1]
