"""Runs the self-check on a new context."""

from typing import TYPE_CHECKING

from glbackend.core.dtypes import Array
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.glsl.double_check import DOUBLES, SUBNORMAL_DOUBLES
from glbackend.glsl.self_check import FLOATS, Checks

if TYPE_CHECKING:
    from glbackend.gpu.device import Device


def self_check(device: "Device") -> None:
    """Raise ContextError if the driver breaks an assumption of the math library."""
    failed = f"{device.context.renderer} failed the self-check"
    try:
        wrong = _faults(device, FLOATS)
    except (ShaderError, OutOfMemoryError) as error:
        raise ContextError(f"{failed}: {error}") from error
    if wrong:
        raise ContextError(f"{failed}: {'; '.join(wrong)}")


def doubles_pass(device: "Device") -> bool:
    """Whether the driver's doubles can be trusted. If not, NumPy does their work."""
    try:
        return not _faults(device, DOUBLES)
    except ShaderError:
        return False


def flushes_doubles(device: "Device") -> bool:
    """Test whether any kind of launch that the device uses takes subnormal doubles for zero."""
    target = device.target
    try:
        for compute in sorted({target.compute, target.compute or target.workgroups}):
            device.target = target._replace(compute=compute)
            if _faults(device, SUBNORMAL_DOUBLES):
                return True
        return False
    except ShaderError:
        return True
    finally:
        device.target = target


def run_checks(device: "Device", checks: Checks) -> Array:
    """Run the checks' shader, and return the four values that it finds for each assumption."""
    given = [checks.column("a"), checks.column("b")]
    (result,) = device.run(checks.lowered(device.target), [*map(device.upload, given)])
    return device.download(result, checks.dtype, given[0].size)


def _faults(device: "Device", checks: Checks) -> list[str]:
    return checks.faults(run_checks(device, checks))
