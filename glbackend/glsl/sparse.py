"""The passes of a sparse product: the totals of chunks if a row is long, and then the rows."""

from glbackend.glsl.expression import Entry
from glbackend.glsl.folds import PLAIN_SUM
from glbackend.glsl.lowering import Schedule, lower_operation
from glbackend.glsl.skeletons import Skeleton, stored
from glbackend.glsl.sources import Source
from glbackend.glsl.storage import Slot
from glbackend.kernels.kernel import Kernel
from glbackend.kernels.sparse import SparseProduct


@lower_operation.register
def _sparse_product(
    operation: SparseProduct, kernel: Kernel, schedule: Schedule, *sources: Source
) -> Slot:
    values, rows, columns, starts, x = sources
    values, columns, x = (stored(schedule, source) for source in (values, columns, x))
    count, width, shift = values.operand.size, kernel.shape[1], operation.chunk_shift

    def totals(height: int, name: str, limits: Source, chunks: Source | None = None) -> Slot:
        skeleton = Skeleton(
            schedule,
            kernel.dtype,
            "fold_sum",
            "sparse_product",
            **PLAIN_SUM,
            OF_CHUNKS=name == "rows",
            HAS_CHUNKS=chunks is not None,
            SHARED_ROW=width % schedule.target.lanes == 0,
        )
        skeleton.loop_long()
        skeleton.integers(u_size=height * width, u_chunk_shift=shift)
        skeleton.divisors(u_width=width)
        terms = -(-count // height)
        skeleton.read(name, stored(schedule, limits), Entry.LANES, 2)
        skeleton.read("values", values, Entry.LANES, terms)
        skeleton.read("columns", columns, Entry.LANES, terms)
        skeleton.read_by_index("x", x, [width])
        skeleton.spend(terms * x.work)
        if chunks is not None:
            skeleton.read_by_index("chunks", chunks, [width])
        return skeleton.finish(height * width)[0]

    if not shift:
        return totals(kernel.shape[0], "starts", starts)
    chunks = Source.of(totals(count >> shift, "rows", rows), (count >> shift, width))
    return totals(kernel.shape[0], "starts", starts, chunks)
