"""Runs the self-checks of a context's arithmetic and transfers."""

from typing import TYPE_CHECKING

import numpy as np

from glbackend.core.dtypes import WIDE, Array, DType
from glbackend.core.errors import ContextError, OutOfMemoryError, ShaderError
from glbackend.glsl.double_check import DOUBLES, SUBNORMAL_DOUBLES
from glbackend.glsl.self_check import FLOATS, Checks
from glbackend.gpu.textures import Wanted

if TYPE_CHECKING:
    from glbackend.gpu.device import Device

# As floats: subnormals, -0, infinity, and NaNs with payloads, both quiet and signalling.
_FRAGILE_WORDS = [1, 0x807FFFFF, 0x80000000, 0x7F800000, 0x7F800001, 0xFFC12345, 0xFFFFFFFF]
_SCRAMBLED_WORDS = 1004  # so that the last row is not full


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


def transfers_pass(device: "Device", dtype: DType) -> bool:
    """Test whether each staged path, paired with a plain one, gives back the bytes of `dtype`."""
    transfers, is_wide = device.transfers, dtype in WIDE
    scrambled = np.arange(_SCRAMBLED_WORDS, dtype=np.uint32) * np.uint32(0x9E3779B1)
    given = np.concatenate([np.array(_FRAGILE_WORDS, np.uint32).repeat(4), scrambled]).view(dtype)
    # Each download differs from the last, so that stale bytes cannot pass.
    expected = [given, given[::-1], *([] if is_wide else [given[-3:], given[::2]])]
    leases = [
        transfers.upload_staged(given, is_wide, 1),
        *map(transfers.upload_plainly, expected[1:]),
    ]
    staged, plain, *small = (
        Wanted(x, dtype, y.size, dtype) for x, y in zip(leases, expected, strict=True)
    )
    found = [transfers.download_plainly(staged), transfers.download_staged(plain, is_wide, 1)]
    found += transfers.download_together(small)[0]
    return [x.tobytes() for x in found] == [x.tobytes() for x in expected]


def run_checks(device: "Device", checks: Checks) -> Array:
    """Run the checks' shader, and return the four values that it finds for each assumption."""
    given = [checks.column("a"), checks.column("b")]
    (result,) = device.run(checks.lowered(device.target), [*map(device.upload, given)])
    wanted = Wanted(result, checks.dtype, given[0].size, checks.dtype)
    return device.attempt(device.transfers.download_plainly, wanted)


def _faults(device: "Device", checks: Checks) -> list[str]:
    return checks.faults(run_checks(device, checks))
