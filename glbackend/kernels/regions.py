"""The operations that label connected regions, and find each element's nearest background."""

from dataclasses import dataclass

from glbackend.kernels.kernel import Effort, Kernel, Operation

MAX_LINKS = 128  # that a shader's uniforms hold
MAX_LINE = 1 << 15  # that one invocation searches, within llvmpipe's cap
HOPS = 8  # towards its root, that an element takes in one pass
RADIX = 8  # each pass of a search fills in this many times as many places as the last
UNFINISHED = 2**31 - 1  # every label, if a shader ran out of steps


@dataclass(frozen=True)
class Label(Operation):
    """Numbers the connected regions of a mask from 1, in the order of their first elements.

    Its last `rank` axes are a picture, and each picture has its own numbers. A link is the steps,
    of -1, 0 or 1 along those axes, from an element to an earlier neighbour.
    """

    rank: int
    links: tuple[tuple[int, ...], ...]
    has_atomics: bool  # which its shaders need

    @property
    def on_host(self) -> bool:
        return not self.has_atomics

    def effort(self, kernel: Kernel) -> Effort:
        size, links = kernel.size, len(self.links)
        passes = 2 * count_levels(size, HOPS) + 8
        reads = size * (8 * passes + 16 * links)
        return Effort(reads, 10 * reads, size * (4.0 + links), launches=passes)


@dataclass(frozen=True)
class Nearest(Operation):
    """For each place i along `axis`, the first j with the least `costs[j] + weight * (i - j)^2`.

    Its operands are those two, of one dtype. A negative cost leaves its place out, and a line with
    no place left gives 0.
    """

    axis: int

    def effort(self, kernel: Kernel) -> Effort:
        passes, reads = count_levels(kernel.shape[self.axis], RADIX), 100 * kernel.size
        return Effort(reads, 10 * reads, 40.0 * kernel.size, launches=passes - 1)


def count_levels(size: int, radix: int) -> int:
    """Find the least power of `radix`, from 1, that reaches `size`."""
    return 1 if size <= radix else 1 + count_levels(-(-size // radix), radix)
