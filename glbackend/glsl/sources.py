"""Ties an operand to its textures, and binds those and its sizes and scalars to a pass."""

from typing import NamedTuple

from glbackend.core.dtypes import PLANES
from glbackend.core.layout import Layout, Shape
from glbackend.glsl.addressing import stage_table
from glbackend.glsl.passes import Scalars, Uniforms, ints
from glbackend.glsl.storage import Slot, count_textures
from glbackend.kernels.expression import Operand, stored_operand
from glbackend.kernels.writer import viewed

_READ_COST = 40  # a fetch, in shader instructions
_MOVE_COST = 20  # the index arithmetic of an inlined roll, pad or write


class Source(NamedTuple):
    """An operand with the slots of its inputs. A pass reads it by `add_expression`'s function."""

    operand: Operand
    slots: tuple[Slot, ...]

    @staticmethod
    def of(slot: Slot, shape: Shape) -> "Source":
        """Make the source that reads `slot` as it is."""
        return Source(stored_operand(slot.dtype, shape), (slot,))

    @property
    def work(self) -> int:
        """Estimate the instructions of one call of its function, in each lane."""
        _, stages, instructions, _ = self.operand.expression
        work = 0
        for stage in stages:
            work += _MOVE_COST * (stage.kind in ("within", "redirect", "rotate", "reflect"))
        for action, dtype, arguments in instructions:
            if isinstance(action, str):
                work += PLANES[dtype] * _READ_COST
            else:
                work += action.cost_in(instructions[arguments[action.conditions]].dtype)
        return work

    @property
    def textures(self) -> int:
        return count_textures(self.slots)

    def viewed(self, layout: Layout) -> "Source":
        return Source(viewed(self.operand, layout), self.slots)

    def bind(self, name: str, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
        """Add what the function `name` reads to a pass's inputs and uniforms."""
        for at, slot in enumerate(self.slots):
            bind_texture(f"{name}_in{at}", slot, inputs, uniforms)
        if self.operand.maps:
            uniforms[f"{name}_axes"] = stage_table(
                self.operand.expression.stages, self.operand.maps
            )
        if scalars := self.operand.scalars:
            uniforms[f"{name}_scalars"] = Scalars.of(scalars)


def bind_texture(name: str, slot: Slot, inputs: dict[str, Slot], uniforms: Uniforms) -> None:
    """Bind what `ShaderBuilder.input` declares."""
    inputs[name] = slot
    uniforms[f"{name}_grid"] = ints(slot.shift, slot.width * slot.rows - 1)
