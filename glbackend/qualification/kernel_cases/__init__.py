"""Public calls that between them reach every kind of kernel. A new kernel gets a case here.

Most sizes are odd, so that they end inside a texel, a row and a tile.
"""

from glbackend.qualification.kernel_cases import (
    attention,
    elementwise,
    factorizations,
    moves,
    ordering,
    pictures,
    products,
    reductions,
    replays,
    signals,
    sparse,
    wide,
    windows,
)

KERNEL_CASES = [
    *wide.CASES,
    *pictures.CASES,
    *signals.CASES,
    *attention.CASES,
    *factorizations.CASES,
    *sparse.CASES,
    *elementwise.CASES,
    *moves.CASES,
    *ordering.CASES,
    *reductions.CASES,
    *products.CASES,
    *windows.CASES,
    *replays.CASES,
]
