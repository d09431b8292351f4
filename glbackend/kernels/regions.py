"""The operations that label connected regions, and find each element's nearest background."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from glbackend.kernels.kernel import Effort, Kernel, Operation

Links: TypeAlias = tuple[tuple[int, ...], ...]
Joining: TypeAlias = Literal["nothing", "atomics", "contours"]

MAX_LINKS = 128  # the most that a shader's uniforms hold
MAX_LINE = 1 << 15  # the longest that one invocation can search within llvmpipe's cap on loops
HOPS = 8  # steps towards its root that an element takes in one pass
CONTOUR_HOPS = 4  # the same along a contour; few contours end early, so more would cost more reads
RADIX = 8  # each pass of a search fills in this many times as many places as the last
SIDES = 4  # of an element in a plane, each of which may be part of a contour
UNFINISHED = 2**31 - 1  # every label, if a shader ran out of steps


@dataclass(frozen=True)
class Label(Operation):
    """Numbers the connected regions of a mask from 1, in the order of their first elements.

    Its last `rank` axes are a picture, and each picture has its own numbers. A link is the steps,
    of -1, 0 or 1 along those axes, from an element to an earlier neighbour.
    """

    rank: int
    links: Links
    joining: Joining | None  # how shaders join the parts of a region; None if they cannot

    @property
    def on_host(self) -> bool:
        return self.joining is None

    def effort(self, kernel: Kernel) -> Effort:
        size, links = kernel.size, len(self.links)
        passes = count_levels(size, HOPS) * (2 if self.joining == "atomics" else 1) + 8
        follows = count_levels(SIDES * size, CONTOUR_HOPS) if self.joining == "contours" else 0
        reads = size * (8 * passes + 16 * links + 4 * SIDES * follows)
        return Effort(reads, 10 * reads, size * (4.0 + links), launches=passes + follows)


@dataclass(frozen=True)
class Nearest(Operation):
    """Finds, for each i along `axis`, the first j with the least `costs[j] + weight * (i - j)^2`.

    Its operands are those two, of one dtype. A negative cost leaves its place out, and a line with
    no place left gives 0.
    """

    axis: int

    def effort(self, kernel: Kernel) -> Effort:
        passes, reads = count_levels(kernel.shape[self.axis], RADIX), 100 * kernel.size
        return Effort(reads, 10 * reads, 40.0 * kernel.size, launches=passes - 1)


def plane_of(links: Links) -> tuple[int, ...] | None:
    """Find the two axes in which `links` reach the 4 or the 8 nearest elements, and no others."""
    axes = tuple(axis for axis, steps in enumerate(zip(*links, strict=True)) if any(steps))
    diagonals = sum(link.count(0) < len(link) - 1 for link in links)
    return axes if len(axes) == 2 and (len(links), diagonals) in ((2, 0), (4, 2)) else None


def count_levels(size: int, radix: int) -> int:
    """Count the factors of `radix` that it takes to reach `size`: at least one."""
    return 1 if size <= radix else 1 + count_levels(-(-size // radix), radix)
