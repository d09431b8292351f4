"""A backend on the caller's own context: textures in and out, and state left alone."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pytest

import glbackend as gl
from tests.support.processes import linux_only, run_python
from tests.support.renderer import (
    FRAGMENT,
    VERTEX,
    call,
    cause_error,
    get,
    open_context,
    whole_state,
)

FORMATS = {"f1": "u1", "nu1": "u1", "nu2": "u2"} | {
    name: name for name in ("f2", "f4", "u1", "u2", "u4", "i1", "i2", "i4")
}
IMAGE = np.arange(-70, 35, dtype="f4").reshape(5, 7, 3)


@pytest.mark.parametrize("options", [{}, {"packed": False}, {"max_texture_size": 8}])
def test_every_format_goes_in_and_out_bit_for_bit_without_the_host(ctx, new_backend, options):
    backend = new_backend(context=ctx, **options)
    random = np.random.default_rng(0)
    for name, dtype in FORMATS.items():
        for components in (1, 2, 3, 4):
            data = random.bytes(5 * 7 * components * int(dtype[1]))
            pixels = np.frombuffer(data, dtype).reshape(5, 7, components)
            before = backend.stats()
            x = backend.from_texture(ctx.texture((7, 5), components, data, dtype=name))
            out = ctx.texture((7, 5), components, dtype=name)
            assert x.to_texture(out) is out
            new = x.to_texture()
            after = backend.stats()
            assert (after.uploads, after.downloads) == (before.uploads, before.downloads)
            assert (x.shape, x.dtype) == (pixels.shape, pixels.dtype)
            assert x.numpy().tobytes() == out.read() == new.read() == data, (name, components)
            assert new.dtype == ("f1" if dtype == "u1" else dtype)


@pytest.mark.parametrize("mode", ["gl", "auto"])
def test_work_between_textures_stays_on_the_driver(ctx, new_backend, mode):
    backend = new_backend(context=ctx, mode=mode)
    source = ctx.texture((7, 5), 3, IMAGE, dtype="f4")
    x = backend.from_texture(source)
    source.write(np.zeros_like(IMAGE))  # the tensor is a snapshot
    result = (x[::-1, :, 1] * 2).to_texture()
    assert (result.size, result.components) == ((7, 5), 1)
    assert result.read() == (IMAGE[::-1, :, 1] * 2).tobytes()
    stats = backend.stats()
    assert (stats.uploads, stats.downloads, stats.cpu_kernels) == (0, 0, 0)


def test_a_frame_that_was_just_drawn_and_its_depth(ctx, new_backend):
    backend = new_backend(context=ctx)
    colour, depth = ctx.texture((3, 2), 4), ctx.depth_texture((3, 2))
    ctx.framebuffer([colour], depth).clear(1, 0.2, 0, 1, depth=0.25)
    assert backend.from_texture(colour).tolist() == [[[255, 51, 0, 255]] * 3] * 2
    np.testing.assert_allclose(backend.from_texture(depth), np.full((2, 3, 1), 0.25), atol=1e-6)


def test_what_does_not_fit_is_refused_by_name(ctx, new_backend):
    backend = new_backend(context=ctx)
    x, released = backend.asarray(IMAGE), ctx.texture((1, 1), 1)
    released.release()
    other = open_context()
    foreign = other.texture((7, 5), 3, dtype="f4")
    ctx.__enter__()
    for error, words, attempt in [
        (TypeError, "moderngl.Texture", lambda: backend.from_texture(IMAGE)),
        (ValueError, "released", lambda: backend.from_texture(released)),
        (ValueError, "another context", lambda: x.to_texture(foreign)),
        (TypeError, "ni1", lambda: backend.from_texture(ctx.texture((1, 1), 1, dtype="ni1"))),
        (ValueError, r"\(7, 5, 3\)", lambda: x.to_texture(ctx.texture((5, 7), 3, dtype="f4"))),
        (TypeError, "uint8, scaled", lambda: x.to_texture(ctx.texture((7, 5), 3))),
        (TypeError, "bool", lambda: (x > 0).to_texture()),
        (ValueError, "height", lambda: x.T.to_texture()),
        (ValueError, "height", lambda: x[:0].to_texture()),
        (ValueError, "a side", lambda: gl.zeros((1, 1 << 20), device=backend).to_texture()),
        (ValueError, "ctx.*to_device", lambda: new_backend().asarray(IMAGE).to_texture()),
        (ValueError, "context=ctx", lambda: gl.Backend("cpu").from_texture(foreign)),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    other.release()
    if ctx.max_samples >= 4:
        with pytest.raises(ValueError, match="multisampled"):
            backend.from_texture(ctx.texture((4, 4), 4, samples=4))


def set_hostile_state(ctx):
    """All that a renderer could leave behind, through moderngl and past it. Keep the result."""
    program = ctx.program(VERTEX, FRAGMENT)
    vertex_array = ctx.vertex_array(program, [])
    screen = ctx.framebuffer([ctx.texture((9, 9), 4)], ctx.depth_renderbuffer((9, 9)))
    screen.viewport, screen.scissor = (1, 2, 3, 4), (8, 8, 1, 1)
    screen.color_mask = (False, True, False, False)
    other = ctx.framebuffer([ctx.texture((2, 2), 4)])
    textures = [ctx.texture((1, 1), 4) for _ in range(ctx.max_texture_units)]
    # Without mipmaps, this filter makes any texture read as zero.
    sampler = ctx.sampler(filter=(moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR))
    buffer = ctx.buffer(reserve=1 << 16)
    screen.use()
    vertex_array.render(vertices=3)
    ctx.enable(moderngl.BLEND | moderngl.DEPTH_TEST | moderngl.CULL_FACE)
    ctx.enable(moderngl.RASTERIZER_DISCARD)
    ctx.blend_func, ctx.depth_func = (moderngl.ONE, moderngl.ONE), "0"
    ctx.cull_face, ctx.wireframe = "front_and_back", True
    for unit, texture in enumerate(textures):
        texture.use(unit)
        sampler.use(unit)
    for switch in (0x0B90, 0x0BF2, 0x3000, 0x3007, 0x809E, 0x8DB9):
        call(ctx, "glEnable", switch)  # stencil, logic op, clip planes, coverage, sRGB
    call(ctx, "glLogicOp", 0x1500)
    call(ctx, "glStencilFunc", 0x0200, 0, 255)
    call(ctx, "glDisablei", 0x0BE2, 2)
    call(ctx, "glColorMaski", 1, 1, 0, 0, 1)
    call(ctx, "glViewport", 2, 2, 5, 5)
    call(ctx, "glBindFramebuffer", 0x8CA8, other.glo)
    call(ctx, "glClampColor", 0x891C, 1)
    for name in (0x0CF0, 0x0CF3, 0x0CF4, 0x0D00, 0x0D03, 0x0D04):
        call(ctx, "glPixelStorei", name, 1)  # swapped bytes, skipped rows and pixels
    for name in (0x0CF2, 0x0CF5, 0x0D02, 0x0D05):
        call(ctx, "glPixelStorei", name, 8)  # row lengths and alignments
    for target in (0x88EB, 0x88EC):
        call(ctx, "glBindBuffer", target, buffer.glo)
    if ctx.version_code >= 430:
        textures[0].bind_to_image(0, write=False)
        call(ctx, "glViewportIndexedfv", 3, (ctypes.c_float * 4)(1, 1, 2, 2))
    if not get(ctx, 0x9126)[0] & 1:  # a compatibility profile
        call(ctx, "glEnable", 0x0BC0)
        call(ctx, "glAlphaFunc", 0x0200, ctypes.c_float(0))
        call(ctx, "glPixelTransferf", 0x0D14, ctypes.c_float(3))
        call(ctx, "glClampColor", 0x891B, 1)
    call(ctx, "glActiveTexture", 0x84C0 + 5)
    assert ctx.error == "GL_NO_ERROR"
    return screen, other, textures, sampler, buffer, vertex_array


def check_under_hostile_state(ctx, open_backend):
    source, out = ctx.texture((7, 5), 3, IMAGE, dtype="f4"), ctx.texture((7, 5), 3, dtype="f4")
    kept = set_hostile_state(ctx)
    before = whole_state(ctx)
    backend = open_backend()
    (backend.from_texture(source) * 3 + backend.asarray(IMAGE)).to_texture(out)
    np.testing.assert_array_equal(backend.from_texture(out), IMAGE * 4)
    assert (backend.asarray([16777217, -3]) + 1).tolist() == [16777218, -2]
    square = np.arange(40 * 40, dtype="f4").reshape(40, 40) % 7
    x = backend.asarray(square)
    np.testing.assert_array_equal(x @ x, square.astype("f8") @ square)
    assert ctx.error == "GL_NO_ERROR"
    assert whole_state(ctx) == before
    backend.close()
    assert whole_state(ctx) == before
    del kept


@pytest.mark.parametrize("launch", ["fragment", "compute"])
def test_the_callers_state_neither_changes_nor_reaches_our_results(ctx, new_backend, launch):
    if launch == "compute" and ctx.version_code < 430:
        pytest.skip("no compute shaders")
    check_under_hostile_state(ctx, lambda: new_backend(context=ctx, launch=launch))


@linux_only
def test_the_same_in_a_compatibility_profile(ctx):
    if "Mesa" not in ctx.info["GL_VERSION"]:
        pytest.skip("only Mesa's profile can be chosen from outside")
    script = """
