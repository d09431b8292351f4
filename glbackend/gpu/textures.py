"""The texture pool. A texture returns to it when the last reference to its lease goes."""

import gc
import weakref
from collections import OrderedDict, deque
from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import moderngl

from glbackend.core.dtypes import DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.glsl.storage import FORMATS, Slot
from glbackend.gpu.barriers import AccessTimes
from glbackend.gpu.context import Context

# Idle textures spare an allocation for each result, but other programs need the GPU's memory too.
MAX_POOLED_BYTES = 512 << 20
MAX_POOLED_TEXTURES = 128
_MAX_SHARED_TARGETS = 512  # cached framebuffers that have several textures
_SIZE_CLASS_BITS = 4  # heights are rounded up to this many significant bits: at most 1/8 is spare


class SizeClass(NamedTuple):
    """A texture's format and size. Textures of one class are interchangeable."""

    stored: DType
    lanes: int
    width: int
    height: int

    @property
    def nbytes(self) -> int:
        return self.stored.itemsize * self.lanes * self.width * self.height

    @property
    def format(self) -> str:
        """Return moderngl's name for the texel type."""
        return f"{self.stored.kind}{self.stored.itemsize}"


class Shelf(dict["Texture", None]):
    """A pool's idle textures of one size class, oldest first."""

    __slots__ = ("size_class",)
    size_class: SizeClass


class RenderTarget:
    """A GL framebuffer, and the viewport that it was last given."""

    __slots__ = ("gl", "viewport")

    def __init__(self, gl: Any) -> None:
        self.gl = gl
        self.viewport: tuple[int, ...] = ()

    def set_viewport(self, box: tuple[int, ...]) -> None:
        self.viewport = ()  # an interrupt must not leave the old one on record
        self.gl.viewport = box
        self.viewport = box


class Texture(AccessTimes):
    """A GL texture, and the framebuffer that draws to it and reads from it."""

    __slots__ = ("gl", "gone", "nbytes", "shared_targets", "shelf", "target")

    def __init__(self, gl: Any, framebuffer: Any, shelf: Shelf) -> None:
        super().__init__()
        self.gl = gl
        self.target = RenderTarget(framebuffer)
        self.shelf = shelf  # where it lies when it is idle
        self.nbytes = shelf.size_class.nbytes
        self.shared_targets: set[tuple[Texture, ...]] = set()  # framebuffers that it is one part of
        self.gone: str | None = None  # why its data can no longer be read


class Lease:
    """A claim on a texture, which stays out of the pool for as long as this object lives."""

    __slots__ = ("__weakref__", "further", "texture")

    texture: Texture
    further: tuple["Lease", ...]  # a wide value's planes after the first

    @staticmethod
    def joined(planes: Sequence["Lease"]) -> "Lease":
        planes[0].further = tuple(planes[1:])
        return planes[0]

    @property
    def planes(self) -> tuple["Lease", ...]:
        return (self, *self.further)


