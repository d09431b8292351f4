"""What `launch="auto"` means on hardware: whichever launch runs a trial kernel sooner.

Data-centre GPUs have few rasteriser units, and others are best at fragments, so no rule fits all.
"""

from time import perf_counter
from typing import TYPE_CHECKING

from glbackend import glsl
from glbackend.core.dtypes import FLOAT32, INT32
from glbackend.core.errors import OutOfMemoryError, ShaderError
from glbackend.glsl.storage import Target
from glbackend.kernels.expression import INDEX, OWN_INDEX, Expression, Instruction, Operand
from glbackend.kernels.kernel import Elementwise, Kernel
from glbackend.ops.casts import ASTYPE
from glbackend.ops.exponential import LOG1P

if TYPE_CHECKING:
    from glbackend.gpu.device import Device

_TRIAL_ELEMENTS = 1 << 22
_TRIAL_RUNS = 4  # the first compiles
_MARGIN = 1.2  # fragment shaders are the baseline, so compute has to win clearly

_INSTRUCTIONS = (
    Instruction(INDEX, INT32, (OWN_INDEX,)),
    Instruction(ASTYPE, FLOAT32, (0,)),
    Instruction(LOG1P, FLOAT32, (1,)),
    Instruction(LOG1P, FLOAT32, (2,)),
)
_OPERAND = Operand(Expression((), (), _INSTRUCTIONS), (_TRIAL_ELEMENTS,), (), (), ())
_TRIAL = Kernel(Elementwise(), (_OPERAND,), _OPERAND.shape, FLOAT32)


def compute_is_faster(device: "Device", target: Target) -> bool:
    """Time the trial both ways. It leaves `device.target` changed."""
    try:
        fragment = _best_seconds(device, target._replace(compute=False))
        return _best_seconds(device, target._replace(compute=True)) * _MARGIN < fragment
    except (OutOfMemoryError, ShaderError):
        return False


def _best_seconds(device: "Device", target: Target) -> float:
    device.target = target
    lowered = glsl.lower(_TRIAL, target)
    seconds = []
    for _ in range(_TRIAL_RUNS):
        start = perf_counter()
        device.run(lowered, [])
        device.wait()
        seconds.append(perf_counter() - start)
    return min(seconds)
