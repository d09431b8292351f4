"""One record an elementwise op, in modules by family. Importing this fills `OPS`."""

from glbackend.ops import arithmetic, bitwise, casts, comparison, division, roots
from glbackend.ops.record import OPS, Op

__all__ = ["OPS", "Op", "arithmetic", "bitwise", "casts", "comparison", "division", "roots"]
