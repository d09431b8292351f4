"""Evaluates nodes: chooses where each kernel runs, and moves data there."""

import threading
import weakref
from collections.abc import Callable, Container, Iterable, Sequence
from functools import wraps
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from glbackend import cpu, glsl
from glbackend.core import forks
from glbackend.core.driver_profile import WEBGL, DriverProfile
from glbackend.core.dtypes import HOST_DTYPES, Array, DType, as_dtype
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.core.settings import Settings
from glbackend.glsl.storage import MAX_ELEMENTS
from glbackend.graph.nodes import Apply, Buffer, Call, Constant, Data, Node, owner
from glbackend.graph.plan import Step, plan
from glbackend.runtime import budgets
from glbackend.runtime.fallbacks import Fallbacks
from glbackend.runtime.placement import estimate
from glbackend.runtime.profiling import Profile, Stats

if TYPE_CHECKING:
    from glbackend.gpu.device import Device
    from glbackend.gpu.textures import Lease

MAX_HOST_ELEMENTS = 1 << 38  # a terabyte of float32

_NARROWER = {"f": "pass dtype=gl.float32", "i": "pass dtype=gl.int32", "u": "pass dtype=gl.uint32"}

_Result = TypeVar("_Result")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _exclusive(method: _Method) -> _Method:
    """Runs `method` under the lock, and then hands the thread's GL state back as it was."""

    @wraps(method)
    def take_turn(engine: "Engine", *arguments: Any, **options: Any) -> Any:
        device = engine.device
        with engine.lock:
            if device is None:
                return method(engine, *arguments, **options)
            # No `finally`, and no context manager: an interrupt can land inside either.
            try:
                result = method(engine, *arguments, **options)
                device.context.hand_back()
            except BaseException:
                device.recover()
                raise
            return result

    return cast(_Method, take_turn)


