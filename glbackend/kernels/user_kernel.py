"""The operation of a user's kernel, which may read its inputs at any index."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from glbackend.core.dtypes import UINT8
from glbackend.kernels.kernel import ArraySpec, Effort, Kernel, Operation
from glbackend.ops import user_source
from glbackend.ops.user_kernel import KernelCode

_LOOP_TURNS = 64  # a guess, since nothing tells how long a user's loop runs
_NUMPY_WORD = 0.2  # nanoseconds an element, for each word of the GLSL


@dataclass(frozen=True)
class UserKernel(Operation):
    """Runs a user's GLSL. Its operands are the inputs, and then each number of the parameters.

    With `checks_loops` it has one more output, which is 1 where the driver cut a loop short.
    """

    takes_epilogue: ClassVar[bool] = True
    calls_user_code: ClassVar[bool] = True

    code: KernelCode
    cpu: Callable[..., Any] | None
    checks_loops: bool
    # Under vmap the results have one more axis, in front. This says which inputs have it too.
    mapped: tuple[bool, ...] | None = None

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def shader_only(self) -> bool:
        return self.cpu is None

    @property
    def turns(self) -> int:
        """Estimate how many times its statements run, for each element."""
        return _LOOP_TURNS if self.code.loops else 1

    def reads(self) -> list[int]:
        """Estimate how many times each input is read, for each element."""
        body, header = map(user_source.words_of, (self.code.body, self.code.header))
        # A function of the header may be called several times.
        return [self.turns * (body.count(x) + 2 * header.count(x)) for x in self.code.inputs]

    def outputs(self, kernel: Kernel) -> tuple[ArraySpec, ...]:
        dtypes = [dtype for _, dtype in self.code.outputs] + [UINT8] * self.checks_loops
        return tuple(ArraySpec(kernel.shape, dtype) for dtype in dtypes)

    def effort(self, kernel: Kernel) -> Effort:
        words = kernel.size * self.turns * self.code.cost
        return Effort(kernel.size * sum(self.reads()), words, words * _NUMPY_WORD)
