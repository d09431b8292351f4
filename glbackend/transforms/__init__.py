"""Gradients and vmap. Importing this registers each operation's rules."""

from glbackend.transforms import (  # noqa: F401
    attention,
    factorizations,
    fourier,
    loops,
    movement,
    ordering,
    others,
    pictures,
    products,
    reductions,
    resampling,
    sparse,
    windows,
)
