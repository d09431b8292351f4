"""The entry point of the runtime. It takes in new nodes, and computes and reads their values."""

import weakref
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from glbackend.core import forks
from glbackend.core.dtypes import DOUBLES, Array
from glbackend.core.errors import ContextError
from glbackend.core.settings import Settings
from glbackend.cpu.memory import copied
from glbackend.graph import build, checks, tracing
from glbackend.graph.nodes import Buffer, Call, Constant, Data, Node, View, owner, stored_form
from glbackend.runtime import at_once, budgets
from glbackend.runtime.evaluator import Evaluator, buffer_of
from glbackend.runtime.fallbacks import Fallbacks
from glbackend.runtime.locking import Locked, exclusive, live_engines
from glbackend.runtime.profiling import Stats
from glbackend.runtime.worker import Worker


class Engine(Locked):
    """The runtime of one `Backend`: its device, caches and budgets. Any thread may call it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.traces = 0  # of jitted functions
        self.fallbacks = Fallbacks(settings.strict)
        self.prefers_host = settings.mode != "gl"  # for small work, whatever its dtype
        self.decompositions: dict[Hashable, Any] = {}  # see array/composites.py
        self._summaries = budgets.Summaries(settings.memory_limit)
        self._max_elements = budgets.max_elements(settings.mode)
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
        """Let small work skip the graph, unless a profile or `strict` needs to see it."""
        is_watched = self.worker.profiles or (self.settings.strict and self.device is not None)
        self.runs_at_once = self.prefers_host and not is_watched

    @property
    def has_shaders(self) -> bool:
        """Tell whether work recorded now may run as shaders, here or in an exported module."""
        return self.device is not None or tracing.is_portable()

    @property
    def runs_doubles(self) -> bool:
        """Tell whether float64 work runs where other work does, and so is not a fallback."""
        return not tracing.is_portable() and (self.doubles or self.device is None)

    def store(self, array: Array) -> Node:
        """Copy `array`, which has a supported dtype, into a new node."""
        if array.size > self._max_elements:
            budgets.check_size(Node(array.shape, array.dtype), self.settings.mode, self.host_dtypes)
        if self.settings.mode == "gl" and array.size and array.dtype not in self.host_dtypes:
            return self._store_in_texture(array)
        return Data(array.shape, array.dtype, Buffer(copied(array, array.dtype).reshape(-1)))

    def admit(self, node: Node) -> Node:
        """Take in a new node, and return the node to use for it.

        This refuses an oversize node, reports a fallback at the call that causes it, runs small
        work on the host at once, and computes the node if too much is pending behind it.
        """
        if node.size == 0:
            return Constant(node.dtype.type(0), node.shape)
        if node.size > self._max_elements:
            budgets.check_size(node, self.settings.mode, self.host_dtypes)
        if not node.inputs:
            return node
        if node.widens:
            return build.widened(self.admit(node.inputs[0]), node.dtype)
        if node.wide_dtype is not None and self.device is not None:
            self.fallbacks.report_node(node, self.doubles)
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
        """Note that a small pending `node` keeps `source` alive, and compute if too many do."""
        if (
            budgets.Summaries.shrinks(node, source)
            and owner(node).buffer is None
            and not node.origin
        ):
            with self.lock:
                if due := self._summaries.add(node, source):
                    self.evaluate(due)

    def bound_checks(self, node: Node) -> None:
        """Limit the number of checks that `node` carries, however long it goes unread."""
        if len(node.checks) <= budgets.MAX_CHECKS:
            return
        rules = len({check.rule for check in node.checks})
        if rules > budgets.MAX_RULES:  # only checks of one rule can be merged, so these are read
            self._drop_passing_checks(node)
        elif len(node.checks) > 2 * rules:
            node.checks = checks.merge_by_rule(node.checks)
            self.evaluate(budgets.due_with_checks(node))

    @exclusive
    def evaluate(self, nodes: Iterable[Node], wait: bool = False) -> None:
        """Compute `nodes`. With `wait`, also wait for the driver, and verify their checks."""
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
        """Compute `node`, verify its checks, and copy its value to a new array."""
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
        """Compute `nodes`, and return the host arrays that they keep. Do not write to those."""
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

    def _checked_at_once(self, node: Node) -> bool:
        """Try to verify small work's checks now, so that it too can run at its call."""
        values = [check.value for check in node.checks]
        if not all(x.buffer is None and x.is_piece and self._ran_at_once(x) for x in values):
            return False
        with self.lock:
            self.evaluator.verify([node])
        return True

    def _ran_at_once(self, node: Node) -> bool:
        """Try to compute small work on the host now, with no plan. Tell whether it is done."""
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
            from glbackend.gpu.device import Device  # here, so that mode "cpu" needs no moderngl

            self.device = Device(self.settings)
        except ContextError as error:
            if self.settings.mode == "gl":
                raise
            self.fallbacks.report_failure("every kernel", error)
        else:
            # Not at exit, when other handlers and daemon threads may still read tensors.
            weakref.finalize(self, self.device.abandon).atexit = False


def host_elements(node: Node) -> Array:
    """Return a computed node's flat elements, from whichever engine has them.

    Do not write to them.
    """
    buffer = buffer_of(node)
    if buffer.host is not None:
        return buffer.host
    for engine in list(live_engines):
        if engine.device is not None and engine.device.pool.holds(buffer.texture):
            return engine.read(node).reshape(-1)
    raise ContextError(buffer.texture.texture.gone)
