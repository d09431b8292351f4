"""Rounding, signs and neighbours, at the values where shortcuts fail."""

import numpy as np
import pytest

from tests.support.by_name import assert_identical, run

INF, NAN = np.inf, np.nan
ODD = 2.0**23 + 1  # adding a half to it ties


@pytest.mark.parametrize(
    ("name", "inputs", "want"),
    [
        ("round", [0.5, 1.5, 2.5, -0.5, -0.0], [0, 2, 2, -0.0, -0.0]),
        ("round", [0.50000006, 8388607.5, ODD, -3e38, INF], [1, 2**23, ODD, -3e38, INF]),
        ("round_half_away", [0.5, 2.5, -0.5, 0.49999997, -0.4], [1, 3, -1, 0, -0.0]),
        ("round_half_away", [1.4999999, 8388606.5, ODD, -INF], [1, 8388607, ODD, -INF]),
        ("ceil", [-0.5, -0.0, 1e-30, 8388607.5, 3e38], [-0.0, -0.0, 1, 2**23, 3e38]),
        ("floor", [0.5, -0.0, -1e-30, -8388607.5, -INF], [0, -0.0, -1, -(2**23), -INF]),
        ("trunc", [-0.9, 1.9, -3e38, NAN], [-0.0, 1, -3e38, NAN]),
        ("sign", [-0.0, 1e-45, -INF, NAN], [0, 1, -1, NAN]),
        ("signbit", [-0.0, 0, -1e-45, -NAN, NAN], [True, False, True, True, False]),
    ],
)
def test_literal_cases(any_backend, name, inputs, want):
    assert_identical(run(any_backend, name, inputs), want)


def test_integers_are_already_whole(any_backend):
    values = [2**24 + 1, -(2**31), 2**31 - 1]
    got = run(any_backend, "round", values, dtype=np.int32)
    assert (got.dtype, got.tolist()) == (np.int32, values)


def test_copysign_reads_the_sign_of_zero_and_nan(any_backend):
    got = run(any_backend, "copysign", [1, -2, 0, 1e-45], [-0.0, NAN, -NAN, -1])
    assert_identical(got, [-1, 2, -0.0, -1e-45])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_nextafter_takes_one_step_of_its_own_dtype(any_backend, dtype):
    info = np.finfo(dtype)
    least, eps = float(info.smallest_subnormal), float(info.eps)
    cases = [(1, 2, 1 + eps), (1, -2, 1 - eps / 2), (-1, 1, eps / 2 - 1), (3, 3, 3)]
    cases += [(0, -1, -least), (-least, 1, -0.0), (info.tiny, 0, float(info.tiny) - least)]
    cases += [(-0.0, 0, 0), (0, -0.0, -0.0), (info.max, INF, INF), (-INF, 0, -info.max)]
    cases += [(1, NAN, NAN), (INF, INF, INF)]
    *inputs, want = zip(*cases, strict=True)
    assert_identical(run(any_backend, "nextafter", *inputs, dtype=dtype), want)
