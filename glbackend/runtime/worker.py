"""Runs an executable's tasks, moves buffers to where they are needed, and times both."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from glbackend.core.dtypes import Array
from glbackend.glsl.batches import Batch
from glbackend.graph.nodes import Buffer, Node
from glbackend.kernels.kernel import ArraySpec
from glbackend.runtime.executable import Task
from glbackend.runtime.profiling import Profile

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device
    from glbackend.gpu.textures import Lease

_Result = TypeVar("_Result")


class Worker:
    """The part of an engine that does the work. It is used under the engine's lock."""

    def __init__(self, device: "Device | None") -> None:
        self._device = device
        self.profiles: list[Profile] = []  # those that are recording
        self.cpu_kernels = 0

    @property
    def device(self) -> "Device":
        assert self._device is not None
        return self._device

    def run(
        self,
        task: Task,
        values: list[Any],
        specs: Sequence[ArraySpec],
        variables: Sequence[np.generic],
    ) -> list[Buffer]:
        """Put the task's outputs among the buffers `values`, and drop what is no longer needed."""
        work = task.work
        if isinstance(work, Batch):
            leases = [self.texture(values[at], specs[at]) for at in task.inputs]
            buffers = [Buffer(None, lease) for lease in self._launch(task, work, leases, variables)]
        else:
            arrays = [self.host(values[at], specs[at]) for at in task.inputs]
            for at in task.last_used:  # first, so that the kernel may overwrite a dead input
                values[at] = None
            start = perf_counter()
            buffers = list(map(Buffer, work(arrays, variables)))
            self.count_cpu_kernel(task.label, start, task.nbytes)
        for at, buffer in zip(task.outputs, buffers, strict=True):
            values[at] = buffer
        for at in task.last_used:
            values[at] = None
        return buffers

    def texture(self, buffer: Buffer, spec: ArraySpec | Node) -> "Lease":
        if buffer.texture is None or buffer.texture.texture.gone:
            buffer.texture = self.upload(self.host(buffer, spec))
        return buffer.texture

    def host(self, buffer: Buffer, spec: ArraySpec | Node) -> Array:
        if buffer.host is None:
            buffer.host = self.download(buffer, spec)
        return buffer.host

    def upload(self, array: Array) -> "Lease":
        return self.on_device("upload", array.nbytes, self.device.upload, array)

    def download(self, buffer: Buffer, spec: ArraySpec | Node) -> Array:
        dtype, size = spec.dtype, spec.size
        download = self.device.download
        return self.on_device(
            "download", size * dtype.itemsize, download, buffer.texture, dtype, size
        )

    def on_device(
        self, label: str, nbytes: int, work: Callable[..., _Result], *arguments: Any
    ) -> _Result:
        """Do `work`. A profile times it, from an idle driver to an idle driver."""
        if not self.profiles:
            return work(*arguments)
        self.device.wait()
        start = perf_counter()
        result = work(*arguments)
        self.device.wait()
        self._log(label, "gl", start, nbytes)
        return result

    def count_cpu_kernel(self, label: str, start: float, nbytes: int) -> None:
        self.cpu_kernels += 1
        if self.profiles:
            self._log(label, "cpu", start, nbytes)

    def _launch(
        self, task: Task, batch: Batch, inputs: list["Lease"], variables: Sequence[np.generic]
    ) -> list["Lease"]:
        if self.profiles:
            start = perf_counter()
            if self.device.compile(batch):
                self._log("compile", "gl", start, 0)
        return self.on_device(task.label, task.nbytes, self.device.launch, batch, inputs, variables)

    def _log(self, label: str, where: str, start: float, nbytes: int) -> None:
        seconds = perf_counter() - start
        for profile in self.profiles:
            profile._add(label, where, seconds, nbytes)
