"""Sequences on strict shaders, beside ONNX Runtime."""

import numpy as np
import pytest

from benchmarks.imported import session
from glbackend.onnx import load
from tests.onnx.building import model_of, normal, second_run

pytest.importorskip("onnxruntime")

EDITS = """(float[5, 2] x, seq(float[n, 2]) more, int64 at) => (seq(float[n, 2]) s, float[m, 2] y,
    int64 count) <int64 two = {2}, int64 back = {-2}> {
    parts = SplitToSequence(x, two)
    chosen = SequenceAt(more, at)
    negated = Neg(chosen)
    longer = SequenceInsert(parts, negated, back)
    shorter = SequenceErase(longer, two)
    s = SequenceMap(shorter, x) <body = g (float[n, 2] a, float[5, 2] b) => (float[n, 2] c) {
        top = ReduceMax(b)
        c = Mul(a, top)
    }>
    y = ConcatFromSequence <axis = 0> (s)
    count = SequenceLength(more)
}"""
# What PyTorch exports for a list that a loop appends to.
APPENDS = """(float[n, 3] x) => (float[3, n] y) <bool always = {1}> {
    rows = SplitToSequence <keepdims = 0> (x)
    count = SequenceLength(rows)
    none = SequenceEmpty()
    all = Loop(count, always, none) <body = g (int64 i, bool c, seq(float[3]) old)
        => (bool d, seq(float[3]) new) {
        d = Identity(c)
        row = SequenceAt(rows, i)
        number = Cast <to = 1> (i)
        scaled = Mul(row, number)
        new = SequenceInsert(old, scaled)
    }>
    y = ConcatFromSequence <axis = -1, new_axis = 1> (all)
}"""


@pytest.mark.parametrize("at", [0, -1])
def test_sequences_go_in_and_come_out(packed_backend, at):
    proto = model_of(EDITS)
    feeds = {"x": normal(5, 2), "more": [normal(1, 2), normal(3, 2)], "at": np.array(at)}
    items, *results = load(proto).run(None, feeds)
    wanted_items, *wanted = session(proto.SerializeToString()).run(None, feeds)
    for got, want in zip([*items, *results], [*wanted_items, *wanted], strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("rows", [3, 34])
def test_a_loop_appends_with_no_wait(shared_backends, rows):
    backend, x = shared_backends("cpu"), normal(rows, 3)
    model = load(model_of(APPENDS), device=backend)
    np.testing.assert_array_equal(model.run(None, {"x": x})[0], x.T * np.arange(rows, dtype="f"))
    traces = backend.stats().traces
    assert second_run(backend, lambda: model(x)) == (0, 0)
    assert backend.stats().traces == traces


@pytest.mark.parametrize(
    ("nodes", "error", "cause"),
    [
        ("y = SequenceAt(s, two)", IndexError, "position 2 is out of range for a sequence of 2"),
        ("y = Relu(s)", TypeError, "must not be a sequence"),
        ("y = SequenceAt(x, two)", TypeError, "must be a sequence"),
        ("y = SequenceInsert(s, two)", TypeError, "a sequence of float32 cannot hold int64"),
    ],
)
def test_a_misused_sequence_is_named(shared_backends, nodes, error, cause):
    ports = "(float[2] x) => (float[2] y) <int64 two = {2}>"
    text = f"{ports} {{ s = SequenceConstruct(x, x) {nodes} }}"
    with pytest.raises(error, match=cause):
        load(model_of(text), device=shared_backends("cpu"))(normal(2))
