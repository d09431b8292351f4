"""Lowers attention: to one launch of workgroups, or to three for each block of stored terms."""

from glbackend.glsl.attention import lowering

__all__ = ["lowering"]
