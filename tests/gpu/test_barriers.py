"""Every GL call is held to the specification's rules for image stores.

See "Shader Memory Access Synchronization" in OpenGL 4.6. llvmpipe needs none of those barriers, but
it does need one between a draw and a dispatch.
"""

from collections import defaultdict
from pathlib import Path

import moderngl
import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp
from glbackend.gpu import context, device
from glbackend.qualification.transfer_checks import staging_always

FETCH, IMAGE, UPDATE, FRAMEBUFFER = 0x8, 0x20, 0x100, 0x400
W = (np.arange(128 * 128).reshape(128, 128) % 5 - 2).astype("f4") / 128


class Referee:
    """Notes each access that a GPU could reorder, and each barrier bit that prevented nothing."""

    def __init__(self, monkeypatch, overtakes_draws=False):
        self._overtakes_draws, self._is_drawing = overtakes_draws, False
        self.races, self.idle_bits, self.barriers, self.launches = [], 0, 0, []
        self.accesses = []  # whether each image that was bound may be read, and written
        self._unseen = defaultdict(int)  # for each texture, the uses that may miss its last store
        self._in_flight = set()  # textures that earlier work may still be using
        self._issued = 0  # bits that take effect at the next access
        self._reads, self._stores, self._targets = [], [], []
        for owner, name, hook in [
            (moderngl.Texture, "use", lambda texture, _: self._reads.append((texture, FETCH))),
            (moderngl.Texture, "bind_to_image", self._bind_image),
            (moderngl.Texture, "write", lambda texture, *_: self._access([(texture, UPDATE)])),
            (moderngl.Framebuffer, "use", self._bind_targets),
            (moderngl.Framebuffer, "read_into", self._download),
            (context.Context, "draw", lambda *_: self._launch("draw")),
            (context.Context, "dispatch", lambda *_: self._launch("dispatch")),
            (moderngl.Context, "memory_barrier", self._barrier),
        ]:
            monkeypatch.setattr(owner, name, self._watched(getattr(owner, name), hook))

    @staticmethod
    def _watched(real, hook):
        def method(*arguments, **options):
            hook(*arguments, **options)
            return real(*arguments, **options)

        return method

    def _bind_image(self, texture, unit, read, write):
        self.accesses.append((read, write))
        (self._stores if write else self._reads).append((texture, IMAGE))

    def _bind_targets(self, framebuffer):
        self._targets = [(texture, FRAMEBUFFER) for texture in framebuffer.color_attachments]

    def _download(self, framebuffer, *_, **__):
        self._access([(framebuffer.color_attachments[0], FRAMEBUFFER)])

    def _barrier(self, _, bits=0xFFFFFFFF):
        self.barriers += 1
        self._issued |= bits

    def _launch(self, kind):
        self.launches.append(kind)
        self._access(self._reads + self._targets + self._stores, [x for x, _ in self._stores])
        self._reads, self._stores, self._targets = [], [], []
        self._is_drawing |= kind == "draw"

    def _access(self, uses, stores=()):
        needed = 0
        for texture, bit in uses:
            needed |= self._unseen[texture] & bit
        needed |= IMAGE if self._in_flight.intersection(stores) else 0
        needed |= IMAGE if stores and self._overtakes_draws and self._is_drawing else 0
        self._is_drawing &= not self._issued
        if needed & ~self._issued:
            self.races.append((len(self.launches), hex(needed & ~self._issued)))
        self.idle_bits |= self._issued & ~needed
        for texture in self._unseen:
            self._unseen[texture] &= ~self._issued
        if self._issued & IMAGE:
            self._in_flight.clear()
        self._issued = 0
        self._in_flight.update(texture for texture, _ in uses)
        self._unseen.update(dict.fromkeys(stores, FETCH | IMAGE | UPDATE | FRAMEBUFFER))


