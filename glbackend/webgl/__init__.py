"""Exports a function's plan and shaders as an ES module for WebGL 2."""

from glbackend.webgl.export import export_webgl, save_webgl

__all__ = ["export_webgl", "save_webgl"]
