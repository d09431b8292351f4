"""Where large calls run in mode "auto": at once with no GPU, and on a GPU once a loop repays it."""

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.runtime import host_rates, placement
from glbackend.runtime.costs import Speeds
from tests.support.devices import RATES

SIDE = 1024
VALUES = np.random.default_rng(0).integers(0, 4, (SIDE, SIDE)).astype(np.float32)
PICKS = np.random.default_rng(1).permutation(SIDE)


def plans(backend):
    return len(backend._engine.evaluator.structures._known)


def assigned(array, key, value):
    array[key] = value
    return array


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, a: xp.pad(a, 2, "reflect"),
        lambda xp, a: a.argmax(),
        lambda xp, a: xp.count_nonzero(a),
        lambda xp, a: a[:, 5] @ a[:, 5:],
        lambda xp, a: xp.dot(a.T, a[0]),
        lambda xp, a: assigned(a, np.s_[1:, 2:], a[:-1, :-2]),
        lambda xp, a: assigned(a, xp.array(PICKS[1:]), a[1:]),
        lambda xp, a: assigned(a, np.s_[:, 1:], 7),
    ],
)
def test_with_no_gpu_a_call_that_cannot_fuse_needs_no_plan(call):
    with gl.Backend("cpu") as backend:
        a = gnp.array(VALUES)
        doubled, copy = a * 2, a.copy()
        found = call(gnp, a)
        assert plans(backend) == 0
        assert backend.stats().cpu_kernels >= 1
        np.testing.assert_array_equal(np.asarray(found), call(np, VALUES.copy()), strict=True)
        np.testing.assert_array_equal(np.asarray(doubled), VALUES * 2)
        np.testing.assert_array_equal(np.asarray(copy), VALUES)


def test_a_pending_operand_still_fuses():
    with gl.Backend("cpu") as backend:
        a = gnp.array(VALUES)
        assert gnp.abs(a - 1).max() == 2
        assert backend.stats().cpu_kernels == 1


def smoothed(xp, u, weights):
    padded = xp.pad(u, 1, "edge")
    return xp.clip((padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, 2:] + u) / 4, 0, 3)


def shifted(xp, u, weights):
    u[1:, 1:] = u[:-1, :-1]
    return u


def multiplied(xp, u, weights):
    return u @ weights


def shuffled(xp, u, weights):
    return u[PICKS] * 0.5 + u


@pytest.mark.parametrize("step", [smoothed, shifted, multiplied, shuffled])
def test_on_a_gpu_a_loop_moves_to_the_device_and_stays(step, new_backend, monkeypatch):
    monkeypatch.setattr("glbackend.gpu.context._SOFTWARE_RENDERERS", ())
    speeds = Speeds(RATES["discrete"], host_rates.ASSUMED)
    monkeypatch.setattr(placement, "measured_speeds", lambda device: speeds)
    monkeypatch.setattr(placement, "_WORTH_MEASURING", -1)
    start = VALUES[:512, :512] if step is multiplied else VALUES
    weights, expected, stats = np.eye(512, dtype="f4")[::-1], start.copy(), []
    with new_backend(mode="auto", strict=False) as backend:
        u, ours = gnp.array(start), gnp.array(weights)
        while len(stats) < 3 or not stats[-3].launches:
            u, expected = step(gnp, u, ours), step(np, expected, weights)
            gl.realize(u)
            stats.append(backend.stats())
            assert len(stats) < 20
        moved, last = stats[-3], stats[-1]
        assert last.launches > moved.launches
        assert (last.cpu_kernels, last.downloads) == (moved.cpu_kernels, 0)
        assert last.uploads - moved.uploads <= 2 * (step is shuffled)  # its indices
        np.testing.assert_allclose(np.asarray(u), expected, 1e-5)


@pytest.mark.usefixtures("everything_waits")
def test_a_long_line_is_partitioned_on_either_side(any_backend):
    values = np.random.default_rng(2).permutation(2000).astype(np.float32)
    x = gnp.array(values)
    for found in (gnp.partition(x, [7, -3]), x[gnp.argpartition(x, [7, -3])]):
        found = np.asarray(found)
        assert (found[7], found[-3], found[:7].max(), found[-2:].min()) == (7, 1997, 6, 1998)
