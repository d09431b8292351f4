"""Writes, and what they do and do not reach."""

import threading

import numpy as np
import pytest

import glbackend as gl
from tests.support.arrays import assert_same, counting


def through_a_row(xp, x):
    x[0][1] = 5


def in_place_on_a_slice(xp, x):
    x[1:] += 1


def overlapping(xp, x):
    x[1:] += x[:-1]
    x[:, ::-1] = x


def onto_its_transpose(xp, x):
    x[:4, :4].T[...] = x[:4, :4]


def through_other_views(xp, x):
    xp.reshape(x, -1)[3::7] = -1
    xp.flip(x, axis=1).mT[1:3] = xp.asarray([[7], [8]])
    xp.moveaxis(xp.expand_dims(x, axis=0), 0, 2)[2, 2] = 9
    xp.unstack(x, axis=1)[4][1] = 10


def not_through_copies(xp, x):
    copies = [x[[0, 1]], xp.reshape(x.T, -1), xp.roll(x, 0), xp.tile(x, 1), xp.concat([x]), +x]
    for copy in copies:
        copy[0] = -1
    element = x[1, 1]
    element += 1


def swapping_elements(xp, x):
    x[0, 0], x[1, 1] = x[1, 1], x[0, 0]


def a_view_of_one_element(xp, x):
    x[1, 1, ...][...] = -1


def rows_in_a_loop(xp, x):
    for row in x:
        row //= 2


def duplicates(xp, x):
    x[[1, 3, 1, -4], 2] = xp.asarray([10, 20, 30, 40])
    x[[0, 0, 4]] += 1


def integer_arrays_on_a_view(xp, x):
    x[::-1, 1:].T[[0, 3]] = x[:, :2].T


def by_masks(xp, x):
    x[x % 3 == 0] = -1
    x[x[:, 1] > 10] = x[0]
    x.T[:, x[:, 2] < 9] = x[:1].T


def with_a_cast(xp, x):
    x[0] = 2.9
    x[1] = np.linspace(-3, 3, 6)
    x[2] = xp.asarray([[[True]]])
    x[3, :2] = [1, 2]


@pytest.mark.parametrize(
    "program",
    [
        through_a_row,
        in_place_on_a_slice,
        overlapping,
        onto_its_transpose,
        through_other_views,
        not_through_copies,
        swapping_elements,
        a_view_of_one_element,
        rows_in_a_loop,
        duplicates,
        integer_arrays_on_a_view,
        by_masks,
        with_a_cast,
    ],
)
def test_writes_follow_numpy(any_backend, program):
    array = counting(5, 6)
    x = gl.asarray(array)
    view, recorded = x[::-1], x * 2
    assert_same(view, array[::-1])
    program(gl, x)
    program(np, array)
    assert_same(x, array)
    assert_same(view, array[::-1])
    assert_same(recorded, counting(5, 6) * 2)


def test_a_mask_and_a_scalar_stay_in_textures(gl_backend):
    x = gl.asarray([1.0, np.nan, -2.0])
    before = gl_backend.stats()
    x[gl.isnan(x)] = 0
    gl.realize(x)
    after = gl_backend.stats()
    assert (after.launches, after.downloads) == (before.launches + 1, before.downloads)
    assert x.tolist() == [1, 0, -2]


def test_later_changes_to_an_index_or_value_change_nothing(any_backend):
    x, index, value = gl.arange(4), np.array([1, 2]), np.array([7, 8], np.int32)
    taken = x[index]
    x[index] = value
    index[:] = value[:] = 0
    assert (x.tolist(), taken.tolist()) == ([0, 7, 8, 3], [1, 2])


def test_broadcast_views_and_their_views_are_read_only(any_backend):
    x = gl.arange(3)
    wide = gl.broadcast_to(x, (2, 3))
    for view in (wide, wide[0], wide.T[1:], gl.broadcast_to(x, 3), gl.broadcast_arrays(x, wide)[0]):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1
        with pytest.raises(ValueError, match="read-only"):
            view += 1
    copy = gl.asarray(wide, copy=True)
    copy[0, 0] = x[2] = 9
    assert (copy.tolist(), wide.tolist()) == ([[9, 1, 2], [0, 1, 2]], [[0, 1, 9]] * 2)


@pytest.mark.parametrize("key", [slice(2), [0, 1], np.array([True, True, False])], ids=str)
@pytest.mark.parametrize(
    ("value", "error"),
    [([1, 2, 3], ValueError), ([[1], [2]], ValueError), (300, OverflowError), (1j, TypeError)],
)
def test_a_refused_write_changes_nothing(any_backend, key, value, error):
    x = gl.asarray([1, 2, 3], gl.int8)
    with pytest.raises(error):
        x[key] = value
    assert x.tolist() == [1, 2, 3]


def test_floor_division_and_remainder_operators(any_backend):
    x = gl.asarray([7, -7])
    assert [part.tolist() for part in divmod(x, 2)] == [[3, -4], [1, 1]]
    assert [part.tolist() for part in divmod(20, x)] == [[2, -3], [6, -1]]
    x[1:] %= 4
    assert x.tolist() == [7, 1]


def test_many_small_writes_share_their_copies(any_backend):
    array = counting(300, 7)
    x, recorded = gl.asarray(array), {}
    for step in range(1, 300):
        for target in (x, array):
            target[step, step % 7] = target[step - 1, (step - 1) % 7] + 1
            target[step * 7 % 300, ::-2] += step
        if step % 100 == 0:
            recorded[step] = (x + 0, array.copy())
    assert_same(x, array)
    for tensor, expected in recorded.values():
        assert_same(tensor, expected)


def test_a_loop_of_writes_is_a_few_kernels():
    backend = gl.Backend("cpu")
    x = gl.zeros(5000, dtype=gl.int32, device=backend)
    for at in range(5000):
        x[at] = at
    assert_same(x, counting(5000))
    assert backend.stats().cpu_kernels < 100


def test_without_doubles_small_writes_to_float64_warn_at_once(new_backend, no_doubles):
    x = gl.zeros(500, dtype=gl.float64, device=new_backend(strict=False))
    with pytest.warns(gl.FallbackWarning, match="float64"):
        x[0] = 2**50
    for at in range(1, 500):
        x[at] = 2**50 + at
    assert_same(x, 2.0**50 + np.arange(500))


def test_waiting_writes_do_not_hoard_textures(new_backend):
    backend = new_backend(memory_limit=1 << 20)
    x = gl.zeros(100, dtype=gl.int32, device=backend)
    for at in range(100):
        x[at] = backend.asarray(counting(1 << 14))[at]
    assert_same(x, counting(100))


def test_threads_lose_no_update(any_backend):
    x = gl.zeros((64, 2), dtype=gl.int32)

    def count(own_row):
        shared = x[0]
        for step in range(100):
            shared += 1
            x[own_row, 0] = step

    threads = [threading.Thread(target=count, args=(row,)) for row in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x[:4].tolist() == [[300, 300], [99, 0], [99, 0], [99, 0]]
