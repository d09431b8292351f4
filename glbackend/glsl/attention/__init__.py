"""Attention's passes: one launch of workgroups, or three for each block of stored terms."""

from glbackend.glsl.attention import lowering

__all__ = ["lowering"]