class Engine:
    """The working part of a `Backend`. Any thread may call it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self.device: Device | None = None
        self.profiles: list[Profile] = []  # those that are recording
        self._cpu_kernels = 0
        self._fallbacks = Fallbacks(settings.strict)
        self._max_elements = MAX_ELEMENTS if settings.mode == "gl" else MAX_HOST_ELEMENTS
        _engines.add(self)
        if settings.mode == "cpu":
            return
        try:
            self.device = _open_device(settings)
        except ContextError as error:
            if settings.mode == "gl":
                raise
            self._fallbacks.report_failure("every kernel", error)
        else:
            # Not at exit, when other handlers and daemon threads may still read tensors.
            weakref.finalize(self, self.device.abandon).atexit = False

    def store(self, array: Array) -> Node:
        """A node with a snapshot of `array`, whose dtype is a supported one."""
        if array.size > self._max_elements:
            self._check_size(Node(array.shape, array.dtype))
        if self.settings.mode == "gl" and array.size and array.dtype not in HOST_DTYPES:
            return self._store_in_texture(array)
        return Data(array.shape, array.dtype, Buffer(host=array.flatten()))

    def admit(self, node: Node) -> Node:
        """Take in a new node: report a fallback at the call that causes it, and keep budgets."""
        if node.size == 0:
            return Constant(node.dtype.type(0), node.shape)
        if node.size > self._max_elements:
            self._check_size(node)
        if node.host_dtype is not None:
            self._report_host_dtype(node)
        limit = self.settings.memory_limit
        if budgets.is_past(node, limit) and budgets.is_due(node, limit):
            self.evaluate([node])
        return node

    @_exclusive
    def evaluate(self, nodes: Iterable[Node], wait: bool = False) -> None:
        """Compute `nodes`; with `wait`, until the driver has finished too."""
        self._compute(nodes)
        if wait and self.device is not None:
            self.device.wait()

    @_exclusive
    def read(self, node: Node) -> Array:
        """`node`'s value, in a new array."""
        if node.size == 0:
            return np.empty(node.shape, node.dtype)
        self._compute([node])
        host = _buffer(node).host
        return (self._download(node) if host is None else host.copy()).reshape(node.shape)

    def run_on_host(
        self, name: str, function: Callable[..., Any], nodes: Sequence[Node]
    ) -> Node | tuple[Node, ...]:
        """Call `function` now, on read-only arrays of `nodes`. It gives an array or a tuple."""
        self.report_fallback(name, f"{name} has no shader")
        arrays = self._read_only(nodes)
        start = perf_counter()
        with np.errstate(all="ignore"):
            result = function(*arrays)
        several = isinstance(result, tuple)
        results = tuple(map(_host_data, result if several else [result]))
        with self.lock:
            self._cpu_kernels += 1
            self._log(name, "cpu", start, sum(node.nbytes for node in (*nodes, *results)))
        return results if several else results[0]

    @_exclusive
    def from_texture(self, texture: Any) -> Node:
        """A node with a snapshot of the caller's moderngl texture."""
        from glbackend.gpu import interop

        device = self._lent_device("from_texture")
        shape, dtype = interop.describe(device, texture)
        node = Node(shape, dtype)
        copy = interop.copy_in
        lease = self._on_device(
            "from_texture", node.nbytes, copy, device, texture, dtype, node.size
        )
        return Data(shape, dtype, Buffer(texture=lease))

    @_exclusive
    def to_texture(self, node: Node, out: Any) -> Any:
        """`node`'s value in the caller's moderngl texture `out`, or in a new one."""
        from glbackend.gpu import interop

        device = self._lent_device("to_texture")
        image = interop.image_for(device, node.shape, node.dtype, out)
        self._compute([node], all_shaders=True)
        lease = self._texture(node)
        return self._on_device("to_texture", node.nbytes, interop.copy_out, device, lease, image)

    @property
    def has_shaders(self) -> bool:
        """Whether the nodes that it takes in may come to run as shaders."""
        return self.device is not None

    def awaits_input(self, node: Node) -> bool:
        """Whether `node` depends on the inputs of a function that is being recorded."""
        return False

    def defers_index_check(self, indices: Node, size: int, axis: int) -> bool:
        """Whether it undertakes to check `indices` against an axis later, when they have values."""
        return False

    def runs_as_shader(self, step: Step, will_be_textures: Container[Node] = ()) -> bool:
        if self.device is None or step.outputs[0].host_dtype is not None:
            return False
        if self.settings.mode == "gl" or step.kernel.shader_only:
            return True
        if self.device.context.gone is not None:  # tried, so that the user hears of it
            return True
        return estimate(step, self.device.target, will_be_textures).prefers_shader

    def report_fallback(self, name: str, reason: str) -> None:
        """Say that `name` can only run on NumPy, unless everything does."""
        if self.device is not None:
            self._fallbacks.report(name, reason)

    def report_dtype(self, name: str, dtype: DType) -> None:
        """Report the fallback of `name`, if `dtype` is one that stays on the host."""
        if dtype in HOST_DTYPES:
            advice = f"; {_NARROWER[dtype.kind]} to run on shaders" if dtype.kind != "c" else ""
            self.report_fallback(name, f"no texture holds {dtype}{advice}")

    @_exclusive
    def stats(self) -> Stats:
        device = self.device
        if device is None:
            return Stats(cpu_kernels=self._cpu_kernels)
        device.tidy()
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

    @_exclusive
    def close(self) -> None:
        if self.device is not None:
            self.device.close()

    @property
    def driver_profile(self) -> DriverProfile:
        return WEBGL if self.device is None else self.device.target.profile

    def _compute(self, nodes: Iterable[Node], all_shaders: bool = False) -> None:
        steps = plan(nodes, self.settings.fuse, self.settings.mode == "gl", self.driver_profile)
        steps.reverse()
        while steps:
            self._run(steps.pop(), all_shaders)  # and forget it, so that its inputs can be freed

    def _run(self, step: Step, all_shaders: bool) -> None:
        buffers = None
        if self.runs_as_shader(step) or (all_shaders and step.outputs[0].host_dtype is None):
            try:
                buffers = self._run_shader(step)
            except (ContextError, OutOfMemoryError, ShaderError) as error:
                if self.settings.mode == "gl" or step.kernel.shader_only:
                    raise
                self._retreat(step, error)
        for node, buffer in zip(step.outputs, buffers or [self._run_numpy(step)], strict=True):
            node.settle(buffer)
        for node in step.fused:
            node.was_fused = node not in step.outputs

    def _run_shader(self, step: Step) -> list[Buffer]:
        device = self._gpu()
        lowered = glsl.lower(step.kernel, device.target)
        inputs = [self._texture(node) for node in step.inputs]
        if not self.profiles:
            return [Buffer(texture=x) for x in device.run(lowered, inputs)]
        start = perf_counter()
        if device.compile(lowered):
            self._log("compile", "gl", start, 0)
        texture = self._on_device(step.kernel.label, _traffic(step), device.run, lowered, inputs)
        return [Buffer(texture=x) for x in texture]

    def _run_numpy(self, step: Step) -> Buffer:
        if step.outputs[0].host_dtype is not None:
            self._report_host_dtype(step.outputs[0])
        inputs = [self._host(node) for node in step.inputs]
        start = perf_counter()
        (result,) = cpu.prepare(step.kernel)(inputs, ())
        self._cpu_kernels += 1
        if self.profiles:
            self._log(step.kernel.label, "cpu", start, _traffic(step))
        return Buffer(host=result)

    def _retreat(self, step: Step, error: Exception) -> None:
        """Move the inputs of a step whose shader failed to the host, if they can be read."""
        for node in step.inputs:
            self._host(node)
        self._fallbacks.report_failure(step.kernel.label, error)
        for node in step.inputs:
            _buffer(node).texture = None

    @_exclusive
    def _store_in_texture(self, array: Array) -> Node:
        return Data(array.shape, array.dtype, Buffer(texture=self._upload(array)))

    @_exclusive
    def _read_only(self, nodes: Sequence[Node]) -> list[Array]:
        self._compute(nodes)
        flats = [self._host(node) if node.size else np.empty(0, node.dtype) for node in nodes]
        arrays = [flat.reshape(node.shape) for flat, node in zip(flats, nodes, strict=True)]
        for array in arrays:
            array.flags.writeable = False
        return arrays

    def _texture(self, node: Node) -> "Lease":
        buffer = _buffer(node)
        if buffer.texture is None or buffer.texture.texture.gone:
            buffer.texture = self._upload(self._host(node))
        return buffer.texture

    def _host(self, node: Node) -> Array:
        buffer = _buffer(node)
        if buffer.host is None:
            buffer.host = self._download(node)
        return buffer.host

    def _upload(self, array: Array) -> "Lease":
        return self._on_device("upload", array.nbytes, self._gpu().upload, array)

    def _download(self, node: Node) -> Array:
        arguments = (_buffer(node).texture, node.dtype, node.size)
        return self._on_device("download", node.nbytes, self._gpu().download, *arguments)

    def _on_device(
        self, label: str, nbytes: int, work: Callable[..., _Result], *arguments: Any
    ) -> _Result:
        """Do `work`. A profile times it, from an idle driver to an idle driver."""
        if not self.profiles:
            return work(*arguments)
        self._gpu().wait()
        start = perf_counter()
        result = work(*arguments)
        self._gpu().wait()
        self._log(label, "gl", start, nbytes)
        return result

    def _log(self, label: str, where: str, start: float, nbytes: int) -> None:
        seconds = perf_counter() - start
        for profile in self.profiles:
            profile._add(label, where, seconds, nbytes)

    def _gpu(self) -> "Device":
        assert self.device is not None
        return self.device

    def _lent_device(self, name: str) -> "Device":
        if self.device is None or self.settings.context is None:
            raise ValueError(f"{name} needs a backend on your context: gl.Backend(context=ctx)")
        return self.device

    def _check_size(self, node: Node) -> None:
        limit = self._max_elements if node.host_dtype is None else MAX_HOST_ELEMENTS
        if node.size > limit:
            raise OutOfMemoryError(
                f"shape {node.shape} has {node.size:,} elements ({node.nbytes:,} bytes); "
                f'in mode "{self.settings.mode}" a tensor has at most {limit:,}'
            )

    def _report_host_dtype(self, node: Node) -> None:
        dtype = node.host_dtype
        if dtype is not None and isinstance(node, Apply | Call):  # a view computes nothing
            name = node.op.name if isinstance(node, Apply) else node.operation.name
            self.report_dtype(name, dtype)


