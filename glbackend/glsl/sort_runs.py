"""The layout of sorted runs and the constants of their keys, which all forms of the sort share."""

from typing import NamedTuple

from glbackend.core.dtypes import DType


class Runs(NamedTuple):
    """Lines of sorted runs. Each line starts at a texel, and only its last run may be shorter."""

    length: int  # of a line
    run: int  # elements

    def texels(self, lanes: int) -> int:
        return -(-self.length // lanes)

    def cut(self, run: int, count: int) -> "Runs":
        """Keep only the first `run` of each run, or `count` of a line's only run."""
        if self.length <= self.run:
            return Runs(min(self.length, count), min(self.run, run))
        whole, rest = divmod(self.length, self.run)
        run = min(self.run, run)
        return Runs(whole * run + min(rest, run), run)


def key_constants(dtype: DType) -> dict[str, int]:
    """Describe a dtype in the constants that `kernels/sort_keys.glsl` tests."""
    return {"FLOAT": dtype.kind == "f", "UNSIGNED": dtype.kind == "u", "WIDE": dtype.itemsize == 8}


def power_of_two(size: int) -> int:
    """Round `size` up to a power of two."""
    return 1 << (size - 1).bit_length()
