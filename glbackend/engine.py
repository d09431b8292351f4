"""Evaluates nodes: chooses where each kernel runs, and moves data there."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from inspect import currentframe
from typing import TYPE_CHECKING, Any

import numpy as np

from glbackend import cpu, glsl
from glbackend.dtypes import HOST_DTYPES, Array, as_dtype
from glbackend.errors import ContextError, FallbackError, FallbackWarning
from glbackend.graph.nodes import Apply, Buffer, Call, Constant, Data, Node, owner, reachable
from glbackend.graph.plan import Step, plan
from glbackend.placement import prefers_shader
from glbackend.settings import Settings

if TYPE_CHECKING:
    from glbackend.gpu.device import Device
    from glbackend.gpu.textures import Lease

# Callers never ask for an evaluation, so pending work is forced when it grows past these.
MAX_PENDING_OPS = 512
MAX_PINNED_BYTES = 256 << 20
_PINNED_PER_RESULT = 16  # or this many times the result, so that large arrays still fuse

_NARROWER = {"f": "pass dtype=gl.float32", "i": "pass dtype=gl.int32", "u": "pass dtype=gl.uint32"}


@dataclass(frozen=True)
class Stats:
    """What a backend has done (the first five) and what it holds now (the last three)."""

    launches: int = 0
    cpu_kernels: int = 0
    compiles: int = 0
    uploads: int = 0
    downloads: int = 0
    programs: int = 0
    bytes_live: int = 0
    bytes_pooled: int = 0


class Engine:
    """The working part of a `Backend`. Any thread may call it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self.device: Device | None = None
        self._cpu_kernels = 0
        self._warned: set[str] = set()
        if settings.mode == "cpu":
            return
        try:
            self.device = _open_device(settings)
        except ContextError as error:
            if settings.mode == "gl":
                raise
            self._fall_back("every kernel", str(error).removesuffix("."))

    def store(self, array: Array) -> Node:
        """A node with a snapshot of `array`, whose dtype is a supported one."""
        if self.settings.mode == "gl" and array.size and array.dtype not in HOST_DTYPES:
            with self.lock:
                texture = self._gpu().upload(np.ascontiguousarray(array).reshape(-1))
            return Data(array.shape, array.dtype, Buffer(texture=texture))
        return Data(array.shape, array.dtype, Buffer(host=array.flatten()))

    def admit(self, node: Node) -> Node:
        """Take in a new node: report a fallback while its cause is on the stack, and keep budgets."""
        if node.size == 0:
            return Constant(node.dtype.type(0), node.shape)
        if node.host_dtype is not None:
            self._report_host_dtype(node)
        # A Call is stored anyway, so forcing one early costs no fusion.
        slack = 2 if type(node) is Call else 1
        if self._past_budget(node, slack):
            self._recount(node)
            if self._past_budget(node, 2 * slack):
                self.evaluate([node])
        return node

    def evaluate(self, nodes: Iterable[Node], wait: bool = False) -> None:
        """Compute `nodes`; with `wait`, until the driver has finished too."""
        with self.lock:
            steps = plan(nodes, self.settings.fuse)[::-1]
            with self._current():
                while steps:
                    self._run(steps.pop())  # and forget it, so that its inputs can be freed
                if wait and self.device is not None and not self.device.context.closed:
                    self.device.wait()

    def read(self, node: Node) -> Array:
        """`node`'s value, in a new array."""
        if node.size == 0:
            return np.empty(node.shape, node.dtype)
        with self.lock, self._current():
            self.evaluate([node])
            buffer = _buffer(node)
            if buffer.host is not None:
                return buffer.host.reshape(node.shape).copy()
            return self._gpu().download(buffer.texture, node.dtype, node.size).reshape(node.shape)

    def run_on_host(
        self, name: str, function: Callable[..., Any], nodes: Sequence[Node]
    ) -> Node | tuple[Node, ...]:
        """Call `function` now, on read-only arrays of `nodes`. It gives an array or a tuple."""
        self.report_fallback(name, f"{name} has no shader")
        with self.lock, self._current():
            self.evaluate(nodes)
            arrays = [self._read_only(node) for node in nodes]
        with np.errstate(all="ignore"):
            result = function(*arrays)
        with self.lock:
            self._cpu_kernels += 1
        return tuple(map(_host_data, result)) if isinstance(result, tuple) else _host_data(result)

    def runs_as_shader(self, step: Step) -> bool:
        if self.device is None or step.output.host_dtype is not None:
            return False
        return self.settings.mode == "gl" or prefers_shader(step, self.device.target)

    def report_fallback(self, name: str, reason: str) -> None:
        """Say that `name` can only run on NumPy, unless everything does."""
        if self.device is not None:
            self._fall_back(name, reason)

    def stats(self) -> Stats:
        device = self.device
        if device is None:
            return Stats(cpu_kernels=self._cpu_kernels)
        with self.lock:
            if not device.context.closed:
                with device.context:
                    device.pool.collect()
            return Stats(
                launches=device.launches,
                cpu_kernels=self._cpu_kernels,
                compiles=device.programs.compiles,
                uploads=device.uploads,
                downloads=device.downloads,
                programs=len(device.programs),
                bytes_live=device.pool.bytes_live,
                bytes_pooled=device.pool.bytes_pooled,
            )

    def close(self) -> None:
        with self.lock:
            if self.device is not None:
                self.device.close()

    def _run(self, step: Step) -> None:
        if self.runs_as_shader(step):
            device = self._gpu()
            lowered = glsl.lower(step.kernel, device.target)
            buffer = Buffer(texture=device.run(lowered, [self._texture(x) for x in step.inputs]))
        else:
            if step.output.host_dtype is not None:
                self._report_host_dtype(step.output)
            buffer = Buffer(host=cpu.run(step.kernel, [self._host(x) for x in step.inputs]))
            self._cpu_kernels += 1
        step.output.settle(buffer)
        for node in step.fused:
            node.was_fused = node is not step.output

    def _texture(self, node: Node) -> "Lease":
        buffer = _buffer(node)
        if buffer.texture is None:
            buffer.texture = self._gpu().upload(self._host(node))
        return buffer.texture

    def _host(self, node: Node) -> Array:
        buffer = _buffer(node)
        if buffer.host is None:
            buffer.host = self._gpu().download(buffer.texture, node.dtype, node.size)
        return buffer.host

    def _read_only(self, node: Node) -> Array:
        flat = self._host(node) if node.size else np.empty(0, node.dtype)
        array = flat.reshape(node.shape)
        array.flags.writeable = False
        return array

    def _gpu(self) -> "Device":
        assert self.device is not None
        return self.device

    def _current(self) -> AbstractContextManager[None]:
        """Holds the context across several GL steps, since each switch flushes the driver."""
        device = self.device
        return nullcontext() if device is None or device.context.closed else device.context

    def _past_budget(self, node: Node, divisor: int) -> bool:
        if node.pending_ops * divisor > MAX_PENDING_OPS:
            return True
        pinned, limit = node.pinned_bytes * divisor, self.settings.memory_limit
        if limit is not None and pinned > limit // 2:
            return True
        return pinned > MAX_PINNED_BYTES and pinned > _PINNED_PER_RESULT * node.nbytes

    def _recount(self, node: Node) -> None:
        """Replace a node's upper bounds with exact figures."""
        behind = reachable([node])
        node.pending_ops = sum(1 for source in behind if source.inputs)
        node.pinned_bytes = sum(source.nbytes for source in behind if source.buffer is not None)

    def _report_host_dtype(self, node: Node) -> None:
        dtype = node.host_dtype
        if dtype is not None and isinstance(node, Apply | Call):  # a view computes nothing
            name = node.op.name if isinstance(node, Apply) else node.operation.name
            advice = f"; {_NARROWER[dtype.kind]} to run on shaders" if dtype.kind != "c" else ""
            self.report_fallback(name, f"no texture holds {dtype}{advice}")

    def _fall_back(self, name: str, reason: str) -> None:
        if self.settings.strict:
            raise FallbackError(f"{name} can only run on NumPy, and strict is set: {reason}")
        if reason not in self._warned:
            warnings.warn(f"{name} runs on NumPy: {reason}", FallbackWarning, _caller_depth())
            self._warned.add(reason)


def _open_device(settings: Settings) -> "Device":
    from glbackend.gpu.device import Device  # here, since mode "cpu" never imports moderngl

    return Device(settings)


def _host_data(result: Array | np.generic) -> Data:
    array = np.asarray(result, as_dtype(result.dtype), order="C")
    return Data(array.shape, array.dtype, Buffer(host=array.reshape(-1)))


def _buffer(node: Node) -> Buffer:
    buffer = owner(node).buffer
    assert buffer is not None
    return buffer


def _caller_depth() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, depth = currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
