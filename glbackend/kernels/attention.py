"""Attention, and the sums of the same form that make up its gradient."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from glbackend.core.dtypes import FLOAT64, DType
from glbackend.kernels.kernel import Effort, Kernel, Operation

Role: TypeAlias = Literal[
    "own", "other", "reach", "values", "mask", "peak", "own_slope", "other_slope", "baseline"
]

FEATURE_MULTIPLE = 4  # callers pad each line with zeros to whole texels
MAX_FEATURES = 1 << 13  # so that a loop over them is never cut short
STATISTICS_WIDTH = 4
SCORE_NANOSECONDS = 2.0  # on NumPy, besides the products
_SCORE_INSTRUCTIONS = 30


@dataclass(frozen=True)
class Attention(Operation):
    """For each own line, a weighted sum of `values` over the other lines.

    The own lines are queries and the others are keys, or the reverse with `by_key`. All operands
    have one rank, and their leading axes broadcast. `roles` names them:

    own, other: (owns, features) and (others, features). Their dot products are the scores.
    reach: int32 (1, 1). The first query sees the keys before this one. With `is_causal`, each
        further query sees one more. Keys that no query sees may hold anything.
    mask: broadcasts to the scores. A float one is added. False or -inf hides a key.
    values: (others, width). The weights are the scores' softmax, or zeros if all are hidden.
        Without values, a line's result is its greatest score and its Σ e^(score - that), twice.
    peak: broadcasts to the scores. The weights are then e^(score - peak), with no division.
    own_slope, other_slope, baseline: those weights are times own_slope · other_slope - baseline.

    Floats have the result's dtype, or are float16.
    """

    roles: tuple[Role, ...]
    is_causal: bool = False
    by_key: bool = False
    nan_if_hidden: bool = False  # in place of a softmax's zeros

    def has_shader(self, dtype: DType) -> bool:
        return dtype == FLOAT64

    def multiply_adds(self, kernel: Kernel) -> int:
        operands = dict(zip(self.roles, kernel.operands, strict=True))
        lines: list[Role] = ["own", "own_slope", "values"]
        return self._scores(kernel) * sum(operands[x].shape[-1] for x in lines if x in operands)

    def effort(self, kernel: Kernel) -> Effort:
        scores = self._scores(kernel)
        return Effort(0, scores * _SCORE_INSTRUCTIONS, scores * SCORE_NANOSECONDS)

    def _scores(self, kernel: Kernel) -> int:
        others = kernel.operands[self.roles.index("other")].shape[-2]
        return kernel.size // kernel.shape[-1] * others // (2 if self.is_causal else 1)
