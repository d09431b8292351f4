"""Attention in models, against ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from glbackend.onnx import load
from tests.onnx.building import model_of, normal

PORTS = "(float[] q, float[] k, float[] v, float[] mask) => (float[] y)"
FEEDS = {"q": normal(2, 3, 6, 8), "k": normal(2, 3, 7, 8, seed=1), "v": normal(2, 3, 7, 4, seed=2)}
FEEDS["mask"] = np.where(np.arange(7) < np.arange(6)[:, None], normal(2, 1, 6, 7), -np.inf)
CONSTANTS = {"c": np.float32(3), "each": normal(3, 1, 1), "more": normal(2, 1, 1, 1, 7)}
SCORES = "t = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul(q, t)"
WEIGHING = "w = Softmax(x) y = MatMul(w, v)"


def kernels_of(backend, text, opset=21, **feeds):
    """Check a model, and give the report of its kernels."""
    proto, feeds = model_of(text, opset, **CONSTANTS), FEEDS | feeds
    with backend.profile() as profile:
        results = load(proto).run(None, feeds)
    with np.errstate(invalid="ignore"):
        expected = ReferenceEvaluator(proto).run(None, feeds)
    for found, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=3e-6, strict=True)
    return str(profile)


@pytest.mark.parametrize("nodes", ["d = Div(s, c) x = Add(mask, d)", "x = Mul(c, s)"])
def test_an_exporters_nodes_are_one_operation(any_backend, nodes):
    """A query that may look nowhere gives NaN, as it does in those nodes."""
    report = kernels_of(any_backend, f"{PORTS} {{ {SCORES} {nodes} {WEIGHING} }}")
    assert "attention" in report
    assert "matmul" not in report


@pytest.mark.parametrize(
    "nodes",
    [
        f"x = Mul(s, each) {WEIGHING}",
        f"x = Div(c, s) {WEIGHING}",
        f"x = Add(s, more) {WEIGHING}",
        f"x = Add(s, s) {WEIGHING}",
        f"a = Add(s, mask) x = Mul(a, c) {WEIGHING}",
        "w = Softmax <axis = 2> (s) y = MatMul(w, v)",
    ],
)
def test_other_nodes_run_as_they_are(shared_backends, nodes):
    with shared_backends("cpu") as backend:
        assert "attention" not in kernels_of(backend, f"{PORTS} {{ {SCORES} {nodes} }}")


def test_the_op_with_a_past_and_with_lengths(packed_backend):
    text = """(float[] q, float[] k, float[] v, float[] mask, int64[] n)
        => (float[] y, float[] keys, float[] z) {
        y, keys = Attention <is_causal = 1> (q, k, v, mask, k, v)
        z = Attention <is_causal = 1, scale = 0.5> (q, k, v, , , , n)
    }"""
    report = kernels_of(packed_backend, text, 24, n=np.int64([7, 3]), q=normal(2, 6, 6, 8))
    assert "attention" in report
    assert "matmul" not in report
