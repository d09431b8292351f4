"""A loop that reads nothing repeats its plans and keeps few checks, which raise at the read."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.runtime import structures


@pytest.fixture
def planned(monkeypatch):
    """The plans that were made, in a list that grows."""
    made, make = [], structures.Structure

    def noted(*arguments):
        made.append(make(*arguments))
        return made[-1]

    monkeypatch.setattr(structures, "Structure", noted)
    return made


@pytest.mark.parametrize(
    "step",
    [
        "x += rng.normal(0, scale)",
        "x += rng.normal(0, abs(x) / 64 + scale)",
        "v += rng.normal(0, scale); x += v / 8",
        "x += rng.normal(0, scale) + rng.exponential(scale)",
        "x += rng.normal(0, abs(x) / 64 + scale); at % 8 or x.numpy()",
    ],
)
def test_planning_ends(step, planned, everything_waits):
    with gl.Backend("cpu"):
        names = {"x": gl.zeros(8), "v": gl.zeros(8), "scale": gl.asarray(np.ones(8, "f4"))}
        names["rng"] = gl.random.default_rng(0)
        for at in range(300):
            exec(step, names | {"at": at})
            if at == 100:
                planned.clear()
        assert planned == []


@pytest.mark.parametrize("bad_step", [None, 70])
def test_compiling_ends_with_no_wait_and_a_failure_is_kept(packed_backend, bad_step):
    rng, x = gl.random.default_rng(5), gl.zeros(3)
    for at in range(250):
        x += rng.normal(0, gl.asarray([1.0, -2.0 if at == bad_step else 2.0, 0.0]))
        if at == 40:
            before = packed_backend.stats()
    after = packed_backend.stats()
    assert (after.compiles, after.downloads) == (before.compiles, before.downloads)
    if bad_step is not None:
        with pytest.raises(ValueError, match="scale must not be negative"):
            x.numpy()
        return
    with gl.Backend("cpu"):
        rng = gl.random.default_rng(5)
        draws = [rng.normal(0, [1.0, 2.0, 0.0]).numpy() for _ in range(250)]
    np.testing.assert_allclose(x.numpy(), np.sum(draws, 0, np.float64), atol=1e-3)


@pytest.mark.parametrize("first_size", [5, 6])
@pytest.mark.filterwarnings("ignore:.* is traced again and again")
def test_checks_of_ever_new_rules_do_not_pile_up(packed_backend, first_size):
    look_up = gl.jit(lambda table, at: table[at])
    at, total = gl.asarray(np.int32([5, 1])), gl.zeros(2)
    for size in range(first_size, first_size + 80):
        total += look_up(gl.asarray(np.arange(size, dtype="f4")), at)
        assert len(total._node.checks) <= 64
    if first_size == 5:
        with pytest.raises(IndexError, match="index 5 is out of range for axis 0, of size 5"):
            total.numpy()
    else:
        assert total.tolist() == [400, 80]


def test_a_broadcast_with_many_checks_is_not_stored(new_backend):
    with new_backend(memory_limit=1 << 20):
        look_up = gl.jit(lambda table, at: table[at])
        table, at = gl.ones(4), gl.asarray(np.zeros(1024, "i4"))
        rows, columns = (sum(look_up(table, at) for _ in range(10)) for _ in range(2))
        assert float((rows[:, None] * columns).max()) == 100
