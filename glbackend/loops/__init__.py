"""Loops whose body is traced once: `fori_loop`, `scan` and `while_loop`."""

from glbackend.loops.functions import fori_loop, scan, while_loop

__all__ = ["fori_loop", "scan", "while_loop"]
