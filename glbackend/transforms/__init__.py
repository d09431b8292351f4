"""Gradients and vmap. Importing this registers each operation's rules."""

from glbackend.transforms import (  # noqa: F401
    fourier,
    loops,
    movement,
    ordering,
    others,
    pictures,
    products,
    reductions,
    resampling,
    windows,
)
