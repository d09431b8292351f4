"""Copies between nodes and the textures or buffers of a context that the caller shares with us.

`gpu/interop.py` makes the GL calls. It is imported at each use, since it needs moderngl.
"""

from typing import TYPE_CHECKING, Any

from glbackend.core.dtypes import DType
from glbackend.core.layout import Shape
from glbackend.graph import tracing
from glbackend.graph.nodes import Buffer, Data, Node
from glbackend.runtime.engine import Engine
from glbackend.runtime.evaluator import buffer_of
from glbackend.runtime.locking import exclusive

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device
    from glbackend.gpu.textures import Lease


@exclusive
def from_texture(engine: Engine, texture: Any) -> Node:
    """Copy the caller's moderngl texture into a new node."""
    from glbackend.gpu import interop

    device = _shared_device(engine, "from_texture")
    shape, dtype = interop.texture_spec(device, texture)
    node = Node(shape, dtype)
    lease = engine.worker.on_device(
        "from_texture", node.nbytes, interop.copy_in, device, texture, dtype, node.size
    )
    return Data(shape, dtype, Buffer(texture=lease))


@exclusive
def to_texture(engine: Engine, node: Node, out: Any) -> Any:
    """Copy `node` to the caller's moderngl texture `out`, or to a new one."""
    from glbackend.gpu import interop

    device = _shared_device(engine, "to_texture")
    image = interop.image_for(device, node.shape, node.dtype, out)
    lease = _checked_texture(engine, node)
    return engine.worker.on_device(
        "to_texture", node.nbytes, interop.copy_out, device, lease, image
    )


@exclusive
def from_buffer(engine: Engine, buffer: Any, dtype: DType, shape: Shape | None) -> Node:
    """Copy the caller's moderngl buffer into a new node, whose shape must fit it exactly."""
    from glbackend.gpu import interop

    device = _shared_device(engine, "from_buffer")
    nbytes = interop.buffer_size(device, buffer)
    node = Node(interop.shape_in_buffer(nbytes, dtype, shape), dtype)
    lease = engine.worker.on_device(
        "from_buffer", nbytes, interop.copy_from_buffer, device, buffer, dtype, node.size
    )
    return Data(node.shape, dtype, Buffer(texture=lease))


@exclusive
def to_buffer(engine: Engine, node: Node, out: Any) -> Any:
    """Copy `node` to the caller's moderngl buffer `out`, or to a new one."""
    from glbackend.gpu import interop

    device = _shared_device(engine, "to_buffer")
    interop.check_fits_buffer(device, node.shape, node.dtype, out)
    arguments = (device, _checked_texture(engine, node), node.dtype, node.size, out)
    return engine.worker.on_device("to_buffer", node.nbytes, interop.copy_to_buffer, *arguments)


def _checked_texture(engine: Engine, node: Node) -> "Lease":
    engine.evaluator.compute([node], insist_on_shaders=True)
    engine.evaluator.verify([node])
    return engine.worker.texture(buffer_of(node), node)


def _shared_device(engine: Engine, name: str) -> "Device":
    if tracing.active.get() is not None:
        raise tracing.refusal(
            f"{name} cannot be traced, since it would run only once; call it outside"
        )
    if engine.device is None or engine.settings.context is None:
        raise ValueError(
            f"{name} needs a backend on your context: gl.Backend(context=ctx). "
            "A tensor moves there with to_device"
        )
    return engine.device
