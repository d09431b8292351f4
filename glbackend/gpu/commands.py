"""What a device can be told to do: upload, download, compile and launch."""

from collections.abc import Sequence

from glbackend.core.dtypes import Array, DType
from glbackend.glsl import Lowered
from glbackend.glsl.batches import Batch
from glbackend.gpu.launches import BoundBatch, program_keys
from glbackend.gpu.loops import RepeatedBatch
from glbackend.gpu.programs import MAX_PROGRAMS
from glbackend.gpu.resources import Resources
from glbackend.gpu.textures import Lease, Wanted
from glbackend.gpu.transfers import Transfers


class Commands(Resources):
    """The transfers and launches of a `Device`. Each method makes the context current if needed."""

    transfers: Transfers

    def upload(self, array: Array) -> Lease:
        """Copy `array` to a texture, or for a wide dtype to one for each plane."""
        lease = self.attempt(lambda: self.transfers.upload(array))
        self.uploads += 1
        return lease

    def download(self, lease: Lease, dtype: DType, size: int) -> Array:
        """Copy the first `size` elements of a texture to a new array."""
        return self.download_all([(lease, dtype, size, dtype)])[0]

    def download_all(self, values: Sequence[tuple[Lease, DType, int, DType]]) -> list[Array]:
        """Copy several values, given as the fields of `Wanted`, to new arrays.

        The small ones share one download.
        """
        wanted = list(map(Wanted._make, values))
        arrays, count = self.attempt(lambda: self.transfers.download(wanted))
        self.downloads += count
        return arrays

    def bind(self, batch: Batch) -> BoundBatch:
        return BoundBatch(batch, self)

    def compile(self, batches: Sequence[Batch]) -> None:
        """Compile the batches' programs together, which is quicker than one batch at a time."""
        keys = [key for batch in batches for key in program_keys(batch, self.target)]
        if missing := self.programs.missing(keys):
            self.attempt(lambda: self.programs.get_all(missing[:MAX_PROGRAMS]))

    def bind_repeated(self, batch: Batch, reads: list[int], moves: list[int]) -> RepeatedBatch:
        return RepeatedBatch(batch, self, reads, moves)

    def run(self, lowered: Lowered, inputs: Sequence[Lease]) -> list[Lease]:
        """Launch a kernel that will not run again, and return the textures of its outputs."""
        return self.attempt(self.bind(Batch(*lowered)).launch, inputs, ())
