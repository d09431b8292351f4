"""A trace inside another, as the body of a loop needs: traced once, and then applied."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.array.shadows import TensorTrace
from glbackend.tracer.calls import TracedCall


def repeated(body, x, times):
    """Trace `body` once, in whatever trace is active, and record its graph `times` over."""
    trace = TensorTrace()
    start = trace.argument(x._node)
    result = TracedCall(trace).run(body, (trace.run(x._new, start),), {})
    graph = trace.graph([start], list(trace.captured), [trace.run(getattr, result, "_node")])
    node = x._node
    for _ in range(times):
        (node,) = graph.applied([node, *trace.captured.values()])
    return x._new(node)


def test_the_body_captures_the_outer_functions_tensors_numbers_and_state(any_backend):
    settings, bodies, weights = {"shift": 1.0}, [], gl.asarray([1.0, 2.0])

    @gl.jit
    def function(x, y, gain):
        doubled = 2 * y

        def body(a):
            bodies.append(None)
            return a * weights * gain + doubled + settings["shift"]

        return repeated(body, x, 2)

    def expected(x, y, gain, w):
        return (x * w * gain + 2 * y + settings["shift"]) * w * gain + 2 * y + settings["shift"]

    for x, y, gain in [(1.0, 2.0, 3.0), (2.0, 5.0, 0.5)]:
        weights[1] += 1
        found = function(gl.full(2, x), gl.full(2, y), gain).tolist()
        assert found == [expected(x, y, gain, w) for w in weights.tolist()]
    assert len(bodies) == 1
    settings["shift"] = 4.0
    assert function(gl.zeros(2), gl.zeros(2), 0.0).tolist() == [4, 4]


def test_a_value_that_the_body_reads_holds_the_outer_trace_to_it(host):
    count = gl.asarray([2])
    function = gl.jit(lambda x: repeated(lambda a: a * int(count[0]), x, 2))
    assert function(gl.ones(1)).item() == 4
    count += 1
    assert function(gl.ones(1)).item() == 9
    with pytest.raises(ValueError, match="cannot use a tensor's values"):
        gl.jit(lambda x: repeated(lambda a: a * float(x[0]), x, 2))(gl.ones(1))


def test_the_bodys_checks_travel_with_the_result(host):
    function = gl.jit(lambda table, at: repeated(lambda a: table[a], at, 2))
    assert function(gl.asarray([1, 2, 0]), gl.asarray([0])).item() == 2
    with pytest.raises(IndexError, match="index 7"):
        function(gl.asarray([7, 2, 0]), gl.asarray([0])).item()


def test_a_librarys_named_tuples_go_in_and_out():
    backend = gl.Backend("cpu")
    largest = gl.jit(lambda x: (gl.top_k(x, 1), np.linalg.slogdet(x[None, :1])))
    added = gl.jit(lambda found: found.values + found.indices)
    for values, total in (([1.0, 5.0], 6), ([-7.0, -8.0], -7)):
        found, determinant = largest(backend.asarray(values))
        assert (found.values.tolist(), added(found).tolist()) == ([max(values)], [total])
        assert float(determinant.sign) == np.sign(values[0])
    assert backend.stats().traces == 2
