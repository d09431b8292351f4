"""Descriptions of kernels, which the graph makes and which shaders or NumPy execute."""
