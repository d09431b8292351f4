"""The entry points of the runtime: it takes in nodes, and gives their values to any thread."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from glbackend.core import forks
from glbackend.core.dtypes import DOUBLES, Array, DType
from glbackend.core.errors import ContextError, OutOfMemoryError
from glbackend.core.layout import Shape
from glbackend.core.settings import Settings
from glbackend.cpu.memory import copied
from glbackend.glsl.storage import MAX_ELEMENTS
from glbackend.graph import build, checks, tracing
from glbackend.graph.nodes import (
    Apply,
    Buffer,
    Call,
    Constant,
    Data,
    Node,
    View,
    host_dtype,
    owner,
    stored_form,
)
from glbackend.kernels.host import Host
from glbackend.runtime import at_once, budgets
from glbackend.runtime.evaluator import Evaluator, buffer_of
from glbackend.runtime.fallbacks import Fallbacks, is_upload
from glbackend.runtime.profiling import Stats
from glbackend.runtime.worker import Worker

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device
    from glbackend.gpu.textures import Lease

MAX_HOST_ELEMENTS = 1 << 38  # a terabyte of float32
_MAX_CHECKS = 16  # that a node carries before those of one rule are merged
_MAX_RULES = 64

_Method = TypeVar("_Method", bound=Callable[..., Any])


def exclusive(function: _Method) -> _Method:
    """Runs `function` under its engine's lock, and then restores the thread's GL state."""

    @wraps(function)
    def take_turn(engine: "Engine", *arguments: Any, **options: Any) -> Any:
        device = engine.device
        with engine.lock:
            if device is None:
                return function(engine, *arguments, **options)
            # No `finally`, and no context manager: an interrupt can land inside either.
            try:
                result = function(engine, *arguments, **options)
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
        self.traces = 0  # of jitted functions
        self.device: Device | None = None
        self.fallbacks = Fallbacks(settings.strict)
        self.prefers_host = settings.mode != "gl"  # for small work, whatever its dtype
        self.decompositions: dict[Hashable, Any] = {}  # see array/composites.py
        self._summaries = budgets.Summaries(settings.memory_limit)
        self._max_elements = MAX_ELEMENTS if settings.mode == "gl" else MAX_HOST_ELEMENTS
        _engines.add(self)
        if settings.mode != "cpu":
            self._open_device()
        self.doubles = self.device is not None and self.device.target.profile.doubles
        self.has_gpu = self.device is not None and not self.device.context.software
        self.host_dtypes = self.fallbacks.host_dtypes = frozenset() if self.doubles else DOUBLES
        self.fallbacks.is_silent = self.device is None
        self.worker = Worker(settings, self.device, self.fallbacks)
        self.evaluator = Evaluator(self.worker)
        self.note_profiles()

    def note_profiles(self) -> None:
        """Decide whether small work skips the graph, where no profile or `strict` could see it."""
        is_watched = self.worker.profiles or (self.settings.strict and self.device is not None)
        self.runs_at_once = self.prefers_host and not is_watched

    @property
    def has_shaders(self) -> bool:
        """Whether the nodes that it takes in may come to run as shaders."""
        return self.device is not None or tracing.is_portable()

    @property
    def runs_doubles(self) -> bool:
        """Whether float64 work runs where other work does, and so is no fallback."""
        return not tracing.is_portable() and (self.doubles or self.device is None)

    def store(self, array: Array) -> Node:
        """A node with a snapshot of `array`, whose dtype is a supported one."""
        if array.size > self._max_elements:
            self._check_size(Node(array.shape, array.dtype))
        if self.settings.mode == "gl" and array.size and array.dtype not in self.host_dtypes:
            return self._store_in_texture(array)
        return Data(array.shape, array.dtype, Buffer(copied(array, array.dtype).reshape(-1)))

    def admit(self, node: Node) -> Node:
        """Take in a new node: report a fallback at the call that causes it, and keep budgets."""
        if node.size == 0:
            return Constant(node.dtype.type(0), node.shape)
        if node.size > self._max_elements:
            self._check_size(node)
        if not node.inputs:
            return node
        if node.widens:
            return build.widened(self.admit(node.inputs[0]), node.dtype)
        if node.wide_dtype is not None and self.device is not None:
            self._report_dtype(node)
        if node.origin and tracing.deferring(node):
            return node
        if node.checks and not (node.is_piece and self._checked_at_once(node)):
            self.bound_checks(node)
        elif node.is_piece and self._ran_at_once(owner(node)):
            return node
        if budgets.is_due(node, self.settings.memory_limit):
            self.evaluate([node])
        elif type(node) is View or type(node) is Call:
            for source in node.inputs:
                if source.size > node.size:
                    self.watch(node, source)
        return node

    def watch(self, node: Node, source: Node) -> None:
        """Count `source` against the memory that small pending results may keep alive."""
        if (
            budgets.Summaries.shrinks(node, source)
            and owner(node).buffer is None
            and not node.origin
        ):
            with self.lock:
                if due := self._summaries.add(node, source):
                    self.evaluate(due)

    def bound_checks(self, node: Node) -> None:
        """Keep the checks that `node` carries few, however long it goes unread."""
        if len(node.checks) <= _MAX_CHECKS:
            return
        rules = len({check.rule for check in node.checks})
        if rules > _MAX_RULES:  # only checks of one rule can be merged, so these are read
            self._drop_passing_checks(node)
        elif len(node.checks) > 2 * rules:
            node.checks = checks.merged(node.checks)
            self.evaluate(budgets.due_with_checks(node))

    @exclusive
    def evaluate(self, nodes: Iterable[Node], wait: bool = False) -> None:
        """Compute `nodes`; with `wait`, until the driver has finished and their checks pass."""
        wanted = []
        for node in map(stored_form, nodes):
            if not node.origin:
                wanted.append(node)
            elif not tracing.is_deferred(node):
                wanted.append(tracing.readable(node))
        self.evaluator.compute(wanted)
        if wait:
            if self.device is not None:
                self.device.wait()
            self.evaluator.verify(wanted)

    @exclusive
    def read(self, node: Node) -> Array:
        """`node`'s value, in a new array."""
        if node.size == 0:
            return np.empty(node.shape, node.dtype)
        dtype, node = node.dtype, self._computed(stored_form(node))
        buffer, flat = buffer_of(node), None
        if buffer.host is None:
            flat = self.worker.download(buffer, node, dtype, checks.values_of([node]))
        if node.checks:
            self.evaluator.verify([node])
        if flat is None:
            if buffer.credit:
                self.worker.placer.note_read(buffer)
            flat = copied(self.worker.host(buffer, node), dtype)
        return flat.reshape(node.shape)

    @exclusive
    def host_arrays(self, nodes: Sequence[Node]) -> list[Array]:
        """The nodes' values on the host, where they stay. Do not write to them."""
        stored = [stored_form(node) for node in nodes]
        self.evaluator.compute([node for node in stored if not node.origin], will_read=True)
        stored = list(map(self._computed, stored))
        self.worker.bring_to_host([*stored, *checks.values_of(stored)])
        arrays = []
        for shown, node in zip(nodes, stored, strict=True):
            self.evaluator.verify([node])
            flat = self.worker.host(buffer_of(node), node) if node.size else np.empty(0, node.dtype)
            arrays.append(flat.reshape(node.shape).astype(shown.dtype, copy=False))
        return arrays

    @exclusive
    def from_texture(self, texture: Any) -> Node:
        """A node with a snapshot of the caller's moderngl texture."""
        from glbackend.gpu import interop

        device = self._lent_device("from_texture")
        shape, dtype = interop.describe(device, texture)
        node = Node(shape, dtype)
        lease = self.worker.on_device(
            "from_texture", node.nbytes, interop.copy_in, device, texture, dtype, node.size
        )
        return Data(shape, dtype, Buffer(texture=lease))

    @exclusive
    def to_texture(self, node: Node, out: Any) -> Any:
        """`node`'s value in the caller's moderngl texture `out`, or in a new one."""
        from glbackend.gpu import interop

        device = self._lent_device("to_texture")
        image = interop.image_for(device, node.shape, node.dtype, out)
        lease = self._checked_texture(node)
        return self.worker.on_device(
            "to_texture", node.nbytes, interop.copy_out, device, lease, image
        )

    @exclusive
    def from_buffer(self, buffer: Any, dtype: DType, shape: Shape | None) -> Node:
        """A node with a snapshot of the caller's moderngl buffer, which it must fill exactly."""
        from glbackend.gpu import interop

        device = self._lent_device("from_buffer")
        nbytes = interop.buffer_size(device, buffer)
        node = Node(interop.shape_in_buffer(nbytes, dtype, shape), dtype)
        lease = self.worker.on_device(
            "from_buffer", nbytes, interop.copy_from_buffer, device, buffer, dtype, node.size
        )
        return Data(node.shape, dtype, Buffer(texture=lease))

    @exclusive
    def to_buffer(self, node: Node, out: Any) -> Any:
        """`node`'s value in the caller's moderngl buffer `out`, or in a new one."""
        from glbackend.gpu import interop

        device = self._lent_device("to_buffer")
        interop.check_fits_buffer(device, node.shape, node.dtype, out)
        arguments = (device, self._checked_texture(node), node.dtype, node.size, out)
        return self.worker.on_device("to_buffer", node.nbytes, interop.copy_to_buffer, *arguments)

    @exclusive
    def stats(self) -> Stats:
        device = self.device
        if device is None:
            return Stats(cpu_kernels=self.worker.cpu_kernels, traces=self.traces)
        device.tidy()
        return Stats(
            launches=device.launches,
            cpu_kernels=self.worker.cpu_kernels,
            compiles=device.programs.compiles,
            uploads=device.uploads,
            downloads=device.downloads,
            programs=len(device.programs),
            bytes_live=device.pool.bytes_live,
            bytes_pooled=device.pool.bytes_pooled,
            traces=self.traces,
        )

    @exclusive
    def close(self) -> None:
        if self.device is not None:
            self.device.close()

    @exclusive
    def _drop_passing_checks(self, node: Node) -> None:
        self.evaluator.compute(budgets.due_with_checks(node))
        node.checks = self.evaluator.failing(node.checks)

    def _computed(self, node: Node) -> Node:
        if node.origin:
            node = tracing.readable(node)
        self.evaluator.compute([node], will_read=True)
        return node

    def _checked_texture(self, node: Node) -> "Lease":
        self.evaluator.compute([node], insist_on_shaders=True)
        self.evaluator.verify([node])
        return self.worker.texture(buffer_of(node), node)

    def _report_dtype(self, node: Node) -> None:
        dtype = host_dtype(node, self.doubles)
        if dtype is None:
            return
        if isinstance(node, Apply) and not is_upload([node.op], node.dtype):
            self.fallbacks.report_no_shader(node.op.name, dtype)
        elif isinstance(node, Call) and type(node.operation) is not Host:
            self.fallbacks.report_no_shader(node.operation.name, dtype)

    def _checked_at_once(self, node: Node) -> bool:
        """Verify the checks of small work on the host now, so that it too can run at its call."""
        values = [check.value for check in node.checks]
        if not all(x.buffer is None and x.is_piece and self._ran_at_once(x) for x in values):
            return False
        with self.lock:
            self.evaluator.verify([node])
        return True

    def _ran_at_once(self, node: Node) -> bool:
        if node.buffer is not None:
            return True
        is_for_host = self.prefers_host or node.wide_dtype in self.host_dtypes
        may_run = is_for_host and not self.worker.profiles
        with self.lock:
            flat = at_once.compute_small(node) if may_run else None
            if flat is None:
                node.is_piece = False  # so that the work made from it is not tried too
                return False
            node.settle(Buffer(flat))
            self.worker.cpu_kernels += type(node) is not View
        return True

    @exclusive
    def _store_in_texture(self, array: Array) -> Node:
        return Data(array.shape, array.dtype, Buffer(texture=self.worker.upload(array)))

    def _open_device(self) -> None:
        try:
            forks.start_driver()
            from glbackend.gpu.device import Device

            self.device = Device(self.settings)
        except ContextError as error:
            if self.settings.mode == "gl":
                raise
            self.fallbacks.report_failure("every kernel", error)
        else:
            # Not at exit, when other handlers and daemon threads may still read tensors.
            weakref.finalize(self, self.device.abandon).atexit = False

    def _lent_device(self, name: str) -> "Device":
        if tracing.active.get() is not None:
            raise tracing.refusal(
                f"{name} cannot be traced, since it would run only once; call it outside"
            )
        if self.device is None or self.settings.context is None:
            raise ValueError(f"{name} needs a backend on your context: gl.Backend(context=ctx)")
        return self.device

    def _check_size(self, node: Node) -> None:
        limit = self._max_elements if node.wide_dtype not in self.host_dtypes else MAX_HOST_ELEMENTS
        if node.size > limit:
            raise OutOfMemoryError(
                f"shape {node.shape} has {node.size:,} elements ({node.nbytes:,} bytes); "
                f'in mode "{self.settings.mode}" a tensor has at most {limit:,}'
            )


def host_elements(node: Node) -> Array:
    """A computed node's flat elements, whichever engine holds them. Do not write to them."""
    buffer = buffer_of(node)
    if buffer.host is not None:
        return buffer.host
    for engine in list(_engines):
        if engine.device is not None and engine.device.pool.holds(buffer.texture):
            return engine.read(node).reshape(-1)
    raise ContextError(buffer.texture.texture.gone)


def _after_fork() -> None:
    for engine in _engines:
        engine.lock = threading.RLock()  # whoever held the old one is not in this process
        if engine.device is not None:
            engine.device.context.disown(forks.FORKED)


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
forks.in_every_child(_after_fork)