import glbackend as gl
from tests.gpu.test_renderer import check_under_hostile_state, open_context
ctx = open_context()
assert "Compatibility" in ctx.info["GL_VERSION"]
check_under_hostile_state(ctx, lambda: gl.Backend("gl", context=ctx))
"""
    finished = run_python("-c", script, MESA_GL_VERSION_OVERRIDE="3.3COMPAT")
    assert finished.returncode == 0, finished.stderr


def test_objects_that_the_caller_released_while_bound_cause_no_error(ctx, new_backend):
    program, screen = ctx.program(VERTEX, FRAGMENT), ctx.framebuffer([ctx.texture((1, 1), 4)])
    screen.use()
    ctx.vertex_array(program, []).render(vertices=3)
    program.release()
    screen.release()
    assert (new_backend(context=ctx).asarray([1.0]) + 1).tolist() == [2]
    assert ctx.error == "GL_NO_ERROR"


def test_the_callers_stale_error_is_not_blamed_on_us(ctx, new_backend):
    cause_error(ctx)
    x = new_backend(context=ctx).asarray([1.0])
    cause_error(ctx)
    assert (x + 1).tolist() == [2]


def test_conditional_rendering_is_refused_since_it_would_skip_our_draws(ctx, new_backend):
    y = new_backend(context=ctx).asarray([1.0]) + 1
    with ctx.query(samples=True) as nothing_drawn:
        pass
    with nothing_drawn.crender, pytest.raises(gl.ContextError, match="conditional"):
        y.numpy()
    assert ctx.error == "GL_NO_ERROR"
    assert y.tolist() == [2]


def test_a_context_that_is_current_in_another_thread_is_an_error(ctx, new_backend):
    y = new_backend(context=ctx).asarray([1.0]) + 1
    with ThreadPoolExecutor(1) as thread:
        for attempt in (y.tolist, lambda: gl.Backend("gl", context=ctx)):
            with pytest.raises(gl.ContextError, match="another thread"):
                thread.submit(attempt).result()
        ctx.__exit__(None, None, None)
        assert thread.submit(y.tolist).result() == [2]


def test_a_released_context_is_an_error(ctx, new_backend):
    x = new_backend(context=ctx).asarray([1.0])
    ctx.release()
    for attempt in (x.numpy, lambda: gl.Backend("gl", context=ctx)):
        with pytest.raises(gl.ContextError, match="released"):
            attempt()


@pytest.mark.parametrize("gc_mode", [None, "auto"])
def test_a_backend_closed_or_dropped_frees_its_textures_and_no_others(ctx, gc_mode):
    def textures():
        return [name for name in range(200) if call(ctx, "glIsTexture", name)]

    ctx.gc_mode = gc_mode
    theirs = ctx.texture((1, 1), 1, b"x")
    backends = [gl.Backend("gl", context=ctx) for _ in range(3)]
    tensors = [backend.asarray([1.0]) for backend in backends]
    assert len(textures()) == 4
    backends.pop().close()
    del backends[1], tensors[1]
    gc.collect()
    assert len(textures()) == 2
    ctx.__exit__(None, None, None)
    del backends, tensors
    gc.collect()
    with ctx:
        gl.Backend("gl", context=ctx).close()  # frees what was dropped while out of reach
        assert (textures(), theirs.read()) == ([theirs.glo], b"x")
        theirs.release()
    ctx.gc_mode = None


def test_backends_interleave_beside_the_callers_own_context(ctx, new_backend):
    theirs = ctx.texture((2, 1), 1, b"ok")
    backends = [new_backend(), new_backend(packed=False), new_backend(context=ctx)]
    tensors = [backend.asarray([float(at)] * 9) for at, backend in enumerate(backends)]
    for step in range(1, 4):
        for at in range(3):
            tensors[at] = tensors[at] + 10
            assert tensors[at].tolist() == [at + 10 * step] * 9
            assert theirs.read() == b"ok"
    backends[0].close()
    assert (tensors[1].tolist(), theirs.read()) == ([31] * 9, b"ok")
    assert moderngl.get_context() is ctx
