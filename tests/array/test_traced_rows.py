"""In a jitted function, `x[i]` for an integer tensor is the view that NumPy gives for an int."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl

DATA = np.arange(120, dtype=np.float32).reshape(3, 4, 5, 2)


def beside_its_source(x, i):
    y = x * 2
    return y[i], y


def two_rows(x, i):
    y = x * 2
    return y[i], y[:, i]


def written_after_a_reshape(x, i):
    x[:, i].reshape(-1)[0] = -5  # a copy
    x[i].reshape(-1)[1] = -6  # a view
    return (x[i, i],)


FUNCTIONS = [
    lambda x, i: (x[i],),
    lambda x, i: (x[:, i], x[i, :, i][::-1, 1]),
    lambda x, i: (x[::-1][i][1:][i].T,),
    lambda x, i: (x[:, i].reshape(-1), x[:, i].reshape(3, 10)),
    lambda x, i: ((x + 1)[i],),
    beside_its_source,
    two_rows,
    written_after_a_reshape,
]


def written_in_turn(results, x):
    """Write through each result, and then to `x`, and list every array after each write."""
    seen = []
    for array in (*results, x):
        array[...] += 1000
        seen += [np.array(each) for each in (*results, x)]
    return seen


def assert_same_writes(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("kind", ["cpu", "packed"])
def test_a_returned_row_shares_its_elements(shared_backends, kind, function):
    backend, jitted = shared_backends(kind), gl.jit(function)
    for i, view in [(1, ...), (-1, ...), (0, np.s_[:, ::-1])]:
        ours, theirs = backend.asarray(DATA)[view], DATA.copy()[view]
        found = written_in_turn(jitted(ours, backend.asarray(i)), ours)
        assert_same_writes(found, written_in_turn(function(theirs, i), theirs))


def test_a_stored_row_of_a_captured_tensor_can_be_sliced_at_a_changing_number(shared_backends):
    backend = shared_backends("cpu")

    def step(state, i, j):
        state["row"] = state["table"][:, i][j : j + 1]

    ours, theirs, jitted = {"table": backend.asarray(DATA)}, {"table": DATA.copy()}, gl.jit(step)
    for i, j in [(0, 0), (3, 1), (1, 2), (2, 0)]:
        jitted(ours, backend.asarray(i), j)
        step(theirs, i, j)
        assert_same_writes(*(written_in_turn([x["row"]], x["table"]) for x in (ours, theirs)))


def test_a_row_that_nothing_else_shows_does_not_wait_for_its_index(gl_backend):
    jitted, x = gl.jit(lambda x: (x + 1)[x[:, 0, 0, 0].argmax()]), gl_backend.asarray(DATA)
    jitted(x)
    before = gl_backend.stats().downloads
    row = jitted(x)
    assert gl_backend.stats().downloads == before
    assert_array_equal(row, DATA[2] + 1)


def test_shared_memory_is_found_where_the_index_can_be_read(shared_backends):
    def answers(x, i):
        row = x[:, i]
        pairs = [(row, x), (row, x[:, 2]), (row, x[:, 1]), (row[0], x[1]), (row[1][i], x[1, 2, 2])]
        return [bool(np.shares_memory(*pair)) for pair in pairs]

    def differentiated(x):
        y = x * 1
        found.extend(answers(y, y[0, :3, 0, 0].argmax()))
        return y.sum()

    found = []
    with shared_backends("cpu"):
        gl.grad(differentiated)(gl.asarray(DATA))
        assert found == answers(DATA, 2) == [True, True, False, False, True]
        with pytest.raises(ValueError, match="value"):
            gl.jit(answers)(gl.asarray(DATA), gl.asarray(2))
