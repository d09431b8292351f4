"""Moves elements between arrays and textures.

On the plain path the driver copies from or to the array. Where it has mapped buffers, large
transfers go through those in bands of rows, and several small downloads share one.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from glbackend.core.dtypes import WIDE, Array, DType
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.cpu.memory import copied, empty
from glbackend.glsl import Lowered
from glbackend.glsl.batches import Batch
from glbackend.glsl.planes import lower_planes
from glbackend.glsl.storage import FORMATS, Slot
from glbackend.gpu.barriers import FRAMEBUFFER, UPDATE
from glbackend.gpu.context import Context
from glbackend.gpu.interrupts import uninterrupted
from glbackend.gpu.launches import BoundBatch
from glbackend.gpu.resources import Resources
from glbackend.gpu.staging import (
    BUFFER_BYTES,
    UNREAD,
    MappedBuffer,
    Ring,
    copies_in_threads,
    has_mapped_buffers,
)
from glbackend.gpu.textures import Lease, Texture, Wanted

_Result = TypeVar("_Result")
Box: TypeAlias = tuple[int, int, int, int]

LARGE_BYTES = 1 << 20  # from here a transfer is staged. It is also the least size of a band
_BANDS = 4  # that a transfer aims at, so that the host's copy and the GPU's overlap
_RING = 3  # buffers each way
_ALIGNMENT = 256  # of each download in a buffer, which is the most that a driver may ask for

# As floats: subnormals, -0, infinity, and NaNs with payloads, both quiet and signalling.
_FRAGILE_WORDS = [1, 0x807FFFFF, 0x80000000, 0x7F800000, 0x7F800001, 0xFFC12345, 0xFFFFFFFF]
_SCRAMBLED_WORDS = 1004  # so that the last row is not full


class _Band(NamedTuple):
    """Some rows of a texture, and where their elements go."""

    texture: Texture
    slot: Slot
    first: int
    rows: int
    out: Array

    @property
    def nbytes(self) -> int:
        return self.rows * _row(self.slot) * self.slot.dtype.itemsize

    @property
    def room(self) -> int:
        """Return the bytes that the band takes in a buffer, with padding."""
        return -(-self.nbytes // _ALIGNMENT) * _ALIGNMENT


class Transfers:
    """One context's uploads and downloads. Call its methods through `Device.attempt`."""

    def __init__(self, device: Resources, context: Context) -> None:
        self._device = device
        self._context = context
        self._up = Ring(context, for_downloads=False)
        self._down = Ring(context, for_downloads=True)
        self._is_sound: dict[DType, bool] = {}

    def upload(self, array: Array) -> Lease:
        if not self._stages(array.dtype, array.nbytes):
            return self.upload_plainly(array)
        self._up.reserve(_RING)
        splits = array.dtype in WIDE and self.is_sound(array.dtype)
        return _guarded(array.nbytes, self.upload_staged, array, splits, LARGE_BYTES)

    def download(self, wanted: Sequence[Wanted]) -> tuple[list[Array], int]:
        """Read each value into a new array, and count the downloads that this took."""
        small = [x for x in wanted if x.nbytes < LARGE_BYTES]
        if len(small) == 1 and small[0].dtype not in WIDE:
            small = []
        small = [x for x in small if self.is_sound(FORMATS[x.dtype].stored)]
        together, count = {}, 0
        if small:
            nbytes = sum([x.nbytes for x in small])
            arrays, count = _guarded(nbytes, self.download_together, small)
            together = dict(zip(map(id, small), arrays, strict=True))
        arrays = [together[id(x)] if id(x) in together else self._download(x) for x in wanted]
        return arrays, count + len(wanted) - len(small)

    def is_sound(self, dtype: DType) -> bool:
        """Test, once, whether staged transfers and their shaders keep every bit of `dtype`."""
        if dtype not in self._is_sound:
            context = self._context
            try:
                self._is_sound[dtype] = has_mapped_buffers(context) and self._device.unmetered(
                    lambda _: transfers_pass(self, dtype)
                )
            except OutOfMemoryError:
                return False  # for now
            except (ContextError, ShaderError):
                if context.gone is not None or not context.is_current():
                    raise
                self._is_sound[dtype] = False
        return self._is_sound[dtype]

    def release(self) -> None:
        self._up.release()
        self._down.release()

    def upload_plainly(self, array: Array) -> Lease:
        return self._upload_planes(array, self._write)

    def upload_staged(self, array: Array, splits: bool, least_band: int) -> Lease:
        """Upload through mapped buffers, in bands of at least `least_band` bytes.

        With `splits`, a shader splits a wide dtype into planes, if there is room for its input.
        """
        self._up.reserve(1)
        device, write = self._device, partial(self._write_bands, least_band=least_band)
        if splits:
            with suppress(OutOfMemoryError):
                lowered = lower_planes(device.target, array.dtype, array.size, joins=False)
                return Lease.joined(self._launch(lowered, [write(array, lowered.inputs[0])]))
            self._recover()
        return self._upload_planes(array, write)

    def download_plainly(self, wanted: Wanted) -> Array:
        lease, dtype, size, shown = wanted
        slot = self._device.target.slot(dtype, size)
        if dtype in WIDE:
            flat = empty((size,), dtype)
            for texture, plane, out in self._planes(wanted, flat):
                out[...] = self._read(texture, plane, 0, plane.rows)[:size]
            return flat
        flat = self._read(lease.texture, slot, 0, slot.rows)[:size]
        return flat if shown == dtype else copied(flat, shown)

    def download_staged(self, wanted: Wanted, joins: bool, least_band: int) -> Array:
        """Download through mapped buffers, in bands of at least `least_band` bytes.

        With `joins`, a shader joins a wide dtype's planes, if there is room for its output.
        """
        flat = empty((wanted.size,), wanted.shown)
        parts = self._planes(wanted, flat)
        if joins:
            try:
                lowered = lower_planes(self._device.target, wanted.dtype, wanted.size, joins=True)
                (joined,), (slot,) = self._launch(lowered, wanted.lease.planes), lowered.outputs
                parts = [(joined.texture, slot, flat.view(slot.dtype))]
            except OutOfMemoryError:
                self._recover()
        self._read_bands(
            [_Band(texture, slot, first, rows, out[first * _row(slot) :][: rows * _row(slot)])]
            for texture, slot, out in parts
            for first, rows in _bands(slot, least_band)
        )
        return flat

    def download_together(self, wanted: Sequence[Wanted]) -> tuple[list[Array], int]:
        """Download small values through as few buffers as possible, and count those."""
        arrays = [empty((x.size,), x.shown) for x in wanted]
        loads: list[list[_Band]] = []
        room = 0
        for each, flat in zip(wanted, arrays, strict=True):
            for texture, slot, out in self._planes(each, flat):
                band = _Band(texture, slot, 0, slot.rows, out)
                if band.room > room:
                    loads.append([])
                    room = BUFFER_BYTES
                loads[-1].append(band)
                room -= band.room
        self._read_bands(loads)
        return arrays, len(loads)

    def read_texels(self, texture: Texture, into: Any, box: Box, offset: int = 0) -> None:
        """Copy part of a texture to host memory or to a GL buffer. Check the context afterwards."""
        if texture.gone:
            raise ContextError(texture.gone)
        size_class = texture.shelf.size_class
        self._context.forget_framebuffer()
        self._context.barriers.before_transfer(texture, FRAMEBUFFER)
        read_into, lanes = texture.target.gl.read_into, size_class.lanes
        read_into(into, box, lanes, dtype=size_class.format, write_offset=offset)

    def _stages(self, dtype: DType, nbytes: int) -> bool:
        is_worth_it = nbytes >= LARGE_BYTES and self._device.target.profile.stages_transfers
        return is_worth_it and self.is_sound(FORMATS[dtype].stored)

    def _launch(self, lowered: Lowered, inputs: Sequence[Lease]) -> list[Lease]:
        return BoundBatch(Batch(*lowered), self._device).launch(inputs, ())

    def _recover(self) -> None:
        """Take back the textures of a launch that failed."""
        self._device.programs.forget_uniforms()
        self._device.pool.recount()

    def _upload_planes(self, array: Array, write: Callable[[Array, Slot], Lease]) -> Lease:
        slot = self._device.target.slot(array.dtype, array.size)
        if array.dtype not in WIDE:
            return write(array, slot)
        words = array.squeeze()[..., None].view(FORMATS[array.dtype].stored)
        return Lease.joined([write(words[..., at], x) for at, x in enumerate(slot.planes)])

    def _write(self, array: Array, slot: Slot) -> Lease:
        lease = self._device.pool.new_lease(slot)  # first, so that no room means no copy
        flat = np.ascontiguousarray(array).reshape(-1)
        full_rows, rest = divmod(flat.size, _row(slot))
        self._before_write(lease, flat.nbytes)
        if full_rows:
            lease.texture.gl.write(flat[: flat.size - rest], (0, 0, slot.width, full_rows))
        if rest:
            last_row = np.zeros(_row(slot), flat.dtype)
            last_row[:rest] = flat[-rest:]
            lease.texture.gl.write(last_row, (0, full_rows, slot.width, 1))
        self._context.check("in an upload")
        return lease

    def _write_bands(self, array: Array, slot: Slot, least_band: int) -> Lease:
        """Fill a texture with `array`'s bytes."""
        lease = self._device.pool.new_lease(slot)
        row = _row(slot) * slot.dtype.itemsize // array.itemsize
        self._before_write(lease, array.nbytes)
        for first, rows in _bands(slot, least_band):
            buffer = self._up.take()
            buffer.write(array, first * row, min((first + rows) * row, array.size))
            lease.texture.gl.write(buffer.gl, (0, first, slot.width, rows))
            buffer.submit()
        self._context.check("in an upload")
        return lease

    def _before_write(self, lease: Lease, nbytes: int) -> None:
        self._device.watchdog.before_upload(nbytes)
        self._context.barriers.before_transfer(lease.texture, UPDATE)

    def _download(self, wanted: Wanted) -> Array:
        if not self._stages(wanted.dtype, wanted.nbytes):
            return self.download_plainly(wanted)
        self._down.reserve(_RING)
        joins = wanted.dtype in WIDE and self.is_sound(wanted.dtype)
        return _guarded(wanted.nbytes, self.download_staged, wanted, joins, LARGE_BYTES)

    def _planes(self, wanted: Wanted, flat: Array) -> list[tuple[Texture, Slot, Array]]:
        """List each texture of a value, with its slot and its part of `flat`."""
        slot = self._device.target.slot(wanted.dtype, wanted.size)
        if wanted.dtype not in WIDE:
            return [(wanted.lease.texture, slot, flat)]
        words = flat.view(FORMATS[wanted.dtype].stored).reshape(wanted.size, -1)
        planes = enumerate(zip(wanted.lease.planes, slot.planes, strict=True))
        return [(lease.texture, plane, words[:, at]) for at, (lease, plane) in planes]

    def _read(self, texture: Texture, slot: Slot, first: int, rows: int) -> Array:
        """Have the driver copy some rows to a new array."""
        flat = empty((rows * _row(slot),), slot.dtype)
        raw = flat.data.cast("B")
        raw[-1] = UNREAD
        self._device.watchdog.before_download()
        self.read_texels(texture, flat, (0, first, slot.width, rows))
        self._context.check_transfer()
        # A lost context may write nothing and report nothing. The mark may also be data.
        if raw[-1] == UNREAD:
            last_texel = bytearray(slot.lanes * flat.itemsize)
            self.read_texels(texture, last_texel, (slot.width - 1, first + rows - 1, 1, 1))
            self._context.check_transfer()
            if last_texel[-1] != UNREAD:
                raise self._context.lose()
        return flat

    def _read_bands(self, loads: Iterable[list[_Band]]) -> None:
        """Read each list of bands into a buffer, and copy one out while the GPU fills the next."""
        self._down.reserve(1)
        self._device.watchdog.before_download()
        pending: deque[tuple[MappedBuffer, list[_Band]]] = deque()
        for bands in loads:
            if len(pending) == len(self._down):
                self._copy_out(*pending.popleft())
            buffer, offset = self._down.take(), 0
            for band in bands:
                buffer.mark(offset + band.nbytes - 1)
                box = (0, band.first, band.slot.width, band.rows)
                self.read_texels(band.texture, buffer.gl, box, offset)
                offset += band.room
            buffer.submit()
            pending.append((buffer, bands))
        while pending:
            self._copy_out(*pending.popleft())

    def _copy_out(self, buffer: MappedBuffer, bands: list[_Band]) -> None:
        buffer.wait()
        offset = 0
        for band in bands:
            if buffer.is_marked(offset + band.nbytes - 1):  # that may be data, or nothing came
                band.out[...] = self._read(*band[:4])[: band.out.size]
            else:
                buffer.read(offset, band.slot.dtype, band.out)
            offset += band.room


