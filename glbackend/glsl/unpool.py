"""The gradient of pooling: one pass, in which each element reads the windows that cover it."""

from math import prod

from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.passes import ints
from glbackend.glsl.skeletons import Skeleton
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.glsl.store_first import cheap_to_reread
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.pooling import Unpool

_TRY_WORK = 40  # instructions to test one window
_SHARERS = 3  # of the fetch loops: the values, the winners and the epilogue


@lower_operation.register
def _unpool(operation: Unpool, kernel: Kernel, schedule: Schedule, *given: Source) -> Slot:
    pool, tries = operation.pool, prod(operation.tries)
    is_dilated = pool.dilation != (1, 1)
    unpool = Skeleton(schedule, kernel.dtype, "unpool", WINNERS=len(given) > 1, DILATED=is_dilated)
    unpool.divisors(u_width=kernel.shape[-1], u_height=kernel.shape[-2])
    unpool.divisors(u_stride_down=pool.stride[0], u_stride_across=pool.stride[1])
    unpool.uniforms["u_windows"] = ints(*given[0].operand.shape[-2:], *pool.window)
    unpool.uniforms["u_tries"] = ints(*operation.tries, *pool.padding)
    if is_dilated:
        unpool.uniforms["u_dilation"] = ints(*pool.dilation)
    for name, source in zip(("values", "winners"), given, strict=False):
        unpool.read(name, cheap_to_reread(schedule, source), Entry.LANES, tries, _SHARERS)
    unpool.add_epilogue(kernel.dtype, _SHARERS)
    unpool.spend(tries * _TRY_WORK)
    unpool.reread()
    return unpool.finish(kernel.size)[0]
