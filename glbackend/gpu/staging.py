"""Pixel buffers that stay mapped: host memory that the GPU reads and writes by itself."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from glbackend.core.dtypes import Array, DType
from glbackend.core.errors import OutOfMemoryError
from glbackend.cpu.threads import in_parts, threads_for
from glbackend.gpu.context import Context

BUFFER_BYTES = 8 << 20
UNREAD = 0xA5  # marks the end of a download's memory until the driver overwrites it

_NANOSECONDS_A_BYTE = 0.2  # of one thread's copy
_BYTES_A_TASK = 1 << 20

_ARRAY_BUFFER = 0x8892
_READ, _WRITE, _PERSISTENT, _COHERENT, _CLIENT_STORAGE = 0x1, 0x2, 0x40, 0x80, 0x200
_COMMANDS_COMPLETE, _FLUSH_COMMANDS = 0x9117, 0x1
_ALREADY_SIGNALED, _TIMEOUT_EXPIRED, _CONDITION_SATISFIED = 0x911A, 0x911B, 0x911C
_WAIT = ctypes.c_uint64(100_000_000)  # nanoseconds, between looks for a reset or Ctrl-C


def has_mapped_buffers(context: Context) -> bool:
    return bool(context.gl.version_code >= 440 or "GL_ARB_buffer_storage" in context.gl.extensions)


def copies_in_threads(nbytes: int) -> bool:
    return threads_for(nbytes * _NANOSECONDS_A_BYTE) > 1


class MappedBuffer:
    """A pixel buffer that stays mapped.

    The host may touch it only after `wait`, and before the next GL command that uses it. No
    variable may hold an array over its memory: a traceback could keep that past the unmapping.
    """

    def __init__(self, context: Context, for_downloads: bool) -> None:
        self._context = context
        self._fence: ctypes.c_void_p | None = None
        self.gl: Any = context.gl.buffer(reserve=BUFFER_BYTES, dynamic=True)
        try:
            raw, size = context.raw, ctypes.c_ssize_t(BUFFER_BYTES)
            access = (_READ | _WRITE if for_downloads else _WRITE) | _PERSISTENT | _COHERENT
            raw.BindBuffer(_ARRAY_BUFFER, self.gl.glo)
            raw.BufferStorage(_ARRAY_BUFFER, size, None, access | _CLIENT_STORAGE)
            self._address = raw.MapBufferRange(_ARRAY_BUFFER, ctypes.c_ssize_t(0), size, access)
            context.check("mapping a buffer")
            if not self._address:
                raise OutOfMemoryError("the driver could not map a buffer")
        except BaseException:
            self.gl.release()
            raise

    def submit(self) -> None:
        """Flush the commands so far, and put a fence after them for `wait`."""
        self._drop_fence()
        self._fence = ctypes.c_void_p(self._context.raw.FenceSync(_COMMANDS_COMPLETE, 0))
        self._context.flush()

    def wait(self) -> None:
        """Wait for the commands that were submitted, while other Python threads run."""
        context = self._context
        while self._fence is not None:
            status = context.unlocked.ClientWaitSync(self._fence, _FLUSH_COMMANDS, _WAIT)
            if status not in (_ALREADY_SIGNALED, _TIMEOUT_EXPIRED, _CONDITION_SATISFIED):
                context.finish()
            context.check_transfer()
            if status != _TIMEOUT_EXPIRED:
                self._drop_fence()

    def write(self, array: Array, start: int, end: int) -> None:
        """Copy a row-major range of `array`'s elements to the start of the buffer."""

        def copy(part: slice) -> None:
            at = part.start
            for piece in _pieces(array, start + at, min(start + part.stop, end)):
                np.copyto(self._view(at * piece.itemsize, piece.shape, piece.dtype), piece)
                at += piece.size

        _in_tasks(copy, end - start, array.itemsize)

    def read(self, offset: int, dtype: DType, out: Array) -> None:
        """Copy elements of `dtype` to the flat array `out`, whose dtype may be wider."""

        def copy(part: slice) -> None:
            at, piece = offset + part.start * dtype.itemsize, out[part]
            np.copyto(piece, self._view(at, piece.shape, dtype), "unsafe")

        _in_tasks(copy, out.size, dtype.itemsize)

    def mark(self, at: int) -> None:
        ctypes.memset(self._address + at, UNREAD, 1)

    def is_marked(self, at: int) -> bool:
        return ctypes.string_at(self._address + at, 1)[0] == UNREAD

    def release(self) -> None:
        self._drop_fence()
        self.gl.release()

    def _drop_fence(self) -> None:
        fence, self._fence = self._fence, None
        if fence is not None:
            self._context.raw.DeleteSync(fence)

    def _view(self, offset: int, shape: tuple[int, ...], dtype: DType) -> Array:
        return np.ndarray(shape, dtype, _Memory.from_address(self._address), offset)


_Memory: Any = ctypes.c_char * BUFFER_BYTES


class Ring:
    """The buffers for one direction, which are made as they are needed and used in turn."""

    def __init__(self, context: Context, for_downloads: bool) -> None:
        self._context = context
        self._for_downloads = for_downloads
        self._buffers: list[MappedBuffer] = []

    def reserve(self, count: int) -> None:
        """Make up to `count` buffers, as memory allows. Raise if there is no room for even one."""
        try:
            while len(self._buffers) < count:
                self._buffers.append(MappedBuffer(self._context, self._for_downloads))
        except OutOfMemoryError:
            if not self._buffers:
                raise

    def __len__(self) -> int:
        return len(self._buffers)

    def take(self) -> MappedBuffer:
        """Wait for the buffer that was used longest ago, and return it."""
        self._buffers = [*self._buffers[1:], self._buffers[0]]
        self._buffers[-1].wait()
        return self._buffers[-1]

    def release(self) -> None:
        while self._buffers:
            self._buffers.pop().release()


def _in_tasks(copy: Callable[[slice], None], count: int, itemsize: int) -> None:
    in_parts(copy, count, _BYTES_A_TASK // itemsize, count * itemsize * _NANOSECONDS_A_BYTE)


def _pieces(array: Array, start: int, end: int) -> Iterator[Array]:
    """Cut a range of `array`'s elements, in row-major order, into a few views."""
    if array.ndim <= 1 or array.flags.c_contiguous:
        yield array.reshape(-1)[start:end]
        return
    inner = array.size // len(array)
    while start < end:
        at, skipped = divmod(start, inner)
        if whole := 0 if skipped else (end - start) // inner:
            yield array[at : at + whole]
        else:
            yield from _pieces(array[at], skipped, min(inner, end - at * inner))
        start = (at + max(whole, 1)) * inner
