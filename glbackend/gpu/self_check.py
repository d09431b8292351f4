"""One texel of arithmetic, run on every new context, that a broken driver gets wrong."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from glbackend.core.dtypes import FLOAT32
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.glsl import Lowered
from glbackend.glsl.builder import ShaderBuilder
from glbackend.glsl.passes import Pass, Program, ints
from glbackend.glsl.storage import Style

if TYPE_CHECKING:
    from glbackend.gpu.device import Device

_WIDE = -(2.0**24 - 1) * 2.0**80  # needs all of float32's precision, its range and its sign
_GIVEN = np.array([np.nan, np.inf, _WIDE, 1], FLOAT32)
_EXPECTED = np.array([np.nan, np.nan, _WIDE, np.inf], FLOAT32)
_FAULTS = (
    "it loses a NaN",
    "it does not make NaN of inf - inf",
    "its float targets do not hold 32 bits",
    "it loses an infinity, or cannot tell it from NaN",
)


@dataclass(frozen=True)
class SelfCheckProgram(Program):
    def body(self) -> ShaderBuilder:
        shader = ShaderBuilder(Style(lanes=4), [FLOAT32])
        shader.input("given", FLOAT32)
        shader.include("kernels/self_check.glsl")
        return shader


def self_check(device: "Device") -> None:
    """Raise ContextError if the driver cannot be trusted with floats."""
    given, found = device.target.slot(FLOAT32, 4), device.target.slot(FLOAT32, 4)
    launch = Pass.bound(
        device.target.profile,
        SelfCheckProgram(),
        {"given": given},
        [found],
        {"given_grid": ints(0, 0)},
        work=1,
    )
    failed = f"{device.context.renderer} failed the self-check"
    try:
        (result,) = device.run(Lowered([launch], [given], [found]), [device.upload(_GIVEN)])
        values = device.download(result, FLOAT32, 4)
    except (ShaderError, OutOfMemoryError) as error:
        raise ContextError(f"{failed}: {error}") from error
    right = (values == _EXPECTED) | (np.isnan(values) & np.isnan(_EXPECTED))
    if not right.all():
        faults = [fault for fault, passed in zip(_FAULTS, right, strict=True) if not passed]
        raise ContextError(f"{failed}: {'; '.join(faults)}")
