"""An operand tied to its textures, and the uniforms that carry its sizes and scalars."""

from functools import lru_cache
from typing import NamedTuple

from glbackend.core.errors import OutOfMemoryError
from glbackend.core.layout import Layout, Shape
from glbackend.glsl.passes import Scalars, Uniforms, ints
from glbackend.glsl.storage import MAX_ELEMENTS, Slot
from glbackend.kernels.expression import Operand, stored_operand
from glbackend.ops.record import Op

_READ_COST = 40  # a fetch, in shader instructions


class Source(NamedTuple):
    """What a pass reads through the function of `add_expression`."""

    operand: Operand
    slots: tuple[Slot, ...]

    @staticmethod
    def of(slot: Slot, shape: Shape) -> "Source":
        """The source that reads `slot` as it is."""
        return Source(stored_operand(slot.dtype, shape), (slot,))

    @property
    def work(self) -> int:
        """About how many instructions one call of its function takes, in each lane."""
        instructions = self.operand.expression.instructions
        return sum([op.cost if isinstance(op, Op) else _READ_COST for op, _, _ in instructions])

    def viewed(self, layout: Layout) -> "Source":
        return Source(self.operand.viewed(layout), self.slots)

    def bind(self, name: str, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
        """Add what the function `name` reads to a pass's inputs and uniforms."""
        for at, slot in enumerate(self.slots):
            bind_texture(f"{name}_in{at}", slot, inputs, uniforms)
        if self.operand.layouts:
            uniforms[f"{name}_axes"] = b"".join(map(layout_rows, self.operand.layouts))
        if scalars := self.operand.scalars:
            uniforms[f"{name}_scalars"] = Scalars(scalars)


def bind_texture(name: str, slot: Slot, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
    """Bind what `ShaderBuilder.input` declares."""
    inputs[name] = slot
    uniforms[f"{name}_grid"] = ints(slot.shift, slot.width * slot.rows - 1)


def divisor(size: int) -> tuple[int, int, int]:
    """The size, multiplier and shift with which `axis_quotient` divides by `size`, from 2 up."""
    bits = (size - 1).bit_length()
    return size, -(-(1 << (31 + bits)) // size), bits - 1


@lru_cache(maxsize=1024)
def layout_rows(layout: Layout) -> bytes:
    """A merged layout, as `shaders/lib/index.glsl` reads it."""
    if max(layout.size, layout.last + 1) > MAX_ELEMENTS:
        raise OutOfMemoryError(
            f"a view of {layout.size:,} elements is past the {MAX_ELEMENTS:,} that a shader indexes"
        )
    if not any(layout.strides):
        return ints(layout.offset, 0, 0, 0)
    rows = [layout.offset, layout.strides[-1], 0, 0]
    for axis in range(len(layout.shape) - 1, 0, -1):
        size = layout.shape[axis]
        rows += [*divisor(size), layout.strides[axis - 1] - size * layout.strides[axis]]
    return ints(*rows)