class Wanted(NamedTuple):
    """A request to download the first `size` elements of a texture, or of a wide value's planes."""

    lease: Lease
    dtype: DType
    size: int
    shown: DType  # of the array that receives them

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class TexturePool:
    """All of a backend's textures, in use or idle.

    After an interrupt only `_all` and `_leased` are trusted, and `recount` rebuilds the rest.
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
        self._idle: OrderedDict[Texture, None] = OrderedDict()  # oldest first
        self._shelves: dict[SizeClass, Shelf] = {}
        self._shared_targets: OrderedDict[tuple[Texture, ...], RenderTarget] = OrderedDict()
        self._bytes = 0
        self.bytes_pooled = 0

    @property
    def bytes_live(self) -> int:
        return self._bytes - self.bytes_pooled

    def shelf(self, slot: Slot) -> Shelf:
        """Find the shelf of the textures that cover `slot`'s grid."""
        size_class = _size_class(
            slot.dtype, slot.lanes, slot.width, slot.rows, self._max_side, self._uneven_heights
        )
        if size_class not in self._shelves:
            shelf = Shelf()
            shelf.size_class = size_class
            self._shelves[size_class] = shelf
        return self._shelves[size_class]

    def take(self, shelf: Shelf, preferred: Texture | None = None) -> Texture:
        """Take an idle texture or make one, without clearing it. Then `lease` it or `give_back`."""
        if preferred is not None and preferred in shelf:
            texture = preferred
            del shelf[texture]
        elif shelf:
            texture = shelf.popitem()[0]
        else:
            return self._allocate(shelf)
        del self._idle[texture]
        self.bytes_pooled -= texture.nbytes
        return texture

    def give_back(self, texture: Texture) -> None:
        self._idle[texture] = texture.shelf[texture] = None
        self.bytes_pooled += texture.nbytes

    def lease(self, texture: Texture) -> Lease:
        """Keep a taken texture in use for as long as the lease lives."""
        lease = Lease()
        lease.texture, lease.further = texture, ()
        # A lease can end on any thread, under any context, so its callback only queues it. That
        # is not Python code, in which a KeyboardInterrupt would be swallowed.
        self._leased[weakref.ref(lease, self._ended.append)] = texture
        return lease

    def new_lease(self, slot: Slot) -> Lease:
        """Lease a texture that covers `slot`'s grid."""
        self.prepare()
        return self.lease(self.take(self.shelf(slot)))

    def prepare(self, nbytes: int = 0, count: int = 0) -> None:
        """Trim the pool to its caps, sparing what coming work will take."""
        if self._ended:
            self.collect()
            while self.is_overfull(nbytes, count):
                self._free(next(iter(self._idle)))

    def target_for(self, textures: tuple[Texture, ...]) -> RenderTarget:
        """Find or make the framebuffer that draws to all of `textures`."""
        target = self._shared_targets.get(textures)
        if target is None:
            if len(self._shared_targets) >= _MAX_SHARED_TARGETS:
                self._free_target(next(iter(self._shared_targets)))
            for texture in textures:
                texture.shared_targets.add(textures)
            target = RenderTarget(self._context.framebuffer([x.gl for x in textures]))
            self._shared_targets[textures] = target
        return target

    def holds(self, lease: Lease) -> bool:
        return lease.texture in self._all

    def collect(self) -> None:
        """Take back the textures whose leases have ended. This needs no context."""
        while self._ended:
            if texture := self._leased.pop(self._ended.popleft(), None):
                self.give_back(texture)

    def is_overfull(self, nbytes: int = 0, count: int = 0) -> bool:
        """Tell whether the idle textures exceed the caps by more than `nbytes` or `count`."""
        too_large = self.bytes_pooled > MAX_POOLED_BYTES + nbytes
        return too_large or len(self._idle) > MAX_POOLED_TEXTURES + count

    def trim(self, pooled_bytes: float = inf) -> None:
        """Free idle textures, down to the pool's own caps and to `pooled_bytes`."""
        while self.bytes_pooled > pooled_bytes or self.is_overfull():
            self._free(next(iter(self._idle)))

    def make_room(self) -> None:
        """Free every texture that nothing can reach."""
        gc.collect()  # tensors in reference cycles hold leases
        self.recount()  # a failed batch never gave its textures back
        self.trim(0)

    def recount(self) -> None:
        """Rebuild the idle lists and byte counts, taking back every texture that has no lease."""
        self._leased = {lease: texture for lease, texture in self._leased.items() if lease()}
        self._idle, self.bytes_pooled = OrderedDict(), 0
        for shelf in self._shelves.values():
            shelf.clear()
        self._bytes = sum(texture.nbytes for texture in self._all)
        in_use = set(self._leased.values())
        for texture in self._all:
            if texture not in in_use:
                self.give_back(texture)

    def release(self, reason: str) -> None:
        textures, targets = self._all, self._shared_targets
        self.forget(reason)  # first, so that an interrupt leaves no deleted texture in use
        for target in targets.values():
            target.gl.release()
        for texture in textures:
            texture.target.gl.release()
            texture.gl.release()

    def forget(self, reason: str) -> None:
        """Mark all textures as gone, so that a tensor that still holds one raises `reason`."""
        for texture in self._all:
            texture.gone = reason
        self._all, self._leased, self._shared_targets = {}, {}, OrderedDict()
        self.recount()

    def _free(self, texture: Texture) -> None:
        for textures in list(texture.shared_targets):
            self._free_target(textures)
        del self._all[self.take(texture.shelf, texture)]
        self._bytes -= texture.nbytes
        texture.target.gl.release()
        texture.gl.release()

    def _free_target(self, textures: tuple[Texture, ...]) -> None:
        target = self._shared_targets.pop(textures, None)
        for texture in textures:
            texture.shared_targets.discard(textures)
        if target is not None:
            target.gl.release()

    def _allocate(self, shelf: Shelf) -> Texture:
        size_class = shelf.size_class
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
            texture = Texture(made, self._context.framebuffer([made]), shelf)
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
