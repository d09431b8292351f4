"""Takes in nodes, and evaluates them: plans, places, runs and checks."""

import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from glbackend.core import forks
from glbackend.core.dtypes import HOST_DTYPES, Array, DType
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.core.settings import Settings
from glbackend.cpu.memory import copied
from glbackend.glsl.storage import MAX_ELEMENTS, Target
from glbackend.graph import checks, tracing
from glbackend.graph.nodes import Apply, Buffer, Call, Constant, Data, Node, View, owner
from glbackend.kernels.host import Host
from glbackend.runtime import at_once, budgets, placement
from glbackend.runtime.fallbacks import Fallbacks
from glbackend.runtime.plans import Plan, PlanCache
from glbackend.runtime.profiling import Stats
from glbackend.runtime.worker import Worker

if TYPE_CHECKING:  # mode "cpu" never imports moderngl
    from glbackend.gpu.device import Device

MAX_HOST_ELEMENTS = 1 << 38  # a terabyte of float32
_MAX_CHECKS = 16  # that a node carries before those of one rule are merged

_Result = TypeVar("_Result")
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
        self.device: Device | None = None
        self.fallbacks = Fallbacks(settings.strict)
        self.plans = PlanCache(settings.fuse)
        self.prefers_host = settings.mode != "gl"  # for small work, whatever its dtype
        self._summaries = budgets.Summaries(settings.memory_limit)
        self._max_elements = MAX_ELEMENTS if settings.mode == "gl" else MAX_HOST_ELEMENTS
        _engines.add(self)
        if settings.mode != "cpu":
            self._open_device()
        self.fallbacks.is_silent = self.device is None
        self.worker = Worker(self.device)
        self.placer = None if self.device is None else placement.Placer(self.device)

    @property
    def target(self) -> Target | None:
        return None if self.device is None else self.device.target

    @property
    def has_shaders(self) -> bool:
        """Whether the nodes that it takes in may come to run as shaders."""
        return self.device is not None or tracing.is_portable()

    def store(self, array: Array) -> Node:
        """A node with a snapshot of `array`, whose dtype is a supported one."""
        if array.size > self._max_elements:
            self._check_size(Node(array.shape, array.dtype))
        if self.settings.mode == "gl" and array.size and array.dtype not in HOST_DTYPES:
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
        if node.host_dtype is not None:
            self._report_dtype(node, node.host_dtype)
        if node.origin and tracing.is_deferred(node):
            return node
        if node.checks:
            self.bound_checks(node)
        elif node.is_piece and self._ran_at_once(owner(node)):
            return node
        if budgets.is_due(node, self.settings.memory_limit):
            self.evaluate([node])
        elif type(node) is View or type(node) is Call:
            for source in node.inputs:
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
        if len(node.checks) > _MAX_CHECKS:
            rules = {check.rule for check in node.checks}
            if len(node.checks) > 2 * len(rules):
                node.checks = checks.merged(node.checks)
                self.evaluate([check.value for check in node.checks])

    @exclusive
    def evaluate(self, nodes: Iterable[Node], wait: bool = False) -> None:
        """Compute `nodes`; with `wait`, until the driver has finished and their checks pass."""
        nodes = [
            tracing.readable(node) if node.origin else node
            for node in nodes
            if not tracing.is_deferred(node)
        ]
        self.compute(nodes)
        if wait:
            if self.device is not None:
                self.device.wait()
            self._verify(nodes)

    @exclusive
    def read(self, node: Node) -> Array:
        """`node`'s value, in a new array."""
        if node.size == 0:
            return np.empty(node.shape, node.dtype)
        node = self._checked_value(node)
        buffer = buffer_of(node)
        if buffer.credit and buffer.host is not None and self.placer is not None:
            self.placer.note_read(buffer)
        flat = self.worker.download(buffer, node) if buffer.host is None else buffer.host.copy()
        return flat.reshape(node.shape)

    @exclusive
    def host_arrays(self, nodes: Sequence[Node]) -> list[Array]:
        """The nodes' values on the host, where they stay. Do not write to them."""
        self.compute([node for node in nodes if not node.origin], will_read=True)
        arrays = []
        for node in map(self._checked_value, nodes):
            flat = self.worker.host(buffer_of(node), node) if node.size else np.empty(0, node.dtype)
            arrays.append(flat.reshape(node.shape))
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
        self.compute([node], insist_on_shaders=True)
        self._verify([node])
        lease = self.worker.texture(buffer_of(node), node)
        return self.worker.on_device(
            "to_texture", node.nbytes, interop.copy_out, device, lease, image
        )

    @exclusive
    def stats(self) -> Stats:
        device = self.device
        if device is None:
            return Stats(cpu_kernels=self.worker.cpu_kernels)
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
        )

    @exclusive
    def close(self) -> None:
        if self.device is not None:
            self.device.close()

    def compute(
        self, nodes: Sequence[Node], will_read: bool = False, insist_on_shaders: bool = False
    ) -> None:
        """Compute `nodes` and their checks' values, inside a call that is `exclusive`."""
        results = pending_results(nodes)
        if not results:
            return
        try:
            self._run(results, will_read, True if insist_on_shaders else None)
        except _ShadersFailedError as failure:
            self._run(pending_results(results), will_read, False, failure.with_traceback(None))

    def place(
        self, plan: Plan, inputs: Sequence[Buffer], will_read: bool
    ) -> tuple[bool, placement.Estimate | None]:
        """Whether a plan runs with shaders, and the estimate that says so if there was a choice."""
        if self.device is None or self.placer is None:
            return False, None
        # A lost or closed context is tried, so that the user hears of it.
        if self.settings.mode == "gl" or self.device.context.gone is not None:
            return True, None
        estimate = self.placer.estimate(plan, inputs, will_read)
        return estimate.prefers_shader, estimate

    def note_run(self, estimate: placement.Estimate | None, inputs: Sequence[Buffer]) -> float:
        """Tell placement that a plan runs where `place` said. Return its results' credit."""
        if estimate is None or self.placer is None:
            return 0.0
        return self.placer.note_run(estimate, inputs)

    def can_retreat(self, plan: Plan) -> bool:
        """Whether a plan whose shaders failed may run on NumPy instead."""
        needs_shaders = any(step.kernel.shader_only for step, _ in plan.steps(True))
        return self.settings.mode != "gl" and not needs_shaders

    def retreat(self, label: str, error: Exception, inputs: Iterable[Node]) -> None:
        """Move the inputs of work whose shaders failed to the host, if they can be read."""
        assert self.device is not None
        self.device.pool.recount()
        buffers = {buffer_of(node): node for node in inputs}
        for buffer, node in buffers.items():
            self.worker.host(buffer, node)
        self.fallbacks.report_failure(label, error)
        for buffer in buffers:
            buffer.texture, buffer.credit = None, 0.0  # or the very next run would fail again

    def _run(
        self,
        results: list[Node],
        will_read: bool,
        with_shaders: bool | None,
        failure: "_ShadersFailedError | None" = None,
    ) -> None:
        plan, (_, nodes, inputs, variables) = self.plans.find(results, self.target)
        if failure is not None:
            self.retreat(failure.label, failure.error, inputs)
        values: list[Any] = [node.buffer for node in inputs]
        credit = 0.0
        if with_shaders is None:
            with_shaders, estimate = self.place(plan, values, will_read)
            credit = self.note_run(estimate, values)
        try:
            executable, positions = plan.executable(with_shaders), plan.positions(with_shaders)
            for at in positions.fused:
                nodes[at].was_fused = True
            waiting = [[x if x is None else nodes[x] for x in each] for each in positions.outputs]
            waiting.reverse()
            del nodes, inputs  # so that each value is freed after its last reader
            specs = executable.specs
            values += [None] * (len(specs) - len(values))
            for task in executable.tasks:
                if task.host_dtype is not None:
                    self.fallbacks.report_dtype(task.label, task.host_dtype)
                _settle(waiting.pop(), self.worker.run(task, values, specs, variables), credit)
        except (ContextError, OutOfMemoryError, ShaderError) as error:
            if not with_shaders or not self.can_retreat(plan):
                raise
            raise _ShadersFailedError(plan.steps(True)[-1][0].kernel.label, error) from None

    def _checked_value(self, node: Node) -> Node:
        if node.origin:
            node = tracing.readable(node)
        self.compute([node], will_read=True)
        if node.checks:
            self._verify([node])
        return node

    def _verify(self, nodes: Sequence[Node]) -> None:
        """Raise the error of the earliest check that fails, among those that `nodes` carry."""
        waiting = {check for node in nodes for check in node.checks if not check.passed}
        for check in sorted(waiting, key=lambda check: check.value.serial):
            if found := int(self.worker.host(buffer_of(check.value), check.value)[0]):
                raise check.rule.error(found)
            check.passed = True
        for node in nodes:
            if node.checks:
                node.checks = Node.checks

    def _report_dtype(self, node: Node, dtype: DType) -> None:
        if isinstance(node, Apply):
            self.fallbacks.report_dtype(node.op.name, dtype)
        elif isinstance(node, Call) and type(node.operation) is not Host:
            self.fallbacks.report_dtype(node.operation.name, dtype)

    def _ran_at_once(self, node: Node) -> bool:
        if node.buffer is not None:
            return True
        may_run = not self.worker.profiles and (self.prefers_host or node.host_dtype is not None)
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
            raise ValueError(
                f"{name} cannot be traced, since it would run only once; call it outside"
            )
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


class _ShadersFailedError(Exception):
    def __init__(self, label: str, error: Exception) -> None:
        self.label = label
        self.error = error.with_traceback(None)  # whose frames hold textures


def _settle(nodes: list[Node | None], buffers: list[Buffer], credit: float) -> None:
    for node, buffer in zip(nodes, buffers, strict=True):
        buffer.credit = credit
        if node is not None:
            node.settle(buffer)


def pending_results(nodes: Sequence[Node]) -> list[Node]:
    """The distinct nodes to compute, for `nodes` and the checks that they carry."""
    wanted = [*nodes, *[x.value for node in nodes for x in node.checks if not x.passed]]
    return [node for node in dict.fromkeys(map(owner, wanted)) if node.buffer is None and node.size]


def buffer_of(node: Node) -> Buffer:
    """The buffer of a computed node."""
    buffer = owner(node).buffer
    assert buffer is not None
    return buffer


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
