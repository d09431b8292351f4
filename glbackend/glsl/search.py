"""The passes that search a sorted table."""

from glbackend.core.dtypes import BOOL, INT32
from glbackend.glsl.expression import Entry
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.skeletons import Skeleton, stored
from glbackend.glsl.sort import sorted_vector
from glbackend.glsl.sort_runs import key_constants
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.search import IsIn, SearchSorted


def searching(
    schedule: Schedule, name: str, table: Source, longest: int = 0, **constants: int
) -> Skeleton:
    """Start a pass of the file `name`, which searches `table` or runs of it up to `longest`."""
    table = stored(schedule, table)  # since every step reads it
    dtype, steps = table.operand.dtype, (longest or table.operand.size).bit_length()
    skeleton = Skeleton(
        schedule, dtype, "sort_keys", "search", name, **key_constants(dtype), **constants
    )
    skeleton.integers(u_length=table.operand.size, u_first_step=1 << (steps - 1))
    skeleton.read("table", table, Entry.LANES, 2 * steps)
    return skeleton


def insertion_points(schedule: Schedule, table: Source, sought: Source, counts_equal: bool) -> Slot:
    """Count, for each of `sought`, the elements of `table` that sort before it."""
    skeleton = searching(schedule, "search_sorted", table)
    skeleton.integers(u_counts_equal=counts_equal)
    skeleton.read("sought", sought)
    return skeleton.finish(sought.operand.size, [INT32])[0]


def last_matches(schedule: Schedule, table: Source, sought: Source, answers: Source) -> Source:
    """Find each of `sought`'s last equal in `table`, and give its entry of `answers`, or -1."""
    skeleton = searching(schedule, "search_last", table, HAS_ANSWERS=True)
    skeleton.read("sought", sought)
    skeleton.read("answer", answers, Entry.LANES)
    return Source.of(skeleton.finish(sought.operand.size, [INT32])[0], sought.operand.shape)


@lower_operation.register
def _search(
    operation: SearchSorted, kernel: Kernel, schedule: Schedule, table: Source, sought: Source
) -> Slot:
    return insertion_points(schedule, table, sought, operation.side == "right")


@lower_operation.register
def _is_in(
    operation: IsIn, kernel: Kernel, schedule: Schedule, tests: Source, sought: Source
) -> Slot:
    (table,) = sorted_vector(schedule, tests)
    skeleton = searching(schedule, "search_last", table, HAS_ANSWERS=False)
    skeleton.read("sought", sought)
    return skeleton.finish(kernel.size, [BOOL])[0]