def transfers_pass(transfers: Transfers, dtype: DType) -> bool:
    """Test whether each staged path, paired with a plain one, gives back the bytes of `dtype`."""
    is_wide = dtype in WIDE
    scrambled = np.arange(_SCRAMBLED_WORDS, dtype=np.uint32) * np.uint32(0x9E3779B1)
    given = np.concatenate([np.array(_FRAGILE_WORDS, np.uint32).repeat(4), scrambled]).view(dtype)
    # Each download differs from the last, so that stale bytes cannot pass.
    expected = [given, given[::-1], *([] if is_wide else [given[-3:], given[::2]])]
    leases = [
        transfers.upload_staged(given, is_wide, 1),
        *map(transfers.upload_plainly, expected[1:]),
    ]
    staged, plain, *small = (
        Wanted(x, dtype, y.size, dtype) for x, y in zip(leases, expected, strict=True)
    )
    found = [transfers.download_plainly(staged), transfers.download_staged(plain, is_wide, 1)]
    found += transfers.download_together(small)[0]
    return [x.tobytes() for x in found] == [x.tobytes() for x in expected]


def _row(slot: Slot) -> int:
    return slot.width * slot.lanes


def _bands(slot: Slot, least_bytes: int) -> list[tuple[int, int]]:
    """List each band's first row and its number of rows."""
    row = _row(slot) * slot.dtype.itemsize
    step = min(max(-(-slot.rows // _BANDS), least_bytes // row), BUFFER_BYTES // row)
    return [(first, min(step, slot.rows - first)) for first in range(0, slot.rows, step)]


def _guarded(nbytes: int, transfer: Callable[..., _Result], *arguments: Any) -> _Result:
    """Run a transfer, delaying interrupts if other threads help it to copy into a mapped buffer."""
    return (
        uninterrupted(transfer, *arguments) if copies_in_threads(nbytes) else transfer(*arguments)
    )
