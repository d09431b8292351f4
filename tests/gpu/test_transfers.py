"""Transfers through mapped buffers give the right bytes, the plain path or an exception."""

import os
import tracemalloc
from itertools import count

import moderngl
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gl
from glbackend.glsl.storage import FORMATS
from glbackend.gpu import programs, staging, transfers
from glbackend.qualification.transfer_checks import (
    TRANSFERRED,
    is_staged,
    random_bits,
    staging_always,
    wrong_transfers,
)
from tests.gpu.test_faults import Driver, interrupted
from tests.support.renderer import call, cause_error, whole_state

INT64, FLOAT32 = np.dtype("i8"), np.dtype("f4")
LONGS = random_bits(INT64, 40_008)


@pytest.fixture
def staged(new_backend):
    """Opens backends that stage large transfers."""

    def make(**options):
        backend = staging_always(new_backend(**options))
        if not staging.has_mapped_buffers(backend._engine.device.context):
            pytest.skip("the driver has no mapped buffers")
        return backend

    return make


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(transfers, "LARGE_BYTES", 4096)


@pytest.fixture
def paths(monkeypatch):
    """Lists where the driver is told to copy from or to: "buffer" or "array"."""
    found = []
    for owner, name in ((moderngl.Texture, "write"), (moderngl.Framebuffer, "read_into")):

        def noted(self, memory, *arguments, real=getattr(owner, name), **options):  # noqa: B008
            found.append("buffer" if isinstance(memory, moderngl.Buffer) else "array")
            real(self, memory, *arguments, **options)

        monkeypatch.setattr(owner, name, noted)
    return found


def assert_round_trip(backend, array):
    found = backend.asarray(array).numpy()
    assert (found.shape, found.dtype) == (array.shape, array.dtype)
    assert found.tobytes() == array.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("packed", [True, False])
def test_every_dtype_passes_the_qualification(staged, packed):
    backend = staged(packed=packed)
    for dtype in set(TRANSFERRED) - backend._engine.host_dtypes:
        assert wrong_transfers(backend, dtype) == []


@pytest.mark.llvmpipe
@pytest.mark.parametrize("packed", [True, False])
def test_every_dtype_is_staged_and_wide_ones_split_on_the_device(
    staged, all_is_large, paths, packed
):
    backend = staged(packed=packed)
    for dtype in TRANSFERRED:
        assert is_staged(backend, dtype) and is_staged(backend, FORMATS[dtype].stored)
        paths.clear()
        before = backend.stats().launches
        assert_round_trip(backend, (random_bits(np.dtype("u1"), 20_016) & 1).view(dtype))
        assert set(paths) == {"buffer"}
        assert backend.stats().launches - before == 2 * (dtype.itemsize > 4)


@pytest.mark.parametrize("dtype", [INT64, FLOAT32, np.dtype("c8")], ids=str)
def test_any_size_and_any_strides_keep_their_bytes(staged, all_is_large, monkeypatch, dtype):
    monkeypatch.setattr(staging, "_BYTES_A_TASK", 1000)
    monkeypatch.setattr(staging, "_NANOSECONDS_A_BYTE", 1000)  # so that threads share the copies
    backend, flat = staged(), random_bits(dtype, 80_000)
    for size in (1023, 1024, 1025, 4096, 4097, 9999):
        assert_round_trip(backend, flat[:size])
    cube = flat[:9009].reshape(7, 99, 13)
    views = [cube.T, cube[::-1, 1::2], cube.swapaxes(0, 1)[:, None], flat[::-3], cube[2, :, 1:]]
    for view in [*views, np.broadcast_to(flat[:13], (3, 700, 13))]:
        assert_round_trip(backend, view)
    assert_array_equal((backend.asarray(LONGS) >> 20).numpy(), LONGS >> 20)


def test_a_transfer_makes_no_array_but_its_result(staged):
    backend, given = staged(), random_bits(INT64, 4 << 20).reshape(512, -1).T
    narrow = gl.arange(given.size, device=backend)
    for work, allowed in [
        (lambda: backend.asarray(given), 0),
        (backend.asarray(given).numpy, given.nbytes),
        (narrow.numpy, given.nbytes),
    ]:
        kept = work()
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < allowed + given.nbytes / 4
    assert_array_equal(kept, np.arange(given.size), strict=True)