@pytest.fixture(params=["gpu", "llvmpipe"])
def referee(request, new_backend, monkeypatch):
    """Backends opened from now on plan as that driver would, and draw unless told otherwise."""
    if not new_backend(launch="auto")._engine.device.target.workgroups:
        pytest.skip("needs OpenGL 4.3")
    monkeypatch.setattr(context, "_SOFTWARE_RENDERERS", () if request.param == "gpu" else ("",))
    monkeypatch.setattr(device, "compute_is_faster", lambda _: False)
    return Referee(monkeypatch, overtakes_draws=request.param == "llvmpipe")


@pytest.mark.parametrize("launch", ["auto", "compute"])
@pytest.mark.parametrize("jit", [False, True])
def test_a_recurrence_has_no_race_and_no_idle_barrier(referee, new_backend, launch, jit):
    backend = new_backend(launch=launch)
    h = w = backend.asarray(W)

    def step(h):
        h = h + gl.tanh(h @ w)
        return h - gl.cumulative_sum(h, axis=1) / 256

    step = gl.jit(step) if jit else step
    expected = W.astype(float)
    for turn in range(6):
        h = step(h)
        expected = expected + np.tanh(expected @ W)
        expected -= np.cumsum(expected, axis=1) / 256
        if turn % 2:  # a download, and an upload to a texture that has been used
            h = backend.asarray(h.numpy())
    np.testing.assert_allclose(h.numpy(), expected, atol=1e-4)
    assert "dispatch" in referee.launches
    assert (referee.races, referee.idle_bits) == ([], 0)


def test_a_dispatch_waits_for_a_draw_that_read_its_texture(referee, new_backend):
    backend = new_backend(launch="auto")
    h, w = backend.asarray(W), backend.asarray(W)
    for _ in range(4):
        h = gl.tanh(h)
        gl.realize(h)
        h = h @ w
        gl.realize(h)
    assert {"draw", "dispatch"} <= set(referee.launches)
    assert (referee.races, referee.idle_bits) == ([], 0)


def test_copies_to_and_from_the_callers_textures(ctx, referee, new_backend):
    backend = new_backend(context=ctx, launch="compute")
    frame = backend.asarray(W).to_texture()
    for _ in range(3):
        (backend.from_texture(frame) * 2 + 0).to_texture(frame)
    assert frame.read() == (W * 8).tobytes()
    assert (referee.races, referee.idle_bits) == ([], 0)


@pytest.mark.parametrize("launch", ["fragment", "compute"])
def test_independent_launches_have_no_barrier_between_them(referee, new_backend, launch):
    backend = new_backend(launch=launch)
    results = [backend.asarray(W[:rows]) + 1 for rows in (10, 20, 40)]
    before = (len(referee.launches), referee.barriers)
    gl.realize(*results)
    assert (len(referee.launches), referee.barriers) == (before[0] + 3, before[1])


@pytest.mark.parametrize("launch", ["fragment", "compute"])
def test_staged_transfers_have_no_race(referee, new_backend, launch):
    backend, longs = staging_always(new_backend(launch=launch)), np.arange(150_000) << 20
    for turn in range(3):  # the later ones use the first one's textures again
        assert ((backend.asarray(longs) + turn).numpy() == longs + turn).all()
    assert referee.races == []


@pytest.mark.parametrize("launch", ["auto", "compute"])
@pytest.mark.parametrize("in_a_loop", [False, True])
def test_atomics_may_read_their_image_and_wait_for_its_zeros(
    referee, new_backend, launch, in_a_loop
):
    def add(_, totals):
        totals = gnp.array(totals)
        gnp.add.at(totals, places, places)
        return gl.asarray(totals)

    with new_backend(launch=launch):
        places, totals = gnp.asarray(np.arange(70, dtype="u1")) & 3, gl.zeros(4, dtype=gl.int32)
        totals = gl.fori_loop(0, 3, add, totals) if in_a_loop else add(0, add(0, add(0, totals)))
        assert totals.tolist() == [0, 54, 102, 153]
    assert referee.accesses.count((True, True)) == 3
    assert referee.races == []


def test_every_barrier_in_a_shader_also_orders_shared_memory():
    files = (Path(gl.__file__).parents[1] / "shaders").rglob("*.glsl")
    assert [x.name for x in files if "barrier()" in x.read_text()] == ["workgroup.glsl"]
