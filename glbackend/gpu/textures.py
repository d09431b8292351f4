"""The texture pool. A texture returns to it when the last reference to its lease goes."""

import gc
from collections import deque
from typing import Any, NamedTuple

import moderngl

from glbackend.dtypes import DType
from glbackend.errors import OutOfMemoryError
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

    __slots__ = ("framebuffer", "gl", "size_class")

    def __init__(self, gl: Any, framebuffer: Any, size_class: SizeClass) -> None:
        self.gl = gl
        self.framebuffer = framebuffer
        self.size_class = size_class

    def release(self) -> None:
        self.framebuffer.release()
        self.gl.release()


class Lease:
    """The use of a texture, for as long as this object lives."""

    __slots__ = ("_returned", "texture")

    def __init__(self, texture: Texture, returned: deque[Texture]) -> None:
        self._returned = returned
        self.texture = texture

    def __del__(self) -> None:
        # This can run on any thread, under any context, so it only queues.
        self._returned.append(self.texture)


class TexturePool:
    """All of a backend's textures, in use or idle."""

    def __init__(self, context: Context, max_side: int, memory_limit: int | None) -> None:
        self._context = context
        self._max_side = max_side
        self._memory_limit = memory_limit
        self._all: set[Texture] = set()
        self._idle: dict[Texture, None] = {}  # oldest first
        self._idle_by_class: dict[SizeClass, list[Texture]] = {}
        self._returned: deque[Texture] = deque()
        self._bytes = 0
        self.bytes_pooled = 0

    @property
    def bytes_live(self) -> int:
        return self._bytes - self.bytes_pooled

    def lease(self, slot: Slot) -> Lease:
        """A texture that covers `slot`'s grid. It holds whatever was last written to it."""
        self.collect()
        step = 1 << max(0, slot.rows.bit_length() - _SIZE_CLASS_BITS)
        height = min(-(-slot.rows // step) * step, self._max_side)
        size_class = SizeClass(FORMATS[slot.dtype].stored, slot.lanes, slot.width, height)
        if size_class in self._idle_by_class:
            return Lease(self._take(self._idle_by_class[size_class][-1]), self._returned)
        try:
            texture = self._allocate(size_class)
        except OutOfMemoryError:
            gc.collect()  # tensors in reference cycles hold leases
            self.collect()
            self._shrink_to(0)
            texture = self._allocate(size_class)
        return Lease(texture, self._returned)

    def collect(self) -> None:
        """Take back the textures whose leases have ended."""
        if not self._returned:
            return
        while self._returned:
            texture = self._returned.popleft()
            self._idle[texture] = None
            self._idle_by_class.setdefault(texture.size_class, []).append(texture)
            self.bytes_pooled += texture.size_class.nbytes
        self._shrink_to(MAX_POOLED_BYTES)

    def close(self) -> None:
        for texture in self._all:
            texture.release()
        for held in (self._all, self._idle, self._idle_by_class):
            held.clear()
        self._bytes = self.bytes_pooled = 0

    def _take(self, texture: Texture) -> Texture:
        siblings = self._idle_by_class[texture.size_class]
        siblings.remove(texture)
        if not siblings:
            del self._idle_by_class[texture.size_class]
        del self._idle[texture]
        self.bytes_pooled -= texture.size_class.nbytes
        return texture

    def _shrink_to(self, pooled_bytes: int) -> None:
        while self.bytes_pooled > pooled_bytes or len(self._idle) > MAX_POOLED_TEXTURES:
            texture = self._take(next(iter(self._idle)))
            self._all.remove(texture)
            self._bytes -= texture.size_class.nbytes
            texture.release()

    def _allocate(self, size_class: SizeClass) -> Texture:
        wanted = f"a texture of {size_class.nbytes:,} bytes, with {self.bytes_live:,} in use"
        if self._memory_limit is not None:
            spare = self._memory_limit - self.bytes_live - size_class.nbytes
            if spare < 0:
                raise OutOfMemoryError(
                    f"memory_limit={self._memory_limit:,} has no room for {wanted}"
                )
            self._shrink_to(spare)
        gl = self._context.gl
        size = (size_class.width, size_class.height)
        made = gl.texture(size, size_class.lanes, dtype=size_class.format)
        try:
            self._context.check(f"making {wanted}")
            made.filter = (moderngl.NEAREST, moderngl.NEAREST)
            texture = Texture(made, gl.framebuffer([made]), size_class)
        except BaseException:
            made.release()
            raise
        self._all.add(texture)
        self._bytes += size_class.nbytes
        return texture