def test_with_no_room_for_the_words_the_host_splits_and_joins(staged, all_is_large):
    backend = staged(memory_limit=LONGS.nbytes * 3 // 2)
    assert_round_trip(backend, LONGS)
    stats = backend.stats()
    assert (stats.launches, stats.bytes_live) == (0, 0)
    assert stats.bytes_pooled <= LONGS.nbytes * 3 // 2
    with pytest.raises(gl.OutOfMemoryError, match="memory_limit"):
        backend.asarray(np.tile(LONGS, 2))


def test_words_that_fit_no_texture_are_split_on_the_host(staged, all_is_large):
    assert_round_trip(staged(max_texture_size=32), LONGS[:4000])


def _flip_a_bit(real):
    def method(self, *arguments):
        real(self, *arguments)
        if real.__name__ == "write":
            self._view(0, (1,), np.uint8)[0] ^= 1
        else:
            arguments[-1][:1].view(np.uint8)[0] ^= 1

    return method


def _fail(error):
    def method(*_):
        raise error

    return lambda real: method


QUIRKS = {
    "none": (transfers, "has_mapped_buffers", lambda real: lambda context: False),
    "no memory": (staging.MappedBuffer, "__init__", _fail(gl.OutOfMemoryError())),
    "error": (staging.MappedBuffer, "submit", lambda _: lambda self: cause_error(self._context.gl)),
    "bad writes": (staging.MappedBuffer, "write", _flip_a_bit),
    "bad reads": (staging.MappedBuffer, "read", _flip_a_bit),
    "no offsets": (
        transfers.Transfers,
        "read_texels",
        lambda real: lambda *arguments: real(*arguments[:4]),
    ),
    "no fences": (staging.MappedBuffer, "is_marked", lambda real: lambda *_: True),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_driver_with_faulty_buffers_gives_right_bytes(staged, all_is_large, monkeypatch, quirk):
    backend, (owner, name, spoil) = staged(), QUIRKS[quirk]
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    for array in (LONGS, LONGS.view(FLOAT32), LONGS[:3]):
        assert_round_trip(backend, array)
    with pytest.raises(IndexError):
        gl.take(backend.asarray(LONGS[:3]), backend.asarray([1], dtype=gl.int32) + 2).numpy()


@pytest.mark.parametrize("by", ["element * PLANES + (plane ^ 1)", "?"])
def test_a_miscompiled_split_is_left_to_the_host(staged, all_is_large, monkeypatch, by):
    backend, write = staged(), programs.shader
    monkeypatch.setattr(
        programs, "shader", lambda *x: write(*x).replace("element * PLANES + plane", by)
    )
    assert_array_equal((backend.asarray(LONGS) >> 20).numpy(), LONGS >> 20)
    assert backend.stats().launches == 1


def test_data_that_ends_like_an_unwritten_band_is_still_data(staged, all_is_large):
    assert_round_trip(staged(), np.full(1 << 15, staging.UNREAD, "u1"))


@pytest.mark.parametrize("error", ["GL_INVALID_OPERATION", "GL_OUT_OF_MEMORY", None])
def test_a_fault_at_any_step_is_never_taken_for_data(staged, all_is_large, monkeypatch, error):
    driver, backend = Driver(monkeypatch), staged()
    for step in count(0, 1 if error else 4):
        assert_round_trip(staging_always(backend), LONGS)  # after a loss, in a new context
        assert_round_trip(staging_always(backend), LONGS)
        raised = False
        driver.fail(step, error)
        try:
            assert_round_trip(backend, LONGS + step + 1)
        except gl.ContextError:
            raised = True
        if not driver.mend():
            break
        assert raised == (error != "GL_OUT_OF_MEMORY")
    assert step > 15
    assert backend.stats().bytes_live == 0


def test_an_interrupt_loses_nothing_of_ours_or_of_the_callers(ctx, staged, all_is_large):
    backend = staged(context=ctx)
    ctx.buffer(reserve=4)
    before = whole_state(ctx)
    assert_round_trip(backend, LONGS)
    for step in count(0, 61):
        earlier = backend.asarray(LONGS - step)
        if not interrupted(step, assert_round_trip, backend, LONGS + step):
            break
        assert_array_equal(earlier.numpy(), LONGS - step)
    assert step > 300
    assert whole_state(ctx) == before
    del earlier
    assert backend.stats().bytes_live == 0


def test_closing_frees_the_buffers_in_a_callers_context(ctx, staged, all_is_large):
    backend = staged(context=ctx)
    assert_round_trip(backend, LONGS)
    assert any(call(ctx, "glIsBuffer", name) for name in range(1, 50))
    backend.close()
    assert not any(call(ctx, "glIsBuffer", name) for name in range(1, 50))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_keeps_its_arrays_and_touches_no_buffer(staged, all_is_large):
    backend = staged()
    tensor = backend.asarray(LONGS)
    array = tensor.numpy()
    if not (child := os.fork()):
        try:
            backend.asarray(LONGS + 1)
        except gl.ContextError:
            os._exit(0 if (array == LONGS).all() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert_array_equal(tensor.numpy(), LONGS)


@gl.jit
def _through_tables(table, index, last):
    for size in range(20, 35):
        index = gl.take(table[:size], index + last * (size == 34))
    return index


def _looked_up(backend, last):
    """Look a number up in 15 tables, each of its own size, which is a check for each."""
    table, index = np.arange(1, 40, dtype="i4"), np.zeros(1, "i4")
    return _through_tables(*map(backend.asarray, (table, index, index + last)))


@pytest.mark.parametrize(
    "read", [gl.Tensor.numpy, np.asarray, lambda x: x.astype(gl.int64).numpy()]
)
def test_a_small_value_and_all_its_checks_are_one_download(staged, read):
    backend = staged()
    index, before = _looked_up(backend, 0), backend.stats().downloads
    assert len(index._node.checks) >= 15
    assert read(index).tolist() == [15]
    assert backend.stats().downloads == before + 1
    with pytest.raises(IndexError, match=r"index 114 .* size 34"):
        read(_looked_up(backend, 100))


def test_a_wait_reads_all_checks_at_once_and_a_large_value_comes_apart(staged):
    backend = staged()
    index, before = _looked_up(backend, 0), backend.stats().downloads
    gl.realize(index)
    assert backend.stats().downloads == before + 1
    assert (
        _looked_up(backend, 0) + gl.zeros(1 << 19, dtype=gl.int32, device=backend)
    ).numpy().min() == 15
    assert backend.stats().downloads == before + 3


def test_more_small_values_than_a_buffer_holds(staged):
    backend = staged()
    arrays = [random_bits(FLOAT32, 1_000_000, seed) for seed in range(10)]
    found = backend._engine.host_arrays([backend.asarray(x)._node for x in arrays])
    assert [x.tobytes() for x in found] == [x.tobytes() for x in arrays]
    assert backend.stats().downloads == 2
