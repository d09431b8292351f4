"""Estimates how long a plan takes, with shaders or with NumPy. Times are nanoseconds."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from glbackend.core.driver_profile import Rates, usable_cores
from glbackend.core.dtypes import (
    COMPLEX64,
    COMPLEX128,
    DOUBLES,
    FLOAT64,
    INT64,
    PLANES,
    UINT64,
    DType,
)
from glbackend.core.layout import Layout
from glbackend.cpu.threads import speedup, threads_for
from glbackend.glsl.scan import count_passes
from glbackend.glsl.storage import Target
from glbackend.graph.loops import Loop
from glbackend.graph.nodes import Node, owner
from glbackend.kernels.expression import GATHER, LOAD, OWN_INDEX, SCALAR, Expression
from glbackend.kernels.fourier import Fourier
from glbackend.kernels.kernel import Effort, Kernel
from glbackend.kernels.products import Matmul
from glbackend.kernels.reduce import Scan, Span
from glbackend.ops.record import Op
from glbackend.runtime.fourier_costs import fourier_effort
from glbackend.runtime.host_rates import HostRates, OpUse
from glbackend.runtime.ordering_costs import ordering_effort
from glbackend.runtime.plans import Plan

_NUMPY_KERNEL = 5_000.0  # the fixed cost of a kernel,
_NUMPY_CALL = 700.0  # and of each NumPy call in it
_NUMPY_BYTE = 0.06  # through main memory, on one core
_MEMORY_BYTE = 0.05  # the same on any number of cores, which share the bandwidth
_PLANE_BYTE = 0.15  # to take wide elements apart into planes, or to join them
_NUMPY_GATHER = 1.0  # an element
_NUMPY_SCAN = 2.0  # an element
_NUMPY_CACHE_MISS = 3.0  # an element, of a view whose neighbours lie far apart
_NUMPY_INNER_LOOP = 12.0  # to start one, which a view does for each of its rows
_CACHE_LINE = 16  # elements

_SCAN_READS, _FRAGMENT_SCAN_READS = 1.5, 14  # what an element's totals cost, in plain reads
_ADDRESSING = 30  # shader instructions an element, to read through a view
# A multiply-add of a wide dtype, in real ones. NumPy has no BLAS for integers.
_PRODUCT_PARTS = {INT64: 8, UINT64: 8, COMPLEX64: 4, COMPLEX128: 4}
_NUMPY_PRODUCTS = {INT64: 32, UINT64: 32, FLOAT64: 2, COMPLEX64: 4, COMPLEX128: 8}
_SHADER_MARGIN = 1.25  # the estimates are rough, and a close call is not worth a compile
_LIKELY_STEPS = 100  # assumed for a loop whose length is not known until it runs


class Speeds(NamedTuple):
    """The rates of work on each side."""

    device: Rates
    host: HostRates


class Cost(NamedTuple):
    """The times of a plan on one side.

    Each transfer is an input's position and the time to move it.
    """

    work: float
    uploads: list[tuple[int, float]]  # the inputs that it reads as textures
    downloads: list[tuple[int, float]]  # those that it reads on the host
    reading: float  # to download the results that it leaves in textures


def plan_cost(plan: Plan, with_shaders: bool, speeds: Speeds) -> Cost:
    """Estimate a plan on one side.

    Steps with no shader are left out: they cost the same on both.
    """
    rates, work = speeds.device, 0.0
    slowdown = 1 if plan.target is None else plan.target.profile.double_slowdown
    made_by_shader: dict[Node, bool] = {}
    read_by_shader: dict[Node, None] = {}
    read_by_numpy: dict[Node, None] = {}
    for step, on_shader in plan.steps(with_shaders):
        effort = _effort(step.kernel, plan.target)
        if type(loop := step.kernel.operation) is Loop:
            steps = _LIKELY_STEPS if loop.steps is None or loop.has_condition else loop.steps
            work += steps * plan_cost(plan.body(loop, on_shader)[1], on_shader, speeds).work
        elif on_shader:
            work += _shader_time(step.kernel, effort, rates, slowdown)
        elif not step.on_host:
            work += _numpy_time(step.kernel, speeds.host) + effort.numpy_nanoseconds
        (read_by_shader if on_shader else read_by_numpy).update(dict.fromkeys(step.inputs))
        made_by_shader.update(dict.fromkeys(step.outputs, on_shader))
    for node, on_shader in made_by_shader.items():
        if on_shader and node in read_by_numpy:
            work += _download_time([node], rates)
        elif not on_shader and node in read_by_shader:
            work += _upload_time(node, rates)
    # Only arguments count: a replay's fixed inputs are moved just once.
    moving = list(enumerate(plan.arguments))
    return Cost(
        work,
        [(at, _upload_time(x, rates)) for at, x in moving if x in read_by_shader],
        [(at, _download_time([x], rates)) for at, x in moving if x in read_by_numpy],
        _download_time([x for x in map(owner, plan.results) if made_by_shader.get(x)], rates),
    )


def _upload_time(node: Node, rates: Rates) -> float:
    return rates.launch + node.nbytes * (rates.uploaded_byte + _regrouping(node))


def _download_time(nodes: Sequence[Node], rates: Rates) -> float:
    return sum(rates.wait + x.nbytes * (rates.downloaded_byte + _regrouping(x)) for x in nodes)


def _regrouping(node: Node) -> float:
    return _PLANE_BYTE if PLANES[node.dtype] > 1 else 0.0


def _effort(kernel: Kernel, target: Target | None) -> Effort:
    """Estimate a kernel's work beyond its reads and writes.

    An operation states its own, unless that depends on how it is lowered.
    """
    if isinstance(kernel.operation, Fourier):
        return fourier_effort(kernel.operation, kernel, target)
    if isinstance(kernel.operation, Scan) and target is not None:
        axis = kernel.operation.axis
        passes = count_passes(Span.along(kernel.operands[0].shape, axis, axis), target)
        reads = _SCAN_READS if target.workgroups else _FRAGMENT_SCAN_READS
        return Effort(kernel.size * reads, launches=passes - 1)
    return ordering_effort(kernel, target) or kernel.operation.effort(kernel)


def _shader_time(kernel: Kernel, effort: Effort, rates: Rates, double_slowdown: int) -> float:
    def slowdown(dtype: DType) -> int:
        return double_slowdown if dtype in DOUBLES else 1

    elements, instructions = sum(x.size * PLANES[x.dtype] for x in kernel.outputs), 0
    for operand in kernel.all_operands:
        expression = operand.expression
        instructions += operand.size * sum(cost * slowdown(x) for x, cost in expression.op_costs)
        for action, dtype, arguments in expression.instructions:
            if action in (LOAD, GATHER):
                elements += operand.size * PLANES[dtype]
                if action == GATHER or arguments[1] != OWN_INDEX:
                    instructions += operand.size * _ADDRESSING
    products = kernel.operation.multiply_adds(kernel) * slowdown(kernel.dtype)
    return _SHADER_MARGIN * (
        (1 + effort.launches) * rates.launch
        + (elements + effort.reads) * rates.element
        + (instructions + effort.instructions) * rates.instruction
        + effort.double_instructions * double_slowdown * rates.instruction
        + products * _PRODUCT_PARTS.get(kernel.dtype, 1) * rates.multiply_add
    )


def _numpy_time(kernel: Kernel, host: HostRates) -> float:
    calls, nbytes = 0, sum(output.size * output.dtype.itemsize for output in kernel.outputs)
    time = kernel.size * _NUMPY_SCAN if isinstance(kernel.operation, Scan) else 0.0
    for operand in kernel.operands:
        expression, size = operand.expression, operand.size
        for dtype, stored in zip(expression.inputs, operand.input_sizes, strict=True):
            nbytes += min(stored, size) * dtype.itemsize
        uses = list(_op_uses(expression))
        gathers = sum(action == GATHER for action, _, _ in expression.instructions)
        calls += len(uses) + gathers
        time += size * (sum(map(host.op, uses)) + gathers * _NUMPY_GATHER)
        view = operand.as_view() if isinstance(kernel.operation, Matmul) else None
        if view is None or 1 not in view.strides[-2:]:  # BLAS reads a transpose as it lies
            time += sum(map(_view_time, operand.layouts))
    time = max(time, nbytes * _NUMPY_BYTE)  # an op's own time includes its reads and writes
    time = max(time / speedup(threads_for(time)), nbytes * _MEMORY_BYTE)
    if products := kernel.operation.multiply_adds(kernel):
        time += (
            products
            * _NUMPY_PRODUCTS.get(kernel.dtype, 1)
            * host.multiply_add()
            / speedup(usable_cores())
        )
    return _NUMPY_KERNEL + calls * _NUMPY_CALL + time


def _view_time(layout: Layout) -> float:
    """Estimate what a strided view costs NumPy, beyond a contiguous read."""
    if not any(layout.strides):
        return 0.0
    is_scattered = abs(layout.strides[-1]) >= _CACHE_LINE
    an_element = _NUMPY_CACHE_MISS if is_scattered else _NUMPY_INNER_LOOP / layout.shape[-1]
    return prod(layout.shape) * an_element


def _op_uses(expression: Expression) -> Iterator[OpUse]:
    instructions = expression.instructions
    for action, dtype, arguments in instructions:
        if isinstance(action, Op):
            given = [instructions[at] for at in arguments]
            yield OpUse(action, dtype, tuple((x.dtype, x.action == SCALAR) for x in given))
