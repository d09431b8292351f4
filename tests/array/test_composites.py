"""Softmax and the norms are one node in eager work, and give what their decompositions give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gl
from glbackend.array import composites
from glbackend.graph.nodes import reachable

X = np.random.default_rng(0).normal(0, 3, (6, 40)).astype("f4")
W = np.linspace(1, 2, 40, dtype="f4")


def softmax(x, axis=-1):
    powers = np.exp(x.astype("f8"))
    return powers / powers.sum(axis, keepdims=True)


def layer_norm(x, eps):
    x = x.astype("f8")
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def work(backend):
    stats = backend.stats()
    return stats.launches + stats.cpu_kernels


def test_a_call_is_one_node_and_runs_as_its_decomposition(any_backend):
    x, w = gl.asarray(X), gl.asarray(W)
    found, spent = [], []
    for function in (gl.nn.layer_norm, gl.nn.layer_norm.__wrapped__):
        before, result = work(any_backend), gl.tanh(function((x * 2).reshape(2, 3, 40), 40, w, w))
        found.append((len(reachable([result._node])), result.numpy()))
        spent.append(work(any_backend) - before)
    assert found[0][0] == 7 < found[1][0]
    assert spent[0] == spent[1]
    assert_array_equal(found[0][1], found[1][1])
    assert_allclose(
        found[0][1], np.tanh(layer_norm(2 * X, 1e-5) * W + W).reshape(2, 3, 40), 0, 1e-6
    )


def test_each_signature_has_its_own_decomposition(any_backend, monkeypatch):
    monkeypatch.setattr(composites, "MAX_DECOMPOSITIONS", 4)
    x, w = gl.asarray(X), gl.asarray(W)
    any_backend._engine.decompositions.clear()
    for _ in range(2):
        for axis in (0, 1, (0, 1)):
            assert_allclose(gl.nn.softmax(x, axis), softmax(X, axis), 1e-5)
        assert_allclose(gl.nn.softmax(x.T), softmax(X.T), 1e-5)
        for eps in (1e-5, 4.0):
            assert_allclose(gl.nn.layer_norm(x, 40, eps=eps), layer_norm(X, eps), 0, 1e-5)
        assert_allclose(gl.nn.layer_norm(x, 40, weight=w), layer_norm(X, 1e-5) * W, 0, 1e-5)
        assert_allclose(gl.nn.layer_norm(x, 40, bias=w), layer_norm(X, 1e-5) + W, 0, 1e-5)
        assert len(any_backend._engine.decompositions) <= 4
        with pytest.raises(TypeError):
            gl.nn.softmax(x, 1.0)


def test_it_sees_no_later_write_and_carries_its_inputs_checks(any_backend):
    x = gl.asarray(X)
    result = gl.nn.softmax(x)
    x[...] = 0
    assert_allclose(result, softmax(X), 1e-5)
    with pytest.raises(IndexError, match="9"):
        gl.nn.softmax(gl.take(gl.asarray(X), gl.asarray([8]) + 1, axis=0)).numpy()


def test_one_that_was_fused_is_stored_when_it_is_needed_again(packed_backend):
    result, stored = gl.nn.softmax(gl.asarray(X)), []
    for scale in (2, 3, 4):
        before = work(packed_backend)
        assert_allclose(result * scale, softmax(X) * scale, 1e-5)
        stored.append(result._node.buffer is not None)
    assert stored == [False, True, True]
    assert work(packed_backend) - before == 1


def test_a_jitted_function_captures_a_pending_one(any_backend):
    weights = gl.nn.softmax(gl.asarray(X))
    assert_allclose(gl.jit(lambda x: x * weights)(gl.asarray(W)), W * softmax(X), 1e-5)
