"""Runs the self-check on a new context."""

from typing import TYPE_CHECKING

from glbackend.core.dtypes import FLOAT32
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.glsl.self_check import column, faults, lower_self_check

if TYPE_CHECKING:
    from glbackend.gpu.device import Device


def self_check(device: "Device") -> None:
    """Raise ContextError if the driver breaks an assumption of the math library."""
    failed = f"{device.context.renderer} failed the self-check"
    given = [column("a"), column("b")]
    try:
        (result,) = device.run(lower_self_check(device.target), [*map(device.upload, given)])
        found = device.download(result, FLOAT32, given[0].size)
    except (ShaderError, OutOfMemoryError) as error:
        raise ContextError(f"{failed}: {error}") from error
    if wrong := faults(found):
        raise ContextError(f"{failed}: {'; '.join(wrong)}")
