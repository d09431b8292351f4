"""Where the planner cuts. None of this needs GL."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.graph import fusion
from glbackend.graph.plan import plan
from glbackend.runtime import budgets


@pytest.fixture(autouse=True)
def on_numpy():
    with gl.Backend("cpu"):
        yield


def ones(*shape):
    return gl.asarray(np.ones(shape, np.float32))


def kernels(*tensors, fuse=True):
    return [step.kernel for step in plan([tensor._node for tensor in tensors], fuse)]


def labels(*tensors, fuse=True):
    return [kernel.label for kernel in kernels(*tensors, fuse=fuse)]


def test_a_chain_is_one_kernel_and_unfused_it_is_one_an_op():
    x = ones(8)
    y = gl.tanh(x * 2) + x
    assert labels(y) == ["elementwise(multiply, tanh, add)"]
    assert labels(y, fuse=False) == [f"elementwise({op})" for op in ("multiply", "tanh", "add")]


def test_views_between_ops_do_not_cut():
    turned = gl.reshape(gl.exp(ones(3, 4) + ones(4)).T, (2, 6))
    assert len(kernels(gl.broadcast_to(turned, (2, 2, 6)) * 3)) == 1


def test_a_reshape_of_stored_data_is_no_kernel():
    assert kernels(gl.reshape(ones(3, 4), (2, 6)), ones(3, 4).T.T) == []


def test_a_shared_value_is_computed_once():
    shared = gl.exp(ones(3, 3))
    assert labels(shared * shared + shared) == ["elementwise(exp, multiply, add)"]
    assert labels(shared + shared.T) == ["elementwise(exp)", "elementwise(add)"]
    assert labels(shared, shared + 1) == ["elementwise(exp, add)"]


def test_only_cheap_work_is_repeated_under_a_broadcast():
    assert len(kernels(ones(100, 8) + ones(8) * 2)) == 1
    assert labels(ones(100, 8) + gl.exp(ones(8)) * 2)[0] == "elementwise(exp, multiply)"


def test_structure_holds_no_size_and_no_value():
    def structure(rows, columns, scale, bias):
        (kernel,) = kernels(ones(rows, columns) * scale + bias + ones(columns))
        return kernel.operands[0].expression

    assert structure(3, 4, 2.0, 2.0) == structure(70, 9, 0.0, np.nan)


def test_budgets_bound_every_kernel():
    total = sum(ones(5) for _ in range(60))
    for _ in range(250):
        total = total + 1
    expressions = [kernel.operands[0].expression for kernel in kernels(total)]
    assert max(len(expression.inputs) for expression in expressions) == fusion.Budget().inputs
    assert max(len(expression.ops) for expression in expressions) == fusion.Budget().ops
    assert total.tolist() == [310] * 5


def test_a_loop_that_reads_each_step_does_not_recompute_its_history():
    state, longest = ones(4), 0
    for _ in range(100):
        state = state * 1.0 + 1.0
        probe = state > 0
        longest = max(longest, *(len(k.operands[0].expression.ops) for k in kernels(probe)))
        gl.realize(probe)
    assert longest <= 11
    assert state.tolist() == [101] * 4


def test_a_computed_node_lets_go_of_its_inputs():
    y = ones(4) + 1
    gl.realize(y)
    assert y._node.inputs == ()


def test_constant_tables_count_against_the_texture_units():
    x = gl.asarray([1, 2], dtype=gl.uint8)
    total = sum(gl.lut(x, gl.full(256, value)) for value in range(40))
    assert max(len(step.inputs) for step in plan([total._node])) <= fusion.Budget().inputs
    assert total.tolist() == [780, 780]


def test_a_comparison_does_not_cut_a_chain_over_large_inputs(monkeypatch):
    x, y, z = (ones(1000) for _ in range(3))
    monkeypatch.setattr(budgets, "MAX_PINNED_BYTES", 4 * x.nbytes)
    d = (x / y + z) * z + x
    result = gl.where(d > 0, d, x)
    assert result.device.stats().cpu_kernels == 0
    assert len(plan([result._node])) == 1


@pytest.mark.parametrize("choose", [gl.fmin, gl.fmax, lambda x, high: gl.clip(x, -1.0, high)])
def test_which_zero_is_chosen_depends_on_neither_strides_nor_position(choose):
    for x, other in [(0.0, -0.0), (-0.0, 0.0)]:
        zeros, others = (gl.asarray(np.full(71, value, "f4")) for value in (x, other))
        results = [choose(zeros, other), choose(zeros, others), choose(zeros[::-1], others)]
        assert len(np.unique(np.signbit([result.numpy() for result in results]))) == 1
