"""Kernel descriptions to passes and shader text. Importing a module registers its operations."""

from glbackend.glsl import movement, ramp
from glbackend.glsl.lowering import Lowered, lower

__all__ = ["Lowered", "lower", "movement", "ramp"]