def host_elements(node: Node) -> Array:
    """A computed node's flat elements, whichever engine holds them. Do not write to them."""
    buffer = _buffer(node)
    if buffer.host is not None:
        return buffer.host
    for engine in list(_engines):
        if engine.device is not None and engine.device.pool.holds(buffer.texture):
            return engine.read(node).reshape(-1)
    raise ContextError(buffer.texture.texture.gone)


def _open_device(settings: Settings) -> "Device":
    forks.start_driver()
    from glbackend.gpu.device import Device  # here, since mode "cpu" never imports moderngl

    return Device(settings)


def _host_data(result: Array | np.generic) -> Data:
    array = np.asarray(result, as_dtype(result.dtype), order="C")
    return Data(array.shape, array.dtype, Buffer(host=array.reshape(-1)))


def _buffer(node: Node) -> Buffer:
    buffer = owner(node).buffer
    assert buffer is not None
    return buffer


def _traffic(step: Step) -> int:
    """The bytes that a step reads and writes, each counted once."""
    return sum(node.nbytes for node in {*step.inputs, step.outputs[0]})


def _after_fork() -> None:
    for engine in _engines:
        engine.lock = threading.RLock()  # whoever held the old one is not in this process
        if engine.device is not None:
            engine.device.context.disown(forks.FORKED)


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
forks.in_every_child(_after_fork)
