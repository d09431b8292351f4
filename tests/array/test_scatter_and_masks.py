"""Writes through index tensors, writes that combine, and masks."""

from contextlib import contextmanager

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from tests.support.arrays import assert_same, counting, random_bits


@contextmanager
def downloads(backend, count):
    before = backend.stats()
    yield
    after = backend.stats()
    assert (after.downloads - before.downloads, after.uploads - before.uploads) == (count, 0)


def crowded_indices(count, size):
    """Half of them name one position, so that its segment spans many chunks."""
    rng = np.random.default_rng(count)
    return np.where(rng.random(count) < 0.5, 3, rng.integers(-size, size, count)).astype(np.int32)


@pytest.fixture
def draws(new_backend):
    """A backend with no workgroups, whose sums sort their positions."""
    with new_backend(launch="fragment") as backend:
        yield backend


def test_the_last_write_wins(any_backend):
    for count in (2, 33, 1500):
        array, at, values = counting(2, 700, 3), crowded_indices(count, 700), counting(2, count, 3)
        x = gl.asarray(array)
        x[:, gl.asarray(at)], array[:, at] = gl.asarray(-values), -values
        assert_same(x, array)


def test_integers_add_exactly(any_backend):
    check_integer_sums()


def test_integers_add_exactly_with_no_workgroups(draws):
    check_integer_sums()


def check_integer_sums():
    for count in (2, 32, 33, 2500):
        at, values = crowded_indices(count, 9), random_bits(np.dtype("i4"), 2, count, 3)
        array = counting(2, 9, 3)
        x = gnp.array(array)
        gnp.add.at(x, (slice(None), gl.asarray(at)), gl.asarray(values))
        np.add.at(array, (slice(None), at), values)
        assert_same(x, array)


def test_a_float_sum_is_accurate_and_repeatable(draws):
    at, values = crowded_indices(40_000, 9), np.full(40_000, 0.1, np.float32)
    totals = [gnp.zeros(9, np.float32) for _ in range(2)]
    for total in totals:
        gnp.add.at(total, gl.asarray(at), gl.asarray(values))
    np.testing.assert_allclose(totals[0].numpy(), np.bincount(at % 9, values), rtol=2.5e-7)
    assert_same(totals[1], totals[0].numpy())


def test_numpy_kernels_sum_past_what_float32_can_count(shared_backends, everything_waits):
    with shared_backends("cpu"):
        for size in (1, 5000):
            x = gnp.full(size, 2**24, np.float32)
            gnp.add.at(x, np.zeros(100, int), np.ones(100, np.float32))
            assert x[0] == 2**24 + 100


def test_a_product_does_not_overflow_between_its_factors(packed_backend):
    x = gnp.array(np.float32([3, 5]))
    factors = np.float32([2.0**100] * 40 + [2.0**-100] * 40)
    gnp.multiply.at(x, np.zeros(80, np.int32), factors)
    assert x.tolist() == [3, 5]


@pytest.mark.parametrize("bins", [3, 1500, 9000])
def test_counts_with_and_without_workgroups(any_backend, bins):
    array = crowded_indices(50_001, bins) % bins
    expected = np.bincount(array, minlength=bins)
    assert_same(gnp.bincount(gl.asarray(array), minlength=bins), expected)
    if any_backend.renderer:
        target = any_backend._engine.device.target._replace(workgroups=False, compute=False)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(any_backend._engine.device, "target", target)
            assert_same(gnp.bincount(gl.asarray(array), minlength=bins), expected)


def test_scatters_and_histograms_download_nothing(packed_backend):
    x, at = gnp.array(counting(100)), gl.asarray(crowded_indices(100, 100)) % 100
    with downloads(packed_backend, 0):
        x[at] = x * 1
        gnp.add.at(x, at, x)
        gl.realize(x, gnp.bincount(at, minlength=100))
    before = packed_backend.stats().downloads
    gl.realize(*gnp.histogram(x, 4, (0, 100)))
    assert packed_backend.stats().downloads == before


def test_at_takes_a_traced_float(shared_backends):
    with shared_backends("cpu"):
        x, add = gnp.zeros(2), gl.jit(lambda x, step: gnp.subtract.at(x, [1, 1], step))
        add(x, 0.5), add(x, 2.0)
        assert x.tolist() == [0, -5]


def test_a_jitted_scatter_checks_its_indices_at_the_read(any_backend):
    @gl.jit
    def write(x, at):
        x[at] = gl.arange(3)
        return gnp.bincount(at, minlength=4)

    x = gl.zeros(5, dtype=gl.int32)
    assert write(x, gl.asarray([3, 1, 3])).tolist() == [0, 1, 0, 2]
    assert x.tolist() == [0, 1, 0, 2, 0]
    with pytest.raises(ValueError, match="minlength"):
        write(x, gl.asarray([4, 1, 3])).numpy()
    write(x, gl.asarray([0, 7, 3]))
    with pytest.raises(IndexError, match="index 7"):
        x.numpy()


@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_masks_of_any_length_and_density(any_backend, density):
    for size in (5, 32, 33, 2049):
        array, mask = counting(size), np.random.default_rng(size).random(size) < density
        x, chosen = gl.asarray(array), gl.asarray(mask)
        assert_same(x[chosen], array[mask])
        x[chosen], array[mask] = -x[chosen][::-1], -array[mask][::-1]
        assert_same(x, array)


def test_a_masked_update_downloads_one_count(packed_backend):
    x = gl.asarray(counting(40, 5))
    with downloads(packed_backend, 1):
        x[x > 150] += 1
        gl.realize(x)
    assert_same(x, counting(40, 5) + (counting(40, 5) > 150))
    with downloads(packed_backend, 1):
        gl.realize(*gl.nonzero(x))
    with downloads(packed_backend, 1):
        gl.realize(gl.repeat(x, x[0], axis=1))


def test_a_mask_is_counted_again_after_a_write(any_backend):
    x, mask = gl.arange(6), gl.asarray([True, False] * 3)
    view = mask[:]
    assert x[mask].tolist() == x[view].tolist() == [0, 2, 4]
    mask[1] = True
    assert x[mask].tolist() == x[view].tolist() == [0, 1, 2, 4]
    with pytest.raises(ValueError, match=r"\(3,\).*\(4,\)"):
        x[mask] = gl.arange(3)
