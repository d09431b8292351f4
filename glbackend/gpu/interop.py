"""Copies between the caller's textures or buffers and our textures, inside the driver.

An image's bytes and a tensor's are both in flat row-major order, so a copy through a pixel buffer
serves every format, even those that cannot be drawn to.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any, NamedTuple

import moderngl

from glbackend.core import dtypes
from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape, as_shape
from glbackend.glsl.storage import Slot
from glbackend.gpu.barriers import BUFFER_UPDATE, UPDATE
from glbackend.gpu.device import Device
from glbackend.gpu.textures import Lease

# By moderngl's names. A new texture takes the first format of its dtype.
_DTYPES = {
    "f1": dtypes.UINT8,
    "f2": dtypes.FLOAT16,
    "f4": dtypes.FLOAT32,
    "u1": dtypes.UINT8,
    "u2": dtypes.UINT16,
    "u4": dtypes.UINT32,
    "i1": dtypes.INT8,
    "i2": dtypes.INT16,
    "i4": dtypes.INT32,
    "nu1": dtypes.UINT8,
    "nu2": dtypes.UINT16,
}


class Image(NamedTuple):
    """The destination of `copy_out`: `texture`, or if that is None a new one of this form."""

    texture: Any
    size: tuple[int, int]
    components: int
    format: str


def texture_spec(device: Device, texture: Any) -> tuple[Shape, DType]:
    """Check a texture of the caller's, and return the shape and dtype of its tensor."""
    _check_object(device, texture, moderngl.Texture)
    if texture.samples:
        raise ValueError("the texture is multisampled; resolve it with ctx.copy_framebuffer")
    if texture.dtype not in _DTYPES:
        raise TypeError(f"no dtype matches format {texture.dtype!r}; use one of {[*_DTYPES]}")
    return (texture.height, texture.width, texture.components), _DTYPES[texture.dtype]


def image_for(device: Device, shape: Shape, dtype: DType, out: Any) -> Image:
    """Check that a tensor fits `out`, or some new texture, and describe that destination."""
    image_shape = (*shape, 1) if len(shape) == 2 else shape
    if len(image_shape) != 3 or 0 in shape or image_shape[2] > 4:
        raise ValueError(f"a texture takes (height, width) or (height, width, 1 to 4), not {shape}")
    height, width, components = image_shape
    if out is not None:
        out_shape, out_dtype = texture_spec(device, out)
        if out_shape != image_shape:
            raise ValueError(f"out takes shape {out_shape}, not {shape}")
        if out_dtype != dtype:
            scale = ", scaled to its whole range" if out.dtype in ("f1", "nu1", "nu2") else ""
            raise TypeError(f"out takes {out_dtype}{scale}, not {dtype}; use astype")
        return Image(out, (width, height), components, out.dtype)
    formats = [name for name, held in _DTYPES.items() if held == dtype]
    if not formats:
        raise TypeError(f"no texture format holds {dtype}; use astype")
    max_side = device.context.gl.info["GL_MAX_TEXTURE_SIZE"]
    if max(height, width) > max_side:
        raise ValueError(f"shape {shape} is past the driver's {max_side:,} texels a side")
    return Image(None, (width, height), components, formats[0])


def copy_in(device: Device, texture: Any, dtype: DType, size: int) -> Lease:
    """Copy the `size` elements of the caller's texture to one of ours."""
    return device.attempt(_copy_in, device, texture, device.target.slot(dtype, size))


def copy_out(device: Device, lease: Lease, image: Image) -> Any:
    """Copy one of our textures to the caller's, and return that."""
    return device.attempt(_copy_out, device, lease, image)


def buffer_size(device: Device, buffer: Any) -> int:
    """Check a buffer of the caller's, and return its size in bytes."""
    _check_object(device, buffer, moderngl.Buffer)
    return int(buffer.size)


