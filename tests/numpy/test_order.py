"""Results have NumPy's strides, and are views exactly where NumPy's are."""

import copy
import pickle

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.numpy.table import LAYOUTS, ROWS, M, assert_laid_out_alike, assert_same, laid_out

WRAPS = pytest.mark.parametrize("wrap", [lambda step: step, gl.jit], ids=["eager", "jitted"])


def check_rows(rows, layout, **options):
    faults = []
    for row in rows:
        try:
            assert_laid_out_alike(row, layout, **options)
        except Exception as error:
            faults.append(f"{row}: {error!r:.200}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_row(layout):
    with gl.Backend("cpu", strict=True):  # which leaves no call to NumPy's own function
        check_rows([row for rows in ROWS.values() for row in rows], layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("maker", [gnp, np], ids=["ours", "NumPy's"])
def test_in_the_default_settings(layout, maker):
    with gl.Backend("cpu"):
        check_rows(ROWS["memory_order"], layout, maker=maker)


def test_on_shaders(packed_backend):
    check_rows([row for row in ROWS["memory_order"] if not row.startswith("cpu: ")], "F")


@pytest.mark.parametrize("layout", ["permuted", "sliced F"])
def test_through_jit(layout):
    needs_values = ("tobytes", "tolist", "argwhere", "unique", "select", "v > 0", "> 3]")
    rows = [row for row in ROWS["memory_order"] if not any(x in row for x in needs_values)]
    with gl.Backend("cpu"):
        check_rows(rows, layout, wrap=gl.jit)


@WRAPS
def test_a_write_reaches_an_array_only_through_numpys_views(any_backend, wrap):
    def step(a, b):
        a.ravel("F")[1] = 7
        doubled = b.T * 2
        doubled.ravel()[0] = 8
        doubled.ravel("K")[1] = 9
        return doubled

    results = []
    for module, function in ((gnp, wrap(step)), (np, step)):
        a = module.zeros((2, 3), "f4", order="F")
        results.append((a, function(a, module.zeros((2, 3), "f4"))))
    assert_same(*results)


@pytest.mark.parametrize("maker", [gnp, np], ids=["ours", "NumPy's"])
def test_one_jitted_function_serves_each_order(any_backend, maker):
    def step(x, beside):
        x += x.ravel("K")[1]
        return x * 2, x.T

    jitted = gl.jit(step)
    for layout in [*LAYOUTS, *LAYOUTS]:
        ours, theirs = LAYOUTS[layout](maker, M), LAYOUTS[layout](np, M)
        found, expected = jitted(ours, gnp.zeros(1)), step(theirs, None)
        assert_same([*found, gnp.asarray(ours)], [*expected, theirs])
        assert laid_out(found[0], []) == laid_out(expected[0], [])


def test_column_major_slices_share_one_trace_and_keep_their_identity(packed_backend):
    same, x = gl.jit(lambda x: x.__iadd__(1)), gnp.zeros((3, 8), "f4", order="F")
    before = packed_backend.stats().traces
    for start in range(6):
        part = x[:, start : start + 2]
        assert same(part) is part
    assert packed_backend.stats().traces == before + 1
    assert x[0].tolist() == [1, 2, 2, 2, 2, 2, 1, 0]


def test_work_on_transposed_arrays_runs_the_row_major_shader(packed_backend):
    x = gnp.array(M)
    gl.realize(gnp.sin(x) * x)
    before = packed_backend.stats()
    gl.realize(result := gnp.sin(x.T) * x.T)
    assert_same(result, np.sin(M.T) * M.T)
    after = packed_backend.stats()
    assert (after.launches, after.compiles) == (before.launches + 1, before.compiles)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_copies_and_iterators_follow_the_order(layout):
    def outcome(module):
        x = LAYOUTS[layout](module, np.arange(24).reshape(2, 3, 4))
        copies = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x, 4)), np.array(x)]
        return laid_out(copies, [x]), [int(y) for y in module.nditer(x)]

    with gl.Backend("cpu"):
        assert outcome(gnp) == outcome(np)


def test_nditer_walks_a_reversed_array_as_it_lies():
    walks = [[int(y) for y in m.nditer(m.arange(6).reshape(2, 3)[::-1].T)] for m in (gnp, np)]
    assert walks[0] == walks[1]


def test_a_plain_tensor_has_no_memory_order():
    t = gl.asarray(M, device=gl.Backend("cpu")).T
    for result in (t * 2, np.sin(t), np.sort(t), np.roll(t, 1, 0), np.zeros_like(t), t[:, [0, 1]]):
        result.reshape(-1)[0] = 77
        assert result[0, 0].item() == 77
    with pytest.raises(ValueError, match="no memory order"):
        t.ravel("K")


@pytest.mark.parametrize(
    "row", ["np.zeros(2, order='K')", "np.ones(2).reshape(2, order='K')", "np.ones(2).copy('X')"]
)
def test_orders_that_numpy_refuses(row):
    for module in (gnp, np):
        with pytest.raises(ValueError, match="order"):
            eval(row, {"np": module})
