"""The texture pool. A texture returns to it when the last reference to its lease goes."""

import gc
import weakref
from collections import deque
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import moderngl

from glbackend.core.dtypes import DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.storage import FORMATS, Slot
from glbackend.gpu.context import Context

MAX_POOLED_BYTES = 512 << 20
MAX_POOLED_TEXTURES = 128
_SIZE_CLASS_BITS = 4  # heights are rounded up to this many significant bits: at most 1/8 is spare


class SizeClass(NamedTuple):
    """Textures of one size class can stand in for each other."""

    stored: DType
    lanes: int
    width: int
    height: int

    @property
    def nbytes(self) -> int:
        return self.stored.itemsize * self.lanes * self.width * self.height

    @property
    def format(self) -> str:
        """moderngl's name for the texel type."""
        return f"{self.stored.kind}{self.stored.itemsize}"


class Texture:
    """A GL texture, and the framebuffer that draws to it and reads from it."""

    __slots__ = ("framebuffer", "gl", "gone", "nbytes", "size_class")

    def __init__(self, gl: Any, framebuffer: Any, size_class: SizeClass) -> None:
        self.gl = gl
        self.framebuffer = framebuffer
        self.size_class = size_class
        self.nbytes = size_class.nbytes
        self.gone: str | None = None  # why its data can no longer be read

    def release(self) -> None:
        self.framebuffer.release()
        self.gl.release()


class Lease:
    """The use of a texture, for as long as this object lives."""

    __slots__ = ("__weakref__", "texture")

    def __init__(self, texture: Texture) -> None:
        self.texture = texture


class TexturePool:
    """All of a backend's textures, in use or idle.

    `_all` and `_leased` are the truth, from which `recount` makes the rest after an interrupt.
    """

    def __init__(self, context: Context, max_side: int, memory_limit: int | None) -> None:
        self._context = context
        self._max_side = max_side
        self._memory_limit = memory_limit
        # llvmpipe quietly compiles a program again for each mix of heights that are and are not
        # powers of two. A spare row stops that, but would make round sizes overflow a round limit.
        self._uneven_heights = context.software and memory_limit is None
        self._all: dict[Texture, None] = {}
        self._leased: dict[weakref.ref[Lease], Texture] = {}
        self._ended: deque[weakref.ref[Lease]] = deque()
        self._idle: dict[Texture, None] = {}  # oldest first
        self._idle_by_class: dict[SizeClass, list[Texture]] = {}
        self._bytes = 0
        self.bytes_pooled = 0

    @property
    def bytes_live(self) -> int:
        return self._bytes - self.bytes_pooled

    def lease(self, slot: Slot) -> Lease:
        """A texture that covers `slot`'s grid. It holds whatever was last written to it."""
        if self._ended:
            self.collect()
            self.trim()
        size_class = _size_class(
            slot.dtype, slot.lanes, slot.width, slot.rows, self._max_side, self._uneven_heights
        )
        if siblings := self._idle_by_class.get(size_class):
            texture = self._take(siblings[-1])
        else:
            texture = self._allocate(size_class)
        lease = Lease(texture)
        # A lease can end on any thread, under any context, so that only queues. The callback is
        # not Python code, in which a KeyboardInterrupt would be swallowed.
        self._leased[weakref.ref(lease, self._ended.append)] = texture
        return lease

    def holds(self, lease: Lease) -> bool:
        return lease.texture in self._all

    def collect(self) -> None:
        """Take back the textures whose leases have ended. This needs no context."""
        while self._ended:
            if texture := self._leased.pop(self._ended.popleft(), None):
                self._shelve(texture)

    def is_overfull(self) -> bool:
        return self.bytes_pooled > MAX_POOLED_BYTES or len(self._idle) > MAX_POOLED_TEXTURES

    def trim(self, pooled_bytes: float = inf) -> None:
        """Free idle textures, down to the pool's own caps and to `pooled_bytes`."""
        while self.bytes_pooled > pooled_bytes or self.is_overfull():
            texture = self._take(next(iter(self._idle)))
            del self._all[texture]
            self._bytes -= texture.nbytes
            texture.release()

    def make_room(self) -> None:
        """Free every texture that nothing can reach."""
        gc.collect()  # tensors in reference cycles hold leases
        self.collect()
        self.trim(0)

    def recount(self) -> None:
        self._leased = {lease: texture for lease, texture in self._leased.items() if lease()}
        self._idle, self._idle_by_class, self.bytes_pooled = {}, {}, 0
        self._bytes = sum(texture.nbytes for texture in self._all)
        in_use = set(self._leased.values())
        for texture in self._all:
            if texture not in in_use:
                self._shelve(texture)

    def release(self, reason: str) -> None:
        textures = self._all
        self.forget(reason)  # first, so that an interrupt leaves no deleted texture in use
        for texture in textures:
            texture.release()

    def forget(self, reason: str) -> None:
        """Note that the textures are gone, for those who still hold one."""
        for texture in self._all:
            texture.gone = reason
        self._all, self._leased = {}, {}
        self.recount()

    def _shelve(self, texture: Texture) -> None:
        self._idle[texture] = None
        self._idle_by_class.setdefault(texture.size_class, []).append(texture)
        self.bytes_pooled += texture.nbytes

    def _take(self, texture: Texture) -> Texture:
        siblings = self._idle_by_class[texture.size_class]
        siblings.remove(texture)
        if not siblings:
            del self._idle_by_class[texture.size_class]
        del self._idle[texture]
        self.bytes_pooled -= texture.nbytes
        return texture

    def _allocate(self, size_class: SizeClass) -> Texture:
        wanted = f"a texture of {size_class.nbytes:,} bytes, with {self.bytes_live:,} in use"
        if self._memory_limit is not None:
            spare = self._memory_limit - self.bytes_live - size_class.nbytes
            if spare < 0:
                raise OutOfMemoryError(
                    f"memory_limit={self._memory_limit:,} has no room for {wanted}"
                )
            self.trim(spare)
        size = (size_class.width, size_class.height)
        made = self._context.gl.texture(size, size_class.lanes, dtype=size_class.format)
        try:
            self._context.check(f"making {wanted}")
            made.filter = (moderngl.NEAREST, moderngl.NEAREST)
            texture = Texture(made, self._context.framebuffer([made]), size_class)
        except BaseException:
            made.release()
            raise
        self._all[texture] = None
        self._bytes += texture.nbytes
        return texture


@lru_cache(maxsize=1024)
def _size_class(
    dtype: DType, lanes: int, width: int, rows: int, max_side: int, uneven: bool
) -> SizeClass:
    step = 1 << max(0, rows.bit_length() - _SIZE_CLASS_BITS)
    height = -(-rows // step) * step
    if uneven and height.bit_count() == 1:
        height = max(height + 1, 3)
    return SizeClass(FORMATS[dtype].stored, lanes, width, min(height, max_side))
