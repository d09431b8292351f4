"""Random numbers that are made inside the shaders that read them."""

from glbackend.random.generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
