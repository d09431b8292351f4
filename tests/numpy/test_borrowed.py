"""Our arrays share the elements of NumPy's own, for as long as anything else holds those."""

import array
import weakref

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.numpy.table import LAYOUTS, M, assert_same

VIEWS = [
    *("np.asarray(x)", "np.asanyarray(x)", "np.array(x, copy=False)", "np.atleast_3d(x)"),
    *("np.transpose(x)", "np.reshape(x, (2, 6))", "np.ravel(x)", "np.flip(x)", "np.real(x)"),
    *("np.split(x, 2, 1)[1]", "np.squeeze(x[:1])", "np.ascontiguousarray(x)", "np.require(x)"),
    *("np.einsum('ij->ji', x)", "np.asarray(x[1, 1, ...])", "np.asarray(x).view('i4')"),
    *("np.array(x)", "np.asarray(x, 'f8')", "np.copy(x)", "np.astype(x, 'f4', copy=False)"),
]


@pytest.mark.parametrize("layout", ["C", "sliced F"])
def test_writes_go_both_ways_where_numpys_do(any_backend, layout):
    for view in VIEWS:
        outcomes = []
        for module in (gnp, np):
            x = LAYOUTS[layout](np, M)
            a = eval(view, {"np": module, "x": x})
            before = a + 1
            a += 1
            seen = x.copy()
            x *= 3
            outcomes.append([before + 0, a.copy(), module.array(seen), module.array(x)])
        assert_same(*outcomes)


def test_each_kind_of_write_arrives_at_once(any_backend):
    def program(module):
        x = M.copy()
        a, states = module.asarray(x), []
        for line in (
            *("a[0, 1] = 5", "a[1] = a[2]", "a[a > 7] = 0", "a[[0, 2], 1:3] = 4", "a.sort(0)"),
            *("np.add.at(a, ([0, 0], [1, 1]), 1)", "np.negative(a, out=a)", "a.flat[::5] = 2"),
            *("a[np.array([1])] *= 2", "np.fill_diagonal(a, 9)", "np.nan_to_num(x, copy=False)"),
        ):
            exec(line, {"np": module, "a": a, "x": x})
            states.append(x.tolist())
        return states

    assert program(gnp) == program(np)


def test_no_later_write_is_missed_by_what_is_remembered(any_backend):
    x, chosen = np.zeros((2, 4), "f4"), np.array([True, False])
    a, mask = gnp.asarray(x), gnp.asarray(chosen)
    row, turned = a[0], a.T
    for step in range(1, 4):
        gl.realize(a, row, turned)
        x[0], chosen[1] = step, step % 2
        assert (a.sum(), row.sum(), turned.sum()) == (4 * step,) * 3
        assert len(a[mask]) == 1 + step % 2


@pytest.mark.parametrize("mode", ["r+", "r"])
def test_a_memory_map(any_backend, tmp_path, mode):
    M.tofile(path := tmp_path / "elements")
    a = gnp.asarray(np.memmap(path, "f4", mode, shape=M.shape))  # which nothing else holds
    assert_same(a[1] * 2, M[1] * 2)
    if mode == "r":
        with pytest.raises(ValueError, match="read-only"):
            a *= 2
    else:
        a *= 2
        assert np.fromfile(path, "f4").tolist() == (M * 2).ravel().tolist()


def test_buffers_are_shared_too(any_backend):
    octets, numbers = bytearray(4), array.array("i", [1, 2])
    gnp.frombuffer(octets, "u1")[1] = 7
    gnp.asarray(numbers)[0] = 5
    assert (list(octets), list(numbers)) == ([0, 7, 0, 0], [5, 2])


def test_array_and_gl_asarray_copy(any_backend):
    x = M.copy()
    copies = [gnp.array(x), gl.asarray(x)]
    x += 1
    for y in copies:
        y *= 2
        assert y.tolist() == (M * 2).tolist()
    assert x.tolist() == (M + 1).tolist()


def test_an_array_that_nothing_else_holds_stays_on_the_device(packed_backend):
    x = M.copy()
    a, gone, part = gnp.asarray(x), weakref.ref(x), x[1]
    del x
    a += 1
    assert part.tolist() == (M[1] + 1).tolist()
    part += 1
    del part
    gl.realize(a * 2)
    before = packed_backend.stats()
    for _ in range(3):
        a += 1
        gl.realize(a)
    after = packed_backend.stats()
    assert (after.uploads, after.downloads, gone()) == (before.uploads, before.downloads, None)
    assert_same(a, M + np.float32([[4], [5], [4]]))


def test_an_unchanged_array_is_uploaded_once(packed_backend):
    x = M.copy()
    a = gnp.asarray(x)
    gl.realize(a * 2)
    before = packed_backend.stats().uploads
    gl.realize(a * 3, a.T + 1)
    assert packed_backend.stats().uploads == before


@pytest.mark.parametrize(
    "view",
    [gnp.asarray, gnp.flipud, lambda x: gnp.split(x, 1)[0], lambda x: gnp.require(x, None, "W")],
)
def test_elements_that_no_tensor_can_step_over_are_still_shared(view, any_backend):
    for x in (np.zeros(3, "u1, f4")["f1"], np.zeros(3, ">f4")):
        shown = view(x)
        shown[1] = 1
        x[::2] = 5
        assert shown.tolist() == x.tolist() == [5, 1, 5]
        assert isinstance(gnp.array(x), gnp.ndarray) and gnp.sum(shown) == 11


def test_jit_reads_and_writes_the_array(any_backend):
    x, w = M.copy(), M.copy()
    a, weights = gnp.asarray(x), gnp.asarray(w)

    @gl.jit
    def step(a):
        a += weights * 2
        return a.sum()

    expected = M.copy()
    for _ in range(3):
        w[0] += 1
        x[1] -= 1
        expected[1] -= 1
        expected += w * 2
        assert (step(a), x.tolist()) == (expected.sum(), expected.tolist())


def test_jit_branches_on_the_array_as_it_is_now(any_backend):
    x = np.ones(2, "f4")
    flags = gnp.asarray(x)
    step = gl.jit(lambda y: y + 1 if flags[0] > 0 else y - 1)
    for sign in (1, 1, -1, 1):
        x[0] = sign
        assert step(gnp.zeros(1, "f4")).tolist() == [sign]


def test_jit_refuses_what_it_cannot_follow(any_backend):
    x = M.copy()
    with pytest.raises(ValueError, match="shares memory"):
        gl.jit(lambda a, b: a.__iadd__(1) + b)(gnp.asarray(x), gnp.asarray(x))
    with pytest.raises(ValueError, match="cannot write to a NumPy array"):
        gl.jit(lambda a: gnp.asarray(x).__iadd__(a))(gnp.array(M))
    assert x.tolist() == M.tolist()


def test_a_view_that_jit_returns_is_still_the_arrays(any_backend):
    x = M.copy()
    turned = gl.jit(lambda: gnp.transpose(x))
    for _ in range(2):
        turned()[0] += 1
    assert x[:, 0].tolist() == (M[:, 0] + 2).tolist()
