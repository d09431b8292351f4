"""Computes a product of complex operands from the four products of their parts."""

from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.expression import LOAD, OWN_INDEX
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.writer import OperandWriter
from glbackend.ops.arithmetic import ADD, SUBTRACT, real_dtype
from glbackend.ops.complex_parts import IMAG, REAL
from glbackend.ops.internal import FROM_PARTS


def multiply_by_parts(schedule: Schedule, kernel: Kernel, x1: Source, x2: Source) -> Slot:
    """Add the passes of `kernel`'s operation, which is linear in each operand."""
    real = real_dtype(kernel.dtype)
    epilogue, schedule.epilogue = schedule.epilogue, None  # it follows none of the four
    (a, b), (c, d) = _stored_parts(schedule, x1), _stored_parts(schedule, x2)
    writer, slots = OperandWriter(), []
    for pair in ((a, c), (b, d), (a, d), (b, c)):
        slot = lower_operation(kernel.operation, kernel._replace(dtype=real), schedule, *pair)
        assert isinstance(slot, Slot)
        slots.append(slot)
    ac, bd, ad, bc = [
        writer.emit(LOAD, real, writer.input(real, kernel.size), OWN_INDEX) for _ in slots
    ]
    parts = writer.emit(SUBTRACT, real, ac, bd), writer.emit(ADD, real, ad, bc)
    writer.emit(FROM_PARTS, kernel.dtype, *parts)
    schedule.epilogue = epilogue
    return schedule.store(Source(writer.operand(kernel.shape), tuple(slots)))


def _stored_parts(schedule: Schedule, source: Source) -> list[Source]:
    writer, operand = OperandWriter(), source.operand
    value = writer.include(operand, ())
    parts = [writer.emit(op, real_dtype(operand.dtype), value) for op in (REAL, IMAG)]
    slots = schedule.store_all(Source(writer.operand(operand.shape, parts), source.slots))
    return [Source.of(slot, operand.shape) for slot in slots]
