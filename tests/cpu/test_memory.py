"""The pool of host memory, and the kernels that overwrite their inputs."""

import tracemalloc

import numpy as np
import pytest

import glbackend as gl
from glbackend import cpu
from glbackend.core.dtypes import FLOAT32
from glbackend.core.layout import Layout
from glbackend.cpu import memory
from glbackend.graph import movement
from glbackend.graph.plan import plan
from tests.cpu.support import whole_numbers

pytestmark = pytest.mark.usefixtures("on_numpy")

SIZE = 300_000


@pytest.fixture(autouse=True)
def traced():
    memory.clear_pool()
    tracemalloc.start()
    yield
    tracemalloc.stop()


def address(array):
    return array.__array_interface__["data"][0]


def prepared(node):
    """The runner of a node's one kernel, and new copies of its inputs, shared as they were."""
    (step,) = plan([node], for_shaders=False)
    copies = {source: source.buffer.host.copy() for source in step.inputs}
    return cpu.prepare(step.kernel), [copies[source] for source in step.inputs]


@pytest.mark.parametrize(
    "keep", [lambda x: x, lambda x: x[5:][::2], lambda x: x.view(np.int32), memoryview]
)
def test_memory_is_reused_only_when_nothing_refers_to_it(keep):
    first = memory.empty((SIZE,), FLOAT32)
    place, kept = address(first), keep(first)
    del first
    second = memory.empty((SIZE,), FLOAT32)
    assert address(second) != place
    del kept
    assert address(memory.empty((SIZE - 1,), FLOAT32)) == place


@pytest.mark.parametrize("size", [8, SIZE])
@pytest.mark.parametrize("flatten", [np.asarray, np.ravel])
def test_an_array_is_unshared_until_it_or_a_view_is_held(size, flatten):
    arrays = [flatten(memory.empty((2, size), FLOAT32))]
    assert memory.is_unshared(arrays, 0)
    held = arrays[0]
    assert not memory.is_unshared(arrays, 0)
    assert memory.is_unshared(arrays, 0, other_owners=1)
    held = held[1:]
    assert not memory.is_unshared(arrays, 0)
    memory.clear_pool()
    assert not memory.is_unshared(arrays, 0)
    del held
    assert memory.is_unshared(arrays, 0)


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "POOL_BYTES", 8 << 20)
    arrays = [memory.empty((SIZE + 9000 * at,), FLOAT32) for at in range(40)]
    for at, array in enumerate(arrays):
        array[:] = at
    assert all((array == at).all() for at, array in enumerate(arrays))
    del arrays, array
    assert 4 << 20 < tracemalloc.get_traced_memory()[0] < (8 << 20) + 50_000


@pytest.mark.parametrize("small", [lambda x: x[7], lambda x: x[:3].copy(), lambda x: x.max()])
def test_a_small_result_does_not_keep_its_input(small):
    results = [small(gl.asarray(np.ones(SIZE, np.float32))) for _ in range(10)]
    gl.realize(*results)
    memory.clear_pool()
    assert tracemalloc.get_traced_memory()[0] < 4 * SIZE


@pytest.mark.parametrize(
    "work",
    [
        lambda x: gl.sin(x) * x + x[:, :1],
        lambda x: gl.roll(x, 1, axis=1),
        lambda x: x @ x.T,
        lambda x: gl.sum(x * x, axis=1),
        lambda x: gl.nn.conv2d(x[None], x[:2, :4][:, None, None], padding=1),
    ],
)
def test_a_second_run_allocates_nothing_large(work, monkeypatch):
    monkeypatch.setattr(cpu.threads, "usable_cores", lambda: 1)  # a helper may miss the first run
    run, inputs = prepared(work(gl.asarray(whole_numbers((500, 600))))._node)
    held = list(inputs)
    first = run(inputs, ())[0].copy()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    (second,) = run(inputs, ())
    assert tracemalloc.get_traced_memory()[1] - before < held[0].nbytes / 8
    np.testing.assert_array_equal(first, second)


# Writes as nodes, since a tensor would do small ones at once.
def shifted(x):
    return movement.assign(x._node, Layout((x.size - 1,), (1,), 1), (x[:-1] * 2)._node)


def filled(x):
    return movement.assign(x._node, Layout((6,), (1,), 3), gl.full(6, 7.0)._node)


def scattered(x):
    return movement.scatter_known(x._node, np.array([3, 2]), x[2:4]._node, 0)


@pytest.mark.parametrize("size", [40_000, SIZE])
@pytest.mark.parametrize(
    "work, reference, in_place",
    [
        (lambda x: ((x * 2 + 1) * 3)._node, lambda a: 6 * a + 3, True),
        (lambda x: ((x * 2 + 1) * x)._node, lambda a: 2 * a**2 + a, False),
        (lambda x: (x + x[::-1])._node, lambda a: a + a[::-1], False),
        (shifted, lambda a: np.r_[a[0], 2 * a[:-1]], True),
        (filled, lambda a: np.r_[a[:3], [7] * 6, a[9:]], True),
        (scattered, lambda a: np.r_[a[:2], a[3], a[2], a[4:]], True),
    ],
)
def test_only_an_unshared_input_is_overwritten(work, reference, in_place, size):
    array = whole_numbers(size)
    expected = reference(array)
    run, inputs = prepared(work(gl.asarray(array)))
    view = inputs[0][:]
    np.testing.assert_array_equal(run(inputs, ())[0], expected)
    np.testing.assert_array_equal(view, array)
    del view
    (result,) = run(inputs, ())
    np.testing.assert_array_equal(result, expected)
    assert np.shares_memory(result, inputs[0]) == in_place
