"""Copies between the caller's textures and ours, inside the driver.

An image's bytes and a tensor's are both in flat row-major order, so a copy through a pixel buffer
serves every format, even those that cannot be drawn to.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import moderngl

from glbackend.core import dtypes
from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape
from glbackend.glsl.storage import Slot
from glbackend.gpu.barriers import UPDATE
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
    """Where `copy_out` writes: `texture`, or a new one if that is None."""

    texture: Any
    size: tuple[int, int]
    components: int
    format: str


def describe(device: Device, texture: Any) -> tuple[Shape, DType]:
    """The shape and dtype of a texture's tensor."""
    if not isinstance(texture, moderngl.Texture):
        raise TypeError(f"expected a moderngl.Texture, not {type(texture).__name__}")
    if isinstance(texture.mglo, moderngl.InvalidObject):
        raise ValueError("the texture has been released")
    if texture.ctx.mglo is not device.context.theirs.mglo:
        raise ValueError("the texture belongs to another context than the backend's")
    if texture.samples:
        raise ValueError("the texture is multisampled; resolve it with ctx.copy_framebuffer")
    if texture.dtype not in _DTYPES:
        raise TypeError(f"no dtype matches format {texture.dtype!r}; use one of {[*_DTYPES]}")
    return (texture.height, texture.width, texture.components), _DTYPES[texture.dtype]


def image_for(device: Device, shape: Shape, dtype: DType, out: Any) -> Image:
    """Check that a tensor fits `out`, or some new texture."""
    image_shape = (*shape, 1) if len(shape) == 2 else shape
    if len(image_shape) != 3 or 0 in shape or image_shape[2] > 4:
        raise ValueError(f"a texture takes (height, width) or (height, width, 1 to 4), not {shape}")
    height, width, components = image_shape
    if out is not None:
        out_shape, out_dtype = describe(device, out)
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
    """One of our textures, with the `size` elements of the caller's."""
    return device.attempt(_copy_in, device, texture, device.target.slot(dtype, size))


def copy_out(device: Device, lease: Lease, image: Image) -> Any:
    """The caller's texture, with the elements of ours."""
    return device.attempt(_copy_out, device, lease, image)


def _copy_in(device: Device, texture: Any, slot: Slot) -> Lease:
    lease = device.pool.new_lease(slot)
    with _pixel_buffer(device, slot) as buffer:
        texture.read_into(buffer)
        device.context.barriers.before_transfer(lease.texture, UPDATE)
        lease.texture.gl.write(buffer, (0, 0, slot.width, slot.rows))
        device.context.check("copying from a texture")
    return lease


def _copy_out(device: Device, lease: Lease, image: Image) -> Any:
    width, height = image.size
    slot = device.target.slot(_DTYPES[image.format], width * height * image.components)
    with _pixel_buffer(device, slot) as buffer:
        device.read_texels(lease.texture, buffer, (0, 0, slot.width, slot.rows))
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


@contextmanager
def _pixel_buffer(device: Device, slot: Slot) -> Iterator[Any]:
    nbytes = slot.rows * slot.width * slot.lanes * slot.dtype.itemsize
    buffer = device.context.gl.buffer(reserve=nbytes, dynamic=True)
    try:
        device.context.check(f"making a pixel buffer of {nbytes:,} bytes")
        yield buffer
    finally:
        buffer.release()
