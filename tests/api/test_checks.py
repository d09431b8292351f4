"""Indices are checked where they are: at the call, or in a jitted function with the result."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
from glbackend.graph.bounds import bounds_of

TABLE = np.arange(60, dtype="f4").reshape(6, 10) ** 2
WILD = np.random.default_rng(0).integers(-1000, 1000, 500, dtype="i4")


def downloaded_bytes(backend, work):
    with backend.profile() as profile:
        result = work()
    rows = [line.split() for line in str(profile).splitlines() if line.startswith("download")]
    return result, sum(int(row[-1].replace(",", "")) for row in rows)


@pytest.mark.parametrize(
    "index",
    [
        lambda xp, i: xp.clip(i, 0, 9),
        lambda xp, i: xp.clip(i, -10, 8) + 1,
        lambda xp, i: i % 10,
        lambda xp, i: (i % 20) // 2,
        lambda xp, i: i & 7,
        lambda xp, i: xp.where(i > 0, i % 3, xp.minimum(xp.maximum(i, -5), 0)),
        lambda xp, i: 9 - xp.arange(5) * 2,
        lambda xp, i: xp.argmax(i.reshape(50, 10), axis=1)[::-1],
    ],
)
def test_an_index_known_to_be_in_range_needs_no_check(gl_backend, index):
    chosen, row = index(gl, gl.asarray(WILD)), gl.asarray(TABLE[1])
    for _ in range(2):  # pending, and then computed
        result, nbytes = downloaded_bytes(gl_backend, lambda: row[chosen])
        assert nbytes == 0
        assert_array_equal(result, TABLE[1][index(np, WILD)])
        gl.realize(chosen)


def test_inferred_bounds_hold_every_value():
    random, backend = np.random.default_rng(1), gl.Backend("cpu")
    steps = [
        *(gl.add, gl.subtract, gl.multiply, gl.remainder, gl.floor_divide, gl.bitwise_and),
        *(
            gl.minimum,
            gl.maximum,
            lambda a, b: gl.clip(a, b, 5),
            lambda a, b: gl.where(a < b, a, b),
        ),
        *(lambda a, b: -a, lambda a, b: abs(a), lambda a, b: a.astype(gl.uint8).astype(a.dtype)),
    ]
    narrowed = 0
    for _ in range(100):
        every = backend.asarray(np.arange(-128, 128, dtype="i1"))
        values = [every, every[::-1] % 7, every % -9, gl.full_like(every, random.integers(-9, 9))]
        for _ in range(8):
            a, b = (values[at] for at in random.integers(len(values), size=2))
            values.append(steps[random.integers(len(steps))](a, b))
            (low, high), found = bounds_of(values[-1]._node), values[-1].numpy()
            assert low <= found.min() and found.max() <= high
            narrowed += high - low < 255
    assert narrowed > 200


def test_any_other_index_is_checked_at_its_call_without_a_whole_download(gl_backend):
    table, rows, columns = gl.asarray(TABLE), gl.asarray(WILD % 12 - 6), gl.asarray(WILD % 9)
    result, nbytes = downloaded_bytes(gl_backend, lambda: table[rows, columns])
    assert nbytes == 16
    assert_array_equal(result, TABLE[WILD % 12 - 6, WILD % 9])
    assert downloaded_bytes(gl_backend, lambda: table[rows, columns + 1])[1] == 0
    with pytest.raises(IndexError, match="index 10 is out of range for axis 1, of size 10"):
        table[rows, columns + 2]
    with pytest.raises(IndexError, match="-2147483648"):  # clipping keeps a NaN
        table[gl.clip(gl.full(100, gl.nan) * rows[:100], 0, 5).astype(gl.int32)]


def test_a_write_in_place_forgets_the_bounds():
    backend = gl.Backend("cpu")
    index = backend.asarray(WILD) % 6
    gl.realize(index)
    index[0] = 6
    with pytest.raises(IndexError, match="index 6"):
        backend.asarray(TABLE)[index]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8"])
def test_in_jit_a_bad_index_raises_when_anything_made_from_it_is_read(any_backend, dtype):
    lookup = gl.jit(lambda table, at: (table[at] * 2, table + 1))
    table, low = gl.asarray(TABLE), -6 if dtype[0] == "i" else 0
    assert_array_equal(lookup(table, np.array([5, low], dtype))[0], 2 * TABLE[[5, low]])
    for bad in (6, np.iinfo(dtype).max, *([-7, np.iinfo(dtype).min] if low else [])):
        with pytest.raises(IndexError, match=f"index {bad} is out of range for axis 0, of size 6"):
            found, unrelated = lookup(table, np.array([0, bad], dtype))
            assert_array_equal(unrelated, TABLE + 1)
            found.numpy()


def test_a_failed_check_follows_the_value_until_it_is_overwritten(any_backend):
    bad = gl.jit(gl.take)(gl.asarray(TABLE), gl.asarray([1, 60]))
    holder = gl.zeros(100)
    holder[3:5] = bad
    derived = [bad, (bad + 1).sum(), bad[0], bad.copy(), gl.jit(gl.exp)(bad), holder]
    for tensor in derived:
        for read in (tensor.numpy, lambda: gl.realize(tensor)):  # noqa: B023
            with pytest.raises(IndexError, match="index 60"):
                read()
    holder[...] = 1
    assert int(holder.sum()) == 100


def test_a_long_run_never_waits_and_keeps_the_one_failure(gl_backend):
    @gl.jit
    def step(total, table, at):
        total += table[at]

    total, table, good = gl.zeros(2), gl.asarray(TABLE[0]), gl.asarray([1, 2])
    before = gl_backend.stats().downloads
    for number in range(200):
        step(total, table, gl.asarray([1, 77]) if number == 3 else good)
    assert gl_backend.stats().downloads == before
    assert len(total._node.checks) <= 17
    with pytest.raises(IndexError, match="index 77"):
        total.numpy()


def test_a_traced_integer_indexes_as_a_python_one_does(any_backend):
    def function(table, at, many):
        row = table[at]
        row += 1
        table[at + 1, 2] = -1
        table[at] *= 2
        table[many, 0] = row[:2]
        return row * 1, table[table[:, 1].argmax(), at]

    jitted, table, expected = gl.jit(function), gl.asarray(TABLE), TABLE.copy()
    for at, many in [(1, [0, 5]), (-3, [4, 4])]:
        found = jitted(table, gl.asarray(at), gl.asarray(many))
        for ours, theirs in zip(found, function(expected, at, many), strict=True):
            assert_array_equal(ours, theirs)
        assert_array_equal(table, expected)
    jitted(table, gl.asarray(5), gl.asarray([0, 1]))
    with pytest.raises(IndexError, match="index 6"):
        table.numpy()
