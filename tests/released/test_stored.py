"""What users stored opens whole, and a seed keeps its stream. The files in stored/ never change.

`record.py` wrote tensors.jsonl with 5840159, and the others with 71ddaa7.
"""

import base64
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.released.record import PLAIN, draw, evaluate
from tests.support.processes import run_python


def rows(name):
    path = Path(__file__).with_name("stored") / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def opened(row):
    return pickle.loads(base64.b64decode(row["pickle"]))


@pytest.fixture(params=["cpu", "packed"])
def backend(request, shared_backends):
    with shared_backends(request.param) as backend:
        yield backend


@pytest.mark.parametrize(("name", "kind"), [("tensors", gl.Tensor), ("arrays", gnp.ndarray)])
def test_arrays_open(name, kind, backend):
    for row in rows(name):
        loaded, expected = opened(row), evaluate(row["value"])
        if kind is gl.Tensor or not isinstance(expected, np.generic):  # a scalar may be NumPy's
            assert type(loaded) is kind and loaded.device is backend, row["value"]
        assert (loaded.dtype, loaded.shape) == (expected.dtype, expected.shape), row["value"]
        assert np.asarray(loaded).tobytes() == expected.tobytes(), row["value"]


def test_generators_go_on_from_where_they_stood():
    with gl.Backend("cpu"):
        for row in rows("generators"):
            rng = opened(row)
            assert type(rng) is type(evaluate(f"{row['kind']}(0)"))
            assert [[call, draw(rng, call)] for call, _ in row["draws"]] == row["draws"]


@pytest.mark.parametrize("name", ["tensors", "arrays", "generators"])
def test_a_pickle_imports_what_it_needs(name):
    stored = base64.b64decode(rows(name)[-2]["pickle"])
    result = run_python("-c", f"import pickle; pickle.loads({stored!r})")
    assert result.returncode == 0, result.stderr


def check_stream(row):
    rng = evaluate(row["rng"])
    values = draw(rng, row["call"])
    if row["exact"]:
        assert values == row["values"], row
    else:
        rounding = 1e-5 if row["rng"].startswith(PLAIN) else 1e-12
        np.testing.assert_allclose(values, row["values"], rounding, rounding, err_msg=str(row))
    assert draw(rng, "random(1)") == row["next"], row


def test_every_seed_keeps_its_stream():
    with gl.Backend("cpu"):
        for row in rows("streams"):
            check_stream(row)


def test_shaders_draw_the_same_stream(packed_backend):
    for row in rows("streams"):
        if row["rng"] == f"{PLAIN}(7)" and "float64" not in row["call"]:
            check_stream(row)