def shape_in_buffer(nbytes: int, dtype: DType, shape: Shape | None) -> Shape:
    """Find the shape of the tensor that fills `nbytes`. One size in `shape` may be -1."""
    _check_narrow(dtype)
    sizes = (-1,) if shape is None else shape
    known = prod(size for size in sizes if size != -1) * dtype.itemsize
    if sizes.count(-1) == 1 and known > 0:
        sizes = tuple(nbytes // known if size == -1 else size for size in sizes)
    if min(sizes, default=0) < 0 or prod(sizes) * dtype.itemsize != nbytes:
        wanted = "a whole number of elements" if shape is None else f"the shape {shape}"
        raise ValueError(f"the buffer's {nbytes:,} bytes are not {wanted} of {dtype}")
    return as_shape(sizes)


def check_fits_buffer(device: Device, shape: Shape, dtype: DType, out: Any) -> None:
    """Check that a tensor fills `out` exactly, or can fill a new buffer."""
    _check_narrow(dtype)
    nbytes = prod(shape) * dtype.itemsize
    if not nbytes:
        raise ValueError(f"a buffer cannot be empty, as the shape {shape} is")
    if out is not None and buffer_size(device, out) != nbytes:
        raise ValueError(f"out has {out.size:,} bytes, and {shape} of {dtype} needs {nbytes:,}")


def copy_from_buffer(device: Device, buffer: Any, dtype: DType, size: int) -> Lease:
    """Copy the `size` elements that fill the caller's buffer to one of our textures."""
    return device.attempt(_copy_from_buffer, device, buffer, device.target.slot(dtype, size))


def copy_to_buffer(device: Device, lease: Lease, dtype: DType, size: int, out: Any) -> Any:
    """Copy one of our textures to the caller's buffer `out`, or to a new one, and return that."""
    slot = device.target.slot(dtype, size)
    return device.attempt(_copy_to_buffer, device, lease, slot, size * dtype.itemsize, out)


def _check_narrow(dtype: DType) -> None:
    if dtype.itemsize > 4:
        raise TypeError(f"buffers take dtypes of at most 32 bits, not {dtype}; use astype")


def _check_object(device: Device, given: Any, kind: Any) -> None:
    name = kind.__name__
    if not isinstance(given, kind):
        raise TypeError(f"expected a moderngl.{name}, not {type(given).__name__}")
    if isinstance(given.mglo, moderngl.InvalidObject):
        raise ValueError(f"the {name.lower()} has been released")
    if given.ctx.mglo is not device.context.theirs.mglo:
        raise ValueError(f"the {name.lower()} belongs to another context than the backend's")


def _copy_in(device: Device, texture: Any, slot: Slot) -> Lease:
    return _filled(device, slot, texture.read_into, "copying from a texture")


def _copy_from_buffer(device: Device, source: Any, slot: Slot) -> Lease:
    def fill(buffer: Any) -> None:
        _wait_for_shader_writes(device)
        device.context.gl.copy_buffer(buffer, source, source.size)

    return _filled(device, slot, fill, "copying from a buffer")


def _filled(device: Device, slot: Slot, fill: Callable[[Any], None], doing: str) -> Lease:
    """Lease a texture, and upload to it what `fill` puts in a pixel buffer."""
    lease = device.pool.new_lease(slot)
    with _pixel_buffer(device, slot) as buffer:
        fill(buffer)
        device.context.barriers.before_transfer(lease.texture, UPDATE)
        lease.texture.gl.write(buffer, (0, 0, slot.width, slot.rows))
        device.context.check(doing)
    return lease


def _copy_out(device: Device, lease: Lease, image: Image) -> Any:
    width, height = image.size
    slot = device.target.slot(_DTYPES[image.format], width * height * image.components)
    with _pixel_buffer(device, slot) as buffer:
        device.transfers.read_texels(lease.texture, buffer, (0, 0, slot.width, slot.rows))
        device.context.check_transfer()
        texture = image.texture
        if texture is None:
            texture = device.context.theirs.texture(
                image.size, image.components, dtype=image.format
            )
        try:
            device.context.check(f"making a texture of {width} x {height}")
            texture.write(buffer)
            device.context.check("copying to a texture")
        except BaseException:
            if image.texture is None:
                texture.release()
            raise
    return texture


def _copy_to_buffer(device: Device, lease: Lease, slot: Slot, nbytes: int, out: Any) -> Any:
    # Through a buffer of our own, since the texture's last row has spare elements.
    with _pixel_buffer(device, slot) as texels:
        device.transfers.read_texels(lease.texture, texels, (0, 0, slot.width, slot.rows))
        device.context.check_transfer()
        buffer = device.context.theirs.buffer(reserve=nbytes, dynamic=True) if out is None else out
        try:
            device.context.check(f"making a buffer of {nbytes:,} bytes")
            _wait_for_shader_writes(device)
            device.context.gl.copy_buffer(buffer, texels, nbytes)
            device.context.check("copying to a buffer")
        except BaseException:
            if out is None:
                buffer.release()
            raise
    return buffer


def _wait_for_shader_writes(device: Device) -> None:
    """Order a copy after any stores that the caller's shaders have made to a buffer."""
    gl = device.context.gl
    if gl.version_code >= 420 or "GL_ARB_shader_image_load_store" in gl.extensions:
        gl.memory_barrier(BUFFER_UPDATE)


@contextmanager
def _pixel_buffer(device: Device, slot: Slot) -> Iterator[Any]:
    nbytes = slot.rows * slot.width * slot.lanes * slot.dtype.itemsize
    buffer = device.context.gl.buffer(reserve=nbytes, dynamic=True)
    try:
        device.context.check(f"making a pixel buffer of {nbytes:,} bytes")
        yield buffer
    finally:
        buffer.release()
