"""Runs the self-checks of a context's arithmetic."""

from glbackend.core.dtypes import Array
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.glsl.double_check import DOUBLES, SUBNORMAL_DOUBLES
from glbackend.glsl.self_check import FLOATS, Checks
from glbackend.gpu.commands import Commands
from glbackend.gpu.textures import Wanted


def self_check(device: Commands) -> None:
    """Raise ContextError if the driver breaks an assumption of the math library."""
    failed = f"{device.context.renderer} failed the self-check"
    try:
        wrong = _faults(device, FLOATS)
    except (ShaderError, OutOfMemoryError) as error:
        raise ContextError(f"{failed}: {error}") from error
    if wrong:
        raise ContextError(f"{failed}: {'; '.join(wrong)}")


def doubles_pass(device: Commands) -> bool:
    """Test whether the driver's doubles can be trusted. If not, NumPy does their work."""
    try:
        return not _faults(device, DOUBLES)
    except ShaderError:
        return False


def flushes_doubles(device: Commands) -> bool:
    """Test whether any kind of launch that the device uses treats subnormal doubles as zero."""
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


def run_checks(device: Commands, checks: Checks) -> Array:
    """Run the checks' shader, and return the four values that it finds for each assumption."""
    given = [checks.column("a"), checks.column("b")]
    (result,) = device.run(checks.lowered(device.target), [*map(device.upload, given)])
    wanted = Wanted(result, checks.dtype, given[0].size, checks.dtype)
    return device.attempt(device.transfers.download_plainly, wanted)


def _faults(device: Commands, checks: Checks) -> list[str]:
    return checks.faults(run_checks(device, checks))
