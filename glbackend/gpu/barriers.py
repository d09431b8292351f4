"""Memory barriers, issued only where one access to a texture could overtake another.

GL orders every access except a dispatch's image stores. So a barrier is needed:
- after a store, before any other use of that texture, with the bit for that kind of use;
- before a store, if earlier work may still be using that texture.

llvmpipe may also start a dispatch before a draw has written its input, so there one comes between.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

# The bit for each way to use a texture.
FETCH = 0x8  # read through a sampler
IMAGE = 0x20  # read or written as an image; it also holds back stores until earlier work is done
UPDATE = 0x100  # written by an upload
FRAMEBUFFER = 0x400  # drawn to, or read by a download
BUFFER_UPDATE = 0x200  # for a caller's buffer: copied from or to
_BITS = (FETCH, IMAGE, UPDATE, FRAMEBUFFER)
_EACH_BIT = {a | b: {a, b} for a in _BITS for b in _BITS}  # a barrier has one or two


class Accesses(NamedTuple):
    """The textures that a pass reads and writes, by position, with the barrier bit for each use."""

    reads: tuple[int, ...]
    read_bit: int
    writes: tuple[int, ...]
    write_bit: int


class AccessTimes:
    """The times of a texture's last use and last image store, counted in barriers."""

    __slots__ = ("stored", "used")

    def __init__(self) -> None:
        self.stored = self.used = 0


class Barriers:
    """One context's barriers. Call each method just before the GL call that it names."""

    def __init__(self, gl: Any, overtakes_draws: bool = False) -> None:
        self._gl = gl
        self._overtakes_draws = overtakes_draws
        self._drawn = 0  # when the last draw was
        self._now = 1
        self._last = dict.fromkeys(_BITS, 0)  # when each was issued

    def before_transfer(self, texture: AccessTimes, bit: int) -> None:
        if texture.stored > self._last[bit]:
            self._issue(bit)
        texture.used = self._now

    def before_pass(self, textures: Sequence[AccessTimes], accesses: Accesses) -> None:
        """Issue the barrier that a pass needs, if any, and record its accesses.

        A pass's windows write separate texels, so they need no barrier between them.
        """
        reads, read_bit, writes, write_bit = accesses
        bits, read_since, write_since = 0, self._last[read_bit], self._last[write_bit]
        stores = write_bit == IMAGE
        for at in reads:
            if textures[at].stored > read_since:
                bits |= read_bit
        for at in writes:
            if (textures[at].used if stores else textures[at].stored) > write_since:
                bits |= write_bit
        if stores and self._overtakes_draws and self._drawn == self._now:
            bits |= IMAGE
        if bits:
            self._issue(bits)
        now = self._now
        if not stores:
            self._drawn = now
        for at in reads:
            textures[at].used = now
        for at in writes:
            textures[at].used = now
            if stores:
                textures[at].stored = now

    def after_passes(self, textures: Sequence[AccessTimes], stores: bool) -> None:
        """Record the accesses of a loop, which has issued its own barriers."""
        self._drawn = self._now  # its last pass may have been a draw
        for texture in textures:
            texture.used = self._now
            if stores:
                texture.stored = self._now

    def _issue(self, bits: int) -> None:
        self._gl.memory_barrier(bits)
        covered = self._now
        self._now += 1  # first, so that an interrupt can only cause a barrier too many
        for bit in _EACH_BIT[bits]:
            self._last[bit] = covered
