"""The state that all of an engine's runs share: the device, transfers, placement and profiles."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from glbackend.core.dtypes import Array, DType
from glbackend.core.settings import Settings
from glbackend.glsl.batches import Batch
from glbackend.glsl.storage import Target
from glbackend.graph.nodes import Buffer, Node, owner
from glbackend.kernels.kernel import ArraySpec
from glbackend.runtime.fallbacks import Fallbacks
from glbackend.runtime.placement import Placer
from glbackend.runtime.profiling import Profile
from glbackend.runtime.setup_cache import HoistedValues

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device
    from glbackend.gpu.textures import Lease

_Result = TypeVar("_Result")


class Worker:
    """The part of an engine that moves data and times work. Use it under the engine's lock."""

    def __init__(self, settings: Settings, device: "Device | None", fallbacks: Fallbacks) -> None:
        self._device = device
        self.settings = settings
        self.fallbacks = fallbacks
        self.placer = Placer(device, settings.mode)
        self.hoisted = HoistedValues()
        self.profiles: list[Profile] = []  # those that are recording
        self.cpu_kernels = 0

    @property
    def device(self) -> "Device":
        assert self._device is not None
        return self._device

    @property
    def target(self) -> Target | None:
        return None if self._device is None else self._device.target

    def texture(self, buffer: Buffer, spec: ArraySpec | Node) -> "Lease":
        """Return the buffer's texture, uploading its host array if needed."""
        if buffer.texture is None or buffer.texture.texture.gone:
            buffer.texture = self.upload(self.host(buffer, spec))
        return buffer.texture

    def host(self, buffer: Buffer, spec: ArraySpec | Node) -> Array:
        """Return the buffer's flat host array, downloading its texture if needed."""
        if buffer.host is None:
            buffer.host = self.download(buffer, spec)
        return buffer.host

    def upload(self, array: Array) -> "Lease":
        return self.on_device("upload", array.nbytes, self.device.upload, array)

    def download(
        self,
        buffer: Buffer,
        spec: ArraySpec | Node,
        shown: DType | None = None,
        along: Iterable[Node] = (),
    ) -> Array:
        """Download a value to a new array of dtype `shown`, and the nodes `along` with it."""
        others = _only_on_device(along)
        wanted = [(x.texture, y.dtype, y.size, y.dtype) for x, y in others.items()]
        wanted.append(
            (buffer.texture, spec.dtype, spec.size, spec.dtype if shown is None else shown)
        )
        nbytes = sum([size * dtype.itemsize for _, dtype, size, _ in wanted])
        *arrays, flat = self.on_device("download", nbytes, self.device.download_all, wanted)
        for other, array in zip(others, arrays, strict=True):
            other.host = array
        return flat

    def bring_to_host(self, nodes: Iterable[Node]) -> None:
        """Give computed nodes a copy on the host, the small ones all in one download."""
        if others := _only_on_device(nodes):
            buffer, node = others.popitem()
            buffer.host = self.download(buffer, node, along=others.values())

    def compile(self, batches: list[Batch]) -> None:
        if batches:
            start, compiles = perf_counter(), self.device.programs.compiles
            self.device.compile(batches)
            if self.device.programs.compiles > compiles:
                self.log("compile", "gl", start, 0)

    def on_device(
        self, label: str, nbytes: int, work: Callable[..., _Result], *arguments: Any
    ) -> _Result:
        """Call `work`. Under a profile, time it, waiting for the driver before and after."""
        if not self.profiles:
            return work(*arguments)
        self.device.wait()
        start = perf_counter()
        result = work(*arguments)
        self.device.wait()
        self.log(label, "gl", start, nbytes)
        return result

    def count_cpu_kernel(self, label: str, start: float, nbytes: int) -> None:
        self.cpu_kernels += 1
        if self.profiles:
            self.log(label, "cpu", start, nbytes)

    def log(self, label: str, where: str, start: float, nbytes: int) -> None:
        seconds = perf_counter() - start
        for profile in self.profiles:
            profile._add(label, where, seconds, nbytes)


def _only_on_device(nodes: Iterable[Node]) -> dict[Buffer, Node]:
    buffers = [(owner(node).buffer, node) for node in nodes if node.size]
    return {buffer: node for buffer, node in buffers if buffer is not None and buffer.host is None}
