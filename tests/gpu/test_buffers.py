"""Tensors to and from the caller's buffers, inside the driver."""

import moderngl
import numpy as np
import pytest

import glbackend as gl
from glbackend.core.dtypes import ALL
from tests.gpu.test_renderer import set_hostile_state
from tests.support.renderer import call, open_context, whole_state

POINTS = np.arange(-7, 8, dtype="f4").reshape(5, 3)


@pytest.mark.parametrize("options", [{}, {"packed": False}, {"max_texture_size": 16}])
def test_every_dtype_goes_in_and_out_bit_for_bit_without_the_host(ctx, new_backend, options):
    backend = new_backend(context=ctx, **options)
    for dtype in (x for x in ALL if x.itemsize <= 4 and x != gl.bool):
        for size in (1, 64, 101):
            data = np.random.default_rng(0).bytes(size * dtype.itemsize)
            source, out = ctx.buffer(data), ctx.buffer(reserve=len(data))
            before = backend.stats()
            x = backend.from_buffer(source, dtype)
            source.clear()  # the tensor is a snapshot
            assert x.to_buffer(out) is out
            new = x.to_buffer()
            after = backend.stats()
            assert (after.uploads, after.downloads) == (before.uploads, before.downloads)
            assert (x.shape, x.dtype) == ((size,), dtype)
            assert x.numpy().tobytes() == out.read() == new.read() == data, (dtype, size)


def test_any_nonzero_byte_is_true(ctx, new_backend):
    flags = new_backend(context=ctx).from_buffer(ctx.buffer(bytes([0, 1, 2, 255])), gl.bool)
    assert flags.to_buffer().read() == bytes([0, 1, 1, 1])


@pytest.mark.parametrize("mode", ["gl", "auto"])
def test_a_view_feeds_a_vertex_array_and_its_feedback_comes_back(ctx, new_backend, mode):
    backend = new_backend(context=ctx, mode=mode)
    x = backend.from_buffer(ctx.buffer(POINTS), gl.float32, (-1, 3))
    program = ctx.program(
        "#version 330\nin vec2 p; out float total; void main() { total = p.x + 10.0 * p.y; }",
        varyings=["total"],
    )
    totals = ctx.buffer(reserve=5 * 4)
    ctx.simple_framebuffer((1, 1)).use()
    points = ctx.vertex_array(program, [((2 * x[::-1, 1:]).to_buffer(), "2f", "p")])
    points.transform(totals, moderngl.POINTS)
    result = backend.from_buffer(totals, gl.float32)
    stats = backend.stats()
    assert (stats.uploads, stats.downloads, stats.cpu_kernels) == (0, 0, 0)
    assert result.tolist() == (POINTS[::-1] @ [0, 2, 20]).tolist()


def test_the_callers_state_is_left_alone(ctx, new_backend):
    backend = new_backend(context=ctx)
    source, out, other = ctx.buffer(POINTS), ctx.buffer(reserve=POINTS.nbytes), ctx.buffer(b"x")
    kept = set_hostile_state(ctx)
    for target in (0x8F36, 0x8F37, 0x8892):  # for copies, and for vertices
        call(ctx, "glBindBuffer", target, other.glo)
    before = whole_state(ctx)
    x = -backend.from_buffer(source, gl.float32)
    buffers = x.to_buffer(out), x.to_buffer()
    assert whole_state(ctx) == before
    assert [buffer.read() for buffer in buffers] == [(-POINTS).tobytes()] * 2
    del kept


def test_a_copy_waits_for_the_callers_shader_stores(ctx, new_backend, monkeypatch):
    if ctx.version_code < 430:
        pytest.skip("only compute shaders store to buffers here")
    backend, calls = new_backend(context=ctx), []
    buffer, own = ctx.buffer(POINTS), backend._engine.device.context.gl
    copy = own.copy_buffer
    monkeypatch.setattr(own, "memory_barrier", calls.append)
    monkeypatch.setattr(own, "copy_buffer", lambda *given: (calls.append("copy"), copy(*given)))
    backend.from_buffer(buffer, gl.float32).to_buffer(buffer)
    assert calls == [moderngl.BUFFER_UPDATE_BARRIER_BIT, "copy"] * 2


def test_what_does_not_fit_is_refused_by_name(ctx, new_backend):
    backend = new_backend(context=ctx)
    x, six, released = backend.asarray(POINTS), ctx.buffer(reserve=6), ctx.buffer(reserve=60)
    released.release()
    other = open_context()
    foreign = other.buffer(POINTS)
    ctx.__enter__()
    for error, words, attempt in [
        (TypeError, "moderngl.Buffer", lambda: backend.from_buffer(POINTS, gl.float32)),
        (ValueError, "byte order", lambda: backend.from_buffer(six, np.dtype("u2").newbyteorder())),
        (ValueError, "released", lambda: x.to_buffer(released)),
        (ValueError, "another context", lambda: x.to_buffer(foreign)),
        (ValueError, "another context", lambda: backend.from_buffer(foreign, gl.float32)),
        (ValueError, "has 6 bytes.* needs 60", lambda: x.to_buffer(six)),
        (ValueError, "has 64 bytes.* needs 60", lambda: x.to_buffer(ctx.buffer(reserve=64))),
        (ValueError, "whole number", lambda: backend.from_buffer(six, gl.float32)),
        (ValueError, r"shape \(2, 2\)", lambda: backend.from_buffer(six, gl.uint8, (2, 2))),
        (ValueError, "shape", lambda: backend.from_buffer(six, gl.uint8, (-2, -3))),
        (ValueError, "empty", lambda: x[:0].to_buffer()),
        (TypeError, "not float64", lambda: backend.from_buffer(ctx.buffer(POINTS[:2]), gl.float64)),
        (ValueError, "context=ctx", lambda: gl.Backend("cpu").asarray(POINTS).to_buffer()),
        (ValueError, "cannot be traced", lambda: gl.jit(lambda x: x.to_buffer())(x)),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    other.release()
